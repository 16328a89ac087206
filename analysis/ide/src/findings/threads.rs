//! A kernel that leaves most of the device idle: it has too few threads, or a few of them have most of the work.

use lens_ir::Op;
use lens_runtime::profile::{Tally, Threads};

use super::case::{Case, Kernel, number};
use super::{Finding, Kind, NOTABLE_SECONDS, Words};

/// The additions from which a thread has much work.
const MUCH_WORK: f64 = 20_000.0;
/// A GPU is mostly idle below this share of its threads, and the CPU below this share of its cores.
const FEW_THREADS: f64 = 0.125;
const FEW_CORES: f64 = 0.7;
/// The longest loop, and the busiest thread, as multiples of the mean.
const UNEVEN_TRIPS: f64 = 8.0;
const UNEVEN_THREADS: f64 = 4.0;

impl Case<'_> {
    pub(super) fn threads(&self) -> Vec<Finding> {
        let busy = self.kernels.iter().filter(|it| !it.is_sequential() && self.work_of_busiest(it) >= Some(MUCH_WORK));
        busy.filter_map(|kernel| self.too_few(kernel).or_else(|| self.uneven(kernel))).collect()
    }

    /// In additions.
    pub(super) fn work_of_busiest(&self, kernel: &Kernel) -> Option<f64> {
        self.counted_threads(kernel).map(|threads| threads.busiest as f64).or(kernel.work)
    }

    /// Of the statement's slowest kernel.
    fn counted_threads(&self, kernel: &Kernel) -> Option<Threads> {
        let activities = &self.run?.1.activities;
        kernel.activities.iter().map(|&it| &activities[it]).max_by_key(|it| it.time)?.threads
    }

    fn enough_threads(&self) -> f64 {
        self.capacity() * if self.is_on_cpu() { FEW_CORES } else { FEW_THREADS }
    }

    fn too_few(&self, kernel: &Kernel) -> Option<Finding> {
        // Without sequential code inside, it is the device that chose to make few threads, as for a short scan.
        let inside = &kernel.at.statements()[1..];
        inside.iter().any(|stm| matches!(stm.op, Op::Loop(_) | Op::Soac(_) | Op::Call(_))).then_some(())?;
        let working = |it: Threads| (it.count as f64 * 100.0 / it.busiest_percent as f64).ceil();
        let counted = || self.counted_threads(kernel).filter(|_| self.longest_loop(kernel).is_none()).map(working);
        let threads = kernel.points.or_else(counted).filter(|&threads| threads < self.enough_threads())?;
        // More threads cannot shorten a launch that is over at once.
        (self.run.is_none() || kernel.seconds >= NOTABLE_SECONDS * kernel.runs).then_some(())?;
        // Of the maps that have fused, the one to name is that around the loop.
        let map = self.costliest_loop(kernel).and_then(|it| self.outermost_map(it.stm.origin));
        let span = self.code.span(map.unwrap_or(kernel.at.stm.origin))?;
        let (unit, device) =
            if self.is_on_cpu() { ("core", "the CPU") } else { ("thread", &*self.scenario.machine.name) };
        let plural = if threads == 1.0 { "" } else { "s" };
        let about = if kernel.points.is_some() { "" } else { "about " };
        self.finding(Kind::Parallelism, Some(span), kernel.seconds, || Words {
            title: format!("{} has work for only {about}{} {unit}{plural}", self.quote(span), number(threads)),
            cause: format!(
                "Each does a long sequential computation, and {device} has room for {}.",
                number(self.capacity())
            ),
            advice: "write the loop inside it with `map`, `reduce` or `scan`, which can run in parallel too".to_owned(),
        })
    }

    fn uneven(&self, kernel: &Kernel) -> Option<Finding> {
        let threads = self.counted_threads(kernel)?;
        let factor = threads.busiest_percent as f64 / 100.0;
        // A core takes further tasks when it is done, so only a task that outlasts the others holds the CPU up.
        let matters = if self.is_on_cpu() {
            threads.count as f64 / factor < self.enough_threads()
        } else {
            factor >= UNEVEN_THREADS
        };
        let tally = self.longest_loop(kernel).filter(|_| matters)?;
        let (span, unit) = (self.span(&tally.path)?, if self.is_on_cpu() { "task" } else { "thread" });
        self.finding(Kind::Imbalance, Some(span), kernel.seconds, || Words {
            title: format!("{} gives a few {unit}s most of the work", self.quote(span)),
            cause: format!(
                "It makes up to {} trips, and {} on average. The busiest {unit} does {}× the mean work, and others wait for it.",
                number(tally.most as f64),
                number(mean_trips(tally)),
                number(factor)
            ),
            advice: "make the trips of all elements one flat array, and use a segmented `scan` or a `hist` on that. \
                     That is more work in all, so it can lose on a device with few threads".to_owned(),
        })
    }

    /// The kernel's loop with the most trips in one execution, if those are far above its mean.
    fn longest_loop(&self, kernel: &Kernel) -> Option<&Tally> {
        let inside = kernel.at.origins();
        let loops =
            self.run?.1.tallies.iter().filter(|it| it.is_loop && it.path.iter().any(|origin| inside.contains(origin)));
        loops
            .max_by_key(|tally| tally.most)
            .filter(|tally| tally.most as f64 >= UNEVEN_TRIPS * mean_trips(tally).max(1.0))
    }
}

fn mean_trips(tally: &Tally) -> f64 {
    tally.passes as f64 / tally.executions as f64
}
