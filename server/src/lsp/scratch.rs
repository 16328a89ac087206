//! A temporary folder for text that the editor is to show as a read-only document.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use lens_ide::{FailureReport, Fault};
use tempfile::TempDir;
use tower_lsp::lsp_types::Url;

/// VS Code ignores a file's permissions, so the extension's manifest marks the folder as read-only by this name.
const PREFIX: &str = "futhark-lens-read_only_";

#[derive(Default)]
pub struct Scratch {
    /// It is made when it is first needed.
    folder: Mutex<Option<TempDir>>,
    /// Those that have had a page, in that order.
    programs: Mutex<Vec<PathBuf>>,
}

impl Scratch {
    /// What the names of a program's pages start with: its own, and a number if an earlier program has that too.
    pub fn label(&self, program: &Path) -> String {
        let mut programs = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if !programs.iter().any(|known| known == program) {
            programs.push(program.to_owned());
        }
        let stem = program.file_stem().unwrap_or_default();
        let earlier = programs.iter().take_while(|&known| known != program);
        match earlier.filter(|known| known.file_stem().unwrap_or_default().eq_ignore_ascii_case(stem)).count() {
            0 => stem.display().to_string(),
            namesakes => format!("{}~{}", stem.display(), namesakes + 1),
        }
    }

    /// Replaces any earlier file of that name.
    pub fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let mut slot = self.folder.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = slot.take().map_or_else(|| TempDir::with_prefix(PREFIX), Ok)?;
        let folder = slot.insert(folder).path();
        let (draft, path) = (folder.join(".draft"), folder.join(name));
        fs::write(&draft, text)?;
        let mut permissions = fs::metadata(&draft)?.permissions();
        // Windows refuses to rename over a file that is read-only.
        if path.exists() {
            fs::set_permissions(&path, permissions.clone())?;
        }
        fs::rename(draft, &path)?;
        permissions.set_readonly(true);
        fs::set_permissions(&path, permissions)?;
        Ok(path)
    }

    /// For a text that never changes.
    pub fn write_once(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let written = self.folder().map(|folder| folder.join(name)).filter(|path| path.exists());
        written.map_or_else(|| self.write(name, text), Ok)
    }

    /// As [`Self::write`], for a page that the user has asked for.
    pub fn write_page(&self, name: &str, text: &str) -> Result<Url, FailureReport> {
        let url = self.write(name, text).map_err(|error| error.to_string()).and_then(|path| {
            Url::from_file_path(&path).map_err(|()| format!("{} is not an absolute path", path.display()))
        });
        url.map_err(|why| Fault::Environment.because(format_args!("cannot write a temporary file: {why}")))
    }

    /// Nothing, until it is made.
    pub fn folder(&self) -> Option<PathBuf> {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|folder| folder.path().to_owned())
    }

    pub fn remove(&self) {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
