//! The names that comments use: entry points in test blocks, and anything in an evaluation comment.

use itertools::Itertools;
use lens_semantics::{Diagnostic, Entity, File, ItemRef, Member, Module, Namespace, Span};
use lens_semantics::{entry_points, lookup, module_member};
use lens_syntax::{Expr, NodeId, Pat, SmolStr, TextRange, TextSize, parse};

use super::evaluation::prompts;
use super::name::items;
use super::text::{is_name_part, lines};
use crate::place::source_text;
use crate::{Database, test_spec};

/// Where the comments of `file` name one of the items, which are all called `spelling`. In order of position.
pub(super) fn ranges_naming(db: &Database, file: File, spelling: &str, named: &[ItemRef]) -> Vec<TextRange> {
    let text = source_text(db, file);
    let is_entry = entry_points(db, file).iter().any(|(_, def)| named.contains(&def.item));
    let mut found = if is_entry { tested_names(db, file) } else { Vec::new() };
    for prompt in prompts(db, file).into_iter().filter(|it| !binds(&it.expression, spelling)) {
        for path in paths(text, prompt.range) {
            let is_named =
                |at: &usize| declaration(db, file, text, &path[..=*at]).is_some_and(|it| named.contains(&it));
            found.extend((0..path.len()).filter(|&at| &text[path[at]] == spelling).filter(is_named).map(|at| path[at]));
        }
    }
    found.into_iter().filter(|&range| &text[range] == spelling).sorted_by_key(|range| range.start()).collect()
}

/// Warnings for the test blocks that are for no entry point, and so would fail under `test` and have no lens.
pub fn missing_entry_points(db: &Database, file: File) -> Vec<Diagnostic<Span>> {
    let (text, spec) = (source_text(db, file), test_spec(db, file));
    let exists = |name: &str| entry_points(db, file).iter().any(|(entry, _)| entry == name);
    let named = tested_names(db, file).into_iter().map(|range| (range, &text[range]));
    let is_implicit = |entry: &str| !spec.entries.iter().any(|named| named == entry);
    let implicit = spec.cases.iter().find(|case| is_implicit(&case.entry)).map(|case| (case.range, &*case.entry));
    let missing = named.chain(implicit).filter(|(_, name)| spec.compile_error.is_none() && !exists(name));
    let warning = |(range, name)| {
        let message = format!("this test block is for `{name}`, but the file has no such entry point");
        Diagnostic::warning("test-block", Span { file, range }, message)
    };
    missing.map(warning).collect()
}

/// Those on the `entry:` and `property:` lines of test blocks.
fn tested_names(db: &Database, file: File) -> Vec<TextRange> {
    let (text, spec) = (source_text(db, file), test_spec(db, file));
    let lists = lines(text).filter_map(|(range, line)| {
        let directive = line.strip_prefix("--")?.trim_start();
        let names = directive.strip_prefix("entry:").or(directive.strip_prefix("property:"))?;
        Some(TextRange::new(range.end() - TextSize::of(names), range.end()))
    });
    let names = lists.flat_map(|list| paths(text, list)).flatten();
    names.filter(|&range| spec.entries.iter().chain(&spec.properties).any(|name| *name == text[range])).collect()
}

/// The segments of each `a.b.c` in a piece of code, but for strings, constructors and the fields of other expressions.
fn paths(text: &str, code: TextRange) -> Vec<Vec<TextRange>> {
    let is_path_part = |it| is_name_part(it) || matches!(it, '.' | '#');
    let mut paths = Vec::new();
    let mut start = code.start();
    let mut is_quoted = false;
    for piece in text[code].split_inclusive(|it| !is_path_part(it)) {
        if !is_quoted {
            paths.extend(paths_in_word(piece.trim_end_matches(|it| !is_path_part(it)), start));
        }
        is_quoted ^= piece.ends_with('"');
        start += TextSize::of(piece);
    }
    paths
}

/// Two or three dots make a range, with a path on either side.
fn paths_in_word(word: &str, start: TextSize) -> Vec<Vec<TextRange>> {
    let mut paths = Vec::new();
    for (range, part) in split_with_ranges(word, start, "..") {
        let path = if range.start() == start { part } else { part.trim_start_matches('.') };
        if path.starts_with(char::is_alphabetic) {
            let segments = split_with_ranges(path, range.end() - TextSize::of(path), ".");
            paths.push(segments.into_iter().map(|(range, _)| range).collect());
        }
    }
    paths
}

/// The parts of a text that lies at `start`, each with its range.
fn split_with_ranges<'t>(text: &'t str, mut start: TextSize, separator: &str) -> Vec<(TextRange, &'t str)> {
    let mut parts = Vec::new();
    for part in text.split(separator) {
        parts.push((TextRange::at(start, TextSize::of(part)), part));
        start += TextSize::of(part) + TextSize::of(separator);
    }
    parts
}

/// Whether the expression has a variable or a field of its own with that name.
fn binds(expression: &str, name: &str) -> bool {
    parse(&format!("def it = {expression}")).bodies.values().any(|body| {
        let is_variable = |pat: &Pat| matches!(*pat, Pat::Name(it) if body[it] == name);
        let has_field =
            |expr: &Expr| matches!(expr, Expr::Record(fields) if fields.iter().any(|it| body[it.0] == name));
        body.pats.values().any(is_variable) || body.exprs.values().any(has_field)
    })
}

/// What a path in an evaluation comment names. It sees all that the modules around it and the file declare.
fn declaration(db: &Database, file: File, text: &str, path: &[TextRange]) -> Option<ItemRef> {
    let tree = file.items(db);
    let first = SmolStr::from(&text[path[0]]);
    let is_around = |&item: &ItemRef| item.at(NodeId::ITEM).span(db).is_some_and(|it| it.range.contains_range(path[0]));
    let modules = items(db, file).filter(is_around).map(|item| Some(item.item)).collect_vec();
    let in_block = |&parent: &Option<_>| {
        let siblings = items(db, file).filter(|item| tree[item.item].parent == parent).collect_vec();
        let last = *siblings.last()?;
        // A lookup does not see the item that it starts from.
        if *last.name(db) == first && path.len() == 1 {
            return Some(Member { entity: Entity::Error, declaration: Some(last) });
        }
        let exported = || module_member(db, Module::of_file(db, file), Namespace::Term, first.clone());
        parent.is_none().then(exported).flatten().or(lookup(db, last, Namespace::Term, first.clone())).cloned()
    };
    let start = modules.iter().rev().chain([&None]).find_map(in_block)?;
    let member = path[1..].iter().try_fold(start, |member, &segment| {
        let Entity::Module(module) = member.entity else { return None };
        module_member(db, module, Namespace::Term, text[segment].into()).cloned()
    });
    member?.declaration
}
