//! What a worker process and its parent say to each other.
//!
//! A message is its length, and then its postcard encoding.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use lens_ide::language::Evaluation;
use lens_ide::values::Observation;
use lens_ide::{DeviceInfo, Expectation, FailureReport, Holdup, Input, Locator, Trial};
use lens_ir::sharing;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Inquiry, Results};
use crate::callable::Arguments;
use crate::engine::{DeviceChoice, Settings};
use crate::executable::Executable;
use crate::property::{Counterexample, Property};

const LENGTH_BYTES: usize = size_of::<u64>();
/// Encoding polls once in so many bytes.
const POLLED_BYTES: usize = 4096;

/// All that the worker needs for one run, apart from data files. It holds source text only for the reference compiler.
#[derive(Serialize, Deserialize)]
pub(super) struct CompiledJob<'db> {
    pub executable: Executable<'db>,
    pub locator: Locator,
    /// What the interpreter runs to check an `auto output`.
    pub oracle: Option<Cow<'db, lens_ir::Program>>,
    pub input: Input,
    pub arguments: Arguments<'db>,
    pub expectation: Expectation,
    pub results: Results,
    pub settings: Settings,
}

/// A message that is ready to be written, and borrows nothing.
pub struct Encoded(pub(super) Vec<u8>);

#[derive(Serialize, Deserialize)]
pub enum Progress {
    Running,
    /// All that is known of the run so far, which stands if the worker gets no further. It may come any number of times.
    Measured {
        trial: Box<Trial>,
        /// What the worker does next, as in "checking against the interpreter".
        next: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request<'db> {
    Open(DeviceChoice),
    Run(Box<CompiledJob<'db>>),
    Evaluate(Evaluation),
    Refute(Box<Property<'db>>),
    Inquire(Box<Inquiry>),
    /// Asks where the run in progress is, and does not wait for it to end.
    Locate,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Opened(Result<DeviceInfo, FailureReport>),
    Progress(Progress),
    Done(Box<Trial>),
    Evaluated(Result<String, FailureReport>),
    /// The smallest so far, which stands if the worker gets no further.
    Found(Counterexample),
    /// The search for a counterexample has ended.
    Searched(Result<(), FailureReport>),
    Located(Option<Holdup>),
    Observed(Box<Result<Observation, FailureReport>>),
}

struct PolledBuffer<'a> {
    bytes: Vec<u8>,
    poll: &'a dyn Fn(),
}

impl Write for PolledBuffer<'_> {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if self.bytes.len() % POLLED_BYTES + more.len() >= POLLED_BYTES {
            (self.poll)();
        }
        self.bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `poll` may unwind.
pub(super) fn encode(message: &impl Serialize, poll: &dyn Fn()) -> io::Result<Encoded> {
    let buffer = PolledBuffer { bytes: vec![0; LENGTH_BYTES], poll };
    let mut bytes = sharing::scope(|| postcard::to_io(message, buffer)).map_err(io::Error::other)?.bytes;
    let length = (bytes.len() - LENGTH_BYTES) as u64;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(Encoded(bytes))
}

impl Encoded {
    pub(super) fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        output.write_all(&self.0)?;
        output.flush()
    }
}

/// The messages up to the end of the input, or to the first that cannot be read.
pub(super) fn read_all<T: DeserializeOwned>(mut input: impl Read) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let (mut length, mut body) = ([0; LENGTH_BYTES], Vec::new());
        input.read_exact(&mut length).ok()?;
        input.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut body).ok()?;
        sharing::scope(|| postcard::from_bytes(&body)).ok()
    })
}
