//! Opens the device that the user names, and runs an entry point on it.

use std::time::Instant;

use lens_ide::{Code, Database, DeviceInfo, Entry, Failure, Fault, Measurement};
use lens_ir::Value;
use lens_multicore::Cpu;
use lens_passes::Stage;
use lens_runtime::{Device, ErrorKind, Outcome, RunError};
use lens_vulkan::{Vulkan, Wanted};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    /// A real GPU, or else the CPU
    #[default]
    Auto,
    /// A Vulkan device, even a software driver if it passes the probe
    Vulkan,
    /// All cores of the CPU
    Cpu,
    /// The IR interpreter
    Interpreter,
}

/// How to compile and run an entry point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub device: DeviceChoice,
    /// What the interpreter runs, if not the first stage.
    pub stage: Option<lens_ide::Stage>,
    pub algorithms: lens_kernels::Options,
    pub runtime: lens_runtime::Options,
}

pub struct Engine {
    /// The interpreter has none.
    device: Option<Box<dyn Device>>,
    is_cpu: bool,
    /// Whether it has memory of its own.
    is_gpu: bool,
    pub info: DeviceInfo,
}

impl Settings {
    pub fn profiling(device: DeviceChoice) -> Settings {
        Settings {
            device,
            runtime: lens_runtime::Options { profile: true, ..Default::default() },
            ..Settings::default()
        }
    }
}

impl Engine {
    pub fn open(choice: DeviceChoice) -> Result<Engine, Failure> {
        match choice {
            DeviceChoice::Auto => Engine::vulkan(Wanted::Gpu).or_else(|_| Engine::open(DeviceChoice::Cpu)),
            DeviceChoice::Vulkan => Engine::vulkan(Wanted::Gpu).or_else(|_| Engine::vulkan(Wanted::Any)),
            DeviceChoice::Cpu => {
                let cpu = Cpu::open().map_err(|why| Fault::Environment.because(why))?;
                let info = DeviceInfo { name: cpu.name().into(), short_name: "CPU".into(), limits: None };
                Ok(Engine { device: Some(Box::new(cpu)), is_cpu: true, is_gpu: false, info })
            }
            DeviceChoice::Interpreter => {
                let info =
                    DeviceInfo { name: "the interpreter".into(), short_name: "interpreter".into(), limits: None };
                Ok(Engine { device: None, is_cpu: false, is_gpu: false, info })
            }
        }
    }

    fn vulkan(wanted: Wanted) -> Result<Engine, Failure> {
        let device = Vulkan::open(wanted).map_err(|why| Fault::Environment.because(why))?;
        let (name, is_gpu) = (device.name(), wanted == Wanted::Gpu);
        let short_name = if is_gpu { "GPU" } else { name.split(' ').next().unwrap_or(name) };
        let info = DeviceInfo { name: name.into(), short_name: short_name.into(), limits: Some(device.limits()) };
        Ok(Engine { device: Some(Box::new(device)), is_cpu: false, is_gpu, info })
    }

    /// The last stage of the passes that a run goes through.
    pub fn code<'db>(&self, db: &'db Database, entry: &Entry, settings: &Settings) -> Result<Code<'db>, Failure> {
        let stage = match self.device {
            Some(_) => Stage::Expand,
            None => settings.stage.map_or(Stage::Soacs, lens_ide::Stage::of_passes),
        };
        entry.on_cpu(self.is_cpu).code(db, stage)
    }

    pub fn run(
        &mut self,
        db: &Database,
        entry: &Entry,
        arguments: &[Value],
        settings: &Settings,
    ) -> Result<(Outcome, Measurement), Failure> {
        let code = self.code(db, entry, settings)?;
        let (outcome, program) = match &mut self.device {
            None => (interpret(code, arguments, &settings.runtime)?, None),
            Some(device) => {
                let program = &entry.on_cpu(self.is_cpu).kernels(db, &settings.algorithms)?.program;
                let mut options = settings.runtime.clone();
                options.memory_limit = options.memory_limit.or_else(|| (!self.is_gpu).then(share_of_memory));
                let outcome = lens_runtime::run(&mut **device, program, arguments, &options);
                let blame = |it: RunError| code.blame(it.origin, it.shortage.as_deref(), fault(it.kind).because(&it));
                (outcome.map_err(blame)?, Some(program))
            }
        };
        let measurement = Measurement::new(&self.info.name, code, program, arguments, &outcome);
        Ok((outcome, measurement))
    }
}

/// The interpreter needs no warm-up, so its first run is timed too.
pub fn interpret(code: Code, arguments: &[Value], options: &lens_runtime::Options) -> Result<Outcome, Failure> {
    let memory_limit = Some(options.memory_limit.unwrap_or_else(share_of_memory));
    let settings = lens_ir::Settings { prefer: options.prefer, params: options.params.clone(), memory_limit };
    let mut outcome = Outcome { results: Vec::new(), times: Vec::new(), profile: None };
    for _ in 0..options.runs.max(1) {
        let start = Instant::now();
        outcome.results = lens_ir::interpret(&code.compiled.program, arguments, &settings).map_err(|it| {
            let fault = if it.is_internal { Fault::Compiler } else { Fault::Program };
            code.blame(it.origin, it.shortage.as_deref(), fault.because(&it))
        })?;
        outcome.times.push(start.elapsed());
    }
    Ok(outcome)
}

/// What a program may take of the machine's own memory. The rest is for the editor, and for copies of the results.
fn share_of_memory() -> u64 {
    lens_multicore::installed_memory() / 4 * 3
}

fn fault(kind: ErrorKind) -> Fault {
    match kind {
        ErrorKind::Program => Fault::Program,
        ErrorKind::Environment => Fault::Environment,
        ErrorKind::Internal => Fault::Compiler,
    }
}
