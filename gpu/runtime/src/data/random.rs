//! Random values, spread as a test's `random input` expects: integers over their whole range, and floats from 0 to 1.

use fastrand::Rng;
use half::f16;
use lens_ir::{Port, Scalar, Value};
use lens_syntax::Prim;

use super::{MAX_INPUT_BYTES, byte_count, type_name};

/// The tags of a sum are those of its constructors.
pub fn random_port(rng: &mut Rng, port: Port, shape: Vec<u64>) -> Result<Value, String> {
    let value = random_value(rng, port.prim, shape)?;
    let Some(count) = port.constructors else { return Ok(value) };
    let tags = (0..value.len()).map(|_| Scalar::from_int(port.prim, rng.usize(..count) as i128));
    Ok(Value::from_scalars(port.prim, value.shape.clone(), tags))
}

pub(super) fn random_value(rng: &mut Rng, prim: Prim, shape: Vec<u64>) -> Result<Value, String> {
    let too_large = |limit: &str| format!("{} is larger than {limit}", type_name(prim, &shape));
    let length = byte_count(prim, &shape)
        .filter(|&length| length <= MAX_INPUT_BYTES)
        .ok_or_else(|| too_large(&format!("{} GiB, the limit on an input", MAX_INPUT_BYTES >> 30)))?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).map_err(|_| too_large("the free memory"))?;
    bytes.resize(length as usize, 0);
    match prim {
        Prim::Bool => bytes.fill_with(|| rng.bool().into()),
        Prim::F16 => bytes.as_chunks_mut().0.fill_with(|| f16::from_f32(rng.f32()).to_le_bytes()),
        Prim::F32 => bytes.as_chunks_mut().0.fill_with(|| rng.f32().to_le_bytes()),
        Prim::F64 => bytes.as_chunks_mut().0.fill_with(|| rng.f64().to_le_bytes()),
        _ => rng.fill(&mut bytes),
    }
    Ok(Value { prim, shape, bytes })
}
