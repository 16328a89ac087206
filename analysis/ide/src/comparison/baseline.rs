//! An entry point's program as it is written, from which edited ones are made and compiled.
//!
//! That happens in a scratch database, so a baseline owns all that it needs, and holds up no edit.

use std::path::{Path, PathBuf};

use lens_passes::{Compiled, Stage};

use crate::edit::edited;
use crate::inventory::Inventory;
use crate::scenario::Scenario;
use crate::target::Machine;
use crate::{Database, Entry, FailureReport, Outline, Target, TextEdit, Texts, Workbench};

#[derive(Clone, Debug)]
pub struct Baseline {
    /// Of the database that it was taken from.
    pub entry: Entry,
    pub texts: Texts,
    root: PathBuf,
    arguments: Option<Outline>,
    gpu: Machine,
    cpu: Machine,
    params: Vec<(String, i64)>,
}

/// An edited program, as it would run on the selected input.
pub(crate) struct Forecast<'a> {
    pub compiled: &'a Compiled,
    pub scenario: Scenario<'a>,
    pub inventory: Inventory,
}

impl Baseline {
    pub fn new(db: &Database, workbench: &Workbench, entry: &Entry) -> Baseline {
        Baseline {
            entry: entry.clone(),
            texts: db.texts(entry.file),
            root: entry.file.path(db).to_owned(),
            arguments: Outline::selected(db, workbench, entry),
            gpu: workbench.machine(Target::Gpu),
            cpu: workbench.machine(Target::Cpu),
            params: workbench.given_params(db, entry),
        }
    }

    /// The program, with the edits made to one file.
    pub fn edited(&self, file: &Path, edits: &[TextEdit]) -> Texts {
        let mut edits = edits.to_vec();
        edits.sort_by_key(|edit| edit.range.start());
        let mut texts = self.texts.clone();
        for (_, text) in texts.iter_mut().filter(|(path, _)| path == file) {
            *text = edited(text, &edits);
        }
        texts
    }

    /// The entry point in a scratch database that holds some version of the program.
    pub fn entry_in(&self, scratch: &Database) -> Result<Entry, FailureReport> {
        Entry::named(scratch, scratch.file(&self.root), &self.entry.name)
    }

    /// `scratch` is overwritten. `params` come after the tuning file's and the user's.
    pub(crate) fn forecast<'a>(
        &self,
        scratch: &'a mut Database,
        texts: &Texts,
        params: &[(String, i64)],
        target: Target,
    ) -> Option<Forecast<'a>> {
        scratch.load(texts);
        let compiled = self.entry_in(scratch).ok()?.on(target).code(scratch, Stage::Expand).ok()?.compiled;
        let machine = if target == Target::Gpu { &self.gpu } else { &self.cpu };
        let params = [&self.params, params].concat();
        let scenario = Scenario::new(scratch, &compiled.program, self.arguments.as_ref(), machine.clone(), &params);
        let inventory = Inventory::new(scratch, &compiled.program, target, &scenario, None);
        Some(Forecast { compiled, scenario, inventory })
    }
}
