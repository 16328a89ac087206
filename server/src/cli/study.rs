//! What `explain`, `explore` and `compare` share: the choice of entry points and their input, and the run.

use std::path::PathBuf;
use std::time::Duration;

use lens_ide::{Database, Entry, FailureReport, Fault, Input, Target, Trial, Verdict, Workbench, saved_trials};
use lens_passes::Stage;

use super::options::{TIMEOUT, targets, validated};
use crate::engine::{DeviceChoice, Settings};
use crate::worker::{Deadline, Job, Worker, run_settings};

#[derive(clap::Args)]
pub struct Study {
    #[command(flatten)]
    pub selection: Selection,
    /// Run it, and add the profile
    #[arg(long)]
    run: bool,
    /// Add the profile in a file of `futhark bench --profile --json`, or in a raw report of the reference compiler
    #[arg(long, value_name = "FILE", conflicts_with = "run")]
    profile: Option<PathBuf>,
    /// The kind of device whose kernels are described [default: that of the run, or else gpu]
    #[arg(long, value_parser = targets())]
    target: Option<Target>,
}

#[derive(clap::Args)]
pub struct Selection {
    pub file: PathBuf,
    /// Take only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// The test case to give numbers for, counted from 1 [default: the first]
    #[arg(long, value_name = "N", conflicts_with = "arguments")]
    case: Option<std::num::NonZeroUsize>,
    /// Arguments in place of a test case: values, and types such as [100]f32 to fill at random
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    arguments: Option<String>,
    #[command(flatten)]
    pub device: DeviceChoice,
    /// Stop a run after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    pub timeout: u64,
}

/// How far each entry point is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Compile,
    Profile,
    /// Also checks an `auto output`.
    Verify,
}

/// The failures are those of single entry points, which leave the others to show.
type Prepared = (Vec<Entry>, Workbench, Vec<FailureReport>);

impl Study {
    pub fn prepare(&self, db: &Database) -> Result<Prepared, FailureReport> {
        let depth = if self.run { Depth::Verify } else { Depth::Compile };
        let (mut entries, mut workbench, failures) =
            self.selection.prepare(db, &mut Worker::default(), self.target, depth)?;
        if let Some(path) = &self.profile {
            let trials = saved_trials(db, &workbench, &entries, path)?;
            entries = trials.iter().map(|(entry, _)| entry.clone()).collect();
            for (entry, trial) in trials {
                workbench.bench_mut(&entry).record(trial);
            }
        } else if let Some(warning) = entries.first().and_then(|entry| workbench.foreign_tuning(db, entry.file)) {
            super::check::report(db, &[warning])?;
        }
        Ok((entries, workbench, failures))
    }
}

impl Selection {
    pub fn prepare(
        &self,
        db: &Database,
        worker: &mut Worker,
        target: Option<Target>,
        depth: Depth,
    ) -> Result<Prepared, FailureReport> {
        let entries = super::entries(db, &self.file, self.entry.as_deref())?;
        let (mut workbench, mut failures) = (Workbench::default(), Vec::new());
        workbench.device = Some(worker.open(validated(&self.device)?)?);
        workbench.settings = run_settings(&self.device, Duration::from_secs(self.timeout));
        (workbench.target, workbench.cores) = (target, std::thread::available_parallelism().ok());
        for entry in &entries {
            failures.extend(self.prepare_entry(db, entry, &mut workbench, worker, depth).err());
        }
        Ok((entries, workbench, failures))
    }

    /// A profiled run on the selected input.
    pub fn job(&self, db: &Database, workbench: &Workbench, entry: &Entry) -> Result<Job, FailureReport> {
        let no_input =
            || Fault::Environment.because(format_args!("`{}` has no test case: give `--arguments`", entry.name));
        let input = workbench.input(db, entry).ok_or_else(no_input)?;
        Ok(Job::new(db, entry, input, Settings::profiling(self.device.clone())))
    }

    /// Selects the entry point's input, and runs it if that is asked for.
    fn prepare_entry(
        &self,
        db: &Database,
        entry: &Entry,
        workbench: &mut Workbench,
        worker: &mut Worker,
        depth: Depth,
    ) -> Result<(), FailureReport> {
        let chosen = self.arguments.clone().map(Input::Arguments).or(self.case.map(|case| Input::Case(case.get() - 1)));
        workbench.bench_mut(entry).setup.input.clone_from(&chosen);
        workbench.explained(entry).code(db, Stage::Expand)?;
        chosen.map(|input| input.validate(db, entry)).transpose()?;
        if depth == Depth::Compile {
            return Ok(());
        }
        let mut job = self.job(db, workbench, entry)?;
        job.consults_interpreter = depth == Depth::Verify;
        let trial = worker.compile_and_run(db, job, &Deadline::after(Duration::from_secs(self.timeout)));
        let status = status(&trial);
        workbench.bench_mut(entry).record(trial);
        status
    }
}

pub fn status(trial: &Trial) -> Result<(), FailureReport> {
    match (&trial.verdict, &trial.outcome) {
        (Verdict::Unexpected(why), _) => Err(Fault::Program.because(why)),
        (Verdict::Unchecked, Err(failure)) => Err(failure.clone()),
        _ => Ok(()),
    }
}
