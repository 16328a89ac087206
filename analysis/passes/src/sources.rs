//! From the IR's origins back to the source, and the failures that point there.

use std::sync::Arc;

use lens_ir::{Origin, Origins, Scalar, SourceNode};
use lens_semantics::{File, ItemRef, Location};
use lens_syntax::NodeId;

/// The definitions that went into an entry point, by [`SourceNode::definition`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sources(pub(crate) Arc<[ItemRef]>);

impl Sources {
    pub fn location(&self, node: SourceNode) -> Location {
        self.0[node.definition as usize].at(NodeId(node.node))
    }

    pub fn definitions(&self) -> &[ItemRef] {
        &self.0
    }

    pub fn contains(&self, definition: ItemRef) -> bool {
        self.0.contains(&definition)
    }

    /// The origin's primary trace: the expression, then each call that led to it.
    pub fn trace(&self, origins: &Origins, origin: Origin) -> Vec<Location> {
        origins.stack(origin).map(|node| self.location(node)).collect()
    }

    /// Where the reader of `file` sees this code: the innermost node in that file of each trace, the primary one first.
    /// So code of the prelude or of a library is attributed to the call that brought it in.
    pub fn sites_in(&self, file: File, origins: &Origins, origin: Origin) -> Vec<Location> {
        let site = |trace| origins.stack(trace).map(|node| self.location(node)).find(|at| at.file == file);
        itertools::Itertools::unique(origins.traces(origin).into_iter().filter_map(site)).collect()
    }
}

/// A shift whose count lowering found to be a constant for which Futhark defines no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UndefinedShift {
    /// The shift, then each call that led to it.
    pub trace: Vec<Location>,
    pub count: Scalar,
}

/// Why an entry point has no code at some stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The place at fault, then each call that led to it. It may start in the prelude, and may be empty.
    pub trace: Vec<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The entry point uses a definition that has errors, which the diagnostics describe.
    Invalid,
    /// The program is valid, but needs a feature that we lack or exceeds one of our limits.
    Unsupported,
    /// A bug of ours.
    Internal,
}
