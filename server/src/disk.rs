//! The real file system, as a database sees it.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use lens_ide::{Database, Disk, Stamp};

pub struct FileSystem;

pub fn database() -> Database {
    Database::new(Arc::new(FileSystem))
}

pub fn is_program(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "fut")
}

impl Disk for FileSystem {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        let metadata = fs::metadata(path)?;
        Ok(Stamp { bytes: metadata.len(), modified: metadata.modified()? })
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let name =
            |it: fs::DirEntry| format!("{}{}", it.file_name().display(), if it.path().is_dir() { "/" } else { "" });
        fs::read_dir(folder).into_iter().flatten().flatten().map(name).collect()
    }
}
