//! What syntax errors say, and what survives them.

use expect_test::{Expect, expect};

use super::{body, item, show_errors};
use crate::*;

/// Parses each line between two good definitions, which must come out as they do without it.
fn check(lines: &str, expected: Expect) {
    let (before, after) = ("def before x = (x, 1)", "-- | Doc.\ndef after y = let z = y in z");
    let clean = parse(&format!("{before}\n{after}"));
    let shown = lines.lines().map(str::trim).map(|line| {
        let text = format!("{before}\n{line}\n{after}");
        let file = parse(&text);
        for name in ["before", "after"] {
            assert_eq!((item(&file, name), body(&file, name)), (item(&clean, name), body(&clean, name)), "{line}");
        }
        format!("{line}\n{}", show_errors(&text, &file.errors))
    });
    expected.assert_eq(&shown.collect::<String>());
}

#[test]
fn unfinished_definitions_are_completed() {
    check(
        "def
         def f
         def f (x:
         def f x =
         def f x = (x +
         def f x = map (\\y -> [y, {a = y
         def f x = x.
         def f x = let y = x
         def f x = if x then
         def f x = loop x
         def f x = match x
         def f x = match x case
         type t = {a:
         module m =
         module type s = { val x }
         import",
        expect![[r#"
            def
            2:1 «def» expected a name after `def`
            def f
            2:5 «f» expected `=` after `f`
            def f (x:
            2:9 «:» expected a type after `:`
            def f x =
            2:9 «=» expected an expression after `=`
            def f x = (x +
            2:14 «+» expected an expression after `+`
            def f x = map (\y -> [y, {a = y
            2:31 «y» expected `}` after `y`
            def f x = x.
            2:12 «.» expected a name after `.`
            def f x = let y = x
            2:19 «x» expected `in` after `x`
            def f x = if x then
            2:16 «then» expected an expression after `then`
            def f x = loop x
            2:16 «x» expected `=` after `x`
            def f x = match x
            2:17 «x» expected `case` after `x`
            def f x = match x case
            2:19 «case» expected a pattern after `case`
            type t = {a:
            2:12 «:» expected a type after `:`
            module m =
            2:10 «=» expected a module or module type after `=`
            module type s = { val x }
            2:23 «x» expected `:` after `x`
            import
            2:1 «import» expected a path in quotes after `import`
        "#]],
    );
}

#[test]
fn mistakes_inside_a_definition() {
    check(
        "def f x = g (x, 1 let y = 2 in y
         def f x = g x) + 1
         def f x = let in = 1 in x
         def f x = let y = in y
         def f x = if x 1 else 2
         def f x = x + * 2
         def f x = \"abc
         def f x = x § 1
         def f (x: i32 = x
         def (a, b) = (1, 2)
         def f x = g #[unsafe] x
         def f x = let entry = x in x
         val f : i32
         df f (x: i32) = x
         def f = $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~",
        expect![[r#"
            def f x = g (x, 1 let y = 2 in y
            2:19 «let» expected `)`, found `let`
            def f x = g x) + 1
            2:14 «)» unexpected `)`
            def f x = let in = 1 in x
            2:15 «in» expected a pattern, found `in`
            def f x = let y = in y
            2:19 «in» expected an expression, found `in`
            def f x = if x 1 else 2
            2:18 «else» expected `then`, found `else`
            def f x = x + * 2
            2:15 «*» expected an expression, found `*`
            def f x = "abc
            2:11 «"abc» this string is not closed
            def f x = x § 1
            2:13 «§» unexpected `§`
            def f (x: i32 = x
            2:15 «=» expected `)`, found `=`
            def (a, b) = (1, 2)
            2:12 «=» unexpected `=`
            def f x = g #[unsafe] x
            2:13 «#[unsafe]» an attribute here needs parentheses around it and its expression
            def f x = let entry = x in x
            2:15 «entry» `entry` is a reserved word, and cannot be a name
            val f : i32
            2:1 «val» expected a declaration, found `val`
            df f (x: i32) = x
            2:1 «df» expected a declaration, found `df`
            def f = $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~ $ @ ; ? ~
            2:9 «$» expected an expression, found `$`
        "#]],
    );
}

#[test]
fn mistakes_that_the_grammar_allows() {
    check(
        r#"def f = "a\qb"
           def f = loop _ for i < 2 do 1
           def f = (g x).(y)
           def x M.+ y = x
           module type s = { local val x : i32 }"#,
        expect![[r#"
            def f = "a\qb"
            2:9 «"a\qb"» `\q` is not a valid escape
            def f = loop _ for i < 2 do 1
            2:14 «_» this pattern names no variable, so the loop needs an initial value
            def f = (g x).(y)
            2:9 «(g x)» only the name of a module can come before `.(`
            def x M.+ y = x
            2:7 «M.+» a name that is being defined cannot be qualified
            module type s = { local val x : i32 }
            2:19 «local val x : i32» a spec in a module type cannot be `local`
        "#]],
    );
    let text = "def f =\n  -- | Doc.\n  1\n-- | Doc.\n";
    expect![[r#"
        2:3 «-- |» a documentation comment (`-- |`) must come directly before a declaration
        4:1 «-- |» a documentation comment (`-- |`) must come directly before a declaration
    "#]]
    .assert_eq(&show_errors(text, &parse(text).errors));
}

#[test]
fn independent_errors_in_one_definition_are_all_reported() {
    let text = "def f x =\n  let a = (x + 1\n  let b = g a a a a a a a a a a\n  let c = b +\n  in c";
    expect![[r#"
        3:3 «let» expected `)`, found `let`
        5:3 «in» expected an expression, found `in`
    "#]]
    .assert_eq(&show_errors(text, &parse(text).errors));
}

#[test]
fn the_rest_of_a_broken_definition_is_kept() {
    let text = "def f r =\n  let a = r.\n  let b = g (a +\n  in b";
    let file = parse(text);
    let body = body(&file, "f");
    assert!(body.is_broken);
    assert_eq!(body.names.values().collect::<Vec<_>>(), ["f", "r", "a", "r", "", "b", "g", "a", "+", "b"]);
    let missing = body.exprs.iter().find(|(_, expr)| **expr == Expr::Missing).unwrap().0;
    let after_plus = TextSize::new(text.find('+').unwrap() as u32 + 2);
    assert_eq!(file.source_map.sites_at(after_plus)[0], item(&file, "f").site(missing));
}

#[test]
fn a_broken_definition_stays_inside_its_module() {
    let file = parse("module m = {\n def a = (1 +\n def b (x,\n}\ndef c = 3");
    let parents = ["a", "b", "c"].map(|name| file.items[item(&file, name)].parent);
    assert_eq!(parents, [Some(item(&file, "m")), Some(item(&file, "m")), None]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_no_body() {
    let plain = "-- é\ndef f x =\n  x -- ü\n";
    let marked = parse(&format!("\u{feff}{}", plain.replace('\n', "\r\n")));
    assert_eq!(marked.bodies, parse(plain).bodies);
    assert!(matches!(&marked.errors[..], [SyntaxError { is_warning: true, .. }]));
}

#[test]
fn input_beyond_the_limits_is_refused() {
    let nested = |depth| format!("def f = {}1{}\ndef g = 2", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(parse(&nested(MAX_NESTING - 1)).errors, []);
    let text = nested(10 * MAX_NESTING);
    let file = parse(&text);
    expect![[r#"
        1:2009 «» this is nested more deeply than the limit of 2000 levels
    "#]]
    .assert_eq(&show_errors(&text, &file.errors));
    assert!(!body(&file, "g").is_broken);

    let text = " ".repeat(MAX_FILE_SIZE + 1);
    expect![[r#"
        1:1 «» the file is larger than the limit of 8 MiB
    "#]]
    .assert_eq(&show_errors(&text, &parse(&text).errors));
}
