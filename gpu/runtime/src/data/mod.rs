//! Values as Futhark programs read and write them.
//!
//! An input is a sequence of values, each in the text or the binary format, and may be compressed with gzip as a whole.
//! A number without a suffix takes the type of the [`Port`](lens_ir::Port) that it is read for.
//! A record or a sum is written as in Futhark, or else as its [flat values](lens_ir::SourceType).

mod binary;
mod compare;
mod compound;
mod guess;
mod random;
mod read;
mod text;

use std::fmt::{self, Write};

pub use binary::write_binary;
pub use compare::{Mismatch, Sides, compare, compare_as};
pub use guess::{Guess, guess_types};
use lens_syntax::Prim;
pub use random::random_port;
pub use read::{DataError, generate_arguments, outline_arguments, read_arguments, read_as, read_results, read_values};
pub use text::Text;

/// The most that one input may hold, once it is decompressed or generated.
pub const MAX_INPUT_BYTES: u64 = 16 << 30;

/// The binary format keeps the rank in one byte.
const MAX_RANK: usize = u8::MAX as usize;

/// A type such as `[2][3]f32`.
pub fn type_name(prim: Prim, shape: &[u64]) -> String {
    let mut name = String::new();
    for size in shape {
        write!(name, "[{size}]").expect("a string takes any text");
    }
    name + prim.into()
}

/// `None` if a size is not an `i64`, or the bytes are too many to count.
fn byte_count(prim: Prim, shape: &[u64]) -> Option<u64> {
    if shape.iter().any(|&size| i64::try_from(size).is_err()) {
        None
    } else if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().try_fold(prim.bytes() as u64, |bytes, &size| bytes.checked_mul(size))
    }
}

/// What is wrong with an input, and at which of its bytes.
struct ParseError {
    at: usize,
    message: String,
}

impl ParseError {
    fn new(at: usize, message: impl fmt::Display) -> ParseError {
        ParseError { at, message: message.to_string() }
    }
}

#[cfg(test)]
mod tests;
