//! The contents of string and character literals.

/// The characters between a literal's quotes, or the escape that is not understood.
pub(super) fn unquote(literal: &str) -> Result<String, &str> {
    let (mut contents, mut rest) = (String::new(), &literal[1..literal.len() - 1]);
    while let Some(backslash) = rest.find('\\') {
        contents.push_str(&rest[..backslash]);
        let escape = &rest[backslash..];
        let (character, after) = unescape(&escape[1..]).ok_or(&escape[..escape.ceil_char_boundary(2)])?;
        contents.extend(character);
        rest = after;
    }
    Ok(contents + rest)
}

/// The character that follows a backslash, of which `\&` has none, and the rest of the text.
fn unescape(text: &str) -> Option<(Option<char>, &str)> {
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    let character = match first {
        '0'..='9' => return code_point(text, 10),
        'x' => return code_point(rest, 16),
        'o' => return code_point(rest, 8),
        '&' => return Some((None, rest)),
        '\\' | '"' | '\'' => first,
        'a' => '\x07',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'v' => '\x0b',
        'f' => '\x0c',
        'r' => '\r',
        _ => return None,
    };
    Some((Some(character), rest))
}

fn code_point(text: &str, radix: u32) -> Option<(Option<char>, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    Some((Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?), rest))
}
