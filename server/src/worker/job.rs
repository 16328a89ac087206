//! One run of an entry point, as the worker's parent sees it: what to run, and how it is compiled for the worker.

use std::borrow::Cow;
use std::path::PathBuf;

use lens_ide::{
    Database, DeviceInfo, Entry, Expectation, FailureReport, Fault, Input, Locator, Place, Texts, Trial, Verdict,
    contain_panic,
};
use lens_passes::Stage;

use super::Deadline;
use super::messages::{self, CompiledJob, Encoded, Request};
use crate::engine::Settings;
use crate::executable::Executable;

#[derive(Clone)]
pub struct Job {
    pub texts: Texts,
    root: PathBuf,
    entry: String,
    /// Where a crash or a time limit is reported.
    trace: Vec<Place>,
    input: Input,
    pub settings: Settings,
    /// Whether to check an `auto output`, which can take the interpreter far longer than the run.
    pub consults_interpreter: bool,
}

impl Job {
    pub fn new(db: &Database, entry: &Entry, input: Input, settings: Settings) -> Job {
        Job {
            texts: db.texts(entry.file),
            root: entry.file.path(db).to_owned(),
            entry: entry.name.to_string(),
            trace: entry.trace(db),
            input,
            settings,
            consults_interpreter: true,
        }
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
        let encoded = deadline.enforce(db, |db| contain_panic(|| self.encode(db, &entry, device)));
        encoded.map_err(|failure| self.at_entry(failure))?
    }

    fn encode(&self, db: &Database, entry: &Entry, device: &DeviceInfo) -> Result<Encoded, FailureReport> {
        let mut settings = self.settings.clone();
        // The program's tuning file sets the parameters that the settings leave alone.
        settings.runtime.params.splice(..0, lens_ide::tuning_file(db, entry.file));
        let (executable, code) = Executable::compile(db, entry, device, &settings)?;
        let case = self.input.case(db, entry)?;
        let needs_oracle = self.consults_interpreter && case.expectation == Expectation::Interpreted;
        let oracle = needs_oracle.then(|| entry.code(db, Stage::Soacs)).transpose()?;
        let oracle = oracle.filter(|oracle| !std::ptr::eq(oracle.compiled, code.compiled));
        let job = CompiledJob {
            executable,
            locator: Locator::new(code),
            oracle: oracle.map(|oracle| Cow::Borrowed(&oracle.compiled.program)),
            input: self.input.clone(),
            case,
            settings,
        };
        messages::encode(&Request::Run(Box::new(job)), &|| db.poll())
            .map_err(|error| Fault::Environment.because(format_args!("cannot send the program to a worker: {error}")))
    }

    /// For a failure that no expression is known to have caused.
    pub(super) fn at_entry(&self, failure: FailureReport) -> FailureReport {
        FailureReport { trace: self.trace.clone(), ..failure }
    }

    pub fn failed(self, failure: FailureReport) -> Trial {
        Trial { texts: self.texts, input: self.input, outcome: Err(failure), verdict: Verdict::Unchecked }
    }
}
