use expect_test::{Expect, expect};
use itertools::Itertools;

use crate::TextEdit;
use crate::edit::edited;
use crate::language::{describe_at, folds, selections, signature_help, tokens, type_hints};
use crate::tests::Fixture;

fn check_hovers(sources: &[&str], expected: Expect) {
    let hover = |it: Fixture| describe_at(&it.db, it.file, it.offset).map_or("nothing".to_owned(), |found| found.1);
    let hovers =
        sources.iter().map(|source| hover(Fixture::new(source)).replace("```futhark\n", "").replace("\n```", ""));
    expected.assert_eq(&hovers.map(|hover| hover + "\n").join("--\n"));
}

fn check_signatures(sources: &[&str], expected: Expect) {
    let help = |fixture: Fixture| {
        let Some(mut help) = signature_help(&fixture.db, fixture.file, fixture.offset) else {
            return "nothing\n".into();
        };
        let active = help.parameters[help.active].clone();
        help.label.insert(active.end, '»');
        help.label.insert(active.start, '«');
        help.label + "\n"
    };
    expected.assert_eq(&sources.iter().map(|source| help(Fixture::new(source))).join(""));
}

fn check_hints(source: &str, expected: Expect) {
    let fixture = Fixture::new(source);
    let hints = type_hints(&fixture.db, fixture.file, fixture.everything()).into_iter();
    let edits = hints.map(|hint| TextEdit::insert(hint.offset, format!("«{}»", hint.label)));
    expected.assert_eq(&edited(fixture.source(), &edits.collect_vec()));
}

#[test]
fn a_use_shows_its_instance_and_documentation() {
    check_hovers(
        &[
            "-- | Both of `x`.\n--\n-- * [one](command:x)\n-- * two\ndef both 't (x: t) = (x, x)\ndef f = bo$0th true",
            "def f (x: f32) = x $0+ 1",
            "def f (x: u8) = x + $01",
            "def f (p: {mass: f32}) = p.ma$0ss",
            "def f : #a | #b i32 = #$0b 1",
            "def f = unkno$0wn",
        ],
        expect![[r#"
            both 't : t -> (t, t)

            Here:
            bool -> (bool, bool)

            Both of `x`.

            - \[one\](command:x)
            - two
            --
            (+) 't : t -> t -> t

            Here:
            f32 -> f32 -> f32
            --
            u8
            --
            mass: f32
            --
            #b: #a | #b i32
            --
            nothing
        "#]],
    );
}

#[test]
fn a_definition_shows_itself() {
    check_hovers(
        &[
            "-- | The sum.\ndef to$0tal xs = f32.sum xs",
            "-- | A place.\ntype po$0int = {y: f32, x: f32}",
            "module type s = {\n  -- | The unit.\n  val o$0ne : i32\n}",
            "-- | Vectors.\nmodule ve$0ctor (R: real) = { type t = R.t }",
            "def f [$0n] (xs: [n]i32) = xs",
            "def f (xs: []i32) = let ha$0lf x = x / 2i32 in map half xs",
        ],
        expect![[r#"
            total [d₁] : [d₁]f32 -> f32

            The sum.
            --
            type point = {y: f32, x: f32}

            A place.
            --
            one : i32

            The unit.
            --
            module vector (R: real)

            Vectors.
            --
            n: i64
            --
            half : i32 -> i32
        "#]],
    );
}

#[test]
fn signature_help_follows_the_arguments() {
    check_signatures(
        &[
            "def f xs = reduce $0",
            "def f xs = reduce (+) $0\ndef g = 1",
            "def f xs = reduce (+) 0 x$0s",
            "def f xs = reduce ( (+) $0) 0 xs",
            "def f xs = map (\\x -> f32.max x $0) xs",
            "def f (xs: *[]i32) = let put (a: *[]i32) i = a with [i] = 0 in put xs $0",
            "def f (g: i32 -> bool) = g $0",
            "def f xs = map id $0",
            "def f (x: i32) = x $0",
        ],
        expect![[r#"
            reduce «(op: a -> a -> a)» (ne: a) (as: [n]a) : a
            reduce (op: a -> a -> a) «(ne: a)» (as: [n]a) : a
            reduce (op: a -> a -> a) (ne: a) «(as: [n]a)» : a
            reduce «(op: a -> a -> a)» (ne: a) (as: [n]a) : a
            f32.max (f32) «(f32)» : f32
            put (a: *[d₁]i32) «(i: i32)» : [d₁]i32
            g «(i32)» : bool
            map (f: a -> x) «(as: [n]a)» : *[n]x
            nothing
        "#]],
    );
}

#[test]
fn hints_show_the_types_and_sizes_that_are_not_written() {
    check_hints(
        "def f [n] (xs: [n]f32) (ys: []f32) =\n  let zs = map2 (\\x y -> x + y) xs ys\n  let zs[0] = 1\n  \
         let (big, count: i64) = (filter (> 0) zs, n)\n  in loop s = 0 for i < count do s + big[i]\n\
         def same x = x\ndef g (k: i64) : []i64 = iota k\ndef broken = let a = nothing in a\n",
        expect![[r#"
            def f [n] (xs: [n]f32) (ys: [«n»]f32)«: f32» =
              let zs«: [n]f32» = map2 (\x«: f32» y«: f32» -> x + y) xs ys
              let zs[0] = 1
              let (big«: [d₁]f32», count: i64) = (filter (> 0) zs, n)
              in loop s«: f32» = 0 for i < count do s + big[i]
            def same x«: t₁»«: t₁» = x
            def g (k: i64) : [«k»]i64 = iota k
            def broken = let a = nothing in a
        "#]],
    );
}

#[test]
fn tokens_mark_where_an_array_is_consumed() {
    let fixture = Fixture::new(
        "def f [n] (a: *[n]i32) (r: *{b: [n]i32}) =\n  let a[0] = a[1]\n  in (scatter a [0] [i32.i64 n], r.b with [0] = 1)\n",
    );
    let edits = tokens(&fixture.db, fixture.file).into_iter().map(|token| {
        TextEdit::insert(
            token.range.end(),
            format!("«{:?}{}»", token.kind, if token.is_consumed { ", consumed" } else { "" }),
        )
    });
    expect![[r#"
        def f«Function» [n«Size»] (a«Parameter»: *[n«Size»]i32«Type») (r«Parameter»: *{b«Field»: [n«Size»]i32«Type»}) =
          let a«Parameter, consumed»[0] = a«Parameter»[1]
          in (scatter«Function» a«Variable, consumed» [0] [i32«Module».i64«Function» n«Size»], r«Parameter».b«Field, consumed» with [0] = 1)
    "#]].assert_eq(&edited(fixture.source(), &edits.collect_vec()));
}

#[test]
fn blocks_comments_and_imports_fold() {
    let fixture = Fixture::new(
        "import \"a\"\nimport \"b\"\n-- one\n-- two\nmodule m = {\n  def f xs =\n    let ys = map (\\x ->\n      x) xs\n    in ys\n}\n",
    );
    let folds =
        folds(&fixture.db, fixture.file).into_iter().map(|it| format!("{}-{} {:?}", it.first, it.last, it.kind));
    expect!["0-1 Imports, 2-3 Comment, 4-9 Code, 5-8 Code, 6-7 Code"].assert_eq(&folds.collect_vec().join(", "));
}

#[test]
fn a_selection_grows_through_the_tree() {
    let fixture = Fixture::new("module m = { def f x = 2 * (x$0 + 1) }");
    let ranges = selections(&fixture.db, fixture.file, fixture.offset).into_iter();
    expect![[r#"
        x
        x + 1
        (x + 1)
        2 * (x + 1)
        def f x = 2 * (x + 1)
        { def f x = 2 * (x + 1) }
        module m = { def f x = 2 * (x + 1) }
    "#]]
    .assert_eq(&ranges.map(|range| format!("{}\n", &fixture.source()[range])).collect::<String>());
}

#[test]
fn a_hover_has_what_the_module_type_says() {
    let spec = "local\n-- | Things {with} a `size`@term, see `other`@mtype@\"other\".\nmodule type sized = {\n\
                -- | How many.\nval size : (unit: i32) -> (bool -> bool) -> (rounds: bool) -> i64 }\n";
    check_hovers(
        &[
            &format!("{spec}module m : $0sized = {{ def size _ _ _ = 1i64 }}"),
            &format!("{spec}module m : sized = {{ def $0size (_: i32) (_: bool -> bool) (_: bool) = 1i64 }}"),
            &format!("{spec}module f (P: sized) = {{ def n = P.$0size }}"),
        ],
        expect![[r#"
            local module type sized

            Things {with} a `size`, see `other`.
            --
            size : i32 -> (bool -> bool) -> bool -> i64

            How many.
            --
            size : (unit: i32) -> (bool -> bool) -> (rounds: bool) -> i64

            How many.
        "#]],
    );
}
