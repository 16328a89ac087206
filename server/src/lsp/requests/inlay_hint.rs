//! `textDocument/inlayHint`.

use lens_ide::{Failure, Hint, compiler_hints};
use tower_lsp::lsp_types::{InlayHint, InlayHintParams};

use crate::lsp::Snapshot;

pub fn answer(snapshot: &Snapshot, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>, Failure> {
    let visible = snapshot.span(&params.text_document.uri, params.range);
    let hints = compiler_hints(&snapshot.db, &snapshot.workbench, visible.file).into_iter();
    let convert = |hint: Hint| InlayHint {
        position: snapshot.position(visible.file, hint.offset),
        label: hint.label.into(),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: Some(true),
        padding_right: None,
        data: None,
    };
    Ok(Some(hints.filter(|hint| visible.range.contains_inclusive(hint.offset)).map(convert).collect()))
}
