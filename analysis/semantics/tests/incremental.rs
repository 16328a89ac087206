//! Which queries an edit runs again.

use itertools::Itertools;
use lens_semantics::{concrete_body, entry_points};

use lens_semantics::Fixture;

const PROGRAM: &str = "\
import \"lib\"
module scaled (R: real) = { def by (k: R.t) = map (R.* k) }
module m = scaled f32
def double (xs: []f32) = m.by 2 xs
def norm (xs: []f32) = f32.sqrt (dot xs xs)
entry main xs = norm (double xs)
-- file: lib.fut
def dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)
def unused = true
";

/// Checks the program, and returns how many bodies that took.
fn bodies_checked(db: &Fixture) -> usize {
    db.diagnostics();
    db.executed().iter().filter(|query| *query == "check").count()
}

/// Replaces text in a file of a program that has been checked.
fn edited(path: &str, old: &str, new: &str) -> Fixture {
    let mut db = Fixture::new(PROGRAM);
    assert!(db.diagnostics().is_empty());
    db.executed();
    let text = db.file(path).text(&db).unwrap().to_owned();
    assert!(text.contains(old));
    db.write(path, Some(&text.replace(old, new)));
    db
}

#[test]
fn a_comment_runs_only_the_queries_that_cut_up_the_file() {
    let db = edited("main.fut", "def norm", "-- The length.\n\ndef norm");
    db.diagnostics();
    assert_eq!(db.executed().into_iter().unique().sorted().collect_vec(), ["item_body"]);
}

#[test]
fn an_edit_that_keeps_the_signature_rechecks_one_body() {
    assert_eq!(bodies_checked(&edited("main.fut", "m.by 2 xs", "m.by 3 (m.by 1 xs)")), 1);
    assert_eq!(bodies_checked(&edited("main.fut", "(R.* k)", "(k R.*)")), 1);
    assert_eq!(bodies_checked(&edited("lib.fut", "(*) xs ys", "(*) ys xs")), 1);
}

#[test]
fn a_new_signature_rechecks_its_users_and_stops_there() {
    assert_eq!(bodies_checked(&edited("lib.fut", "[n] (xs: [n]f32) (ys: [n]f32)", "[k] (xs: [k]f32) (ys: [k]f32)")), 2);
}

#[test]
fn a_new_declaration_rechecks_only_the_bodies_where_it_shadows_a_name() {
    assert_eq!(bodies_checked(&edited("main.fut", "module m", "def other = true\nmodule m")), 1);
    assert_eq!(bodies_checked(&edited("main.fut", "def norm", "def dot (_: []f32) (_: []f32) = 0f32\ndef norm")), 2);
}

#[test]
fn an_import_notices_its_file_coming_and_going() {
    let mut db = Fixture::new("import \"lib\"\ndef x : bool = y");
    let codes = |db: &Fixture| db.diagnostics().iter().map(|found| found.code).collect_vec();
    assert_eq!(codes(&db), ["missing-import"]);
    db.write("lib.fut", Some("def y = 1u8"));
    assert_eq!(codes(&db), ["type-mismatch"]);
    db.write("lib.fut", Some("import \"main\"\ndef y = true"));
    assert_eq!(codes(&db), ["import-cycle"; 2]);
    db.write("lib.fut", Some("def y = true"));
    assert_eq!(codes(&db), [""; 0]);
    db.write("lib.fut", None);
    assert_eq!(codes(&db), ["missing-import"]);
}

#[test]
fn compiling_checks_only_what_is_named() {
    let db = Fixture::new("import \"lib\"\nentry main = used\n-- file: lib.fut\ndef used = true\ndef unused = iota 3");
    concrete_body(&db, entry_points(&db, db.main())[0].1);
    assert_eq!(db.executed().iter().filter(|query| *query == "check").count(), 2);
}

#[test]
fn only_the_declarations_of_the_prelude_that_are_named_are_parsed() {
    let db = Fixture::new("def f (x: i32) = x + 1 |> id");
    assert!(db.diagnostics().is_empty());
    assert_eq!(db.executed().iter().filter(|query| *query == "item_tree").count(), 3);
}

#[test]
fn ten_times_the_definitions_run_at_most_ten_times_the_queries() {
    let queries = |count: usize| {
        let definitions = (1..count).map(|at| format!("def g{at} (xs: []f32) = map (f32.max 0) (g{} xs)\n", at - 1));
        let db = Fixture::new(&format!("def g0 (xs: []f32) = xs\n{}", definitions.collect::<String>()));
        assert!(db.diagnostics().is_empty());
        db.executed().len()
    };
    assert!(queries(500) <= 10 * queries(50));
}
