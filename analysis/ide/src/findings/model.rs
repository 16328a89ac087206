//! Predicts the time of each kernel and host loop from the selected input's sizes.
//!
//! The model is crude, since it has only to rank: a kernel takes its work over the threads that it can use, and its bytes
//! over the bandwidth. A function is walked at its first call, and both arms of a branch count half.

use lens_ir::{Body, FunctionId, Level, Loop, LoopForm, Op, Program, Stm, deep};
use rustc_hash::{FxHashMap, FxHashSet};

use super::case::{At, Copying, HostLoop, Kernel};
use crate::inventory::{Inventory, Reach};
use crate::scenario::Scenario;
use crate::{Database, Target};

/// Stands in for a trip count or a width that is not known.
const GUESS: f64 = 16.0;

/// Of a typical device. The times are seconds.
struct Speeds {
    launch: f64,
    /// For the host to read one element that a kernel has written.
    round_trip: f64,
    /// Of one addition on the host, and in one thread.
    host_step: f64,
    thread_step: f64,
    /// How many threads make progress at once.
    threads: f64,
    bytes_per_second: f64,
}

const GPU: Speeds = Speeds {
    launch: 5e-6,
    round_trip: 2e-5,
    host_step: 3e-9,
    thread_step: 2e-9,
    threads: 20_000.0,
    bytes_per_second: 5e11,
};
const CPU: Speeds =
    Speeds { launch: 2e-6, round_trip: 0.0, host_step: 3e-9, thread_step: 3e-10, threads: 8.0, bytes_per_second: 4e10 };

#[derive(Default)]
pub(super) struct Prediction<'a> {
    pub kernels: Vec<Kernel<'a>>,
    pub loops: Vec<HostLoop<'a>>,
    pub copies: Vec<Copying<'a>>,
    pub seconds: f64,
    pub is_complete: bool,
}

struct Model<'a, 's> {
    db: &'a Database,
    program: &'a Program,
    scenario: &'s Scenario<'a>,
    inventory: &'s Inventory,
    speeds: &'static Speeds,
    prediction: Prediction<'a>,
    /// Positions among the loops of those that the walk is in, innermost last.
    open: Vec<usize>,
    walked: FxHashSet<FunctionId>,
    callees: FxHashMap<FunctionId, f64>,
    /// How many numbers have been guessed so far.
    guesses: usize,
}

pub(super) fn predict<'a>(
    db: &'a Database,
    program: &'a Program,
    scenario: &Scenario<'a>,
    inventory: &Inventory,
    target: Target,
) -> Prediction<'a> {
    let speeds = if target == Target::Gpu { &GPU } else { &CPU };
    let (prediction, open, walked, callees) = Default::default();
    let mut model = Model { db, program, scenario, inventory, speeds, prediction, open, walked, callees, guesses: 0 };
    model.call(program.entry, 1.0);
    Prediction { is_complete: model.guesses == 0, ..model.prediction }
}

impl<'a> Model<'a, '_> {
    fn call(&mut self, id: FunctionId, runs: f64) {
        match self.walked.insert(id) {
            true => self.host(id, &self.program.functions[id].body, runs),
            false => self.guesses += 1,
        }
    }

    fn host(&mut self, id: FunctionId, body: &Body, runs: f64) {
        let function = &self.program.functions[id];
        let mut has_launched = false;
        for &stm in &body.stms {
            self.db.poll();
            let at = At { id: (id, stm), function, stm: &function[stm] };
            let kernel = self.inventory.kernel(id, stm);
            let around = self.open.last().map(|&it| self.prediction.loops[it].at.stm);
            match (&at.stm.op, kernel) {
                (_, Some((_, step))) if step.path.is_avoided() => {}
                (_, Some((name, _))) => {
                    self.kernel(name, at, runs, around);
                    has_launched = true;
                }
                (Op::Loop(repeated), _) => deep(|| self.host_loop(at, repeated, runs)),
                (Op::Call(call), _) => deep(|| self.call(call.function, runs)),
                (Op::Branch(branch), _) => {
                    let reaches = self.inventory.arms.get(&at.id).map_or(&[][..], Vec::as_slice);
                    let arms = || branch.arms.iter().zip(reaches).filter(|(_, reach)| **reach != Reach::Avoided);
                    let each = runs / arms().count() as f64;
                    arms().for_each(|(arm, _)| deep(|| self.host(id, arm, each)));
                }
                _ if copied_elements(at).next().is_some() => {
                    let seconds = runs * (self.speeds.launch + self.copied_bytes(at) / self.speeds.bytes_per_second);
                    self.prediction.seconds += seconds;
                    self.prediction.copies.push(Copying { at, around, kernel: None, seconds });
                }
                (op, _) => {
                    let waits = is_element_read(at) && std::mem::take(&mut has_launched);
                    self.open
                        .iter()
                        .for_each(|&it| self.prediction.loops[it].waits |= waits && self.speeds.round_trip > 0.0);
                    let overhead = if waits { runs * self.speeds.round_trip } else { 0.0 };
                    self.charge_loops(runs * step_work(op) * self.speeds.host_step, overhead);
                }
            }
        }
    }

    fn host_loop(&mut self, at: At<'a>, repeated: &Loop, runs: f64) {
        let guesses = self.guesses;
        let (trips, first) = (runs * self.trips(at.id.0, repeated), self.prediction.kernels.len());
        let outer = self.open.last().copied();
        let is_known = guesses == self.guesses && outer.is_none_or(|it| self.prediction.loops[it].trips.is_some());
        let known = is_known.then_some(trips);
        self.open.push(self.prediction.loops.len());
        self.prediction.loops.push(HostLoop {
            at,
            trips: known,
            kernels: first..first,
            outer,
            sequential: 0.0,
            overhead: 0.0,
            waits: false,
        });
        self.host(at.id.0, &repeated.body, trips);
        let position = self.open.pop().expect("it was pushed");
        self.prediction.loops[position].kernels.end = self.prediction.kernels.len();
    }

    fn charge_loops(&mut self, sequential: f64, overhead: f64) {
        self.prediction.seconds += sequential + overhead;
        for &position in &self.open {
            self.prediction.loops[position].sequential += sequential;
            self.prediction.loops[position].overhead += overhead;
        }
    }

    fn kernel(&mut self, name: &lens_syntax::SmolStr, at: At<'a>, runs: f64, around: Option<&'a Stm>) {
        let (guesses, first_copy) = (self.guesses, self.prediction.copies.len());
        let points = match &at.stm.op {
            Op::Soac(soac) => {
                let lanes = if let Level::Block(grid) = soac.level { Some(grid.block_size) } else { None };
                self.count(at.id.0, &soac.widths().into_iter().chain(lanes).collect::<Vec<_>>())
            }
            Op::Loop(_) => 1.0,
            _ => at.stm.results.first().map_or(1.0, |&array| self.count(at.id.0, at.function.shape(array))),
        };
        let knows_points = guesses == self.guesses;
        let all = self.work(at, around, 1.0);
        // Until now, a copy's seconds have been its work.
        let (work, speeds) = (all / points.max(1.0), self.speeds);
        let bytes = self.stored_bytes(at);
        let each =
            work * speeds.thread_step * (points / speeds.threads).max(1.0) + 2.0 * bytes / speeds.bytes_per_second;
        for copying in &mut self.prediction.copies[first_copy..] {
            (copying.kernel, copying.seconds) =
                (Some(self.prediction.kernels.len()), runs * each * copying.seconds / all);
        }
        self.charge_loops(0.0, runs * speeds.launch);
        self.prediction.seconds += runs * each;
        self.prediction.kernels.push(Kernel {
            name: name.clone(),
            at,
            points: knows_points.then_some(points),
            work: (guesses == self.guesses).then_some(work),
            runs,
            seconds: runs * each,
            activities: Vec::new(),
        });
    }

    /// In additions, of a statement in a kernel that runs so many times.
    fn work(&mut self, at: At<'a>, around: Option<&'a Stm>, runs: f64) -> f64 {
        let (repeats, around) = match &at.stm.op {
            Op::Loop(repeated) => (self.trips(at.id.0, repeated), Some(at.stm)),
            Op::Soac(soac) => (self.count(at.id.0, &soac.widths()), around),
            Op::Branch(branch) => (1.0 / branch.arms.len() as f64, around),
            Op::Call(call) => return runs * self.callee(call.function),
            _ if copied_elements(at).next().is_some() => {
                let work = runs * self.copied_bytes(at);
                self.prediction.copies.push(Copying { at, around, kernel: None, seconds: work });
                return work;
            }
            op => return runs * step_work(op),
        };
        let bodies = at.stm.op.regions();
        let work = bodies.iter().map(|region| deep(|| self.body_work(at.id.0, region.body, around, runs * repeats)));
        runs * repeats + work.sum::<f64>()
    }

    fn body_work(&mut self, id: FunctionId, body: &Body, around: Option<&'a Stm>, runs: f64) -> f64 {
        let function = &self.program.functions[id];
        self.db.poll();
        body.stms.iter().map(|&stm| self.work(At { id: (id, stm), function, stm: &function[stm] }, around, runs)).sum()
    }

    fn callee(&mut self, id: FunctionId) -> f64 {
        if let Some(&known) = self.callees.get(&id) {
            return known;
        }
        let work = deep(|| self.body_work(id, &self.program.functions[id].body, None, 1.0)).min(f64::from(u32::MAX));
        *self.callees.entry(id).or_insert(work)
    }

    fn trips(&mut self, id: FunctionId, repeated: &Loop) -> f64 {
        match repeated.form {
            LoopForm::For { count, .. } => self.count(id, &[count]),
            LoopForm::While(_) => self.guess(),
        }
    }

    fn count(&mut self, id: FunctionId, factors: &[lens_ir::Atom]) -> f64 {
        let factor = |&atom| self.scenario.int(id, atom).map_or_else(|| self.guess(), |count| count.max(0) as f64);
        factors.iter().map(factor).product()
    }

    fn guess(&mut self) -> f64 {
        self.guesses += 1;
        GUESS
    }

    /// Read and written.
    fn copied_bytes(&mut self, at: At) -> f64 {
        2.0 * copied_elements(at).map(|array| self.bytes(at, array)).sum::<f64>()
    }

    fn stored_bytes(&mut self, at: At) -> f64 {
        let arrays = at.stm.results.iter().copied().filter(|&result| at.function.ty(result).is_array());
        arrays.map(|array| self.bytes(at, array)).sum()
    }

    fn bytes(&mut self, at: At, array: lens_ir::Var) -> f64 {
        self.count(at.id.0, at.function.shape(array)) * at.function.ty(array).prim().bytes() as f64
    }
}

/// The arrays that a statement copies.
pub(super) fn copied_elements(at: At) -> impl Iterator<Item = lens_ir::Var> {
    let sources = at.function.moves(at.stm).into_iter().filter_map(|it| it.source.as_var());
    sources.filter(move |&source| at.function.ty(source).is_array())
}

fn is_element_read(at: At) -> bool {
    matches!(at.stm.op, Op::Index { .. }) && at.function.ty(at.stm.results[0]).is_scalar()
}

fn step_work(op: &Op) -> f64 {
    match op {
        Op::Prim(op, _) if !op.is_cheap() => 8.0,
        Op::Index { .. } | Op::Update { .. } | Op::Write { .. } => 4.0,
        Op::Prim(..) | Op::Assert(..) => 1.0,
        _ => 0.0,
    }
}
