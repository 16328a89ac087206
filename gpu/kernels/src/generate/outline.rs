//! Sequential loops as kernels of one thread, on the CPU.
//!
//! The host keeps its values in memory and goes through the runtime for each element. So a loop that needs nothing of the
//! host runs faster as a kernel, and on the CPU a launch costs no more than a few of its iterations would.

use itertools::Itertools;
use lens_ir::{Body, Function, FunctionId, Op, Program, Selector, Stm, StmId, Type, deep};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::context::Cx;
use super::launch::{Dispatch, Grid};

/// The outermost such loops, with names such as `main.loop#1`.
pub fn outlined_loops(program: &Program) -> FxHashMap<(FunctionId, StmId), SmolStr> {
    let loops = program.functions.iter().filter(|(_, f)| !f.is_for_threads).flat_map(|(id, f)| {
        let mut found = Vec::new();
        needs_host(f, &f.body, &mut found);
        found.into_iter().map(move |stm| (id, stm))
    });
    loops.zip(1..).map(|(site, number)| (site, format_smolstr!("{}.loop#{number}", program.signature.name))).collect()
}

/// Also gathers the body's outermost loops that do not.
fn needs_host(f: &Function, body: &Body, loops: &mut Vec<StmId>) -> bool {
    let needs = body.stms.iter().filter(|&&id| {
        let (stm, earlier) = (&f[id], loops.len());
        if matches!(stm.op, Op::Soac(_) | Op::Call(_) | Op::Global(_) | Op::Alloc { .. } | Op::Param(..)) {
            return true;
        }
        let inner = stm.op.regions().iter().filter(|region| deep(|| needs_host(f, region.body, loops))).count();
        // The host counts references to blocks, so it has to see where they go.
        let gives_block = stm.results.iter().any(|&result| matches!(f.ty(result), Type::Block(_)));
        if matches!(stm.op, Op::Loop(_)) && inner == 0 && !gives_block {
            loops.truncate(earlier);
            loops.push(id);
        }
        inner > 0 || matches!(&stm.op, Op::Branch(branch) if matches!(branch.selector, Selector::Versions(_)))
    });
    needs.count() > 0
}

impl<'b> Cx<'b> {
    pub fn outline(&self, stm: &'b Stm) {
        let scalars = stm.results.iter().copied().filter(|&result| self.f.ty(result).is_scalar()).collect_vec();
        // Each has a word of the block, whatever its type.
        let block = self.allocate(lens_ir::Prim::U64, &[self.int(scalars.len() as i64)], stm.origin);
        let word = |position: usize| {
            let prim = self.f.ty(scalars[position]).prim();
            block.elements(prim).at(self.int((position * 8 / prim.bytes()) as i64))
        };
        let grid = Grid { blocks: self.int(1), block_size: self.int(1) };
        self.launch(Dispatch { phase: "", grid, has_barriers: false }, |cx| {
            cx.statement(stm);
            scalars.iter().enumerate().for_each(|(position, &result)| word(position).set(cx.value(result)));
        });
        scalars.iter().enumerate().for_each(|(position, &result)| self.bind(result, word(position).get()));
    }
}
