//! A run, as the user is told of it: in a line, in a report, and on the lines of the source as they are now.

mod follow;
mod lines;
mod report;
mod statistics;
mod work;

use itertools::Itertools;
use lens_runtime::profile::Cause;

pub(crate) use self::follow::follower;
pub(crate) use self::lines::{LineFigures, line_figures, slight_shares};
pub use self::report::{report, report_with_findings};
pub use self::statistics::Times;
pub use self::work::Utilisation;
use crate::{LastRun, Measurement, Verdict, format};

/// A line or a kernel with less of the time is left unmarked.
pub(crate) const NOTABLE_SHARE: f64 = 0.005;
/// In a headline, the characters of a failure, and those of the results, which the figures follow.
const MESSAGE_WIDTH: usize = 80;
const RESULT_WIDTH: usize = 28;

/// As in `✓ 42i32 · 1.20 ms (-12%) on GPU · 3 kernels · peak 78.1 MiB`. That it is stale comes first, since an editor
/// may cut off the end.
pub fn headline(last: &LastRun) -> String {
    let mut parts = Vec::from_iter(last.staleness.map(|staleness| staleness.mark()));
    parts.push(outcome(last));
    if last.trial.verdict == Verdict::Unverified {
        parts.push("unchecked".to_owned());
    }
    parts.extend(last.elsewhere.map(|target| format!("last run was on {target}")));
    if let Some(measured) = last.measured() {
        let change = last.change().map(change_text).unwrap_or_default();
        let place = last.place().map(|place| format!(" {place}")).unwrap_or_default();
        parts.push(format!("{}{change}{place}", measured.times.text()));
        parts.extend(totals(measured));
    }
    parts.join(" · ")
}

/// Only what is current gets a tick.
fn outcome(LastRun { trial, staleness, .. }: &LastRun) -> String {
    let sign = if trial.verdict == Verdict::AsExpected && staleness.is_none() { "✓" } else { "→" };
    let first_line = |message: &str| format::abridge(message.lines().next().unwrap_or_default(), MESSAGE_WIDTH);
    match (&trial.outcome, &trial.verdict) {
        _ if let Some(file) = &trial.conditions.saved_in => format!("from {file}"),
        (_, Verdict::Unexpected(why)) => format!("✗ {}", format::abridge(why, MESSAGE_WIDTH)),
        (Err(_), Verdict::AsExpected) => format!("{sign} fails as expected"),
        (Err(failure), _) => format!("✗ {}", first_line(&failure.message)),
        (Ok(measured), _) => {
            let results = measured.results.iter().map(|(_, text)| text).join(" ");
            format!("{sign} {}", format::abridge(&results, RESULT_WIDTH))
        }
    }
}

/// The number of kernels and the peak memory, if there is a profile.
pub(crate) fn totals(measured: &Measurement) -> impl Iterator<Item = String> {
    let peak = measured.profile.as_ref().map(|profile| format!("peak {}", format::bytes(profile.peak_bytes)));
    peak.into_iter().flat_map(|peak| [format::count(measured.kernel_count(), "kernel"), peak])
}

pub(crate) fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::Device(_) => "on the device",
        Cause::Launch(_) => "launching",
        Cause::Wait => "waiting for the device",
        Cause::Allocation => "allocating",
        Cause::Host => "on the host",
    }
}

/// As in ` (-12%)`, or ` (×36)` from three times as long on.
fn change_text(change: f64) -> String {
    match change + 1.0 {
        factor if factor >= 3.0 => format!(" (×{})", format::speed_factor(factor)),
        _ => format!(" ({:+.0}%)", 100.0 * change),
    }
}

impl LastRun<'_> {
    /// Since the previous run.
    pub fn change(&self) -> Option<f64> {
        self.measured()?.change_since(self.previous?.outcome.as_ref().ok()?)
    }
}

impl Measurement {
    /// As a share of the other's time, if that is more than noise. The same code cannot have changed.
    pub fn change_since(&self, before: &Measurement) -> Option<f64> {
        let is_same = self.fingerprint.is_some() && self.fingerprint == before.fingerprint;
        self.times.change_since(&before.times).filter(|_| !is_same)
    }
}
