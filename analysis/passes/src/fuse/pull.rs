//! Decides which maps and concatenations are computed where they are read.
//!
//! That must be all that happens to their results, and it must not repeat work: either an element costs next to nothing, or
//! the reads are one place that reaches each element at most once. A read is repeated by the loops and SOACs between it and
//! the array, so its subscripts have to *cover* their indices.

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{Args, Atom, Attrs, Body, Function, LoopForm, Op, PrimOp, Soac, Stm, StmId, Var, deep};
use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::{Element, FusionKind, FusionRemark};
use crate::simplify::uncoerced;

/// What an element may cost, a read counting double, and still be computed again for every use.
const TRIVIAL_COST: usize = 4;
const MAX_TRIVIAL_READS: usize = 9;
/// Each operand of a pulled concatenation costs the read a branch.
const MAX_OPERANDS: usize = 4;

/// How the arrays of a function are used.
pub(super) struct Reads<'a> {
    function: &'a Function,
    /// The `Index` and `Reshape` statements on each array.
    views: FxHashMap<Var, Vec<StmId>>,
    used_otherwise: EntitySet<Var>,
    /// The views that a branch uses from outside it. They may have been hoisted past the test that keeps them in range.
    speculated: EntitySet<Var>,
    /// How many branches are around each statement.
    branches: SecondaryMap<StmId, u32>,
    /// The statement around each statement, and which of its regions.
    parents: SecondaryMap<StmId, Option<(StmId, usize)>>,
}

/// A read of a producer's result, perhaps through a reshape.
struct Site {
    read: StmId,
    reshape: Option<StmId>,
    /// The fixed subscripts that it starts with.
    index: Args,
}

#[derive(Default)]
pub(super) struct Pulls {
    /// The producers and their reshapes, which disappear.
    gone: EntitySet<StmId>,
    /// For each result of theirs, how many subscripts go into computing it. They may reach into a nest of maps.
    pub depths: FxHashMap<Var, usize>,
}

impl<'a> Reads<'a> {
    pub fn new(function: &'a Function) -> Reads<'a> {
        let (views, used_otherwise, speculated, branches, parents) = Default::default();
        let mut reads = Reads { function, views, used_otherwise, speculated, branches, parents };
        reads.body(&function.body, None, 0);
        reads
    }

    fn body(&mut self, body: &Body, parent: Option<(StmId, usize)>, branches: u32) {
        self.used_otherwise.extend(body.results.iter().filter_map(|result| result.as_var()));
        for &id in &body.stms {
            (self.parents[id], self.branches[id]) = (parent, branches);
            if branches > 0 {
                self.function[id].op.for_each_operand(|operand| self.note_use(operand, branches));
            }
            match &self.function[id].op {
                Op::Index { array, .. } | Op::Reshape { array, .. } => self.views.entry(*array).or_default().push(id),
                op => op.for_each_operand(|atom| self.used_otherwise.extend(atom.as_var())),
            }
            for (number, region) in self.function[id].op.regions().iter().enumerate() {
                let is_branch = matches!(self.function[id].op, Op::Branch(_));
                deep(|| self.body(region.body, Some((id, number)), branches + u32::from(is_branch)));
            }
        }
        body.results.iter().for_each(|&result| self.note_use(result, branches));
    }

    fn note_use(&mut self, used: Atom, branches: u32) {
        let function = self.function;
        let mut view = used.as_var().filter(|&var| function.ty(var).is_array());
        while let Some(id) = view.and_then(|var| function[var].def).filter(|&id| self.branches[id] < branches) {
            view = function[id].op.viewed().filter(|_| self.speculated.insert(function[id].results[0]));
        }
    }

    /// All uses of the arrays, if all are reads.
    fn sites(&self, arrays: &[Var], reshape: Option<StmId>) -> Option<Vec<Site>> {
        let mut sites = Vec::new();
        for &array in arrays {
            if self.used_otherwise.contains(array) {
                return None;
            }
            for &id in self.views.get(&array).into_iter().flatten() {
                match &self.function[id].op {
                    Op::Index { slice, .. } => {
                        let index: Args = slice.iter().map_while(|subscript| subscript.as_fixed()).collect();
                        let is_speculated = self.speculated.contains(self.function[id].results[0]);
                        if is_speculated || index.len() < if reshape.is_some() { slice.len() } else { 1 } {
                            return None;
                        }
                        sites.push(Site { read: id, reshape, index });
                    }
                    _ => sites.extend(self.sites(&self.function[id].results, Some(id)).filter(|_| reshape.is_none())?),
                }
            }
        }
        Some(sites)
    }

    /// The statements around `inner` that are not around `outer`, innermost first.
    fn between(&self, inner: StmId, outer: StmId) -> impl Iterator<Item = StmId> {
        let enclosing = std::iter::successors(self.parents[inner], |&(id, _)| self.parents[id]);
        enclosing.take_while(move |&parent| Some(parent) != self.parents[outer]).map(|(id, _)| id)
    }

    /// Whether a read at `index` reaches each element at most once, however often it is repeated.
    fn covers(&self, index: &[Atom], read: StmId, producer: StmId) -> bool {
        let mut repeated = Vec::new();
        for id in self.between(read, producer) {
            match &self.function[id].op {
                Op::Soac(soac) => repeated.push(soac.space[0].index),
                Op::Loop(repeat) => match repeat.form {
                    LoopForm::For { index, .. } => repeated.push(index),
                    LoopForm::While(_) => return false,
                },
                _ => {}
            }
        }
        let is_invariant = |var: Var| match self.function[var].def {
            Some(def) => !self.between(read, producer).any(|around| self.parents[def].is_some_and(|it| it.0 == around)),
            None => !repeated.contains(&var) && !self.between(read, producer).any(|around| self.binds(around, var)),
        };
        let mut covered = Vec::new();
        for &subscript in index {
            let mut terms = Vec::new();
            // Of two indices in one sum, one must be scaled past the other.
            if self.linear(subscript, false, &repeated, &is_invariant, &mut terms, 8)
                && terms.iter().filter(|it| !it.1).count() <= 1
            {
                covered.extend(terms.iter().map(|term| term.0));
            }
        }
        repeated.iter().all(|index| covered.contains(index))
    }

    fn binds(&self, id: StmId, var: Var) -> bool {
        self.function[id].op.regions().iter().any(|region| region.binders.contains(&var))
    }

    /// Whether the atom is a sum of invariants and multiples of indices; lists those, and whether each is scaled.
    fn linear(
        &self,
        atom: Atom,
        scaled: bool,
        indices: &[Var],
        is_invariant: &dyn Fn(Var) -> bool,
        terms: &mut Vec<(Var, bool)>,
        fuel: usize,
    ) -> bool {
        let Some(var) = atom.as_var().filter(|&var| !is_invariant(var)) else { return true };
        let mut operand = |atom, scaled| fuel > 0 && self.linear(atom, scaled, indices, is_invariant, terms, fuel - 1);
        let is_factor = |atom: Atom| atom.as_var().is_none_or(is_invariant);
        match self.function.def(var).map(|stm| &stm.op) {
            Some(Op::Prim(PrimOp::Add | PrimOp::Sub | PrimOp::Convert(_), args)) => {
                args.iter().all(|&it| operand(it, scaled))
            }
            Some(Op::Prim(PrimOp::Mul, args)) if args.iter().any(|&it| is_factor(it)) => {
                args.iter().all(|&it| operand(it, scaled || !args.contains(&(-1).into())))
            }
            _ => indices.contains(&var).then(|| terms.push((var, scaled))).is_some(),
        }
    }
}

impl Pulls {
    pub fn is_empty(&self) -> bool {
        self.depths.is_empty()
    }

    pub fn contains(&self, id: StmId) -> bool {
        self.gone.contains(id)
    }

    /// Among the nodes that are `free`, consumers first: what a pulled map reads must wait for a later round.
    pub fn choose(
        &mut self,
        graph: &Graph,
        reads: &Reads,
        free: impl Fn(usize) -> bool,
        remarks: &mut Vec<FusionRemark>,
    ) {
        let function = graph.function;
        for (node, &id) in graph.body.stms.iter().enumerate().rev() {
            let stm = &function[id];
            let is_producer = match &stm.op {
                Op::Concat { axis, arrays, .. } => *axis == 0 && arrays.len() <= MAX_OPERANDS,
                _ => plain_map(stm).is_some() && free(node),
            };
            let Some(sites) = is_producer.then(|| reads.sites(&stm.results, None)).flatten() else { continue };
            graph.cancel.poll();
            let settled = |site: &Site| !reads.between(site.read, id).any(|around| self.contains(around));
            // An element that is an array may be a view of what the producer reads, so it must not be consumed.
            let observed = stm.results.iter().all(|&result| !graph.aliases.is_ever_consumed(result));
            let mut intact = true;
            function.for_each_mention(id, &mut |var| {
                intact &= graph.consumers.get(&graph.aliases.class(var)).is_none_or(|&it| it <= node)
            });
            if sites.is_empty() || !(observed && intact && sites.iter().all(settled)) {
                continue;
            }
            let Some(depth) = depth_of_pull(reads, id, &sites) else { continue };
            self.gone.extend(sites.iter().filter_map(|site| site.reshape).chain([id]));
            self.depths.extend(stm.results.iter().map(|&result| (result, depth)));
            for site in &sites {
                let reader = reads.between(site.read, id).last().unwrap_or(site.read);
                let (consumer, array) = (function[reader].origin, function[stm.results[0]].name.in_source().into());
                let element = Element::of(function, stm.results[0]);
                let remark =
                    FusionRemark::Fused { producer: stm.origin, consumer, array, element, kind: FusionKind::Pulled };
                remarks.extend((remarks.last() != Some(&remark)).then_some(remark));
            }
        }
    }
}

/// How many subscripts to compute the producer's element from, if there is a number that repeats no work.
fn depth_of_pull(reads: &Reads, producer: StmId, sites: &[Site]) -> Option<usize> {
    let (function, stm) = (reads.function, &reads.function[producer]);
    let rank = |result: &Var| function.ty(*result).rank();
    let subscripts = |site: &Site| if site.reshape.is_some() { usize::MAX } else { site.index.len() };
    let most = sites.iter().map(subscripts).chain(stm.results.iter().map(rank)).min()?;
    let nest: Vec<&Soac> =
        std::iter::successors(plain_map(stm), |outer| inner_map(function, outer)).take(most).collect();
    let depth = nest.len().max(1);

    let cost = nest.iter().flat_map(|map| function.stms_of(&map.body)).map(|stm| match &stm.op {
        Op::Prim(op, _) if op.is_cheap() => 1,
        Op::Index { .. } => 2,
        Op::Coerce { .. } => 0,
        Op::Soac(soac) if nest.iter().any(|&map| std::ptr::eq(map, &**soac)) => 0,
        _ => TRIVIAL_COST + 1,
    });
    let is_trivial = !nest.is_empty() && cost.sum::<usize>() <= TRIVIAL_COST;
    if is_trivial && sites.len() <= MAX_TRIVIAL_READS && sites.iter().all(|site| site.reshape.is_none()) {
        return Some(depth);
    }

    let first = &sites[0];
    let index =
        |site: &'_ Site| -> Args { site.index[..if site.reshape.is_some() { site.index.len() } else { depth }].into() };
    let reshaped_to = |site: &Site| site.reshape.map(|id| function.shape(function[id].results[0]));
    let alike = |site: &Site| {
        reads.parents[site.read] == reads.parents[first.read]
            && index(site) == index(first)
            && reshaped_to(site) == reshaped_to(first)
    };
    // Through a reshape, only all the subscripts together tell two elements apart.
    let whole = first.reshape.is_none() || stm.results.iter().all(|result| rank(result) == depth);
    (whole && sites.iter().all(alike) && reads.covers(&index(first), first.read, producer)).then_some(depth)
}

fn plain_map(stm: &Stm) -> Option<&Soac> {
    let Op::Soac(soac) = &stm.op else { return None };
    (soac.is_map() && soac.epilogue.is_none() && stm.attrs == Attrs::empty()).then_some(soac)
}

/// The statement that is all the work of a perfectly nested map's body.
pub(super) fn inner_stm<'f>(function: &'f Function, outer: &Soac) -> Option<&'f Stm> {
    let inner = function.def(uncoerced(function, outer.body.results[0]))?;
    let is_result = |&atom: &Atom| uncoerced(function, atom).as_var().is_some_and(|var| inner.results.contains(&var));
    let is_light =
        |stm: &Stm| matches!(stm.op, Op::Prim(..) | Op::Assert(..) | Op::Use(_)) || stm.op.viewed().is_some();
    let reads_inner = |stm: &Stm| {
        !matches!(stm.op, Op::Coerce { .. }) && stm.op.viewed().is_some_and(|it| inner.results.contains(&it))
    };
    let (inside, others): (Vec<&Stm>, Vec<&Stm>) =
        function.stms_of(&outer.body).partition(|&stm| std::ptr::eq(stm, inner));
    let is_perfect = !inside.is_empty() && others.iter().all(|stm| is_light(stm) && !reads_inner(stm));
    (is_perfect && outer.body.results.iter().all(is_result)).then_some(inner)
}

fn inner_map<'f>(function: &'f Function, outer: &Soac) -> Option<&'f Soac> {
    plain_map(inner_stm(function, outer)?)
}
