//! The wording of uniqueness errors.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_syntax::{Expr, ExprId, NameId, NodeId, PatId};
use rustc_hash::FxHashMap;

use super::Walk;
use super::aliases::{Kind, Owner};
use crate::infer::tail;
use crate::{Diagnostic, Fix};

/// The most aliases that are shown between a use and the consumption.
const MAX_ALIASES_SHOWN: usize = 4;

/// As [`Aliases::lineage`](super::aliases::Aliases::lineage) gives it.
type Lineage = [(Owner, Option<Owner>)];

impl Walk<'_> {
    /// `expr` needs the memory of `dead`; `in_loop` if it does so inside the loop that consumes it.
    pub(super) fn report_use(&mut self, expr: ExprId, dead: Owner, in_loop: bool) {
        let Some(death) = self.aliases.death(dead).filter(|death| self.explained.insert(death.consumer)) else {
            return;
        };
        let subject = self.quote(expr).unwrap_or_else(|| "this value".to_owned());
        let (message, label) = if in_loop {
            (format!("{subject} is used inside a loop that consumes it"), "consumed here, as the loop's initial value")
        } else {
            (format!("{subject} is used after it has been consumed"), "consumed here")
        };
        let error = self.error("use-after-consume", expr, message).with_related(self.checked.at(death.consumer), label);
        self.report(self.with_aliases(error, dead), death.consumer);
    }

    pub(super) fn report_not_consumable(&mut self, consumer: ExprId, reached: Owner, lineage: &Lineage) {
        let protected = self.named(reached);
        let (name, node) = self.describe(protected);
        let reason = match self.aliases.kind(protected) {
            Kind::Global(_) => "it is a top-level constant".to_owned(),
            Kind::Variable { protection: Some(reason), .. } if protected >= self.scope.floor => (*reason).to_owned(),
            _ => format!("it is bound outside this {}", self.scope.construct),
        };
        let message = match self.quote(consumer) {
            Some(consumed) if consumed == name => format!("cannot consume {name}: {reason}"),
            consumed => {
                format!(
                    "cannot consume {}, which may alias {name}: {reason}",
                    consumed.as_deref().unwrap_or("this value")
                )
            }
        };
        let error = self.with_calls(self.error("not-consumable", consumer, message), reached, lineage);
        self.report(self.with_origin(error, node, format!("{name} comes from here")), consumer);
    }

    pub(super) fn report_self_aliasing(&mut self, consumer: ExprId, dead: Owner) {
        let error = self.error("self-aliased", consumer, "this value is consumed, but its parts may alias each other");
        self.report(self.with_aliases(error, dead), consumer);
    }

    pub(super) fn report_overlapping_update(&mut self, value: ExprId, dead: Owner) {
        self.explained.extend(self.aliases.death(dead).map(|death| death.consumer));
        let error =
            self.error("overlapping-update", value, "this value may alias the array that it is written to in place");
        self.report(self.with_aliases(error, dead), value);
    }

    pub(super) fn report_consuming_closure(&mut self, function: ExprId, consumer: ExprId) {
        let message = "an expression that consumes cannot give a function that is bound or passed on";
        let error = self.error("consuming-closure", function, message);
        self.diagnostics.push(error.with_related(self.checked.at(consumer), "this is consumed"));
    }

    pub(super) fn report_stale_function(&mut self, function: ExprId) {
        let message = "a function whose result has a `*` is expected, but this one's result may have aliases";
        self.diagnostics.push(self.error("aliased-result", function, message));
    }

    pub(super) fn report_unique_constant(&mut self, name: NameId) {
        let message = format!("`{}` is a top-level constant, so its type cannot have a `*`", self.body[name]);
        self.diagnostics.push(self.error("unique-constant", name, message));
    }

    pub(super) fn report_returned_global(&mut self, function: NodeId, body: ExprId, global: ExprId) {
        let name = self.quote(global).unwrap_or_default();
        let message = format!("the result of this function may alias the top-level constant {name}");
        let error = self.error("returned-global", function, message).with_related(self.checked.at(global), "used here");
        self.report(error, tail(self.body, body));
    }

    pub(super) fn report_returned_alias(
        &mut self,
        function: NodeId,
        body: ExprId,
        protected: Owner,
        lineage: &Lineage,
    ) {
        let (name, node) = self.describe(self.named(protected));
        let message = format!("this function's result has a `*`, but may alias {name}, which it cannot consume");
        let error =
            self.with_origin(self.error("aliased-result", function, message), node, format!("{name} comes from here"));
        self.report_result(self.with_calls(error, protected, lineage), body);
    }

    pub(super) fn report_overlapping_result(&mut self, function: NodeId, body: ExprId, shared: Owner) {
        let (name, node) = self.describe(self.named(shared));
        let message = "a part of this function's result has a `*`, but may alias another part";
        let error =
            self.with_origin(self.error("aliased-result", function, message), node, format!("both may be {name}"));
        self.report_result(error, body);
    }

    pub(super) fn report_loop_alias(
        &mut self,
        pat: PatId,
        body: ExprId,
        param: Owner,
        outside: Owner,
        lineage: &Lineage,
    ) {
        let ((param, _), (name, node)) = (self.describe(param), self.describe(self.named(outside)));
        let message = format!("the loop consumes {param}, but its next value may alias {name}, from outside the loop");
        let error =
            self.with_origin(self.error("aliased-loop-result", pat, message), node, format!("{name} comes from here"));
        self.report_result(self.with_calls(error, outside, lineage), body);
    }

    pub(super) fn report_loop_overlap(&mut self, pat: PatId, body: ExprId, param: Owner, other: Owner) {
        let ((param, _), (other, _)) = (self.describe(param), self.describe(other));
        let message = format!("the loop consumes {param}, but its next value may alias that of {other}");
        self.report_result(self.error("aliased-loop-result", pat, message), body);
    }

    fn error(&self, code: &'static str, node: impl Into<NodeId>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.checked.at(node), message)
    }

    /// Reports an error that copying `culprit` would settle.
    fn report(&mut self, error: Diagnostic, culprit: ExprId) {
        self.diagnostics.push(error.with_fix(self.checked.at(culprit), Fix::Copy));
    }

    fn report_result(&mut self, error: Diagnostic, body: ExprId) {
        let result = tail(self.body, body);
        self.report(error.with_related(self.checked.at(result), "the result"), result);
    }

    fn with_origin(&self, error: Diagnostic, node: Option<NodeId>, label: String) -> Diagnostic {
        match node.map(|node| self.checked.at(node)).filter(|at| *at != error.at) {
            Some(at) => error.with_related(at, label),
            None => error,
        }
    }

    /// Points at the calls through which a lineage reaches `source`. Their types alone make the alias, which surprises.
    fn with_calls(&self, mut error: Diagnostic, source: Owner, lineage: &Lineage) -> Diagnostic {
        let via: FxHashMap<Owner, Option<Owner>> = lineage.iter().copied().collect();
        let path = std::iter::successors(Some(source), |owner| *via.get(owner)?);
        let calls =
            path.filter_map(|it| if let Kind::Call(call) = *self.aliases.kind(it) { Some((it, call)) } else { None });
        let mut pipe = None;
        for (owner, call) in calls.take(MAX_ALIASES_SHOWN) {
            let (Expr::Apply(callee, _) | Expr::Binary { op: callee, .. }) = self.body[call] else { continue };
            pipe = pipe.or(self.quote(callee).filter(|it| matches!(it.as_str(), "`|>`" | "`<|`")));
            let label = format!("{} may alias its arguments, since its type has no `*`", self.describe(owner).0);
            error = error.with_related(self.checked.at(callee), label);
        }
        if let Some(pipe) = pipe {
            error.message +=
                &format!("\n{pipe} loses any `*` on a function's result: apply such a function without it");
        }
        error
    }

    /// Points at the variables and calls through which a consumption reached `dead`.
    fn with_aliases(&self, error: Diagnostic, dead: Owner) -> Diagnostic {
        let chain =
            self.aliases.cause(dead).map(|owner| (owner, self.describe(owner))).filter(|(_, (_, node))| node.is_some());
        let chain = chain.dedup_by(|a, b| a.1.1 == b.1.1).tuple_windows().take(MAX_ALIASES_SHOWN);
        chain.fold(error, |error, (a, b)| {
            // The later of the two is where the alias was made.
            let ((_, (alias, node)), (_, (source, _))) = if a.0 > b.0 { (a, b) } else { (b, a) };
            self.with_origin(error, node, format!("{alias} may alias {source}"))
        })
    }

    /// The nearest of an owner and its sources that the user can recognise.
    fn named(&self, owner: Owner) -> Owner {
        let lineage = self.aliases.lineage(owner, Owner::new(0));
        lineage.into_iter().map(|(owner, _)| owner).find(|&owner| self.describe(owner).1.is_some()).unwrap_or(owner)
    }

    /// What to call an owner, and where it comes from.
    fn describe(&self, owner: Owner) -> (String, Option<NodeId>) {
        match *self.aliases.kind(owner) {
            Kind::Variable { name, .. } => (format!("`{}`", self.body[name]), Some(name.into())),
            Kind::Global(expr) => (self.quote(expr).unwrap_or_default(), Some(expr.into())),
            Kind::Call(call) => {
                let callee = match self.body[call] {
                    Expr::Apply(callee, _) | Expr::Binary { op: callee, .. } => self.quote(callee),
                    _ => None,
                };
                (format!("the result of {}", callee.as_deref().unwrap_or("a call")), Some(call.into()))
            }
            Kind::Union | Kind::Heir => ("an unnamed value".to_owned(), None),
        }
    }

    /// The text of an expression of the form `a.b.c`, in backticks.
    fn quote(&self, expr: ExprId) -> Option<String> {
        Some(format!("`{}`", self.body.path(expr)?.iter().map(|&segment| &self.body[segment]).join(".")))
    }
}
