//! The real file system, as a database sees it.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use lens_ide::{Database, Disk, FailureReport, Stamp};
use lens_semantics::File;

pub struct FileSystem;

pub fn database() -> Database {
    Database::new(Arc::new(FileSystem))
}

/// Fails with the reason why the file cannot be read.
pub fn open(db: &Database, path: &Path) -> Result<File, FailureReport> {
    let file = db.file(path);
    match file.text(db) {
        Some(_) => Ok(file),
        None => {
            let error = fs::read(path).err().unwrap_or(io::ErrorKind::NotFound.into());
            Err(lens_ide::unreadable(path, &error))
        }
    }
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
