//! The worker's own side: runs each job, and checks its results.

use std::io::stdin;
use std::sync::mpsc;

use lens_ide::{Data, Expectation, FailureReport, Fault, Measurement, STACK_BYTES, Trial, Verdict, contain_panic};
use lens_ir::{Program, Signature, Value};
use lens_runtime::ErrorKind;

use super::messages::{self, CompiledJob, Progress, Reply, Request};
use crate::disk::{self, FileSystem};
use crate::engine::{self, DeviceChoice, Engine};
use crate::system;

/// All that stays warm from one job to the next.
#[derive(Default)]
pub(super) struct Warm {
    engine: Latest<DeviceChoice, Engine>,
    arguments: Latest<(Data, Signature), Vec<Value>>,
}

/// A cache of one entry.
struct Latest<K, V>(Option<(K, V)>);

pub fn serve() {
    let served = system::diverting_stdout(|output| {
        answer(&mut |reply| _ = messages::encode(&reply, &|| {}).and_then(|reply| reply.write(output)));
        Ok(())
    });
    served.expect("the parent gives it an output");
}

fn answer(reply: &mut dyn FnMut(Reply)) {
    let (sender, requests) = mpsc::channel();
    // Decoding recurses as deeply as the program nests.
    let reader = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        _ = messages::read_all(stdin().lock()).try_for_each(|request| sender.send(request));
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
            Request::Run(job) => {
                let trial = contain_panic(|| warm.run(&job, reply));
                let trial = trial.unwrap_or_else(|failure| Trial::new(job.input.clone(), Err(failure)));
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

impl Warm {
    /// Fails if it does not get as far as running.
    pub(super) fn run(&mut self, job: &CompiledJob, reply: &mut dyn FnMut(Reply)) -> Result<Trial, FailureReport> {
        let CompiledJob { executable, locator, case, settings, .. } = job;
        let engine = self.engine.get(settings.device.clone(), || Engine::open(&settings.device))?;
        let (engine, signature) = (engine.for_executable(executable)?, executable.signature());
        let key = (case.arguments.clone(), signature.clone());
        let arguments = self.arguments.get(key, || case.arguments.arguments(&FileSystem, signature))?;

        reply(Reply::Progress(Progress::Running));
        let (results, outcome) = match engine.run(executable, arguments, settings).map_err(|it| locator.blame(it)) {
            Ok(outcome) => {
                let program = executable.host_program();
                let measurement = Measurement::new(&engine.info, locator, program, arguments, &outcome);
                (Ok(outcome.results), Ok(measurement))
            }
            Err(failure) => (Err(failure.fault), Err(failure)),
        };
        let verdict = match (&case.expectation, &results) {
            (Expectation::Error(_), Err(Fault::Program)) => Verdict::AsExpected,
            (Expectation::Error(_), Ok(_)) => Verdict::Unexpected("the test case expects an error".to_owned()),
            (Expectation::Results(expected), Ok(results)) => {
                compare(results, &expected.results(&FileSystem, signature)?)
            }
            (Expectation::Interpreted, Ok(_)) if job.oracle.is_some() || executable.target().is_some() => {
                Verdict::Unverified
            }
            _ => Verdict::Unchecked,
        };
        let mut trial = Trial { verdict, ..Trial::new(job.input.clone(), outcome) };
        if let (Some(oracle), Ok(results)) = (&job.oracle, &results) {
            let next = "checking against the interpreter".to_owned();
            reply(Reply::Progress(Progress::Measured { trial: Box::new(trial.clone()), next }));
            match consult(oracle, arguments, job, results) {
                Ok(verdict) => trial.verdict = verdict,
                Err(failure) => trial.cut_short = Some(failure),
            }
        }
        Ok(trial)
    }
}

/// Fails if the interpreter lacks the means to find out, which says nothing of the results.
fn consult(
    oracle: &Program,
    arguments: &[Value],
    job: &CompiledJob,
    results: &[Value],
) -> Result<Verdict, FailureReport> {
    match engine::interpret(oracle, arguments, &lens_runtime::Options { runs: 0, ..job.settings.runtime.clone() }) {
        Ok(expected) => Ok(compare(results, &expected.results)),
        Err(failure) => {
            let message = format!("the interpreter fails: {}", failure.message);
            match failure.kind {
                ErrorKind::Environment => Err(Fault::Environment.because(message)),
                ErrorKind::Program | ErrorKind::Internal => Ok(Verdict::Unexpected(message)),
            }
        }
    }
}

fn compare(results: &[Value], expected: &[Value]) -> Verdict {
    match lens_runtime::data::compare(results, expected) {
        Ok(()) => Verdict::AsExpected,
        Err(mismatch) => Verdict::Unexpected(mismatch.to_string()),
    }
}

impl<K: PartialEq, V> Latest<K, V> {
    fn get(&mut self, key: K, make: impl FnOnce() -> Result<V, FailureReport>) -> Result<&mut V, FailureReport> {
        let kept = self.0.take().filter(|(known, _)| *known == key).map(|(_, value)| value);
        Ok(&mut self.0.insert((key, kept.map_or_else(make, Ok)?)).1)
    }
}

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Latest(None)
    }
}
