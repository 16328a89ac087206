//! `futharkLens/explore`: what the explorer page shows of the document's newest version.

use std::sync::Arc;

use lens_ide::{Entry, Exploration, FailureReport, Fault, ForeignStage, SourceTable, Stage, Target};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::Url;

use crate::explorer::{REFERENCE_STAGE, has_reference, reference_stage};
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

#[derive(Clone, Deserialize)]
pub struct Params {
    uri: Url,
    /// The first entry point stands in for one that is missing.
    entry: Option<String>,
    /// The names of those to give the text of.
    stages: Vec<String>,
}

#[derive(Serialize)]
pub struct Page {
    entries: Vec<String>,
    stages: Vec<String>,
    exploration: Exploration,
}

pub async fn answer(server: &Server, params: Params) -> Answer<Page> {
    let offers_reference = server.options().trusted && has_reference(server.options().futhark.as_ref());
    let mut reference = None;
    if offers_reference && params.stages.iter().any(|stage| stage == REFERENCE_STAGE) {
        let program = |snapshot: &Snapshot, params: Params| {
            let entry = wanted_entry(snapshot, &params)?;
            Ok((entry.target(), SourceTable::new(&snapshot.db, &entry).sources))
        };
        let ((target, sources), options) = (server.read_newest(params.clone(), program).await?, server.options());
        let listing = move || reference_stage(options.futhark.as_ref(), &sources, target);
        let stage = tokio::task::spawn_blocking(listing).await.ok();
        reference = stage.map(|stage| (target, Arc::new(stage)));
    }
    server.read_newest((params, reference, offers_reference), page).await
}

fn wanted_entry(snapshot: &Snapshot, params: &Params) -> Result<Entry, FailureReport> {
    let entries = Entry::all(&snapshot.db, snapshot.file(&params.uri));
    let entry = entries.iter().find(|entry| params.entry.as_deref() == Some(&entry.name)).or(entries.first());
    Ok(snapshot.workbench.explained(entry.ok_or_else(|| Fault::Environment.because("This file has no entry point."))?))
}

fn page(
    snapshot: &Snapshot,
    (params, reference, offers_reference): (Params, Option<(Target, Arc<ForeignStage>)>, bool),
) -> Result<Page, FailureReport> {
    let entries = Entry::all(&snapshot.db, snapshot.file(&params.uri));
    let entry = &wanted_entry(snapshot, &params)?;
    // A run may have changed the target in the meantime, and then the editor asks again.
    let reference = reference.filter(|(target, _)| *target == entry.target()).map(|(_, stage)| stage);
    let stages: Vec<_> = params.stages.iter().filter_map(|stage| stage.parse().ok()).collect();
    Ok(Page {
        entries: entries.iter().map(|entry| entry.name.to_string()).collect(),
        stages: Stage::all().map(String::from).chain(offers_reference.then(|| REFERENCE_STAGE.into())).collect(),
        exploration: lens_ide::explore(&snapshot.db, &snapshot.workbench, entry, &stages, reference.as_deref()),
    })
}
