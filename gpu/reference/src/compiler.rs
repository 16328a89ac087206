//! Finds the reference compiler, and runs it on a copy of a program.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::workspace::Workspace;
use crate::{Error, Sources};

const VERSION_LIMIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);
/// Ends each message of the checker, and says nothing of the program.
const PLEA: &str = "If you find this error message confusing";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiler {
    /// Absolute, since it runs in another folder.
    path: PathBuf,
}

impl Compiler {
    /// `name` is a path, or a name to look up on `PATH`. It runs nothing.
    pub fn find(name: &Path) -> Result<Compiler, Error> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let places: Vec<PathBuf> = match name.components().count() {
            // A relative folder would let a project supply the compiler.
            1 => std::env::split_paths(&search_path).filter(|it| it.is_absolute()).map(|it| it.join(name)).collect(),
            _ => Vec::from_iter(std::path::absolute(name)),
        };
        let spellings = |path: PathBuf| [path.with_added_extension(std::env::consts::EXE_EXTENSION), path];
        let path = places.into_iter().flat_map(spellings).find(|path| path.is_file());
        let missing = || format!("the reference compiler, `{}`, is not installed", name.display());
        path.map(|path| Compiler { path }).ok_or_else(|| Error::Environment(missing()))
    }

    /// As in `0.25.32`.
    pub fn version(&self) -> Result<String, Error> {
        let workspace = Workspace::new()?;
        let mut command = workspace.command(&self.path)?;
        let banner = self.finish(&workspace, command.arg("--version"), VERSION_LIMIT)?;
        let number = banner.strip_prefix("Futhark ").and_then(|rest| rest.split_whitespace().next());
        let stranger = || Error::Environment(format!("{} is not the Futhark compiler", self.path.display()));
        number.map(|number| number.trim_end_matches('.').to_owned()).ok_or_else(stranger)
    }

    /// What a subcommand, such as `check`, prints for the program.
    pub fn output(&self, arguments: &[&str], sources: &Sources, limit: Duration) -> Result<String, Error> {
        self.output_in(&Workspace::new()?, arguments, sources, limit)
    }

    /// It runs beside the root, so the positions that it gives are relative to that.
    pub(crate) fn output_in(
        &self,
        workspace: &Workspace,
        arguments: &[&str],
        sources: &Sources,
        limit: Duration,
    ) -> Result<String, Error> {
        let root = sources.copy_to(&workspace.folder.join("source"))?;
        let mut command = workspace.command(&self.path)?;
        command.args(arguments).arg("--").args(root.file_name()).current_dir(root.parent().expect("it is in a folder"));
        self.finish(workspace, &mut command, limit)
    }

    /// At the limit it leaves the process to the workspace's keeper.
    fn finish(&self, workspace: &Workspace, command: &mut Command, limit: Duration) -> Result<String, Error> {
        let output = workspace.folder.join("stdout");
        let start = Instant::now();
        let unable = |error| Error::Environment(format!("cannot run {}: {error}", self.path.display()));
        let mut child = command.stdout(File::create(&output)?).spawn().map_err(unable)?;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() > limit => {
                    _ = child.kill().and_then(|()| child.wait());
                    return Err(Error::Environment(format!("`futhark` did not finish in {} s", limit.as_secs())));
                }
                None => std::thread::sleep(POLL),
            }
        };
        match (status.success(), workspace.complaint()) {
            (true, _) => Ok(String::from_utf8_lossy(&std::fs::read(output)?).into_owned()),
            (false, complaint) if complaint.is_empty() => {
                Err(Error::Environment(format!("`futhark` ended with {status}")))
            }
            (false, complaint) => Err(classify(&complaint)),
        }
    }
}

/// Anything but a message about the program is taken to come from the C compiler or the linker.
fn classify(complaint: &str) -> Error {
    let starts = ["Error at ", "Known compiler limitation", "Internal compiler error"];
    match starts.iter().filter_map(|start| complaint.find(start)).min() {
        Some(start) => Error::Rejected(complaint[start..].split(PLEA).next().unwrap_or_default().trim().to_owned()),
        None => Error::Environment(complaint.to_owned()),
    }
}
