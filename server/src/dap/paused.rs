//! The stack and the variables of a paused program.

use std::rc::Rc;

use itertools::Itertools;
use lens_ide::Database;
use lens_ide::debug::{Debuggee, Evaluator, Held, StackFrame};
use lens_ir::{Pause, SourceValue};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Answer, Request, Wire};

/// Of an array, on its own line.
const SHOWN_ELEMENTS: usize = 16;
/// For an editor that asks for all rows of an array at once.
const MOST_ROWS: usize = 1000;

pub struct Paused<'a> {
    db: &'a Database,
    wire: &'a Wire,
    debuggee: &'a Debuggee<'a>,
    pause: Pause<'a>,
    /// A frame's id is its position.
    frames: Vec<StackFrame<'a>>,
    /// What the editor may unfold. A reference is a position plus one.
    folded: Vec<Folded>,
}

#[derive(Clone)]
enum Folded {
    Variables(usize),
    Iterations,
    /// With the number of the part to take at each level.
    Value(Rc<Held>, Vec<usize>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    frame_id: Option<usize>,
    #[serde(default, alias = "startFrame")]
    start: usize,
    /// None or 0 means all.
    #[serde(alias = "levels")]
    count: Option<usize>,
    #[serde(default)]
    variables_reference: usize,
    filter: Option<String>,
    #[serde(default)]
    expression: String,
}

impl<'a> Paused<'a> {
    pub fn new(db: &'a Database, wire: &'a Wire, debuggee: &'a Debuggee<'a>, pause: Pause<'a>) -> Paused<'a> {
        Paused { db, wire, debuggee, pause, frames: debuggee.stack(pause).collect(), folded: Vec::new() }
    }

    /// Nothing for a request that is not about the pause.
    pub fn answer(&mut self, request: &Request, evaluator: &mut Evaluator) -> Option<Answer> {
        let arguments = request.arguments::<Arguments>();
        Some(match request.command.as_str() {
            "stackTrace" => arguments.map(|it| self.stack_trace(&it)),
            "scopes" => arguments.map(|it| self.scopes(&it)),
            "variables" => arguments.and_then(|it| self.variables(&it)),
            "evaluate" => arguments.and_then(|it| self.evaluate(&it, evaluator)),
            _ => return None,
        })
    }

    fn stack_trace(&self, arguments: &Arguments) -> Value {
        let describe = |(id, &frame): (usize, &StackFrame)| {
            let mut fields = self.wire.place(self.db, self.debuggee.span(frame)?);
            (fields["id"], fields["name"]) = (id.into(), self.debuggee.name(frame).into());
            Some(fields)
        };
        let wanted = self.frames.iter().enumerate().skip(arguments.start).take(arguments.limit());
        json!({ "stackFrames": wanted.filter_map(describe).collect_vec(), "totalFrames": self.frames.len() })
    }

    fn scopes(&mut self, arguments: &Arguments) -> Value {
        let is_in_loop = !self.pause.iterations.is_empty();
        let mut scope =
            |name, folded| json!({ "name": name, "variablesReference": self.fold(folded), "expensive": false });
        let mut scopes = vec![scope("Variables", Folded::Variables(arguments.frame_id.unwrap_or(0)))];
        if is_in_loop {
            scopes.push(scope("Iterations", Folded::Iterations));
        }
        json!({ "scopes": scopes })
    }

    fn variables(&mut self, arguments: &Arguments) -> Answer {
        let folded = arguments.variables_reference.checked_sub(1).and_then(|position| self.folded.get(position));
        let variables = match folded.ok_or("That value is gone.")?.clone() {
            Folded::Variables(frame) => self.locals(self.frame(frame)?),
            Folded::Iterations => {
                let index = |level: lens_ide::values::Level| {
                    let value =
                        level.count.map_or(level.index.to_string(), |count| format!("{} (0..<{count})", level.index));
                    json!({ "name": level.name.replace('`', ""), "value": value, "variablesReference": 0 })
                };
                self.debuggee.levels(self.pause).into_iter().map(index).collect()
            }
            Folded::Value(held, path) => {
                let value = follow(&held, &path);
                let is_wanted =
                    arguments.filter.as_deref().is_none_or(|filter| (filter == "indexed") == value.length().is_some());
                let numbers = (arguments.start..).take(if is_wanted { arguments.limit() } else { 0 });
                let names = numbers.map_while(|number| Some((number, part(value, number)?.0))).collect_vec();
                names
                    .into_iter()
                    .map(|(number, name)| self.describe(&name, held.clone(), [&path[..], &[number]].concat()))
                    .collect()
            }
        };
        Ok(json!({ "variables": variables }))
    }

    fn locals(&mut self, frame: StackFrame) -> Vec<Value> {
        let debuggee = self.debuggee;
        let describe = |variable: lens_ide::debug::Variable| match debuggee.read(frame, &variable) {
            Some(held) => self.describe(variable.name, Rc::new(held), Vec::new()),
            None => {
                json!({ "name": variable.name, "value": "(consumed)", "type": variable.ty.to_string(), "variablesReference": 0 })
            }
        };
        debuggee.variables(frame).map(describe).collect()
    }

    fn evaluate(&mut self, arguments: &Arguments, evaluator: &mut Evaluator) -> Answer {
        let held = evaluator.evaluate(self.frame(arguments.frame_id.unwrap_or(0))?, &arguments.expression);
        let mut fields = self.describe("", Rc::new(held.map_err(|failure| failure.message)?), Vec::new());
        fields["result"] = fields["value"].take();
        Ok(fields)
    }

    fn describe(&mut self, name: &str, held: Rc<Held>, path: Vec<usize>) -> Value {
        let value = follow(&held, &path);
        let reference = if part(value, 0).is_some() { self.fold(Folded::Value(held.clone(), path)) } else { 0 };
        let (text, ty) = (value.text(Some(SHOWN_ELEMENTS)), value.type_name());
        let mut fields = json!({ "name": name, "value": text, "type": ty, "variablesReference": reference });
        if let Some(length) = value.length() {
            fields["indexedVariables"] = length.min(i32::MAX as u64).into();
        }
        fields
    }

    fn frame(&self, id: usize) -> Result<StackFrame<'a>, &'static str> {
        self.frames.get(id).copied().ok_or("There is no such frame.")
    }

    fn fold(&mut self, folded: Folded) -> usize {
        self.folded.push(folded);
        self.folded.len()
    }
}

impl Arguments {
    fn limit(&self) -> usize {
        self.count.filter(|&count| count > 0).unwrap_or(MOST_ROWS)
    }
}

fn follow<'v>(held: &'v Held, path: &[usize]) -> SourceValue<'v> {
    path.iter().fold(held.value(), |value, &number| part(value, number).expect("it has been listed").1)
}

/// A row, a field or a part of a payload, with its name.
fn part(value: SourceValue, number: usize) -> Option<(String, SourceValue)> {
    let row = || value.row(number as u64).map(|row| (format!("[{number}]"), row));
    let field = || value.fields().nth(number).map(|(name, field)| (name.to_string(), field));
    let payload = || Some((number.to_string(), *value.variant()?.1.get(number)?));
    row().or_else(field).or_else(payload)
}
