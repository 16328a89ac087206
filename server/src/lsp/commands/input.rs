//! Selects what an entry point runs on, and what its hovers give numbers for.

use lens_ide::{Entry, Fault, Input};

use super::Arguments;
use super::run::{self, Cause};
use crate::lsp::Server;
use crate::lsp::requests::inputs;
use crate::lsp::snapshot::Answer;

/// If the arguments name no input, the user picks a test case.
pub(super) async fn select(server: &Server, mut arguments: Arguments) -> Answer<()> {
    if arguments.input.is_none() {
        let cases = server.read_newest(arguments.clone(), inputs::answer).await?.cases;
        if cases.is_empty() {
            let why = format!("`{}` has no test cases: write one in a `-- ==` block", arguments.entry);
            return Err(Fault::Environment.because(why).into());
        }
        let choices = cases.iter().zip(1..).map(|(label, number)| format!("{number}: {label}")).collect();
        let Some(case) = server.choose(format!("Input of {}", arguments.entry), choices).await else { return Ok(()) };
        arguments.input = Some(Input::Case(case));
    }
    run::start(server, apply(server, &arguments).await?, Cause::Live).await
}

/// The entry point that the arguments name, once their input, if any, is selected.
pub(super) async fn apply(server: &Server, arguments: &Arguments) -> Answer<Entry> {
    let validated = server.read_newest(arguments.clone(), |snapshot, arguments| {
        let entry = snapshot.entry(&arguments)?;
        if let Some(input) = arguments.input {
            input.validate(&snapshot.db, &entry)?;
        }
        Ok(entry)
    });
    let entry = validated.await?;
    if arguments.input.is_some() {
        server.set_up(&entry, |setup| setup.input.clone_from(&arguments.input));
    }
    Ok(entry)
}
