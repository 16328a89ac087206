//! The algorithm of each kernel, and why it has that.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_kernels::{Algorithm, Remark};
use lens_semantics::Location;
use lens_syntax::SmolStr;

use super::{NoteWriter, Topic, Weight};
use crate::{Paragraph, format};

/// More kernels than this that share an algorithm are only counted.
const MAX_NAMES: usize = 3;

impl NoteWriter<'_> {
    pub(super) fn algorithms(&self, at: Location, kernels: &[&SmolStr]) {
        // A hover is about a few kernels, and generates no others.
        let sites = self.subject().map(|_| kernels.iter().copied().cloned().collect());
        let Ok(remarks) = self.entry.algorithms(self.db, sites) else { return };
        let group = || {
            // An untiled product has a note of its own.
            let told = remarks.iter().enumerate().filter(|(_, it)| !matches!(it.algorithm, Algorithm::Untiled(_)));
            told.map(|(position, remark)| (remark.kernel.clone(), position)).into_group_map()
        };
        let positions = if self.subject().is_some() { &group() } else { self.algorithm_remarks.get_or_init(group) };
        let mut users_by_text = IndexMap::<String, IndexSet<String>>::new();
        for (name, positions) in kernels.iter().filter_map(|&name| Some((name, positions.get(name)?))) {
            let (open, settled) = self.alternatives(name, positions.iter().map(|&it| &remarks[it]));
            for text in settled.into_iter().filter_map(|remark| self.with_reason(name, remark)) {
                users_by_text.entry(text).or_default().insert(format!("`{name}`"));
            }
            if !open.is_empty() {
                self.add(at, Topic::Kernels, (self.strategies(name, &open), Weight::Explain));
            }
        }
        for (text, users) in users_by_text {
            let users = if users.len() > MAX_NAMES { format!("{} of them", users.len()) } else { format::list(users) };
            self.add(at, Topic::Kernels, (Paragraph::new(format!("Algorithm of {users}: {text}.")), Weight::Explain));
        }
    }

    /// Completes "Algorithm of `name`:". Nothing for a histogram that does not fit, which has a note of its own.
    fn with_reason(&self, name: &str, remark: &Remark) -> Option<String> {
        Some(match remark.algorithm {
            Algorithm::SharedHistogramIfItFits => {
                match self.inventory.step_of(name).and_then(|step| self.histogram_fits(name, step)) {
                    Some(true) => format!("{}, because its buckets fit", Algorithm::SharedHistogram),
                    Some(false) => return None,
                    None => remark.algorithm.to_string(),
                }
            }
            // The CPU has no other algorithm for these, so there is no reason to give.
            Algorithm::ChunkedReduction | Algorithm::TwoPassScan if self.is_on_cpu() => self.words(remark.algorithm),
            _ => format!("{}, because {}", self.words(remark.algorithm), remark.reason),
        })
    }

    /// The remarks that may turn out to hold, and those that do. The CPU picks a histogram's strategy from its sizes, and
    /// only a run tells which.
    fn alternatives<'r>(
        &self,
        name: &str,
        remarks: impl Iterator<Item = &'r Remark>,
    ) -> (Vec<&'r Remark>, Vec<&'r Remark>) {
        let remarks = remarks.collect_vec();
        let strategies = remarks.iter().map(|remark| remark.algorithm).filter(|&it| is_strategy(it));
        if !self.is_on_cpu() || strategies.count() < 2 {
            return (Vec::new(), remarks);
        }
        let launched = self.inventory.launched(name);
        if launched.is_empty() {
            return (remarks, Vec::new());
        }
        let choices = self.kernel_choices.get_or_init(|| {
            let kernels = self.entry.kernels(self.db, &Default::default()).into_iter();
            kernels.flat_map(|it| it.program.kernels.values()).map(|it| (it.name.as_str(), &it.choices[..])).collect()
        });
        let made = launched.iter().filter_map(|kernel| choices.get(kernel.as_str()).copied()).flatten().collect_vec();
        (Vec::new(), remarks.into_iter().filter(|remark| made.contains(&&remark.to_string())).collect())
    }

    fn strategies(&self, name: &str, remarks: &[&Remark]) -> Paragraph {
        let row = |remark: &&Remark| match is_strategy(remark.algorithm) {
            true => vec![self.words(remark.algorithm), format!("if {}", remark.reason)],
            false => vec![format!("with {}", self.words(remark.algorithm)), format!("because {}", remark.reason)],
        };
        let title = format!("`{name}` takes the first of these that applies, and a run tells which:");
        Paragraph::table(title, remarks.iter().map(row).unique())
    }

    fn words(&self, algorithm: Algorithm) -> String {
        match algorithm {
            Algorithm::ChunkedReduction if self.is_on_cpu() => {
                "each task reduces a chunk, or whole segments".to_owned()
            }
            Algorithm::TwoPassScan if self.is_on_cpu() => {
                "each task scans a chunk, after a pass for the chunks' totals if a segment is split".to_owned()
            }
            Algorithm::GlobalHistogram if self.is_on_cpu() => "one histogram that all cores update".to_owned(),
            _ => algorithm.to_string(),
        }
    }
}

fn is_strategy(algorithm: Algorithm) -> bool {
    matches!(algorithm, Algorithm::SegmentedHistogram | Algorithm::SubHistograms | Algorithm::GlobalHistogram)
}
