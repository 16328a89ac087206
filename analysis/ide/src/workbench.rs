//! What the user has set up around the text: open files, the device, and each entry point's input and runs.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use lens_runtime::Limits;
use lens_semantics::{File, program_files};
use lens_spirv::Features;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    Call, Database, Entry, EntryKey, FailureReport, Input, Measurement, Outline, RunSettings, Staleness, Target, Texts,
    Trial, tuning_file,
};

#[derive(Clone, Debug, Default)]
pub struct Workbench {
    /// A helper is described for the entry points of those that import it.
    pub open_files: Vec<File>,
    pub device: Option<DeviceInfo>,
    /// Of this machine's CPU, whichever device is in use.
    pub cores: Option<NonZeroUsize>,
    pub settings: RunSettings,
    /// The target to explain, if the user has chosen one for all entry points.
    pub target: Option<Target>,
    /// The parameters that the user sets, after those of the tuning file.
    pub params: Vec<(String, i64)>,
    pub(crate) calls: Vec<Call>,
    /// They outlast the closing of their files.
    benches: FxHashMap<EntryKey, Bench>,
    /// The text of each program that the reference compiler was last asked about, and why it rejected it, if it did.
    pub(crate) reference_verdicts: FxHashMap<File, Arc<(Texts, Option<FailureReport>)>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    /// Completes "Run on".
    pub short_name: String,
    /// Of a Vulkan device.
    pub limits: Option<Limits>,
    /// Whether it has memory of its own.
    pub is_gpu: bool,
    /// Of the CPU, if `auto` took it: a clause that can follow "because".
    pub why_not_gpu: Option<String>,
    /// Under `auto`, what the GPU lacks. An entry point that needs any of it runs on the CPU.
    pub falls_back_without: Features,
}

/// The state of one entry point.
#[derive(Clone, Debug, Default)]
pub struct Bench {
    pub setup: Setup,
    /// That of its input, if someone has taken the time to read or compute it.
    pub outline: Option<Outline>,
    /// What a run in progress is doing.
    pub activity: Option<String>,
    /// Whether a run has been cancelled since the last that gave a trial.
    pub was_cancelled: bool,
    last: Option<Arc<Trial>>,
    previous: Option<Arc<Trial>>,
    /// That of the last run which had kernels.
    ran_on: Option<Target>,
}

/// What the user has chosen for one entry point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub input: Option<Input>,
    /// Whether it runs again after each valid edit.
    #[serde(rename = "live")]
    pub is_live: bool,
    /// The one to explain, wherever it runs.
    pub target: Option<Target>,
}

/// An entry point's last trial, with all that decides how it may be shown.
#[derive(Clone, Copy)]
pub struct LastRun<'a> {
    pub trial: &'a Trial,
    /// The latest successful run before it, if that had the same arguments and device.
    pub previous: Option<&'a Trial>,
    pub staleness: Option<Staleness>,
    /// Where it ran, if that is not the target which is explained. Its figures must then stay out of sight.
    pub elsewhere: Option<Target>,
}

impl Workbench {
    pub fn bench(&self, entry: &Entry) -> &Bench {
        static UNTOUCHED: LazyLock<Bench> = LazyLock::new(Bench::default);
        self.benches.get(&entry.key()).unwrap_or(&UNTOUCHED)
    }

    pub fn bench_mut(&mut self, entry: &Entry) -> &mut Bench {
        self.bench_named(entry.key())
    }

    /// The entry point need not exist yet.
    pub fn bench_named(&mut self, key: EntryKey) -> &mut Bench {
        self.benches.entry(key).or_default()
    }

    pub fn benches(&self) -> impl Iterator<Item = (&EntryKey, &Bench)> {
        self.benches.iter()
    }

    /// Sets the target of all entry points, in place of any choice for a single one.
    pub fn set_target(&mut self, target: Option<Target>) {
        self.target = target;
        for bench in self.benches.values_mut() {
            bench.setup.target = None;
        }
    }

    /// The target of an entry point for which the user has chosen none.
    pub fn default_target(&self, entry: &Entry) -> Target {
        self.target.or(self.bench(entry).ran_on).unwrap_or_default()
    }

    /// The entry point, for the target that answers describe.
    pub fn explained(&self, entry: &Entry) -> Entry {
        entry.on(self.bench(entry).setup.target.unwrap_or_else(|| self.default_target(entry)))
    }

    pub fn input(&self, db: &Database, entry: &Entry) -> Option<Input> {
        self.bench(entry).setup.input.clone().or_else(|| entry.default_input(db))
    }

    /// The tuning file's parameters and then the user's. Of two values for a name, the later counts.
    pub(crate) fn given_params(&self, db: &Database, entry: &Entry) -> Vec<(String, i64)> {
        [tuning_file(db, entry.file), self.params.clone()].concat()
    }

    /// As an answer about the entry point's target may show it.
    pub fn last_run(&self, db: &Database, entry: &Entry) -> Option<LastRun<'_>> {
        let bench = self.bench(entry);
        let trial = bench.last()?;
        Some(LastRun {
            trial,
            previous: bench.previous.as_deref(),
            staleness: self.staleness(db, entry, trial).or(bench.was_cancelled.then_some(Staleness::Cancelled)),
            elsewhere: trial.conditions.target.filter(|&ran_on| ran_on != entry.target()),
        })
    }

    /// The last trial, unless it is stale.
    pub fn fresh_trial(&self, db: &Database, entry: &Entry) -> Option<&Trial> {
        self.last_run(db, entry).filter(|last| last.staleness.is_none()).map(|last| last.trial)
    }

    /// The entry points whose programs include the file: its own, then those of open files that import it, then those
    /// of [`Call`]s. Each is [explained](Self::explained).
    pub fn entries_over(&self, db: &Database, file: File) -> Vec<Entry> {
        let importers = self.open_files.iter().filter(|&&root| root != file && program_files(db, root).contains(&file));
        let entries = std::iter::once(&file).chain(importers).flat_map(|&root| Entry::all(db, root));
        let calls = self.open_calls().filter(|call| program_files(db, call.root).contains(&file));
        entries.chain(calls.filter_map(|call| call.entry(db))).unique().map(|entry| self.explained(&entry)).collect()
    }
}

impl Bench {
    /// Stale or not.
    pub fn last(&self) -> Option<&Trial> {
        self.last.as_deref()
    }

    /// Takes the first trial of a run.
    pub fn record(&mut self, trial: Trial) {
        let is_comparable = |earlier: &Arc<Trial>| {
            let (then, now) = (&earlier.conditions, &trial.conditions);
            earlier.outcome.is_ok()
                && (&then.arguments, &then.device, then.target) == (&now.arguments, &now.device, now.target)
        };
        self.previous = [self.last.take(), self.previous.take()].into_iter().flatten().find(is_comparable);
        self.revise(trial);
    }

    /// Takes a later trial of the same run, which knows more.
    pub fn revise(&mut self, trial: Trial) {
        self.was_cancelled = false;
        self.ran_on = trial.conditions.target.or(self.ran_on);
        self.last = Some(Arc::new(trial));
    }
}

impl<'a> LastRun<'a> {
    /// Its figures, if they may stand beside the target's kernels. They may be stale.
    pub fn measured(&self) -> Option<&'a Measurement> {
        self.trial.outcome.as_ref().ok().filter(|_| self.elsewhere.is_none())
    }

    /// Its figures, if they are those of the very code that is explained. Only then do their origins mean anything.
    pub fn current(&self) -> Option<&'a Measurement> {
        self.measured().filter(|measured| self.staleness.is_none() && measured.reference.is_none())
    }
}
