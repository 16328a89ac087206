//! Comparing results with those that a test expects.

use std::collections::HashMap;

use lens_ir::{Scalar, SourceType, SourceValue, Value};
use serde::{Deserialize, Serialize};

use super::type_name;

/// How far a float may be off, as a share of the largest finite element that is expected, or of 1 if that is more.
const TOLERANCE: f64 = 0.002;

/// Of an array in a message.
const SHOWN_ELEMENTS: usize = 8;

/// How many rows the [`Sides`] have, how many of them come before the first that differs, and the elements of each.
const LISTED_ROWS: u64 = 100;
const ROWS_BEFORE: u64 = 10;
const LISTED_ELEMENTS: usize = 100;

/// The first difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Mismatch {
    message: String,
    pub sides: Option<Sides>,
}

/// The result that differs and what was expected, for a diff. An array has a line for each row near the difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides {
    pub actual: String,
    pub expected: String,
}

pub fn compare(results: &[Value], expected: &[Value]) -> Result<(), Mismatch> {
    let mismatch = |message| Err(Mismatch { message, sides: None });
    if results.len() != expected.len() {
        return mismatch(format!("the number of results is {}, expected {}", results.len(), expected.len()));
    }
    let mut pairs = results.iter().zip(expected).zip(1..);
    pairs.try_for_each(|((got, wanted), number)| match difference(got, wanted) {
        Some(difference) => mismatch(format!("result {number} {difference}")),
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
        if let Some(difference) = difference {
            let first = first_row_that_differs(got, wanted).unwrap_or(0).saturating_sub(ROWS_BEFORE);
            let sides = Sides { actual: listing(got, first), expected: listing(wanted, first) };
            return Err(Mismatch { message: format!("result {number} {difference}"), sides: Some(sides) });
        }
    }
    Ok(())
}

fn first_row_that_differs(got: SourceValue, wanted: SourceValue) -> Option<u64> {
    let (shared, flat) = (got.length()?.min(wanted.length()?), [&got.flat()[0], &wanted.flat()[0]]);
    if got.ty.is_plain() && flat[0].shape == flat[1].shape {
        return Some(first_position(flat[0], flat[1])? as u64 / (flat[0].len() as u64 / shared));
    }
    let mut walk = Walk::default();
    (0..shared).find_map(|row| walk.difference(got.row(row)?, wanted.row(row)?).map(|_| row)).or(Some(shared))
}

fn listing(value: SourceValue, first_row: u64) -> String {
    let text = |value: SourceValue| value.text(Some(LISTED_ELEMENTS));
    let Some(length) = value.length() else { return text(value) };
    let rows = (first_row..first_row + LISTED_ROWS).map_while(|row| Some(format!("[{row}] {}", text(value.row(row)?))));
    let gap = |is_there: bool| is_there.then(|| "…".to_owned());
    let lines = [value.type_name()].into_iter().chain(gap(first_row > 0)).chain(rows);
    lines.chain(gap(first_row + LISTED_ROWS < length)).collect::<Vec<_>>().join("\n")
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
    let position = first_position(got, wanted)?;
    let (mut index, mut rest) = (vec![0; got.shape.len()], position as u64);
    for (index, size) in index.iter_mut().zip(&got.shape).rev() {
        (*index, rest) = (rest % size, rest / size);
    }
    let place = if index.is_empty() { String::new() } else { format!("at {index:?} ") };
    Some(format!("{place}is {}, expected {}", got.get(position), wanted.get(position)))
}

fn first_position(got: &Value, wanted: &Value) -> Option<usize> {
    let slack = (got.bytes != wanted.bytes).then(|| slack(wanted))?;
    got.elements().zip(wanted.elements()).position(|(got, wanted)| !agree(got, wanted, slack))
}

fn agree(got: Scalar, wanted: Scalar, slack: f64) -> bool {
    let (x, y) = (got.float(), wanted.float());
    got == wanted || got.prim().is_float() && ((x - y).abs() <= slack || x.is_nan() && y.is_nan())
}
