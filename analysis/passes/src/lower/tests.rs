//! What lowering emits. What that code computes is tested by the programs in `tests/programs`.

use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_ir::{Cancel, Op};
use lens_semantics::{Db, Location, Value, entry_points, prelude_files, value_scheme};
use lens_syntax::ItemKind;

use super::intrinsics::Intrinsic;
use super::lower;
use crate::fixture::{Fixture, compile, run};
use crate::{FailureKind, Stage, Target};

fn check(source: &str, expected: Expect) {
    let db = Fixture::new(source);
    let compiled = lower(&db, db.entry("main"), Cancel::NEVER).unwrap_or_else(|failure| panic!("{}", failure.message));
    expected.assert_eq(&lens_ir::print(&compiled.program, Cancel::NEVER).text);
}

fn text_at(db: &dyn Db, location: Location) -> &str {
    let span = location.span(db).unwrap();
    &span.file.text(db).unwrap()[span.range]
}

/// The failure's message, and the innermost place in the user's file.
fn check_failure(source: &str, kind: FailureKind, expected: Expect) {
    let db = Fixture::new(source);
    let failure = compile(&db, "main", Stage::Soacs).unwrap_err();
    let place = failure.trace.iter().find(|at| at.file == db.main()).unwrap();
    assert_eq!(failure.kind, kind);
    expected.assert_eq(&format!("{}: {}", text_at(&db, *place), failure.message));
}

#[test]
fn functions_records_and_modules_leave_no_trace() {
    check(
        "module norm (R: real) = { def of ({x, y}: {x: R.t, y: R.t}) = R.(sqrt (x * x + y * y)) }
         module n = norm f32
         entry main (a: f32) (b: f32) = {x = a, y = b} |> (n.of >-> (* 2))",
        expect![[r#"
            entry main (a: f32, b: f32) {
              %1: f32 = a * a
              %2: f32 = b * b
              %3: f32 = %1 + %2
              %4: f32 = sqrt(%3)
              %5: f32 = %4 * 2.0f32
              return %5
            }
        "#]],
    );
}

#[test]
fn a_map_indexes_its_inputs_and_needs_no_bounds_check() {
    check(
        "entry main [n] (xs: [n]i32) (ys: [n]i32) = map2 (\\x i -> x + ys[i]) xs (iota n)",
        expect![[r#"
        entry main (n: i64, xs: [n]i32, %1: i64, ys: [%1]i32) {
          %2: bool = n == %1
          %3: bool = assert(%2, "An input has an invalid size: it is \"[{%1}]i32\" and not \"[{n}]i32\".")
          %4: [n]i32 = map (i < n) {
            x: i32 = xs[i]
            %5: i32 = after(%3) ys[i]
            %6: i32 = x + %5
            yield %6
          }
          %7: [n]i32 = after(%3) %4
          return n, %7
        }
    "#]],
    );
}

#[test]
fn a_size_that_the_type_fixes_is_computed_outside_a_branch() {
    check(
        "entry main (c: bool) (n: i64) = #[unsafe] if c then iota (n * 2) else replicate (n * 2) 7",
        expect![[r#"
        entry main (c: bool, n: i64) {
          %1: i64 = n * 2
          %2: [%1]i64 = if c {
            %3: i64 = n * 2
            %4: [%3]i64 = iota(%3, 0, 1)
            %5: [%1]i64 = coerce(%4)
            yield %5
          } else {
            %6: [%1]i64 = replicate([%1], 7)
            yield %6
          }
          return %1, %2
        }
    "#]],
    );
}

#[test]
fn a_costly_size_is_read_off_an_array_that_has_it() {
    let source = "entry main (xs: []i64) = let ys = #[unsafe] iota (i64.sum xs) in map2 (+) ys (rep 1)";
    let db = Fixture::new(source);
    let text = lens_ir::print(&lower(&db, db.entry("main"), Cancel::NEVER).unwrap().program, Cancel::NEVER).text;
    assert_eq!(text.matches("= reduce").count(), 1, "{text}");
}

#[test]
fn a_size_that_varies_is_a_parameter_of_the_loop() {
    check(
        "entry main (n: i32) (xs: []i32) = loop (a, b) = (xs, xs) for _i < n do (a ++ b, b)",
        expect![[r#"
            entry main (n: i32, %1: i64, xs: [%1]i32) {
              %2: i64, %3: [%2]i32, %4: [%1]i32 = loop (%5: i64 = %1, a: [%5]i32 = xs, b: [%1]i32 = xs) for _i < n {
                %6: i64 = %1 + %5
                %7: bool = 0 <= %6
                %8: bool = assert(%7, "The concatenation is too long.")
                %9: [%6]i32 = after(%8) concat(a, b)
                yield %6, %9, b
              }
              return %2, %3, %1, %4
            }
        "#]],
    );
}

#[test]
fn a_constant_is_a_function_unless_it_folds() {
    check(
        "def width = 4i64 * 4
         def squares = map (\\i -> i * i) (iota width)
         entry main (i: i64) = #[unsafe] squares[i] + width",
        expect![[r#"
            def squares () {
              %1: [16]i64 = map (i < 16) {
                %2: i64 = i * i
                yield %2
              }
              return %1
            }
            entry main (i: i64) {
              squares: [16]i64 = global squares
              %1: i64 = squares[i]
              %2: i64 = %1 + 16
              return %2
            }
        "#]],
    );
}

#[test]
fn a_recursive_function_takes_what_its_closure_captured() {
    check(
        "def times (n: i32) (f: f32 -> f32) (x: f32) : f32 = if n == 0 then x else times (n - 1) f (f x)
         entry main (n: i32) (rate: f32) = times n (* rate) 1",
        expect![[r#"
            def times (n: i32, %1: f32, x: f32) {
              %2: bool = n == 0i32
              %3: f32 = if %2 {
                yield x
              } else {
                x.2: f32 = %1 * x
                n.2: i32 = n + -1i32
                %4: f32 = times(n.2, %1, x.2)
                yield %4
              }
              return %3
            }
            entry main (n: i32, rate: f32) {
              %1: f32 = times(n, rate, 1.0f32)
              return %1
            }
        "#]],
    );
}

#[test]
fn calls_with_like_arguments_share_an_instance() {
    check(
        "#[noinline] def first [n] 't (xs: [n]t) = #[unsafe] xs[n - n]
         entry main (a: []i32) (b: []i32) (c: []bool) = (first a, first b, first c)",
        expect![[r#"
            def first (%1: i64, xs: [%1]i32) {
              %2: i32 = xs[0]
              return %2
            }
            def first (%1: i64, xs: [%1]bool) {
              %2: bool = xs[0]
              return %2
            }
            entry main (n: i64, a: [n]i32, n.2: i64, b: [n.2]i32, n.3: i64, c: [n.3]bool) {
              %1: i32 = first(n, a)
              %2: i32 = first(n.2, b)
              %3: bool = first(n.3, c)
              return %1, %2, %3
            }
        "#]],
    );
}

#[test]
fn a_partial_application_that_is_called_once_copies_nothing() {
    check(
        "entry main (is: []i64) = #[unsafe] map i32.i64 is |> scatter (replicate 9 0) is",
        expect![[r#"
        entry main (%1: i64, is: [%1]i64) {
          %2: [%1]i32 = map (i < %1) {
            %3: i64 = is[i]
            %4: i32 = i32(%3)
            yield %4
          }
          %5: [9]i32 = replicate([9], 0i32)
          %6: [9]i32 = scatter (i.2 < %1) {
            %7: i64 = is[i.2]
            %8: i32 = %2[i.2]
            %9: token = write acc[%7] = %8
            yield %9
          } scatter acc into (%5)
          return 9, %6
        }
    "#]],
    );
}

#[test]
fn a_partial_application_copies_only_if_it_may_be_called_again() {
    let copies = |body: &str| {
        let db = Fixture::new(&format!(
            "def put (dest: *[]i32) (i: i64) = dest with [i] = 7\nentry main (xs: *[]i32) = {body}"
        ));
        let program = lower(&db, db.entry("main"), Cancel::NEVER).unwrap().program;
        lens_ir::print(&program, Cancel::NEVER).text.matches("= copy").count()
    };
    assert_eq!(copies("let set = put (xs ++ xs) in set 0"), 0);
    assert_eq!(copies("loop xs for i < 3 do i |> ((+ 1) >-> put (xs ++ xs))"), 0);
    assert_eq!(copies("let set = put (xs ++ xs) in (set 0, set 1)"), 2);
    assert_eq!(copies("map (put (xs ++ xs)) (iota 3)"), 1);
}

#[test]
fn the_branches_that_make_a_wide_sum_return_one_payload() {
    let constructors = (0..40).map(|n| format!("#c{n} ([2]i64)")).join(" | ");
    let cases = (1..40).map(|n| format!("case {n} -> #c{n} [x, {n}]")).join(" ");
    let db = Fixture::new(&format!(
        "def make (x: i64) : {constructors} = match x {cases} case _ -> #c0 [x, x]
         entry main (x: i64) = match make x case #c7 pair -> pair[1] case #c9 pair -> pair[0] case _ -> 0"
    ));
    let program = lower(&db, db.entry("main"), Cancel::NEVER).unwrap().program;
    let stms = &program.functions[program.entry].stms;
    assert_eq!(stms.values().map(|stm| stm.results.len()).max(), Some(2));
    assert!(!stms.values().any(|stm| matches!(stm.op, Op::Scratch { .. })));
}

#[test]
fn a_refusal_comes_out_of_every_kind_of_body() {
    let bodies = [
        "map (\\x -> bad x) xs",
        "reduce (\\x y -> bad x + y) 0 xs",
        "hist (\\x y -> bad x + y) 0 3 (indices xs) xs",
        "loop xs for _i < 3 do assert (xs[0] > 0) (if xs[1] > 0 then [bad 1] else [2])",
        "loop x = xs[0] while bad x > 0 do x",
    ];
    for body in bodies {
        let db = Fixture::new(&format!("def bad (x: f32) = intrinsics.not x\nentry main (xs: [1]f32) = {body}"));
        let failure = lower(&db, db.entry("main"), Cancel::NEVER).unwrap_err();
        assert_eq!(failure.message, "`not` is not supported on `f32`", "{body}");
    }
}

#[test]
fn attributes_reach_the_statements_of_the_prelude() {
    check(
        "entry main (xs: []i64) = #[flattening(only_inner)] map (+ (#[param(step)] 1)) xs",
        expect![[r#"
        entry main (%1: i64, xs: [%1]i64) {
          %2: i64 = param(step, 1)
          %3: [%1]i64 = #[no_outer] #[no_intra] map (i < %1) {
            %4: i64 = xs[i]
            %5: i64 = %2 + %4
            yield %5
          }
          return %1, %3
        }
    "#]],
    );
}

#[test]
fn prelude_code_is_attributed_to_the_call_that_brought_it_in() {
    let db = Fixture::new("def total (xs: []i32) = i32.sum xs\nentry main (xs: []i32) = 1 + total xs");
    let compiled = compile(&db, "main", Stage::Soacs).unwrap();
    let (function, origins) = (&compiled.program.functions[compiled.program.entry], &compiled.program.tables.origins);
    let origin = function.stms_of(&function.body).find(|stm| matches!(stm.op, Op::Soac(_))).unwrap().origin;
    let texts = |places: Vec<Location>| places.into_iter().map(|at| text_at(&db, at)).collect_vec();
    assert_eq!(texts(compiled.sources.sites_in(db.main(), origins, origin)), ["i32.sum xs"]);
    assert_eq!(
        texts(compiled.sources.trace(origins, origin)),
        ["reduce_comm (+) (i32 0) xs", "i32.sum xs", "total xs"]
    );
}

#[test]
fn run_time_errors_say_what_the_values_were() {
    let error =
        |body: &str| run(&format!("entry main (xs: [][]i32) (k: i64) = {body}"), Stage::Soacs, "[[1, 2]], 3i64");
    let bodies = [
        "xs[0, k]",
        "xs[:, k:0:-1]",
        "xs :> [k][2]i32",
        "copy xs with [0, :1] = replicate k 0",
        "k..<1",
        "replicate (-k) 0",
        "1 / (k - 3)",
        "2 ** (-k)",
        "assert (k < 0) xs",
        "if k > 0 then ??? else k",
    ];
    expect![[r#"
        error: Index [0, 3] out of bounds for array of shape [1][2].
        error: Index [0:1, 3:0:-1] out of bounds for array of shape [1][2].
        error: A value of shape "[1][2]i32" cannot match shape of type "[3][2]i32".
        error: A value of shape "[3]i32" cannot be written to a slice of shape "[1]i32".
        error: Range 3..<1 is invalid.
        error: Range 0..1..<-3 is invalid.
        error: Division by zero.
        error: The exponent -3 is negative.
        error: Assertion is false.
        error: Reached a hole `???`."#]]
    .assert_eq(&bodies.map(error).join("\n"));
}

#[test]
fn inputs_must_have_the_sizes_of_the_type_even_if_unused() {
    let result = run("entry main (n: i64) (_: [n + 1]i32) = n", Stage::Soacs, "1i64, [1, 2, 3]");
    expect![[r#"error: An input has an invalid size: it is "[3]i32" and not "[2]i32"."#]].assert_eq(&result);
}

#[test]
fn an_intrinsic_on_the_wrong_type_is_refused() {
    check_failure(
        "entry main (x: i32) = intrinsics.sqrt x",
        FailureKind::Unsupported,
        expect!["intrinsics.sqrt x: `sqrt` is not supported on `i32`"],
    );
}

#[test]
fn a_broken_definition_costs_only_the_entry_points_that_use_it() {
    let source = "def bad (x: i32) : i32 = x + true\nentry main (x: i32) = bad x\nentry other (x: i32) = x";
    check_failure(source, FailureKind::Invalid, expect!["bad: `bad` has errors"]);
    assert!(compile(&Fixture::new(source), "other", Stage::Soacs).is_ok());
}

#[test]
fn a_faulty_declaration_is_the_programs_fault_and_not_ours() {
    let sources = [
        "module m : {val f : i32 -> i32} = {def f (xs: []i32) = xs[0]}\nentry main (x: i32) = m.f x",
        "module m : {val f : i32 -> i32} = {}\nentry main (x: i32) = m.f x",
        "module m = import \"missing\"\nentry main (x: i32) = m.f x",
        "def evens = filter missing (iota 7)\nentry main (x: i64) = map2 (+) evens (rep x)",
        "module m =\nentry main (x: i32) = m.f x",
        "type t = missing\ndef f (x: t) : i32 = x\nentry main (xs: []i32) = f xs + 1",
        "type t = (i32,\ndef f (x: t) : i32 = x.0\nentry main (xs: []i32) = f xs + 1",
    ];
    for source in sources {
        let db = Fixture::new(source);
        assert_eq!(compile(&db, "main", Stage::Soacs).unwrap_err().kind, FailureKind::Invalid, "{source}");
    }
}

#[test]
fn every_intrinsic_takes_as_many_arguments_as_its_type_says() {
    let db = Fixture::new("");
    let file = prelude_files(&db).find(|file| file.path(&db).ends_with("intrinsics.fut")).unwrap();
    for spec in file.items(&db).items.values().filter(|item| item.kind == ItemKind::ValueSpec) {
        let arrows = value_scheme(&db, &Value::Intrinsic(spec.name.clone())).generic.ty.arrows().count();
        assert_eq!(Intrinsic::named(&spec.name).map(Intrinsic::arity), Some(arrows), "{}", spec.name);
    }
}

/// An editor asks for code whatever state the text is in.
#[test]
fn a_damaged_program_is_lowered_or_blamed() {
    let programs = [
        "module type sized = {type t val make : i64 -> t val size : t -> i64}
         module row : sized = {type t = [2]i64 def make (x: i64) = [x, x] def size (r: t) = length r}
         module twice (S: sized) = {def of (n: i64) = S.size (S.make n) * 2}
         module both = twice row
         entry main (n: i64) = both.of n",
        "type shape = #dot | #line {from: f32, to: f32}
         def span (s: shape) = match s case #dot -> 0 case #line {from, to} -> to - from
         def shapes (xs: []f32) : []shape = map (\\x -> if x < 0 then #dot else #line {from = 0, to = x}) xs
         entry main (xs: []f32) = loop sum = 0 for s in shapes (filter (!= 1) xs) do sum + span s",
    ];
    for program in programs {
        let (words, mut db) = (program.split_inclusive([' ', '\n']).collect_vec(), Fixture::new(program));
        assert!(compile(&db, "main", Stage::Soacs).is_ok());
        for lost in (0..words.len()).filter(|&at| !words[at].trim().is_empty()) {
            let source = [&words[..lost], &words[lost + 1..]].concat().concat();
            db.write("main.fut", Some(&source));
            for &(_, entry) in entry_points(&db, db.main()).iter() {
                let failure = crate::compile(&db, entry, Target::Gpu, Stage::Soacs).err();
                assert!(failure.is_none_or(|it| it.kind == FailureKind::Invalid), "{failure:?} in\n{source}");
            }
        }
    }
}

#[test]
fn exponential_inlining_is_refused_and_noinline_is_the_cure() {
    let source = |attribute: &str| {
        let doubled = (1..40).map(|n| format!("{attribute} def f{n} (x: i32) = f{0} (f{0} x)\n", n - 1)).join("");
        format!("def f0 (x: i32) = x\n{doubled}entry main (x: i32) = f39 x")
    };
    let db = Fixture::new(&source(""));
    assert_eq!(compile(&db, "main", Stage::Soacs).unwrap_err().kind, FailureKind::Unsupported);
    assert!(compile(&Fixture::new(&source("#[noinline]")), "main", Stage::Soacs).is_ok());
}

#[test]
fn a_long_chain_of_calls_does_not_overflow_the_stack() {
    let chain = (1..2000).map(|n| format!("def f{n} (x: i32) : i32 = f{} x + 1\n", n - 1)).join("");
    let source = format!("def f0 (x: i32) = x\n{chain}entry main (x: i32) = f1999 x");
    assert_eq!(run(&source, Stage::Soacs, "1"), "2000i32");
}
