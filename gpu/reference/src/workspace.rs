//! A temporary folder, and the processes that work in it.
//!
//! A destructor cannot clean up after a process that is killed, and cancelling a run kills one. So the folder belongs to
//! the *keeper*: this same executable, started with [`KEEPER_FLAG`]. It leads the process group of all the others. When
//! its input ends, it stops them and removes the folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// An executable that uses this crate calls [`keep`] when this is its only argument.
pub const KEEPER_FLAG: &str = "--keeper";
/// A process that has been told to stop may still be writing to the folder.
const REMOVAL_TRIES: u32 = 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);
/// Of a process's complaints, so many bytes are kept.
const LONGEST_COMPLAINT: usize = 4000;

pub struct Workspace {
    keeper: Child,
    pub folder: PathBuf,
}

/// The keeper's whole work.
pub fn keep() -> io::Result<()> {
    let folder = tempfile::TempDir::with_prefix("futhark-lens-reference-")?;
    writeln!(io::stdout(), "{}", std::path::absolute(folder.path())?.display())?;
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    group::ask_others_to_stop();
    for _ in 0..REMOVAL_TRIES {
        if std::fs::remove_dir_all(folder.path()).is_ok() {
            break;
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
    group::kill_all();
    Ok(())
}

impl Workspace {
    pub fn new() -> io::Result<Workspace> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(KEEPER_FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        group::join(&mut command, 0);
        let mut workspace = Workspace { keeper: command.spawn()?, folder: PathBuf::new() };
        let announced = BufReader::new(workspace.keeper.stdout.take().expect("it is piped")).lines().next();
        workspace.folder = announced.unwrap_or(Err(io::Error::other("no temporary folder can be made")))?.into();
        Ok(workspace)
    }

    /// One that reads nothing, leaves its temporary files in the folder, and whose standard error is the
    /// [complaint](Self::complaint).
    pub(crate) fn command(&self, program: &Path) -> io::Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("TMPDIR", &self.folder).stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(File::create(self.folder.join("stderr"))?);
        group::join(&mut command, self.keeper.id());
        Ok(command)
    }

    /// Of the latest command.
    pub(crate) fn standard_error(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.folder.join("stderr")).unwrap_or_default()).into_owned()
    }

    /// The end of that.
    pub(crate) fn complaint(&self) -> String {
        let all = self.standard_error();
        all[all.floor_char_boundary(all.len().saturating_sub(LONGEST_COMPLAINT))..].trim().to_owned()
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.keeper.wait();
    }
}

#[cfg(unix)]
mod group {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    /// With a leader of 0, it starts a group.
    pub fn join(command: &mut Command, leader: u32) {
        command.process_group(leader as i32);
    }

    pub fn ask_others_to_stop() {
        // SAFETY: it only changes what this process does on a signal.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
        signal_own_group(libc::SIGTERM);
    }

    pub fn kill_all() {
        signal_own_group(libc::SIGKILL);
    }

    /// Does nothing unless this process leads its group.
    fn signal_own_group(signal: std::ffi::c_int) {
        // SAFETY: it touches no memory.
        unsafe { libc::killpg(std::process::id() as libc::pid_t, signal) };
    }
}

/// There are no process groups, so a server ends only once its call has.
#[cfg(windows)]
mod group {
    pub fn join(_: &mut std::process::Command, _: u32) {}
    pub fn ask_others_to_stop() {}
    pub fn kill_all() {}
}
