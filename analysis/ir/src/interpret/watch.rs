//! Tells a watcher of each [`Mark`] that is reached, and lets it look at the calls in progress.

use std::ops::ControlFlow;

use cranelift_entity::EntityRef;

use super::{Buffer, Datum, Frame, InterpretError, Stop, stop};
use crate::{Atom, Mark, Origin, Scalar, Value};

pub trait Watcher {
    /// Breaking ends the run, with an error that means nothing.
    fn reached(&mut self, site: u32, pause: Pause) -> ControlFlow<()>;

    /// The run is about to end with this error.
    fn failed(&mut self, _pause: Pause, _error: &InterpretError) {}
}

#[derive(Clone, Copy)]
pub struct Pause<'a> {
    pub activation: Activation<'a>,
    /// How many calls are in progress.
    pub depth: usize,
    /// Of each loop and SOAC that is running, outermost first.
    pub iterations: &'a [Iteration],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Iteration {
    pub origin: Origin,
    pub index: i64,
    /// A `while` loop has none.
    pub count: Option<i64>,
}

/// A call in progress.
#[derive(Clone, Copy)]
pub struct Activation<'a> {
    /// That of the last mark that it has reached.
    pub site: Option<u32>,
    pub caller: Option<&'a Activation<'a>>,
    values: &'a [Datum],
}

impl<'a> Activation<'a> {
    pub(super) fn new(site: Option<u32>, caller: Option<&'a Activation<'a>>, values: &'a [Datum]) -> Activation<'a> {
        Activation { site, caller, values }
    }

    /// An operand of a mark that this call has reached, with at most so many elements.
    pub fn value(&self, atom: Atom, most: usize) -> Option<Value> {
        match atom {
            Atom::Const(scalar) => Some(scalar.into()),
            Atom::Var(var) => match &self.values[var.index()] {
                Datum::Scalar(scalar) => Some((*scalar).into()),
                Datum::Array(array) => array.first_elements(most).ok(),
                Datum::Block(_) | Datum::Nothing => None,
            },
        }
    }
}

impl Frame<'_, '_> {
    pub(super) fn mark(&mut self, mark: &Mark) -> Result<Datum, Stop> {
        if self.scalar(mark.when).is_true() {
            self.site = Some(mark.site);
            if self.tell(|watcher, pause| watcher.reached(mark.site, pause)).is_some_and(|flow| flow.is_break()) {
                self.machine.watcher = None;
                return Err(stop("the watcher has ended the run"));
            }
        }
        Ok(Datum::Scalar(Scalar::TRUE))
    }

    pub(super) fn tell<R>(&mut self, tell: impl FnOnce(&mut dyn Watcher, Pause) -> R) -> Option<R> {
        let activation = Activation::new(self.site, self.caller, &self.values);
        let pause = Pause { activation, depth: self.machine.depth, iterations: &self.machine.iterations };
        let (watcher, room) = (self.machine.watcher.as_deref_mut()?, Buffer::room());
        let answer = tell(watcher, pause);
        // It may have run a program of its own.
        Buffer::set_limit(room);
        Some(answer)
    }

    /// Runs a loop or a SOAC, which reports its progress to [`Frame::count_iteration`].
    pub(super) fn iterating<R>(&mut self, origin: Origin, run: impl FnOnce(&mut Self) -> R) -> R {
        self.machine.iterations.push(Iteration { origin, index: 0, count: None });
        let result = crate::deep(|| run(self));
        self.machine.iterations.pop();
        result
    }

    pub(super) fn count_iteration(&mut self, index: i64, count: Option<i64>) {
        let innermost = self.machine.iterations.last_mut().expect("a loop or a SOAC is running");
        (innermost.index, innermost.count) = (index, count);
    }
}
