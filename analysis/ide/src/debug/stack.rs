//! The calls in progress, inlined or not, and their variables.

use lens_ir::{Activation, Pause, SourceType};
use lens_passes::watch::Occasion;
use lens_semantics::Span;
use lens_syntax::{Binding, Body, Expr, ExprId, SmolStr};

use super::{Debuggee, Held};

#[derive(Clone, Copy)]
pub struct StackFrame<'a> {
    pub(super) site: u32,
    pub(super) activation: Activation<'a>,
}

pub struct Variable<'a> {
    pub name: &'a SmolStr,
    pub ty: &'a SourceType,
    number: usize,
}

impl Debuggee<'_> {
    /// Innermost first. The prelude has none.
    pub fn stack<'a>(&self, pause: Pause<'a>) -> impl Iterator<Item = StackFrame<'a>> {
        std::iter::successors(Some(pause.activation), |activation| activation.caller.copied()).flat_map(|activation| {
            let sites = std::iter::successors(activation.site, |&site| self.watched.sites[site as usize].caller);
            sites.map(move |site| StackFrame { site, activation })
        })
    }

    pub fn span(&self, frame: StackFrame) -> Option<Span> {
        self.wording().span(frame.site)
    }

    /// That of its definition, after that of the local function that it is in, if any.
    pub fn name(&self, frame: StackFrame) -> String {
        let item = self.watched.sites[frame.site as usize].at.item();
        let definition = item.name(self.db);
        let Some((body, at)) = item.body(self.db).zip(self.span(frame)) else { return definition.to_string() };
        let functions = local_functions(body);
        let around =
            |&(code, name)| Some((item.at(code).span(self.db).filter(|it| it.range.contains_range(at.range))?, name));
        let innermost = functions.iter().filter_map(around).min_by_key(|(span, _)| span.range.len());
        innermost.map_or(definition.to_string(), |(_, name)| format!("{name} in {definition}"))
    }

    /// Those in scope other than functions, outermost first.
    pub fn variables(&self, frame: StackFrame) -> impl Iterator<Item = Variable<'_>> {
        let site = &self.watched.sites[frame.site as usize];
        let variables = site.variables.iter().enumerate().filter(|_| site.occasion != Occasion::Trace);
        variables.map(|(number, variable)| Variable { name: &variable.name, ty: &variable.ty, number })
    }

    /// Nothing if it has been consumed.
    pub fn read(&self, frame: StackFrame, variable: &Variable) -> Option<Held> {
        let flat = self.watched.read(frame.activation, (frame.site, variable.number), usize::MAX)?;
        Some(Held { ty: variable.ty.clone(), flat })
    }
}

/// The body and the name of each.
fn local_functions(body: &Body) -> Vec<(ExprId, &str)> {
    let mut functions = Vec::new();
    for expr in body.exprs.values() {
        match expr {
            Expr::Lambda { body, .. } => functions.push((*body, "λ")),
            Expr::Let(bindings, _) => functions.extend(bindings.iter().filter_map(|binding| match binding {
                Binding::Function(function) => Some((function.body, body[function.name].as_str())),
                Binding::Value { .. } => None,
            })),
            _ => {}
        }
    }
    functions
}
