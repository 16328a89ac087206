//! `compare`: times changes to a program against the program as written, or sets our run beside the reference compiler's.

use std::io::Write;
use std::path::PathBuf;

use indicatif::ProgressBar;
use itertools::Itertools;
use lens_ide::{
    Baseline, Comparison, Database, Entry, FailureReport, Fault, Paragraph, Variant, VersionChoice, Workbench,
    unreadable,
};
use lens_passes::Stage;

use super::options::{no_such_param, param_names};
use super::study::{Depth, Selection};
use crate::compare::{Comparer, Witness};
use crate::worker::Worker;

const WIDTH: usize = 112;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    selection: Selection,
    /// Try each attribute that chooses a version, on the parallel operations of this line
    #[arg(long, value_name = "LINE[:COLUMN]", value_parser = position)]
    at: Vec<(u32, Option<u32>)>,
    /// Try these values of a #[param], threshold or block size
    #[arg(long = "param", value_name = "NAME=VALUE,...", value_parser = values)]
    params: Vec<(String, Vec<i64>)>,
    /// Try this file's text in place of the program's
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Where to time each gain again: auto, none, or a device such as futhark:opencl. It may be given several times
    #[arg(long, value_name = "DEVICE", default_value = "auto")]
    confirm: Vec<Witness>,
    /// Try no change: compare each line's kernels, time and memory with those on auto or a device such as futhark:opencl
    #[arg(long, value_name = "DEVICE", conflicts_with_all = ["at", "params", "with", "confirm", "json"])]
    against: Option<Witness>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        if self.against.is_some_and(|it| it == Witness::None || self.selection.device.kind.backend().is_some()) {
            return Err(Fault::Environment.because("`--against` takes the reference's device, and `--device` ours"));
        }
        let mut worker = Worker::default();
        let (entries, workbench, mut failures) =
            self.selection.prepare(db, &mut worker, Workbench::default(), self.depth())?;
        let mut figures = Vec::new();
        for entry in entries.iter().map(|entry| workbench.explained(entry)) {
            match self.compare(db, &workbench, &entry, &mut worker) {
                Ok((_, Some(comparison))) if self.json => {
                    let mut value = serde_json::to_value(comparison.figures()).expect("plain data");
                    value["entry"] = entry.name.as_str().into();
                    figures.push(value);
                }
                Ok(_) if self.json => {}
                Ok((report, _)) => print_report(&entry, &report)?,
                Err(failure) => failures.push(failure),
            }
        }
        if self.json {
            super::print(|out| writeln!(out, "{}", serde_json::to_string_pretty(&figures)?))?;
        }
        super::report_all(db, failures.into_iter().unique_by(|failure| failure.message.clone()).collect())
    }

    fn names_variants(&self) -> bool {
        !(self.at.is_empty() && self.params.is_empty() && self.with.is_empty())
    }

    /// The findings rest on a profile.
    fn depth(&self) -> Depth {
        if self.names_variants() || self.against.is_some() { Depth::Compile } else { Depth::Profile }
    }

    fn compare(
        &self,
        db: &Database,
        workbench: &Workbench,
        entry: &Entry,
        worker: &mut Worker,
    ) -> Result<(Vec<Paragraph>, Option<Comparison>), FailureReport> {
        let baseline = &Baseline::new(db, workbench, entry);
        let job = self.selection.job(db, workbench, entry)?;
        let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        let show = &|step: &str| spinner.set_message(step.to_owned());
        let limit = self.selection.time_limit();
        let comparer = Comparer { baseline, job, worker, limit, is_cancelled: Default::default(), show };
        if let Some(witness) = self.against {
            return Ok((comparer.against_reference(witness)?.1, None));
        }
        let variants = self.variants(db, workbench, entry)?;
        if variants.is_empty() {
            let text = "There is no fix and no `#[param]` to try. `--at`, `--param` and `--with` name other changes.";
            return Ok((vec![Paragraph::new(text)], None));
        }
        let comparison = comparer.compare(variants, &self.confirm)?;
        Ok((comparison.report(), Some(comparison)))
    }

    fn variants(&self, db: &Database, workbench: &Workbench, entry: &Entry) -> Result<Vec<Variant>, FailureReport> {
        if !self.names_variants() {
            return Ok(Variant::suggested(db, workbench, entry));
        }
        let mut variants = Vec::new();
        for &(line, column) in &self.at {
            let choices = VersionChoice::on_line(db, workbench, entry, line, column);
            if choices.is_empty() {
                let why = format!("`{}` has no parallel operation at line {line}", entry.name);
                return Err(Fault::Environment.because(why));
            }
            variants.extend(choices.iter().flat_map(|choice| choice.variants(db, self.at.len() * choices.len() > 1)));
        }
        for (name, values) in &self.params {
            self.require_param(db, entry, name)?;
            variants.extend(values.iter().map(|&value| Variant::of_param(db, entry, name, value)));
        }
        for path in &self.with {
            let text = std::fs::read_to_string(path).map_err(|error| unreadable(path, &error))?;
            variants.push(Variant::of_text(db, format!("`{}`", path.display()), entry.program(db), &text));
        }
        Ok(variants)
    }

    /// Those of the reference compiler are not known before it has built the program.
    fn require_param(&self, db: &Database, entry: &Entry, name: &str) -> Result<(), FailureReport> {
        let compiled = [entry.clone(), entry.on(entry.target().other())].map(|it| it.code(db, Stage::Expand));
        let known = compiled.into_iter().flatten().flat_map(param_names).unique().collect_vec();
        if known.iter().any(|known| known == name) || self.selection.device.kind.backend().is_some() {
            return Ok(());
        }
        Err(Fault::Environment.because(no_such_param(entry, name, &known)))
    }
}

fn print_report(entry: &Entry, report: &[Paragraph]) -> Result<(), FailureReport> {
    let paragraphs = report.iter().map(|paragraph| paragraph.lines(WIDTH).join("\n"));
    super::print(|out| writeln!(out, "entry {}\n\n{}\n", entry.name, paragraphs.format("\n\n")))
}

fn position(text: &str) -> Result<(u32, Option<u32>), std::num::ParseIntError> {
    let (line, column) = text.split_once(':').map_or((text, None), |(line, column)| (line, Some(column)));
    Ok((line.parse()?, column.map(str::parse).transpose()?))
}

fn values(text: &str) -> Result<(String, Vec<i64>), &'static str> {
    let (name, values) = text.split_once('=').ok_or("write it as NAME=VALUE,VALUE")?;
    let values = values.split(',').map(str::parse).try_collect().or(Err("each value must be an integer"))?;
    Ok((name.to_owned(), values))
}
