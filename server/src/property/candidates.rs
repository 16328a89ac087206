//! Random arguments for a property that has no generator of its own.

use std::collections::HashMap;

use fastrand::Rng;
use itertools::Itertools;
use lens_ide::{FailureReport, Fault};
use lens_ir::{Length, Port, Scalar, Signature, Value};
use lens_runtime::data::random_port;

/// Whether each length of the argument is a constant, or is ours to choose.
pub fn can_draw(signature: &Signature) -> bool {
    signature.lengths.iter().flatten().all(|length| matches!(length, Length::Fixed(_) | Length::Like { .. }))
}

/// No length that is drawn exceeds `size`. In about half of the candidates no integer does either.
pub(super) fn draw(signature: &Signature, rng: &mut Rng, size: u64) -> Result<Vec<Value>, FailureReport> {
    // With more than two dimensions each is shorter, so that an array stays within `size²` elements.
    let rank = signature.inputs.iter().map(|port| port.rank).fold(2, usize::max);
    let longest = (size as f64).powf(2.0 / rank as f64) as u64;
    // Properties that are written for the reference compiler take a first element for granted.
    let shortest = longest.min(1);
    let lengths = signature.lengths.iter().flatten().unique().map(|length| match *length {
        Length::Fixed(fixed) => (length, fixed),
        _ => (length, rng.u64(shortest..=longest)),
    });
    let lengths: HashMap<&Length, u64> = lengths.collect();

    // Integers from the whole range are hardly ever zero, equal to each other, or an index.
    let has_small_integers = rng.bool();
    let value = |(&port, shape): (&Port, &Vec<Length>)| {
        let value = random_port(rng, port, shape.iter().map(|length| lengths[length]).collect());
        let value = value.map_err(|why| Fault::Program.because(why))?;
        if !(has_small_integers && port.prim.is_integer() && port.constructors.is_none()) {
            return Ok(value);
        }
        let small = value.elements().map(|element| Scalar::from_int(port.prim, element.int() % (i128::from(size) + 1)));
        Ok(Value::from_scalars(port.prim, value.shape.clone(), small))
    };
    signature.inputs.iter().zip(&signature.lengths).map(value).collect()
}
