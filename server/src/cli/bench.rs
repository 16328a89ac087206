//! `bench`: times the cases in `-- ==` blocks, one at a time, and writes what `futhark bench --json` does.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lens_ide::{
    Database, Entry, FailureReport, Fault, Input, Measurement, Target, Trial, dataset_name, format, test_spec,
};
use lens_runtime::profile::Stage;
use lens_syntax::{Expected, TestCase};
use serde_json::{Map, Value, json};

use super::options::{RunOptions, TIMEOUT, TuningOptions};
use crate::engine::Settings;
use crate::worker::{Deadline, Job, Worker};

#[derive(clap::Args)]
pub struct Bench {
    /// Programs, and folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Take only this entry point
    #[arg(short, long, visible_alias = "entry-point", value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    tuning: TuningOptions,
    /// After a warm-up, run each case this many times [default: as often as for a profile]
    #[arg(short, long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Skip the programs and cases that have this tag, as well as `disable` and `nobench`
    #[arg(long, visible_alias = "exclude-case", value_name = "TAG")]
    exclude: Vec<String>,
    /// Stop a case after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    timeout: u64,
    /// Write the times of all runs here, for `futhark benchcmp`
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

struct Session<'a> {
    bench: &'a Bench,
    db: &'a Database,
    settings: Settings,
    worker: Worker,
    /// By program and entry point.
    results: Map<String, Value>,
    failures: Vec<FailureReport>,
}

impl Bench {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let programs = super::find_programs(&self.paths)?;
        let mut settings = self.options.settings()?;
        settings.tuning = self.tuning.choice();
        match self.runs {
            Some(runs) => {
                settings.runtime.runs = runs.get();
                settings.runtime.profile = true;
            }
            None => settings.profile_until = Some(Stage::Recording),
        }
        let mut worker = Worker::default();
        worker.open(settings.device.clone())?;
        let mut session = Session { bench: &self, db, settings, worker, results: Map::new(), failures: Vec::new() };
        for path in &programs {
            let failure = session.program(path).err();
            session.failures.extend(failure);
        }
        let Session { results, mut failures, .. } = session;
        if results.is_empty() && failures.is_empty() {
            failures.push(Fault::Environment.because("found no test case to time"));
        }
        if let Some(path) = &self.json {
            super::write_file(path, &Value::from(results).to_string())?;
        }
        super::report_all(db, failures)
    }

    fn excludes(&self, tags: &[String]) -> bool {
        tags.iter().any(|tag| tag == "disable" || tag == "nobench" || self.exclude.contains(tag))
    }

    fn times(&self, case: &TestCase) -> bool {
        let can_be_timed = !matches!(case.expected, Expected::Error(_));
        can_be_timed && !self.excludes(&case.tags) && self.entry.as_ref().is_none_or(|entry| *entry == case.entry)
    }
}

impl Session<'_> {
    fn program(&mut self, path: &Path) -> Result<(), FailureReport> {
        let (db, bench) = (self.db, self.bench);
        let spec = test_spec(db, super::open(db, path)?);
        if bench.excludes(&spec.tags)
            || spec.compile_error.is_some()
            || !spec.cases.iter().any(|case| bench.times(case))
        {
            return Ok(());
        }
        super::entries(db, path, None)?.iter().try_for_each(|entry| self.entry(path, entry))
    }

    fn entry(&mut self, path: &Path, entry: &Entry) -> Result<(), FailureReport> {
        let (db, bench) = (self.db, self.bench);
        let suffix = if entry.name == "main" { String::new() } else { format!(":{}", entry.name) };
        let title = format!("{}{suffix}", path.display());
        let mut datasets = Map::new();
        let mut last_device = None;
        for (number, _) in entry.test_cases(db).enumerate().filter(|(_, case)| bench.times(case)) {
            let name = dataset_name(db, entry, number).unwrap_or_else(|| format!("#{number}"));
            let mut job = Job::new(db, entry, Input::Case(number), self.settings.clone());
            job.consults_interpreter = false;
            let trial = self.worker.compile_and_run(db, job, &Deadline::after(Duration::from_secs(bench.timeout)));
            let device = trial.outcome.as_ref().ok().map(|measured| format!(" on {}", measured.device));
            if datasets.is_empty() || device.is_some() && device != last_device {
                super::print(|out| writeln!(out, "{title}{}", device.as_deref().unwrap_or_default()))?;
                last_device = device;
            }
            let (text, dataset) = match super::study::status(&trial).and(trial.outcome.clone()) {
                Ok(measured) => (figures(&measured), dataset(&trial, &measured)),
                Err(failure) => {
                    let text = format!("failed: {}", format::gist(&failure.message));
                    let dataset = Value::from(failure.message.as_str());
                    self.failures.push(failure);
                    (text, dataset)
                }
            };
            super::print(|out| writeln!(out, "  {:40}  {text}", format::abridge(&name, 40)))?;
            datasets.insert(name, dataset);
        }
        if !datasets.is_empty() {
            self.results.insert(title, json!({ "datasets": datasets }));
        }
        Ok(())
    }
}

/// As in `1.20 ms ± 2%   5 runs   peak 78.1 MiB`.
fn figures(Measurement { times, profile, .. }: &Measurement) -> String {
    let spread = times.spread().map(|spread| format!(" ± {}", format::percent(spread))).unwrap_or_default();
    let peak = profile.as_ref().map(|profile| format!("   peak {}", format::bytes(profile.peak_bytes)));
    format!("{:16}{:>9}{}", times.text() + &spread, format::count(times.runs, "run"), peak.unwrap_or_default())
}

/// The memory has the reference compiler's name for it, so that the two are compared.
fn dataset(trial: &Trial, measured: &Measurement) -> Value {
    let space = if trial.conditions.target == Some(Target::Gpu) { "space 'device'" } else { "default space" };
    let bytes = measured.profile.iter().map(|profile| (space.to_owned(), profile.peak_bytes.into()));
    let runtimes = trial.times.iter().map(|time| time.as_nanos().div_ceil(1000) as u64);
    json!({ "runtimes": Value::from_iter(runtimes), "bytes": Map::from_iter(bytes) })
}
