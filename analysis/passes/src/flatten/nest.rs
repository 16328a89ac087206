//! Nests: the index spaces that kernels run over.
//!
//! Each nest lies in a parent, and each of its points in one segment of that parent. With invariant sizes it is the
//! parent with more dimensions. With variant ones it is *ragged*: the elements of all segments, laid end to end.

use std::rc::Rc;

use lens_ir::{Args, Atom, Builder, Epilogue, Function, Operator, Output, PrimOp, Shape, Soac, Type, deep};
use smol_str::{SmolStr, format_smolstr};

use super::Lifter;
use super::remark::formula;

pub(super) struct Nest {
    pub id: u32,
    /// The space of its kernels, in the new function.
    pub dims: Shape,
    /// What each segment of the parent holds, in the old function.
    pub shape: Shape,
    pub parent: Option<Rc<Nest>>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Uniform,
    /// The first dimension runs over the outer `rank` dimensions of `shape` in all segments. The rest are invariant.
    Ragged {
        segments: Segments,
        rank: usize,
    },
    /// Some of the parent's segments: this array has their numbers.
    Subset(Atom),
}

/// Where segments of different sizes lie, when laid end to end. What no kernel reads of this is removed as dead.
#[derive(Clone, Copy)]
pub(super) struct Segments {
    pub total: Atom,
    /// For each segment, its first element and the one after its last.
    pub offsets: Atom,
    pub ends: Atom,
    /// For each element, its segment.
    pub owners: Atom,
}

/// One segment of a nest, as a kernel sees it.
#[derive(Clone)]
pub(super) struct Point {
    pub indices: Args,
    /// Its row-major position.
    pub number: Atom,
}

impl Nest {
    /// The host's: one segment, and no dimensions.
    pub fn root() -> Nest {
        Nest { id: 0, dims: Shape::new(), shape: Shape::new(), parent: None, kind: Kind::Uniform }
    }

    pub fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    pub fn parent(&self) -> &Rc<Nest> {
        self.parent.as_ref().expect("an inner nest")
    }

    pub fn segments(&self) -> Option<Segments> {
        match self.kind {
            Kind::Ragged { segments, .. } => Some(segments),
            Kind::Uniform | Kind::Subset(_) => None,
        }
    }

    /// The number of segments.
    pub fn count(&self, b: &Builder) -> Atom {
        b.product(&self.dims)
    }

    /// The number of segments, for the user.
    pub fn describe(&self, old: &Function) -> Option<SmolStr> {
        let (parent, own) = (self.parent.as_ref()?, formula(old, &self.shape));
        Some(match (&self.kind, deep(|| parent.describe(old))) {
            (Kind::Subset(_), _) => "active".into(),
            (Kind::Ragged { .. }, _) => format_smolstr!("Σ({own})"),
            (Kind::Uniform, _) if self.shape.is_empty() => "calls".into(),
            (Kind::Uniform, Some(outer)) => format_smolstr!("{outer} × {own}"),
            (Kind::Uniform, None) => own,
        })
    }

    pub fn point(&self, b: &Builder, indices: &[Atom]) -> Point {
        Point { indices: indices.into(), number: b.flat_position(indices, &self.dims) }
    }

    pub fn numbered(&self, b: &Builder, number: Atom) -> Point {
        Point { indices: b.split_position(number, &self.dims), number }
    }

    /// The parent's segment that a point lies in.
    pub fn enclosing(&self, b: &Builder, point: &Point) -> Point {
        let parent = self.parent();
        match self.kind {
            Kind::Uniform => parent.point(b, &point.indices[..parent.dims.len()]),
            Kind::Ragged { segments: Segments { owners: numbers, .. }, .. } | Kind::Subset(numbers) => {
                parent.numbered(b, b.read(numbers, &point.indices[..1]))
            }
        }
    }

    /// The number of the first point in one of the parent's segments.
    pub fn first(&self, b: &Builder, segment: Atom) -> Atom {
        match self.segments() {
            Some(segments) => b.mul(b.read(segments.offsets, &[segment]), b.product(&self.dims[1..])),
            None => b.mul(segment, b.product(&self.dims[self.parent().dims.len()..])),
        }
    }
}

impl Lifter<'_, '_> {
    pub(super) fn new_nest(&mut self, parent: &Rc<Nest>, dims: Shape, shape: &[Atom], kind: Kind) -> Rc<Nest> {
        self.nests += 1;
        Rc::new(Nest { id: self.nests, dims, shape: shape.into(), parent: Some(parent.clone()), kind })
    }

    /// The nest with a point for each index into `shape`, in each segment of `nest`.
    pub(super) fn enter(&mut self, nest: &Rc<Nest>, shape: &[Atom]) -> Rc<Nest> {
        let Some(last) = shape.iter().rposition(|&size| self.is_variant(size)) else {
            return self.new_nest(nest, self.regular_shape(nest, shape), shape, Kind::Uniform);
        };
        let (ragged, rows) = shape.split_at(last + 1);
        let segments = self.segments_of(nest, ragged);
        let dims = [segments.total].into_iter().chain(self.host.atoms(rows)).collect();
        self.new_nest(nest, dims, shape, Kind::Ragged { segments, rank: ragged.len() })
    }

    /// The shape that holds an array of invariant shape for all segments.
    pub(super) fn regular_shape(&self, nest: &Nest, shape: &[Atom]) -> Shape {
        nest.dims.iter().copied().chain(self.host.atoms(shape)).collect()
    }

    /// Computed once for each product of sizes.
    fn segments_of(&mut self, nest: &Rc<Nest>, shape: &[Atom]) -> Segments {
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
        self.segments.insert(key, segments);
        segments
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
        let total = b.named("total", self.last_or_zero(ends));

        let unmarked = b.accumulator(&[b.named("starts", b.replicate(&[total], 0))], 1, None);
        let starts = b.scatter(level, &[count], unmarked, |segment| {
            let (first, end) = (b.read(offsets, segment), b.read(ends, segment));
            (vec![b.select(b.lt(first, end), first, -1)], segment.to_vec())
        });
        let owners = b.soac_over(level, &[total], vec![self.running(PrimOp::Max)], |i| vec![b.read(starts[0], i)]);
        Segments { total, offsets, ends, owners: b.named("owners", owners[0]) }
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
