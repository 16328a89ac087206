//! Map results that need no SOAC: an invariant value, the index, the rows of another array, or a second result.

use lens_ir::{Atom, Axis, Op, Output, Rewrite, Soac, Subscript, given, taken};
use rustc_hash::FxHashMap;

use super::{Simplifier, uncoerced};

impl<'c> Simplifier<'c> {
    pub(super) fn soac(&mut self, old: &'c Soac) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let entered = old.space.iter().fold(Atom::TRUE, |all, axis| b.and(all, b.lt(0, copier.atom(axis.width))));
        let binders: Vec<_> =
            old.space.iter().map(|axis| axis.index).chain(old.all_outputs().filter_map(Output::handle)).collect();
        let soac = self.hoisting(&binders, &old.body, entered, |pass| pass.copy_soac(old));

        let body = soac.epilogue.as_ref().map_or(&soac.body, |epilogue| &epilogue.body);
        let positions: Vec<usize> = (0..soac.final_outputs().iter().map(Output::gives).sum()).collect();
        let outputs = taken(soac.final_outputs(), &body.results).zip(given(soac.final_outputs(), &positions));
        let mapped: Vec<(usize, Atom)> =
            outputs.filter(|it| *it.0.0 == Output::Map).map(|((_, values), (_, at))| (at[0], values[0])).collect();
        // Before the SOAC, which may consume what they are made of.
        let direct: Vec<_> = mapped.iter().map(|&(_, value)| self.without_soac(&soac.space, value)).collect();

        let mut results = b.soac(soac);
        let mut first = FxHashMap::default();
        for ((position, value), direct) in mapped.into_iter().zip(direct) {
            let twin = *first.entry(value).or_insert(position);
            if let Some(simpler) = direct.or_else(|| (twin != position).then(|| b.copy(results[twin]))) {
                results[position] = simpler;
                self.changed = true;
            }
        }
        results
    }

    /// The array of `value` over the space, if a simpler operation makes it.
    fn without_soac(&self, space: &[Axis], value: Atom) -> Option<Atom> {
        let b = self.copier.builder;
        let widths: Vec<Atom> = space.iter().map(|axis| axis.width).collect();
        if b.in_scope(value) {
            return Some(b.replicate(&widths, value));
        }
        let [axis] = space else { return None };
        if value == axis.index.into() {
            return Some(b.iota(axis.width, 0, 1));
        }
        let shape = b.ty(value).inside(&widths);
        let source = {
            let function = b.function();
            let row = function.def(uncoerced(&function, value)).filter(|stm| stm.checks.is_empty())?;
            let Op::Index { array, slice } = &row.op else { return None };
            let sizes = function.shape(*array);
            let whole =
                slice[1..].iter().zip(&sizes[1..]).all(|(&subscript, &size)| subscript == Subscript::whole(size));
            (slice[0] == Subscript::Fix(axis.index.into()) && sizes[0] == axis.width && whole).then_some(*array)?
        };
        b.in_scope(source).then(|| b.copy(b.coerce(source, shape.shape())))
    }
}
