//! `explain`: the source, annotated with kernels, versions and allocations, and perhaps with a run's profile.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use lens_ide::{AnnotatedLine, Database, Entry, Explanation, Failure, Fault, Input, Stage, Trial, Verdict, Workbench};

use crate::engine::{DeviceChoice, Settings};
use crate::worker::{Job, Patience, Worker};

const HEADING: Style = Style::new().bold();
const GUTTER: Style = AnsiColor::BrightBlue.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const TIME: Style = AnsiColor::Magenta.on_default().bold();
/// A note starts under its expression, unless that is further to the right.
const MAX_INDENT: usize = 24;
const WIDTH: usize = 112;

#[derive(clap::Args)]
pub struct Explain {
    file: PathBuf,
    /// Explain only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// Run it, and add the profile
    #[arg(long)]
    run: bool,
    /// The test case to give numbers for, counted from 1 [default: the first]
    #[arg(long, value_name = "N", conflicts_with = "arguments")]
    case: Option<std::num::NonZeroUsize>,
    /// Arguments in place of a test case: values, and types such as [100]f32 to fill at random
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    arguments: Option<String>,
    /// The device to give numbers for, and to run on
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn execute(self, db: &Database) -> Result<(), Failure> {
        let entries = super::entries(db, &self.file, self.entry.as_deref())?;
        let (mut workbench, mut worker, mut failures) = (Workbench::default(), Worker::default(), Vec::new());
        workbench.device = Some(worker.open(self.device)?);
        for entry in &entries {
            failures.extend(self.prepare(db, entry, &mut workbench, &mut worker).err());
        }
        let explanations = db.map_in_parallel(&entries, |db, entry| lens_ide::explain(db, &workbench, entry));
        super::print(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&explanations)?),
            false => {
                let mut text = Vec::new();
                explanations.iter().try_for_each(|explanation| write_explanation(&mut text, explanation))?;
                anstream::stdout().write_all(text.trim_ascii_start())
            }
        })?;
        super::report_all(db, failures)
    }

    /// Selects the entry point's input, and runs it if that is asked for.
    fn prepare(
        &self,
        db: &Database,
        entry: &Entry,
        workbench: &mut Workbench,
        worker: &mut Worker,
    ) -> Result<(), Failure> {
        let chosen = self.arguments.clone().map(Input::Arguments).or(self.case.map(|case| Input::Case(case.get() - 1)));
        workbench.bench_mut(entry).input.clone_from(&chosen);
        entry.code(db, Stage::Expand.of_passes())?;
        chosen.map(|input| input.validate(db, entry)).transpose()?;
        if !self.run {
            return Ok(());
        }
        let no_input =
            || Fault::Environment.because(format_args!("`{}` has no test case: give `--arguments`", entry.name));
        let job =
            Job::new(db, entry, workbench.input(db, entry).ok_or_else(no_input)?, Settings::profiling(self.device));
        let trial = worker.run(job, Patience { limit: Duration::MAX, is_cancelled: &AtomicBool::new(false) }, |_| {});
        let status = status(&trial);
        workbench.bench_mut(entry).record(trial);
        status
    }
}

fn status(trial: &Trial) -> Result<(), Failure> {
    match (&trial.verdict, &trial.outcome) {
        (Verdict::Unexpected(why), _) => Err(Fault::Program.because(why)),
        (Verdict::Unchecked, Err(failure)) => Err(failure.clone()),
        _ => Ok(()),
    }
}

fn write_explanation(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    let numbers =
        explanation.input.as_ref().map(|input| format!(", with numbers for {input} on {}", explanation.device));
    writeln!(out, "\n{HEADING}entry {}{HEADING:#}{}", explanation.entry, numbers.unwrap_or_default())?;
    for file in &explanation.files {
        writeln!(out, "\n{GUTTER}  -->{GUTTER:#} {}", file.path.display())?;
        let mut previous = None;
        for line in &file.lines {
            if previous.replace(line.number).is_some_and(|previous| previous + 1 < line.number) {
                writeln!(out, "{GUTTER}     ┆{GUTTER:#}")?;
            }
            write_line(out, line)?;
        }
    }
    for paragraph in &explanation.report {
        writeln!(out)?;
        paragraph.lines(WIDTH).try_for_each(|line| writeln!(out, "{line}"))?;
    }
    Ok(())
}

fn write_line(out: &mut impl Write, line: &AnnotatedLine) -> io::Result<()> {
    let time = line.time.as_ref().map(|time| format!("   {TIME}{time}{TIME:#}")).unwrap_or_default();
    writeln!(out, "{GUTTER}{:4} │{GUTTER:#} {}{time}", line.number, line.text)?;
    for note in &line.notes {
        let indent = (note.column - 1).min(MAX_INDENT);
        let own = note.warning.as_ref().filter(|&warning| !note.paragraph.text.starts_with(warning));
        let warning = own.map(|warning| lens_ide::Paragraph::new(format!("{warning}.")));
        let style = if note.warning.is_some() && own.is_none() { WARNING } else { NOTE };
        for (style, paragraph) in
            std::iter::once((style, &note.paragraph)).chain(warning.iter().map(|it| (WARNING, it)))
        {
            for (position, text) in paragraph.lines(WIDTH - indent).enumerate() {
                let mark = if position > 0 {
                    ' '
                } else if style == WARNING {
                    '!'
                } else {
                    '└'
                };
                writeln!(out, "{GUTTER}     │{GUTTER:#} {:indent$}{style}{mark} {text}{style:#}", "")?;
            }
        }
    }
    Ok(())
}
