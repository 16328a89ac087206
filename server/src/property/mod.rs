//! The search for a small counterexample to a property. It makes thousands of calls, so all of it is in the worker.

mod candidates;
mod shrink;

use fastrand::Rng;
use lens_ide::{FailureReport, Fault};
use lens_ir::{Scalar, SourceValue, Value};
use serde::{Deserialize, Serialize};

pub use self::candidates::can_draw;
use self::shrink::Shrinker;
use crate::callable::Callable;
use crate::engine::{DeviceChoice, Engine};

/// How many candidates a property must hold for.
const TRIES: u64 = 100;

#[derive(Serialize, Deserialize)]
pub struct Property<'db> {
    pub predicate: Callable<'db>,
    /// From `gen(…)` and `shrink(…)`.
    pub generator: Option<Callable<'db>>,
    pub shrinker: Option<Callable<'db>>,
    /// Whether we may make a candidate from the parts of another, which an abstract type forbids.
    pub is_transparent: bool,
    pub size: u32,
    pub seed: u64,
    pub device: DeviceChoice,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Counterexample {
    /// As `run` reads it.
    pub text: String,
    /// Of the candidate that it comes from, counted from 1.
    pub number: u64,
    /// How often that has been shrunk.
    pub steps: u32,
    /// Unless the property is simply false of it.
    pub error: Option<FailureReport>,
    /// Of the program's own shrinker, or whatever stopped the shrinking.
    pub shrinking_failure: Option<FailureReport>,
}

/// What a property says of a candidate.
enum Ruling {
    Holds,
    Fails(Option<FailureReport>),
}

impl Property<'_> {
    /// `report` hears of each counterexample, and the last is the smallest.
    pub fn refute(&self, engine: &mut Engine, report: &dyn Fn(Counterexample)) -> Result<(), FailureReport> {
        let mut rng = Rng::with_seed(self.seed);
        for number in 1..=TRIES {
            let candidate = self.candidate(engine, &mut rng, number)?;
            if let Ruling::Fails(error) = self.ruling(engine, &candidate)? {
                let found =
                    Counterexample { text: self.text(&candidate), number, steps: 0, error, shrinking_failure: None };
                report(found.clone());
                return Shrinker::new(self, engine, report, candidate, found).shrink(&mut rng);
            }
        }
        Ok(())
    }

    fn candidate(&self, engine: &mut Engine, rng: &mut Rng, number: u64) -> Result<Vec<Value>, FailureReport> {
        let Some(generator) = &self.generator else {
            // Sizes grow, so that the first counterexample is a small one.
            return candidates::draw(self.predicate.signature(), rng, (u64::from(self.size) * number).div_ceil(TRIES));
        };
        let arguments = [Scalar::from(i64::from(self.size)), random_word(rng)];
        generator.call(engine, &arguments.map(Value::from)).map_err(|failure| {
            let name = &generator.signature().name;
            let [size, seed] = arguments;
            FailureReport {
                message: format!("`{name} {size} {seed}` gives no candidate: {}", failure.message),
                ..failure
            }
        })
    }

    /// Fails if it is not the program that is at fault.
    fn ruling(&self, engine: &mut Engine, candidate: &[Value]) -> Result<Ruling, FailureReport> {
        match self.predicate.call(engine, candidate) {
            Ok(results) if results[0].get(0).is_true() => Ok(Ruling::Holds),
            Ok(_) => Ok(Ruling::Fails(None)),
            Err(failure) if failure.fault == Fault::Program => Ok(Ruling::Fails(Some(failure))),
            Err(failure) => Err(failure),
        }
    }

    fn text(&self, candidate: &[Value]) -> String {
        SourceValue::new(&self.predicate.signature().parameters[0].1, candidate).to_string()
    }
}

fn random_word(rng: &mut Rng) -> Scalar {
    Scalar::from_bits(lens_ir::Prim::U64, rng.u64(..))
}
