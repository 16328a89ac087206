//! Futhark source text as typed syntax trees.
//!
//! Nothing after the parser holds a position. A [`ParsedFile`] is an [`ItemTree`] that says what is declared where, a
//! [`Body`] for each definition, and a [`SourceMap`] from their ids to text ranges. An edit to a comment changes only
//! the map, and an edit inside a definition changes only the map and that body.
//!
//! [`Parse`] is the way in: it runs tree-sitter, patches the text around any syntax errors, and converts the tree.
//! [`test_blocks`] reads the `-- ==` comments of the same text, and [`Number`] the literals of programs and of data.

mod body;
mod convert;
mod items;
mod node;
mod number;
mod parse;
mod prim;
mod source_map;
mod test_block;
mod walk;

pub use body::*;
pub use items::*;
pub use line_index::{LineCol, LineIndex, WideEncoding, WideLineCol};
pub use node::*;
pub use number::Number;
pub use parse::{MAX_FILE_SIZE, MAX_NESTING, Parse, ParsedFile, SyntaxError, parse, parse_range};
pub use prim::Prim;
pub use smol_str::SmolStr;
pub use source_map::SourceMap;
pub use test_block::*;
pub use text_size::{TextRange, TextSize};

#[cfg(test)]
mod tests;
