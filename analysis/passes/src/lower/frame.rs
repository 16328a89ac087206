//! The variables in scope: values, sizes and types alike.
//!
//! Each call, branch and loop body has a frame, which sees its parent's variables. A frame only ever grows, so a closure
//! can keep one without copying it. Only a closure can, so the frames of a call that returns none are used again.

use std::cell::{Cell, RefCell};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use lens_ir::Atom;
use lens_semantics::{Arg, SizeExpr, Var};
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
    all: RefCell<PrimaryMap<Frame, FrameData<'db>>>,
    /// How many are in use. The others are empty, but have kept their memory.
    in_use: Cell<usize>,
}

/// A frame with room for more variables than this is not kept, since emptying it takes time in proportion.
const MAX_KEPT_SLOTS: usize = 64;

#[derive(Default)]
struct FrameData<'db> {
    parent: Option<Frame>,
    slots: FxHashMap<Var, Slot<'db>>,
    /// Size expressions that some value has witnessed, and that therefore need not be evaluated.
    sizes: FxHashMap<&'db SizeExpr, Atom>,
}

impl Slot<'_> {
    pub fn is_lifted(&self) -> bool {
        matches!(self, Slot::Type { lifted: true, .. } | Slot::Pending { lifted: true, .. })
    }
}

impl<'db> Frames<'db> {
    pub fn open(&self, parent: Option<Frame>) -> Frame {
        let (mut all, frame) = (self.all.borrow_mut(), Frame::new(self.in_use.replace(self.in_use.get() + 1)));
        if !all.is_valid(frame) {
            all.push(FrameData::default());
        }
        all[frame].parent = parent;
        frame
    }

    /// The frame that will be opened next.
    pub fn next(&self) -> Frame {
        Frame::new(self.in_use.get())
    }

    /// Ends `first` and all later frames, to which nothing may refer any more.
    pub fn close_from(&self, first: Frame) {
        let mut all = self.all.borrow_mut();
        for frame in (first.index()..self.in_use.replace(first.index())).map(Frame::new) {
            all[frame].slots.clear();
            all[frame].slots.shrink_to(MAX_KEPT_SLOTS);
            all[frame].sizes.clear();
        }
    }

    pub fn set(&self, frame: Frame, var: Var, slot: Slot<'db>) {
        self.all.borrow_mut()[frame].slots.insert(var, slot);
    }

    pub fn get(&self, frame: Frame, var: Var) -> Option<Slot<'db>> {
        self.find(frame, |data| data.slots.get(&var).cloned())
    }

    pub fn has(&self, frame: Frame, var: Var) -> bool {
        self.find(frame, |data| data.slots.contains_key(&var).then_some(())).is_some()
    }

    /// Whether the frame itself has the variable.
    pub fn owns(&self, frame: Frame, var: Var) -> bool {
        self.all.borrow()[frame].slots.contains_key(&var)
    }

    pub fn set_size(&self, frame: Frame, size: &'db SizeExpr, value: Atom) {
        self.all.borrow_mut()[frame].sizes.entry(size).or_insert(value);
    }

    pub fn forget_sizes(&self, frame: Frame) {
        self.all.borrow_mut()[frame].sizes.clear();
    }

    pub fn size(&self, frame: Frame, size: &SizeExpr) -> Option<Atom> {
        self.find(frame, |data| data.sizes.get(size).copied())
    }

    /// Looks in the frame and then in those around it.
    fn find<T>(&self, frame: Frame, look: impl FnMut(&FrameData<'db>) -> Option<T>) -> Option<T> {
        let frames = self.all.borrow();
        std::iter::successors(Some(&frames[frame]), |data| Some(&frames[data.parent?])).find_map(look)
    }
}
