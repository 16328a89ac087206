//! What a run says of each line of a file.
//!
//! A line's *own* time is that of its own code. The time *below* it is that of the functions which it calls. In a file of
//! the user's, the code of a library counts as the calling line's own.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use lens_ir::Sweep;
use lens_runtime::profile::{Cause, Work};
use lens_semantics::File;

use super::{NOTABLE_SHARE, cause_name, change_text, follower};
use crate::measurement::largest_first;
use crate::{Count, Database, Entry, Frame, LastRun, Line, Measurement, Paragraph, ReferenceRun, Spent, Trial, format};

const BAR_WIDTH: f64 = 8.0;
/// Less time than this needs no explaining: not by calls, callers or counts.
const WORTH_EXPLAINING: f64 = 0.02;
/// A share of a line's time that is worth naming: that of a cause other than a kernel, or of estimates.
const TELLING_PART: f64 = 0.25;
/// A line has changed if it accounts for this much of the run's change,
const PART_OF_CHANGE: f64 = 0.25;
/// and its own time differs by this factor.
const LEAST_FACTOR: f64 = 1.3;
/// A listing of all lines also gives shares down to this one, so that they add up in a long program.
const SLIGHT_SHARE: f64 = 0.0005;
const SWEEPS: [(Sweep, &str); 5] = [
    (Sweep::Primal, "forward"),
    (Sweep::Tangent, "tangents"),
    (Sweep::Tape, "tape"),
    (Sweep::Recomputed, "recomputed"),
    (Sweep::Adjoint, "backward"),
];
const LISTED_CALLERS: usize = 3;
/// A line is left unmarked if it holds less than this share of the peak memory, or these bytes.
const NOTABLE_MEMORY: f64 = 0.05;
const NOTABLE_BYTES: f64 = 65536.0;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LineFigures {
    /// As in `▆▆▆ 38% 1.2 ms (-12%) · 71% with calls`. The first percentage is the line's own share.
    pub time: Option<String>,
    /// Why it takes that long, and the memory that it holds, each in a few words.
    pub details: Vec<String>,
    /// Its time, with that below it, for each caller. Empty unless there are several.
    pub callers: Vec<Caller>,
    pub stale: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Caller {
    frame: Frame,
    share: String,
    time: Duration,
}

/// The time of the call paths that go through one line.
#[derive(Default)]
struct Through<'a> {
    own: Vec<&'a Spent>,
    /// With the position of the line in its stack.
    all: Vec<(&'a Spent, usize)>,
}

/// By the number that each line has now.
pub(crate) fn line_figures(db: &Database, last: Option<LastRun>, file: File) -> BTreeMap<u32, LineFigures> {
    let Some(last) = last else { return BTreeMap::new() };
    let Some(measured) = last.measured() else { return BTreeMap::new() };
    let follow = follower(db, last.trial, file);
    let lines = lines_through(measured, &follow);
    let change = last.change().and(last.previous).and_then(|previous| Change::new(db, previous, measured, file));
    let mut figures = BTreeMap::<u32, LineFigures>::new();
    for (&line, through) in &lines {
        let Some(time) = measured.time_label(through, |own| change.as_ref()?.of(line, own)) else { continue };
        let cause = measured.main_cause(through.own.iter().copied()).filter(|_| measured.is_notable(&through.own));
        let callers = measured.callers(through);
        let details = measured.by_sweep(&through.own).into_iter().chain(cause).collect();
        figures.insert(line, LineFigures { time: Some(time), details, callers, stale: None });
    }
    for count in measured.counts.iter().filter(|count| measured.share(measured.inside(count)) >= WORTH_EXPLAINING) {
        if let Some(line) = follow(&count.line) {
            figures.entry(line).or_default().details.push(count.text());
        }
    }
    let peak = measured.profile.as_ref().map_or(0.0, |profile| profile.peak_bytes as f64);
    let least_bytes = NOTABLE_BYTES.max(NOTABLE_MEMORY * peak);
    for (line, bytes) in measured.held.iter().filter(|(_, bytes)| *bytes as f64 >= least_bytes) {
        if let Some(line) = follow(line) {
            figures.entry(line).or_default().details.push(format!("{} at the peak", format::bytes(*bytes)));
        }
    }
    for line in figures.values_mut() {
        line.stale = last.staleness.map(|staleness| staleness.mark());
    }
    figures
}

/// The own share, as in `0.3%`, of each line that is too quick for [`line_figures`].
pub(crate) fn slight_shares(db: &Database, last: Option<LastRun>, file: File) -> BTreeMap<u32, String> {
    let Some(last) = last else { return BTreeMap::new() };
    let Some(measured) = last.measured() else { return BTreeMap::new() };
    let lines = lines_through(measured, &follower(db, last.trial, file));
    lines.into_iter().filter_map(|(line, through)| Some((line, measured.slight_share(&through)?))).collect()
}

fn lines_through<'a>(measured: &'a Measurement, follow: &impl Fn(&Line) -> Option<u32>) -> BTreeMap<u32, Through<'a>> {
    let numbers = measured.frames.iter().map(|frame| follow(&frame.line)).collect_vec();
    let mut lines = BTreeMap::<u32, Through>::new();
    for spent in &measured.spent {
        let owner = measured.stack(spent).position(|frame| !frame.is_library);
        let here = spent.stack.iter().enumerate().filter_map(|(depth, &frame)| Some((numbers[frame]?, depth)));
        for (line, depth) in here.unique_by(|&(line, _)| line) {
            let through = lines.entry(line).or_default();
            if depth == 0 || Some(depth) == owner {
                through.own.push(spent);
            }
            through.all.push((spent, depth));
        }
    }
    lines
}

fn total<'a>(spent: impl IntoIterator<Item = &'a &'a Spent>) -> Duration {
    spent.into_iter().map(|spent| spent.time).sum()
}

/// A change of the whole run's time that is more than noise.
struct Change {
    /// In seconds.
    of_run: f64,
    /// Each line's own time in the previous run.
    before: BTreeMap<u32, Duration>,
}

impl Change {
    fn new(db: &Database, previous: &Trial, now: &Measurement, file: File) -> Option<Change> {
        let before = previous.outcome.as_ref().ok().filter(|before| !before.spent.is_empty())?;
        let lines = lines_through(before, &follower(db, previous, file));
        Some(Change {
            of_run: now.times.median.as_secs_f64() - before.times.median.as_secs_f64(),
            before: lines.into_iter().map(|(line, through)| (line, total(&through.own))).collect(),
        })
    }

    /// As in ` (-12%)`. Time moves between neighbouring lines when code is compiled anew, so a small change says nothing.
    fn of(&self, line: u32, now: Duration) -> Option<String> {
        let before = self.before.get(&line).copied().unwrap_or_default();
        let is_behind_it = (now.as_secs_f64() - before.as_secs_f64()) / self.of_run >= PART_OF_CHANGE;
        let factor = now.div_duration_f64(before);
        let is_telling = is_behind_it && factor.max(1.0 / factor) >= LEAST_FACTOR;
        // Too few samples hit it before for a factor.
        let is_new = factor > 1.0 / NOTABLE_SHARE;
        is_telling.then(|| if is_new { " (new)".to_owned() } else { change_text(factor - 1.0) })
    }
}

impl Measurement {
    fn is_notable(&self, spent: &[&Spent]) -> bool {
        self.share(total(spent)) >= NOTABLE_SHARE
    }

    fn slight_share(&self, through: &Through) -> Option<String> {
        let share = self.share(total(&through.own));
        let mark = if through.own.iter().any(|spent| spent.is_estimate) { "~" } else { "" };
        (SLIGHT_SHARE..NOTABLE_SHARE).contains(&share).then(|| format!("{mark}{:.1}%", 100.0 * share))
    }

    /// See [`LineFigures::time`]. `change` words how the line's own time differs from the previous run's.
    fn time_label(&self, through: &Through, change: impl Fn(Duration) -> Option<String>) -> Option<String> {
        let all = through.all.iter().map(|&(spent, _)| spent);
        let own = total(&through.own);
        let with_calls: Duration = all.clone().map(|spent| spent.time).sum();
        let below = (self.share(with_calls - own) >= WORTH_EXPLAINING).then(|| self.share_text(all));
        let below = below.map(|share| format!(" · {share} with calls"));
        if !self.is_notable(&through.own) {
            return below.map(|below| self.slight_share(through).unwrap_or("0%".to_owned()) + &below);
        }
        let bar = "▆".repeat((self.share(own) * BAR_WIDTH).round().max(1.0) as usize);
        let share = self.share_text(through.own.iter().copied());
        let time = format::duration_to(own, 2);
        let change = change(own).unwrap_or_default();
        let estimate = if share.starts_with('~') { " (estimate)" } else { "" };
        Some(format!("{bar} {share} {time}{estimate}{change}{}", below.unwrap_or_default()))
    }

    /// As in `38%`, or `~38%` if much of that is an estimate.
    pub(crate) fn share_text<'a>(&self, spent: impl Iterator<Item = &'a Spent> + Clone) -> String {
        let time: Duration = spent.clone().map(|spent| spent.time).sum();
        let estimated: Duration = spent.filter(|spent| spent.is_estimate).map(|spent| spent.time).sum();
        let mark = if estimated > time.mul_f64(TELLING_PART) { "~" } else { "" };
        format!("{mark}{}", format::percent(self.share(time)))
    }

    /// As in `12% forward, 30% backward`, if any of it is a derivative's. These too are shares of the run.
    fn by_sweep(&self, spent: &[&Spent]) -> Option<String> {
        let part = |(sweep, word): (Sweep, &str)| {
            let own = spent.iter().copied().filter(|spent| spent.sweep == sweep).collect_vec();
            self.is_notable(&own).then(|| (sweep, format!("{} {word}", self.share_text(own.iter().copied()))))
        };
        let parts = SWEEPS.into_iter().filter_map(part).collect_vec();
        parts.iter().any(|(sweep, _)| *sweep != Sweep::Primal).then(|| parts.iter().map(|(_, text)| text).join(", "))
    }

    /// What takes much of this time, unless that is only kernels.
    pub(super) fn main_cause<'a>(&self, spent: impl Iterator<Item = &'a Spent> + Clone) -> Option<String> {
        let activities = &self.profile.as_ref()?.activities;
        let named = |spent: &Spent| {
            let name = match spent.cause {
                Cause::Device(activity) if matches!(activities[activity].work, Work::Kernel(_)) => return None,
                Cause::Device(_) => "copying",
                cause => cause_name(cause),
            };
            Some((name, spent.time))
        };
        let &(name, time) = largest_first(spent.clone().filter_map(named)).first()?;
        match time.div_duration_f64(spent.map(|spent| spent.time).sum()) {
            0.95.. => Some(name.to_owned()),
            0.5.. => Some(format!("mostly {name}")),
            part => (part >= TELLING_PART).then(|| format!("partly {name}")),
        }
    }

    /// Callers are told apart at the first frame, from the line outwards, at which the notable paths differ.
    fn callers(&self, through: &Through) -> Vec<Caller> {
        let outer = through.all.iter().map(|&(spent, depth)| (&spent.stack[depth + 1..], spent)).collect_vec();
        let longest = outer.iter().map(|(stack, _)| stack.len()).max().unwrap_or(0);
        let notable_at = |depth: usize| {
            let times = outer.iter().filter_map(|(stack, spent)| Some((*stack.get(depth)?, spent.time)));
            let mut callers = largest_first(times);
            callers.retain(|&(_, time)| self.share(time) >= WORTH_EXPLAINING);
            (callers.len() > 1).then_some((depth, callers))
        };
        let Some((depth, callers)) = (0..longest).find_map(notable_at) else { return Vec::new() };
        let caller = |(frame, time): (usize, Duration)| {
            let spent = outer.iter().filter(|(stack, _)| stack.get(depth) == Some(&frame)).map(|&(_, spent)| spent);
            Caller { frame: self.frames[frame].clone(), share: self.share_text(spent), time }
        };
        callers.into_iter().map(caller).collect()
    }

    /// The time of the lines of a loop or an `if`, with that below them.
    fn inside(&self, Count { line, last_line, .. }: &Count) -> Duration {
        let is_inside =
            |frame: &Frame| (line.number..=*last_line).contains(&frame.line.number) && frame.line.path == line.path;
        self.spent.iter().filter(|spent| self.stack(spent).any(is_inside)).map(|spent| spent.time).sum()
    }
}

impl Count {
    /// As in `900 trips`, `37 trips on average, up to 2000` or `true 3% of the time`.
    pub fn text(&self) -> String {
        let mean = self.passes as f64 / self.executions as f64;
        let trips = |count: u64| format!("{} trip{}", format::number(count as i64), if count == 1 { "" } else { "s" });
        let most = format::number(self.most as i64);
        match (self.is_loop, self.passes) {
            (true, passes) if passes == self.most.saturating_mul(self.executions) => trips(self.most),
            (true, _) if mean < 9.5 => format!("{mean:.1} trips on average, up to {most}"),
            (true, _) => format!("{} on average, up to {most}", trips(mean.round() as u64)),
            (false, 0) => "never true".to_owned(),
            (false, passes) if passes == self.executions => "always true".to_owned(),
            (false, _) if mean < 0.01 => format!("true once in {}", format::number((1.0 / mean).round() as i64)),
            (false, _) if mean > 0.99 => {
                format!("false once in {}", format::number((1.0 / (1.0 - mean)).round() as i64))
            }
            (false, _) => format!("true {} of the time", format::percent(mean)),
        }
    }
}

impl LineFigures {
    /// All of it in one line.
    pub fn hint(&self) -> String {
        let parts = self.time.iter().cloned().chain(self.explanations());
        parts.chain(self.stale.clone()).join(" · ")
    }

    /// All but the time.
    pub fn explanations(&self) -> impl Iterator<Item = String> {
        let each = self.callers.iter().take(LISTED_CALLERS).map(|it| format!("{} from {}", it.share, it.frame.line));
        let callers = (!self.callers.is_empty()).then(|| each.collect_vec().join(", "));
        self.details.iter().cloned().chain(callers)
    }

    pub fn paragraph(&self, entry: &Entry, reference: Option<&ReferenceRun>) -> Paragraph {
        let time = self.time.as_deref().map(|time| time.trim_start_matches(['▆', ' ']).to_owned());
        let text = time.into_iter().chain(self.details.clone()).chain(self.stale.clone()).join(" · ");
        let row = |Caller { frame, share, time }: &Caller| {
            vec![format!("from {}, in {}", frame.line, frame.function), share.clone(), format::duration_to(*time, 2)]
        };
        let place = reference.map_or(format!("on the {}", entry.target()), |it| format!("with {}", it.name));
        let run = format!("the last run of `{}` {place}", entry.name);
        Paragraph::table(format!("This line in {run}: {text}."), self.callers.iter().map(row))
    }
}
