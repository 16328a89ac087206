//! `textDocument/prepareRename` and `rename`.

use lens_ide::Failure;
use lens_ide::language::{renamable, rename};
use tower_lsp::lsp_types::{
    DocumentChanges, PrepareRenameResponse, RenameParams, TextDocumentPositionParams, WorkspaceEdit,
};

use crate::lsp::Snapshot;

pub fn prepare(
    snapshot: &Snapshot,
    params: TextDocumentPositionParams,
) -> Result<Option<PrepareRenameResponse>, Failure> {
    let (file, offset) = snapshot.cursor(&params);
    Ok(Some(PrepareRenameResponse::Range(snapshot.range(renamable(&snapshot.db, file, offset)?.span))))
}

pub fn answer(snapshot: &Snapshot, params: RenameParams) -> Result<Option<WorkspaceEdit>, Failure> {
    let (db, (file, offset)) = (&snapshot.db, snapshot.cursor(&params.text_document_position));
    let edits = rename(db, &snapshot.project(), &renamable(db, file, offset)?, &params.new_name)?;
    let changes = edits.iter().filter_map(|(file, edits)| snapshot.document_edit(*file, edits)).collect();
    Ok(Some(WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(changes)), ..Default::default() }))
}
