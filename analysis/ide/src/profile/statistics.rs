//! What repeated runs say of a time: its median, how many of its digits mean anything, and whether it has changed.

use std::time::Duration;

use itertools::Itertools;
use lens_runtime::profile::median;
use serde::{Deserialize, Serialize};

use crate::format;

/// From one batch of runs to the next, a machine drifts by more than the runs of one batch show.
const LEAST_CHANGE: f64 = 0.15;
/// A change has to be this many times the spreads of its two times together.
const CLEARANCE: f64 = 3.0;
/// With fewer runs, the spread is not known,
const ENOUGH_RUNS: usize = 3;
/// and is taken to be this.
const ASSUMED_SPREAD: f64 = 0.05;
/// Waking a core or a driver's thread varies by about this much.
const JITTER: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub median: Duration,
    pub fastest: Duration,
    /// The middle half of the runs lie between these.
    pub quartiles: [Duration; 2],
    pub runs: usize,
}

impl Times {
    pub fn of(times: &[Duration]) -> Times {
        let sorted = times.iter().copied().sorted_unstable().collect_vec();
        let runs = sorted.len();
        let at = |position: usize| sorted.get(position).copied().unwrap_or_default();
        let quartiles = [at(runs / 4), at(runs.saturating_sub(1 + runs / 4))];
        Times { median: median(times.iter().copied()), fastest: at(0), quartiles, runs }
    }

    /// Half the distance between the quartiles, as a share of the median.
    pub fn spread(&self) -> Option<f64> {
        let [low, high] = self.quartiles;
        (self.runs >= ENOUGH_RUNS && !self.median.is_zero()).then(|| (high - low).div_duration_f64(self.median) / 2.0)
    }

    /// The median, up to the first digit that the runs disagree on.
    pub fn text(&self) -> String {
        let seconds = self.median.as_secs_f64();
        let doubt = seconds * self.spread().unwrap_or(ASSUMED_SPREAD);
        let digits = seconds.log10().floor() - doubt.log10().floor() + 1.0;
        format::duration_to(self.median, if digits.is_nan() { 1 } else { digits.clamp(1.0, 3.0) as i32 })
    }

    /// As a share of the earlier median, if it stands clear of the noise. The fastest runs have to agree, because
    /// whatever else the machine is doing moves them least.
    pub fn change_since(&self, before: &Times) -> Option<f64> {
        let spreads: f64 = [self, before].iter().map(|times| times.spread().unwrap_or(ASSUMED_SPREAD)).sum();
        let least_factor = 1.0 + LEAST_CHANGE.max(CLEARANCE * spreads);
        let exceeds = |slow: &Times, fast: &Times| {
            slow.median > fast.median.mul_f64(least_factor) + JITTER
                && slow.fastest > fast.fastest.mul_f64(1.0 + LEAST_CHANGE) + JITTER
        };
        let is_clear = !before.median.is_zero() && (exceeds(self, before) || exceeds(before, self));
        is_clear.then(|| self.median.div_duration_f64(before.median) - 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(micros: &[u64]) -> Times {
        Times::of(&micros.iter().copied().map(Duration::from_micros).collect_vec())
    }

    #[test]
    fn a_time_has_only_the_digits_that_its_runs_share() {
        let (steady, wavering) = (times(&[12_341, 12_345, 12_349]), times(&[10_100, 12_345, 14_900]));
        let (wild, single) = (times(&[5_000, 12_345, 40_000]), times(&[3_456_789]));
        assert_eq!([steady, wavering, wild, single].map(|it| it.text()), ["12.3 ms", "12 ms", "10 ms", "3.5 s"]);
    }

    #[test]
    fn a_change_has_to_stand_clear_of_the_noise() {
        let before = times(&[1000, 1000, 1010, 1020, 1500]);
        assert!(times(&[500, 500, 505, 510, 520]).change_since(&before).is_some_and(|it| (it + 0.5).abs() < 0.01));
        assert_eq!(times(&[1100, 1100, 1110, 1110, 1120]).change_since(&before), None);
        // Another program took the cores for most of the runs.
        assert_eq!(times(&[1005, 2000, 2000, 2010, 2020]).change_since(&before), None);
        assert_eq!(times(&[1300, 1350, 1400, 1900, 2400]).change_since(&before), None);
    }
}
