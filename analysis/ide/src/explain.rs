//! An entry point's source with all that is worth saying about it, for reading without an editor.

use std::path::PathBuf;

use itertools::Itertools;
use lens_semantics::{File, program_files};
use lens_syntax::{NodeId, TextSize};
use serde::Serialize;

use crate::entry::is_library;
use crate::place::{shown_column, source_text, without_mark};
use crate::{
    Database, Entry, Finding, Kind, Line, Measurement, Note, Paragraph, Spent, Summary, Target, TimedWork, Topic,
    Wanted, Workbench, line_index, notes, profile,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub entry: String,
    /// The one whose kernels it describes.
    pub target: Target,
    /// What the numbers are for.
    pub input: Option<String>,
    pub device: String,
    /// The weightiest first.
    pub findings: Vec<ListedFinding>,
    #[serde(skip)]
    pub summary: Summary,
    pub files: Vec<AnnotatedFile>,
    /// The report of the last run. Before one, why it would be on the CPU although there is a GPU.
    pub report: Vec<Paragraph>,
    pub run: Option<RunFigures>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ListedFinding {
    pub code: Kind,
    pub path: PathBuf,
    /// Counted from 1.
    pub line: u32,
    pub cost: String,
    pub title: String,
    pub cause: String,
    pub advice: String,
    /// The title of its code action.
    pub fix: Option<String>,
}

/// The numbers of a run, for other programs to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFigures {
    /// The median of the runs, to the digits that they share.
    pub time: String,
    pub nanoseconds: u128,
    pub runs: usize,
    pub quartile_nanoseconds: [u128; 2],
    pub peak_bytes: Option<u64>,
    /// And copies; the slowest first.
    pub kernels: Vec<KernelFigures>,
    /// They add up to the run; the slowest first.
    pub paths: Vec<PathFigures>,
}

/// The time of one call path, for one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PathFigures {
    /// Innermost first, each as in `main.fut:3`.
    pub lines: Vec<String>,
    pub cause: &'static str,
    pub nanoseconds: u128,
    pub estimate: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KernelFigures {
    pub name: String,
    pub nanoseconds: u128,
    pub launches: u64,
    /// This and the next are known of the kernels that were counted.
    pub bytes: Option<u64>,
    pub float_operations: Option<u64>,
    /// Of the device's limits.
    pub bandwidth_percent: Option<u64>,
    pub arithmetic_percent: Option<u64>,
    /// The one that takes most of its time, as in `main.fut:3`.
    pub line: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AnnotatedFile {
    pub path: PathBuf,
    /// Those of the entry point, and of every definition that has a note or takes time.
    pub lines: Vec<AnnotatedLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AnnotatedLine {
    /// Counted from 1.
    pub number: u32,
    pub text: String,
    /// Its own share of the last run, and then that with its calls.
    pub time: Option<String>,
    /// What else the run says of it: causes, counts, memory and callers.
    pub measured: Vec<String>,
    pub notes: Vec<Annotation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Annotation {
    /// In characters, counted from 1.
    pub column: usize,
    pub topic: Topic,
    pub warning: Option<String>,
    #[serde(flatten)]
    pub paragraph: Paragraph,
}

pub fn explain(db: &Database, workbench: &Workbench, entry: &Entry, opens_libraries: bool) -> Explanation {
    let entry = &workbench.explained(entry);
    let is_shown = |file: File| opens_libraries && !file.is_prelude(db) || !is_library(db, entry.file, file);
    let files = program_files(db, entry.file).iter().filter(|&&file| is_shown(file));
    let files = files.map(|&file| annotate(db, workbench, entry, file));
    let last = workbench.last_run(db, entry);
    let report = match &last {
        Some(last) => profile::report(db, entry, last),
        None => {
            let reason =
                workbench.device.as_ref().and_then(|device| device.why_not_for(db, entry, &Default::default()));
            Vec::from_iter(reason.map(|reason| Paragraph::new(entry.runs_on_cpu_because(&reason) + ".")))
        }
    };
    let summary = Summary::of(db, workbench, entry);
    // A run of the reference compiler may be a saved one, with an input and a device of its own.
    let foreign = last.and_then(|last| Some((last.trial, last.measured().filter(|it| it.reference.is_some())?)));
    let input = foreign.map(|(trial, _)| trial.input.clone()).or_else(|| workbench.input(db, entry));
    Explanation {
        findings: summary.findings.iter().map(|finding| ListedFinding::new(db, finding)).collect(),
        summary,
        device: foreign.map_or_else(|| workbench.machine(entry.target()).name, |(_, it)| it.device.clone()),
        target: entry.target(),
        entry: entry.name.to_string(),
        input: input.map(|input| input.label(db, entry)),
        files: files.filter(|file| !file.lines.is_empty()).collect(),
        report,
        run: last.and_then(|last| last.measured()).map(figures),
    }
}

impl ListedFinding {
    pub(crate) fn new(db: &Database, finding: &Finding) -> ListedFinding {
        let Line { path, number } = Line::of(db, finding.span);
        let Finding { title, cause, advice, fix, .. } = finding.clone();
        let cost = finding.cost.to_string();
        let fix = fix.map(|fix| fix.title);
        ListedFinding { code: finding.kind, path, line: number + 1, cost, title, cause, advice, fix }
    }
}

fn figures(measured: &Measurement) -> RunFigures {
    let kernel = |work: &TimedWork| {
        let activity = &work.activity;
        let reach = work.reach(measured);
        let percent = |share: f64| (100.0 * share).round() as u64;
        KernelFigures {
            name: activity.name.to_string(),
            nanoseconds: activity.time.as_nanos(),
            launches: activity.launches,
            bytes: activity.bytes,
            float_operations: activity.bytes.map(|_| activity.float_operations.iter().sum()),
            bandwidth_percent: reach.bandwidth.map(percent),
            arithmetic_percent: reach.arithmetic.map(percent),
            line: work.line.as_ref().map(ToString::to_string),
        }
    };
    let path = |spent: &Spent| PathFigures {
        lines: measured.stack(spent).map(|frame| frame.line.to_string()).collect(),
        cause: spent.cause.into(),
        nanoseconds: spent.time.as_nanos(),
        estimate: spent.is_estimate,
    };
    RunFigures {
        time: measured.times.text(),
        nanoseconds: measured.times.median.as_nanos(),
        runs: measured.times.runs,
        quartile_nanoseconds: measured.times.quartiles.map(|time| time.as_nanos()),
        peak_bytes: measured.profile.as_ref().map(|profile| profile.peak_bytes),
        kernels: measured.work.iter().map(kernel).collect(),
        paths: measured.spent.iter().sorted_by_key(|spent| std::cmp::Reverse(spent.time)).map(path).collect(),
    }
}

fn annotate(db: &Database, workbench: &Workbench, entry: &Entry, file: File) -> AnnotatedFile {
    let (index, text) = (line_index(db, file), source_text(db, file));
    let last = workbench.last_run(db, entry);
    let mut times = profile::line_figures(db, last, file);
    let mut slight = profile::slight_shares(db, last, file);
    // Notes are about our kernels, and would be taken to explain the reference compiler's times.
    let is_ours = workbench.reference_run(db, entry).is_none();
    let notes = if is_ours { notes(db, workbench, entry, file, Wanted::Overview) } else { Vec::new() };

    let name = entry.span(db).filter(|name| name.file == file);
    let noted = notes.iter().map(|note| note.span).chain(name).map(|span| span.range.start());
    let timed = times.keys().chain(slight.keys()).filter_map(|&line| index.line(line));
    let timed = timed.map(|line| line.start() + indentation(&text[line]));
    let shown = lines_of_definitions(db, file, noted.chain(timed));

    let mut notes = notes.into_iter().into_group_map_by(|note| index.line_col(note.span.range.start()).line);
    let line = |number: u32| {
        let range = index.line(number)?;
        let annotation = |Note { span, topic, paragraph, weight }| Annotation {
            column: shown_column(db, span),
            topic,
            warning: weight.into_warning(),
            paragraph,
        };
        let notes = notes.remove(&number).into_iter().flatten().map(annotation).collect();
        let figures = times.remove(&number).unwrap_or_default();
        Some(AnnotatedLine {
            number: number + 1,
            text: without_mark(&text[range]).trim_end().into(),
            measured: figures.explanations().collect(),
            time: figures.time.or(slight.remove(&number)),
            notes,
        })
    };
    AnnotatedFile { path: file.path(db).to_owned(), lines: shown.into_iter().filter_map(line).collect() }
}

fn indentation(line: &str) -> TextSize {
    TextSize::of(&line[..line.len() - line.trim_start().len()])
}

/// The numbers, in order, of all lines of the definitions that the offsets are in.
fn lines_of_definitions(db: &Database, file: File, offsets: impl Iterator<Item = TextSize>) -> Vec<u32> {
    let source_map = &file.parsed(db).source_map;
    let line = |offset| line_index(db, file).line_col(offset).line;
    let definitions = offsets.filter_map(|at| source_map.range(source_map.item_at(at)?.site(NodeId::ITEM))).unique();
    definitions.flat_map(|range| line(range.start())..=line(range.end())).sorted().dedup().collect()
}
