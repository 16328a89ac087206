//! `run`: reads arguments and prints results, as a compiled Futhark program does.
//!
//! It runs in this process, which spares copying the values to a worker. A crash or the time limit ends the process.

use std::io::{IsTerminal, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;
use lens_ide::values::{Observation, Question};
use lens_ide::{
    Code, Database, Entry, FailureReport, Fault, Input, Locator, Measurement, contain_panic, position_text,
};
use lens_ir::{Param, ParamKind, SourceValue, Value};
use lens_kernels::TASKS_PER_CORE;
use lens_passes::Stage;
use lens_runtime::data::{read_arguments, write_binary};
use lens_runtime::{ErrorKind, Outcome, Whereabouts};

use super::input::InputOptions;
use super::options::{RunOptions, TIMEOUT, warn_of_unknown_params};
use super::write_file;
use crate::callable::Arguments;
use crate::engine::{Engine, Settings};
use crate::excerpt;
use crate::executable::Executable;
use crate::{inspect, reference, system, worker};

#[derive(clap::Args)]
pub struct Run {
    file: PathBuf,
    /// The entry point
    #[arg(short, long, visible_alias = "entry-point", value_name = "NAME", default_value = "main")]
    entry: String,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    options: RunOptions,
    /// Print the results in the binary format. Arguments may be in either
    #[arg(short, long, visible_alias = "binary-output")]
    binary: bool,
    /// Print no results
    #[arg(short, long)]
    no_print_result: bool,
    /// Set the parameters that the NAME=NUMBER lines of this file name
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Run nothing: list the parameters that can be set
    #[arg(long)]
    print_params: bool,
    /// After a warm-up, run this many times
    #[arg(short, long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Write the microseconds of each of those runs on a line
    #[arg(short, long, visible_alias = "write-runtime-to", value_name = "FILE")]
    times: Option<PathBuf>,
    /// Write the kernels, copies and allocations of a run as a Chrome trace
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Stop after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    timeout: u64,
}

/// Runs an entry point in this process.
pub(super) struct Runner<'a> {
    pub db: &'a Database,
    pub entry: &'a Entry,
    /// Without one, the arguments are on standard input.
    pub input: Option<Input>,
    pub settings: &'a Settings,
    /// In seconds.
    pub timeout: u64,
    /// Whether to say why `auto` takes the CPU.
    pub names_device: bool,
}

impl Run {
    pub fn execute(mut self, db: &Database) -> Result<(), FailureReport> {
        let mut settings = self.options.settings()?;
        settings.runtime.runs = self.runs.map_or(self.times.is_some().into(), NonZeroUsize::get);
        settings.runtime.profile = self.profile.is_some();
        if let Some(path) = &self.tuning {
            let text = std::fs::read(path).map_err(|error| lens_ide::unreadable(path, &error))?;
            settings.runtime.params.splice(..0, lens_ide::read_tuning(&String::from_utf8_lossy(&text)));
        }
        self.input.or_standard_input();
        let entry = &self.input.entries(db, &self.file, Some(&self.entry))?[0];
        if self.print_params {
            return print_params(db, entry, &settings);
        }
        let (input, settings) = (self.input.input()?, &settings);
        let (outcome, trace) =
            Runner { db, entry, input, settings, timeout: self.timeout, names_device: true }.run()?;
        if let Some(path) = &self.times {
            write_file(path, &outcome.times.iter().map(|time| format!("{}\n", time.as_micros())).join(""))?;
        }
        if let Some(path) = &self.profile {
            write_file(path, &trace.ok_or(Fault::Environment.because("the interpreter has no profile"))?)?;
        }
        if self.no_print_result {
            return Ok(());
        }
        let results = SourceValue::new(&entry.signature(db)?.result, &outcome.results).components();
        super::print(|out| match self.binary {
            true => outcome.results.iter().try_for_each(|value| write_binary(out, value)),
            false => results.iter().try_for_each(|value| writeln!(out, "{value}")),
        })
    }
}

/// Each with its class, as the reference compiler's programs list them.
fn print_params(db: &Database, entry: &Entry, settings: &Settings) -> Result<(), FailureReport> {
    if settings.device.kind.backend().is_some() {
        return Err(Fault::Environment.because("`--print-params` is not for the reference compiler"));
    }
    let device = system::diverting_stdout(|_| Ok(Engine::open(&settings.device)?.info))?;
    let (_, code) = Executable::compile(db, entry, &device, settings)?;
    let line = |param: &Param| match param.kind {
        ParamKind::User => format!("{} (user)", param.name),
        ParamKind::Threshold(default) => format!("{} (threshold, {default} by default)", param.name),
        ParamKind::TaskThreshold => format!("{} (threshold, {TASKS_PER_CORE} for each core by default)", param.name),
        ParamKind::BlockSize => format!("{} (thread_block_size)", param.name),
        ParamKind::BlockCount => format!("{} (grid_size)", param.name),
    };
    super::print(|out| code.compiled.program.tables.params.values().try_for_each(|it| writeln!(out, "{}", line(it))))
}

impl Runner<'_> {
    /// Also gives the Chrome trace, if there is a profile.
    pub fn run(&self) -> Result<(Outcome, Option<String>), FailureReport> {
        system::diverting_stdout(|_| {
            // The process is about to end, and the system frees a device faster than its driver does.
            let engine = Box::leak(Box::new(Engine::open(&self.settings.device)?));
            let (executable, code) = Executable::compile(self.db, self.entry, &engine.info, self.settings)?;
            let arguments = self.arguments(engine)?;
            match &executable {
                Executable::Reference(program) => self.run_reference(engine, program, &arguments),
                _ => self.run_own(engine.for_executable(&executable)?, (&executable, code), arguments),
            }
        })
    }

    /// A script has a time limit of its own.
    pub fn arguments(&self, engine: &mut Engine) -> Result<Vec<Value>, FailureReport> {
        let Runner { db, entry, settings, .. } = *self;
        let Some(input) = &self.input else { return standard_input(db, entry) };
        let arguments = Arguments::compile(db, entry, input.case(db, entry)?.arguments, settings)?;
        let (signature, limit) = (entry.signature(db)?, Duration::from_secs(self.timeout));
        within(limit, db, |_| worker::overdue(limit), || arguments.values(engine, signature))
    }

    fn run_own(
        &self,
        engine: &mut Engine,
        (executable, code): (&Executable, Code),
        mut arguments: Vec<Value>,
    ) -> Result<(Outcome, Option<String>), FailureReport> {
        let (Runner { db, entry, settings, .. }, limit) = (self, Duration::from_secs(self.timeout));
        if let Some(reason) = engine.info.why_not_gpu.as_ref().filter(|_| self.names_device) {
            excerpt::print_note(&entry.runs_on_cpu_because(reason));
        }
        let params = code.compiled.program.tables.params.values().map(|param| param.name.to_string());
        warn_of_unknown_params(entry, &params.collect_vec(), &settings.runtime.params);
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
        let observe = |engine: &mut Engine, arguments: &mut Vec<Value>, question| {
            let settings = &settings.for_inspection();
            contain_panic(|| inspect::answer(db, entry, (engine, settings), arguments, &question))
        };
        let outcome = within(limit, db, overdue, || {
            if entry.has_traces(db) {
                print_traces(observe(engine, &mut arguments, Question::Traces));
            }
            engine.run(executable, &arguments, settings, &whereabouts, None).map_err(|error| {
                let is_check = error.kind == ErrorKind::Program && error.shortage.is_none();
                let mut failure = Locator::new(entry, code).blame(error);
                let question = failure.trace.first().filter(|_| is_check).cloned().map(Question::Failure);
                let seen = question.and_then(|question| observe(engine, &mut arguments, question).ok());
                failure.add_details(&seen.unwrap_or_default().text());
                failure
            })
        })?;
        let locate = |origin| code.span(origin).map(|span| position_text(db, span)).unwrap_or_default();
        let trace = outcome.profile.as_ref().map(|profile| profile.chrome_trace(locate));
        Ok((outcome, trace))
    }

    /// The time limit covers the build too.
    fn run_reference(
        &self,
        engine: &mut Engine,
        program: &reference::Program,
        arguments: &[Value],
    ) -> Result<(Outcome, Option<String>), FailureReport> {
        let (Runner { db, entry, settings, .. }, limit) = (self, Duration::from_secs(self.timeout));
        let overdue = |db: &Database| FailureReport { trace: entry.trace(db), ..worker::overdue(limit) };
        let watched = within(limit, db, overdue, || engine.reference().run(program, arguments, settings, |_| {}))?;
        warn_of_unknown_params(entry, &watched.params, &settings.runtime.params);
        let profile = watched.complete(&program.table, Measurement::default()).profile;
        Ok((watched.outcome, profile.map(|profile| profile.chrome_trace(|_| String::new()))))
    }
}

/// A run is worth more than its traces, so it goes ahead without them.
fn print_traces(traces: Result<Observation, FailureReport>) {
    match traces {
        Ok(traces) => traces.lines.iter().for_each(|line| eprintln!("{line}")),
        Err(failure) => excerpt::print_warning(&format!("the traces cannot be shown: {}", failure.message)),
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
fn standard_input(db: &Database, entry: &Entry) -> Result<Vec<Value>, FailureReport> {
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
