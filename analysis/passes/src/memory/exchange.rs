//! Finds the parameters of a loop that only *exchange* arrays: each next value is another parameter, an array from
//! outside, or a view or an update of those. No iteration makes a new one, so their blocks can simply be passed on.

use itertools::Itertools;
use lens_ir::{Atom, Loop, Op, Space, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::place::Placer;
use super::{Site, fits_scalar_memory};

#[derive(Default)]
pub(super) struct Exchange {
    pub positions: FxHashSet<usize>,
    /// Whether every array that takes part is direct.
    pub is_direct: bool,
}

/// What a next value may lie in.
#[derive(Default)]
struct Sources {
    params: Vec<usize>,
    outside: Vec<Atom>,
    has_view: bool,
}

impl Placer<'_> {
    /// `arrays` are the positions of the array parameters, none of which has a placement yet.
    pub(super) fn exchange(&self, repeat: &Loop, arrays: &[usize]) -> Exchange {
        let is_in_place = |position: usize| self.roots.of(repeat.body.results[position]) == repeat.params[position];
        let is_private = |position: usize| {
            self.site == Site::Thread && fits_scalar_memory(self.function().ty(repeat.params[position]))
        };
        let positions: FxHashMap<Var, usize> =
            arrays.iter().map(|&position| (repeat.params[position], position)).collect();
        let candidates = arrays.iter().copied().filter(|&position| !is_in_place(position) && !is_private(position));
        let traced = candidates.filter_map(|at| Some((at, self.sources(repeat.body.results[at], &positions)?)));
        let mut traced: FxHashMap<usize, Sources> = traced.collect();
        // A parameter that may get the array of one that is made anew does not only exchange either.
        loop {
            let is_new = |source: &usize| !traced.contains_key(source) && !is_in_place(*source);
            let spoilt = traced.iter().filter(|(_, sources)| sources.params.iter().any(is_new)).map(|(&at, _)| at);
            let spoilt = spoilt.collect_vec();
            if spoilt.is_empty() {
                break;
            }
            spoilt.iter().for_each(|position| _ = traced.remove(position));
        }

        let params = traced.iter().flat_map(|(position, sources)| sources.params.iter().chain([position]));
        let outside = traced.values().flat_map(|sources| sources.outside.iter().copied());
        let members = params.map(|&position| repeat.inits[position]).chain(outside).collect_vec();
        // One block variable cannot stand for two kinds of memory, or for scalar memory.
        if !members.iter().map(|&array| self.space(array)).all_equal_value().is_ok_and(|space| space != Space::Scalar) {
            return Exchange::default();
        }
        let is_direct = members.iter().all(|&array| self.placement(array).lmad.is_direct())
            && !traced.values().any(|sources| sources.has_view);
        Exchange { positions: traced.into_keys().collect(), is_direct }
    }

    /// Nothing, if the value may be made in the loop.
    fn sources(&self, next: Atom, params: &FxHashMap<Var, usize>) -> Option<Sources> {
        let function = self.function();
        let mut sources = Sources::default();
        let (mut pending, mut seen) = (vec![next], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let root = self.roots.of(value);
            // A reshape may have to copy.
            if self.roots.is_reshaped(value) {
                return None;
            } else if !seen.insert(root) {
                continue;
            } else if let Some(&position) = params.get(&root) {
                sources.params.push(position);
            } else if function.memory.get(root).is_some() {
                sources.outside.push(root.into());
            } else if let Op::Branch(branch) = &function.def(root)?.op {
                let position = function.def(root)?.results.iter().position(|&result| result == root)?;
                pending.extend(branch.arms.iter().map(|arm| arm.results[position]));
            } else {
                pending.push(function.def(root)?.op.viewed()?.into());
                sources.has_view = true;
            }
        }
        Some(sources)
    }
}
