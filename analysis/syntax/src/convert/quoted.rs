//! The contents of string and character literals.

/// The names of the characters from 0 to 32.
#[rustfmt::skip]
const CONTROL_NAMES: [&str; 33] = [
    "NUL", "SOH", "STX", "ETX", "EOT", "ENQ", "ACK", "BEL", "BS", "HT", "LF", "VT", "FF", "CR", "SO", "SI", "DLE",
    "DC1", "DC2", "DC3", "DC4", "NAK", "SYN", "ETB", "CAN", "EM", "SUB", "ESC", "FS", "GS", "RS", "US", "SP",
];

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

/// The character that follows a backslash, of which `\&` and the gap `\ \` have none, and the rest of the text.
fn unescape(text: &str) -> Option<(Option<char>, &str)> {
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    let character = match first {
        '0'..='9' => return code_point(text, 10),
        'x' => return code_point(rest, 16),
        'o' => return code_point(rest, 8),
        '&' => return Some((None, rest)),
        ' ' | '\t' => return Some((None, rest.trim_start().strip_prefix('\\')?)),
        '^' => {
            return rest
                .bytes()
                .next()
                .filter(|key| (b'@'..=b'_').contains(key))
                .map(|key| (Some((key - b'@').into()), &rest[1..]));
        }
        '\\' | '"' | '\'' => first,
        'a' => '\x07',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'v' => '\x0b',
        'f' => '\x0c',
        'r' => '\r',
        _ => {
            let mut named = CONTROL_NAMES.into_iter().zip('\0'..).chain([("DEL", '\x7f')]);
            return named.find_map(|(name, character)| Some((Some(character), text.strip_prefix(name)?)));
        }
    };
    Some((Some(character), rest))
}

fn code_point(text: &str, radix: u32) -> Option<(Option<char>, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    Some((Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?), rest))
}
