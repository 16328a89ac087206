//! `inspect`: a value from inside a run.

use std::io::Write;
use std::path::PathBuf;

use lens_ide::values::{Pick, Question, binder_at, binders_named};
use lens_ide::{Database, Entry, FailureReport, Fault, Place, line_index, position_text};
use lens_semantics::Span;
use lens_syntax::TextSize;

use super::study::{Depth, Selection};
use crate::worker::{Deadline, Inquiry, Worker};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("question").required(true)))]
pub struct Inspect {
    #[command(flatten)]
    selection: Selection,
    /// A variable of the file: its name, NAME@LINE, or LINE:COLUMN
    #[arg(group = "question")]
    variable: Option<String>,
    /// The index in each loop and parallel operation around it, outermost first [default: the first that gets there]
    #[arg(long, value_name = "I,J,..", value_delimiter = ',', requires = "variable")]
    iteration: Vec<u32>,
    /// Which call of its function, counted from 1
    #[arg(long, value_name = "N", requires = "variable")]
    call: Option<std::num::NonZeroUsize>,
    /// Write a vector as a plot, or a matrix or an image as a picture, in SVG
    #[arg(long, value_name = "FILE", requires = "variable")]
    picture: Option<PathBuf>,
    /// Say where the first NaN arises
    #[arg(long, group = "question")]
    first_nan: bool,
    /// Print what `trace` and #[trace] show
    #[arg(long, group = "question")]
    traces: bool,
    /// Check each derivative against finite differences, and fail if one disagrees
    #[arg(long, group = "question")]
    derivatives: bool,
}

impl Inspect {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let mut worker = Worker::default();
        let (entries, workbench, failures) =
            self.selection.prepare(db, &mut worker, Default::default(), Depth::Compile)?;
        let entry = match &entries[..] {
            [only] => only.clone(),
            _ => Entry::named(db, super::open(db, &self.selection.file)?, "main")?,
        };
        if entries.len() == 1 {
            super::report_all(db, failures)?;
        }
        let input = self.selection.input(db, &workbench, &entry)?;
        let settings = self.selection.settings(&workbench);
        let inquiry = Inquiry::new(db, &entry, input, &settings, self.question(db, &entry)?);
        let observation = worker.inquire(inquiry, &Deadline::after(self.selection.time_limit()))?;
        let others = observation.calls.iter().zip(1..).filter(|_| observation.calls.len() > 1);
        let others: String = others.map(|(call, number)| format!("\n-- `--call {number}`: {call}")).collect();
        let text = observation.text() + &others;
        super::print(|out| text.lines().try_for_each(|line| writeln!(out, "{line}")))?;
        if observation.is_wrong {
            return Err(FailureReport {
                trace: observation.trace,
                ..Fault::Program.because("this derivative is wrong")
            });
        }
        let Some(path) = &self.picture else { return Ok(()) };
        let undrawable = Fault::Environment.because("only a vector, a matrix or an image of numbers can be drawn");
        super::write_file(path, &observation.picture.ok_or(undrawable)?)
    }

    fn question(&self, db: &Database, entry: &Entry) -> Result<Question, FailureReport> {
        if self.derivatives {
            return Ok(Question::Derivatives(None));
        }
        let Some(variable) = &self.variable else {
            return Ok(if self.first_nan { Question::FirstNan } else { Question::Traces });
        };
        let iteration = self.iteration.iter().map(|&index| index.into()).collect();
        let pick = Pick { call: self.call.map(|call| call.get() - 1), iteration, ..Pick::default() };
        let binder = Place::new(db, binder(db, entry, variable)?);
        Ok(Question::Variable { binder, pick, wants_picture: self.picture.is_some() })
    }
}

fn binder(db: &Database, entry: &Entry, variable: &str) -> Result<Span, FailureReport> {
    let file = entry.file;
    let lines = line_index(db, file);
    let missing =
        || Fault::Environment.because(format_args!("{} has no variable `{variable}`", file.path(db).display()));
    let line = |number: &str| lines.line(number.parse::<u32>().ok()?.checked_sub(1)?);
    if let Some((number, column)) = variable.split_once(':') {
        let offset = line(number).zip(column.parse::<usize>().ok()).and_then(|(line, column)| {
            let text = lens_ide::without_mark(&file.text(db)?[line]);
            let (start, _) = text.char_indices().nth(column.checked_sub(1)?)?;
            Some(line.end() - TextSize::of(&text[start..]))
        });
        return offset.and_then(|offset| Some(binder_at(db, file, offset)?.1)).ok_or_else(missing);
    }
    let (name, within) = match variable.split_once('@') {
        Some((name, number)) => (name, Some(line(number).ok_or_else(missing)?)),
        None => (variable, None),
    };
    match &binders_named(db, file, name, within)[..] {
        [] => Err(missing()),
        [only] => Ok(*only),
        several => {
            let places: Vec<String> = several.iter().map(|&span| position_text(db, span)).collect();
            let why =
                format!("several variables are called `{name}`; give the LINE:COLUMN of one:\n{}", places.join("\n"));
            Err(Fault::Environment.because(why))
        }
    }
}
