//! Opens the device that the user names, and runs compiled code on it.

mod choice;

use std::num::NonZeroUsize;
use std::time::Instant;

use lens_ide::{Database, DeviceInfo, FailureReport, Fault};
use lens_ir::{Program, Value};
use lens_multicore::Cpu;
use lens_runtime::profile::{Ceilings, Observer, Stage};
use lens_runtime::{Device, Limits, Outcome, Run, RunError, Whereabouts};
use lens_semantics::{Db, File};
use lens_vulkan::{NoDevice, Vulkan, Wanted};
use serde::{Deserialize, Serialize};

pub use self::choice::{DeviceChoice, DeviceKind};
use crate::ceilings;
use crate::executable::Executable;
use crate::reference::Reference;

/// How to compile and run an entry point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub device: DeviceChoice,
    /// What the interpreter runs, if not the first stage.
    pub stage: Option<lens_ide::Stage>,
    /// Whether the interpreter runs it, whatever the device, and stops at a promise that it breaks.
    pub is_checked: bool,
    /// How many processes divide a GPU's memory between them, if more than this one.
    pub gpu_sharers: Option<NonZeroUsize>,
    pub algorithms: lens_kernels::Options,
    pub runtime: lens_runtime::Options,
    /// If it is to be profiled, the last stage of that.
    pub profile_until: Option<Stage>,
    pub tuning: Tuning,
}

/// Which file beside a program sets its parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tuning {
    #[default]
    Usual,
    /// The one whose name has this after the program's.
    Extension(String),
    Ignored,
}

#[derive(Default)]
pub struct Engine {
    /// The interpreter and the reference compiler have none.
    device: Option<Box<dyn Device>>,
    reference: Option<Reference>,
    is_cpu: bool,
    /// The CPU, once an entry point has needed something that the GPU lacks.
    fallback: Option<Box<Engine>>,
    /// Once they have been asked for.
    ceilings: Option<Option<Ceilings>>,
    pub info: DeviceInfo,
}

impl Settings {
    pub fn profiling(device: DeviceChoice) -> Settings {
        Settings { device, profile_until: Some(Stage::Counting), ..Settings::default() }
    }

    /// The program's tuning file sets the parameters that these leave alone.
    pub fn tuned(&self, db: &Database, program: File) -> Settings {
        let tuned = match &self.tuning {
            Tuning::Usual => lens_ide::tuning_file(db, program),
            Tuning::Extension(extension) => {
                let text = db.read_file(&program.path(db).with_added_extension(extension));
                lens_ide::read_tuning(&text.unwrap_or_default())
            }
            Tuning::Ignored => Vec::new(),
        };
        let mut settings = self.clone();
        settings.runtime.params.splice(..0, tuned);
        settings
    }
}

impl Engine {
    pub fn open(choice: &DeviceChoice) -> Result<Engine, FailureReport> {
        let is_auto = choice.kind == DeviceKind::Auto;
        let wanted = match (choice.kind, &choice.gpu) {
            (DeviceKind::Cpu, _) => return Engine::cpu(),
            (DeviceKind::Interpreter, _) => return Ok(Engine::interpreter()),
            (DeviceKind::Reference(backend), gpu) => {
                let reference = Reference::open(choice.futhark(), backend, gpu.as_deref())?;
                return Ok(Engine { info: reference.info(), reference: Some(reference), ..Engine::default() });
            }
            (_, Some(name)) => Wanted::Named(name),
            (DeviceKind::Auto, None) => Wanted::Gpu,
            (DeviceKind::Vulkan, None) => Wanted::Any,
        };
        match Vulkan::open(wanted) {
            Ok(device) => Ok(Engine::vulkan(device, is_auto)),
            Err(NoDevice(why)) if wanted == Wanted::Gpu => {
                let mut cpu = Engine::cpu()?;
                cpu.info.why_not_gpu = Some(format!("there is no usable GPU: {why}"));
                Ok(cpu)
            }
            Err(why) => Err(Fault::Environment.because(why)),
        }
    }

    fn cpu() -> Result<Engine, FailureReport> {
        let cpu = Cpu::open().map_err(|why| Fault::Environment.because(why))?;
        let info = DeviceInfo { name: cpu.name().into(), short_name: "CPU".into(), ..Default::default() };
        Ok(Engine { device: Some(Box::new(cpu)), is_cpu: true, info, ..Engine::default() })
    }

    fn interpreter() -> Engine {
        let info =
            DeviceInfo { name: "the interpreter".into(), short_name: "interpreter".into(), ..Default::default() };
        Engine { info, ..Engine::default() }
    }

    fn vulkan(device: Vulkan, may_fall_back: bool) -> Engine {
        let (name, is_gpu) = (device.name(), device.is_gpu());
        let info = DeviceInfo {
            name: name.into(),
            short_name: if is_gpu { "GPU" } else { name.split(' ').next().unwrap_or(name) }.into(),
            limits: Some(device.limits()),
            is_gpu,
            why_not_gpu: None,
            falls_back_without: if may_fall_back { device.lacks().clone() } else { Default::default() },
        };
        Engine { device: Some(Box::new(device)), info, ..Engine::default() }
    }

    /// This engine, or the CPU if the code is for that.
    pub fn for_executable(&mut self, executable: &Executable) -> Result<&mut Engine, FailureReport> {
        match executable {
            Executable::Cpu { why_not_gpu, .. } if !self.is_cpu => {
                let mut cpu = self.fallback.take().map_or_else(|| Engine::cpu().map(Box::new), Ok)?;
                cpu.info.why_not_gpu.clone_from(why_not_gpu);
                Ok(self.fallback.insert(cpu))
            }
            Executable::Gpu(_) if self.info.limits.is_none() => {
                Err(Fault::Environment.because("the GPU that the program was compiled for is gone"))
            }
            _ => Ok(self),
        }
    }

    /// What runs an [`Executable::Reference`].
    pub fn reference(&mut self) -> &mut Reference {
        self.reference.as_mut().expect("the sources are sent only to the reference compiler")
    }

    /// Measures them, unless that has been done before. The interpreter has none.
    pub fn ceilings(&mut self, before_measuring: impl FnOnce()) -> Option<Ceilings> {
        let device = self.device.as_deref_mut()?;
        *self.ceilings.get_or_insert_with(|| ceilings::of(device, before_measuring))
    }

    fn device(&mut self) -> &mut dyn Device {
        self.device.as_deref_mut().expect("kernels are compiled only for a device")
    }

    /// Those of the settings, with a limit on memory.
    fn options(&mut self, settings: &Settings) -> lens_runtime::Options {
        let mut options = settings.runtime.clone();
        options.memory_limit.get_or_insert_with(|| match self.info.is_gpu {
            true => self.device().limits().memory_bytes / settings.gpu_sharers.map_or(1, NonZeroUsize::get) as u64,
            false => share_of_memory(),
        });
        options
    }

    /// This is the engine [for the executable](Engine::for_executable). With an observer, it takes a profile.
    pub fn run(
        &mut self,
        executable: &Executable,
        arguments: &[Value],
        settings: &Settings,
        whereabouts: &Whereabouts,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Outcome, RunError> {
        let program = match executable {
            Executable::Interpreted(program) => return interpret(program, arguments, &settings.runtime),
            Executable::Checked(program, promises) => {
                return interpret_with(program, Some(promises.clone()), arguments, &settings.runtime);
            }
            Executable::Gpu(program) | Executable::Cpu { program, .. } => program,
            Executable::Reference(_) => unreachable!("it is for `Engine::reference` to run"),
        };
        // SAFETY: the compiler made the program for this device. For `#[unsafe]` code, this process does nothing else.
        self.with_run(program, arguments, settings, whereabouts, |run| unsafe {
            match observer {
                Some(observer) => run.profile(observer),
                None => run.execute(),
            }
        })
    }

    /// Sets up a run on this engine's device, and leaves it to `start` how to make it.
    pub fn with_run<T>(
        &mut self,
        program: &lens_kernels::host::Program,
        arguments: &[Value],
        settings: &Settings,
        whereabouts: &Whereabouts,
        start: impl FnOnce(Run) -> T,
    ) -> T {
        let options = self.options(settings);
        let loop_compiler = Some(lens_multicore::compile_loop as _);
        start(Run { device: self.device(), program, arguments, options: &options, whereabouts, loop_compiler })
    }
}

/// The interpreter needs no warm-up, so its first run is timed too.
pub fn interpret(program: &Program, arguments: &[Value], options: &lens_runtime::Options) -> Result<Outcome, RunError> {
    interpret_with(program, None, arguments, options)
}

fn interpret_with(
    program: &Program,
    promises: Option<lens_ir::Promises>,
    arguments: &[Value],
    options: &lens_runtime::Options,
) -> Result<Outcome, RunError> {
    let settings = lens_ir::Settings { promises, ..interpreter_settings(options) };
    let mut outcome = Outcome { results: Vec::new(), times: Vec::new(), profile: None };
    for _ in 0..options.runs.max(1) {
        let start = Instant::now();
        outcome.results = lens_ir::interpret(program, arguments, &settings)?;
        outcome.times.push(start.elapsed());
    }
    Ok(outcome)
}

pub fn interpreter_settings(options: &lens_runtime::Options) -> lens_ir::Settings {
    lens_ir::Settings {
        promises: None,
        prefer: options.prefer,
        params: options.params.clone(),
        memory_limit: Some(options.memory_limit.unwrap_or_else(share_of_memory)),
        limits: Some(Limits::TYPICAL_GPU.of_grids()),
    }
}

/// What a program may take of the machine's own memory. The rest is for the editor, and for copies of the results.
fn share_of_memory() -> u64 {
    lens_multicore::installed_memory() / 4 * 3
}

#[cfg(test)]
mod tests;
