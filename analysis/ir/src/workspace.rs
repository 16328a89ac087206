//! What a pass works with, besides the function that it reads.

use std::cell::{RefCell, RefMut};

use crate::Tables;

/// Lets whoever runs a pass stop it. The pass polls the token as it goes, and the token unwinds if the answer is no
/// longer wanted.
#[derive(Clone, Copy)]
pub struct Cancel<'a>(pub &'a dyn Fn());

/// The tables that a pass adds to, and the token that can stop it.
pub struct Workspace<'a> {
    tables: RefCell<Tables>,
    pub cancel: Cancel<'a>,
}

/// A pass does little enough for one statement to poll at only one in so many.
const POLLING_INTERVAL: u32 = 64;

impl Cancel<'_> {
    pub const NEVER: Cancel<'static> = Cancel(&|| {});

    pub fn poll(self) {
        (self.0)();
    }

    /// For a loop over many small steps, which have these numbers.
    pub fn poll_at(self, step: u32) {
        if step.is_multiple_of(POLLING_INTERVAL) {
            self.poll();
        }
    }
}

impl<'a> Workspace<'a> {
    pub fn new(tables: Tables, cancel: Cancel<'a>) -> Workspace<'a> {
        Workspace { tables: RefCell::new(tables), cancel }
    }

    pub fn tables(&self) -> RefMut<'_, Tables> {
        self.tables.borrow_mut()
    }

    pub fn into_tables(self) -> Tables {
        self.tables.into_inner()
    }
}
