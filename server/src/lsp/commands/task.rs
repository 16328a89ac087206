//! An entry point's turn on the worker, which the user can watch and cancel.

use std::collections::hash_map;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use lens_ide::{DeviceInfo, Entry, Failure, Fault, Trial};
use tokio::sync::mpsc;
use tower_lsp::lsp_types::notification::Progress as ProgressNotification;
use tower_lsp::lsp_types::request::WorkDoneProgressCreate;
use tower_lsp::lsp_types::{
    ProgressParams, ProgressParamsValue, ProgressToken, WorkDoneProgress, WorkDoneProgressBegin,
    WorkDoneProgressCancelParams, WorkDoneProgressCreateParams, WorkDoneProgressEnd, WorkDoneProgressReport,
};

use crate::lsp::Server;
use crate::worker::{Job, Patience, Progress};

/// What the rest of the server knows of a [`Task`].
#[derive(Clone)]
pub struct Running {
    token: ProgressToken,
    is_cancelled: Arc<AtomicBool>,
    /// Whether the text or the input has changed since it began, so that another run is due.
    pub is_superseded: bool,
}

/// An entry point has at most one at a time.
pub struct Task {
    server: Server,
    entry: Entry,
    running: Running,
    shows_progress: bool,
}

impl Running {
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

impl Server {
    /// Has the worker open the device, unless that has been tried or nothing may run. Tells whether that is news.
    pub(in crate::lsp) async fn find_device(&self) -> bool {
        let is_due = |server: &Server| server.options().trusted && server.state().current.workbench.device.is_none();
        if !is_due(self) {
            return false;
        }
        let (server, choice) = (self.clone(), self.options().device());
        let kind = choice.kind;
        let opening = tokio::spawn(async move {
            let mut worker = server.worker.clone().lock_owned().await;
            if is_due(&server) {
                let opened = tokio::task::spawn_blocking(move || worker.open(choice)).await.ok().and_then(Result::ok);
                // A run will try again, and say what is wrong.
                let missing =
                    || DeviceInfo { name: kind.to_string(), short_name: kind.to_string(), ..Default::default() };
                server.update(|workbench| workbench.device = Some(opened.unwrap_or_else(missing)));
            }
        });
        opening.await.is_ok()
    }

    pub(in crate::lsp) async fn cancel_progress(&self, params: WorkDoneProgressCancelParams) {
        self.state().running.values().filter(|running| running.token == params.token).for_each(Running::cancel);
    }

    pub(super) fn require_trust(&self) -> Result<(), Failure> {
        let refusal = || Fault::Environment.because("Programs run only in a trusted workspace.");
        self.options().trusted.then_some(()).ok_or_else(refusal)
    }
}

impl Task {
    /// Gives nothing if the entry point has a task already.
    pub(super) fn claim(server: &Server, entry: &Entry) -> Option<Task> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let token = ProgressToken::String(format!("futharkLens/run/{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let running = Running { token, is_cancelled: Arc::default(), is_superseded: false };
        let mut state = server.state();
        let hash_map::Entry::Vacant(slot) = state.running.entry(entry.clone()) else { return None };
        slot.insert(running.clone());
        Some(Task { server: server.clone(), entry: entry.clone(), running, shows_progress: false })
    }

    /// Shows the task in the editor's own progress indicator, as well as on the lens.
    pub async fn announce(&mut self, title: String) {
        let create = WorkDoneProgressCreateParams { token: self.running.token.clone() };
        self.shows_progress = self.server.options().client.shows_progress
            && self.server.ask::<WorkDoneProgressCreate>(create).await.is_some();
        let begin = WorkDoneProgressBegin { title, cancellable: Some(true), ..Default::default() };
        self.notify(WorkDoneProgress::Begin(begin)).await;
    }

    /// Gives nothing if it is cancelled before it is measured. `measured` hears of it first if checking it takes long.
    /// The user's time limit holds as well as this one.
    pub async fn run(&self, job: Job, limit: Duration, mut measured: impl FnMut(Trial)) -> Option<Trial> {
        self.show("waiting").await;
        self.server.find_device().await;
        let mut worker = self.server.worker.clone().lock_owned().await;
        let is_cancelled = self.running.is_cancelled.clone();
        let limit = limit.min(Duration::from_secs(self.server.options().time_limit));
        let (sender, mut progress) = mpsc::unbounded_channel();
        let trial = tokio::task::spawn_blocking(move || {
            let patience = Patience { limit, is_cancelled: &is_cancelled };
            (!is_cancelled.load(Ordering::Relaxed)).then(|| worker.run(job, patience, |step| _ = sender.send(step)))
        });
        while let Some(step) = progress.recv().await {
            let activity = match step {
                Progress::Compiling => "compiling",
                Progress::Running => "running",
                Progress::Checking(trial) => {
                    measured(*trial);
                    "checking against the interpreter"
                }
            };
            self.show(activity).await;
        }
        let is_cancelled = || self.running.is_cancelled.load(Ordering::Relaxed);
        trial.await.ok()?.filter(|trial| trial.outcome.is_ok() || !is_cancelled())
    }

    /// Tells whether it was superseded.
    pub async fn finish(self) -> bool {
        self.notify(WorkDoneProgress::End(WorkDoneProgressEnd::default())).await;
        self.set_activity(None);
        self.server.state().running.remove(&self.entry).is_some_and(|running| running.is_superseded)
    }

    async fn show(&self, activity: &'static str) {
        self.set_activity(Some(activity));
        let report = WorkDoneProgressReport { message: Some(activity.to_owned()), ..Default::default() };
        self.notify(WorkDoneProgress::Report(report)).await;
    }

    fn set_activity(&self, activity: Option<&'static str>) {
        Arc::make_mut(&mut self.server.state().current.workbench).bench_mut(&self.entry).activity = activity;
        self.server.refresh_lenses();
    }

    async fn notify(&self, progress: WorkDoneProgress) {
        if self.shows_progress {
            let params =
                ProgressParams { token: self.running.token.clone(), value: ProgressParamsValue::WorkDone(progress) };
            self.server.client.send_notification::<ProgressNotification>(params).await;
        }
    }
}
