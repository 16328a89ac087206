//! Profiles that were written to a file: by `futhark bench --json`, or as the raw report of a context.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::Report;
use crate::log::Log;
use crate::report::{RawReport, microseconds};

/// The figures of one entry point on one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedRun {
    /// A raw report does not say what it is of.
    pub subject: Option<Subject>,
    /// Of each timed run. A raw report has none.
    pub times: Vec<Duration>,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// As it was named on the command line.
    pub program: String,
    pub entry: String,
    pub dataset: String,
}

#[derive(Deserialize)]
struct Benchmark {
    /// One that failed is a string.
    datasets: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Dataset {
    runtimes: Vec<f64>,
    #[serde(default)]
    bytes: BTreeMap<String, u64>,
    profiling: Option<RawReport>,
    stderr: Option<String>,
}

/// All the runs in a file that did not fail.
pub fn read(json: &[u8]) -> Result<Vec<SavedRun>, serde_json::Error> {
    let whole: Value = serde_json::from_slice(json)?;
    if whole.get("events").is_some() {
        let report = RawReport::deserialize(whole)?.into();
        return Ok(vec![SavedRun { subject: None, times: Vec::new(), report }]);
    }
    let mut runs = Vec::new();
    for (name, benchmark) in BTreeMap::<String, Benchmark>::deserialize(whole)? {
        let (program, entry) = name.rsplit_once(':').filter(|_| !name.ends_with(".fut")).unwrap_or((&name, "main"));
        for (dataset, figures) in benchmark.datasets.into_iter().filter(|(_, figures)| !figures.is_string()) {
            let subject = Subject { program: program.to_owned(), entry: entry.to_owned(), dataset };
            runs.push(Dataset::deserialize(figures)?.into_run(subject));
        }
    }
    Ok(runs)
}

impl Dataset {
    fn into_run(self, subject: Subject) -> SavedRun {
        let mut log = Log::default();
        self.stderr.unwrap_or_default().lines().for_each(|line| log.read(line));
        let raw = self.profiling.unwrap_or(RawReport { memory: self.bytes, events: Vec::new() });
        let report = Report { wall: log.runtime, held: log.held(), ..raw.into() };
        SavedRun { subject: Some(subject), times: self.runtimes.into_iter().map(microseconds).collect(), report }
    }
}
