//! The test blocks of a program: comments that start at the left margin and hold a line of just `==`.
//!
//! ```text
//! -- A description.
//! -- ==
//! -- entry: sum
//! -- "small" input { [1, 2, 3] } output { 6 }
//! -- compiled random input { [1000]i32 } auto output
//! ```
//!
//! Values are left as text, for the reader of data files.

use text_size::{TextRange, TextSize};

use crate::SyntaxError;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TestSpec {
    /// From `tags { … }`.
    pub tags: Vec<String>,
    /// The pattern of an `error:` that follows no input: the program must not compile.
    pub compile_error: Option<Snippet>,
    /// The patterns of `warning:` lines.
    pub warnings: Vec<Snippet>,
    /// The names on `entry:` lines, with or without cases after them.
    pub entries: Vec<String>,
    /// The names on `property:` lines.
    pub properties: Vec<String>,
    /// What is between the braces of each `structure`.
    pub structures: Vec<Snippet>,
    /// In order. A case under `entry: f g` appears once for each entry point.
    pub cases: Vec<TestCase>,
    /// What could not be read. The rest of such a block is skipped.
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TestCase {
    pub entry: String,
    pub name: Option<String>,
    /// The words before `input`, such as `compiled` or `notest`, apart from `random` and `script`.
    pub tags: Vec<String>,
    pub input: TestInput,
    pub expected: Expected,
    pub range: TextRange,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TestInput {
    Values(Values),
    /// A sequence of types with sizes, and constants.
    Random(Snippet),
    /// A FutharkScript expression.
    Script(Values),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expected {
    /// Any result will do.
    Success,
    Values(Values),
    /// `auto output`
    Auto,
    /// A failure at run time, with a pattern for its message.
    Error(Snippet),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Values {
    /// What is between the braces.
    Inline(Snippet),
    /// A path, relative to the program's folder. One with spaces is written in double quotes.
    File(Snippet),
}

/// A piece of a test block. Comment marks are replaced by spaces, so offsets in the text are offsets in the range.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Snippet {
    pub text: String,
    pub range: TextRange,
}

/// Reads all the test blocks of a program.
pub fn test_blocks(program: &str) -> TestSpec {
    let mut spec = TestSpec::default();
    let mut offset = program.len() - program.trim_start_matches('\u{feff}').len();
    // What follows the `==` of the comment that is being read, and where that starts.
    let mut block: Option<(String, usize)> = None;
    for line in program[offset..].split_inclusive('\n').chain([""]) {
        offset += line.len();
        match (line.strip_prefix("--"), &mut block) {
            (Some(line), Some((text, _))) => text.extend(["  ", line]),
            (Some(line), None) if line.trim() == "==" => block = Some((String::new(), offset)),
            (Some(_), None) => {}
            (None, _) => {
                if let Some((text, origin)) = block.take()
                    && let Err(error) = (Reader { text: &text, origin, at: 0 }).block(&mut spec)
                {
                    spec.errors.push(error);
                }
            }
        }
    }
    spec
}

struct Reader<'a> {
    text: &'a str,
    /// Where the text starts in the program.
    origin: usize,
    at: usize,
}

impl<'a> Reader<'a> {
    fn block(&mut self, spec: &mut TestSpec) -> Result<(), SyntaxError> {
        let mut entries = vec!["main".to_owned()];
        while !self.rest().is_empty() {
            if self.eat("tags") {
                spec.tags.extend(self.braces()?.text.split_whitespace().map(str::to_owned));
            } else if self.eat("entry:") {
                entries = self.names()?;
                spec.entries.extend_from_slice(&entries);
            } else if self.eat("error:") {
                spec.compile_error = Some(self.line());
            } else if self.eat("warning:") {
                spec.warnings.push(self.line());
            } else if self.eat("property:") {
                spec.properties.extend(self.names()?);
            } else if self.eat("structure") {
                self.word();
                spec.structures.push(self.braces()?);
            } else {
                let case = self.case()?;
                spec.cases.extend(entries.iter().map(|entry| TestCase { entry: entry.clone(), ..case.clone() }));
            }
        }
        Ok(())
    }

    /// Those on the rest of the line. Without one, what the line introduces would silently go untested.
    fn names(&mut self) -> Result<Vec<String>, SyntaxError> {
        let names: Vec<_> = self.line().text.split_whitespace().map(str::to_owned).collect();
        if names.is_empty() { Err(self.expected("the name of an entry point")) } else { Ok(names) }
    }

    fn case(&mut self) -> Result<TestCase, SyntaxError> {
        let start = self.at;
        let name = self.quoted()?.map(|name| name.text);
        let mut tags = Vec::new();
        while !self.eat("input") {
            tags.push(self.word().ok_or_else(|| self.expected("`input`"))?);
        }
        let mut remove = |word: &str| tags.extract_if(.., |tag| tag == word).count() > 0;
        let input = match (remove("random"), remove("script")) {
            (true, _) => TestInput::Random(self.braces()?),
            (_, true) => TestInput::Script(self.values()?),
            _ => TestInput::Values(self.values()?),
        };
        let input_end = self.at;
        let expected = self.outcome()?;
        let range = self.range(start, if expected == Expected::Success { input_end } else { self.at });
        Ok(TestCase { entry: String::new(), name, tags, input, expected, range })
    }

    fn outcome(&mut self) -> Result<Expected, SyntaxError> {
        Ok(if self.eat("output") {
            Expected::Values(self.values()?)
        } else if self.eat("auto") {
            self.eat("output").then_some(Expected::Auto).ok_or_else(|| self.expected("`output`"))?
        } else if self.eat("error:") {
            Expected::Error(self.line())
        } else {
            Expected::Success
        })
    }

    fn values(&mut self) -> Result<Values, SyntaxError> {
        if !self.eat("@") {
            return self.braces().map(Values::Inline);
        }
        if self.rest().is_empty() {
            return Err(self.expected("the name of a file"));
        }
        Ok(Values::File(self.quoted()?.unwrap_or_else(|| self.take_while(|c| !c.is_whitespace()))))
    }

    /// What is between double quotes, if those come next.
    fn quoted(&mut self) -> Result<Option<Snippet>, SyntaxError> {
        let inside = self.eat("\"").then(|| self.take_while(|c| c != '"' && c != '\n'));
        if inside.is_some() && !self.eat("\"") { Err(self.expected("`\"`")) } else { Ok(inside) }
    }

    /// What is inside the next pair of braces, which may hold further braces and strings.
    fn braces(&mut self) -> Result<Snippet, SyntaxError> {
        if !self.eat("{") {
            return Err(self.expected("`{`"));
        }
        let unclosed = SyntaxError::new(self.range(self.at - 1, self.at), "this `{` of a test block is not closed");
        let (mut depth, mut is_in_string, mut is_escaped) = (1, false, false);
        let inside = self.take_while(|c| {
            is_in_string = c != '\n' && is_in_string != (c == '"' && !is_escaped);
            is_escaped = c == '\\' && !is_escaped;
            depth += if is_in_string { 0 } else { i32::from(c == '{') - i32::from(c == '}') };
            depth > 0
        });
        self.eat("}").then_some(inside).ok_or(unclosed)
    }

    fn word(&mut self) -> Option<String> {
        self.rest();
        Some(self.take_while(is_in_word).text).filter(|word| !word.is_empty())
    }

    /// The rest of the line, without the spaces around it.
    fn line(&mut self) -> Snippet {
        self.take_while(|c| c == ' ' || c == '\t');
        let mut left = self.text[self.at..].lines().next().unwrap_or_default().trim_end().chars();
        self.take_while(|_| left.next().is_some())
    }

    /// Moves past white space and comments, and gives the text from there on.
    fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            if !rest.starts_with("--") {
                return rest;
            }
            self.line();
        }
    }

    /// Moves past `token`, if it comes next and is not just the start of a word.
    fn eat(&mut self, token: &str) -> bool {
        let is_word = token.ends_with(is_in_word);
        let is_next = self.rest().strip_prefix(token).is_some_and(|after| !(is_word && after.starts_with(is_in_word)));
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    fn take_while(&mut self, mut belongs: impl FnMut(char) -> bool) -> Snippet {
        let (start, rest) = (self.at, &self.text[self.at..]);
        self.at += rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        Snippet { text: self.text[start..self.at].to_owned(), range: self.range(start, self.at) }
    }

    fn range(&self, start: usize, end: usize) -> TextRange {
        let offset = |at: usize| TextSize::new((self.origin + at) as u32);
        TextRange::new(offset(start), offset(end))
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let at = self.at.min(self.text.trim_end().len());
        SyntaxError::new(self.range(at, at), format!("expected {what} in this test block"))
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}
