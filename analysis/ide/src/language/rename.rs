//! Renaming, which is refused unless every name keeps its meaning.
//!
//! A spelling that neither the project nor the prelude has cannot capture or be captured. Any other is tried out, in a
//! database of its own: the edits add and remove no node, so each name can be compared with itself before and after.

use std::path::PathBuf;

use itertools::Itertools;
use lens_semantics::{File, Location, Span, counterparts, file_diagnostics, precedence, prelude_files, program_files};
use lens_syntax::{NodeId, SmolStr, TextSize, parse};
use rustc_hash::FxHashMap;
use salsa::Database as _;

use super::comments;
use super::name::{Name, Symbol, items, mentions};
use super::navigation::{reachable, references};
use super::text::is_operator;
use crate::edit::edited;
use crate::entry::is_library;
use crate::place::source_text;
use crate::{Database, FailureReport, Fault, Line, TextEdit};

/// The name under the cursor, if it is of a kind that can be renamed.
pub fn renamable(db: &Database, file: File, offset: TextSize) -> Result<Name, FailureReport> {
    let name = Name::at(db, file, offset).ok_or_else(|| refusal("there is no known name here"))?;
    let spelling = &name.spelling;
    match name.symbol {
        Symbol::Field | Symbol::Constructor => Err(refusal(format_args!(
            "types are structural, so nothing tells which fields or constructors called `{spelling}` belong together"
        ))),
        symbol if symbol.is_predefined(db) => Err(refusal(format_args!("`{spelling}` is part of the language"))),
        _ => Ok(name),
    }
}

/// The edits of each file, in order of position.
pub fn rename(
    db: &Database,
    project: &[File],
    name: &Name,
    new: &str,
) -> Result<Vec<(File, Vec<TextEdit>)>, FailureReport> {
    check_spelling(&name.spelling, new)?;
    let names = references(db, project, name);
    check_ownership(db, project, name, &names)?;
    let by_file = names.iter().chunk_by(|name| name.span.file);
    let edits = by_file.into_iter().map(|(file, names)| (file, names.map(|name| respell(db, name, new)).collect()));
    let mut edits: Vec<(File, Vec<TextEdit>)> = edits.collect();

    let is_local = names.iter().all(|name| matches!(name.symbol, Symbol::Local(..)));
    let rivals = project.iter().copied().filter(|&file| mentions(db, file, new)).collect_vec();
    if !rivals.is_empty() || prelude_files(db).any(|file| mentions(db, file, new)) {
        let affected = edits.iter().map(|(file, _)| *file).chain(rivals.into_iter().filter(|_| !is_local));
        try_out(db, &edits, &affected.unique().collect_vec(), [&name.spelling, &new.into()])?;
    }

    // Comments can name only items.
    let named = names.iter().filter_map(|it| if let Symbol::Item(item) = it.symbol { Some(item) } else { None });
    let named = named.unique().collect_vec();
    for &file in project.iter().filter(|&&file| !named.is_empty() && source_text(db, file).contains(&*name.spelling)) {
        let in_comments = comments::ranges_naming(db, file, &name.spelling, &named);
        add_edits(&mut edits, file, in_comments.into_iter().map(|range| TextEdit::replace(range, new)).collect());
    }
    Ok(edits)
}

fn add_edits(all: &mut Vec<(File, Vec<TextEdit>)>, file: File, more: Vec<TextEdit>) {
    match all.iter_mut().find(|(edited, _)| *edited == file) {
        Some((_, edits)) => {
            edits.extend(more);
            edits.sort_by_key(|edit| edit.range.start());
        }
        None if more.is_empty() => {}
        None => all.push((file, more)),
    }
}

/// In `{x}`, the field keeps its name.
pub(super) fn respell(db: &Database, name: &Name, new: &str) -> TextEdit {
    let is_also_field = name.twins(db).iter().any(|twin| twin.symbol == Symbol::Field);
    let text = if is_also_field { format!("{} = {new}", name.spelling) } else { new.to_owned() };
    TextEdit::replace(name.span.range, text)
}

fn refusal(reason: impl std::fmt::Display) -> FailureReport {
    Fault::Program.because(format_args!("cannot rename: {reason}"))
}

fn check_spelling(old: &str, new: &str) -> Result<(), FailureReport> {
    let parsed = parse(&if is_operator(new) { format!("def ({new}) = 0") } else { format!("def {new} = 0") });
    let is_declared = parsed.errors.is_empty() && parsed.items.items.values().map(|item| &item.name).eq([new]);
    if !is_declared || matches!(new, "" | "&&" | "||") {
        Err(refusal(format_args!("`{new}` is not a valid name")))
    } else if is_operator(old) != is_operator(new) {
        Err(refusal("an operator must stay an operator, and a word a word"))
    } else if precedence(old) != precedence(new) {
        Err(refusal(format_args!("`{new}` does not bind as tightly as `{old}`")))
    } else if new.starts_with('_') && !old.starts_with('_') {
        Err(refusal("a name that starts with an underscore may not be used"))
    } else {
        Ok(())
    }
}

/// Neither a package nor the prelude may have to change with it.
fn check_ownership(db: &Database, project: &[File], name: &Name, names: &[Name]) -> Result<(), FailureReport> {
    let pairs = project.iter().filter(|_| names.iter().any(|it| matches!(it.symbol, Symbol::Item(_))));
    let ties = pairs.flat_map(|&file| counterparts(db, file)).map(|pair| pair.map(Symbol::Item)).collect_vec();
    let symbols = names.iter().map(|name| name.symbol).chain(reachable(&ties, name.symbol));
    let foreign = symbols
        .filter_map(Symbol::definition)
        .filter(|at| is_library(db, name.span.file, at.file) || is_installed(db, project, at.file));
    match foreign.filter_map(|at| Some(Line::of(db, at.span(db)?))).min() {
        Some(line) => Err(refusal(format_args!("`{}` is declared in a library, at {line}", name.spelling))),
        None => Ok(()),
    }
}

/// Whether a file is under a project's `lib`, and not in the package that the `futhark.pkg` beside that says is its own.
/// A folder of that name which holds the whole project is just a folder.
fn is_installed(db: &Database, project: &[File], file: File) -> bool {
    let path = file.path(db);
    path.ancestors().filter(|folder| folder.ends_with("lib")).any(|lib| {
        match db.disk.read(&lib.with_file_name("futhark.pkg")) {
            Ok(manifest) => {
                let manifest = String::from_utf8_lossy(&manifest);
                let own = manifest.lines().find_map(|line| line.strip_prefix("package "));
                own.is_none_or(|own| !path.starts_with(lib.join(own.trim())))
            }
            Err(_) => project.iter().any(|other| !other.is_prelude(db) && !other.path(db).starts_with(lib)),
        }
    })
}

/// Fails if the edits change what a name in an affected file means, or define one twice.
/// `spellings` are the old and the new.
fn try_out(
    db: &Database,
    edits: &[(File, Vec<TextEdit>)],
    affected: &[File],
    spellings: [&SmolStr; 2],
) -> Result<(), FailureReport> {
    let mut renamed = db.sibling();
    let edits: FxHashMap<_, _> = edits.iter().map(|(file, edits)| (*file, edits.as_slice())).collect();
    for &file in affected.iter().flat_map(|&file| program_files(db, file)).unique() {
        db.unwind_if_revision_cancelled();
        renamed.set_text(file.path(db), &edited(source_text(db, file), edits.get(&file).copied().unwrap_or_default()));
    }
    let new = spellings[1];
    for &file in affected {
        db.unwind_if_revision_cancelled();
        let copy = renamed.file(file.path(db));
        let after: FxHashMap<_, _> =
            meanings(&renamed, copy, spellings).map(|(at, meaning, _)| (at, meaning)).collect();
        let changed = meanings(db, file, spellings).find(|(at, meaning, _)| after.get(at) != Some(meaning));
        if let Some((.., span)) = changed {
            return Err(refusal(format_args!("`{new}` at {} would mean something else", Line::of(db, span))));
        }
        let clashes = |db, file| file_diagnostics(db, file).into_iter().filter(|it| it.code == "duplicate-name");
        if let Some(clash) = clashes(&renamed, copy).nth(clashes(db, file).count()) {
            return Err(refusal(format_args!("{}, at {}", clash.message, Line::of(&renamed, clash.at))));
        }
    }
    Ok(())
}

/// A node, in terms that a renaming leaves alone: its file, the number of its item there, and its id.
type Address = (PathBuf, Option<usize>, NodeId);

/// Each name that has one of the spellings, with the name that defines it.
fn meanings(
    db: &Database,
    file: File,
    spellings: [&SmolStr; 2],
) -> impl Iterator<Item = (Address, Option<Address>, Span)> {
    let mut numbers = FxHashMap::<File, FxHashMap<_, _>>::default();
    let mut address = move |at: Location| {
        let numbers = numbers.entry(at.file).or_insert_with(|| items(db, at.file).zip(0..).collect());
        (at.file.path(db).to_owned(), numbers.get(&at.item()).copied(), at.site.node)
    };
    let names = spellings.into_iter().flat_map(move |spelling| Name::spelt(db, file, spelling));
    names.map(move |name| (address(name.at), name.symbol.definition().map(&mut address), name.span))
}
