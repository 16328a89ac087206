//! `futharkLens/tests`: the cases and properties of a file or of the project, for an editor's test view.

use lens_ide::{FailureReport, ListedTest, list_tests};
use lens_semantics::{File, Span};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::{Range, Url};

use crate::lsp::Snapshot;

#[derive(Clone, Deserialize)]
pub struct Params {
    uri: Option<Url>,
}

#[derive(Serialize)]
pub struct Program {
    uri: Url,
    tests: Vec<Test>,
}

#[derive(Serialize)]
struct Test {
    id: String,
    entry: String,
    label: String,
    range: Range,
}

/// A file without tests is left out.
pub fn answer(snapshot: &Snapshot, Params { uri }: Params) -> Result<Vec<Program>, FailureReport> {
    let program = |file: File| {
        let test = |ListedTest { id, label, range }| Test {
            id: id.to_string(),
            entry: id.entry.to_owned(),
            label,
            range: snapshot.range(Span { file, range }),
        };
        let tests = Vec::from_iter(list_tests(&snapshot.db, file).into_iter().map(test));
        Some(Program { uri: snapshot.uri(file).filter(|_| !tests.is_empty())?, tests })
    };
    let files = uri.map_or_else(|| snapshot.project(), |uri| vec![snapshot.file(&uri)]);
    Ok(files.into_iter().filter_map(program).collect())
}
