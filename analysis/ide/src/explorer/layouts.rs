//! Arrays' LMADs as formulas, which the page evaluates for sizes small enough to draw.

use itertools::Itertools;
use lens_ir::{Function, Size, Symbol, Var};
use lens_passes::RemarkKind;
use lens_passes::expand::{ExpandRemark, Expansion};
use serde::Serialize;

use super::{Expanded, Link};
use crate::notes::{Terms, array_type, formula};

/// The page lists no more than this many.
const MAX_LAYOUTS: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Layout {
    /// As in `t : [m]f32`.
    pub title: String,
    pub link: Link,
    /// Of an expanded array: the name of its user's number, and that of how many users there are.
    pub users: Option<[String; 2]>,
    pub offset: Formula,
    /// The size and the stride of each.
    pub dims: Vec<[Formula; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Formula {
    Number(i64),
    Name(String),
    /// A `+` or a `*`.
    Apply(char, Box<Formula>, Box<Formula>),
}

impl Expanded<'_> {
    /// Those of the expanded arrays, then those of the other arrays that the source names.
    pub(super) fn layouts(&self) -> Vec<Layout> {
        let program = &self.code.compiled.program;
        let expanded = self.code.compiled.remarks.iter().filter_map(|remark| match &remark.kind {
            RemarkKind::Expand(ExpandRemark::Expanded(it)) if !it.for_sizes => {
                Some(self.layout(&program.functions[it.function], it.array, self.link(it.origin), Some(it)))
            }
            _ => None,
        });
        let mut layouts = expanded.collect_vec();
        for function in program.functions.values() {
            let mut arrays = function.params.iter().map(|&param| (param, lens_ir::Origin::NONE)).collect_vec();
            function.walk(&function.body, &mut |_, stm| {
                self.code.db.poll();
                arrays.extend(stm.results.iter().map(|&it| (it, stm.origin)));
            });
            let is_shown = |array: Var| {
                let is_shared = |size: &Size| size.symbols().all(|symbol| matches!(symbol, Symbol::Var(_)));
                !function[array].name.in_source().is_empty()
                    && function.memory.get(array).is_some_and(|it| it.lmad.parts().all(is_shared))
            };
            let shown = arrays.into_iter().filter(|&(array, _)| is_shown(array)).take(MAX_LAYOUTS);
            layouts.extend(shown.map(|(array, origin)| self.layout(function, array, self.link(origin), None)));
        }
        layouts.into_iter().dedup().take(MAX_LAYOUTS).collect()
    }

    fn layout(&self, function: &Function, array: Var, link: Link, expansion: Option<&Expansion>) -> Layout {
        let users = expansion.map(Terms::of).map(|terms| [terms.user, terms.letter.to_string()]);
        let plain = |size: &Size| {
            let name = |symbol| match symbol {
                Symbol::Var(var) => Formula::Name(formula(function, &var.into())),
                Symbol::Physical(_) => {
                    users.as_ref().map_or(Formula::Number(0), |users| Formula::Name(users[0].clone()))
                }
            };
            size.eval(Formula::Number, name, |x, y| x.apply('+', y), |x, y| x.apply('*', y))
        };
        let count = expansion.map(|it| function.unfold(&it.count.iter().copied().product()));
        // The number of users is one letter, whatever it is computed from.
        let place = |size: &Size| {
            let size = function.unfold(size);
            match count.as_ref().and_then(|count| size.divide(count)).zip(users.as_ref()) {
                Some(((times, rest), users)) => {
                    plain(&times).apply('*', Formula::Name(users[1].clone())).apply('+', plain(&rest))
                }
                None => plain(&size),
            }
        };
        let lmad = &function.placement(array).lmad;
        Layout {
            title: format!("{} : {}", function[array].name.in_source(), array_type(function, array)),
            link,
            offset: place(&lmad.offset),
            dims: lmad.dims.iter().map(|dim| [plain(&function.unfold(&dim.size)), place(&dim.stride)]).collect(),
            users,
        }
    }
}

impl Formula {
    fn apply(self, operator: char, other: Formula) -> Formula {
        match (operator, self, other) {
            ('*', zero @ Formula::Number(0), _) => zero,
            ('+', Formula::Number(0), only) | ('+', only, Formula::Number(0)) => only,
            ('*', Formula::Number(1), only) | ('*', only, Formula::Number(1)) => only,
            (_, left, right) => Formula::Apply(operator, Box::new(left), Box::new(right)),
        }
    }
}
