//! Where a run is, as another thread sees it: a profiler's sampler, or whoever is about to give up on it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_ir::{FunctionId, Origin};
use lens_kernels::code::{Function, Inst, InstId, Op, walk};
use lens_kernels::host::{KernelId, NamedKernel, Program};
use lens_kernels::{Notes, Role};

use crate::execute::Routines;
use crate::{Monitor, Sample};

/// How often a run that is stuck is looked at,
const LOOKS: usize = 25;
/// and how far apart.
const PAUSE: Duration = Duration::from_millis(1);

/// A step of the host program, in a *context*: a function, and while a run is recorded also the calls that led to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    /// The first numbers are those of the functions themselves.
    pub context: u32,
    pub step: u32,
}

#[derive(Default)]
pub struct Whereabouts {
    /// A [`Site`] whose step counts from 1, or 0.
    site: AtomicU64,
    monitor: Mutex<Option<Arc<dyn Monitor>>>,
}

/// What a run that takes too long is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stuck {
    /// The one that has run all along, if any has.
    pub kernel: Option<KernelId>,
    /// The program's loops that it has stayed in, innermost first. Each is a chain of origins.
    pub loops: Vec<Vec<Origin>>,
    /// The device shows only the kernel, so `loops` has all of that kernel's, `while` loops first.
    pub is_uncertain: bool,
}

impl Site {
    fn word(self) -> u64 {
        (u64::from(self.context) << 32) + u64::from(self.step) + 1
    }
}

impl Whereabouts {
    pub(crate) fn begin(&self, monitor: Arc<dyn Monitor>) {
        self.set(None);
        *self.monitor.lock().expect("nothing panics under the lock") = Some(monitor);
    }

    #[inline]
    pub(crate) fn set(&self, site: Option<Site>) {
        self.site.store(site.map_or(0, Site::word), Ordering::Relaxed);
    }

    /// Where to store a step's site, and what to add to its number first.
    pub(crate) fn for_machine_code(&self, context: u32) -> (&AtomicU64, u64) {
        (&self.site, Site { context, step: 0 }.word())
    }

    pub(crate) fn get(&self) -> Option<Site> {
        let word = self.site.load(Ordering::Relaxed);
        Some(Site { context: (word >> 32) as u32, step: (word as u32).checked_sub(1)? })
    }

    /// Watches the run for a few hundredths of a second.
    pub fn stuck(&self, program: &Program) -> Stuck {
        let Some(monitor) = self.monitor.lock().expect("nothing panics under the lock").clone() else {
            return Stuck::default();
        };
        monitor.start(PAUSE);
        let look = |_| {
            std::thread::sleep(PAUSE);
            self.get()
        };
        let sites = (0..LOOKS).filter_map(look).unique().collect_vec();
        let samples = monitor.stop();

        let routines = Routines::new(program);
        let host_loops = |site: &Site| {
            let id = FunctionId::new(site.context as usize);
            let function = program.functions.get(id)?;
            Some(loops_around(&function.code, &function.notes, routines.inst(id, site.step)?))
        };
        let on_host = common_loops(sites.iter().filter_map(host_loops));
        // A host that moves on is not held up by any one launch.
        let kernel = samples.iter().map(|sample| sample.kernel).all_equal_value().ok().filter(|_| sites.len() <= 1);
        let Some(named) = kernel.and_then(|id| program.kernels.get(id)) else {
            return Stuck { kernel: None, loops: on_host, is_uncertain: false };
        };
        let mut located = samples.iter().filter(|sample| !sample.stack.is_empty()).peekable();
        let (in_kernel, is_uncertain) = match located.peek() {
            Some(_) => (common_loops(located.map(|sample| sampled_loops(named, sample))), false),
            None => (all_loops(named), true),
        };
        Stuck { kernel, loops: [in_kernel, on_host].concat(), is_uncertain }
    }
}

fn is_loop(inst: &Inst, notes: &Notes) -> bool {
    matches!(inst.op, Op::Loop(_) | Op::For(_)) && notes.role(inst.id) == Role::Statement
}

/// Outermost first.
fn loops_around(function: &Function, notes: &Notes, id: InstId) -> Vec<Vec<Origin>> {
    let mut around = Vec::new();
    walk(&function.body, &mut |inst| {
        if is_loop(inst, notes) {
            walk(std::slice::from_ref(inst), &mut |inner| {
                around.extend((inner.id == id).then(|| notes.chain(inst.id).to_vec()));
            });
        }
    });
    around
}

fn sampled_loops(kernel: &NamedKernel, sample: &Sample) -> Vec<Vec<Origin>> {
    let own = &kernel.code.function;
    let in_frame = |&(callee, inst)| {
        loops_around(Option::map_or(callee, own, |it| &own.callees[it]), kernel.notes.of_function(callee), inst)
    };
    sample.stack.iter().flat_map(in_frame).collect()
}

/// Those that all the nests start with, innermost first.
fn common_loops(nests: impl Iterator<Item = Vec<Vec<Origin>>>) -> Vec<Vec<Origin>> {
    let shared =
        nests.reduce(|shared, nest| shared.into_iter().zip(nest).map_while(|(a, b)| (a == b).then_some(a)).collect());
    shared.into_iter().flatten().rev().collect()
}

fn all_loops(kernel: &NamedKernel) -> Vec<Vec<Origin>> {
    let own = &kernel.code.function;
    let mut loops = Vec::new();
    for (callee, function) in [(None, own)].into_iter().chain(own.callees.iter().map(|(id, it)| (Some(id), it))) {
        let notes = kernel.notes.of_function(callee);
        walk(&function.body, &mut |inst| {
            loops.extend(is_loop(inst, notes).then(|| (matches!(inst.op, Op::For(_)), notes.chain(inst.id).to_vec())));
        });
    }
    loops.into_iter().sorted_by_key(|&(is_counted, _)| is_counted).map(|(_, chain)| chain).collect()
}
