//! Serialises an [`Arc`] so that what was shared is shared again afterwards: `#[serde(with = "lens_ir::sharing")]`.
//!
//! serde would write a copy for each reference, and so one of an array constant for each code version that uses it. It
//! passes no state along, so the values seen so far are kept by the thread, for the length of a [`scope`].

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Both sides number a value when they are done with it.
#[derive(Default)]
struct Seen {
    written: FxHashMap<*const (), usize>,
    read: Vec<Arc<dyn Any + Send + Sync>>,
}

#[derive(Serialize, Deserialize)]
enum Stored<T> {
    New(T),
    Earlier(usize),
}

thread_local!(static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) });

/// Writes or reads one message. Outside a scope, each reference is written as a copy.
pub fn scope<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Seen>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SEEN.set(self.0.take());
        }
    }
    let _outer = Restore(SEEN.replace(Some(Seen::default())));
    work()
}

pub fn serialize<T: Serialize, S: Serializer>(value: &Arc<T>, serializer: S) -> Result<S::Ok, S::Error> {
    let address = Arc::as_ptr(value).cast();
    if let Some(number) = with_seen(|seen| seen.written.get(&address).copied()) {
        return Stored::<&T>::Earlier(number).serialize(serializer);
    }
    let written = Stored::New(&**value).serialize(serializer)?;
    with_seen(|seen| seen.written.insert(address, seen.written.len()));
    Ok(written)
}

pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Arc<T>, D::Error>
where
    T: Deserialize<'de> + Send + Sync + 'static,
    D: Deserializer<'de>,
{
    match Stored::<T>::deserialize(deserializer)? {
        Stored::New(value) => {
            let value = Arc::new(value);
            SEEN.with_borrow_mut(|seen| seen.iter_mut().for_each(|seen| seen.read.push(value.clone())));
            Ok(value)
        }
        Stored::Earlier(number) => with_seen(|seen| seen.read.get(number)?.clone().downcast().ok())
            .ok_or_else(|| D::Error::custom("a reference to a value that has not been read")),
    }
}

fn with_seen<R>(work: impl FnOnce(&mut Seen) -> Option<R>) -> Option<R> {
    SEEN.with_borrow_mut(|seen| work(seen.as_mut()?))
}
