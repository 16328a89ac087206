//! All that a run has shown, as paragraphs.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use lens_runtime::profile::Cause;

use super::{NOTABLE_SHARE, cause_name, totals};
use crate::measurement::largest_first;
use crate::{
    Database, Entry, LastRun, Measurement, Paragraph, Summary, Texts, Verdict, Workbench, format, without_mark,
};

/// Of the lines that take time, and of those that hold memory.
const LISTED_LINES: usize = 6;
const CODE_WIDTH: usize = 56;

/// The outcome, the results, and where the time and the memory went.
pub fn report(db: &Database, entry: &Entry, last: &LastRun) -> Vec<Paragraph> {
    let trial = last.trial;
    let subject = entry.with_input_text(db, &trial.input);
    let mut report = Vec::from_iter(last.staleness.map(|staleness| Paragraph::new(staleness.sentence())));
    report.push(match &trial.outcome {
        Err(failure) => Paragraph::new(format!("{subject} failed: {}", failure.message)),
        Ok(measured) => {
            let time = measured.times.text();
            let verb = if last.elsewhere.is_some() { "ran".to_owned() } else { format!("took {time}") };
            let results = measured.results.iter().map(|(ty, text)| vec![ty.clone(), text.clone()]);
            Paragraph::table(format!("{subject} {verb} on {}.", measured.device), results)
        }
    });
    let why_not_gpu = trial.outcome.as_ref().ok().and_then(|measured| measured.why_not_gpu.as_ref());
    report.extend(why_not_gpu.map(|reason| Paragraph::new(format!("It ran on the CPU, because {reason}."))));
    report.extend(match &trial.verdict {
        Verdict::Unchecked => None,
        Verdict::Unverified => Some(Paragraph::new("That is unchecked: the interpreter has given no result for it.")),
        Verdict::AsExpected => Some(Paragraph::new("That is what the test case expects.")),
        Verdict::Unexpected(why) => Some(Paragraph::new(format!("That is not what the test case expects: {why}."))),
    });
    let cut_short = trial.cut_short.as_ref().and_then(|failure| failure.message.lines().next());
    report.extend(cut_short.map(|why| Paragraph::new(format!("What was to follow the run did not end: {why}."))));
    report.extend(last.elsewhere.map(|ran_on| {
        let explained = entry.target();
        Paragraph::new(format!(
            "The last run was on the {ran_on}. Its figures are left out, since the {explained} is explained."
        ))
    }));
    report.extend(last.measured().into_iter().flat_map(|measured| figures(measured, &trial.texts)));
    report
}

/// The report, after the findings. Those of a stale run would be predictions, so it has none.
pub fn report_with_findings(db: &Database, workbench: &Workbench, entry: &Entry, last: &LastRun) -> Vec<Paragraph> {
    let is_divided = last.current().is_some_and(|measured| !measured.spent.is_empty());
    let findings = is_divided.then(|| Summary::of(db, workbench, entry).paragraphs(db));
    [findings.unwrap_or_default(), report(db, entry, last)].concat()
}

fn figures(measured: &Measurement, texts: &Texts) -> impl Iterator<Item = Paragraph> {
    let parts =
        [hottest_lines(measured, texts), work(measured), memory(measured), method(measured), ceilings(measured)];
    parts.into_iter().flatten()
}

/// How the time was measured. Nothing for a run without a fingerprint, such as the interpreter's.
fn method(measured: &Measurement) -> Option<Paragraph> {
    let times = measured.times;
    let [low, high] = times.quartiles.map(format::duration);
    let text = match times.spread() {
        Some(_) => {
            format!("The time is the median of {} runs after a warm-up. Half took from {low} to {high}.", times.runs)
        }
        None => format!(
            "It was timed {} after a warm-up, too seldom to tell the noise.",
            if times.runs == 1 { "once" } else { "twice" }
        ),
    };
    measured.fingerprint.map(|_| Paragraph::new(text))
}

fn hottest_lines(measured: &Measurement, texts: &Texts) -> Option<Paragraph> {
    let owned = measured.spent.iter().filter_map(|spent| Some((measured.owner(spent)?, spent.time)));
    let notable = largest_first(owned).into_iter().filter(|&(_, time)| measured.share(time) >= NOTABLE_SHARE);
    let rows = notable.take(LISTED_LINES).map(|(line, time)| {
        let own = measured.spent.iter().filter(|spent| measured.owner(spent) == Some(line));
        let cause = measured.main_cause(own.clone()).unwrap_or_default();
        let file = texts.iter().find(|(path, _)| *path == line.path);
        let text = file.and_then(|(_, text)| without_mark(text).lines().nth(line.number as usize)).unwrap_or_default();
        let code = format::abridge(text, CODE_WIDTH);
        vec![line.to_string(), measured.share_text(own), format::duration_to(time, 2), code, cause]
    });
    let rows = rows.collect_vec();
    let legend = if rows.iter().any(|row| row[1].starts_with('~')) { " A ~ marks an estimate." } else { "" };
    (!rows.is_empty()).then(|| Paragraph::table(format!("The lines that take the most time.{legend}"), rows))
}

/// The kernels and copies, and what the run takes besides.
fn work(measured: &Measurement) -> Option<Paragraph> {
    measured.profile.as_ref()?;
    let share = |time| format!("{:>4}", format::percent(measured.share(time)));
    let on_device = measured.work.iter().map(|work| {
        let line = work.line.as_ref().map(ToString::to_string).unwrap_or_default();
        let cells = [work.activity.name.to_string(), share(work.activity.time)].into_iter().chain(work.figures());
        (work.activity.time, cells.chain([line, work.details(measured).join(", ")]).collect())
    });
    let besides = measured.spent.iter().filter(|spent| !matches!(spent.cause, Cause::Device(_)));
    let besides = besides.map(|spent| (cause_name(spent.cause), spent.time));
    let notable = largest_first(besides).into_iter().filter(|&(_, time)| measured.share(time) >= NOTABLE_SHARE);
    let row = |(name, time): (&str, Duration)| (time, vec![name.to_owned(), share(time), format::duration_to(time, 2)]);
    let rows = on_device.chain(notable.map(row)).sorted_by_key(|&(time, _)| Reverse(time)).map(|(_, row)| row);
    Some(Paragraph::table(format!("In all: {}.", totals(measured).join(", ")), rows))
}

fn ceilings(measured: &Measurement) -> Option<Paragraph> {
    let ceilings = measured.ceilings?;
    let arithmetic = ["f32", "f64"].into_iter().zip(ceilings.float_operations);
    let rates = arithmetic.filter_map(|(ty, rate)| Some(format!("{} in `{ty}`", format::arithmetic(rate? as f64))));
    let copying = format!("{} in a copy", format::bandwidth(ceilings.bytes as f64));
    let limits = format::list(std::iter::once(copying).chain(rates));
    Some(Paragraph::new(format!("The device's limits were measured as {limits}.")))
}

fn memory(measured: &Measurement) -> Option<Paragraph> {
    let profile = measured.profile.as_ref().filter(|_| !measured.held.is_empty())?;
    let (listed, others) = measured.held.split_at(measured.held.len().min(LISTED_LINES));
    let rest =
        (!others.is_empty()).then(|| (format::count(others.len(), "other line"), others.iter().map(|it| it.1).sum()));
    let resident = ("arguments and constants".to_owned(), profile.resident_bytes);
    let parts = listed.iter().map(|(line, bytes)| (line.to_string(), *bytes)).chain(rest).chain([resident]);
    let rows = parts.map(|(name, bytes)| vec![name, format::bytes(bytes)]);
    Some(Paragraph::table(format!("In memory at the peak of {}:", format::bytes(profile.peak_bytes)), rows))
}
