//! What the editor says that it can do. An ability that it does not name is one that it lacks.

use serde_json::Value;
use tower_lsp::lsp_types::{ClientCapabilities, MarkupContent, MarkupKind};

#[derive(Clone, Default)]
pub struct Abilities {
    /// Whether positions count bytes, and not UTF-16 code units.
    pub counts_bytes: bool,
    pub has_lenses: bool,
    pub links_codes: bool,
    pub refreshes_lenses: bool,
    pub refreshes_hints: bool,
    pub refreshes_tokens: bool,
    pub watches_files: bool,
    pub shows_progress: bool,
    pub shows_documents: bool,
    pub applies_edits: bool,
    pub checks_versions_of_edits: bool,
    pub nests_symbols: bool,
    pub prepares_renames: bool,
    pub has_kinds_of_actions: bool,
    pub marks_parameters_by_offset: bool,
    pub hovers: Markup,
    pub completions: Markup,
    pub signatures: Markup,
}

/// Markdown reads well enough as it is, so only its label changes for an editor that lists formats without it.
#[derive(Clone, Copy, Default)]
pub enum Markup {
    #[default]
    Markdown,
    Plain,
}

impl Abilities {
    pub fn new(capabilities: &ClientCapabilities) -> Abilities {
        let json = serde_json::to_value(capabilities).expect("plain data");
        let has = |path| json.pointer(path).is_some_and(|it| it.is_object() || *it == Value::Bool(true));
        let lists = |path, item: &str| Some(json.pointer(path)?.as_array()?.contains(&item.into()));
        let markup = |path| if lists(path, "markdown") == Some(false) { Markup::Plain } else { Markup::Markdown };
        Abilities {
            counts_bytes: lists("/general/positionEncodings", "utf-8") == Some(true),
            links_codes: has("/textDocument/publishDiagnostics/codeDescriptionSupport"),
            has_lenses: has("/textDocument/codeLens"),
            refreshes_lenses: has("/workspace/codeLens/refreshSupport"),
            refreshes_hints: has("/workspace/inlayHint/refreshSupport"),
            refreshes_tokens: has("/workspace/semanticTokens/refreshSupport"),
            watches_files: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
            shows_progress: has("/window/workDoneProgress"),
            shows_documents: has("/window/showDocument/support"),
            applies_edits: has("/workspace/applyEdit"),
            checks_versions_of_edits: has("/workspace/workspaceEdit/documentChanges"),
            nests_symbols: has("/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport"),
            prepares_renames: has("/textDocument/rename/prepareSupport"),
            has_kinds_of_actions: has("/textDocument/codeAction/codeActionLiteralSupport"),
            marks_parameters_by_offset: has(
                "/textDocument/signatureHelp/signatureInformation/parameterInformation/labelOffsetSupport",
            ),
            hovers: markup("/textDocument/hover/contentFormat"),
            completions: markup("/textDocument/completion/completionItem/documentationFormat"),
            signatures: markup("/textDocument/signatureHelp/signatureInformation/documentationFormat"),
        }
    }
}

impl Markup {
    pub fn of(self, value: String) -> MarkupContent {
        let kind = match self {
            Markup::Markdown => MarkupKind::Markdown,
            Markup::Plain => MarkupKind::PlainText,
        };
        MarkupContent { kind, value }
    }
}
