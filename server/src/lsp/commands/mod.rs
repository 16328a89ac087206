//! `workspace/executeCommand`. A command is answered at once, and goes on in a task of its own; if it fails, the user
//! gets a message.

pub mod call;
mod compare;
mod evaluate;
mod indicator;
mod input;
mod run;
mod saved;
mod show;
mod target;
mod task;
pub(super) mod values;

use lens_ide::{Entry, FailureReport, Input, Stage, Target, Verb};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantNames;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::request::{ApplyWorkspaceEdit, ShowMessageRequest};
use tower_lsp::lsp_types::{
    ApplyWorkspaceEditParams, Command, ExecuteCommandParams, Location, MessageActionItem, MessageType,
    ShowMessageRequestParams, Url, WorkspaceEdit,
};

use self::run::Cause;
pub use self::task::Running;
use super::options::TargetChoice;
use super::snapshot::{Answer, Unanswered};
use super::{Server, Snapshot};

const PREFIX: &str = "futharkLens.";

/// The one argument of every command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arguments {
    uri: Url,
    entry: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    stage: Option<Stage>,
    /// Whether the stage is that of the code for the CPU device. Without it, it is that of the explained target.
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<TargetChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    /// Which of a variable's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    iteration: Option<Vec<i64>>,
}

pub fn names() -> Vec<String> {
    Verb::VARIANTS
        .iter()
        .map(|verb| format!("{PREFIX}{verb}"))
        .chain([call::NAME, evaluate::NAME, saved::NAME].map(String::from))
        .collect()
}

fn command(title: String, name: &str, arguments: impl Serialize) -> Command {
    Command::new(title, name.to_owned(), Some(vec![serde_json::to_value(arguments).expect("plain data")]))
}

pub(super) fn execute(server: &Server, params: ExecuteCommandParams) -> Result<()> {
    let ExecuteCommandParams { command, arguments, .. } = params;
    match command.strip_prefix(PREFIX).and_then(|verb| verb.parse().ok()) {
        Some(verb) => start(server, arguments, move |server, it| async move { perform(&server, verb, it).await }),
        None if command == call::NAME => start(server, arguments, call::choose),
        None if command == evaluate::NAME => start(server, arguments, evaluate::evaluate),
        None if command == saved::NAME => start(server, arguments, saved::open),
        None => Err(Error::invalid_params(format!("there is no command {command}"))),
    }
}

fn start<A: DeserializeOwned, F>(
    server: &Server,
    arguments: Vec<Value>,
    work: impl FnOnce(Server, A) -> F,
) -> Result<()>
where
    F: Future<Output = Answer<()>> + Send + 'static,
{
    let (arguments,) = serde_json::from_value(arguments.into()).map_err(|it| Error::invalid_params(it.to_string()))?;
    let client = server.client.clone();
    let work = work(server.clone(), arguments);
    tokio::spawn(async move {
        if let Err(Unanswered::Failed(failure)) = work.await {
            client.show_message(MessageType::ERROR, failure.message).await;
        }
    });
    Ok(())
}

async fn perform(server: &Server, verb: Verb, arguments: Arguments) -> Answer<()> {
    match verb {
        Verb::Run => run::run(server, arguments, Cause::Asked).await,
        Verb::RunChecked => run::run(server, arguments, Cause::Checked).await,
        Verb::Cancel => {
            run::cancel(server, &arguments);
            Ok(())
        }
        Verb::ToggleLive => run::toggle_live(server, arguments).await,
        Verb::SelectInput => input::select(server, arguments).await,
        Verb::SelectTarget => target::select(server, arguments).await,
        Verb::ShowProfile => show::profile(server, arguments).await,
        Verb::ShowIr => show::ir(server, arguments).await,
        Verb::CompareVersions => compare::changes(server, arguments, compare::versions).await,
        Verb::CompareFix => compare::changes(server, arguments, compare::fix).await,
        Verb::ShowValue => values::show(server, arguments).await,
        Verb::PickIteration => values::pick(server, arguments).await,
        Verb::DrawValue => values::draw(server, arguments).await,
        Verb::ShowTraces => values::traces(server, arguments).await,
        Verb::CheckDerivative => values::check_derivative(server, arguments).await,
        Verb::FindNan => values::first_nan(server, arguments).await,
        Verb::CompareWithReference => compare::with_reference(server, arguments).await,
    }
}

impl Server {
    /// The position of the choice that the user takes.
    async fn choose(&self, message: String, choices: Vec<String>) -> Option<usize> {
        let item = |title: &String| MessageActionItem { title: title.clone(), properties: Default::default() };
        let actions = Some(choices.iter().map(item).collect());
        let chosen =
            self.ask::<ShowMessageRequest>(ShowMessageRequestParams { typ: MessageType::INFO, message, actions });
        let chosen = chosen.await??;
        choices.iter().position(|choice| *choice == chosen.title)
    }

    /// Tells whether the editor made the edit.
    async fn apply_edit(&self, label: String, edit: WorkspaceEdit) -> bool {
        let params = ApplyWorkspaceEditParams { label: Some(label), edit };
        self.options().client.applies_edits && self.ask::<ApplyWorkspaceEdit>(params).await.is_some_and(|it| it.applied)
    }

    async fn entry(&self, arguments: &Arguments) -> Answer<Entry> {
        self.read_newest(arguments.clone(), |snapshot, arguments| snapshot.entry(&arguments)).await
    }
}

impl Snapshot {
    pub fn command(&self, command: &lens_ide::Command) -> Option<Command> {
        let arguments = Arguments {
            uri: self.uri(command.entry.file)?,
            entry: command.entry.name.to_string(),
            stage: command.stage,
            cpu: None,
            target: None,
            at: command.at.and_then(|span| self.location(span)),
            input: None,
            call: None,
            iteration: None,
        };
        Some(self::command(command.title.clone(), &format!("{PREFIX}{}", command.verb), arguments))
    }

    pub fn entry(&self, arguments: &Arguments) -> std::result::Result<Entry, FailureReport> {
        Ok(self.targeted(&Entry::named(&self.db, self.file(&arguments.uri), &arguments.entry)?, arguments.cpu))
    }

    /// For the target that a message's field `cpu` names, or else for the one that is explained.
    pub fn targeted(&self, entry: &Entry, cpu: Option<bool>) -> Entry {
        match cpu {
            Some(true) => entry.on(Target::Cpu),
            Some(false) => entry.on(Target::Gpu),
            None => self.workbench.explained(entry),
        }
    }
}
