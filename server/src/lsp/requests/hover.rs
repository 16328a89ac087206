//! `textDocument/hover`.

use itertools::Itertools;
use lens_ide::{Command, FailureReport, Section};
use lens_semantics::Span;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tower_lsp::lsp_types::{Hover, HoverContents, HoverParams};

use crate::lsp::Snapshot;

pub fn answer(snapshot: &Snapshot, params: HoverParams) -> Result<Option<Hover>, FailureReport> {
    let (file, offset) = snapshot.cursor(&params.text_document_position_params);
    Ok(lens_ide::hover(&snapshot.db, &snapshot.workbench, file, offset).map(|hover| {
        let value = hover.sections.iter().map(|section| markdown(snapshot, section)).join("\n\n---\n\n");
        Hover {
            contents: HoverContents::Markup(snapshot.options.client.hovers.of(value)),
            range: Some(snapshot.range(Span { file, range: hover.range })),
        }
    }))
}

fn markdown(snapshot: &Snapshot, section: &Section) -> String {
    if section.links.is_empty() || !snapshot.options.command_links {
        return section.markdown.clone();
    }
    let links = section.links.iter().filter_map(|command| link(snapshot, command));
    format!("{}\n\n{}", section.markdown, links.format(" · "))
}

fn link(snapshot: &Snapshot, command: &Command) -> Option<String> {
    let command = snapshot.command(command)?;
    let arguments = serde_json::to_string(&command.arguments).ok()?;
    Some(format!(
        "[{}](command:{}?{})",
        command.title,
        command.command,
        utf8_percent_encode(&arguments, NON_ALPHANUMERIC)
    ))
}
