//! `futharkLens/explore`: what the explorer page shows of the document's newest version.
//! `futharkLens/earlierStage`: one stage of a version that the page has kept.

use std::sync::Arc;

use lens_ide::{Entry, Exploration, FailureReport, Fault, ForeignStage, SourceTable, Stage, StageText, Target, Texts};
use lens_reference::Sources;
use lens_semantics::has_errors;
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::Url;

use crate::explorer::{REFERENCE_STAGE, reference_stage};
use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

#[derive(Clone, Deserialize)]
pub struct Params {
    uri: Url,
    /// The first entry point stands in for one that is missing, unless an error may have hidden it.
    entry: Option<String>,
    /// The names of those to give the text of.
    stages: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Earlier {
    /// The entry point's own file comes first.
    texts: Texts,
    entry: String,
    target: Target,
    stage: Stage,
}

#[derive(Serialize)]
pub struct Page {
    entries: Vec<String>,
    stages: Vec<String>,
    exploration: Exploration,
}

/// What the reference compiler has made of a program.
#[derive(Clone)]
pub struct Listed {
    subject: (Target, Sources),
    stage: Arc<ForeignStage>,
}

pub async fn answer(server: &Server, params: Params) -> Answer<Page> {
    let offers_reference = server.options().has_reference();
    let wants_reference = offers_reference && params.stages.iter().any(|stage| stage == REFERENCE_STAGE);
    let listed = if wants_reference { ask_reference(server, &params).await? } else { None };
    server.read_newest((params, listed, offers_reference), page).await
}

pub fn earlier(snapshot: &Snapshot, params: Earlier) -> Result<StageText, FailureReport> {
    lens_ide::earlier_stage(&snapshot.db, &params.texts, (&params.entry, params.target), params.stage)
}

/// The turn goes with the process, which outlives a cancelled request. Those that are cancelled while they wait start none.
async fn ask_reference(server: &Server, params: &Params) -> Answer<Option<Listed>> {
    let mut turn = server.asking_reference.clone().lock_owned().await;
    let program = |snapshot: &Snapshot, params: Params| Ok(subject(snapshot, &wanted_entry(snapshot, &params)?));
    let Some(subject) = server.read_newest(params.clone(), program).await? else { return Ok(None) };
    let options = server.options();
    let list = move || {
        if turn.as_ref().is_none_or(|last| last.subject != subject || last.stage.listing.is_err()) {
            let stage = Arc::new(reference_stage(options.futhark.as_ref(), &subject.1, subject.0));
            *turn = Some(Listed { subject, stage });
        }
        turn.clone()
    };
    Ok(tokio::task::spawn_blocking(list).await.ok().flatten())
}

/// Nothing, while the entry point has errors.
fn subject(snapshot: &Snapshot, entry: &Entry) -> Option<(Target, Sources)> {
    entry.signature(&snapshot.db).is_ok().then(|| (entry.target(), SourceTable::new(&snapshot.db, entry).sources))
}

fn wanted_entry(snapshot: &Snapshot, params: &Params) -> Result<Entry, FailureReport> {
    let db = &snapshot.db;
    let file = snapshot.file(&params.uri);
    let entries = Entry::all(db, file);
    let entry = match entries.iter().find(|entry| params.entry.as_deref() == Some(&entry.name)) {
        None if has_errors(db, file) && (params.entry.is_some() || entries.is_empty()) => {
            return Err(Fault::Program.because("the program has errors"));
        }
        named => named.or(entries.first()),
    };
    Ok(snapshot.workbench.explained(entry.ok_or_else(|| Fault::Environment.because("this file has no entry point"))?))
}

fn page(
    snapshot: &Snapshot,
    (params, listed, offers_reference): (Params, Option<Listed>, bool),
) -> Result<Page, FailureReport> {
    let entries = Entry::all(&snapshot.db, snapshot.file(&params.uri));
    let entry = &wanted_entry(snapshot, &params)?;
    // The text or the target may have changed in the meantime, and then the editor asks again.
    let listed = listed.filter(|listed| subject(snapshot, entry).as_ref() == Some(&listed.subject));
    let existing = Stage::all().filter(|stage| stage.exists_on(entry.target())).collect::<Vec<_>>();
    let wanted =
        existing.iter().copied().filter(|stage| params.stages.contains(&stage.to_string())).collect::<Vec<_>>();
    let reference = listed.as_ref().map(|listed| &*listed.stage);
    Ok(Page {
        entries: entries.iter().map(|entry| entry.name.to_string()).collect(),
        stages: existing
            .into_iter()
            .map(String::from)
            .chain(offers_reference.then(|| REFERENCE_STAGE.into()))
            .collect(),
        exploration: lens_ide::explore(&snapshot.db, &snapshot.workbench, entry, &wanted, reference),
    })
}
