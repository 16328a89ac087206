//! What is wrong with an entry point's speed or memory, the weightiest first.
//!
//! A [`Finding`] has a cost, a cause in the user's names, and something to try. Each kind has a file, and draws on one
//! `Case`: the expanded code, with the time of each kernel and host loop. After a run those times are measured. Before one
//! they are predicted from the selected input's sizes, and only what sizes decide is found.

mod access;
mod case;
mod copies;
mod fix;
mod fusion;
mod loops;
mod memory;
mod model;
mod precision;
mod summary;
mod tape;
mod threads;
mod tiling;

use itertools::Itertools;
use lens_semantics::Span;
use serde::Serialize;

use self::case::Case;
pub use self::fix::Fix;
pub use self::summary::{CostlyKernel, Summary};
use crate::place::{line_number, source_text};
use crate::{Database, Entry, Line, Paragraph, Workbench, format, line_index};

/// With less of the run, nothing is worth a finding,
const NOTABLE: f64 = 0.15;
/// nor is a measured time below this one, which says nothing of larger inputs.
const NOTABLE_SECONDS: f64 = 0.0001;
/// From this share on a finding is a diagnostic too,
const GRAVE: f64 = 0.5;
/// if it is also this many seconds.
const GRAVE_SECONDS: f64 = 0.001;
const MOST_FINDINGS: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub span: Span,
    pub cost: Cost,
    /// As in "`matmul a b` is not tiled". This and the next two have code in backticks.
    pub title: String,
    pub cause: String,
    /// It completes "Try:".
    pub advice: String,
    pub fix: Option<Fix>,
    pub is_grave: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Memory,
    Sequential,
    Parallelism,
    Launches,
    Copy,
    Access,
    Fusion,
    Tiling,
    Contention,
    Imbalance,
    Precision,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// This and the next three are shares of the run.
    Measured(f64),
    /// Worked out from measurements.
    Estimated(f64),
    Predicted(f64),
    /// A prediction that leaves out code whose sizes are not known. It ranks a finding, and is not shown.
    Unknown(f64),
    /// With the factor by which they exceed the arguments and the results.
    Bytes(u64, u64),
}

/// With every fix checked, by compiling the edited program.
pub fn findings(db: &Database, workbench: &Workbench, entry: &Entry) -> Vec<Finding> {
    Case::new(db, workbench, &workbench.explained(entry))
        .map(|case| case.with_fixes(case.findings()))
        .unwrap_or_default()
}

/// The same without fixes, which is quick enough for every edit.
pub(crate) fn quick_findings(db: &Database, workbench: &Workbench, entry: &Entry) -> Vec<Finding> {
    let findings = Case::new(db, workbench, entry).map(|case| case.findings()).unwrap_or_default();
    findings.into_iter().map(|finding| Finding { fix: None, ..finding }).collect()
}

/// Those on the span's first line, for every entry point that includes it. Their fixes are checked.
pub fn findings_at(db: &Database, workbench: &Workbench, at: Span) -> Vec<(Entry, Finding)> {
    let of_entry = |entry: Entry| {
        let case = Case::new(db, workbench, &entry)?;
        let here = case.findings().into_iter().filter(|finding| finding.is_on_line_of(db, at)).collect();
        Some(case.with_fixes(here).into_iter().map(|finding| (entry.clone(), finding)).collect_vec())
    };
    workbench.entries_over(db, at.file).into_iter().filter_map(of_entry).flatten().collect()
}

impl Case<'_> {
    fn findings(&self) -> Vec<Finding> {
        self.findings_and_silenced().0
    }

    /// The second is how many the source silences.
    fn findings_and_silenced(&self) -> (Vec<Finding>, usize) {
        let kinds = [
            self.memory(),
            self.host_loops(),
            self.threads(),
            self.copies(),
            self.untiled(),
            self.accesses(),
            self.stored_arrays(),
            self.defaulted_floats(),
        ];
        let ranked = kinds.into_iter().flatten().sorted_by(|a, b| b.cost.weight().total_cmp(&a.cost.weight()));
        let distinct = ranked.unique_by(|finding| (finding.kind, Line::of(self.db, finding.span)));
        let (silenced, mut shown): (Vec<_>, Vec<_>) = distinct.partition(|finding| finding.is_silenced(self.db));
        shown.truncate(MOST_FINDINGS);
        (shown, silenced.len())
    }

    fn with_fixes(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        for finding in &mut findings {
            finding.fix = match finding.kind {
                Kind::Memory => self.checkpoint(finding.span).or_else(|| self.leaner_version(finding.span)),
                kind => finding.fix.take().filter(|fix| fix.holds(self, kind)),
            };
        }
        findings
    }

    /// One about the time that the code at a span takes, if that is notable.
    fn finding(&self, kind: Kind, span: Option<Span>, seconds: f64, words: impl FnOnce() -> Words) -> Option<Finding> {
        let share = Some((seconds / self.seconds).min(1.0)).filter(|&share| share >= NOTABLE)?;
        (self.run.is_none() || seconds >= NOTABLE_SECONDS).then_some(())?;
        let (span, Words { title, cause, advice }, cost) = (span?, words(), self.cost(share));
        let is_grave = share >= GRAVE && seconds >= GRAVE_SECONDS && !matches!(cost, Cost::Unknown(_));
        Some(Finding { kind, span, cost, title, cause, advice, fix: None, is_grave })
    }
}

struct Words {
    title: String,
    cause: String,
    advice: String,
}

impl Cost {
    /// An array a hundred times the input ranks with half of the run, and ten thousand times with all of it.
    fn weight(self) -> f64 {
        match self {
            Cost::Measured(share) | Cost::Estimated(share) | Cost::Predicted(share) | Cost::Unknown(share) => share,
            Cost::Bytes(_, factor) => ((factor as f64).log10() / 4.0).min(1.0),
        }
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let rough = |share: f64| format::percent((share * 10.0).round() / 10.0);
        match *self {
            Cost::Measured(share) => write!(f, "{} of the run", format::percent(share)),
            Cost::Estimated(share) => write!(f, "an estimated {} of the run", rough(share)),
            Cost::Predicted(share) => write!(f, "a predicted {} of the run", rough(share)),
            Cost::Unknown(_) => f.write_str("not measured yet"),
            Cost::Bytes(bytes, _) => f.write_str(&format::bytes(bytes)),
        }
    }
}

impl Finding {
    pub fn code(&self) -> &'static str {
        self.kind.into()
    }

    /// The title and the cost, the cause, and the advice.
    pub fn sentences(&self) -> [String; 3] {
        let fix = self.fix.as_ref().map(|fix| format!(" There is a fix: {}.", fix.title)).unwrap_or_default();
        [format!("{}: {}.", self.title, self.cost), self.cause.clone(), format!("Try: {}.{fix}", self.advice)]
    }

    pub fn paragraph(&self) -> Paragraph {
        Paragraph::new(self.sentences().join(" "))
    }

    pub(crate) fn is_on_line_of(&self, db: &Database, other: Span) -> bool {
        self.span.file == other.file && line_number(db, self.span) == line_number(db, other)
    }

    /// By `-- lens: allow(CODE, …)`, on its line or alone on the one above.
    fn is_silenced(&self, db: &Database) -> bool {
        let (text, number) = (source_text(db, self.span.file), line_number(db, self.span));
        let line = |number: u32| line_index(db, self.span.file).line(number).map(|range| &text[range]);
        let above = number.checked_sub(1).and_then(line).filter(|above| above.trim_start().starts_with("--"));
        let allowed = |line: &'_ str| -> Option<bool> {
            let (codes, _) = line.split_once("-- lens: allow(")?.1.split_once(')')?;
            Some(codes.split(',').any(|code| code.trim() == self.code()))
        };
        [line(number), above].into_iter().flatten().any(|line| allowed(line) == Some(true))
    }
}
