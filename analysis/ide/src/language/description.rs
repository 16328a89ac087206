//! What a symbol is: its kind, its type and its documentation.

use itertools::Itertools;
use lens_semantics::{Entity, File, ItemRef, Member, Printer, Referent, Scheme};
use lens_semantics::{referent_at, signature, type_def, typed_body, value_scheme};
use lens_syntax::{Body, Expr, ItemKind, NameId, Node, NodeId, Root, TextRange, TextSize, TypeExpr};

use super::documentation::documentation;
use super::name::{Name, Symbol};
use super::role::{Role, role};
use crate::Database;
use crate::format::abridge;
use crate::paragraph::code_block;
use crate::place::{expr_at, source_text};

/// A module's header is cut off after so many characters.
const HEADER_WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Module,
    ModuleType,
    Type,
    TypeParameter,
    Function,
    Constant,
    Parameter,
    Variable,
    Size,
    Field,
    Constructor,
    Keyword,
    File,
    Folder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub kind: Kind,
    /// As a program would declare it. It may be empty.
    pub signature: String,
    /// Markdown.
    pub doc: Option<String>,
}

/// The first part of a hover: the range of the name or literal under the cursor, and Markdown about it.
pub(crate) fn describe_at(db: &Database, file: File, offset: TextSize) -> Option<(TextRange, String)> {
    let Some(name) = Name::at(db, file, offset) else { return literal_at(db, file, offset) };
    let Description { signature, doc, .. } = Description::of_name(db, &name)?;
    let instance = instance(db, &name).map(|ty| format!("Here:\n{}", code_block("futhark", &ty)));
    Some((name.span.range, std::iter::once(code_block("futhark", &signature)).chain(instance).chain(doc).join("\n\n")))
}

fn literal_at(db: &Database, file: File, offset: TextSize) -> Option<(TextRange, String)> {
    let at = file.location(*file.parsed(db).source_map.sites_at(offset).first()?);
    let (body, expr) = expr_at(db, at)?;
    let (Expr::Literal(_) | Expr::String(_) | Expr::Hole) = body[expr] else { return None };
    let typed = typed_body(db, at.item());
    Some((at.span(db)?.range, code_block("futhark", &Printer::new(db, typed).ty(&typed.exprs[expr]))))
}

/// The type at which a polymorphic value is used.
fn instance(db: &Database, name: &Name) -> Option<String> {
    let Role::Use(expr) = name.role(db)? else { return None };
    let typed = typed_body(db, name.at.item());
    (!typed.uses.get(&expr)?.instance.is_empty()).then(|| Printer::new(db, typed).ty(&typed.exprs[expr]))
}

impl Kind {
    pub(super) fn of_name(db: &Database, name: &Name) -> Kind {
        match name.symbol {
            Symbol::Item(item) => Kind::of_item(db, item),
            Symbol::Local(item, binder) => Kind::of_binder(role(db, item, binder)),
            Symbol::Field => Kind::Field,
            Symbol::Constructor => Kind::Constructor,
            Symbol::Builtin => match referent_at(db, name.at) {
                Some(Referent::Global(Member { entity: Entity::Type(_), .. })) => Kind::Type,
                Some(Referent::Global(Member { entity: Entity::Module(_), .. })) => Kind::Module,
                _ => Kind::Function,
            },
        }
    }

    /// It goes by the syntax, so that listing a project's symbols checks nothing.
    pub(super) fn of_item(db: &Database, item: ItemRef) -> Kind {
        let parsed = item.file.parsed(db);
        let is_function = || {
            parsed.bodies.get(&item.item).is_some_and(|body| match &body.root {
                Root::Value { function, .. } => {
                    !function.params.is_empty() || matches!(body[function.body], Expr::Lambda { .. })
                }
                Root::Spec { ty, .. } => matches!(body[*ty], TypeExpr::Arrow { .. }),
                Root::Type { .. } => false,
            })
        };
        match parsed.items[item.item].kind {
            ItemKind::Value { .. } | ItemKind::ValueSpec if is_function() => Kind::Function,
            ItemKind::Value { .. } | ItemKind::ValueSpec => Kind::Constant,
            ItemKind::Type => Kind::Type,
            ItemKind::ModuleType(_) | ItemKind::Include(_) => Kind::ModuleType,
            ItemKind::Module(_) | ItemKind::ModuleSpec(_) | ItemKind::Open(_) => Kind::Module,
        }
    }

    fn of_binder(role: Role) -> Kind {
        match role {
            Role::Parameter(_) => Kind::Parameter,
            Role::Function => Kind::Function,
            Role::Size => Kind::Size,
            Role::TypeParameter => Kind::TypeParameter,
            _ => Kind::Variable,
        }
    }
}

impl Description {
    pub(super) fn new(kind: Kind, signature: impl Into<String>) -> Description {
        Description { kind, signature: signature.into(), doc: None }
    }

    /// What `name` refers to in the body of `item`.
    pub(super) fn of_referent(db: &Database, item: ItemRef, name: &str, referent: &Referent) -> Option<Description> {
        let member = match referent {
            Referent::Local(binder) => return Some(Description::of_binder(db, item, name, *binder)),
            Referent::Global(member) => member,
        };
        let description = match &member.entity {
            Entity::Value(value) => Description::of_value(db, name, value_scheme(db, value), member.declaration),
            Entity::Type(ty) => {
                let def = type_def(db, ty);
                let is_primitive = member.declaration.is_none();
                let definition = Printer::new(db, &def.scheme).definition(name, def);
                Description::new(Kind::Type, if is_primitive { format!("type {name}") } else { definition })
            }
            _ => return Description::of_item(db, member.declaration?),
        };
        Some(Description { doc: member.declaration.and_then(|item| documentation(db, item)), ..description })
    }

    fn of_name(db: &Database, name: &Name) -> Option<Description> {
        match (name.symbol, referent_at(db, name.at)) {
            (_, Some(referent)) => Description::of_referent(db, name.at.item(), &name.spelling, &referent),
            (Symbol::Item(item), None) => Description::of_item(db, item),
            (Symbol::Local(item, binder), None) => Some(Description::of_binder(db, item, &name.spelling, binder)),
            _ => Description::of_label(db, name),
        }
    }

    pub(super) fn of_item(db: &Database, item: ItemRef) -> Option<Description> {
        let kind = Kind::of_item(db, item);
        let written = written(db, item, NodeId::ITEM)?;
        let description = match kind {
            Kind::Function | Kind::Constant => {
                Description::of_value(db, item.name(db), signature(db, item), Some(item))
            }
            Kind::Type => Description::new(kind, without_modifiers(written)),
            _ => {
                let code = written.lines().map(|line| line.split("--").next().unwrap_or_default().trim()).join(" ");
                let header = code.split('{').next()?.trim_end().trim_end_matches(['=', ':']);
                Description::new(kind, abridge(header, HEADER_WIDTH))
            }
        };
        Some(Description { doc: documentation(db, item), ..description })
    }

    fn of_value(db: &Database, name: &str, scheme: &Scheme, declaration: Option<ItemRef>) -> Description {
        let kind = if scheme.generic.ty.as_arrow().is_some() { Kind::Function } else { Kind::Constant };
        let labels = declaration.and_then(|item| item.body(db)).map(spec_parameters).unwrap_or_default();
        Description::new(kind, Printer::new(db, scheme).labelled_signature(name, &scheme.generic, &labels))
    }

    fn of_binder(db: &Database, item: ItemRef, name: &str, binder: NameId) -> Description {
        let (typed, role) = (typed_body(db, item), role(db, item, binder));
        let mut printer = Printer::new(db, typed).within(item);
        let signature = match (role, typed.functions.get(&binder)) {
            (_, Some(generic)) => printer.signature(name, generic),
            (Role::Variable(pat) | Role::Parameter(pat), _) => format!("{name}: {}", printer.ty(&typed.pats[pat])),
            (Role::Size, _) => format!("{name}: i64"),
            (Role::TypeParameter, _) => format!("'{name}"),
            _ => name.to_owned(),
        };
        Description::new(Kind::of_binder(role), signature)
    }

    /// A field shows its own type, and a constructor that of its sum.
    fn of_label(db: &Database, name: &Name) -> Option<Description> {
        let (item, spelling) = (name.at.item(), &name.spelling);
        let (label, node) = match name.role(db)? {
            Role::Use(expr) => (spelling.to_string(), Node::Expr(expr)),
            Role::Field(node) => (spelling.to_string(), node?),
            Role::Constructor(node) => (format!("#{spelling}"), node),
            _ => return None,
        };
        let typed = typed_body(db, item);
        let ty = match node {
            Node::Expr(expr) => Printer::new(db, typed).ty(&typed.exprs[expr]),
            Node::Pat(pat) => Printer::new(db, typed).ty(&typed.pats[pat]),
            Node::Type(ty) => written(db, item, ty.into())?.to_owned(),
            Node::Name(_) | Node::Part(_) => return None,
        };
        Some(Description::new(Kind::of_name(db, name), format!("{label}: {ty}")))
    }
}

pub(super) fn written(db: &Database, item: ItemRef, node: NodeId) -> Option<&str> {
    Some(&source_text(db, item.file)[item.at(node).span(db)?.range])
}

/// A documentation comment may stand between `local` and the keyword.
fn without_modifiers(declaration: &str) -> &str {
    match declaration.strip_prefix("local").map(str::trim_start) {
        Some(mut rest) if rest.starts_with("--") => {
            while rest.starts_with("--") {
                rest = rest.split_once('\n').unwrap_or_default().1.trim_start();
            }
            rest
        }
        _ => declaration,
    }
}

/// The names that a `val` gives to its parameters. Its type keeps only those that a size mentions.
pub(super) fn spec_parameters(body: &Body) -> Vec<Option<&str>> {
    let Root::Spec { mut ty, .. } = body.root else { return Vec::new() };
    let mut names = Vec::new();
    while let TypeExpr::Arrow { name, result, .. } = body[ty] {
        names.push(name.map(|name| body[name].as_str()));
        ty = result;
    }
    names
}
