//! What a worker process and its parent say to each other.
//!
//! A message is its length, and then its postcard encoding.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use lens_ide::language::Evaluation;
use lens_ide::{Database, DeviceInfo, Entry, Failure, Input, Place, Texts, Trial};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{DeviceChoice, Settings};

/// One run of an entry point.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub texts: Texts,
    pub root: PathBuf,
    pub entry: String,
    /// Where a crash or a time limit is reported.
    pub trace: Vec<Place>,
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
        Job {
            texts,
            root,
            entry: entry.name.to_string(),
            trace: entry.trace(db),
            input,
            settings,
            consults_interpreter: true,
        }
    }
}

pub(super) fn write(output: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    output.write_all(&[&(body.len() as u64).to_le_bytes()[..], &body].concat())?;
    output.flush()
}

/// The messages up to the end of the input, or to the first that cannot be read.
pub(super) fn read_all<T: DeserializeOwned>(mut input: impl Read) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (mut length, mut body) = ([0; 8], Vec::new());
        input.read_exact(&mut length).ok()?;
        input.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut body).ok()?;
        postcard::from_bytes(&body).ok()
    })
}
