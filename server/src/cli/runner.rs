//! Runs an entry point in this process, which spares copying the values to a worker. A crash or the time limit ends the
//! process.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use lens_ide::values::{Observation, Question};
use lens_ide::{
    Code, Database, Entry, FailureReport, Fault, Input, Locator, Measurement, contain_panic, position_text,
};
use lens_ir::Value;
use lens_passes::Stage;
use lens_runtime::data::read_arguments;
use lens_runtime::{ErrorKind, Outcome, Whereabouts};

use super::options::{param_names, warn_of_unknown_params};
use crate::callable::Arguments;
use crate::engine::{Engine, Settings};
use crate::executable::Executable;
use crate::{excerpt, inspect, reference, system, worker};

pub(super) struct Runner<'a> {
    pub db: &'a Database,
    pub entry: &'a Entry,
    /// Without one, the arguments are on standard input.
    pub input: Option<Input>,
    pub settings: &'a Settings,
    pub limit: Duration,
    /// Whether to say why `auto` takes the CPU.
    pub names_device: bool,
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
                _ => self.run_own(engine.for_executable(&executable)?, &executable, code, arguments),
            }
        })
    }

    /// A script has a time limit of its own.
    pub fn arguments(&self, engine: &mut Engine) -> Result<Vec<Value>, FailureReport> {
        let Runner { db, entry, settings, limit, .. } = *self;
        let Some(input) = &self.input else { return standard_input(db, entry) };
        let arguments = Arguments::compile(db, entry, input.case(db, entry)?.arguments, settings)?;
        let signature = entry.signature(db)?;
        within(limit, db, |_| worker::overdue(limit), || arguments.values(engine, signature))
    }

    fn run_own(
        &self,
        engine: &mut Engine,
        executable: &Executable,
        code: Code,
        mut arguments: Vec<Value>,
    ) -> Result<(Outcome, Option<String>), FailureReport> {
        let Runner { db, entry, settings, limit, .. } = *self;
        if let Some(reason) = engine.info.why_not_gpu.as_ref().filter(|_| self.names_device) {
            excerpt::print_note(&entry.runs_on_cpu_because(reason));
        }
        warn_of_unknown_params(entry, &param_names(code), &settings.runtime.params);
        let whereabouts = Whereabouts::default();
        let holdup = |db: &Database| {
            let program = executable.host_program()?;
            let targeted = entry.on(executable.target()?);
            let code = targeted.code(db, Stage::Expand).ok()?;
            Locator::new(entry, code).holdup(&whereabouts.stuck(program), program)
        };
        let overdue = |db: &Database| {
            let failure = FailureReport { trace: entry.trace(db), ..worker::overdue(limit) };
            match holdup(db) {
                Some(holdup) => failure.held_up(holdup),
                None => failure,
            }
        };
        let observe = |engine: &mut Engine, arguments: &mut Vec<Value>, question| {
            let settings = &settings.for_inspection();
            contain_panic(|| inspect::answer(db, entry, engine, settings, arguments, &question))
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
        let Runner { db, entry, settings, limit, .. } = *self;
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
    let (working, ended) = mpsc::channel::<()>();
    let db = db.clone();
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
    let mut stdin = std::io::stdin().lock();
    let mut input = Vec::new();
    if stdin.is_terminal() && !signature.inputs.is_empty() {
        eprintln!("Type the values of {}, then Ctrl-D on a line of its own.", entry.parameters(db)?);
    }
    if !(stdin.is_terminal() && signature.inputs.is_empty()) {
        stdin.read_to_end(&mut input).map_err(|error| lens_ide::unreadable(Path::new("standard input"), &error))?;
    }
    read_arguments(&input, signature).map_err(|error| Fault::Program.because(error))
}
