//! Runs an operation under each attribute that chooses its version, shows the table, and offers to write the winner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lens_ide::{Comparison, FailureReport, Fault, Subject, VersionChoice};
use lens_runtime::profile::Stage;
use tokio::sync::Mutex;
use tower_lsp::lsp_types::WorkspaceEdit;

use super::task::{Source, Task};
use super::{Arguments, run};
use crate::disk;
use crate::lsp::pages::Report;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};
use crate::worker::Job;

/// A variant is stopped once it has taken this many times as long as what is written,
const HOPELESS_SLOWDOWN: u32 = 10;
/// but not before the driver has had this long to compile its kernels.
const SHORTEST_LIMIT: Duration = Duration::from_secs(20);

pub(super) async fn versions(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let (choice, job, mut edits) = server.read(arguments, prepare).await?;
    server.require_open(&choice.entry)?;
    let busy = || Fault::Environment.because(format_args!("`{}` is already running", choice.entry.name));
    let mut task = Task::claim(server, &choice.entry).ok_or_else(busy)?;
    task.announce(format!("Comparing versions in {}", choice.entry.name)).await;
    let comparison = measure(&task, &choice, job).await;
    if let Some(successor) = task.finish().await {
        return run::start(server, choice.entry, successor).await;
    }
    let Some(comparison) = comparison else { return Ok(()) };

    let comparison = Arc::new(comparison);
    server.show_report(choice.entry.clone(), Report::Versions(comparison.clone())).await?;
    if let Some(winner) = comparison.winner().filter(|_| server.options().client.applies_edits) {
        let label = format!("Write {}", choice.variants[winner].attribute);
        if server.choose(comparison.summary().replace('`', ""), vec![label.clone()]).await.is_some() {
            server.apply_edit(label, edits.swap_remove(winner)).await;
        }
    }
    Ok(())
}

/// The choice, a run of the text as it is, and the edit of each variant.
fn prepare(
    snapshot: &Snapshot,
    arguments: Arguments,
) -> Result<(VersionChoice, Job, Vec<WorkspaceEdit>), FailureReport> {
    let Snapshot { db, workbench, .. } = snapshot;
    let nothing = || Fault::Environment.because("there is no parallel operation to compare versions of");
    let at = arguments.at.map(|at| snapshot.span(&at.uri, at.range)).ok_or_else(nothing)?;
    let subject = Subject::at(db, at.file, at.range.start());
    let choice = subject.and_then(|subject| VersionChoice::at(db, workbench, &subject)).ok_or_else(nothing)?;
    let mut job = run::job(snapshot, &choice.entry)?;
    (job.settings.profile_until, job.consults_interpreter) = (Some(Stage::Recording), false);
    let edits = choice.variants.iter().map(|variant| snapshot.workspace_edit(at.file, &variant.edits)).collect();
    Ok((choice, job, edits))
}

/// Gives nothing if it is cancelled.
async fn measure(task: &Task, choice: &VersionChoice, mut job: Job) -> Option<Comparison> {
    // The variants are texts that no editor holds, and all must start from the same one.
    let source = Source::Scratch(Arc::new(Mutex::new(disk::database())));
    let start = Instant::now();
    let mut comparison =
        Comparison { written: task.run(job.clone(), &source, Duration::MAX, drop).await?, variants: Vec::new() };
    let limit = (HOPELESS_SLOWDOWN * start.elapsed()).max(SHORTEST_LIMIT);
    for variant in &choice.variants {
        job.texts = choice.texts(&variant.edits);
        let trial = task.run(job.clone(), &source, limit, drop).await?;
        comparison.variants.push((variant.attribute.clone(), trial));
    }
    Some(comparison)
}
