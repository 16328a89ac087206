//! A back end of the reference compiler, as an [`Engine`](crate::engine::Engine) runs it.

use std::path::Path;
use std::time::Duration;

use lens_ide::{DeviceInfo, FailureReport, Fault, Measurement, ReferenceRun, SourceTable, Target};
use lens_ir::{Signature, Value};
use lens_reference::{Backend, Build, Compiler, Error, Report, Sources};
use lens_runtime::Outcome;
use lens_runtime::profile::{Stage, timed_runs};
use serde::{Deserialize, Serialize};

use crate::engine::Settings;

/// Its name, unless the user gives another.
pub const FUTHARK: &str = "futhark";
/// For a compilation that no run waits for.
pub const COMPILING_LIMIT: Duration = Duration::from_secs(300);
/// A comparison goes back and forth between two programs, and keeps the first while it tries the next.
const KEPT_BUILDS: usize = 3;

/// What there is to build and call.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub table: SourceTable,
    pub signature: Signature,
    pub target: Target,
}

pub struct Reference {
    compiler: Compiler,
    version: String,
    backend: Backend,
    gpu: Option<String>,
    /// The latest first. Each serves all inputs and entry points.
    built: Vec<(Sources, Build)>,
}

/// All that is known of a run so far.
pub struct Watched {
    pub outcome: Outcome,
    pub report: Option<Report>,
    /// The parameters that the build has.
    pub params: Vec<String>,
    device: String,
    run: ReferenceRun,
    fingerprint: u64,
}

/// How far a run has come.
pub enum Step<'a> {
    Built,
    /// A profile goes on from here.
    Measured(&'a Watched),
}

/// The compiler and its version.
pub fn find(futhark: &Path) -> Result<(Compiler, String), FailureReport> {
    let found = Compiler::find(futhark).and_then(|compiler| Ok((compiler.clone(), compiler.version()?)));
    found.map_err(|error| Fault::Environment.because(error))
}

/// Why it cannot compile the program for a GPU, which is where its limits are. Nothing if it can, or does not tell.
pub fn rejection(futhark: &Path, table: &SourceTable) -> Option<FailureReport> {
    let compiler = Compiler::find(futhark).ok()?;
    let error = compiler.output(&["dev", "-w", "--gpu-mem"], &table.sources, COMPILING_LIMIT).err()?;
    let Error::Rejected(_) = error else { return None };
    Some(table.blame(error, &compiler.version().ok()?))
}

impl Reference {
    /// Whether the back end works is not known until it has built something. A GPU's number is that of Vulkan, and
    /// means nothing here.
    pub fn open(futhark: &Path, backend: Backend, gpu: Option<&str>) -> Result<Reference, FailureReport> {
        let (compiler, version) = find(futhark)?;
        let gpu = gpu.filter(|gpu| gpu.parse::<usize>().is_err()).map(str::to_owned);
        Ok(Reference { compiler, version, backend, gpu, built: Vec::new() })
    }

    pub fn info(&self) -> DeviceInfo {
        let Reference { version, backend, .. } = self;
        let (name, short_name) = (format!("futhark {version} {backend}"), format!("futhark {backend}"));
        DeviceInfo { name, short_name, ..DeviceInfo::default() }
    }

    pub fn run(
        &mut self,
        program: &Program,
        arguments: &[Value],
        settings: &Settings,
        observe: impl FnMut(Step),
    ) -> Result<Watched, FailureReport> {
        self.watch(program, arguments, settings, observe).map_err(|error| program.table.blame(error, &self.version))
    }

    fn watch(
        &mut self,
        Program { table, signature, .. }: &Program,
        arguments: &[Value],
        Settings { runtime, profile_until, .. }: &Settings,
        mut observe: impl FnMut(Step),
    ) -> Result<Watched, Error> {
        let info = self.info();
        let entry = signature.name.as_str();
        let build = self.build(&table.sources, entry)?;
        observe(Step::Built);
        let mut session = build.session(entry, arguments, &runtime.params)?;
        session.call()?;
        let times = match profile_until {
            Some(_) => timed_runs(|| session.call())?,
            None => (0..runtime.runs).map(|_| session.call()).collect::<Result<_, _>>()?,
        };
        let results = session.results()?;
        if !signature.result.fits(&results) {
            return Err(Error::Unsupported(format!("the reference compiler's results are not a {}", signature.result)));
        }
        let mut watched = Watched {
            outcome: Outcome { results, times, profile: None },
            report: None,
            params: build.params.clone(),
            device: device_name(&info, build),
            run: ReferenceRun { name: info.short_name, is_on_gpu: build.is_on_gpu() },
            fingerprint: build.fingerprint_with(&runtime.params),
        };
        if profile_until.is_some() || runtime.profile {
            observe(Step::Measured(&watched));
            watched.report = Some(session.report()?);
        }
        drop(session);
        if *profile_until == Some(Stage::Counting) {
            observe(Step::Measured(&watched));
            let held = build.held(entry, &runtime.params)?;
            watched.report = watched.report.map(|report| Report { held, ..report });
        }
        Ok(watched)
    }

    fn build(&mut self, sources: &Sources, entry: &str) -> Result<&Build, Error> {
        let build = match self.built.iter().position(|(built, _)| built == sources) {
            Some(position) => self.built.remove(position).1,
            None => self.compiler.build(self.backend, sources, entry, self.gpu.as_deref())?,
        };
        self.built.insert(0, (sources.clone(), build));
        self.built.truncate(KEPT_BUILDS);
        Ok(&self.built[0].1)
    }
}

/// Completes "on".
fn device_name(info: &DeviceInfo, build: &Build) -> String {
    match &build.device {
        Some(device) if build.is_on_gpu() => format!("{device}, with {}", info.name),
        Some(device) => format!("{device} (a software driver), with {}", info.name),
        None if build.backend.is_for_gpu() => format!("an unnamed device, with {}", info.name),
        None => format!("the CPU, with {}", info.name),
    }
}

impl Watched {
    /// Adds to the measurement of its outcome what only the reference compiler knows.
    pub fn complete(&self, table: &SourceTable, measured: Measurement) -> Measurement {
        let device = self.device.clone();
        let reference = Some(self.run.clone());
        let fingerprint = Some(self.fingerprint);
        let mut measured = Measurement { device, reference, fingerprint, ..measured };
        if let Some(report) = &self.report {
            table.add_report(&mut measured, report);
        }
        measured
    }
}
