//! Cuts commands into submissions that a watchdog will let finish.
//!
//! Windows and amdgpu reset a GPU that spends 2 to 10 seconds on one submission, however many commands it holds. So we
//! measure what each *kind* of command takes, and submit about 100 ms of them at a time.

use std::time::Duration;

use rustc_hash::FxHashMap;

pub(crate) const BUDGET: Duration = Duration::from_millis(100);
/// A cost of zero could never be scaled up again.
const LEAST_COST: Duration = Duration::from_micros(1);
const FEW_COMMANDS: usize = 8;

/// Commands that should take about equally long. A size is given by its logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Dispatch { pipeline: usize, blocks: u32 },
    Write { bytes: u32 },
}

#[derive(Default)]
pub(crate) struct Pace(FxHashMap<Kind, Duration>);

impl Pace {
    /// A kind that has not been measured takes the whole budget, and so is measured alone.
    pub fn cost(&self, kind: Kind) -> Duration {
        self.0.get(&kind).copied().unwrap_or(BUDGET)
    }

    /// A loop that waits after every few short commands would spend most of its time on their timestamps.
    pub fn is_worth_measuring(&self, kinds: &[Kind]) -> bool {
        kinds.len() > FEW_COMMANDS || self.total_cost(kinds) > BUDGET / 100
    }

    /// Shares the time among commands that ran together, in proportion to what they were thought to cost.
    pub fn learn(&mut self, kinds: &[Kind], took: Duration) {
        let ratio = took.div_duration_f64(self.total_cost(kinds));
        let costs: Vec<_> = kinds.iter().map(|&kind| (kind, self.cost(kind).mul_f64(ratio).max(LEAST_COST))).collect();
        self.0.extend(costs);
    }

    fn total_cost(&self, kinds: &[Kind]) -> Duration {
        kinds.iter().map(|&kind| self.cost(kind)).sum()
    }
}

/// Runs of commands that each stay within the budget, or have just one command that costs anything.
pub(crate) fn split<T>(commands: &[T], cost: impl Fn(&T) -> Duration) -> Vec<&[T]> {
    let (mut runs, mut start, mut spent) = (Vec::new(), 0, Duration::ZERO);
    for (position, cost) in commands.iter().map(cost).enumerate() {
        if !spent.is_zero() && !cost.is_zero() && spent + cost > BUDGET {
            runs.push(&commands[start..position]);
            (start, spent) = (position, Duration::ZERO);
        }
        spent += cost;
    }
    runs.push(&commands[start..]);
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: Kind = Kind::Dispatch { pipeline: 0, blocks: 4 };
    const COPY: Kind = Kind::Write { bytes: 10 };

    fn lengths(pace: &Pace, commands: &[Kind]) -> Vec<usize> {
        split(commands, |&kind| pace.cost(kind)).iter().map(|run| run.len()).collect()
    }

    #[test]
    fn submissions_follow_the_measured_time() {
        let (mut pace, commands) = (Pace::default(), [KERNEL, COPY].repeat(4));
        assert_eq!(lengths(&pace, &commands), [1; 8]);

        pace.learn(&[KERNEL], Duration::from_millis(9));
        pace.learn(&[COPY], Duration::from_millis(1));
        assert_eq!(lengths(&pace, &commands), [8]);

        pace.learn(&commands, Duration::from_millis(180));
        assert_eq!(lengths(&pace, &commands), [4, 4]);

        pace.learn(&[KERNEL], Duration::from_secs(1));
        assert_eq!(lengths(&pace, &[COPY, COPY, KERNEL, COPY]), [2, 1, 1]);
    }

    #[test]
    fn only_a_few_commands_that_were_short_go_unmeasured() {
        let mut pace = Pace::default();
        pace.learn(&[KERNEL], Duration::from_micros(20));
        let commands = [&[KERNEL; 2][..], &[KERNEL; 9], &[KERNEL, COPY]];
        assert_eq!(commands.map(|kinds| pace.is_worth_measuring(kinds)), [false, true, true]);
    }

    #[test]
    fn what_costs_nothing_makes_no_submission_of_its_own() {
        let runs = split(&[0, 500, 0, 500, 0], |&milliseconds| Duration::from_millis(milliseconds));
        assert_eq!(runs, [&[0, 500, 0][..], &[500, 0]]);
    }
}
