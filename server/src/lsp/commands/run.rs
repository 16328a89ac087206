//! Runs an entry point: when the user asks, and after each valid edit while it is *live*.

use std::sync::Arc;
use std::time::Duration;

use lens_ide::{Database, Entry, FailureReport, Fault, Trial, profile, program_diagnostics};
use lens_semantics::File;
use tower_lsp::lsp_types::MessageType;

use super::task::{Source, Task};
use super::{Arguments, input};
use crate::engine::Settings;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};
use crate::worker::Job;

/// How long a superseded run may go on. Killing it costs the worker's warm pipelines, so a short one is left to finish.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Asked,
    /// Such a run stays quiet, and skips the slow check against the interpreter.
    Live,
}

pub(super) async fn run(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let entry = input::apply(server, &arguments).await?;
    start(server, entry, Cause::Asked).await
}

pub(super) async fn cancel(server: &Server, arguments: Arguments) -> Answer<()> {
    let entry = server.entry(&arguments).await?;
    if let Some(running) = server.state().running.get_mut(&entry) {
        running.is_superseded = false;
        running.cancel();
    }
    Ok(())
}

pub(super) async fn toggle_live(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let entry = input::apply(server, &arguments).await?;
    server.update(|workbench| workbench.bench_mut(&entry).is_live ^= true);
    run_if_live(server, entry).await
}

pub(super) async fn run_if_live(server: &Server, entry: Entry) -> Answer<()> {
    let is_live = server.state().current.workbench.bench(&entry).is_live;
    if is_live { start(server, entry, Cause::Live).await } else { Ok(()) }
}

impl Server {
    pub(in crate::lsp) fn run_live_entries(&self, edited: Vec<File>) {
        if !self.state().current.workbench.has_live_entries() {
            return;
        }
        let (server, due) = (self.clone(), self.read(edited, due_entries));
        tokio::spawn(async move {
            let runs = due.await.into_iter().flatten().map(|entry| run_if_live(&server, entry));
            futures::future::join_all(runs).await
        });
    }
}

fn due_entries(Snapshot { db, workbench, .. }: &Snapshot, edited: Vec<File>) -> Result<Vec<Entry>, FailureReport> {
    let is_due = |entry: &Entry| {
        workbench.bench(entry).is_live && workbench.fresh_trial(db, entry).is_none() && !has_errors(db, entry.file)
    };
    Ok(edited.into_iter().flat_map(|file| workbench.entries_over(db, file)).filter(is_due).collect())
}

fn has_errors(db: &Database, root: File) -> bool {
    program_diagnostics(db, root).iter().any(|diagnostic| diagnostic.is_error())
}

async fn start(server: &Server, entry: Entry, mut cause: Cause) -> Answer<()> {
    while let Some(mut task) = Task::claim(server, &entry) {
        if cause == Cause::Asked {
            task.announce(format!("Running {}", entry.name)).await;
        }
        let outcome = run_once(server, &task, &entry, cause).await;
        if !task.finish().await {
            return outcome;
        }
        cause = Cause::Live;
    }
    let superseded = server.state().running.get_mut(&entry).map(|running| {
        running.is_superseded = true;
        running.clone()
    });
    tokio::time::sleep(GRACE).await;
    superseded.inspect(|running| running.cancel());
    Ok(())
}

async fn run_once(server: &Server, task: &Task, entry: &Entry, cause: Cause) -> Answer<()> {
    let mut job = server.read_newest(entry.clone(), |snapshot, entry| job(snapshot, &entry)).await?;
    let mut is_recorded = false;
    let mut record = |trial: Trial| {
        server.update(|workbench| match std::mem::replace(&mut is_recorded, true) {
            true => workbench.bench_mut(entry).last = Some(Arc::new(trial)),
            false => workbench.bench_mut(entry).record(trial),
        });
    };
    job.consults_interpreter = cause == Cause::Asked;
    let Some(trial) = task.run(job, &Source::Newest, Duration::MAX, &mut record).await else {
        return Ok(());
    };
    // An edit has broken the text since the run was due, and the last figures stay until it is mended.
    let is_broken = |snapshot: &Snapshot, file| Ok(has_errors(&snapshot.db, file));
    if cause == Cause::Live && trial.outcome.is_err() && server.read_newest(entry.file, is_broken).await? {
        return Ok(());
    }
    record(trial);
    if cause == Cause::Asked && !server.options().client.has_lenses {
        let headline =
            |snapshot: &Snapshot, entry| Ok(profile::headline(&snapshot.db, snapshot.workbench.bench(&entry)));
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
