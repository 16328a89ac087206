//! Taking variables out of a type, when they go out of scope.
//!
//! What takes their place must be read off a value, so a whole size is replaced where an array has it: without `m`,
//! `([m + 1]t, [2 * (m + 1)]t)` is `([d]t, [2 * d]t)`. If only the result of a function has the size, then it becomes
//! existential in that function.

use itertools::Itertools;

use super::vars::{Slot, Vars};
use crate::types::{Fold, Position};
use crate::{Arrow, Origin, Size, Type, Var};

impl Vars<'_> {
    /// Rewrites a resolved type so that it mentions no `doomed` variable, and returns the variables that it has in
    /// their place. `fresh` makes each of those, given one that it stands for.
    pub fn conceal(
        &mut self,
        ty: &Type,
        doomed: impl Fn(&Self, Var) -> bool,
        mut fresh: impl FnMut(&mut Self, Var) -> Var,
    ) -> (Vec<Var>, Type) {
        let mut doomed: Vec<Var> = ty.free_sizes().into_iter().unique().filter(|&var| doomed(self, var)).collect();
        if doomed.is_empty() {
            return (doomed, ty.clone());
        }
        let mut replace = Replace::witnessed(ty, &doomed, |var| fresh(self, var));
        let ty = replace.apply(ty);
        let mut in_parameters = Vec::new();
        ty.walk_sizes(|size, at| {
            size.for_each_var(&mut |var| in_parameters.extend((at == Position::Parameter).then_some(var)))
        });
        let needed = doomed.extract_if(.., |var| in_parameters.contains(var));
        replace.0.extend(needed.map(|var| (Size::Var(var), fresh(self, var))));
        let ty = Sink { vars: self, doomed: &doomed }.apply(&replace.apply(&ty));
        (replace.0.iter().map(|pair| pair.1).collect(), ty)
    }
}

/// Replaces sizes, and parts of sizes, by variables.
struct Replace(Vec<(Size, Var)>);

impl Replace {
    /// Replaces each size that `ty` witnesses and that would otherwise mention a `doomed` variable.
    fn witnessed(ty: &Type, doomed: &[Var], mut fresh: impl FnMut(Var) -> Var) -> Replace {
        let mut witnessed = Vec::new();
        ty.walk_sizes(|size, at| witnessed.extend((at <= Position::Argument).then(|| size.clone())));
        witnessed.sort_by_key(Size::weight);
        let mut replace = Replace(Vec::new());
        for size in witnessed {
            let mut culprit = None;
            replace
                .apply_to_size(&size)
                .for_each_var(&mut |var| culprit = culprit.or(doomed.contains(&var).then_some(var)));
            replace.0.extend(culprit.map(|culprit| (size, fresh(culprit))));
        }
        replace
    }
}

impl Fold for Replace {
    fn size(&mut self, size: &Size) -> Option<Size> {
        self.0.iter().find(|pair| pair.0 == *size).map(|pair| Size::Var(pair.1)).or_else(|| self.size_children(size))
    }
}

/// Makes the sizes that mention doomed variables existential in the functions whose results have them.
struct Sink<'v, 'a> {
    vars: &'v mut Vars<'a>,
    doomed: &'v [Var],
}

impl Fold for Sink<'_, '_> {
    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        let fresh = |var| self.vars.invent(Slot::BOUND, self.vars.info[var].node, Origin::OutOfScope);
        let mut replace = Replace::witnessed(&arrow.result, self.doomed, fresh);
        let result = self.apply(&replace.apply(&arrow.result));
        let exists = arrow.exists.iter().copied().filter(|&size| result.mentions(size));
        arrow.rebuilt(
            arrow.name,
            None,
            exists.chain(replace.0.iter().map(|pair| pair.1)).collect(),
            Some(result.clone()),
        )
    }
}
