//! When to give up on a run: at its time limit, or when the user cancels it. Compiling counts as part of the run.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lens_ide::{Database, FailureReport, Fault};
use salsa::{Cancelled, Database as _};

/// How soon a deadline that has passed is noticed.
pub(super) const POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Deadline {
    start: Instant,
    limit: Duration,
    is_cancelled: Arc<AtomicBool>,
}

pub fn overdue(limit: Duration) -> FailureReport {
    Fault::Environment.because(format_args!("stopped at the time limit of {} s", limit.as_secs()))
}

impl Deadline {
    pub fn after(limit: Duration) -> Deadline {
        Deadline { start: Instant::now(), limit, is_cancelled: Arc::default() }
    }

    pub fn or_when(self, is_cancelled: Arc<AtomicBool>) -> Deadline {
        Deadline { is_cancelled, ..self }
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// The time limit, if that is what the failure reports.
    pub(super) fn limit_behind(&self, failure: &FailureReport) -> Option<Duration> {
        failure.message.starts_with(&overdue(self.limit).message).then_some(self.limit)
    }

    pub(super) fn check(&self) -> Result<(), FailureReport> {
        if self.is_cancelled() {
            Err(Fault::Environment.because("the run was cancelled"))
        } else if self.start.elapsed() > self.limit {
            Err(overdue(self.limit))
        } else {
            Ok(())
        }
    }

    /// Cancels the work's queries when the deadline passes. A cancellation by an edit goes on unwinding.
    pub(super) fn enforce<T>(&self, db: &Database, work: impl FnOnce(&Database) -> T) -> Result<T, FailureReport> {
        self.check()?;
        // Each snapshot has a token of its own, so this leaves the caller's alone.
        let db = db.clone();
        let token = db.cancellation_token();
        let (working, ended) = mpsc::channel::<()>();
        let deadline = self.clone();
        std::thread::spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if deadline.check().is_err() {
                    token.cancel();
                }
            }
        });
        let answer = Cancelled::catch(AssertUnwindSafe(|| work(&db)));
        drop(working);
        answer.or_else(|cancelled| {
            self.check()?;
            resume_unwind(Box::new(cancelled))
        })
    }
}
