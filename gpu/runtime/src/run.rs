//! A whole run: arguments in, the globals, the entry point as often as the options ask, and results out.

use std::time::{Duration, Instant};

use lens_ir::{Origin, Scalar, Value, Version};
use lens_kernels::host::Program;
use serde::{Deserialize, Serialize};

use crate::execute::{Machine, Routines};
use crate::memory::BlockId;
use crate::native::LoopCompiler;
use crate::profile::Recording;
use crate::{Device, Profile, RunError, Whereabouts};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// The code version to take wherever it exists and fits.
    pub prefer: Option<Version>,
    /// Values of parameters, by name. The last one for a name counts, and a name that the program lacks is ignored.
    pub params: Vec<(String, i64)>,
    /// How many timed runs follow the first, which warms the device up.
    pub runs: usize,
    /// Whether one more run follows those, in which every kernel and allocation is recorded.
    pub profile: bool,
    /// The bytes that the program may hold at once, if fewer than the device has.
    pub memory_limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub results: Vec<Value>,
    /// Of each timed run, from resident arguments to finished results.
    pub times: Vec<Duration>,
    pub profile: Option<Profile>,
}

/// It fails if the arguments do not have the types of the program's signature.
pub struct Run<'a> {
    pub device: &'a mut dyn Device,
    pub program: &'a Program,
    pub arguments: &'a [Value],
    pub options: &'a Options,
    /// Kept up to date, for another thread to read.
    pub whereabouts: &'a Whereabouts,
    /// Without one, all of the host's code is interpreted.
    pub loop_compiler: Option<LoopCompiler>,
}

impl<'a> Run<'a> {
    /// # Safety
    ///
    /// The program is well formed, as [`lens_kernels::generate`] makes it for this kind of device, and its kernels stay
    /// inside their blocks. Those of a Futhark program that says `#[unsafe]` need not, so whoever runs one stakes the
    /// process on it.
    pub unsafe fn execute(self) -> Result<Outcome, RunError> {
        let (routines, options) = (Routines::new(self.program), self.options);
        let mut entry = self.warm_up(&routines)?;
        let times = (0..options.runs).map(|_| entry.call_again()).collect::<Result<_, _>>()?;
        let profile = options.profile.then(|| entry.record()).transpose()?.map(|recording| recording.profile);
        Ok(Outcome { results: entry.results()?, times, profile })
    }

    /// Runs a program once, for what it [logs](lens_ir::Log) in its last argument. That is kept even if a check fails.
    ///
    /// # Safety
    ///
    /// As for [`Run::execute`].
    pub unsafe fn log(self) -> Result<(Vec<u8>, Option<RunError>), RunError> {
        let (routines, bytes) = (Routines::new(self.program), self.arguments.last().map_or(0, |log| log.bytes.len()));
        let mut entry = self.load(&routines)?;
        let failure = entry.call().err();
        let log = BlockId(*entry.args.last().expect("the log is an argument"));
        Ok((entry.machine.memory.download(log, bytes as u64)?, failure))
    }

    pub(crate) fn warm_up<'r>(self, routines: &'r Routines<'r>) -> Result<Entry<'r>, RunError>
    where
        'a: 'r,
    {
        let mut entry = self.load(routines)?;
        entry.call()?;
        entry.machine.loop_compiler = None;
        Ok(entry)
    }

    fn load<'r>(self, routines: &'r Routines<'r>) -> Result<Entry<'r>, RunError>
    where
        'a: 'r,
    {
        self.whereabouts.begin(self.device.monitor());
        let mut machine = Machine::new(self.device, self.program, routines, self.options, self.whereabouts)?;
        machine.loop_compiler = self.loop_compiler;
        machine.memory.limit_to(self.options.memory_limit.unwrap_or(u64::MAX));
        Entry::new(machine, self.program, self.arguments)
    }
}

/// An entry point whose arguments are on the device.
pub(crate) struct Entry<'a> {
    pub machine: Machine<'a>,
    pub program: &'a Program,
    args: Vec<u64>,
    /// The arguments that a call may overwrite.
    consumed: Vec<(BlockId, &'a Value)>,
    /// Of the latest call.
    results: Vec<u64>,
}

impl<'a> Entry<'a> {
    fn new(mut machine: Machine<'a>, program: &'a Program, arguments: &'a [Value]) -> Result<Entry<'a>, RunError> {
        let ports = program.signature.inputs.iter().map(|port| (port.prim, port.rank));
        if !ports.eq(arguments.iter().map(|value| (value.prim, value.shape.len()))) {
            let name = &program.signature.name;
            return Err(RunError::program(
                Origin::NONE,
                format!("the arguments do not have the types that `{name}` takes"),
            ));
        }
        if !arguments.iter().all(has_all_elements) {
            return Err(RunError::internal(Origin::NONE, "an argument has fewer elements than its shape says"));
        }
        let (mut args, mut consumed) = (Vec::new(), Vec::new());
        for (value, &is_consumed) in arguments.iter().zip(&program.consumes) {
            if value.shape.is_empty() {
                args.push(value.get(0).bits());
            } else {
                let block = machine.memory.upload(&value.bytes)?;
                args.extend(value.shape.iter().chain([&block.0]));
                consumed.extend(is_consumed.then_some((block, value)));
            }
        }
        machine.compute_globals()?;
        Ok(Entry { machine, program, args, consumed, results: Vec::new() })
    }

    fn call(&mut self) -> Result<Duration, RunError> {
        let start = Instant::now();
        self.results = self.machine.call(self.program.entry, &self.args)?;
        Ok(start.elapsed())
    }

    pub fn call_again(&mut self) -> Result<Duration, RunError> {
        self.reset()?;
        self.call()
    }

    /// Undoes the latest call.
    fn reset(&mut self) -> Result<(), RunError> {
        self.machine.discard(self.program.entry, &std::mem::take(&mut self.results));
        for &(block, value) in &self.consumed {
            self.machine.memory.overwrite(block, &value.bytes)?;
        }
        self.machine.memory.wait()
    }

    pub fn record(&mut self) -> Result<Recording, RunError> {
        self.reset()?;
        self.machine.memory.start_recording();
        let wall = self.call()?;
        Ok(self.machine.memory.stop_recording(wall, self.machine.tuning.used()))
    }

    pub fn results(&mut self) -> Result<Vec<Value>, RunError> {
        let mut words = self.results.iter().copied();
        let outputs = self.program.signature.outputs.iter().map(|port| {
            let shape: Vec<u64> = words.by_ref().take(port.rank).collect();
            let word = words.next().expect("the entry point returns what its signature says");
            if shape.is_empty() {
                return Ok(Scalar::from_bits(port.prim, word).into());
            }
            let length = shape.iter().fold(port.prim.bytes() as u64, |bytes, &size| bytes.saturating_mul(size));
            Ok(Value { prim: port.prim, shape, bytes: self.machine.memory.download(BlockId(word), length)? })
        });
        outputs.collect()
    }
}

/// Kernels trust an array's sizes.
fn has_all_elements(value: &Value) -> bool {
    let needed = value.shape.iter().fold(value.prim.bytes() as u64, |bytes, &size| bytes.saturating_mul(size));
    needed <= value.bytes.len() as u64
}
