//! The calls in a subject. Most are inlined; a recursive or a large function gets a derivative that is a function too.

use std::rc::Rc;

use cranelift_entity::EntitySet;
use lens_ir::{Atom, Builder, Call, CallKind, Copier, Function, FunctionId, Mode, Op, Rewrite, Stm, Type, Var, deep};
use smol_str::format_smolstr;

use super::subject::{Request, Subject};
use super::{Session, forward, reverse};

/// A function of scalars with more statements than this stays a call.
const LARGEST_INLINED: usize = 400;
/// Nothing is inlined into a subject that has grown to this many.
const LARGEST_SUBJECT: usize = 30_000;

/// The arguments of a [`CallKind::CustomAdjoint`].
pub(super) struct Custom<'a> {
    pub captured: &'a [Atom],
    pub outputs: &'a [Atom],
    pub inputs: &'a [Atom],
}

impl Custom<'_> {
    pub fn of(stm: &Stm) -> Option<Custom<'_>> {
        let Op::Call(call) = &stm.op else { return None };
        let CallKind::CustomAdjoint { inputs } = call.kind else { return None };
        let (rest, inputs) = call.args.split_at(call.args.len() - inputs);
        let (captured, outputs) = rest.split_at(rest.len() - stm.results.len());
        Some(Custom { captured, outputs, inputs })
    }
}

impl Session<'_> {
    /// `size` is the number of statements that the caller has.
    pub(super) fn inlines(&self, call: &Call, size: usize) -> bool {
        let callee = self.function(call.function);
        // The adjoint of an array would be as large as the array in each call, however little that reads of it.
        let takes_arrays = callee.params.iter().any(|&param| callee.ty(param).is_array());
        !call.kind.is_of_derivative()
            && size < LARGEST_SUBJECT
            && (takes_arrays || callee.stms.len() <= LARGEST_INLINED)
            && !self.is_recursive(call.function)
    }

    pub(super) fn inline(&self, b: &Builder, function: FunctionId, args: &[Atom]) -> Vec<Atom> {
        let callee = self.resolved(function);
        let mut copier = &Copier::new(&callee, b);
        copier.bind_all(&callee.params, args);
        copier.body(&callee.body)
    }

    fn is_recursive(&self, id: FunctionId) -> bool {
        *self.recursive.borrow_mut().entry(id).or_insert_with(|| {
            let (mut pending, mut reached) = (vec![id], EntitySet::new());
            while let Some(next) = pending.pop() {
                let function = self.function(next);
                function.walk(&function.body, &mut |_, stm| {
                    pending.extend(stm.op.callee().filter(|&it| reached.insert(it)))
                });
            }
            reached.contains(id)
        })
    }

    /// The derivative of a function that stays a call, and who can call it.
    ///
    /// In forward mode it takes the arguments and then the inputs' tangents, and gives the results and then the outputs'.
    /// In reverse mode it takes the arguments and then the outputs' adjoints, each after its sizes. It consumes nothing,
    /// and gives the inputs' adjoints, which are fresh.
    pub(super) fn derived(&self, request: Request) -> (FunctionId, CallKind) {
        let known = self.derived.borrow().get(&request).copied();
        let (id, is_plain) = known.unwrap_or_else(|| {
            // The id is known before the body is, which ends a recursion.
            let id = self.functions.borrow_mut().push(Rc::default());
            self.derived.borrow_mut().insert(request.clone(), (id, false));
            let function = deep(|| self.derive(request.clone()));
            let made = (id, function.is_plain());
            self.functions.borrow_mut()[id] = Rc::new(function);
            self.derived.borrow_mut().insert(request, made);
            made
        });
        (id, if is_plain { CallKind::Plain } else { CallKind::Host })
    }

    fn derive(&self, request: Request) -> Function {
        let subject = self.subject(request);
        let b = Builder::new(self.workspace);
        let results = self.derived_body(&subject, &Copier::new(&subject.function, &b));
        let suffix = if subject.request.mode == Mode::Forward { "jvp" } else { "vjp" };
        b.finish(format_smolstr!("{}_{suffix}", subject.function.name), results)
    }

    fn derived_body<'c>(&'c self, subject: &'c Subject, copier: &'c Copier<'c>) -> Vec<Atom> {
        let (old, b) = (copier.old, copier.builder);
        let mode = subject.request.mode;
        let is_consumed =
            |param: Var| mode == Mode::Forward && old.params.iter().zip(&old.consumes).any(|it| it == (&param, &true));
        let like = |param: Var| Atom::from(b.param(old[param].name.clone(), copier.ty(param), is_consumed(param)));
        old.params.iter().for_each(|&param| copier.bind(param, like(param)));
        if mode == Mode::Forward {
            let seeds: Vec<Atom> = subject.inputs().map(like).collect();
            let (values, tangents) = forward::emit(self, subject, copier, &seeds, None);
            [values, tangents].concat()
        } else {
            let seed = |output: Atom| {
                let sizes = old.shape(output).iter().map(|_| b.param("", Type::I64, false).into());
                b.param("seed", Type::of(old.ty(output).prim(), sizes), false).into()
            };
            reverse::emit(self, subject, copier, &subject.outputs().map(seed).collect::<Vec<_>>(), None).1
        }
    }
}
