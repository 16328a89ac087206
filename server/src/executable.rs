//! Compiles an entry point for a device, of which only the description is needed.

use std::borrow::Cow;

use lens_ide::{Code, Database, DeviceInfo, Entry, FailureReport, SourceTable, Target};
use lens_ir::Signature;
use lens_kernels::host;
use lens_passes::Stage;
use serde::{Deserialize, Serialize};

use crate::engine::{DeviceKind, Settings};
use crate::reference;

/// What an [`Engine`](crate::engine::Engine) runs. It borrows from a database, or has come from another process.
#[derive(Serialize, Deserialize)]
pub enum Executable<'db> {
    Gpu(Cow<'db, host::Program>),
    Cpu {
        program: Cow<'db, host::Program>,
        /// See [`DeviceInfo::why_not_gpu`].
        why_not_gpu: Option<String>,
    },
    Interpreted(Cow<'db, lens_ir::Program>),
    /// For a checked run.
    Checked(Cow<'db, lens_ir::Program>, lens_ir::Promises),
    /// Only the reference compiler is sent the source.
    Reference(reference::Program),
}

impl<'db> Executable<'db> {
    /// It is for the CPU if `auto` has to take that for the entry point. Its origins are those of the code beside it.
    pub fn compile(
        db: &'db Database,
        entry: &Entry,
        device: &DeviceInfo,
        settings: &Settings,
    ) -> Result<(Executable<'db>, Code<'db>), FailureReport> {
        if settings.is_checked {
            let code = entry.lowered(db)?;
            let promises = code.compiled.promises().cloned().unwrap_or_default();
            return Ok((Executable::Checked(Cow::Borrowed(&code.compiled.program), promises), code));
        }
        if settings.device.kind == DeviceKind::Interpreter {
            let code = entry.code(db, settings.stage.map_or(Stage::Ad, lens_ide::Stage::of_passes).max(Stage::Ad))?;
            return Ok((Executable::Interpreted(Cow::Borrowed(&code.compiled.program)), code));
        }
        if let Some(backend) = settings.device.kind.backend() {
            let table = SourceTable::new(db, entry);
            let signature = entry.signature(db)?.clone();
            let target = if backend.is_for_gpu() { Target::Gpu } else { Target::Cpu };
            let program = reference::Program { table, signature, target };
            return Ok((Executable::Reference(program), entry.code(db, Stage::Fuse)?));
        }
        let why_not_gpu = device.why_not_for(db, entry, &settings.algorithms).or_else(|| device.why_not_gpu.clone());
        let entry = entry.on(if device.limits.is_none() || why_not_gpu.is_some() { Target::Cpu } else { Target::Gpu });
        let program = Cow::Borrowed(&entry.kernels(db, &settings.algorithms)?.program);
        let executable = match entry.target() {
            Target::Gpu => Executable::Gpu(program),
            Target::Cpu => Executable::Cpu { program, why_not_gpu },
        };
        Ok((executable, entry.code(db, Stage::Expand)?))
    }

    pub fn target(&self) -> Option<Target> {
        match self {
            Executable::Gpu(_) => Some(Target::Gpu),
            Executable::Cpu { .. } => Some(Target::Cpu),
            Executable::Reference(program) => Some(program.target),
            Executable::Interpreted(_) | Executable::Checked(..) => None,
        }
    }

    pub fn host_program(&self) -> Option<&host::Program> {
        match self {
            Executable::Gpu(program) | Executable::Cpu { program, .. } => Some(program),
            Executable::Interpreted(_) | Executable::Checked(..) | Executable::Reference(_) => None,
        }
    }

    pub fn signature(&self) -> &Signature {
        match self {
            Executable::Gpu(program) | Executable::Cpu { program, .. } => &program.signature,
            Executable::Interpreted(program) | Executable::Checked(program, _) => &program.signature,
            Executable::Reference(program) => &program.signature,
        }
    }
}
