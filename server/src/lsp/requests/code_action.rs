//! `textDocument/codeAction`.

use itertools::Itertools;
use lens_ide::{
    Command, Entry, FailureReport, Finding, Fix, Subject, Variant, Verb, VersionChoice, findings_at, lenses,
    stage_actions,
};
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
    /// For each attribution.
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

    let wants_findings = wants(&CodeActionKind::QUICKFIX) || wants(&CodeActionKind::EMPTY);
    let findings = if wants_findings { findings_at(db, workbench, selection) } else { Vec::new() };

    let mut actions = quick_fix::actions(snapshot, selection, wants);
    if wants(&CodeActionKind::QUICKFIX) {
        let fixes = findings.iter().filter_map(|(_, finding)| finding.fix.as_ref()).dedup();
        actions.extend(fixes.map(|fix| fix_action(snapshot, fix)));
    }
    if wants(&CodeActionKind::EMPTY) {
        let commands = commands_at(snapshot, selection, &findings, subject.as_ref(), choice.as_ref());
        let distinct = commands.iter().unique_by(|command| (&command.title, command.entry.key()));
        actions.extend(distinct.filter_map(|command| snapshot.command(command)).map(CodeActionOrCommand::Command));

        let (uri, cursor) = (&params.text_document.uri, params.range.start);
        let on_line = snapshot.evaluation_lenses(uri).into_iter().filter(|lens| lens.range.start.line == cursor.line);
        actions.extend(on_line.filter_map(|lens| lens.command).map(CodeActionOrCommand::Command));
        actions.extend(snapshot.call_action(uri, cursor).map(CodeActionOrCommand::Command));
    }
    let unweighed = choice.map(|choice| Unweighed {
        edits: choice.attributions.iter().map(|variant| snapshot.workspace_edit(file, &variant.edits)).collect(),
        choice,
    });
    Ok((unweighed, actions))
}

/// Those that act on an entry point. One may come twice.
fn commands_at(
    snapshot: &Snapshot,
    selection: Span,
    findings: &[(Entry, Finding)],
    subject: Option<&Subject>,
    choice: Option<&VersionChoice>,
) -> Vec<Command> {
    let Snapshot { db, workbench, .. } = snapshot;
    let (file, offset) = (selection.file, selection.range.start());
    let timings = findings.iter().filter_map(|(entry, finding)| timing_command(entry, finding));
    let mut commands = timings.unique_by(|command| command.title.clone()).collect_vec();
    // An editor without lenses reaches an entry point's through its name.
    let controls = lenses(db, workbench, file).into_iter().filter(|(range, _)| range.contains(offset));
    commands.extend(controls.map(|(_, command)| command));
    let named = Entry::all(db, file).into_iter().filter(|it| it.span(db).is_some_and(|at| at.range.contains(offset)));
    commands.extend(named.flat_map(|entry| entry_commands(snapshot, &workbench.explained(&entry))));
    commands.extend(subject.and_then(|subject| lens_ide::derivative_check(db, workbench, subject)));
    commands.extend(value_actions(snapshot, selection));
    if let Some(subject) = subject {
        commands.extend(choice.map(|choice| choice.compare_command(subject)));
        commands.extend(stage_actions(db, workbench, subject));
    }
    commands
}

fn fix_action(snapshot: &Snapshot, Fix { title, file, edits }: &Fix) -> CodeActionOrCommand {
    let title = title.replace('`', "");
    let edit = Some(snapshot.workspace_edit(*file, edits));
    CodeAction { title, kind: Some(CodeActionKind::QUICKFIX), edit, ..Default::default() }.into()
}

fn timing_command(entry: &Entry, finding: &Finding) -> Option<Command> {
    let title = format!("Check and time: {}", finding.fix.as_ref()?.title.replace('`', ""));
    Some(Command { at: Some(finding.span), ..entry.command(Verb::CompareFix, title) })
}

/// Those of the hover on a variable, for an editor that shows no links there.
fn value_actions(snapshot: &Snapshot, at: Span) -> Vec<Command> {
    let variable = snapshot.observable(at.file, at.range.start()).filter(|_| !snapshot.options.command_links);
    let offers = [(Verb::PickIteration, "Show the value, and pick the iteration"), (Verb::DrawValue, "Draw the value")];
    variable
        .iter()
        .flat_map(|it| offers.map(|(verb, title)| Command { at: Some(at), ..it.entry.command(verb, title) }))
        .collect()
}

/// Those that are about a whole entry point.
fn entry_commands(Snapshot { db, workbench, options, .. }: &Snapshot, entry: &Entry) -> Vec<Command> {
    let has_suggestions = !Variant::suggested(db, workbench, entry).is_empty();
    let offers = [
        Some(entry.command(Verb::RunChecked, "Run, checking operators and scatters")),
        workbench.fresh_trial(db, entry).map(|_| entry.command(Verb::FindNan, "Find the first NaN")),
        has_suggestions.then(|| entry.command(Verb::CompareVersions, "Compare fixes and parameters")),
        options
            .has_reference()
            .then(|| entry.command(Verb::CompareWithReference, "Compare with the reference compiler")),
    ];
    offers.into_iter().flatten().collect()
}

impl Unweighed {
    fn weigh(self, scratch: &mut lens_ide::Database) -> CodeActionResponse {
        let action = |(title, edit): (Option<String>, _)| {
            Some(CodeAction { title: title?, kind: Some(REWRITE), edit: Some(edit), ..Default::default() }.into())
        };
        self.choice.titles(scratch).into_iter().zip(self.edits).filter_map(action).collect()
    }
}
