//! Records, tuples, sums and arrays of them in the text format. They are written as in Futhark, and read into the flat
//! values that their [`SourceType`] has.

use fastrand::Rng;
use lens_ir::{Port, Scalar, SourceType, Value, deep};
use smol_str::SmolStr;

use super::random::random_port;
use super::text::Cursor;
use super::{MAX_INPUT_BYTES, ParseError, byte_count, type_name};

/// A flat value while it is read.
#[derive(Clone)]
pub(super) struct Piece {
    pub port: Port,
    /// The payload of a constructor that is never used has no sizes of its own.
    pub shape: Vec<Option<u64>>,
    /// Without any, it is all zeros.
    pub bytes: Option<Vec<u8>>,
}

type Pieces = Result<Vec<Piece>, ParseError>;

/// How a type is filled that stands where a value belongs.
pub(super) struct Filling {
    pub rng: Rng,
    /// If not, an array gets only its shape.
    pub fills_arrays: bool,
}

pub(super) struct Parser<'a, 'r> {
    pub cursor: &'r mut Cursor<'a>,
    pub filling: Option<&'r mut Filling>,
}

impl Filling {
    pub fn fill(&mut self, port: Port, shape: Vec<u64>) -> Result<Value, String> {
        // Each value has a stream of its own, so that a scalar is the same whether or not arrays are filled.
        let rng = &mut self.rng.fork();
        match self.fills_arrays || shape.is_empty() {
            true => random_port(rng, port, shape),
            false => Ok(Value { prim: port.prim, shape, bytes: Vec::new() }),
        }
    }
}

impl Piece {
    pub fn of(port: Port, value: Value) -> Piece {
        Piece { port, shape: value.shape.into_iter().map(Some).collect(), bytes: Some(value.bytes) }
    }

    fn blank(port: Port) -> Piece {
        Piece { port, shape: vec![None; port.rank], bytes: None }
    }

    /// A size that is still unknown is 0.
    pub fn finish(self) -> Result<Value, String> {
        let (prim, shape) = (self.port.prim, Vec::from_iter(self.shape.iter().map(|size| size.unwrap_or(0))));
        let zeros = || match byte_count(prim, &shape).filter(|&count| count <= MAX_INPUT_BYTES) {
            Some(count) => Ok(vec![0; count as usize]),
            None => Err(format!("{} is larger than the limit on an input", type_name(prim, &shape))),
        };
        Ok(Value { prim, bytes: self.bytes.map_or_else(zeros, Ok)?, shape })
    }

    /// The array of these rows, of which there is at least one.
    fn stack(rows: Vec<Piece>) -> Result<Piece, String> {
        let (port, mut shape) = (Port { rank: rows[0].port.rank + 1, ..rows[0].port }, rows[0].shape.clone());
        for row in &rows {
            for (known, size) in shape.iter_mut().zip(&row.shape).filter_map(|(known, size)| Some((known, (*size)?))) {
                let first = *known.get_or_insert(size);
                if first != size {
                    return Err(format!("one row holds an array of length {first}, and another one of length {size}"));
                }
            }
        }
        let (length, is_blank) = (rows.len() as u64, rows.iter().all(|row| row.bytes.is_none()));
        let filled = |row| Ok(Piece { shape: shape.clone(), ..row }.finish()?.bytes);
        let bytes =
            (!is_blank).then(|| rows.into_iter().map(filled).collect::<Result<Vec<_>, String>>()).transpose()?;
        shape.insert(0, Some(length));
        Ok(Piece { port, shape, bytes: bytes.map(|rows| rows.concat()) })
    }
}

/// Whether a value of the type starts here as Futhark writes it, and not as the first of its flat values.
pub(super) fn is_next(mut cursor: Cursor, ty: &SourceType) -> bool {
    if let SourceType::Array(_) = ty {
        while cursor.size().is_some() || cursor.eat(b'[') {}
        if cursor.clone().word() == "empty" {
            cursor.word();
            cursor.eat(b'(');
            while cursor.size().is_some() {}
        }
    }
    match (ty.element(), cursor.rest().first()) {
        (SourceType::Record(fields), Some(b'(')) if fields.is_empty() => cursor.eat(b'(') && cursor.eat(b')'),
        (element @ SourceType::Record(_), Some(b'(')) => element.is_tuple(),
        (SourceType::Record(_), Some(b'{')) => !ty.is_tuple(),
        (SourceType::Sum(_), Some(b'#' | b'(')) => true,
        _ => false,
    }
}

impl Parser<'_, '_> {
    pub fn value(&mut self, ty: &SourceType) -> Pieces {
        self.cursor.rest();
        let start = self.cursor.at;
        if let Some(pieces) = self.random(ty) {
            return pieces.map_err(|message| ParseError::new(start, message));
        }
        deep(|| match ty {
            _ if ty.is_plain() => {
                let port = ty.ports()[0];
                Ok(vec![Piece::of(port, fitting(self.cursor.value(Some(port.prim))?, port, start)?)])
            }
            SourceType::Array(_) if self.cursor.clone().word() == "empty" => self.empty(ty),
            SourceType::Array(rows) => self.array(rows),
            SourceType::Record(fields) => Ok(self.fields(ty, fields, b'=', Self::value)?.concat()),
            SourceType::Sum(variants) => self.bracketed(|parser| parser.variant(ty, variants)),
            _ => Err(ParseError::new(start, format!("a value of type {ty} cannot be written"))),
        })
    }

    /// Random values, if the type comes next with all of its sizes, and may stand for them.
    fn random(&mut self, ty: &SourceType) -> Option<Result<Vec<Piece>, String>> {
        let (filling, mut ahead) = (self.filling.as_deref_mut()?, *self.cursor);
        let shapes = Parser { cursor: &mut ahead, filling: None }.sized(ty, &[]).ok()?;
        *self.cursor = ahead;
        let ports = ty.ports().into_iter().zip(shapes);
        Some(ports.map(|(port, shape)| Ok(Piece::of(port, filling.fill(port, shape)?))).collect())
    }

    fn array(&mut self, row: &SourceType) -> Pieces {
        let start = self.cursor.at;
        self.expect(b'[')?;
        if self.cursor.eat(b']') {
            return Err(ParseError::new(
                start,
                "an empty array is written with its type, as in `empty([0](i32, f32))`",
            ));
        }
        let mut columns = vec![Vec::new(); row.width().max(1)];
        // A type inside an array would not be filled for an outline, and so its rows could not be stacked.
        let mut inner = Parser { cursor: self.cursor, filling: None };
        inner.separated(b']', |parser| {
            let mut pieces = parser.value(row)?;
            if pieces.is_empty() {
                pieces.push(Piece::blank(Port { prim: lens_ir::Prim::Bool, rank: 0, constructors: None }));
            }
            columns.iter_mut().zip(pieces).for_each(|(column, piece)| column.push(piece));
            Ok(())
        })?;
        columns.into_iter().map(|rows| Piece::stack(rows).map_err(|message| ParseError::new(start, message))).collect()
    }

    fn empty(&mut self, ty: &SourceType) -> Pieces {
        let start = self.cursor.at;
        self.cursor.word();
        self.expect(b'(')?;
        let shapes = self.sized(ty, &[])?;
        self.expect(b')')?;
        if !shapes.iter().all(|shape| shape.contains(&0)) {
            return Err(ParseError::new(start, "`empty` takes an array type with a size of zero"));
        }
        let piece = |(port, shape): (Port, _)| Piece::of(port, Value { prim: port.prim, shape, bytes: Vec::new() });
        Ok(ty.ports().into_iter().zip(shapes).map(piece).collect())
    }

    fn variant(&mut self, ty: &SourceType, variants: &[(SmolStr, Vec<SourceType>)]) -> Pieces {
        let number = self.constructor(variants)?;
        let mut pieces = Vec::from_iter(ty.ports().into_iter().map(Piece::blank));
        pieces[0] = Piece::of(pieces[0].port, Scalar::from_int(pieces[0].port.prim, number as i128).into());
        let earlier: usize = variants[..number].iter().flat_map(|variant| &variant.1).map(SourceType::width).sum();
        let mut payload = Vec::new();
        for part in &variants[number].1 {
            let is_tuple = part.is_tuple();
            payload.extend(if is_tuple { self.value(part) } else { self.bracketed(|parser| parser.value(part)) }?);
        }
        pieces.splice(1 + earlier..1 + earlier + payload.len(), payload);
        Ok(pieces)
    }

    /// The shapes of the flat values of a type that is written with its sizes, inside arrays of the shape `outer`.
    fn sized(&mut self, ty: &SourceType, outer: &[u64]) -> Result<Vec<Vec<u64>>, ParseError> {
        deep(|| match ty {
            SourceType::Prim(prim) if self.cursor.clone().word() == <&str>::from(*prim) => {
                self.cursor.word();
                Ok(vec![outer.to_vec()])
            }
            SourceType::Array(rows) => {
                let size = self.cursor.size().ok_or_else(|| self.cursor.unexpected("a size, such as `[3]`"))?;
                let shape = [outer, &[size]].concat();
                let shapes = self.sized(rows, &shape)?;
                Ok(if shapes.is_empty() { vec![shape] } else { shapes })
            }
            SourceType::Record(fields) => Ok(self.fields(ty, fields, b':', |it, ty| it.sized(ty, outer))?.concat()),
            SourceType::Sum(variants) => self.bracketed(|parser| {
                let mut payloads = vec![None; variants.len()];
                for position in 0..variants.len() {
                    (position > 0).then(|| parser.expect(b'|')).transpose()?;
                    let number = parser.constructor(variants)?;
                    let parts = variants[number].1.iter().map(|part| parser.sized(part, outer));
                    payloads[number] = Some(parts.collect::<Result<Vec<_>, _>>()?.concat());
                }
                let payloads: Option<Vec<_>> = payloads.into_iter().collect();
                let payloads = payloads.ok_or_else(|| parser.cursor.unexpected("each constructor once"))?;
                Ok([vec![outer.to_vec()], payloads.concat()].concat())
            }),
            _ => Err(self.cursor.unexpected(&format!("the type `{ty}`"))),
        })
    }

    /// What `part` reads for each field, in the type's order. `mark` comes after a field's name.
    fn fields<T>(
        &mut self,
        ty: &SourceType,
        fields: &[(SmolStr, SourceType)],
        mark: u8,
        mut part: impl FnMut(&mut Self, &SourceType) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        let is_tuple = ty.is_tuple() && self.cursor.rest().first() != Some(&b'{');
        let [open, close] = if is_tuple { *b"()" } else { *b"{}" };
        let (start, mut parts, mut count) = (self.cursor.at, Vec::from_iter(fields.iter().map(|_| None)), 0);
        self.expect(open)?;
        if !self.cursor.eat(close) {
            self.separated(close, |parser| {
                parser.cursor.rest();
                let at = parser.cursor.at;
                let name = if is_tuple { count.to_string() } else { parser.name().to_owned() };
                let position = fields.iter().position(|field| field.0 == name);
                let position = position.ok_or_else(|| ParseError::new(at, format!("{ty} has no field `{name}`")))?;
                (!is_tuple).then(|| parser.expect(mark)).transpose()?;
                count += 1;
                match parts[position].replace(part(parser, &fields[position].1)?) {
                    Some(_) => Err(ParseError::new(at, format!("the field `{name}` is given twice"))),
                    None => Ok(()),
                }
            })?;
        }
        let missing = |name| ParseError::new(start, format!("the field `{name}` of {ty} is missing"));
        parts.into_iter().zip(fields).map(|(part, field)| part.ok_or_else(|| missing(&field.0))).collect()
    }

    fn constructor(&mut self, variants: &[(SmolStr, Vec<SourceType>)]) -> Result<usize, ParseError> {
        self.expect(b'#')?;
        let (at, name) = (self.cursor.at - 1, self.name());
        let unknown = || ParseError::new(at, format!("the type has no constructor `#{name}`"));
        variants.iter().position(|variant| variant.0 == name).ok_or_else(unknown)
    }

    /// Items with commas between them, and perhaps one more, up to `close`.
    fn separated(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        loop {
            item(self)?;
            let has_comma = self.cursor.eat(b',');
            if self.cursor.eat(close) {
                return Ok(());
            } else if !has_comma {
                return Err(self.cursor.unexpected(&format!("`,` or `{}`", char::from(close))));
            }
        }
    }

    /// With or without parentheses.
    fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, ParseError>) -> Result<T, ParseError> {
        let (is_bracketed, value) = (self.cursor.eat(b'('), inside(self)?);
        is_bracketed.then(|| self.expect(b')')).transpose()?;
        Ok(value)
    }

    fn expect(&mut self, mark: u8) -> Result<(), ParseError> {
        if self.cursor.eat(mark) { Ok(()) } else { Err(self.cursor.unexpected(&format!("`{}`", char::from(mark)))) }
    }
}

impl<'a> Parser<'a, '_> {
    /// Of a field or a constructor.
    fn name(&mut self) -> &'a str {
        let rest = self.cursor.rest();
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\'' | 0x80..);
        let length = rest.iter().take_while(belongs).count();
        self.cursor.at += length;
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }
}

/// The value that starts at `at`, if it has the port's type.
pub(super) fn fitting(value: Value, port: Port, at: usize) -> Result<Value, ParseError> {
    if (value.prim, value.shape.len()) != (port.prim, port.rank) {
        return Err(ParseError::new(at, format!("found a value of type {}", type_name(value.prim, &value.shape))));
    }
    match port.constructors {
        Some(count) if value.elements().any(|tag| tag.bits() >= count as u64) => {
            Err(ParseError::new(at, format!("the tag of a sum with {count} constructors is below {count}")))
        }
        _ => Ok(value),
    }
}
