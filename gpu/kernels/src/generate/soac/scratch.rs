//! A thread's expanded memory on the CPU.
//!
//! The `expand` stage gives each thread of a grid a part of a block. Here a thread is a task, and there are far more of
//! those than run at once. So if the block has room for it, each core takes a part instead, with a copy for every lane of a
//! vectorised loop. That keeps the memory in the cache, and frees the number of tasks from the size of the block.

use lens_ir::{Level, Op, Soac, Var};

use super::accumulate::uses_arrays;
use crate::Val;
use crate::generate::context::{Cx, Runner};
use crate::generate::tasks::FEWEST_LANES;

pub struct Scratch<'b> {
    blocks: Vec<Expanded<'b>>,
    /// Whether each core has its copies.
    pub is_roomy: Val<'b>,
}

struct Expanded<'b> {
    var: Var,
    whole: Val<'b>,
    bytes_per_thread: Val<'b>,
}

impl<'b> Scratch<'b> {
    /// There is none if anything in it outlives a point.
    pub fn of(cx: &Cx<'b>, soac: &Soac) -> Option<Scratch<'b>> {
        let Level::Thread(Some(grid)) = soac.level else { return None };
        let outlives = soac.all_outputs().filter_map(|output| output.operator()).any(|it| uses_arrays(cx.f, it));
        if !cx.processor().runs_tasks() || cx.runner != Runner::Host || outlives || soac.epilogue.is_some() {
            return None;
        }
        let expanded = |var: Var| match &cx.f.def(var)?.op {
            Op::Alloc { prim, extents, .. } if extents.get(1..) == Some(&[grid.blocks, grid.block_size]) => {
                Some(Expanded { var, whole: cx.value(var), bytes_per_thread: cx.value(extents[0]) * prim.bytes() })
            }
            _ => None,
        };
        let free = cx.f.free_vars(&soac.body.stms, &soac.body.results);
        let blocks: Vec<_> = free.into_iter().filter_map(expanded).collect();
        let is_roomy = cx.value(grid.blocks).ge(cx.cores() * FEWEST_LANES);
        (!blocks.is_empty()).then_some(Scratch { blocks, is_roomy })
    }

    /// Builds the code of one point, for which each block is only its own part.
    pub fn lend(&self, cx: &Cx<'b>, build: impl FnOnce(&Cx<'b>)) {
        let copies = cx.b.on_host(|| self.is_roomy.select(cx.int(FEWEST_LANES), 1));
        self.blocks.iter().for_each(|it| cx.bind(it.var, cx.b.scratch(it.whole, it.bytes_per_thread, copies)));
        build(&cx.with(|cx| cx.owns_its_blocks = true));
        self.blocks.iter().for_each(|it| cx.bind(it.var, it.whole));
    }
}
