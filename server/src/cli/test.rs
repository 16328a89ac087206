//! `test`: runs the cases in `-- ==` blocks, as `futhark test` does.
//!
//! Each of a few threads takes programs off one list, checks them itself, and runs their cases in a worker of its own.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anstream::adapter::strip_str;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use lens_ide::{Database, Entry, Failure, Fault, Input, Verdict, case_text, contain_panic, format, test_spec};
use lens_semantics::File;
use lens_syntax::{Expected, Snippet, TestCase, TestInput, TestSpec};

use super::excerpt;
use super::options::RunOptions;
use crate::disk;
use crate::engine::{DeviceChoice, Settings};
use crate::worker::{Job, Patience, Worker};

#[derive(clap::Args)]
pub struct Test {
    /// Programs, and folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    /// Skip the programs and cases that have this tag, as well as `disable` and `notest`
    #[arg(long, value_name = "TAG")]
    exclude: Vec<String>,
    /// Ignore the patterns after `error:` and `warning:`, which may be written for another compiler's words
    #[arg(long)]
    any_message: bool,
    /// Stop a case after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// Test this many programs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

/// What all the threads share.
struct Session<'a> {
    test: &'a Test,
    settings: Settings,
    bar: ProgressBar,
    tally: Mutex<Tally>,
}

/// Of cases. A program that has none counts as one.
#[derive(Default)]
struct Tally {
    passed: usize,
    skipped: usize,
    faults: Vec<Fault>,
}

enum Outcome {
    Passed,
    /// With the reason, unless the test itself asks for it.
    Skipped(Option<&'static str>),
    Failed(Fault, String),
}

impl Test {
    pub fn execute(self) -> Result<(), Failure> {
        let (programs, settings) = (super::find_programs(&self.paths)?, self.options.settings()?);
        let jobs = self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let mut workers: Vec<_> = std::iter::repeat_with(Worker::default).take(jobs.min(programs.len())).collect();
        workers[0].open(settings.device)?;

        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(programs.len() as u64).with_style(style);
        let session = Session { test: &self, settings, bar, tally: Mutex::default() };
        let queue = Mutex::new(programs.iter());
        let next = || queue.lock().ok()?.next();
        std::thread::scope(|scope| {
            for worker in &mut workers {
                let work = || std::iter::from_fn(next).for_each(|path| session.program(path, worker));
                scope.spawn(|| stacker::grow(lens_ide::STACK_BYTES, work));
            }
        });
        session.bar.finish_and_clear();

        let Tally { passed, skipped, faults } = session.tally.into_inner().expect("counting does not panic");
        super::print(|out| writeln!(out, "{passed} passed, {} failed, {skipped} skipped", faults.len()))?;
        let failed = |worst: &Fault| worst.because(format_args!("{} failed", format::count(faults.len(), "test")));
        faults.iter().max().map(failed).map_or(Ok(()), Err)
    }
}

impl Session<'_> {
    fn program(&self, path: &Path, worker: &mut Worker) {
        self.bar.set_message(path.display().to_string());
        let db = &disk::database();
        let tested = contain_panic(|| {
            let file = super::open(db, path)?;
            let spec = test_spec(db, file);
            match self.check(db, file, spec) {
                Outcome::Passed if spec.compile_error.is_none() && !spec.cases.is_empty() => {
                    self.cases(db, file, spec, worker);
                }
                outcome => self.record(&path.display().to_string(), outcome),
            }
            Ok(())
        });
        if let Err(failure) = tested {
            self.record(&path.display().to_string(), failed(db, &failure));
        }
        self.bar.inc(1);
    }

    /// Whether the program has the errors and warnings that it should.
    fn check(&self, db: &Database, file: File, spec: &TestSpec) -> Outcome {
        if self.excludes(&spec.tags) {
            return Outcome::Skipped(None);
        }
        if let Some(unreadable) = lens_ide::test_block_diagnostics(db, file).first() {
            return Outcome::Failed(Fault::Program, excerpt::diagnostic(db, unreadable));
        }
        let diagnostics = lens_ide::program_diagnostics(db, file);
        let [errors, warnings] = [true, false].map(|is_error| {
            diagnostics.iter().filter(|it| it.is_error() == is_error).map(|it| excerpt::diagnostic(db, it)).join("\n")
        });
        match &spec.compile_error {
            Some(_) if errors.is_empty() => Outcome::Failed(Fault::Program, "expected an error".to_owned()),
            Some(pattern) => self.matches([pattern], &errors),
            None if errors.is_empty() => self.matches(&spec.warnings, &warnings),
            None => Outcome::Failed(Fault::Program, errors),
        }
    }

    fn cases(&self, db: &Database, file: File, spec: &TestSpec, worker: &mut Worker) {
        for (position, case) in spec.cases.iter().enumerate() {
            let number = spec.cases[..position].iter().filter(|earlier| earlier.entry == case.entry).count();
            let outcome = match Entry::named(db, file, &case.entry) {
                Ok(entry) => self.case(db, &entry, case, Input::Case(number), worker),
                Err(failure) => Outcome::Failed(Fault::Program, failure.message),
            };
            let (path, input) = (file.path(db).display(), format::abridge(case_text(case), 60));
            self.record(&format!("{path}, {} on {input}", case.entry), outcome);
        }
    }

    fn case(&self, db: &Database, entry: &Entry, case: &TestCase, input: Input, worker: &mut Worker) -> Outcome {
        let is_interpreted = self.settings.device == DeviceChoice::Interpreter;
        if self.excludes(&case.tags) || is_interpreted && case.tags.iter().any(|tag| tag == "compiled") {
            return Outcome::Skipped(None);
        }
        if let TestInput::Script(_) = case.input {
            return Outcome::Skipped(Some("`script input` is not supported"));
        }
        let patience = Patience::up_to(Duration::from_secs(self.test.timeout));
        let trial = worker.run(Job::new(db, entry, input, self.settings.clone()), patience, |_| {});
        match (trial.verdict, trial.outcome, &case.expected) {
            (Verdict::Unexpected(why), ..) => Outcome::Failed(Fault::Program, why),
            (Verdict::AsExpected, Err(failure), Expected::Error(pattern)) => {
                self.matches([pattern], &excerpt::failure(db, &failure))
            }
            (_, Err(failure), _) => failed(db, &failure),
            (_, Ok(_), _) => Outcome::Passed,
        }
    }

    fn excludes(&self, tags: &[String]) -> bool {
        tags.iter().any(|tag| tag == "disable" || tag == "notest" || self.test.exclude.contains(tag))
    }

    /// Whether each pattern occurs in the messages, with their excerpts.
    fn matches<'a>(&self, patterns: impl IntoIterator<Item = &'a Snippet>, messages: &str) -> Outcome {
        // Patterns are often just the word with which the reference compiler starts a message.
        let plain = format!("Error: {}", strip_str(messages));
        for pattern in patterns.into_iter().filter(|_| !self.test.any_message).map(|pattern| pattern.text.trim()) {
            let problem = match regex_lite::RegexBuilder::new(pattern).dot_matches_new_line(true).build() {
                Ok(regex) if regex.is_match(&plain) => continue,
                Ok(_) => format!("expected a message that matches `{pattern}`\n{messages}"),
                Err(error) => format!("`{pattern}` is not a regular expression: {error}"),
            };
            return Outcome::Failed(Fault::Program, problem);
        }
        Outcome::Passed
    }

    fn record(&self, subject: &str, outcome: Outcome) {
        let mut tally = self.tally.lock().expect("counting does not panic");
        let remark = match outcome {
            Outcome::Passed => return tally.passed += 1,
            Outcome::Skipped(reason) => {
                tally.skipped += 1;
                reason.map(|reason| format!("SKIP {subject}: {reason}"))
            }
            Outcome::Failed(fault, why) => {
                tally.faults.push(fault);
                Some(format!("FAIL {subject}\n{why}\n"))
            }
        };
        if let Some(remark) = remark {
            _ = self.bar.suspend(|| writeln!(anstream::stdout(), "{remark}"));
        }
    }
}

fn failed(db: &Database, failure: &Failure) -> Outcome {
    Outcome::Failed(failure.fault, excerpt::failure(db, failure))
}
