//! `textDocument/codeAction`.

use itertools::Itertools;
use lens_ide::{FailureReport, Fix, Subject, VersionChoice, findings_at, lenses, stage_actions};
use lens_semantics::Span;
use salsa::Database as _;
use tower_lsp::lsp_types::{
    CodeAction, CodeActionKind, CodeActionOptions, CodeActionOrCommand, CodeActionParams, CodeActionResponse,
    WorkspaceEdit,
};

use super::quick_fix;
use crate::disk;
use crate::lsp::snapshot::{Answer, in_background};
use crate::lsp::{Server, Snapshot};

const REWRITE: CodeActionKind = CodeActionKind::REFACTOR_REWRITE;

pub fn options() -> CodeActionOptions {
    let kinds = vec![CodeActionKind::EMPTY, CodeActionKind::QUICKFIX, REWRITE];
    CodeActionOptions { code_action_kinds: Some(kinds), ..Default::default() }
}

/// The attributes to offer, before their effects are known.
struct Unweighed {
    choice: VersionChoice,
    /// For each variant.
    edits: Vec<WorkspaceEdit>,
}

pub(in crate::lsp) async fn answer(server: &Server, params: CodeActionParams) -> Answer<Option<CodeActionResponse>> {
    let (unweighed, mut actions) = server.read(params, at_cursor).await?;
    if let Some(unweighed) = unweighed {
        let mut scratch = disk::database();
        let weighed = in_background(scratch.cancellation_token(), move || Ok(unweighed.weigh(&mut scratch)));
        actions.splice(..0, weighed.await?);
    }
    Ok(Some(actions))
}

fn at_cursor(
    snapshot: &Snapshot,
    params: CodeActionParams,
) -> Result<(Option<Unweighed>, CodeActionResponse), FailureReport> {
    let Snapshot { db, workbench, .. } = snapshot;
    let selection = snapshot.span(&params.text_document.uri, params.range);
    let (file, offset) = (selection.file, selection.range.start());
    let wants = |kind: &CodeActionKind| {
        let parts = |kind: &CodeActionKind| kind.as_str().split_terminator('.').map(str::to_owned).collect::<Vec<_>>();
        let covers = |wanted| parts(kind).starts_with(&parts(wanted));
        params.context.only.as_ref().is_none_or(|only| only.iter().any(covers))
    };
    let subject = Subject::at(db, file, offset);
    let choice = subject.as_ref().filter(|_| wants(&REWRITE)).and_then(|it| VersionChoice::at(db, workbench, it));

    let mut commands = Vec::new();
    if wants(&CodeActionKind::EMPTY) {
        // An editor without lenses reaches an entry point's through its name.
        let controls = lenses(db, workbench, file).into_iter().filter(|(range, _)| range.contains(offset));
        commands.extend(controls.map(|(_, command)| command));
        commands.extend(choice.iter().zip(&subject).map(|(choice, subject)| choice.compare_command(subject)));
        commands.extend(subject.iter().flat_map(|subject| stage_actions(db, workbench, subject)));
    }
    let evaluations = snapshot.evaluation_lenses(&params.text_document.uri).into_iter();
    let evaluations =
        evaluations.filter(|lens| wants(&CodeActionKind::EMPTY) && lens.range.start.line == params.range.start.line);
    let commands = commands.iter().map(|command| snapshot.command(command)).chain(evaluations.map(|lens| lens.command));
    let fixes = if wants(&CodeActionKind::QUICKFIX) { fixes_of_findings(snapshot, selection) } else { Vec::new() };
    let actions = quick_fix::actions(snapshot, selection, wants).into_iter().chain(fixes);
    let actions = actions.chain(commands.flatten().map(CodeActionOrCommand::Command));
    let unweighed = choice.map(|choice| Unweighed {
        edits: choice.variants.iter().map(|variant| snapshot.workspace_edit(file, &variant.edits)).collect(),
        choice,
    });
    Ok((unweighed, actions.collect()))
}

fn fixes_of_findings(snapshot: &Snapshot, selection: Span) -> CodeActionResponse {
    let findings = findings_at(&snapshot.db, &snapshot.workbench, selection);
    let action = |Fix { title, file, edits }: Fix| {
        let (title, edit) = (title.replace('`', ""), Some(snapshot.workspace_edit(file, &edits)));
        CodeAction { title, kind: Some(CodeActionKind::QUICKFIX), edit, ..Default::default() }.into()
    };
    findings.into_iter().filter_map(|(_, finding)| finding.fix).dedup().map(action).collect()
}

impl Unweighed {
    fn weigh(self, scratch: &mut lens_ide::Database) -> CodeActionResponse {
        let action = |(title, edit): (Option<String>, _)| {
            Some(CodeAction { title: title?, kind: Some(REWRITE), edit: Some(edit), ..Default::default() }.into())
        };
        self.choice.titles(scratch).into_iter().zip(self.edits).filter_map(action).collect()
    }
}
