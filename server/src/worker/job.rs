//! One run of an entry point, as the worker's parent sees it: what to run, and how it is compiled for the worker.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use lens_ide::{
    Conditions, Database, DeviceInfo, Entry, Expectation, FailureReport, Fault, Input, Locator, Place, RunSettings,
    Texts, Trial, Verdict, contain_panic, fingerprint,
};
use lens_passes::Stage;
use serde::{Deserialize, Serialize};

use super::Deadline;
use super::messages::{self, CompiledJob, Encoded, Request};
use crate::callable::Arguments;
use crate::engine::{DeviceChoice, DeviceKind, Settings};
use crate::executable::Executable;
use crate::{disk, excerpt};

#[derive(Clone)]
pub struct Job {
    pub texts: Texts,
    root: PathBuf,
    entry: String,
    /// Where a crash or a time limit is reported.
    trace: Vec<Place>,
    input: Input,
    conditions: Conditions,
    /// The pattern of the error that the input should give. The worker cannot match it, for lack of the source.
    expected_error: Option<String>,
    pub settings: Settings,
    /// Whether to check an `auto output`, which can take the interpreter far longer than the run.
    pub consults_interpreter: bool,
    pub results: Results,
    /// That of the measurement, once it is compiled. The reference compiler's code is not known so soon.
    pub fingerprint: Option<u64>,
}

/// What a run's results are held against.
#[derive(Clone, Serialize, Deserialize)]
pub enum Results {
    AsInCase,
    /// As in the case, and they are also written to this file.
    KeptIn(PathBuf),
    /// Those that another run has kept in this file.
    Like(PathBuf),
}

/// The settings, as a workbench compares them with those of a run.
pub fn run_settings(device: &DeviceChoice, time_limit: Duration) -> RunSettings {
    RunSettings {
        device: device_words(device),
        is_reference: device.kind.backend().is_some(),
        time_limit: Some(time_limit),
    }
}

fn device_words(choice @ DeviceChoice { kind, gpu, .. }: &DeviceChoice) -> String {
    match (kind, gpu) {
        (DeviceKind::Auto | DeviceKind::Vulkan, Some(gpu)) => format!("{kind} {gpu}"),
        (DeviceKind::Reference(_), _) => format!("{kind} {gpu:?} {}", choice.futhark().display()),
        _ => kind.to_string(),
    }
}

impl Job {
    pub fn new(db: &Database, entry: &Entry, input: Input, settings: Settings) -> Job {
        Job {
            texts: db.texts(entry.file),
            root: entry.file.path(db).to_owned(),
            entry: entry.name.to_string(),
            trace: entry.trace(db),
            conditions: Conditions::new(db, entry, &input, device_words(&settings.device)),
            expected_error: None,
            input,
            settings,
            consults_interpreter: true,
            results: Results::AsInCase,
            fingerprint: None,
        }
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    /// Compiles the text that the database holds, which becomes the job's.
    pub fn compile(
        &mut self,
        db: &Database,
        device: &DeviceInfo,
        deadline: &Deadline,
    ) -> Result<Encoded, FailureReport> {
        let root = db.file(&self.root);
        self.texts = db.texts(root);
        let entry = Entry::named(db, root, &self.entry)?;
        self.trace = entry.trace(db);
        self.conditions = Conditions::new(db, &entry, &self.input, device_words(&self.settings.device));
        let encoded = deadline.enforce(db, |db| contain_panic(|| self.encode(db, &entry, device)));
        encoded.map_err(|failure| self.at_entry(failure))?
    }

    fn encode(&mut self, db: &Database, entry: &Entry, device: &DeviceInfo) -> Result<Encoded, FailureReport> {
        let settings = self.settings.tuned(db, entry.file);
        let (executable, code) = Executable::compile(db, entry, device, &settings)?;
        let mut case = self.input.case(db, entry)?;
        if let Results::Like(_) = self.results {
            case.expectation = Expectation::AnyResult;
        }
        self.fingerprint = executable.host_program().map(|program| fingerprint(program, &settings.runtime));
        self.conditions.target = executable.target();
        self.expected_error =
            if let Expectation::Error(pattern) = &case.expectation { Some(pattern.clone()) } else { None };
        let needs_oracle = self.consults_interpreter && case.expectation == Expectation::Interpreted;
        let oracle = needs_oracle.then(|| entry.code(db, Stage::Ad)).transpose()?;
        let oracle = oracle.filter(|oracle| !std::ptr::eq(oracle.compiled, code.compiled));
        let job = CompiledJob {
            executable,
            locator: Locator::new(entry, code),
            oracle: oracle.map(|oracle| Cow::Borrowed(&oracle.compiled.program)),
            input: self.input.clone(),
            arguments: Arguments::compile(db, entry, case.arguments, &settings)?,
            expectation: case.expectation,
            results: self.results.clone(),
            settings,
        };
        messages::encode(&Request::Run(Box::new(job)), &|| db.poll())
            .map_err(|error| Fault::Environment.because(format_args!("cannot send the program to a worker: {error}")))
    }

    /// For a failure that no expression is known to have caused.
    pub(super) fn at_entry(&self, failure: FailureReport) -> FailureReport {
        if failure.trace.is_empty() { FailureReport { trace: self.trace.clone(), ..failure } } else { failure }
    }

    pub fn failed(mut self, failure: FailureReport, deadline: &Deadline) -> Trial {
        self.conditions.reached_limit = deadline.limit_behind(&failure);
        Trial { texts: self.texts, conditions: self.conditions, ..Trial::new(self.input, Err(failure)) }
    }

    /// Adds what the worker does not know to a trial that it has sent.
    pub(super) fn complete(&self, mut trial: Trial) -> Trial {
        if let (Verdict::AsExpected, Err(failure), Some(pattern)) =
            (&trial.verdict, &trial.outcome, &self.expected_error)
        {
            trial.verdict = self.judge(failure, pattern);
        }
        Trial { texts: self.texts.clone(), conditions: self.conditions.clone(), ..trial }
    }

    /// The pattern may match the excerpt, which is one of the text that ran and not of the newest.
    fn judge(&self, failure: &FailureReport, pattern: &str) -> Verdict {
        let mut db = disk::database();
        db.load(&self.texts);
        match excerpt::matches(pattern, "Error", &excerpt::failure(&db, failure)) {
            Ok(true) => Verdict::AsExpected,
            Ok(false) => Verdict::Unexpected(format!("expected an error that matches `{}`", pattern.trim())),
            Err(malformed) => Verdict::Unexpected(malformed),
        }
    }
}
