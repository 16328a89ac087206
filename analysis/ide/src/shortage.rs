//! An allocation that did not fit, in the user's names. The run knows only the numbers that it multiplied.

use itertools::Itertools;
use lens_ir::{Atom, FunctionId, Memory, Op, Origin, Prim, StmId};

use crate::Code;
use crate::notes::{bytes_of, factor, terms};

impl Code<'_> {
    /// A sentence with the formula of the allocation at the origin, unless several formulas suit the factors.
    pub(crate) fn shortage(self, origin: Origin, factors: &[u64]) -> Option<String> {
        let mut formulas = Vec::new();
        for (id, function) in &self.compiled.program.functions {
            let mut consider = |stm: StmId, prim: Prim, extents: &[Atom]| {
                formulas.extend(suits(prim, extents, factors).then(|| self.formula(id, stm, prim, extents)));
            };
            for &top in &function.body.stms {
                function.walk_stm(top, &mut |stm, data| match &data.op {
                    _ if data.origin != origin => {}
                    Op::Alloc { prim, extents, .. } => consider(stm, *prim, extents),
                    // The interpreter allocates each array by itself.
                    _ if function.memory == Memory::default() => {
                        let arrays = data.results.iter().map(|&result| function.ty(result)).filter(|ty| ty.is_array());
                        arrays.for_each(|ty| consider(stm, ty.prim(), ty.shape()));
                    }
                    _ => {}
                });
            }
        }
        formulas.into_iter().flatten().unique().exactly_one().ok()
    }

    /// Nothing, if it would only repeat the numbers.
    fn formula(self, id: FunctionId, stm: StmId, prim: Prim, extents: &[Atom]) -> Option<String> {
        let function = &self.compiled.program.functions[id];
        if let Some(expansion) = self.expansions().find(|it| (it.function, it.allocation) == (id, stm)) {
            let (room, user) = (factor(function, &bytes_of(prim, &expansion.room)), expansion.user);
            let (letter, users, _) = terms(user);
            return Some(format!("That is {room}·{letter} bytes for {letter} {users}: every {user} has its own copy."));
        }
        let sizes = extents.iter().map(|&extent| factor(function, &extent.into())).join(" × ");
        extents
            .iter()
            .any(|extent| extent.as_var().is_some())
            .then(|| format!("That is {sizes} × {} bytes.", prim.bytes()))
    }
}

fn suits(prim: Prim, extents: &[Atom], factors: &[u64]) -> bool {
    let known = extents.iter().map(|extent| extent.as_const().map(|size| size.i64() as u64));
    let known = known.chain([Some(prim.bytes() as u64)]);
    extents.len() + 1 == factors.len() && known.zip(factors).all(|(known, &factor)| known.is_none_or(|it| it == factor))
}
