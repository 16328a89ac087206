//! A question about the values of a run. The worker compiles for it, since each answer decides what to compile next.

use std::path::PathBuf;

use lens_ide::values::{Observation, Question};
use lens_ide::{Database, Entry, FailureReport, Input, Texts};
use serde::{Deserialize, Serialize};

use super::messages::{Reply, Request};
use super::process::Warm;
use super::{Deadline, Worker, encode};
use crate::callable::Arguments;
use crate::engine::Settings;
use crate::{disk, inspect};

#[derive(Clone, Serialize, Deserialize)]
pub struct Inquiry {
    pub texts: Texts,
    pub root: PathBuf,
    pub entry: String,
    pub input: Input,
    pub settings: Settings,
    pub question: Question,
}

impl Inquiry {
    pub fn new(db: &Database, entry: &Entry, input: Input, settings: &Settings, question: Question) -> Inquiry {
        let settings = settings.for_inspection().tuned(db, entry.file);
        let (texts, root) = (db.texts(entry.file), entry.file.path(db).to_owned());
        Inquiry { texts, root, entry: entry.name.to_string(), input, settings, question }
    }
}

impl Worker {
    pub fn inquire(&mut self, inquiry: Inquiry, deadline: &Deadline) -> Result<Observation, FailureReport> {
        self.ask(&encode(&Request::Inquire(Box::new(inquiry)))?, deadline, |reply| match reply {
            Reply::Observed(outcome) => Some(*outcome),
            _ => None,
        })?
    }
}

impl Warm {
    pub(super) fn inquire(&mut self, inquiry: &Inquiry) -> Result<Observation, FailureReport> {
        let Inquiry { texts, root, entry, input, settings, question } = inquiry;
        let db = self.db.get_or_insert_with(disk::database);
        db.load(texts);
        let entry = Entry::named(db, db.file(root), entry)?;
        let recipe = Arguments::compile(db, &entry, input.case(db, &entry)?.arguments, settings)?;
        let signature = entry.signature(db)?;
        let engine = self.engine.open(&settings.device)?;
        let arguments = self.arguments.get((recipe.key(), signature.clone()), || recipe.values(engine, signature))?;
        inspect::answer(db, &entry, engine, settings, arguments, question)
    }
}
