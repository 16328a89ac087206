//! What to debug: an entry point and its input.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use lens_ide::debug::Debuggee;
use lens_ide::{Database, Entry, FailureReport, Fault, Input, program_diagnostics};
use lens_ir::Value;
use serde::Deserialize;

use crate::engine::{self, Engine, Settings};
use crate::{callable, disk, excerpt};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    program: PathBuf,
    entry: Option<String>,
    /// Counted from 1.
    case: Option<NonZeroUsize>,
    arguments: Option<String>,
    /// As the language server has it.
    input: Option<Input>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    no_debug: bool,
}

pub struct Launch<'db> {
    pub debuggee: Debuggee<'db>,
    pub arguments: Vec<Value>,
    pub settings: lens_ir::Settings,
    pub stops_on_entry: bool,
    pub never_stops: bool,
}

impl<'db> Launch<'db> {
    pub fn new(db: &'db Database, arguments: Arguments) -> Result<Launch<'db>, String> {
        Launch::prepare(db, arguments).map_err(|failure| excerpt::plain_failure(db, &failure))
    }

    fn prepare(db: &'db Database, given: Arguments) -> Result<Launch<'db>, FailureReport> {
        let file = disk::open(db, &std::path::absolute(&given.program).unwrap_or(given.program))?;
        if let Some(error) = program_diagnostics(db, file).iter().find(|it| it.is_error()) {
            return Err(FailureReport {
                trace: vec![lens_ide::Place::new(db, error.at)],
                ..Fault::Program.because(&error.message)
            });
        }
        let entry = match (given.entry.filter(|name| !name.is_empty()), &Entry::all(db, file)[..]) {
            (None, [only]) => only.clone(),
            (name, _) => Entry::named(db, file, name.as_deref().unwrap_or("main"))?,
        };
        let typed = given.arguments.filter(|text| !text.is_empty()).map(Input::Arguments);
        let input = given.input.or(typed).or(given.case.map(|case| Input::Case(case.get() - 1)));
        let no_input =
            || Fault::Environment.because(format_args!("`{}` has no test case: give `arguments`", entry.name));
        let case = input.or_else(|| entry.default_input(db)).ok_or_else(no_input)?.case(db, &entry)?;
        let settings = Settings::default().tuned(db, file);
        let arguments = callable::Arguments::compile(db, &entry, case.arguments, &settings)?;
        Ok(Launch {
            arguments: arguments.values(&mut Engine::default(), entry.signature(db)?)?,
            settings: engine::interpreter_settings(&settings.runtime),
            debuggee: Debuggee::new(db, entry)?,
            stops_on_entry: given.stop_on_entry,
            never_stops: given.no_debug,
        })
    }
}
