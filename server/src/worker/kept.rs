//! The results of one run, kept in a file for other programs' results to be held against.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use lens_ide::{FailureReport, Fault, unreadable};
use lens_ir::{Scalar, Signature, Value};
use lens_runtime::data::{read_values, write_binary};

pub fn write(path: &Path, results: &[Value]) -> Result<(), FailureReport> {
    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        results.iter().try_for_each(|value| write_binary(&mut file, value))?;
        file.flush()
    };
    write().map_err(|error| Fault::Environment.because(format_args!("cannot keep the results: {error}")))
}

/// Floats get the precision that the signature has for them, so that a change of precision is judged by its values.
pub fn read(path: &Path, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, &error))?;
    let mut values = read_values(&bytes).map_err(|error| Fault::Environment.because(error))?;
    for (value, port) in values.iter_mut().zip(&signature.outputs) {
        if value.prim != port.prim && value.prim.is_float() && port.prim.is_float() {
            let elements = value.elements().map(|element| Scalar::from_float(port.prim, element.float()));
            *value = Value::from_scalars(port.prim, value.shape.clone(), elements);
        }
    }
    Ok(values)
}
