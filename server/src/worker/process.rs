//! The worker's own side: runs each job, and checks its results.

use std::io::stdin;
use std::path::PathBuf;
use std::sync::mpsc;

use lens_ide::{Code, Data, Database, Entry, Expectation, Failure, Fault, Measurement, Trial, Verdict, contain_panic};
use lens_ir::{Signature, Value};
use lens_passes::Stage;

use super::messages::{self, Job, Progress, Reply, Request};
use crate::engine::{self, DeviceChoice, Engine};
use crate::{disk, system};

/// All that stays warm from one job to the next.
#[derive(Default)]
struct Warm {
    engine: Latest<DeviceChoice, Engine>,
    /// By root file, so that a long list of programs does not pile up.
    database: Latest<PathBuf, Database>,
    arguments: Latest<(Data, Signature), Vec<Value>>,
}

/// A cache of one entry.
struct Latest<K, V>(Option<(K, V)>);

pub fn serve() {
    let served = system::diverting_stdout(|output| {
        answer(&mut |reply| _ = messages::write(output, &reply));
        Ok(())
    });
    served.expect("the parent gives it an output");
}

fn answer(reply: &mut dyn FnMut(Reply)) {
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        _ = messages::read_all(stdin().lock()).try_for_each(|request| sender.send(request));
        // The parent is gone, and the other thread may be in a run that never ends.
        system::exit_at_once(0);
    });
    let mut warm = Warm::default();
    for request in requests {
        let answer = match request {
            Request::Open(device) => Reply::Opened(
                warm.engine.get(device.clone(), || Engine::open(&device)).map(|engine| engine.info.clone()),
            ),
            Request::Evaluate(evaluation) => Reply::Evaluated(contain_panic(|| evaluation.run(&mut disk::database()))),
            Request::Run(job) => {
                let trial = contain_panic(|| warm.run(&job, reply)).unwrap_or_else(|error| unchecked(&job, Err(error)));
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

fn unchecked(job: &Job, outcome: Result<Measurement, Failure>) -> Trial {
    Trial { texts: Vec::new(), input: job.input.clone(), outcome, verdict: Verdict::Unchecked }
}

impl Warm {
    /// Fails if it does not get as far as running.
    fn run(&mut self, job: &Job, reply: &mut dyn FnMut(Reply)) -> Result<Trial, Failure> {
        reply(Reply::Progress(Progress::Compiling));
        let db = self.database.get(job.root.clone(), || Ok(disk::database()))?;
        db.load(&job.texts);
        let entry = Entry::named(db, db.file(&job.root), &job.entry)?;
        let engine = self.engine.get(job.settings.device.clone(), || Engine::open(&job.settings.device))?;
        let engine = engine.for_entry(db, &entry, &job.settings)?;
        let code = engine.code(db, &entry, &job.settings)?;
        let (case, signature) = (job.input.case(db, &entry)?, &code.compiled.program.signature);
        let key = (case.arguments.clone(), signature.clone());
        let arguments = self.arguments.get(key, || case.arguments.arguments(db, signature))?;

        reply(Reply::Progress(Progress::Running));
        let (results, outcome) = match engine.run(db, &entry, arguments, &job.settings) {
            Ok((outcome, measurement)) => (Ok(outcome.results), Ok(measurement)),
            Err(failure) => (Err(failure.fault), Err(failure)),
        };
        let trial = unchecked(job, outcome);
        let verdict = match (case.expectation, results) {
            (Expectation::Error, Err(Fault::Program)) => Verdict::AsExpected,
            (Expectation::Error, Ok(_)) => Verdict::Unexpected("the test case expects an error".to_owned()),
            (Expectation::Results(expected), Ok(results)) => compare(&results, &expected.results(db, signature)?),
            (Expectation::Interpreted, Ok(results)) if job.consults_interpreter => {
                let oracle = entry.code(db, Stage::Soacs)?;
                if std::ptr::eq(oracle.compiled, code.compiled) {
                    return Ok(trial);
                }
                reply(Reply::Progress(Progress::Checking(Box::new(trial.clone()))));
                consult(oracle, arguments, job, &results)
            }
            _ => Verdict::Unchecked,
        };
        Ok(Trial { verdict, ..trial })
    }
}

fn consult(oracle: Code, arguments: &[Value], job: &Job, results: &[Value]) -> Verdict {
    match engine::interpret(oracle, arguments, &lens_runtime::Options { runs: 0, ..job.settings.runtime.clone() }) {
        Ok(expected) => compare(results, &expected.results),
        Err(failure) => Verdict::Unexpected(format!("the interpreter fails: {}", failure.message)),
    }
}

fn compare(results: &[Value], expected: &[Value]) -> Verdict {
    match lens_runtime::data::compare(results, expected) {
        Ok(()) => Verdict::AsExpected,
        Err(mismatch) => Verdict::Unexpected(mismatch.to_string()),
    }
}

impl<K: PartialEq, V> Latest<K, V> {
    fn get(&mut self, key: K, make: impl FnOnce() -> Result<V, Failure>) -> Result<&mut V, Failure> {
        let kept = self.0.take().filter(|(known, _)| *known == key).map(|(_, value)| value);
        Ok(&mut self.0.insert((key, kept.map_or_else(make, Ok)?)).1)
    }
}

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Latest(None)
    }
}
