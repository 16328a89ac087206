//! The hint at the end of a line: its share of the last run, and then one fact.

use std::collections::BTreeMap;

use itertools::Itertools;
use lens_semantics::File;
use lens_syntax::TextSize;

use crate::place::{line_number, trimmed_end};
use crate::profile::LineFigures;
use crate::{Database, Entry, Rank, Wanted, Workbench, line_index, notes, profile};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub offset: TextSize,
    pub label: String,
}

pub fn compiler_hints(db: &Database, workbench: &Workbench, file: File) -> Vec<Hint> {
    let has_figures = |entry: &Entry| workbench.last_run(db, entry).is_some_and(|last| last.measured().is_some());
    let mut entries = workbench.entries_over(db, file);
    // A line that several entry points share speaks for the first, and one that has figures comes before the rest.
    entries.sort_by_cached_key(|entry| !has_figures(entry));
    let notes = db.map_in_parallel(&entries, |db, entry| notes(db, workbench, entry, file, Wanted::Hints));
    let has_rivals = entries.iter().filter(|entry| has_figures(entry)).count() > 1;
    // Our kernels would be taken for those that were timed.
    let has_foreign_figures = entries.iter().any(|entry| workbench.reference_run(db, entry).is_some());
    let mut lines = BTreeMap::<u32, LineHint>::new();
    for (entry, notes) in entries.iter().zip(&notes) {
        let notes = notes.iter().filter(|_| !has_foreign_figures);
        let facts = notes.filter_map(|note| Some((line_number(db, note.span), note.weight.hint()?)));
        let mut facts = facts.into_grouping_map().min_by_key(|_, (rank, _)| *rank);
        for (line, figures) in profile::line_figures(db, workbench.last_run(db, entry), file) {
            let owner = if has_rivals { format!("{}: ", entry.name) } else { String::new() };
            let hint = lines.entry(line).or_insert(LineHint { entry, fact: facts.remove(&line), runs: Vec::new() });
            if hint.entry.target() == entry.target() {
                hint.runs.push((owner, figures));
            }
        }
        for (line, fact) in facts {
            lines.entry(line).or_insert(LineHint { entry, fact: Some(fact), runs: Vec::new() });
        }
    }

    let hint = |(line, label)| {
        let range = line_index(db, file).line(line)?;
        Some(Hint { offset: trimmed_end(db, file, range), label })
    };
    lines.into_iter().map(|(line, parts)| (line, parts.label())).filter_map(hint).collect()
}

struct LineHint<'a> {
    /// The one that speaks for the line.
    entry: &'a Entry,
    fact: Option<(Rank, &'a str)>,
    /// Those of the entry points that have run on its target, each after the words that tell it from the others.
    runs: Vec<(String, LineFigures)>,
}

impl LineHint<'_> {
    /// The fact is a warning, or else something measured, or else what the line compiles to.
    fn label(&self) -> String {
        let time = |(owner, figures): &(String, LineFigures)| Some(format!("{owner}{}", figures.time.as_ref()?));
        let figures = self.runs.first().map(|(_, figures)| figures);
        let measured = figures.and_then(|figures| figures.explanations().next());
        let compiled = self.fact.filter(|&(rank, _)| rank == Rank::Warning || measured.is_none());
        let fact = compiled.map(|(_, words)| format!("{} · {words}", self.entry.target())).or(measured);
        let stale = self.runs.iter().find_map(|(_, figures)| figures.stale.clone());
        self.runs.iter().filter_map(time).chain(fact).chain(stale).join(" · ")
    }
}
