//! What most of a kernel's work is, for its name.
//!
//! Fusion ends in whichever operation came last, and an inner reduction has become a loop by now. So a matrix product is
//! a `map`, though all its time goes to sums of products.

use itertools::Itertools;
use lens_ir::{Atom, Attrs, Body, Function, FunctionId, Loop, LoopForm, Op, PrimOp, Program, Soac, Stm, Var, deep};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::{SmolStr, format_smolstr};

/// The iterations of a loop whose count is not a constant. Only ratios matter, and a deeper nest should win.
const ITERATIONS: f64 = 64.0;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Fold {
    Reduce,
    /// A sum of products.
    Dot,
    Scan,
}

/// How many statements run, by the innermost fold that they are in.
#[derive(Clone, Copy, Default)]
struct Work {
    outside: f64,
    inside: [f64; 3],
}

pub(super) struct Weigher<'a> {
    program: &'a Program,
    callees: FxHashMap<FunctionId, Work>,
}

impl<'a> Weigher<'a> {
    pub fn new(program: &'a Program) -> Weigher<'a> {
        Weigher { program, callees: FxHashMap::default() }
    }

    /// The SOAC's own kind, unless most of its work is in inner folds. Then a `map` is called after them, and any other
    /// after both, as in `dot_hist`, since its kind says what its phases are for.
    pub fn kind(&mut self, f: &Function, soac: &Soac) -> SmolStr {
        let work = self.bodies(f, soac.regions().iter().map(|region| region.body));
        let folds = [Fold::Reduce, Fold::Dot, Fold::Scan].into_iter().zip(work.inside);
        let heaviest =
            folds.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| work.inside.iter().sum::<f64>() > work.outside);
        match (heaviest.map(|(fold, _)| <&str>::from(fold)), soac.kind()) {
            (Some(inner), "map") => inner.into(),
            (Some(inner), own) if inner != own => format_smolstr!("{inner}_{own}"),
            (_, own) => own.into(),
        }
    }

    fn bodies<'b>(&mut self, f: &Function, bodies: impl IntoIterator<Item = &'b Body>) -> Work {
        let stms = bodies.into_iter().flat_map(|body| &body.stms);
        stms.fold(Work::default(), |work, &id| work.plus(self.statement(f, &f[id])))
    }

    fn statement(&mut self, f: &Function, stm: &Stm) -> Work {
        let (iterations, fold) = match &stm.op {
            Op::Call(call) => return self.callee(call.function),
            Op::Branch(_) => (1.0, None),
            Op::Loop(repeat) => {
                let count = if let LoopForm::For { count, .. } = repeat.form { iterations(count) } else { ITERATIONS };
                (count, fold_of_loop(f, repeat, stm.attrs))
            }
            Op::Soac(soac) => (soac.space.iter().map(|axis| iterations(axis.width)).product(), fold_of_soac(f, soac)),
            op if op.is_array_builder() => return Work { outside: ITERATIONS, ..Work::default() },
            _ => return Work { outside: 1.0, ..Work::default() },
        };
        let mut work = deep(|| self.bodies(f, stm.op.regions().iter().map(|region| region.body)));
        if let Some(fold) = fold {
            work.inside[fold as usize] += std::mem::take(&mut work.outside);
        }
        work.times(iterations)
    }

    fn callee(&mut self, id: FunctionId) -> Work {
        if let Some(&known) = self.callees.get(&id) {
            return known;
        }
        // No function that a kernel calls is recursive.
        let f = &self.program.functions[id];
        let work = deep(|| self.bodies(f, [&f.body]));
        self.callees.insert(id, work);
        work
    }
}

impl Work {
    fn plus(self, other: Work) -> Work {
        let inside = std::array::from_fn(|fold| self.inside[fold] + other.inside[fold]);
        Work { outside: self.outside + other.outside, inside }
    }

    fn times(self, factor: f64) -> Work {
        Work { outside: self.outside * factor, inside: self.inside.map(|work| work * factor) }
    }
}

fn iterations(count: Atom) -> f64 {
    count.as_const().map_or(ITERATIONS, |count| count.int().max(1) as f64)
}

fn fold_of_soac(f: &Function, soac: &Soac) -> Option<Fold> {
    match (soac.kind(), &soac.body.results[..]) {
        ("reduce", &[operand]) if is_product(f, operand) && is_sum(f, soac) => Some(Fold::Dot),
        ("reduce", _) => Some(Fold::Reduce),
        ("scan", _) => Some(Fold::Scan),
        _ => None,
    }
}

fn is_sum(f: &Function, soac: &Soac) -> bool {
    let mut totals = soac.all_outputs().filter_map(|output| output.operator()).flat_map(|it| &it.body.results);
    totals.all(|&total| matches!(definition(f, total), Some(Op::Prim(PrimOp::Add, _))))
}

/// A loop is one if it comes from a reduction or a scan, or if it only adds up what it computes.
fn fold_of_loop(f: &Function, repeat: &Loop, attrs: Attrs) -> Option<Fold> {
    let LoopForm::For { .. } = repeat.form else { return None };
    let stms = || f.stms_of(&repeat.body);
    let mut uses = FxHashMap::<Atom, usize>::default();
    stms().for_each(|stm| stm.op.for_each_operand(|operand| *uses.entry(operand).or_default() += 1));
    let term = |&(param, next): &(Var, Atom)| match definition(f, next)? {
        Op::Prim(PrimOp::Add, args) if uses.get(&param.into()) == Some(&1) && args.contains(&param.into()) => {
            args.iter().copied().find(|&term| term != param.into() && term.as_const().is_none())
        }
        _ => None,
    };
    let carried = repeat.params.iter().copied().zip(repeat.body.results.iter().copied());
    let scalars = carried.filter(|&(param, _)| f.ty(param).is_scalar()).collect_vec();
    let terms = scalars.iter().filter_map(term).collect_vec();
    let is_of_soac = attrs.contains(Attrs::INDEPENDENT) && !scalars.is_empty();
    if !is_of_soac && terms.is_empty() {
        return None;
    }
    let stored = stms().filter_map(|stm| if let Op::Update { value, .. } = stm.op { Some(value) } else { None });
    let stored: FxHashSet<Atom> = stored.collect();
    Some(if scalars.iter().any(|(_, next)| stored.contains(next)) {
        Fold::Scan
    } else if terms.iter().any(|&term| is_product(f, term)) {
        Fold::Dot
    } else {
        Fold::Reduce
    })
}

/// Of two values that are not constants.
fn is_product(f: &Function, value: Atom) -> bool {
    matches!(definition(f, value), Some(Op::Prim(PrimOp::Mul, args)) if args.iter().all(|arg| arg.as_const().is_none()))
}

fn definition(f: &Function, value: Atom) -> Option<&Op> {
    let Atom::Var(var) = value else { return None };
    Some(&f.def(var)?.op)
}
