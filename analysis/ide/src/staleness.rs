//! Whether a run still says something about the program as it is now, and if not, why.
//!
//! A trial keeps the *conditions* that it ran under. It is stale while any of them differs, so undoing a change makes it
//! current again.

use std::path::PathBuf;
use std::time::Duration;

use lens_semantics::{File, program_files};

use crate::database::DiskDb;
use crate::input::tuning_path;
use crate::{Data, Database, Entry, Input, Stamp, Target, Texts, Trial, Workbench};

/// All that the outcome of a run depends on, apart from its text and the choice of input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    /// The arguments that the input stood for, unless they could not be found.
    pub(crate) arguments: Option<Data>,
    pub files: Vec<Dependency>,
    /// As in [`RunSettings::device`].
    pub(crate) device: String,
    /// That of the kernels which ran. The interpreter has none.
    pub target: Option<Target>,
    /// The time limit, if the run reached it.
    pub reached_limit: Option<Duration>,
    /// The name of the file, if it was read from one. Then only the text matters.
    pub saved_in: Option<String>,
}

/// A file that a run reads, or would read if it existed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub path: PathBuf,
    pub stamp: Option<Stamp>,
    /// What a change to it means.
    change: Staleness,
}

/// The user's settings that a run depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunSettings {
    /// The choice of device, in any words that tell two choices apart.
    pub device: String,
    /// Whether that is a back end of the reference compiler.
    pub is_reference: bool,
    pub time_limit: Option<Duration>,
}

/// It prints as a word or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Staleness {
    #[strum(to_string = "edited")]
    Text,
    #[strum(to_string = "other input")]
    Input,
    #[strum(to_string = "data changed")]
    Data,
    #[strum(to_string = "tuning changed")]
    Tuning,
    #[strum(to_string = "other device")]
    Device,
    #[strum(to_string = "other limit")]
    TimeLimit,
    #[strum(to_string = "cancelled")]
    Cancelled,
}

impl Conditions {
    /// Those of a run that starts now. Files are stamped before they are read, so a change in between counts as one.
    pub fn new(db: &Database, entry: &Entry, input: &Input, device: String) -> Conditions {
        let files = entry.dependencies(db, input);
        let arguments = input.case(db, entry).ok().map(|case| case.arguments);
        Conditions { arguments, files, device, ..Conditions::default() }
    }
}

impl Entry {
    /// As they are on the disk now.
    pub fn dependencies(&self, db: &Database, input: &Input) -> Vec<Dependency> {
        let data = input.data_paths(db, self).into_iter().map(|path| (path, Staleness::Data));
        let paths = data.chain([(tuning_path(db, self.file), Staleness::Tuning)]);
        paths.map(|(path, change)| Dependency { stamp: db.disk().stamp(&path).ok(), path, change }).collect()
    }
}

impl Workbench {
    /// The first way in which running the entry point now would differ from the trial.
    pub fn staleness(&self, db: &Database, entry: &Entry, trial: &Trial) -> Option<Staleness> {
        let Conditions { files, device, reached_limit, saved_in, .. } = &trial.conditions;
        if saved_in.is_some() {
            is_edited(db, entry.file, &trial.texts).then_some(Staleness::Text)
        } else if self.bench(entry).setup.input.as_ref().is_some_and(|chosen| *chosen != trial.input) {
            Some(Staleness::Input)
        } else if is_edited(db, entry.file, &trial.texts) {
            Some(Staleness::Text)
        } else if let Some(changed) = files.iter().find(|file| db.disk().stamp(&file.path).ok() != file.stamp) {
            Some(changed.change)
        } else if self.input(db, entry).as_ref() != Some(&trial.input) {
            // The default has moved to another test case, whose data file has come into being.
            Some(Staleness::Input)
        } else if *device != self.settings.device {
            Some(Staleness::Device)
        } else {
            (reached_limit.is_some() && *reached_limit != self.settings.time_limit).then_some(Staleness::TimeLimit)
        }
    }
}

/// An import that has come into being is an edit too.
pub(crate) fn is_edited(db: &Database, root: File, texts: &Texts) -> bool {
    let now = program_files(db, root).iter().filter_map(|file| Some((file.path(db), file.text(db)?)));
    !now.eq(texts.iter().map(|(path, text)| (path.as_path(), text.as_str())))
}

impl Staleness {
    /// As in `stale (edited)`.
    pub fn mark(self) -> String {
        format!("stale ({self})")
    }

    pub fn sentence(self) -> String {
        let cause = match self {
            Staleness::Text => "the program has changed since",
            Staleness::Input => "another input is selected",
            Staleness::Data => "a data file has changed since",
            Staleness::Tuning => "the tuning file has changed since",
            Staleness::Device => "another device is selected",
            Staleness::TimeLimit => "the time limit has changed since",
            Staleness::Cancelled => "a later run was cancelled",
        };
        format!("This is stale: {cause}.")
    }
}
