//! From tree-sitter's tree to items, bodies and the source map.

mod bodies;
mod cst;
mod exprs;
mod items;
mod quoted;
mod types;

use text_size::{TextRange, TextSize};

use self::cst::Syntax;
pub(crate) use self::items::{Definitions, file};
use crate::source_map::NodeRanges;
use crate::{MAX_NESTING, NodeId, SyntaxError};

/// Notes the ranges of one item's nodes as they are made.
struct Recorder {
    origin: TextSize,
    ranges: NodeRanges,
}

impl Recorder {
    fn new(item: TextRange, name: TextRange) -> Recorder {
        let mut recorder = Recorder { origin: item.start(), ranges: NodeRanges::default() };
        recorder.record(NodeId::ITEM, item);
        recorder.record(NodeId::ITEM_NAME, name);
        recorder
    }

    /// The nodes of each kind must come in the order of their ids.
    fn record<Id: Into<NodeId> + Copy>(&mut self, id: Id, range: TextRange) -> Id {
        self.ranges[id.into().kind()].push(range - self.origin);
        id
    }
}

/// What the converters of items and of bodies share: errors, and the limit on their recursion.
trait Converter: Sized {
    fn depth(&mut self) -> &mut usize;
    fn errors(&mut self) -> &mut Vec<SyntaxError>;

    fn error(&mut self, range: TextRange, message: impl Into<String>) {
        self.errors().push(SyntaxError::new(range, message));
    }

    fn unquote(&mut self, literal: Syntax) -> Option<String> {
        if literal.text().contains(char::REPLACEMENT_CHARACTER) {
            self.error(literal.range(), "this literal is not valid UTF-8, so its value is unknown");
        }
        let contents = quoted::unquote(literal.text());
        contents.map_err(|escape| self.error(literal.range(), format!("`{escape}` is not a valid escape"))).ok()
    }

    /// Converts a node one level down, unless it is missing or too deep.
    fn nested<T>(&mut self, node: Syntax, convert: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if node.is_missing() {
            return None;
        }
        if *self.depth() >= MAX_NESTING {
            let message = format!("this is nested more deeply than the limit of {MAX_NESTING} levels");
            if self.errors().last().is_none_or(|last| last.message != message) {
                self.error(TextRange::empty(node.range().start()), message);
            }
            return None;
        }
        *self.depth() += 1;
        let converted = stacker::maybe_grow(64 << 10, 1 << 20, || convert(self));
        *self.depth() -= 1;
        Some(converted)
    }
}
