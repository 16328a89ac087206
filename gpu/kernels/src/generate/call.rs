//! Calls in kernels.
//!
//! Inlining lets constants fold and the CPU vectorise, so a kernel inlines all of its calls if that keeps it small.
//! Otherwise each function that is not tiny becomes a *callee* of the kernel, whose code is there once. A callee that
//! can fail returns a [`FailureNote`] after its results.

use itertools::Itertools;
use lens_ir::{Call, CallKind, FunctionId, Op, Origin, Prim, Stm, Var, deep};
use rustc_hash::FxHashMap;

use super::Generator;
use super::context::{Cx, Runner};
use super::failure::FailureNote;
use super::options::Inlining;
use crate::Val;
use crate::code::CalleeId;

/// How many statements inlining may add to a kernel's operation. That is about the most that the CPU vectorises.
const BUDGET: u64 = 3000;
/// A function of at most this many statements is no larger than its call.
const TINY: u64 = 8;

/// What a kernel has to know of a function, with all that it calls.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub can_fail: bool,
    /// With every call inlined.
    statements: u64,
}

/// Those of the open kernel.
#[derive(Default)]
pub struct Callees {
    /// The most statements that an inlined function has.
    largest_inlined: Option<u64>,
    defined: FxHashMap<FunctionId, CalleeId>,
}

impl Generator<'_> {
    /// Of a function that a kernel calls, which does not recurse.
    pub fn summary(&self, id: FunctionId) -> Summary {
        if let Some(&known) = self.summaries.borrow().get(&id) {
            return known;
        }
        let (f, mut summary) = (&self.functions[id], Summary::default());
        f.walk(&f.body, &mut |_, stm| {
            let part = match &stm.op {
                Op::Call(call) => deep(|| self.summary(call.function)),
                op => Summary { can_fail: matches!(op, Op::Assert(..)), statements: 0 },
            };
            summary.can_fail |= part.can_fail;
            summary.statements = summary.statements.saturating_add(part.statements).saturating_add(1);
        });
        self.summaries.borrow_mut().insert(id, summary);
        summary
    }
}

impl Callees {
    pub fn of_site(cx: &Cx) -> Callees {
        let mut added = 0u64;
        cx.f.walk_stm(cx.site_id(), &mut |_, stm: &Stm| {
            if let Op::Call(call) = &stm.op {
                added = added.saturating_add(cx.generator.summary(call.function).statements);
            }
        });
        let largest_inlined = match cx.options().inlining {
            Some(Inlining::Off) => None,
            None => Some(if added <= BUDGET { BUDGET } else { TINY }),
        };
        Callees { largest_inlined, ..Callees::default() }
    }
}

impl<'b> Cx<'b> {
    /// The values of the offsets and strides that a call passes after its arguments.
    pub fn implied_args(&self, call: &Call) -> Vec<Val<'b>> {
        let implied = self.generator.functions[call.function].implied_params();
        implied.iter().map(|it| self.size(it.argument(self.f, &call.args), Prim::I64)).collect()
    }

    pub fn call_in_kernel(&self, call: &Call, results: &[Var]) {
        let passed = call.args.iter().filter(|&&arg| self.register_type(arg).is_some());
        let args = passed.map(|&arg| self.value(arg)).chain(self.implied_args(call)).collect_vec();
        let largest_inlined = self.kernel().callees.borrow().largest_inlined;
        let is_small = Some(self.generator.summary(call.function).statements) <= largest_inlined;
        let results = results.iter().copied().filter(|&result| self.f.ty(result).is_scalar()).collect_vec();
        // Flattening has inlined the functions that make arrays where that pays.
        let values = if is_small && call.kind == CallKind::Plain {
            let callee = self.inside(call.function);
            callee.bind_params(&args);
            self.b.inlining(|| callee.body(&callee.f.body));
            callee.values(&callee.f.body.results)
        } else {
            let callee = self.callee(call.function, &args);
            self.note_read();
            let values = self.b.call(callee, &args);
            self.pass_on_failure(&values[results.len()..]);
            values
        };
        results.iter().zip(values).for_each(|(&result, value)| self.bind(result, value));
    }

    fn bind_params(&self, args: &[Val<'b>]) {
        let passed = self.f.params.iter().copied().filter(|&param| self.register_type(param).is_some());
        let params = passed.chain(self.f.implied_params().into_iter().map(|implied| implied.var));
        params.zip_eq(args).for_each(|(param, &arg)| self.bind(param, arg));
    }

    /// Defines it at its first call.
    fn callee(&self, function: FunctionId, args: &[Val<'b>]) -> CalleeId {
        let kernel = self.kernel();
        if let Some(&known) = kernel.callees.borrow().defined.get(&function) {
            return known;
        }
        let mut cx = self.inside(function);
        (cx.runner, cx.is_extra_pass, cx.failure) = (Runner::Thread, false, None);
        let types = args.iter().map(|arg| arg.ty).collect_vec();
        let id = self.b.define(&cx.f.name, &types, |params| cx.callee_body(params));
        kernel.callees.borrow_mut().defined.insert(function, id);
        id
    }

    fn callee_body(mut self, params: &[Val<'b>]) -> Vec<Val<'b>> {
        let (b, body) = (self.b, &self.f.body);
        // Returning belongs to the expression that gives the result.
        let last = self.f.stms_of(body).map(|stm| stm.origin).rfind(|&origin| origin != Origin::NONE);
        b.set_origin(last.unwrap_or(b.origin()));
        self.bind_params(params);
        let scalars = body.results.iter().copied().filter(|&result| self.f.ty(result).is_scalar()).collect_vec();
        if !self.generator.summary(self.function).can_fail {
            self.body(body);
            return self.values(&scalars);
        }
        let note = FailureNote::new(b);
        self.failure = Some(note.clone());
        let results = scalars.iter().map(|&result| b.empty_cell(self.f.ty(result).prim())).collect_vec();
        self.until_failure(|| {
            self.body(body);
            results.iter().zip(&scalars).for_each(|(cell, &result)| cell.set(self.value(result)));
        });
        results.into_iter().map(|cell| cell.get()).chain(note.read()).collect()
    }
}
