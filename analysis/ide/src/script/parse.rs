//! The syntax of FutharkScript. It reports no errors: what is not FutharkScript is left to the Futhark parser.

use std::ops::Range;

use lens_runtime::data::read_values;
use lens_semantics::tuple_field;
use lens_syntax::SmolStr;

use super::{Expr, Load};
use crate::Entry;

/// Anything deeper is left to the Futhark parser too.
const MAX_DEPTH: usize = 200;

/// With the entry points that it calls. Nothing unless each name in it is one of those, or is bound by a `let`.
pub(super) fn script(text: &str, entries: &[Entry]) -> Option<(Expr, Vec<Entry>)> {
    let mut parser =
        Parser { tokens: Tokens { text, at: 0 }, entries, called: Vec::new(), bound: Vec::new(), depth: 0 };
    let expr = parser.expr()?;
    parser.tokens.next().is_none().then_some((expr, parser.called))
}

/// Each `$loaddata "path"` and `$loadbytes "path"` in a script or a Futhark expression, and where it is.
pub(super) fn loads(text: &str) -> Vec<(Range<usize>, Load)> {
    let mut tokens = Tokens { text, at: 0 };
    let mut loads = Vec::new();
    while let Some(token) = tokens.next() {
        let start = tokens.at - token.len();
        if let Some(load) = tokens.load(token) {
            loads.push((start..tokens.at, load));
        }
    }
    loads
}

/// Words, strings and single marks. A word runs on through dots, as in `1.5`, `f32.inf` and `pair.0`.
#[derive(Clone, Copy)]
struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut rest = self.text[self.at..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        while rest.starts_with("--") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let length = match rest.chars().next()? {
            '"' => string_length(rest),
            '$' | '-' | '.' | '_' | '0'..='9' | 'a'..='z' | 'A'..='Z' | '\u{80}'.. => word_length(rest),
            mark => mark.len_utf8(),
        };
        self.at = self.text.len() - rest.len() + length;
        Some(&rest[..length])
    }
}

/// Of the string at the start of the text, with its quotes. One that is not closed takes all of the text.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        if character == '"' && !is_escaped {
            return at + 1;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    text.len()
}

/// Of the word at the start of the text. In a number, the sign of an exponent does not end it.
fn word_length(text: &str) -> usize {
    let is_number = text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    for (previous, (at, character)) in text.chars().zip(text.char_indices().skip(1)) {
        let is_exponent_sign = is_number && "eEpP".contains(previous) && "+-".contains(character);
        if !(character.is_alphanumeric() || "_'.".contains(character) || is_exponent_sign) {
            return at;
        }
    }
    text.len()
}

impl<'a> Tokens<'a> {
    fn peek(mut self) -> Option<&'a str> {
        self.next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == Some(token) && self.next().is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// Whether this character follows the last token without a space.
    fn touches(self, mark: char) -> bool {
        self.text[self.at..].starts_with(mark)
    }

    fn load(&mut self, builtin: &str) -> Option<Load> {
        let is_bytes = match builtin {
            "$loaddata" => false,
            "$loadbytes" => true,
            _ => return None,
        };
        let quoted = self.peek().filter(|token| token.starts_with('"'))?;
        let path = String::from_utf8(read_values(quoted.as_bytes()).ok()?.pop()?.bytes).ok()?;
        self.next();
        Some(Load { path: path.into(), is_bytes })
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    entries: &'a [Entry],
    called: Vec<Entry>,
    bound: Vec<SmolStr>,
    depth: usize,
}

impl Parser<'_> {
    fn expr(&mut self) -> Option<Expr> {
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let expr = if self.tokens.eat("let") { self.binding() } else { self.application() };
        self.depth -= 1;
        expr
    }

    fn binding(&mut self) -> Option<Expr> {
        let names = if self.tokens.eat("(") { self.separated(")", Self::name)? } else { vec![self.name()?] };
        self.tokens.expect("=")?;
        let value = self.expr()?;
        if self.tokens.peek() != Some("let") {
            self.tokens.expect("in")?;
        }
        let outer = self.bound.len();
        self.bound.extend_from_slice(&names);
        let body = self.expr()?;
        self.bound.truncate(outer);
        Some(Expr::Let(names, Box::new(value), Box::new(body)))
    }

    fn application(&mut self) -> Option<Expr> {
        let mut ahead = self.tokens;
        let head = ahead.next()?;
        if let Some(load) = ahead.load(head) {
            self.tokens = ahead;
            return Some(Expr::Load(load));
        }
        let Some(callee) = self.callee(head) else { return self.operand() };
        self.tokens = ahead;
        let mut arguments = Vec::new();
        while self.tokens.peek().is_some_and(|token| ![")", "]", "}", ",", "in", "let"].contains(&token)) {
            arguments.push(self.operand()?);
        }
        Some(Expr::Call(callee, arguments))
    }

    /// An atom, with any fields and indices after it.
    fn operand(&mut self) -> Option<Expr> {
        let mut expr = self.atom()?;
        for _ in self.depth..MAX_DEPTH {
            if self.tokens.touches('.') {
                expr = fields(expr, &self.tokens.next()?[1..])?;
            } else if self.tokens.touches('[') && !matches!(expr, Expr::Literal(_)) && self.tokens.eat("[") {
                let indices = Some(self.separated("]", Self::expr)?).filter(|indices| indices.len() <= MAX_DEPTH)?;
                expr = indices.into_iter().fold(expr, |array, index| Expr::Row(Box::new(array), Box::new(index)));
            } else {
                return Some(expr);
            }
        }
        None
    }

    fn atom(&mut self) -> Option<Expr> {
        let token = self.tokens.next()?;
        let start = self.tokens.at - token.len();
        let literal = |tokens: Tokens| Expr::Literal(tokens.text[start..tokens.at].to_owned());
        match token {
            "(" => {
                let mut parts = self.separated(")", Self::expr)?;
                let numbered = |(position, part)| (tuple_field(position), part);
                if parts.len() == 1 {
                    parts.pop()
                } else {
                    Some(Expr::Record(parts.into_iter().enumerate().map(numbered).collect()))
                }
            }
            "{" => self.separated("}", Self::field).map(Expr::Record),
            "[" => {
                let rows = Some(self.separated("]", Self::expr)?).filter(|rows| !rows.is_empty())?;
                let is_literal = rows.iter().all(|row| matches!(row, Expr::Literal(_)));
                // The text format of values has parentheses only after `empty`.
                let has_parentheses = self.tokens.text[start..self.tokens.at].replace("empty(", "").contains('(');
                Some(if is_literal && !has_parentheses { literal(self.tokens) } else { Expr::Array(rows) })
            }
            "empty" if self.tokens.touches('(') => {
                self.tokens.find(|token| *token == ")").map(|_| literal(self.tokens))
            }
            _ if is_literal(token) => Some(literal(self.tokens)),
            _ => {
                let (name, path) = token.split_once('.').unwrap_or((token, ""));
                let value = match self.callee(name) {
                    Some(callee) => Expr::Call(callee, Vec::new()),
                    None => Expr::Variable(self.bound.iter().find(|bound| *bound == name)?.clone()),
                };
                if token == name { Some(value) } else { fields(value, path) }
            }
        }
    }

    /// The position among those that are called of the entry point of this name, unless a `let` hides it.
    fn callee(&mut self, name: &str) -> Option<usize> {
        let entry = self.entries.iter().find(|entry| entry.name == name && !self.bound.contains(&entry.name))?;
        if !self.called.contains(entry) {
            self.called.push(entry.clone());
        }
        self.called.iter().position(|called| called == entry)
    }

    fn field(&mut self) -> Option<(SmolStr, Expr)> {
        let name = self.name()?;
        self.tokens.expect("=")?;
        Some((name, self.expr()?))
    }

    fn name(&mut self) -> Option<SmolStr> {
        self.tokens.next().filter(|token| is_name(token)).map(SmolStr::from)
    }

    /// Up to `close`, with commas between them.
    fn separated<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(close) {
            items.push(item(self)?);
            if self.tokens.peek() != Some(close) {
                self.tokens.expect(",")?;
            }
        }
        Some(items)
    }
}

fn fields(record: Expr, path: &str) -> Option<Expr> {
    let project = |record, (depth, field)| {
        (is_name(field) && depth < MAX_DEPTH).then(|| Expr::Field(Box::new(record), field.into()))
    };
    path.split('.').enumerate().try_fold(record, project)
}

fn is_name(token: &str) -> bool {
    !token.is_empty() && token.chars().all(|c| c.is_alphanumeric() || "_'".contains(c))
}

/// A number that is too large for `i32` may yet fit its parameter.
fn is_literal(token: &str) -> bool {
    lens_syntax::Number::parse(token).is_some() || read_values(token.as_bytes()).is_ok_and(|values| values.len() == 1)
}
