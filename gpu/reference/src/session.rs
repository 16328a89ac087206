//! Calls one entry point of a build, on one input.
//!
//! Our values are scalars and arrays of them. A server has records too, which are put together from those and taken
//! apart again, field by field.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

use itertools::Itertools;
use lens_ir::{Prim, Value};
use lens_runtime::data::{read_values, write_binary};

use crate::log::{Log, runtime};
use crate::report::RawReport;
use crate::server::Server;
use crate::{Build, Error, Report};

const RESULT_FILE: &str = "result";

pub struct Session<'a> {
    server: Server<'a>,
    entry: &'a str,
    inputs: Vec<Input>,
    outputs: Vec<Variable>,
    /// Whether the outputs hold the results of a call.
    has_results: bool,
    /// How many variables have been named.
    named: usize,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: String,
}

#[derive(Clone)]
struct Input {
    variable: Variable,
    is_consumed: bool,
    /// The number of the first argument that it is made of.
    first: usize,
}

impl Build {
    /// A parameter that the build lacks is ignored.
    pub fn session<'a>(
        &'a self,
        entry: &'a str,
        arguments: &[Value],
        params: &[(String, i64)],
    ) -> Result<Session<'a>, Error> {
        for (number, value) in arguments.iter().enumerate() {
            let mut file = BufWriter::new(File::create(self.workspace.folder.join(argument_file(number)))?);
            write_binary(&mut file, value)?;
            file.flush()?;
        }
        self.start(entry, params, None)
    }

    /// See [`Report::held`]. It takes one more call, on the arguments of the latest session. Logging would spoil that
    /// session's times, and cannot be turned on once a server has started.
    pub fn held(&self, entry: &str, params: &[(String, i64)]) -> Result<Vec<(String, u64)>, Error> {
        let mut session = self.start(entry, params, Some("--log"))?;
        let mut log = Log::default();
        session.server.ask(&["unpause_profiling"])?;
        session.call_with(|line| log.read(line))?;
        Ok(log.held())
    }

    fn start<'a>(&'a self, entry: &'a str, params: &[(String, i64)], flag: Option<&str>) -> Result<Session<'a>, Error> {
        let known = params.iter().filter(|(name, _)| self.params.contains(name));
        let settings = known.map(|(name, value)| format!("--param={name}={value}"));
        let flags = flag.into_iter().chain(["--profile"]).map(str::to_owned);
        let arguments = self.arguments.iter().cloned().chain(settings).chain(flags).collect_vec();
        let mut server = Server::start(&self.workspace, &arguments)?;
        server.ask(&["pause_profiling"])?;
        let inputs = server.ask(&["inputs", entry])?;
        let outputs = server.ask(&[if self.unpacks_tuples { "outputs" } else { "output" }, entry])?;

        let mut session =
            Session { server, entry, inputs: Vec::new(), outputs: Vec::new(), has_results: false, named: 0 };
        session.outputs = outputs.iter().map(|ty| session.variable(ty)).collect();
        let mut next = 0;
        for ty in inputs {
            let input = Input { variable: session.variable(&ty), is_consumed: ty.starts_with('*'), first: next };
            session.restore(&input.variable, &mut next)?;
            session.inputs.push(input);
        }
        Ok(session)
    }
}

impl Session<'_> {
    /// Gives the time that the server measured, which leaves out all transfers of arguments and results.
    pub fn call(&mut self) -> Result<Duration, Error> {
        self.call_with(|_| {})
    }

    /// Of one more call. Its `held` is empty.
    pub fn report(&mut self) -> Result<Report, Error> {
        self.undo_call()?;
        // A report holds the events since the one before.
        self.server.tell(&["report"], |_| {})?;
        self.server.ask(&["unpause_profiling"])?;
        let wall = self.call()?;
        self.server.ask(&["pause_profiling"])?;
        let raw = serde_json::from_str::<RawReport>(&self.server.ask(&["report"])?.join("\n"));
        let raw =
            raw.map_err(|error| Error::Unsupported(format!("cannot read the reference compiler's report: {error}")))?;
        Ok(Report { wall: Some(wall), ..raw.into() })
    }

    /// Of the latest call.
    pub fn results(&mut self) -> Result<Vec<Value>, Error> {
        let mut values = Vec::new();
        self.outputs.clone().iter().try_for_each(|output| self.store(output, &mut values))?;
        Ok(values)
    }

    fn call_with(&mut self, mut hear: impl FnMut(&str)) -> Result<Duration, Error> {
        self.undo_call()?;
        let variables = self.outputs.iter().chain(self.inputs.iter().map(|input| &input.variable));
        let words = ["call", self.entry].into_iter().chain(variables.map(|it| it.name.as_str())).collect_vec();
        let mut time = None;
        self.server.tell(&words, |line| {
            time = runtime(line).or(time);
            hear(line);
        })?;
        self.has_results = true;
        time.ok_or_else(|| Error::Unsupported("the reference compiler's program gave no run time".to_owned()))
    }

    fn undo_call(&mut self) -> Result<(), Error> {
        if !std::mem::take(&mut self.has_results) {
            return Ok(());
        }
        self.free(&self.outputs.clone())?;
        for Input { variable, mut first, .. } in self.inputs.clone().into_iter().filter(|input| input.is_consumed) {
            self.free(std::slice::from_ref(&variable))?;
            self.restore(&variable, &mut first)?;
        }
        Ok(())
    }

    /// Makes the variable of the arguments from `next` on, and moves that past them.
    fn restore(&mut self, Variable { name, ty }: &Variable, next: &mut usize) -> Result<(), Error> {
        if is_plain(ty) {
            let file = argument_file(*next);
            *next += 1;
            return self.server.ask(&["restore", &file, name, ty]).map(drop);
        }
        let parts = self.fields(ty)?.into_iter().map(|(_, part)| part).collect_vec();
        parts.iter().try_for_each(|part| self.restore(part, next))?;
        self.server.ask(&["new", name, ty].into_iter().chain(parts.iter().map(|it| it.name.as_str())).collect_vec())?;
        self.free(&parts)
    }

    fn store(&mut self, Variable { name, ty }: &Variable, values: &mut Vec<Value>) -> Result<(), Error> {
        if is_plain(ty) {
            self.server.ask(&["store", RESULT_FILE, name])?;
            let stored = read_values(&std::fs::read(self.server.workspace.folder.join(RESULT_FILE))?);
            values.extend(stored.map_err(|error| Error::Environment(error.to_string()))?);
            return Ok(());
        }
        // Before 0.25.35, a unit is no record.
        for (field, part) in if ty == "()" { Vec::new() } else { self.fields(ty)? } {
            self.server.ask(&["project", &part.name, name, &field])?;
            self.store(&part, values)?;
            self.free(&[part])?;
        }
        Ok(())
    }

    /// The name of each, and a new variable for it.
    fn fields(&mut self, ty: &str) -> Result<Vec<(String, Variable)>, Error> {
        let lines = match (!ty.starts_with('[')).then(|| self.server.ask(&["fields", ty])) {
            None | Some(Err(Error::Failed(_))) => {
                return Err(Error::Unsupported(format!(
                    "a value of type `{ty}` cannot be passed to or from the reference compiler's program: only \
                     scalars, arrays of them, and tuples and records of those can"
                )));
            }
            Some(lines) => lines?,
        };
        let fields = lines.iter().filter_map(|line| line.split_once(' '));
        Ok(fields.map(|(field, ty)| (field.to_owned(), self.variable(ty))).collect())
    }

    fn variable(&mut self, ty: &str) -> Variable {
        self.named += 1;
        Variable { name: format!("v{}", self.named), ty: ty.trim_start_matches('*').to_owned() }
    }

    fn free(&mut self, variables: &[Variable]) -> Result<(), Error> {
        variables.iter().try_for_each(|variable| self.server.ask(&["free", &variable.name]).map(drop))
    }
}

fn argument_file(number: usize) -> String {
    format!("argument{number}")
}

/// Whether it is a scalar or an array of them.
fn is_plain(ty: &str) -> bool {
    ty.trim_start_matches("[]").parse::<Prim>().is_ok()
}
