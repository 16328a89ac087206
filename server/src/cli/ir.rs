//! `ir`: a stage of the compiler, as text.

use std::io::Write;
use std::path::PathBuf;

use lens_ide::{Database, FailureReport, Stage, ir_text};

use super::options::stages_through;

#[derive(clap::Args)]
pub struct Ir {
    file: PathBuf,
    /// The stage to print
    #[arg(long, default_value_t, value_parser = stages_through(Stage::Spirv))]
    stage: Stage,
    /// Print only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// Print the code for the CPU device, not that for a GPU
    #[arg(long)]
    cpu: bool,
}

impl Ir {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let entries = super::entries(db, &self.file, self.entry.as_deref())?;
        let ir = ir_text(db, &entries.iter().map(|entry| entry.on_cpu(self.cpu)).collect::<Vec<_>>(), self.stage);
        super::print(|out| out.write_all(ir.text.as_bytes()))?;
        super::report_all(db, ir.failures.into_iter().map(|(_, failure)| failure).collect())
    }
}
