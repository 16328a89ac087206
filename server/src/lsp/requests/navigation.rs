//! `textDocument/definition`, `implementation`, `references` and `documentHighlight`.

use lens_ide::FailureReport;
use lens_ide::language::{self, Name};
use lens_semantics::Span;
use tower_lsp::lsp_types::{
    DocumentHighlight, DocumentHighlightKind, DocumentHighlightParams, GotoDefinitionParams, GotoDefinitionResponse,
    Location, ReferenceParams, TextDocumentPositionParams,
};

use crate::lsp::Snapshot;

type Targets = Option<GotoDefinitionResponse>;

pub fn definition(snapshot: &Snapshot, params: GotoDefinitionParams) -> Result<Targets, FailureReport> {
    let (file, offset) = snapshot.cursor(&params.text_document_position_params);
    Ok(Some(locations(snapshot, language::definitions(&snapshot.db, file, offset)).into()))
}

pub fn implementation(snapshot: &Snapshot, params: GotoDefinitionParams) -> Result<Targets, FailureReport> {
    let name = name_at(snapshot, &params.text_document_position_params);
    Ok(name.map(|name| locations(snapshot, language::implementations(&snapshot.db, &snapshot.project(), &name)).into()))
}

pub fn references(snapshot: &Snapshot, params: ReferenceParams) -> Result<Option<Vec<Location>>, FailureReport> {
    Ok(name_at(snapshot, &params.text_document_position).map(|name| {
        let names = language::references(&snapshot.db, &snapshot.project(), &name).into_iter();
        let wanted = names.filter(|name| params.context.include_declaration || !name.is_definition);
        locations(snapshot, wanted.map(|name| name.span).collect())
    }))
}

pub fn highlights(
    snapshot: &Snapshot,
    params: DocumentHighlightParams,
) -> Result<Option<Vec<DocumentHighlight>>, FailureReport> {
    let highlight = |name: &Name| DocumentHighlight {
        range: snapshot.range(name.span),
        kind: Some(if name.is_definition { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ }),
    };
    let name = name_at(snapshot, &params.text_document_position_params);
    Ok(name.map(|name| language::references(&snapshot.db, &[name.span.file], &name).iter().map(highlight).collect()))
}

fn name_at(snapshot: &Snapshot, position: &TextDocumentPositionParams) -> Option<Name> {
    let (file, offset) = snapshot.cursor(position);
    Name::at(&snapshot.db, file, offset)
}

/// A file's URI takes far longer to make than a range, so a run of spans in one file shares it.
fn locations(snapshot: &Snapshot, spans: Vec<Span>) -> Vec<Location> {
    let in_one_file = |spans: &[Span]| {
        let uri = snapshot.location_to_visit(spans[0])?.uri;
        Some(spans.iter().map(|&span| Location::new(uri.clone(), snapshot.range(span))).collect::<Vec<_>>())
    };
    spans.chunk_by(|a, b| a.file == b.file).filter_map(in_one_file).flatten().collect()
}
