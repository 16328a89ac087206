//! Arrays' LMADs as formulas, which the page evaluates for sizes small enough to draw.

use lens_ir::{Function, Size, Symbol, Var};
use lens_passes::expand::Expansion;
use serde::Serialize;

use crate::notes::{Terms, formula};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Layout {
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

impl Layout {
    pub(super) fn new(function: &Function, array: Var, expansion: Option<&Expansion>) -> Layout {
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
