//! A run, as the user is told of it: in a line, in a table, and on the lines of the source as they are now.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use lens_semantics::File;
use similar::{DiffTag, TextDiff};

use crate::place::source_text;
use crate::{Database, Entry, LastRun, Line, Measurement, Paragraph, Trial, Verdict, format};

/// A smaller change between two runs is noise.
const NOTABLE_CHANGE: f64 = 0.05;
/// A line or a kernel with less of the time is left unmarked.
pub(crate) const NOTABLE_SHARE: f64 = 0.005;
const BAR_WIDTH: f64 = 8.0;

/// As in `✓ 42i32 · 1.20 ms (-12%) on GPU · 3 kernels · peak 78.1 MiB`. That it is stale comes first, since an editor
/// may cut off the end.
pub fn headline(last: &LastRun) -> String {
    let mut parts = Vec::from_iter(last.staleness.map(|staleness| staleness.mark()));
    parts.push(outcome(last));
    parts.extend((last.trial.verdict == Verdict::Unverified).then(|| "unchecked".to_owned()));
    parts.extend(last.elsewhere.map(|target| format!("last run was on {target}")));
    if let Some(measured) = last.measured() {
        let before = last.previous.and_then(|previous| previous.outcome.as_ref().ok());
        let change = change(before.map(|before| before.time), measured.time);
        let place = last.trial.conditions.target.map(|target| format!(" on {target}")).unwrap_or_default();
        parts.push(format!("{}{change}{place}", format::duration(measured.time)));
        parts.extend(totals(measured));
    }
    parts.join(" · ")
}

/// Only what is current gets a tick.
fn outcome(LastRun { trial, staleness, .. }: &LastRun) -> String {
    let sign = if trial.verdict == Verdict::AsExpected && staleness.is_none() { "✓" } else { "→" };
    let first_line = |message: &str| format::abridge(message.lines().next().unwrap_or_default(), 80);
    match (&trial.outcome, &trial.verdict) {
        (_, Verdict::Unexpected(why)) => format!("✗ {}", format::abridge(why, 80)),
        (Err(_), Verdict::AsExpected) => format!("{sign} fails as expected"),
        (Err(failure), _) => format!("✗ {}", first_line(&failure.message)),
        (Ok(measured), _) => {
            format!("{sign} {}", format::abridge(&measured.results.iter().map(|(_, text)| text).join(" "), 28))
        }
    }
}

pub(crate) fn totals(measured: &Measurement) -> impl Iterator<Item = String> {
    let peak = measured.profile.as_ref().map(|profile| format!("peak {}", format::bytes(profile.peak_bytes)));
    peak.into_iter().flat_map(|peak| [format::count(measured.kernel_count(), "kernel"), peak])
}

/// As in ` (-12%)`, or nothing.
fn change(before: Option<Duration>, now: Duration) -> String {
    let change = before.filter(|before| !before.is_zero()).map(|before| now.div_duration_f64(before) - 1.0);
    change
        .filter(|change| change.abs() >= NOTABLE_CHANGE)
        .map(|it| format!(" ({:+.0}%)", 100.0 * it))
        .unwrap_or_default()
}

/// The outcome, the results, and the table of kernels.
pub fn report(db: &Database, entry: &Entry, last: &LastRun) -> Vec<Paragraph> {
    let trial = last.trial;
    let subject = format!("`{}` on `{}`", entry.name, trial.input.label(db, entry).replace('`', "'"));
    let mut report = Vec::from_iter(last.staleness.map(|staleness| Paragraph::new(staleness.sentence())));
    report.push(match &trial.outcome {
        Err(failure) => Paragraph::new(format!("{subject} failed: {}", failure.message)),
        Ok(measured) => {
            let time = format::duration(measured.time);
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
    report.extend(last.measured().filter(|measured| measured.profile.is_some()).map(|measured| {
        let rows = measured.work.iter().map(|work| {
            let line = work.lines.first().map(|(line, _)| line.to_string()).unwrap_or_default();
            let cells = [work.activity.name.to_string(), percent(measured.share(work.activity.time))];
            cells.into_iter().chain(work.figures()).chain([line]).collect()
        });
        Paragraph::table(format!("After a warm-up: {}.", totals(measured).join(", ")), rows)
    }));
    report
}

fn percent(share: f64) -> String {
    format!("{:3.0}%", 100.0 * share)
}

/// For each line of the file that takes time, a label such as `▆▆▆ 38% 1.20 ms (-12%)`.
pub fn line_labels(db: &Database, last: Option<LastRun>, file: File) -> Vec<(u32, String)> {
    let Some((last, Some(measured))) = last.map(|last| (last, last.measured())) else { return Vec::new() };
    let before = last.previous.map(|previous| line_times(db, previous, file)).unwrap_or_default();
    let stale = last.staleness.map(|staleness| format!(" {}", staleness.mark())).unwrap_or_default();
    let label = |(line, time): (u32, Duration)| {
        let share = Some(measured.share(time)).filter(|&share| share >= NOTABLE_SHARE)?;
        let bar = "▆".repeat((share * BAR_WIDTH).ceil() as usize);
        let (percent, change) = (percent(share), change(before.get(&line).copied(), time));
        Some((line, format!("{bar} {} {}{change}{stale}", percent.trim_start(), format::duration(time))))
    };
    line_times(db, last.trial, file).into_iter().filter_map(label).collect()
}

fn line_times(db: &Database, trial: &Trial, file: File) -> BTreeMap<u32, Duration> {
    let (follow, mut times) = (follower(db, trial, file), BTreeMap::new());
    for (line, time) in trial.outcome.iter().flat_map(|measured| &measured.work).flat_map(|work| &work.lines) {
        if let Some(line) = follow(line) {
            *times.entry(line).or_default() += *time;
        }
    }
    times
}

/// Says where a line that the trial ran is in `file` now. A changed line stays put, and a deleted one is nowhere.
pub(crate) fn follower(db: &Database, trial: &Trial, file: File) -> impl Fn(&Line) -> Option<u32> {
    let path = file.path(db);
    let old = trial.texts.iter().find(|(ran, _)| ran == path).map_or("", |(_, text)| text);
    let changes = TextDiff::from_lines(old, source_text(db, file)).ops().to_vec();
    move |line| {
        let number = line.number as usize;
        let change = changes.get(changes.partition_point(|change| change.old_range().end <= number));
        let change = change.filter(|change| line.path == path && change.old_range().contains(&number))?;
        let (tag, old, new) = change.as_tag_tuple();
        (tag != DiffTag::Delete).then(|| (new.start + number - old.start).min(new.end - 1) as u32)
    }
}
