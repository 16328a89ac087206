//! Each law is checked against enumerated addresses, with empty dimensions and with zero and negative strides.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use itertools::Itertools;

use crate::{Atom, Dim, FlatDim, FlatSlice, Lmad, Size, Subscript, Symbol, Var};

/// Draws numbers, some of which hide behind variables.
struct World {
    rng: Rng,
    values: Vec<i64>,
}

fn for_random_worlds(mut law: impl FnMut(&mut World)) {
    for seed in 0..1500 {
        law(&mut World { rng: Rng::with_seed(seed), values: Vec::new() });
    }
}

impl World {
    fn hide(&mut self, value: i64) -> Atom {
        if self.rng.bool() {
            return value.into();
        }
        self.values.push(value);
        Var::new(self.values.len() - 1).into()
    }

    fn atom(&mut self, range: std::ops::RangeInclusive<i64>) -> Atom {
        let value = self.rng.i64(range);
        self.hide(value)
    }

    fn shape(&mut self) -> Vec<Atom> {
        (0..self.rng.usize(1..=3)).map(|_| self.atom(0..=4)).collect()
    }

    /// Half of the neighbouring dimensions are contiguous.
    fn lmad(&mut self) -> Lmad {
        let mut dims: Vec<Dim> = Vec::new();
        for size in self.shape() {
            let inner = dims.last().filter(|_| self.rng.bool()).map(Dim::extent);
            dims.push(Dim { size: size.into(), stride: inner.unwrap_or_else(|| self.atom(-3..=6).into()) });
        }
        dims.reverse();
        Lmad { offset: self.atom(0..=12).into(), dims }
    }

    fn value(&self, size: &Size) -> i64 {
        size.value(|symbol| match symbol {
            Symbol::Var(var) => self.values[var.index()],
            Symbol::Physical(_) => unreachable!("none is drawn"),
        })
    }

    fn sizes(&self, lmad: &Lmad) -> Vec<i64> {
        lmad.dims.iter().map(|dim| self.value(&dim.size)).collect()
    }

    fn at(&self, lmad: &Lmad, index: impl IntoIterator<Item = i64>) -> i64 {
        index.into_iter().zip(&lmad.dims).map(|(i, dim)| i * self.value(&dim.stride)).sum::<i64>()
            + self.value(&lmad.offset)
    }

    fn indices(&self, lmad: &Lmad) -> Vec<Vec<i64>> {
        self.sizes(lmad).into_iter().map(|size| 0..size).multi_cartesian_product().collect()
    }

    /// In row-major order.
    fn addresses(&self, lmad: &Lmad) -> Vec<i64> {
        self.indices(lmad).into_iter().map(|index| self.at(lmad, index)).collect()
    }

    fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut order = (0..rank).collect_vec();
        self.rng.shuffle(&mut order);
        order
    }
}

#[test]
fn sizes_form_a_ring_in_normal_form() {
    for_random_worlds(|world| {
        let [a, b, c] = [(); 3].map(|()| Size::from(world.atom(-3..=3)) * world.atom(-3..=3) + world.atom(-3..=3));
        assert_eq!((a.clone() + &b) * &c, c.clone() * &b + a.clone() * &c);
        assert_eq!(a.clone() + &b - &a, b);
        assert_eq!(world.value(&(a.clone() * &b - &c)), world.value(&a) * world.value(&b) - world.value(&c));
        if let Some((quotient, remainder)) = (a.clone() * &c).divide(&b) {
            assert_eq!(quotient * &b + remainder, a * &c);
        }
    });
}

#[test]
fn renaming_a_size_is_substituting_atoms_in_it() {
    for_random_worlds(|world| {
        let (lmad, even, odd) = (world.lmad(), world.atom(-2..=2), world.atom(-2..=2));
        let replace = |var: Var| if var.index().is_multiple_of(2) { even } else { odd };
        for size in lmad.parts().cloned().chain([lmad.parts().product(), lmad.parts().sum()]) {
            assert_eq!(size.rename(replace), size.substitute_vars(|var| replace(var).into()));
        }
    });
}

#[test]
fn a_layout_stores_the_permuted_array_without_gaps() {
    for_random_worlds(|world| {
        let shape = world.shape();
        let order = world.permutation(shape.len());
        let stored = Lmad::with_layout(&shape, &order).permute(&order);
        let addresses = world.addresses(&stored);
        assert!(stored.is_direct());
        assert_eq!(addresses, (0..addresses.len() as i64).collect_vec());
    });
}

#[test]
fn slices_and_rows_pick_their_elements() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let slice = (lmad.dims.iter())
            .map(|_| match world.rng.u8(0..3) {
                0 => Subscript::Fix(world.atom(0..=3)),
                _ => Subscript::Range { start: world.atom(0..=3), count: world.atom(0..=3), step: world.atom(-2..=2) },
            })
            .collect_vec();
        let value = |atom: Atom| world.value(&atom.into());
        let picks = slice.iter().map(|&subscript| match subscript {
            Subscript::Fix(index) => vec![value(index)],
            Subscript::Range { start, count, step } => {
                (0..value(count)).map(|i| value(start) + i * value(step)).collect()
            }
        });
        let expected = picks.multi_cartesian_product().map(|index| world.at(&lmad, index)).collect_vec();
        assert_eq!(world.addresses(&lmad.slice(&slice)), expected);

        let rows = (0..world.sizes(&lmad)[0]).flat_map(|i| world.addresses(&lmad.row(&[i.into()])));
        assert_eq!(rows.collect_vec(), world.addresses(&lmad));
    });
}

#[test]
fn a_flat_slice_indexes_the_outermost_dimension() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let dims = world.shape().into_iter().map(|count| FlatDim { count, stride: world.atom(-2..=3) }).collect();
        let slice = FlatSlice { offset: world.atom(0..=5), dims };
        let sliced = lmad.flat_slice(&slice);
        for index in world.indices(&sliced) {
            let (outer, inner) = index.split_at(slice.dims.len());
            let steps = outer.iter().zip(&slice.dims).map(|(i, dim)| i * world.value(&dim.stride.into()));
            let flat = world.value(&slice.offset.into()) + steps.sum::<i64>();
            assert_eq!(world.at(&sliced, index.clone()), world.at(&lmad, [flat].into_iter().chain(inner.to_vec())));
        }
    });
}

#[test]
fn a_permutation_reorders_the_subscripts() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let order = world.permutation(lmad.dims.len());
        for index in world.indices(&lmad) {
            assert_eq!(world.at(&lmad.permute(&order), order.iter().map(|&axis| index[axis])), world.at(&lmad, index));
        }
    });
}

#[test]
fn a_coercion_keeps_addresses_and_contiguity() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let shape = world.sizes(&lmad).into_iter().map(|size| world.hide(size)).collect_vec();
        let coerced = lmad.coerce(&shape);
        assert_eq!(world.addresses(&coerced), world.addresses(&lmad));
        assert!((0..shape.len()).all(|axis| coerced.is_contiguous_at(axis) || !lmad.is_contiguous_at(axis)));
    });
}

#[test]
fn a_reshape_keeps_the_order_and_fails_only_across_a_gap() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let axis = world.rng.usize(0..lmad.dims.len());
        let mut sizes = world.sizes(&lmad);
        let must_succeed = if axis + 1 < sizes.len() && world.rng.bool() {
            sizes[axis] *= sizes.remove(axis + 1);
            lmad.is_contiguous_at(axis)
        } else {
            let factor = if sizes[axis] % 2 == 0 { 2 } else { 1 };
            sizes.insert(axis + 1, factor);
            sizes[axis] /= factor;
            true
        };
        let shape = sizes.iter().map(|&size| world.hide(size)).collect_vec();
        let known = lmad.reshape(&shape, |size| world.value(size).into());
        assert!(known.is_some() || !must_succeed || sizes.contains(&0), "{lmad:?} to {sizes:?}");
        for reshaped in known.into_iter().chain(lmad.reshape(&shape, Size::clone)) {
            assert_eq!(world.sizes(&reshaped), sizes);
            assert_eq!(world.addresses(&reshaped), world.addresses(&lmad));
        }
    });
}

#[test]
fn expansion_interleaves_the_users() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let (user, users) = (Size::from(world.atom(0..=3)), Size::from(world.atom(4..=6)));
        let moved = world.addresses(&lmad).into_iter().map(|old| world.value(&user) + world.value(&users) * old);
        assert_eq!(world.addresses(&lmad.expand(&user, &users)), moved.collect_vec());
    });
}

#[test]
fn the_pitch_is_every_step() {
    for_random_worlds(|world| {
        let lmad = world.lmad();
        let addresses = world.addresses(&lmad);
        if let Some(pitch) = lmad.pitch() {
            assert!(addresses.iter().tuple_windows().all(|(a, b)| b - a == world.value(&pitch)));
        }
    });
}

#[test]
fn disjoint_lmads_share_no_address() {
    let mut proofs = 0;
    for_random_worlds(|world| {
        let a = world.lmad();
        let shift = Size::from(world.rng.i64(-4..=4)) * &a.dims[world.rng.usize(0..a.dims.len())].stride;
        for b in [world.lmad(), Lmad { offset: shift + &a.offset + world.rng.i64(0..=1), dims: a.dims.clone() }] {
            let (ours, theirs) = (world.addresses(&a), world.addresses(&b));
            if a.is_disjoint(&b) && !ours.is_empty() && !theirs.is_empty() {
                proofs += 1;
                assert!(!ours.iter().any(|address| theirs.contains(address)), "{a:?} meets {b:?}");
            }
        }
    });
    assert!(proofs > 50, "only {proofs} proofs");
}

#[test]
fn neighbouring_rows_columns_and_tiles_are_disjoint() {
    let [n, m, i] = [0, 1, 2].map(|index| Atom::from(Var::new(index)));
    let range = |start: i64, count: i64| Subscript::Range { start: start.into(), count: count.into(), step: 1.into() };

    let matrix = Lmad::direct(&[n, m]);
    let row = matrix.row(&[i]);
    assert!(row.is_disjoint(&Lmad { offset: row.offset.clone() - m, dims: row.dims.clone() }));
    assert!(row.is_disjoint_despite_wrapping(&Lmad { offset: row.offset.clone() - m, dims: row.dims.clone() }));
    assert!(!row.is_disjoint(&matrix.row(&[0.into()])));

    let narrow = Lmad::direct(&[n, 8.into()]);
    let columns = |start, count| narrow.slice(&[Subscript::whole(n), range(start, count)]);
    assert!(columns(0, 1).is_disjoint(&columns(1, 1)));
    assert!(columns(0, 4).is_disjoint(&columns(4, 4)));
    assert!(!columns(0, 5).is_disjoint(&columns(4, 4)));
}

#[test]
fn lmads_that_are_disjoint_despite_wrapping_share_no_address() {
    // These are -1/3, 1/3 and 1/2 in arithmetic that wraps.
    const HUGE: [i64; 3] = [0x5555_5555_5555_5555, -0x5555_5555_5555_5555, i64::MIN];
    let (mut proofs, mut wrong_over_integers) = (0, 0);
    for_random_worlds(|world| {
        for _ in 0..8 {
            let a = world.lmad();
            let (factor, huge) = (world.rng.i64(2..=4), HUGE[world.rng.usize(..3)]);
            let value = if world.rng.bool() { huge } else { world.rng.i64(0..3) };
            let shift = Size::from(world.hide(value)) * factor + world.rng.i64(-2..=2);
            let b = Lmad { offset: shift + &a.offset, dims: a.dims.clone() };
            if world.value(&b.offset).unsigned_abs() > 1 << 20 {
                continue;
            }
            let (ours, theirs) = (world.addresses(&a), world.addresses(&b));
            let meet = ours.iter().any(|address| theirs.contains(address));
            wrong_over_integers += usize::from(meet && a.is_disjoint(&b));
            if a.is_disjoint_despite_wrapping(&b) {
                proofs += usize::from(!ours.is_empty());
                assert!(!meet, "{a:?} meets {b:?}");
            }
        }
    });
    assert!(proofs > 50 && wrong_over_integers > 0, "{proofs} proofs, and {wrong_over_integers} traps");
}
