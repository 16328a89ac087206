//! Runs of one entry point on one input, under each attribute that an operation could have.

use std::time::Duration;

use crate::{Paragraph, Trial, Verdict, format};

/// A variant wins only if it is this many times as fast as what is written. Less is noise.
const WINNING_SPEEDUP: f64 = 1.1;

#[derive(Clone, Debug)]
pub struct Comparison {
    pub written: Trial,
    /// Each with its attribute.
    pub variants: Vec<(String, Trial)>,
}

impl Comparison {
    /// The position of the variant to write.
    pub fn winner(&self) -> Option<usize> {
        let times =
            self.variants.iter().enumerate().filter_map(|(position, (_, trial))| Some((time(trial)?, position)));
        let (best, position) = times.min()?;
        self.speedup(best).is_none_or(|speedup| speedup >= WINNING_SPEEDUP).then_some(position)
    }

    pub fn summary(&self) -> String {
        let Some((attribute, trial)) = self.winner().map(|winner| &self.variants[winner]) else {
            return "No attribute is clearly faster than what is written.".to_owned();
        };
        let speedup =
            time(trial).and_then(|time| self.speedup(time)).map(|it| format!(", {it:.1}× as fast as what is written"));
        format!("`{attribute}` is the fastest{}.", speedup.unwrap_or_default())
    }

    pub fn report(&self) -> Vec<Paragraph> {
        let variants = self.variants.iter().map(|(attribute, trial)| (attribute.as_str(), trial));
        let rows = std::iter::once(("as written", &self.written))
            .chain(variants)
            .map(|(label, trial)| std::iter::once(label.to_owned()).chain(self.figures(trial)).collect());
        let device = self.written.outcome.as_ref().map_or("the device", |measured| &measured.device);
        let table = Paragraph::table(format!("Each version on {device}, after a warm-up:"), rows);
        vec![table, Paragraph::new(self.summary())]
    }

    fn figures(&self, trial: &Trial) -> Vec<String> {
        let problem = |why: &str| [""; 4].into_iter().map(str::to_owned).chain([format::abridge(why, 80)]).collect();
        match (&trial.outcome, &trial.verdict) {
            (Err(failure), _) => problem(&failure.message),
            (_, Verdict::Unexpected(why)) => problem(why),
            (Ok(measured), _) => {
                let speedup = self.speedup(measured.time).map(|speedup| format!("{speedup:.2}×")).unwrap_or_default();
                [format::duration(measured.time), speedup].into_iter().chain(crate::profile::totals(measured)).collect()
            }
        }
    }

    fn speedup(&self, of: Duration) -> Option<f64> {
        Some(time(&self.written)?.div_duration_f64(of))
    }
}

/// A run that fails or gives a wrong result has none.
fn time(trial: &Trial) -> Option<Duration> {
    trial.outcome.as_ref().ok().filter(|_| trial.has_passed()).map(|measured| measured.time)
}
