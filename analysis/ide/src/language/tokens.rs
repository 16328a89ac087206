//! Semantic tokens: the kind of each name, and where an array is consumed.

use itertools::Itertools;
use lens_semantics::{File, ItemRef, Type, typed_body};
use lens_syntax::{Expr, NodeId, TextRange};
use rustc_hash::FxHashSet;

use super::Kind;
use super::name::{Name, Symbol, items};
use super::text::is_operator;
use crate::Database;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub range: TextRange,
    pub kind: Kind,
    pub is_definition: bool,
    /// It is built in, or of the prelude.
    pub is_predefined: bool,
    /// This use is its last, since an update, a call or a loop consumes it.
    pub is_consumed: bool,
}

/// In order of position. Operators are left to the grammar.
pub fn tokens(db: &Database, file: File) -> Vec<Token> {
    let of_item = |item| {
        let consumed = consumed_names(db, item);
        let words = Name::all_in(db, item).filter(|name| !is_operator(&name.spelling));
        words.map(move |name| {
            let token = Token {
                range: name.span.range,
                kind: Kind::of_name(db, &name),
                is_definition: name.is_definition,
                is_predefined: name.symbol.is_predefined(db),
                is_consumed: consumed.contains(&name.at.site.node),
            };
            // The order in which the names of a shorthand have their say.
            ((token.range.start(), !token.is_consumed, name.symbol == Symbol::Field), token)
        })
    };
    let tokens = items(db, file).flat_map(of_item).sorted_by_key(|(order, _)| *order);
    tokens.map(|(_, token)| token).dedup_by(|a, b| a.range == b.range).collect()
}

/// The variables and fields whose values are, or are parts of, what is consumed.
fn consumed_names(db: &Database, item: ItemRef) -> FxHashSet<NodeId> {
    let mut names = FxHashSet::default();
    let Some(body) = item.body(db) else { return names };
    let typed = typed_body(db, item);
    let mut pending = typed.consumed.clone();
    while let Some(expr) = pending.pop() {
        match &body[expr] {
            _ if matches!(typed.exprs[expr], Type::Prim(_)) => {}
            Expr::Var(name) | Expr::Project(_, name) => {
                names.insert(NodeId::from(*name));
            }
            Expr::Tuple(parts) => pending.extend(parts),
            Expr::Record(fields) => pending.extend(fields.iter().map(|field| field.1)),
            Expr::Index(inner, _) | Expr::Ascribe(inner, _) | Expr::Coerce(inner, _) | Expr::Attributed(_, inner) => {
                pending.push(*inner);
            }
            _ => {}
        }
    }
    names
}
