//! The text format: literals, bracketed arrays, strings and `empty([0]t)`, with `--` comments between them.

use std::fmt;

use lens_ir::{Scalar, SourceType, SourceValue, Value};
use lens_syntax::{Number, Prim};

use super::{MAX_RANK, ParseError, byte_count};

/// Shows a flat value so that it reads back unchanged. With a precision, as in `{:.10}`, it stops after that many elements.
pub struct Text<'a>(pub &'a Value);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = SourceType::plain(self.0.prim, self.0.shape.len());
        let value = SourceValue::new(&ty, std::slice::from_ref(self.0));
        if f.precision().is_some() { f.write_str(&value.text(f.precision())) } else { value.fmt(f) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub input: &'a [u8],
    pub at: usize,
}

/// An array while it is read. The first row to end at each depth fixes that dimension's size.
#[derive(Default)]
struct Partial {
    /// The type of numbers without a suffix, unless the first element says otherwise.
    default: Option<Prim>,
    prim: Option<Prim>,
    rank: Option<usize>,
    shape: Vec<Option<u64>>,
    bytes: Vec<u8>,
}

impl<'a> Cursor<'a> {
    /// Skips spaces and comments, and gives what is left.
    pub fn rest(&mut self) -> &'a [u8] {
        loop {
            let rest = self.input[self.at..].trim_ascii_start();
            self.at = self.input.len() - rest.len();
            if !rest.starts_with(b"--") {
                return rest;
            }
            self.at += rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        }
    }

    pub fn value(&mut self, default: Option<Prim>) -> Result<Value, ParseError> {
        let mut array = Partial { default, ..Partial::default() };
        self.row(&mut array, 0)?;
        let prim = array.prim.expect("every row ends in an element, a string or a type");
        Ok(Value { prim, shape: array.shape.into_iter().flatten().collect(), bytes: array.bytes })
    }

    /// A type with all of its sizes, such as `[2][3]f32`. The cursor stays put if there is none.
    pub fn sized_type(&mut self) -> Option<(Prim, Vec<u64>)> {
        let mut ahead = *self;
        let mut shape = Vec::new();
        while let Some(size) = ahead.size() {
            shape.push(size);
        }
        let prim = ahead.word().parse().ok().filter(|_| shape.len() <= MAX_RANK)?;
        self.at = ahead.at;
        Some((prim, shape))
    }

    /// A size in brackets. The cursor stays put if there is none.
    pub fn size(&mut self) -> Option<u64> {
        let mut ahead = *self;
        let size = ahead.eat(b'[').then(|| Number::parse(ahead.word()))??.to_integer()?.try_into().ok()?;
        ahead.eat(b']').then(|| *self = ahead)?;
        Some(size)
    }

    fn row(&mut self, array: &mut Partial, depth: usize) -> Result<(), ParseError> {
        let (first, start) = (self.rest().first(), self.at);
        let located = |message| ParseError::new(start, message);
        match first {
            Some(b'[') if depth == MAX_RANK => Err(located(format!("an array has at most {MAX_RANK} dimensions"))),
            Some(b'[') => {
                let count = self.rows(array, depth)?;
                array.size(depth, count).map_err(located)
            }
            Some(b'"') => {
                let text = self.string()?;
                array.bytes.extend_from_slice(&text);
                array.innermost(depth, Prim::U8, &[text.len() as u64]).map_err(located)
            }
            _ => match self.word() {
                "" => Err(self.unexpected("a value")),
                "empty" => {
                    let (prim, shape) = self.empty()?;
                    array.innermost(depth, prim, &shape).map_err(located)
                }
                word => {
                    let element = scalar(word, array.prim.or(array.default)).map_err(located)?;
                    array.bytes.extend_from_slice(&element.bits().to_le_bytes()[..element.prim().bytes()]);
                    array.innermost(depth, element.prim(), &[]).map_err(located)
                }
            },
        }
    }

    /// Reads from `[` to `]`, and counts the rows.
    fn rows(&mut self, array: &mut Partial, depth: usize) -> Result<u64, ParseError> {
        let start = self.at;
        self.at += 1;
        if self.eat(b']') {
            return Err(ParseError::new(start, "an empty array is written with its type, as in `empty([0]i32)`"));
        }
        let mut count = 0;
        loop {
            self.row(array, depth + 1)?;
            count += 1;
            let has_comma = self.eat(b',');
            if self.eat(b']') {
                return Ok(count);
            } else if !has_comma {
                return Err(self.unexpected("`,` or `]`"));
            }
        }
    }

    fn empty(&mut self) -> Result<(Prim, Vec<u64>), ParseError> {
        let start = self.at;
        match (self.eat(b'('), self.sized_type(), self.eat(b')')) {
            (true, Some((prim, shape)), true) if byte_count(prim, &shape) == Some(0) => Ok((prim, shape)),
            _ => {
                Err(ParseError::new(start, "`empty` takes an array type with a size of zero, as in `empty([0][3]i32)`"))
            }
        }
    }

    fn string(&mut self) -> Result<Vec<u8>, ParseError> {
        let (start, mut text) = (self.at, Vec::new());
        self.at += 1;
        loop {
            let (byte, length) = match self.input[self.at..] {
                [] | [b'\r' | b'\n', ..] => return Err(ParseError::new(start, "this string has no closing quote")),
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'0', ..] => (0, 2),
                [b'\\', quoted @ (b'\\' | b'"' | b'\''), ..] => (quoted, 2),
                [b'\\', ..] => {
                    return Err(ParseError::new(self.at, r#"a string's escapes are \n \r \t \0 \\ \" and \'"#));
                }
                [byte, ..] => (byte, 1),
            };
            text.push(byte);
            self.at += length;
        }
        self.at += 1;
        Ok(text)
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.rest().first() == Some(&punctuation);
        self.at += usize::from(found);
        found
    }

    pub fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let continues = |end: &usize| match rest[*end..] {
            // A binary value or a comment may follow without a space.
            [b'b', 2, ..] | [b'-', b'-', ..] => false,
            [byte, ..] => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'+' | b'-'),
            [] => false,
        };
        let length = (0..).take_while(continues).count();
        self.at += length;
        str::from_utf8(&rest[..length]).expect("a word is ASCII")
    }

    pub fn unexpected(&mut self, wanted: &str) -> ParseError {
        let rest = self.rest();
        let found = match String::from_utf8_lossy(&rest[..rest.len().min(4)]).chars().next() {
            Some('\0' | char::REPLACEMENT_CHARACTER) => {
                "a byte that is not text; if the input is UTF-16 or Latin-1, save it as UTF-8".into()
            }
            Some(character) => format!("`{}`", character.escape_debug()),
            None => "the end of the input".into(),
        };
        ParseError::new(self.at, format!("expected {wanted}, found {found}"))
    }
}

impl Partial {
    /// Notes a row at `depth` that has no brackets left in it.
    fn innermost(&mut self, depth: usize, prim: Prim, shape: &[u64]) -> Result<(), String> {
        let (rank, first_prim) = (depth + shape.len(), *self.prim.get_or_insert(prim));
        if first_prim != prim {
            return Err(format!("this is {prim}, but the elements before it are {first_prim}"));
        }
        if *self.rank.get_or_insert(rank) != rank {
            return Err("this row has a different number of dimensions than those before it".into());
        }
        if rank > MAX_RANK {
            return Err(format!("an array has at most {MAX_RANK} dimensions"));
        }
        self.shape.resize(rank, None);
        shape.iter().enumerate().try_for_each(|(inner, &size)| self.size(depth + inner, size))
    }

    fn size(&mut self, depth: usize, size: u64) -> Result<(), String> {
        match *self.shape[depth].get_or_insert(size) {
            first if first == size => Ok(()),
            first => Err(format!("this row has length {size}, but those before it have length {first}")),
        }
    }
}

fn scalar(word: &str, default: Option<Prim>) -> Result<Scalar, String> {
    let Some(number) = Number::parse(word) else {
        return named_scalar(word).ok_or_else(|| format!("`{word:.40}` is not a value"));
    };
    let suits = |prim: &Prim| prim.is_float() || prim.is_integer() && !number.is_float;
    let prim = number.suffix.or(default.filter(suits)).unwrap_or(if number.is_float { Prim::F64 } else { Prim::I32 });
    // Either reading of an integer's bits will do: `255i8` and `-1u8` are the same byte.
    if prim.is_integer() && number.to_integer().is_none_or(|value| value.unsigned_abs() >> prim.bits() != 0) {
        return Err(format!("`{word:.40}` does not fit in {prim}"));
    }
    Ok(Scalar::from_bits(prim, number.to_bits(prim)))
}

fn named_scalar(word: &str) -> Option<Scalar> {
    if let Ok(truth) = word.parse::<bool>() {
        return Some(truth.into());
    }
    let (sign, word) = word.strip_prefix('-').map_or((1.0, word), |rest| (-1.0, rest));
    let (prim, name) = word.split_once('.')?;
    let magnitude = match name {
        "inf" => f64::INFINITY,
        "nan" => f64::NAN,
        _ => return None,
    };
    Some(Scalar::from_float(prim.parse().ok().filter(|prim: &Prim| prim.is_float())?, sign * magnitude))
}
