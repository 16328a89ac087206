//! Indented text in which every line knows where it came from.

use std::fmt::{self, Write};

use crate::Origin;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Ends in a newline, unless it is empty.
    pub text: String,
    /// One for each line.
    pub origins: Vec<Origin>,
    depth: usize,
}

/// Deeper lines are indented no further, or the text would grow with the square of the nesting.
const DEEPEST_INDENT: usize = 40;

impl Listing {
    pub fn line(&mut self, origin: Origin, content: impl fmt::Display) {
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(DEEPEST_INDENT)));
        writeln!(self.text, "{content}").expect("a string takes any text");
        self.origins.push(origin);
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    pub fn dedent(&mut self) {
        self.depth -= 1;
    }
}
