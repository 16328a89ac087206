use itertools::Itertools;

use super::*;
use crate::fixture::{self, Fixture};

const SOURCE: &str = "def scale (x: f32) = x * 2
                      entry main (xs: []f32) = map scale xs
                      entry total (xs: []f32) = f32.sum xs + 1";

/// How often each of the queries runs when `entry` is compiled again after the edit. The result must be a cold one's.
fn reruns<const N: usize>(source: &str, entry: &str, [from, to]: [&str; 2], queries: [&str; N]) -> [usize; N] {
    let mut db = Fixture::new(source);
    fixture::compile(&db, entry, Stage::Expand).unwrap();
    let edited = source.replace(from, to);
    assert_ne!(edited, source);
    db.write("main.fut", Some(&edited));
    db.executed();
    let cold = Fixture::new(&edited);
    let [incremental, cold] = [&db, &cold].map(|db| fixture::compile(db, entry, Stage::Expand).unwrap());
    assert!(incremental.program == cold.program && incremental.remarks == cold.remarks);
    let executed = db.executed();
    queries.map(|query| executed.iter().filter(|name| *name == query).count())
}

fn stages_rerun(entry: &str, from: &str, to: &str) -> [usize; 2] {
    reruns(SOURCE, entry, [from, to], ["fused", "expanded"])
}

#[test]
fn a_comment_edit_runs_no_pass() {
    assert_eq!(stages_rerun("main", "def scale", "-- Twice.\n\ndef scale"), [0, 0]);
}

#[test]
fn an_edit_runs_only_the_entry_points_that_it_reaches() {
    assert_eq!(stages_rerun("main", "x * 2", "x * 3"), [1, 1]);
    assert_eq!(stages_rerun("total", "x * 2", "x * 3"), [0, 0]);
    assert_eq!(stages_rerun("main", "+ 1", "+ 2"), [0, 0]);
}

#[test]
fn an_edit_that_changes_no_code_stops_before_flattening() {
    assert_eq!(stages_rerun("main", "x * 2", "x * 2.0"), [1, 0]);
}

#[test]
fn a_stage_runs_nothing_beyond_itself() {
    let db = Fixture::new(SOURCE);
    fixture::compile(&db, "main", Stage::Fuse).unwrap();
    assert!(!db.executed().iter().any(|name| name == "flattened_nest" || name == "expanded"));
}

/// Every nest has versions, and memory to expand. All are in one definition, so an edit renumbers the later ones' nodes.
fn nests(count: usize) -> String {
    let nest = |number| {
        format!("let rows = opaque (map (\\row -> scan (*) 1 (reverse (scan (+) 0 (map (+ {number}i64) row)))) rows)")
    };
    format!("entry main (rows: [][]i64) =\n{}\nin rows", (0..count).map(nest).join("\n"))
}

#[test]
fn an_edit_to_one_of_200_nests_flattens_and_expands_only_that_one() {
    let edit = ["(+ 100i64)", "(\\x -> if x > 3 then x / 5 else rows[0, 0])"];
    assert_eq!(reruns(&nests(200), "main", edit, ["flattened_nest", "expanded_nest"]), [1, 1]);
}

#[test]
fn an_edit_to_one_function_compiles_only_that_one() {
    let source = "#[noinline] def first (xs: []i64) = map (+ 1) xs
                  #[noinline] def second (xs: []i64) = scan (+) 0 xs
                  entry main (xs: []i64) = (first xs, second xs)";
    // Once up to fusion, and once from flattening on.
    assert_eq!(reruns(source, "main", ["(+ 1)", "(* 7)"], ["compiled_function", "flattened_nest"]), [2, 1]);
}

#[test]
fn a_stage_that_nobody_looks_at_any_more_is_evicted() {
    let source = (0..12).map(|number| format!("entry e{number} (xs: []i64) = map (+ {number}) xs\n")).join("");
    let mut db = Fixture::new(&source);
    (0..12).for_each(|number| _ = fixture::compile(&db, &format!("e{number}"), Stage::Memory).unwrap());
    db.write("main.fut", Some(&format!("{source}-- A new revision.")));
    let is_recomputed = |entry| {
        db.executed();
        fixture::compile(&db, entry, Stage::Memory).unwrap();
        db.executed().iter().any(|name| name == "viewed")
    };
    assert_eq!(["e11", "e0"].map(is_recomputed), [false, true]);
}

/// Gives how often the work polls its token.
fn polls(work: impl FnOnce(Cancel)) -> usize {
    let count = std::cell::Cell::new(0);
    work(Cancel(&|| count.update(|count| count + 1)));
    count.get()
}

#[test]
fn every_pass_polls_its_token_as_it_goes() {
    let steps = (0..640).map(|number| format!("let i = xs[i] ^ {number}")).join("\n");
    let source = format!(
        "entry main (xs: []i64) (i: i64) = {steps} in map (\\i -> {steps} in scan (+) 0 (map (+ i) xs)) xs[i:]"
    );
    let at = |stage| fixture::program(&source, stage);
    let (fused, flattened, placed) = (at(Stage::Fuse), at(Stage::Flatten), at(Stage::Memory));
    let entry = |program: &Program| program.functions[program.entry].clone();
    let (id, conventions) = (flattened.entry, crate::memory::conventions(&flattened.functions, Cancel::NEVER));
    let counts = [
        polls(|cancel| {
            _ = crate::simplify::simplify(&entry(&fused), true, &Workspace::new(fused.tables.clone(), cancel))
        }),
        polls(|cancel| _ = crate::fuse::fuse(entry(&fused), true, &Workspace::new(fused.tables.clone(), cancel))),
        polls(|cancel| _ = crate::fixture::flatten(&fused, Target::Gpu, cancel)),
        polls(|cancel| _ = crate::layout::choose_layouts(id, &mut entry(&flattened), &conventions[id], cancel)),
        polls(|cancel| {
            _ = crate::memory::add_memory(id, &mut entry(&flattened), &conventions[id], &conventions, cancel)
        }),
        polls(|cancel| _ = crate::memory::simplify_memory(id, &mut entry(&placed), cancel)),
        polls(|cancel| _ = crate::fixture::expand(&mut at(Stage::Simplify), cancel)),
        polls(|cancel| _ = lens_ir::print(&placed, cancel)),
    ];
    assert!(counts.iter().all(|&count| count >= 10), "{counts:?}");
}
