//! A rough split of text into tokens, for deciding where to cut and patch it. The grammar has the real lexer.
//!
//! No token spans a line break, so splitting can start at any line, or at any token.

use std::ops::Range;

use super::encoding::BYTE_ORDER_MARK;

pub(super) type Token = Range<usize>;

/// The keywords that cannot occur in an expression or a type, and so end any definition before them.
const DECLARATION_KEYWORDS: [&str; 9] = ["def", "entry", "type", "val", "module", "open", "include", "import", "local"];

const LEADING_KEYWORDS: [&str; 13] =
    ["if", "then", "else", "let", "loop", "in", "for", "do", "with", "while", "assert", "match", "case"];

pub(super) fn starts_declaration(token: &str) -> bool {
    DECLARATION_KEYWORDS.contains(&token)
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(char::is_alphabetic) && !starts_declaration(token) && !LEADING_KEYWORDS.contains(&token)
}

/// Whether a name, an expression or the like has to come after `token`.
pub(super) fn needs_operand(token: &str) -> bool {
    token.starts_with(|c| is_symbol(c) || matches!(c, ':' | '`' | '\\'))
        || LEADING_KEYWORDS.contains(&token)
        || starts_declaration(token) && !matches!(token, "import" | "local")
}

/// Whether `token` is a closing brace, and what it closes holds declarations.
pub(super) fn closes_module(text: &str, token: Token) -> bool {
    let (mut depth, mut has_declaration) = (0, false);
    &text[token.clone()] == "}"
        && before(text, token.start).map(|token| &text[token]).any(|token| {
            depth += i32::from(token == "}") - i32::from(token == "{");
            has_declaration |= starts_declaration(token);
            depth < 0
        })
        && has_declaration
}

/// The tokens from `offset` on, without comments.
pub(super) fn after(text: &str, mut offset: usize) -> impl Iterator<Item = Token> {
    std::iter::from_fn(move || {
        loop {
            let rest = text[offset..].trim_start_matches([' ', '\t', '\r', '\n', '\x0b', '\x0c']);
            let start = text.len() - rest.len();
            offset = start + token_length(rest)?;
            if !(rest.starts_with("--") || start == 0 && rest.starts_with(BYTE_ORDER_MARK)) {
                return Some(start..offset);
            }
        }
    })
}

/// The tokens that start before `offset`, last first and cut off at the offset.
pub(super) fn before(text: &str, offset: usize) -> impl Iterator<Item = Token> {
    let line_starts = text[..offset].rmatch_indices('\n').map(|(newline, _)| newline + 1).chain([0]);
    let mut end = offset;
    line_starts.flat_map(move |start| {
        let line: Vec<Token> = after(&text[..std::mem::replace(&mut end, start)], start).collect();
        line.into_iter().rev()
    })
}

fn is_symbol(c: char) -> bool {
    "+-*/%=!><|&^.".contains(c)
}

fn token_length(text: &str) -> Option<usize> {
    let until = |stop: fn(char) -> bool| text.find(stop).unwrap_or(text.len());
    let first = text.chars().next()?;
    let is_character = || text[1..].starts_with('\\') || text.chars().nth(2) == Some('\'');
    Some(match first {
        '-' if text.starts_with("--") => until(|c| c == '\n'),
        '"' => quoted_length(text, first),
        '\'' if is_character() => quoted_length(text, first),
        '`' => quoted_length(text, first),
        '.' if !text.starts_with("..") => 1,
        '?' if text.starts_with("???") => 3,
        _ if first.is_alphanumeric() || first == '_' => until(|c| !c.is_alphanumeric() && c != '_' && c != '\''),
        _ if is_symbol(first) => until(|c| !is_symbol(c)),
        _ => first.len_utf8(),
    })
}

/// Up to the closing quote, or else the end of the line.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        match c {
            '\r' | '\n' => return at,
            _ if c == quote && !is_escaped => return at + 1,
            _ => is_escaped = c == '\\' && !is_escaped,
        }
    }
    text.len()
}
