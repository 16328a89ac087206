//! Our kernels, time and memory beside the reference compiler's, line by line.
//!
//! The reference compiler gives a whole kernel one position, that of its operation. So here ours go to the line of their
//! operation too, and not to the lines that their time is spent on.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use lens_passes::Stage;
use lens_runtime::profile::{Cause, Work};

use crate::place::source_text;
use crate::{
    Database, Entry, FailureReport, Line, Measurement, Paragraph, Trial, Verdict, format, line_index, profile,
};

/// A line is left out if on both sides it has less of the time than this, and less of the memory.
const LEAST_TIME: f64 = 0.01;
const LEAST_MEMORY: f64 = 0.05;
const CODE_WIDTH: usize = 32;

#[derive(Clone, Default)]
struct LineTotals {
    kernels: usize,
    time: Duration,
    bytes: u64,
}

/// One compiler's run.
struct Side<'a> {
    measured: &'a Measurement,
    lines: BTreeMap<Line, LineTotals>,
}

/// The database holds the text that both ran. The verdict of `theirs` is on the results of `ours`. Fails as either did.
pub fn by_line(db: &Database, entry: &Entry, ours: &Trial, theirs: &Trial) -> Result<Vec<Paragraph>, FailureReport> {
    let own = ours.outcome.as_ref().map_err(Clone::clone)?;
    let other = theirs.outcome.as_ref().map_err(Clone::clone)?;
    let entry = entry.on(ours.conditions.target.unwrap_or_default());
    let sides = [Side::ours(db, &entry, own), Side::theirs(other)];
    let totals = sides.iter().zip(["futhark-lens", "reference"]).map(|(Side { measured, .. }, name)| {
        let figures = [name.to_owned(), measured.times.text()].into_iter().chain(profile::totals(measured));
        figures.chain([format!("on {}", measured.device)]).collect()
    });
    let results = match &theirs.verdict {
        Verdict::Unexpected(why) => format!("The reference compiler's results differ: {why}."),
        _ => "The results are the same.".to_owned(),
    };
    let subject = format!("{}. {results}", entry.with_input_text(db, &ours.input));
    Ok(vec![Paragraph::table(subject, totals), table(db, &sides)])
}

fn table(db: &Database, sides: &[Side; 2]) -> Paragraph {
    let heading = ["", "", "futhark-lens", "", "", "reference", "", ""].map(String::from).to_vec();
    let notable = sides.iter().flat_map(|side| side.lines.keys().filter(|line| side.is_notable(line)));
    let rows = notable.sorted().dedup().map(|line| {
        let file = db.file(&line.path);
        let code = line_index(db, file).line(line.number).map_or("", |range| &source_text(db, file)[range]);
        let figures = sides.iter().flat_map(|side| side.lines.get(line).cloned().unwrap_or_default().cells());
        [line.to_string(), format::abridge(code, CODE_WIDTH)].into_iter().chain(figures).collect()
    });
    let besides =
        sides.iter().flat_map(|side| LineTotals { time: side.outside_kernels(), ..LineTotals::default() }.cells());
    let besides = ["outside kernels", ""].map(String::from).into_iter().chain(besides).collect();
    let legend = "The kernels of each line's operations, their time, and what the line holds at the peak:";
    Paragraph::table(legend.to_owned(), [heading].into_iter().chain(rows).chain([besides]))
}

impl<'a> Side<'a> {
    fn ours(db: &Database, entry: &Entry, measured: &'a Measurement) -> Side<'a> {
        let code = entry.code(db, Stage::Expand).ok();
        let work = measured.work.iter().filter_map(|work| {
            let operation = code.and_then(|code| code.span(work.activity.origin)).map(|span| Line::of(db, span));
            Some((operation.or_else(|| work.line.clone())?, work.activity.work, work.activity.time))
        });
        Side::new(measured, work)
    }

    /// One of its kernels, such as that for transposing, may serve several lines.
    fn theirs(measured: &'a Measurement) -> Side<'a> {
        let work = measured.spent.iter().filter_map(|spent| {
            let Cause::Device(activity) = spent.cause else { return None };
            Some((measured.owner(spent)?.clone(), measured.profile.as_ref()?.activities[activity].work, spent.time))
        });
        Side::new(measured, work)
    }

    fn new(measured: &'a Measurement, work: impl Iterator<Item = (Line, Work, Duration)>) -> Side<'a> {
        let mut lines = BTreeMap::<Line, LineTotals>::new();
        for (line, work) in work.map(|(line, work, time)| (line, (work, time))).into_group_map() {
            let kernels = work.iter().map(|(work, _)| work).filter(|work| matches!(work, Work::Kernel(_))).unique();
            let time = work.iter().map(|(_, time)| time).sum();
            lines.insert(line, LineTotals { kernels: kernels.count(), time, bytes: 0 });
        }
        for (line, bytes) in &measured.held {
            lines.entry(line.clone()).or_default().bytes = *bytes;
        }
        Side { measured, lines }
    }

    fn is_notable(&self, line: &Line) -> bool {
        let peak = self.measured.profile.as_ref().map_or(0, |profile| profile.peak_bytes);
        let LineTotals { time, bytes, .. } = self.lines[line];
        self.measured.share(time) >= LEAST_TIME || bytes as f64 > LEAST_MEMORY * peak as f64
    }

    fn outside_kernels(&self) -> Duration {
        self.measured.times.median.saturating_sub(self.lines.values().map(|figures| figures.time).sum())
    }
}

impl LineTotals {
    fn cells(self) -> [String; 3] {
        let LineTotals { kernels, time, bytes } = self;
        let cells = [
            (kernels > 0).then(|| format::count(kernels, "kernel")),
            (!time.is_zero()).then(|| format::duration_to(time, 2)),
            (bytes > 0).then(|| format::bytes(bytes)),
        ];
        cells.map(Option::unwrap_or_default)
    }
}
