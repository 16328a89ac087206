//! `explore`: the explorer as one page that needs nothing else.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;
use lens_ide::{Database, Entry, FailureReport, Fault, SourceTable, Stage};

use super::study::Study;
use crate::explorer;

#[derive(clap::Args)]
pub struct Explore {
    #[command(flatten)]
    study: Study,
    /// Where to write the page [default: the file's name with .html, here]
    #[arg(short, long, value_name = "PAGE")]
    output: Option<PathBuf>,
}

impl Explore {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let (entries, workbench, failures) = self.study.prepare(db)?;
        let no_entry = || Fault::Environment.because("there is nothing to explore");
        let sources = SourceTable::new(db, entries.first().ok_or_else(no_entry)?).sources;
        let futhark = self.study.selection.device.futhark();
        let target = |entry: &Entry| workbench.explained(entry).target();
        let targets = entries.iter().map(target).unique().filter(|_| explorer::has_reference(futhark));
        let reference = |target| explorer::reference_stage(futhark, &sources, target);
        let references: HashMap<_, _> = targets.map(|target| (target, reference(target))).collect();
        let explore = |db: &Database, entry: &_| {
            let stages = Stage::all().filter(|stage| stage.exists_on(target(entry))).collect_vec();
            lens_ide::explore(db, &workbench, entry, &stages, references.get(&target(entry)))
        };
        let named_after_file =
            || PathBuf::from(self.study.selection.file.file_name().unwrap_or_default()).with_extension("html");
        let output = self.output.clone().unwrap_or_else(named_after_file);
        super::write_file(&output, &explorer::page(&db.map_in_parallel(&entries, explore)))?;
        super::print(|out| writeln!(out, "{}", output.display()))?;
        super::report_all(db, failures)
    }
}
