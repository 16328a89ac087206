//! A run, as the user is told of it: in a line, in a table, and on the lines of the source as they are now.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use lens_semantics::File;
use similar::{DiffTag, TextDiff};

use crate::place::source_text;
use crate::{Bench, Database, Entry, Line, Measurement, Paragraph, Trial, Verdict, format};

/// A smaller change between two runs is noise.
const NOTABLE_CHANGE: f64 = 0.05;
/// A line or a kernel with less of the time is left unmarked.
pub(crate) const NOTABLE_SHARE: f64 = 0.005;
const BAR_WIDTH: f64 = 8.0;

/// As in `✓ 42i32 · 1.20 ms (-12%) · 3 kernels · peak 78.1 MiB`.
pub fn headline(db: &Database, bench: &Bench) -> Option<String> {
    let trial = bench.last.as_ref()?;
    let mut parts = vec![match (&trial.outcome, &trial.verdict) {
        (_, Verdict::Unexpected(why)) => format!("✗ {}", format::abridge(why, 80)),
        (Err(_), Verdict::AsExpected) => "✓ fails as expected".to_owned(),
        (Err(failure), _) => format!("✗ {}", format::abridge(failure.message.lines().next()?, 80)),
        (Ok(measured), verdict) => {
            let results = measured.results.iter().map(|(_, text)| text).join(" ");
            format!("{} {}", if *verdict == Verdict::AsExpected { "✓" } else { "→" }, format::abridge(&results, 28))
        }
    }];
    if let Ok(measured) = &trial.outcome {
        let before = bench.previous.as_ref().and_then(|previous| previous.outcome.as_ref().ok());
        parts.push(format::duration(measured.time) + &change(before.map(|before| before.time), measured.time));
        parts.extend(totals(measured));
    }
    parts.extend(trial.is_stale(db).then(|| "stale".to_owned()));
    Some(parts.join(" · "))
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
pub fn report(db: &Database, entry: &Entry, trial: &Trial) -> Vec<Paragraph> {
    let subject = format!("`{}` on `{}`", entry.name, trial.input.label(db, entry).replace('`', "'"));
    let mut report = vec![match &trial.outcome {
        Err(failure) => Paragraph::new(format!("{subject} failed: {}", failure.message)),
        Ok(measured) => Paragraph::table(
            format!("{subject} took {} on {}.", format::duration(measured.time), measured.device),
            measured.results.iter().map(|(ty, text)| vec![ty.clone(), text.clone()]),
        ),
    }];
    let why_not_gpu = trial.outcome.as_ref().ok().and_then(|measured| measured.why_not_gpu.as_ref());
    report.extend(why_not_gpu.map(|reason| Paragraph::new(format!("It ran on the CPU, because {reason}."))));
    report.extend(match &trial.verdict {
        Verdict::Unchecked => None,
        Verdict::AsExpected => Some(Paragraph::new("That is what the test case expects.")),
        Verdict::Unexpected(why) => Some(Paragraph::new(format!("That is not what the test case expects: {why}."))),
    });
    report.extend(trial.outcome.iter().filter(|measured| measured.profile.is_some()).map(|measured| {
        let rows = measured.work.iter().map(|work| {
            let line = work.lines.first().map(|(line, _)| line.to_string()).unwrap_or_default();
            let cells = [work.activity.name.to_string(), percent(measured.share(work.activity.time))];
            cells.into_iter().chain(work.figures()).chain([line]).collect()
        });
        let caveat = if measured.is_on_cpu { " These are the CPU's own kernels, not those for a GPU." } else { "" };
        Paragraph::table(format!("After a warm-up: {}.{caveat}", totals(measured).join(", ")), rows)
    }));
    report
        .extend(trial.is_stale(db).then(|| Paragraph::new("These figures are stale: the program has changed since.")));
    report
}

fn percent(share: f64) -> String {
    format!("{:3.0}%", 100.0 * share)
}

/// For each line of the file that takes time, a label such as `▆▆▆ 38% 1.20 ms (-12%)`.
pub fn line_labels(db: &Database, bench: &Bench, file: File) -> Vec<(u32, String)> {
    let Some((trial, Ok(measured))) = bench.last.as_ref().map(|trial| (trial, &trial.outcome)) else {
        return Vec::new();
    };
    let before = bench.previous.as_ref().map(|previous| line_times(db, previous, file)).unwrap_or_default();
    let stale = if trial.is_stale(db) { " stale" } else { "" };
    let label = |(line, time): (u32, Duration)| {
        let share = Some(measured.share(time)).filter(|&share| share >= NOTABLE_SHARE)?;
        let bar = "▆".repeat((share * BAR_WIDTH).ceil() as usize);
        let (percent, change) = (percent(share), change(before.get(&line).copied(), time));
        Some((line, format!("{bar} {} {}{change}{stale}", percent.trim_start(), format::duration(time))))
    };
    line_times(db, trial, file).into_iter().filter_map(label).collect()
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
