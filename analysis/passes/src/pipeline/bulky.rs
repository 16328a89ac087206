//! Large values that are freed on a thread of their own.
//!
//! An edit waits until every query has unwound, and then frees the results that were replaced since the last edit. Both
//! would take time in proportion to the program, before its diagnostics can start.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};

/// Dropping a tree recurses as deeply as the program nests.
const STACK_BYTES: usize = 64 << 20;

static DISCARDED: LazyLock<Sender<Box<dyn Send>>> = LazyLock::new(|| {
    let (sender, values) = mpsc::channel();
    // Without the thread, sending fails, and so drops the value where it is.
    _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || values.into_iter().for_each(drop));
    sender
});

/// A `Box` whose contents are dropped in the background.
#[derive(Debug, PartialEq, Eq)]
pub struct Bulky<T: Send + 'static>(Option<Box<T>>);

impl<T: Send> Bulky<T> {
    pub fn new(value: T) -> Bulky<T> {
        Bulky(Some(Box::new(value)))
    }
}

impl<T: Send> Deref for Bulky<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping empties it")
    }
}

impl<T: Send> DerefMut for Bulky<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only dropping empties it")
    }
}

impl<T: Send> Drop for Bulky<T> {
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            _ = DISCARDED.send(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread::{self, ThreadId};

    use super::*;

    struct Witness(Sender<ThreadId>);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.send(thread::current().id()).unwrap();
        }
    }

    #[test]
    fn the_contents_are_dropped_by_another_thread() {
        let (sender, droppers) = mpsc::channel();
        drop(Bulky::new(Witness(sender)));
        assert_ne!(droppers.recv().unwrap(), thread::current().id());
    }
}
