//! The options of every command that runs a program.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lens_ide::{Failure, Fault, Stage};
use lens_ir::Version;
use strum::VariantNames;

use crate::engine::{DeviceChoice, Settings};

#[derive(clap::Args)]
pub struct RunOptions {
    /// The device to run on. One that is named is never swapped for another
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Take this code version wherever it exists and fits
    #[arg(long, value_name = "VERSION")]
    #[arg(value_parser = PossibleValuesParser::new(["outer", "block", "flat"]).try_map(|name| name.parse::<Version>()))]
    prefer: Option<Version>,
    /// Set a #[param], threshold, block size or choice of algorithm
    #[arg(long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// The stage that `--device interpreter` runs [default: soacs]
    #[arg(long, value_parser = stages_through(Stage::Expand))]
    stage: Option<Stage>,
}

impl RunOptions {
    pub fn settings(&self) -> Result<Settings, Failure> {
        if self.stage.is_some() && self.device != DeviceChoice::Interpreter {
            return Err(Fault::Environment.because("`--stage` needs `--device interpreter`"));
        }
        let mut settings = Settings { device: self.device, stage: self.stage, ..Settings::default() };
        settings.runtime.prefer = self.prefer;
        for param in &self.params {
            let invalid = |why: &str| Fault::Environment.because(format_args!("`--param {param}`: {why}"));
            let (name, value) = param.split_once('=').ok_or_else(|| invalid("write it as NAME=VALUE"))?;
            if !settings.algorithms.set(name, value).map_err(|error| invalid(&error.to_string()))? {
                let number = value.parse().map_err(|_| invalid("the value must be an integer"))?;
                settings.runtime.params.push((name.to_owned(), number));
            }
        }
        Ok(settings)
    }
}

pub fn stages_through(last: Stage) -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(&Stage::VARIANTS[..=last as usize]).try_map(|name| name.parse::<Stage>())
}
