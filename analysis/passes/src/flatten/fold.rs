//! Reductions and scans, together called *folds*.
//!
//! In a uniform nest a fold is the same fold with more axes. In a ragged one it is a single scan over all elements,
//! each of which carries its segment's number as a *key*: the operator combines only values with equal keys, and a
//! reduction takes the last value of each segment (see `ragged`). Unlike a flag, the key also lets the operator read
//! its own segment's variables, and the key -1 serves as the neutral element where the old one differs between
//! segments.

use std::rc::Rc;

use lens_ir::{Atom, Axis, Body, Operator, Output, Permutation, Shape, Var};

use super::Lifter;
use super::elementwise::{Elementwise, filler};
use super::nest::Nest;
use super::prepare::operator_inputs;
use super::thread::Thread;

pub(super) struct Fold<'c> {
    pub operator: &'c Operator,
    /// The old body, and those of its results that this takes.
    pub body: &'c Body,
    pub values: &'c [Atom],
    pub is_scan: bool,
    elementwise: Option<Elementwise>,
    /// The new axes that an elementwise operator adds.
    pub lanes: Shape,
    inputs: Vec<Var>,
    /// In the new function, if one serves all segments and lanes.
    pub neutral: Option<Vec<Atom>>,
    pub is_keyed: bool,
}

impl<'c> Fold<'c> {
    /// What one point gives to the new operator.
    pub fn operands(&self, thread: &mut Thread<'_, 'c>, nest: &Nest, lane: &[Atom]) -> Vec<Atom> {
        let (lifter, b) = (thread.lifter, thread.lifter.b);
        let mut operands = self.in_lane(thread, self.values, lane);
        if self.neutral.is_none() {
            let neutral = self.in_lane(thread, &self.operator.neutral, lane);
            let is_first = b.eq(thread.position(nest)[0], 0);
            thread.fetch_all(&self.inputs);
            let started = || thread.combine(self.operator, self.elementwise.as_ref(), &neutral, &operands);
            operands = b.branch(is_first, started, || operands.clone());
        }
        let fitted = |(operand, &like): (Atom, &Atom)| b.coerce(operand, &lifter.host.shape(like)[lane.len()..]);
        let key = if nest.segments().is_some() { thread.point(nest.parent()).number } else { 0.into() };
        self.is_keyed
            .then_some(key)
            .into_iter()
            .chain(operands.into_iter().zip(&self.operator.neutral).map(fitted))
            .collect()
    }

    /// Applies the operator in the thread's segment.
    pub fn combine(&self, mut thread: Thread<'_, 'c>, left: &[Atom], right: &[Atom]) -> Vec<Atom> {
        thread.fetch_all(&self.inputs);
        thread.lifter.b.like(left, thread.combine(self.operator, self.elementwise.as_ref(), left, right))
    }

    fn in_lane(&self, thread: &mut Thread, values: &[Atom], lane: &[Atom]) -> Vec<Atom> {
        thread.fetch_all(values).into_iter().map(|value| thread.read(value, lane)).collect()
    }
}

impl<'c> Lifter<'c> {
    /// None for the other kinds of output. `nest` has the SOAC's own axis.
    pub(super) fn fold(&self, nest: &Nest, output: &'c Output, body: &'c Body, values: &'c [Atom]) -> Option<Fold<'c>> {
        let (Output::Reduce(operator) | Output::Scan(operator)) = output else { return None };
        let elementwise = Elementwise::of(self.old, operator);
        let known = |&neutral: &Atom| match elementwise {
            Some(_) => filler(self.old, neutral),
            None => (!self.is_variant(neutral)).then(|| self.host.atom(neutral)),
        };
        let neutral: Option<Vec<Atom>> = operator.neutral.iter().map(known).collect();
        Some(Fold {
            operator,
            body,
            values,
            is_scan: matches!(output, Output::Scan(_)),
            lanes: elementwise.as_ref().map_or_else(Shape::new, |_| self.host.shape(operator.neutral[0])),
            inputs: operator_inputs(self.old, operator, elementwise.as_ref()),
            is_keyed: neutral.is_none() || nest.segments().is_some(),
            neutral,
            elementwise,
        })
    }

    /// The output of a kernel over `space`, which is the nest's with the fold's lanes.
    pub(super) fn fold_output(&self, nest: &Nest, space: &[Axis], fold: &Fold<'c>) -> Output {
        let (b, parent, is_ragged) = (self.b, nest.parent(), nest.segments().is_some());
        let segment = &space[..space.len() - 1];
        let combine = |key: Option<Atom>, left: &[Atom], right: &[Atom]| {
            let point = match key.filter(|_| is_ragged) {
                Some(number) => parent.numbered(b, number),
                None => {
                    parent.point(b, &segment[..parent.dims.len()].iter().map(|it| it.index.into()).collect::<Shape>())
                }
            };
            fold.combine(self.thread(parent, point), left, right)
        };
        let commutative = fold.operator.commutative && !is_ragged;
        let operator = match &fold.neutral {
            Some(neutral) if !fold.is_keyed => {
                b.operator(segment, neutral.clone(), commutative, |x, y| combine(None, x, y))
            }
            _ => {
                let blank =
                    |&like: &Atom| b.scratch(self.old.ty(like).prim(), &self.host.shape(like)[fold.lanes.len()..]);
                let neutral = [(-1).into()].into_iter().chain(fold.operator.neutral.iter().map(blank)).collect();
                b.operator(segment, neutral, commutative, |left, right| {
                    let ((left_key, left), (key, right)) = ((left[0], &left[1..]), (right[0], &right[1..]));
                    let is_real = b.le(0, key);
                    let apart = || b.branch(is_real, || right.to_vec(), || left.to_vec());
                    let values =
                        b.branch(b.and(is_real, b.eq(left_key, key)), || combine(Some(key), left, right), apart);
                    [&[b.max(left_key, key)], &values[..]].concat()
                })
            }
        };
        if fold.is_scan || is_ragged { Output::Scan(operator) } else { Output::Reduce(operator) }
    }

    /// From what the kernel gave: the data of a scan for `nest`, or that of a reduction for its parent.
    pub(super) fn fold_results(&mut self, nest: &Rc<Nest>, fold: &Fold<'c>, given: &[Atom]) -> Vec<Atom> {
        let (b, given) = (self.b, &given[fold.is_keyed.into()..]);
        let (outer, lanes) = (nest.dims.len() - 1, fold.lanes.len());
        let Some(segments) = nest.segments().filter(|_| !fold.is_scan) else {
            let order: Permutation = (0..outer).chain([outer + lanes]).chain(outer..outer + lanes).collect();
            let lanes_last = |&data: &Atom| if fold.is_scan && lanes > 0 { b.rearrange(data, &order) } else { data };
            return given.iter().map(lanes_last).collect();
        };
        let parent = nest.parent();
        let results = self.enter(parent, &self.old.shape(fold.operator.neutral[0])[..lanes]);
        self.tabulate(&results, |thread| {
            let (segment, lane) = ([thread.point(parent).number], thread.position(&results));
            let (neutral, end) = (fold.in_lane(thread, &fold.operator.neutral, &lane), b.read(segments.ends, &segment));
            let last =
                || given.iter().map(|&scanned| b.read(scanned, &[&lane[..], &[b.sub(end, 1)]].concat())).collect();
            let values = b.branch(b.lt(b.read(segments.offsets, &segment), end), last, || neutral);
            let fitted = |(value, &like): (Atom, &Atom)| b.coerce(value, &self.host.shape(like)[lanes..]);
            values.into_iter().zip(&fold.operator.neutral).map(fitted).collect()
        })
    }
}
