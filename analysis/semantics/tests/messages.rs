//! What the diagnostics say, and where they point.

use std::fmt::Write;

use expect_test::{Expect, expect};

use lens_semantics::Fixture;

#[track_caller]
fn check(source: &str, expected: Expect) {
    let db = Fixture::new(source);
    let mut text = String::new();
    for error in db.diagnostics().into_iter().filter(|found| found.is_error()) {
        writeln!(text, "«{}» {}", db.text(error.at), error.message).unwrap();
        error.related.iter().for_each(|(at, label)| writeln!(text, "  «{}» {label}", db.text(*at)).unwrap());
        error.fixes.iter().for_each(|(at, fix)| writeln!(text, "  «{}» {fix:?}", db.text(*at)).unwrap());
    }
    expected.assert_eq(&text);
}

#[test]
fn a_size_mismatch_says_where_both_sizes_come_from() {
    check(
        "def f [n] (xs: [n]i32) = let kept = filter (> 0) xs in map2 (+) xs kept",
        expect![[r#"
        «kept» size mismatch in an argument of `map2`: expected `n`, found `d₁`
        expected type `[n]i32`
           found type `[d₁]i32`
          «xs» `n` is expected because of this argument
          «n» `n` is bound here
          «filter (> 0) xs» `d₁`, the length of `kept`, is decided by this call, at run time
          «kept» Coerce("[n]i32")
    "#]],
    );
}

#[test]
fn a_result_of_the_wrong_size_is_blamed_on_the_last_expression() {
    check(
        "def f (n: i64) : [n]i64 = let xs = iota n in xs ++ xs",
        expect![[r#"
        «xs ++ xs» size mismatch in the result: expected `n`, found `n + n`
        expected type `[n]i64`
           found type `[n + n]i64`
          «[n]i64» expected because of this type
          «n» `n` is bound here
          «xs ++ xs» Coerce("[n]i64")
    "#]],
    );
}

#[test]
fn two_sizes_of_one_name_are_told_apart() {
    check(
        "def f (n: i64) = let xs = iota n let n = n + 1 in zip xs (iota n)",
        expect![[r#"
        «iota n» size mismatch in an argument of `zip`: expected `n`, found `n₂`
        expected type `[n]i64`
           found type `[n₂]i64`
          «xs» `n` is expected because of this argument
          «n» `n` is bound here
          «n» `n₂` is bound here
    "#]],
    );
}

#[test]
fn a_loop_that_changes_a_size_is_named_as_its_source() {
    check(
        "def f [n] (xs: [n]u8) : [n]u8 = loop xs while true do xs[1:]",
        expect![[r#"
        «loop xs while true do xs[1:]» size mismatch in the result: expected `n`, found `d₁`
        expected type `[n]u8`
           found type `[d₁]u8`
          «[n]u8» expected because of this type
          «n» `n` is bound here
          «loop xs while true do xs[1:]» `d₁` is decided by this loop, which changes it
          «loop xs while true do xs[1:]» Coerce("[n]u8")
    "#]],
    );
}

#[test]
fn a_result_whose_size_varies_cannot_be_mapped() {
    check(
        "def f (ns: []i64) = map (\\n -> iota n) ns",
        expect![[r#"
        «\n -> iota n» size mismatch in an argument of `map`: the result's size depends on `n`, so it may differ from call to call
        expected type `i64 -> []i64`
           found type `(n: i64) -> [n]i64`
          «n» `n` is bound here
    "#]],
    );
}

#[test]
fn a_size_that_comes_too_late_points_at_its_computation() {
    check(
        "def f (xs: []i32) = length <| filter (> 0) xs",
        expect![[r#"
        «length» `length` needs the size `d₁` before it is computed
        its type is `[d₁]i32 -> i64`; bind what computes the size with `let` beforehand
          «filter (> 0) xs» `d₁` is decided by this call, at run time
    "#]],
    );
}

#[test]
fn type_mismatches_describe_what_is_known() {
    check(
        "def a (x: f32) = if x > 0 then 1 else true
         def b (r: {x: f32, y: f32}) : {x: f32, z: f32} = r
         def c (x: f32) = f32.sqrt x x
         def d (xs: []f32) = xs[0, 1]
         def e = replicate 2 f32.sqrt",
        expect![[r#"
            «true» type mismatch in a branch: expected a number, found `bool`
              «1» the first branch is here
            «r» type mismatch in the result: expected `{x: f32, z: f32}`, found `{x: f32, y: f32}`
            only one of them has the field `z`
              «{x: f32, z: f32}» expected because of this type
            «f32.sqrt» `f32.sqrt` takes 1 argument, but is given more
            «xs» cannot index a value of type `[]f32`: it is not an array of 2 dimensions
            «f32.sqrt» type mismatch in an argument of `replicate`: `f32 -> f32` is a function, and the type parameter that stands for it is not lifted
        "#]],
    );
}

#[test]
fn unknown_names_get_a_suggestion() {
    check(
        "def f (count: i46) (p: {width: f32}) = (cuont, f32.sqtr, replicat, p.widht, zzz)",
        expect![[r#"
        «i46» unknown type `i46`; did you mean `i64`?
          «i46» Rename("i64")
        «cuont» unknown name `cuont`; did you mean `count`?
          «cuont» Rename("count")
        «sqtr» unknown name `f32.sqtr`; did you mean `sqrt`?
          «sqtr» Rename("sqrt")
        «replicat» unknown name `replicat`; did you mean `replicate`?
          «replicat» Rename("replicate")
        «widht» `{width: f32}` has no field `widht`; did you mean `width`?
          «widht» Rename("width")
        «zzz» unknown name `zzz`
    "#]],
    );
}

#[test]
fn a_module_mismatch_shows_the_spec_and_the_definition() {
    check(
        "module m : { type t val f [n] : [n]t -> t } = { type t = u8 def f (xs: []u8) = xs }",
        expect![[r#"
        «m» `f` does not have the type that the module type requires
        required `f [n] : [n]u8 -> u8`
           found `f [d₁] : [d₁]u8 -> [d₁]u8`
          «f» it is defined here
          «f» the module type requires this
    "#]],
    );
}

#[test]
fn an_import_cycle_is_spelled_out() {
    check(
        "import \"a\"\n-- file: a.fut\nimport \"main\"",
        expect![[r#"
        «"main"» the imports form a cycle: a.fut → main.fut → a.fut
        «"a"» the imports form a cycle: main.fut → a.fut → main.fut
    "#]],
    );
}

#[test]
fn a_use_after_consumption_shows_the_aliases_between() {
    check(
        "def f (grid: *[][]i64) (other: []i64) =
           let flipped = transpose grid
           let row = grid[0]
           let row[0] = 1
           let other[0] = 2
           in (flipped, flipped, row, other)",
        expect![[r#"
            «other» cannot consume `other`: its type has no `*`
              «other» `other` comes from here
              «other» Copy
            «flipped» `flipped` is used after it has been consumed
              «row» consumed here
              «flipped» `flipped` may alias the result of `transpose`
              «transpose grid» the result of `transpose` may alias `grid`
              «row» `row` may alias `grid`
              «row» Copy
        "#]],
    );
}

#[test]
fn missing_cases_are_listed() {
    check(
        "type t = #a | #b bool | #c (#x i32 | #y) {p: bool, q: i32}
         def f (v: t) = match v case #b true -> 1i32 case #c #y {p = true, q = _} -> 2
         def g (v: (i32, bool)) = match v case (1, true) -> 1i32 case (_, false) -> 2",
        expect![[r##"
            «match v case #b true -> 1i32 case #c #y {p = true, q = _} -> 2» this `match` has no case for `#b false`, `#c #y {p = false, q = _}`, `#c (#x _) _`, `#a`
              «match v case #b true -> 1i32 case #c #y {p = true, q = _} -> 2» AddCases(["#b false", "#c #y {p = false, q = _}", "#c (#x _) _", "#a"])
            «match v case (1, true) -> 1i32 case (_, false) -> 2» this `match` has no case for `(_, true)`
              «match v case (1, true) -> 1i32 case (_, false) -> 2» AddCases(["(_, true)"])
        "##]],
    );
}

#[test]
fn unused_names_are_warned_of() {
    let db = Fixture::new(
        "def f [n] (a: [n]i32) (k: i64) (_quiet: i32) (b: [k]i32) = let g (x: i32) = x in loop b for i < 2i32 do b",
    );
    let found: Vec<_> = db.diagnostics().iter().map(|found| (found.code, db.text(found.at))).collect();
    assert_eq!(found, ["a", "g", "i"].map(|name| ("unused-name", name)));
}

#[test]
fn a_syntax_error_silences_only_its_own_line() {
    let db = Fixture::new("def f (x: i32) =\n  let a = (x + 1) nonsense ]\n  let b = x + true\n  in (a, b)");
    let codes: Vec<_> = db.diagnostics().iter().map(|found| found.code).collect();
    assert_eq!(codes, ["syntax", "type-mismatch"]);
}

#[test]
fn a_top_level_size_is_told_from_a_variable() {
    check(
        "module grid = { def width = 8i64 }\ndef height = 2i64\ndef rows : [height]bool = replicate height true\n\
         def f (width: i64) : [grid.width]u8 = replicate width 0\ndef g (height: i64) : [height]bool = rows",
        expect![[r#"
            «replicate width 0» size mismatch in the result: expected `grid.width`, found `width`
            expected type `[grid.width]u8`
               found type `[width]u8`
              «[grid.width]u8» expected because of this type
              «width» `width` is bound here
              «replicate width 0» Coerce("[grid.width]u8")
            «g» the result of this function may alias the top-level constant `rows`
              «rows» used here
              «rows» Copy
            «rows» size mismatch in the result: expected `height`, found `height₂`
            expected type `[height]bool`
               found type `[height₂]bool`
              «[height]bool» expected because of this type
              «height» `height` is bound here
              «rows» Coerce("[height]bool")
        "#]],
    );
}

#[test]
fn an_alias_through_a_pipe_is_explained() {
    check(
        "def f (xs: []i32) = let ys = xs |> map (* 2) in ys with [0] = 0\ndef g (xs: []i32) : *[]i32 = map (* 2) <| xs",
        expect![[r#"
            «ys» cannot consume `ys`, which may alias `xs`: its type has no `*`
            `|>` loses any `*` on a function's result: apply such a function without it
              «|>» the result of `|>` may alias its arguments, since its type has no `*`
              «xs» `xs` comes from here
              «ys» Copy
            «g» this function's result has a `*`, but may alias `xs`, which it cannot consume
            `<|` loses any `*` on a function's result: apply such a function without it
              «xs» `xs` comes from here
              «<|» the result of `<|` may alias its arguments, since its type has no `*`
              «map (* 2) <| xs» the result
              «map (* 2) <| xs» Copy
        "#]],
    );
}
