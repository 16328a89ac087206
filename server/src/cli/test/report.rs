//! Prints the outcome of each test as it comes, and the tally at the end.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use anstream::adapter::strip_str;
use indicatif::{ProgressBar, ProgressStyle};
use lens_ide::{Database, FailureReport, Fault, TestId, format};
use lens_runtime::data::Sides;

use crate::{cli, excerpt};

pub struct Report {
    bar: ProgressBar,
    is_json: bool,
    tally: Mutex<Tally>,
}

/// What one test is about.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Subject<'a> {
    /// The program as a whole, such as whether it compiles.
    Program,
    Warning {
        pattern: &'a str,
    },
    Structure {
        counts: &'a str,
    },
    Case {
        entry: &'a str,
        number: usize,
        input: &'a str,
    },
    Property {
        name: &'a str,
    },
}

pub enum Outcome {
    Passed,
    Skipped(String),
    Failed(Fault, String),
    /// The results are not those that the case expects.
    Differed(String, Sides),
}

#[derive(Default)]
struct Tally {
    passed: usize,
    skipped: usize,
    faults: Vec<Fault>,
}

impl Report {
    pub fn new(programs: usize, is_json: bool) -> Report {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
        Report { bar: ProgressBar::new(programs as u64).with_style(style), is_json, tally: Mutex::default() }
    }

    pub fn start(&self, program: &Path) {
        self.bar.set_message(program.display().to_string());
    }

    pub fn advance(&self) {
        self.bar.inc(1);
    }

    pub fn note(&self, message: &str) {
        self.bar.suspend(|| excerpt::print_note(message));
    }

    pub fn warn(&self, rendered: &str) {
        self.bar.suspend(|| anstream::eprintln!("{rendered}\n"));
    }

    pub fn record(&self, program: &Path, subject: Subject, outcome: Outcome) {
        let mut tally = self.tally.lock().expect("counting does not panic");
        match outcome {
            Outcome::Passed => tally.passed += 1,
            Outcome::Skipped(_) => tally.skipped += 1,
            Outcome::Failed(fault, _) => tally.faults.push(fault),
            Outcome::Differed(..) => tally.faults.push(Fault::Program),
        }
        let title = format!("{}{subject}", program.display());
        let line = match &outcome {
            _ if self.is_json => json_line(program, &subject, &title, &outcome),
            Outcome::Passed => return,
            Outcome::Skipped(reason) => format!("SKIP {title}: {reason}"),
            Outcome::Failed(_, why) | Outcome::Differed(why, _) => format!("FAIL {title}\n{why}\n"),
        };
        _ = self.bar.suspend(|| writeln!(anstream::stdout(), "{line}"));
    }

    pub fn is_empty(&self) -> bool {
        let tally = self.tally.lock().expect("counting does not panic");
        tally.passed + tally.skipped + tally.faults.len() == 0
    }

    /// Fails as the worst test did.
    pub fn finish(self) -> Result<(), FailureReport> {
        self.bar.finish_and_clear();
        let Tally { passed, skipped, faults } = self.tally.into_inner().expect("counting does not panic");
        if !self.is_json {
            cli::print(|out| writeln!(out, "{passed} passed, {} failed, {skipped} skipped", faults.len()))?;
        }
        let failed = |worst: &Fault| worst.because(format_args!("{} failed", format::count(faults.len(), "test")));
        faults.iter().max().map(failed).map_or(Ok(()), Err)
    }
}

fn json_line(program: &Path, subject: &Subject, title: &str, outcome: &Outcome) -> String {
    let sides = if let Outcome::Differed(_, sides) = outcome { Some(sides) } else { None };
    let id = match *subject {
        Subject::Case { entry, number, .. } => Some(TestId { entry, case: Some(number) }),
        Subject::Property { name } => Some(TestId { entry: name, case: None }),
        _ => None,
    };
    let (outcome, message) = match outcome {
        Outcome::Passed => ("passed", ""),
        Outcome::Skipped(reason) => ("skipped", reason.as_str()),
        Outcome::Failed(_, why) | Outcome::Differed(why, _) => ("failed", why.as_str()),
    };
    let line = serde_json::json!({
        "program": program.to_string_lossy(),
        "kind": <&str>::from(subject),
        "id": id.map(|id| id.to_string()),
        "title": title,
        "outcome": outcome,
        "message": strip_str(message).to_string(),
        "difference": sides,
    });
    line.to_string()
}

impl Outcome {
    pub fn skipped(reason: impl Display) -> Outcome {
        Outcome::Skipped(reason.to_string())
    }

    pub fn of_failure(db: &Database, failure: &FailureReport) -> Outcome {
        Outcome::Failed(failure.fault, excerpt::failure(db, failure))
    }
}

/// As it follows the program's path.
impl Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brief = |text| format::abridge(text, 60);
        match *self {
            Subject::Program => Ok(()),
            Subject::Warning { pattern } => write!(f, ", warning `{}`", brief(pattern)),
            Subject::Structure { counts } => write!(f, ", structure {}", brief(counts)),
            Subject::Case { entry, input, .. } => write!(f, ", {entry} on {}", brief(input)),
            Subject::Property { name } => write!(f, ", property {name}"),
        }
    }
}
