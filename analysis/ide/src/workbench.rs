//! What the user has set up around the text: open files, the device, and each entry point's input and runs.

use std::sync::Arc;

use lens_runtime::Limits;
use lens_semantics::{File, program_files};
use lens_spirv::Features;
use lens_syntax::SmolStr;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Database, Entry, Input, Trial};

#[derive(Clone, Debug, Default)]
pub struct Workbench {
    /// A helper is described for the entry points of those that import it.
    pub open_files: Vec<File>,
    pub device: Option<DeviceInfo>,
    benches: FxHashMap<(File, SmolStr), Bench>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    /// Completes "Run on".
    pub short_name: String,
    /// Of a device that runs the kernels which hovers describe.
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
    pub input: Option<Input>,
    /// Whether it runs again after each valid edit.
    pub is_live: bool,
    /// What a run in progress is doing.
    pub activity: Option<&'static str>,
    pub last: Option<Arc<Trial>>,
    /// The latest successful run before the last, if that had the same input.
    pub previous: Option<Arc<Trial>>,
}

impl Workbench {
    pub fn bench(&self, entry: &Entry) -> &Bench {
        const UNTOUCHED: &Bench = &Bench { input: None, is_live: false, activity: None, last: None, previous: None };
        self.benches.get(&(entry.file, entry.name.clone())).unwrap_or(UNTOUCHED)
    }

    pub fn bench_mut(&mut self, entry: &Entry) -> &mut Bench {
        self.benches.entry((entry.file, entry.name.clone())).or_default()
    }

    pub fn has_live_entries(&self) -> bool {
        self.benches.values().any(|bench| bench.is_live)
    }

    pub fn close(&mut self, file: File) {
        self.open_files.retain(|&open| open != file);
        self.benches.retain(|(owner, _), _| *owner != file);
    }

    pub fn input(&self, db: &Database, entry: &Entry) -> Option<Input> {
        self.bench(entry).input.clone().or_else(|| entry.default_input(db))
    }

    /// The last run, if it had the selected input and nothing has been edited since.
    pub fn fresh_trial(&self, db: &Database, entry: &Entry) -> Option<&Trial> {
        let trial = self.bench(entry).last.as_deref()?;
        (!trial.is_stale(db) && self.input(db, entry)? == trial.input).then_some(trial)
    }

    /// The entry points whose programs include the file: its own, then those of open files that import it.
    pub fn entries_over(&self, db: &Database, file: File) -> Vec<Entry> {
        let importers = self.open_files.iter().filter(|&&root| root != file && program_files(db, root).contains(&file));
        std::iter::once(&file).chain(importers).flat_map(|&root| Entry::all(db, root)).collect()
    }
}

impl Bench {
    pub fn record(&mut self, trial: Trial) {
        let is_comparable = |earlier: &Arc<Trial>| earlier.outcome.is_ok() && earlier.input == trial.input;
        self.previous = [self.last.take(), self.previous.take()].into_iter().flatten().find(is_comparable);
        self.last = Some(Arc::new(trial));
    }
}
