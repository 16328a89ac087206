//! The binary format: `b`, the version, the rank, four characters of type, the sizes, and the elements.

use std::io::{self, Write};

use lens_ir::Value;
use lens_syntax::Prim;

use super::{ParseError, byte_count, type_name};

const VERSION: u8 = 2;

pub fn write_binary(out: &mut impl Write, value: &Value) -> io::Result<()> {
    let rank = u8::try_from(value.shape.len()).map_err(io::Error::other)?;
    out.write_all(&[b'b', VERSION, rank])?;
    write!(out, "{:>4}", <&str>::from(value.prim))?;
    value.shape.iter().try_for_each(|size| out.write_all(&size.to_le_bytes()))?;
    out.write_all(&value.bytes)
}

/// The word `bool` also starts with `b`, but a version is never a printable character.
pub(super) fn is_binary(input: &[u8]) -> bool {
    matches!(input, [b'b', version, ..] if *version < b'\t')
}

/// The value that starts at `start`, and where it ends.
pub(super) fn read_binary(input: &[u8], start: usize) -> Result<(Value, usize), ParseError> {
    let fault = |message: String| ParseError::new(start, message);
    let truncated = || fault("the input ends inside the header of a binary value".into());
    let ([_, version, rank, name @ ..], rest) = input[start..].split_first_chunk::<7>().ok_or_else(truncated)?;
    if *version != VERSION {
        return Err(fault(format!("the binary format has version {VERSION}, not {version}")));
    }
    let name = String::from_utf8_lossy(name);
    let prim: Prim = name.trim_start().parse().map_err(|_| fault(format!("{name:?} is not a primitive type")))?;
    let (sizes, rest) = rest.split_at_checked(8 * usize::from(*rank)).ok_or_else(truncated)?;
    let shape: Vec<u64> = sizes.as_chunks().0.iter().map(|&size| u64::from_le_bytes(size)).collect();
    let bytes =
        byte_count(prim, &shape).and_then(|count| rest.get(..usize::try_from(count).ok()?)).ok_or_else(|| {
            fault(format!("the header announces {}, but only {} bytes follow", type_name(prim, &shape), rest.len()))
        })?;
    if prim == Prim::Bool && bytes.iter().any(|&byte| byte > 1) {
        return Err(fault("a binary `bool` is either 0 or 1".into()));
    }
    Ok((Value { prim, shape, bytes: bytes.to_vec() }, input.len() - rest.len() + bytes.len()))
}
