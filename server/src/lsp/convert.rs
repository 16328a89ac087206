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

    pub fn offset(&self, file: File, position: Position) -> TextSize {
        let text = file.text(&self.db).unwrap_or_default();
        offset(text, line_index(&self.db, file), position, self.options.counts_bytes)
    }

    pub fn span(&self, uri: &Url, range: Range) -> Span {
        let file = self.file(uri);
        Span { file, range: ordered(self.offset(file, range.start), self.offset(file, range.end)) }
    }

    pub fn position(&self, file: File, offset: TextSize) -> Position {
        let index = line_index(&self.db, file);
        let at = index.line_col(offset);
        let wide = index.to_wide(WideEncoding::Utf16, at).filter(|_| !self.options.counts_bytes);
        Position::new(at.line, wide.map_or(at.col, |wide| wide.col))
    }

    pub fn range(&self, Span { file, range }: Span) -> Range {
        Range::new(self.position(file, range.start()), self.position(file, range.end()))
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        Some(Location::new(self.uri(span.file)?, self.range(span)))
    }

    pub fn workspace_edit(&self, file: File, edits: &[lens_ide::TextEdit]) -> Option<WorkspaceEdit> {
        let changes = DocumentChanges::Edits(vec![self.document_edit(file, edits)?]);
        Some(WorkspaceEdit { document_changes: Some(changes), ..Default::default() })
    }

    /// The editor refuses it if the document has changed since this snapshot.
    pub fn document_edit(&self, file: File, edits: &[lens_ide::TextEdit]) -> Option<TextDocumentEdit> {
        let version = self.documents.get(&file).map(|document| document.version);
        let text_document = OptionalVersionedTextDocumentIdentifier { uri: self.uri(file)?, version };
        Some(TextDocumentEdit {
            text_document,
            edits: self.text_edits(file, edits).into_iter().map(OneOf::Left).collect(),
        })
    }

    pub fn text_edits(&self, file: File, edits: &[lens_ide::TextEdit]) -> Vec<lsp::TextEdit> {
        let range = |range| self.range(Span { file, range });
        edits.iter().map(|edit| lsp::TextEdit::new(range(edit.range), edit.text.clone())).collect()
    }
}

pub fn documentation(markdown: String) -> lsp::Documentation {
    lsp::Documentation::MarkupContent(lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value: markdown })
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
