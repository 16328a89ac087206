use expect_test::expect;
use itertools::Itertools;
use lens_ir::Value;
use lens_passes::Stage;

use super::{Fixture, ROWS, at};
use crate::{Database, Input, Subject, VersionChoice, program_diagnostics};

impl Fixture {
    fn choice(&self) -> Option<VersionChoice> {
        VersionChoice::at(&self.db, &self.workbench, &Subject::at(&self.db, self.file, self.offset)?)
    }

    /// Of `main` on its first case, after all the passes.
    fn results(&self) -> Vec<Value> {
        let entry = self.entry("main");
        let program = &entry.code(&self.db, Stage::Expand).unwrap().compiled.program;
        let arguments =
            Input::Case(0).case(&self.db, &entry).unwrap().arguments.arguments(&*self.db.disk, &program.signature);
        lens_ir::interpret(program, &arguments.unwrap(), &Default::default()).unwrap()
    }
}

/// The last line of the program after the first variant's edits.
fn attributed(source: &str) -> String {
    let choice = Fixture::new(source).choice().expect("the cursor is on a parallel operation");
    choice.texts(&choice.attributions[0].edits)[0].1.lines().last().unwrap().to_owned()
}

#[test]
fn a_title_says_what_the_attribute_changes() {
    let mut fixture = Fixture::new(&at(ROWS, "map"));
    fixture.workbench.bench_mut(&fixture.entry("main")).setup.input = Some(Input::Case(1));
    let titles = fixture.choice().unwrap().titles(&mut Database::new(fixture.db.disk.clone()));
    expect![[r#"
        Run each iteration in one thread: #[sequential_inner] (GPU: 1 kernel → 3, 25.0 KiB → 75.0 KiB)
        Keep in shared memory: #[incremental_flattening(only_intra)] (GPU: 1 kernel → 1, 25.0 KiB → 25.0 KiB)
        Flatten fully: #[incremental_flattening(only_inner)] (GPU: 1 kernel → 2, 25.0 KiB → 25.4 KiB)
        Run sequentially: #[sequential] (GPU: 1 kernel → 0, 25.0 KiB → 25.0 KiB)"#]]
    .assert_eq(&titles.iter().flatten().join("\n"));
}

#[test]
fn a_title_follows_the_users_parameters_as_it_does_a_tuning_file() {
    let titles = |fixture: &Fixture| fixture.choice().unwrap().titles(&mut Database::new(fixture.db.disk.clone()));
    let source = at(ROWS, "map");
    let tuned = Fixture::new(&format!("{source}-- file: main.fut.tuning\nmain.outer_threshold#1=1\n"));
    let mut fixture = Fixture::new(&source);
    assert_ne!(titles(&fixture), titles(&tuned));
    fixture.workbench.params = vec![("main.outer_threshold#1".to_owned(), 1)];
    assert_eq!(titles(&fixture), titles(&tuned));
}

#[test]
fn attributes_that_do_the_same_are_offered_once() {
    let fixture = Fixture::new("entry main (xs: []f32) = f32.sum ($0map f32.sqrt xs)");
    let titles = fixture.choice().unwrap().titles(&mut Database::new(fixture.db.disk.clone()));
    let offered = titles.iter().flatten().join("\n");
    assert!(offered.contains("#[sequential]") && !offered.contains("flattening"), "{offered}");
}

#[test]
fn an_attribute_is_parenthesised_only_where_it_would_reach_too_far() {
    assert_eq!(
        attributed("entry main (a: []i32) = $0map (+ 1) a"),
        "entry main (a: []i32) = #[sequential_inner] map (+ 1) a"
    );
    assert!(attributed("entry main (a: []i32) = i32.$0sum a + 1").ends_with("= (#[sequential_inner] i32.sum a) + 1"));
    assert!(
        attributed("entry main (a: []i32) = copy ($0map (+ 1) a)").ends_with("copy (#[sequential_inner] map (+ 1) a)")
    );
}

#[test]
fn an_attribute_replaces_the_one_that_chose_before() {
    let source = "entry main (a: []i32) = #[incremental_flattening(only_intra)] $0map (+ 1) a";
    assert!(attributed(source).ends_with("= #[sequential_inner] map (+ 1) a"));
}

#[test]
fn sequential_code_has_no_versions() {
    assert!(Fixture::new("entry main (x: i32) = i32.$0abs x").choice().is_none());
}

#[test]
fn every_edit_compiles_and_keeps_the_results() {
    let pipeline = "-- ==\n-- input { [[1, 2], [3, 4]] }\n\
                    entry main (a: [][]i32) = a |> map (\\r -> i32.sum (scan (+) 0 r) * 2) |> map (+ 1) |> i32.product";
    let mut edits = 0;
    for source in [ROWS, pipeline] {
        let mut fixture = Fixture::new(source);
        let expected = fixture.results();
        for (offset, _) in source.char_indices().filter(|&(offset, _)| source[..offset].ends_with([' ', '(', '.'])) {
            fixture.offset = (offset as u32).into();
            let Some(choice) = fixture.choice() else { continue };
            for variant in &choice.attributions {
                let edited = &choice.texts(&variant.edits)[0].1;
                fixture.edit(source, edited);
                assert!(program_diagnostics(&fixture.db, fixture.root).is_empty(), "{edited}");
                assert_eq!(fixture.results(), expected, "{edited}");
                fixture.edit(edited, source);
                edits += 1;
            }
        }
    }
    assert!(edits >= 9 * 4, "only {edits} edits were offered");
}
