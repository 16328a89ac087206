//! Reading a whole input, value by value, against the types that an entry point expects.

use std::borrow::Cow;
use std::io::Read;

use fastrand::Rng;
use flate2::bufread::MultiGzDecoder;
use lens_ir::{Port, Signature, Value};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

use super::binary::{is_binary, read_binary};
use super::random::random_value;
use super::text::Cursor;
use super::{MAX_INPUT_BYTES, ParseError, type_name};

/// Names the value, the position and what was expected there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct DataError(String);

/// All the values of an input. Numbers without a suffix are `i32` or `f64`.
pub fn read_values(input: &[u8]) -> Result<Vec<Value>, DataError> {
    let input = decompress(input)?;
    let mut reader = Reader::new(&input, None);
    let mut values = Vec::new();
    while !reader.cursor.rest().is_empty() {
        values.push(reader.value(None).map_err(|fault| reader.error(&format!("value {}", values.len() + 1), fault))?);
    }
    Ok(values)
}

pub fn read_arguments(input: &[u8], signature: &Signature) -> Result<Vec<Value>, DataError> {
    Reader::new(&decompress(input)?, None).ports(&signature.inputs, "argument", &signature.name)
}

/// The results that a test expects.
pub fn read_results(input: &[u8], signature: &Signature) -> Result<Vec<Value>, DataError> {
    Reader::new(&decompress(input)?, None).ports(&signature.outputs, "result", &signature.name)
}

/// Like [`read_arguments`], but a type such as `[100]f32` stands for random values. The same seed gives the same ones.
pub fn generate_arguments(text: &str, signature: &Signature, seed: u64) -> Result<Vec<Value>, DataError> {
    Reader::new(text.as_bytes(), Some(Rng::with_seed(seed))).ports(&signature.inputs, "argument", &signature.name)
}

/// Like [`generate_arguments`], but a random array has only its shape, and no bytes.
pub fn outline_arguments(text: &str, signature: &Signature, seed: u64) -> Result<Vec<Value>, DataError> {
    let reader = Reader { fills_arrays: false, ..Reader::new(text.as_bytes(), Some(Rng::with_seed(seed))) };
    reader.ports(&signature.inputs, "argument", &signature.name)
}

fn decompress(input: &[u8]) -> Result<Cow<'_, [u8]>, DataError> {
    if !input.starts_with(&[0x1f, 0x8b]) {
        return Ok(input.into());
    }
    let mut plain = Vec::new();
    match MultiGzDecoder::new(input).take(MAX_INPUT_BYTES + 1).read_to_end(&mut plain) {
        Ok(length) if length as u64 <= MAX_INPUT_BYTES => Ok(plain.into()),
        Ok(_) => Err(DataError(format!("the input decompresses to more than {} GiB", MAX_INPUT_BYTES >> 30))),
        Err(error) => Err(DataError(format!("cannot decompress the input: {error}"))),
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    random: Option<Rng>,
    fills_arrays: bool,
    /// Lines mean nothing from the first binary value on.
    has_seen_binary: bool,
}

impl<'a> Reader<'a> {
    fn new(input: &'a [u8], random: Option<Rng>) -> Reader<'a> {
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
        Reader { cursor: Cursor { input, at: 0 }, random, fills_arrays: true, has_seen_binary: false }
    }

    fn ports(mut self, ports: &[Port], role: &str, entry: &str) -> Result<Vec<Value>, DataError> {
        let mut values = Vec::new();
        for (port, number) in ports.iter().zip(1..) {
            values.push(self.port(port).map_err(|fault| {
                let name = if port.name.is_empty() { String::new() } else { format!("{}: ", port.name) };
                let declaration = format!("{name}{}{}", "[]".repeat(port.rank), port.prim);
                self.error(&format!("{role} {number} of `{entry}` ({declaration})"), fault)
            })?);
        }
        if !self.cursor.rest().is_empty() {
            let subject = format!("`{entry}` has {} {role}{}", ports.len(), if ports.len() == 1 { "" } else { "s" });
            return Err(self.error(&subject, ParseError::new(self.cursor.at, "the input has more")));
        }
        Ok(values)
    }

    fn port(&mut self, port: &Port) -> Result<Value, ParseError> {
        self.cursor.rest();
        let start = self.cursor.at;
        let value = self.value(Some(port.prim))?;
        if (value.prim, value.shape.len()) != (port.prim, port.rank) {
            return Err(ParseError::new(
                start,
                format!("found a value of type {}", type_name(value.prim, &value.shape)),
            ));
        }
        Ok(value)
    }

    fn value(&mut self, default: Option<Prim>) -> Result<Value, ParseError> {
        let (rest, start) = (self.cursor.rest(), self.cursor.at);
        if is_binary(rest) {
            self.has_seen_binary = true;
            let (value, end) = read_binary(self.cursor.input, start)?;
            self.cursor.at = end;
            Ok(value)
        } else if let Some(rng) = &mut self.random
            && let Some((prim, shape)) = self.cursor.sized_type()
        {
            // Each value has a stream of its own, so that a scalar is the same whether or not arrays are filled.
            let rng = &mut rng.fork();
            if !self.fills_arrays && !shape.is_empty() {
                return Ok(Value { prim, shape, bytes: Vec::new() });
            }
            random_value(rng, prim, shape).map_err(|message| ParseError::new(start, message))
        } else {
            self.cursor.value(default)
        }
    }

    fn error(&self, subject: &str, ParseError { at, message }: ParseError) -> DataError {
        if self.has_seen_binary {
            return DataError(format!("{subject}, at byte {at}: {message}"));
        }
        let lines = self.cursor.input[..at].rsplit(|&byte| byte == b'\n');
        let column = 1 + lines.clone().next().map_or(0, |line| String::from_utf8_lossy(line).chars().count());
        DataError(format!("{subject}, at line {}, column {column}: {message}", lines.count()))
    }
}
