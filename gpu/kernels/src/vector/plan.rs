//! Whether a loop can be vectorised, whether that pays, and what each of its values then looks like.

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{Prim, PrimOp, deep};

use super::survey::{self, Mentions, Owner, Owners, Reduction};
use super::{Obstacle, Refusal, Vectoriser, has_instruction, is_failure, is_shift, leaves_if, registers};
use crate::code::{Base, DeviceOp, For, Inst, InstId, Op, Operand, Place, Reg, Type, walk};

/// How a value differs between the lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Uniform,
    /// An integer that grows by the same stride, perhaps a known one, from each lane to the next.
    Linear(Option<i64>),
    Varying,
}

#[derive(Default)]
pub struct StripPlan {
    pub lanes: usize,
    /// Whether strips of [`LANES`] lanes take what the full ones leave, before scalar code does.
    pub has_narrow_strips: bool,
    /// Of registers and of cells.
    pub shapes: SecondaryMap<Reg, Shape>,
    /// The varying results that vector instructions compute. The others are computed lane by lane.
    pub packed: EntitySet<Reg>,
    pub reductions: Vec<Reduction>,
    /// The branches that change a carried value in any other way. A strip gives up if a lane takes one.
    pub rare_updates: Vec<InstId>,
    pub owners: Owners,
    /// The conditions of the checks that come too late to give up.
    pub final_checks: EntitySet<Reg>,
    /// As a share of the scalar loop's.
    relative_cost: f64,
}

impl StripPlan {
    pub fn shape(&self, operand: Operand) -> Shape {
        operand.as_reg().map_or(Shape::Uniform, |reg| self.shapes[reg])
    }

    /// Whether the lanes leave this loop at different times.
    pub fn diverges(&self, body: &[Inst]) -> bool {
        body.iter().filter_map(leaves_if).any(|condition| self.shape(condition) != Shape::Uniform)
    }

    /// Whether it is the same element in every lane.
    pub fn is_uniform(&self, place: Place) -> bool {
        self.shape(place.index) == Shape::Uniform && self.owners.owner(place.base) == Owner::Everyone
    }

    /// Whether one vector instruction for each register can make the access. A block has a margin around it, so a lane that
    /// is off may read beside one that is on.
    pub fn is_contiguous(&self, place: Place, is_masked: bool, is_store: bool) -> bool {
        let may_overreach = !is_store && matches!(place.base, Base::Block(_));
        match (self.owners.owner(place.base), self.shape(place.index)) {
            (Owner::Iteration, Shape::Uniform) => true,
            (Owner::Everyone, Shape::Linear(Some(1))) => !is_masked || may_overreach,
            _ => false,
        }
    }

    /// Reporting a failure does not count, since the strip has given up by then.
    fn stores(&self, body: &[Inst]) -> bool {
        let inner = |inst: &Inst| inst.op.bodies().any(|body| !is_failure(body) && deep(|| self.stores(body)));
        body.iter().any(|inst| self.outlives_strip(inst) || inner(inst))
    }

    fn outlives_strip(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Store(place, ..) if self.owners.owner(place.base) != Owner::Iteration)
    }

    /// The scan whose operation this is.
    pub fn scan_at(&self, inst: &Inst) -> Option<&Reduction> {
        self.reductions.iter().find(|it| !it.prefixes.is_empty() && inst.results[..] == [it.after])
    }

    /// Whether the instruction is a part of a reduction, and so is not emitted where it stands.
    pub fn is_reducing(&self, inst: &Inst) -> bool {
        self.reductions.iter().any(|it| {
            matches!(inst.op, Op::Set(cell, _) if cell == it.cell)
                || inst.results.iter().any(|&reg| reg == it.before || reg == it.after || it.prefixes.contains(&reg))
        })
    }
}

/// An inner loop is guessed to run this many times.
const TRIPS: u64 = 16;
/// The fewest lanes that a strip has, and those for which costs are estimated.
pub const LANES: usize = crate::FEWEST_LANES as usize;
/// Beyond this many instructions, compiling the body twice takes longer than it is likely to save.
const MAX_INSTRUCTIONS: usize = 4000;
/// A mask keeps its registers through all the code inside it, and few lanes are left under this many.
const MAX_MASKS: u32 = 32;
/// What starting and ending its strips adds to an inner loop, as a share of its scalar cost.
const INNER_OVERHEAD: f64 = 0.25;
/// What a loop costs whose iterations each wait for the one before, which lanes then do together.
const WAITING: f64 = 1.5;
/// Below this constant divisor, too many strips would straddle a multiple of it.
const SMALL_DIVISOR: i64 = 64;
/// Up to this share of a strip's cost may go lane by lane, and more lanes still pay.
const MOSTLY_PACKED: f64 = 0.25;
/// A strip pays for its guesses once, so with this many it is worth making longer.
const MANY_GUESSES: u64 = 4;
/// The instructions that scan four 32-bit lanes. Wider ones take two registers, and narrower ones have to be wrapped.
const SCAN_STEPS: u64 = 6;
/// No value that rises by less than this from lane to lane can go all the way around within a strip.
const SMALL_STRIDE: i64 = 1 << 20;

struct Planner<'a> {
    v: &'a Vectoriser<'a>,
    plan: StripPlan,
    /// The 64-bit integers among these are wanted lane by lane in the end.
    addressing: EntitySet<Reg>,
    /// The registers that an inner loop changes.
    moving: EntitySet<Reg>,
    /// Whether a cell turned out to vary after it was taken as uniform.
    is_stale: bool,
    /// Once the strip has written to memory that outlives it, it cannot be run again as scalar code.
    has_stored: bool,
    cost: Cost,
}

#[derive(Default)]
struct Cost {
    scalar: f64,
    vector: f64,
    packed_instructions: u64,
    /// The part of `vector` that goes lane by lane.
    by_lanes: f64,
    guesses: u64,
    /// Of the instructions that go lane by lane, the one that adds most to `vector`.
    dearest: Option<(f64, Refusal)>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    /// How often the code is guessed to run in one iteration.
    weight: f64,
    is_in_loop: bool,
    /// Some lanes may be switched off.
    is_masked: bool,
    /// How many enclosing branches the lanes may take differently.
    branches: u32,
    /// Of the code that the innermost mask applies to. A cell that lives only there need not keep what it had.
    under_mask: Option<&'a Mentions>,
    /// All lanes that run the innermost loop's iteration come here, so they can leave it together.
    can_leave: bool,
}

pub(super) fn make_plan(v: &Vectoriser, index: Reg, range: &For) -> Result<StripPlan, Refusal> {
    require(range.independent && range.step == Operand::Const(1i64.into()), Obstacle::Dependent)?;
    require(!matches!(range.to, Operand::Const(to) if to.i64() < LANES as i64), Obstacle::FewIterations)?;
    let (body, mut size, mut has_loop) = (&range.body, 0, false);
    walk(body, &mut |inst| {
        size += 1;
        has_loop |= matches!(inst.op, Op::For(_) | Op::Loop(_));
    });
    require(size <= MAX_INSTRUCTIONS, Obstacle::LongBody)?;
    let inside = Mentions::count(body);
    let (reductions, owners) = (survey::reductions(v, body, &inside)?, Owners::of(v, body, &inside));
    let rare_updates = body.iter().filter(|it| survey::is_rare_update(v, it, &inside)).map(|it| it.id).collect();
    let mut planner = Planner {
        v,
        plan: StripPlan { reductions, rare_updates, owners, ..StripPlan::default() },
        addressing: survey::addressing(body),
        moving: EntitySet::new(),
        is_stale: true,
        has_stored: false,
        cost: Cost::default(),
    };
    planner.plan.shapes[index] = Shape::Linear(Some(1));
    planner
        .plan
        .reductions
        .iter()
        .flat_map(|it| &it.prefixes)
        .for_each(|&reg| planner.plan.shapes[reg] = Shape::Varying);
    while std::mem::take(&mut planner.is_stale) {
        (planner.has_stored, planner.cost) = (false, Cost::default());
        planner.body(
            body,
            Context {
                weight: 1.0,
                is_in_loop: false,
                is_masked: false,
                branches: 0,
                under_mask: None,
                can_leave: false,
            },
        )?;
    }

    let Planner { plan, cost, .. } = planner;
    if cost.vector >= cost.scalar * 0.875 {
        return Err(cost.dearest.map_or(Obstacle::NoGain.into(), |(_, refusal)| refusal));
    }
    let most = if let Operand::Const(to) = range.to { 1 << to.i64().ilog2() } else { usize::MAX };
    let lanes = best_lanes(&plan, &cost, has_loop).min(most);
    let has_narrow_strips = lanes > LANES && has_loop;
    Ok(StripPlan { lanes, has_narrow_strips, relative_cost: cost.vector / cost.scalar, ..plan })
}

/// More lanes hide the latency of what is carried around a loop, but take longer to compile.
fn best_lanes(plan: &StripPlan, cost: &Cost, has_loop: bool) -> usize {
    let goes_by_lanes = cost.by_lanes > MOSTLY_PACKED * cost.vector;
    match cost.packed_instructions {
        _ if plan.owners.has_scratch() => LANES,
        _ if goes_by_lanes && cost.guesses < MANY_GUESSES => LANES,
        _ if goes_by_lanes => 8,
        0..=8 if !plan.reductions.is_empty() => 16,
        0..=24 if !plan.rare_updates.is_empty() => 16,
        0..=400 if has_loop => 16,
        0..=400 => 8,
        0..=1200 if has_loop => 8,
        _ => LANES,
    }
}

fn require(holds: bool, refusal: impl Into<Refusal>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal.into()) }
}

impl Planner<'_> {
    fn body(&mut self, body: &[Inst], context: Context) -> Result<(), Refusal> {
        deep(|| body.iter().try_for_each(|inst| self.inst(inst, context)))
    }

    fn inst(&mut self, inst: &Inst, context: Context) -> Result<(), Refusal> {
        let is_uniform = |operand: Operand| self.plan.shape(operand) == Shape::Uniform;
        let shape = match &inst.op {
            _ if self.plan.is_reducing(inst) => {
                let scanned = self.plan.scan_at(inst).map(|scan| self.v.prim_of(scan.operand));
                self.spend(context, 1, scanned.map_or(1, |prim| SCAN_STEPS * if prim.bits() == 32 { 1 } else { 3 }));
                return Ok(());
            }
            Op::Prim(op, args) => self.prim(inst, *op, args, context),
            Op::Get(cell) => self.plan.shapes[*cell],
            Op::Set(cell, value) => return require(self.set(*cell, *value, context), Obstacle::Unpackable.at(inst)),
            Op::Load(place, _) if self.plan.is_uniform(*place) => {
                self.spend(context, 1, 1);
                Shape::Uniform
            }
            Op::Load(place, _) => {
                self.access(inst, *place, context, false);
                Shape::Varying
            }
            Op::Store(place, ..) => {
                self.access(inst, *place, context, true);
                self.has_stored |= self.plan.outlives_strip(inst);
                return Ok(());
            }
            Op::If(condition, then, otherwise) if is_failure(then) && otherwise.is_empty() => {
                self.plan.final_checks.extend(condition.as_reg().filter(|_| self.has_stored));
                return Ok(());
            }
            Op::If(..) if self.plan.rare_updates.contains(&inst.id) => {
                self.spend(context, 1, 2);
                return require(!self.has_stored, Obstacle::Carried);
            }
            Op::If(condition, then, otherwise) if is_uniform(*condition) => {
                let arm = Context { weight: context.weight / 2.0, ..context };
                return self.body(then, arm).and(self.body(otherwise, arm));
            }
            Op::If(_, then, otherwise) => return self.masked(then, context).and(self.masked(otherwise, context)),
            Op::For(range) if [range.from, range.to, range.step].into_iter().all(is_uniform) => {
                return self.counted(inst.results[0], range, context);
            }
            Op::For(_) => return Err(Obstacle::VariantTrips.at(inst)),
            Op::Call(..) => return Err(Obstacle::Call.at(inst)),
            Op::Loop(body) => return self.repetition(body, TRIPS, context, true),
            Op::Break => return require(context.can_leave, Obstacle::Unsupported.at(inst)),
            Op::Device(DeviceOp::Id(_) | DeviceOp::Constant(_)) => Shape::Uniform,
            Op::Device(DeviceOp::Scratch { copies, .. }) if self.v.length(*copies) >= LANES => Shape::Uniform,
            _ => return Err(Obstacle::Unsupported.at(inst)),
        };
        self.plan.shapes[inst.results[0]] = shape;
        self.moving.extend(context.is_in_loop.then_some(inst.results[0]));
        Ok(())
    }

    /// Whether the cell can hold what it then has to.
    fn set(&mut self, cell: Reg, value: Operand, context: Context) -> bool {
        let is_local = context.under_mask.is_some_and(|inside| inside.regs[cell] == self.v.mentions.regs[cell]);
        let varies = context.is_masked && !is_local || self.plan.shape(value) != Shape::Uniform;
        if varies && self.plan.shapes[cell] == Shape::Uniform {
            (self.plan.shapes[cell], self.is_stale) = (Shape::Varying, true);
        }
        let fits = self.v.function.regs[cell].ty != Type::Block;
        self.spend(context, 0, if context.is_masked { 2 } else { 0 });
        fits || self.plan.shapes[cell] == Shape::Uniform
    }

    fn masked(&mut self, arm: &[Inst], outer: Context) -> Result<(), Refusal> {
        require(outer.branches < MAX_MASKS, Obstacle::DeepBranches)?;
        let inside = arm.iter().any(|inst| matches!(inst.op, Op::For(_) | Op::Loop(_))).then(|| Mentions::count(arm));
        self.body(
            arm,
            Context {
                weight: outer.weight * 0.75,
                is_masked: true,
                branches: outer.branches + 1,
                under_mask: inside.as_ref(),
                can_leave: false,
                ..outer
            },
        )
    }

    /// If this loop stays scalar, the inner one may be vectorised instead, and that is the cost to beat.
    fn counted(&mut self, index: Reg, range: &For, context: Context) -> Result<(), Refusal> {
        let trips = if let Operand::Const(to) = range.to { (to.i64().max(0) as u64).min(TRIPS) } else { TRIPS };
        let before = self.cost.scalar;
        self.moving.insert(index);
        self.repetition(&range.body, trips, context, false)?;
        let share = self.v.plan(index, range).map_or(if range.independent { 1.0 } else { WAITING }, |inner| {
            (inner.relative_cost + INNER_OVERHEAD).min(1.0)
        });
        self.cost.scalar = before + (self.cost.scalar - before) * share;
        Ok(())
    }

    fn repetition(&mut self, body: &[Inst], trips: u64, outer: Context, may_diverge: bool) -> Result<(), Refusal> {
        self.has_stored |= self.plan.stores(body);
        let diverges = may_diverge && self.plan.diverges(body);
        let inside = diverges.then(|| Mentions::count(body));
        let context = Context {
            weight: (outer.weight * trips as f64).min(1e9),
            is_in_loop: true,
            is_masked: outer.is_masked || diverges,
            under_mask: inside.as_ref().or(outer.under_mask),
            can_leave: true,
            ..outer
        };
        self.spend(context, 1, 1);
        body.iter()
            .filter(|inst| !(may_diverge && leaves_if(inst).is_some()))
            .try_for_each(|inst| deep(|| self.inst(inst, context)))?;
        self.is_stale |= may_diverge && self.plan.diverges(body) != diverges;
        Ok(())
    }

    fn access(&mut self, inst: &Inst, place: Place, context: Context, is_store: bool) {
        if self.plan.is_contiguous(place, context.is_masked, is_store) {
            let blends = if is_store && context.is_masked { 3 } else { 1 };
            self.spend(context, 1, blends * registers(place.prim, LANES) as u64);
        } else {
            let vector = LANES as u64 * if context.is_masked { 4 } else { 2 } + 1;
            self.spend_by_lanes(context, 1, vector, Obstacle::Scattered { is_store }.at(inst));
        }
    }

    fn prim(&mut self, inst: &Inst, op: PrimOp, args: &[Operand], context: Context) -> Shape {
        let (result, prim) = (inst.results[0], self.v.prim_of(args[op.typed_operand()]));
        let shapes: Vec<Shape> = args.iter().map(|&arg| self.plan.shape(arg)).collect();
        let weight = match op {
            PrimOp::Div | PrimOp::Math(lens_ir::MathFn::Sqrt | lens_ir::MathFn::Rsqrt) if prim.is_float() => 6,
            _ if op.is_cheap() || has_instruction(op, prim) => 1,
            _ if prim.is_integer() => 5,
            _ => 40,
        };
        if let Some(shape) = self.regular(op, prim, args, &shapes) {
            let is_exact = matches!(op, PrimOp::Add | PrimOp::Sub | PrimOp::Mul);
            self.cost.guesses += u64::from(!is_exact && shapes.iter().any(|&shape| shape != Shape::Uniform));
            // Scalar code, too, hoists these or folds them into its addresses.
            return shape;
        }
        let is_address = |reg: Reg| {
            self.addressing.contains(reg) && matches!(self.v.function.regs[reg].ty.prim(), Prim::I64 | Prim::U64)
        };
        let of_addresses = args
            .iter()
            .filter_map(|arg| arg.as_reg())
            .any(|arg| is_address(arg) && self.plan.shapes[arg] == Shape::Varying);
        let shifts_apart = is_shift(op) && shapes[1] != Shape::Uniform;
        let formula = self.v.formulas.get(op, prim, args);
        if formula.is_some() || has_instruction(op, prim) && !shifts_apart && !is_address(result) && !of_addresses {
            self.plan.packed.insert(result);
            let widest = registers(prim, LANES).max(registers(op.result(prim), LANES)) as u64;
            // Scalar code converts an `f16` by the formula too.
            let weight = formula.as_ref().filter(|_| matches!(op, PrimOp::Convert(_))).map_or(weight, |it| it.cost);
            self.spend(context, weight, formula.as_ref().map_or(weight * widest, |formula| formula.cost));
            self.cost.packed_instructions += formula.map_or(widest, |formula| formula.cost);
        } else {
            self.plan.packed.remove(result);
            // Values have to be moved in and out of vectors, too.
            self.spend_by_lanes(context, weight, LANES as u64 * weight + 2, Obstacle::NoInstruction(op, prim).at(inst));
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
        // A guess, which the strip tests: no edge of a clamp, a comparison, a quotient or the type falls inside it.
        let rises = |stride: Option<i64>| stride.is_some_and(|stride| (0..SMALL_STRIDE).contains(&stride));
        let can_guess = !self.has_stored && prim.bits() >= 32 && rises(x) && rises(y);
        // A bound that an inner loop moves may well pass through every strip.
        let is_fixed =
            |at: usize| shapes[at] == Uniform && args[at].as_reg().is_none_or(|it| !self.moving.contains(it));
        let can_compare = can_guess && (0..args.len()).any(is_fixed);
        let can_divide =
            || can_guess && is_fixed(1) && x == Some(1) && constant(1).is_none_or(|it| it >= SMALL_DIVISOR);
        Some(match op {
            _ if !prim.is_integer() => return None,
            PrimOp::Add => Linear(x.zip(y).and_then(|(x, y)| x.checked_add(y))),
            PrimOp::Sub => Linear(x.zip(y).and_then(|(x, y)| x.checked_sub(y))),
            PrimOp::Mul if shapes[1] == Uniform => Linear(x.zip(constant(1)).and_then(|(x, y)| x.checked_mul(y))),
            PrimOp::Mul if shapes[0] == Uniform => Linear(y.zip(constant(0)).and_then(|(x, y)| x.checked_mul(y))),
            PrimOp::Convert(to) if to.is_integer() && to.bits() <= prim.bits() => Linear(x.filter(|_| to.bits() >= 32)),
            PrimOp::Convert(to) if to.is_integer() && can_guess => Linear(x),
            PrimOp::Min | PrimOp::Max if can_compare => Linear(x.max(y)),
            PrimOp::Lt | PrimOp::Le | PrimOp::Eq | PrimOp::Ne if can_compare => Uniform,
            PrimOp::Div | PrimOp::Quot if can_divide() => Uniform,
            _ => return None,
        })
    }

    fn spend_by_lanes(&mut self, context: Context, scalar: u64, vector: u64, blame: Refusal) {
        self.spend(context, scalar, vector);
        let cost = context.weight * vector as f64;
        self.cost.by_lanes += cost;
        if self.cost.dearest.is_none_or(|(dearest, _)| cost > dearest) {
            self.cost.dearest = Some((cost, blame));
        }
    }

    /// `scalar` is for one iteration, and `vector` for a strip.
    fn spend(&mut self, context: Context, scalar: u64, vector: u64) {
        self.cost.scalar += context.weight * (scalar * LANES as u64) as f64;
        self.cost.vector += context.weight * vector as f64;
    }
}
