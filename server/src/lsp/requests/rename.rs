//! `textDocument/prepareRename` and `rename`.

use lens_ide::FailureReport;
use lens_ide::language::{renamable, rename};
use tower_lsp::lsp_types::{
    PrepareRenameResponse, RenameOptions, RenameParams, TextDocumentPositionParams, WorkspaceEdit,
};

use crate::lsp::Snapshot;

pub fn options() -> RenameOptions {
    RenameOptions { prepare_provider: Some(true), work_done_progress_options: Default::default() }
}

pub fn prepare(
    snapshot: &Snapshot,
    params: TextDocumentPositionParams,
) -> Result<Option<PrepareRenameResponse>, FailureReport> {
    let (file, offset) = snapshot.cursor(&params);
    Ok(Some(PrepareRenameResponse::Range(snapshot.range(renamable(&snapshot.db, file, offset)?.span))))
}

pub fn answer(snapshot: &Snapshot, params: RenameParams) -> Result<Option<WorkspaceEdit>, FailureReport> {
    let db = &snapshot.db;
    let (file, offset) = snapshot.cursor(&params.text_document_position);
    let edits = rename(db, &snapshot.project(), &renamable(db, file, offset)?, &params.new_name)?;
    Ok(Some(snapshot.edit_of_files(edits.iter().map(|(file, edits)| (*file, &edits[..])))))
}
