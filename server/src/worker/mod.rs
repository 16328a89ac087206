//! The process in which programs run, so that a driver's crash or an endless loop costs only that run.
//!
//! A [`Worker`] starts the process when it is first needed, and keeps it, with its device, pipelines and inputs, until
//! a run is cancelled or crashes. The process has a database of its own, which each [`Job`] brings up to date. It ends
//! as soon as its input does, so it cannot outlive its parent.

mod messages;
mod process;

use std::io::BufReader;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use lens_ide::language::Evaluation;
use lens_ide::{DeviceInfo, Failure, Fault, Trial, Verdict};

pub use self::messages::{Job, Progress};
use self::messages::{Reply, Request};
pub use self::process::serve;
use crate::engine::DeviceChoice;
use crate::system;

/// Makes the binary a worker.
pub const FLAG: &str = "--worker";
/// How long a driver may take to open a device and pass the probe.
const OPENING_LIMIT: Duration = Duration::from_secs(60);
/// How soon a cancellation is noticed.
const POLL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Worker(Option<Process>);

/// When to give up on a run.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    pub limit: Duration,
    pub is_cancelled: &'a AtomicBool,
}

impl Patience<'_> {
    /// Nobody can cancel the run.
    pub fn up_to(limit: Duration) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Patience { limit, is_cancelled: &NEVER }
    }
}

pub fn overdue(limit: Duration) -> Failure {
    Fault::Environment.because(format_args!("stopped at the time limit of {} s", limit.as_secs()))
}

struct Process {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<Reply>,
}

impl Worker {
    pub fn open(&mut self, device: DeviceChoice) -> Result<DeviceInfo, Failure> {
        self.ask(&Request::Open(device), Patience::up_to(OPENING_LIMIT), |reply| match reply {
            Reply::Opened(device) => Some(device),
            _ => None,
        })?
    }

    pub fn evaluate(&mut self, evaluation: Evaluation, patience: Patience) -> Result<String, Failure> {
        self.ask(&Request::Evaluate(evaluation), patience, |reply| match reply {
            Reply::Evaluated(outcome) => Some(outcome),
            _ => None,
        })?
    }

    pub fn run(&mut self, job: Job, patience: Patience, mut report: impl FnMut(Progress)) -> Trial {
        let (texts, input, trace) = (job.texts.clone(), job.input.clone(), job.trace.clone());
        let mut measured = None;
        let done = self.ask(&Request::Run(Box::new(job)), patience, |reply| {
            match reply {
                Reply::Done(trial) => return Some(*trial),
                Reply::Progress(Progress::Checking(trial)) => {
                    let trial = measured.insert(Trial { texts: texts.clone(), ..*trial });
                    report(Progress::Checking(Box::new(trial.clone())));
                }
                Reply::Progress(progress) => report(progress),
                Reply::Opened(_) | Reply::Evaluated(_) => {}
            }
            None
        });
        match (done, measured) {
            (Ok(trial), _) => Trial { texts, ..trial },
            (Err(_), Some(trial)) if patience.is_cancelled.load(Ordering::Relaxed) => trial,
            (Err(failure), _) => {
                Trial { texts, input, outcome: Err(Failure { trace, ..failure }), verdict: Verdict::Unchecked }
            }
        }
    }

    /// Passes each reply to `receive` until that gives the answer. A process that gives none is killed.
    fn ask<T>(
        &mut self,
        request: &Request,
        patience: Patience,
        mut receive: impl FnMut(Reply) -> Option<T>,
    ) -> Result<T, Failure> {
        // One that died while it was idle is no reason to fail.
        let alive =
            self.0.take().and_then(|mut process| matches!(process.child.try_wait(), Ok(None)).then_some(process));
        let mut process = alive.map_or_else(Process::start, Ok)?;
        if messages::write(&mut process.requests, request).is_err() {
            return Err(process.crash());
        }
        let start = Instant::now();
        loop {
            match process.replies.recv_timeout(POLL).map(&mut receive) {
                Ok(Some(answer)) => {
                    self.0 = Some(process);
                    return Ok(answer);
                }
                Err(RecvTimeoutError::Disconnected) => return Err(process.crash()),
                _ if patience.is_cancelled.load(Ordering::Relaxed) => {
                    return Err(Fault::Environment.because("the run was cancelled"));
                }
                _ if start.elapsed() > patience.limit => return Err(overdue(patience.limit)),
                Ok(None) | Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}

impl Process {
    fn start() -> Result<Process, Failure> {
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

    fn crash(mut self) -> Failure {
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
