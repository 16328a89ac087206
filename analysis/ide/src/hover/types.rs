//! The first part of a hover: the type of the name under the cursor.

use lens_semantics::{Entity, File, Printer, Referent, referent_at, type_def, typed_body, value_scheme};
use lens_syntax::{Node, NodeId, Pat, TextRange, TextSize};

use crate::Database;
use crate::paragraph::code_block;
use crate::place::source_text;

/// The name's range, and Markdown about it.
pub(super) fn describe(db: &Database, file: File, offset: TextSize) -> Option<(TextRange, String)> {
    let sites = file.parsed(db).source_map.sites_at(offset);
    let at = file.location(*sites.first()?);
    let range = at.span(db)?.range;
    let name = &source_text(db, file)[range];
    let signature = match referent_at(db, at) {
        Some(Referent::Global(member)) => match &member.entity {
            Entity::Value(value) => {
                let scheme = value_scheme(db, value);
                Printer::new(db, scheme).signature(name, &scheme.generic)
            }
            Entity::Type(ty) => {
                let definition = type_def(db, ty);
                Printer::new(db, &definition.scheme).definition(name, definition)
            }
            Entity::Module(_) => format!("module {name}"),
            Entity::ModuleType(_) => format!("module type {name}"),
            Entity::Error => return None,
        },
        referent => {
            let (body, typed) = (at.item().body(db)?, typed_body(db, at.item()));
            let binder = match (referent, at.site.node.unpack()) {
                (Some(Referent::Local(binder)), _) | (_, Node::Name(binder)) => binder,
                _ if at.site.node == NodeId::ITEM_NAME => body.function()?.name,
                _ => return None,
            };
            let mut printer = Printer::new(db, typed);
            match typed.functions.get(&binder) {
                Some(generic) => printer.signature(name, generic),
                None => {
                    let bound =
                        body.pats.iter().find(|(_, pat)| **pat == Pat::Name(binder)).map(|(id, _)| &typed.pats[id]);
                    let used = sites.get(1).and_then(|site| match site.node.unpack() {
                        Node::Expr(expr) if body.path(expr).is_some() => Some(&typed.exprs[expr]),
                        _ => None,
                    });
                    format!("{name}: {}", printer.ty(bound.or(used)?))
                }
            }
        }
    };
    Some((range, code_block("futhark", &signature)))
}
