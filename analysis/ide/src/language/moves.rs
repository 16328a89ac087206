//! Keeps imports right when files and folders move.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_semantics::{File, Span, imported_file, imports};
use lens_syntax::{TextRange, TextSize};

use crate::place::source_text;
use crate::{Database, TextEdit};

/// Each move is the old and the new path of a file or a folder. The edits are for the files where they are now.
pub fn edits_for_moves(db: &Database, project: &[File], moves: &[(PathBuf, PathBuf)]) -> Vec<(File, Vec<TextEdit>)> {
    let moved = |path: &Path| {
        let found = moves.iter().find_map(|(old, new)| Some(new.iter().chain(path.strip_prefix(old).ok()?).collect()));
        found.unwrap_or_else(|| path.to_owned())
    };
    let of_file = |&file: &File| {
        let edits = imports(db, file).into_iter().filter_map(|(at, written)| {
            let target = imported_file(db, file, &written).filter(|target| target.exists(db))?.path(db);
            let new = import_path(&moved(file.path(db)), &moved(target))?;
            let has_changed = import_path(file.path(db), target).as_ref() != Some(&new);
            has_changed.then_some(TextEdit::replace(inside_quotes(db, at.span(db)?)?, new))
        });
        let edits = edits.sorted_by_key(|edit| edit.range.start()).collect_vec();
        (!edits.is_empty()).then_some((file, edits))
    };
    project.iter().filter_map(of_file).collect()
}

/// How the importer names the target, unless that is no program.
fn import_path(importer: &Path, target: &Path) -> Option<String> {
    let folder = importer.parent()?;
    let shared = folder.iter().zip(target).take_while(|(a, b)| a == b).count();
    let down = target.iter().skip(shared).map(|name| name.to_string_lossy());
    let path = folder.iter().skip(shared).map(|_| "..".into()).chain(down).join("/");
    Some(path.strip_suffix(".fut")?.replace('\\', "\\\\").replace('"', "\\\""))
}

fn inside_quotes(db: &Database, import: Span) -> Option<TextRange> {
    let path = source_text(db, import.file)[import.range].split_once('"')?.1.strip_suffix('"')?;
    let end = import.range.end() - TextSize::of('"');
    Some(TextRange::new(end - TextSize::of(path), end))
}
