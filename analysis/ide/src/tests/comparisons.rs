use super::{Fixture, at};
use crate::{Baseline, Database, Effect, Subject, Variant, VersionChoice};

/// What a GPU would lose by each attribute, on an input of this shape.
fn losses(shape: &str) -> Vec<Option<String>> {
    let source = format!(
        "-- ==\n-- random input {{ {shape}f32 }}\nentry main (rows: [][]f32) = map (\\row -> scan (+) 0 row) rows"
    );
    let fixture = Fixture::new(&at(&source, "map"));
    let subject = Subject::at(&fixture.db, fixture.file, fixture.offset).unwrap();
    let choice = VersionChoice::at(&fixture.db, &fixture.workbench, &subject).unwrap();
    let mut scratch = Database::new(fixture.db.disk.clone());
    choice.variants(&fixture.db, false).iter().map(|it| choice.baseline.lost_parallelism(&mut scratch, it)).collect()
}

#[test]
fn a_thread_for_each_row_starves_a_gpu_only_if_the_rows_are_few() {
    let few = losses("[100][500]");
    assert_eq!(few[..3], [Some("a GPU would run a loop in only 100 threads".to_owned()), None, None]);
    let many = losses("[1000000][4]");
    assert_eq!(many[..3], [None, None, None]);
    assert!(few[3].is_some() && many[3].is_some());
}

#[test]
fn a_param_is_tried_around_its_default_and_only_if_it_is_used() {
    let fixture = Fixture::new(
        "def unused = #[param(other)] 5i64\nentry main (n: i64) = iota (n / (#[param(step)] 2i64) + (#[param(step)] 2))",
    );
    let (db, entry) = (&fixture.db, fixture.entry("main"));
    let variants = Variant::suggested(db, &fixture.workbench, &entry);
    assert_eq!(Vec::from_iter(variants.iter().map(|it| &it.label)), ["`step = 1`", "`step = 4`", "`step = 8`"]);
    let texts = variants[2].texts(&Baseline::new(db, &fixture.workbench, &entry));
    assert!(texts[0].1.ends_with("(#[param(step)] 8i64) + (#[param(step)] 8))"), "{texts:?}");
}

#[test]
fn a_gain_that_does_not_repeat_is_noise() {
    assert_eq!(Effect::Faster(2.0).and_again(Effect::Faster(1.5)), Effect::Faster(1.5));
    assert_eq!(Effect::Faster(2.0).and_again(Effect::WithinNoise), Effect::WithinNoise);
    assert_eq!(Effect::Faster(2.0).and_again(Effect::Slower(2.0)), Effect::WithinNoise);
}
