//! Answers a question about the values of a run, on the device that the run had.

use lens_ide::values::{Inspector, Observation, Question, Runner};
use lens_ide::{Database, Entry, FailureReport};
use lens_ir::Value;
use lens_kernels::host::Program;
use lens_runtime::{Run, RunError, Whereabouts};

use crate::engine::{self, DeviceChoice, DeviceKind, Engine, Settings};
use crate::executable::Executable;

struct OnDevice<'a> {
    engine: &'a mut Engine,
    settings: &'a Settings,
}

impl Settings {
    /// The reference compiler's code cannot be watched, so our CPU device stands in for it.
    pub fn for_inspection(&self) -> Settings {
        let is_reference = self.device.kind.backend().is_some();
        let device: DeviceChoice = if is_reference { DeviceKind::Cpu.into() } else { self.device.clone() };
        let runtime = lens_runtime::Options { runs: 0, profile: false, ..self.runtime.clone() };
        Settings { device, runtime, stage: None, profile_until: None, ..self.clone() }
    }
}

/// The settings are [for this](Settings::for_inspection), and the engine is theirs.
pub fn answer(
    db: &Database,
    entry: &Entry,
    engine: &mut Engine,
    settings: &Settings,
    arguments: &mut Vec<Value>,
    question: &Question,
) -> Result<Observation, FailureReport> {
    let (executable, _) = Executable::compile(db, entry, &engine.info, settings)?;
    let target = executable.target();
    let engine = engine.for_executable(&executable)?;
    let mut device = OnDevice { engine, settings };
    let mut inspector = Inspector {
        db,
        entry: &entry.on(target.unwrap_or_default()),
        arguments,
        runner: target.map(|_| &mut device as &mut dyn Runner),
        algorithms: &settings.algorithms,
        settings: &engine::interpreter_settings(&settings.runtime),
    };
    inspector.answer(question)
}

impl OnDevice<'_> {
    fn prepared<T>(&mut self, program: &Program, arguments: &[Value], start: impl FnOnce(Run) -> T) -> T {
        self.engine.with_run(program, arguments, self.settings, &Whereabouts::default(), start)
    }
}

impl Runner for OnDevice<'_> {
    fn run(&mut self, program: &Program, arguments: &[Value]) -> Result<Vec<Value>, RunError> {
        // SAFETY: as in `Engine::run`.
        self.prepared(program, arguments, |run| Ok(unsafe { run.execute() }?.results))
    }

    fn log(&mut self, program: &Program, arguments: &[Value]) -> Result<(Vec<u8>, Option<RunError>), RunError> {
        // SAFETY: as in `Engine::run`.
        self.prepared(program, arguments, |run| unsafe { run.log() })
    }
}
