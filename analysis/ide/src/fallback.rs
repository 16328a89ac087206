//! The entry points that `auto` runs on the CPU because the GPU lacks something.

use itertools::Itertools;
use lens_kernels::Options;
use lens_spirv::Features;

use crate::{Database, DeviceInfo, Entry};

impl DeviceInfo {
    /// What sends the entry point to the CPU, as in `f64 and 64-bit atomics`. One that does not compile needs nothing.
    pub fn missing_for(&self, db: &Database, entry: &Entry, options: &Options) -> Option<String> {
        if self.falls_back_without.is_empty() {
            return None;
        }
        let missing: Features = entry.needs(db, options).ok()? & &self.falls_back_without;
        (!missing.is_empty()).then(|| missing.iter().join(" and "))
    }

    /// The same, as a clause that can follow "because".
    pub fn why_not_for(&self, db: &Database, entry: &Entry, options: &Options) -> Option<String> {
        self.missing_for(db, entry, options).map(|missing| format!("it needs {missing}, which {} lacks", self.name))
    }
}

impl Entry {
    pub fn runs_on_cpu_because(&self, reason: &str) -> String {
        format!("`{}` runs on the CPU, because {reason}", self.name)
    }
}
