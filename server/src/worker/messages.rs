//! What a worker process and its parent say to each other.
//!
//! A message is a zero byte, its length, and its postcard encoding. A driver or a validation layer may print on the
//! worker's standard output too. Such text has no zero byte, and is passed on to standard error.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use lens_ide::language::Evaluation;
use lens_ide::{Database, DeviceInfo, Entry, Failure, Input, Texts, Trial};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{DeviceChoice, Settings};

/// One run of an entry point.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub texts: Texts,
    pub root: PathBuf,
    pub entry: String,
    pub input: Input,
    pub settings: Settings,
    /// Whether to check an `auto output`, which can take the interpreter far longer than the run.
    pub consults_interpreter: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Progress {
    Compiling,
    Running,
    /// The run is measured, and the interpreter is finding out what it should have given.
    Checking(Box<Trial>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Open(DeviceChoice),
    Run(Box<Job>),
    Evaluate(Evaluation),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Opened(Result<DeviceInfo, Failure>),
    Progress(Progress),
    Done(Box<Trial>),
    Evaluated(Result<String, Failure>),
}

impl Job {
    /// The program's tuning file sets the parameters that `settings` leaves alone.
    pub fn new(db: &Database, entry: &Entry, input: Input, mut settings: Settings) -> Job {
        settings.runtime.params.splice(..0, lens_ide::tuning_file(db, entry.file));
        let (texts, root) = (db.texts(entry.file), entry.file.path(db).to_owned());
        Job { texts, root, entry: entry.name.to_string(), input, settings, consults_interpreter: true }
    }
}

pub(super) fn write(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    output.write_all(&[&[0], &(body.len() as u64).to_le_bytes()[..], &body].concat())?;
    output.flush()
}

/// The messages up to the end of the input, or to the first that cannot be read.
pub(super) fn read_all<T: DeserializeOwned>(mut input: impl BufRead) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (mut stray, mut length, mut body) = (Vec::new(), [0; 8], Vec::new());
        input.read_until(0, &mut stray).ok()?;
        _ = io::stderr().write_all(stray.strip_suffix(&[0]).unwrap_or(&stray));
        input.read_exact(&mut length).ok()?;
        input.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut body).ok()?;
        postcard::from_bytes(&body).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_may_print_between_messages() {
        let mut stream = Vec::new();
        for message in ["first", "with a \0 in it"] {
            stream.extend(b"a word from the driver\n");
            write(&mut stream, &message).unwrap();
        }
        assert_eq!(read_all::<String>(&stream[..]).collect::<Vec<_>>(), ["first", "with a \0 in it"]);
    }
}
