//! Comparing results with those that a test expects.

use lens_ir::{Scalar, Value};
use serde::{Deserialize, Serialize};

use super::type_name;

/// How far a float may be off, as a share of the largest finite element that is expected, or of 1 if that is more.
const TOLERANCE: f64 = 0.002;

/// The first difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(String);

pub fn compare(results: &[Value], expected: &[Value]) -> Result<(), Mismatch> {
    if results.len() != expected.len() {
        return Err(Mismatch(format!("the number of results is {}, expected {}", results.len(), expected.len())));
    }
    let mut pairs = results.iter().zip(expected).zip(1..);
    pairs.try_for_each(|((got, wanted), number)| match difference(got, wanted) {
        Some(difference) => Err(Mismatch(format!("result {number} {difference}"))),
        None => Ok(()),
    })
}

fn difference(got: &Value, wanted: &Value) -> Option<String> {
    if (got.prim, &got.shape) != (wanted.prim, &wanted.shape) {
        let [got, wanted] = [got, wanted].map(|value| type_name(value.prim, &value.shape));
        return Some(format!("has type {got}, expected {wanted}"));
    }
    if got.bytes == wanted.bytes {
        return None;
    }
    let magnitudes = wanted.elements().map(|element| element.float().abs());
    let slack = TOLERANCE * magnitudes.filter(|magnitude| magnitude.is_finite()).fold(1.0, f64::max);
    let position = got.elements().zip(wanted.elements()).position(|(got, wanted)| !agree(got, wanted, slack))?;
    let (mut index, mut rest) = (vec![0; got.shape.len()], position as u64);
    for (index, size) in index.iter_mut().zip(&got.shape).rev() {
        (*index, rest) = (rest % size, rest / size);
    }
    let place = if index.is_empty() { String::new() } else { format!("at {index:?} ") };
    Some(format!("{place}is {}, expected {}", got.get(position), wanted.get(position)))
}

fn agree(got: Scalar, wanted: Scalar, slack: f64) -> bool {
    let (x, y) = (got.float(), wanted.float());
    got == wanted || got.prim().is_float() && ((x - y).abs() <= slack || x.is_nan() && y.is_nan())
}
