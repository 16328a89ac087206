//! The limits on applying parametric modules. One that applies another twice doubles the program, and so can the next.

use lens_syntax::{ModExprKind, Site};

use super::eval::eval_module;
use super::scopes::Part;
use super::signature::ascription_parts;
use super::{Module, ModuleKind};
use crate::{Db, File};

const MAX_APPLICATIONS: usize = 10_000;
pub(super) const MAX_APPLICATION_DEPTH: usize = 256;

/// The applications that one application leads to.
#[derive(Clone, Copy, Default, PartialEq)]
struct Growth {
    count: usize,
    depth: usize,
}

/// Why `functor` may not be applied, if it is past a limit.
pub(super) fn excess(db: &dyn Db, functor: Module) -> Option<String> {
    let Growth { count, depth } = growth(db, functor);
    if count >= MAX_APPLICATIONS {
        Some(format!("this leads to more than the limit of {MAX_APPLICATIONS} applications of parametric modules"))
    } else {
        (depth >= MAX_APPLICATION_DEPTH).then(|| {
            format!("this nests parametric modules more deeply than the limit of {MAX_APPLICATION_DEPTH} levels")
        })
    }
}

fn growth(db: &dyn Db, functor: Module) -> Growth {
    crate::with_stack(|| match *functor.kind(db) {
        ModuleKind::Functor { lambda, .. } => growth_of_body(db, lambda.file, lambda.site),
        ModuleKind::Narrowed { module, .. } => growth(db, module),
        ModuleKind::Sealed { ascription, .. } => ascription_parts(db, ascription)
            .map_or_else(Growth::default, |(inner, _)| growth(db, eval_module(db, ascription.file, inner.site))),
        _ => Growth::default(),
    })
}

/// A parametric module inside the body counts where it is applied.
#[salsa::tracked(returns(copy))]
fn growth_of_body(db: &dyn Db, file: File, lambda: Site) -> Growth {
    let mut total = Growth::default();
    let mut pending: Vec<Part> = Part::at(db, file.location(lambda)).into_iter().flat_map(Part::children).collect();
    while let Some(part) = pending.pop() {
        let Part::Module(expr) = part else { continue };
        match &expr.kind {
            ModExprKind::Lambda { .. } => continue,
            ModExprKind::Decs(items) => {
                pending.extend(items.iter().filter_map(|&item| Part::root(file.items(db), item)))
            }
            ModExprKind::Apply(functor, _) => {
                let functor = eval_module(db, file, functor.site);
                // A refused application has been reported, and leads to nothing.
                let inner = if excess(db, functor).is_none() { growth(db, functor) } else { Growth::default() };
                total = Growth { count: total.count + inner.count + 1, depth: total.depth.max(inner.depth + 1) };
            }
            _ => {}
        }
        pending.extend(part.children());
    }
    total
}
