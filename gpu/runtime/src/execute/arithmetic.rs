//! The common scalar operations as plain functions on bits, which are many times quicker than [`PrimOp::eval`].

use lens_ir::PrimOp;
use lens_syntax::Prim;

/// An operation with one operand ignores the second.
pub(super) type Quick = fn(u64, u64) -> u64;

/// A Rust number that a register holds, with zeros beyond its width.
trait Word {
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;
}

macro_rules! words {
    ($($number:ty: |$bits:ident| $unpack:expr, |$value:ident| $pack:expr;)*) => {$(
        impl Word for $number {
            fn unpack($bits: u64) -> $number {
                $unpack
            }

            fn pack(self) -> u64 {
                let $value = self;
                $pack
            }
        }
    )*};
}
words! {
    bool: |bits| bits != 0, |value| value.into();
    i32: |bits| bits as i32, |value| (value as u32).into();
    u32: |bits| bits as u32, |value| value.into();
    i64: |bits| bits as i64, |value| value as u64;
    u64: |bits| bits, |value| value;
    f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// Picks the function for `$op` from a table of expressions in the operands `$x` and `$y`, and adds the comparisons.
macro_rules! table {
    ($op:expr, |$x:ident, $y:ident: $number:ty| { $($pattern:pat => $result:expr,)* }) => {
        table!(@match $op, $x, $y, $number, $($pattern => $result,)*
            Eq => $x == $y, Ne => $x != $y, Lt => $x.lt(&$y), Le => $x.le(&$y), Min => $x.min($y), Max => $x.max($y),)
    };
    (@match $op:expr, $x:ident, $y:ident, $number:ty, $($pattern:pat => $result:expr,)*) => {
        match $op {
            $($pattern => |x, y| {
                #[allow(unused_variables)]
                let ($x, $y) = (<$number>::unpack(x), <$number>::unpack(y));
                $result.pack()
            },)*
            _ => return None,
        }
    };
}

/// Whether dividing towards zero gives more than the exact quotient. The divisor is not zero.
macro_rules! rounds_up {
    ($x:ident, $y:ident) => {
        $x.wrapping_rem($y) != 0 && ($x > 0) != ($y > 0)
    };
}

macro_rules! integers {
    ($op:expr, $number:ty) => {
        table!($op, |x, y: $number| {
            Add => x.wrapping_add(y),
            Sub => x.wrapping_sub(y),
            Mul => x.wrapping_mul(y),
            Quot => if y == 0 { 0 } else { x.wrapping_div(y) },
            Rem => x.checked_rem(y).unwrap_or(0),
            Div => if y == 0 { 0 } else { x.wrapping_div(y) - <$number>::from(rounds_up!(x, y)) },
            Mod => x.checked_rem(y).map_or(0, |rest| if rounds_up!(x, y) { rest + y } else { rest }),
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            Shl => x.wrapping_shl(y as u32),
            Shr => x.wrapping_shr(y as u32),
            Convert(Prim::I32 | Prim::U32) => x as u32,
            Convert(Prim::I64 | Prim::U64) => x as u64,
            Convert(Prim::F32) => x as f32,
            Convert(Prim::F64) => x as f64,
        })
    };
}

macro_rules! floats {
    ($op:expr, $number:ty) => {
        table!($op, |x, y: $number| {
            Add => x + y,
            Sub => x - y,
            Mul => x * y,
            Div => x / y,
            Neg => -x,
            Abs => x.abs(),
        })
    };
}

pub(super) fn quick(op: PrimOp, operand: Prim) -> Option<Quick> {
    use PrimOp::*;
    Some(match operand {
        Prim::I32 => integers!(op, i32),
        Prim::U32 => integers!(op, u32),
        Prim::I64 => integers!(op, i64),
        Prim::U64 => integers!(op, u64),
        Prim::F32 => floats!(op, f32),
        Prim::F64 => floats!(op, f64),
        Prim::Bool => table!(op, |x, y: bool| { Not => !x, And => x & y, Or => x | y, }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use lens_ir::Scalar;

    use super::*;

    #[test]
    fn quick_operations_agree_with_their_definition() {
        use PrimOp::*;
        let plain =
            [Add, Sub, Mul, Div, Mod, Quot, Rem, And, Or, Xor, Shl, Shr, Not, Neg, Abs, Eq, Ne, Lt, Le, Min, Max];
        for op in plain.into_iter().chain(Prim::ALL.iter().map(|&to| Convert(to))) {
            for &prim in Prim::ALL {
                let Some(quick) = quick(op, prim) else { continue };
                let values = [0, 1, -1, 7, -7, 33, 65, 1 << 31, 1 << 63, 0x1234_5678_9abc_def1];
                let values = values.map(|value| Scalar::from_int(prim, value));
                for (x, y) in values.iter().flat_map(|&x| values.map(|y| (x, y))) {
                    let (got, wanted) = (quick(x.bits(), y.bits()), op.eval(&[x, y][..op.arity()]));
                    assert!(got == wanted.bits() || wanted.float().is_nan(), "{op:?} {x} {y} gives {got:#x}");
                }
            }
        }
    }
}
