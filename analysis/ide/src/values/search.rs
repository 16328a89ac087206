//! Finds the hits of a watched program's sites: with the device if its marks can be compiled, and else with the interpreter.

use std::ops::ControlFlow;

use itertools::{Itertools, izip};
use lens_ir::{FunctionId, Iteration, Pause, Scalar, Value, Watcher, interpret_watched};
use lens_kernels::host;
use lens_passes::watch::{UNREACHED, Watched, Wish};
use lens_passes::{Compiled, cancellable, compile_lowered};
use lens_runtime::{ErrorKind, RunError};
use rustc_hash::FxHashMap;

use super::{Inspector, Runner};
use crate::{FailureReport, Fault};

/// Each run makes a log overflow several times less, so this many are never needed unless hits come in falling order.
const MAX_RUNS: usize = 12;

pub(super) struct Hit {
    pub site: u32,
    pub iterations: Vec<Iteration>,
    /// The flat values of each variable, unless it has been consumed or was not asked for.
    pub variables: Vec<Option<Vec<Value>>>,
}

#[derive(Default)]
pub(super) struct Hits {
    /// In the order of the source.
    pub first: Vec<Hit>,
    /// Why the run stopped early, if it did. Threads may then have been kept from earlier hits.
    pub failure: Option<String>,
    /// Whether hits may be missing for lack of runs.
    pub is_sample: bool,
}

impl Hits {
    /// Ends a sentence which says that the run does not do something.
    pub fn until_failure(&self) -> String {
        self.failure.as_ref().map_or(".".to_owned(), |why| format!(" before it fails: {why}"))
    }
}

impl Hit {
    pub fn iteration(&self) -> Vec<i64> {
        self.iterations.iter().map(|iteration| iteration.index).collect()
    }
}

impl Inspector<'_> {
    pub(super) fn is_compiled(&self, watched: &Watched) -> bool {
        self.runner.is_some() && watched.roots.is_some()
    }

    /// The first hits of each site.
    pub(super) fn search(&mut self, watched: &Watched, wish: Wish) -> Result<Hits, FailureReport> {
        if watched.placed().next().is_none() {
            return Ok(Hits::default());
        }
        let Some(roots) = watched.roots.as_ref().filter(|_| self.runner.is_some()) else {
            return Ok(self.search_interpreted(watched, wish));
        };
        let mut hits = Hits::default();
        for &root in roots {
            self.search_root(watched, root, wish, &mut hits)?;
        }
        Ok(hits)
    }

    /// It stops as soon as every site has all the hits that are wished for.
    fn search_interpreted(&self, watched: &Watched, wish: Wish) -> Hits {
        let mut first = Vec::new();
        let mut counts = FxHashMap::<u32, usize>::default();
        let mut unfinished = watched.placed().count();
        let failure = self.interpret(watched, |site, pause| {
            let count = counts.entry(site).or_default();
            *count += 1;
            if *count <= wish.hits {
                first.push(paused_hit(watched, site, pause, wish.elements));
            }
            if *count == wish.hits {
                unfinished -= 1;
            }
            unfinished > 0
        });
        // The interpreter computes a constant when it is first needed, and a device before all else.
        if watched.roots.is_some() {
            first.sort_by_key(|hit| watched.position(hit.site).function);
        }
        Hits { first, failure, is_sample: false }
    }

    fn search_root(
        &mut self,
        watched: &Watched,
        root: FunctionId,
        wish: Wish,
        hits: &mut Hits,
    ) -> Result<(), FailureReport> {
        let (logging, mut ledger) = cancellable(self.db, |cancel| watched.logging(root, wish, cancel));
        let program = self.generate(logging)?;
        for run in 1..=MAX_RUNS {
            let logged =
                self.with_arguments(watched, root, ledger.arguments(), |runner, all| runner.log(&program, all));
            let (log, failure) = logged.map_err(report)?;
            let failure = failure.map(program_error).transpose()?;
            let can_improve = ledger.narrow(&log);
            if can_improve && run < MAX_RUNS {
                continue;
            }
            let found = ledger.hits(&log).into_iter();
            let found = found.sorted_by_cached_key(|(site, iteration, _)| watched.position(*site).order(iteration));
            hits.first.extend(found.map(|(site, iteration, flat)| logged_hit(watched, site, &iteration, flat)));
            hits.failure = hits.failure.take().or(failure);
            hits.is_sample |= can_improve;
            break;
        }
        Ok(())
    }

    /// The hit in that iteration, with all of its values. In a recursion, `earlier` such hits are passed over.
    pub(super) fn visit(
        &mut self,
        watched: &Watched,
        site: u32,
        iteration: &[i64],
        earlier: usize,
    ) -> Result<Option<Hit>, FailureReport> {
        if !self.is_compiled(watched) {
            return Ok(self.visit_interpreted(watched, site, iteration, earlier));
        }
        let position = watched.position(site);
        let mut focus = cancellable(self.db, |cancel| watched.focus(site, cancel));
        let program = self.generate(focus.compiled.take().expect("it has not been compiled yet"))?;
        let indices = iteration.iter().map(|&index| Scalar::from(index).into());
        let outcome = self.with_arguments(watched, position.function, indices, |runner, all| runner.run(&program, all));
        let results = match outcome {
            Ok(results) => results,
            Err(error) if error.message == UNREACHED => return Ok(None),
            // A check that fails on the way has kept the run from there too, but a lack of memory need not have.
            Err(error) if error.kind == ErrorKind::Program && error.shortage.is_none() => return Ok(None),
            Err(error) => return Err(report(error)),
        };
        let (counts, variables) = focus.decode(results);
        let levels = izip!(position.repetitions(), iteration, counts);
        let iterations = levels.map(|(origin, &index, count)| Iteration { origin, index, count }).collect();
        Ok(Some(Hit { site, iterations, variables }))
    }

    fn visit_interpreted(&self, watched: &Watched, site: u32, iteration: &[i64], mut earlier: usize) -> Option<Hit> {
        let mut hit = None;
        self.interpret(watched, |reached, pause| {
            if reached == site && pause.iterations.iter().zip(iteration).all(|(it, &index)| it.index == index) {
                match earlier {
                    0 => hit = Some(paused_hit(watched, site, pause, Some(usize::MAX))),
                    _ => earlier -= 1,
                }
            }
            hit.is_none()
        });
        hit
    }

    pub(super) fn generate(&self, lowered: Compiled) -> Result<host::Program, FailureReport> {
        let target = self.entry.target();
        let compiled =
            compile_lowered(self.db, lowered, target.into()).map_err(|it| FailureReport::of_passes(self.db, &it))?;
        Ok(lens_kernels::generate(&compiled.program, &target.adapt(self.algorithms.clone())).program)
    }

    /// Gives `run` those of the root, and more.
    fn with_arguments<T>(
        &mut self,
        watched: &Watched,
        root: FunctionId,
        more: impl IntoIterator<Item = Value>,
        run: impl FnOnce(&mut dyn Runner, &[Value]) -> T,
    ) -> T {
        let own = self.arguments.len();
        self.arguments.extend(more);
        let first = if root == watched.program.entry { 0 } else { own };
        let outcome = run(self.runner.as_deref_mut().expect("the marks are compiled"), &self.arguments[first..]);
        self.arguments.truncate(own);
        outcome
    }

    /// Goes on while `reached` says so. Gives the error of the program, if it gets that far.
    fn interpret(&self, watched: &Watched, reached: impl FnMut(u32, Pause) -> bool) -> Option<String> {
        let mut listener = Listener { reached, goes_on: true };
        let outcome = interpret_watched(&watched.program, self.arguments, self.settings, Some(&mut listener));
        outcome.err().filter(|_| listener.goes_on).map(|error| error.message)
    }
}

struct Listener<F> {
    reached: F,
    goes_on: bool,
}

impl<F: FnMut(u32, Pause) -> bool> Watcher for Listener<F> {
    fn reached(&mut self, site: u32, pause: Pause) -> ControlFlow<()> {
        self.goes_on = (self.reached)(site, pause);
        if self.goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn paused_hit(watched: &Watched, site: u32, pause: Pause, elements: Option<usize>) -> Hit {
    let numbers = 0..watched.sites[site as usize].variables.len();
    let variables = numbers.map(|number| watched.read(pause.activation, (site, number), elements?)).collect();
    Hit { site, iterations: pause.iterations.to_vec(), variables }
}

fn logged_hit(watched: &Watched, site: u32, iteration: &[i64], flat: Vec<Value>) -> Hit {
    let position = watched.position(site);
    let has_values = !flat.is_empty() && !position.is_in_operator();
    let mut flat = flat.into_iter();
    let widths = watched.sites[site as usize].variables.iter().map(|variable| variable.ty.width());
    let variable = |width| (has_values || width == 0).then(|| flat.by_ref().take(width).collect());
    let iterations =
        position.repetitions().zip(iteration).map(|(origin, &index)| Iteration { origin, index, count: None });
    Hit { site, iterations: iterations.collect(), variables: widths.map(variable).collect() }
}

/// Its message, if the program is to blame.
fn program_error(error: RunError) -> Result<String, FailureReport> {
    if error.kind == ErrorKind::Program { Ok(error.message) } else { Err(report(error)) }
}

pub(super) fn report(error: RunError) -> FailureReport {
    Fault::from(error.kind).because(error.message)
}
