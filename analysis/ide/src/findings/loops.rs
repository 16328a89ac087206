//! A long loop that is sequential, and one whose time goes to launching tiny kernels.

use super::case::{Case, HostLoop, Kernel, TINY_WORK, number};
use super::{Finding, Kind, Words};

/// A loop is long from this many trips on,
const LONG: f64 = 1000.0;
/// and has many launches from this many.
const MANY_LAUNCHES: f64 = 100.0;
/// An inner loop answers for its outer one if it has this much of that one's overhead.
const MOST: f64 = 0.8;

const PARALLEL_FORMS: &str = "if its trips are independent, write it as a `map`, and if each combines an element with the \
                              result so far, as a `reduce` or a `scan`";

impl Case<'_> {
    pub(super) fn host_loops(&self) -> Vec<Finding> {
        let is_sequential = |it: &HostLoop| it.kernels.is_empty();
        let outermost = self
            .loops
            .iter()
            .filter(|it| is_sequential(it) && it.outer.is_none_or(|outer| !is_sequential(&self.loops[outer])));
        let on_host = outermost.filter_map(|it| self.on_host(it));
        let in_one_thread = self.kernels.iter().filter_map(|kernel| self.in_one_thread(kernel));
        let launching = (0..self.loops.len()).filter_map(|position| self.launching(position));
        on_host.chain(in_one_thread).chain(launching).collect()
    }

    fn on_host(&self, repeated: &HostLoop) -> Option<Finding> {
        let (statements, span) = (repeated.at.statements(), self.code.span(repeated.at.stm.origin)?);
        let inner = self.loops.iter().filter(|it| statements.iter().any(|&stm| std::ptr::eq(stm, it.at.stm)));
        let trips = inner.filter_map(|it| it.trips).reduce(f64::max).filter(|&trips| trips >= LONG)?;
        self.finding(Kind::Sequential, Some(span), repeated.sequential + repeated.overhead, || Words {
            title: format!("{} runs on the host", self.quote(span)),
            cause: format!(
                "It has no parallel operation in it or around it, so its {} trips run one after another.",
                number(trips)
            ),
            advice: PARALLEL_FORMS.to_owned(),
        })
    }

    fn in_one_thread(&self, kernel: &Kernel) -> Option<Finding> {
        let costliest = Some(kernel).filter(|kernel| kernel.is_sequential()).and_then(|it| self.costliest_loop(it))?;
        let span = self.code.span(costliest.stm.origin)?;
        self.work_of_busiest(kernel).filter(|&work| work >= 4.0 * LONG)?;
        let runner = if self.is_on_cpu() { "on one core" } else { "in one thread" };
        self.finding(Kind::Sequential, Some(span), kernel.seconds, || Words {
            title: format!("{} runs {runner}", self.quote(span)),
            cause: "Its trips run one after another, and nothing runs beside them.".to_owned(),
            advice: PARALLEL_FORMS.to_owned(),
        })
    }

    fn launching(&self, position: usize) -> Option<Finding> {
        let repeated = &self.loops[position];
        let kernels = &self.kernels[repeated.kernels.clone()];
        let launches = kernels.iter().map(|kernel| kernel.runs).sum::<f64>();
        let has_guilty_inner =
            self.loops.iter().any(|it| it.outer == Some(position) && it.overhead >= MOST * repeated.overhead);
        let is_counted = self.run.is_some() || repeated.trips.is_some() && kernels.iter().all(|it| it.work.is_some());
        let span = self.code.span(repeated.at.stm.origin).filter(|_| is_counted && !has_guilty_inner)?;
        let widest = kernels.iter().map(|kernel| kernel.points).try_fold(0.0, |widest: f64, it| Some(widest.max(it?)));
        let working: f64 = kernels.iter().map(|kernel| kernel.seconds).sum();
        // A little overhead beside much work is no fault of the loop's.
        (launches >= MANY_LAUNCHES && repeated.overhead >= working / 3.0).then_some(())?;
        let waiting = if repeated.waits { " The host also waits for a result in it, which costs more." } else { "" };
        let are_large = widest.is_some_and(|points| points > TINY_WORK);
        let waste =
            if are_large { "loses time between its kernels" } else { "spends its time on launches and tiny kernels" };
        self.finding(Kind::Launches, Some(span), repeated.overhead, || Words {
            title: format!("{} {waste}", self.quote(span)),
            cause: format!(
                "It launches {} kernels{}, and each launch has a fixed cost.{waiting}",
                number(launches),
                widest
                    .filter(|_| !are_large)
                    .map(|it| format!(" of at most {} elements", number(it)))
                    .unwrap_or_default()
            ),
            advice:
                "give each trip more work: `map` the loop over many inputs at once, or do several steps in one `map`"
                    .to_owned(),
        })
    }
}
