//! Uniqueness: nothing is used after it is consumed, and nothing is consumed that someone else may still use.
//!
//! One walk, in order of evaluation, gives each expression a [`Value`] that says whose memory it may share. An update
//! consumes its target, a call the arguments for parameters with a `*`, and a loop the initial values of the parameters
//! that its body consumes. A function or loop body may run many times, so it cannot consume what is outside it.

mod aliases;
mod calls;
mod errors;
mod functions;
mod loops;
mod values;

use cranelift_entity::EntityRef;
use lens_syntax::{Binding, Body, Expr, ExprId, NameId, Pat, PatId, Step, TypeExprId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::aliases::{Aliases, Kind, Owner};
use self::values::{Value, field_slots, has_function, part_slots, position, slot_count, slots};
use super::Checked;
use crate::{Arg, Diagnostic, Stars, Target, Type, TypedBody};

pub(super) struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    /// The parts of the definition's result that alias nothing, whether or not it says so.
    pub fresh_result: Stars,
    pub consumed: Vec<ExprId>,
    pub outlived: Vec<ExprId>,
}

pub(super) fn check(checked: Checked) -> Findings {
    let aliases = Aliases::default();
    let mut walk = Walk {
        checked,
        body: checked.body,
        typed: checked.typed,
        scope: Scope { floor: aliases.next(), construct: "function" },
        aliases,
        variables: FxHashMap::default(),
        uses: Vec::new(),
        last_consumer: None,
        explained: FxHashSet::default(),
        consumed: Vec::new(),
        outlived: Vec::new(),
        diagnostics: Vec::new(),
    };
    let fresh_result = checked.body.function().map_or(Stars::None, |function| walk.definition(function));
    walk.consumed.sort_unstable();
    walk.outlived.sort_unstable();
    Findings { diagnostics: walk.diagnostics, fresh_result, consumed: walk.consumed, outlived: walk.outlived }
}

struct Walk<'a> {
    checked: Checked<'a>,
    body: &'a Body,
    typed: &'a TypedBody,
    aliases: Aliases,
    /// By binder. They stay after going out of scope.
    variables: FxHashMap<NameId, Value>,
    scope: Scope,
    /// Each use of a variable's memory, which tells what a function captures and what a loop reads.
    uses: Vec<(Owner, ExprId)>,
    /// The last expression in this scope whose consumption concerned an owner.
    last_consumer: Option<ExprId>,
    /// The consumers for which a later use has been reported.
    explained: FxHashSet<ExprId>,
    consumed: Vec<ExprId>,
    outlived: Vec<ExprId>,
    diagnostics: Vec<Diagnostic>,
}

/// The innermost construct that cannot consume what is outside it.
#[derive(Clone, Copy)]
struct Scope {
    /// The first owner inside it.
    floor: Owner,
    construct: &'static str,
}

/// Which of the variables that a pattern binds may be consumed.
#[derive(Clone, Copy, PartialEq)]
enum Consumable {
    All,
    Starred,
    /// As for a loop's parameters.
    StarredOrUnannotated,
    /// As for the element of a `for … in` loop.
    None,
}

/// A name or wildcard of a pattern.
struct Binder {
    pat: PatId,
    /// Where it lies among the slots of the whole pattern.
    slots: std::ops::Range<usize>,
    /// Whether its annotation, if it has one, has a `*`.
    is_starred: Option<bool>,
}

impl<'a> Walk<'a> {
    fn ty(&self, expr: ExprId) -> &'a Type {
        &self.typed.exprs[expr]
    }

    fn stars(&self, annotation: TypeExprId) -> &'a Stars {
        self.typed.stars.get(&annotation).unwrap_or(&Stars::None)
    }

    fn expr(&mut self, expr: ExprId) -> Value {
        crate::with_stack(|| self.evaluate(expr))
    }

    fn evaluate(&mut self, expr: ExprId) -> Value {
        let body = self.body;
        match &body[expr] {
            Expr::Var(_) | Expr::Project(..) if self.typed.uses.contains_key(&expr) => self.variable(expr),
            Expr::Project(record, field) => self.expr(*record).part(field_slots(self.ty(*record), &body[*field])),
            Expr::Open(_, inner) | Expr::Attributed(_, inner) | Expr::Coerce(inner, _) => self.expr(*inner),
            Expr::Ascribe(inner, _) => {
                let value = self.expr(*inner);
                self.require_freshness(self.ty(expr), *inner, &value);
                value
            }
            Expr::Assert { cond, body } => {
                self.expr(*cond);
                self.expr(*body)
            }
            Expr::Tuple(parts) => self.compound(expr, parts.iter().enumerate().map(|(at, &part)| (Some(at), part))),
            Expr::Record(fields) => {
                let ty = self.ty(expr);
                self.compound(expr, fields.iter().map(|&(name, field)| (position(ty, &body[name]), field)))
            }
            Expr::Constructor(name, payload) => {
                let first = position(self.ty(expr), &body[*name]);
                self.compound(expr, payload.iter().enumerate().map(|(at, &part)| (first.map(|first| first + at), part)))
            }
            Expr::Index(array, indices) => {
                let operands = self.in_order(std::iter::once(*array).chain(indices.iter().flat_map(|i| i.exprs())));
                std::iter::repeat_n(operands[0].owner(0), slot_count(self.ty(expr))).collect()
            }
            Expr::Update { target, path, value } => self.update(*target, path, *value),
            Expr::Apply(function, args) => self.call(expr, *function, args.iter().copied().enumerate().rev()),
            Expr::Binary { op, left, right } => self.call(expr, *op, [(0, *left), (1, *right)]),
            Expr::LeftSection { op, left } => self.call(expr, *op, [(0, *left)]),
            Expr::RightSection { op, right } => self.call(expr, *op, [(1, *right)]),
            Expr::Lambda { params, result, body } => self.local_function(expr.into(), params, *result, *body),
            Expr::Let(bindings, body) => {
                bindings.iter().for_each(|binding| self.binding(binding));
                self.expr(*body)
            }
            Expr::If { cond, then, otherwise } => {
                self.expr(*cond);
                self.branches(expr, &Value::default(), [(None, *then), (None, *otherwise)])
            }
            Expr::Match(scrutinee, cases) => {
                let scrutinee = self.expr(*scrutinee);
                self.branches(expr, &scrutinee, cases.iter().map(|&(pat, body)| (Some(pat), body)))
            }
            Expr::Loop { pat, init, form, body } => self.loop_expr(*pat, *init, *form, *body),
            Expr::Negate(operand) | Expr::Not(operand) => self.fresh([*operand]),
            Expr::Array(elements) => self.fresh(elements.iter().copied()),
            Expr::Range { start, second, end, .. } => {
                self.fresh([Some(*start), *second, Some(*end)].into_iter().flatten())
            }
            Expr::PathSection(path) => self.fresh(path.iter().flat_map(Step::exprs)),
            Expr::Missing | Expr::Hole | Expr::Literal(_) | Expr::String(_) | Expr::Var(_) => Value::default(),
        }
    }

    fn variable(&mut self, expr: ExprId) -> Value {
        let used = &self.typed.uses[&expr];
        match used.target {
            Target::Local(binder) => {
                let value = self.variables.get(&binder).cloned().unwrap_or_default();
                let value = self.still_alive(expr, value);
                self.uses.extend(value.all_owners().map(|owner| (owner, expr)));
                value
            }
            // A definition with size parameters is evaluated anew at each use.
            Target::Global(_) if used.instance.iter().any(|arg| matches!(arg, Arg::Size(_))) => Value::default(),
            // The language tracks a constant's arrays, but not those that an abstract type may hide.
            Target::Global(_) => (slots(self.ty(expr), &Stars::None).iter())
                .map(|slot| matches!(slot.ty, Type::Array(..)).then(|| self.aliases.add(Kind::Global(expr), [])))
                .collect(),
        }
    }

    /// Evaluates expressions whose values are all needed at the end.
    fn in_order(&mut self, exprs: impl IntoIterator<Item = ExprId>) -> Vec<Value> {
        let values: Vec<_> = exprs.into_iter().map(|expr| (expr, self.expr(expr))).collect();
        values.into_iter().map(|(expr, value)| self.outlasting(expr, value)).collect()
    }

    /// The value of `expr`, which is needed after something else may have consumed its memory. The language allows that,
    /// so the value is noted as one that may have to be copied. What a function has captured cannot be.
    fn outlasting(&mut self, expr: ExprId, mut value: Value) -> Value {
        if !value.all_owners().any(|owner| self.is_dead(owner)) {
            return value;
        }
        if has_function(self.ty(expr)) {
            return self.still_alive(expr, value);
        }
        self.outlived.push(expr);
        value.owners.iter_mut().for_each(|owner| _ = owner.take_if(|owner| self.is_dead(*owner)));
        value
    }

    /// A new value that is computed from `operands`.
    fn fresh(&mut self, operands: impl IntoIterator<Item = ExprId>) -> Value {
        self.in_order(operands);
        Value::default()
    }

    /// A record or sum, from expressions with their positions among its parts.
    fn compound(&mut self, expr: ExprId, parts: impl Iterator<Item = (Option<usize>, ExprId)>) -> Value {
        let (positions, parts): (Vec<_>, Vec<_>) = parts.unzip();
        let (layout, mut whole) = (part_slots(self.ty(expr)), Value::default());
        for (position, part) in positions.into_iter().zip(self.in_order(parts)) {
            whole.set_part(position.and_then(|at| layout.get(at).cloned()).unwrap_or_default(), &part);
        }
        whole
    }

    fn update(&mut self, target: ExprId, path: &[Step], value: ExprId) -> Value {
        let fields: Vec<_> =
            path.iter().map_while(|step| if let Step::Field(name) = step { Some(*name) } else { None }).collect();
        let mut ty = self.ty(target);
        let mut changed = 0..slot_count(ty);
        for &field in &fields {
            let slots = field_slots(ty, &self.body[field]);
            changed = changed.start + slots.start..changed.start + slots.end;
            ty = ty.field(&self.body[field]).unwrap_or(&Type::Error);
        }
        if fields.len() < path.len() {
            // The target comes last, so that the rest may read an array that it consumes.
            let operands = self.in_order(path.iter().flat_map(Step::exprs).chain([value, target]));
            let [.., new, whole] = &operands[..] else { return Value::default() };
            return self.update_in_place(target, whole.clone(), changed.start, value, new);
        }
        // The new value of a field may consume the old one.
        let mut kept = self.expr(target);
        kept.set_part(changed.clone(), &Value::default());
        let new = self.expr(value);
        let mut whole = self.outlasting(target, kept);
        whole.set_part(changed, &new);
        whole
    }

    /// Writes `new` into the array in one slot of `whole`. The result takes over the other slots.
    fn update_in_place(&mut self, target: ExprId, mut whole: Value, slot: usize, value: ExprId, new: &Value) -> Value {
        self.consumed.push(target);
        let array = whole.owners.get_mut(slot).and_then(Option::take);
        let consumed = array.map_or(Vec::new(), |array| self.consume(array, target));
        if let Some(overlap) = new.all_owners().find(|&owner| self.is_dead(owner)) {
            self.report_overlapping_update(value, overlap);
        }
        let mut whole = self.outlasting(target, whole);
        self.aliases.kill_variables(&consumed, target);
        self.aliases.inherit(&mut whole.owners);
        whole
    }

    /// Consumes an owner's memory if that is allowed, and returns the owners of that memory.
    fn consume(&mut self, owner: Owner, consumer: ExprId) -> Vec<Owner> {
        let lineage = self.aliases.lineage(owner, self.scope.floor);
        if let Some(protected) = self.aliases.protected(&lineage, self.scope.floor) {
            self.report_not_consumable(consumer, protected, &lineage);
            return Vec::new();
        }
        self.last_consumer = Some(consumer);
        self.aliases.consume(&lineage, consumer)
    }

    /// Consumes all of a value, whose slots must not overlap.
    fn consume_value(&mut self, value: &Value, consumer: ExprId) {
        self.consumed.push(consumer);
        let (mut consumed, errors) = (Vec::new(), self.diagnostics.len());
        for owner in value.all_owners() {
            if self.diagnostics.len() > errors {
                break;
            } else if self.is_dead(owner) {
                self.report_self_aliasing(consumer, owner);
            } else {
                consumed.extend(self.consume(owner, consumer));
            }
        }
        self.aliases.kill_variables(&consumed, consumer);
    }

    fn is_dead(&self, owner: Owner) -> bool {
        self.aliases.death(owner).is_some()
    }

    /// The value of `expr`, which is needed now. If it has been consumed, that is reported and it aliases nothing.
    fn still_alive(&mut self, expr: ExprId, value: Value) -> Value {
        let Some(dead) = value.all_owners().find(|&owner| self.is_dead(owner)) else { return value };
        self.report_use(expr, dead, false);
        Value::default()
    }

    /// Each branch starts with what was alive before them, and afterwards all that any of them consumed is dead.
    fn branches(
        &mut self,
        expr: ExprId,
        scrutinee: &Value,
        branches: impl IntoIterator<Item = (Option<PatId>, ExprId)>,
    ) -> Value {
        let (mark, mut deaths, mut results) = (self.aliases.mark(), Vec::new(), Vec::new());
        for (pat, body) in branches {
            pat.into_iter().for_each(|pat| _ = self.bind(pat, scrutinee, Consumable::All));
            results.push(self.expr(body));
            deaths.extend(self.aliases.revive(mark));
        }
        let mut joined: Value = (0..slot_count(self.ty(expr)))
            .map(|slot| self.aliases.union(results.iter().filter_map(|result| result.owner(slot))))
            .collect();
        self.aliases.kill(deaths);
        self.aliases.inherit(&mut joined.owners);
        joined
    }

    fn binding(&mut self, binding: &Binding) {
        match binding {
            Binding::Value { pat, value, .. } => {
                let bound = self.operand(*value);
                self.require_freshness(&self.typed.pats[*pat], *value, &bound);
                self.bind(*pat, &bound, Consumable::All);
            }
            Binding::Function(function) => {
                let closure =
                    self.local_function(function.name.into(), &function.params, function.result, function.body);
                self.variables.insert(function.name, closure);
            }
        }
    }

    /// Binds the variables of a pattern, and returns the whole value as those variables own it.
    fn bind(&mut self, pat: PatId, value: &Value, consumable: Consumable) -> Value {
        let mut whole = value.clone();
        for Binder { pat, slots: range, is_starred } in self.binders(pat) {
            let Pat::Name(name) = self.body[pat] else { continue };
            let (ty, mut variable) = (&self.typed.pats[pat], value.part(range.clone()));
            // A function that is defined here has no memory but what it has captured.
            if consumable == Consumable::All && ty.as_arrow().is_some() {
                variable.inferred.clone_from(&value.inferred);
            } else {
                let protection = match (consumable, is_starred) {
                    (Consumable::None, _) => Some("it is an element of the array that the loop runs over"),
                    (Consumable::All, _) | (_, Some(true)) | (Consumable::StarredOrUnannotated, None) => None,
                    _ => Some("its type has no `*`"),
                };
                let first = self.aliases.next().index();
                let kind = Kind::Variable { name, protection, parts: first..first + range.len() };
                variable.owners.iter_mut().for_each(|owner| *owner = Some(self.aliases.add(kind.clone(), *owner)));
            }
            whole.set_part(range, &variable);
            self.variables.insert(name, variable);
        }
        whole
    }

    fn binders(&self, pat: PatId) -> Vec<Binder> {
        let (mut binders, mut pending) = (Vec::new(), vec![(pat, 0, None::<&Stars>)]);
        while let Some((pat, first, stars)) = pending.pop() {
            let ty = &self.typed.pats[pat];
            let parts: Vec<(Option<usize>, PatId)> = match &self.body[pat] {
                Pat::Ascribe(inner, annotation) => {
                    pending.push((*inner, first, stars.filter(|stars| stars.any()).or(Some(self.stars(*annotation)))));
                    continue;
                }
                Pat::Tuple(parts) => parts.iter().enumerate().map(|(at, &part)| (Some(at), part)).collect(),
                Pat::Record(fields) => {
                    fields.iter().map(|&(name, part)| (position(ty, &self.body[name]), part)).collect()
                }
                Pat::Constructor(name, payload) => {
                    let first = position(ty, &self.body[*name]);
                    payload.iter().enumerate().map(|(at, &part)| (first.map(|first| first + at), part)).collect()
                }
                Pat::Missing | Pat::Wildcard | Pat::Name(_) | Pat::Literal(_) => {
                    binders.push(Binder {
                        pat,
                        slots: first..first + slot_count(ty),
                        is_starred: stars.map(Stars::any),
                    });
                    continue;
                }
            };
            let layout = part_slots(ty);
            pending.extend(parts.into_iter().rev().filter_map(|(position, part)| {
                let position = position?;
                Some((part, first + layout.get(position)?.start, stars.map(|stars| stars.part(position))))
            }));
        }
        binders
    }

    /// Runs `inside` as a construct that owns only what it makes. Also returns its uses of what is outside it.
    fn scoped<T>(&mut self, construct: &'static str, inside: impl FnOnce(&mut Self) -> T) -> (T, Vec<(Owner, ExprId)>) {
        let floor = self.aliases.next();
        let outer =
            (std::mem::replace(&mut self.scope, Scope { floor, construct }), self.last_consumer, self.uses.len());
        let result = inside(self);
        let mut seen = FxHashSet::default();
        let uses: Vec<_> =
            self.uses.drain(outer.2..).filter(|&(owner, _)| owner < floor && seen.insert(owner)).collect();
        self.uses.extend(&uses);
        (self.scope, self.last_consumer) = (outer.0, outer.1);
        (result, uses)
    }
}
