use std::fmt::Write;

use expect_test::expect;
use itertools::Itertools;

use super::{Fixture, ROWS, TABLES};
use crate::explorer::graph::{Kind, Node};
use crate::{Exploration, ForeignStage, Stage, StageText, Target, earlier_stage, explore};

const RELAXATION: &str = "\
-- ==
-- random input { 9i64 [1000]f32 }
import \"b\"
entry main [n] (steps: i64) (start: [n]f32) =
  let weights = map f32.abs start
  in loop xs = start for _ < steps do smooth (map2 (*) weights (scan (+) 0 xs))
-- file: b.fut
def smooth [n] (ys: [n]f32) = let smoothed = tabulate n (\\i -> ys[i] + ys[n - 1 - i]) in smoothed
";

fn page(source: &str, foreign: Option<&ForeignStage>) -> Exploration {
    let fixture = Fixture::new(source);
    explore(&fixture.db, &fixture.workbench, &fixture.entry("main"), &Stage::all().collect_vec(), foreign)
}

fn stage<'a>(page: &'a Exploration, name: &str) -> &'a StageText {
    page.stages.iter().find(|stage| stage.name == name).expect("the page has this stage")
}

/// For each expression that the first line with the text comes from, its first line and those of the calls that led to it.
fn sources(page: &Exploration, name: &str, text: &str) -> Vec<String> {
    let StageText { text: listing, lines, provenance, .. } = stage(page, name);
    let quote = |link: usize| {
        let stretch = &provenance.links[link];
        let line = page.files[stretch.file].text.lines().nth(stretch.start[0]).unwrap().encode_utf16().collect_vec();
        let end = if stretch.end[0] == stretch.start[0] { stretch.end[1] } else { line.len() };
        String::from_utf16_lossy(&line[stretch.start[1]..end])
    };
    let chain = |&trace: &usize| {
        let outwards = std::iter::successors(Some(trace), |&trace| provenance.traces[trace].1);
        outwards.map(|trace| quote(provenance.traces[trace].0)).join(" in ")
    };
    let origin = lines[listing.lines().position(|line| line.contains(text)).expect("a line with that text")];
    origin.into_iter().flat_map(|origin| &provenance.origins[origin]).map(chain).collect()
}

/// Each with its depth.
fn nodes(graph: &[Node], depth: usize) -> Vec<(usize, &Node)> {
    graph.iter().flat_map(|node| std::iter::once((depth, node)).chain(nodes(&node.children, depth + 1))).collect()
}

fn outline(page: &Exploration) -> String {
    let mut text = String::new();
    for (depth, Node { label, state, detail, reads, writes, .. }) in nodes(&page.graph, 0) {
        let name = |&array: &usize| Some(page.arrays[array].name.as_str()).filter(|it| !it.is_empty()).unwrap_or("_");
        let arrays =
            |verb, all: &[usize]| (!all.is_empty()).then(|| format!("{verb} {}", all.iter().map(name).join(", ")));
        let facts =
            [Some(detail.clone()).filter(|it| !it.is_empty()), arrays("reads", reads), arrays("writes", writes)];
        let facts = facts.into_iter().flatten().map(|fact| format!("; {fact}"));
        writeln!(text, "{}{label} ({state:?}){}", "  ".repeat(depth), facts.format("")).unwrap();
    }
    text
}

#[test]
fn lines_link_into_imported_files_by_utf16_columns() {
    let page =
        page("import \"b\"\nentry main (x: i32) = f x\n-- file: b.fut\ndef f (x: i32) = let _ = \"𝛑\" in x * 3", None);
    assert_eq!(sources(&page, "fuse", "* 3i32"), ["x * 3 in f x"]);
}

#[test]
fn fused_code_comes_from_all_of_its_expressions() {
    let page = page("entry main (xs: []f32) = f32.sum (map f32.exp xs)", None);
    assert_eq!(sources(&page, "fuse", "= reduce"), ["f32.sum (map f32.exp xs)", "map f32.exp xs"]);
}

#[test]
fn the_graph_follows_arrays_round_a_loop() {
    expect![[r#"
        main (Predicted)
          arguments (Predicted); writes start
          loop (Predicted); steps = 9 trips
            main.scan#1 (Predicted); n = 1000 elements; reads start, smoothed; writes ys
            main.map#2 (Predicted); n = 1000 elements; reads ys; writes smoothed
          results (Predicted); reads smoothed
    "#]]
    .assert_eq(&outline(&page(RELAXATION, None)));
}

#[test]
fn the_graph_predicts_the_inputs_version() {
    expect![[r#"
        main (Predicted)
          arguments (Predicted); writes rows
          3 versions (Predicted)
            outer (Avoided); if m = 2 reaches main.outer_threshold#1 = 32 768
              main.copy#1 (Avoided); m × n = 4 elements; reads rows; writes rows, rearranged
              main.scan#1 (Avoided); m = 2 elements; reads rows, rearranged; writes _
              main.copy#2 (Avoided); m × n = 4 elements; reads _; writes _
            block (Avoided); if n = 2 reaches main.block_threshold#1 = 32, and max(n, 1) = 2 threads fit a block, and 0 bytes fit shared memory
              main.scan#2 (Avoided); m = 2 thread blocks; reads rows; writes _
            flat (Predicted); otherwise
              main.reduce#3 (Predicted); m × n = 4 elements; reads rows; writes total
              main.scan#4 (Predicted); m × n = 4 elements; reads rows, total; writes _
          results (Predicted); reads _, _, _
    "#]].assert_eq(&outline(&page(ROWS, None)));
}

#[test]
fn an_arm_that_the_elements_decide_is_not_said_to_be_taken() {
    let source =
        "-- ==\n-- input { [1, 2] }\nentry main (xs: []i32) = if xs[0] > 0 then scan (+) 0 xs else map (* 2) xs";
    let outline = outline(&page(source, None));
    assert!(outline.contains("then (Unknown)") && outline.contains("else (Unknown)"), "{outline}");
}

#[test]
fn each_stage_from_flattening_on_names_the_statement_of_each_kernel() {
    for source in [RELAXATION, ROWS, TABLES] {
        let page = page(source, None);
        let is_parallel = |node: &&Node| node.kind == Kind::Kernel && !node.label.contains("copy");
        for kernel in nodes(&page.graph, 0).into_iter().map(|(_, node)| node).filter(is_parallel) {
            for stage in ["flatten", "memory", "simplify", "expand"].map(|name| stage(&page, name)) {
                let (_, name) = stage.variables[kernel.variable.unwrap()].as_ref().unwrap();
                let line = stage.text.lines().find(|line| line.trim().starts_with(&format!("{name}: "))).unwrap();
                assert!(
                    line.contains(" threads") || line.contains(" blocks("),
                    "{} in {}: {line}",
                    kernel.label,
                    stage.name
                );
            }
        }
    }
}

#[test]
fn the_largest_block_holds_the_expanded_array_with_its_users_as_one_letter() {
    let page = page(TABLES, None);
    let array = &page.arrays[page.memory.blocks[0].arrays[0]];
    let layout = array.layout.as_ref().unwrap();
    expect![[r#"t : [m]f32 Some(["thread", "T"]) Name("thread") [[Name("m"), Name("T")]]"#]]
        .assert_eq(&format!("{} : {} {:?} {:?} {:?}", array.name, array.ty, layout.users, layout.offset, layout.dims));
}

#[test]
fn a_block_is_named_after_the_array_that_fills_it() {
    let source = "entry main (xs: []i32) = let half = map (+ 1) xs let whole = half ++ scan (+) 0 xs in whole";
    let page = page(source, None);
    let names = page.memory.blocks.iter().flat_map(|block| &block.arrays).map(|&it| &page.arrays[it].name).join(" ");
    assert!(names.contains("whole"), "{names}");
}

#[test]
fn another_compilers_locations_link_the_whole_statement_under_them() {
    let listing = r#"
  "main.fut:1:23-32->main.fut:1:23-28->/prelude/math.fut:9:1-2"
  #[unsafe]
  let {outer} =
    loop {
      let {unlocated} =
        first
      "main.fut:1:31-32"
      let {located} =
        second
      in {third}
    }
  "main.fut:99:1-2"
  let {next} =
"#;
    let foreign = ForeignStage { name: "other", listing: Ok(listing.to_owned()) };
    let page = page("entry main (x: i32) = x * 3 + x", Some(&foreign));
    for text in ["unsafe", "outer", "unlocated", "first", "third"] {
        assert_eq!(sources(&page, "other", text), ["x * 3 in x * 3 + x"], "{text}");
    }
    assert_eq!(sources(&page, "other", "second"), ["x"]);
    assert_eq!(sources(&page, "other", "next"), [""; 0]);
}

#[test]
fn an_earlier_stage_is_that_of_the_texts_given() {
    let before = page(RELAXATION, None);
    let texts = before.files.iter().map(|file| (file.path.clone(), file.text.clone())).collect();
    let now = Fixture::new("entry main = broken");
    let earlier = earlier_stage(&now.db, &texts, ("main", Target::Gpu), Stage::Kernels).unwrap();
    assert_eq!(&earlier, stage(&before, "kernels"));
}
