//! `textDocument/signatureHelp`.

use lens_ide::Failure;
use lens_ide::language::signature_help;
use tower_lsp::lsp_types::{
    ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpOptions, SignatureHelpParams,
    SignatureInformation,
};

use crate::lsp::Snapshot;
use crate::lsp::convert::documentation;

/// A space is what applies a function.
pub fn options() -> SignatureHelpOptions {
    SignatureHelpOptions { trigger_characters: Some(vec![" ".into()]), ..Default::default() }
}

pub fn answer(snapshot: &Snapshot, params: SignatureHelpParams) -> Result<Option<SignatureHelp>, Failure> {
    let (file, offset) = snapshot.cursor(&params.text_document_position_params);
    Ok(signature_help(&snapshot.db, file, offset).map(|help| {
        // Offsets in a label are in UTF-16 whatever positions are in.
        let units = |bytes: usize| help.label[..bytes].encode_utf16().count() as u32;
        let parameters = help.parameters.iter().map(|range| ParameterInformation {
            label: ParameterLabel::LabelOffsets([range.start, range.end].map(units)),
            documentation: None,
        });
        let signature = SignatureInformation {
            parameters: Some(parameters.collect()),
            label: help.label,
            documentation: help.doc.map(documentation),
            active_parameter: None,
        };
        SignatureHelp {
            signatures: vec![signature],
            active_signature: Some(0),
            active_parameter: Some(help.active as u32),
        }
    }))
}
