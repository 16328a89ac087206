//! Finite differences of a function, and whether a derivative agrees with them.
//!
//! A difference is itself only approximate. So each comes with a bound, from rounding and from how much it changes with
//! half the step, and the derivative is only said to be wrong if it is well outside that.

use itertools::Itertools;
use lens_ir::{Prim, Scalar, Value};

use crate::FailureReport;

/// Each component of a gradient takes four runs of the function, so no more than these are tried.
const MOST_COMPONENTS: usize = 48;
/// By how many times its bound a difference has to be missed.
const MARGIN: f64 = 8.0;
/// A difference tells nothing if that margin is more than this share of it.
const TOO_ROUGH: f64 = 0.25;
/// A derivative may be off by this share of itself, whatever the bound.
const LEAST_TOLERANCE: f64 = 1e-6;
/// At a kink, a derivative is that of one side if it misses that by at most this share of the bend.
const NEAR_ONE_SIDE: f64 = 0.01;
/// The exponent of the longest step, which keeps that finite when nothing moves.
const LONGEST_STEP_EXPONENT: f64 = 500.0;

/// An element of an input or an output: which flat value, and where in it.
pub(super) type Component = (usize, usize);

/// The function's slope along one direction, as the differences see it.
#[derive(Clone, Copy, Default)]
pub(super) struct Difference {
    pub central: f64,
    /// From the left and from the right.
    sides: [f64; 2],
    bound: f64,
}

/// One component of a derivative, beside the difference that it should equal.
pub(super) struct SlopeCheck {
    pub component: Component,
    pub derivative: f64,
    pub difference: Difference,
}

impl SlopeCheck {
    pub fn tolerance(&self) -> f64 {
        MARGIN * self.difference.bound + LEAST_TOLERANCE * self.derivative.abs()
    }

    pub fn error(&self) -> f64 {
        (self.derivative - self.difference.central).abs()
    }

    pub fn disagrees(&self) -> bool {
        !self.derivative.is_finite() || self.error() / self.tolerance().max(f64::MIN_POSITIVE) > 1.0
    }

    /// Whether the function bends there, and the derivative is that of one side.
    pub fn is_kink(&self) -> bool {
        let [left, right] = self.difference.sides;
        let is_near = |slope: f64| (self.derivative - slope).abs() <= NEAR_ONE_SIDE * (left - right).abs();
        self.disagrees() && (is_near(left) || is_near(right))
    }

    pub fn is_telling(&self) -> bool {
        let size = self.derivative.abs().max(self.difference.central.abs());
        self.difference.central.is_finite() && (size == 0.0 || self.tolerance() <= TOO_ROUGH * size || self.disagrees())
    }
}

/// Runs the function on these arguments.
pub(super) type Evaluate<'a> = &'a mut dyn FnMut(&[Value]) -> Result<Vec<Value>, FailureReport>;

/// The function, at the point that the derivative was taken at.
pub(super) struct Probe<'a> {
    pub function: Evaluate<'a>,
    pub arguments: Vec<Value>,
    /// The position among the arguments of the first that the derivative is taken with respect to.
    pub first_input: usize,
    /// Of the coarsest float among the inputs and outputs.
    pub epsilon: f64,
}

impl Probe<'_> {
    /// One direction gives all of the outputs' slopes.
    pub fn tangents(&mut self, seeds: &[Value], slopes: &[Value]) -> Result<Vec<SlopeCheck>, FailureReport> {
        let of_seeds = components(seeds)
            .map(|(value, position)| ((self.first_input + value, position), number(seeds, (value, position))));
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
    pub fn adjoints(&mut self, seeds: &[Value], slopes: &[Value]) -> Result<Vec<SlopeCheck>, FailureReport> {
        let weights =
            components(seeds).map(|it| (it, number(seeds, it))).filter(|&(_, weight)| weight != 0.0).collect_vec();
        let steepness = |component: &Component| number(slopes, *component).abs();
        let steepest =
            components(slopes).k_largest_by(MOST_COMPONENTS / 4, |a, b| steepness(a).total_cmp(&steepness(b)));
        let firsts = components(slopes).filter(|&(_, position)| position == 0).take(MOST_COMPONENTS / 4);
        let count = components(slopes).count();
        // An odd stride does not stay in one column of a matrix whose width is a power of two.
        let stride = if count <= MOST_COMPONENTS { 1 } else { count.div_ceil(MOST_COMPONENTS / 2) | 1 };
        let compare = |component: Component| {
            let samples = self.sample(&[((self.first_input + component.0, component.1), 1.0)])?;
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
        // The cube root balances rounding against curvature. With a power of two, moving one component is nearly exact.
        let step = (self.epsilon.cbrt() * reach / speed).log2().floor().min(LONGEST_STEP_EXPONENT).exp2();
        let mut at = |offset: f64| {
            for (&((value, position), amount), x) in direction.iter().zip(&start) {
                let prim = self.arguments[value].prim;
                self.arguments[value].set(position, Scalar::from_float(prim, x + offset * step * amount));
            }
            (self.function)(&self.arguments)
        };
        // The point itself comes last, which leaves the arguments as they were.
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

/// Those that are floats.
pub(super) fn components(values: &[Value]) -> impl Iterator<Item = Component> {
    let floats = values.iter().enumerate().filter(|(_, value)| value.prim.is_float());
    floats.flat_map(|(number, value)| (0..value.len()).map(move |position| (number, position)))
}

fn number(values: &[Value], (value, position): Component) -> f64 {
    values[value].get(position).float()
}

pub(super) fn epsilon(prim: Prim) -> f64 {
    match prim {
        Prim::F16 => 1.0 / 1024.0,
        Prim::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}
