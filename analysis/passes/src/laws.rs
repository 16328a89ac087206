//! What is known of the laws that a program's operators must obey.

use std::sync::Arc;

use lens_ir::{Breach, Cancel, Law, Promises, find_breaches};
use lens_semantics::Location;

use crate::Compiled;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Laws {
    /// As lowering leaves them. They mean nothing after a pass.
    Promised(Promises),
    /// Those that were found to be broken without a run.
    Broken(Arc<[BrokenLaw]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokenLaw {
    pub law: Law,
    /// With a counterexample.
    pub message: String,
    /// The parallel operation, then each call that led to it.
    pub trace: Vec<Location>,
}

impl Compiled {
    /// Those of a [lowered](crate::lowered) program.
    pub fn promises(&self) -> Option<&Promises> {
        if let Laws::Promised(promises) = &self.laws { Some(promises) } else { None }
    }

    pub fn broken_laws(&self) -> &[BrokenLaw] {
        if let Laws::Broken(broken) = &self.laws { broken } else { &[] }
    }

    pub(crate) fn probe_laws(&mut self, cancel: Cancel) {
        let Some(promises) = self.promises() else { return };
        let locate = |Breach { law, origin, message }| BrokenLaw {
            law,
            message,
            trace: self.sources.trace(&self.program.tables.origins, origin),
        };
        self.laws = Laws::Broken(find_breaches(&self.program, promises, cancel).into_iter().map(locate).collect());
    }
}
