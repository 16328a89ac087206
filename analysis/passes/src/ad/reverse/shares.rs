//! What a nested body uses from outside, and where the adjoints of a SOAC's reads go.
//!
//! A SOAC has no input arrays, so its reads have to tell which points can meet at an element. Where a subscript is the
//! SOAC's own index, perhaps with an offset, none can: each point has a *share* of the array to itself, and gives that
//! share's adjoint as a row of a map. An element that all points read is a share too, whose adjoints are summed by a
//! reduction. Only the other reads need an accumulator.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_ir::{Atom, Body, Op, Permutation, PrimOp, Scalar, Slice, Soac, Stm, Subscript, Type, Var};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Reverse;
use super::adjoints::{Part, Place, Term};
use super::arrays::{is_whole, lies_inside};
use crate::ad::algebra::nest;

/// A read, in the old function's terms.
#[derive(Clone)]
pub(super) struct Access {
    pub place: Place,
    pub slice: Slice,
}

/// What a share has of one dimension of its array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Extent {
    /// The element at the SOAC's index plus this.
    Own(Atom),
    /// The same element at every point.
    Fixed(Atom),
    All,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Share {
    array: Place,
    extents: Vec<Extent>,
}

impl Share {
    /// Whether each point has another.
    pub fn is_private(&self) -> bool {
        self.extents.iter().any(|extent| matches!(extent, Extent::Own(_)))
    }
}

/// How the adjoints of a SOAC's body get out.
#[derive(Default)]
pub(super) struct Division {
    pub shares: IndexMap<Share, Place, FxBuildHasher>,
    /// The scalars and arrays that are not divided.
    pub whole: IndexSet<Place, FxBuildHasher>,
    /// What the reads went to before.
    earlier: Vec<(Var, Option<Access>)>,
}

/// The active uses of what lies outside some bodies, each with its statement if it is a read.
struct Uses<'c> {
    bound: FxHashSet<Var>,
    list: Vec<(Place, Option<&'c Stm>)>,
}

impl<'c> Reverse<'c> {
    pub(super) fn access(&self, stm: &Stm) -> Option<Access> {
        let Op::Index { array, slice } = &stm.op else { return None };
        let direct = || Access { place: Place::Var(*array), slice: slice.clone() };
        Some(self.accesses.get(&stm.results[0]).cloned().unwrap_or_else(direct))
    }

    /// The places outside the bodies that can get a term from them.
    pub(super) fn places_used(&mut self, bodies: &[&'c Body], binders: &[Var]) -> Vec<Place> {
        self.uses(bodies, binders).list.into_iter().map(|(place, _)| place).unique().collect()
    }

    fn uses(&mut self, bodies: &[&'c Body], binders: &[Var]) -> Uses<'c> {
        let (old, activity) = (self.copier.old, &self.subject.activity);
        let mut bound = FxHashSet::from_iter(binders.iter().copied());
        let mut list = Vec::new();
        let whole = |atom: Atom| {
            let is_data = !matches!(old.ty(atom), Type::Token(_));
            (is_data && activity.has(atom)).then(|| (Place::Var(atom.var()), None))
        };
        for body in bodies {
            list.extend(body.results.iter().copied().filter_map(whole));
            old.walk(body, &mut |_, stm| {
                bound.extend(&stm.results);
                let regions = stm.op.regions();
                bound.extend(regions.iter().flat_map(|region| &region.binders));
                if !activity.covers(stm) {
                    return;
                }
                match self.access(stm) {
                    Some(access) => list.push((access.place, Some(stm))),
                    None => stm.op.for_each_operand(|operand| list.extend(whole(operand))),
                }
                list.extend(regions.iter().flat_map(|region| &region.body.results).copied().filter_map(whole));
            });
        }
        list.retain(|(place, _)| !matches!(place, Place::Var(var) if bound.contains(var)));
        self.speculated
            .extend(list.iter().filter_map(|(place, _)| if let Place::Var(var) = place { Some(*var) } else { None }));
        Uses { bound, list }
    }

    /// Sends the SOAC's reads to shares, until [`Reverse::reunite`].
    pub(super) fn divide(&mut self, soac: &'c Soac) -> Division {
        let axis = soac.space[0];
        let uses = self.uses(&[&soac.body], &[axis.index]);
        let unconditional: FxHashSet<Var> = self.copier.old.stms_of(&soac.body).map(|stm| stm.results[0]).collect();
        let mut division = Division::default();
        division.whole.extend(self.subject.activity.has(axis.index).then(|| Place::Var(axis.width.var())));
        for &(array, read) in &uses.list {
            let Some((result, Access { slice, .. })) = read.and_then(|stm| Some((stm.results[0], self.access(stm)?)))
            else {
                division.whole.insert(array);
                continue;
            };
            let extents = self.extents(&slice, axis.index, &uses.bound, unconditional.contains(&result));
            let share = Share { array, extents };
            // With a token at hand, rows would be stored only to be written to it.
            let is_useful = if share.is_private() {
                self.adjoints.token(array).is_none()
            } else {
                !share.extents.contains(&Extent::All)
            };
            if slice.is_empty() || !is_useful {
                division.whole.insert(array);
                continue;
            }
            let is_kept = |at: &usize| share.extents[*at] == Extent::All;
            let kept: Vec<usize> = (0..slice.len()).filter(is_kept).collect();
            let ty = self.type_of(array);
            let place = *division.shares.entry(share).or_insert_with(|| {
                self.shares.push(Type::of(ty.prim(), kept.iter().map(|&at| ty.shape()[at])));
                Place::Share(self.shares.len() - 1)
            });
            let access = Access { place, slice: kept.iter().map(|&at| slice[at]).collect() };
            division.earlier.push((result, self.accesses.insert(result, access)));
        }
        division
    }

    pub(super) fn reunite(&mut self, division: &Division) {
        for (read, access) in &division.earlier {
            match access {
                Some(access) => self.accesses.insert(*read, access.clone()),
                None => self.accesses.remove(read),
            };
        }
    }

    /// An offset that is not constant must be that of a read which every point makes, or the array might end among them.
    fn extents(&self, slice: &[Subscript], index: Var, bound: &FxHashSet<Var>, is_unconditional: bool) -> Vec<Extent> {
        let is_invariant = |atom: Atom| atom.as_var().is_none_or(|var| !bound.contains(&var));
        let offset = |subscript: Atom| match self.copier.old.def(subscript).map(|stm| &stm.op) {
            _ if subscript == index.into() => Some(0.into()),
            Some(Op::Prim(PrimOp::Add, args)) => {
                let other = args[1 - args.iter().position(|&arg| arg == index.into())?];
                (other.as_const().is_some() || is_unconditional && is_invariant(other)).then_some(other)
            }
            _ => None,
        };
        let mut has_own = false;
        let extent = |subscript: &Subscript| match subscript.as_fixed() {
            Some(fixed) if is_invariant(fixed) => Extent::Fixed(fixed),
            Some(fixed) if !has_own && let Some(offset) = offset(fixed) => {
                has_own = true;
                Extent::Own(offset)
            }
            _ => Extent::All,
        };
        slice.iter().map(extent).collect()
    }

    /// The rows of a stencil's neighbour as a term for the whole array, so that all of those fuse into one sum.
    fn shifted(&self, share: &Share, ty: &Type, rows: Atom) -> Option<Atom> {
        let b = self.copier.builder;
        let (&Extent::Own(offset), inner) = share.extents.split_first()? else { return None };
        let is_stencil = offset.as_int().is_some_and(|offset| offset != 0) && b.length(rows) == ty.shape()[0];
        let element = &mut |index: &[Atom]| {
            let point = b.sub(index[0], offset);
            let read = || vec![b.read(rows, &[&[point], &index[1..]].concat())];
            b.branch(b.unproven(b.in_bounds(point, ty.shape()[0])), read, || vec![Scalar::zero(ty.prim()).into()])
        };
        (is_stencil && inner.iter().all(|&extent| extent == Extent::All)).then(|| nest(b, ty.shape(), element)[0])
    }

    /// Adds to an array's adjoint what the points of a SOAC have given for a share of it: their rows, or their sum.
    pub(super) fn add_share(&mut self, share: &Share, mut value: Atom) {
        let (copier, b) = (self.copier, self.copier.builder);
        let ty = self.type_of(share.array);
        if let Some(shifted) = self.shifted(share, &ty, value) {
            return self.adjoints.add(share.array, Term::owned(shifted));
        }
        let (mut slice, mut is_inside) = (Slice::new(), Atom::TRUE);
        for (&extent, &size) in share.extents.iter().zip(ty.shape()) {
            let (subscript, is_certain) = match extent {
                Extent::All => (Subscript::whole(size), true),
                Extent::Fixed(index) => (Subscript::Fix(copier.atom(index)), false),
                Extent::Own(offset) => {
                    let width = b.length(value);
                    let step = 1.into();
                    // The points whose element would lie outside the array have not read it.
                    let (skipped, count) = match offset.as_int() {
                        Some(0) if width == size => (0, width),
                        Some(0) => (0, b.min(width, size)),
                        Some(offset) => {
                            let skipped = offset.saturating_neg().max(0);
                            (skipped, b.max(b.sub(b.min(width, b.sub(size, offset)), skipped), 0))
                        }
                        None => (0, width),
                    };
                    // The axis of the points moves to that of the subscript.
                    let position = slice.iter().filter(|subscript| subscript.count().is_some()).count();
                    let order: Permutation =
                        (1..=position).chain([0]).chain(position + 1..b.shape(value).len()).collect();
                    let inside = b.index(value, [Subscript::Range { start: skipped.into(), count, step }]);
                    value = b.rearrange(inside, &order);
                    let start = b.add(copier.atom(offset), skipped);
                    (Subscript::Range { start, count, step }, offset.as_const().is_some())
                }
            };
            if !is_certain {
                is_inside = b.and(is_inside, lies_inside(b, &[subscript], &[size]));
            }
            slice.push(subscript);
        }
        match is_whole(&slice, ty.shape()) {
            true => self.adjoints.add(share.array, Term::owned(value)),
            false => self.adjoints.add_part(share.array, Part { slice, value, is_inside, checks: Vec::new() }),
        }
    }
}
