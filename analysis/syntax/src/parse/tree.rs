//! Running tree-sitter: parsing a text with the help of a similar one's tree, and finding its first syntax error.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use tree_sitter::{InputEdit, ParseOptions, ParseState, Parser, Point, Tree};

use super::tokens;

/// A tree, with the text that it was parsed from.
#[derive(Clone, Debug)]
pub(super) struct TextTree {
    pub text: Arc<str>,
    pub tree: Tree,
}

/// How far a text is the beginning of some program.
pub(super) struct Probe {
    /// Where the parser stood when the next token, or the end of the text, did not fit.
    pub stuck_at: Option<usize>,
    /// The steps that it took to find out.
    pub work: usize,
}

impl TextTree {
    /// The tree of `text`, with tree-sitter's own recovery from any errors.
    pub fn new(text: &str, similar: Option<&TextTree>) -> TextTree {
        let tree = with_parser(|parser| run(parser, text, similar, |_| false));
        TextTree { text: text.into(), tree: tree.expect("nothing stops this parse") }
    }

    /// The tree of `text`, if it has no syntax error.
    pub fn without_errors(text: &str, similar: Option<&TextTree>) -> Option<TextTree> {
        let tree = with_parser(|parser| run(parser, text, similar, ParseState::has_error))?;
        (!tree.root_node().has_error()).then(|| TextTree { text: text.into(), tree })
    }

    /// This tree, marked with the one replacement that turns its text into `new`.
    fn edited(&self, new: &str) -> Tree {
        let old = &*self.text;
        let same_start = old.floor_char_boundary(common_length(old.as_bytes().chunks(64), new.as_bytes().chunks(64)));
        // The token that follows a node decides where the node ends, so the one before the change is redone as well.
        let start = tokens::before(old, same_start).nth(1).map_or(0, |token| token.start);
        let (old_rest, new_rest) = (&old.as_bytes()[same_start..], &new.as_bytes()[same_start..]);
        let same_end = common_length(old_rest.rchunks(64), new_rest.rchunks(64));
        let (old_end, new_end) = (old.len() - same_end, new.len() - same_end);
        let start_position = advance(Point::default(), &old.as_bytes()[..start]);
        let mut tree = self.tree.clone();
        tree.edit(&InputEdit {
            start_byte: start,
            old_end_byte: old_end,
            new_end_byte: new_end,
            start_position,
            old_end_position: advance(start_position, &old.as_bytes()[start..old_end]),
            new_end_position: advance(start_position, &new.as_bytes()[start..new_end]),
        });
        tree
    }
}

/// Parses `text` up to its first error.
///
/// A recovered tree does not say where the parser got stuck, only what it threw away to go on. Its log does.
pub(super) fn probe(text: &str, similar: Option<&TextTree>) -> Probe {
    #[derive(Default)]
    struct Log {
        last_step: String,
        is_stuck: bool,
        lines: usize,
    }
    let shared = Arc::new(Mutex::new(Log::default()));
    let read = || shared.lock().expect("logging does not panic");
    let writer = Arc::clone(&shared);
    with_parser(|parser| {
        parser.set_logger(Some(Box::new(move |_, line| {
            let Ok(mut log) = writer.lock() else { return };
            log.lines += 1;
            log.is_stuck |= line.starts_with("detect_error");
            if !log.is_stuck && line.starts_with("process ") {
                line.clone_into(&mut log.last_step);
            }
        })));
        run(parser, text, similar, |_| read().is_stuck);
        parser.set_logger(None);
    });
    let log = read();
    let stuck_at = log.is_stuck.then(|| offset_of_step(text, &log.last_step).unwrap_or(text.len()));
    Probe { stuck_at, work: log.lines + text.len() / 64 }
}

/// The offset in a log line that ends in `row:R, col:C`.
fn offset_of_step(text: &str, line: &str) -> Option<usize> {
    let (row, column) = line.split_once("row:")?.1.split_once(", col:")?;
    let line_start: usize = text.split_inclusive('\n').take(row.parse().ok()?).map(str::len).sum();
    Some(text.floor_char_boundary(line_start + column.parse::<usize>().ok()?))
}

fn with_parser<T>(f: impl FnOnce(&mut Parser) -> T) -> T {
    thread_local! {
        static PARSER: RefCell<Parser> = {
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_futhark::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
            RefCell::new(parser)
        };
    }
    PARSER.with_borrow_mut(f)
}

fn run(
    parser: &mut Parser,
    text: &str,
    similar: Option<&TextTree>,
    stop: impl Fn(&ParseState) -> bool,
) -> Option<Tree> {
    let old = similar.map(|similar| similar.edited(text));
    let mut progress =
        |state: &ParseState| if stop(state) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut read = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
    let options = ParseOptions::new().progress_callback(&mut progress);
    let tree = parser.parse_with_options(&mut read, old.as_ref(), Some(options));
    parser.reset();
    tree
}

/// How many bytes two texts start with in common.
pub(super) fn common_prefix(a: &str, b: &str) -> usize {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let coarse = common_length(a.chunks(64), b.chunks(64));
    coarse + common_length(a[coarse..].chunks(1), b[coarse..].chunks(1))
}

/// The bytes in the leading chunks that two texts share.
fn common_length<'a>(a: impl Iterator<Item = &'a [u8]>, b: impl Iterator<Item = &'a [u8]>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len()).sum()
}

fn advance(from: Point, text: &[u8]) -> Point {
    match text.iter().rposition(|&byte| byte == b'\n') {
        Some(last) => Point::new(from.row + text.iter().filter(|&&byte| byte == b'\n').count(), text.len() - last - 1),
        None => Point::new(from.row, from.column + text.len()),
    }
}
