//! The findings that need no run, and their fixes. Each fix is applied, and has to settle its finding.

use expect_test::expect;
use itertools::Itertools;

use super::Fixture;
use crate::{Finding, Kind, Summary, compiler_diagnostics, findings};

impl Fixture {
    pub(super) fn with_input(input: &str, source: &str) -> Fixture {
        Fixture::new(&format!("{source}\n-- ==\n-- random input {{ {input} }}\n"))
    }

    fn found(&self) -> Vec<Finding> {
        findings(&self.db, &self.workbench, &self.entry("main"))
    }

    pub(super) fn said(&self) -> String {
        let said = |it: &Finding| format!("{} {}\n", crate::Line::of(&self.db, it.span), it.sentences().join("\n  "));
        self.found().iter().map(said).collect()
    }

    /// Applies the fix of the first finding, and gives the first line that it changes.
    pub(super) fn settle(&mut self) -> String {
        let (finding, before) = (self.found().remove(0), self.db.texts(self.root));
        let after = finding.fix.expect("it has a fix").texts(&self.db, self.root);
        self.db.load(&after);
        assert!(self.found().iter().all(|it| it.kind != finding.kind), "{}", self.said());
        let lines =
            |texts: &crate::Texts| texts.iter().flat_map(|(_, text)| text.lines()).map(str::to_owned).collect_vec();
        lines(&after).into_iter().filter(|line| !lines(&before).contains(line)).join("\n")
    }
}

const BLOW_UP: &str = "entry main (gains: []f32) (signal: []f32) =
  map (\\gain ->
         let sums = scan (+) 0 (map (* gain) signal)
         in f32.maximum (map2 (-) sums (reverse sums)))
      gains";

#[test]
fn an_array_that_dwarfs_the_input_is_a_warning_with_its_formula() {
    let fixture = Fixture::with_input("[3000]f32 [5000]f32", BLOW_UP);
    expect![[r#"
        main.fut:3 `sums` is 1875× the input: 57.2 MiB.
          It is stored for all iterations of `map (\gain -> let sums = scan (+) 0 (map (*…` (line 2) at once, which takes 4·length(gains)·length(signal) bytes.
          Try: go through the outer array in a `loop`, a chunk at a time.
    "#]].assert_eq(&fixture.said());
    assert_eq!(fixture.found()[0].cost, crate::Cost::Bytes(4 * 3000 * 5000, 1875));
    assert_eq!(compiler_diagnostics(&fixture.db, &fixture.workbench, fixture.root)[0].code, "memory");
    assert_eq!(Fixture::with_input("[30]f32 [50]f32", BLOW_UP).said(), "");
}

#[test]
fn shared_memory_is_a_fix_only_for_rows_that_fit() {
    assert_eq!(Fixture::with_input("[3000]f32 [5000]f32", BLOW_UP).found()[0].fix, None);
    let mut flattened = Fixture::with_input(
        "[30000]f32 [500]f32",
        &BLOW_UP.replace("map (\\gain", "#[incremental_flattening(only_inner)] map (\\gain"),
    );
    assert!(flattened.settle().contains("(only_intra)] map"));
}

#[test]
fn a_result_is_not_to_blame_for_its_size() {
    let outer_product = "entry main (xs: []f32) = map (\\x -> map (* x) xs) xs";
    assert_eq!(Fixture::with_input("[5000]f32", outer_product).said(), "");
}

#[test]
fn a_comment_silences_the_findings_that_it_names() {
    let silenced = |from, to| Fixture::with_input("[3000]f32 [5000]f32", &BLOW_UP.replace(from, to)).found().is_empty();
    assert!(silenced("gain) signal)", "gain) signal) -- lens: allow(copy, memory)"));
    assert!(silenced("         let sums", "-- lens: allow(memory)\n let sums"));
    assert!(!silenced("gain) signal)", "gain) signal) -- lens: allow(copy)"));
    assert!(!silenced("gain ->", "gain -> -- lens: allow(memory)"));
}

#[test]
fn the_all_clear_owns_up_to_silenced_findings() {
    let source = "entry main (n: i64) = loop x = 1f32 for _i < n do f32.sin x + 1 -- lens: allow(sequential)";
    let fixture = Fixture::with_input("900000i64", source);
    let all_clear = Summary::of(&fixture.db, &fixture.workbench, &fixture.entry("main")).all_clear.unwrap();
    assert!(all_clear.contains("apart from 1 that `-- lens: allow` silences"), "{all_clear}");
}

#[test]
fn loops_and_narrow_maps_are_found_from_the_sizes() {
    let programs = [
        ("900000i64", "entry main (n: i64) = loop x = 1f32 for _i < n do f32.sin x + 1"),
        ("4000i64 [99]f32", "entry main (n: i64) (xs: []f32) = loop xs for _i < n do map2 (+) xs (rotate 1 xs)"),
        ("[4]f32", "entry main (xs: []f32) = map (\\x -> loop x for _i < 900000 do f32.sin x + 1) xs"),
    ];
    let said = programs.map(|(input, source)| Fixture::with_input(input, source).said());
    expect![[r#"
        main.fut:1 `loop x = 1f32 for _i < n do f32.sin x + 1` runs on the host: a predicted 100% of the run.
          It has no parallel operation in it or around it, so its 900 000 trips run one after another.
          Try: if its trips are independent, write it as a `map`, and if each combines an element with the result so far, as a `reduce` or a `scan`.
        main.fut:1 `loop xs for _i < n do map2 (+) xs (rotate 1…` spends its time on launches and tiny kernels: a predicted 100% of the run.
          It launches 4000 kernels of at most 99 elements, and each launch has a fixed cost.
          Try: give each trip more work: `map` the loop over many inputs at once, or do several steps in one `map`.
        main.fut:1 `map (\x -> loop x for _i < 900000 do f32.si…` has work for only 4 threads: a predicted 100% of the run.
          Each does a long sequential computation, and a typical GPU has room for 262 144.
          Try: write the loop inside it with `map`, `reduce` or `scan`, which can run in parallel too.
    "#]].assert_eq(&said.concat());
}

#[test]
fn small_inputs_have_no_findings_and_say_so() {
    let fixture =
        Fixture::with_input("[4]f32", "entry main (xs: []f32) = map (\\x -> loop x for _i < 9 do f32.sin x) xs");
    let summary = Summary::of(&fixture.db, &fixture.workbench, &fixture.entry("main"));
    assert!(summary.findings.is_empty() && summary.all_clear.is_some());
}

#[test]
fn opaque_at_the_call_gets_a_product_tiled() {
    let source = "def product [n] (a: [n][n]f32) (b: [n][n]f32) =
  map (\\r -> map (\\c -> f32.sum (map2 (*) r c)) (transpose b)) a
entry main [n] (a: [n][n]f32) (b: [n][n]f32) =
  product a b |> map f32.maximum";
    let mut fixture = Fixture::with_input("[1024][1024]f32 [1024][1024]f32", source);
    expect![[r#"
        main.fut:4 `product a b` is not tiled: a predicted 100% of the run.
          Each element reads a whole row and column from global memory, because `map f32.maximum` (line 4) is fused into it.
          Try: keep the product apart with `opaque`. There is a fix: Keep the product apart with `opaque`.
    "#]].assert_eq(&fixture.said());
    assert_eq!(fixture.settle(), "  opaque (product a b) |> map f32.maximum");
    let kernels = &fixture.entry("main").kernels(&fixture.db, &Default::default()).unwrap().program.kernels;
    assert!(kernels.values().any(|kernel| kernel.name.contains("dot") && kernel.name.ends_with(".tiled")));
}

#[test]
fn a_copy_of_a_loops_parameter_moves_before_the_loop_unless_the_old_value_is_needed() {
    let source = |start, rest| {
        format!(
            "entry main (xs: []f32) =\n  loop {start} for i < 300 do\n    let ys = copy xs\n    let ys[i] = 1 in {rest}"
        )
    };
    for (start, hoisted) in [("xs", "xs = copy xs"), ("xs = map (+ 1) xs", "xs = copy (map (+ 1) xs)")] {
        let mut fixture = Fixture::with_input("[9000000]f32", &source(start, "ys"));
        assert_eq!(fixture.settle(), format!("  loop {hoisted} for i < 300 do\n    let ys = xs"));
    }
    let needed = Fixture::with_input("[9000000]f32", &source("xs", "ys with [0] = xs[i]")).found();
    assert!(matches!(&needed[..], [Finding { kind: Kind::Copy, fix: None, .. }, ..]), "{needed:#?}");
}

#[test]
fn a_call_of_a_library_is_not_named_as_its_own_loop() {
    let fixture = Fixture::new(
        "import \"lib/marks\"\n-- ==\n-- random input { [9000000]f32 }\nentry main (xs: []f32) = mark xs\n\
         -- file: lib/marks.fut\ndef mark (xs: []f32) = loop xs for i < 300 do copy xs with [i] = 1",
    );
    assert!(fixture.said().contains("in every trip of a loop inside it"), "{}", fixture.said());
}

#[test]
fn a_suffix_takes_a_defaulted_literal_out_of_f64_unless_a_caller_needs_that() {
    let source = "def escapes (n: i32) = (loop x = 0.5 for _i < n do 3.9 * x * (1 - x)) > 0.5
entry main (ns: []i32) = map escapes ns";
    let mut fixture = Fixture::with_input("[900000]i32", source);
    expect![[r#"
        main.fut:1 `escapes` computes in `f64` by default: not measured yet.
          Nothing gives `0.5` a type, so it and all that is computed with it are `f64`. Most GPUs compute those at least twice as slowly as `f32`.
          Try: write the type that you mean, as a suffix. There is a fix: Compute in `f32`.
    "#]]
    .assert_eq(&fixture.said());
    fixture.settle();
    let code = crate::ir_text(&fixture.db, &[fixture.entry("main")], Default::default()).text;
    assert!(code.contains("f32") && !code.contains("f64"), "{code}");

    let meant = "def grow x = x * 2.5 + 1\nentry main (xs: []f64) = map grow xs";
    assert_eq!(Fixture::with_input("[900000]f64", meant).said(), "");
}

#[test]
fn a_map_is_stored_in_vain_only_if_one_kernel_reads_it() {
    let source =
        "entry main (xs: []f32) =\n  let ys = map (\\x -> x * x + 1 / (x + 2)) xs\n  in map2 (+) ys (reverse ys)";
    expect![[r#"
        main.fut:2 `ys` is stored only to be read back: a predicted 30% of the run.
          One kernel writes its 34.3 MiB, and only `map2 (+) ys (reverse ys)` (line 3) reads them. They do not fuse: the second reads `ys` at another index.
          Try: compute each element where `map2 (+) ys (reverse ys)` needs it, with a function in place of the array.
    "#]].assert_eq(&Fixture::with_input("[9000000]f32", source).said());
    let also_returned = source.replace("in map2 (+) ys (reverse ys)", "in (ys, map2 (+) ys (reverse ys))");
    assert_eq!(Fixture::with_input("[9000000]f32", &also_returned).said(), "");
}
