use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_semantics::has_errors;

use crate::edit::edited;
use crate::language::{edits_for_moves, line_edits, missing_entry_points, prompts, quick_fixes, renamable, rename};
use crate::place::source_text;
use crate::tests::Fixture;

/// Each case is a source and the new name.
fn check_renames(cases: &[(&str, &str)], expected: Expect) {
    let outcome = |&(source, new): &(&str, &str)| {
        let fixture = Fixture::new(source);
        let (db, project) = (&fixture.db, fixture.project());
        match renamable(db, fixture.file, fixture.offset).and_then(|name| rename(db, project, &name, new)) {
            Ok(edits) => {
                edits.iter().map(|(file, edits)| edited(source_text(db, *file), edits).trim().to_owned()).join("\n")
            }
            Err(refusal) => refusal.message,
        }
    };
    expected.assert_eq(&cases.iter().map(|case| outcome(case) + "\n").join("--\n"));
}

/// Shows the text after each fix, none of which may leave an error.
fn check_fixes(sources: &[&str], expected: Expect) {
    let mut shown = String::new();
    for source in sources {
        let fixture = Fixture::new(source);
        let fixes = quick_fixes(&fixture.db, fixture.cursor());
        assert!(!fixes.is_empty(), "no fix for {source}");
        for fix in fixes {
            let fixed = Fixture::new(&edited(fixture.source(), &fix.edits));
            assert!(!has_errors(&fixed.db, fixed.root), "{}: {}", fix.title, fixed.source());
            shown += &format!("-- {}\n{}\n", fix.title, fixed.source());
        }
    }
    expected.assert_eq(&shown);
}

#[test]
fn a_rename_reaches_every_name_that_must_change() {
    check_renames(
        &[
            ("import \"a\"\ndef f = $0old + 1\n-- file: a.fut\ndef old = 1i32", "new"),
            ("def f {x: i32, y: i32} = let z = $0x in {x, y, z}", "w"),
            ("def f ($0a: *[]i32) = let a[0] = 1 in loop a for i < 2 do a with [i] = 2", "b"),
            ("module type s = { type $0t val x : t }\nmodule m : s with t = i32 = { type t = i32 def x : t = 1 }", "u"),
            ("module type a = { type t }\nmodule type b = { type $0t include a with t = t }", "u"),
            ("def (a: i32) $0+^ b = a + b\ndef f = 1 +^ 2", "+*"),
            ("def f ($0x: i32) = x\ndef g = length [1]", "length"),
        ],
        expect![[r#"
            def new = 1i32
            import "a"
            def f = new + 1
            --
            def f {x = w: i32, y: i32} = let z = w in {x = w, y, z}
            --
            def f (b: *[]i32) = let b[0] = 1 in loop b for i < 2 do b with [i] = 2
            --
            module type s = { type u val x : u }
            module m : s with u = i32 = { type u = i32 def x : u = 1 }
            --
            module type a = { type u }
            module type b = { type u include a with u = u }
            --
            def (a: i32) +* b = a + b
            def f = 1 +* 2
            --
            def f (length: i32) = length
            def g = length [1]
        "#]],
    );
}

#[test]
fn a_rename_that_would_change_a_meaning_is_refused() {
    check_renames(
        &[
            ("def f ($0x: i32) =\n  let y = 1\n  in x + y", "y"),
            ("def $0total = 1i64\ndef g = length [1]", "length"),
            ("def f ($0x: f32) = f32.(x + 1)", "pi"),
            ("import \"a\"\ndef limit = 1i32\ndef f = old\n-- file: a.fut\ndef $0old = 1i32", "limit"),
            ("def $0a = 1i32\ndef b = 2i32", "b"),
            ("def $0a = 1", "then"),
            ("def $0a = 1", "b c"),
            ("def (a: i32) $0+^ b = a + b", "*^"),
            ("def f = $0map", "each"),
            ("def f (p: {x: i32}) = p.$0x", "y"),
            ("import \"lib/a\"\ndef f = $0old\n-- file: lib/a.fut\ndef old = 1i32", "new"),
        ],
        expect![[r#"
            cannot rename: `y` at main.fut:3 would mean something else
            --
            cannot rename: `length` at main.fut:2 would mean something else
            --
            cannot rename: `pi` at main.fut:1 would mean something else
            --
            cannot rename: `limit` at main.fut:3 would mean something else
            --
            cannot rename: `b` is defined twice, at main.fut:2
            --
            cannot rename: `then` is not a valid name
            --
            cannot rename: `b c` is not a valid name
            --
            cannot rename: `*^` does not bind as tightly as `+^`
            --
            cannot rename: `map` is part of the language
            --
            cannot rename: types are structural, so nothing tells which fields or constructors called `x` belong together
            --
            cannot rename: `old` is declared in a library, at a.fut:1
        "#]],
    );
}

#[test]
fn a_consumed_array_is_copied() {
    check_fixes(
        &[
            "def f (a: []i32) = $0a with [0] = 1",
            "def f (a: *[]i32) = let b = scatter a [0] [1] in (b, $0a)",
            "def f (a: []i32) =\n  let $0a[0] = 1\n  in a",
            "def f (a: []i32) : *[]i32 = $0a[1:]",
        ],
        expect![[r#"
            -- Copy `a`
            def f (a: []i32) = (copy a) with [0] = 1
            -- Copy `a`
            def f (a: *[]i32) = let b = scatter (copy a) [0] [1] in (b, a)
            -- Copy `a`
            def f (a: []i32) =
              let a = copy a
              let a[0] = 1
              in a
            -- Copy `a[1:]`
            def f (a: []i32) : *[]i32 = (copy (a[1:]))
        "#]],
    );
}

#[test]
fn sizes_cases_and_spellings_are_fixed() {
    check_fixes(
        &[
            "def f [n] [m] (xs: [n]i32) (ys: [m]i32) = zip xs $0ys",
            "def f (s: #a | #b i32 | #c) : i32 =\n  $0match s\n  case #a -> 0",
            "def f (xs: []i32) = $0lenght xs",
            "def f (x: f32) = f32.$0sqtr x",
        ],
        expect![[r#"
            -- Coerce to `[n]i32`
            def f [n] [m] (xs: [n]i32) (ys: [m]i32) = zip xs (ys :> [n]i32)
            -- Add the missing cases
            def f (s: #a | #b i32 | #c) : i32 =
              match s
              case #a -> 0
              case #b _ -> ???
              case #c -> ???
            -- Change to `length`
            def f (xs: []i32) = length xs
            -- Change to `sqrt`
            def f (x: f32) = f32.sqrt x
        "#]],
    );
}

#[test]
fn a_fix_is_spelt_in_a_way_that_works() {
    check_fixes(
        &[
            "def double x = x $0* 2",
            "def f (mass: f32) = {$0mas}",
            "def f (mass: f32) : {mass: f32} = {$0mas}",
            "def f (s: #a | #b) (t: bool) : i32 =\n  $0match s\n  case #a -> match t case true -> 1 case false -> 2",
            "def f (s: #a | #b) (xs: []i32) =\n  length ($0match s case #a -> filter (> 0) xs)",
            "module grid = { def width = 8i64 }\ndef f (width: i64) : [grid.width]u8 = $0replicate width 0",
        ],
        expect![[r#"
            -- Add the type `i32`
            def double (x: i32) = x * 2
            -- Change to `mass`
            def f (mass: f32) = {mas = mass}
            -- Change to `mass`
            def f (mass: f32) : {mass: f32} = {mass}
            -- Add the missing cases
            def f (s: #a | #b) (t: bool) : i32 =
              match s
              case #a -> (match t case true -> 1 case false -> 2)
              case #b -> ???
            -- Add the missing cases
            def f (s: #a | #b) (xs: []i32) =
              length (match s case #a -> filter (> 0) xs case #b -> (??? : [0]i32))
            -- Coerce to `[grid.width]u8`
            module grid = { def width = 8i64 }
            def f (width: i64) : [grid.width]u8 = (replicate width 0 :> [grid.width]u8)
        "#]],
    );
}

#[test]
fn no_fix_is_offered_that_adds_an_error() {
    let fixture = Fixture::new("def f (total: bool) : i32 = $0totl + 1");
    assert_eq!(quick_fixes(&fixture.db, fixture.cursor()), []);
}

#[test]
fn a_rename_follows_a_name_into_comments() {
    check_renames(
        &[
            (
                "-- ==\n-- entry: sum sums\n-- input { 1 }\nentry $0sum (x: i64) = x\nentry sums (x: i64) = x\n\
                 -- >>> 0..<sum (i64.sum [sum 1]) -- \"sum\"\n-- >>> map (\\sum -> sum) [1]",
                "total",
            ),
            (
                "import \"a\"\n-- >>> m.old + old\ndef old = 2i32\n-- file: a.fut\nmodule m = { def $0old = 1i32 }",
                "new",
            ),
        ],
        expect![[r#"
            -- ==
            -- entry: total sums
            -- input { 1 }
            entry total (x: i64) = x
            entry sums (x: i64) = x
            -- >>> 0..<total (i64.sum [total 1]) -- "sum"
            -- >>> map (\sum -> sum) [1]
            --
            module m = { def new = 1i32 }
            import "a"
            -- >>> m.new + old
            def old = 2i32
        "#]],
    );
}

#[test]
fn only_the_own_package_can_be_renamed_in() {
    let project = "import \"lib/me/a\"\n-- file: lib/me/a.fut\ndef $0old = 1i32\n";
    check_renames(
        &[(project, "new"), (&format!("{project}-- file: futhark.pkg\npackage me\n"), "new")],
        expect![[r#"
        cannot rename: `old` is declared in a library, at a.fut:1
        --
        def new = 1i32
    "#]],
    );
}

#[test]
fn imports_follow_a_move() {
    let fixture = Fixture::new(
        "import \"util\"\nmodule s = import \"shapes/dot\"\nimport \"/prelude/math\"\n-- file: util.fut\n\n\
         -- file: shapes/dot.fut\nimport \"../util\"\nimport \"./line\"\n-- file: shapes/line.fut\n",
    );
    let moved = |old: &str, new: &str| {
        let edits = edits_for_moves(&fixture.db, fixture.project(), &[(old.into(), new.into())]);
        edits
            .iter()
            .map(|(file, edits)| edited(source_text(&fixture.db, *file), edits).trim().replace('\n', "; "))
            .join("\n")
    };
    let moves = [moved("util.fut", "shapes/tools.fut"), moved("shapes", "src/flat"), moved("main.fut", "start.fut")];
    expect![[r#"
        import "tools"; import "./line"
        import "shapes/tools"; module s = import "shapes/dot"; import "/prelude/math"
        --
        import "../../util"; import "./line"
        import "util"; module s = import "src/flat/dot"; import "/prelude/math"
        --
    "#]]
    .assert_eq(&moves.join("\n--\n"));
}

#[test]
fn a_test_block_needs_its_entry_point() {
    let fixture = Fixture::new("-- ==\n-- input { 1 }\n\n-- ==\n-- entry: f g\n-- input { 1 }\nentry f (x: i32) = x");
    let warnings = missing_entry_points(&fixture.db, fixture.file);
    assert_eq!(warnings.iter().map(|it| fixture.text(it.at)).collect_vec(), ["g", "input { 1 }"]);
}

#[test]
fn an_unused_name_is_dropped() {
    check_fixes(
        &[
            "def f ($0x: i32) = 1i32",
            "def f {$0x: i32, y: i32} = y",
            "def f (y: i32) =\n  let a = y\n  let $0b: i32 = (y + 1)\n  in a",
            "def f (y: i32) = let $0g (x: i32) : i32 = x in y",
        ],
        expect![[r#"
            -- Replace `x` with `_`
            def f (_: i32) = 1i32
            -- Replace `x` with `_`
            def f {x = _: i32, y: i32} = y
            -- Remove the unused `b`
            def f (y: i32) =
              let a = y
              in a
            -- Replace `b` with `_`
            def f (y: i32) =
              let a = y
              let _: i32 = (y + 1)
              in a
            -- Remove the unused `g`
            def f (y: i32) = y
            -- Replace `g` with `_g`
            def f (y: i32) = let _g (x: i32) : i32 = x in y
        "#]],
    );
}

#[test]
fn an_inferred_type_is_written_out() {
    check_fixes(
        &[
            "def f [n] (xs: [n]i32) = let $0ys = map (> 0) xs in ys",
            "def f (xs: []i32) = let $0ys = filter (> 0) xs in ys",
            "def f (xs: []i32) = map (\\$0x -> x + 1) xs",
            "def $0f [n] (xs: [n]i32) = map (+ 1) xs",
            "def f (n: i32) = loop ($0x) = n for _ < n do x + 1",
            "def first $0pair = let (x, _) = pair in x",
            "def unit (s: (i64, i64)) : [s.0]bool = ??? def $0both = unit (0, 1)",
            "def f (n: i64) = let xs = iota n let n = 1i64 let $0ys = xs in ys[n]",
        ],
        expect![[r#"
            -- Add the type `[n]bool`
            def f [n] (xs: [n]i32) = let ys: [n]bool = map (> 0) xs in ys
            -- Add the type `[]i32`
            def f (xs: []i32) = let ys: []i32 = filter (> 0) xs in ys
            -- Add the type `i32`
            def f (xs: []i32) = map (\(x: i32) -> x + 1) xs
            -- Add the type `*[n]i32`
            def f [n] (xs: [n]i32) : *[n]i32 = map (+ 1) xs
            -- Add the type `i32`
            def f (n: i32) = loop (x: i32) = n for _ < n do x + 1
            -- Add the type `(a, b)`
            def first '^a '^b (pair: (a, b)) = let (x, _) = pair in x
            -- Add the type `[]bool`
            def unit (s: (i64, i64)) : [s.0]bool = ??? def both: []bool = unit (0, 1)
            -- Add the type `[]i64`
            def f (n: i64) = let xs = iota n let n = 1i64 let ys: []i64 = xs in ys[n]
        "#]],
    );
}

#[test]
fn no_type_is_offered_that_would_stop_a_loop_from_consuming() {
    let fixture = Fixture::new("def f (xs: *[]i32) = loop $0a = xs for i < 2 do a with [i] = 0");
    assert_eq!(quick_fixes(&fixture.db, fixture.cursor()), []);
}

#[test]
fn an_answer_takes_the_place_of_the_last_one() {
    let mut fixture = Fixture::new(
        "def square (x: i32) = x * x\n-- >>> map square [1, 2]\n-- => old\n-- => older\n-- A remark.\n  \
         -- >>> {a = (square 3, true), b = 1.5f32}\n-- >>> [1][2]\n-- >>> sqare 2\n-- >>> square\ndef broken = (\n",
    );
    let (db, file) = (&fixture.db, fixture.file);
    let answers = prompts(db, file)
        .into_iter()
        .map(|prompt| prompt.answer(db, file, &prompt.evaluation(db, file).run(&mut Fixture::new("").db)));
    let answered = edited(fixture.source(), &answers.collect_vec());
    expect![[r#"
        def square (x: i32) = x * x
        -- >>> map square [1, 2]
        -- => [1i32, 4i32]
        -- A remark.
          -- >>> {a = (square 3, true), b = 1.5f32}
          -- => {a = (9i32, true), b = 1.5f32}
        -- >>> [1][2]
        -- => error: Index [2] out of bounds for array of shape [1].
        -- >>> sqare 2
        -- => error: unknown name `sqare`; did you mean `square`?
        -- >>> square
        -- => error: this is a function: give it arguments
        def broken = (
    "#]]
    .assert_eq(&answered);
    fixture.db.set_text("main.fut".as_ref(), &answered);
    assert_eq!(prompts(&fixture.db, file).len(), 5);
}

#[test]
fn formatting_touches_only_the_lines_that_differ() {
    let old = "def a = 1\r\ndef  b=2\r\ndef c = 3";
    let edits = line_edits(old, "def a = 1\ndef b = 2\ndef c = 3\n");
    assert_eq!(edited(old, &edits), "def a = 1\r\ndef b = 2\r\ndef c = 3\r\n");
    assert_eq!(usize::from(edits[0].range.start()), "def a = 1\r\n".len());
}

#[test]
fn records_sums_and_arrays_of_them_are_answered_as_futhark() {
    let fixture = Fixture::new(
        "type opt 't = #none | #some t\n-- >>> #some 3 : opt i32\n-- >>> zip [1, 2] [#none, #some {x = -1f32}] : [2](i32, opt {x: f32})\n\
         -- >>> replicate 2 (replicate 1 ())\n-- >>> zip (iota 0) (iota 0)\n",
    );
    let (db, file) = (&fixture.db, fixture.file);
    let answer =
        |prompt: crate::language::Prompt| prompt.evaluation(db, file).run(&mut Fixture::new("").db).unwrap() + "\n";
    expect![[r#"
        #some 3i32
        [(1i32, #none), (2i32, #some {x = -1.0f32})]
        [[()], [()]]
        empty([0](i64, i64))
    "#]]
    .assert_eq(&prompts(db, file).into_iter().map(answer).collect::<String>());
}

#[test]
fn an_expression_sees_the_names_of_its_own_module() {
    let fixture = Fixture::new(
        "module outer : {} = {\n  def a = 1i32\n  module inner = {\n    -- >>> (a + b, c)\n    local def b = 2i32\n    \
         def c = (b, \\(x: i32) -> x) }\n  -- >>> b\n}\nmodule mk (m: {}) = {\n  -- >>> last\n}\ndef last = true\n-- >>> []",
    );
    let (db, file) = (&fixture.db, fixture.file);
    let answers = prompts(db, file).into_iter().map(|prompt| prompt.evaluation(db, file).run(&mut Fixture::new("").db));
    expect![[r#"
        (3i32, (2i32, <function>))
        unknown name `b`
        true
        a part of its type is left open: give it a type
    "#]]
    .assert_eq(&answers.map(|answer| answer.unwrap_or_else(|failure| failure.message) + "\n").collect::<String>());
}
