//! The quick fixes among the answers to `textDocument/codeAction`.

use lens_ide::language::{QuickFix, quick_fixes};
use lens_semantics::Span;
use tower_lsp::lsp_types::{CodeAction, CodeActionKind, CodeActionOrCommand};

use crate::lsp::Snapshot;

/// One that settles no diagnostic counts as a rewrite, so that an editor does not light a bulb on every variable.
pub(super) fn actions(
    snapshot: &Snapshot,
    selection: Span,
    wants: impl Fn(&CodeActionKind) -> bool,
) -> Vec<CodeActionOrCommand> {
    let action = |QuickFix { title, edits, diagnostic }| {
        let kind = if diagnostic.is_some() { CodeActionKind::QUICKFIX } else { CodeActionKind::REFACTOR_REWRITE };
        let action = CodeAction {
            title,
            kind: Some(Some(kind).filter(&wants)?),
            diagnostics: diagnostic.map(|diagnostic| vec![snapshot.diagnostic(&diagnostic)]),
            edit: Some(snapshot.workspace_edit(selection.file, &edits)),
            ..Default::default()
        };
        Some(action.into())
    };
    quick_fixes(&snapshot.db, selection).into_iter().filter_map(action).collect()
}
