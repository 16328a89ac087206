//! For the tests of every pass: from source text to the program at a stage, and to its results.

use itertools::Itertools;
use lens_ir::{Cancel, Op, Program, Settings, Value, Workspace};
pub use lens_semantics::Fixture;

use crate::expand::{ExpandRemark, Obstacle};
use crate::flatten::FlattenRemark;
use crate::{Compiled, Failure, Stage, Target};

pub fn compile<'db>(db: &'db Fixture, entry: &str, stage: Stage) -> Result<&'db Compiled, &'db Failure> {
    crate::compile(db, db.entry(entry), Target::Gpu, stage)
}

/// The entry point `main` of a program that must be valid.
pub fn compiled(source: &str, stage: Stage) -> Compiled {
    let db = Fixture::new(source);
    let errors = db.diagnostics().into_iter().filter(|it| it.is_error()).map(|it| it.message).collect_vec();
    assert!(errors.is_empty(), "{errors:#?}");
    compile(&db, "main", stage).unwrap_or_else(|failure| panic!("{}", failure.message)).clone()
}

pub fn program(source: &str, stage: Stage) -> Program {
    compiled(source, stage).program
}

/// The pass by itself, without a database to remember its nests.
pub fn flatten(program: &Program, target: Target, cancel: Cancel) -> (Program, Vec<FlattenRemark>) {
    crate::flatten::flatten(program, target, cancel, &|nest| Box::leak(Box::new(nest.flatten(cancel)))).unwrap()
}

/// Likewise, for a GPU.
pub fn expand(program: &mut Program, cancel: Cancel) -> Result<Vec<ExpandRemark>, Obstacle> {
    let (id, workspace) = (program.entry, Workspace::new(program.tables.clone(), cancel));
    let nest = &|nest: crate::expand::Nest| &*Box::leak(Box::new(nest.expand(cancel)));
    let remarks = crate::expand::expand(id, &mut program.functions[id], Target::Gpu, &workspace, nest)?;
    program.tables = workspace.into_tables();
    Ok(remarks)
}

/// The values of Futhark expressions that are separated by commas, such as `[1, 2], iota 3`.
pub fn values(expressions: &str) -> Vec<Value> {
    let program = program(&format!("entry main = ({expressions})"), Stage::Soacs);
    lens_ir::interpret(&program, &[], &Settings::default()).expect("arguments that evaluate")
}

/// What the interpreter makes of the [`values`]: the results with a space between them, or the run-time error.
pub fn run(source: &str, stage: Stage, arguments: &str) -> String {
    run_program(&program(source, stage), arguments, &Settings::default())
}

pub fn run_program(program: &Program, arguments: &str, settings: &Settings) -> String {
    match lens_ir::interpret(program, &values(arguments), settings) {
        Ok(results) => results.iter().map(|value| show(value, &value.shape, 0)).join(" "),
        Err(failure) => format!("error: {failure}"),
    }
}

/// The results at `stage` must be those that the program has when it is first lowered.
#[track_caller]
pub fn assert_preserved(source: &str, stage: Stage, arguments: &str) {
    assert_eq!(run(source, stage, arguments), run(source, Stage::Soacs, arguments));
}

/// The part of `value` with this shape that starts at a row-major position.
fn show(value: &Value, shape: &[u64], start: u64) -> String {
    match shape {
        [] => value.get(start as usize).to_string(),
        _ if shape.contains(&0) => format!("empty([{}]{})", shape.iter().join("]["), value.prim),
        [rows, inner @ ..] => {
            let size: u64 = inner.iter().product();
            format!("[{}]", (0..*rows).map(|row| show(value, inner, start + row * size)).join(", "))
        }
    }
}

/// The entry point's SOACs, loops and array-making operations, as in `copy; map(loop; reduce)`.
pub fn outline(program: &Program) -> String {
    fn of_body(function: &lens_ir::Function, body: &lens_ir::Body) -> String {
        let of_stm = |stm: &lens_ir::Stm| {
            let name = match &stm.op {
                Op::Soac(soac) => soac.all_outputs().map(|it| it.name()).filter(|&it| it != "map").join("+"),
                Op::Loop(_) => "loop".to_owned(),
                Op::Branch(_) => "if".to_owned(),
                op if op.is_array_builder() => {
                    format!("{op:?}").to_lowercase().chars().take_while(char::is_ascii_alphabetic).collect()
                }
                _ => return None,
            };
            let inner =
                stm.op.regions().iter().map(|it| of_body(function, it.body)).filter(|it| !it.is_empty()).join("; ");
            let name = if name.is_empty() { "map" } else { &name };
            Some(if inner.is_empty() { name.to_owned() } else { format!("{name}({inner})") })
        };
        function.stms_of(body).filter_map(of_stm).join("; ")
    }
    let function = &program.functions[program.entry];
    of_body(function, &function.body)
}
