//! Segments of different sizes, laid end to end, and the way from an element back to its *owner*, the segment that it
//! lies in.
//!
//! A table of every element's owner takes three passes to fill, and more memory than most data. So on a GPU only the
//! owners of a few *samples* are stored, and an element searches the segments between its two samples. Within a long
//! segment there is nothing to search.

use std::rc::Rc;

use lens_ir::{Atom, Builder, Epilogue, Formula, LoopForm, Name, Operator, Output, PrimOp, Shape, Soac, Type};

use super::nest::Nest;
use super::{Lifter, Target};

/// One element in 2 to this power is a sample.
const SAMPLE_BITS: i64 = 5;

/// What no kernel reads of this is removed as dead.
#[derive(Clone, Copy)]
pub(super) struct Segments {
    pub total: Atom,
    /// For each segment, its first element and the one after its last.
    pub offsets: Atom,
    pub ends: Atom,
    owners: Atom,
    is_sampled: bool,
}

impl Segments {
    pub fn owner(&self, b: &Builder, element: Atom) -> Atom {
        if !self.is_sampled {
            return b.read(self.owners, &[element]);
        }
        let sample = b.prim(PrimOp::Shr, &[element, SAMPLE_BITS.into()]);
        let candidates = [sample, b.add(sample, 1)].map(|sample| b.read(self.owners, &[sample]));
        first_segment(b, candidates, |segment| b.lt(element, b.read(self.ends, &[segment])))
    }
}

/// A binary search for the first of the segments from `low` to `high` that passes the test. If none does, it is `high`.
pub(super) fn first_segment(b: &Builder, [low, high]: [Atom; 2], passes: impl FnOnce(Atom) -> Atom) -> Atom {
    let params = [b.declare("is_open", Type::BOOL), b.declare("low", Type::I64), b.declare("high", Type::I64)];
    let state = |low: Atom, high: Atom| vec![b.lt(low, high), low, high];
    let found = b.repeat(params.into(), &state(low, high), LoopForm::While(0), || {
        let [_, low, high] = params;
        let middle = b.named("middle", b.prim(PrimOp::Shr, &[b.add(low, high), 1.into()]));
        let passed = passes(middle);
        state(b.select(passed, low, b.add(middle, 1)), b.select(passed, middle, high))
    });
    b.named("owner", found[1])
}

impl Lifter<'_> {
    /// Computed once for each product of sizes.
    pub(super) fn segments_of(&mut self, nest: &Rc<Nest>, shape: &[Atom]) -> Segments {
        let (b, mut factors) = (self.b, Shape::from_slice(shape));
        factors.sort_unstable();
        let key = (nest.id, factors);
        if let Some(&segments) = self.segments.get(&key).filter(|segments| b.in_scope(segments.owners)) {
            return segments;
        }
        let segments = self.lay_out(nest.count(b), |number| {
            // A negative size has failed a check, which may only be reported after these kernels have run.
            let mut thread = self.thread(nest, nest.numbered(b, number));
            thread.checked(|thread| vec![b.product(&thread.map_fetched(shape, |size| b.max(size, 0)))])[0]
        });
        b.named(self.total_of(shape), segments.total);
        self.segments.insert(key, segments);
        segments
    }

    /// The name for how many elements all segments have together, if each has this shape.
    pub(super) fn total_of(&self, shape: &[Atom]) -> Name {
        Name::meaning("total", self.old.product_formula(shape).sum())
    }

    /// Lays `count` segments end to end.
    pub(super) fn lay_out(&self, count: Atom, size_of: impl FnOnce(Atom) -> Atom) -> Segments {
        let (b, level) = (self.b, self.setting.level);
        let space = b.space(&[count]);
        let body = b.point_body(&space, &[], || vec![b.named("size", size_of(space[0].index.into())); 2]);
        let params = vec![b.declare("end", Type::I64), b.declare("size", Type::I64)];
        let bounds = b.point_body(&space, &params, || vec![b.sub(params[0], params[1]), params[0].into()]);
        let epilogue = Some(Epilogue { params, body: bounds, outputs: vec![Output::Map; 2] });
        let bounds =
            b.soac(Soac { level, space, body, outputs: vec![self.running(PrimOp::Add), Output::Map], epilogue });
        let (offsets, ends) = (b.named("offsets", bounds[0]), b.named("ends", bounds[1]));
        let total =
            b.named(Name::meaning("total", Formula::words("elements of all segments")), self.last_or_zero(ends));
        let is_sampled = self.job.target == Target::Gpu;
        let owners = if is_sampled { self.sampled_owners(ends, total) } else { self.all_owners(offsets, ends, total) };
        Segments { total, offsets, ends, owners: b.named("owners", owners), is_sampled }
    }

    /// Every element has a sample after it.
    fn sampled_owners(&self, ends: Atom, total: Atom) -> Atom {
        let b = self.b;
        let samples = b.named("samples", b.add(b.prim(PrimOp::Shr, &[total, SAMPLE_BITS.into()]), 2));
        b.tabulate(self.setting.level, &[samples], |sample| {
            let (element, last) = (b.mul(sample[0], 1i64 << SAMPLE_BITS), b.sub(b.length(ends), 1));
            vec![first_segment(b, [0.into(), last], |segment| b.lt(element, b.read(ends, &[segment])))]
        })[0]
    }

    fn all_owners(&self, offsets: Atom, ends: Atom, total: Atom) -> Atom {
        let (b, level) = (self.b, self.setting.level);
        let unmarked = b.accumulator(&[b.named("starts", b.replicate(&[total], 0))], 1, None);
        let starts = b.scatter(level, &[b.length(ends)], unmarked, |segment| {
            let (first, end) = (b.read(offsets, segment), b.read(ends, segment));
            (vec![b.select(b.lt(first, end), first, -1)], segment.to_vec())
        });
        b.soac_over(level, &[total], vec![self.running(PrimOp::Max)], |i| vec![b.read(starts[0], i)])[0]
    }

    /// A scan of numbers that are not negative.
    pub(super) fn running(&self, op: PrimOp) -> Output {
        Output::Scan(self.on_counts(op))
    }

    pub(super) fn on_counts(&self, op: PrimOp) -> Operator {
        self.b.operator(&[], vec![0.into()], true, |x, y| vec![self.b.prim(op, &[x[0], y[0]])])
    }

    pub(super) fn last_or_zero(&self, numbers: Atom) -> Atom {
        let (b, length) = (self.b, self.b.length(numbers));
        b.branch(b.lt(0, length), || vec![b.read(numbers, &[b.sub(length, 1)])], || vec![0.into()])[0]
    }
}
