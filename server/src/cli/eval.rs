//! `eval`: the value of an expression, compiled and run like an entry point.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use lens_ide::{Database, Entry, FailureReport, Input};
use lens_ir::SourceValue;

use super::options::{RunOptions, TIMEOUT};
use super::runner::Runner;

#[derive(clap::Args)]
pub struct Eval {
    file: PathBuf,
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[command(flatten)]
    options: RunOptions,
    /// Print at most this many elements of each array
    #[arg(long, value_name = "N")]
    max_elements: Option<usize>,
    /// Stop after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    timeout: u64,
}

impl Eval {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let entry = &Entry::of_expression(db, super::open_valid(db, &self.file)?, &self.expression)?;
        let settings = &self.options.settings()?;
        let input = Some(Input::Arguments(String::new()));
        let limit = Duration::from_secs(self.timeout);
        let (outcome, _) = Runner { db, entry, input, settings, limit, names_device: false }.run()?;
        let value = SourceValue::new(&entry.signature(db)?.result, &outcome.results);
        super::print(|out| writeln!(out, "{}", value.text(self.max_elements)))
    }
}
