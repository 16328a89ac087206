//! Completion. The text before the cursor tells what kind of thing is wanted, since half-typed code may parse as
//! anything; the tree around it then tells what is in scope.

mod labels;
mod rank;
mod scope;
mod words;

use std::path::Path;

use itertools::Itertools;
use lens_semantics::{File, prelude_files};
use lens_syntax::{SmolStr, TextRange, TextSize};

use self::scope::{Candidate, Scope};
use super::text::{after, before, is_name_part, is_operator, line_before};
use super::{Description, Kind};
use crate::edit::edited;
use crate::place::source_text;
use crate::{Database, TextEdit};

/// Only so many are described, which is what takes time.
const MAX_COMPLETIONS: usize = 250;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completions {
    /// The half-typed word, which a completion replaces.
    pub range: TextRange,
    /// The likeliest come first.
    pub items: Vec<Completion>,
    /// Whether typing more may bring up others.
    pub is_incomplete: bool,
    /// Whether they are names, as opposed to paths or attributes.
    pub is_code: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub label: SmolStr,
    pub description: Description,
}

/// What the cursor is inside of, going by its line.
enum Context<'a> {
    Code,
    /// With what there is of the path.
    Import(&'a str),
    /// With what there is between the brackets.
    Attribute(&'a str),
    /// A comment or a string.
    Prose,
}

pub fn completions(db: &Database, file: File, offset: TextSize) -> Completions {
    let text = source_text(db, file);
    let line = line_before(text, offset);
    let context = Context::of(line);
    let typed = match context {
        Context::Import(path) => path.rsplit('/').next(),
        _ => line.rsplit(|character| !is_name_part(character)).next(),
    };
    let typed = typed.unwrap_or_default();
    let range = TextRange::new(offset - TextSize::of(typed), offset);
    let copy = matches!(context, Context::Code).then(|| with_word_as_name(db, file, range)).flatten();
    let (db, file) = copy.as_ref().map_or((db, file), |copy| (copy, copy.file(file.path(db))));
    let candidates = match context {
        Context::Code => {
            let candidates = in_code(text, range, Scope::at(db, file, range).as_ref()).into_iter();
            candidates.chain(words::keyword(typed)).collect()
        }
        Context::Import(path) => imports(db, file, &path[..path.len() - typed.len()]),
        Context::Attribute(so_far) => words::attributes(so_far),
        Context::Prose => Vec::new(),
    };
    let ranked = rank::ranked(candidates, typed, before(text, range.start()));
    let is_incomplete = ranked.len() > MAX_COMPLETIONS;
    let items = ranked.into_iter().take(MAX_COMPLETIONS).filter_map(|(label, candidate)| {
        let description = match candidate {
            Candidate::Described(description) => description,
            Candidate::Named(item, referent) => Description::of_referent(db, item, &label, &referent)?,
        };
        Some(Completion { label, description })
    });
    Completions { range, items: items.collect(), is_incomplete, is_code: matches!(context, Context::Code) }
}

/// The parser takes the `in` of `input` for a keyword, and cannot read a name after a backtick that is not closed.
/// Gives a copy of the program in which the word is a name, at the same place, unless it is one already.
fn with_word_as_name(db: &Database, file: File, word: TextRange) -> Option<Database> {
    let text = source_text(db, file);
    let line = line_before(text, word.start());
    let tick = line.rfind('`').filter(|_| line.matches('`').count() % 2 == 1);
    let edits = match tick.map(|tick| word.start() - TextSize::of(&line[tick..])) {
        Some(tick) => {
            let closing = after(text, word.end()).starts_with('`').then_some(word.end());
            let blank = |at| TextEdit::replace(TextRange::at(at, TextSize::of('`')), " ");
            std::iter::once(tick).chain(closing).map(blank).collect()
        }
        None => {
            let whole = after(text, word.start()).split(|it| !is_name_part(it)).next()?;
            words::keyword(whole)?;
            vec![TextEdit::replace(TextRange::at(word.start(), TextSize::of('_')), "_")]
        }
    };
    let mut copy = db.copy_of_program(file);
    copy.set_text(file.path(db), &edited(text, &edits));
    Some(copy)
}

fn in_code(text: &str, word: TextRange, scope: Option<&Scope>) -> Vec<(SmolStr, Candidate)> {
    let preceding = before(text, word.start());
    let starts_line = line_before(text, word.start()).trim().is_empty();
    let declarations = || if starts_line { words::keywords(words::DECLARATIONS) } else { Vec::new() };
    let Some(scope) = scope else { return declarations() };
    let mut candidates = if preceding.ends_with('#') {
        scope.constructors()
    } else if preceding.ends_with('.') && !preceding.ends_with("..") {
        scope.members()
    } else if after(text, word.start()).starts_with(|it: char| it.is_ascii_digit()) && !word.is_empty() {
        Vec::new()
    } else {
        scope.unqualified().into_iter().chain(declarations()).collect()
    };
    candidates.retain(|(label, _)| !is_operator(label) && !label.starts_with('_'));
    candidates
}

/// The programs and folders in a folder that is named as an import would.
fn imports(db: &Database, file: File, folder: &str) -> Vec<(SmolStr, Candidate)> {
    let entries = match folder {
        "/" => vec!["prelude/".to_owned()],
        "/prelude/" => {
            prelude_files(db).filter_map(|it| Some(it.path(db).file_name()?.display().to_string())).collect()
        }
        _ => db.disk.list(&file.path(db).parent().unwrap_or(Path::new("")).join(folder)),
    };
    let is_itself = |entry: &str| folder.is_empty() && file.path(db).ends_with(entry);
    let candidate = |entry: String| {
        let (label, kind) = match entry.strip_suffix(".fut") {
            _ if entry.starts_with('.') || is_itself(&entry) => return None,
            Some(stem) => (stem, Kind::File),
            None => (entry.ends_with('/').then_some(&*entry)?, Kind::Folder),
        };
        Some((label.into(), Candidate::Described(Description::new(kind, ""))))
    };
    entries.into_iter().sorted().filter_map(candidate).collect()
}

impl Context<'_> {
    fn of(line: &str) -> Context<'_> {
        let (mut quote, mut is_escaped) = (None, false);
        for (at, character) in line.char_indices() {
            match (quote, character) {
                (None, '-') if line[at..].starts_with("--") => return Context::Prose,
                // In `'"'`, it is a character and opens no string.
                (None, '"') if !line[at..].starts_with("\"'") || !line[..at].ends_with('\'') => quote = Some(at),
                (Some(_), '"') if !is_escaped => quote = None,
                _ => {}
            }
            is_escaped = character == '\\' && !is_escaped;
        }
        match (quote, line.rsplit_once("#[")) {
            (Some(at), _) if line[..at].trim_end().ends_with("import") => Context::Import(&line[at + 1..]),
            (Some(_), _) => Context::Prose,
            (None, Some((_, so_far))) if !so_far.contains(']') => Context::Attribute(so_far),
            (None, _) => Context::Code,
        }
    }
}
