//! What one run of an entry point showed, in terms of the source.
//!
//! A trial keeps the text that it ran, so it can follow its lines through later edits.

use std::time::Duration;

use lens_runtime::data::Sides;
use serde::{Deserialize, Serialize};

use crate::{Conditions, FailureReport, Input, Measurement, Texts};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// Left out of a message, since whoever asked for the run has them.
    #[serde(skip)]
    pub texts: Texts,
    /// Left out likewise. They tell when it is [stale](crate::Staleness).
    #[serde(skip)]
    pub conditions: Conditions,
    pub input: Input,
    pub outcome: Result<Measurement, FailureReport>,
    pub verdict: Verdict,
    /// If the verdict is that the results differ.
    pub sides: Option<Sides>,
    /// Of each timed run.
    pub times: Vec<Duration>,
    /// What stopped the work that was to follow the measurement, such as the check of an `auto output`.
    pub cut_short: Option<FailureReport>,
}

/// How the outcome compares with what the test case expects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// Nothing in particular is expected.
    Unchecked,
    /// The interpreter's result is expected, and is not known.
    Unverified,
    AsExpected,
    Unexpected(String),
}

impl Trial {
    /// One without a verdict, whose texts and conditions are yet to be filled in.
    pub fn new(input: Input, outcome: Result<Measurement, FailureReport>) -> Trial {
        Trial {
            texts: Texts::new(),
            conditions: Conditions::default(),
            input,
            outcome,
            verdict: Verdict::Unchecked,
            sides: None,
            times: Vec::new(),
            cut_short: None,
        }
    }

    pub fn has_passed(&self) -> bool {
        match self.verdict {
            Verdict::Unchecked | Verdict::Unverified => self.outcome.is_ok(),
            Verdict::AsExpected => true,
            Verdict::Unexpected(_) => false,
        }
    }
}
