//! The rewrites that come before lifting, so that the rules meet only what they can handle.
//!
//! A SOAC becomes a loop if an attribute asks for it, or if no kernel can run its operator. A call is inlined if it
//! will be inside a kernel; the calls that remain in a nest are all lifted.

use std::borrow::Cow;
use std::cell::RefCell;

use lens_ir::{
    Accumulator, Atom, Attrs, Builder, Call, Copier, Function, Op, Operator, Output, Rewrite, Soac, Stm, Tables, Var,
    deep,
};
use rustc_hash::FxHashMap;

use super::Shared;
use super::calls::Instance;
use super::elementwise::{Elementwise, filler};
use super::limits::{allocates_unevenly, is_flatmap};
use super::remark::{Decision, Hindrance, Sequentialised};
use super::variance::Variance;

pub(super) fn prepare<'p>(
    instance: &Instance,
    shared: &mut Shared<'p>,
    tables: &RefCell<Tables>,
) -> (Cow<'p, Function>, Variance) {
    let mut function = Cow::Borrowed(&shared.program.functions[instance.function]);
    let mut rewrite = |old: &Function, as_loops: &FxHashMap<Var, Sequentialised>| {
        let builder = Builder::new(tables);
        let around = Around { in_nest: instance.variant.is_some(), ..Around::default() };
        let results = Prepare { copier: &Copier::new(old, &builder), shared, as_loops, around }.function();
        builder.finish(old.name.clone(), results)
    };
    let asks_for_loop = |stm: &Stm| stm.attrs.intersects(Attrs::SEQUENTIAL | Attrs::SEQUENTIAL_OUTER);
    if function.any_stm(&function.body, &mut |stm| matches!(stm.op, Op::Call(_)) || asks_for_loop(stm)) {
        function = Cow::Owned(rewrite(&function, &FxHashMap::default()));
    }
    loop {
        let variance = Variance::new(&function, instance.variant.as_deref());
        let mut as_loops = FxHashMap::default();
        function.walk(&function.body, &mut |_, stm| {
            if let Op::Soac(soac) = &stm.op {
                let reason = soac.all_outputs().find_map(|output| needs_loop(&function, &variance, output));
                as_loops.extend(reason.map(|reason| (soac.space[0].index, reason)));
            }
        });
        if as_loops.is_empty() {
            return (function, variance);
        }
        function = Cow::Owned(rewrite(&function, &as_loops));
    }
}

fn needs_loop(function: &Function, variance: &Variance, output: &Output) -> Option<Sequentialised> {
    let operator = output.operator()?;
    let is_variant = |atom: Atom| variance.exceeds(atom, 0);
    let is_irregular = |atom: Atom| function.shape(atom).iter().any(|&size| is_variant(size));
    if function.any_stm(&operator.body, &mut |stm| matches!(stm.op, Op::Call(_))) {
        return Some(Sequentialised::RecursiveOperator);
    }
    let elementwise = Elementwise::of(function, operator);
    let depth = variance.depth(*operator.params.first()?);
    if elementwise.is_none() && allocates_unevenly(function, variance, &operator.body, depth) {
        return Some(Sequentialised::AllocatingOperator);
    }
    let Output::Accumulate(Accumulator { dests, .. }) = output else {
        let operands = operator.params.iter().map(|&param| param.into()).chain(operator.neutral.iter().copied());
        return operands.into_iter().any(is_irregular).then_some(Sequentialised::IrregularOperands);
    };
    let has_rows = operator.neutral.iter().any(|&neutral| function.ty(neutral).is_array());
    let is_whole_row = has_rows && elementwise.is_none();
    if is_whole_row && dests.iter().chain(&operator.params).any(|&array| is_irregular(array.into())) {
        return Some(Sequentialised::IrregularOperands);
    }
    let is_filled = |neutral: Atom| elementwise.is_some() && filler(function, neutral).is_some();
    let varies = operator.neutral.iter().any(|&neutral| is_variant(neutral) && !is_filled(neutral))
        || operator_inputs(function, operator, elementwise.as_ref()).into_iter().any(|var| is_variant(var.into()));
    varies.then_some(Sequentialised::VariantOperator)
}

/// What applying the operator needs, besides its operands.
pub(super) fn operator_inputs(function: &Function, operator: &Operator, elementwise: Option<&Elementwise>) -> Vec<Var> {
    match elementwise {
        Some(elementwise) => elementwise.inputs.clone(),
        None => {
            let mut free = function.free_vars(&operator.body.stms, &operator.body.results);
            free.retain(|var| !operator.params.contains(var));
            free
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

struct Prepare<'c, 'p> {
    copier: &'c Copier<'c>,
    shared: &'c mut Shared<'p>,
    /// By the SOAC's index.
    as_loops: &'c FxHashMap<Var, Sequentialised>,
    around: Around,
}

impl<'c> Prepare<'c, '_> {
    fn within<R>(&mut self, around: Around, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.around, around);
        let result = build(self);
        self.around = outer;
        result
    }

    fn soac(&mut self, stm: &'c Stm, soac: &'c Soac) -> Vec<Atom> {
        let attribute = match self.around.sequential {
            true => Some("sequential"),
            false => stm.attrs.contains(Attrs::SEQUENTIAL_OUTER).then_some("sequential_outer"),
        };
        let is_flatmap = is_flatmap(soac);
        let forced = self.as_loops.get(&soac.space[0].index).copied();
        if let (Some(attribute), true) = (attribute, is_flatmap) {
            self.shared.remark(stm.origin, Decision::Overridden { attribute, because: Hindrance::Flatmap });
        } else if let Some(reason) = attribute.map(Sequentialised::Attribute).or(forced) {
            self.shared.remark(stm.origin, Decision::Sequential(reason));
            return self.as_loop(soac);
        }
        self.within(Around { in_nest: true, ..self.around }, |this| this.copy(stm))
    }

    fn call(&mut self, stm: &'c Stm, call: &Call) -> Vec<Atom> {
        let (Around { in_nest, in_operator, sequential }, graph) = (self.around, &self.shared.graph);
        if graph.recurses(call.function) {
            if sequential && in_nest {
                let overridden = Decision::Overridden { attribute: "sequential", because: Hindrance::Recursion };
                self.shared.remark(stm.origin, overridden);
            }
            return self.copy(stm);
        }
        if !(sequential || in_operator || in_nest && !graph.is_parallel(call.function)) {
            return self.copy(stm);
        }
        let callee = &self.shared.program.functions[call.function];
        let copier = Copier::new(callee, self.copier.builder);
        copier.bind_all(&callee.params, &self.copier.atoms(&call.args));
        let as_loops = &FxHashMap::default();
        deep(|| Prepare { copier: &copier, shared: self.shared, as_loops, around: self.around }.body(&callee.body))
    }
}

impl<'c> Rewrite<'c> for Prepare<'c, '_> {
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
