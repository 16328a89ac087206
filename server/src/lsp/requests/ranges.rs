//! `textDocument/foldingRange` and `selectionRange`.

use lens_ide::FailureReport;
use lens_ide::language::{Fold, FoldKind, folds, selections};
use lens_semantics::Span;
use tower_lsp::lsp_types::{FoldingRange, FoldingRangeKind, FoldingRangeParams, SelectionRange, SelectionRangeParams};

use crate::lsp::Snapshot;

/// Each is nested in the JSON of the one before it, and parsers of JSON limit nesting.
const MAX_SELECTIONS: usize = 100;

pub fn folding(snapshot: &Snapshot, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>, FailureReport> {
    let convert = |Fold { first, last, kind }| {
        let kind = match kind {
            FoldKind::Code => None,
            FoldKind::Comment => Some(FoldingRangeKind::Comment),
            FoldKind::Imports => Some(FoldingRangeKind::Imports),
        };
        FoldingRange { start_line: first, end_line: last, kind, ..Default::default() }
    };
    Ok(Some(folds(&snapshot.db, snapshot.file(&params.text_document.uri)).into_iter().map(convert).collect()))
}

pub fn selection(
    snapshot: &Snapshot,
    params: SelectionRangeParams,
) -> Result<Option<Vec<SelectionRange>>, FailureReport> {
    let file = snapshot.file(&params.text_document.uri);
    let chain = |&position| {
        let ranges = selections(&snapshot.db, file, snapshot.offset(file, position)).into_iter().take(MAX_SELECTIONS);
        ranges.rfold(None, |parent: Option<SelectionRange>, range| {
            Some(SelectionRange { range: snapshot.range(Span { file, range }), parent: parent.map(Box::new) })
        })
    };
    Ok(params.positions.iter().map(chain).collect())
}
