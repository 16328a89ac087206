//! All that a person should read first about an entry point.

use itertools::Itertools;

use super::case::{Case, Kernel, number};
use super::{Cost, Finding, NOTABLE};
use crate::{Database, Entry, Line, Measurement, Paragraph, Workbench, format};

/// A kernel with less of a predicted run is not listed.
const LISTED: f64 = 0.05;
/// A kernel that reaches less of the bandwidth is held back by something else.
const FAR_FROM_BANDWIDTH: f64 = 0.1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub findings: Vec<Finding>,
    /// If there are none, what there is to say instead.
    pub all_clear: Option<String>,
    /// How many statements launch kernels for the selected input.
    pub kernels: usize,
    /// Before a run, those that are predicted to be slowest.
    pub costly: Vec<CostlyKernel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CostlyKernel {
    pub name: String,
    pub line: Option<Line>,
    /// Of the run, unless that rests on a guess.
    pub share: Option<f64>,
    /// Its size and its predicted share, as far as they are known.
    pub figures: [String; 3],
}

impl Summary {
    pub fn of(db: &Database, workbench: &Workbench, entry: &Entry) -> Summary {
        let entry = &workbench.explained(entry);
        // It is about our kernels, and would be taken to explain the reference compiler's times.
        let case = Case::new(db, workbench, entry).filter(|_| workbench.reference_run(db, entry).is_none());
        let Some(case) = case else { return Summary::default() };
        let (findings, silenced) = case.findings_and_silenced();
        let findings = case.with_fixes(findings);
        let has_failed = workbench.fresh_trial(db, &case.entry).is_some_and(|trial| trial.outcome.is_err());
        let slowest = case.kernels.iter().sorted_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let costly = slowest.filter(|kernel| case.run.is_none() && kernel.seconds >= LISTED * case.seconds);
        Summary {
            all_clear: (findings.is_empty() && !has_failed).then(|| case.all_clear(silenced)),
            findings,
            kernels: case.kernels.len(),
            costly: costly.map(|kernel| case.costly(kernel)).collect(),
        }
    }

    /// A numbered paragraph for each finding, or else the all-clear.
    pub fn paragraphs(&self, db: &Database) -> Vec<Paragraph> {
        let numbered = |(number, finding): (usize, &Finding)| {
            Paragraph::new(format!("Finding {number}, at {}. {}", Line::of(db, finding.span), finding.paragraph().text))
        };
        (1..).zip(&self.findings).map(numbered).chain(self.all_clear.iter().map(Paragraph::new)).collect()
    }
}

impl Case<'_> {
    fn all_clear(&self, silenced: usize) -> String {
        let exception = if silenced > 0 {
            format!(", apart from {silenced} that `-- lens: allow` silences")
        } else {
            String::new()
        };
        let Some((measured, _)) = self.run else {
            let basis =
                if self.scenario.input_bytes.is_some() { "from the sizes of the input" } else { "without an input" };
            return format!("No findings {basis}{exception}. A run can show more.");
        };
        format!("No findings{exception}.{}", nearness(measured).unwrap_or_default())
    }

    fn costly(&self, kernel: &Kernel) -> CostlyKernel {
        let predicted = match self.cost(kernel.seconds / self.seconds) {
            Cost::Predicted(share) => Some((share * 20.0).round() / 20.0),
            _ => None,
        };
        let share = predicted.map(|share| format!("~{}", format::percent(share))).unwrap_or_default();
        let points = kernel.points.map(|points| format!("{} elements", number(points))).unwrap_or_default();
        let runs = (!share.is_empty() && kernel.runs >= 2.0).then(|| format!("{} times", number(kernel.runs)));
        CostlyKernel {
            name: kernel.name.to_string(),
            line: self.code.span(kernel.at.stm.origin).map(|span| Line::of(self.db, span)),
            share: predicted,
            figures: [share, points, runs.unwrap_or_default()],
        }
    }
}

/// How near the slowest kernel is to the device's limits.
fn nearness(measured: &Measurement) -> Option<String> {
    let work = measured.work.first().filter(|work| measured.share(work.activity.time) >= NOTABLE)?;
    let (name, share) = (&work.activity.name, format::percent(measured.share(work.activity.time)));
    let reach = work.reach(measured);
    let (reached, limit) = reach.nearest()?;
    let verdict = if reach.arithmetic.is_none() && reached < FAR_FROM_BANDWIDTH {
        let little = format::percent(FAR_FROM_BANDWIDTH);
        format!(
            ". It does no floating-point arithmetic and reaches under {little} of the device's bandwidth, so look at its hot lines"
        )
    } else {
        format!(", and reaches {} of the device's {limit}", format::percent(reached))
    };
    Some(format!(" `{name}` takes {share} of the run{verdict}."))
}
