//! `textDocument/completion`.

use lens_ide::FailureReport;
use lens_ide::language::{Completion, Description, Kind, completions};
use lens_semantics::Span;
use tower_lsp::lsp_types::{
    CompletionItem, CompletionItemKind, CompletionList, CompletionOptions, CompletionParams, CompletionResponse,
    Documentation, TextEdit,
};

use crate::lsp::Snapshot;

pub fn options() -> CompletionOptions {
    CompletionOptions {
        trigger_characters: Some([".", "#", "\"", "/", "["].map(Into::into).into()),
        ..Default::default()
    }
}

pub fn answer(snapshot: &Snapshot, params: CompletionParams) -> Result<Option<CompletionResponse>, FailureReport> {
    let (file, offset) = snapshot.cursor(&params.text_document_position);
    let mut found = completions(&snapshot.db, file, offset);
    // These also divide, index and end a string, and nobody wants a list then.
    if matches!(params.context.and_then(|it| it.trigger_character).as_deref(), Some("/" | "[" | "\"")) && found.is_code
    {
        found.items.clear();
    }
    let range = snapshot.range(Span { file, range: found.range });
    let item = |(rank, Completion { label, description: Description { kind, signature, doc } })| CompletionItem {
        kind: Some(item_kind(kind)),
        detail: Some(signature).filter(|signature: &String| !signature.is_empty()),
        documentation: doc.map(|doc| Documentation::MarkupContent(snapshot.options.client.completions.of(doc))),
        sort_text: Some(format!("{rank:03}")),
        text_edit: Some(TextEdit::new(range, label.to_string()).into()),
        label: label.into(),
        ..Default::default()
    };
    let items = found.items.into_iter().enumerate().map(item).collect();
    Ok(Some(CompletionList { is_incomplete: found.is_incomplete, items }.into()))
}

fn item_kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Module => CompletionItemKind::MODULE,
        Kind::ModuleType => CompletionItemKind::INTERFACE,
        Kind::Type => CompletionItemKind::STRUCT,
        Kind::TypeParameter => CompletionItemKind::TYPE_PARAMETER,
        Kind::Function => CompletionItemKind::FUNCTION,
        Kind::Constant => CompletionItemKind::CONSTANT,
        Kind::Parameter | Kind::Variable | Kind::Size => CompletionItemKind::VARIABLE,
        Kind::Field => CompletionItemKind::FIELD,
        Kind::Constructor => CompletionItemKind::ENUM_MEMBER,
        Kind::Keyword => CompletionItemKind::KEYWORD,
        Kind::File => CompletionItemKind::FILE,
        Kind::Folder => CompletionItemKind::FOLDER,
    }
}
