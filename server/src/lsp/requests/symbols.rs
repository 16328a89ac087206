//! `textDocument/documentSymbol` and `workspace/symbol`.

#![expect(deprecated, reason = "both kinds of symbol have an obsolete field, and no default")]

use std::iter::Peekable;

use lens_ide::FailureReport;
use lens_ide::language::{Declaration, Kind, document_symbols, workspace_symbols};
use lens_semantics::Span;
use tower_lsp::lsp_types::{
    DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, SymbolInformation, SymbolKind, WorkspaceSymbolParams,
};

use crate::lsp::Snapshot;

pub fn of_document(
    snapshot: &Snapshot,
    params: DocumentSymbolParams,
) -> Result<Option<DocumentSymbolResponse>, FailureReport> {
    let declarations = document_symbols(&snapshot.db, snapshot.file(&params.text_document.uri));
    Ok(Some(match snapshot.options.client.nests_symbols {
        true => nest(snapshot, &mut declarations.into_iter().peekable(), 0).into(),
        false => list(snapshot, declarations).into(),
    }))
}

pub fn of_workspace(
    snapshot: &Snapshot,
    params: WorkspaceSymbolParams,
) -> Result<Option<Vec<SymbolInformation>>, FailureReport> {
    Ok(Some(list(snapshot, workspace_symbols(&snapshot.db, &snapshot.project(), &params.query))))
}

fn list(snapshot: &Snapshot, declarations: Vec<Declaration>) -> Vec<SymbolInformation> {
    let information = |declaration: Declaration| {
        Some(SymbolInformation {
            location: snapshot.location(declaration.span)?,
            name: declaration.name.into(),
            kind: symbol_kind(declaration.kind),
            container_name: declaration.container.map(Into::into),
            tags: None,
            deprecated: None,
        })
    };
    declarations.into_iter().filter_map(information).collect()
}

/// Takes the declarations up to the first that is less deep.
fn nest(
    snapshot: &Snapshot,
    rest: &mut Peekable<impl Iterator<Item = Declaration>>,
    depth: usize,
) -> Vec<DocumentSymbol> {
    let mut symbols = Vec::new();
    while let Some(Declaration { name, kind, span, whole, .. }) = rest.next_if(|next| next.depth >= depth) {
        symbols.push(DocumentSymbol {
            name: name.into(),
            kind: symbol_kind(kind),
            range: snapshot.range(Span { range: whole.cover(span.range), ..span }),
            selection_range: snapshot.range(span),
            children: Some(nest(snapshot, rest, depth + 1)).filter(|children| !children.is_empty()),
            detail: None,
            tags: None,
            deprecated: None,
        });
    }
    symbols
}

fn symbol_kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Module => SymbolKind::MODULE,
        Kind::ModuleType => SymbolKind::INTERFACE,
        Kind::Type => SymbolKind::STRUCT,
        Kind::Function => SymbolKind::FUNCTION,
        _ => SymbolKind::CONSTANT,
    }
}
