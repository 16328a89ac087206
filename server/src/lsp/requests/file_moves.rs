//! `workspace/willRenameFiles`.

use lens_ide::FailureReport;
use lens_ide::language::edits_for_moves;
use tower_lsp::lsp_types::{
    FileOperationFilter, FileOperationPattern, FileOperationPatternKind, FileOperationRegistrationOptions,
    RenameFilesParams, Url, WorkspaceEdit, WorkspaceFileOperationsServerCapabilities,
};

use crate::lsp::Snapshot;

pub fn options() -> WorkspaceFileOperationsServerCapabilities {
    let filter = |(glob, kind): (&str, _)| FileOperationFilter {
        scheme: Some("file".into()),
        pattern: FileOperationPattern { glob: glob.into(), matches: Some(kind), options: None },
    };
    let filters = [("**/*.fut", FileOperationPatternKind::File), ("**", FileOperationPatternKind::Folder)].map(filter);
    let will_rename = Some(FileOperationRegistrationOptions { filters: filters.into() });
    WorkspaceFileOperationsServerCapabilities { will_rename, ..Default::default() }
}

pub fn answer(snapshot: &Snapshot, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>, FailureReport> {
    let path = |uri: &str| Url::parse(uri).ok()?.to_file_path().ok();
    let moves: Vec<_> = params.files.iter().filter_map(|it| path(&it.old_uri).zip(path(&it.new_uri))).collect();
    let edits = edits_for_moves(&snapshot.db, &snapshot.project(), &moves);
    Ok((!edits.is_empty()).then(|| snapshot.edit_of_files(edits.iter().map(|(file, edits)| (*file, &edits[..])))))
}
