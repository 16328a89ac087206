//! The frame around every kernel: its grid, what each thread knows of it, and its launch.

use std::cell::{Cell as Flag, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use lens_ir::Prim;
use smol_str::format_smolstr;

use super::call::Callees;
use super::context::Cx;
use super::failure::FailureNote;
use crate::code::{Id, Type};
use crate::host::{self, Check, HostOp, Limit, MAX_BLOCKS, NamedKernel};
use crate::{Array, Val};

/// A grid that fills the device this many times leaves little of it idle while the last blocks finish.
pub const WAVES: i64 = 4;

/// The `i64` size of a launch.
#[derive(Clone, Copy)]
pub struct Grid<'b> {
    pub blocks: Val<'b>,
    pub block_size: Val<'b>,
}

pub struct Dispatch<'b> {
    /// What distinguishes it from the statement's other kernels. It is empty for the main one.
    pub phase: &'static str,
    pub grid: Grid<'b>,
    pub has_barriers: bool,
}

pub struct OpenKernel<'b> {
    /// The host's `i64`.
    pub block_size: Val<'b>,
    /// This and the next are `i32`, the rest `i64`.
    pub lanes: Val<'b>,
    pub lane: Val<'b>,
    pub block: Val<'b>,
    pub blocks: Val<'b>,
    pub thread: Val<'b>,
    pub threads: Val<'b>,
    /// The arrays that hold the program's shared blocks, one for each element type.
    pub shared_pools: RefCell<Vec<Array<'b>>>,
    /// Whether a thread of the block may still be reading memory that the next statement overwrites.
    pub has_unsynchronised_reads: Flag<bool>,
    pub choices: RefCell<Vec<String>>,
    pub callees: RefCell<Callees>,
    /// Tells the threads of a block that one of them, or an earlier kernel, has failed.
    pub alarm: Option<Array<'b>>,
    pub status: Val<'b>,
    /// The kernel's own checks are numbered from 1, after this many of earlier kernels.
    pub earlier_checks: Val<'b>,
    pub checks: RefCell<Vec<Check>>,
}

impl<'b> Grid<'b> {
    /// The same grid, less the blocks beyond this many.
    pub fn at_most(self, blocks: Val<'b>) -> Grid<'b> {
        Grid { blocks: self.blocks.min(blocks), ..self }
    }

    /// The same grid, less the blocks that this many threads do not need.
    pub fn covering(self, threads: Val<'b>) -> Grid<'b> {
        self.at_most(threads.div_ceil(self.block_size))
    }
}

impl<'b> OpenKernel<'b> {
    pub fn shared_pool(&self, prim: Prim) -> Array<'b> {
        *self.shared_pools.borrow().iter().find(|pool| pool.prim == prim).expect("shared blocks are allocated")
    }
}

impl<'b> Cx<'b> {
    /// As many blocks as a launch can have, of the size that the device prefers.
    pub fn largest_grid(&self) -> Grid<'b> {
        Grid { blocks: self.int(MAX_BLOCKS), block_size: self.b.limit(Limit::BlockSize) }
    }

    /// Runs `body` on every thread of the grid, unless that has no blocks.
    pub fn launch(&self, launch: Dispatch<'b>, body: impl FnOnce(&Cx<'b>)) {
        let (b, Dispatch { phase, grid, has_barriers }) = (self.b, launch);
        self.generator.cancel.poll();
        b.when(grid.blocks.gt(0), || {
            let status = b.host(&[Type::Block], HostOp::Status)[0].named("status");
            let mut choices = Vec::new();
            let closure = b.kernel(grid.block_size, || {
                let notes_failures = self.notes_failures();
                let mut cx = self.in_kernel(Rc::new(self.open_kernel(grid.block_size, status, notes_failures)));
                cx.failure = notes_failures.then(|| FailureNote::new(b));
                cx.return_after_failure(has_barriers);
                body(&cx);
                cx.report_failure();
                self.generator.output.borrow_mut().checks.extend(cx.kernel().checks.take());
                choices = cx.kernel().choices.take();
            });
            let name = if phase.is_empty() { Default::default() } else { format_smolstr!(".{phase}") };
            let code = Arc::new(closure.kernel);
            let kernel = NamedKernel { name, code, notes: closure.notes, origin: b.origin(), choices };
            let launch = host::Launch {
                kernel: self.generator.output.borrow_mut().kernels.push(kernel),
                blocks: grid.blocks.operand,
                constants: closure.constants,
                args: closure.args,
            };
            b.host(&[], HostOp::Launch(launch));
        });
    }

    fn open_kernel(&self, block_size: Val<'b>, status: Val<'b>, notes_failures: bool) -> OpenKernel<'b> {
        let b = self.b;
        let (lanes, lane) = (b.specialised(block_size).named("lanes"), b.id(Id::Lane));
        let (block, blocks) = (b.id(Id::Block), b.id(Id::Blocks));
        let earlier = self.earlier_checks.expect("kernels belong to a site");
        let own_checks = self.generator.output.borrow().checks.len();
        OpenKernel {
            block_size,
            lanes,
            lane,
            block: block.to(Prim::I64),
            blocks: blocks.to(Prim::I64),
            thread: (block * lanes + lane).to(Prim::I64).named("thread"),
            threads: (blocks * lanes).to(Prim::I64).named("threads"),
            shared_pools: RefCell::default(),
            has_unsynchronised_reads: Flag::new(notes_failures),
            choices: RefCell::default(),
            callees: RefCell::new(Callees::of_site(self)),
            alarm: notes_failures.then(|| b.shared(Prim::Bool, self.int(1))),
            status,
            earlier_checks: b.on_host(|| (earlier + own_checks).named("earlier_checks")),
            checks: RefCell::default(),
        }
    }
}
