//! `futharkLens/inputs`: what an entry point can run on, for an editor that has a picker of its own.

use lens_ide::{FailureReport, Input};
use serde::Serialize;

use crate::lsp::Snapshot;
use crate::lsp::commands::Arguments;

#[derive(Serialize)]
pub struct Answer {
    /// Empty while the entry point does not compile.
    pub parameters: String,
    pub cases: Vec<String>,
    selected: Option<Input>,
    /// Why the input in the request cannot be selected.
    refusal: Option<String>,
}

pub fn answer(snapshot: &Snapshot, arguments: Arguments) -> Result<Answer, FailureReport> {
    let db = &snapshot.db;
    let entry = snapshot.entry(&arguments)?;
    Ok(Answer {
        parameters: entry.parameters(db).unwrap_or_default(),
        cases: (0..entry.test_cases(db).count()).map(|case| Input::Case(case).label(db, &entry)).collect(),
        selected: snapshot.workbench.input(db, &entry),
        refusal: arguments.input.and_then(|input| input.validate(db, &entry).err()).map(|failure| failure.message),
    })
}
