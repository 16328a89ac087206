//! Runs of one entry point on one input: as it is written, and with each of some changes.
//!
//! A [`Baseline`] is the program as written, and a [`Variant`] one change to it. Running both on one device shows the
//! variant's [`Effect`] there. A [`Comparison`] has the effects on the device in use, and for each gain its effect with
//! the reference compiler, and says from those what to write.

mod baseline;
mod parallelism;
mod report;
mod variant;

pub use self::baseline::Baseline;
pub(crate) use self::baseline::Forecast;
pub use self::report::ComparisonFigures;
pub use self::variant::Variant;
use crate::{Trial, Verdict};

#[derive(Clone, Debug)]
pub struct Comparison {
    pub written: Trial,
    /// Completes "on".
    pub device: String,
    pub contenders: Vec<Contender>,
    /// The devices of the reference compiler that gains were tried on.
    pub witnesses: Vec<String>,
    /// Why they were not, as a clause that can follow "because".
    pub why_unconfirmed: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Contender {
    pub variant: Variant,
    /// Unless its code was known beforehand to be nothing new.
    pub trial: Option<Trial>,
    pub effect: Effect,
    /// What a GPU would lose by it, if it gains on a device that cannot show the loss.
    pub serialises: Option<String>,
    /// Its effect with each back end, as in `futhark opencl`.
    pub confirmations: Vec<(String, Effect)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// By this factor, with the same result.
    Faster(f64),
    Slower(f64),
    WithinNoise,
    /// As the program that has this label.
    SameCode(String),
    /// It gives what the test case expects, and the program as written fails.
    Mends,
    OtherResult(String),
    Fails(String),
    /// The program as written fails, so there is nothing to hold it against.
    Unchecked,
}

/// The label of the program without a change.
pub const AS_WRITTEN: &str = "as written";

impl Effect {
    /// The variant's verdict is on the results of the program as written, if that has any.
    pub fn of(written: &Trial, variant: &Trial) -> Effect {
        match (&written.outcome, &variant.outcome, &variant.verdict) {
            (Err(_), Ok(_), Verdict::AsExpected) => Effect::Mends,
            (_, Ok(_), Verdict::Unexpected(why)) => Effect::OtherResult(why.clone()),
            (Err(_), Ok(_), _) => Effect::Unchecked,
            (_, Err(failure), _) => Effect::Fails(failure.message.clone()),
            (Ok(before), Ok(after), _) if after.fingerprint.is_some() && after.fingerprint == before.fingerprint => {
                Effect::SameCode(AS_WRITTEN.to_owned())
            }
            (Ok(before), Ok(after), _) => match after.change_since(before) {
                Some(change) if change < 0.0 => Effect::Faster(1.0 / (1.0 + change)),
                Some(change) => Effect::Slower(1.0 + change),
                None => Effect::WithinNoise,
            },
        }
    }

    /// After both programs have been measured again. Of many variants one may be lucky once, so the lesser counts.
    pub fn and_again(self, second: Effect) -> Effect {
        match (self, second) {
            (Effect::Faster(first), Effect::Faster(second)) => Effect::Faster(first.min(second)),
            (Effect::Slower(first), Effect::Slower(second)) => Effect::Slower(first.min(second)),
            (_, wrong @ (Effect::OtherResult(_) | Effect::Fails(_))) => wrong,
            _ => Effect::WithinNoise,
        }
    }

    pub fn is_gain(&self) -> bool {
        matches!(self, Effect::Faster(_) | Effect::Mends)
    }

    fn is_harm(&self) -> bool {
        matches!(self, Effect::Slower(_) | Effect::OtherResult(_) | Effect::Fails(_))
    }
}

impl Contender {
    /// Whether it is a gain that a GPU would not pay for, and so worth trying with the reference compiler.
    pub fn is_promising(&self) -> bool {
        self.effect.is_gain() && self.serialises.is_none()
    }

    fn is_advisable(&self) -> bool {
        self.is_promising() && !self.confirmations.iter().any(|(_, effect)| effect.is_harm())
    }

    fn is_confirmed(&self) -> bool {
        self.is_advisable() && self.confirmations.iter().any(|(_, effect)| effect.is_gain())
    }

    fn time(&self) -> Option<std::time::Duration> {
        Some(self.trial.as_ref()?.outcome.as_ref().ok()?.times.median)
    }
}

impl Comparison {
    /// The one to write: the fastest that is advisable, and a confirmed gain before any other.
    pub fn winner(&self) -> Option<&Contender> {
        let advisable = self.contenders.iter().filter(|contender| contender.is_advisable());
        advisable.min_by_key(|contender| (!contender.is_confirmed(), contender.time()))
    }
}
