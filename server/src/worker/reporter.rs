//! Runs a job in the worker, checks its results, and tells the parent of each trial as soon as it is measured.

use indexmap::IndexSet;
use lens_ide::{Expectation, FailureReport, Fault, Frame, Measurer, Trial, Verdict};
use lens_ir::{Origin, Program, Value};
use lens_runtime::data::Sides;
use lens_runtime::profile::{Observer, Stage};
use lens_runtime::{ErrorKind, Outcome, Whereabouts};

use super::messages::{CompiledJob, Progress, Reply};
use super::{Results, kept};
use crate::disk::FileSystem;
use crate::engine::{self, Engine};
use crate::executable::Executable;
use crate::reference::{self, Reference, Step, Watched};

/// With the sides of the results, if those differ.
type Judgement = (Verdict, Option<Sides>);

/// Reports each stage of a profile.
struct Reporter<'a> {
    job: &'a CompiledJob<'a>,
    measurer: Measurer<'a>,
    /// The results that it should give.
    expected: Option<Vec<Value>>,
    /// The results are the same at each stage.
    verdict: Option<Judgement>,
    places: IndexSet<Vec<&'a Frame>>,
    reply: &'a dyn Fn(Reply),
}

/// Fails if it does not get as far as running.
pub(super) fn run(
    job: &CompiledJob,
    engine: &mut Engine,
    arguments: &[Value],
    whereabouts: &Whereabouts,
    reply: &dyn Fn(Reply),
) -> Result<Trial, FailureReport> {
    let CompiledJob { executable, locator, expectation, settings, .. } = job;
    let signature = executable.signature();
    let engine = engine.for_executable(executable)?;
    let expected = match (&job.results, expectation) {
        (Results::Like(path), _) => Some(kept::read(path, signature)?),
        (_, Expectation::Results(expected)) => Some(expected.results(&FileSystem, signature)?),
        _ => None,
    };
    let device = &engine.info.clone();
    let program = executable.host_program();
    let measurer =
        Measurer { device, locator, program, arguments, result: &signature.result, options: &settings.runtime };
    let mut reporter = Reporter { job, measurer, expected, verdict: None, places: IndexSet::new(), reply };

    let ran = match executable {
        Executable::Reference(program) => reporter.run_reference(engine.reference(), program),
        _ => reporter.run(engine, whereabouts),
    };
    let (outcome, mut trial) = match ran {
        Ok(ran) => ran,
        Err(failure) => return Ok(failed(job, failure)),
    };
    if settings.profile_until == Some(Stage::Counting) {
        let ceilings = engine.ceilings(|| reporter.report(trial.clone(), "measuring the device's limits"));
        if let Ok(measured) = &mut trial.outcome {
            measured.ceilings = ceilings;
        }
    }
    if let Some(oracle) = &job.oracle {
        reporter.report(trial.clone(), "checking against the interpreter");
        match consult(oracle, arguments, job, &outcome.results) {
            Ok(judgement) => (trial.verdict, trial.sides) = judgement,
            Err(failure) => trial.cut_short = Some(failure),
        }
    }
    Ok(trial)
}

fn failed(job: &CompiledJob, failure: FailureReport) -> Trial {
    let is_expected = matches!(job.expectation, Expectation::Error(_)) && failure.fault == Fault::Program;
    let verdict = if is_expected { Verdict::AsExpected } else { Verdict::Unchecked };
    Trial { verdict, ..Trial::new(job.input.clone(), Err(failure)) }
}

impl Reporter<'_> {
    fn run(&mut self, engine: &mut Engine, whereabouts: &Whereabouts) -> Result<(Outcome, Trial), FailureReport> {
        let CompiledJob { executable, locator, settings, .. } = self.job;
        let arguments = self.measurer.arguments;
        (self.reply)(Reply::Progress(Progress::Running));
        let observer = settings.profile_until.map(|_| &mut *self as &mut dyn Observer);
        let outcome = engine.run(executable, arguments, settings, whereabouts, observer);
        let outcome = outcome.map_err(|error| locator.blame(error))?;
        let trial = self.trial(&outcome);
        Ok((outcome, trial))
    }

    fn run_reference(
        &mut self,
        reference: &mut Reference,
        program: &reference::Program,
    ) -> Result<(Outcome, Trial), FailureReport> {
        let trial = |reporter: &mut Self, watched: &Watched| {
            let trial = reporter.trial(&watched.outcome);
            Trial { outcome: trial.outcome.map(|measured| watched.complete(&program.table, measured)), ..trial }
        };
        let watched = reference.run(program, self.measurer.arguments, &self.job.settings, |step| match step {
            Step::Built => (self.reply)(Reply::Progress(Progress::Running)),
            Step::Measured(watched) => {
                let trial = trial(self, watched);
                self.report(trial, "profiling");
            }
        })?;
        let trial = trial(self, &watched);
        Ok((watched.outcome, trial))
    }

    fn trial(&mut self, outcome: &Outcome) -> Trial {
        let job = self.job;
        // They are kept before any trial is reported, since that stands even if the run gets no further.
        if let (Results::KeptIn(path), None) = (&job.results, &self.verdict)
            && let Err(failure) = kept::write(path, &outcome.results)
        {
            return Trial::new(job.input.clone(), Err(failure));
        }
        let (verdict, sides) = self.verdict.get_or_insert_with(|| match (&job.expectation, &self.expected) {
            (_, Some(expected)) => compare(job, &outcome.results, expected),
            (Expectation::Error(_), _) => (Verdict::Unexpected("the test case expects an error".to_owned()), None),
            (Expectation::Interpreted, _) if job.oracle.is_some() || job.executable.target().is_some() => {
                (Verdict::Unverified, None)
            }
            _ => (Verdict::Unchecked, None),
        });
        Trial {
            verdict: verdict.clone(),
            sides: sides.clone(),
            times: outcome.times.clone(),
            ..Trial::new(job.input.clone(), Ok(self.measurer.measure(outcome)))
        }
    }

    fn report(&self, trial: Trial, next: &str) {
        (self.reply)(Reply::Progress(Progress::Measured { trial: Box::new(trial), next: next.to_owned() }));
    }
}

impl Observer for Reporter<'_> {
    fn place(&mut self, path: &[Origin]) -> u32 {
        self.places.insert_full(self.job.locator.frames(path).collect()).0 as u32
    }

    fn goes_on(&mut self, outcome: &Outcome, next: Stage) -> bool {
        let goes_on = Some(next) <= self.job.settings.profile_until;
        if goes_on {
            let trial = self.trial(outcome);
            self.report(trial, "profiling");
        }
        goes_on
    }
}

/// Fails if the interpreter lacks the means to find out, which says nothing of the results.
fn consult(
    oracle: &Program,
    arguments: &[Value],
    job: &CompiledJob,
    results: &[Value],
) -> Result<Judgement, FailureReport> {
    match engine::interpret(oracle, arguments, &lens_runtime::Options { runs: 0, ..job.settings.runtime.clone() }) {
        Ok(expected) => Ok(compare(job, results, &expected.results)),
        Err(failure) => {
            let message = format!("the interpreter fails: {}", failure.message);
            match failure.kind {
                ErrorKind::Environment => Err(Fault::Environment.because(message)),
                ErrorKind::Program | ErrorKind::Internal => Ok((Verdict::Unexpected(message), None)),
            }
        }
    }
}

fn compare(job: &CompiledJob, results: &[Value], expected: &[Value]) -> Judgement {
    match lens_runtime::data::compare_as(&job.executable.signature().result, results, expected) {
        Ok(()) => (Verdict::AsExpected, None),
        Err(mismatch) => (Verdict::Unexpected(mismatch.to_string()), mismatch.sides),
    }
}
