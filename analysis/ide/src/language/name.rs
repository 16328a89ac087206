//! The names in a file, and the *symbol* that each stands for.
//!
//! A shorthand puts several names at one range: `{x}` is a field and a variable, and `let a[i] = v` both uses an `a`
//! and binds another.

use lens_semantics::{Db, Entity, File, ItemRef, Location, Member, Referent, Span, referent_at};
use lens_syntax::{NameId, Node, NodeId, Site, SmolStr, TextRange, TextSize};
use rustc_hash::FxHashMap;

use super::role::{Role, role};
use super::text::is_name_part;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub span: Span,
    /// Whether it introduces its symbol. For a field or a constructor, whether it is in a type.
    pub is_definition: bool,
    pub(super) at: Location,
    pub(super) spelling: SmolStr,
    pub(super) symbol: Symbol,
}

/// Two names of one spelling mean the same if their symbols are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    Item(ItemRef),
    /// A binder in the item's body.
    Local(ItemRef, NameId),
    /// A primitive type or operator.
    Builtin,
    /// Types are structural, so only its spelling identifies a field or a constructor.
    Field,
    Constructor,
}

impl Name {
    /// The one under the cursor, or else just before it. Of those in a shorthand, a variable's use comes first.
    pub fn at(db: &dyn Db, file: File, offset: TextSize) -> Option<Name> {
        let item = file.item(file.parsed(db).source_map.item_at(offset)?);
        let touching = spellings(db, item).filter(|(_, range, _)| range.contains_inclusive(offset));
        let names = touching.filter_map(|(site, _, spelling)| Name::resolve(db, file.location(site), spelling));
        names.min_by_key(|name| (name.span.range.end() == offset, name.symbol == Symbol::Field, name.is_definition))
    }

    /// The name that introduces its symbol.
    pub(crate) fn definition(&self) -> Option<Location> {
        self.symbol.definition()
    }

    pub(super) fn all_in(db: &dyn Db, item: ItemRef) -> impl Iterator<Item = Name> {
        spellings(db, item).filter_map(move |(site, _, spelling)| Name::resolve(db, item.file.location(site), spelling))
    }

    /// Checks only the items that have the spelling.
    pub(crate) fn spelt<'db>(db: &'db dyn Db, file: File, spelling: &SmolStr) -> impl Iterator<Item = Name> + use<'db> {
        let found = index(db, file).get_key_value(spelling).into_iter();
        found.flat_map(move |(spelling, sites)| {
            sites.iter().filter_map(move |&site| Name::resolve(db, file.location(site), spelling))
        })
    }

    /// The other names of the shorthand that this one is in.
    pub(super) fn twins(&self, db: &dyn Db) -> Vec<Name> {
        let others = spellings(db, self.at.item()).filter(|it| it.1 == self.span.range && it.0 != self.at.site);
        others.filter_map(|(site, _, spelling)| Name::resolve(db, self.at.file.location(site), spelling)).collect()
    }

    pub(super) fn role(&self, db: &dyn Db) -> Option<Role> {
        let Node::Name(id) = self.at.site.node.unpack() else { return None };
        Some(role(db, self.at.item(), id))
    }

    /// Nothing, if the name is unknown.
    fn resolve(db: &dyn Db, at: Location, spelling: &str) -> Option<Name> {
        let item = at.item();
        let (symbol, is_definition) = match (at.site.node.unpack(), referent_at(db, at)) {
            _ if at.site.node == NodeId::ITEM_NAME => (Symbol::Item(item), true),
            (_, Some(Referent::Local(binder))) => (Symbol::Local(item, binder), false),
            (_, Some(Referent::Global(member))) => (Symbol::of(&member)?, false),
            (Node::Name(id), None) => match role(db, item, id) {
                Role::Path => return None,
                Role::Use(_) => (Symbol::Field, false),
                Role::Field(node) => (Symbol::Field, matches!(node, Some(Node::Type(_)))),
                Role::Constructor(node) => (Symbol::Constructor, matches!(node, Node::Type(_))),
                _ => (Symbol::Local(item, id), true),
            },
            _ => return None,
        };
        Some(Name { span: at.span(db)?, is_definition, at, spelling: spelling.into(), symbol })
    }
}

impl Symbol {
    fn of(member: &Member) -> Option<Symbol> {
        let builtin = (member.entity != Entity::Error).then_some(Symbol::Builtin);
        member.declaration.map(Symbol::Item).or(builtin)
    }

    /// The name that introduces it.
    pub(super) fn definition(self) -> Option<Location> {
        match self {
            Symbol::Item(item) => Some(item.at(NodeId::ITEM_NAME)),
            Symbol::Local(item, binder) => Some(item.at(binder)),
            Symbol::Builtin | Symbol::Field | Symbol::Constructor => None,
        }
    }

    pub(super) fn is_predefined(self, db: &dyn Db) -> bool {
        self == Symbol::Builtin || matches!(self, Symbol::Item(item) if item.file.is_prelude(db))
    }
}

pub(super) fn mentions(db: &dyn Db, file: File, spelling: &str) -> bool {
    index(db, file).contains_key(spelling)
}

pub(super) fn items(db: &dyn Db, file: File) -> impl Iterator<Item = ItemRef> {
    file.parsed(db).source_map.items().iter().map(move |&item| file.item(item))
}

/// Where each spelling occurs. It needs only the syntax, so a search checks no file that lacks the name.
#[salsa::tracked]
fn index(db: &dyn Db, file: File) -> FxHashMap<SmolStr, Vec<Site>> {
    let mut index = FxHashMap::<SmolStr, Vec<Site>>::default();
    for (site, _, spelling) in items(db, file).flat_map(|item| spellings(db, item)) {
        index.entry(spelling.into()).or_default().push(site);
    }
    index
}

/// The nodes of an item that may be names, apart from those of the items inside it.
fn spellings(db: &dyn Db, item: ItemRef) -> impl Iterator<Item = (Site, TextRange, &str)> {
    let (parsed, text) = (item.file.parsed(db), item.file.text(db).unwrap_or_default());
    let body = parsed.bodies.get(&item.item);
    parsed.source_map.nodes(item.item).filter_map(move |(node, range)| {
        let spelling = match node.unpack() {
            _ if node == NodeId::ITEM_NAME => &parsed.items[item.item].name,
            // A definition's own name is the item's.
            Node::Name(id) => body.filter(|body| body.function().is_none_or(|it| it.name != id))?[id].as_str(),
            Node::Part(_) => Some(&text[range]).filter(|part| part.chars().all(is_name_part))?,
            Node::Expr(_) | Node::Pat(_) | Node::Type(_) => return None,
        };
        (!spelling.is_empty()).then_some((item.item.site(node), range, spelling))
    })
}
