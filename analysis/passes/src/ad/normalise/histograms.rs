//! Histograms whose operator does not add, in terms of reads, scans and histograms that no derivative passes through.

use lens_ir::{Accumulator, Atom, Builder, Level, Operator, Output, Prim, PrimOp, Rewrite, Shape};

use super::Normaliser;
use super::outputs::{components, extremum};
use crate::ad::algebra::{addition, fold, is_inside, map, read_all};
use crate::flatten::{Elementwise, any_element};

/// The writes of a histogram whose buckets are numbered in one dimension.
struct Writes<'a> {
    b: &'a Builder<'a>,
    buckets: Atom,
    /// The bucket of each write. That of one which misses is the number of buckets.
    keys: Atom,
    dests: Vec<Atom>,
    values: &'a [Atom],
}

impl<'c> Normaliser<'c> {
    /// `written` has an array for each subscript of the writes, then one for each of their values.
    pub(super) fn histogram(&mut self, old: &'c Accumulator, written: &[Atom]) -> Vec<Atom> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let operator = old.operator.as_ref().expect("a histogram");
        let (subscripts, values) = written.split_at(old.rank);
        let dests = copier.atoms(&old.dests);
        let outer = Shape::from_slice(&copier.shape(old.dests[0])[..old.rank]);
        let buckets = b.product(&outer);
        let keys = map(b, b.length(written[0]), |i| {
            let index = read_all(b, subscripts, &[i]);
            vec![b.select(is_inside(b, &index, &outer), b.flat_position(&index, &outer), buckets)]
        });
        let flat = |&dest: &Atom| b.reshape(dest, &[&[buckets], &b.shape(dest)[old.rank..]].concat());
        let writes = Writes { b, buckets, keys: keys[0], dests: dests.iter().map(flat).collect(), values };

        let results = if extremum(copier.old, operator).is_some() {
            vec![writes.by_winners(copier.copy_operator(operator, &[]))]
        } else if components(copier.old, operator).is_some() {
            let single = |(at, operator)| writes.plain(&writes.dests[at..=at], &values[at..=at], operator);
            self.split(operator).into_iter().enumerate().flat_map(single).collect()
        } else if let Some(lanes) = Elementwise::of(copier.old, operator) {
            let neutral = copier.atoms(&operator.neutral).into_iter().map(|array| any_element(b, array)).collect();
            writes.by_lanes(b.operator(&[], neutral, true, |left, right| lanes.apply(&mut copier, left, right)))
        } else {
            writes.by_sorting(copier.atoms(&operator.neutral), |left, right| copier.apply(operator, left, right))
        };
        results.into_iter().zip(dests).map(|(result, dest)| b.reshape(result, &b.shape(dest))).collect()
    }
}

impl Writes<'_> {
    fn count(&self) -> Atom {
        self.b.length(self.keys)
    }

    fn key(&self, write: Atom) -> Atom {
        self.b.read(self.keys, &[write])
    }

    fn plain(&self, dests: &[Atom], values: &[Atom], operator: Operator) -> Vec<Atom> {
        let b = self.b;
        let accumulator = b.accumulator(dests, 1, Some(operator));
        b.scatter(Level::Unplaced, &[self.count()], accumulator, |i| (vec![self.key(i[0])], read_all(b, values, i)))
    }

    /// A bucket has its old value if that is as good as any, and else that of the first write which is.
    fn by_winners(&self, operator: Operator) -> Atom {
        let (b, dest, values) = (self.b, self.dests[0], self.values[0]);
        let best = self.plain(&[b.copy(dest)], self.values, operator)[0];
        let earliest = b.operator(&[], vec![i64::MAX.into()], true, |x, y| vec![b.min(x[0], y[0])]);
        let unclaimed = b.accumulator(&[b.replicate(&[self.buckets], i64::MAX)], 1, Some(earliest));
        let winners = b.scatter(Level::Unplaced, &[self.count()], unclaimed, |i| {
            let key = self.key(i[0]);
            let is_best = || vec![b.eq(b.read(values, i), b.read(best, &[key]))];
            let claims = b.branch(b.lt(key, self.buckets), is_best, || vec![Atom::FALSE])[0];
            (vec![b.select(claims, key, -1)], i.to_vec())
        });
        map(b, self.buckets, |bucket| {
            let (old, winner) = (b.read(dest, &[bucket]), b.read(winners[0], &[bucket]));
            let is_replaced = b.and(b.lt(winner, self.count()), b.ne(old, b.read(best, &[bucket])));
            b.branch(is_replaced, || vec![b.read(values, &[winner])], || vec![old])
        })[0]
    }

    /// A bucket for each element of a row.
    fn by_lanes(&self, operator: Operator) -> Vec<Atom> {
        let b = self.b;
        let lanes = b.product(&b.shape(self.dests[0])[1..]);
        let flat =
            |arrays: &[Atom]| arrays.iter().map(|&it| b.reshape(it, &[b.mul(b.length(it), lanes)])).collect::<Vec<_>>();
        let accumulator = b.accumulator(&flat(&self.dests), 1, Some(operator));
        let values = flat(self.values);
        b.scatter(Level::Unplaced, &[b.mul(self.count(), lanes)], accumulator, |i| {
            let index = b.split_position(i[0], &[self.count(), lanes]);
            (vec![b.add(b.mul(self.key(index[0]), lanes), index[1])], read_all(b, &values, i))
        })
    }

    /// With the writes in the order of their buckets, each bucket's total is the end of a stretch of one scan.
    fn by_sorting(&self, neutral: Vec<Atom>, mut combine: impl FnMut(&[Atom], &[Atom]) -> Vec<Atom>) -> Vec<Atom> {
        let b = self.b;
        let count = self.count();
        let order = self.sorted();
        let key_at = |place: Atom| {
            b.branch(b.in_bounds(place, count), || vec![self.key(b.read(order, &[place]))], || vec![(-1).into()])[0]
        };
        let restarting = b.operator(&[], [&[Atom::FALSE], &neutral[..]].concat(), false, |left, right| {
            let values =
                b.branch(right[0], || right[1..].to_vec(), || b.like(&neutral, combine(&left[1..], &right[1..])));
            [vec![b.or(left[0], right[0])], values].concat()
        });
        let scanned = fold(b, count, Output::Scan(restarting), |place| {
            let write = b.read(order, &[place]);
            let starts = b.ne(key_at(b.sub(place, 1)), key_at(place));
            let values =
                b.branch(b.lt(key_at(place), self.buckets), || read_all(b, self.values, &[write]), || neutral.clone());
            [vec![starts], values].concat()
        });
        let no_ends = b.accumulator(&[b.replicate(&[self.buckets], -1)], 1, None);
        let ends = b.scatter(Level::Unplaced, &[count], no_ends, |place| {
            let key = key_at(place[0]);
            let is_last = b.ne(key, key_at(b.add(place[0], 1)));
            (vec![b.select(is_last, key, -1)], place.to_vec())
        });
        map(b, self.buckets, |bucket| {
            let old = read_all(b, &self.dests, &[bucket]);
            let end = b.read(ends[0], &[bucket]);
            let total = b.branch(b.le(0, end), || read_all(b, &scanned[1..], &[end]), || neutral.clone());
            b.like(&old, combine(&old, &total))
        })
    }

    /// The numbers of the writes in the order of their keys, by a radix sort.
    fn sorted(&self) -> Atom {
        let (b, count) = (self.b, self.count());
        let bits = b.sub(64, b.convert(b.prim(PrimOp::LeadingZeros, &[self.buckets]), Prim::I64));
        b.for_loop(b.select(b.lt(0, count), bits, 0), &[b.iota(count, 0, 1)], |bit, order| {
            let digit = |place: Atom| b.and(b.prim(PrimOp::Shr, &[self.key(b.read(order[0], &[place])), bit]), 1);
            let ones = fold(b, count, Output::Scan(addition(b, &[Prim::I64])), |place| vec![digit(place)])[0];
            let zeros = b.sub(count, b.read(ones, &[b.sub(count, 1)]));
            b.scatter(Level::Unplaced, &[count], b.accumulator(&[b.scratch(Prim::I64, &[count])], 1, None), |place| {
                let so_far = b.read(ones, place);
                let target =
                    b.select(b.eq(digit(place[0]), 1), b.add(zeros, b.sub(so_far, 1)), b.sub(place[0], so_far));
                (vec![target], vec![b.read(order[0], place)])
            })
        })[0]
    }
}
