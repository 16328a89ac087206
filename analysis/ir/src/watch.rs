//! The operations of a program whose values are being watched. No other program has them.

use serde::{Deserialize, Serialize};

use crate::{Atom, Function, Op, Var};

/// A point of the source, with what is to be seen there. The interpreter tells its [`Watcher`](crate::Watcher) of one, and
/// no pass after lowering meets any. Its result is a `bool` that is always true, for other statements' `checks`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    pub site: u32,
    /// It counts as reached only if this holds.
    pub when: Atom,
    pub values: Vec<Atom>,
}

/// Appends a record to a region of a `u64` argument of the program, without consuming that. The region's first word counts
/// the records, up to one or more beyond its capacity. The result tells whether there was room.
///
/// The passes take it for pure, so it runs only if its result is needed, in no particular order, and perhaps twice.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Log {
    pub array: Var,
    pub start: i64,
    /// In records.
    pub capacity: i64,
    /// Scalars, whose bits are the record's words.
    pub words: Vec<Atom>,
}

impl Function {
    pub fn has_marks(&self) -> bool {
        self.stms.values().any(|stm| matches!(stm.op, Op::Mark(_)))
    }
}
