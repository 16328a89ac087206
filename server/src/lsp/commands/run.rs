//! Runs an entry point: when the user asks, and after each valid edit while it is *live*.

use std::time::Duration;

use itertools::Itertools;
use lens_ide::{Database, Entry, FailureReport, Fault, Trial, profile, program_diagnostics};
use lens_semantics::File;
use tower_lsp::lsp_types::MessageType;

use super::task::Task;
use super::{Arguments, input, values};
use crate::engine::Settings;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};
use crate::worker::Job;

/// How long a superseded run may go on. Killing it costs the worker's warm pipelines, so a short one is left to finish.
const GRACE: Duration = Duration::from_secs(2);

/// Of two causes, the greater counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// Such a run stays quiet, and skips the slow check against the interpreter.
    Live,
    Asked,
    /// The user has asked for a checked run.
    Checked,
}

pub(super) async fn run(server: &Server, arguments: Arguments, cause: Cause) -> Answer<()> {
    server.require_trust()?;
    let entry = input::apply(server, &arguments).await?;
    start(server, entry, cause).await
}

/// The entry point need not exist any more.
pub(super) fn cancel(server: &Server, arguments: &Arguments) {
    let file = server.state().current.file(&arguments.uri);
    server.cancel_where(|(owner, name), _| *owner == file && *name == arguments.entry);
}

pub(super) async fn toggle_live(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let entry = input::apply(server, &arguments).await?;
    server.set_up(&entry, |setup| setup.is_live ^= true);
    start(server, entry, Cause::Live).await
}

impl Server {
    /// Runs those over the changed files whose results are out of date.
    pub(in crate::lsp) fn run_live_entries(&self, changed: Vec<File>) {
        if !self.state().current.workbench.benches().any(|(_, bench)| bench.setup.is_live) {
            return;
        }
        self.state().changed.extend(changed);
        let changed = Vec::from_iter(self.state().changed.iter().copied());
        let server = self.clone();
        let due = self.read(changed.clone(), due_entries);
        tokio::spawn(async move {
            // An edit that interrupts this takes over its files, so a burst of edits starts one run.
            let Ok(due) = due.await else { return };
            server.state().changed.retain(|file| !changed.contains(file));
            let runs = due.into_iter().map(|entry| start(&server, entry, Cause::Live));
            futures::future::join_all(runs).await;
        });
    }

    /// Cancels the tasks that have lost their lens, and with it the way to cancel them: those of entry points that are
    /// renamed or deleted.
    pub(in crate::lsp) fn cancel_orphans(&self) {
        let keys = Vec::from_iter(self.state().running.keys().cloned());
        if keys.is_empty() {
            return;
        }
        let server = self.clone();
        tokio::spawn(async move {
            let orphans = server.read_newest(keys, |Snapshot { db, .. }, mut keys| {
                keys.retain(|(file, name)| Entry::named(db, *file, name).is_err());
                Ok(keys)
            });
            let orphans = orphans.await.unwrap_or_default();
            server.cancel_where(|key, _| orphans.contains(key));
        });
    }

    /// Cancels the tasks whose lenses are in no open file.
    pub(in crate::lsp) fn cancel_unseen(&self) {
        let workbench = self.state().current.workbench.clone();
        self.cancel_where(|(root, name), _| !workbench.shows(*root, name));
    }

    /// Stops each task that is on a device which is no longer wanted. A live entry point starts again.
    pub(in crate::lsp) fn restart_tasks(&self) {
        for running in self.state().running.values_mut() {
            running.queue(Cause::Live);
            running.stop();
        }
    }

    /// A task could not be cancelled without its lens.
    pub(super) fn require_open(&self, entry: &Entry) -> Result<(), FailureReport> {
        let refusal = || Fault::Environment.because(format_args!("`{}` runs only while its file is open", entry.name));
        self.state().current.workbench.shows(entry.file, &entry.name).then_some(()).ok_or_else(refusal)
    }

    fn runs_live(&self, entry: &Entry) -> bool {
        let is_live = self.state().current.workbench.bench(entry).setup.is_live;
        is_live && self.require_trust().is_ok() && self.require_open(entry).is_ok()
    }
}

fn due_entries(Snapshot { db, workbench, .. }: &Snapshot, changed: Vec<File>) -> Result<Vec<Entry>, FailureReport> {
    let is_due = |entry: &Entry| {
        let bench = workbench.bench(entry);
        // An undo makes the last trial current again, but not the run that is about to replace it.
        let is_outdated = bench.activity.is_some() || workbench.fresh_trial(db, entry).is_none();
        bench.setup.is_live && is_outdated && !has_errors(db, entry.file)
    };
    Ok(changed.into_iter().flat_map(|file| workbench.entries_over(db, file)).unique().filter(is_due).collect())
}

fn has_errors(db: &Database, root: File) -> bool {
    program_diagnostics(db, root).iter().any(|diagnostic| diagnostic.is_error())
}

/// For the cause [`Cause::Live`], it does nothing unless the entry point is live.
pub(super) async fn start(server: &Server, entry: Entry, mut cause: Cause) -> Answer<()> {
    loop {
        if cause == Cause::Live && !server.runs_live(&entry) {
            return Ok(());
        }
        server.require_open(&entry)?;
        let Some(mut task) = Task::claim(server, &entry) else { break };
        if cause != Cause::Live {
            task.announce(format!("Running {}", entry.name)).await;
        }
        let outcome = run_once(server, &task, &entry, cause).await;
        let Some(successor) = task.finish().await else { return outcome };
        cause = successor;
    }
    let superseded = server.state().running.get_mut(&entry.key()).map(|running| {
        running.queue(cause);
        running.clone()
    });
    tokio::time::sleep(GRACE).await;
    if let Some(running) = superseded {
        running.stop();
    }
    Ok(())
}

async fn run_once(server: &Server, task: &Task, entry: &Entry, cause: Cause) -> Answer<()> {
    let mut job = server.read_newest(entry.clone(), |snapshot, entry| job(snapshot, &entry)).await?;
    let mut is_recorded = false;
    let mut record = |trial: Trial| {
        server.forget_values(entry);
        server.update(|workbench| match std::mem::replace(&mut is_recorded, true) {
            true => workbench.bench_mut(entry).revise(trial),
            false => workbench.bench_mut(entry).record(trial),
        });
    };
    job.consults_interpreter = cause == Cause::Asked;
    if cause == Cause::Checked {
        job.settings.is_checked = true;
        job.settings.profile_until = None;
    }
    let Some(trial) = task.run(job, &mut record).await else {
        server.update(|workbench| workbench.bench_mut(entry).was_cancelled = true);
        return Ok(());
    };
    // An edit has broken the text since the run was due, and the last figures stay until it is mended.
    let is_broken = |Snapshot { db, .. }: &Snapshot, entry: Entry| {
        Ok(has_errors(db, entry.file) || Entry::named(db, entry.file, &entry.name).is_err())
    };
    if cause == Cause::Live && trial.outcome.is_err() && server.read_newest(entry.clone(), is_broken).await? {
        return Ok(());
    }
    record(trial.clone());
    if cause == Cause::Asked
        && let Some(detailed) = values::after_run(server, task, entry, trial).await?
    {
        record(detailed);
    }
    if cause != Cause::Live && !server.options().client.has_lenses {
        let headline = |Snapshot { db, workbench, .. }: &Snapshot, entry| {
            Ok(workbench.last_run(db, &workbench.explained(&entry)).map(|last| profile::headline(&last)))
        };
        let headline = server.read_newest(entry.clone(), headline).await?.unwrap_or_default();
        server.client.show_message(MessageType::INFO, format!("{}: {headline}", entry.name)).await;
    }
    Ok(())
}

/// A profiled run of the entry point's newest text on its selected input.
pub(super) fn job(Snapshot { db, workbench, options, .. }: &Snapshot, entry: &Entry) -> Result<Job, FailureReport> {
    let input = workbench.input(db, entry).ok_or_else(|| {
        Fault::Environment
            .because(format_args!("`{}` has no input: give it a test case in a `-- ==` block", entry.name))
    })?;
    Ok(Job::new(db, entry, input, Settings::profiling(options.device())))
}
