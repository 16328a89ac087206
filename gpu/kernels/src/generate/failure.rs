//! What happens when a check in a kernel fails.
//!
//! The program's own code runs in *attempts*. A failed check notes its number and its message's values, and leaves the
//! attempt; the thread then skips every later attempt, but still runs the algorithm around them, barriers included. As
//! the kernel ends, the first thread to claim the status block writes its note there. On the CPU nobody waits for a
//! thread that holds no lock, so it does that at once and returns. A callee is one attempt, and returns its note.

use std::cell::{Cell as Counter, RefCell};
use std::rc::Rc;

use lens_ir::{Body, Message, Op, Part, Prim, Stm, StmId};

use super::context::Cx;
use super::launch::OpenKernel;
use crate::code::{Fence, Order};
use crate::host::Check;
use crate::{Builder, Cell, Val};

pub struct FailureNote<'b> {
    /// 0, or the position of the failed check among the kernel's plus 1, or -1 if it was another thread's that failed.
    check: Cell<'b>,
    values: RefCell<Vec<Cell<'b>>>,
    /// How many places that write it have been generated.
    writers: Counter<usize>,
}

impl<'b> FailureNote<'b> {
    pub fn new(b: &'b Builder) -> Rc<FailureNote<'b>> {
        let check = b.cell(b.number(Prim::I32, 0)).named("failure");
        Rc::new(FailureNote { check, values: RefCell::default(), writers: Counter::new(0) })
    }

    /// The check, then the values.
    pub fn read(&self) -> Vec<Val<'b>> {
        std::iter::once(self.check).chain(self.values.borrow().iter().copied()).map(Cell::get).collect()
    }
}

impl<'b> Cx<'b> {
    /// Whether a thread of the current statement's kernels may fail, and has to go on when it does.
    pub fn notes_failures(&self) -> bool {
        let site = self.site_statement();
        let may_fail_under_lock = || match &site.op {
            Op::Soac(soac) => {
                soac.accumulators().filter_map(|it| it.operator.as_ref()).any(|it| self.can_fail(&it.body))
            }
            _ => false,
        };
        (!self.processor().runs_tasks() || may_fail_under_lock()) && self.can_fail_at(site)
    }

    pub fn return_after_failure(&self, has_barriers: bool) {
        let (b, kernel) = (self.b, self.kernel());
        let has_failed = || kernel.status.elements(Prim::I32).first().get().ne(0);
        let stop = match &kernel.alarm {
            // Another block of this launch may set the status at any moment, and this one's threads have to agree.
            Some(alarm) if has_barriers => {
                b.when(kernel.lane.eq(0), || alarm.first().set(has_failed()));
                b.barrier(Fence::Shared);
                alarm.first().get()
            }
            _ => has_failed(),
        };
        b.when(stop, || b.ret(&[]));
    }

    pub fn report_failure(&self) {
        let Some(failure) = &self.failure else { return };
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
        self.fail_with(check, values.map(|value| value.bits().to(Prim::U64)));
    }

    /// Fails as a callee did, if the note that it returned says so.
    pub fn pass_on_failure(&self, note: &[Val<'b>]) {
        let Some((&check, words)) = note.split_first() else { return };
        self.b.when(check.ne(0), || self.fail_with(check, words.iter().copied()));
    }

    fn fail_with(&self, check: Val<'b>, words: impl Iterator<Item = Val<'b>>) {
        let b = self.b;
        let Some(failure) = &self.failure else {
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
        failure.writers.set(failure.writers.get() + 1);
        b.leave();
    }

    /// Runs the statements and then `finish`, unless the thread has failed before or fails in between.
    pub fn attempt(&self, stms: &[StmId], finish: impl FnOnce()) {
        let b = self.b;
        let run = || {
            self.statements(stms);
            finish();
        };
        let Some(failure) = &self.failure else { return run() };
        b.when(failure.check.get().eq(0), || {
            if stms.iter().any(|&id| self.can_fail_at(&self.f[id])) { self.until_failure(run) } else { run() }
        });
    }

    /// Builds code that a failed check leaves.
    pub fn until_failure(&self, build: impl FnOnce()) {
        self.b.repeat(|| {
            build();
            self.b.leave();
        });
    }

    /// Builds code, and gives the note if that code may write it.
    fn watch(&self, build: impl FnOnce()) -> Option<&FailureNote<'b>> {
        let writers = || self.failure.as_ref().map(|failure| failure.writers.get());
        let before = writers();
        build();
        self.failure.as_deref().filter(|_| writers() > before)
    }

    /// Builds one of the program's loops. A check inside it leaves only that, so the failure is passed on.
    pub fn failing_loop(&self, build: impl FnOnce()) {
        if let Some(failure) = self.watch(build) {
            self.b.leave_if(failure.check.get().ne(0));
        }
    }

    /// Builds code that the threads of a block run apart, and a barrier. If one of them fails, all leave the attempt.
    pub fn fail_together(&self, fence: Fence, build: impl FnOnce()) {
        let (b, kernel) = (self.b, self.kernel());
        let Some((FailureNote { check, .. }, alarm)) = self.watch(build).zip(kernel.alarm) else {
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

    pub fn can_fail_at(&self, stm: &'b Stm) -> bool {
        lens_ir::deep(|| match &stm.op {
            Op::Assert(..) => true,
            Op::Call(call) => self.generator.summary(call.function).can_fail,
            op => op.regions().iter().any(|region| self.can_fail(region.body)),
        })
    }
}
