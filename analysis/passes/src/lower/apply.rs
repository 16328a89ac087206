//! Top-level values, and the application of closures.

use cranelift_entity::EntityRef;
use lens_ir::Atom;
use lens_semantics::{Arg, Param, Var};
use lens_syntax::{Expr, ExprId, Lifted, PatId, Step};

use super::frame::Slot;
use super::intrinsics::Intrinsic;
use super::sizes::parameter;
use super::value::{Closure, Code, Value};
use super::{Lowered, Lowerer, Nest, Unit, UnitId, Work};

impl<'db> Lowerer<'_, 'db> {
    /// A definition, an operator or an intrinsic, at the instance that this frame asks for.
    pub(super) fn global(&self, value: &'db lens_semantics::Value, instance: &'db [Arg]) -> Lowered<Value<'db>> {
        let intrinsic = match value {
            lens_semantics::Value::Def(def) => {
                let known = self.session.units.borrow().get(def).copied();
                let unit = match known {
                    Some(unit) => unit,
                    None => self.count(Work::Unit).and_then(|()| self.session.load(*def, self.b.origin()))?,
                };
                return self.definition(unit, self.instantiate(&unit.generic.params, instance).collect());
            }
            lens_semantics::Value::Builtin(op) => Intrinsic::Operator(*op),
            lens_semantics::Value::Intrinsic(name) => {
                let mut known = self.session.intrinsics.borrow_mut();
                let found = *known.entry(name).or_insert_with(|| Intrinsic::named(name));
                found.ok_or_else(|| self.bug("an unknown intrinsic"))?
            }
            lens_semantics::Value::Member(..) => return Err(self.unresolved()),
        };
        let mut closure = Closure { unchecked: self.unchecked, ..Closure::new(Code::Intrinsic(intrinsic), Vec::new()) };
        let needed = instance.iter().enumerate().skip(instance.len() - intrinsic.result_types());
        closure.bindings.extend(needed.map(|(position, arg)| (Var::new(position), self.pending(arg, false))));
        Ok(closure.into())
    }

    fn definition(&self, unit: Unit<'db>, bindings: Vec<(Var, Slot<'db>)>) -> Lowered<Value<'db>> {
        let closure = Closure { bindings, ..Closure::new(Code::Global(unit.id), Vec::new()) };
        match (&*unit.function.params, &*unit.generic.params) {
            ([], []) => self.constant(unit),
            // Its value may depend on the instance, so it is a function of that alone.
            ([], _) => self.run(&closure),
            _ => Ok(closure.into()),
        }
    }

    pub(super) fn instantiate(&self, params: &[Param], args: &'db [Arg]) -> impl Iterator<Item = (Var, Slot<'db>)> {
        let is_lifted = |param: &Param| matches!(param, Param::Type(_, lifted) if *lifted != Lifted::No);
        params.iter().zip(args).map(move |(param, arg)| (param.var(), self.pending(arg, is_lifted(param))))
    }

    /// What this frame has for the type and size parameters of the unit's function.
    pub(super) fn instance_here(&self) -> Vec<(Var, Slot<'db>)> {
        let vars = self.unit.generic.params.iter().map(|param| param.var());
        vars.filter_map(|var| Some((var, self.session.frames.get(self.frame, var)?))).collect()
    }

    fn pending(&self, arg: &'db Arg, lifted: bool) -> Slot<'db> {
        Slot::Pending { arg, frame: self.frame, lifted }
    }

    /// Leaves the origin as it found it.
    pub(super) fn apply(
        &self,
        function: &Value<'db>,
        args: impl IntoIterator<Item = Value<'db>>,
    ) -> Lowered<Value<'db>> {
        let (mut result, mut args) = (function.clone(), args.into_iter().peekable());
        while args.peek().is_some() {
            let Value::Function(closure) = result else {
                return Err(self.bug("a call of something that is not a function"));
            };
            let mut closure = std::rc::Rc::unwrap_or_clone(closure);
            self.own_held_args(&mut closure);
            let arity = self.arity(&closure.code);
            closure.args.extend(args.by_ref().take(arity - closure.args.len()));
            result = if closure.args.len() < arity { self.sole(closure).into() } else { self.run(&closure)? };
        }
        Ok(result)
    }

    fn arity(&self, code: &Code<'db>) -> usize {
        match code {
            Code::Global(_) | Code::Local(..) | Code::Lambda(..) => self.source_of(code).1.len(),
            Code::Path(unit, section) => self.path_of(*unit, *section).iter().flat_map(Step::exprs).count() + 1,
            Code::InSize(..) | Code::Blank(_) => 1,
            Code::RightSection | Code::Checked => 3,
            Code::Intrinsic(intrinsic) => intrinsic.arity(),
        }
    }

    /// The unit, the parameters and the body of code that has them.
    pub(super) fn source_of(&self, code: &Code<'db>) -> (Unit<'db>, &'db [PatId], ExprId) {
        let (Code::Global(unit) | Code::Local(unit, _) | Code::Lambda(unit, _)) = *code else {
            unreachable!("code without a source")
        };
        let unit = self.session.unit(unit);
        match *code {
            Code::Local(_, function) => (unit, &function.params, function.body),
            Code::Lambda(_, lambda) => match &unit.body[lambda] {
                Expr::Lambda { params, body, .. } => (unit, params, *body),
                _ => unreachable!("a lambda that is not one"),
            },
            _ => (unit, &unit.function.params, unit.function.body),
        }
    }

    fn path_of(&self, unit: UnitId, section: ExprId) -> &'db [Step] {
        let Expr::PathSection(path) = &self.session.unit(unit).body[section] else {
            unreachable!("a section without a path")
        };
        path
    }

    /// Runs a closure that has all its arguments.
    fn run(&self, closure: &Closure<'db>) -> Lowered<Value<'db>> {
        let (args, origin) = (&closure.args, self.b.origin());
        let here = Lowerer { unchecked: self.unchecked || closure.unchecked, ..*self };
        self.b.at(origin, || match &closure.code {
            Code::Global(_) | Code::Local(..) | Code::Lambda(..) => self.deeper(Nest::Call, || {
                let first_frame = self.session.frames.next();
                let (callee, body) = here.enter(closure)?;
                let result = callee.call_or_inline(closure, body, self.noinline)?;
                if !result.has_function() {
                    self.session.frames.close_from(first_frame);
                }
                Ok(result)
            }),
            Code::Path(unit, section) => {
                let (operand, indices) = args.split_last().expect("an operand");
                let written = Lowerer { unit: self.session.unit(*unit), caller: origin, ..here };
                written.locate(*section);
                written.follow(operand, &written.steps(self.path_of(*unit, *section), indices))
            }
            Code::RightSection => here.apply(&args[0], [args[2].clone(), args[1].clone()]),
            Code::Checked => self.under(args[0].atom(), || here.apply(&args[1], [args[2].clone()])),
            Code::InSize(level, body) => here.inside(closure, Some(parameter(*level))).size(body),
            Code::Blank(arrow) => here.inside(closure, arrow.name).hole(&arrow.result),
            Code::Intrinsic(intrinsic) => {
                let args: smallvec::SmallVec<[_; 4]> = args.iter().map(|arg| arg.clone().shared()).collect();
                self.deeper(Nest::Repetition, || here.intrinsic(*intrinsic, &closure.bindings, &args))
            }
        })
    }

    /// A new frame for code that is in a type, with the closure's variables and its one argument.
    fn inside(&self, closure: &Closure<'db>, param: Option<Var>) -> Self {
        let frame = self.session.frames.open(closure.scope);
        let argument = param.map(|param| (param, Slot::Value(closure.args[0].clone())));
        for (var, slot) in closure.bindings.iter().cloned().chain(argument) {
            self.session.frames.set(frame, var, slot);
        }
        Lowerer { frame, ..*self }
    }

    /// Binds the closure's variables and parameters in a new frame, and gives its body.
    pub(super) fn enter(&self, closure: &Closure<'db>) -> Lowered<(Self, ExprId)> {
        let frames = &self.session.frames;
        let (unit, params, body) = self.source_of(&closure.code);
        let frame = frames.open(closure.scope);
        let standpoint = self.standpoint_in(unit, frame);
        let callee = Lowerer { unit, frame, caller: self.b.origin(), noinline: false, standpoint, ..*self };
        // What the arguments witness is at hand, whereas the instance might have to compute it again.
        let is_fallback = |slot: &Slot<'db>| matches!(slot, Slot::Pending { lifted: false, .. });
        for (var, slot) in closure.bindings.iter().filter(|binding| !is_fallback(&binding.1)) {
            frames.set(frame, *var, slot.clone());
        }
        params.iter().zip(&closure.args).try_for_each(|(&param, arg)| callee.bind(param, arg))?;
        for (var, slot) in closure.bindings.iter().filter(|binding| !frames.owns(frame, binding.0)) {
            match slot {
                Slot::Pending { arg: Arg::Size(_), .. } => {
                    self.pending_size(slot)?.into_iter().for_each(|size| callee.define(*var, size.into()));
                }
                _ => frames.set(frame, *var, slot.clone()),
            }
        }
        Ok((callee, body))
    }

    /// The value of a size argument, unless only a later argument can tell.
    pub(super) fn pending_size(&self, slot: &Slot<'db>) -> Lowered<Option<Atom>> {
        let Slot::Pending { arg: Arg::Size(size), frame, .. } = *slot else { return Ok(None) };
        let user = Lowerer { frame, ..*self };
        user.can_evaluate(size).then(|| Ok(user.size(size)?.atom())).transpose()
    }
}
