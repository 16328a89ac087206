//! Comparing results with those that a test expects.

use std::collections::HashMap;

use lens_ir::{Scalar, SourceType, SourceValue, Value};
use serde::{Deserialize, Serialize};

use super::type_name;

/// How far a float may be off, as a share of the largest finite element that is expected, or of 1 if that is more.
const TOLERANCE: f64 = 0.002;

/// Of an array in a message.
const SHOWN_ELEMENTS: usize = 8;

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

/// As [`compare`], for the flat values of a type. The payloads of constructors that are not in use do not count.
pub fn compare_as(ty: &SourceType, results: &[Value], expected: &[Value]) -> Result<(), Mismatch> {
    if !ty.fits(results) || !ty.fits(expected) {
        return compare(results, expected);
    }
    let [results, expected] = [results, expected].map(|flat| SourceValue::new(ty, flat).components());
    for ((got, wanted), number) in results.into_iter().zip(expected).zip(1..) {
        let difference = match got.ty.is_plain() {
            true => difference(&got.flat()[0], &wanted.flat()[0]),
            false if got.flat() == wanted.flat() => None,
            false => Walk::default().difference(got, wanted).map(|(path, what)| match path.is_empty() {
                true => what,
                false => format!("at {path} {what}"),
            }),
        };
        difference.map_or(Ok(()), |difference| Err(Mismatch(format!("result {number} {difference}"))))?;
    }
    Ok(())
}

/// Compares two values part by part.
#[derive(Default)]
struct Walk {
    /// By the address of an expected flat value.
    slacks: HashMap<*const Value, f64>,
}

impl Walk {
    /// The way to the first part that differs, and how it does.
    fn difference(&mut self, got: SourceValue, wanted: SourceValue) -> Option<(String, String)> {
        let unlike = || {
            let [got, wanted] = [got, wanted].map(|value| value.text(Some(SHOWN_ELEMENTS)));
            Some((String::new(), format!("is {got}, expected {wanted}")))
        };
        let mut inside = |step: &dyn Fn() -> String, got, wanted| {
            lens_ir::deep(|| self.difference(got, wanted)).map(|(path, what)| (step() + &path, what))
        };
        match got.ty {
            SourceType::Prim(_) => {
                let flat = &wanted.flat()[0];
                let slack = *self.slacks.entry(flat).or_insert_with(|| slack(flat));
                if agree(got.scalar()?, wanted.scalar()?, slack) { None } else { unlike() }
            }
            SourceType::Array(_) if got.length() != wanted.length() => {
                Some((String::new(), format!("has type {}, expected {}", got.type_name(), wanted.type_name())))
            }
            SourceType::Array(_) => {
                (0..got.length()?).find_map(|at| inside(&|| format!("[{at}]"), got.row(at)?, wanted.row(at)?))
            }
            SourceType::Record(_) => (got.fields().zip(wanted.fields()))
                .find_map(|((name, got), (_, wanted))| inside(&|| format!(".{name}"), got, wanted)),
            SourceType::Sum(_) => match (got.variant(), wanted.variant()) {
                (Some((name, got)), Some((other, wanted))) if name == other => {
                    let mut parts = got.into_iter().zip(wanted);
                    parts.find_map(|(got, wanted)| inside(&String::new, got, wanted)).and_then(|_| unlike())
                }
                _ => unlike(),
            },
            SourceType::Opaque(_) => None,
        }
    }
}

fn slack(wanted: &Value) -> f64 {
    let magnitudes = wanted.elements().map(|element| element.float().abs());
    TOLERANCE * magnitudes.filter(|magnitude| magnitude.is_finite()).fold(1.0, f64::max)
}

fn difference(got: &Value, wanted: &Value) -> Option<String> {
    if (got.prim, &got.shape) != (wanted.prim, &wanted.shape) {
        let [got, wanted] = [got, wanted].map(|value| type_name(value.prim, &value.shape));
        return Some(format!("has type {got}, expected {wanted}"));
    }
    if got.bytes == wanted.bytes {
        return None;
    }
    let slack = slack(wanted);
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
