//! Static estimates for profiles: which statements a kernel's time goes to, and how many bytes it moves.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexMap;
use lens_ir::{Body, Op, Origin, Output, Soac, Space, Stm, Type, Var, given};
use rustc_hash::FxHashSet;

use super::context::Cx;
use crate::Val;
use crate::code::CalleeId;

/// The iterations that a loop is taken to have.
const ITERATIONS: u64 = 16;
/// No weight is larger, so that those of a kernel can be added up.
const HEAVIEST: u64 = 1 << 44;

/// The work in one function of a kernel.
#[derive(Default)]
pub struct Estimate {
    statements: IndexMap<Origin, u64>,
    /// Each with how often it is made.
    calls: Vec<(CalleeId, u64)>,
}

impl Estimate {
    /// The weights of a kernel's statements, in whichever function they are.
    pub fn with_callees(self, callees: PrimaryMap<CalleeId, Estimate>) -> Vec<(Origin, u64)> {
        let add = |total: &mut u64, each: u64, runs: u64| {
            *total = each.saturating_mul(runs).saturating_add(*total).min(HEAVIEST)
        };
        let (mut weights, mut runs_of) = (IndexMap::<Origin, u64>::new(), SecondaryMap::<CalleeId, u64>::new());
        // In this order, a function comes after all that call it.
        let callees = callees.iter().rev().map(|(id, callee)| (Some(id), callee));
        for (id, Estimate { statements, calls }) in std::iter::once((None, &self)).chain(callees) {
            let runs = id.map_or(1, |id| runs_of[id]);
            calls.iter().for_each(|&(callee, each)| add(&mut runs_of[callee], each, runs));
            statements.iter().for_each(|(&origin, &each)| add(weights.entry(origin).or_default(), each, runs));
        }
        weights.into_iter().filter(|&(_, weight)| weight > 0).collect()
    }
}

impl<'b> Cx<'b> {
    pub fn count_work(&self, stm: &Stm) {
        let gives_scalar = || stm.results.first().is_some_and(|&result| self.f.ty(result).is_scalar());
        let cost = match &stm.op {
            Op::Prim(op, _) if !op.is_cheap() => 8,
            Op::Prim(..) | Op::Assert(..) | Op::Loop(_) | Op::Branch(_) => 1,
            Op::Index { .. } if gives_scalar() => 4,
            Op::Update { value, .. } if self.f.ty(*value).is_scalar() => 4,
            Op::Write { .. } | Op::Literal(_) | Op::Soac(_) => 8,
            Op::Update { .. } | Op::FlatUpdate { .. } => 4 * ITERATIONS,
            Op::Scratch { .. } => 0,
            op if op.is_array_builder() => 4 * ITERATIONS,
            _ => 0,
        };
        self.add_work(stm.origin, cost);
    }

    pub fn add_work(&self, origin: Origin, cost: u64) {
        if cost > 0 && !self.is_extra_pass {
            let mut work = self.kernel().work.borrow_mut();
            *work.statements.entry(origin).or_default() += cost * self.runs();
        }
    }

    pub fn add_call(&self, callee: CalleeId) {
        if !self.is_extra_pass {
            self.kernel().work.borrow_mut().calls.push((callee, self.runs()));
        }
    }

    /// How often this code is taken to run, each time that its function does.
    fn runs(&self) -> u64 {
        ITERATIONS.pow(self.depth.min(8))
    }

    /// Each array from outside is read once at most, and no further than the points' element reads can reach.
    pub fn bytes_moved(&self, soac: &'b Soac, results: &[Var], points: Val<'b>) -> Val<'b> {
        let f = self.f;
        let bytes = |array: Var, accesses: Option<usize>| {
            let elements = self.product(&self.values(f.shape(array)));
            accesses.map_or(elements, |each| elements.min(points * each)) * f.ty(array).prim().bytes()
        };
        let mut total = self.int(0);
        for body in std::iter::once(&soac.body).chain(soac.epilogue.as_ref().map(|epilogue| &epilogue.body)) {
            total =
                self.element_reads(body, soac).into_iter().fold(total, |sum, (array, reads)| sum + bytes(array, reads));
        }
        for (output, results) in given(soac.final_outputs(), results) {
            let accesses = matches!(output, Output::Accumulate(_)).then_some(1);
            total = results.iter().fold(total, |sum, &result| sum + bytes(result, accesses));
        }
        total + self.scratch_bytes(soac, results) * 2usize
    }

    /// Of the device blocks that hold only arrays made inside the kernel. Each is written, and read back.
    fn scratch_bytes(&self, soac: &'b Soac, results: &[Var]) -> Val<'b> {
        let f = self.f;
        let outside = f.free_vars(&soac.body.stms, &soac.body.results);
        let mut holders = FxHashSet::default();
        for &array in outside.iter().chain(results) {
            f.for_each_describer(array, |describer| _ = holders.insert(describer));
        }
        let is_scratch = |var: &&Var| *f.ty(**var) == Type::Block(Space::Device) && !holders.contains(*var);
        outside.iter().filter(is_scratch).fold(self.int(0), |sum, &block| match f.def(block).map(|stm| &stm.op) {
            Some(Op::Alloc { prim, extents, .. }) => sum + self.product(&self.values(extents)) * prim.bytes(),
            _ => sum,
        })
    }

    /// For each array from outside, how many of its elements one point reads, if that is evident.
    fn element_reads(&self, body: &'b Body, soac: &Soac) -> IndexMap<Var, Option<usize>> {
        let f = self.f;
        let is_param = |var: &Var| soac.epilogue.as_ref().is_some_and(|epilogue| epilogue.params.contains(var));
        let outside = f.free_vars(&body.stms, &body.results).into_iter();
        let mut reads: IndexMap<Var, usize> =
            outside.filter(|var| f.ty(*var).is_array() && !is_param(var)).map(|array| (array, 0)).collect();
        for stm in f.stms_of(body) {
            if let Op::Index { array, .. } = &stm.op
                && f.ty(stm.results[0]).is_scalar()
            {
                reads.entry(*array).and_modify(|count| *count += 1);
            }
        }
        reads.into_iter().map(|(array, count)| (array, (count > 0).then_some(count))).collect()
    }
}
