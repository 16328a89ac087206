//! Tests of the built binary, as a shell and an editor use it. Those that need a Vulkan device have `vulkan` in their names.

mod allocations;
mod client;
mod commands;
#[cfg(target_os = "linux")]
mod comparisons;
mod debugger;
#[cfg(target_os = "linux")]
mod derivatives;
mod drivers;
mod encodings;
#[cfg(target_os = "linux")]
mod faults;
mod findings;
mod inputs;
mod language;
mod large;
mod libraries;
#[cfg(unix)]
mod manual;
mod on_vulkan;
mod profiles;
mod properties;
mod protocol;
mod random_edits;
#[cfg(target_os = "linux")]
mod reference;
mod runs;
mod spellings;
mod staleness;
mod targets;
mod test_blocks;
mod values;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A folder of files, with a space and a non-ASCII letter in its path.
struct Project {
    folder: TempDir,
    /// For every command.
    environment: Vec<(&'static str, OsString)>,
}

struct Finished {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new(main: &str) -> Project {
        let project = Project { folder: TempDir::with_prefix("på prov ").unwrap(), environment: Vec::new() };
        project.write("main.fut", main);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_futhark-lens"));
        command.current_dir(self.folder.path()).env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        // No test depends on whether the reference compiler is installed.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let others = std::env::split_paths(&path).filter(|folder| !folder.join("futhark").exists());
        command.env("PATH", std::env::join_paths(others).unwrap());
        command.envs(self.environment.clone());
        command
    }

    /// The arguments are split at spaces.
    fn run(&self, arguments: &str, input: &str) -> Finished {
        Finished::new(self.command().args(arguments.split(' ')), input)
    }

    /// As [`Project::run`], with further arguments that are not split.
    fn run_with(&self, arguments: &str, whole: &[&str]) -> Finished {
        Finished::new(self.command().args(arguments.split(' ')).args(whole), "")
    }
}

impl Finished {
    fn new(command: &mut Command, input: &str) -> Finished {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that fails early does not read its input.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Finished { status: output.status.code().expect("no signal ends it"), stdout, stderr }
    }
}

/// Fails unless the text has every one of the pieces.
#[track_caller]
fn assert_mentions(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no {piece:?} in:\n{text}");
    }
}
