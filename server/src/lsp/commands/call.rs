//! Chooses what stands for a library's function, which then gets the hints and lenses of an entry point.

use lens_ide::{Call, Callee, Entry, FailureReport, Fault, Input};
use lens_semantics::Span;
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types::{CodeLens, Command, Position, Url};

use crate::lsp::snapshot::Answer;
use crate::lsp::{Server, Snapshot};

pub(super) const NAME: &str = "futharkLens.call";

#[derive(Clone, Serialize, Deserialize)]
pub struct Arguments {
    uri: Url,
    /// On the function's name.
    position: Position,
    #[serde(skip_serializing_if = "Option::is_none")]
    choice: Option<Choice>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Test {
        uri: Url,
        entry: String,
    },
    Function {
        expression: String,
        input: Option<Input>,
    },
    /// Takes an earlier choice back.
    Nothing,
}

/// The answer to `futharkLens/calls`.
#[derive(Default, Serialize)]
pub struct Offer {
    /// The one in use, or else the function's own name.
    expression: String,
    /// Those that need no typing.
    choices: Vec<Labelled>,
    /// Why the choice in the request cannot be made. If there is a choice, this is all that is answered.
    refusal: Option<String>,
}

#[derive(Serialize)]
struct Labelled {
    label: String,
    choice: Choice,
}

impl Snapshot {
    /// One for each function that is no entry point.
    pub fn call_lenses(&self, uri: &Url) -> Vec<CodeLens> {
        let file = self.file(uri);
        let lens = |callee: Callee| {
            let range = self.range(Span { file, range: callee.range });
            let call = self.workbench.call_of(callee.item);
            let title = call.map_or("Explain and run…".to_owned(), |call| format!("Call: {}", call.label()));
            let command =
                super::command(title, NAME, Arguments { uri: uri.clone(), position: range.start, choice: None });
            (call.is_some(), CodeLens { range, command: Some(command), data: None })
        };
        let is_library = Entry::all(&self.db, file).is_empty();
        let lenses = Callee::all(&self.db, file).into_iter().map(lens);
        lenses.filter_map(|(is_chosen, lens)| (is_library || is_chosen).then_some(lens)).collect()
    }

    /// The same as a code action, on the name of a function in any file.
    pub fn call_action(&self, uri: &Url, position: Position) -> Option<Command> {
        let arguments = Arguments { uri: uri.clone(), position, choice: None };
        let title = format!("Explain and run {}…", self.callee(&arguments).ok()?.item.name(&self.db));
        Some(super::command(title, NAME, arguments))
    }

    fn callee(&self, Arguments { uri, position, .. }: &Arguments) -> Result<Callee, FailureReport> {
        let file = self.file(uri);
        let offset = self.offset(file, *position);
        let found = Callee::all(&self.db, file).into_iter().find(|callee| callee.range.contains_inclusive(offset));
        found.ok_or_else(|| Fault::Environment.because("The function has moved or is gone."))
    }

    fn chosen(&self, callee: &Callee, choice: &Choice) -> Result<Option<Entry>, FailureReport> {
        match choice {
            Choice::Test { uri, entry } => Entry::named(&self.db, self.file(uri), entry).map(Some),
            Choice::Function { expression, input } => {
                Entry::of_function(&self.db, callee.item.file, expression, input.as_ref()).map(Some)
            }
            Choice::Nothing => Ok(None),
        }
    }
}

pub fn offer(snapshot: &Snapshot, arguments: Arguments) -> Result<Offer, FailureReport> {
    let db = &snapshot.db;
    let callee = snapshot.callee(&arguments)?;
    if let Some(choice) = &arguments.choice {
        return Ok(Offer { refusal: snapshot.chosen(&callee, choice).err().map(|it| it.message), ..Offer::default() });
    }
    let test = |test: Entry| {
        let label = format!("Test {} in {}", test.name, test.file.path(db).file_name()?.display());
        Some(Labelled { label, choice: Choice::Test { uri: snapshot.uri(test.file)?, entry: test.name.to_string() } })
    };
    let mut choices = Vec::from_iter(callee.tests(db, &snapshot.project()).into_iter().filter_map(test));
    let name = callee.expression(db);
    let call = snapshot.workbench.call_of(callee.item);
    let alone = name.clone().map(|expression| Choice::Function { expression, input: None });
    let alone = alone.filter(|choice| snapshot.chosen(&callee, choice).is_ok());
    choices.extend(alone.map(|choice| Labelled { label: "Explain it without arguments".to_owned(), choice }));
    choices.extend(call.map(|_| Labelled { label: "Stop explaining it".to_owned(), choice: Choice::Nothing }));
    let expression = call.and_then(|call| call.expression.clone()).or(name).unwrap_or_default();
    Ok(Offer { expression, choices, refusal: None })
}

/// If the arguments hold no choice, the user picks one that needs no typing.
pub(super) async fn choose(server: Server, mut arguments: Arguments) -> Answer<()> {
    if arguments.choice.is_none() {
        let mut choices = server.read_newest(arguments.clone(), offer).await?.choices;
        if choices.is_empty() {
            let why = "No test calls this function, and its type is open. Use `futhark-lens explain --function`.";
            return Err(Fault::Environment.because(why).into());
        }
        let labels = choices.iter().map(|choice| choice.label.clone()).collect();
        let Some(picked) = server.choose("Explain and run".to_owned(), labels).await else { return Ok(()) };
        arguments.choice = Some(choices.swap_remove(picked).choice);
    }
    let found = server.read_newest(arguments.clone(), |snapshot, arguments| {
        let callee = snapshot.callee(&arguments)?;
        Ok((callee.item, snapshot.chosen(&callee, &arguments.choice.unwrap_or(Choice::Nothing))?))
    });
    let (callee, entry) = found.await?;
    let (expression, input) = match arguments.choice {
        Some(Choice::Function { expression, input }) => (Some(expression), input),
        _ => (None, None),
    };
    server.update(|workbench| {
        if let Some((entry, input)) = entry.as_ref().zip(input) {
            workbench.bench_mut(entry).setup.input = Some(input);
        }
        workbench.set_call(callee, entry.map(|entry| Call { callee, root: entry.file, entry: entry.name, expression }));
    });
    server.cancel_unseen();
    Ok(())
}
