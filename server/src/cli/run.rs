//! `run`: reads arguments and prints results, as a compiled Futhark program does.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use lens_ide::{Database, Entry, FailureReport, Fault};
use lens_ir::{Param, ParamKind, SourceValue};
use lens_kernels::TASKS_PER_CORE;
use lens_runtime::data::write_binary;

use super::input::InputOptions;
use super::options::{RunOptions, TIMEOUT};
use super::runner::Runner;
use super::write_file;
use crate::engine::{Engine, Settings};
use crate::executable::Executable;
use crate::system;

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
        let input = self.input.input()?;
        let limit = Duration::from_secs(self.timeout);
        let (outcome, trace) = Runner { db, entry, input, settings: &settings, limit, names_device: true }.run()?;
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
