//! The hover: what a name is, then what each entry point makes of the code there.

use itertools::Itertools;
use lens_passes::Stage::{Expand, Flatten};
use lens_semantics::{File, Span};
use lens_syntax::{TextRange, TextSize};

use crate::findings::quick_findings;
use crate::language::describe_at;
use crate::paragraph::markdown_text;
use crate::place::line_number;
use crate::values::Observation;
use crate::{
    Command, Database, Entry, FailureReport, Finding, Paragraph, Stage, Subject, Verb, Wanted, Weight, Workbench,
    notes, profile,
};

/// A helper that many entry points call is described for the first few.
const MAX_ENTRIES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hover {
    pub range: TextRange,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    pub markdown: String,
    pub links: Vec<Command>,
    /// It explains a warning, so it comes first: an editor shows only the top of a long hover.
    is_urgent: bool,
}

pub fn hover(db: &Database, workbench: &Workbench, file: File, offset: TextSize) -> Option<Hover> {
    let described = describe_at(db, file, offset);
    let subject = Subject::at(db, file, offset);
    let compiled = subject.as_ref().map(|subject| compiled(db, workbench, subject)).unwrap_or_default();
    let found = subject.as_ref().map(|subject| found(db, workbench, subject)).unwrap_or_default();
    let range = described.as_ref().map(|(range, _)| *range).or(subject.map(|subject| subject.span.range))?;
    let typed = described.map(|(_, markdown)| Section::plain(markdown));
    let mut sections = found;
    sections.extend(typed);
    sections.extend(last_run(db, workbench, Span { file, range }));
    sections.extend(line_times(db, workbench, Span { file, range }));
    sections.extend(compiled);
    sections.sort_by_key(|section| !section.is_urgent);
    (!sections.is_empty()).then_some(Hover { range, sections })
}

impl Section {
    fn plain(markdown: String) -> Section {
        Section { markdown, ..Section::default() }
    }
}

impl Hover {
    /// Puts a variable's value first. Without an outcome, it has not been looked for.
    pub fn add_value(&mut self, entry: &Entry, at: Span, outcome: Option<Result<Observation, FailureReport>>) {
        let link = |verb, title: String| Command { at: Some(at), ..entry.command(verb, title) };
        let (markdown, links) = match outcome {
            Some(Ok(seen)) => {
                let pick = seen.has_choices().then(|| link(Verb::PickIteration, "Pick the iteration".into()));
                let draw = seen.drawing.as_ref().map(|kind| link(Verb::DrawValue, format!("Open as a {kind}")));
                (seen.markdown(), pick.into_iter().chain(draw).collect())
            }
            unseen => {
                let why = match unseen {
                    Some(Err(failure)) => format!("is not known: {}", failure.message),
                    _ => "takes another run to find".to_owned(),
                };
                let sentence = format!("Its value in the run of `{}` {why}.", entry.name);
                (markdown_text(&sentence), vec![link(Verb::ShowValue, "Show the value".into())])
            }
        };
        self.sections.insert(0, Section { markdown, links, is_urgent: true });
    }
}

/// The report of an entry point's last run, if the span is its name.
fn last_run(db: &Database, workbench: &Workbench, name: Span) -> Option<Section> {
    let entry = Entry::all(db, name.file).into_iter().find(|entry| entry.span(db) == Some(name))?;
    let entry = workbench.explained(&entry);
    let report = profile::report_with_findings(db, workbench, &entry, &workbench.last_run(db, &entry)?);
    Some(Section::plain(report.iter().map(Paragraph::markdown).join("\n\n")))
}

/// The findings on the subject's line.
fn found(db: &Database, workbench: &Workbench, subject: &Subject) -> Vec<Section> {
    let entries = workbench.entries_over(db, subject.span.file);
    let users = entries.iter().filter(|entry| entry.uses(db, subject.item)).take(MAX_ENTRIES);
    let findings = users.flat_map(|entry| quick_findings(db, workbench, entry).into_iter().map(move |it| (entry, it)));
    let section = |(entry, finding): (&Entry, Finding)| {
        let [headline, cause, advice] = finding.sentences().map(|sentence| markdown_text(&sentence));
        let markdown = format!("**Finding, on the {}.** {headline}\n\n{cause}\n\n{advice}", entry.target());
        Section { markdown, links: Vec::new(), is_urgent: true }
    };
    findings.filter(|(_, finding)| finding.is_on_line_of(db, subject.span)).map(section).dedup().collect()
}

/// What each entry point's last run has to say of the line.
fn line_times(db: &Database, workbench: &Workbench, at: Span) -> impl Iterator<Item = Section> {
    workbench.entries_over(db, at.file).into_iter().filter_map(move |entry| {
        let mut lines = profile::line_figures(db, workbench.last_run(db, &entry), at.file);
        let figures = lines.remove(&line_number(db, at))?;
        Some(Section::plain(figures.paragraph(&entry, workbench.reference_run(db, &entry)).markdown()))
    })
}

/// The notes on the subject, for each entry point that has any.
fn compiled(db: &Database, workbench: &Workbench, subject: &Subject) -> Vec<Section> {
    let section = |entry: &Entry| {
        let notes = notes(db, workbench, entry, subject.span.file, Wanted::About(subject));
        if notes.is_empty() {
            return None;
        }
        let heading = match entry.def.item == subject.item {
            true => format!("**On the {}**", entry.target()),
            false => format!("**In {}, on the {}**", markdown_text(&format!("`{}`", entry.name)), entry.target()),
        };
        let paragraphs = notes.iter().map(|note| note.paragraph.markdown()).unique();
        Some(Section {
            markdown: std::iter::once(heading).chain(paragraphs).join("\n\n"),
            links: links(db, workbench, entry, subject),
            is_urgent: notes.iter().any(|note| matches!(note.weight, Weight::Warning { .. })),
        })
    };
    let entries = workbench.entries_over(db, subject.span.file);
    let users = entries.iter().filter(|entry| entry.uses(db, subject.item));
    users.filter_map(section).take(MAX_ENTRIES).collect()
}

fn links(db: &Database, workbench: &Workbench, entry: &Entry, subject: &Subject) -> Vec<Command> {
    let check = crate::derivative_check(db, workbench, subject).map(|it| Command { entry: entry.clone(), ..it });
    let at = subject.code_span(db);
    let stages =
        [("Show IR", Stage::Pass(Flatten)), ("Show memory", Stage::Pass(Expand)), ("Show kernel", Stage::Kernels)];
    check.into_iter().chain(stages.map(|(title, stage)| entry.show_ir(title, stage, at))).collect()
}
