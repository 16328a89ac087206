//! Makes a counterexample smaller, with the program's own shrinker or else by cutting rows and lowering elements.
//!
//! A smaller candidate is taken only if it fails in the same way: the property is false, or stops at the same place.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use lens_ide::{FailureReport, Fault};
use lens_ir::{Length, Scalar, Value};

use super::{Counterexample, Property, Ruling, random_word};
use crate::callable::Callable;
use crate::engine::Engine;

/// How many smaller candidates are looked at in all.
const BUDGET: usize = 10_000;
/// The program's shrinker has done what it can when so many of its candidates in a row are no gain.
const MISSES: usize = 200;

type Step<T> = Result<T, FailureReport>;

pub(super) struct Shrinker<'a> {
    property: &'a Property<'a>,
    engine: &'a mut Engine,
    report: &'a dyn Fn(Counterexample),
    smallest: Vec<Value>,
    found: Counterexample,
    /// The hashes of the candidates so far. A shrinker that goes round in a circle gains nothing.
    seen: HashSet<u64>,
}

impl<'a> Shrinker<'a> {
    pub fn new(
        property: &'a Property<'a>,
        engine: &'a mut Engine,
        report: &'a dyn Fn(Counterexample),
        smallest: Vec<Value>,
        found: Counterexample,
    ) -> Shrinker<'a> {
        Shrinker { property, engine, report, seen: HashSet::from([hash(&smallest)]), smallest, found }
    }

    pub fn shrink(mut self, rng: &mut Rng) -> Step<()> {
        match self.property.shrinker.as_ref().map(|shrinker| self.follow(shrinker, rng)) {
            Some(Err(failure)) if failure.fault == Fault::Program => {
                self.found.shrinking_failure = Some(failure);
                (self.report)(self.found.clone());
            }
            Some(ended) => return ended,
            None => {}
        }
        while self.property.is_transparent && (self.cut_rows()? | self.lower_elements()?) {}
        Ok(())
    }

    fn follow(&mut self, shrinker: &Callable, rng: &mut Rng) -> Step<()> {
        let mut misses = 0;
        while misses < MISSES && !self.is_spent() {
            let arguments = [&self.smallest[..], &[random_word(rng).into()]].concat();
            let candidate = shrinker.call(self.engine, &arguments)?;
            misses = if self.attempt(candidate)? { 0 } else { misses + 1 };
        }
        Ok(())
    }

    /// Tries each length without all of its rows, then without each half, and so on. Tells whether anything was cut.
    fn cut_rows(&mut self) -> Step<bool> {
        let lengths = &self.property.predicate.signature().lengths;
        let steps = self.found.steps;
        for &length in lengths.iter().flatten().unique() {
            let Length::Like { input, dimension } = length else { continue };
            let size = |shrinker: &Self| shrinker.smallest[input].shape[dimension];
            for count in halvings(size(self).into()).map(|count| count as u64) {
                let mut start = 0;
                while start + count <= size(self) && !self.is_spent() {
                    let candidate = self.without(length, start..start + count);
                    start += if self.attempt(candidate)? { 0 } else { count };
                }
            }
        }
        Ok(self.found.steps > steps)
    }

    /// The rows go from each dimension that has this length.
    fn without(&self, length: Length, rows: Range<u64>) -> Vec<Value> {
        let cut = |(value, lengths): (&Value, &Vec<Length>)| {
            // A generator may give a dimension another length than the property wants.
            let dimensions = lengths.iter().positions(|&it| it == length).filter(|&it| rows.end <= value.shape[it]);
            dimensions.fold(value.clone(), |value, dimension| value.without(dimension, rows.clone()))
        };
        self.smallest.iter().zip(&self.property.predicate.signature().lengths).map(cut).collect()
    }

    /// Tells whether any was lowered.
    fn lower_elements(&mut self) -> Step<bool> {
        let steps = self.found.steps;
        for flat in 0..self.smallest.len() {
            for position in 0..self.smallest[flat].len() {
                while self.lower(flat, position)? {}
            }
        }
        Ok(self.found.steps > steps)
    }

    fn lower(&mut self, flat: usize, position: usize) -> Step<bool> {
        for element in simpler(self.smallest[flat].get(position)) {
            if self.is_spent() {
                break;
            }
            let mut candidate = self.smallest.clone();
            candidate[flat].set(position, element);
            if self.attempt(candidate)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes the candidate if it is a counterexample like the last.
    fn attempt(&mut self, candidate: Vec<Value>) -> Step<bool> {
        if !self.seen.insert(hash(&candidate)) {
            return Ok(false);
        }
        let Ruling::Fails(error) = self.property.ruling(self.engine, &candidate)? else { return Ok(false) };
        if error.as_ref().map(|error| &error.trace) != self.found.error.as_ref().map(|error| &error.trace) {
            return Ok(false);
        }
        self.found.text = self.property.text(&candidate);
        self.found.error = error;
        self.smallest = candidate;
        self.found.steps += 1;
        (self.report)(self.found.clone());
        Ok(true)
    }

    fn is_spent(&self) -> bool {
        self.seen.len() > BUDGET
    }
}

fn hash(candidate: &[Value]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(candidate)
}

/// The number, half of it, and so on while that is not 0.
fn halvings(number: i128) -> impl Iterator<Item = i128> {
    std::iter::successors(Some(number), |number| Some(number / 2)).take_while(|&number| number != 0)
}

/// The simplest first: nearer to 0, positive, or with fewer decimals.
fn simpler(element: Scalar) -> Vec<Scalar> {
    let prim = element.prim();
    if !prim.is_float() {
        let number = element.int();
        let nearer = halvings(number).map(|step| number - step).chain((number < 0).then_some(-number));
        return nearer.map(|number| Scalar::from_int(prim, number)).filter(|&simpler| simpler != element).collect();
    }
    let number = element.float();
    let rounded = (0..4).map(|decimals| 10f64.powi(decimals)).map(|scale| (number * scale).round() / scale);
    let candidates = [0.0, number.abs(), (number / 2.0).trunc()].into_iter().chain(rounded);
    // The shorter text is the simpler, and that order leads round in no circle.
    let weight = |scalar: Scalar| (scalar.to_string().len(), scalar.float().abs().to_bits());
    candidates
        .map(|number| Scalar::from_float(prim, number))
        .filter(|&simpler| weight(simpler) < weight(element))
        .collect()
}
