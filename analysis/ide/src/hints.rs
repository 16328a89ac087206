//! The hints at the end of a line: its share of the last run, and in a few words what it compiles to.

use std::collections::BTreeMap;

use itertools::Itertools;
use lens_semantics::File;
use lens_syntax::TextSize;

use crate::place::{line_number, source_text};
use crate::{Database, Entry, Wanted, Workbench, line_index, notes, profile};

/// More would crowd out the code. The hover has them all.
const WORDS_PER_LINE: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub offset: TextSize,
    pub label: String,
}

pub fn compiler_hints(db: &Database, workbench: &Workbench, file: File) -> Vec<Hint> {
    let has_figures = |entry: &Entry| workbench.last_run(db, entry).is_some_and(|last| last.measured().is_some());
    let mut entries = workbench.entries_over(db, file);
    entries.sort_by_cached_key(|entry| !has_figures(entry));
    // A line that several entry points share speaks for the first, and one that has figures comes before the rest.
    let (mut words, mut targets) = (BTreeMap::new(), BTreeMap::new());
    let notes = db.map_in_parallel(&entries, |db, entry| notes(db, workbench, entry, file, Wanted::Hints));
    let has_rivals = entries.iter().filter(|entry| has_figures(entry)).count() > 1;
    let mut times = Vec::new();
    for (entry, notes) in entries.iter().zip(notes) {
        let target = entry.target();
        // The first to speak on a line decides its target.
        let mut may_speak = |line: u32| *targets.entry(line).or_insert(target) == target;
        let owner = if has_rivals { format!("{}: ", entry.name) } else { String::new() };
        let lines = profile::line_figures(db, workbench.last_run(db, entry), file).into_iter();
        let spoken = lines.filter(|&(line, _)| may_speak(line));
        times.extend(spoken.map(|(line, figures)| (line, format!("{owner}{}", figures.hint()))));

        let hints = notes.iter().filter_map(|note| Some((line_number(db, note.span), note.weight.hint()?)));
        for (line, hints) in hints.unique().into_group_map().into_iter().filter(|&(line, _)| may_speak(line)) {
            words
                .entry(line)
                .or_insert_with(|| format!("{target} · {}", hints.iter().take(WORDS_PER_LINE).join(" · ")));
        }
    }

    let hint = |(line, label)| {
        let range = line_index(db, file).line(line)?;
        Some(Hint { offset: range.start() + TextSize::of(source_text(db, file)[range].trim_end()), label })
    };
    times.into_iter().chain(words).filter_map(hint).sorted_by_key(|hint| hint.offset).collect()
}
