//! Views, fresh arrays and updates.
//!
//! The rules here look through a view to its source, which is alive as long as the view is, and through a fresh array only
//! to scalars. Looking through it to another array needs to know that nothing has consumed that one since.

use std::sync::Arc;

use lens_syntax::Prim;

use super::Builder;
use crate::{Args, Atom, FlatSlice, Op, Permutation, Scalar, Shape, Slice, Subscript, Value, Var, inverse};

/// Literals of literals can double a constant with each line. Past this many elements they are built at run time.
pub(super) const FOLDING_BUDGET: usize = 1 << 16;
/// What each element that the source writes out adds to that: enough for it to be nested this deep.
const BUDGET_PER_WRITTEN_ELEMENT: usize = 8;

impl Builder<'_> {
    /// An element, or a row if there are fewer indices than dimensions. A scalar takes no index and is returned.
    pub fn read(&self, array: impl Into<Atom>, index: &[Atom]) -> Atom {
        self.index(array, index.iter().map(|&i| Subscript::Fix(i)))
    }

    /// Dimensions without a subscript are kept whole.
    pub fn index(&self, array: impl Into<Atom>, subscripts: impl IntoIterator<Item = Subscript>) -> Atom {
        let array = array.into();
        let slice = self.full_slice(array, subscripts);
        if self.is_whole(array, &slice) {
            return array;
        }
        let transparent = |op: &Op| match op {
            Op::Literal(rows) => rows.len() <= 64,
            Op::Use(_) | Op::Constant(_) | Op::Iota { .. } | Op::Replicate { .. } | Op::Update { .. } => true,
            op => op.viewed().is_some(),
        };
        self.through(array, transparent, |op| self.index_rule(op, array, &slice))
            .unwrap_or_else(|| self.add_stm(Op::Index { array: array.var(), slice }))
    }

    fn full_slice(&self, array: Atom, subscripts: impl IntoIterator<Item = Subscript>) -> Slice {
        let mut slice: Slice = subscripts.into_iter().collect();
        slice.extend(self.function().shape(array)[slice.len()..].iter().map(|&size| Subscript::whole(size)));
        slice
    }

    fn is_whole(&self, array: Atom, slice: &Slice) -> bool {
        slice.iter().zip(self.function().shape(array)).all(|(&subscript, &size)| subscript == Subscript::whole(size))
    }

    fn index_rule(&self, op: Op, array: Atom, slice: &Slice) -> Option<Atom> {
        let element: Option<Args> = slice.iter().map(|subscript| subscript.as_fixed()).collect();
        let is_scalar = |atom: Atom| self.function().ty(atom).is_scalar();
        Some(match op {
            Op::Use(source) => self.index(source, slice.clone()),
            Op::Coerce { array: source, .. } => self.index(source, slice.clone()),
            Op::Index { array: source, slice: outer } => self.index(source, self.compose(&outer, slice)),
            Op::Rearrange { array: source, order } => {
                let sliced = self.index(source, inverse(&order).iter().map(|&dimension| slice[dimension]));
                let kept: Permutation =
                    (0..order.len()).filter(|&d| slice[d].count().is_some()).map(|d| order[d]).collect();
                let order: Permutation =
                    kept.iter().map(|from| kept.iter().filter(|&other| other < from).count()).collect();
                self.rearrange(sliced, &order)
            }
            // A stored array is cheaper to read through its reshaped LMAD than with divisions.
            Op::Reshape { array: source, shape } if self.is_virtual(source) => {
                self.read_reshaped(source, &shape, &element?)
            }
            Op::FlatIndex { array: source, slice: FlatSlice { offset, dims } } => {
                let terms = element?.into_iter().zip(dims).map(|(i, dim)| self.mul(i, dim.stride));
                self.read(source, &[terms.fold(offset, |sum, term| self.add(sum, term))])
            }
            Op::Iota { start, step, .. } => {
                let scaled = |i: Atom| self.mul(self.convert(i, self.prim_of(step)), step);
                match slice[0] {
                    Subscript::Fix(i) => self.add(start, scaled(i)),
                    Subscript::Range { start: first, count, step: stride } => {
                        self.iota(count, self.add(start, scaled(first)), scaled(stride))
                    }
                }
            }
            Op::Replicate { value, .. } if is_scalar(value) => {
                self.replicate(&slice.iter().filter_map(|it| it.count()).collect::<Shape>(), value)
            }
            Op::Literal(rows) if is_scalar(rows[0]) => *rows.get(usize::try_from(element?[0].as_int()?).ok()?)?,
            Op::Constant(value) => {
                let index: Args = element.filter(|index| index.iter().all(|i| i.as_const().is_some()))?;
                let position = usize::try_from(self.flat_position(&index, &self.shape(array)).as_int()?).ok()?;
                (position < value.len()).then(|| value.get(position))?.into()
            }
            Op::Update { slice: written, value, .. } if element.is_some() && written == *slice => value,
            _ => return None,
        })
    }

    /// Whether the array is not laid out in memory as it stands.
    fn is_virtual(&self, array: Var) -> bool {
        self.function()
            .def(array)
            .is_some_and(|stm| matches!(stm.op, Op::Iota { .. } | Op::Replicate { .. } | Op::Rearrange { .. }))
    }

    /// The element of `source` that would be at `index` if it had `shape`.
    pub fn read_reshaped(&self, source: Var, shape: &[Atom], index: &[Atom]) -> Atom {
        self.read(source, &self.reshaped_index(index, shape, &self.shape(source)))
    }

    /// The index into shape `to` of the element that has `index` in shape `from`.
    pub fn reshaped_index(&self, index: &[Atom], from: &[Atom], to: &[Atom]) -> Args {
        // Dimensions that the shapes share at either end need no arithmetic.
        let most = from.len().min(to.len()) - 1;
        let front = from.iter().zip(to).take(most).take_while(|(a, b)| a == b).count();
        let back = from.iter().rev().zip(to.iter().rev()).take(most - front).take_while(|(a, b)| a == b).count();
        let middle = front..from.len() - back;
        let position = self.flat_position(&index[middle.clone()], &from[middle.clone()]);
        let split = self.split_position(position, &to[front..to.len() - back]);
        index[..front].iter().chain(&split).chain(&index[middle.end..]).copied().collect()
    }

    /// The one slice that does what `outer` and then `inner` do.
    pub fn compose(&self, outer: &[Subscript], inner: &[Subscript]) -> Slice {
        let mut inner = inner.iter();
        let composed = |&subscript: &Subscript| {
            let Subscript::Range { start, step, .. } = subscript else { return subscript };
            let position = |i: Atom| self.add(start, self.mul(i, step));
            match *inner.next().expect("a subscript for each dimension") {
                Subscript::Fix(i) => Subscript::Fix(position(i)),
                Subscript::Range { start, count, step: stride } => {
                    Subscript::Range { start: position(start), count, step: self.mul(stride, step) }
                }
            }
        };
        outer.iter().map(composed).collect()
    }

    pub fn flat_index(&self, array: impl Into<Atom>, slice: FlatSlice) -> Atom {
        self.add_stm(Op::FlatIndex { array: array.into().var(), slice })
    }

    pub fn reshape(&self, array: impl Into<Atom>, shape: &[Atom]) -> Atom {
        let array = array.into();
        if shape.len() == 1 && self.shape(array).len() == 1 || self.shape(array)[..] == *shape {
            return self.coerce(array, shape);
        }
        let rule = |op| match op {
            Op::Reshape { array: source, .. } | Op::Coerce { array: source, .. } => Some(self.reshape(source, shape)),
            op => self.refill(op, shape),
        };
        self.through(array, |op| matches!(op, Op::Reshape { .. } | Op::Coerce { .. }) || is_fill(op), rule)
            .unwrap_or_else(|| self.add_stm(Op::Reshape { array: array.var(), shape: shape.into() }))
    }

    /// Gives the array's sizes other names. Anything that is not an array is returned as it is.
    pub fn coerce(&self, array: impl Into<Atom>, shape: &[Atom]) -> Atom {
        let array = array.into();
        if self.function().shape(array) == shape {
            return array;
        }
        let rule = |op| match op {
            Op::Coerce { array: source, .. } => Some(self.coerce(source, shape)),
            Op::Reshape { array: source, .. } => Some(self.reshape(source, shape)),
            op => self.refill(op, shape),
        };
        self.through(array, |op| matches!(op, Op::Reshape { .. } | Op::Coerce { .. }) || is_fill(op), rule)
            .unwrap_or_else(|| self.add_stm(Op::Coerce { array: array.var(), shape: shape.into() }))
    }

    /// An array whose elements are all alike, in another shape.
    fn refill(&self, op: Op, shape: &[Atom]) -> Option<Atom> {
        match op {
            Op::Replicate { value, .. } if self.ty(value).is_scalar() => Some(self.replicate(shape, value)),
            Op::Scratch { prim, .. } => Some(self.scratch(prim, shape)),
            _ => None,
        }
    }

    pub fn rearrange(&self, array: impl Into<Atom>, order: &[usize]) -> Atom {
        let array = array.into();
        if order.is_sorted() {
            return array;
        }
        let rule = |op| match op {
            Op::Rearrange { array: source, order: first } => {
                Some(self.rearrange(source, &order.iter().map(|&from| first[from]).collect::<Permutation>()))
            }
            op => self.refill(op, &order.iter().map(|&from| self.shape(array)[from]).collect::<Shape>()),
        };
        self.through(array, |op| matches!(op, Op::Rearrange { .. }) || is_fill(op), rule)
            .unwrap_or_else(|| self.add_stm(Op::Rearrange { array: array.var(), order: order.into() }))
    }

    /// Of one row or more; an empty array is a [`Builder::scratch`].
    pub fn literal(&self, rows: Vec<Atom>) -> Atom {
        let count = rows.len() as i64;
        if rows.iter().all(|&row| row == rows[0]) {
            return self.replicate(&[count.into()], rows[0]);
        }
        match self.constant_rows(&rows) {
            Some(value) => self.constant(value),
            None => self.add_stm(Op::Literal(rows)),
        }
    }

    fn constant_rows(&self, rows: &[Atom]) -> Option<Value> {
        let function = self.function();
        let row_type = function.ty(rows[0]);
        let sizes = row_type.shape().iter().map(|size| Some(size.as_int()? as u64));
        let shape: Vec<u64> = [Some(rows.len() as u64)].into_iter().chain(sizes).collect::<Option<_>>()?;
        let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size.try_into().ok()?))?;
        let budget = match row_type.is_scalar() {
            true => self.folding_budget.get() + BUDGET_PER_WRITTEN_ELEMENT * count,
            false => self.folding_budget.get().checked_sub(count)?,
        };
        let mut elements = Vec::new();
        for &row in rows {
            match (row, function.def(row).filter(|stm| stm.checks.is_empty()).map(|stm| &stm.op)) {
                (Atom::Const(value), _) => elements.push(value),
                (_, Some(Op::Constant(value))) => elements.extend(value.elements()),
                (_, Some(Op::Replicate { value: Atom::Const(value), .. })) if matches!(shape[1..], [0..=64]) => {
                    elements.extend(std::iter::repeat_n(*value, shape[1] as usize));
                }
                _ => return None,
            }
        }
        self.folding_budget.set(budget);
        Some(Value::from_scalars(row_type.prim(), shape, elements))
    }

    pub fn constant(&self, value: Value) -> Atom {
        self.add_stm(Op::Constant(Arc::new(value)))
    }

    pub fn iota(&self, count: impl Into<Atom>, start: impl Into<Atom>, step: impl Into<Atom>) -> Atom {
        self.add_stm(Op::Iota { count: count.into(), start: start.into(), step: step.into() })
    }

    /// With an empty shape this is [`Builder::copy`].
    pub fn replicate(&self, shape: &[Atom], value: impl Into<Atom>) -> Atom {
        let value = value.into();
        if shape.is_empty() {
            return self.copy(value);
        }
        self.through(value, is_fill, |op| self.refill(op, self.ty(value).inside(shape).shape()))
            .unwrap_or_else(|| self.add_stm(Op::Replicate { shape: shape.into(), value }))
    }

    pub fn scratch(&self, prim: Prim, shape: &[Atom]) -> Atom {
        if shape.is_empty() {
            Scalar::zero(prim).into()
        } else {
            self.add_stm(Op::Scratch { prim, shape: shape.into() })
        }
    }

    pub fn concat(&self, axis: usize, arrays: &[Atom]) -> Atom {
        let size = arrays.iter().fold(0.into(), |sum, &array| self.add(sum, self.shape(array)[axis]));
        self.concat_to(axis, arrays.iter().copied(), size)
    }

    pub fn concat_to(&self, axis: usize, arrays: impl IntoIterator<Item = Atom>, size: Atom) -> Atom {
        self.add_stm(Op::Concat { axis, arrays: arrays.into_iter().map(Atom::var).collect(), size })
    }

    /// A scalar is returned as it is.
    pub fn copy(&self, array: impl Into<Atom>) -> Atom {
        let array = array.into();
        if !self.function().ty(array).is_array() {
            return array;
        }
        let rule = |op| match op {
            Op::Iota { .. } | Op::Constant(_) => Some(self.add_stm(op)),
            op => self.refill(op, &self.shape(array)),
        };
        self.through(array, |op| matches!(op, Op::Iota { .. } | Op::Constant(_)) || is_fill(op), rule)
            .unwrap_or_else(|| self.add_stm(Op::Copy { array: array.var(), layout: None }))
    }

    /// A copy whose dimensions lie in memory in this order.
    pub fn manifest(&self, array: impl Into<Atom>, layout: &[usize]) -> Atom {
        self.add_stm(Op::Copy { array: array.into().var(), layout: Some(layout.into()) })
    }

    /// Dimensions without a subscript are written whole.
    pub fn update(
        &self,
        array: impl Into<Atom>,
        subscripts: impl IntoIterator<Item = Subscript>,
        value: impl Into<Atom>,
    ) -> Atom {
        let array = array.into();
        self.add_stm(Op::Update { array: array.var(), slice: self.full_slice(array, subscripts), value: value.into() })
    }

    /// Updates an element or a row.
    pub fn store(&self, array: impl Into<Atom>, index: &[Atom], value: impl Into<Atom>) -> Atom {
        self.update(array, index.iter().map(|&i| Subscript::Fix(i)), value)
    }

    pub fn flat_update(&self, array: impl Into<Atom>, slice: FlatSlice, value: impl Into<Atom>) -> Atom {
        self.add_stm(Op::FlatUpdate { array: array.into().var(), slice, value: value.into().var() })
    }

    /// Gives the next token.
    pub fn write(&self, token: impl Into<Atom>, index: &[Atom], values: &[Atom]) -> Atom {
        self.add_stm(Op::Write { token: token.into().var(), index: index.into(), values: values.into() })
    }
}

fn is_fill(op: &Op) -> bool {
    matches!(op, Op::Replicate { .. } | Op::Scratch { .. })
}
