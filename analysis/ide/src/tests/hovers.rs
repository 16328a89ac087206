use expect_test::{Expect, expect};
use itertools::Itertools;

use super::{Fixture, ROWS, TABLES, at};
use crate::{Input, Subject, Topic, Wanted, hover, notes};

impl Fixture {
    pub(crate) fn hover(&self) -> String {
        let hover = hover(&self.db, &self.workbench, self.file, self.offset);
        hover.iter().flat_map(|hover| &hover.sections).map(|section| &section.markdown).join("\n---\n")
    }

    pub(super) fn notes(&self, topic: Topic) -> String {
        let subject = Subject::at(&self.db, self.file, self.offset).expect("the cursor is on something");
        let notes = notes(&self.db, &self.workbench, &self.entry("main"), self.file, Wanted::About(&subject));
        let on_topic = notes.iter().filter(|note| note.topic == topic);
        on_topic.flat_map(|note| note.paragraph.lines(110)).map(|line| line + "\n").collect()
    }
}

fn check(source: &str, topic: Topic, expected: Expect) {
    expected.assert_eq(&Fixture::new(source).notes(topic));
}

#[test]
fn a_name_shows_its_type() {
    let hover = Fixture::new("def f [n] (xs: [n]i32) = let ys = map (> 0) xs in y$0s").hover();
    assert!(hover.contains("ys: [n]bool"), "{hover}");
}

#[test]
fn scalar_code_is_no_subject_for_the_passes() {
    for text in ["x + 1", "+ 1", "sqrt", "1)"] {
        let fixture = Fixture::new(&at("entry main (xs: []f32) = map (\\x -> f32.sqrt (x + 1)) xs", text));
        assert!(Subject::at(&fixture.db, fixture.file, fixture.offset).is_none(), "{text}");
    }
}

#[test]
fn an_expansion_gives_its_formula_and_its_numbers() {
    check(
        &at(TABLES, "replicate"),
        Topic::Expansion,
        expect![[r#"
        `t : [m]f32`, one per thread: expanded before kernel `main.map#1`
          per thread   4·m bytes                 2.0 KiB   m = 500
          threads      T = blocks × block size   4096      16 × 256 on a typical GPU
          total        4·m·T bytes               7.8 MiB   512× the input
          layout       t[i] is at thread + T·i             interleaved, so coalesced
    "#]],
    );
}

#[test]
fn the_numbers_follow_the_selected_input() {
    let mut fixture = Fixture::new(&at(TABLES, "replicate"));
    fixture.workbench.bench_mut(&fixture.entry("main")).setup.input = Some(Input::Arguments("8 [256]f32".into()));
    assert!(fixture.hover().contains("8.0 KiB"), "{}", fixture.hover());
}

#[test]
fn the_numbers_come_from_a_data_file_too() {
    let source = at(TABLES, "replicate").replace("random input { 500i64 [4000]f32 }", "input @ small.in");
    let hover = Fixture::new(&(source + "-- file: small.in\n7i64 [1f32, 2f32]")).hover();
    assert!(hover.contains("m = 7"), "{hover}");
}

#[test]
fn without_an_input_there_are_only_formulas() {
    check(
        &at(TABLES, "replicate").replace("-- ==", "--"),
        Topic::Expansion,
        expect![[r#"
        `t : [m]f32`, one per thread: expanded before kernel `main.map#1`
          per thread   4·m bytes
          threads      T = blocks × block size
          total        4·m·T bytes
          layout       t[i] is at thread + T·i   interleaved, so coalesced
    "#]],
    );
}

#[test]
fn a_size_that_varies_is_padded() {
    let source = "def table (m: i64) = loop t = $0replicate m 1i64 for i < m - 1 do t with [i + 1] = 2 * t[i]
                  entry main (ms: []i64) = #[sequential_inner] map (\\m -> (table m)[m / 2]) ms";
    check(
        source,
        Topic::Expansion,
        expect![[r#"
            `t : [m]i64`, one per thread: expanded before kernel `main.map#2`
              per thread   8·m bytes                  which varies
              padded to    8·⟨largest size⟩ bytes     found first, by main.reduce#1
              threads      T = blocks × block size
              total        8·⟨largest size⟩·T bytes   known after a run
              layout       t[i] is at thread + T·i    interleaved, so coalesced
        "#]],
    );
}

#[test]
fn a_helper_in_an_imported_file_is_described_for_each_caller() {
    let hover = Fixture::new(
        "import \"helper\"
entry first (xs: []f32) = squares xs
entry second (xs: []f32) = f32.sum (squares xs)
entry unrelated (x: f32) = x
-- file: helper.fut
def squares (xs: []f32) = $0map (\\x -> x * x) xs",
    )
    .hover();
    let wanted = ["**In `first`, on the GPU**", "first.map#1", "**In `second`, on the GPU**", "second.reduce#1"];
    assert!(wanted.iter().all(|text| hover.contains(text)) && !hover.contains("unrelated"), "{hover}");
}

const SHIFTED: &str = "entry main [n] (xs: [n]f32) =
  let squares = map (\\x -> x * x) xs
  let sums = scan (+) 0 squares
  let top = f32.maximum sums
  in tabulate n (\\i -> sums[n - 1 - i] / top)";

#[test]
fn a_fused_operation_names_its_partner() {
    check(
        &at(SHIFTED, "map"),
        Topic::Fusion,
        expect![[r#"
            Fuses into `scan (+) 0 squares` (line 3): each element of `squares` is used as it is made.
            `f32.maximum sums` (line 4) does not fuse with this: it would need a kernel that combines values in two ways.
            `tabulate n (\i -> sums[n - 1 - i] / top)` (line 5) does not fuse with this: it reads `sums` at another index,
            in `sums[n - 1 - i]` (line 5).
        "#]],
    );
}

#[test]
fn a_blocked_fusion_names_each_expression_in_the_way() {
    check(
        &at(SHIFTED, "tabulate"),
        Topic::Fusion,
        expect![[r#"
            Does not fuse with the fused group around `scan (+) 0 squares` (line 3): it reads `sums` at another index, in
            `sums[n - 1 - i]` (line 5).
            Does not fuse with `f32.maximum sums` (line 4): it needs `top` finished, in `sums[n - 1 - i] / top` (line 5).
        "#]],
    );
}

#[test]
fn an_array_that_is_fused_away_says_so() {
    check(
        &at(SHIFTED, "squares"),
        Topic::Memory,
        expect![[r#"
        `squares` is fused away into `scan (+) 0 squares` (line 3), and is never stored.
    "#]],
    );
}

#[test]
fn a_scan_names_its_algorithm() {
    check(
        &at(SHIFTED, "scan"),
        Topic::Kernels,
        expect![[r#"
        Becomes 1 kernel:
          main.scan#1   n elements
        Algorithm of `main.scan#1`: single-pass scan, because its operator works on scalars.
    "#]],
    );
}

#[test]
fn a_step_of_a_pipeline_is_an_operation() {
    check(
        "entry main (xs: []f32) = xs |> map f32.sqrt |> f32.$0sum",
        Topic::Kernels,
        expect![[r#"
            Becomes 1 kernel:
              main.reduce#1   length(xs) elements
            Algorithm of `main.reduce#1`: reduction by teams of threads, in any order, because its operator commutes.
        "#]],
    );
}

#[test]
fn a_view_shows_its_block_and_lmad() {
    let source = "entry main [m] [n] (a: [m][n]i32) =
                    let $0columns = transpose a
                    in (columns, opaque (map i32.sum columns))";
    check(
        source,
        Topic::Memory,
        expect![[r#"
            `columns : [n][m]i32` is a view of `a` in device memory
              block   a_mem: an argument
              LMAD    {n: 1, m: n}
            `columns : [n][m]i32` is a copy of another array in device memory
              block   columns_mem: 4·m·n bytes
              LMAD    {n: m, m: 1}
            Copies `columns`, because a function's results are row-major and start their block.
        "#]],
    );
}

#[test]
fn an_index_shows_its_stride() {
    check(
        "entry main (k: i64) (xs: []f32) = tabulate 100 (\\i -> $0xs[k * i])",
        Topic::Access,
        expect![[r#"
        `main.map#1` reads `xs` with a stride of `k` between threads, which is not coalesced.
    "#]],
    );
}

#[test]
fn a_nest_lists_its_versions_and_the_one_that_the_input_takes() {
    let mut fixture = Fixture::new(&at(ROWS, "map"));
    fixture.workbench.bench_mut(&fixture.entry("main")).setup.input = Some(Input::Case(1));
    expect![[r#"
        The selected input takes the block version.
        Versions: outer if `m` ≥ `main.outer_threshold#1` (32768); else block if `n` ≥ `main.block_threshold#1` (32)
        and a block of `n` threads fits; else flat.
    "#]]
    .assert_eq(&fixture.notes(Topic::Versions));
}

#[test]
fn an_irregular_reduction_names_its_sizes() {
    check(
        "entry main [w] (ns: [w]i64) = map (\\n -> $0reduce (*) 1 (1...n)) ns",
        Topic::Flattening,
        expect![[r#"
            Becomes a scan over all segments, laid end to end, which starts afresh in each. Segments: `w`. Irregular: the
            sizes are `n`, the offsets are their running sum, and each element looks up its segment.
            The segments are first reduced in pieces, so that scan takes one value for each piece.
        "#]],
    );
}

#[test]
fn no_position_in_a_program_is_a_problem() {
    for source in [TABLES, ROWS, SHIFTED, "entry main (xs: []i32) = map (\\x -> x + ) -- å\ndef (é"] {
        let mut fixture = Fixture::new(source);
        let hovers = source.char_indices().filter(|&(offset, _)| {
            fixture.offset = (offset as u32).into();
            !fixture.hover().is_empty()
        });
        assert!(hovers.count() > 0);
    }
}
