//! `textDocument/codeLens`.

use lens_ide::{FailureReport, lenses};
use lens_semantics::Span;
use tower_lsp::lsp_types::{CodeLens, CodeLensParams, Url};

use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

/// A lens names the device, so the first entry point is the occasion to look for one.
pub(in crate::lsp) async fn answer(server: &Server, params: CodeLensParams) -> Answer<Option<Vec<CodeLens>>> {
    let uri = params.text_document.uri;
    let mut lenses = server.read_newest(uri.clone(), of_document).await?;
    if !lenses.is_empty() && server.find_device().await {
        lenses = server.read_newest(uri.clone(), of_document).await?;
    }
    let others = |snapshot: &Snapshot, uri| Ok([snapshot.evaluation_lenses(&uri), snapshot.call_lenses(&uri)].concat());
    // What a function is called with stands before the controls of that call.
    lenses.splice(..0, server.read_newest(uri, others).await?);
    Ok(Some(lenses))
}

fn of_document(snapshot: &Snapshot, uri: Url) -> Result<Vec<CodeLens>, FailureReport> {
    let file = snapshot.file(&uri);
    let lenses = lenses(&snapshot.db, &snapshot.workbench, file).into_iter().map(|(range, command)| CodeLens {
        range: snapshot.range(Span { file, range }),
        command: snapshot.command(&command),
        data: None,
    });
    Ok(lenses.collect())
}
