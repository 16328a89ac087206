//! `textDocument/inlayHint`.

use lens_ide::language::type_hints;
use lens_ide::{FailureReport, compiler_hints};
use lens_semantics::Span;
use tower_lsp::lsp_types::{InlayHint, InlayHintKind, InlayHintParams};

use crate::lsp::Snapshot;

pub fn answer(snapshot: &Snapshot, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>, FailureReport> {
    let Snapshot { db, workbench, .. } = snapshot;
    let Span { file, range: visible } = snapshot.span(&params.text_document.uri, params.range);
    let convert = |offset, label: String, kind: Option<InlayHintKind>| InlayHint {
        position: snapshot.position(file, offset),
        label: label.into(),
        kind,
        text_edits: None,
        tooltip: None,
        padding_left: Some(kind.is_none()),
        padding_right: None,
        data: None,
    };
    let types = if snapshot.options.type_hints { type_hints(db, file, visible) } else { Vec::new() };
    let types = types.into_iter().map(|hint| convert(hint.offset, hint.label, Some(InlayHintKind::TYPE)));
    let compiled =
        compiler_hints(db, workbench, file).into_iter().filter(|hint| visible.contains_inclusive(hint.offset));
    Ok(Some(types.chain(compiled.map(|hint| convert(hint.offset, hint.label, None))).collect()))
}
