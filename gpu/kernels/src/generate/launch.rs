//! The frame around every kernel: its launch, and what happens when one of its checks fails.
//!
//! The program's own code runs in *attempts*. A failed check notes its number and its message's values, and leaves the
//! attempt; the thread then skips every later attempt, but still runs the algorithm around them, barriers included. As
//! the kernel ends, the first thread to claim the status block writes its note there. On the CPU nobody waits for a
//! thread that holds no lock, so it does that at once and returns.

use std::cell::{Cell as Flag, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use lens_ir::{Body, Message, Op, Origin, Part, Prim, Stm, StmId};
use smol_str::format_smolstr;

use super::context::{Cx, Runner};
use crate::code::{Fence, Id, Order, Type};
use crate::host::{self, Check, HostOp, Limit, MAX_BLOCKS, NamedKernel};
use crate::{Array, Cell, Val};

/// A grid that fills the device this many times leaves little of it idle while the last blocks finish.
pub const WAVES: i64 = 4;

/// The `i64` size of a launch.
#[derive(Clone, Copy)]
pub struct Grid<'b> {
    pub blocks: Val<'b>,
    pub block_size: Val<'b>,
}

pub struct Launch<'b> {
    /// What distinguishes it from the statement's other kernels. It is empty for the main one.
    pub phase: &'static str,
    pub grid: Grid<'b>,
    pub has_barriers: bool,
    pub bytes: Val<'b>,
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
    pub work: RefCell<IndexMap<Origin, u64>>,
    pub choices: RefCell<Vec<String>>,
    failure: Option<Failure<'b>>,
    status: Val<'b>,
    /// The kernel's own checks are numbered from 1, after this many of earlier kernels.
    earlier_checks: Val<'b>,
    checks: RefCell<Vec<Check>>,
}

struct Failure<'b> {
    /// 0, or the position of the failed check in `checks` plus 1, or -1 if it was another thread's that failed.
    check: Cell<'b>,
    values: RefCell<Vec<Cell<'b>>>,
    /// Tells the threads of a block that one of them, or an earlier kernel, has failed.
    alarm: Array<'b>,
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
    pub fn launch(&self, launch: Launch<'b>, body: impl FnOnce(&Cx<'b>)) {
        let (b, Launch { phase, grid, has_barriers, bytes }) = (self.b, launch);
        b.when(grid.blocks.gt(0), || {
            let status = b.host(&[Type::Block], HostOp::Status)[0].named("status");
            let (mut work, mut choices) = (Vec::new(), Vec::new());
            let closure = b.kernel(grid.block_size, || {
                let cx = self.in_kernel(Rc::new(self.open_kernel(grid.block_size, status)));
                cx.return_after_failure(has_barriers);
                body(&cx);
                cx.report_failure();
                self.generator.checks.borrow_mut().extend(cx.kernel().checks.take());
                work.extend(cx.kernel().work.take());
                choices = cx.kernel().choices.take();
            });
            if work.is_empty() {
                work.push((b.origin(), 1));
            }
            let name = self.site_name();
            let name = if phase.is_empty() { name.clone() } else { format_smolstr!("{name}.{phase}") };
            let code = Arc::new(closure.kernel);
            let kernel = NamedKernel { name, code, notes: closure.notes, origin: b.origin(), work, choices };
            let launch = host::Launch {
                kernel: self.generator.kernels.borrow_mut().push(kernel),
                blocks: grid.blocks.operand,
                constants: closure.constants,
                args: closure.args,
                bytes: bytes.operand,
            };
            b.host(&[], HostOp::Launch(launch));
        });
    }

    fn open_kernel(&self, block_size: Val<'b>, status: Val<'b>) -> OpenKernel<'b> {
        let b = self.b;
        let (lanes, lane) = (b.specialised(block_size).named("lanes"), b.id(Id::Lane));
        let (block, blocks) = (b.id(Id::Block), b.id(Id::Blocks));
        let site = &self.f[self.site.expect("kernels belong to a statement").1];
        let mut locked = match &site.op {
            Op::Soac(soac) => soac.accumulators().filter_map(|it| it.operator.as_ref()).collect(),
            _ => Vec::new(),
        };
        locked.retain(|operator| self.can_fail(&operator.body));
        let returns_at_once = self.options().on_cpu && locked.is_empty();
        let earlier = b.number(Prim::I32, self.generator.checks.borrow().len());
        let failure = (!returns_at_once && self.can_fail_at(site)).then(|| Failure {
            check: b.cell(lane.lit(0)).named("failure"),
            values: RefCell::default(),
            alarm: b.shared(Prim::Bool, self.int(1)),
        });
        OpenKernel {
            block_size,
            lanes,
            lane,
            block: block.to(Prim::I64),
            blocks: blocks.to(Prim::I64),
            thread: (block * lanes + lane).to(Prim::I64).named("thread"),
            threads: (blocks * lanes).to(Prim::I64).named("threads"),
            shared_pools: RefCell::default(),
            has_unsynchronised_reads: Flag::new(failure.is_some()),
            work: RefCell::default(),
            choices: RefCell::default(),
            failure,
            status,
            // As a parameter, the number stays out of the kernel's content.
            earlier_checks: b.on_host(|| b.cell(earlier).get().named("earlier_checks")),
            checks: RefCell::default(),
        }
    }

    fn return_after_failure(&self, has_barriers: bool) {
        let (b, kernel) = (self.b, self.kernel());
        let has_failed = || kernel.status.elements(Prim::I32).first().get().ne(0);
        let stop = match &kernel.failure {
            // Another block of this launch may set the status at any moment, and this one's threads have to agree.
            Some(Failure { alarm, .. }) if has_barriers => {
                b.when(kernel.lane.eq(0), || alarm.first().set(has_failed()));
                b.barrier(Fence::Shared);
                alarm.first().get()
            }
            _ => has_failed(),
        };
        b.when(stop, || b.ret(&[]));
    }

    fn report_failure(&self) {
        let Some(failure) = &self.kernel().failure else { return };
        let check = failure.check.get();
        self.b.when(check.gt(0), || self.claim_status(check, failure.values.take().into_iter().map(Cell::get)));
    }

    fn claim_status(&self, check: Val<'b>, values: impl Iterator<Item = Val<'b>>) {
        let OpenKernel { status, earlier_checks, .. } = *self.kernel();
        let claimed = status.elements(Prim::I32).first().compare_exchange(0, earlier_checks + check, Order::Relaxed);
        self.b.when(claimed.eq(0), || {
            (1..).zip(values).for_each(|(word, value)| status.elements(Prim::U64).at(self.int(word)).set(value));
        });
    }

    pub fn fail_in_kernel(&self, message: &Message<Val<'b>>) {
        let (b, kernel) = (self.b, self.kernel());
        kernel.checks.borrow_mut().push(Check { message: message.map(|value| value.prim()), origin: b.origin() });
        let check = b.number(Prim::I32, kernel.checks.borrow().len());
        let values = message.0.iter().filter_map(|part| if let Part::Value(value) = part { Some(value) } else { None });
        let words = values.map(|value| value.bits().to(Prim::U64));
        let Some(failure) = &kernel.failure else {
            self.claim_status(check, words);
            return b.ret(&[]);
        };
        let mut cells = failure.values.borrow_mut();
        for (position, word) in words.enumerate() {
            if position == cells.len() {
                cells.push(b.empty_cell(Prim::U64).named("culprit"));
            }
            cells[position].set(word);
        }
        failure.check.set(check);
        b.leave();
    }

    /// Runs the statements and then `finish`, unless the thread has failed before or fails in between.
    pub fn attempt(&self, stms: &[StmId], finish: impl FnOnce()) {
        let b = self.b;
        let run = || {
            self.statements(stms);
            finish();
        };
        let Some(failure) = &self.kernel().failure else { return run() };
        b.when(failure.check.get().eq(0), || {
            if !stms.iter().any(|&id| self.can_fail_at(&self.f[id])) {
                return run();
            }
            b.repeat(|| {
                run();
                b.leave();
            });
        });
    }

    /// Builds one of the program's loops. A check inside it leaves only that, so the failure is passed on.
    pub fn failing_loop(&self, build: impl FnOnce()) {
        let failure = (self.runner != Runner::Host).then(|| self.kernel().failure.as_ref()).flatten();
        let Some(failure) = failure else { return build() };
        let before = self.kernel().checks.borrow().len();
        build();
        if self.kernel().checks.borrow().len() > before {
            self.b.leave_if(failure.check.get().ne(0));
        }
    }

    /// Builds code that the threads of a block run apart, and a barrier. If one of them fails, all leave the attempt.
    pub fn fail_together(&self, fence: Fence, build: impl FnOnce()) {
        let (b, kernel) = (self.b, self.kernel());
        let checks = || kernel.checks.borrow().len();
        let before = checks();
        build();
        let Some(Failure { check, alarm, .. }) = kernel.failure.as_ref().filter(|_| checks() > before) else {
            return b.barrier(fence);
        };
        let own = check.get();
        b.when(own.ne(0), || alarm.first().set(true));
        b.barrier(fence);
        kernel.has_unsynchronised_reads.set(true);
        b.when(alarm.first().get(), || {
            check.set(own.ne(0).select(own, -1));
            b.leave();
        });
    }

    pub fn can_fail(&self, body: &'b Body) -> bool {
        self.f.stms_of(body).any(|stm| self.can_fail_at(stm))
    }

    fn can_fail_at(&self, stm: &'b Stm) -> bool {
        lens_ir::deep(|| match &stm.op {
            Op::Assert(..) => true,
            Op::Call(call) => {
                let callee = self.inside(call.function);
                callee.can_fail(&callee.f.body)
            }
            op => op.regions().iter().any(|region| self.can_fail(region.body)),
        })
    }
}
