//! `ir`: a stage of the compiler, as text.

use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;
use lens_ide::{Database, FailureReport, Stage, Target, plain_ir_texts};

use super::options::{stages_through, targets};

#[derive(clap::Args)]
pub struct Ir {
    file: PathBuf,
    /// The stage to print
    #[arg(long, default_value_t, value_parser = stages_through(Stage::Spirv))]
    stage: Stage,
    /// Print only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// The kind of device to print the code for
    #[arg(long, default_value = "gpu", value_parser = targets())]
    target: Target,
    /// Short for `--target cpu`
    #[arg(long, conflicts_with = "target")]
    cpu: bool,
}

impl Ir {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let entries = super::entries(db, &self.file, self.entry.as_deref())?;
        let target = if self.cpu { Target::Cpu } else { self.target };
        let entries = entries.iter().map(|entry| entry.on(target)).collect_vec();
        let (texts, failures): (Vec<String>, _) =
            plain_ir_texts(db, &entries, self.stage).into_iter().partition_result();
        super::print(|out| write!(out, "{}", texts.iter().format("\n")))?;
        super::report_all(db, failures)
    }
}
