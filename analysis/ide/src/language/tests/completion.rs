use expect_test::{Expect, expect};
use itertools::Itertools;

use crate::language::{Kind, completions};
use crate::tests::Fixture;

/// Shows the first few completions of each source.
fn check(sources: &[&str], expected: Expect) {
    let list = |source: &&str| {
        let fixture = Fixture::new(source);
        let items = completions(&fixture.db, fixture.file, fixture.offset).items;
        let mut shown = items.iter().take(4).map(|item| match &*item.description.signature {
            "" => item.label.to_string(),
            signature if signature.starts_with(&*item.label) => signature.to_owned(),
            signature => format!("{} ({signature})", item.label),
        });
        format!("- {}", shown.join("; ")).trim_end().to_owned() + "\n"
    };
    expected.assert_eq(&sources.iter().map(list).join(""));
}

#[test]
fn names_in_scope_come_nearest_first() {
    check(
        &[
            "def total = 1i32\ndef f [n] (tops: [n]f32) = let top = tops[0] in to$0",
            "def f (width: i32) = let area = width * width in $0\ndef g = 1",
            "def f (width: i32) = let area = width in i32.max area $0",
            "def f (xs: []bool) = map (\\flag -> flag && fla$0",
            "def f (xs: []bool) = (map (\\flag -> flag) xs, flag$0)",
            "def f (x: f32) = f32.(sqr$0)",
            "def f (width: i32) =\n  let area = wid$0\n  let later = 2",
        ],
        expect![[r#"
            - top: f32; tops: [n]f32; total : i32; transpose [n] [m] 't : [n][m]t -> [m][n]t
            - area: i32; width: i32; i32 (module i32 : integral with t = i32 = integer); map 'a [n] 'x : (a -> x) -> [n]a -> *[n]x
            - area: i32; width: i32; i32 (module i32 : integral with t = i32 = integer); map 'a [n] 'x : (a -> x) -> [n]a -> *[n]x
            - flag: bool; flatten [n] [m] 't : [n][m]t -> [n * m]t; flatmap [n] 'a 'b 'c : (a -> ?[k].([k]b, c)) -> [n]a -> ?[d₁].([n]i64, [d₁]bool, [n]i64, [d₁]b, [n]c); flatmap' [n] 'a 'b : (a -> ?[k].[k]b) -> [n]a -> ?[d₁].([n]i64, [d₁]bool, [n]i64, [d₁]b)
            -
            - sqrt : f32 -> f32; rsqrt : f32 -> f32
            - width: i32
        "#]],
    );
}

#[test]
fn a_dot_brings_up_members_and_fields() {
    check(
        &[
            "module m = { def a = 1i32 local def b = 2i32 module inner = { def c = true } type t = i32 }\ndef f = m.$0",
            "module m = { module inner = { def c = true } }\ndef f = m.inner.$0\ndef g = 1",
            "module m = { def a = 1i32 type t = bool }\ndef f (x: m.$0) = x",
            "module f (R: real) = { def g (x: R.t) = R.sqr$0 }",
            "def f (p: {x: f32, tag: {id: i64}}) = p.$0",
            "def f (p: {x: f32, tag: {id: i64}}) =\n  let a = p.tag.$0\n  in a",
            "def f (p: {x: f32, tag: {id: i64}}) = 1 + p.ta$0.id",
            "def f [n] (ps: [n](f32, bool)) = ps[0].$0",
            "def f [n] (ps: [n]{mass: f32}) = map (\\p -> p.$0) ps",
            "def f (p: {x: f32, y: f32}) = p with $0",
            "module g = import \"geometry\"\ndef f = g.$0\n-- file: geometry.fut\ndef origin = (0f32, 0f32)",
        ],
        expect![[r#"
            - inner (module inner); a : i32
            - c : bool
            - type t = bool
            - sqrt : R.t -> R.t; rsqrt : R.t -> R.t
            - tag: {id: i64}; x: f32
            - id: i64
            - tag: {id: i64}
            - 0: f32; 1: bool
            - mass: f32
            - x: f32; y: f32
            - origin : (f32, f32)
        "#]],
    );
}

#[test]
fn types_and_modules_come_where_they_fit() {
    check(
        &[
            "type point = {x: f32}\ndef pointless = 1\ndef f (p: poin$0) = p",
            "def f 'elem (x: ele$0) = x",
            "def f [rows] (xs: [row$0]i32) = xs",
            "module type monoid = { type t }\nmodule m : mono$0 = { type t = i32 }",
            "module vectors = {}\ndef vector = 1\nopen vec$0",
        ],
        expect![[r#"
            - point (type point = {x: f32})
            - elem ('elem)
            - rows: i64
            - monoid (module type monoid)
            - vectors (module vectors)
        "#]],
    );
}

#[test]
fn constructors_are_those_of_the_matched_value() {
    check(
        &[
            "type other = #far\ndef f (s: #dot | #line f32) = match s case #$0",
            "def f (s: #dot | #line f32) =\n  match s\n  case #dot -> 0\n  case #li$0",
            "type shape = #dot | #line f32\ndef f : shape = #$0",
        ],
        expect![[r#"
            - dot (#dot | #line f32); line (#dot | #line f32)
            - line (#dot | #line f32)
            - dot (#dot | #line f32); line (#dot | #line f32)
        "#]],
    );
}

#[test]
fn the_rest_of_the_definition_may_be_missing() {
    let types = "type point = {mass: f32, x: f32}\ntype shape = #dot | #line f32\ndef partial = 1i32\n";
    let endings = [
        "def f (s: shape) = match s$0",
        "def origin (a: f32) : po$0",
        "def origin (a: f32) : []po$0",
        "def f (a: f32) =\n  let q : po$0\ndef g = 1",
        "def f (ps: []point) = map (.$0",
        "def f (ps: []point) = map (.ma$0)",
        "def f (ps: []point) = map (\\p -> p.ma$0",
        "def f (x: f32) : point = {x, ma$0",
        "def f (values: *[]f32) = let va$0",
        "def f (count: i32) = loop co$0",
        "def f (input: i32) = 1 + in$0",
        "def f (a: i32) = a `part$0",
        "module type s = { type cell }\nmodule m : s with ce$0",
        "def countdown (n: i32) : i32 = if n == 0 then 0 else countd$0",
    ];
    let sources = endings.map(|ending| format!("{types}{ending}"));
    let first = |source: &String| {
        let fixture = Fixture::new(source);
        let items = completions(&fixture.db, fixture.file, fixture.offset).items.into_iter();
        items.filter(|item| item.description.kind != Kind::Keyword).map(|item| item.label).next().unwrap_or_default()
    };
    let expected = "s point point point mass mass mass mass values count input partial cell countdown";
    assert_eq!(sources.iter().map(first).join(" "), expected);
}

/// An editor takes Enter for a line end only if accepting the first completion would change nothing.
#[test]
fn a_finished_word_comes_first_or_has_no_rival() {
    let program = "type point = {x: f32, xs: []f32}\nmodule type sized = { val size : i64 }\n\
                   module thin : sized = { def size = 1i64 }\n\
                   def done (input: point) (i: i32) : f32 =\n  let thence = input.x\n  let d = i : i32 in\n  \
                   if d < 0 then thence else loop x = thence for _ < i do x + f32.i64 thin.size";
    let mut fixture = Fixture::new("");
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    for (end, _) in program.match_indices(|it| !is_word(it)).filter(|(end, _)| program[..*end].ends_with(is_word)) {
        fixture.db.set_text("main.fut".as_ref(), &program[..end]);
        let found = completions(&fixture.db, fixture.file, fixture.everything().end());
        let word = &program[found.range];
        let is_binder = program[..found.range.start().into()].trim_end().ends_with("let");
        assert!(is_binder || found.items.first().is_none_or(|it| it.label == word), "{}", &program[..end]);
    }
}

#[test]
fn imports_and_attributes() {
    check(
        &[
            "import \"$0\n-- file: geometry.fut\n\n-- file: lib/sort.fut\n\n-- file: data.in\n",
            "import \"lib/s$0\"\n-- file: lib/sort.fut\n\n-- file: lib/merge.fut\n",
            "import \"/prelude/so$0\"",
            "def f xs = #[seq$0] map id xs",
            "def f xs = #[flattening(only$0",
        ],
        expect![[r#"
            - geometry; lib/
            - sort
            - soacs
            - sequential; sequential_inner; sequential_outer
            - only_inner; only_intra
        "#]],
    );
}

#[test]
fn nothing_comes_in_prose_numbers_or_new_names() {
    check(
        &[
            "def f = 1 -- ma$0",
            "def f = \"ma$0\"",
            "def f = 1.$0",
            "def f = 1$0",
            "def ma$0 = 1",
            "def f (ma$0: i32) = 1",
        ],
        expect![[r#"
            -
            -
            -
            -
            -
            -
        "#]],
    );
}

#[test]
fn a_completion_carries_the_documentation() {
    let fixture = Fixture::new("-- | Twice `x`.\ndef double (x: i32) = x * 2\ndef f = doub$0");
    let found = completions(&fixture.db, fixture.file, fixture.offset);
    assert_eq!(&fixture.source()[found.range], "doub");
    assert_eq!(found.items[0].description.doc.as_deref(), Some("Twice `x`."));
}
