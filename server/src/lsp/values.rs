//! The values of each entry point's last run that have been seen, and the iterations that the user has picked.

use std::collections::HashMap;
use std::time::Duration;

use lens_ide::values::{Observation, Pick, Picked, Question, binder_at};
use lens_ide::{Entry, EntryKey, FailureReport, Fault, Place, Trial};
use lens_semantics::File;
use lens_syntax::TextSize;
use tokio::task::spawn_blocking;

use super::{Server, Snapshot};
use crate::engine::Settings;
use crate::worker::{Deadline, Inquiry};

/// A hover runs the program again only if the run took less than this.
const QUICK_RUN: Duration = Duration::from_secs(3);
/// How long a hover waits for that.
const HOVER_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Seen(HashMap<EntryKey, OfEntry>);

#[derive(Default)]
struct OfEntry {
    picked: Picked,
    /// By their binders. They hold until the next run or pick.
    variables: HashMap<Place, Result<Observation, FailureReport>>,
}

/// A variable of a program whose last run is of the text as it is.
#[derive(Clone)]
pub struct Observable {
    pub entry: Entry,
    binder: Place,
    inquiry: Inquiry,
    is_quick: bool,
}

impl Snapshot {
    /// It is about the last run, which must be current.
    pub(super) fn inquiry(&self, entry: &Entry, question: Question) -> Result<Inquiry, FailureReport> {
        let not_run = || Fault::Environment.because(format_args!("Run `{}` first, to see its values.", entry.name));
        let input = self.workbench.fresh_trial(&self.db, entry).ok_or_else(not_run)?.input.clone();
        Ok(Inquiry::new(&self.db, entry, input, &Settings::profiling(self.options.device()), question))
    }

    /// For the first entry point that has run the code.
    pub(super) fn observable(&self, file: File, offset: TextSize) -> Option<Observable> {
        let Snapshot { db, workbench, options, .. } = self;
        if !options.trusted || workbench.benches().all(|(_, bench)| bench.last().is_none()) {
            return None;
        }
        let (location, span) = binder_at(db, file, offset)?;
        let has_run = |trial: &&Trial| {
            trial.conditions.saved_in.is_none()
                && trial.outcome.as_ref().err().is_none_or(|it| it.fault == Fault::Program)
        };
        let ran = |entry: Entry| Some((workbench.fresh_trial(db, &entry).filter(has_run)?, entry));
        let (trial, entry) =
            workbench.entries_over(db, file).into_iter().filter_map(ran).find(|it| it.1.uses(db, location.item()))?;
        let binder = Place::new(db, span);
        let question = Question::Variable { binder: binder.clone(), pick: Pick::default(), wants_picture: false };
        let is_quick = trial.times.iter().all(|&time| time < QUICK_RUN) && workbench.bench(&entry).activity.is_none();
        Some(Observable { inquiry: self.inquiry(&entry, question).ok()?, entry, binder, is_quick })
    }
}

impl Server {
    pub(super) fn forget_values(&self, entry: &Entry) {
        self.state().seen.of(entry).variables.clear();
    }

    /// For a hover, which must leave the lenses alone: an editor closes it when they change. Gives nothing if it would take
    /// long. The work goes on if the hover is cancelled, since that keeps the worker warm.
    pub(super) async fn glimpse(&self, variable: &Observable) -> Option<Result<Observation, FailureReport>> {
        let known = self.known_value(variable);
        if known.is_some() || !variable.is_quick || !self.state().running.is_empty() {
            return known;
        }
        let (server, variable) = (self.clone(), variable.clone());
        let observing = tokio::spawn(async move {
            let mut worker = server.worker.clone().lock_owned().await;
            if let Some(known) = server.known_value(&variable) {
                return Some(known);
            }
            let inquiry = server.picking(&variable, Pick::default(), false);
            // The worker stays locked until this is noted, so no later run can have begun.
            let asking = spawn_blocking(move || (worker.inquire(inquiry, &Deadline::after(HOVER_LIMIT)), worker));
            let (outcome, _worker) = asking.await.ok()?;
            server.state().seen.of(&variable.entry).variables.insert(variable.binder, outcome.clone());
            Some(outcome)
        });
        observing.await.ok()?
    }

    fn known_value(&self, variable: &Observable) -> Option<Result<Observation, FailureReport>> {
        self.state().seen.of(&variable.entry).variables.get(&variable.binder).cloned()
    }

    pub(super) fn picking(&self, variable: &Observable, pick: Pick, wants_picture: bool) -> Inquiry {
        let pick = Pick { earlier: self.state().seen.of(&variable.entry).picked.clone(), ..pick };
        let question = Question::Variable { binder: variable.binder.clone(), pick, wants_picture };
        Inquiry { question, ..variable.inquiry.clone() }
    }

    /// Makes hovers show the observation's iteration.
    pub(super) fn follow(&self, entry: &Entry, observation: &Observation) {
        self.state().seen.of(entry).picked.remember(observation);
        self.forget_values(entry);
    }

    pub(super) fn keep_value(&self, variable: &Observable, observation: &Observation) {
        self.follow(&variable.entry, observation);
        let kept = Observation { picture: None, ..observation.clone() };
        self.state().seen.of(&variable.entry).variables.insert(variable.binder.clone(), Ok(kept));
    }
}

impl Seen {
    fn of(&mut self, entry: &Entry) -> &mut OfEntry {
        self.0.entry(entry.key()).or_default()
    }
}
