//! Finds threads that meet at an element. The interpreter runs them one after another, which would hide that.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::array::MemoryError;

/// Who makes an access.
#[derive(Clone, Copy)]
pub(super) struct Agent {
    /// Counts the kernels that have been launched.
    pub launch: u64,
    /// The thread of a thread-level kernel, or the block of a block-level one.
    pub group: i64,
    /// In a block, which of its parallel operations is running, and which of its threads.
    pub lane: Option<(u64, i64)>,
}

/// Who is running, unless that is the host or its accesses are synchronised.
pub(super) type Running = Rc<Cell<Option<Agent>>>;

/// Who has touched the elements of one block.
pub(super) struct Accesses {
    running: Running,
    elements: RefCell<FxHashMap<i64, Touched>>,
}

#[derive(Default)]
struct Touched {
    writer: Option<Agent>,
    reader: Option<Agent>,
}

impl Agent {
    /// Whether nothing orders the two on a device.
    fn is_concurrent_with(self, other: Agent) -> bool {
        let lanes_differ = self.lane.zip(other.lane).is_some_and(|(ours, theirs)| ours.0 == theirs.0 && ours != theirs);
        self.launch == other.launch && (self.group != other.group || lanes_differ)
    }
}

impl Accesses {
    pub fn new(running: &Running) -> Accesses {
        Accesses { running: running.clone(), elements: RefCell::default() }
    }

    pub fn read(&self, position: i64) -> Result<(), MemoryError> {
        self.touch(position, false)
    }

    pub fn write(&self, position: i64) -> Result<(), MemoryError> {
        self.touch(position, true)
    }

    fn touch(&self, position: i64, writes: bool) -> Result<(), MemoryError> {
        let Some(agent) = self.running.get() else { return Ok(()) };
        let mut elements = self.elements.borrow_mut();
        let touched = elements.entry(position).or_default();
        let is_rival = |other: Option<Agent>| other.is_some_and(|other| other.is_concurrent_with(agent));
        if is_rival(touched.writer) || writes && is_rival(touched.reader) {
            return Err(MemoryError::Race);
        }
        if writes {
            touched.writer = Some(agent);
        } else if !is_rival(touched.reader) {
            // An earlier rival is kept, since this agent may go on to write.
            touched.reader = Some(agent);
        }
        Ok(())
    }
}
