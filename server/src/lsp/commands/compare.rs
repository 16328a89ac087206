//! Compares changes to a program, shows the table, and offers to write the winner. Or compares with the reference compiler.

use std::sync::Arc;

use lens_ide::{Baseline, Comparison, Entry, FailureReport, Fault, Subject, Variant, VersionChoice, findings};
use lens_semantics::Span;

use super::task::Task;
use super::{Arguments, run};
use crate::compare::Comparer;
use crate::lsp::pages::Report;
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};
use crate::worker::Job;

/// Finds the variants to try, given the location in the command's arguments.
type Chooser = fn(&Snapshot, &Entry, Option<Span>) -> Result<Vec<Variant>, FailureReport>;

pub(super) async fn changes(server: &Server, arguments: Arguments, choose: Chooser) -> Answer<()> {
    server.require_trust()?;
    let prepare = move |snapshot: &Snapshot, arguments: Arguments| {
        let (baseline, job) = as_written(snapshot, &arguments)?;
        let variants = choose(snapshot, &baseline.entry, arguments.at.map(|at| snapshot.span(&at.uri, at.range)))?;
        Ok((baseline, job, variants))
    };
    let (baseline, job, variants) = server.read(arguments, prepare).await?;
    let witness = server.options().confirm_on;
    let compare = move |comparer: Comparer| comparer.compare(variants, &[witness]);
    let Some(comparison) = as_task(server, &baseline, job, compare).await? else { return Ok(()) };
    let report = Report::Versions(Arc::new((comparison.written.clone(), comparison.report())));
    server.show_report(baseline.entry.clone(), report).await?;
    offer_winner(server, baseline, &comparison).await
}

pub(super) async fn with_reference(server: &Server, arguments: Arguments) -> Answer<()> {
    server.require_trust()?;
    let (baseline, job) = server.read_newest(arguments, |snapshot, arguments| as_written(snapshot, &arguments)).await?;
    let witness = server.options().confirm_on;
    let compare = move |comparer: Comparer| comparer.against_reference(witness);
    let Some(report) = as_task(server, &baseline, job, compare).await? else { return Ok(()) };
    server.show_report(baseline.entry.clone(), Report::Reference(Arc::new(report))).await
}

fn as_written(snapshot: &Snapshot, arguments: &Arguments) -> Result<(Arc<Baseline>, Job), FailureReport> {
    let entry = snapshot.entry(arguments)?;
    Ok((Arc::new(Baseline::new(&snapshot.db, &snapshot.workbench, &entry)), run::job(snapshot, &entry)?))
}

/// Those of the operation at the location, if there is one, and then what is suggested for the whole entry point.
pub(super) fn versions(snapshot: &Snapshot, entry: &Entry, at: Option<Span>) -> Result<Vec<Variant>, FailureReport> {
    let Snapshot { db, workbench, .. } = snapshot;
    let mut variants = Vec::new();
    if let Some(at) = at {
        let subject = Subject::at(db, at.file, at.range.start());
        let choice = subject.and_then(|subject| VersionChoice::of(db, workbench, entry, &subject));
        let nothing = || Fault::Environment.because("there is no parallel operation to compare versions of");
        variants = choice.ok_or_else(nothing)?.variants(db, false);
    }
    variants.extend(Variant::suggested(db, workbench, entry));
    let nothing = || Fault::Environment.because(format_args!("`{}` has no fix and no `#[param]` to try", entry.name));
    Some(variants).filter(|variants| !variants.is_empty()).ok_or_else(nothing)
}

/// Of the finding at the location.
pub(super) fn fix(snapshot: &Snapshot, entry: &Entry, at: Option<Span>) -> Result<Vec<Variant>, FailureReport> {
    let Snapshot { db, workbench, .. } = snapshot;
    let here = findings(db, workbench, entry).into_iter().filter(|finding| Some(finding.span) == at);
    let variants: Vec<_> = here.filter_map(|finding| Variant::of_fix(db, finding)).collect();
    let nothing = || Fault::Environment.because("there is no finding with a fix here");
    Some(variants).filter(|variants| !variants.is_empty()).ok_or_else(nothing)
}

/// Gives nothing if it is cancelled, or a run takes its place.
async fn as_task<T: Send + 'static>(
    server: &Server,
    baseline: &Arc<Baseline>,
    job: Job,
    compare: impl FnOnce(Comparer) -> Result<T, FailureReport> + Send + 'static,
) -> Answer<Option<T>> {
    let entry = &baseline.entry;
    server.require_open(entry)?;
    let busy = || Fault::Environment.because(format_args!("`{}` is already running", entry.name));
    let mut task = Task::claim(server, entry).ok_or_else(busy)?;
    task.announce(format!("Comparing in {}", entry.name)).await;
    let outcome = task.compare(baseline.clone(), job, compare).await;
    match task.finish().await {
        Some(successor) => run::start(server, entry.clone(), successor).await.map(|()| None),
        None => Ok(outcome.transpose()?),
    }
}

/// The user may have gone on editing, both during the comparison and while the offer stood.
async fn offer_winner(server: &Server, baseline: Arc<Baseline>, comparison: &Comparison) -> Answer<()> {
    let winner = comparison.winner().map(|winner| winner.variant.clone());
    let Some(winner) = winner.filter(|it| !it.edits.is_empty() && server.options().client.applies_edits) else {
        return Ok(());
    };
    let label = format!("Write {}", winner.label.replace('`', ""));
    if server.choose(comparison.summary().replace('`', ""), vec![label.clone()]).await.is_none() {
        return Ok(());
    }
    let edit = server.read_newest((winner, baseline), |snapshot, (winner, baseline)| {
        let why = "It was not written, because its line has changed since it was measured. Compare again.";
        let edits = winner.edits_now(&snapshot.db, &baseline).ok_or_else(|| Fault::Environment.because(why))?;
        Ok(snapshot.workspace_edit(snapshot.db.file(&winner.file), &edits))
    });
    match server.apply_edit(label, edit.await?).await {
        true => Ok(()),
        false => Err(Fault::Environment.because("It was not written, because the editor refused the edit.").into()),
    }
}
