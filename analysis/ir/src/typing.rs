//! The type that an operation's result has, given its operands.

use crate::{Atom, Function, Op, Shape, Type};

impl Function {
    /// None for the operations whose statement declares its results: those with regions, calls and globals.
    pub fn result_type(&self, op: &Op) -> Option<Type> {
        let prim = |atom: Atom| self.ty(atom).prim();
        Some(match op {
            Op::Use(value) | Op::Opaque(value) => self.ty(*value).clone(),
            Op::Prim(op, args) => Type::Scalar(op.result(prim(args[op.typed_operand()]))),
            Op::Assert(..) | Op::Mark(_) | Op::Log(_) => Type::BOOL,
            Op::Param(..) | Op::Physical(_) => Type::I64,
            Op::Index { array, slice } => Type::of(self.ty(*array).prim(), slice.iter().filter_map(|it| it.count())),
            Op::FlatIndex { array, slice } => Type::of(self.ty(*array).prim(), slice.dims.iter().map(|dim| dim.count)),
            Op::Reshape { array, shape } | Op::Coerce { array, shape } => {
                Type::Array(self.ty(*array).prim(), shape.clone())
            }
            Op::Rearrange { array, order } => {
                Type::of(self.ty(*array).prim(), order.iter().map(|&from| self.shape(*array)[from]))
            }
            Op::Literal(rows) => self.ty(rows[0]).inside(&[(rows.len() as i64).into()]),
            Op::Constant(value) => Type::of(value.prim, value.shape.iter().map(|&size| (size as i64).into())),
            Op::Iota { count, start, .. } => Type::of(prim(*start), [*count]),
            Op::Replicate { shape, value } => self.ty(*value).inside(shape),
            Op::Scratch { prim, shape } => Type::Array(*prim, shape.clone()),
            Op::Concat { axis, arrays, size } => {
                let mut shape = Shape::from_slice(self.shape(arrays[0]));
                shape[*axis] = *size;
                Type::Array(self.ty(arrays[0]).prim(), shape)
            }
            Op::Copy { array, .. } | Op::Update { array, .. } | Op::FlatUpdate { array, .. } => self.ty(*array).clone(),
            Op::Write { token, .. } => self.ty(*token).clone(),
            Op::Alloc { space, .. } => Type::Block(*space),
            Op::Branch(_) | Op::Loop(_) | Op::Soac(_) | Op::Call(_) | Op::Global(_) => return None,
        })
    }
}
