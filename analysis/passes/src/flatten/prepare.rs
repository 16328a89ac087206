//! Turns a SOAC into a loop if no kernel can run its operator, so that the rules meet only what they can handle.

use std::borrow::Cow;

use lens_ir::{Accumulator, Atom, Builder, Copier, Function, Op, Operator, Output, Rewrite, Stm, Var, Workspace};
use rustc_hash::FxHashMap;

use super::elementwise::{Elementwise, filler};
use super::limits::allocates_unevenly;
use super::remark::{Decision, FlattenRemark, Sequentialised};
use super::variance::Variance;

pub(super) fn prepare<'f>(
    function: &'f Function,
    variant: Option<&[bool]>,
    workspace: &Workspace,
    remarks: &mut Vec<FlattenRemark>,
) -> (Cow<'f, Function>, Variance) {
    let mut function = Cow::Borrowed(function);
    loop {
        let variance = Variance::new(&function, variant, workspace.cancel);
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
        let builder = Builder::new(workspace);
        let results = Prepare { copier: &Copier::new(&function, &builder), as_loops, remarks }.function();
        function = Cow::Owned(builder.finish(function.name.clone(), results));
    }
}

fn needs_loop(function: &Function, variance: &Variance, output: &Output) -> Option<Sequentialised> {
    let operator = output.operator()?;
    let is_variant = |atom: Atom| variance.exceeds(atom, 0);
    let is_irregular = |atom: Atom| function.shape(atom).iter().any(|&size| is_variant(size));
    if function.any_stm(&operator.body, &mut |stm| stm.op.is_host_call()) {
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

struct Prepare<'c> {
    copier: &'c Copier<'c>,
    /// By the SOAC's index.
    as_loops: FxHashMap<Var, Sequentialised>,
    remarks: &'c mut Vec<FlattenRemark>,
}

impl<'c> Rewrite<'c> for Prepare<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let Op::Soac(soac) = &stm.op else { return self.copy(stm) };
        let Some(&reason) = self.as_loops.get(&soac.space[0].index) else { return self.copy(stm) };
        self.remarks.push(FlattenRemark { origin: stm.origin, decision: Decision::Sequential(reason) });
        self.as_loop(soac)
    }
}
