//! `textDocument/signatureHelp`.

use lens_ide::FailureReport;
use lens_ide::language::signature_help;
use tower_lsp::lsp_types::{
    Documentation, ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpOptions, SignatureHelpParams,
    SignatureInformation,
};

use crate::lsp::Snapshot;

/// A space is what applies a function.
pub fn options() -> SignatureHelpOptions {
    SignatureHelpOptions { trigger_characters: Some(vec![" ".into()]), ..Default::default() }
}

pub fn answer(snapshot: &Snapshot, params: SignatureHelpParams) -> Result<Option<SignatureHelp>, FailureReport> {
    let (file, offset) = snapshot.cursor(&params.text_document_position_params);
    let client = &snapshot.options.client;
    Ok(signature_help(&snapshot.db, file, offset).map(|help| {
        // Offsets in a label are in UTF-16 whatever positions are in.
        let units = |bytes: usize| help.label[..bytes].encode_utf16().count() as u32;
        let parameters = help.parameters.iter().map(|range| ParameterInformation {
            label: match client.marks_parameters_by_offset {
                true => ParameterLabel::LabelOffsets([range.start, range.end].map(units)),
                false => ParameterLabel::Simple(help.label[range.clone()].to_owned()),
            },
            documentation: None,
        });
        let signature = SignatureInformation {
            parameters: Some(parameters.collect()),
            label: help.label,
            documentation: help.doc.map(|doc| Documentation::MarkupContent(client.signatures.of(doc))),
            active_parameter: None,
        };
        SignatureHelp {
            signatures: vec![signature],
            active_signature: Some(0),
            active_parameter: Some(help.active as u32),
        }
    }))
}
