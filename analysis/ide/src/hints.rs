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
    let mut entries = workbench.entries_over(db, file);
    entries.sort_by_key(|entry| workbench.bench(entry).last().is_none());
    // A line that several entry points share speaks for the first, and one that has run comes before the rest.
    let mut words = BTreeMap::new();
    for notes in db.map_in_parallel(&entries, |db, entry| notes(db, workbench, entry, file, Wanted::Hints)) {
        let hints = notes.iter().filter_map(|note| Some((line_number(db, note.span), note.weight.hint()?)));
        for (line, hints) in hints.unique().into_group_map() {
            words.entry(line).or_insert_with(|| hints.iter().take(WORDS_PER_LINE).join(" · "));
        }
    }

    let measured = entries.iter().filter(|entry| workbench.bench(entry).last().is_some()).collect_vec();
    let times = |entry: &&Entry| {
        let owner = if measured.len() > 1 { format!("{}: ", entry.name) } else { String::new() };
        let labels = profile::line_labels(db, workbench.last_run(db, entry), file);
        labels.into_iter().map(move |(line, label)| (line, format!("{owner}{label}")))
    };
    let hint = |(line, label)| {
        let range = line_index(db, file).line(line)?;
        Some(Hint { offset: range.start() + TextSize::of(source_text(db, file)[range].trim_end()), label })
    };
    measured.iter().flat_map(times).chain(words).filter_map(hint).sorted_by_key(|hint| hint.offset).collect()
}
