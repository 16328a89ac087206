//! The variables in scope: values, sizes and types alike.
//!
//! Each call, branch and loop body has a frame, which sees its parent's variables. A frame only ever grows, so a closure
//! can keep one without copying it. All frames last until the entry point is lowered.

use std::cell::RefCell;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_semantics::{Arg, Var};
use rustc_hash::FxHashMap;

use super::value::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame(u32);
entity_impl!(Frame, "frame");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot<'db> {
    Value(Value<'db>),
    /// A type, given by a value that has it. Of its leaves only the primitive types count. The values of a lifted type
    /// can differ in size.
    Type {
        model: Value<'db>,
        lifted: bool,
    },
    /// A type or size argument, as it was written in the frame of its use.
    Pending {
        arg: &'db Arg,
        frame: Frame,
        lifted: bool,
    },
}

#[derive(Default)]
pub(super) struct Frames<'db> {
    parents: RefCell<PrimaryMap<Frame, Option<Frame>>>,
    slots: RefCell<FxHashMap<(Frame, Var), Slot<'db>>>,
}

impl Slot<'_> {
    pub fn is_lifted(&self) -> bool {
        matches!(self, Slot::Type { lifted: true, .. } | Slot::Pending { lifted: true, .. })
    }
}

impl<'db> Frames<'db> {
    pub fn open(&self, parent: Option<Frame>) -> Frame {
        self.parents.borrow_mut().push(parent)
    }

    pub fn set(&self, frame: Frame, var: Var, slot: Slot<'db>) {
        self.slots.borrow_mut().insert((frame, var), slot);
    }

    pub fn get(&self, frame: Frame, var: Var) -> Option<Slot<'db>> {
        let (parents, slots) = (self.parents.borrow(), self.slots.borrow());
        std::iter::successors(Some(frame), |&frame| parents[frame]).find_map(|frame| slots.get(&(frame, var))).cloned()
    }

    /// Whether the frame itself has the variable.
    pub fn owns(&self, frame: Frame, var: Var) -> bool {
        self.slots.borrow().contains_key(&(frame, var))
    }
}
