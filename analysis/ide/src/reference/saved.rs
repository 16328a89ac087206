//! Makes trials of a profile that the reference compiler has saved, perhaps on another machine.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use lens_reference::Position;
use lens_reference::saved::{self, SavedRun};
use lens_runtime::data::{Text, outline_arguments};
use lens_syntax::{TestInput, Values};

use super::{ReferenceRun, SourceTable};
use crate::input::SEED;
use crate::profile::Times;
use crate::{
    Conditions, Database, Entry, FailureReport, Fault, Input, Measurement, Target, Trial, Workbench, case_text, format,
    unreadable,
};

/// `futhark bench` cuts the text of inline values off here.
const LONGEST_VALUES: usize = 50;
/// Of a file that has only other runs, so many are named.
const LISTED_RUNS: usize = 4;

/// One for each of the entry points that the file has a run of, and never none. Of several inputs it takes the selected
/// one, or else the slowest.
pub fn saved_trials(
    db: &Database,
    workbench: &Workbench,
    entries: &[Entry],
    path: &Path,
) -> Result<Vec<(Entry, Trial)>, FailureReport> {
    let refusal = |why: String| Fault::Environment.because(format_args!("{} {why}", path.display()));
    let json = db.disk.read(path).map_err(|error| unreadable(path, &error))?;
    let runs =
        saved::read(&json).map_err(|error| refusal(format!("is no profile of the reference compiler: {error}")))?;
    let mut trials = Vec::new();
    for entry in entries {
        let table = SourceTable::new(db, entry);
        let selected = workbench.bench(entry).setup.input.as_ref();
        let own = runs.iter().filter(|run| is_of(db, run, entry, &table, entries.len() == 1));
        let candidates = own.map(|run| (input(db, entry, run), run));
        let Some((input, run)) = candidates.max_by_key(|(input, run)| (Some(input) == selected, times(run).median))
        else {
            continue;
        };
        let positions = run.report.events.iter().flat_map(|event| Position::stack(&event.provenance)).collect_vec();
        if !positions.is_empty() && positions.iter().all(|at| table.frame(at).is_none()) {
            return Err(refusal(format!("is of another program: it speaks of {}", positions[0].file)));
        }
        trials.push((entry.clone(), trial(db, entry, &table, run, input, path)));
    }
    if trials.is_empty() {
        let subjects = runs.iter().filter_map(|run| run.subject.as_ref());
        let others =
            subjects.map(|it| format!("`{}` of {}", it.entry, it.program)).unique().take(LISTED_RUNS).collect_vec();
        let others = if others.is_empty() { String::new() } else { format!("; it has {}", format::list(others)) };
        return Err(refusal(format!("has no run of this program's entry points{others}")));
    }
    Ok(trials)
}

/// A raw report is of the entry points that its events name or start in.
fn is_of(db: &Database, run: &SavedRun, entry: &Entry, table: &SourceTable, is_alone: bool) -> bool {
    let belongs = |event: &lens_reference::Event| {
        let outermost = Position::stack(&event.provenance).last().and_then(|at| table.frame(at));
        event.name.split('.').next() == Some(&entry.name) || outermost.is_some_and(|it| it.function == entry.name)
    };
    match &run.subject {
        Some(subject) => {
            subject.entry == entry.name && Path::new(&subject.program).file_name() == entry.file.path(db).file_name()
        }
        None => is_alone || run.report.events.iter().any(belongs),
    }
}

/// One that is no test case only serves as a label.
fn input(db: &Database, entry: &Entry, run: &SavedRun) -> Input {
    let Some(subject) = &run.subject else { return Input::Arguments("an unknown input".to_owned()) };
    let mut cases = 0..entry.test_cases(db).count();
    let case = cases.find(|&case| dataset_name(db, entry, case).as_ref() == Some(&subject.dataset));
    case.map_or_else(|| Input::Arguments(subject.dataset.clone()), Input::Case)
}

/// A raw report has only the time of its events.
fn times(run: &SavedRun) -> Times {
    let of_events: Duration = run.report.events.iter().map(|event| event.time).sum();
    Times::of(if run.times.is_empty() { std::slice::from_ref(&of_events) } else { &run.times })
}

fn trial(db: &Database, entry: &Entry, table: &SourceTable, run: &SavedRun, input: Input, path: &Path) -> Trial {
    let name = path.file_name().unwrap_or_default().display().to_string();
    let mut measured = Measurement {
        device: format!("the device of {name}, with futhark"),
        reference: Some(ReferenceRun { name: "futhark".to_owned(), is_on_gpu: false }),
        times: times(run),
        ..Measurement::default()
    };
    table.add_report(&mut measured, &run.report);
    let target = Some(if run.report.is_for_gpu { Target::Gpu } else { Target::Cpu });
    let conditions =
        Conditions { device: path.display().to_string(), target, saved_in: Some(name), ..Default::default() };
    Trial { texts: db.texts(entry.file), conditions, ..Trial::new(input, Ok(measured)) }
}

/// What `futhark bench` calls one of the entry point's test cases, counted from 0.
pub fn dataset_name(db: &Database, entry: &Entry, number: usize) -> Option<String> {
    let case = entry.test_cases(db).nth(number)?;
    let TestInput::Values(Values::Inline(values)) = &case.input else {
        return Some(case_text(case).split_whitespace().join(" "));
    };
    if case.name.is_some() {
        return case.name.clone();
    }
    let values = outline_arguments(&values.text, entry.signature(db).ok()?, SEED).ok()?;
    let text = values.iter().map(Text).join(" ");
    let ellipsis = if text.len() > LONGEST_VALUES { "..." } else { "" };
    Some(format!("#{number} (\"{text:.LONGEST_VALUES$}{ellipsis}\")"))
}
