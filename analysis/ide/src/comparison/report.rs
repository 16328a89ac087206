//! A comparison in words: the verdict, and then a row for each variant.

use itertools::Itertools;
use serde::Serialize;

use super::{AS_WRITTEN, Comparison, Contender, Effect};
use crate::{Paragraph, Trial, format, profile};

/// The numbers of a comparison, for other programs to read.
#[derive(Serialize)]
pub struct ComparisonFigures {
    device: String,
    /// Of the program as written, unless that fails.
    nanoseconds: Option<u128>,
    summary: String,
    /// The label of the variant to write.
    winner: Option<String>,
    variants: Vec<VariantFigures>,
}

#[derive(Serialize)]
struct VariantFigures {
    label: String,
    nanoseconds: Option<u128>,
    #[serde(flatten)]
    effect: EffectFigures,
    /// Whether nothing speaks against writing it, and whether the reference compiler gains by it too.
    advisable: bool,
    confirmed: bool,
    reference: Vec<EffectFigures>,
    verdict: String,
}

#[derive(Serialize)]
struct EffectFigures {
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<String>,
    effect: &'static str,
    /// Only one that stands clear of the noise.
    speedup: Option<f64>,
}

impl Comparison {
    pub fn summary(&self) -> String {
        let device = &self.device;
        let Some(winner) = self.winner() else {
            let gains = self.contenders.iter().filter(|contender| contender.effect.is_gain());
            return match gains.min_by_key(|contender| contender.time()) {
                Some(gain) => {
                    format!(
                        "Keep what is written. On {device}, {} is not to be advised: {}.",
                        gain.variant.label,
                        gain.verdict()
                    )
                }
                None if self.written.outcome.is_err() => format!("On {device}, the program as written fails."),
                None => format!("On {device}, nothing is clearly faster than what is written."),
            };
        };
        let caveat = match &self.why_unconfirmed {
            _ if winner.is_confirmed() => String::new(),
            _ if !winner.confirmations.is_empty() => " The gain does not carry over to the reference compiler.".into(),
            Some(why) => format!(" It is not confirmed with the reference compiler, because {why}."),
            None => String::new(),
        };
        format!("On {device}, the best is {}: {}.{caveat}", winner.variant.label, winner.verdict())
    }

    pub fn report(&self) -> Vec<Paragraph> {
        let failure =
            self.written.outcome.as_ref().err().map(|failure| Effect::Fails(failure.message.clone()).text("here"));
        let written = row(AS_WRITTEN, Some(&self.written), failure.unwrap_or_default());
        let others = self.contenders.iter().map(|it| row(&it.variant.label, it.trial.as_ref(), it.verdict()));
        let table =
            Paragraph::table(format!("Each on {}, after a warm-up:", self.device), [written].into_iter().chain(others));
        let witnesses =
            self.witnesses.iter().map(|device| Paragraph::new(format!("Gains were also timed on {device}.")));
        [Paragraph::new(self.summary()), table].into_iter().chain(witnesses).collect()
    }

    pub fn figures(&self) -> ComparisonFigures {
        let variant = |contender: &Contender| VariantFigures {
            label: contender.variant.label.clone(),
            nanoseconds: contender.time().map(|time| time.as_nanos()),
            effect: contender.effect.figures(None),
            advisable: contender.is_advisable(),
            confirmed: contender.is_confirmed(),
            reference: contender.confirmations.iter().map(|(name, effect)| effect.figures(Some(name))).collect(),
            verdict: contender.verdict(),
        };
        ComparisonFigures {
            device: self.device.clone(),
            nanoseconds: self.written.outcome.as_ref().ok().map(|measured| measured.times.median.as_nanos()),
            summary: self.summary(),
            winner: self.winner().map(|winner| winner.variant.label.clone()),
            variants: self.contenders.iter().map(variant).collect(),
        }
    }
}

fn row(label: &str, trial: Option<&Trial>, verdict: String) -> Vec<String> {
    let measured = trial.and_then(|trial| trial.outcome.as_ref().ok());
    let figures = measured.into_iter().flat_map(|it| std::iter::once(it.times.text()).chain(profile::totals(it)));
    // The verdict stays in its column, after those of the time, the kernels and the peak.
    let figures = figures.pad_using(3, |_| String::new());
    std::iter::once(label.to_owned()).chain(figures).chain([verdict]).collect()
}

impl Contender {
    /// As in `3.4× as fast here · 1.6× with futhark opencl · same result`.
    pub fn verdict(&self) -> String {
        let mut parts = vec![self.effect.text("here")];
        parts.extend(self.confirmations.iter().map(|(name, effect)| match (&self.effect, effect) {
            (Effect::Faster(_), Effect::Faster(factor)) => format!("{} with {name}", times(*factor)),
            _ => effect.text(&format!("with {name}")),
        }));
        let differs = self.confirmations.iter().any(|(_, effect)| matches!(effect, Effect::OtherResult(_)));
        let is_checked = matches!(self.effect, Effect::Faster(_) | Effect::Slower(_) | Effect::WithinNoise);
        if is_checked && !differs {
            parts.push("same result".to_owned());
        }
        parts.extend(self.serialises.as_ref().map(|loss| format!("but {loss}")));
        parts.join(" · ")
    }
}

impl Effect {
    /// `place` is as in `here` or `with futhark opencl`.
    fn text(&self, place: &str) -> String {
        match self {
            Effect::Faster(factor) => format!("{} as fast {place}", times(*factor)),
            Effect::Slower(factor) => format!("{} as slow {place}", times(*factor)),
            Effect::WithinNoise => format!("no clear change {place}"),
            Effect::SameCode(label) if label == AS_WRITTEN => format!("the same code {place}"),
            Effect::SameCode(label) => format!("the same code {place} as {label}"),
            Effect::Mends => format!("passes the test case {place}"),
            Effect::OtherResult(why) => format!("another result {place}: {}", format::gist(why)),
            Effect::Fails(why) => format!("fails {place}: {}", format::gist(why)),
            Effect::Unchecked => format!("runs {place}, with nothing to check its result against"),
        }
    }

    fn figures(&self, device: Option<&String>) -> EffectFigures {
        let (effect, speedup) = match *self {
            Effect::Faster(factor) => ("faster", Some(factor)),
            Effect::Slower(factor) => ("slower", Some(1.0 / factor)),
            Effect::WithinNoise => ("unclear", None),
            Effect::SameCode(_) => ("sameCode", None),
            Effect::Mends => ("mends", None),
            Effect::OtherResult(_) => ("otherResult", None),
            Effect::Fails(_) => ("fails", None),
            Effect::Unchecked => ("unchecked", None),
        };
        EffectFigures { device: device.cloned(), effect, speedup }
    }
}

fn times(factor: f64) -> String {
    format!("{}×", format::speed_factor(factor))
}
