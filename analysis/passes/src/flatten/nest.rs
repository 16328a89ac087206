//! Nests: the index spaces that kernels run over.
//!
//! Each nest lies in a parent, and each of its points in one segment of that parent. With invariant sizes it is the
//! parent with more dimensions. With variant ones it is *ragged*: the elements of all segments, laid end to end.

use std::rc::Rc;

use lens_ir::{Args, Atom, Builder, Formula, Function, Shape, deep};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::Lifter;
use super::remark::{ACTIVE_SEGMENTS, CALLS};
use super::segments::Segments;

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
        let (parent, own) = (self.parent.as_ref()?, old.product_formula(&self.shape));
        Some(match (&self.kind, deep(|| parent.describe(old))) {
            (Kind::Subset(_), _) => Formula::words(ACTIVE_SEGMENTS).to_smolstr(),
            (Kind::Ragged { .. }, _) => own.sum().to_smolstr(),
            (Kind::Uniform, _) if self.shape.is_empty() => Formula::words(CALLS).to_smolstr(),
            (Kind::Uniform, Some(outer)) => format_smolstr!("{outer} × {}", own.factor()),
            (Kind::Uniform, None) => own.factor(),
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
            Kind::Ragged { segments, .. } => parent.numbered(b, segments.owner(b, point.indices[0])),
            Kind::Subset(numbers) => parent.numbered(b, b.read(numbers, &point.indices[..1])),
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

impl Lifter<'_> {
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
}
