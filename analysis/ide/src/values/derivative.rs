//! Checks a derivative against finite differences, at the point where a run first takes it.
//!
//! A difference is itself only approximate. So each comes with a bound, from rounding and from how much it changes with half
//! the step, and the derivative is only said to be wrong if it is well outside that.

use std::cmp::Ordering;

use itertools::Itertools;
use lens_ir::{Mode, Prim, Scalar, Value};
use lens_kernels::host;
use lens_passes::watch::{Slopes, Watch, Watched, Wish};
use lens_passes::{Compiled, cancellable};
use lens_semantics::Span;

use super::search::report;
use super::{Inspector, Observation, Wording};
use crate::{FailureReport, Fault, Line, Place, format};

/// Each component of a gradient takes four runs of the function, so no more than these are tried.
const MOST_COMPONENTS: usize = 48;
/// By how many times its bound a difference has to be missed.
const MARGIN: f64 = 8.0;
/// A difference tells nothing if that margin is more than this share of it.
const TOO_ROUGH: f64 = 0.25;

/// An element of an input or an output: which flat value, and where in it.
type Component = (usize, usize);

/// The function's slope along one direction, as the differences see it.
#[derive(Clone, Copy, Default)]
struct Difference {
    central: f64,
    /// From the left and from the right.
    sides: [f64; 2],
    bound: f64,
}

struct SlopeCheck {
    component: Component,
    derivative: f64,
    difference: Difference,
}

impl SlopeCheck {
    fn tolerance(&self) -> f64 {
        MARGIN * self.difference.bound + 1e-6 * self.derivative.abs()
    }

    /// Above 1, the two disagree.
    fn excess(&self, slope: f64) -> f64 {
        let excess = (self.derivative - slope).abs() / self.tolerance().max(f64::MIN_POSITIVE);
        if self.derivative.is_finite() { excess } else { f64::INFINITY }
    }

    /// Whether the function bends there, and the derivative is that of one side.
    fn is_kink(&self) -> bool {
        let [left, right] = self.difference.sides;
        let is_near = |slope: f64| (self.derivative - slope).abs() <= 0.01 * (left - right).abs();
        self.excess(self.difference.central) > 1.0 && (is_near(left) || is_near(right))
    }

    fn is_telling(&self) -> bool {
        let size = self.derivative.abs().max(self.difference.central.abs());
        self.difference.central.is_finite()
            && (size == 0.0 || self.tolerance() <= TOO_ROUGH * size || self.excess(self.difference.central) > 1.0)
    }
}

enum Runnable {
    Interpreted(Box<Compiled>),
    Compiled(Box<host::Program>),
}

/// The function, at the point that the derivative was taken at.
struct Probe<'a, 'i> {
    inspector: &'a mut Inspector<'i>,
    function: Runnable,
    arguments: Vec<Value>,
    /// Of the coarsest float among the inputs and outputs.
    epsilon: f64,
}

impl Inspector<'_> {
    /// The one at `only`, or else all.
    pub(super) fn check_derivatives(&mut self, only: Option<&Place>) -> Result<Observation, FailureReport> {
        let (db, watched) = (self.db, self.entry.watched(self.db, Watch::Derivatives)?);
        let (hits, wording) =
            (self.search(&watched, Wish { hits: 1, elements: None })?, Wording { db, watched: &watched });
        let is_wanted = |span: &Span| only.is_none_or(|place| place.span(db) == *span);
        let wanted = hits.first.iter().filter_map(|hit| Some((hit, wording.span(hit.site).filter(is_wanted)?)));
        let (mut sentences, mut observation) = (Vec::new(), Observation::default());
        for (hit, span) in wanted.unique_by(|&(_, span)| span) {
            let Some(hit) = self.visit(&watched, hit.site, &hit.iteration(), 0)? else { continue };
            let arguments = hit.variables.iter().flatten().flatten().cloned().collect();
            let (is_wrong, verdict) = self.check_derivative(&watched, hit.site, arguments)?;
            let (text, iteration) = (wording.text(hit.site), wording.iteration(&hit.iterations));
            sentences.push(format!("`{text}` at {}{iteration} {verdict}", Line::of(db, span)));
            if is_wrong && !observation.is_wrong {
                (observation.is_wrong, observation.trace) = (true, wording.trace(hit.site));
            }
        }
        let until = hits.failure.map_or(".".to_owned(), |why| format!(" before it fails: {why}"));
        let which = if only.is_some() { "does not reach this derivative" } else { "takes no derivative" };
        observation.sentence = if sentences.is_empty() {
            format!("The run of `{}` {which}{until}", self.entry.name)
        } else {
            sentences.join("\n")
        };
        Ok(observation)
    }

    /// Whether it is wrong, and the rest of a sentence.
    fn check_derivative(
        &mut self,
        watched: &Watched,
        site: u32,
        arguments: Vec<Value>,
    ) -> Result<(bool, String), FailureReport> {
        let made = cancellable(self.db, |cancel| watched.slopes(site, cancel));
        let Slopes { derivative, names, function, slopes } =
            made.map_err(|it| FailureReport::of_passes(self.db, &it))?;
        if derivative.is_batch && arguments.last().is_some_and(|count| count.get(0).i64() == 0) {
            return Ok((false, "has no seeds, so there is nothing to check.".to_owned()));
        }
        let is_forward = derivative.mode == Mode::Forward;
        let end = arguments.len() - usize::from(derivative.is_batch);
        let first_seed = end - if is_forward { derivative.inputs } else { derivative.outputs };
        let first = |seed: &Value| if derivative.is_batch { seed.row(0).expect("a seed") } else { seed.clone() };
        let (seeds, first_input) =
            (arguments[first_seed..end].iter().map(first).collect_vec(), first_seed - derivative.inputs);

        let slopes = self.runnable(slopes).and_then(|program| self.execute(&program, &arguments))?;
        let epsilon = seeds.iter().chain(&slopes).map(|value| epsilon(value.prim)).fold(0.0, f64::max);
        let mut probe = Probe { function: self.runnable(function)?, inspector: self, arguments, epsilon };
        let checks = if is_forward {
            probe.tangents(first_input, &seeds, &slopes)?
        } else {
            probe.adjoints(first_input, &seeds, &slopes)?
        };

        let name = |(value, position): Component| {
            let own = names.get(value).filter(|name| !is_forward && !name.is_empty());
            let (noun, index) = (if is_forward { "result" } else { "argument" }, index_text(&slopes[value], position));
            match own {
                Some(name) => format!("`{name}{index}`"),
                None if slopes.len() == 1 && index.is_empty() => format!("the {noun}"),
                None if slopes.len() == 1 => format!("{index} of the {noun}"),
                None => format!("{index} of part {} of the {noun}", value + 1).trim_start_matches(" of ").to_owned(),
            }
        };
        Ok(verdict(&checks, components(&slopes).count(), name))
    }

    fn runnable(&self, compiled: Compiled) -> Result<Runnable, FailureReport> {
        Ok(if self.runner.is_some() {
            Runnable::Compiled(Box::new(self.generate(compiled)?))
        } else {
            Runnable::Interpreted(Box::new(compiled))
        })
    }

    fn execute(&mut self, program: &Runnable, arguments: &[Value]) -> Result<Vec<Value>, FailureReport> {
        match program {
            Runnable::Compiled(program) => {
                self.runner.as_deref_mut().expect("a device").run(program, arguments).map_err(report)
            }
            Runnable::Interpreted(it) => {
                lens_ir::interpret(&it.program, arguments, self.settings).map_err(|why| Fault::Program.because(why))
            }
        }
    }
}

impl Probe<'_, '_> {
    /// One direction gives all of the outputs' slopes.
    fn tangents(
        &mut self,
        first_input: usize,
        seeds: &[Value],
        slopes: &[Value],
    ) -> Result<Vec<SlopeCheck>, FailureReport> {
        let of_seeds = components(seeds)
            .map(|(value, position)| ((first_input + value, position), number(seeds, (value, position))));
        let direction = of_seeds.filter(|&(_, amount)| amount != 0.0).collect_vec();
        let samples = self.sample(&direction)?;
        let compare = |component| SlopeCheck {
            component,
            derivative: number(slopes, component),
            difference: samples.difference(&[(component, 1.0)]),
        };
        Ok(components(slopes).map(compare).collect())
    }

    /// Of too many components, it takes the steepest and some from all over.
    fn adjoints(
        &mut self,
        first_input: usize,
        seeds: &[Value],
        slopes: &[Value],
    ) -> Result<Vec<SlopeCheck>, FailureReport> {
        let weights =
            components(seeds).map(|it| (it, number(seeds, it))).filter(|&(_, weight)| weight != 0.0).collect_vec();
        let steepness = |component: &Component| number(slopes, *component).abs();
        let steepest =
            components(slopes).k_largest_by(MOST_COMPONENTS / 4, |a, b| steepness(a).total_cmp(&steepness(b)));
        let firsts = components(slopes).filter(|&(_, position)| position == 0).take(MOST_COMPONENTS / 4);
        let count = components(slopes).count();
        let stride = if count <= MOST_COMPONENTS { 1 } else { count.div_ceil(MOST_COMPONENTS / 2) | 1 };
        let compare = |component: Component| {
            let samples = self.sample(&[((first_input + component.0, component.1), 1.0)])?;
            Ok(SlopeCheck {
                component,
                derivative: number(slopes, component),
                difference: samples.difference(&weights),
            })
        };
        steepest.chain(firsts).chain(components(slopes).step_by(stride)).unique().map(compare).collect()
    }

    /// The direction has the amount for each component of the arguments that moves.
    fn sample(&mut self, direction: &[(Component, f64)]) -> Result<Samples, FailureReport> {
        let start = direction.iter().map(|&(component, _)| number(&self.arguments, component)).collect_vec();
        let reach = start.iter().fold(1.0, |most: f64, x| most.max(x.abs()));
        let speed = direction.iter().fold(f64::MIN_POSITIVE, |most, (_, amount)| most.max(amount.abs()));
        // With a power of two, moving one component is nearly exact.
        let step = (self.epsilon.cbrt() * reach / speed).log2().floor().min(500.0).exp2();
        let mut at = |offset: f64| {
            for (&((value, position), amount), x) in direction.iter().zip(&start) {
                let prim = self.arguments[value].prim;
                self.arguments[value].set(position, Scalar::from_float(prim, x + offset * step * amount));
            }
            self.inspector.execute(&self.function, &self.arguments)
        };
        Ok(Samples { outputs: [at(-1.0)?, at(-0.5)?, at(0.5)?, at(1.0)?, at(0.0)?], step, epsilon: self.epsilon })
    }
}

/// The outputs a step back, half a step back, half a step on, a step on, and at the point itself.
struct Samples {
    outputs: [Vec<Value>; 5],
    step: f64,
    epsilon: f64,
}

impl Samples {
    /// Of a weighted sum of outputs. It is not a number if their sizes change.
    fn difference(&self, weights: &[(Component, f64)]) -> Difference {
        let [back, half_back, half_on, on, here] = &self.outputs;
        if self.outputs.iter().any(|other| !other.iter().map(|it| &it.shape).eq(here.iter().map(|it| &it.shape))) {
            return Difference { central: f64::NAN, ..Difference::default() };
        }
        let slope = |from: &[Value], to: &[Value], steps: f64| {
            weights.iter().map(|&(it, weight)| weight * (number(to, it) - number(from, it))).sum::<f64>()
                / (steps * self.step)
        };
        // An output that does not move at all has no rounding error in its difference, unless all of them stand still.
        let size = |&(it, weight): &(Component, f64)| (weight * number(here, it)).abs();
        let moved = weights.iter().filter(|(it, _)| number(back, *it) != number(on, *it)).map(size).sum::<f64>();
        let rounding = self.epsilon * moved.max(weights.iter().map(size).fold(0.0, f64::max)) / self.step;
        let (wide, central) = (slope(back, on, 2.0), slope(half_back, half_on, 1.0));
        Difference {
            central,
            sides: [slope(half_back, here, 0.5), slope(here, half_on, 0.5)],
            bound: rounding + (wide - central).abs(),
        }
    }
}

fn verdict(checks: &[SlopeCheck], total: usize, name: impl Fn(Component) -> String) -> (bool, String) {
    let (kinks, smooth): (Vec<&SlopeCheck>, Vec<&SlopeCheck>) =
        checks.iter().filter(|it| it.is_telling()).partition(|it| it.is_kink());
    let excess = |it: &SlopeCheck| it.excess(it.difference.central);
    let badness = |it: &SlopeCheck| {
        [f64::from(excess(it) > 1.0), (it.derivative - it.difference.central).abs(), it.derivative.abs()]
    };
    let is_worse = |a: &&&SlopeCheck, b: &&&SlopeCheck| {
        badness(a).iter().zip(&badness(b)).map(|(a, b)| a.total_cmp(b)).fold(Ordering::Equal, Ordering::then)
    };
    let mut remarks = String::new();
    if let Some(kink) = kinks.first() {
        remarks += &format!(
            " The function has a kink in {}, such as {}.",
            format::count(kinks.len(), "component"),
            name(kink.component)
        );
    }
    let rough = checks.len() - kinks.len() - smooth.len();
    if rough > 0 {
        remarks += &format!(
            " For {}, rounding or a jump leaves the differences too rough to tell.",
            format::count(rough, "component")
        );
    }
    let Some(worst) = smooth.iter().max_by(is_worse) else {
        return (
            false,
            if total == 0 {
                "has no floating-point component to check.".to_owned()
            } else {
                format!("could not be checked.{remarks}")
            },
        );
    };
    let wrong = smooth.iter().filter(|it| excess(it) > 1.0).count();
    let tried =
        if smooth.len() == total { String::new() } else { format!(" tried, of {}", format::number(total as i64)) };
    let (checked, SlopeCheck { derivative, difference, .. }) = (format::count(smooth.len(), "component"), worst);
    let outcome = match wrong {
        0 => format!("agrees with finite differences in {checked}{tried}"),
        _ => format!("disagrees with finite differences in {wrong} of {checked}{tried}"),
    };
    let margin = if worst.tolerance() == 0.0 { String::new() } else { format!(" ± {:.0e}", worst.tolerance()) };
    let figures = format!("{} against {}{margin}", digits(*derivative), digits(difference.central));
    (wrong > 0, format!("{outcome}. The worst is {}: {figures}.{remarks}", name(worst.component)))
}

/// Six of them, without the zeros at the end.
fn digits(number: f64) -> String {
    format!("{:?}", format!("{number:.5e}").parse().unwrap_or(number))
}

/// Those that are floats.
fn components(values: &[Value]) -> impl Iterator<Item = Component> {
    let floats = values.iter().enumerate().filter(|(_, value)| value.prim.is_float());
    floats.flat_map(|(number, value)| (0..value.len()).map(move |position| (number, position)))
}

fn number(values: &[Value], (value, position): Component) -> f64 {
    values[value].get(position).float()
}

fn epsilon(prim: Prim) -> f64 {
    match prim {
        Prim::F16 => 1.0 / 1024.0,
        Prim::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// As in `[3, 7]`, or nothing for a scalar.
pub(super) fn index_text(array: &Value, mut position: usize) -> String {
    let mut index = vec![0; array.shape.len()];
    for (index, &size) in index.iter_mut().zip(&array.shape).rev() {
        (position, *index) = (position / size as usize, position % size as usize);
    }
    if index.is_empty() { String::new() } else { format!("[{}]", index.iter().join(", ")) }
}
