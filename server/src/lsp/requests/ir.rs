//! `futharkLens/ir`: a stage of the document's newest version, with the links to the source.

use lens_ide::{Entry, FailureReport, Stage, Target, ir_text};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::{Location, TextDocumentIdentifier};

use crate::lsp::Snapshot;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    text_document: TextDocumentIdentifier,
    #[serde(default)]
    stage: Stage,
    entry: Option<String>,
    /// Whether to give the code for the CPU device. Without it, it is for the first entry point's explained target.
    cpu: Option<bool>,
}

#[derive(Serialize)]
pub struct Answer {
    /// Of the document, if it is open.
    version: Option<i32>,
    target: Target,
    text: String,
    /// For each line of the text, a position in `sources`.
    lines: Vec<Option<usize>>,
    sources: Vec<Option<Location>>,
    /// The entry points that the text lacks.
    failures: Vec<Missing>,
}

#[derive(Serialize)]
struct Missing {
    entry: String,
    message: String,
    location: Option<Location>,
}

pub fn answer(snapshot: &Snapshot, params: Params) -> Result<Answer, FailureReport> {
    let db = &snapshot.db;
    let file = snapshot.file(&params.text_document.uri);
    let entries = Entry::select(db, file, params.entry.as_deref())?;
    let target = entries.first().map(|first| snapshot.targeted(first, params.cpu).target()).unwrap_or_default();
    let ir = ir_text(db, &entries.iter().map(|entry| entry.on(target)).collect::<Vec<_>>(), params.stage);
    let missing = |(entry, failure): (Entry, FailureReport)| Missing {
        entry: entry.name.into(),
        location: failure.trace.first().and_then(|place| snapshot.location(place.span(db))),
        message: failure.message,
    };
    Ok(Answer {
        version: snapshot.documents.get(&file).map(|document| document.version),
        target,
        text: ir.text,
        lines: ir.lines,
        sources: ir.sources.into_iter().map(|span| snapshot.location(span)).collect(),
        failures: ir.failures.into_iter().map(missing).collect(),
    })
}
