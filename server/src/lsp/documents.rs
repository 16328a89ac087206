//! Keeps the database's text in step with the editor's buffers, and with the disk for all other files.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lens_semantics::{Db, File, program_files};
use tower_lsp::lsp_types::request::RegisterCapability;
use tower_lsp::lsp_types::{
    FileEvent, Registration, RegistrationParams, TextDocumentContentChangeEvent, TextDocumentItem, Url,
    VersionedTextDocumentIdentifier, WatchKind, WorkspaceFolder, WorkspaceFoldersChangeEvent,
};

use super::snapshot::{Document, Unanswered};
use super::{Server, Snapshot, convert};
use crate::disk::is_program;

impl Server {
    pub(super) fn open(&self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        self.edit(|current| {
            let file = current.file(&uri);
            if Arc::make_mut(&mut current.documents).insert(file, Document { uri, version }).is_none() {
                Arc::make_mut(&mut current.workbench).open_files.push(file);
            }
            file.set_text(&mut current.db, Some(&text));
            // Not every editor watches the disk.
            std::iter::once(file).chain(reload(current)).collect()
        });
    }

    pub(super) fn change(&self, id: &VersionedTextDocumentIdentifier, changes: Vec<TextDocumentContentChangeEvent>) {
        self.edit(|current| {
            let file = current.file(&id.uri);
            let Some(document) = Arc::make_mut(&mut current.documents).get_mut(&file) else { return Vec::new() };
            document.version = id.version;
            let mut text = file.text(&current.db).unwrap_or_default().to_owned();
            changes.into_iter().for_each(|change| apply(&mut text, change, current.options.client.counts_bytes));
            file.set_text(&mut current.db, Some(&text));
            vec![file]
        });
    }

    pub(super) fn close(&self, uri: &Url) {
        self.edit(|current| {
            let file = current.file(uri);
            Arc::make_mut(&mut current.documents).shift_remove(&file);
            Arc::make_mut(&mut current.workbench).open_files.retain(|&open| open != file);
            current.db.reload(file);
            vec![file]
        });
        self.cancel_unseen();
    }

    pub(super) fn reload(&self) {
        self.edit(reload);
    }

    /// Most of what comes and goes in a workspace, as during a build, is neither a program nor a folder with one.
    pub(super) fn follow_disk(&self, events: &[FileEvent]) {
        let paths: Vec<_> = events.iter().filter_map(|event| event.uri.to_file_path().ok()).collect();
        self.edit(|current| {
            let db = &current.db;
            let known = current.db.files().all();
            let holds_known = |folder: &Path| known.iter().any(|file| file.path(db).starts_with(folder));
            // An editor that names nothing does not know what has changed.
            let matters =
                paths.is_empty() || paths.iter().any(|path| is_program(path) || path.is_dir() || holds_known(path));
            if matters { reload(current) } else { Vec::new() }
        });
    }

    pub(super) fn change_folders(&self, WorkspaceFoldersChangeEvent { added, removed }: WorkspaceFoldersChangeEvent) {
        let paths = |folders: Vec<WorkspaceFolder>| folders.into_iter().filter_map(|it| it.uri.to_file_path().ok());
        self.edit(|current| {
            let folders = &mut Arc::make_mut(&mut current.options).folders;
            paths(removed).for_each(|gone| folders.retain(|folder| *folder != gone));
            folders.extend(paths(added));
            reload(current)
        });
    }

    pub(super) fn watch_files(&self) {
        if self.options().client.watches_files {
            let method = "workspace/didChangeWatchedFiles".to_owned();
            // When a folder comes or goes, an editor reports that alone, and not the files in it.
            let folders = serde_json::json!({ "globPattern": "**/*", "kind": WatchKind::Create | WatchKind::Delete });
            let register_options = Some(serde_json::json!({ "watchers": [{ "globPattern": "**/*.fut" }, folders] }));
            let registrations = vec![Registration { id: method.clone(), method, register_options }];
            self.tell::<RegisterCapability>(RegistrationParams { registrations });
        }
    }

    /// Makes a change, which names the files that it touched, and starts all that follows from it.
    fn edit(&self, change: impl FnOnce(&mut Snapshot) -> Vec<File>) {
        let files = change(&mut self.state().current);
        if let Some(&first) = files.first() {
            self.recheck(Some(first));
            self.refresh_importers(files.clone());
            self.refresh_reports();
            self.cancel_orphans();
            self.run_live_entries(files);
        }
    }

    /// An editor asks again by itself only about the document that was edited.
    fn refresh_importers(&self, changed: Vec<File>) {
        if self.state().current.documents.keys().all(|&open| changed == [open]) {
            return;
        }
        let is_imported = self.read(changed, |Snapshot { db, documents, .. }, changed| {
            let imports = |&open: &File| program_files(db, open).iter().any(|it| *it != open && changed.contains(it));
            Ok(documents.keys().any(imports))
        });
        let server = self.clone();
        tokio::spawn(async move {
            if let Ok(true) | Err(Unanswered::Outdated) = is_imported.await {
                server.refresh_all();
            }
        });
    }
}

/// Reads every file again that no editor holds, and gives those that differ.
fn reload(current: &mut Snapshot) -> Vec<File> {
    current.programs = Arc::default();
    let mut files = current.db.files().all();
    files.retain(|&file| !current.documents.contains_key(&file) && current.db.reload(file));
    files
}

fn apply(text: &mut String, change: TextDocumentContentChangeEvent, counts_bytes: bool) {
    let Some(range) = change.range else { return *text = change.text };
    let index = lens_ide::index_lines(text);
    let [start, end] = [range.start, range.end].map(|position| convert::offset(text, &index, position, counts_bytes));
    text.replace_range(Range::<usize>::from(convert::ordered(start, end)), &change.text);
}
