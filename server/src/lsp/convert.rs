//! Between LSP's URIs and positions, and our files and byte offsets.

use std::path::PathBuf;

use lens_ide::line_index;
use lens_semantics::{File, Span};
use lens_syntax::{LineCol, LineIndex, TextRange, TextSize, WideEncoding, WideLineCol};
use tower_lsp::lsp_types::{
    self as lsp, DocumentChanges, Location, OneOf, OptionalVersionedTextDocumentIdentifier, Position, Range,
    TextDocumentEdit, TextDocumentPositionParams, Url, WorkspaceEdit,
};

use super::Snapshot;

impl Snapshot {
    /// A buffer that has no path gets its URI for one.
    pub fn file(&self, uri: &Url) -> File {
        let path = uri.to_file_path().unwrap_or_else(|()| PathBuf::from(uri.as_str()));
        self.original(&path).unwrap_or_else(|| self.db.file(&path))
    }

    /// The prelude has none.
    pub fn uri(&self, file: File) -> Option<Url> {
        match self.documents.get(&file) {
            Some(document) => Some(document.uri.clone()),
            None => Url::from_file_path(file.path(&self.db)).ok().filter(|_| !file.is_prelude(&self.db)),
        }
    }

    pub fn cursor(&self, at: &TextDocumentPositionParams) -> (File, TextSize) {
        let file = self.file(&at.text_document.uri);
        (file, self.offset(file, at.position))
    }

    pub fn offset(&self, file: File, mut position: Position) -> TextSize {
        position.character = position.character.saturating_add(self.hidden_columns(file, position.line));
        let text = file.text(&self.db).unwrap_or_default();
        offset(text, line_index(&self.db, file), position, self.options.client.counts_bytes)
    }

    /// An editor drops the byte-order mark of a file that it reads, so the mark has no place in its positions.
    fn hidden_columns(&self, file: File, line: u32) -> u32 {
        const MARK: char = '\u{feff}';
        let has_mark = line == 0 && file.text(&self.db).is_some_and(|text| text.starts_with(MARK));
        match has_mark && !self.documents.contains_key(&file) {
            true if self.options.client.counts_bytes => MARK.len_utf8() as u32,
            true => MARK.len_utf16() as u32,
            false => 0,
        }
    }

    pub fn span(&self, uri: &Url, range: Range) -> Span {
        let file = self.file(uri);
        Span { file, range: ordered(self.offset(file, range.start), self.offset(file, range.end)) }
    }

    pub fn position(&self, file: File, offset: TextSize) -> Position {
        let index = line_index(&self.db, file);
        let at = index.line_col(offset);
        let wide = index.to_wide(WideEncoding::Utf16, at).filter(|_| !self.options.client.counts_bytes);
        Position::new(at.line, wide.map_or(at.col, |wide| wide.col).saturating_sub(self.hidden_columns(file, at.line)))
    }

    pub fn range(&self, Span { file, range }: Span) -> Range {
        Range::new(self.position(file, range.start()), self.position(file, range.end()))
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        Some(Location::new(self.uri(span.file)?, self.range(span)))
    }

    pub fn workspace_edit(&self, file: File, edits: &[lens_ide::TextEdit]) -> WorkspaceEdit {
        self.edit_of_files([(file, edits)])
    }

    /// An editor that checks versions refuses it if a document has changed since this snapshot.
    pub fn edit_of_files<'a>(
        &self,
        files: impl IntoIterator<Item = (File, &'a [lens_ide::TextEdit])>,
    ) -> WorkspaceEdit {
        let files =
            files.into_iter().filter_map(|(file, edits)| Some((file, self.uri(file)?, self.text_edits(file, edits))));
        if !self.options.client.checks_versions_of_edits {
            return WorkspaceEdit::new(files.map(|(_, uri, edits)| (uri, edits)).collect());
        }
        let changes = files.map(|(file, uri, edits)| {
            let version = self.documents.get(&file).map(|document| document.version);
            let text_document = OptionalVersionedTextDocumentIdentifier { uri, version };
            TextDocumentEdit { text_document, edits: edits.into_iter().map(OneOf::Left).collect() }
        });
        WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(changes.collect())), ..Default::default() }
    }

    pub fn text_edits(&self, file: File, edits: &[lens_ide::TextEdit]) -> Vec<lsp::TextEdit> {
        let range = |range| self.range(Span { file, range });
        edits.iter().map(|edit| lsp::TextEdit::new(range(edit.range), edit.text.clone())).collect()
    }
}

/// A position past the end of its line or of the text means that end, and one inside a character means its start.
pub fn offset(text: &str, index: &LineIndex, position: Position, counts_bytes: bool) -> TextSize {
    let Some(line) = index.line(position.line) else { return index.len() };
    let wide = WideLineCol { line: position.line, col: position.character };
    let column = match index.to_utf8(WideEncoding::Utf16, wide) {
        Some(LineCol { col, .. }) if !counts_bytes => col,
        _ => position.character,
    };
    let content = text[line].trim_end_matches(['\r', '\n']);
    line.start() + TextSize::of(&content[..content.floor_char_boundary(column as usize)])
}

pub fn ordered(a: TextSize, b: TextSize) -> TextRange {
    TextRange::new(a.min(b), a.max(b))
}
