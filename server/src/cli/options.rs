//! The options of every command that runs a program.

use std::num::NonZeroU32;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lens_ide::{Code, Entry, FailureReport, Fault, Stage, Target};
use lens_ir::Version;

use crate::engine::{DeviceChoice, DeviceKind, Settings, Tuning};

/// The seconds that a single run gets.
pub const TIMEOUT: u64 = 3600;

#[derive(clap::Args)]
pub struct RunOptions {
    #[command(flatten)]
    device: DeviceChoice,
    /// Take this code version wherever it exists and fits
    #[arg(long, value_name = "VERSION")]
    #[arg(value_parser = PossibleValuesParser::new(["outer", "block", "flat"]).try_map(|name| name.parse::<Version>()))]
    prefer: Option<Version>,
    /// Set a #[param], threshold, block size or choice of algorithm
    #[arg(long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// Refuse to hold more on the device [default: a GPU's memory, or else three quarters of the machine's]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
    /// The stage that `--device interpreter` runs [default: soacs]
    #[arg(long, value_parser = stages_through(Stage::default()))]
    stage: Option<Stage>,
    /// Run on the interpreter, and stop at an operator that breaks a law or at two scatter writes that clash
    #[arg(long, conflicts_with_all = ["stage", "kind"])]
    checked: bool,
}

#[derive(clap::Args)]
pub struct TuningOptions {
    /// Take parameters from PROGRAM.fut.EXTENSION, if there is such a file [default: tuning]
    #[arg(long, value_name = "EXTENSION", value_parser = extension)]
    tuning: Option<String>,
    /// Take parameters from no file
    #[arg(long, overrides_with = "tuning")]
    no_tuning: bool,
}

fn extension(text: &str) -> Result<String, &'static str> {
    if text.contains(std::path::is_separator) { Err("it is an extension, and no path") } else { Ok(text.to_owned()) }
}

impl TuningOptions {
    pub fn choice(&self) -> Tuning {
        match &self.tuning {
            _ if self.no_tuning => Tuning::Ignored,
            Some(extension) if extension != "tuning" => Tuning::Extension(extension.clone()),
            _ => Tuning::Usual,
        }
    }
}

impl RunOptions {
    pub fn settings(&self) -> Result<Settings, FailureReport> {
        if self.stage.is_some() && self.device.kind != DeviceKind::Interpreter {
            return Err(Fault::Environment.because("`--stage` needs `--device interpreter`"));
        }
        let mut settings = Settings { device: validated(&self.device)?, stage: self.stage, ..Settings::default() };
        if self.checked {
            settings.is_checked = true;
            settings.device = DeviceKind::Interpreter.into();
        }
        settings.runtime.prefer = self.prefer;
        settings.runtime.memory_limit = self.memory_limit.map(|mebibytes| u64::from(mebibytes.get()) << 20);
        set_params(&mut settings, &self.params)?;
        let steers_our_code = self.prefer.is_some() || self.memory_limit.is_some();
        if self.device.kind.backend().is_some() && (steers_our_code || settings.algorithms != Default::default()) {
            let why = "`--prefer`, `--memory-limit` and choices of algorithm are not for the reference compiler";
            return Err(Fault::Environment.because(why));
        }
        Ok(settings)
    }
}

/// Each is the `NAME=VALUE` of a `--param`.
pub fn set_params(settings: &mut Settings, params: &[String]) -> Result<(), FailureReport> {
    for param in params {
        let invalid = |why: &str| Fault::Environment.because(format_args!("`--param {param}`: {why}"));
        let (name, value) = param.split_once('=').ok_or_else(|| invalid("write it as NAME=VALUE"))?;
        if !settings.algorithms.set(name, value).map_err(|error| invalid(&error.to_string()))? {
            let number = value.parse().map_err(|_| invalid("the value must be an integer"))?;
            settings.runtime.params.push((name.to_owned(), number));
        }
    }
    Ok(())
}

pub fn param_names(code: Code) -> Vec<String> {
    code.compiled.program.tables.params.values().map(|param| param.name.to_string()).collect()
}

pub fn warn_of_unknown_params(entry: &Entry, known: &[String], params: &[(String, i64)]) {
    for (name, _) in params.iter().filter(|(name, _)| !known.contains(name)) {
        crate::excerpt::print_warning(&no_such_param(entry, name, known));
    }
}

pub fn no_such_param(entry: &Entry, name: &str, known: &[String]) -> String {
    let others = if known.is_empty() { String::new() } else { format!("; it has {}", known.join(", ")) };
    format!("`{}` has no parameter `{name}`{others}", entry.name)
}

/// An editor's setting may name a GPU that is not in use, but on a command line that is a mistake.
pub fn validated(device: &DeviceChoice) -> Result<DeviceChoice, FailureReport> {
    let mistake = match (device.kind, &device.gpu) {
        (DeviceKind::Auto | DeviceKind::Vulkan, _) | (_, None) => return Ok(device.clone()),
        (DeviceKind::Reference(backend), Some(gpu)) if backend.is_for_gpu() => match gpu.parse::<usize>() {
            Ok(_) => "the reference compiler does not number GPUs as `devices` does: give `--gpu` a part of a name",
            Err(_) => return Ok(device.clone()),
        },
        _ => "`--gpu` needs `--device auto`, `--device vulkan` or a back end for GPUs",
    };
    Err(Fault::Environment.because(mistake))
}

pub fn targets() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(["gpu", "cpu"]).try_map(|name| name.parse::<Target>())
}

pub fn stages_through(last: Stage) -> impl TypedValueParser<Value = Stage> {
    let names = Stage::all().filter(|&stage| stage <= last).map(|stage| &*stage.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Stage>())
}
