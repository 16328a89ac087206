//! Shares numbered tasks among the cores.
//!
//! Each core has a *share* of consecutive numbers, so that from one launch to the next it meets the data that is in its own
//! cache. When that is done it takes from the others' shares, which balances uneven work. The caller works too, and waits only
//! for tasks that have been taken: a short launch is over before a sleeping core has woken, and does not pay for that.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::Thread;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::sample::{ThreadId, this_thread};

/// How often the caller looks whether the last tasks have ended, before it sleeps.
const SPINS: u32 = 4000;

static HELPERS: LazyLock<(ThreadPool, Vec<ThreadId>)> = LazyLock::new(|| {
    let pool = ThreadPoolBuilder::new().num_threads(cores() - 1).build().expect("threads can be started");
    let threads = pool.broadcast(|_| this_thread());
    (pool, threads)
});

pub fn helper_threads() -> &'static [ThreadId] {
    if cores() == 1 { &[] } else { &HELPERS.1 }
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

struct Job<F> {
    task: F,
    count: u32,
    shares: Vec<Share>,
    done: AtomicU32,
    caller: Thread,
}

/// On cache lines of its own.
#[repr(align(128))]
struct Share {
    next: AtomicU32,
    end: u32,
}

/// Returns once every task has ended. A task gets its number, and one below [`cores`] that no task running beside it has.
/// `launched` is called when the other cores have been woken.
pub fn run<F: Fn(u32, u32) + Send + Sync + 'static>(count: u32, launched: impl FnOnce(), task: F) {
    if count <= 1 || cores() == 1 {
        launched();
        return (0..count).for_each(|number| task(number, 0));
    }
    let workers = count.min(cores() as u32);
    let start = |worker: u32| (u64::from(count) * u64::from(worker) / u64::from(workers)) as u32;
    let shares = (0..workers).map(|worker| Share { next: start(worker).into(), end: start(worker + 1) }).collect();
    let job = Arc::new(Job { task, count, shares, done: 0.into(), caller: std::thread::current() });
    for _ in 1..workers {
        let job = job.clone();
        HELPERS.0.spawn(move || {
            if job.work(1 + rayon::current_thread_index().expect("a helper is in the pool") as u32) {
                job.caller.unpark();
            }
        });
    }
    launched();
    job.work(0);
    let mut spins = 0..SPINS;
    while job.done.load(Ordering::Acquire) < count {
        if spins.next().is_some() { std::hint::spin_loop() } else { std::thread::park() }
    }
}

impl<F: Fn(u32, u32)> Job<F> {
    /// Takes tasks while there are any, and says whether it ended the last.
    fn work(&self, core: u32) -> bool {
        let shares = self.shares.iter().cycle().skip(core as usize).take(self.shares.len());
        let numbers = shares.flat_map(|Share { next, end }| {
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(move |number| number < end)
        });
        let ended = numbers.map(|number| (self.task)(number, core)).count() as u32;
        ended > 0 && self.done.fetch_add(ended, Ordering::Release) + ended == self.count
    }
}
