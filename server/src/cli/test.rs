//! `test`: runs the cases and properties in `-- ==` blocks, as `futhark test` does.
//!
//! Each of a few threads takes programs off one list, compiles them itself, and runs their tests in a worker of its own.
//! Whatever a block asks for ends up in the [`report`], where only what was tried can count as passed.

mod case;
mod device;
mod program;
mod property;
mod report;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use lens_ide::{Database, DeviceInfo, Entry, FailureReport, Fault, Input, TestId, Trial, contain_panic};
use lens_semantics::File;
use lens_syntax::Snippet;

use self::report::{Outcome, Report, Subject};
use super::options::{RunOptions, TuningOptions};
use crate::engine::Settings;
use crate::worker::{Deadline, Job, Worker};
use crate::{disk, excerpt};

#[derive(clap::Args)]
pub struct Test {
    /// Programs, and folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    tuning: TuningOptions,
    /// Run only the cases and the property of this entry point
    #[arg(short, long, visible_alias = "entry-point", value_name = "NAME")]
    entry: Option<String>,
    /// Run only this test: a case such as main#2, counted from 1, or a property such as p#property
    #[arg(long, value_name = "TEST")]
    only: Vec<String>,
    /// Run nothing: test that each program is accepted or rejected, and warned of, as it expects
    #[arg(long)]
    check_only: bool,
    /// Run nothing: test that the entry points of each valid program compile to SPIR-V
    #[arg(long, conflicts_with = "check_only")]
    compile_only: bool,
    /// Skip the programs and cases that have this tag, as well as `disable` and `notest`
    #[arg(long, value_name = "TAG")]
    exclude: Vec<String>,
    /// Of each entry point, run only the first case that can run and that says what to expect
    #[arg(long)]
    first_case: bool,
    /// Skip a case whose random input has more elements
    #[arg(long, value_name = "N")]
    max_elements: Option<u64>,
    /// Skip a case whose data file is missing, which is otherwise a failure
    #[arg(long)]
    skip_missing_data: bool,
    /// Ignore the patterns after `error:` and `warning:`, which may be written for another compiler's words
    #[arg(long)]
    any_message: bool,
    /// The seed of the arguments that properties are tried on
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Stop a case after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// Test this many programs at once [default: one for each core, and at most 2 on a GPU]
    #[arg(short, long, visible_alias = "concurrency", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the outcome of every test as a line of JSON, and no summary
    #[arg(long)]
    json: bool,
}

/// What all the threads share.
struct Session<'a> {
    test: &'a Test,
    settings: Settings,
    device: DeviceInfo,
    report: Report,
}

/// Tests one program.
struct Tester<'a> {
    session: &'a Session<'a>,
    db: &'a Database,
    file: File,
    worker: &'a mut Worker,
    /// The entry points that have run.
    started: HashSet<Entry>,
}

impl Test {
    pub fn execute(self) -> Result<(), FailureReport> {
        let programs = super::find_programs(&self.paths)?;
        let mut settings = self.options.settings()?;
        settings.tuning = self.tuning.choice();
        let mut first = Worker::default();
        let runs_anything = !(self.check_only || self.compile_only);
        let device = if runs_anything { first.open(settings.device.clone())? } else { DeviceInfo::default() };
        let jobs = self.jobs.map_or_else(|| device::default_jobs(&device), NonZeroUsize::get).min(programs.len());
        device::share(&device, jobs, &mut settings);
        let mut workers = vec![first];
        workers.resize_with(jobs, Worker::default);

        let session = Session { test: &self, settings, device, report: Report::new(programs.len(), self.json) };
        if let Some(reason) = &session.device.why_not_gpu {
            session.report.note(&format!("the tests run on the CPU, because {reason}"));
        }
        let queue = Mutex::new(programs.iter());
        let next = || queue.lock().ok()?.next();
        std::thread::scope(|scope| {
            for worker in &mut workers {
                let work = || std::iter::from_fn(next).for_each(|path| session.program(path, worker));
                scope.spawn(|| stacker::grow(lens_ide::STACK_BYTES, work));
            }
        });
        if self.is_selective() && session.report.is_empty() {
            return Err(Fault::Environment.because("found none of the tests that are asked for"));
        }
        session.report.finish()
    }

    /// Whether only some cases and properties are asked for. The others are not even counted as skipped.
    fn is_selective(&self) -> bool {
        self.entry.is_some() || !self.only.is_empty()
    }

    fn selects(&self, id: TestId) -> bool {
        let is_named = self.only.is_empty() || self.only.contains(&id.to_string());
        is_named && self.entry.as_ref().is_none_or(|entry| entry == id.entry)
    }

    /// The tag for which a program or a case is skipped.
    fn exclusion(&self, tags: &[String]) -> Option<Outcome> {
        let tag = tags.iter().find(|&tag| tag == "disable" || tag == "notest" || self.exclude.contains(tag))?;
        Some(Outcome::skipped(format_args!("it has the tag `{tag}`")))
    }

    /// As [`excerpt::matches`], unless any message will do.
    fn matches(&self, pattern: &Snippet, heading: &str, messages: &str) -> Outcome {
        let problem = match excerpt::matches(&pattern.text, heading, messages) {
            _ if self.any_message => return Outcome::Passed,
            Ok(true) => return Outcome::Passed,
            Ok(false) => format!("expected a message that matches `{}`\n{messages}", pattern.text.trim()),
            Err(malformed) => malformed,
        };
        Outcome::Failed(Fault::Program, problem)
    }
}

impl Session<'_> {
    fn program(&self, path: &Path, worker: &mut Worker) {
        self.report.start(path);
        let db = &disk::database();
        let tested = contain_panic(|| {
            Tester { session: self, db, file: super::open(db, path)?, worker, started: HashSet::new() }.program();
            Ok(())
        });
        if let Err(failure) = tested {
            self.report.record(path, Subject::Program, Outcome::of_failure(db, &failure));
        }
        self.report.advance();
    }
}

impl Tester<'_> {
    fn record(&self, subject: Subject, outcome: Outcome) {
        self.session.report.record(self.file.path(self.db), subject, outcome);
    }

    /// A block that names an entry point which the program lacks is the program's fault.
    fn entry(&self, name: &str) -> Result<Entry, Outcome> {
        Entry::named(self.db, self.file, name).map_err(|failure| Outcome::Failed(Fault::Program, failure.message))
    }

    /// Says once that the entry point runs on the CPU, if it has to.
    fn note_device(&mut self, entry: &Entry) {
        let Session { settings, device, report, .. } = self.session;
        if self.started.insert(entry.clone())
            && let Some(reason) = device.why_not_for(self.db, entry, &settings.algorithms)
        {
            report.note(&format!("{}: {}", self.file.path(self.db).display(), entry.runs_on_cpu_because(&reason)));
        }
    }

    fn run(&mut self, entry: &Entry, input: Input) -> Trial {
        self.note_device(entry);
        let deadline = Deadline::after(Duration::from_secs(self.session.test.timeout));
        self.worker.compile_and_run(self.db, Job::new(self.db, entry, input, self.session.settings.clone()), &deadline)
    }
}
