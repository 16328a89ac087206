//! What an edit changes, and that the way to a text leaves no trace in its parse.

use std::sync::Arc;

use super::item;
use crate::*;

const PROGRAM: &str = r#"-- | Shapes.
import "lib/geometry"

module type metric = { type t  val distance [n] : [n]t -> [n]t -> f32 }

module nearest (M: metric) : { val find [n][d] : [n][d]M.t -> [d]M.t -> i64 } = {
  -- | The index of the least.
  local def least (xs: []f32) =
    let pick (a, i) (b, j) = if a <= b      then (a, i) else (b, j)
    in (reduce pick (f32.inf, -1) (zip xs (indices xs))).1

  def find points p = points |> map (M.distance p) |> least
}

type shape = #circle f32 | #box {w: f32, h: f32}

#[inline]
def area (s: shape) =
  match s
  case #circle r -> 3.14 * r -- a comment that is long enough to hold a whole chunk of the text, and more
    ** 2
  case #box {w, h} -> w * h

entry main [n] (xs: *[n]i32) =
  loop xs for i in 1..<n do
    let xs[i] = xs[i - 1] + i32.u8 'é' + i32.i64 (length "a\"b")
    in xs
"#;

#[test]
fn a_comment_changes_only_the_source_map() {
    let before = Parse::new(PROGRAM);
    let after = before.reparse(&PROGRAM.replace("  match s", "  -- Why.\n  match   s"));
    assert_eq!((&before.file().items, &before.file().bodies), (&after.file().items, &after.file().bodies));
    assert_ne!(before.file().source_map, after.file().source_map);
}

#[test]
fn an_edit_leaves_other_bodies_shared_and_ids_alone() {
    let before = Parse::new(PROGRAM);
    let after = before.reparse(&format!("def first = 0\n{}", PROGRAM.replace("3.14", "3")));
    let (before, after) = (before.file(), after.file());
    for (id, body) in &before.bodies {
        assert_eq!(Arc::ptr_eq(body, &after.bodies[id]), *id != item(before, "area"));
    }
}

#[test]
fn shadowing_definitions_have_ids_of_their_own() {
    assert_eq!(parse("def x = 1 def x = 1 type x = i32 module m = { def x = 1 }").bodies.len(), 4);
}

#[test]
fn stray_tokens_do_not_end_a_module() {
    let (sound, broken) =
        (parse("module m = {def a = b def c = 1}"), parse("module m = {def a = b :> 32 0 def c = 1}"));
    assert_eq!(sound.items, broken.items);
}

#[test]
fn reparsing_equals_parsing_afresh() {
    let pieces: Vec<&str> = PROGRAM.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut text, mut parsed) = (PROGRAM.to_owned(), Parse::new(PROGRAM));
        for _ in 0..5 {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(start + random.usize(..6));
            text.replace_range(start..end, if random.bool() { "" } else { pieces[random.usize(..pieces.len())] });
            parsed = parsed.reparse(&text);
            assert_eq!(*parsed.file(), parse(&text), "seed {seed}:\n{text}");
            assert_ranges_are_in(&text, parsed.file());
        }
    }
}

#[test]
fn an_edit_inside_a_definition_leaves_the_items_shared() {
    let before = Parse::new(PROGRAM);
    for (old, new) in [("3.14", "3"), ("|> least", "|> reverse |> least"), ("in xs\n", "in copy xs\n")] {
        let text = PROGRAM.replace(old, new);
        let after = before.reparse(&text);
        assert!(Arc::ptr_eq(&before.file().items, &after.file().items), "{new}");
        assert_eq!(*after.file(), parse(&text));
    }
}

/// Each starts from a faultless version, so that many are spliced in.
#[test]
fn small_edits_anywhere_equal_parsing_afresh() {
    let program = "module m = {def a = (1)}\n#[inline] local def b x = x let c = \"s\" open m\nentry d = m.a + 2";
    let before = Parse::new(program);
    for at in 0..=program.len() {
        for (removed, inserted) in [(1, ""), (0, "x"), (0, " 1"), (0, " --"), (0, " def e = 1"), (0, " -- | e\n")] {
            let text = [&program[..at], inserted, &program[program.len().min(at + removed)..]].concat();
            let after = before.reparse(&text);
            assert_eq!(*after.file(), parse(&text), "{text}");
            assert_eq!(after.reparse(program).file(), before.file(), "{text}");
        }
    }
}

#[test]
fn every_prefix_keeps_the_definitions_that_it_completes() {
    let (whole, mut parsed) = (parse(PROGRAM), Parse::default());
    for (end, _) in PROGRAM.char_indices() {
        parsed = parsed.reparse(&PROGRAM[..end]);
        assert_ranges_are_in(&PROGRAM[..end], parsed.file());
        // Half of a keyword reads as one more argument, so the next item must have got past that.
        let starts = whole.source_map.items().iter().map(|item| whole.source_map.range(item.site(NodeId::ITEM_NAME)));
        let safe = starts.flatten().map(TextRange::start).filter(|&start| usize::from(start) <= end).max();
        for (id, body) in &whole.bodies {
            if whole.source_map.range(id.site(NodeId::ITEM)).map(TextRange::end) < safe {
                assert_eq!(parsed.file().bodies.get(id), Some(body), "{}", &PROGRAM[..end]);
            }
        }
    }
}

fn assert_ranges_are_in(text: &str, file: &ParsedFile) {
    let nodes = file.source_map.items().iter().flat_map(|&item| file.source_map.nodes(item));
    for range in nodes.map(|(_, range)| range).chain(file.errors.iter().map(|error| error.range)) {
        assert!(text.get(std::ops::Range::from(range)).is_some(), "{range:?} is not in\n{text}");
    }
}
