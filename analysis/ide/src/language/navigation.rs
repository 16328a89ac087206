//! From a name to its definition, and to the other names that must be spelt like it.

use itertools::Itertools;
use lens_semantics::{Entity, File, Member, Referent, Span};
use lens_semantics::{counterparts, implementation, imported_file, program_files, referent_at};
use lens_syntax::{Node, NodeId, TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::name::{Name, Symbol};
use crate::Database;
use crate::place::source_text;

/// Where the name is introduced, or the file that is imported. A field or a constructor has every type that lists it.
pub fn definitions(db: &Database, file: File, offset: TextSize) -> Vec<Span> {
    let Some(name) = Name::at(db, file, offset) else { return Vec::from_iter(import_at(db, file, offset)) };
    match name.symbol.definition() {
        Some(at) => Vec::from_iter(at.span(db)),
        None => {
            let all = references(db, program_files(db, file), &name);
            all.into_iter().filter(|name| name.is_definition).map(|name| name.span).collect()
        }
    }
}

/// The definition behind a value that an ascription hides, or else those that are matched with a spec.
pub fn implementations(db: &Database, project: &[File], name: &Name) -> Vec<Span> {
    let hidden = match referent_at(db, name.at) {
        Some(Referent::Global(Member { entity: Entity::Value(value), .. })) => implementation(db, &value),
        _ => None,
    };
    let matched = || {
        let pairs = project.iter().flat_map(|&file| counterparts(db, file));
        pairs.filter(|[spec, _]| name.symbol == Symbol::Item(*spec)).map(|[_, given]| *given).unique().collect_vec()
    };
    let items = hidden.map_or_else(matched, |item| vec![item]);
    items.into_iter().filter_map(|item| item.at(NodeId::ITEM_NAME).span(db)).collect()
}

fn import_at(db: &Database, file: File, offset: TextSize) -> Option<Span> {
    let site = *file.parsed(db).source_map.sites_at(offset).first()?;
    let Node::Part(_) = site.node.unpack() else { return None };
    let written = &source_text(db, file)[file.location(site).span(db)?.range];
    let path = written.trim_start_matches("import").trim_start().strip_prefix('"')?.strip_suffix('"')?;
    let imported = imported_file(db, file, path).unwrap_or_else(|| db.file(format!("{path}.fut").as_ref()));
    imported.exists(db).then_some(Span { file: imported, range: TextRange::default() })
}

/// The names in the project that stand for the symbol of `name`, or for one that is *tied* to it: by sharing a
/// shorthand, as the two `a`s of `let a[i] = v` do, or as a spec and its definition. In order of file and position.
pub fn references(db: &Database, project: &[File], name: &Name) -> Vec<Name> {
    let spelling = &name.spelling;
    // Most names are local, and then no other item has to be searched.
    let nearby = Name::all_in(db, name.at.item()).filter(|other| other.spelling == *spelling).collect();
    let nearby = tied(nearby, Vec::new(), name.symbol);
    if nearby.iter().all(|name| matches!(name.symbol, Symbol::Local(..))) {
        return nearby;
    }
    let found = db.map_in_parallel(project, |db, &file| {
        let pairs = counterparts(db, file).iter().filter(|[spec, _]| spec.name(db) == spelling);
        (Name::spelt(db, file, spelling).collect_vec(), pairs.map(|pair| pair.map(Symbol::Item)).collect_vec())
    });
    let (names, ties): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    tied(names.concat(), ties.concat(), name.symbol)
}

/// The symbols that `start` is tied to, itself included.
pub(super) fn reachable(ties: &[[Symbol; 2]], start: Symbol) -> FxHashSet<Symbol> {
    let neighbours = ties.iter().flat_map(|&[a, b]| [(a, b), (b, a)]).into_group_map();
    let mut reached = FxHashSet::from_iter([start]);
    let mut pending = vec![start];
    while let Some(symbol) = pending.pop() {
        for &next in neighbours.get(&symbol).into_iter().flatten() {
            if reached.insert(next) {
                pending.push(next);
            }
        }
    }
    reached
}

/// Keeps one name for each range. The names of a file are adjacent.
fn tied(names: Vec<Name>, mut ties: Vec<[Symbol; 2]>, start: Symbol) -> Vec<Name> {
    let mut symbol_at = FxHashMap::default();
    for name in names.iter().filter(|name| name.symbol.definition().is_some()) {
        if let Some(twin) = symbol_at.insert(name.span, name.symbol) {
            ties.push([twin, name.symbol]);
        }
    }
    let symbols = reachable(&ties, start);
    let by_file = names.into_iter().filter(|name| symbols.contains(&name.symbol)).chunk_by(|name| name.span.file);
    let sorted = by_file
        .into_iter()
        .flat_map(|(_, names)| names.sorted_by_key(|name| (name.span.range.start(), !name.is_definition)));
    sorted.dedup_by(|a, b| a.span == b.span).collect()
}
