//! What a lens, a link in a hover or a code action can ask the server to do.

use lens_semantics::Span;

use crate::{Entry, Stage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub title: String,
    pub verb: Verb,
    pub entry: Entry,
    pub stage: Option<Stage>,
    /// The expression that it is about.
    pub at: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum Verb {
    Run,
    RunChecked,
    Cancel,
    SelectInput,
    ToggleLive,
    SelectTarget,
    ShowProfile,
    ShowIr,
    CompareVersions,
    CompareFix,
    CompareWithReference,
    ShowValue,
    PickIteration,
    DrawValue,
    ShowTraces,
    FindNan,
    CheckDerivative,
}

impl Entry {
    pub fn command(&self, verb: Verb, title: impl Into<String>) -> Command {
        Command { title: title.into(), verb, entry: self.clone(), stage: None, at: None }
    }

    pub(crate) fn show_ir(&self, title: impl Into<String>, stage: Stage, at: Span) -> Command {
        Command { stage: Some(stage), at: Some(at), ..self.command(Verb::ShowIr, title) }
    }
}
