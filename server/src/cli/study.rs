//! What `explain`, `explore` and `compare` share: the choice of entry points and their input, and the run.

use std::path::PathBuf;
use std::time::Duration;

use lens_ide::{
    Data, Database, Entry, FailureReport, Fault, Input, Outline, Target, Trial, Verdict, Workbench, saved_trials,
};
use lens_passes::Stage;

use super::input::InputOptions;
use super::options::{TIMEOUT, param_names, set_params, targets, validated, warn_of_unknown_params};
use super::runner::Runner;
use crate::engine::{DeviceChoice, Engine, Settings};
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
    /// Set a #[param], threshold or block size
    #[arg(long = "param", value_name = "NAME=VALUE", conflicts_with = "profile")]
    params: Vec<String>,
}

#[derive(clap::Args)]
pub struct Selection {
    pub file: PathBuf,
    /// Take only this entry point
    #[arg(short, long, visible_alias = "entry-point", value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    pub device: DeviceChoice,
    /// Stop a run after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    timeout: u64,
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
        let mut settings = Settings::default();
        set_params(&mut settings, &self.params)?;
        if settings.algorithms != Default::default() {
            return Err(Fault::Environment.because("only the default algorithms are explained: `bench` takes others"));
        }
        let mut workbench = Workbench::default();
        workbench.target = self.target;
        workbench.params = settings.runtime.params;
        let (mut entries, mut workbench, failures) =
            self.selection.prepare(db, &mut Worker::default(), workbench, depth)?;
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
        mut workbench: Workbench,
        depth: Depth,
    ) -> Result<Prepared, FailureReport> {
        let entries = self.input.entries(db, &self.file, self.entry.as_deref())?;
        let mut failures = Vec::new();
        workbench.device = Some(worker.open(validated(&self.device)?)?);
        workbench.settings = run_settings(&self.device, self.time_limit());
        workbench.cores = std::thread::available_parallelism().ok();
        for entry in &entries {
            failures.extend(self.prepare_entry(db, entry, &mut workbench, worker, depth).err());
        }
        Ok((entries, workbench, failures))
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    /// A profiled run on the selected input.
    pub fn job(&self, db: &Database, workbench: &Workbench, entry: &Entry) -> Result<Job, FailureReport> {
        Ok(Job::new(db, entry, self.input(db, workbench, entry)?, self.settings(workbench)))
    }

    pub fn settings(&self, workbench: &Workbench) -> Settings {
        let mut settings = Settings::profiling(self.device.clone());
        settings.runtime.params.clone_from(&workbench.params);
        settings
    }

    pub fn input(&self, db: &Database, workbench: &Workbench, entry: &Entry) -> Result<Input, FailureReport> {
        let no_input =
            || Fault::Environment.because(format_args!("`{}` has no test case: give `--arguments`", entry.name));
        workbench.input(db, entry).ok_or_else(no_input)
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
        let chosen = self.input.input()?;
        workbench.bench_mut(entry).setup.input.clone_from(&chosen);
        let code = workbench.explained(entry).code(db, Stage::Expand)?;
        if !workbench.settings.is_reference {
            warn_of_unknown_params(entry, &param_names(code), &workbench.params);
            lens_ir::Resolver::new(&code.compiled.program.tables.params, &workbench.params, None, None)
                .map_err(|it| Fault::Environment.because(it))?;
        }
        chosen.iter().try_for_each(|input| input.validate(db, entry))?;
        if depth == Depth::Compile {
            // An input that is asked for by name is worth reading or computing, for its numbers alone.
            if matches!(&chosen, Some(input) if !matches!(input.case(db, entry)?.arguments, Data::Text(_))) {
                let settings = &self.settings(workbench).tuned(db, entry.file);
                let runner =
                    Runner { db, entry, input: chosen, settings, limit: self.time_limit(), names_device: false };
                workbench.bench_mut(entry).outline = Some(Outline::new(&runner.arguments(&mut Engine::default())?));
            }
            return Ok(());
        }
        let mut job = self.job(db, workbench, entry)?;
        job.consults_interpreter = depth == Depth::Verify;
        let trial = worker.compile_and_run(db, job, &Deadline::after(self.time_limit()));
        let status = status(&trial);
        workbench.bench_mut(entry).record(trial);
        status
    }
}

/// Fails if the run did not give what its case expects, or failed where nothing was expected.
pub fn status(trial: &Trial) -> Result<(), FailureReport> {
    match (&trial.verdict, &trial.outcome) {
        (Verdict::Unexpected(why), _) => Err(Fault::Program.because(why)),
        (Verdict::Unchecked, Err(failure)) => Err(failure.clone()),
        _ => Ok(()),
    }
}
