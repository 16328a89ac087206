//! The worker's own side: answers each request, and keeps what the next may use again.

use std::io::stdin;
use std::sync::{Arc, Mutex, Weak, mpsc};

use lens_ide::{Data, FailureReport, Fault, Holdup, STACK_BYTES, Trial, contain_panic};
use lens_ir::{Signature, Value};
use lens_runtime::Whereabouts;

use super::messages::{self, CompiledJob, Reply, Request};
use super::reporter;
use crate::engine::{DeviceChoice, Engine};
use crate::{disk, system};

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
    let (sender, requests) = mpsc::channel();
    let latest = Arc::new(Mutex::new(Weak::<Running>::new()));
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
            Request::Open(device) => Reply::Opened(warm.engine.open(&device).map(|engine| engine.info.clone())),
            Request::Evaluate(evaluation) => Reply::Evaluated(contain_panic(|| evaluation.run(&mut disk::database()))),
            Request::Refute(property) => {
                let engine = warm.engine.open(&property.device);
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
        let engine = self.engine.open(&job.settings.device)?;
        let signature = job.executable.signature();
        let key = (job.arguments.key(), signature.clone());
        let arguments = &*self.arguments.get(key, || job.arguments.values(engine, signature))?;
        reporter::run(job, engine, arguments, whereabouts, reply)
    }
}

impl Latest<DeviceChoice, Engine> {
    pub fn open(&mut self, device: &DeviceChoice) -> Result<&mut Engine, FailureReport> {
        self.get(device.clone(), || Engine::open(device))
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
