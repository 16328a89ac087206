//! What is done to a whole function before its nests are cut out.
//!
//! A SOAC becomes a loop if an attribute asks for it, since that attribute may be on a statement around the nest. A call
//! that will be inside a kernel stays as it is if its callee is plain, goes to a [thread function](super::thread_function)
//! if the callee can be one, and is inlined otherwise. The other calls that remain in a nest are lifted.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, EntitySet};
use lens_ir::{
    Atom, Attrs, Builder, Call, CallKind, Copier, Function, FunctionId, Op, Operator, Origin, Program, Rewrite, Soac,
    Stm, Workspace, deep,
};
use rustc_hash::FxHashMap;

use super::calls::{CallGraph, Instance};
use super::limits::is_flatmap;
use super::remark::{Decision, FlattenRemark, Hindrance, Sequentialised};
use super::thread_function::{Specialisation, ThreadFunction, small_shape};

/// The most statements that are inlined into the kernels of one entry point.
const BUDGET: usize = 100_000;
/// A function of at most this many statements costs less inlined than called.
const SMALL: usize = 24;
/// The largest function that is inlined into a thread function, because it cannot be one itself.
const LARGEST_IN_FUNCTION: usize = 3000;

#[derive(Debug, thiserror::Error)]
#[error("a thread cannot call this function, and inlining such functions takes more than {BUDGET} statements")]
pub(crate) struct TooMuchInlining {
    pub origin: Origin,
}

pub(super) struct Inliner<'p, 'w> {
    program: &'p Program,
    graph: CallGraph,
    workspace: &'w Workspace<'w>,
    /// In statements.
    spent: usize,
    /// Their ids follow those of the program's functions.
    thread_functions: Vec<ThreadFunction>,
    /// The position among those, for each that has been tried.
    specialised: FxHashMap<Specialisation, Option<usize>>,
    tried: EntitySet<FunctionId>,
    /// The call at which the budget ran out.
    culprit: Option<Origin>,
}

impl<'p, 'w> Inliner<'p, 'w> {
    pub fn new(program: &'p Program, graph: CallGraph, workspace: &'w Workspace<'w>) -> Self {
        let (thread_functions, specialised, tried) = Default::default();
        Inliner { program, graph, workspace, spent: 0, thread_functions, specialised, tried, culprit: None }
    }

    pub fn thread_function(&self, id: FunctionId) -> Option<&Function> {
        Some(&self.thread_functions[id.index().checked_sub(self.program.functions.len())?].function)
    }

    /// The position of the thread function, if there can be one. All but a function's first are charged to the budget.
    fn specialise(&mut self, wanted: Specialisation, remarks: &mut Vec<FlattenRemark>) -> Option<usize> {
        if let Some(&known) = self.specialised.get(&wanted) {
            return known;
        }
        let (old, builder, mut own_remarks) =
            (&self.program.functions[wanted.function], Builder::new(self.workspace), Vec::new());
        let is_repeated = !self.tried.insert(wanted.function);
        if is_repeated && self.spent + old.stms.len() > BUDGET {
            return None;
        }
        self.spent += if is_repeated { old.stms.len() } else { 0 };
        let (copier, around) =
            (Copier::new(old, &builder), Around { in_nest: true, in_thread_function: true, ..Around::default() });
        let mut inlining = Inlining { copier: &copier, inliner: self, remarks: &mut own_remarks, around };
        let mut draft = wanted.build(&copier, || deep(|| inlining.body(&old.body)));
        let function = builder.finish(old.name.clone(), std::mem::take(&mut draft.results));
        let position = draft.finish(function, self.workspace.cancel).map(|made| {
            remarks.extend(own_remarks);
            self.thread_functions.push(made);
            self.thread_functions.len() - 1
        });
        self.specialised.insert(wanted, position);
        position
    }

    pub fn function(
        &mut self,
        instance: &Instance,
        remarks: &mut Vec<FlattenRemark>,
    ) -> Result<Cow<'p, Function>, TooMuchInlining> {
        let old = &self.program.functions[instance.function];
        let asks_for_loop = |stm: &Stm| stm.attrs.intersects(Attrs::SEQUENTIAL | Attrs::SEQUENTIAL_OUTER);
        if !old.any_stm(&old.body, &mut |stm| stm.op.is_host_call() || asks_for_loop(stm)) {
            return Ok(Cow::Borrowed(old));
        }
        let builder = Builder::new(self.workspace);
        let around = Around { in_nest: instance.variant.is_some(), ..Around::default() };
        let results = Inlining { copier: &Copier::new(old, &builder), inliner: self, remarks, around }.function();
        match self.culprit {
            Some(origin) => Err(TooMuchInlining { origin }),
            None => Ok(Cow::Owned(builder.finish(old.name.clone(), results))),
        }
    }
}

/// What encloses a statement.
#[derive(Clone, Copy, Default)]
struct Around {
    in_nest: bool,
    in_operator: bool,
    in_thread_function: bool,
    /// The attribute, on this statement or one around it.
    sequential: bool,
}

struct Inlining<'c, 'p, 'w> {
    copier: &'c Copier<'c>,
    inliner: &'c mut Inliner<'p, 'w>,
    remarks: &'c mut Vec<FlattenRemark>,
    around: Around,
}

impl<'c> Inlining<'c, '_, '_> {
    fn within<R>(&mut self, around: Around, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.around, around);
        let result = build(self);
        self.around = outer;
        result
    }

    fn remark(&mut self, stm: &Stm, decision: Decision) {
        self.remarks.push(FlattenRemark { origin: stm.origin, decision });
    }

    fn soac(&mut self, stm: &'c Stm, soac: &'c Soac) -> Vec<Atom> {
        let attribute = match self.around.sequential {
            true => Some("sequential"),
            false => stm.attrs.contains(Attrs::SEQUENTIAL_OUTER).then_some("sequential_outer"),
        };
        match attribute {
            Some(attribute) if is_flatmap(soac) => {
                self.remark(stm, Decision::Overridden { attribute, because: Hindrance::Flatmap })
            }
            Some(attribute) => {
                self.remark(stm, Decision::Sequential(Sequentialised::Attribute(attribute)));
                return self.as_loop(soac);
            }
            None if self.around.in_thread_function && !is_flatmap(soac) => {
                return self.as_loop(soac);
            }
            None => {}
        }
        self.within(Around { in_nest: true, ..self.around }, |this| this.copy(stm))
    }

    fn call(&mut self, stm: &'c Stm, call: &Call) -> Vec<Atom> {
        let (Around { in_nest, in_operator, in_thread_function, sequential }, graph) =
            (self.around, &self.inliner.graph);
        if graph.recurses(call.function) {
            if sequential && in_nest {
                self.remark(stm, Decision::Overridden { attribute: "sequential", because: Hindrance::Recursion });
            }
            return self.copy(stm);
        }
        let can_be_lifted = !(sequential || in_operator || in_thread_function);
        let is_in_thread = !can_be_lifted || in_nest && !graph.is_parallel(call.function);
        let is_small = |&arg: &Atom| small_shape(&self.copier.ty(arg)).is_some();
        // A plain function would need its small arguments in device memory.
        let is_best_as_it_is = call.kind == CallKind::Plain && !(in_thread_function && call.args.iter().any(is_small));
        if is_best_as_it_is || !is_in_thread {
            return self.copy(stm);
        }
        let (callee, size) = (&self.inliner.program.functions[call.function], graph.inlined_size(call.function));
        if in_nest
            && size > SMALL
            && let Some(results) = self.call_from_thread(callee, call)
        {
            return results;
        }
        if in_thread_function {
            return if size <= LARGEST_IN_FUNCTION { self.inline(callee, call) } else { self.copy(stm) };
        }
        if can_be_lifted && size > BUDGET.saturating_sub(self.inliner.spent) {
            return self.copy(stm);
        }
        self.inliner.spent += callee.stms.len() + 1;
        let results = if self.inliner.spent > BUDGET { self.copy(stm) } else { self.inline(callee, call) };
        if self.inliner.spent > BUDGET && self.inliner.culprit.is_none() {
            self.inliner.culprit = Some(stm.origin);
        }
        results
    }

    fn call_from_thread(&mut self, callee: &Function, call: &Call) -> Option<Vec<Atom>> {
        let args = self.copier.atoms(&call.args);
        let position = self.inliner.specialise(Specialisation::new(call.function, callee, &args), self.remarks)?;
        let id = FunctionId::new(self.inliner.program.functions.len() + position);
        Some(self.inliner.thread_functions[position].call(
            self.copier.builder,
            id,
            &args,
            self.around.in_thread_function,
        ))
    }

    fn inline(&mut self, callee: &Function, call: &Call) -> Vec<Atom> {
        let copier = Copier::new(callee, self.copier.builder);
        copier.bind_all(&callee.params, &self.copier.atoms(&call.args));
        let (inliner, remarks, around) = (&mut *self.inliner, &mut *self.remarks, self.around);
        deep(|| Inlining { copier: &copier, inliner, remarks, around }.body(&callee.body))
    }
}

impl<'c> Rewrite<'c> for Inlining<'c, '_, '_> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let sequential = self.around.sequential || stm.attrs.contains(Attrs::SEQUENTIAL);
        self.within(Around { sequential, ..self.around }, |this| match &stm.op {
            Op::Soac(soac) => this.soac(stm, soac),
            Op::Call(call) => this.call(stm, call),
            _ => this.copy(stm),
        })
    }

    fn apply(&mut self, operator: &'c Operator, left: &[Atom], right: &[Atom]) -> Vec<Atom> {
        self.copier.bind_all(operator.left(), left);
        self.copier.bind_all(operator.right(), right);
        self.within(Around { in_operator: true, ..self.around }, |this| this.body(&operator.body))
    }
}
