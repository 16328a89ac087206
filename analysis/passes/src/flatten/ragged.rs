//! Reductions of scalars in a ragged nest. They end in a keyed scan that is never stored: its epilogue writes the last
//! value of each segment.
//!
//! A scan costs a GPU several times what a reduction does, so there it takes one value for each *piece*. The elements
//! are cut into *tiles* of one length, and a piece is what a segment has of a tile. With every piece padded to a whole
//! tile, reducing them is an ordinary segmented reduction, which is balanced however skewed the segments are.
//!
//! Segment `s` has a piece, perhaps an empty one, of each tile from that of its offset to that of its end. Numbering
//! its piece of tile `t` as `s + t` leaves no gaps, so the pieces need no scan of their own.

use lens_ir::{Atom, Axis, Body, Epilogue, Formula, Name, Output, Prim, PrimOp, Shape, Soac, Stm, Var, taken};

use super::distribute::{Sink, Work};
use super::fold::Fold;
use super::nest::Nest;
use super::remark::{Decision, Rule};
use super::segments::{Segments, first_segment};
use super::{Lifter, Target};
use crate::expand::may_copy_to_reshape;

struct Pieces {
    count: Atom,
    /// A tile has 2 to this power elements.
    tile_bits: Atom,
    /// For each piece, its segment.
    owners: Atom,
}

impl<'c> Lifter<'c> {
    /// The data for each sink, if the nest is ragged and all sinks are reductions of scalars.
    pub(super) fn reduce_ragged(&mut self, nest: &Nest, work: &Work<'_, 'c>) -> Option<Vec<Vec<Atom>>> {
        let segments = nest.segments().filter(|_| !work.sinks.is_empty())?;
        let folds = work.sinks.iter().map(|sink| match *sink {
            Sink::Fold(fold) if !fold.is_scan && fold.values.iter().all(|&it| self.old.ty(it).is_scalar()) => {
                Some(fold)
            }
            _ => None,
        });
        let folds: Vec<&Fold> = folds.collect::<Option<_>>()?;
        let can_pad = folds.iter().all(|fold| fold.neutral.is_some()) && !self.needs_memory(work);
        let data = if can_pad && self.job.target == Target::Gpu {
            self.findings
                .remark(self.b.origin(), Decision::Lifted { rule: Rule::Pieces, segments: None, irregular: None });
            self.reduce_pieces(nest, segments, work, &folds)
        } else {
            self.reduce_elements(nest, segments, work, &folds)
        };
        let mut data = data.into_iter();
        Some(folds.iter().map(|fold| data.by_ref().take(fold.values.len()).collect()).collect())
    }

    /// The work of a piece lies inside a branch, where a kernel cannot find out the size of an array.
    fn needs_memory(&self, work: &Work) -> bool {
        let is_view = |stm: &Stm| stm.op.viewed().is_some() && !may_copy_to_reshape(self.old, &stm.op);
        let body = Body { stms: work.stms.to_vec(), results: Vec::new() };
        self.old.any_stm(&body, &mut |stm| {
            !is_view(stm) && stm.results.iter().any(|&result| !self.planner().is_small(result))
        })
    }

    fn reduce_elements(&self, nest: &Nest, segments: Segments, work: &Work<'_, 'c>, folds: &[&Fold]) -> Vec<Atom> {
        let (b, neutral) = (self.b, folds.iter().flat_map(|fold| &fold.operator.neutral).copied().collect::<Shape>());
        let dests = self.tabulate(nest.parent(), |thread| thread.fetch_all(&neutral));
        let space = b.space(&nest.dims);
        let scan = self.kernel_body(nest, &space, &[], work);
        self.write_last(nest, space, scan, &dests, |segment| b.sub(b.read(segments.ends, &[segment]), 1))
    }

    fn reduce_pieces(&self, nest: &Nest, segments: Segments, work: &Work<'_, 'c>, folds: &[&Fold<'c>]) -> Vec<Atom> {
        let (b, parent) = (self.b, nest.parent());
        let tile_bits = self.tile_bits(segments.total, parent.count(b));
        let tile_of = |element: Atom| b.prim(PrimOp::Shr, &[element, tile_bits]);
        let last_piece = |segment: Atom| b.add(segment, tile_of(b.read(segments.ends, &[segment])));
        let count = b.named(
            Name::meaning("pieces", Formula::words("pieces of segments")),
            b.add(parent.count(b), tile_of(segments.total)),
        );
        let owners = b.tabulate(self.setting.level, &[count], |piece| {
            vec![first_segment(b, [0.into(), b.sub(parent.count(b), 1)], |segment| b.le(piece[0], last_piece(segment)))]
        });
        let pieces = Pieces { count, tile_bits, owners: b.named("piece_owners", owners[0]) };
        let partials = self.reduce_each_piece(nest, segments, &pieces, work, folds);

        let space = b.space(&[count]);
        let outputs = folds.iter().map(|fold| self.fold_output(nest, &space, fold)).collect();
        let body = b.point_body(&space, &[], || {
            let (mut partials, mut columns) = (partials.iter(), Vec::new());
            for fold in folds {
                columns.push(pieces.owners);
                columns.extend(partials.by_ref().take(fold.values.len()));
            }
            columns.into_iter().map(|column| b.read(column, &[space[0].index.into()])).collect()
        });
        let dests: Vec<Atom> = partials.iter().map(|&like| b.scratch(b.prim_of(like), &parent.dims)).collect();
        self.write_last(nest, space, (outputs, body), &dests, last_piece)
    }

    /// Long tiles mean much padding, and short ones many pieces. The sum of the two costs is least for a multiple of
    /// the square root of the segments' mean length.
    fn tile_bits(&self, total: Atom, segments: Atom) -> Atom {
        let b = self.b;
        let mean = b.max(b.quot(total, b.max(segments, 1)), 1);
        let mean_bits = b.sub(63, b.convert(b.prim(PrimOp::LeadingZeros, &[mean]), Prim::I64));
        b.named("tile_bits", b.add(b.prim(PrimOp::Shr, &[mean_bits, 1.into()]), 3))
    }

    fn reduce_each_piece(
        &self,
        nest: &Nest,
        segments: Segments,
        pieces: &Pieces,
        work: &Work<'_, 'c>,
        folds: &[&Fold<'c>],
    ) -> Vec<Atom> {
        let (b, parent) = (self.b, nest.parent());
        let tile_length = b.named(
            Name::meaning("tile_length", Formula::words("length of a piece")),
            b.prim(PrimOp::Shl, &[1.into(), pieces.tile_bits]),
        );
        let space = b.space(&[pieces.count, tile_length]);
        let segment = || parent.numbered(b, b.read(pieces.owners, &[space[0].index.into()]));
        let neutral = |fold: &Fold| fold.neutral.clone().expect("only such folds can be padded");
        let output = |fold: &&Fold<'c>| {
            let combine = |left: &[Atom], right: &[Atom]| fold.combine(self.thread(parent, segment()), left, right);
            Output::Reduce(b.operator(&space[..1], neutral(fold), fold.operator.commutative, combine))
        };
        let outputs = folds.iter().map(output).collect();
        let body = b.point_body(&space, &[], || {
            let segment = segment();
            let element = b.add(b.mul(b.sub(space[0].index, segment.number), tile_length), space[1].index);
            let [first, end] = [segments.offsets, segments.ends].map(|bounds| b.read(bounds, &[segment.number]));
            self.thread(parent, segment).checked(|thread| {
                // Outside the branch, a kernel reads these once for all of its elements of the piece.
                thread.fetch_all(&self.outside(folds[0]));
                let operands = || {
                    thread.descend(nest, nest.point(b, &[element]));
                    thread.run(work.stms);
                    folds.iter().flat_map(|fold| thread.fetch_all(fold.values)).collect()
                };
                let padding = || folds.iter().flat_map(|fold| neutral(fold)).collect();
                b.branch(b.and(b.le(first, element), b.lt(element, end)), operands, padding)
            })
        });
        b.soac(Soac { level: self.setting.level, space, body, outputs, epilogue: None })
    }

    /// What the body of the fold's SOAC takes from around the SOAC.
    fn outside(&self, fold: &Fold) -> Vec<Var> {
        let mut free = self.old.free_vars(&fold.body.stms, &fold.body.results);
        free.retain(|&var| self.variance.depth(var) < self.variance.depth(fold.operator.params[0]));
        free
    }

    /// Runs keyed scans, and writes their values at each segment's `last` point to its place in the destinations.
    fn write_last(
        &self,
        nest: &Nest,
        space: Vec<Axis>,
        (outputs, body): (Vec<Output>, Body),
        dests: &[Atom],
        last: impl FnOnce(Atom) -> Atom,
    ) -> Vec<Atom> {
        let (b, parent) = (self.b, nest.parent());
        let accumulator = b.accumulator(dests, parent.dims.len(), None);
        let params: Vec<Var> = body.results.iter().map(|&value| b.declare("", b.ty(value))).collect();
        let writes = b.point_body(&space, &params, || {
            let values = taken(&outputs, &params).flat_map(|(_, keyed)| &keyed[1..]).map(|&value| value.into());
            let (token, key) = (accumulator.handle, Atom::from(params[0]));
            let write = || vec![b.write(token, &parent.numbered(b, key).indices, &values.collect::<Shape>())];
            b.branch(b.eq(space[0].index, last(key)), write, || vec![token.into()])
        });
        let epilogue = Some(Epilogue { params, body: writes, outputs: vec![Output::Accumulate(accumulator)] });
        b.soac(Soac { level: self.setting.level, space, body, outputs, epilogue })
    }
}
