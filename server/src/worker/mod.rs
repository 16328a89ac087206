//! The process in which programs run, so that a driver's crash or an endless loop costs only that run.
//!
//! A [`Worker`] starts the process when it is first needed, and keeps it, with its device, pipelines and inputs, until
//! a run is cancelled or crashes. It ends as soon as its input does, so it cannot outlive its parent.
//!
//! A run takes three steps. The worker describes its device. The parent compiles the [`Job`] for that, in its own
//! database, where hovers may have done most of the work. The worker runs the result, and never sees the source,
//! unless the device is the reference compiler, which the worker then runs on it.

mod deadline;
mod inquiry;
mod job;
mod kept;
mod messages;
mod probe;
mod process;
mod reporter;
#[cfg(test)]
mod tests;

use std::io::BufReader;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use lens_ide::language::Evaluation;
use lens_ide::{Database, DeviceInfo, FailureReport, Fault, Trial};

use self::deadline::POLL;
pub use self::deadline::{Deadline, overdue};
pub use self::inquiry::Inquiry;
pub use self::job::{Job, Results, run_settings};
pub use self::messages::{Encoded, Progress};
use self::messages::{Reply, Request};
pub use self::probe::PROBE_LIMIT;
pub use self::process::serve;
use crate::engine::DeviceChoice;
use crate::property::{Counterexample, Property};
use crate::system;

/// Makes the binary a worker.
pub const FLAG: &str = "--worker";
/// How long a driver may take to open a device and pass the probe.
const OPENING_LIMIT: Duration = Duration::from_secs(60);
/// How long a worker may take to say where its run is.
const LOCATING_LIMIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Worker(Option<Process>);

struct Process {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<Reply>,
}

impl Worker {
    pub fn open(&mut self, device: DeviceChoice) -> Result<DeviceInfo, FailureReport> {
        self.describe(device, &Deadline::after(OPENING_LIMIT))?
    }

    /// The device to compile the job for.
    pub fn open_for(&mut self, job: &Job, deadline: &Deadline) -> Result<DeviceInfo, FailureReport> {
        self.describe(job.settings.device.clone(), deadline).map_err(|failure| job.at_entry(failure))?
    }

    pub fn evaluate(&mut self, evaluation: Evaluation, deadline: &Deadline) -> Result<String, FailureReport> {
        self.ask(&encode(&Request::Evaluate(evaluation))?, deadline, |reply| match reply {
            Reply::Evaluated(outcome) => Some(outcome),
            _ => None,
        })?
    }

    /// Whatever stops the shrinking leaves the latest counterexample standing.
    pub fn refute(&mut self, property: Property, deadline: &Deadline) -> Result<Option<Counterexample>, FailureReport> {
        let mut found = None;
        let searched = self.ask(&encode(&Request::Refute(Box::new(property)))?, deadline, |reply| {
            match reply {
                Reply::Searched(outcome) => return Some(outcome),
                Reply::Found(counterexample) => found = Some(counterexample),
                _ => {}
            }
            None
        });
        match (searched.flatten(), found) {
            (Err(failure), Some(found)) => Ok(Some(Counterexample { shrinking_failure: Some(failure), ..found })),
            (searched, found) => searched.map(|()| found),
        }
    }

    /// All the steps of a run, for a caller that may hold its database meanwhile.
    pub fn compile_and_run(&mut self, db: &Database, mut job: Job, deadline: &Deadline) -> Trial {
        match self.open_for(&job, deadline).and_then(|device| job.compile(db, &device, deadline)) {
            Ok(compiled) => self.run(job, &compiled, deadline, drop),
            Err(failure) => job.failed(failure, deadline),
        }
    }

    /// Runs what [`Job::compile`] gave. Whatever stops a run that has been measured leaves the latest trial standing.
    pub fn run(
        &mut self,
        job: Job,
        compiled: &Encoded,
        deadline: &Deadline,
        mut report: impl FnMut(Progress),
    ) -> Trial {
        let mut measured = None;
        let done = self.ask(compiled, deadline, |reply| {
            match reply {
                Reply::Done(trial) => return Some(job.complete(*trial)),
                Reply::Progress(Progress::Measured { trial, next }) => {
                    let trial = measured.insert(job.complete(*trial));
                    report(Progress::Measured { trial: Box::new(trial.clone()), next });
                }
                Reply::Progress(progress) => report(progress),
                _ => {}
            }
            None
        });
        match (done.map_err(|failure| job.at_entry(failure)), measured) {
            (Ok(Trial { outcome: Err(failure), .. }) | Err(failure), Some(trial)) => {
                Trial { cut_short: Some(failure), ..trial }
            }
            (Ok(trial), _) => trial,
            (Err(failure), None) => job.failed(failure, deadline),
        }
    }

    /// The outer failure is that of the process, and the inner one that of the device.
    fn describe(
        &mut self,
        device: DeviceChoice,
        deadline: &Deadline,
    ) -> Result<Result<DeviceInfo, FailureReport>, FailureReport> {
        self.ask(&encode(&Request::Open(device))?, deadline, |reply| match reply {
            Reply::Opened(device) => Some(device),
            _ => None,
        })
    }

    /// Passes each reply to `receive` until that gives the answer. A process that gives none is killed.
    fn ask<T>(
        &mut self,
        request: &Encoded,
        deadline: &Deadline,
        mut receive: impl FnMut(Reply) -> Option<T>,
    ) -> Result<T, FailureReport> {
        deadline.check()?;
        // One that died while it was idle is no reason to fail.
        let alive =
            self.0.take().and_then(|mut process| matches!(process.child.try_wait(), Ok(None)).then_some(process));
        let mut process = alive.map_or_else(Process::start, Ok)?;
        if request.write(&mut process.requests).is_err() {
            return Err(process.crash());
        }
        loop {
            match process.replies.recv_timeout(POLL).map(&mut receive) {
                Ok(Some(answer)) => {
                    self.0 = Some(process);
                    return Ok(answer);
                }
                Err(RecvTimeoutError::Disconnected) => return Err(process.crash()),
                Ok(None) | Err(RecvTimeoutError::Timeout) => {
                    deadline.check().map_err(|failure| process.locate(failure, deadline))?;
                }
            }
        }
    }
}

fn encode(request: &Request) -> Result<Encoded, FailureReport> {
    messages::encode(request, &|| {}).map_err(|error| Fault::Environment.because(error))
}

impl Process {
    fn start() -> Result<Process, FailureReport> {
        let spawn = |program| Command::new(program).arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = std::env::current_exe()
            .and_then(spawn)
            .map_err(|error| Fault::Environment.because(format_args!("cannot start a worker process: {error}")))?;
        let (requests, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            messages::read_all(BufReader::new(output)).try_for_each(|reply| sender.send(reply).ok())
        });
        Ok(Process { child, requests, replies })
    }

    /// Adds where the run is to a failure at the time limit.
    fn locate(&mut self, failure: FailureReport, deadline: &Deadline) -> FailureReport {
        let is_asked = deadline.limit_behind(&failure).is_some()
            && encode(&Request::Locate).is_ok_and(|request| request.write(&mut self.requests).is_ok());
        if !is_asked {
            return failure;
        }
        let mut replies = std::iter::from_fn(|| self.replies.recv_timeout(LOCATING_LIMIT).ok());
        match replies.find_map(|reply| if let Reply::Located(holdup) = reply { Some(holdup) } else { None }) {
            Some(Some(holdup)) => failure.held_up(holdup),
            _ => failure,
        }
    }

    fn crash(mut self) -> FailureReport {
        _ = self.child.kill();
        let how = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Fault::Compiler.because(format_args!("the process that ran the program died ({how})\n{}", system::CAUSES))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
