//! The [marks](lens_ir::Mark) of a program that is being [watched](crate::watch).

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Atom, FunctionId, Level, Mark, Op, PrimOp};
use lens_syntax::{Attr, ExprId, NameId, Node, NodeId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::frame::{Frame, Slot};
use super::scopes::Scopes;
use super::value::Value;
use super::{Lowerer, Unit, UnitId};
use crate::watch::{Occasion, Site, Variable, Watch};

pub(super) struct Marker<'db> {
    watch: Watch<'db>,
    pub sites: RefCell<Vec<Site>>,
    scopes: RefCell<FxHashMap<UnitId, Rc<Scopes<'db>>>>,
    is_suspended: Cell<bool>,
}

/// The innermost code outside the prelude, which is where the user takes the program to be.
#[derive(Clone, Copy)]
pub(super) struct Standpoint {
    unit: UnitId,
    frame: Frame,
    /// The site of the call that led here.
    call: Option<u32>,
}

type Shown<'db> = Vec<(SmolStr, Value<'db>)>;

impl<'db> Marker<'db> {
    pub fn new(watch: Watch<'db>) -> Marker<'db> {
        Marker { watch, sites: RefCell::default(), scopes: RefCell::default(), is_suspended: Cell::new(false) }
    }

    fn scopes(&self, unit: Unit<'db>) -> Rc<Scopes<'db>> {
        let mut known = self.scopes.borrow_mut();
        known.entry(unit.id).or_insert_with(|| Rc::new(Scopes::new(unit.body, unit.function))).clone()
    }
}

impl<'db> Lowerer<'_, 'db> {
    fn marker(&self) -> Option<&Marker<'db>> {
        self.session.marker.as_ref().filter(|marker| !marker.is_suspended.get())
    }

    pub(super) fn is_marking(&self) -> bool {
        self.marker().is_some()
    }

    fn watch(&self) -> Option<Watch<'db>> {
        self.standpoint.and(self.marker()).map(|marker| marker.watch)
    }

    /// For code that is going to be differentiated.
    pub(super) fn without_marks<T>(&self, lower: impl FnOnce() -> T) -> T {
        let marker = self.marker().inspect(|marker| marker.is_suspended.set(true));
        let lowered = lower();
        marker.inspect(|marker| marker.is_suspended.set(false));
        lowered
    }

    pub(super) fn mark_nans_in_derivative(&self, derivative: &Value<'db>) {
        if let (Some(Watch::Nans), Some(expr)) = (self.watch(), self.current_expr()) {
            let floats = derivative.leaves().into_iter().filter(|&leaf| self.b.prim_of(leaf).is_float());
            floats.for_each(|leaf| self.mark_nans_within(leaf, expr));
        }
    }

    pub(super) fn mark_derivative(&self, function: FunctionId, derivative: lens_ir::Derivative, args: &[Atom]) {
        if let (Some(Watch::Derivatives), Some(expr)) = (self.watch(), self.current_expr()) {
            let flat = |&arg: &Atom| (SmolStr::default(), Value::arrays(&self.b.shape(arg), arg.into()));
            self.mark(
                Occasion::Derivative(function, derivative),
                expr.into(),
                Atom::TRUE,
                args.iter().map(flat).collect(),
            );
        }
    }

    fn mark_nans_within(&self, value: Atom, expr: ExprId) {
        let b = self.b;
        match b.shape(value).first() {
            None => _ = self.mark(Occasion::NanInDerivative, expr.into(), b.prim(PrimOp::IsNan, &[value]), Vec::new()),
            Some(&length) => {
                b.tabulate(Level::Unplaced, &[length], |index| {
                    self.mark_nans_within(b.read(value, index), expr);
                    Vec::new()
                });
            }
        }
    }

    /// For the code of `unit` that this code calls, with `frame` as its own.
    pub(super) fn standpoint_in(&self, unit: Unit<'db>, frame: Frame) -> Option<Standpoint> {
        if unit.is_prelude || self.session.marker.is_none() {
            return self.standpoint;
        }
        let is_stepping = matches!(self.watch(), Some(Watch::Steps));
        let call = is_stepping.then(|| self.mark_scope(Occasion::Call, Atom::TRUE)).flatten();
        Some(Standpoint { unit: unit.id, frame, call: call.map(|(site, _)| site) })
    }

    /// For a frame inside this one.
    pub(super) fn standpoint_within(&self, frame: Frame) -> Option<Standpoint> {
        self.standpoint.map(|it| if it.frame == self.frame { Standpoint { frame, ..it } } else { it })
    }

    /// Marks can be compiled only where they have been inlined, and the interpreter takes them anywhere.
    pub(super) fn may_call(&self, function: FunctionId) -> bool {
        let is_compiled = self.session.marker.as_ref().is_some_and(|marker| !matches!(marker.watch, Watch::Steps));
        !is_compiled || self.unit.is_recursive || !self.session.functions.borrow()[function].has_marks()
    }

    pub(super) fn before_expr(&self, expr: ExprId) {
        let Some(marker) = self.marker().filter(|_| !self.unit.is_prelude) else { return };
        match marker.watch {
            Watch::Steps => {
                if let Some(&shown) = marker.scopes(self.unit).steps.get(&expr) {
                    self.mark(Occasion::Step, shown, Atom::TRUE, self.visible_at(expr));
                }
            }
            Watch::Variable(binder) if binder.item() == self.unit.def.item => {
                if let Node::Name(name) = binder.site.node.unpack()
                    && marker.scopes(self.unit).openers.get(&name) == Some(&expr)
                    && let Some(variable) = self.lookup(name)
                {
                    self.mark(Occasion::Variable, binder.site.node, Atom::TRUE, vec![variable]);
                }
            }
            _ => {}
        }
    }

    /// The value is that of this unit, which is a constant.
    pub(super) fn after_constant(&self, value: &Value<'db>) {
        let name = self.unit.function.name;
        if matches!(self.watch(), Some(Watch::Variable(binder)) if binder == self.unit.def.item.at(name)) {
            self.mark(Occasion::Variable, name.into(), Atom::TRUE, vec![(self.unit.body[name].clone(), value.clone())]);
        }
    }

    pub(super) fn mark_break(&self, expr: ExprId) {
        if let Some(Watch::Steps) = self.watch() {
            self.locate(expr);
            self.mark_scope(Occasion::Break, Atom::TRUE);
        }
    }

    pub(super) fn mark_trace(&self, attr: &Attr, value: &Value<'db>) {
        if let (Some(Watch::Traces | Watch::Steps), Some(expr)) = (self.watch(), self.current_expr()) {
            let tag = attr.args.first().map(|tag| tag.name.clone()).unwrap_or_default();
            self.mark(Occasion::Trace, expr.into(), Atom::TRUE, vec![(tag, value.clone())]);
        }
    }

    /// Gives a check for the assertion to wait for, lest it stop the program before the mark is reached.
    pub(super) fn mark_failure(&self, holds: Atom) -> Atom {
        let is_watched = match self.watch() {
            Some(Watch::Steps) => true,
            Some(Watch::Failure(is_at)) => self.current_expr().is_some_and(|it| is_at(self.user().def.item.at(it))),
            _ => false,
        };
        let mark = is_watched.then(|| self.mark_scope(Occasion::Failure, self.b.not(holds))).flatten();
        mark.map_or(Atom::TRUE, |(_, reached)| reached)
    }

    /// Marks an operation that makes a NaN of operands that are none.
    pub(super) fn mark_nan(&self, op: PrimOp, args: &[Atom], result: Atom) {
        let b = self.b;
        let is_float = |atom: &Atom| b.prim_of(*atom).is_float();
        let only_passes_on = matches!(op, PrimOp::Neg | PrimOp::Abs | PrimOp::Min | PrimOp::Max);
        if !matches!(self.watch(), Some(Watch::Nans)) || !is_float(&result) || only_passes_on {
            return;
        }
        let is_nan = |atom: &Atom| b.prim(PrimOp::IsNan, &[*atom]);
        let is_made =
            args.iter().filter(|arg| is_float(arg)).fold(is_nan(&result), |all, arg| b.and(all, b.not(is_nan(arg))));
        if let Some(expr) = self.current_expr().filter(|_| is_made != Atom::FALSE) {
            let operands = args.iter().map(|&arg| (SmolStr::default(), arg.into()));
            self.mark(Occasion::Nan(op), expr.into(), is_made, operands.collect());
        }
    }

    fn user(&self) -> Unit<'db> {
        self.session.unit(self.standpoint.expect("only the user's code is marked").unit)
    }

    /// The expression of the standpoint's that the next statement is for.
    fn current_expr(&self) -> Option<ExprId> {
        let (unit, tables) = (self.standpoint?.unit, self.b.tables());
        let node = tables.origins.stack(self.b.origin()).find(|node| node.definition == unit.0)?;
        if let Node::Expr(expr) = NodeId(node.node).unpack() { Some(expr) } else { None }
    }

    fn lookup(&self, name: NameId) -> Option<(SmolStr, Value<'db>)> {
        let Slot::Value(value) = self.session.frames.get(self.standpoint?.frame, name.into())? else { return None };
        Some((self.user().body[name].clone(), value))
    }

    /// The variables other than functions, outermost first.
    fn visible_at(&self, expr: ExprId) -> Shown<'db> {
        let (user, marker) = (self.user(), self.session.marker.as_ref().expect("the program is watched"));
        let scopes = marker.scopes(user);
        let unshadowed = scopes.names_at(expr).unique_by(|&name| &user.body[name]);
        let variables = unshadowed.filter_map(|name| self.lookup(name));
        let mut shown = variables.filter(|(_, value)| !matches!(value, Value::Function(_))).collect_vec();
        shown.reverse();
        shown
    }

    fn mark_scope(&self, occasion: Occasion, when: Atom) -> Option<(u32, Atom)> {
        let expr = self.current_expr()?;
        self.mark(occasion, expr.into(), when, self.visible_at(expr))
    }

    /// Gives the number of its site, and its result.
    fn mark(&self, occasion: Occasion, node: NodeId, when: Atom, shown: Shown<'db>) -> Option<(u32, Atom)> {
        let (marker, caller, user) = (self.session.marker.as_ref()?, self.standpoint?.call, self.user());
        let values = shown.iter().flat_map(|(_, value)| self.flat_values(value)).collect();
        let variables = shown.into_iter().map(|(name, value)| Variable { name, ty: self.source_type(&value) });
        let mut sites = marker.sites.borrow_mut();
        let (site, depth) = (sites.len() as u32, caller.map_or(0, |call| sites[call as usize].depth + 1));
        let (at, calls) = (user.def.item.at(node), self.caller);
        sites.push(Site { occasion, at, calls, caller, depth, variables: variables.collect() });
        Some((site, self.b.emit(Op::Mark(Box::new(Mark { site, when, values })))))
    }
}
