//! Entry points that are called for their results and not timed: those of a script, and those of a property.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use lens_ide::{Callees, Data, Database, DeviceInfo, Entry, FailureReport, Fault, Locator, Script};
use lens_ir::{Signature, Value, sharing};
use lens_runtime::Whereabouts;
use serde::{Deserialize, Serialize};

use crate::disk::FileSystem;
use crate::engine::{DeviceKind, Engine, Settings};
use crate::executable::Executable;

#[derive(Serialize, Deserialize)]
pub struct Callable<'db> {
    executable: Executable<'db>,
    locator: Locator,
    settings: Settings,
}

/// A recipe for an entry point's arguments, which needs no database.
#[derive(Serialize, Deserialize)]
pub struct Arguments<'db> {
    data: Data,
    script: Option<(Script, Vec<Callable<'db>>)>,
    /// Of the code that the script calls.
    fingerprint: u64,
}

impl<'db> Callable<'db> {
    pub fn compile(
        db: &'db Database,
        entry: &Entry,
        device: &DeviceInfo,
        settings: &Settings,
    ) -> Result<Callable<'db>, FailureReport> {
        let (executable, code) = Executable::compile(db, entry, device, settings)?;
        Ok(Callable { executable, locator: Locator::new(entry, code), settings: settings.clone() })
    }

    pub fn signature(&self) -> &Signature {
        self.executable.signature()
    }

    pub fn call(&self, engine: &mut Engine, arguments: &[Value]) -> Result<Vec<Value>, FailureReport> {
        if let Executable::Reference(program) = &self.executable {
            return Ok(engine.reference().run(program, arguments, &self.settings, |_| {})?.outcome.results);
        }
        let engine = engine.for_executable(&self.executable)?;
        let outcome = engine.run(&self.executable, arguments, &self.settings, &Whereabouts::default(), None);
        Ok(outcome.map_err(|error| self.locator.blame(error))?.results)
    }
}

impl<'db> Arguments<'db> {
    /// A script runs on the CPU, so that every device gets the same arguments. Only the interpreter runs its own.
    pub fn compile(
        db: &'db Database,
        entry: &Entry,
        data: Data,
        run: &Settings,
    ) -> Result<Arguments<'db>, FailureReport> {
        let Data::Script(text, _) = &data else { return Ok(Arguments { data, script: None, fingerprint: 0 }) };
        let kind = if run.device.kind == DeviceKind::Interpreter { DeviceKind::Interpreter } else { DeviceKind::Cpu };
        let mut settings = Settings { device: kind.into(), ..Settings::default() };
        // Thresholds and block sizes are those of the timed code, and would only have the script run again.
        settings.runtime.params = run.runtime.params.iter().filter(|(name, _)| !name.contains('#')).cloned().collect();

        let (script, entries) = Script::new(db, entry, text)?;
        let compile = |entry| Callable::compile(db, entry, &DeviceInfo::default(), &settings);
        let callables: Vec<Callable> = entries.iter().map(compile).collect::<Result<_, _>>()?;
        let code = (Vec::from_iter(callables.iter().map(|callable| &callable.executable)), &settings);
        let encoded = sharing::scope(|| postcard::to_stdvec(&code)).map_err(|error| Fault::Compiler.because(error))?;
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(encoded);
        Ok(Arguments { data, script: Some((script, callables)), fingerprint })
    }

    /// Arguments with equal keys have equal values.
    pub fn key(&self) -> (Data, u64) {
        (self.data.clone(), self.fingerprint)
    }

    pub fn values(&self, engine: &mut Engine, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
        match &self.script {
            Some((script, callables)) => script.arguments(&FileSystem, signature, &mut Calls { engine, callables }),
            None => self.data.arguments(&FileSystem, signature),
        }
    }
}

struct Calls<'a> {
    engine: &'a mut Engine,
    callables: &'a [Callable<'a>],
}

impl Callees for Calls<'_> {
    fn signature(&self, callee: usize) -> &Signature {
        self.callables[callee].signature()
    }

    fn call(&mut self, callee: usize, arguments: &[Value]) -> Result<Vec<Value>, FailureReport> {
        let failed = |failure: FailureReport| FailureReport {
            message: format!("{}\nIt happened while the input was computed.", failure.message),
            ..failure
        };
        self.callables[callee].call(self.engine, arguments).map_err(failed)
    }
}
