//! Reading a whole input, value by value, against the types that an entry point expects.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use fastrand::Rng;
use flate2::bufread::MultiGzDecoder;
use lens_ir::{Length, Port, Signature, SourceType, Value};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

use super::binary::{is_binary, read_binary};
use super::compound::{self, Filling, Parser, Piece, fitting};
use super::text::Cursor;
use super::{MAX_INPUT_BYTES, ParseError};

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
    Reader::new(&decompress(input)?, None).arguments(signature)
}

/// The results that a test expects.
pub fn read_results(input: &[u8], signature: &Signature) -> Result<Vec<Value>, DataError> {
    let input = decompress(input)?;
    let mut reader = Reader::new(&input, None);
    let is_whole = compound::is_next(reader.cursor, &signature.result);
    let types = if is_whole { vec![&signature.result] } else { signature.result.components() };
    finish(reader.all(types.into_iter().map(|ty| (ty.to_string(), ty)), "result", &signature.name)?)
}

/// The flat values of one value. Nothing if the text is anything else.
pub fn read_as(text: &str, ty: &SourceType) -> Option<Vec<Value>> {
    finish(Reader::new(text.as_bytes(), None).all([(String::new(), ty)].into_iter(), "", "").ok()?).ok()
}

/// Like [`read_arguments`], but a type such as `[100]f32` stands for random values. The same seed gives the same ones.
pub fn generate_arguments(text: &str, signature: &Signature, seed: u64) -> Result<Vec<Value>, DataError> {
    Reader::new(text.as_bytes(), Some(Filling { rng: Rng::with_seed(seed), fills_arrays: true })).arguments(signature)
}

/// Like [`generate_arguments`], but a random array has only its shape, and no bytes.
pub fn outline_arguments(text: &str, signature: &Signature, seed: u64) -> Result<Vec<Value>, DataError> {
    Reader::new(text.as_bytes(), Some(Filling { rng: Rng::with_seed(seed), fills_arrays: false })).arguments(signature)
}

fn finish(pieces: Vec<Piece>) -> Result<Vec<Value>, DataError> {
    pieces.into_iter().map(|piece| piece.finish().map_err(DataError)).collect()
}

/// Gives the payloads that no value uses the sizes that the entry point wants them to have.
fn size_blanks(pieces: &mut [Piece], lengths: &[Vec<Length>]) {
    let sizes = pieces.iter().zip(lengths).flat_map(|(piece, lengths)| lengths.iter().zip(&piece.shape));
    let known: HashMap<Length, u64> = sizes.filter_map(|(length, size)| Some((*length, (*size)?))).collect();
    for (position, lengths) in lengths.iter().enumerate() {
        for (dimension, length) in lengths.iter().enumerate() {
            let wanted = match *length {
                Length::Fixed(size) => Some(size),
                Length::Like { .. } => known.get(length).copied(),
                Length::Given { input } => pieces[input].clone().finish().ok().map(|size| size.get(0).bits()),
                Length::Computed => None,
            };
            let size = &mut pieces[position].shape[dimension];
            *size = size.or(wanted);
        }
    }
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
    filling: Option<Filling>,
    /// Lines mean nothing from the first binary value on.
    has_seen_binary: bool,
}

impl<'a> Reader<'a> {
    fn new(input: &'a [u8], filling: Option<Filling>) -> Reader<'a> {
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
        Reader { cursor: Cursor { input, at: 0 }, filling, has_seen_binary: false }
    }

    fn arguments(mut self, signature: &Signature) -> Result<Vec<Value>, DataError> {
        let types = signature.parameters.iter().map(|parameter| &parameter.1);
        let mut pieces = self.all(signature.declarations().zip(types), "argument", &signature.name)?;
        size_blanks(&mut pieces, &signature.lengths);
        finish(pieces)
    }

    /// The whole input, as values of these types. Each comes with what a message calls it.
    fn all<'t>(
        &mut self,
        types: impl Iterator<Item = (String, &'t SourceType)>,
        role: &str,
        entry: &str,
    ) -> Result<Vec<Piece>, DataError> {
        let (mut pieces, mut count) = (Vec::new(), 0);
        for (declaration, ty) in types {
            count += 1;
            let subject = || format!("{role} {count} of `{entry}` ({declaration})");
            pieces.extend(self.typed(ty).map_err(|fault| self.error(&subject(), fault))?);
        }
        if !self.cursor.rest().is_empty() {
            let subject = format!("`{entry}` has {count} {role}{}", if count == 1 { "" } else { "s" });
            return Err(self.error(&subject, ParseError::new(self.cursor.at, "the input has more")));
        }
        Ok(pieces)
    }

    fn typed(&mut self, ty: &SourceType) -> Result<Vec<Piece>, ParseError> {
        if compound::is_next(self.cursor, ty) {
            return Parser { cursor: &mut self.cursor, filling: self.filling.as_mut() }.value(ty);
        }
        let mut pieces = Vec::new();
        if let (SourceType::Record(fields), true) = (ty, ty.is_tuple()) {
            for (_, field) in fields {
                pieces.extend(lens_ir::deep(|| self.typed(field))?);
            }
        } else {
            for port in ty.ports() {
                pieces.push(Piece::of(port, self.port(port)?));
            }
        }
        Ok(pieces)
    }

    fn port(&mut self, port: Port) -> Result<Value, ParseError> {
        self.cursor.rest();
        let start = self.cursor.at;
        let value = match (self.filling.as_mut()).and_then(|filling| Some((filling, self.cursor.sized_type()?))) {
            Some((filling, (prim, shape))) => {
                filling.fill(Port { prim, ..port }, shape).map_err(|message| ParseError::new(start, message))?
            }
            None => self.value(Some(port.prim))?,
        };
        fitting(value, port, start)
    }

    fn value(&mut self, default: Option<Prim>) -> Result<Value, ParseError> {
        let (rest, start) = (self.cursor.rest(), self.cursor.at);
        if is_binary(rest) {
            self.has_seen_binary = true;
            let (value, end) = read_binary(self.cursor.input, start)?;
            self.cursor.at = end;
            Ok(value)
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
