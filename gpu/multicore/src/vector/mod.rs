//! Runs several iterations of an independent loop at once, each in a *lane* of the vector registers.
//!
//! Such a group of iterations is a *strip*. What is the same in all lanes stays scalar, and that includes inner loops, so an
//! outer loop vectorises too. Where lanes part ways, both sides run under a *mask*. A strip that has stored nothing but
//! its own temporaries may *give up*, and run again as scalar code: it does so when a check fails, when a search meets a
//! new winner, and when a guess about its edges was wrong. [`lens_kernels::vector`] decides which loops run so.

mod convert;
mod formula;
mod memory;
mod packed;
mod reduction;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::Variable;
use lens_ir::{Prim, PrimOp, Scalar, deep};
use lens_kernels::code::{ArrayId, DeviceOp, For, Inst, Op, Operand, Reg, walk};
use lens_kernels::vector::{LANES, Shape, StripPlan, is_failure, leaves_if, registers};

use self::packed::{Packed, vector_of};
use crate::emit::Emitter;

/// An arm of more instructions than this is skipped when no lane takes it.
const SHORT_ARM: usize = 8;

/// The lanes of a value that is not uniform.
#[derive(Clone)]
enum Wide {
    Linear { first: Value, stride: Value },
    Packed(Packed),
    Scalars(Vec<Value>),
}

struct Strip<'p> {
    plan: &'p StripPlan,
    lanes: usize,
    values: SecondaryMap<Reg, Option<Wide>>,
    cells: SecondaryMap<Reg, Vec<Variable>>,
    /// Where the interleaved copies of an iteration's own arrays are.
    arrays: SecondaryMap<ArrayId, Option<Value>>,
    mask: Option<Packed>,
    give_up: Block,
}

pub fn emit(e: &mut Emitter, plan: &StripPlan, index: Reg, range: &For) {
    let was_vectorising = std::mem::replace(&mut e.is_vectorising, true);
    let bounds = [range.from, range.to].map(|bound| e.value(bound));
    strips(e, plan, plan.lanes, (index, range), bounds);
    e.is_vectorising = was_vectorising;
}

/// Runs strips while they fit, and narrower ones or scalar code for what is left and for a strip that gave up.
fn strips(e: &mut Emitter, plan: &StripPlan, lanes: usize, (index, range): (Reg, &For), [from, to]: [Value; 2]) {
    let [start, head, give_up, gather, scalar, resume, after] = [(); 7].map(|()| e.b.create_block());
    let (values, cells, arrays) = Default::default();
    let mut strip = Strip { plan, lanes, values, cells, arrays, mask: None, give_up };
    plan.owners.own_arrays.iter().for_each(|&array| strip.arrays[array] = Some(e.on_stack(array, lanes as u32)));
    let [counter, end] = [(); 2].map(|()| e.b.declare_var(I64));
    let strip_end = |e: &mut Emitter| {
        let first = e.b.use_var(counter);
        let next = e.b.ins().iadd_imm_s(first, lanes as i64);
        (first, next, e.b.ins().icmp(IntCC::SignedLessThanOrEqual, next, to))
    };
    e.b.def_var(counter, from);
    e.enter(start);
    e.b.def_var(end, to);
    let fits = strip_end(e).2;
    e.jump_unless(fits, scalar);
    plan.reductions.iter().for_each(|reduction| strip.start_reduction(e, reduction));

    e.enter(head);
    let ((first, next, _), stride) = (strip_end(e), e.b.ins().iconst(I64, 1));
    strip.values[index] = Some(Wide::Linear { first, stride });
    strip.body(e, &range.body);
    // Only now, since a strip that gives up must have had no effect.
    plan.reductions.iter().for_each(|reduction| strip.reduce(e, reduction));
    e.b.def_var(counter, next);
    let fits = strip_end(e).2;
    e.b.ins().brif(fits, head, &[], gather, &[]);

    e.b.switch_to_block(give_up);
    e.b.def_var(end, next);
    e.enter(gather);
    plan.reductions.iter().for_each(|reduction| strip.finish_reduction(e, reduction));

    e.enter(scalar);
    let end = e.b.use_var(end);
    if plan.has_narrow_strips && lanes > LANES {
        let rest = [e.b.use_var(counter), end];
        strips(e, plan, LANES, (index, range), rest);
        e.b.def_var(counter, end);
        e.enter(resume);
    } else {
        e.count(index, range, (counter, end), resume, &mut Emitter::body);
        e.b.switch_to_block(resume);
    }
    let more = e.b.ins().icmp(IntCC::SignedLessThan, end, to);
    e.b.ins().brif(more, start, &[], after, &[]);
    e.b.switch_to_block(after);
}

impl Strip<'_> {
    fn variables(&mut self, e: &mut Emitter, cell: Reg) -> &[Variable] {
        let prim = e.prim_of(Operand::Reg(cell));
        self.cells[cell].resize_with(registers(prim, self.lanes), || e.b.declare_var(vector_of(prim)));
        &self.cells[cell]
    }

    fn get(&mut self, e: &mut Emitter, cell: Reg) -> Packed {
        self.variables(e, cell).iter().map(|&variable| e.b.use_var(variable)).collect()
    }

    fn set(&mut self, e: &mut Emitter, cell: Reg, value: &[Value]) {
        self.variables(e, cell).iter().zip(value).for_each(|(&variable, &register)| e.b.def_var(variable, register));
    }

    fn wide(&self, operand: Operand) -> Option<Wide> {
        self.values[operand.as_reg()?].clone()
    }

    /// Of an integer that is uniform or linear.
    fn line(&self, e: &mut Emitter, operand: Operand) -> (Value, Value) {
        match self.wide(operand) {
            Some(Wide::Linear { first, stride }) => (first, stride),
            _ => (e.value(operand), e.constant(Scalar::zero(e.prim_of(operand)))),
        }
    }

    fn scalars(&self, e: &mut Emitter, operand: Operand) -> Vec<Value> {
        match self.wide(operand) {
            None => vec![e.value(operand); self.lanes],
            Some(Wide::Linear { first, stride }) => {
                let offsets = self.offsets(e, stride);
                offsets.into_iter().map(|offset| e.b.ins().iadd(first, offset)).collect()
            }
            Some(Wide::Packed(packed)) => e.unpack(&packed, e.prim_of(operand)),
            Some(Wide::Scalars(scalars)) => scalars,
        }
    }

    /// How far each lane is from the first.
    fn offsets(&self, e: &mut Emitter, stride: Value) -> Vec<Value> {
        (0..self.lanes as i64).map(|lane| e.b.ins().imul_imm_s(stride, lane)).collect()
    }

    fn packed(&self, e: &mut Emitter, operand: Operand) -> Packed {
        let (prim, lanes) = (e.prim_of(operand), self.lanes);
        match self.wide(operand) {
            None => {
                let value = e.value(operand);
                e.splat(value, prim, lanes)
            }
            Some(Wide::Linear { first, stride }) => {
                let offsets = self.offsets(e, stride);
                let (first, offsets) = (e.splat(first, prim, lanes), e.pack(&offsets, prim));
                e.packed(PrimOp::Add, prim, &[&first, &offsets])
            }
            Some(Wide::Packed(packed)) => packed,
            Some(Wide::Scalars(scalars)) => e.pack(&scalars, prim),
        }
    }

    /// The lanes that are on, and in which the condition has this value.
    fn lanes_where(&self, e: &mut Emitter, condition: Operand, value: bool) -> Packed {
        let mut lanes = self.packed(e, condition);
        if !value {
            lanes = e.packed(PrimOp::Not, Prim::Bool, &[&lanes]);
        }
        self.mask.iter().fold(lanes, |lanes, mask| e.packed(PrimOp::And, Prim::Bool, &[&lanes, mask]))
    }

    fn body(&mut self, e: &mut Emitter, body: &[Inst]) {
        deep(|| body.iter().for_each(|inst| self.inst(e, inst)));
    }

    fn inst(&mut self, e: &mut Emitter, inst: &Inst) {
        e.at(inst, |e| self.emit(e, inst));
    }

    fn emit(&mut self, e: &mut Emitter, inst: &Inst) {
        let plan = self.plan;
        let is_uniform = |operand: &Operand| plan.shape(*operand) == Shape::Uniform;
        let value = match &inst.op {
            _ if plan.is_reducing(inst) => return plan.scan_at(inst).into_iter().for_each(|scan| self.scan(e, scan)),
            Op::Prim(op, args) if !args.iter().all(is_uniform) => return self.prim(e, inst.results[0], *op, args),
            Op::Get(cell) if plan.shapes[*cell] != Shape::Uniform => Wide::Packed(self.get(e, *cell)),
            Op::Set(cell, value) if plan.shapes[*cell] != Shape::Uniform => {
                let mut new = self.packed(e, *value);
                if let Some(mask) = self.mask.clone() {
                    let old = self.get(e, *cell);
                    new = e.packed(PrimOp::Select, e.prim_of(*value), &[&mask, &new, &old]);
                }
                return self.set(e, *cell, &new);
            }
            Op::Load(place, _) if !plan.is_uniform(*place) => self.load(e, *place),
            Op::Store(place, value, _) => return self.store(e, *place, *value),
            Op::Device(DeviceOp::Scratch { .. }) => {
                e.inst(inst);
                let address = e.value(Operand::Reg(inst.results[0]));
                let marked = e.b.ins().iadd_imm_s(address, 1);
                return e.bind(inst.results[0], marked);
            }
            Op::If(Operand::Reg(condition), then, _) if is_failure(then) && plan.final_checks.contains(*condition) => {
                return self.fail(e, Operand::Reg(*condition), then);
            }
            Op::If(condition, then, _) if is_failure(then) || plan.rare_updates.contains(&inst.id) => {
                let is_taken = self.holds_anywhere(e, *condition);
                return e.jump_if(is_taken, self.give_up);
            }
            Op::If(condition, then, otherwise) if !is_uniform(condition) => {
                // The first arm blends with these. Without a value, Cranelift would look for one in all earlier blocks.
                for cell in e.joins_of(then) {
                    let zeros = self.packed(e, Operand::Const(Scalar::zero(e.prim_of(Operand::Reg(cell)))));
                    self.set(e, cell, &zeros);
                }
                let masks = [true, false].map(|value| self.lanes_where(e, *condition, value));
                return masks.into_iter().zip([then, otherwise]).for_each(|(mask, arm)| self.masked(e, mask, arm));
            }
            Op::Loop(body) if plan.diverges(body) => return self.diverging(e, body),
            Op::If(..) | Op::Loop(_) | Op::For(_) => return e.control(inst, &mut |e, body| self.body(e, body)),
            _ => return e.inst(inst),
        };
        self.values[inst.results[0]] = Some(value);
    }

    fn holds_anywhere(&self, e: &mut Emitter, condition: Operand) -> Value {
        match (self.wide(condition), &self.mask) {
            (None, _) => e.value(condition),
            (Some(Wide::Scalars(lanes)), None) => {
                lanes[1..].iter().fold(lanes[0], |any, &lane| e.b.ins().bor(any, lane))
            }
            _ => {
                let lanes = self.lanes_where(e, condition, true);
                e.any(&lanes)
            }
        }
    }

    /// Reports the failure of the first lane that fails, if any does.
    fn fail(&self, e: &mut Emitter, condition: Operand, report: &[Inst]) {
        let (fails, [failing, after]) = (self.holds_anywhere(e, condition), [(); 2].map(|()| e.b.create_block()));
        e.b.ins().brif(fails, failing, &[], after, &[]);
        e.b.set_cold_block(failing);
        e.b.switch_to_block(failing);
        let (lanes, mut culprits) = (self.lanes_where(e, condition, true), Vec::new());
        walk(report, &mut |inst| {
            inst.op.for_each_reg(|reg| culprits.extend(self.values[reg].is_some().then_some(reg)))
        });
        for reg in culprits {
            let (failed, values) = (e.unpack(&lanes, Prim::Bool), self.scalars(e, Operand::Reg(reg)));
            let earlier = |later, (&fails, &value)| e.b.ins().select(fails, value, later);
            let first = failed.iter().zip(&values).rfold(values[0], earlier);
            e.bind(reg, first);
        }
        e.body(report);
        e.enter(after);
    }

    /// Uniform loads and checks count on some lane being on.
    fn masked(&mut self, e: &mut Emitter, mask: Packed, arm: &[Inst]) {
        let after = e.b.create_block();
        if arm.len() > SHORT_ARM || !arm.iter().all(|inst| matches!(inst.op, Op::Prim(..) | Op::Get(_) | Op::Set(..))) {
            let is_taken = e.any(&mask);
            e.jump_unless(is_taken, after);
        }
        let outer = self.mask.replace(mask);
        self.body(e, arm);
        self.mask = outer;
        e.enter(after);
    }

    /// A loop that goes on until the last lane has left it.
    fn diverging(&mut self, e: &mut Emitter, body: &[Inst]) {
        let (outer, [head, after]) = (self.mask.clone(), [(); 2].map(|()| e.b.create_block()));
        let entering = self.lanes_where(e, Operand::Const(Scalar::TRUE), true);
        let running: Vec<Variable> = entering.iter().map(|_| e.b.declare_var(vector_of(Prim::Bool))).collect();
        let keep =
            |e: &mut Emitter, mask: &[Value]| running.iter().zip(mask).for_each(|(&it, &lanes)| e.b.def_var(it, lanes));
        keep(e, &entering);
        e.enter(head);
        self.mask = Some(running.iter().map(|&variable| e.b.use_var(variable)).collect());
        e.exits.push(after);
        for inst in body {
            let Some(condition) = leaves_if(inst) else {
                deep(|| self.inst(e, inst));
                continue;
            };
            let staying = self.lanes_where(e, condition, false);
            let goes_on = e.any(&staying);
            keep(e, &staying);
            e.jump_unless(goes_on, after);
            self.mask = Some(staying);
        }
        e.exits.pop();
        e.b.ins().jump(head, &[]);
        e.b.switch_to_block(after);
        self.mask = outer;
    }

    fn prim(&mut self, e: &mut Emitter, result: Reg, op: PrimOp, args: &[Operand]) {
        let prim = e.prim_of(args[op.typed_operand()]);
        self.values[result] = Some(match self.plan.shapes[result] {
            Shape::Uniform => {
                let value = self.guess(e, op, args);
                return e.bind(result, value);
            }
            Shape::Linear(_) => self.linear(e, op, args),
            Shape::Varying if let Some(formula) = e.vectoriser.formulas.get(op, prim, args) => {
                let args: Vec<Packed> = args.iter().map(|&arg| self.packed(e, arg)).collect();
                Wide::Packed(e.by_formula(op, &formula, &args, self.lanes))
            }
            Shape::Varying if self.plan.packed.contains(result) => {
                Wide::Packed(e.apply(op, e.function, args, |e, arg| self.packed(e, arg)))
            }
            Shape::Varying => {
                let scalars: Vec<Vec<Value>> = args.iter().map(|&arg| self.scalars(e, arg)).collect();
                let lane = |lane: usize| e.prim(op, args, &scalars.iter().map(|arg| arg[lane]).collect::<Vec<_>>());
                Wide::Scalars((0..self.lanes).map(lane).collect())
            }
        });
    }

    fn linear(&self, e: &mut Emitter, op: PrimOp, args: &[Operand]) -> Wide {
        let (firsts, mut strides): (Vec<Value>, Vec<Value>) = args.iter().map(|&arg| self.line(e, arg)).unzip();
        let uniform = args.iter().position(|&arg| self.plan.shape(arg) == Shape::Uniform);
        if let PrimOp::Min | PrimOp::Max = op {
            // The guess is that the clamp changes nothing.
            let kept = uniform.map_or(usize::from(self.plan.shape(args[0]) == Shape::Linear(Some(0))), |at| 1 - at);
            let order = if op == PrimOp::Min { [args[kept], args[1 - kept]] } else { [args[1 - kept], args[kept]] };
            let is_inside = self.guess(e, PrimOp::Le, &order);
            e.jump_unless(is_inside, self.give_up);
            return Wide::Linear { first: firsts[kept], stride: strides[kept] };
        }
        if matches!(op, PrimOp::Convert(to) if to.bits() > e.prim_of(args[0]).bits()) {
            let lanes = self.scalars(e, args[0]);
            let rises = e.prim(PrimOp::Le, &[args[0]; 2], &[lanes[0], lanes[lanes.len() - 1]]);
            e.jump_unless(rises, self.give_up);
        }
        if let Some(factor) = uniform.filter(|_| op == PrimOp::Mul) {
            strides[factor] = firsts[factor];
        }
        Wide::Linear { first: e.prim(op, args, &firsts), stride: e.prim(op, args, &strides) }
    }

    /// Compares a value that rises over the lanes with one that stays, or divides it by that. Gives up unless all lanes agree.
    fn guess(&self, e: &mut Emitter, op: PrimOp, args: &[Operand]) -> Value {
        let lanes: Vec<Vec<Value>> = args.iter().map(|&arg| self.scalars(e, arg)).collect();
        let [firsts, lasts] = [0, self.lanes - 1].map(|lane| [lanes[0][lane], lanes[1][lane]]);
        let orders = if matches!(op, PrimOp::Eq | PrimOp::Ne) { vec![PrimOp::Lt, PrimOp::Le] } else { vec![op] };
        let mut tests: Vec<Value> = (0..2).map(|side| e.prim(PrimOp::Le, args, &[firsts[side], lasts[side]])).collect();
        let result = e.prim(op, args, &firsts);
        for order in orders {
            let first = if order == op { result } else { e.prim(order, args, &firsts) };
            let last = e.prim(order, args, &lasts);
            tests.push(e.b.ins().icmp(IntCC::Equal, first, last));
        }
        tests.into_iter().for_each(|holds| e.jump_unless(holds, self.give_up));
        result
    }
}
