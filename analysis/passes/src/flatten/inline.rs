//! What is done to a whole function before its nests are cut out.
//!
//! A SOAC becomes a loop if an attribute asks for it, since that attribute may be on a statement around the nest. A call
//! that will be inside a kernel is inlined unless its callee is plain. The other calls that remain in a nest are lifted.

use std::borrow::Cow;

use lens_ir::{
    Atom, Attrs, Builder, Call, Copier, Function, Op, Operator, Origin, Program, Rewrite, Soac, Stm, Workspace, deep,
};

use super::calls::{CallGraph, Instance};
use super::limits::is_flatmap;
use super::remark::{Decision, FlattenRemark, Hindrance, Sequentialised};

/// The most statements that are inlined into the kernels of one entry point.
const BUDGET: usize = 100_000;

#[derive(Debug, thiserror::Error)]
#[error("a kernel cannot call a function that makes arrays, and inlining them takes more than {BUDGET} statements")]
pub(crate) struct TooMuchInlining {
    pub origin: Origin,
}

pub(super) struct Inliner<'p, 'w> {
    program: &'p Program,
    graph: CallGraph,
    workspace: &'w Workspace<'w>,
    /// In statements.
    spent: usize,
    /// The call at which the budget ran out.
    culprit: Option<Origin>,
}

impl<'p, 'w> Inliner<'p, 'w> {
    pub fn new(program: &'p Program, graph: CallGraph, workspace: &'w Workspace<'w>) -> Self {
        Inliner { program, graph, workspace, spent: 0, culprit: None }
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
            None => {}
        }
        self.within(Around { in_nest: true, ..self.around }, |this| this.copy(stm))
    }

    fn call(&mut self, stm: &'c Stm, call: &Call) -> Vec<Atom> {
        let (Around { in_nest, in_operator, sequential }, graph) = (self.around, &self.inliner.graph);
        if graph.recurses(call.function) {
            if sequential && in_nest {
                self.remark(stm, Decision::Overridden { attribute: "sequential", because: Hindrance::Recursion });
            }
            return self.copy(stm);
        }
        let is_in_thread = sequential || in_operator || in_nest && !graph.is_parallel(call.function);
        if call.is_plain || !is_in_thread {
            return self.copy(stm);
        }
        let callee = &self.inliner.program.functions[call.function];
        self.inliner.spent += callee.stms.len() + 1;
        let results = if self.inliner.spent > BUDGET { self.copy(stm) } else { self.inline(callee, call) };
        if self.inliner.spent > BUDGET && self.inliner.culprit.is_none() {
            self.inliner.culprit = Some(stm.origin);
        }
        results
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
