//! `run`: reads arguments and prints results, as a compiled Futhark program does.
//!
//! It runs in this process, which has nothing to outlive the program for.

use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_ide::{Code, Database, Failure, Fault, position_text};
use lens_ir::Value;
use lens_runtime::data::{Text, read_arguments, write_binary};

use super::options::RunOptions;
use super::{excerpt, write_file};
use crate::engine::{Engine, Settings};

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
}

impl Run {
    pub fn execute(self, db: &Database) -> Result<(), Failure> {
        let mut settings = self.options.settings()?;
        settings.runtime.runs = self.runs.map_or(self.times.is_some().into(), NonZeroUsize::get);
        settings.runtime.profile = self.profile.is_some();
        let entry = &super::entries(db, &self.file, Some(&self.entry))?[0];
        // The process is about to end, and the system frees a device faster than its driver does.
        let engine = Box::leak(Box::new(Engine::open(settings.device)?));
        let code = engine.code(db, entry, &settings)?;
        warn_of_unknown_params(code, &settings);

        let (outcome, _) = engine.run(db, entry, &arguments(code)?, &settings)?;
        if let Some(path) = &self.times {
            write_file(path, &outcome.times.iter().map(|time| format!("{}\n", time.as_micros())).join(""))?;
        }
        if let Some(path) = &self.profile {
            let profile = outcome.profile.ok_or(Fault::Environment.because("the interpreter has no profile"))?;
            let locate = |origin| code.span(origin).map(|span| position_text(db, span)).unwrap_or_default();
            write_file(path, &profile.chrome_trace(locate))?;
        }
        super::print(|out| {
            let write = |value| if self.binary { write_binary(out, value) } else { writeln!(out, "{}", Text(value)) };
            outcome.results.iter().try_for_each(write)
        })
    }
}

/// An entry point without parameters does not wait for a terminal.
fn arguments(code: Code) -> Result<Vec<Value>, Failure> {
    let signature = &code.compiled.program.signature;
    let (mut stdin, mut input) = (std::io::stdin().lock(), Vec::new());
    if !(signature.inputs.is_empty() && std::io::IsTerminal::is_terminal(&stdin)) {
        stdin.read_to_end(&mut input).map_err(|error| lens_ide::unreadable(Path::new("standard input"), &error))?;
    }
    read_arguments(&input, signature).map_err(|error| Fault::Program.because(error))
}

fn warn_of_unknown_params(code: Code, settings: &Settings) {
    let program = &code.compiled.program;
    let known = program.tables.params.values().map(|param| param.name.as_str()).collect_vec();
    for (name, _) in settings.runtime.params.iter().filter(|(name, _)| !known.contains(&name.as_str())) {
        let others = if known.is_empty() { String::new() } else { format!("; it has {}", known.join(", ")) };
        excerpt::print_warning(&format!("`{}` has no parameter `{name}`{others}", program.signature.name));
    }
}
