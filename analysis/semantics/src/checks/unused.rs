//! Warnings for parameters, variables and local functions that are never used, unless their names start with `_`.

use lens_syntax::{Binding, Expr, NameId, Pat};
use rustc_hash::FxHashSet;

use super::Checked;
use crate::{Diagnostic, Fix, Referent};

pub(super) fn check(checked: Checked) -> Vec<Diagnostic> {
    let Checked { body, typed, .. } = checked;
    let used: FxHashSet<NameId> = (typed.referents.values())
        .filter_map(|referent| if let Some(Referent::Local(binder)) = referent { Some(*binder) } else { None })
        .collect();
    let variables = body.pats.values().filter_map(|pat| if let Pat::Name(name) = pat { Some(*name) } else { None });
    let bindings =
        body.exprs.values().flat_map(|expr| if let Expr::Let(bindings, _) = expr { &**bindings } else { &[] });
    let functions = bindings.filter_map(|binding| if let Binding::Function(f) = binding { Some(f.name) } else { None });
    let unused = variables.chain(functions).filter(|name| !used.contains(name) && !body[*name].starts_with('_'));
    let warnings = unused.map(|name| {
        let warning = Diagnostic::warning("unused-name", checked.at(name), format!("`{}` is never used", body[name]));
        let is_operator = !body[name].starts_with(char::is_alphabetic);
        if is_operator { warning } else { warning.with_fix(checked.at(name), Fix::Discard) }
    });
    warnings.collect()
}
