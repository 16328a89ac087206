//! An entry point's turn on the worker, which the user can watch and cancel.

use std::collections::hash_map;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lens_ide::values::Observation;
use lens_ide::{Baseline, DeviceInfo, Entry, EntryKey, FailureReport, Fault, Trial, contain_panic};
use tokio::sync::{Notify, OwnedMutexGuard, mpsc};
use tokio::task::spawn_blocking;
use tower_lsp::lsp_types::{ProgressToken, WorkDoneProgressCancelParams};

use super::indicator::Indicator;
use super::run::Cause;
use crate::compare::Comparer;
use crate::lsp::Server;
use crate::worker::{Deadline, Encoded, Inquiry, Job, Progress, Worker};

/// What the rest of the server knows of a [`Task`].
#[derive(Clone)]
pub struct Running {
    token: ProgressToken,
    is_cancelled: Arc<AtomicBool>,
    /// Wakes a task that waits for its turn.
    cancellation: Arc<Notify>,
    /// Why another run is due as soon as it ends, if one is.
    successor: Option<Cause>,
}

/// An entry point has at most one at a time.
pub struct Task {
    server: Server,
    entry: Entry,
    running: Running,
    indicator: Indicator,
}

impl Running {
    /// Makes another run due when this ends.
    pub(super) fn queue(&mut self, cause: Cause) {
        self.successor = self.successor.max(Some(cause));
    }

    /// Leaves any successor to start.
    pub(super) fn stop(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.cancellation.notify_one();
    }
}

impl Server {
    pub(in crate::lsp) async fn cancel_progress(&self, params: WorkDoneProgressCancelParams) {
        self.cancel_where(|_, running| running.token == params.token);
        if let Some(is_cancelled) = self.state().evaluations.get(&params.token) {
            is_cancelled.store(true, Ordering::Relaxed);
        }
    }

    /// Stops the tasks for good: no run follows them.
    pub(in crate::lsp) fn cancel_where(&self, is_unwanted: impl Fn(&EntryKey, &Running) -> bool) {
        for (key, running) in &mut self.state().running {
            if is_unwanted(key, running) {
                running.successor = None;
                running.stop();
            }
        }
    }

    pub(super) fn require_trust(&self) -> Result<(), FailureReport> {
        let refusal = || Fault::Environment.because("Programs run only in a trusted workspace.");
        self.options().trusted.then_some(()).ok_or_else(refusal)
    }
}

impl Task {
    /// Gives nothing if the entry point has a task already.
    pub(super) fn claim(server: &Server, entry: &Entry) -> Option<Task> {
        let indicator = Indicator::new(server);
        let token = indicator.token.clone();
        let running = Running { token, is_cancelled: Arc::default(), cancellation: Arc::default(), successor: None };
        let mut state = server.state();
        let hash_map::Entry::Vacant(slot) = state.running.entry(entry.key()) else { return None };
        slot.insert(running.clone());
        Some(Task { server: server.clone(), entry: entry.clone(), running, indicator })
    }

    /// Shows the task in the editor's own progress indicator, as well as on the lens.
    pub async fn announce(&mut self, title: String) {
        self.indicator.begin(title).await;
    }

    /// Gives nothing if it is cancelled while it waits.
    async fn turn(&self) -> Option<OwnedMutexGuard<Worker>> {
        self.show("waiting").await;
        let turn = async {
            self.server.find_device().await;
            self.server.worker.clone().lock_owned().await
        };
        tokio::select! {
            biased;
            () = self.running.cancellation.notified() => None,
            worker = turn => Some(worker),
        }
    }

    /// Gives nothing if it is cancelled.
    pub async fn compare<T: Send + 'static>(
        &self,
        baseline: Arc<Baseline>,
        job: Job,
        compare: impl FnOnce(Comparer) -> Result<T, FailureReport> + Send + 'static,
    ) -> Option<Result<T, FailureReport>> {
        let mut worker = self.turn().await?;
        let (sender, mut steps) = mpsc::unbounded_channel();
        let limit = self.server.options().time_limit();
        let is_cancelled = self.running.is_cancelled.clone();
        let outcome = spawn_blocking(move || {
            let show = &|step: &str| _ = sender.send(step.to_owned());
            contain_panic(|| {
                compare(Comparer { baseline: &baseline, job, worker: &mut worker, limit, is_cancelled, show })
            })
        });
        while let Some(step) = steps.recv().await {
            self.show(&step).await;
        }
        outcome.await.ok().filter(|_| !self.is_cancelled())
    }

    /// Gives nothing if it is cancelled.
    pub async fn inquire(&self, inquiry: Inquiry) -> Option<Result<Observation, FailureReport>> {
        let mut worker = self.turn().await?;
        let deadline = self.deadline();
        self.show("observing").await;
        let outcome = spawn_blocking(move || worker.inquire(inquiry, &deadline)).await;
        outcome.ok().filter(|_| !self.is_cancelled())
    }

    fn is_cancelled(&self) -> bool {
        self.running.is_cancelled.load(Ordering::Relaxed)
    }

    fn deadline(&self) -> Deadline {
        let limit = self.server.options().time_limit();
        Deadline::after(limit).or_when(self.running.is_cancelled.clone())
    }

    /// Runs the editor's newest text. Gives nothing if it is cancelled before it is measured. `measured` hears of each
    /// trial before the last.
    pub async fn run(&self, job: Job, mut measured: impl FnMut(Trial)) -> Option<Trial> {
        let mut worker = self.turn().await?;
        let deadline = self.deadline();

        self.show("compiling").await;
        let opening = spawn_blocking(move || (worker.open_for(&job, &deadline), worker, job, deadline));
        let (device, mut worker, job, deadline) = opening.await.ok()?;
        let (job, compiled) = match device {
            Ok(device) => self.compile(job, device, deadline.clone()).await?,
            Err(failure) => (job, Err(failure)),
        };

        let (sender, mut progress) = mpsc::unbounded_channel();
        let trial = spawn_blocking(move || match compiled {
            Ok(compiled) => worker.run(job, &compiled, &deadline, |step| _ = sender.send(step)),
            Err(failure) => job.failed(failure, &deadline),
        });
        while let Some(step) = progress.recv().await {
            match step {
                Progress::Running => self.show("running").await,
                Progress::Measured { trial, next } => {
                    measured(*trial);
                    self.show(&next).await;
                }
            }
        }
        trial.await.ok().filter(|trial| trial.outcome.is_ok() || !self.is_cancelled())
    }

    /// An edit cancels it, and it starts again. No snapshot outlives this, so an edit never waits for the run.
    async fn compile(
        &self,
        job: Job,
        device: DeviceInfo,
        deadline: Deadline,
    ) -> Option<(Job, Result<Encoded, FailureReport>)> {
        let compiling = self.server.read_newest((job, device, deadline), |snapshot, (mut job, device, deadline)| {
            let compiled = contain_panic(|| job.compile(&snapshot.db, &device, &deadline));
            Ok((job, compiled))
        });
        compiling.await.ok()
    }

    /// Gives its [successor](Running::successor).
    pub(super) async fn finish(self) -> Option<Cause> {
        self.indicator.end().await;
        self.set_activity(None);
        self.server.state().running.remove(&self.entry.key())?.successor
    }

    async fn show(&self, activity: &str) {
        self.set_activity(Some(activity));
        self.indicator.report(activity).await;
    }

    fn set_activity(&self, activity: Option<&str>) {
        Arc::make_mut(&mut self.server.state().current.workbench).bench_mut(&self.entry).activity =
            activity.map(str::to_owned);
        self.server.refresh_lenses();
    }
}
