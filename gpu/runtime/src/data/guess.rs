//! The types of arguments in the text format, where no signature tells them.

use itertools::Itertools;
use lens_syntax::Prim;

use super::text::Cursor;

/// Brackets nest no deeper than this.
const MAX_DEPTH: usize = 100;

/// The type of one argument.
pub struct Guess {
    /// As Futhark, without sizes.
    pub ty: String,
    /// It is not if it rests on a number without a suffix.
    pub is_certain: bool,
}

/// Of values, and of types that stand for random ones. Nothing if the text is malformed or has a sum, whose other
/// constructors it does not tell.
pub fn guess_types(text: &str) -> Option<Vec<Guess>> {
    let (mut cursor, mut guesses) = (Cursor { input: text.as_bytes(), at: 0 }, Vec::new());
    while !cursor.rest().is_empty() {
        guesses.push(term(&mut cursor, 0)?);
    }
    Some(guesses)
}

fn term(cursor: &mut Cursor, depth: usize) -> Option<Guess> {
    let depth = Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
    let array = |row: Guess| Guess { ty: format!("[]{}", row.ty), ..row };
    let joined = |parts: Vec<Guess>, [open, close]: [char; 2]| Guess {
        ty: format!("{open}{}{close}", parts.iter().map(|part| &part.ty).join(", ")),
        is_certain: parts.iter().all(|part| part.is_certain),
    };
    // In `[3][4]f32` the brackets are sizes, and in `[3] [4]` they are arrays.
    let (mut ahead, starts_type) = (*cursor, |byte: &u8| byte.is_ascii_alphabetic() || b"[({".contains(byte));
    if ahead.size().is_some() && ahead.input.get(ahead.at).is_some_and(starts_type) {
        *cursor = ahead;
        term(cursor, depth).map(array)
    } else if cursor.eat(b'[') {
        separated(cursor, b']', |cursor| term(cursor, depth))?.into_iter().next().map(array)
    } else if cursor.eat(b'(') {
        Some(joined(separated(cursor, b')', |cursor| term(cursor, depth))?, ['(', ')']))
    } else if cursor.eat(b'{') {
        let field = |cursor: &mut Cursor| {
            let name = cursor.word();
            let value = (cursor.eat(b':') || cursor.eat(b'=')).then(|| term(cursor, depth))??;
            Some(Guess { ty: format!("{name}: {}", value.ty), ..value })
        };
        Some(joined(separated(cursor, b'}', field)?, ['{', '}']))
    } else {
        word(cursor, depth)
    }
}

fn word(cursor: &mut Cursor, depth: usize) -> Option<Guess> {
    let mut ahead = *cursor;
    let word = ahead.word();
    if word == "empty" || word.parse::<Prim>().is_ok() {
        *cursor = ahead;
        return if word == "empty" {
            term(cursor, depth)
        } else {
            Some(Guess { ty: word.to_owned(), is_certain: true })
        };
    }
    let value = cursor.value(None).ok()?;
    let is_certain = !matches!(value.prim, Prim::I32 | Prim::F64) || word.contains(<&str>::from(value.prim));
    Some(Guess { ty: format!("{}{}", "[]".repeat(value.shape.len()), value.prim), is_certain })
}

fn separated(cursor: &mut Cursor, close: u8, item: impl Fn(&mut Cursor) -> Option<Guess>) -> Option<Vec<Guess>> {
    let mut items = Vec::new();
    while !cursor.eat(close) {
        items.push(item(cursor)?);
        cursor.eat(b',');
    }
    Some(items)
}
