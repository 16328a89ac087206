//! Which file an `import` names, and which imports form a cycle.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use lens_syntax::{ModExprKind, SmolStr};

use crate::modules::outline;
use crate::{Db, File, Location, prelude};

pub(crate) enum Import {
    File(File),
    /// Any part of the prelude stands for all of it.
    Prelude,
    Missing(PathBuf),
    /// The files from the imported one back to the importer.
    Cycle(Vec<File>),
}

pub(crate) fn resolve_import(db: &dyn Db, importer: File, path: &str) -> Import {
    let Some(file) = imported_file(db, importer, path) else { return Import::Prelude };
    if !file.exists(db) {
        return Import::Missing(file.path(db).to_owned());
    }
    if !is_acyclic(db, file)
        && let Some(route) = route(db, file, importer)
    {
        return Import::Cycle(route);
    }
    Import::File(file)
}

/// The file that `import "path"` in `importer` names, unless that is the prelude.
pub fn imported_file(db: &dyn Db, importer: File, path: &str) -> Option<File> {
    let folder = importer.path(db).parent().unwrap_or(Path::new(""));
    (!Path::new(path).starts_with(prelude::FOLDER)).then(|| File::at(db, &folder.join(format!("{path}.fut"))))
}

/// Each `import` in the file, with its path as written.
pub fn imports(db: &dyn Db, file: File) -> Vec<(Location, SmolStr)> {
    let found = outline(db, file).module_exprs(file.items(db)).filter_map(|expr| match &expr.kind {
        ModExprKind::Import(path) => Some((file.location(expr.site), path.clone())),
        _ => None,
    });
    found.collect()
}

/// The existing files that `file` imports directly, in order.
#[salsa::tracked(returns(deref))]
pub fn direct_imports(db: &dyn Db, file: File) -> Vec<File> {
    let imported = imports(db, file).into_iter().filter_map(|(_, path)| imported_file(db, file, &path));
    let imported = imported.filter(|file| file.exists(db));
    file.host(db).into_iter().chain(imported).collect::<IndexSet<_>>().into_iter().collect()
}

/// `root` and all that it imports, directly or not. A file comes after its imports, except in a cycle.
#[salsa::tracked(returns(deref))]
pub fn program_files(db: &dyn Db, root: File) -> Vec<File> {
    let (mut seen, mut order) = (IndexSet::from([root]), Vec::new());
    let mut path = vec![(root, direct_imports(db, root).iter())];
    while let Some((file, rest)) = path.last_mut() {
        match rest.find(|&&import| seen.insert(import)) {
            Some(&import) => path.push((import, direct_imports(db, import).iter())),
            None => {
                order.push(*file);
                path.pop();
            }
        }
    }
    order
}

/// Whether no cycle can be reached from `file`. It spares a sound project a search for each of its imports.
#[salsa::tracked(returns(copy), cycle_result = |_, _, _| false)]
fn is_acyclic(db: &dyn Db, file: File) -> bool {
    crate::with_stack(|| direct_imports(db, file).iter().all(|&import| is_acyclic(db, import)))
}

/// A shortest chain of imports from one file to another, both included.
fn route(db: &dyn Db, from: File, to: File) -> Option<Vec<File>> {
    let mut reached_from = IndexMap::from([(from, None)]);
    let mut next = 0;
    while !reached_from.contains_key(&to) {
        let (&file, _) = reached_from.get_index(next)?;
        for &import in direct_imports(db, file) {
            reached_from.entry(import).or_insert(Some(file));
        }
        next += 1;
    }
    let mut route: Vec<_> = std::iter::successors(Some(to), |file| reached_from[file]).collect();
    route.reverse();
    Some(route)
}
