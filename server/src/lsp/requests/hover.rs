//! `textDocument/hover`.

use itertools::Itertools;
use lens_ide::values::Observation;
use lens_ide::{Command, FailureReport, Section};
use lens_semantics::Span;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tower_lsp::lsp_types::{Hover, HoverContents, HoverParams};

use crate::lsp::snapshot::Answer;
use crate::lsp::values::Observable;
use crate::lsp::{Server, Snapshot};

type Value = (Observable, Option<Result<Observation, FailureReport>>);

/// A variable's value takes a run, during which no snapshot may be held. So that hover is made twice.
pub(in crate::lsp) async fn answer(server: &Server, params: HoverParams) -> Answer<Option<Hover>> {
    let first = server.read(params.clone(), |snapshot, params| {
        let (file, offset) = snapshot.cursor(&params.text_document_position_params);
        Ok(snapshot.observable(file, offset).ok_or_else(|| hover(snapshot, &params, None)))
    });
    let variable = match first.await? {
        Ok(variable) => variable,
        Err(plain) => return Ok(plain),
    };
    let outcome = server.glimpse(&variable).await;
    let second = server.read((params, variable, outcome), |snapshot, (params, variable, outcome)| {
        let is_current = snapshot.workbench.fresh_trial(&snapshot.db, &variable.entry).is_some();
        Ok(hover(snapshot, &params, is_current.then_some((variable, outcome))))
    });
    second.await
}

fn hover(snapshot: &Snapshot, params: &HoverParams, value: Option<Value>) -> Option<Hover> {
    let (file, offset) = snapshot.cursor(&params.text_document_position_params);
    let mut hover = lens_ide::hover(&snapshot.db, &snapshot.workbench, file, offset)?;
    let range = Span { file, range: hover.range };
    if let Some((variable, outcome)) = value {
        hover.add_value(&variable.entry, range, outcome);
    }
    let value = hover.sections.iter().map(|section| markdown(snapshot, section)).join("\n\n---\n\n");
    Some(Hover {
        contents: HoverContents::Markup(snapshot.options.client.hovers.of(value)),
        range: Some(snapshot.range(range)),
    })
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
