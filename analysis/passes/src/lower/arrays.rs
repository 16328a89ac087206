//! Literals, ranges, indexing, slices and updates, with their checks.

use lens_ir::{Atom, Message, Prim, PrimOp, Scalar, Shape, Subscript};
use lens_semantics::IndexKind;
use lens_syntax::{Index, RangeKind};

use super::value::Value;
use super::{IntoPart, Lowered, Lowerer, message};

/// One dimension of `a[..]`, evaluated.
#[derive(Clone, Copy)]
pub(super) enum Selector {
    At(Atom),
    Slice { start: Option<Atom>, end: Option<Atom>, stride: Option<Atom> },
}

/// One step of an update or a section, evaluated.
pub(super) enum Step<'db> {
    Field(&'db str),
    Index(Vec<Selector>),
}

/// Takes from `operands` each index and bound that is present.
pub(super) fn selectors(
    kinds: impl Iterator<Item = IndexKind>,
    operands: &mut dyn Iterator<Item = Atom>,
) -> Vec<Selector> {
    let mut next = || operands.next().expect("an operand for each index");
    let selector = |kind| match kind {
        IndexKind::At => Selector::At(next()),
        IndexKind::Slice { start, end, stride } => {
            Selector::Slice { start: start.then(&mut next), end: end.then(&mut next), stride: stride.then(&mut next) }
        }
    };
    kinds.map(selector).collect()
}

pub(super) fn written(indices: &[Index], operands: &mut dyn Iterator<Item = Atom>) -> Vec<Selector> {
    selectors(indices.iter().map(Into::into), operands)
}

impl<'db> Lowerer<'_, 'db> {
    /// Of one row or more.
    pub(super) fn array_literal(&self, rows: &[Value<'db>]) -> Value<'db> {
        let mut leaves: Vec<_> = rows.iter().map(|row| self.separated(row.clone()).leaves().into_iter()).collect();
        let columns = rows[0].map_leaves(|_, shape| {
            let column = leaves.iter_mut().filter_map(Iterator::next);
            self.b.literal(column.map(|leaf| self.b.coerce(leaf, shape)).collect())
        });
        Value::array((rows.len() as i64).into(), columns)
    }

    pub(super) fn range(&self, start: Atom, second: Option<Atom>, end: Atom, kind: RangeKind) -> Lowered<Value<'db>> {
        let (b, prim) = (self.b, self.b.prim_of(start));
        let wide = |value: Atom| b.convert(value, Prim::I64);
        let direction: i64 = if kind == RangeKind::DownTo { -1 } else { 1 };
        let step = second.map_or(Scalar::from_int(prim, direction.into()).into(), |it| b.sub(it, start));
        let (rises, falls) = match second {
            Some(second) => (b.lt(start, second), b.lt(second, start)),
            None => ((direction > 0).into(), (direction < 0).into()),
        };
        let (rises, falls) = match kind {
            RangeKind::UpTo => (rises, Atom::FALSE),
            RangeKind::DownTo => (Atom::FALSE, falls),
            RangeKind::Through => (rises, falls),
        };
        let stride = second.map_or(direction.into(), |second| b.sub(wide(second), wide(start)));
        let count = match kind {
            RangeKind::Through => b.add(b.quot(b.sub(wide(end), wide(start)), stride), 1),
            _ => self.steps_between(wide(start), wide(end), stride),
        };
        let valid = || {
            let is_ordered = b.or(b.and(rises, b.le(start, end)), b.and(falls, b.le(end, start)));
            // A count can wrap only between bounds of 64 bits.
            if prim.bits() == 64 { b.and(is_ordered, b.le(0, count)) } else { is_ordered }
        };
        let check = self.check(valid, || {
            let dots = ["...", "..<", "..>"][kind as usize];
            match second {
                Some(second) => message!["Range ", start, "..", second, dots, end, " is invalid."],
                None => message!["Range ", start, dots, end, " is invalid."],
            }
        });
        self.under(check, || Ok(Value::array(count, b.iota(count, start, step))))
    }

    /// How many of `start`, `start + stride`, .. come before `end`.
    fn steps_between(&self, start: Atom, end: Atom, stride: Atom) -> Atom {
        let b = self.b;
        let (distance, sign) = (b.sub(end, start), b.prim(PrimOp::Sign, &[stride]));
        match stride.as_int() {
            Some(-1) => b.sub(start, end),
            // This wraps only near the ends of `i64`, and then to a negative count.
            Some(small) if i32::try_from(small).is_ok() => b.quot(b.add(distance, b.sub(stride, sign)), stride),
            _ => {
                let advances = b.eq(b.prim(PrimOp::Sign, &[distance]), sign);
                let rounded = b.add(b.sub(distance, sign), b.select(advances, 0, stride));
                b.add(b.quot(rounded, stride), b.convert(advances, Prim::I64))
            }
        }
    }

    pub(super) fn steps(&self, path: &'db [lens_syntax::Step], operands: &[Value<'db>]) -> Vec<Step<'db>> {
        let mut operands = operands.iter().map(Value::atom);
        let step = |step: &'db lens_syntax::Step| match step {
            lens_syntax::Step::Field(name) => Step::Field(&self.unit.body[*name]),
            lens_syntax::Step::Index(indices) => Step::Index(written(indices, &mut operands)),
        };
        path.iter().map(step).collect()
    }

    pub(super) fn follow(&self, value: &Value<'db>, path: &[Step<'db>]) -> Lowered<Value<'db>> {
        path.iter().try_fold(value.clone(), |value, step| match step {
            Step::Field(name) => Ok(value.part(name).clone()),
            Step::Index(selectors) => self.index(&value, selectors),
        })
    }

    pub(super) fn index(&self, array: &Value<'db>, selectors: &[Selector]) -> Lowered<Value<'db>> {
        let (shape, rows) = array.peel(selectors.len());
        let (slice, check) = self.subscripts(&shape, selectors);
        self.under(check, || Ok(self.sliced(rows, &slice)))
    }

    /// Applies the subscripts to the dimensions in front of `rows`.
    fn sliced(&self, rows: &Value<'db>, slice: &[Subscript]) -> Value<'db> {
        Value::arrays(&counts(slice), rows.map_leaves(|leaf, _| self.b.index(leaf, slice.iter().copied())))
    }

    /// Also gives the bounds check.
    fn subscripts(&self, shape: &[Atom], selectors: &[Selector]) -> (Vec<Subscript>, Atom) {
        let b = self.b;
        let (mut slice, mut inside, mut message) = (Vec::new(), Atom::TRUE, message!["Index ["]);
        for (&selector, &size) in selectors.iter().zip(shape) {
            message.0.extend((!slice.is_empty()).then(|| ", ".into_part()));
            let (subscript, fits) = self.subscript(selector, size, &mut message);
            slice.push(subscript);
            inside = b.and(inside, fits);
        }
        let message = || {
            message.0.push("] out of bounds for array of shape ".into_part());
            message.0.extend(shape.iter().flat_map(|&size| message!["[", size, "]"].0).chain([".".into_part()]));
            message
        };
        (slice, self.check(|| inside, message))
    }

    /// Also says whether it is in bounds, and adds it to the message. An empty slice always is.
    fn subscript(&self, selector: Selector, size: Atom, message: &mut Message<Atom>) -> (Subscript, Atom) {
        let b = self.b;
        let wide = |value: Atom| b.convert(value, Prim::I64);
        let (given_start, given_end, stride) = match selector {
            Selector::At(index) => {
                message.0.push(index.into_part());
                return (Subscript::Fix(wide(index)), b.in_bounds(wide(index), size));
            }
            Selector::Slice { start, end, stride } => (start.map(wide), end.map(wide), stride.map(wide)),
        };
        let step = stride.unwrap_or(1.into());
        let backwards = b.lt(step, 0);
        let start = given_start.unwrap_or_else(|| b.select(backwards, b.sub(size, 1), 0));
        let end = given_end.unwrap_or_else(|| b.select(backwards, -1, size));
        message.0.extend(message![start, ":", end].0);
        message.0.extend(stride.into_iter().flat_map(|stride| message![":", stride].0));

        let is_whole = given_start.is_none() && given_end.is_none();
        let count = if is_whole && step.as_int() == Some(-1) { size } else { self.steps_between(start, end, step) };
        let fits = if is_whole {
            Atom::TRUE
        } else {
            let last = b.add(start, b.mul(b.sub(count, 1), step));
            let stays_inside = match step.as_int() {
                Some(1) => b.le(end, size),
                _ => b.and(b.le(0, count), b.lt(last, size)),
            };
            let up = b.and(b.and(b.le(0, start), b.le(start, end)), stays_inside);
            let down = b.and(b.and(b.le(-1, end), b.le(end, start)), b.lt(start, size));
            b.or(b.select(backwards, down, up), b.eq(count, 0))
        };
        (Subscript::Range { start, count, step }, b.and(b.ne(step, 0), fits))
    }

    /// `target with path = value`
    pub(super) fn update(&self, target: &Value<'db>, path: &[Step<'db>], value: &Value<'db>) -> Lowered<Value<'db>> {
        self.update_within(target, &[], path, value)
    }

    /// `rows` lies inside the dimensions that `slice` has subscripts for.
    fn update_within(
        &self,
        rows: &Value<'db>,
        slice: &[Subscript],
        path: &[Step<'db>],
        value: &Value<'db>,
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        let is_sliced = slice.iter().any(|subscript| subscript.count().is_some());
        match path {
            [] if slice.is_empty() => Ok(value.clone()),
            [Step::Field(name), rest @ ..] => {
                Ok(rows.with_part(name, lens_ir::deep(|| self.update_within(rows.part(name), slice, rest, value))?))
            }
            [Step::Index(selectors), rest @ ..] if !is_sliced => {
                let (shape, inner) = rows.peel(selectors.len());
                let (more, check) = self.subscripts(&shape, selectors);
                let updated = || lens_ir::deep(|| self.update_within(inner, &[slice, &more].concat(), rest, value));
                Ok(Value::arrays(&shape, self.under(check, updated)?))
            }
            // These indices are into the slice, and not into its rows.
            [Step::Index(_), ..] => {
                let copy = self.sliced(rows, slice).map_leaves(|leaf, _| b.copy(leaf));
                self.update_within(rows, slice, &[], &lens_ir::deep(|| self.update(&copy, path, value))?)
            }
            [] => {
                let value = &self.separated(value.clone());
                let place = Value::arrays(&counts(slice), rows.clone());
                let check =
                    self.check_sizes(value, &place, "A value of shape ", " cannot be written to a slice of shape ");
                self.under(check, || {
                    let mut written = self.fitted(&place.with_leaves(value.leaves())).leaves().into_iter();
                    Ok(rows.map_leaves(|leaf, _| {
                        b.update(leaf, slice.iter().copied(), written.next().expect("a like value"))
                    }))
                })
            }
        }
    }
}

fn counts(slice: &[Subscript]) -> Shape {
    slice.iter().filter_map(|subscript| subscript.count()).collect()
}
