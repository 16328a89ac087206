//! The values of a run: its traces, a variable in one iteration, the first NaN, and the variables where a check fails.
//!
//! Each [`Question`] is answered by running [another program](lens_passes::watch) on the same arguments and device.

mod derivative;
mod differences;
mod picture;
mod search;
mod summary;
mod traces;
mod trouble;
mod variable;
mod wording;

use std::collections::BTreeMap;

use itertools::Itertools;
use lens_ir::Value;
use lens_kernels::host;
use lens_passes::watch::{Watch, Watched};
use lens_runtime::RunError;
use serde::{Deserialize, Serialize};

pub(crate) use self::traces::TRACED_ELEMENTS;
pub use self::variable::{binder_at, binders_named};
pub(crate) use self::wording::Wording;
use crate::paragraph::{code_block, markdown_text};
use crate::{Database, Entry, FailureReport, Place};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    Traces,
    Variable {
        binder: Place,
        pick: Pick,
        wants_picture: bool,
    },
    FirstNan,
    /// The place is that of the check that failed.
    Failure(Place),
    /// Whether the derivative at that place, or else each, agrees with finite differences.
    Derivatives(Option<Place>),
}

/// Which of a variable's values to show. Whatever it leaves open is the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pick {
    /// Among [`Observation::calls`].
    pub call: Option<usize>,
    /// Outermost first.
    pub iteration: Vec<i64>,
    /// What was picked for other variables, which this one follows if it can.
    pub earlier: Picked,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picked {
    /// By [`Level::key`].
    iterations: BTreeMap<String, i64>,
    /// The latest last.
    calls: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// Plain text, with code in backticks.
    pub sentence: String,
    /// Futhark.
    pub lines: Vec<String>,
    /// The expression that it is about, then each call that led to it.
    pub trace: Vec<Place>,
    /// The ways in which a variable's function is called, and the one that is shown.
    pub calls: Vec<String>,
    pub call: usize,
    pub levels: Vec<Level>,
    /// What a variable can be opened as: `plot` or `picture`.
    pub drawing: Option<String>,
    /// That, as SVG, if it was wanted.
    pub picture: Option<String>,
    /// Whether a check has found a fault.
    pub is_wrong: bool,
}

/// A loop or a parallel operation around a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Level {
    /// As in "`map` at main.fut:3".
    pub name: String,
    pub index: i64,
    pub count: Option<i64>,
    key: String,
}

/// What runs programs that were compiled for one device.
pub trait Runner {
    fn run(&mut self, program: &host::Program, arguments: &[Value]) -> Result<Vec<Value>, RunError>;

    /// See [`lens_runtime::Run::log`].
    fn log(&mut self, program: &host::Program, arguments: &[Value]) -> Result<(Vec<u8>, Option<RunError>), RunError>;
}

/// An entry point with its arguments.
pub struct Inspector<'a> {
    pub db: &'a Database,
    /// For the runner's target.
    pub entry: &'a Entry,
    /// They are added to for a run, and left as they were.
    pub arguments: &'a mut Vec<Value>,
    /// Without one, the interpreter runs it.
    pub runner: Option<&'a mut dyn Runner>,
    pub algorithms: &'a lens_kernels::Options,
    pub settings: &'a lens_ir::Settings,
}

impl Inspector<'_> {
    pub fn answer(&mut self, question: &Question) -> Result<Observation, FailureReport> {
        match question {
            Question::Traces => self.traces(),
            Question::Variable { binder, pick, wants_picture } => self.variable(binder, pick, *wants_picture),
            Question::FirstNan => self.first_nan(),
            Question::Failure(place) => self.failure(place),
            Question::Derivatives(only) => self.check_derivatives(only.as_ref()),
        }
    }
}

impl Entry {
    pub(crate) fn watched(&self, db: &Database, watch: Watch) -> Result<Watched, FailureReport> {
        Watched::new(db, self.def, watch).map_err(|failure| FailureReport::of_passes(db, &failure))
    }
}

impl Observation {
    fn saying(sentence: impl Into<String>) -> Observation {
        Observation { sentence: sentence.into(), ..Observation::default() }
    }

    pub fn text(&self) -> String {
        std::iter::once(&self.sentence).chain(&self.lines).filter(|line| !line.is_empty()).join("\n")
    }

    pub fn markdown(&self) -> String {
        let code = (!self.lines.is_empty()).then(|| code_block("futhark", &self.lines.join("\n")));
        code.into_iter().chain([markdown_text(&self.sentence)]).join("\n\n")
    }

    pub fn has_choices(&self) -> bool {
        self.calls.len() > 1 || !self.levels.is_empty()
    }

    /// The picks that are one step away, for an editor that cannot ask for a number.
    pub fn neighbours(&self) -> Vec<(String, Pick)> {
        let calls = self.calls.iter().enumerate().filter(|&(call, _)| call != self.call);
        let mut picks =
            calls.map(|(call, name)| (name.clone(), Pick { call: Some(call), ..Pick::default() })).collect_vec();
        for (depth, level) in self.levels.iter().enumerate() {
            let last = level.count.map(|count| count - 1);
            let indices = [Some(0), Some(level.index - 1), Some(level.index + 1), last].into_iter().flatten();
            let exists = |&index: &i64| index != level.index && (0..=last.unwrap_or(i64::MAX)).contains(&index);
            for index in indices.filter(exists).unique() {
                let iteration = self.levels[..depth].iter().map(|outer| outer.index).chain([index]).collect();
                let title = format!("Iteration {index} of {}", level.name.replace('`', ""));
                picks.push((title, Pick { call: Some(self.call), iteration, ..Pick::default() }));
            }
        }
        picks
    }
}

impl Picked {
    pub fn remember(&mut self, shown: &Observation) {
        self.iterations.extend(shown.levels.iter().map(|level| (level.key.clone(), level.index)));
        if let Some(call) = shown.calls.get(shown.call) {
            self.calls.retain(|known| known != call);
            self.calls.push(call.clone());
        }
    }
}
