//! Whether a loop can be vectorised, whether that pays, and what each of its values then looks like.

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{Prim, PrimOp, deep};
use lens_kernels::code::{DeviceOp, For, Inst, Op, Operand, Place, Reg, Type, walk};

use super::packed::{can_pack, has_instruction, registers};
use super::{count_mentions, is_failure, leaves_if};
use crate::emit::Emitter;

/// How a value differs between the lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Uniform,
    /// An integer that grows by the same stride, perhaps a known one, from each lane to the next.
    Linear(Option<i64>),
    Varying,
}

/// A cell that every iteration combines with a value, by an operation that may be regrouped.
pub struct Reduction {
    pub cell: Reg,
    pub op: PrimOp,
    pub operand: Operand,
    /// The registers that hold the cell's value before and after.
    pub before: Reg,
    pub after: Reg,
}

#[derive(Default)]
pub struct Plan {
    pub lanes: usize,
    /// Of registers and of cells.
    pub shapes: SecondaryMap<Reg, Shape>,
    /// The varying results that vector instructions compute. The others are computed lane by lane.
    pub packed: EntitySet<Reg>,
    pub reductions: Vec<Reduction>,
}

impl Plan {
    pub fn shape(&self, operand: Operand) -> Shape {
        operand.as_reg().map_or(Shape::Uniform, |reg| self.shapes[reg])
    }

    /// Whether the lanes leave this loop at different times.
    pub fn diverges(&self, body: &[Inst]) -> bool {
        body.iter().filter_map(leaves_if).any(|condition| self.shape(condition) != Shape::Uniform)
    }

    /// Whether the instruction is a part of a reduction, and so is not emitted where it stands.
    pub fn is_reducing(&self, inst: &Inst) -> bool {
        self.reductions.iter().any(|it| {
            matches!(inst.op, Op::Set(cell, _) if cell == it.cell)
                || inst.results.iter().any(|&reg| reg == it.before || reg == it.after)
        })
    }
}

/// An inner loop is guessed to run this many times.
const TRIPS: u64 = 16;
/// The lanes for which costs are estimated.
const LANES: u64 = 4;
/// Beyond this many instructions, compiling the body twice takes longer than it is likely to save.
const MAX_INSTRUCTIONS: usize = 1500;

struct Planner<'a> {
    function: &'a lens_kernels::code::Function,
    plan: Plan,
    /// The 64-bit integers that addresses are made of, which are wanted lane by lane in the end.
    addressing: EntitySet<Reg>,
    /// Whether a cell turned out to vary after it was taken as uniform.
    is_stale: bool,
    /// Once the strip has written to memory, it cannot be run again as scalar code.
    has_stored: bool,
    cost: Cost,
}

#[derive(Default)]
struct Cost {
    scalar: u64,
    vector: u64,
    packed_instructions: u64,
    lane_instructions: u64,
    gathers_in_loops: u64,
}

#[derive(Clone, Copy)]
struct Context {
    weight: u64,
    /// Some lanes may be switched off.
    is_masked: bool,
    /// All lanes that run the innermost loop's iteration come here, so they can leave it together.
    can_leave: bool,
}

pub fn plan(e: &Emitter, index: Reg, range: &For) -> Option<Plan> {
    let unit = Operand::Const(1i64.into());
    if !range.independent || range.step != unit || matches!(range.to, Operand::Const(to) if to.i64() < LANES as i64) {
        return None;
    }
    let (mut size, mut has_loop, mut has_independent_loop) = (0, false, false);
    walk(&range.body, &mut |inst| {
        size += 1;
        has_loop |= matches!(inst.op, Op::For(_) | Op::Loop(_));
        has_independent_loop |= matches!(&inst.op, Op::For(inner) if inner.independent);
    });
    let reductions = reductions(e, &range.body).filter(|_| size <= MAX_INSTRUCTIONS)?;
    let (plan, addressing) = (Plan { reductions, ..Plan::default() }, addressing(&range.body));
    let mut planner =
        Planner { function: e.function, plan, addressing, is_stale: true, has_stored: false, cost: Cost::default() };
    planner.plan.shapes[index] = Shape::Linear(Some(1));
    while std::mem::take(&mut planner.is_stale) {
        (planner.has_stored, planner.cost) = (false, Cost::default());
        planner.body(&range.body, Context { weight: 1, is_masked: false, can_leave: false })?;
    }

    let Planner { plan, cost, .. } = planner;
    // An inner loop that runs along the memory is the better one to vectorise.
    if cost.vector >= cost.scalar / 8 * 7 || has_independent_loop && cost.gathers_in_loops > 0 {
        return None;
    }
    // More lanes hide the latency of what is carried around a loop, for as long as there are registers to hold them.
    let lanes = match cost.packed_instructions {
        _ if cost.lane_instructions > 0 => 4,
        0..=8 if has_loop && !plan.diverges_anywhere(&range.body) || !plan.reductions.is_empty() => 16,
        0..=40 => 8,
        _ => 4,
    };
    let most = if let Operand::Const(to) = range.to { 1 << to.i64().ilog2() } else { lanes };
    Some(Plan { lanes: lanes.min(most), ..plan })
}

impl Plan {
    fn diverges_anywhere(&self, body: &[Inst]) -> bool {
        let mut found = false;
        walk(body, &mut |inst| found |= matches!(&inst.op, Op::Loop(inner) if self.diverges(inner)));
        found
    }
}

/// The cells that the body sets and that outlive it, if all of them are reductions.
fn reductions(e: &Emitter, body: &[Inst]) -> Option<Vec<Reduction>> {
    let (inside, mut carried) = (count_mentions(body), Vec::new());
    walk(body, &mut |inst| match inst.op {
        Op::Set(cell, _) if inside[cell] < e.mentions[cell] && !carried.contains(&cell) => carried.push(cell),
        _ => {}
    });
    let reduction = |cell: Reg| {
        let before = body.iter().find(|inst| inst.op == Op::Get(cell))?.results[0];
        let after = body.iter().find_map(|inst| match inst.op {
            Op::Set(target, value) if target == cell => value.as_reg(),
            _ => None,
        })?;
        let Op::Prim(op, args) = &body.iter().find(|inst| inst.results[..] == [after])?.op else { return None };
        let (position, Type::Scalar(prim)) =
            (args.iter().position(|&arg| arg == Operand::Reg(before))?, e.function.regs[cell].ty)
        else {
            return None;
        };
        let regroups = matches!(
            op,
            PrimOp::Add | PrimOp::Mul | PrimOp::Min | PrimOp::Max | PrimOp::And | PrimOp::Or | PrimOp::Xor
        );
        let is_private = inside[cell] == 2 && inside[before] == 1 && inside[after] == 1;
        (regroups && is_private && has_instruction(*op, prim)).then(|| Reduction {
            cell,
            op: *op,
            operand: args[1 - position],
            before,
            after,
        })
    };
    carried.into_iter().map(reduction).collect()
}

fn addressing(body: &[Inst]) -> EntitySet<Reg> {
    let (mut insts, mut addressing) = (Vec::new(), EntitySet::new());
    walk(body, &mut |inst| insts.push(inst));
    for inst in insts.into_iter().rev() {
        match &inst.op {
            Op::Load(place, _) | Op::Store(place, ..) => addressing.extend(place.index.as_reg()),
            Op::Prim(_, args) if addressing.contains(inst.results[0]) => {
                addressing.extend(args.iter().filter_map(|arg| arg.as_reg()))
            }
            _ => {}
        }
    }
    addressing
}

impl Planner<'_> {
    fn body(&mut self, body: &[Inst], context: Context) -> Option<()> {
        deep(|| body.iter().try_for_each(|inst| self.inst(inst, context)))
    }

    fn inst(&mut self, inst: &Inst, context: Context) -> Option<()> {
        let is_uniform = |operand: Operand| self.plan.shape(operand) == Shape::Uniform;
        let shape = match &inst.op {
            _ if self.plan.is_reducing(inst) => {
                self.spend(context, 1, 1);
                return Some(());
            }
            Op::Prim(op, args) => self.prim(inst.results[0], *op, args, context),
            Op::Get(cell) => self.plan.shapes[*cell],
            Op::Set(cell, value) => {
                if (context.is_masked || !is_uniform(*value)) && self.plan.shapes[*cell] == Shape::Uniform {
                    (self.plan.shapes[*cell], self.is_stale) = (Shape::Varying, true);
                }
                let fits = matches!(self.function.regs[*cell].ty, Type::Scalar(prim) if can_pack(prim));
                self.spend(context, 0, if context.is_masked { 2 } else { 0 });
                return (fits || self.plan.shapes[*cell] == Shape::Uniform).then_some(());
            }
            Op::Load(place, _) if is_uniform(place.index) => {
                self.spend(context, 1, 1);
                Shape::Uniform
            }
            Op::Load(place, _) => {
                self.access(*place, context);
                Shape::Varying
            }
            Op::Store(place, ..) => {
                (!context.is_masked && !is_uniform(place.index)).then_some(())?;
                self.access(*place, context);
                self.has_stored = true;
                return Some(());
            }
            Op::If(_, then, otherwise) if is_failure(then) && otherwise.is_empty() => {
                return (!self.has_stored).then_some(());
            }
            Op::If(condition, then, otherwise) => {
                let inner = if is_uniform(*condition) {
                    context
                } else {
                    Context { is_masked: true, can_leave: false, ..context }
                };
                return self.body(then, inner).and(self.body(otherwise, inner));
            }
            Op::For(range) if [range.from, range.to, range.step].into_iter().all(is_uniform) => {
                return self.repetition(&range.body, context, false);
            }
            Op::Loop(body) => return self.repetition(body, context, true),
            Op::Break => return context.can_leave.then_some(()),
            Op::Device(DeviceOp::Id(_) | DeviceOp::Constant(_)) => Shape::Uniform,
            _ => return None,
        };
        self.plan.shapes[inst.results[0]] = shape;
        Some(())
    }

    fn repetition(&mut self, body: &[Inst], outer: Context, may_diverge: bool) -> Option<()> {
        walk(body, &mut |inst| self.has_stored |= matches!(inst.op, Op::Store(..)));
        let diverges = may_diverge && self.plan.diverges(body);
        let context = Context {
            weight: outer.weight.saturating_mul(TRIPS).min(1 << 32),
            is_masked: outer.is_masked || diverges,
            can_leave: true,
        };
        self.spend(context, 1, 1);
        body.iter()
            .filter(|inst| !(may_diverge && leaves_if(inst).is_some()))
            .try_for_each(|inst| deep(|| self.inst(inst, context)))?;
        self.is_stale |= may_diverge && self.plan.diverges(body) != diverges;
        Some(())
    }

    fn access(&mut self, place: Place, context: Context) {
        if is_contiguous(self.plan.shape(place.index), place.prim, context.is_masked) {
            self.spend(context, 1, registers(place.prim, LANES as usize) as u64);
        } else {
            self.spend(context, 1, LANES * if context.is_masked { 4 } else { 2 } + 1);
            self.cost.lane_instructions += 1;
            self.cost.gathers_in_loops += u64::from(context.weight > 1);
        }
    }

    fn prim(&mut self, result: Reg, op: PrimOp, args: &[Operand], context: Context) -> Shape {
        let prim = self.function.ty(args[op.typed_operand()]).prim();
        let shapes: Vec<Shape> = args.iter().map(|&arg| self.plan.shape(arg)).collect();
        let weight = match op {
            PrimOp::Div | PrimOp::Math(lens_ir::MathFn::Sqrt | lens_ir::MathFn::Rsqrt) if prim.is_float() => 6,
            _ if op.is_cheap() || has_instruction(op, prim) => 1,
            _ if prim.is_integer() => 5,
            _ => 20,
        };
        if let Some(shape) = self.regular(op, prim, args, &shapes) {
            // Scalar code, too, hoists these or folds them into its addresses.
            return shape;
        }
        let is_address = |reg: Reg| {
            self.addressing.contains(reg) && matches!(self.function.regs[reg].ty.prim(), Prim::I64 | Prim::U64)
        };
        let of_addresses = args
            .iter()
            .filter_map(|arg| arg.as_reg())
            .any(|arg| is_address(arg) && self.plan.shapes[arg] == Shape::Varying);
        let shifts_apart = matches!(op, PrimOp::Shl | PrimOp::Shr) && shapes[1] != Shape::Uniform;
        if has_instruction(op, prim) && !shifts_apart && !is_address(result) && !of_addresses {
            self.plan.packed.insert(result);
            let widest = registers(prim, LANES as usize).max(registers(op.result(prim), LANES as usize)) as u64;
            self.spend(context, weight, weight * widest);
            self.cost.packed_instructions += widest;
        } else {
            self.plan.packed.remove(result);
            // Values have to be moved in and out of vectors, too.
            self.spend(context, weight, LANES * weight + 2);
            self.cost.lane_instructions += 1;
        }
        Shape::Varying
    }

    /// The result's shape, if scalar instructions give all of its lanes.
    fn regular(&self, op: PrimOp, prim: Prim, args: &[Operand], shapes: &[Shape]) -> Option<Shape> {
        use Shape::{Linear, Uniform};
        if shapes.iter().all(|&shape| shape == Uniform) {
            return Some(Uniform);
        }
        let stride = |shape: Shape| match shape {
            Uniform => Some(Some(0)),
            Linear(stride) => Some(stride),
            Shape::Varying => None,
        };
        let (x, y) = (stride(shapes[0])?, stride(shapes[shapes.len() - 1])?);
        let constant =
            |position: usize| if let Operand::Const(value) = args[position] { Some(value.i64()) } else { None };
        // A guess, which the strip tests: the edge of a clamp or of a comparison does not fall inside it.
        let can_guess =
            !self.has_stored && prim.bits() == 64 && x.zip(y).is_some_and(|(x, y)| x.min(y) == 0 && x.max(y) < 1 << 20);
        Some(match op {
            _ if !prim.is_integer() => return None,
            PrimOp::Add => Linear(x.zip(y).and_then(|(x, y)| x.checked_add(y))),
            PrimOp::Sub => Linear(x.zip(y).and_then(|(x, y)| x.checked_sub(y))),
            PrimOp::Mul if shapes[1] == Uniform => Linear(x.zip(constant(1)).and_then(|(x, y)| x.checked_mul(y))),
            PrimOp::Mul if shapes[0] == Uniform => Linear(y.zip(constant(0)).and_then(|(x, y)| x.checked_mul(y))),
            PrimOp::Convert(to) if to.is_integer() && to.bits() <= prim.bits() => Linear(x.filter(|_| to.bits() == 64)),
            PrimOp::Min | PrimOp::Max if can_guess => Linear(x.max(y)),
            PrimOp::Lt | PrimOp::Le | PrimOp::Eq | PrimOp::Ne if can_guess => Uniform,
            _ => return None,
        })
    }

    /// `scalar` is for one iteration, and `vector` for a strip.
    fn spend(&mut self, context: Context, scalar: u64, vector: u64) {
        self.cost.scalar += context.weight * scalar * LANES;
        self.cost.vector += context.weight * vector;
    }
}

/// Whether one vector instruction for each register can make the access.
pub fn is_contiguous(index: Shape, prim: Prim, is_masked: bool) -> bool {
    index == Shape::Linear(Some(1)) && can_pack(prim) && prim != Prim::Bool && !is_masked
}
