//! The values of the module `intrinsics`, whose types are in the prelude.

use lens_ir::{Atom, FlatDim, FlatSlice, MathFn, Mode, Permutation, PrimOp};
use lens_semantics::{Builtin, Var};

use super::frame::Slot;
use super::value::Value;
use super::{Lowered, Lowerer, message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Intrinsic {
    Operator(Builtin),
    Primitive(PrimOp),
    ShiftInZeros,
    Convert,
    Bitcast,
    Map,
    FlatMap,
    Reduce {
        commutative: bool,
    },
    Scan,
    /// With the number of dimensions that an index has.
    Scatter(usize),
    Hist(usize),
    ScatterStream,
    HistStream,
    Write,
    /// With the number of arrays.
    Zip(usize),
    Unzip,
    Replicate,
    Concat,
    Flatten,
    Unflatten,
    Transpose,
    Copy,
    Manifest,
    Opaque,
    /// With the rank of the slice.
    FlatIndex(usize),
    FlatUpdate(usize),
    Differentiate {
        mode: Mode,
        is_batch: bool,
    },
    WithAdjoint,
}

impl Intrinsic {
    pub fn named(name: &str) -> Option<Intrinsic> {
        use Intrinsic::*;
        // `zip3` and `hist_2d` end in a number.
        let (stem, number) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let number = number.trim_end_matches('d').parse::<usize>().ok();
        Some(match stem.trim_end_matches('_') {
            ">>>" => ShiftInZeros,
            "convert" => Convert,
            "bitcast" => Bitcast,
            "map" => Map,
            "flatmap" => FlatMap,
            "reduce" => Reduce { commutative: false },
            "reduce_comm" => Reduce { commutative: true },
            "scan" => Scan,
            "scatter" => Scatter(number.unwrap_or(1)),
            "hist" => Hist(number.unwrap_or(1)),
            "scatter_stream" => ScatterStream,
            "hist_stream" => HistStream,
            "acc_write" => Write,
            "zip" => Zip(number.unwrap_or(2)),
            "unzip" => Unzip,
            "replicate" => Replicate,
            "concat" => Concat,
            "flatten" => Flatten,
            "unflatten" => Unflatten,
            "transpose" => Transpose,
            "copy" => Copy,
            "manifest" => Manifest,
            "opaque" => Opaque,
            "flat_index" => FlatIndex(number?),
            "flat_update" => FlatUpdate(number?),
            "jvp" | "jmp" => Differentiate { mode: Mode::Forward, is_batch: stem == "jmp" },
            "vjp" | "mjp" => Differentiate { mode: Mode::Reverse, is_batch: stem == "mjp" },
            "with_adjoint" => WithAdjoint,
            "neg" => Primitive(PrimOp::Neg),
            "not" => Primitive(PrimOp::Not),
            "abs" => Primitive(PrimOp::Abs),
            "sgn" => Primitive(PrimOp::Sign),
            "min" => Primitive(PrimOp::Min),
            "max" => Primitive(PrimOp::Max),
            "mul_hi" => Primitive(PrimOp::MulHigh),
            "popc" => Primitive(PrimOp::Popcount),
            "clz" => Primitive(PrimOp::LeadingZeros),
            "ctz" => Primitive(PrimOp::TrailingZeros),
            "isnan" => Primitive(PrimOp::IsNan),
            "isinf" => Primitive(PrimOp::IsInf),
            _ => match Builtin::from_symbol(name) {
                Some(op) => Operator(op),
                None => Primitive(PrimOp::Math(name.parse::<MathFn>().ok()?)),
            },
        })
    }

    pub fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            Convert | Bitcast | Unzip | Flatten | Transpose | Copy | Manifest | Opaque => 1,
            Operator(_) | ShiftInZeros | Map | FlatMap | Replicate | Concat => 2,
            Reduce { .. } | Scan | Scatter(_) | ScatterStream | Write | Unflatten => 3,
            Differentiate { .. } | WithAdjoint => 3,
            Hist(_) | HistStream => 5,
            Primitive(op) => op.arity(),
            Zip(arrays) => arrays,
            FlatIndex(rank) => 2 + 2 * rank,
            FlatUpdate(rank) => 3 + rank,
        }
    }

    /// How many of its last type parameters are in its result alone, so that no argument witnesses them.
    pub fn result_types(self) -> usize {
        match self {
            Intrinsic::Convert | Intrinsic::Bitcast | Intrinsic::Map => 1,
            Intrinsic::FlatMap => 2,
            _ => 0,
        }
    }
}

impl<'db> Lowerer<'_, 'db> {
    /// `types` are the [`Intrinsic::result_types`].
    pub(super) fn intrinsic(
        &self,
        intrinsic: Intrinsic,
        types: &[(Var, Slot<'db>)],
        args: &[Value<'db>],
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        let operand = |position: usize| self.primitive_operand(&args[position]);
        let target = || self.primitive_operand(&self.skeleton_of(&types[0].1)?.0).map(|zero| b.prim_of(zero));
        let write = |token, pair: &[Value<'db>]| Ok(self.write(&token, &pair[0], &pair[1]));
        let monoid = || Some((&args[1], &args[2]));
        Ok(match intrinsic {
            Intrinsic::Operator(op) => self.operator(op, &args[0], &args[1])?.into(),
            Intrinsic::Primitive(op) => {
                self.primitive(op, &(0..args.len()).map(operand).collect::<Lowered<lens_ir::Args>>()?)?.into()
            }
            Intrinsic::ShiftInZeros => self.shift_in_zeros(operand(0)?, operand(1)?)?.into(),
            Intrinsic::Convert => self.convert(operand(0)?, target()?).into(),
            Intrinsic::Bitcast => self.primitive(PrimOp::Bitcast(target()?), &[operand(0)?])?.into(),
            Intrinsic::Map => self.map(&args[0], &args[1], &types[0].1)?,
            Intrinsic::FlatMap => self.flatmap(&args[0], &args[1], [&types[0].1, &types[1].1])?,
            Intrinsic::Reduce { commutative } => self.reduce((&args[0], &args[1]), &args[2], commutative)?,
            Intrinsic::Scan => self.scan((&args[0], &args[1]), &args[2])?,
            Intrinsic::Scatter(rank) => self.accumulate(&args[0], rank, None, &args[1..], write)?,
            Intrinsic::Hist(rank) => self.accumulate(&args[0], rank, monoid(), &args[3..], write)?,
            Intrinsic::ScatterStream => self.stream(&args[0], None, &args[1], &args[2])?,
            Intrinsic::HistStream => self.stream(&args[0], monoid(), &args[3], &args[4])?,
            Intrinsic::Write => self.write_or_log(&args[0], &args[1], &args[2])?,
            Intrinsic::Zip(_) => {
                Value::array(args[0].as_array().0, Value::tuple(args.iter().map(|arg| arg.as_array().1.clone())))
            }
            Intrinsic::Unzip => {
                let (length, rows) = args[0].as_array();
                Value::tuple(rows.components().map(|column| Value::array(length, column.clone())))
            }
            Intrinsic::Replicate => {
                let count = args[0].atom();
                let check = self.check(|| b.le(0, count), || message!["Range 0..1..<", count, " is invalid."]);
                let row = self.separated(args[1].clone());
                self.under(check, || Ok(Value::array(count, row.map_leaves(|leaf, _| b.replicate(&[count], leaf)))))?
            }
            Intrinsic::Concat => self.concat(&args[0], &args[1])?,
            Intrinsic::Flatten => {
                let (shape, rows) = args[0].peel(2);
                self.reshaped(&[b.mul(shape[0], shape[1])], rows)
            }
            Intrinsic::Unflatten => self.unflatten(args[0].atom(), args[1].atom(), &args[2])?,
            Intrinsic::Transpose => {
                let (shape, rows) = args[0].peel(2);
                let swapped = rows.map_leaves(|leaf, inner| {
                    b.rearrange(leaf, &[1, 0].into_iter().chain(2..2 + inner.len()).collect::<Permutation>())
                });
                Value::arrays(&[shape[1], shape[0]], swapped)
            }
            Intrinsic::Copy => args[0].map_leaves(|leaf, _| b.copy(leaf)),
            Intrinsic::Manifest => args[0].map_leaves(|leaf, shape| match shape.len() {
                0 => leaf,
                rank => b.manifest(leaf, &(0..rank).collect::<Permutation>()),
            }),
            Intrinsic::Opaque => args[0].map_leaves(|leaf, _| b.opaque(leaf)),
            Intrinsic::FlatIndex(_) => {
                let dims = args[2..].chunks(2).map(|pair| FlatDim { count: pair[0].atom(), stride: pair[1].atom() });
                let slice = FlatSlice { offset: args[1].atom(), dims: dims.collect() };
                let shape: Vec<Atom> = slice.dims.iter().map(|dim| dim.count).collect();
                Value::arrays(&shape, self.flat_slice(&args[0], &slice, |flat, slice, _| b.flat_index(flat, slice))?)
            }
            Intrinsic::FlatUpdate(rank) => {
                let value = &args[2 + rank];
                let strides = args[2..].iter().zip(value.peel(rank).0);
                let dims = strides.map(|(stride, count)| FlatDim { count, stride: stride.atom() });
                let slice = FlatSlice { offset: args[1].atom(), dims: dims.collect() };
                let mut written = value.leaves().into_iter();
                let update = |flat, slice, shape: &[Atom]| {
                    b.reshape(b.flat_update(flat, slice, written.next().expect("a like value")), shape)
                };
                Value::array(args[0].as_array().0, self.flat_slice(&args[0], &slice, update)?)
            }
            Intrinsic::Differentiate { mode, is_batch } => self.derivative(mode, is_batch, args)?,
            Intrinsic::WithAdjoint => self.with_adjoint(&args[0], &args[1], &args[2])?,
        })
    }

    pub(super) fn concat(&self, first: &Value<'db>, second: &Value<'db>) -> Lowered<Value<'db>> {
        let ((length, rows), (more, others)) = (first.as_array(), second.as_array());
        let total = self.b.add(length, more);
        let mut others = self.fitted(&Value::array(more, rows.with_leaves(others.leaves()))).leaves().into_iter();
        let join = |leaf, _: &[Atom]| self.b.concat_to(0, [leaf].into_iter().chain(others.next()), total);
        // Only arrays that are not stored can be so long. With such a length, this one's block would be empty.
        let check = self.check(|| self.b.le(0, total), || message!["The concatenation is too long."]);
        self.under(check, || Ok(Value::array(total, self.fitted(first).as_array().1.map_leaves(join))))
    }

    /// Gives the dimensions in front of `rows` another shape.
    fn reshaped(&self, outer: &[Atom], rows: &Value<'db>) -> Value<'db> {
        Value::arrays(outer, rows.clone()).map_leaves(|leaf, shape| self.b.reshape(leaf, shape))
    }

    fn unflatten(&self, outer: Atom, inner: Atom, array: &Value<'db>) -> Lowered<Value<'db>> {
        let (b, (length, rows)) = (self.b, array.as_array());
        let is_shape = || b.and(b.and(b.le(0, outer), b.le(0, inner)), self.has_exact_product(outer, inner));
        let check = self.check(
            || b.and(is_shape(), b.eq(b.mul(outer, inner), length)),
            || message!["Cannot unflatten an array of length ", length, " to the shape [", outer, "][", inner, "]."],
        );
        self.under(check, || Ok(self.reshaped(&[outer, inner], rows)))
    }

    /// Whether `x * y` does not wrap.
    fn has_exact_product(&self, x: Atom, y: Atom) -> Atom {
        let b = self.b;
        b.eq(b.prim(PrimOp::MulHigh, &[x, y]), b.prim(PrimOp::Shr, &[b.mul(x, y), 63.into()]))
    }

    /// The array's rows with `access` applied to each leaf, once the slice is known to lie inside it. That gets the
    /// leaf in one dimension, the slice of whole rows in there, and the leaf's shape.
    fn flat_slice(
        &self,
        array: &Value<'db>,
        slice: &FlatSlice,
        mut access: impl FnMut(Atom, FlatSlice, &[Atom]) -> Atom,
    ) -> Lowered<Value<'db>> {
        let (b, (length, rows)) = (self.b, array.as_array());
        let inside = || {
            let (mut counts_valid, mut is_empty) = (Atom::TRUE, Atom::FALSE);
            let (mut low, mut high, mut fits) = (slice.offset, slice.offset, b.in_bounds(slice.offset, length));
            for &FlatDim { count, stride } in &slice.dims {
                let (steps, reach) = (b.sub(count, 1), b.mul(b.sub(count, 1), stride));
                (low, high) = (b.add(low, b.min(reach, 0)), b.add(high, b.max(reach, 0)));
                // Testing both ends after each dimension also catches a sum that wraps.
                let ends_fit = b.and(b.le(0, low), b.in_bounds(high, length));
                fits = b.and(fits, b.and(self.has_exact_product(steps, stride), ends_fit));
                (counts_valid, is_empty) = (b.and(counts_valid, b.le(0, count)), b.or(is_empty, b.eq(count, 0)));
            }
            b.and(counts_valid, b.or(is_empty, fits))
        };
        let message = || message!["Flat slice at ", slice.offset, " out of bounds for array of shape [", length, "]."];
        let of_leaf = |leaf: Atom, row: &[Atom]| {
            let (shape, row_size) = ([&[length], row].concat(), b.product(row));
            let outer = slice.dims.iter().map(|dim| FlatDim { count: dim.count, stride: b.mul(dim.stride, row_size) });
            let inner = (0..row.len()).map(|at| FlatDim { count: row[at], stride: b.product(&row[at + 1..]) });
            let slice = FlatSlice { offset: b.mul(slice.offset, row_size), dims: outer.chain(inner).collect() };
            access(b.reshape(leaf, &[b.product(&shape)]), slice, &shape)
        };
        self.under(self.check(inside, message), || Ok(rows.map_leaves(of_leaf)))
    }
}
