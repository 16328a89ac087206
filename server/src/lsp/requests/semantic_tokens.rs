//! `textDocument/semanticTokens/full`.

use lens_ide::FailureReport;
use lens_ide::language::{Kind, tokens};
use lens_semantics::Span;
use tower_lsp::lsp_types::{
    Position, Range, SemanticToken, SemanticTokens, SemanticTokensFullOptions, SemanticTokensLegend,
    SemanticTokensOptions, SemanticTokensParams, SemanticTokensResult,
};

use crate::lsp::Snapshot;

const TYPES: [(&[Kind], &str); 9] = [
    (&[Kind::Module], "namespace"),
    (&[Kind::ModuleType], "interface"),
    (&[Kind::Type], "type"),
    (&[Kind::TypeParameter, Kind::Size], "typeParameter"),
    (&[Kind::Function], "function"),
    (&[Kind::Parameter], "parameter"),
    (&[Kind::Variable, Kind::Constant], "variable"),
    (&[Kind::Field], "property"),
    (&[Kind::Constructor], "enumMember"),
];

const MODIFIERS: [&str; 4] = ["declaration", "defaultLibrary", "readonly", "consumed"];

pub fn options() -> SemanticTokensOptions {
    let legend = SemanticTokensLegend {
        token_types: TYPES.map(|(_, name)| name.into()).into(),
        token_modifiers: MODIFIERS.map(Into::into).into(),
    };
    SemanticTokensOptions { legend, full: Some(SemanticTokensFullOptions::Bool(true)), ..Default::default() }
}

pub fn answer(
    snapshot: &Snapshot,
    params: SemanticTokensParams,
) -> Result<Option<SemanticTokensResult>, FailureReport> {
    let file = snapshot.file(&params.text_document.uri);
    let mut previous = Position::default();
    let data = tokens(&snapshot.db, file).into_iter().filter_map(|token| {
        let token_type = TYPES.iter().position(|(kinds, _)| kinds.contains(&token.kind))? as u32;
        let modifiers = [token.is_definition, token.is_predefined, token.kind == Kind::Constant, token.is_consumed];
        let Range { start, end } = snapshot.range(Span { file, range: token.range });
        let from = std::mem::replace(&mut previous, start);
        Some(SemanticToken {
            delta_line: start.line - from.line,
            delta_start: start.character - if start.line == from.line { from.character } else { 0 },
            length: end.character - start.character,
            token_type,
            token_modifiers_bitset: modifiers.into_iter().rfold(0, |bits, is_set| bits << 1 | u32::from(is_set)),
        })
    });
    Ok(Some(SemanticTokens { result_id: None, data: data.collect() }.into()))
}
