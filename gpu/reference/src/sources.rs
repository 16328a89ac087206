//! The text of a program, which may be on no disk.

use std::io;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    pub root: PathBuf,
    /// The root and all that it imports, apart from the prelude.
    pub files: Vec<(PathBuf, String)>,
}

impl Sources {
    /// Writes the files inside a folder, in the places that they have relative to each other. Gives the root's.
    pub(crate) fn copy_to(&self, folder: &Path) -> io::Result<PathBuf> {
        let paths: Vec<_> = self.files.iter().map(|(path, _)| names(path)).try_collect()?;
        let mut root = names(&self.root)?;
        let is_shared =
            |depth: usize| paths.iter().all(|path| depth + 1 < path.len() && path.get(depth) == root.get(depth));
        let shared = (0..root.len().saturating_sub(1)).take_while(|&depth| is_shared(depth)).count();
        let inside = |path: &[PathBuf]| folder.join(PathBuf::from_iter(&path[shared..]));

        let mut paths = paths.into_iter().map(|path| (path == root, inside(&path))).collect_vec();
        // An editor's untitled document has no extension, which the compiler insists on.
        if let Some(name) = root.last_mut() {
            name.set_extension("fut");
        }
        for ((is_root, path), (_, text)) in paths.iter_mut().zip(&self.files) {
            if *is_root {
                *path = inside(&root);
            }
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(path, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))?;
        }
        Ok(inside(&root))
    }
}

/// The names on the way from the file system's root. None is `..`, so they cannot lead out of a folder.
fn names(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::Normal(name) => names.push(name.into()),
            Component::ParentDir => drop(names.pop()),
            Component::CurDir | Component::RootDir | Component::Prefix(_) => {}
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_imports_from_above_inside_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let files = [("src/main.fut", "\u{feff}a\r\nb"), ("src/../../common/x.fut", "x"), ("src/lib/y.fut", "y")];
        let files = files.map(|(path, text)| (Path::new("/home/project").join(path), text.to_owned()));
        let sources = Sources { root: files[0].0.clone(), files: files.into() };
        let root = sources.copy_to(folder.path()).unwrap();
        assert_eq!(root, folder.path().join("project/src/main.fut"));
        let read = |path: &str| std::fs::read_to_string(folder.path().join(path)).unwrap();
        assert_eq!(["project/src/main.fut", "common/x.fut", "project/src/lib/y.fut"].map(read), ["a\nb", "x", "y"]);
    }
}
