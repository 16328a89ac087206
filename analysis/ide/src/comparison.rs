//! Runs of one entry point on one input, under each attribute that an operation could have.

use std::time::Duration;

use crate::{Measurement, Paragraph, Trial, Verdict, format};

#[derive(Clone, Debug)]
pub struct Comparison {
    pub written: Trial,
    /// Each with its attribute.
    pub variants: Vec<(String, Trial)>,
}

impl Comparison {
    /// The position of the variant to write: the fastest, if its gain is more than noise.
    pub fn winner(&self) -> Option<usize> {
        let passing =
            self.variants.iter().enumerate().filter_map(|(position, (_, trial))| Some((position, passed(trial)?)));
        let (position, best) = passing.min_by_key(|(_, measured)| measured.times.median)?;
        let gains = |written| best.change_since(written).is_some_and(|change| change < 0.0);
        passed(&self.written).is_none_or(gains).then_some(position)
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
                let speedup =
                    self.speedup(measured.times.median).map(|speedup| format!("{speedup:.2}×")).unwrap_or_default();
                [measured.times.text(), speedup].into_iter().chain(crate::profile::totals(measured)).collect()
            }
        }
    }

    fn speedup(&self, of: Duration) -> Option<f64> {
        Some(time(&self.written)?.div_duration_f64(of))
    }
}

/// A run that fails or gives a wrong result has none.
fn passed(trial: &Trial) -> Option<&Measurement> {
    trial.outcome.as_ref().ok().filter(|_| trial.has_passed())
}

fn time(trial: &Trial) -> Option<Duration> {
    passed(trial).map(|measured| measured.times.median)
}
