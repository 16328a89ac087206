//! What each name in a body is there for, which the syntax alone decides.

use cranelift_entity::SecondaryMap;
use lens_semantics::{Db, File, ItemRef};
use lens_syntax::{Binding, Body, Expr, ExprId, Function, ItemId, NameId, Node, Pat, PatId, Root, Step};
use lens_syntax::{TypeExpr, TypeParam};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Names a type, or the module before a type's name or a `.(`.
    #[default]
    Path,
    /// The last name of this expression. If nothing resolves it, it selects a field.
    Use(ExprId),
    Variable(PatId),
    Parameter(PatId),
    Function,
    /// Also the parameter in a function's type, which only sizes can mention.
    Size,
    TypeParameter,
    /// With the field's value, pattern or type. A step of an update has none.
    Field(Option<Node>),
    /// With the expression, pattern or type that it is part of.
    Constructor(Node),
}

type Roles = SecondaryMap<NameId, Role>;

pub(super) fn role(db: &dyn Db, item: ItemRef, name: NameId) -> Role {
    roles(db, item.file, item.item)[name]
}

/// The definition itself, then its local functions.
pub(super) fn functions(body: &Body) -> impl Iterator<Item = &Function> {
    let local = chains(body).flatten().filter_map(|binding| match binding {
        Binding::Function(function) => Some(function),
        Binding::Value { .. } => None,
    });
    body.function().into_iter().chain(local)
}

/// The bindings of each chain of `let`s.
pub(super) fn chains(body: &Body) -> impl Iterator<Item = &[Binding]> {
    body.exprs.values().filter_map(|expr| if let Expr::Let(bindings, _) = expr { Some(&**bindings) } else { None })
}

#[salsa::tracked]
fn roles(db: &dyn Db, file: File, item: ItemId) -> Roles {
    let mut roles = Roles::new();
    if let Some(body) = file.item(item).body(db) {
        in_patterns(body, &mut roles);
        in_expressions(body, &mut roles);
        in_types(body, &mut roles);
        for function in functions(body) {
            roles[function.name] = Role::Function;
            in_header(body, &function.type_params, &function.params, &mut roles);
        }
        if let Root::Type { params, .. } | Root::Spec { params, .. } = &body.root {
            in_header(body, params, &[], &mut roles);
        }
    }
    roles
}

fn in_header(body: &Body, type_params: &[TypeParam], params: &[PatId], roles: &mut Roles) {
    for &param in type_params {
        roles[param.name()] = if let TypeParam::Size(_) = param { Role::Size } else { Role::TypeParameter };
    }
    for (pat, name) in params.iter().flat_map(|&param| body.binders(param)) {
        roles[name] = Role::Parameter(pat);
    }
}

fn in_patterns(body: &Body, roles: &mut Roles) {
    for (id, pat) in &body.pats {
        match pat {
            Pat::Name(name) => roles[*name] = Role::Variable(id),
            Pat::Record(fields) => in_record(fields, Node::Pat, roles),
            Pat::Constructor(name, _) => roles[*name] = Role::Constructor(Node::Pat(id)),
            _ => {}
        }
    }
}

fn in_expressions(body: &Body, roles: &mut Roles) {
    for (id, expr) in &body.exprs {
        match expr {
            Expr::Var(name) | Expr::Project(_, name) => roles[*name] = Role::Use(id),
            Expr::Record(fields) => in_record(fields, Node::Expr, roles),
            Expr::Constructor(name, _) => roles[*name] = Role::Constructor(Node::Expr(id)),
            Expr::Lambda { params, .. } => in_header(body, &[], params, roles),
            Expr::Update { path, .. } | Expr::PathSection(path) => {
                for step in path {
                    if let Step::Field(name) = step {
                        roles[*name] = Role::Field(None);
                    }
                }
            }
            _ => {}
        }
    }
    for binding in chains(body).flatten() {
        if let Binding::Value { sizes, .. } = binding {
            in_sizes(sizes, roles);
        }
    }
}

fn in_types(body: &Body, roles: &mut Roles) {
    for (id, ty) in &body.types {
        match ty {
            TypeExpr::Record(fields) => in_record(fields, Node::Type, roles),
            TypeExpr::Sum(variants) => {
                for &(name, _) in variants {
                    roles[name] = Role::Constructor(Node::Type(id));
                }
            }
            TypeExpr::Arrow { name: Some(name), .. } => roles[*name] = Role::Size,
            TypeExpr::Exists(names, _) => in_sizes(names, roles),
            _ => {}
        }
    }
}

fn in_record<T: Copy>(fields: &[(NameId, T)], node: fn(T) -> Node, roles: &mut Roles) {
    for &(name, field) in fields {
        roles[name] = Role::Field(Some(node(field)));
    }
}

fn in_sizes(names: &[NameId], roles: &mut Roles) {
    for &name in names {
        roles[name] = Role::Size;
    }
}
