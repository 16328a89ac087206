//! Signature help: the parameters of the function that the cursor is giving an argument to.

use std::ops::Range;

use lens_semantics::{Entity, File, ItemRef, Member, Printer, Referent, Type, VarNames, typed_body, value_scheme};
use lens_syntax::{Body, Expr, ExprId, Pat, PatId, TextRange, TextSize};

use super::description::spec_parameters;
use super::documentation::documentation;
use super::role::functions;
use super::text::{skip_back, with_parentheses};
use crate::Database;
use crate::place::{expr_at, source_text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureHelp {
    pub label: String,
    /// The bytes of each in the label.
    pub parameters: Vec<Range<usize>>,
    pub active: usize,
    /// Markdown.
    pub doc: Option<String>,
}

/// That of the innermost call which has a parameter for the cursor.
pub fn signature_help(db: &Database, file: File, offset: TextSize) -> Option<SignatureHelp> {
    let (map, text) = (&file.parsed(db).source_map, source_text(db, file));
    // An argument that is yet to be typed lies beyond the call.
    map.sites_at(skip_back(text, offset)).into_iter().find_map(|site| {
        let (body, expr) = expr_at(db, file.location(site))?;
        let range = |expr: ExprId| map.range(site.item.site(expr));
        let (callee, args) = match &body[expr] {
            Expr::Apply(callee, args) => (*callee, &**args),
            _ if !is_argument(body, expr) => (expr, &[][..]),
            _ => return None,
        };
        let is_passed = |range: TextRange| with_parentheses(text, range).end() < offset;
        let active = args.iter().filter(|&&arg| range(arg).is_some_and(is_passed)).count();
        let written = range(callee).filter(|it| it.end() < offset)?;
        let help = of_callee(db, file.item(site.item), callee, &text[written])?;
        (active < help.parameters.len()).then_some(SignatureHelp { active, ..help })
    })
}

/// An operator counts, as it is not applied to what follows it.
fn is_argument(body: &Body, expr: ExprId) -> bool {
    body.exprs.values().any(|around| match around {
        Expr::Apply(_, args) | Expr::Constructor(_, args) => args.contains(&expr),
        Expr::Binary { op, .. } | Expr::LeftSection { op, .. } | Expr::RightSection { op, .. } => *op == expr,
        _ => false,
    })
}

fn of_callee(db: &Database, item: ItemRef, callee: ExprId, written: &str) -> Option<SignatureHelp> {
    let (body, typed) = (item.body(db)?, typed_body(db, item));
    let (Expr::Var(name) | Expr::Project(_, name)) = body[callee] else { return None };
    Some(match &typed.referents[name] {
        Some(Referent::Global(Member { entity: Entity::Value(value), declaration })) => {
            let scheme = value_scheme(db, value);
            let definition = declaration.and_then(|item| item.body(db));
            let names = definition.map(|body| match body.function() {
                Some(function) => parameter_names(body, &function.params),
                None => spec_parameters(body),
            });
            let doc = declaration.and_then(|item| documentation(db, item));
            SignatureHelp { doc, ..layout(db, scheme, written, &scheme.generic.ty, &names.unwrap_or_default()) }
        }
        &Some(Referent::Local(binder)) if typed.functions.contains_key(&binder) => {
            let names = parameter_names(body, &functions(body).find(|it| it.name == binder)?.params);
            layout(db, typed, written, &typed.functions[&binder].ty, &names)
        }
        _ => layout(db, typed, written, &typed.exprs[callee], &[]),
    })
}

fn parameter_names<'a>(body: &'a Body, params: &[PatId]) -> Vec<Option<&'a str>> {
    let name = |&param: &PatId| {
        let inner = if let Pat::Ascribe(inner, _) = body[param] { inner } else { param };
        if let Pat::Name(name) = body[inner] { Some(body[name].as_str()) } else { None }
    };
    params.iter().map(name).collect()
}

/// As in `f (x: i32) (bool) : i32`, where the second parameter has no name.
fn layout(db: &Database, vars: &dyn VarNames, callee: &str, ty: &Type, names: &[Option<&str>]) -> SignatureHelp {
    let mut printer = Printer::new(db, vars);
    let mut label = callee.to_owned();
    let mut parameters = Vec::new();
    for (position, arrow) in ty.arrows().enumerate() {
        let in_type = arrow.name.map(|var| vars.var_name(var)).filter(|name| !name.is_empty());
        let name = names.get(position).copied().flatten().or(in_type.as_deref());
        let start = label.len() + 1;
        let name = name.map(|name| format!("{name}: ")).unwrap_or_default();
        label += &format!(" ({name}{})", printer.starred(&arrow.param, &arrow.consumed));
        parameters.push(start..label.len());
    }
    if let Some(last) = ty.arrows().last() {
        label += &format!(" : {}", printer.starred(&last.result, &last.fresh));
    }
    SignatureHelp { label, parameters, active: 0, doc: None }
}
