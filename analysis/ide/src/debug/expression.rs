//! Conditions and watch expressions.
//!
//! One becomes an entry point after the declaration that the frame is in. Its parameters are the variables that it mentions,
//! with the sizes that they have now.

use std::path::PathBuf;

use itertools::Itertools;
use lens_ir::{Program, Settings};
use lens_passes::Stage;
use lens_semantics::{File, file_diagnostics};
use lens_syntax::{NodeId, TextSize};
use rustc_hash::FxHashMap;

use super::{Debuggee, Held, StackFrame};
use crate::place::source_text;
use crate::{Database, Entry, FailureReport, Fault};

const ENTRY: &str = "watched_expression";
/// An array whose size changes at each hit would otherwise add a program each time.
const MOST_PROGRAMS: usize = 256;

pub struct Evaluator<'a> {
    debuggee: &'a Debuggee<'a>,
    /// The program's texts, with the latest expression.
    db: Database,
    /// By the file, the offset and the text of their entry points.
    programs: FxHashMap<(PathBuf, TextSize, String), Result<Program, FailureReport>>,
    /// Where the declaration around each site ends.
    ends: FxHashMap<u32, (File, TextSize)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(debuggee: &'a Debuggee<'a>) -> Evaluator<'a> {
        Evaluator { debuggee, db: debuggee.db.sibling(), programs: FxHashMap::default(), ends: FxHashMap::default() }
    }

    pub fn evaluate(&mut self, frame: StackFrame, expression: &str) -> Result<Held, FailureReport> {
        let debuggee = self.debuggee;
        let words = expression.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '\'').collect_vec();
        let (mut parameters, mut arguments) = (String::new(), Vec::new());
        for variable in debuggee.variables(frame).filter(|variable| words.contains(&variable.name.as_str())) {
            let consumed = || Fault::Program.because(format_args!("`{}` has been consumed", variable.name));
            let held = debuggee.read(frame, &variable).ok_or_else(consumed)?;
            if expression.trim() == variable.name.as_str() {
                return Ok(held);
            }
            parameters += &format!(" ({}: {})", variable.name, held.value().type_name());
            arguments.extend(held.flat);
        }
        let program = self.program(frame, format!("\nentry {ENTRY}{parameters} = {expression}\n"))?;
        if program.signature.inputs.len() != arguments.len() {
            return Err(FailureReport::lacks_arguments());
        }
        let flat =
            lens_ir::interpret(program, &arguments, &Settings::default()).map_err(|it| Fault::Program.because(it))?;
        Ok(Held { ty: program.signature.result.clone(), flat })
    }

    fn program(&mut self, frame: StackFrame, definition: String) -> Result<&Program, FailureReport> {
        let Evaluator { debuggee, db, programs, ends } = self;
        let (file, end) = *ends.entry(frame.site).or_insert_with(|| end_of_declaration(debuggee, frame));
        if programs.len() == MOST_PROGRAMS {
            programs.clear();
        }
        let key = (file.path(debuggee.db).to_owned(), end, definition);
        let compiled = programs.entry(key).or_insert_with_key(|(path, _, definition)| {
            db.load(&debuggee.db.texts(debuggee.entry.file));
            let (before, after) = source_text(debuggee.db, file).split_at(end.into());
            db.set_text(path, &[before, definition, after].concat());
            let file = db.file(path);
            if let Some(error) = file_diagnostics(db, file).iter().find(|it| it.is_error()) {
                return Err(Fault::Program.because(&error.message));
            }
            Ok(Entry::named(db, file, ENTRY)?.code(db, Stage::Ad)?.compiled.program.clone())
        });
        compiled.as_ref().map_err(FailureReport::clone)
    }
}

fn end_of_declaration(debuggee: &Debuggee, frame: StackFrame) -> (File, TextSize) {
    let db = debuggee.db;
    let at = debuggee.watched.sites[frame.site as usize].at;
    let file = at.file;
    let inner = at.span(db).map(|span| span.range).unwrap_or_default();
    let items = file.parsed(db).source_map.items().iter().filter_map(|&item| file.item(item).at(NodeId::ITEM).span(db));
    let ends = items.filter(|item| item.range.contains_range(inner)).map(|item| item.range.end());
    (file, ends.max().unwrap_or(TextSize::of(source_text(db, file))))
}
