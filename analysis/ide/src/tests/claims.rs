//! What a sentence claims is checked against the code or the numbers that it is about.

use itertools::Itertools;
use lens_passes::Stage;

use super::{Fixture, at};
use crate::inventory::Inventory;
use crate::scenario::Scenario;
use crate::{Target, Topic, Wanted, notes};

impl Fixture {
    /// Of each allocation that the selected input reaches.
    fn allocated_bytes(&self) -> Vec<u64> {
        let entry = self.workbench.explained(&self.entry("main"));
        let program = &entry.code(&self.db, Stage::Expand).unwrap().compiled.program;
        let scenario = Scenario::selected(&self.db, &self.workbench, &entry, program);
        let inventory = Inventory::new(&self.db, program, entry.target(), &scenario, None);
        let reached = inventory.allocations.iter().filter(|step| !step.path.is_avoided());
        reached.map(|step| scenario.allocated_bytes([(step.function, step.stm)]).unwrap()).collect()
    }

    /// With the line of each, counted from 1.
    pub(super) fn overview(&self) -> Vec<(u32, String)> {
        let entry = self.workbench.explained(&self.entry("main"));
        let notes = notes(&self.db, &self.workbench, &entry, self.root, Wanted::Overview);
        let line = |span| crate::place::line_number(&self.db, span) + 1;
        notes.iter().map(|note| (line(note.span), note.paragraph.lines(usize::MAX).join("\n"))).collect()
    }
}

#[test]
fn a_fused_array_is_said_to_be_stored_exactly_if_there_is_a_block_for_it() {
    let table = "map (\\u -> map (\\v -> u * v) vs) us";
    let uses = [
        "map f32.sum table",
        "(map f32.sum table, map f32.maximum table)",
        "(map f32.sum table, map f32.sum (transpose table))",
        "(map f32.sum table, table)",
        "map (\\row -> let top = f32.maximum row in f32.sum (map (/ top) row)) table",
    ];
    let mut verdicts = Vec::new();
    for (used, target) in uses.into_iter().cartesian_product([Target::Gpu, Target::Cpu]) {
        let mut fixture = Fixture::new(&format!(
            "-- ==\n-- random input {{ [10]f32 [70000]f32 }}\nentry main (us: []f32) (vs: []f32) =\nlet table = {table}\nin {used}"
        ));
        fixture.workbench.target = Some(target);
        let is_stored = fixture.allocated_bytes().iter().any(|&bytes| bytes >= 4 * 10 * 70000);
        let fusions =
            fixture.overview().into_iter().filter(|(line, text)| *line == 4 && text.starts_with("Fuses into"));
        for (_, text) in fusions {
            assert_eq!(text.contains("still stored"), is_stored, "{used} on {target}: {text}");
            verdicts.push(is_stored);
        }
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}

#[test]
fn a_dot_products_terms_are_not_stored_with_its_sums() {
    let source = "entry main [n] (a: [][n]f32) (v: [n]f32) = map (\\r -> f32.sum (map2 (*) r v)) a";
    let fusion = Fixture::new(&at(source, "map2")).notes(Topic::Fusion);
    assert!(fusion.starts_with("Fuses into") && !fusion.contains("stored"), "{fusion}");
}

#[test]
fn prefixes_that_a_scatter_takes_are_not_stored_with_its_destination() {
    let fixture = Fixture::new(
        "-- ==\n-- random input { [8]i64 [1000]i64 }
         entry main (d: *[]i64) (xs: []i64) = scatter d (scan (+) 0 xs) xs",
    );
    let fusion = fixture.overview().into_iter().find(|(_, text)| text.starts_with("Fuses into")).unwrap().1;
    assert!(!fusion.contains("stored") && fixture.allocated_bytes().iter().all(|&bytes| bytes < 8000), "{fusion}");
}

#[test]
fn a_kernel_is_told_of_at_the_operation_that_decides_its_kind() {
    let fixture = Fixture::new(
        "entry main [n] (k: i64) (old: [n]i64) (xs: [n]i64) =
           let new = map (% k) xs
           let counts = hist (+) 0 k new (replicate n 1i32)
           let moved = map2 (\\a b -> i32.bool (a != b)) old new
           in (counts, i32.sum moved)",
    );
    let overview = fixture.overview();
    let lines = |words: &str| overview.iter().filter(|it| it.1.contains(words)).map(|it| it.0).dedup().collect_vec();
    assert_eq!((lines("main.hist#1"), lines("main.reduce#2")), (vec![3], vec![5]));
    let (line, blocked) = overview.iter().find(|(_, text)| text.starts_with("Does not fuse")).unwrap();
    assert!(*line == 5 && blocked.contains("(line 3)") && !blocked.contains("(line 5)"), "{blocked}");
}

#[test]
fn an_operator_is_said_to_commute_if_it_is_built_in_ones_that_do() {
    let cases = [
        ("(xs: []i64) = reduce (+) 0 xs", true),
        ("(xs: []f32) = reduce (\\a b -> f32.max b a) 0 xs", true),
        ("[m] (xs: [][m]f32) = reduce (map2 (+)) (replicate m 0) xs", true),
        ("(xs: []bool) = reduce (&&) true xs", true),
        ("(xs: []i32) = reduce (\\(a, b) (c, d) -> (a + c, b ^ d)) (0, 0) (zip xs xs)", true),
        ("(xs: []i32) = reduce (\\a b -> if b == 0 then a else b) 0 xs", false),
        ("(xs: []i32) = reduce (\\(a, b) (c, d) -> (a * c, b * c + d)) (1, 0) (zip xs xs)", false),
    ];
    for (source, commutes) in cases {
        let fixture = Fixture::new(&format!("entry main {source}"));
        let kernels = |fixture: &Fixture| {
            let generated = fixture.entry("main").kernels(&fixture.db, &Default::default()).unwrap();
            generated.program.kernels.values().map(|kernel| kernel.code.clone()).collect_vec()
        };
        let promised = Fixture::new(&format!("entry main {}", source.replace("reduce", "reduce_comm")));
        let is_as_if_promised = kernels(&fixture) == kernels(&promised);
        let is_said = fixture.overview().iter().any(|(_, text)| text.contains("its operator commutes"));
        assert_eq!((is_as_if_promised, is_said), (commutes, commutes), "{source}");
    }
}

#[test]
fn a_guard_shows_the_threshold_that_decides() {
    let source = "-- ==\n-- random input { [5][2]i32 }
        entry main (rows: [][]i32) = map (\\r -> i32.sum (reverse (scan (+) 0 r))) rows\n";
    for threshold in [5, 6] {
        let fixture = Fixture::new(&format!("{source}-- file: main.fut.tuning\nmain.outer_threshold#1={threshold}\n"));
        let text = fixture.overview().into_iter().map(|(_, text)| text).join("\n");
        assert!(text.contains(&format!("`length(rows)` ≥ `main.outer_threshold#1` ({threshold})")), "{text}");
        assert_eq!(text.contains("takes the outer version"), 5 >= threshold, "{text}");
    }
}

#[test]
fn a_copy_in_a_version_that_is_not_taken_is_no_hint() {
    for (rows, is_copied) in [(2, false), (40000, true)] {
        let fixture = Fixture::new(&format!(
            "-- ==\n-- random input {{ [{rows}][3]f32 }}
             entry main (xss: [][]f32) = map (\\xs -> let s = f32.sum xs in scan (+) 0 (map (/ s) xs)) xss"
        ));
        let overview = fixture.overview();
        assert_eq!(overview.iter().any(|(_, text)| text.starts_with("Copies")), is_copied, "{overview:?}");
        let copies = overview.iter().flat_map(|(_, text)| text.lines()).filter(|row| row.contains("  main.copy#"));
        assert_eq!(copies.filter(|row| !row.contains("not taken")).count() > 0, is_copied);
    }
}

#[test]
fn a_stride_that_is_1_for_the_input_is_not_called_uncoalesced() {
    for (columns, is_strided) in [(1, false), (7, true)] {
        let fixture = Fixture::new(&format!(
            "-- ==\n-- random input {{ [100][{columns}]f32 }}\nentry main (xss: [][]f32) = map (\\xs -> xs[0] + 1) xss"
        ));
        let overview = fixture.overview();
        assert_eq!(overview.iter().any(|(_, text)| text.contains("not coalesced")), is_strided, "{overview:?}");
    }
}
