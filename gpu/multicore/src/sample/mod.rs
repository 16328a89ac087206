//! Finds out which instructions the cores are running, without changing the code that they run.
//!
//! A timer interrupts each thread, and the handler notes the address at which it was. A task also leaves a [`Trail`] of the
//! calls that it is in, so an address in a callee or in the maths library has its callers.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod interrupts;
mod map;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use crossbeam_queue::ArrayQueue;
use lens_kernels::host::KernelId;
use lens_runtime::{Compiled, Monitor, Sample};

use self::interrupts::Timer;
pub use self::interrupts::{CAN_INTERRUPT, ThreadId, this_thread};
pub use self::map::{FunctionMap, KernelMap, TRAIL_LENGTH, trail_slots};
use crate::tasks;

/// Later ones are dropped.
const MAX_SAMPLES: usize = 1 << 16;

/// For each depth of calls, the id of the last call instruction that ran at it.
pub type Trail = [u32; TRAIL_LENGTH];
const NO_CALL: u32 = u32::MAX;

#[derive(Default)]
pub struct Sampler {
    is_on: AtomicBool,
    interruptions: OnceLock<ArrayQueue<Interruption>>,
    /// The thread that launches kernels, and takes part in them.
    pub launcher: Mutex<Option<ThreadId>>,
    /// By the number that each kernel is [`Compiled`] under.
    pub maps: Mutex<Vec<KernelMap>>,
    timers: Mutex<Vec<Timer>>,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub compiled: Compiled,
    pub label: KernelId,
}

struct Interruption {
    launch: Launch,
    address: usize,
    trail: Trail,
}

/// What a task has on its stack for the handler.
struct Task<'a> {
    sampler: &'a Sampler,
    launch: Launch,
    trail: Cell<Trail>,
}

thread_local! {
    static RUNNING: Cell<*const Task<'static>> = const { Cell::new(std::ptr::null()) };
}

impl Sampler {
    /// `code` gets the trail to write.
    pub fn run_task(&self, launch: Launch, code: impl FnOnce(*mut Trail)) {
        let task = Task { sampler: self, launch, trail: Cell::new([NO_CALL; TRAIL_LENGTH]) };
        compiler_fence(Ordering::SeqCst);
        RUNNING.set(std::ptr::from_ref(&task).cast());
        code(task.trail.as_ptr());
        RUNNING.set(std::ptr::null());
        compiler_fence(Ordering::SeqCst);
    }
}

/// Runs in a signal handler, so it takes no lock and allocates nothing.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
fn interrupted(address: usize) {
    // SAFETY: the pointer is set only while its task is on this thread's stack.
    let Some(Task { sampler, launch, trail }) = (unsafe { RUNNING.get().as_ref() }) else { return };
    if let Some(queue) = sampler.interruptions.get().filter(|_| sampler.is_on.load(Ordering::Relaxed)) {
        _ = queue.push(Interruption { launch: *launch, address, trail: trail.get() });
    }
}

impl Monitor for Sampler {
    fn start(&self, period: Duration) {
        self.interruptions.get_or_init(|| ArrayQueue::new(MAX_SAMPLES));
        self.is_on.store(true, Ordering::Relaxed);
        let threads = tasks::helper_threads().iter().copied().chain(*lock(&self.launcher));
        // With many cores, each has fewer samples to give.
        let period = period * tasks::cores().div_ceil(8) as u32;
        *lock(&self.timers) = threads.filter_map(|thread| Timer::start(thread, period)).collect();
    }

    fn stop(&self) -> Vec<Sample> {
        lock(&self.timers).clear();
        self.is_on.store(false, Ordering::Relaxed);
        let maps = lock(&self.maps);
        let sample = |Interruption { launch, address, trail }| {
            let stack = maps.get(launch.compiled.0)?.stack(address, &trail);
            Some(Sample { kernel: launch.label, stack })
        };
        std::iter::from_fn(|| self.interruptions.get()?.pop()).filter_map(sample).collect()
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under the lock")
}
