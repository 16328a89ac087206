//! Runs the programs of a comparison, for the editor and the command line alike.
//!
//! The variants are texts that no editor holds, so they are compiled in a database of their own. Each is checked against
//! the results of the program as written, which wait in a file, since stopping a hopeless variant kills the worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use lens_ide::{
    AS_WRITTEN, Baseline, Comparison, Contender, Database, Effect, FailureReport, Fault, Paragraph, Target, Trial,
    Variant, by_line, contain_panic,
};
use lens_reference::{Backend, Workspace};
use lens_runtime::profile::Stage;
use serde::Deserialize;

use crate::engine::{DeviceChoice, DeviceKind};
use crate::worker::{Deadline, Job, PROBE_LIMIT, Results, Worker};
use crate::{disk, reference};

/// A variant is stopped once it has taken this many times as long as what is written,
const HOPELESS_SLOWDOWN: u32 = 10;
/// but not before a driver has had this long to compile its kernels.
const SHORTEST_LIMIT: Duration = Duration::from_secs(20);
/// No noise makes a program this many times as slow, so it is not timed again.
const CERTAIN_SLOWDOWN: f64 = 4.0;

/// The back end of the reference compiler that is to confirm a gain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Witness {
    /// The first that works here, of those for the same kind of device.
    #[default]
    Auto,
    None,
    Backend(Backend),
}

pub struct Comparer<'a> {
    pub baseline: &'a Baseline,
    /// A run of the program as written.
    pub job: Job,
    pub worker: &'a mut Worker,
    /// Of each run.
    pub limit: Duration,
    pub is_cancelled: Arc<AtomicBool>,
    /// Hears of each step, in a few words.
    pub show: &'a dyn Fn(&str),
}

/// A comparer at work.
struct Lab<'a> {
    comparer: Comparer<'a>,
    db: Database,
    workspace: Workspace,
}

/// The program as written on one device, and what the variants there are held against.
struct Standard {
    trial: Trial,
    /// A run of it, which checks its results against those of the trial.
    job: Job,
    limit: Duration,
    /// The code that has run, with its label.
    seen: Vec<(u64, String)>,
}

impl Comparer<'_> {
    /// Fails if it is cancelled, or if the device is missing.
    pub fn compare(self, variants: Vec<Variant>, witnesses: &[Witness]) -> Result<Comparison, FailureReport> {
        let choice = self.job.settings.device.clone();
        let mut lab = Lab::new(self)?;
        let device = lab.comparer.worker.open_for(&lab.comparer.job, &lab.deadline(Duration::MAX))?;
        let mut standard = lab.standard(choice.clone(), Stage::Recording)?;
        let measured = standard.trial.outcome.as_ref().ok();
        let is_on_vulkan = device.limits.is_some() && standard.trial.conditions.target != Some(Target::Cpu);
        let by_reference = measured.and_then(|measured| measured.reference.as_ref());
        let is_on_gpu = by_reference.map_or(is_on_vulkan && device.is_gpu, |run| run.is_on_gpu);
        let remark = if is_on_vulkan && !is_on_gpu { " (a software driver)" } else { "" };
        let device = format!("{}{remark}", measured.map_or(&device.name, |measured| &measured.device));

        let mut contenders = Vec::new();
        for variant in variants {
            let (trial, effect) = lab.effect(&mut standard, &variant)?;
            let may_mislead = effect.is_gain() && !is_on_gpu;
            let serialises =
                may_mislead.then(|| lab.comparer.baseline.lost_parallelism(&mut lab.db, &variant)).flatten();
            contenders.push(Contender { variant, trial, effect, serialises, confirmations: Vec::new() });
        }
        let mut comparison =
            Comparison { written: standard.trial, device, contenders, witnesses: Vec::new(), why_unconfirmed: None };
        if comparison.contenders.iter().any(Contender::is_promising) {
            witnesses.iter().try_for_each(|&witness| lab.confirm(&mut comparison, &choice, witness))?;
        }
        Ok(comparison)
    }

    /// Our run, and the report that sets it beside the reference compiler's. If that is the device in use, it is the
    /// witness, and ours is the default.
    pub fn against_reference(self, witness: Witness) -> Result<(Trial, Vec<Paragraph>), FailureReport> {
        let chosen = self.job.settings.device.clone();
        let (own, witness) = match chosen.kind.backend() {
            Some(backend) => (DeviceChoice { kind: DeviceKind::Auto, ..chosen.clone() }, Witness::Backend(backend)),
            None => (chosen.clone(), witness),
        };
        reference::find(chosen.futhark())?;
        let mut lab = Lab::new(self)?;
        let Standard { trial: ours, mut job, .. } = lab.standard(own, Stage::Counting)?;
        ours.outcome.as_ref().map_err(Clone::clone)?;
        job.settings.device = match witness {
            Witness::Backend(backend) => chosen.reference(backend),
            Witness::Auto | Witness::None => lab.working_backend(&chosen, &ours)?,
        };
        (lab.comparer.show)(&format!("running on {}", job.settings.device.kind));
        let theirs = lab.run(job, Duration::MAX)?;
        let report = by_line(&lab.db, &lab.comparer.baseline.entry_in(&lab.db)?, &ours, &theirs)?;
        // It is stale when the user's choice of device changes, which need not have been its own.
        let conditions = lab.comparer.job.conditions().clone();
        Ok((Trial { conditions, ..ours }, report))
    }
}

impl<'a> Lab<'a> {
    fn new(mut comparer: Comparer<'a>) -> Result<Lab<'a>, FailureReport> {
        comparer.job.consults_interpreter = false;
        let workspace = Workspace::new().map_err(|error| Fault::Environment.because(error))?;
        Ok(Lab { comparer, db: disk::database(), workspace })
    }

    fn standard(&mut self, device: DeviceChoice, profile_until: Stage) -> Result<Standard, FailureReport> {
        (self.comparer.show)(&format!("running {AS_WRITTEN} on {}", device.kind));
        let results = self.workspace.folder.join("results");
        let mut job = self.comparer.job.clone();
        job.settings.device = device;
        job.settings.profile_until = Some(profile_until);
        job.results = Results::KeptIn(results.clone());
        let start = Instant::now();
        let trial = self.run(job.clone(), Duration::MAX)?;
        job.results = if trial.outcome.is_ok() { Results::Like(results) } else { Results::AsInCase };
        let seen = Vec::from_iter(fingerprint(&trial).map(|code| (code, AS_WRITTEN.to_owned())));
        Ok(Standard { trial, job, limit: (HOPELESS_SLOWDOWN * start.elapsed()).max(SHORTEST_LIMIT), seen })
    }

    /// A change of time has to show a second time, right after another run of the program as written.
    fn effect(&mut self, standard: &mut Standard, variant: &Variant) -> Result<(Option<Trial>, Effect), FailureReport> {
        (self.comparer.show)(&format!(
            "trying {} on {}",
            variant.label.replace('`', ""),
            standard.job.settings.device.kind
        ));
        let mut job = standard.job.clone();
        job.texts = variant.texts(self.comparer.baseline);
        job.settings.runtime.params.extend(variant.params.clone());
        let trial = match self.run_if_new(job.clone(), standard.limit, &standard.seen)? {
            Ok(trial) => trial,
            Err(twin) => return Ok((None, Effect::SameCode(twin))),
        };
        standard.seen.extend(fingerprint(&trial).map(|code| (code, variant.label.clone())));
        let effect = match Effect::of(&standard.trial, &trial) {
            first @ (Effect::Faster(_) | Effect::Slower(..CERTAIN_SLOWDOWN)) => {
                let written = self.run(standard.job.clone(), standard.limit)?;
                let again = self.run(job, standard.limit)?;
                first.and_again(Effect::of(&written, &again))
            }
            effect => effect,
        };
        Ok((Some(trial), effect))
    }

    fn confirm(
        &mut self,
        comparison: &mut Comparison,
        own: &DeviceChoice,
        witness: Witness,
    ) -> Result<(), FailureReport> {
        let device = match witness {
            Witness::Backend(backend) => Ok(own.reference(backend)),
            Witness::Auto if own.kind.backend().is_none() => self.working_backend(own, &comparison.written),
            Witness::Auto | Witness::None => return Ok(()),
        };
        let standard = device.and_then(|device| self.standard(device, Stage::Recording));
        self.check_cancellation()?;
        let measured = standard.and_then(|standard| Ok((standard.trial.outcome.clone()?, standard)));
        let (measured, mut standard) = match measured {
            Ok(measured) => measured,
            Err(failure) => {
                comparison.why_unconfirmed = Some(lens_ide::format::gist(&failure.message));
                return Ok(());
            }
        };
        let name = measured.reference.map(|run| run.name).unwrap_or_default();
        for contender in comparison.contenders.iter_mut().filter(|contender| contender.is_promising()) {
            // Each needs its own effect, even if two have the same code there.
            standard.seen.truncate(1);
            contender.confirmations.push((name.clone(), self.effect(&mut standard, &contender.variant)?.1));
        }
        comparison.witnesses.push(measured.device);
        Ok(())
    }

    /// For the kind of device that the trial ran on.
    fn working_backend(&mut self, own: &DeviceChoice, trial: &Trial) -> Result<DeviceChoice, FailureReport> {
        reference::find(own.futhark())?;
        (self.comparer.show)("looking for a back end of the reference compiler");
        let for_gpu = [Backend::Cuda, Backend::Hip, Backend::Opencl];
        let for_gpu = for_gpu.into_iter().filter(|_| trial.conditions.target == Some(Target::Gpu));
        let mut devices = for_gpu.chain([Backend::Multicore, Backend::C]).map(|backend| own.reference(backend));
        let found = devices.find(|device| {
            let deadline = self.deadline(PROBE_LIMIT);
            self.comparer.worker.probe(device, &deadline).is_ok()
        });
        found.ok_or_else(|| Fault::Environment.because("no back end of the reference compiler works here"))
    }

    fn run(&mut self, job: Job, limit: Duration) -> Result<Trial, FailureReport> {
        Ok(self.run_if_new(job, limit, &[])?.expect("no code was to be skipped"))
    }

    /// The inner error is the label of code among `seen` that is the same. Ours is not run then.
    fn run_if_new(
        &mut self,
        mut job: Job,
        limit: Duration,
        seen: &[(u64, String)],
    ) -> Result<Result<Trial, String>, FailureReport> {
        let twin = |code: Option<u64>| seen.iter().find(|(known, _)| Some(*known) == code).map(|(_, it)| it.clone());
        let deadline = self.deadline(limit);
        self.db.load(&job.texts);
        let device = self.comparer.worker.open_for(&job, &deadline);
        let compiled = device.and_then(|device| contain_panic(|| job.compile(&self.db, &device, &deadline)));
        let trial = match (compiled, twin(job.fingerprint)) {
            (Ok(_), Some(twin)) => return Ok(Err(twin)),
            (Ok(compiled), None) => self.comparer.worker.run(job, &compiled, &deadline, drop),
            (Err(failure), _) => job.failed(failure, &deadline),
        };
        self.check_cancellation()?;
        Ok(twin(fingerprint(&trial)).map_or(Ok(trial), Err))
    }

    fn deadline(&self, limit: Duration) -> Deadline {
        Deadline::after(limit.min(self.comparer.limit)).or_when(self.comparer.is_cancelled.clone())
    }

    fn check_cancellation(&self) -> Result<(), FailureReport> {
        match self.comparer.is_cancelled.load(Ordering::Relaxed) {
            true => Err(Fault::Environment.because("the comparison was cancelled")),
            false => Ok(()),
        }
    }
}

fn fingerprint(trial: &Trial) -> Option<u64> {
    trial.outcome.as_ref().ok()?.fingerprint
}

impl std::str::FromStr for Witness {
    type Err = String;

    fn from_str(name: &str) -> Result<Witness, String> {
        let backend = DeviceKind::try_from(name.to_owned()).ok().and_then(DeviceKind::backend);
        match (name, backend) {
            ("auto", _) => Ok(Witness::Auto),
            ("none", _) => Ok(Witness::None),
            (_, Some(backend)) => Ok(Witness::Backend(backend)),
            _ => Err(format!("`{name}` is not `auto`, `none` or a device such as `futhark:opencl`")),
        }
    }
}

impl TryFrom<String> for Witness {
    type Error = String;

    fn try_from(name: String) -> Result<Witness, String> {
        name.parse()
    }
}
