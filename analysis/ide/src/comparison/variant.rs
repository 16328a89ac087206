//! The changes that a comparison tries, and where they come from.

use std::path::PathBuf;

use itertools::Itertools;
use lens_semantics::{File, ItemRef, Span, program_files};
use lens_syntax::{Expr, Literal, SmolStr, TextRange, TextSize};
use similar::{DiffTag, TextDiff};

use super::Baseline;
use crate::entry::is_library;
use crate::language::line_edits;
use crate::place::source_text;
use crate::{Database, Entry, Finding, Fix, Line, TextEdit, Texts, Workbench, findings};

/// The multiples of its default, as fractions, that a `#[param]` is tried at.
const MULTIPLES: [(i64, i64); 4] = [(1, 4), (1, 2), (2, 1), (4, 1)];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// Plain text, with code in backticks.
    pub label: String,
    /// The one that the edits are to.
    pub file: PathBuf,
    pub edits: Vec<TextEdit>,
    pub params: Vec<(String, i64)>,
}

/// A `#[param]` whose default is a number.
struct ParamDefault {
    name: SmolStr,
    at: Span,
    value: i64,
}

impl Variant {
    pub fn of_edits(db: &Database, label: String, file: File, edits: Vec<TextEdit>) -> Variant {
        Variant { label, file: file.path(db).to_owned(), edits, params: Vec::new() }
    }

    /// With another text for a whole file.
    pub fn of_text(db: &Database, label: String, file: File, text: &str) -> Variant {
        Variant::of_edits(db, label, file, line_edits(source_text(db, file), text))
    }

    /// For a `#[param]` it rewrites the default if it can: that can be kept, and a reference compiler that ignores the
    /// attribute follows it too.
    pub fn of_param(db: &Database, entry: &Entry, name: &str, value: i64) -> Variant {
        let label = format!("`{name} = {value}`");
        let defaults = defaults(db, entry).into_iter().filter(|default| default.name == name).collect_vec();
        let is_tuned = crate::tuning_file(db, entry.file).iter().any(|(tuned, _)| tuned == name);
        let edit = |ParamDefault { at, .. }: &ParamDefault| {
            let suffix = if source_text(db, at.file)[at.range].ends_with("i64") { "i64" } else { "" };
            TextEdit::replace(at.range, format!("{value}{suffix}"))
        };
        match defaults.iter().map(|default| default.at.file).all_equal_value() {
            Ok(file) if !is_tuned => Variant::of_edits(db, label, file, defaults.iter().map(edit).collect()),
            _ => Variant { params: vec![(name.to_owned(), value)], ..Variant::of_edits(db, label, entry.file, vec![]) },
        }
    }

    /// Values around the default of each `#[param]` that the entry point uses, one at a time.
    fn of_params(db: &Database, entry: &Entry) -> Vec<Variant> {
        let mut variants = Vec::new();
        let distinct = defaults(db, entry).into_iter().unique_by(|default| default.name.clone());
        for ParamDefault { name, value, .. } in distinct {
            let others = MULTIPLES.iter().filter_map(|&(times, over)| Some(value.checked_mul(times)? / over));
            let others = others.filter(|&other| other > 0 && other != value).dedup();
            variants.extend(others.map(|other| Variant::of_param(db, entry, &name, other)));
        }
        variants
    }

    /// Its label is as in "Keep the product apart with `opaque` (main.fut:3)".
    pub fn of_fix(db: &Database, finding: Finding) -> Option<Variant> {
        let Fix { title, file, edits } = finding.fix?;
        Some(Variant::of_edits(db, format!("{title} ({})", Line::of(db, finding.span)), file, edits))
    }

    /// What there is to try without being told: the findings' fixes, and values of `#[param]`s.
    pub fn suggested(db: &Database, workbench: &Workbench, entry: &Entry) -> Vec<Variant> {
        let fixes = findings(db, workbench, entry).into_iter().filter_map(|finding| Variant::of_fix(db, finding));
        fixes.chain(Variant::of_params(db, entry)).collect()
    }

    pub fn texts(&self, baseline: &Baseline) -> Texts {
        baseline.edited(&self.file, &self.edits)
    }

    /// Its edits, moved to where their lines are now. Nothing if any of those lines has changed since the baseline.
    pub fn edits_now(&self, db: &Database, baseline: &Baseline) -> Option<Vec<TextEdit>> {
        let (_, then) = baseline.texts.iter().find(|(path, _)| *path == self.file)?;
        let now = db.file(&self.file).text(db)?;
        let unchanged = unchanged_stretches(then, now);
        let moved = |TextEdit { range, text }: &TextEdit| {
            // The end of a stretch is the start of a line that has changed, unless it is the end of the file.
            let holds = |stretch: TextRange| {
                stretch.contains_range(*range) && (range.start() < stretch.end() || stretch.end() == TextSize::of(then))
            };
            let &(stretch, start) = unchanged.iter().find(|(stretch, _)| holds(*stretch))?;
            Some(TextEdit { range: *range - stretch.start() + start, text: text.clone() })
        };
        self.edits.iter().map(moved).collect()
    }
}

/// Each run of lines that two texts share: its range in the old one, and its start in the new.
fn unchanged_stretches(old: &str, new: &str) -> Vec<(TextRange, TextSize)> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect_vec());
    let length = |lines: &[&str]| lines.iter().map(|&line| TextSize::of(line)).sum::<TextSize>();
    let diff = TextDiff::from_slices(&old, &new);
    let equal = diff.ops().iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag == DiffTag::Equal);
    let stretches = equal.map(|(_, before, after)| {
        (TextRange::at(length(&old[..before.start]), length(&old[before])), length(&new[..after.start]))
    });
    stretches.collect()
}

/// Of the user's own code, in order of position within a file.
fn defaults(db: &Database, entry: &Entry) -> Vec<ParamDefault> {
    let of_file = |&file: &File| {
        let used = file.items(db).items.keys().map(|&id| file.item(id)).filter(|&item| entry.uses(db, item));
        used.flat_map(|item| defaults_in(db, item)).sorted_by_key(|default| default.at.range.start())
    };
    let own = program_files(db, entry.file).iter().filter(|&&file| !is_library(db, entry.file, file));
    own.flat_map(of_file).collect()
}

fn defaults_in(db: &Database, item: ItemRef) -> Vec<ParamDefault> {
    let Some(body) = item.body(db) else { return Vec::new() };
    let default = |expr: &Expr| {
        let Expr::Attributed(attribute, inner) = expr else { return None };
        let ("param", [name]) = (attribute.name.as_str(), &*attribute.args) else { return None };
        let Expr::Literal(Literal::Number(number)) = &body[*inner] else { return None };
        let value = number.to_integer()?.try_into().ok()?;
        Some(ParamDefault { name: name.name.clone(), at: item.at(*inner).span(db)?, value })
    };
    body.exprs.values().filter_map(default).collect()
}
