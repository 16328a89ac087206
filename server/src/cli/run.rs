//! `run`: reads arguments and prints results, as a compiled Futhark program does.
//!
//! It runs in this process, which spares copying the values to a worker. A crash or the time limit ends the process.

use std::io::{IsTerminal, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;
use lens_ide::{Code, Database, Entry, FailureReport, Fault, Locator, Measurement, position_text};
use lens_ir::{SourceValue, Value};
use lens_passes::Stage;
use lens_runtime::data::{read_arguments, write_binary};
use lens_runtime::{Outcome, Whereabouts};

use super::options::{RunOptions, TIMEOUT};
use super::write_file;
use crate::engine::{Engine, Settings};
use crate::excerpt;
use crate::executable::Executable;
use crate::{reference, system, worker};

#[derive(clap::Args)]
pub struct Run {
    file: PathBuf,
    /// The entry point
    #[arg(short, long, value_name = "NAME", default_value = "main")]
    entry: String,
    #[command(flatten)]
    options: RunOptions,
    /// Print the results in the binary format. Arguments may be in either
    #[arg(short, long)]
    binary: bool,
    /// After a warm-up, run this many times
    #[arg(short, long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Write the microseconds of each of those runs on a line
    #[arg(short, long, value_name = "FILE")]
    times: Option<PathBuf>,
    /// Write the kernels, copies and allocations of a run as a Chrome trace
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Stop after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    timeout: u64,
}

impl Run {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let mut settings = self.options.settings()?;
        settings.runtime.runs = self.runs.map_or(self.times.is_some().into(), NonZeroUsize::get);
        settings.runtime.profile = self.profile.is_some();
        let entry = &super::entries(db, &self.file, Some(&self.entry))?[0];
        let (outcome, trace) = system::diverting_stdout(|_| {
            // The process is about to end, and the system frees a device faster than its driver does.
            let engine = Box::leak(Box::new(Engine::open(&settings.device)?));
            let (executable, code) = Executable::compile(db, entry, &engine.info, &settings)?;
            match &executable {
                Executable::Reference(program) => self.run_reference(db, entry, engine, program, &settings),
                _ => self.run(db, entry, engine.for_executable(&executable)?, (&executable, code), &settings),
            }
        })?;
        if let Some(path) = &self.times {
            write_file(path, &outcome.times.iter().map(|time| format!("{}\n", time.as_micros())).join(""))?;
        }
        if let Some(path) = &self.profile {
            write_file(path, &trace.ok_or(Fault::Environment.because("the interpreter has no profile"))?)?;
        }
        let results = SourceValue::new(&entry.signature(db)?.result, &outcome.results).components();
        super::print(|out| match self.binary {
            true => outcome.results.iter().try_for_each(|value| write_binary(out, value)),
            false => results.iter().try_for_each(|value| writeln!(out, "{value}")),
        })
    }

    /// Also gives the Chrome trace, if there is a profile.
    fn run(
        &self,
        db: &Database,
        entry: &Entry,
        engine: &mut Engine,
        (executable, code): (&Executable, Code),
        settings: &Settings,
    ) -> Result<(Outcome, Option<String>), FailureReport> {
        if let Some(reason) = &engine.info.why_not_gpu {
            excerpt::print_note(&entry.runs_on_cpu_because(reason));
        }
        let params = code.compiled.program.tables.params.values();
        warn_of_unknown_params(entry, &params.map(|param| param.name.to_string()).collect_vec(), settings);
        let (arguments, limit) = (arguments(db, entry)?, Duration::from_secs(self.timeout));
        let (whereabouts, program) = (Whereabouts::default(), executable.host_program());
        let overdue = |db: &Database| {
            let failure = FailureReport { trace: entry.trace(db), ..worker::overdue(limit) };
            let holdup = program.and_then(|program| {
                let target = executable.target().map(|target| entry.on(target))?;
                let locator = Locator::new(entry, target.code(db, Stage::Expand).ok()?);
                locator.holdup(&whereabouts.stuck(program), program)
            });
            holdup.into_iter().fold(failure, FailureReport::held_up)
        };
        let outcome = within(limit, db, overdue, || engine.run(executable, &arguments, settings, &whereabouts, None));
        let outcome = outcome.map_err(|error| Locator::new(entry, code).blame(error))?;
        let locate = |origin| code.span(origin).map(|span| position_text(db, span)).unwrap_or_default();
        let trace = outcome.profile.as_ref().map(|profile| profile.chrome_trace(locate));
        Ok((outcome, trace))
    }

    /// As [`Run::run`]. The time limit covers the build too.
    fn run_reference(
        &self,
        db: &Database,
        entry: &Entry,
        engine: &mut Engine,
        program: &reference::Program,
        settings: &Settings,
    ) -> Result<(Outcome, Option<String>), FailureReport> {
        let (arguments, limit) = (arguments(db, entry)?, Duration::from_secs(self.timeout));
        let overdue = |db: &Database| FailureReport { trace: entry.trace(db), ..worker::overdue(limit) };
        let watched = within(limit, db, overdue, || engine.reference().run(program, &arguments, settings, |_| {}))?;
        warn_of_unknown_params(entry, &watched.params, settings);
        let profile = watched.complete(&program.table, Measurement::default()).profile;
        Ok((watched.outcome, profile.map(|profile| profile.chrome_trace(|_| String::new()))))
    }
}

/// Ends the process if the work takes too long, since nothing else stops a kernel.
fn within<T>(
    limit: Duration,
    db: &Database,
    overdue: impl FnOnce(&Database) -> FailureReport + Send,
    work: impl FnOnce() -> T,
) -> T {
    let ((working, ended), db) = (mpsc::channel::<()>(), db.clone());
    std::thread::scope(|scope| {
        let _working = working;
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                let failure = overdue(&db);
                excerpt::print_failure(&db, &failure);
                system::exit_at_once(failure.fault as i32);
            }
        });
        work()
    })
}

/// At a terminal, it says what it is waiting for, and an entry point without parameters does not wait.
fn arguments(db: &Database, entry: &Entry) -> Result<Vec<Value>, FailureReport> {
    let signature = entry.signature(db)?;
    let (mut stdin, mut input) = (std::io::stdin().lock(), Vec::new());
    if stdin.is_terminal() && !signature.inputs.is_empty() {
        eprintln!("Type the values of {}, then Ctrl-D on a line of its own.", entry.parameters(db)?);
    }
    if !(stdin.is_terminal() && signature.inputs.is_empty()) {
        stdin.read_to_end(&mut input).map_err(|error| lens_ide::unreadable(Path::new("standard input"), &error))?;
    }
    read_arguments(&input, signature).map_err(|error| Fault::Program.because(error))
}

fn warn_of_unknown_params(entry: &Entry, known: &[String], settings: &Settings) {
    for (name, _) in settings.runtime.params.iter().filter(|(name, _)| !known.contains(name)) {
        let others = if known.is_empty() { String::new() } else { format!("; it has {}", known.join(", ")) };
        excerpt::print_warning(&format!("`{}` has no parameter `{name}`{others}", entry.name));
    }
}
