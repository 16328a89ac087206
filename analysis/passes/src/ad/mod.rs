//! Automatic differentiation: replaces each derivative that lowering left as a call by code that computes it.
//!
//! The function in question is the *subject*. Its own derivatives are replaced first, so modes nest in any order. It is
//! then simplified, fused and [normalised](normalise), and [`forward`] or [`reverse`] mode emits it in place of the call.
//!
//! A value is *active* if it depends on an input and an output depends on it. Forward mode gives each active value a
//! *tangent*, and reverse mode an *adjoint*. The tangents or adjoints that the caller supplies are the *seeds*.

mod activity;
mod algebra;
mod calls;
mod forward;
mod normalise;
mod partials;
mod products;
mod reverse;
mod subject;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cranelift_entity::{EntitySet, PrimaryMap};
use indexmap::IndexSet;
use lens_ir::{
    Atom, Body, Builder, Call, CallKind, Cancel, Copier, Derivative, Function, FunctionId, Mode, Op, Origin, Program,
    Rewrite, Stm, Workspace, deep,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::subject::Request;
use crate::fuse::FusionRemark;

/// The position of the offsets among the results of a `flatmap`,
const CONCAT_OFFSETS: usize = 3;
/// and that of its first concatenation.
const CONCAT_ARRAYS: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("a recursive function that takes its own derivative is not supported")]
pub(crate) struct EndlessOrder {
    pub origin: Origin,
}

/// What the pass has to say, besides the code.
#[derive(Default)]
pub(crate) struct Notes {
    pub fusions: Vec<FusionRemark>,
    /// The conversions of an active float to an integer.
    pub truncations: IndexSet<Origin, FxBuildHasher>,
}

pub(crate) fn has_derivatives(program: &Program) -> bool {
    program.functions.len() > 1
        && program.functions.values().any(|function| function.stms.values().any(is_for_this_pass))
}

fn is_for_this_pass(stm: &Stm) -> bool {
    matches!(&stm.op, Op::Call(call) if call.kind.is_of_derivative())
}

/// Moves each derivative to a function of its own, so that [`differentiate`] leaves the variables around it as they are.
pub(crate) fn isolate(program: &mut Program, cancel: Cancel) {
    let workspace = Workspace::new(std::mem::take(&mut program.tables), cancel);
    for id in program.functions.keys().collect::<Vec<_>>() {
        let mut function = std::mem::take(&mut program.functions[id]);
        let mut calls = Vec::new();
        function.walk(&function.body, &mut |call, stm| calls.extend(is_for_this_pass(stm).then_some(call)));
        for call in calls {
            let results = function[call].results.iter().map(|&it| it.into()).collect();
            let body = Body { stms: vec![call], results };
            let free = function.free_vars(&[call], &[]);
            let own = program.functions.push(Function::of_body(&function, &free, &body, &workspace));
            let (consumes, fresh) = (vec![false; free.len()], vec![false; body.results.len()]);
            let args = free.into_iter().map(Atom::Var).collect();
            function.stms[call].op =
                Op::Call(Box::new(Call { function: own, args, consumes, fresh, kind: CallKind::Host }));
        }
        program.functions[id] = function;
    }
    program.tables = workspace.into_tables();
}

/// Leaves the functions that the entry point no longer reaches empty.
pub(crate) fn differentiate(program: &mut Program, cancel: Cancel) -> Result<Notes, EndlessOrder> {
    let workspace = Workspace::new(std::mem::take(&mut program.tables), cancel);
    let functions = std::mem::take(&mut program.functions).into_iter().map(|(_, function)| Rc::new(function));
    let session = Session {
        workspace: &workspace,
        functions: RefCell::new(functions.collect()),
        resolved: RefCell::default(),
        derived: RefCell::default(),
        recursive: RefCell::default(),
        notes: RefCell::default(),
        culprit: Cell::default(),
    };

    let mut finished = Vec::new();
    let (mut pending, mut seen) = (vec![program.entry], EntitySet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            let function = session.replace_calls(session.resolved(id), Replaced::CustomAdjoints);
            let function = products::gather(&function, &workspace).map_or(function, Rc::new);
            function.walk(&function.body, &mut |_, stm| pending.extend(stm.op.callee()));
            finished.push((id, function));
        }
    }
    let Session { functions, resolved, notes, culprit, .. } = session;
    program.functions = functions.into_inner().keys().map(|_| Function::default()).collect();
    // With no other owner left, the finished functions need not be cloned.
    drop(resolved);
    finished.into_iter().for_each(|(id, function)| program.functions[id] = Rc::unwrap_or_clone(function));
    program.tables = workspace.into_tables();
    culprit.get().map_or(Ok(notes.into_inner()), |origin| Err(EndlessOrder { origin }))
}

/// What the derivatives of one program share.
struct Session<'w> {
    workspace: &'w Workspace<'w>,
    /// Those of lowering, then the derivatives of those that stay calls.
    functions: RefCell<PrimaryMap<FunctionId, Rc<Function>>>,
    /// The same functions without derivatives in them; none while that is being worked on.
    resolved: RefCell<FxHashMap<FunctionId, Option<Rc<Function>>>>,
    /// With whether the function is plain.
    derived: RefCell<FxHashMap<Request, (FunctionId, bool)>>,
    recursive: RefCell<FxHashMap<FunctionId, bool>>,
    notes: RefCell<Notes>,
    /// A derivative that needs itself.
    culprit: Cell<Option<Origin>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Replaced {
    Derivatives,
    /// They go last, since a derivative further out may want them.
    CustomAdjoints,
}

impl Replaced {
    fn covers(self, stm: &Stm) -> bool {
        match (&stm.op, self) {
            (Op::Call(call), Replaced::Derivatives) => matches!(call.kind, CallKind::Derivative(_)),
            (Op::Call(call), Replaced::CustomAdjoints) => matches!(call.kind, CallKind::CustomAdjoint { .. }),
            _ => false,
        }
    }
}

impl Session<'_> {
    fn function(&self, id: FunctionId) -> Rc<Function> {
        self.functions.borrow()[id].clone()
    }

    /// The function with its derivatives replaced.
    fn resolved(&self, id: FunctionId) -> Rc<Function> {
        let known = self.resolved.borrow().get(&id).cloned();
        let original = self.function(id);
        match known {
            Some(Some(function)) => function,
            Some(None) => {
                let derivative = original.stms.values().find(|stm| Replaced::Derivatives.covers(stm));
                self.culprit.set(self.culprit.get().or(derivative.map(|stm| stm.origin)));
                self.replace_calls(original, Replaced::Derivatives)
            }
            None => {
                self.resolved.borrow_mut().insert(id, None);
                let function = deep(|| self.replace_calls(original, Replaced::Derivatives));
                self.resolved.borrow_mut().insert(id, Some(function.clone()));
                function
            }
        }
    }

    fn replace_calls(&self, old: Rc<Function>, replaced: Replaced) -> Rc<Function> {
        if !old.any_stm(&old.body, &mut |stm| replaced.covers(stm)) {
            return old;
        }
        let builder = Builder::new(self.workspace);
        if old.has_marks() {
            builder.keep_marks();
        }
        let results = Replacer { copier: &Copier::new(&old, &builder), session: self, replaced }.function();
        Rc::new(builder.finish(old.name.clone(), results))
    }
}

struct Replacer<'c> {
    copier: &'c Copier<'c>,
    session: &'c Session<'c>,
    replaced: Replaced,
}

impl<'c> Rewrite<'c> for Replacer<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (Op::Call(call), true) = (&stm.op, self.replaced.covers(stm)) else { return self.copy(stm) };
        match call.kind {
            CallKind::Derivative(_) if self.session.culprit.get().is_some() => self.blanks(stm),
            CallKind::Derivative(derivative) => self.derivative(stm, call, derivative),
            _ => self.copier.atoms(calls::Custom::of(stm).expect("a custom adjoint").outputs),
        }
    }
}

impl Replacer<'_> {
    fn derivative(&self, stm: &Stm, call: &Call, derivative: Derivative) -> Vec<Atom> {
        let b = self.copier.builder;
        let function = self.session.function(call.function);
        let last = |count: usize, of: usize| (0..of).map(|position| position + count >= of).collect();
        let subject = self.session.subject(Request {
            function: call.function,
            mode: derivative.mode,
            inputs: last(derivative.inputs, function.params.len()),
            outputs: last(derivative.outputs, function.body.results.len()),
            is_callee: false,
        });
        let mut args = self.copier.atoms(&call.args);
        let batch = if derivative.is_batch { args.pop() } else { None };
        let (args, seeds) = args.split_at(function.params.len());

        let copier = Copier::new(&subject.function, b);
        copier.bind_all(&subject.function.params, args);
        let (values, derivatives) = match derivative.mode {
            Mode::Forward => forward::emit(self.session, &subject, &copier, seeds, batch),
            Mode::Reverse => reverse::emit(self.session, &subject, &copier, seeds, batch),
        };
        // The subject was simplified as if nothing consumed its results. A needless copy goes away later.
        let results: Vec<Atom> = values.into_iter().chain(derivatives).map(|value| b.copy(value)).collect();
        self.copier.bind_all(&stm.results, &results);
        stm.results.iter().zip(results).map(|(&old, new)| b.coerce(new, &self.copier.shape(old))).collect()
    }

    /// For a program that is going to be refused.
    fn blanks(&self, stm: &Stm) -> Vec<Atom> {
        let blank = |&result: &lens_ir::Var| {
            let blank = self.copier.builder.scratch(self.copier.ty(result).prim(), &self.copier.shape(result));
            self.copier.bind(result, blank);
            blank
        };
        stm.results.iter().map(blank).collect()
    }
}
