//! The worker's own side: runs each job, and checks its results.

use std::io::stdin;
use std::sync::{Arc, Mutex, Weak, mpsc};

use indexmap::IndexSet;
use lens_ide::{
    Data, Expectation, FailureReport, Fault, Frame, Holdup, Measurer, STACK_BYTES, Trial, Verdict, contain_panic,
};
use lens_ir::{Origin, Program, Signature, Value};
use lens_runtime::data::Sides;
use lens_runtime::profile::{Observer, Stage};
use lens_runtime::{ErrorKind, Outcome, Whereabouts};

use super::messages::{self, CompiledJob, Progress, Reply, Request};
use super::{Results, kept};
use crate::disk::{self, FileSystem};
use crate::engine::{self, DeviceChoice, Engine};
use crate::executable::Executable;
use crate::reference::{self, Reference, Step, Watched};
use crate::system;

/// All that stays warm from one job to the next.
#[derive(Default)]
pub(super) struct Warm {
    pub engine: Latest<DeviceChoice, Engine>,
    pub arguments: Latest<((Data, u64), Signature), Vec<Value>>,
    /// For inquiries.
    pub db: Option<lens_ide::Database>,
}

/// A cache of one entry.
pub(super) struct Latest<K, V>(Option<(K, V)>);

/// A run, as the thread that reads the requests can see it.
struct Running {
    job: CompiledJob<'static>,
    whereabouts: Whereabouts,
}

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

pub fn serve() {
    let served = system::diverting_stdout(|output| {
        let output = Mutex::new(output);
        answer(Arc::new(move |reply| {
            let mut output = output.lock().expect("writing does not panic");
            _ = messages::encode(&reply, &|| {}).and_then(|reply| reply.write(&mut *output));
        }));
        Ok(())
    });
    served.expect("the parent gives it an output");
}

fn answer(reply: Arc<dyn Fn(Reply) + Send + Sync>) {
    let ((sender, requests), latest) = (mpsc::channel(), Arc::new(Mutex::new(Weak::<Running>::new())));
    let (interject, watched) = (reply.clone(), latest.clone());
    // Decoding recurses as deeply as the program nests.
    let reader = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        for request in messages::read_all(stdin().lock()) {
            if let Request::Locate = request {
                let running = watched.lock().expect("nothing panics under the lock").upgrade();
                interject(Reply::Located(running.and_then(|running| running.holdup())));
            } else {
                _ = sender.send(request);
            }
        }
        // The parent is gone, and the other thread may be in a run that never ends.
        system::exit_at_once(0);
    });
    reader.expect("a thread can be started");
    let mut warm = Warm::default();
    for request in requests {
        let answer = match request {
            Request::Open(device) => Reply::Opened(
                warm.engine.get(device.clone(), || Engine::open(&device)).map(|engine| engine.info.clone()),
            ),
            Request::Evaluate(evaluation) => Reply::Evaluated(contain_panic(|| evaluation.run(&mut disk::database()))),
            Request::Refute(property) => {
                let engine = warm.engine.get(property.device.clone(), || Engine::open(&property.device));
                let searched = contain_panic(|| property.refute(engine?, &|found| reply(Reply::Found(found))));
                if searched.as_ref().is_err_and(|failure| failure.fault != Fault::Program) {
                    warm.engine = Latest::default();
                }
                Reply::Searched(searched)
            }
            Request::Inquire(inquiry) => {
                let outcome = contain_panic(|| warm.inquire(&inquiry));
                // A panic may have left more arguments than the entry point takes.
                if outcome.as_ref().is_err_and(|failure| failure.fault == Fault::Compiler) {
                    warm = Warm::default();
                }
                Reply::Observed(Box::new(outcome))
            }
            Request::Locate => unreachable!("the other thread answers it"),
            Request::Run(job) => {
                let running = Arc::new(Running { job: *job, whereabouts: Whereabouts::default() });
                *latest.lock().expect("nothing panics under the lock") = Arc::downgrade(&running);
                let trial = contain_panic(|| warm.run(&running.job, &running.whereabouts, &*reply));
                let trial = trial.unwrap_or_else(|failure| Trial::new(running.job.input.clone(), Err(failure)));
                // Whatever went wrong outside the program may have left the device unusable.
                if trial.outcome.as_ref().is_err_and(|failure| failure.fault != Fault::Program) {
                    warm.engine = Latest::default();
                }
                Reply::Done(Box::new(trial))
            }
        };
        reply(answer);
    }
}

impl Running {
    fn holdup(&self) -> Option<Holdup> {
        let program = self.job.executable.host_program()?;
        self.job.locator.holdup(&self.whereabouts.stuck(program), program)
    }
}

impl Warm {
    /// Fails if it does not get as far as running.
    pub(super) fn run(
        &mut self,
        job: &CompiledJob,
        whereabouts: &Whereabouts,
        reply: &dyn Fn(Reply),
    ) -> Result<Trial, FailureReport> {
        let CompiledJob { executable, locator, expectation, settings, .. } = job;
        let engine = self.engine.get(settings.device.clone(), || Engine::open(&settings.device))?;
        let signature = executable.signature();
        let key = (job.arguments.key(), signature.clone());
        let arguments = &*self.arguments.get(key, || job.arguments.values(engine, signature))?;
        let engine = engine.for_executable(executable)?;
        let expected = match (&job.results, expectation) {
            (Results::Like(path), _) => Some(kept::read(path, signature)?),
            (_, Expectation::Results(expected)) => Some(expected.results(&FileSystem, signature)?),
            _ => None,
        };
        let (device, program) = (&engine.info.clone(), executable.host_program());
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
            trial.outcome.iter_mut().for_each(|measured| measured.ceilings = ceilings);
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
}

fn failed(job: &CompiledJob, failure: FailureReport) -> Trial {
    let is_expected = matches!(job.expectation, Expectation::Error(_)) && failure.fault == Fault::Program;
    let verdict = if is_expected { Verdict::AsExpected } else { Verdict::Unchecked };
    Trial { verdict, ..Trial::new(job.input.clone(), Err(failure)) }
}

impl Reporter<'_> {
    fn run(&mut self, engine: &mut Engine, whereabouts: &Whereabouts) -> Result<(Outcome, Trial), FailureReport> {
        let (CompiledJob { executable, locator, settings, .. }, arguments) = (self.job, self.measurer.arguments);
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

impl<K: PartialEq, V> Latest<K, V> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<V, FailureReport>) -> Result<&mut V, FailureReport> {
        let kept = self.0.take().filter(|(known, _)| *known == key).map(|(_, value)| value);
        Ok(&mut self.0.insert((key, kept.map_or_else(make, Ok)?)).1)
    }
}

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Latest(None)
    }
}
