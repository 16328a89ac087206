//! Analyses of programs that are long, deep, or have many paths of calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use lens_passes::Stage;
use salsa::EventKind;

use super::Fixture;
use crate::{Database, Locator, compiler_diagnostics, compiler_hints, explore};

/// How often each analysis polls for cancellation, once the program is compiled. An edit can stop it that often, and
/// since each step polls, it is a measure of the work too.
fn polls(source: &str) -> [usize; 4] {
    let (mut fixture, count) = (Fixture::new(source), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    fixture.db = Database::observed(fixture.db.disk.clone(), move |event| {
        counter.fetch_add(usize::from(matches!(event.kind, EventKind::WillCheckCancellation)), Ordering::Relaxed);
    });
    fixture.root = fixture.db.file("main.fut".as_ref());
    fixture.workbench.open_files = vec![fixture.root];
    let (Fixture { db, workbench, root, .. }, entry) = (&fixture, fixture.entry("main"));
    let analyses: [&dyn Fn(); 4] = [
        &|| drop(compiler_diagnostics(db, workbench, *root)),
        &|| drop(compiler_hints(db, workbench, *root)),
        &|| drop(explore(db, workbench, &entry, &[], None)),
        &|| drop(Locator::new(&entry, entry.code(db, Stage::Expand).unwrap())),
    ];
    analyses.map(|analysis| {
        analysis();
        count.store(0, Ordering::Relaxed);
        analysis();
        count.load(Ordering::Relaxed)
    })
}

#[track_caller]
fn assert_linear(program: impl Fn(usize) -> String, size: usize) {
    for (small, large) in polls(&program(size)).into_iter().zip(polls(&program(4 * size))) {
        assert!(large >= small + 3 * size && large <= 5 * small, "{small} polls, then {large}");
    }
}

#[test]
fn analyses_poll_in_proportion_to_the_kernels() {
    let map = |number| format!("let xs = opaque (map (\\x -> xs[x + {number}]) xs)");
    assert_linear(|count| format!("entry main (xs: []i64) =\n{}\nin xs", (0..count).map(map).join("\n")), 10);
}

#[test]
fn analyses_poll_in_proportion_to_the_depth_of_branches() {
    let level = |number| format!("if x == {number} then xs[x + {number}] else");
    assert_linear(|depth| format!("entry main (xs: []i64) (x: i64) =\n{} x", (0..depth).map(level).join("\n")), 10);
}

#[test]
fn analyses_visit_a_function_once_however_many_paths_call_it() {
    let twice = |inner| format!("#[noinline] def f{} (x: i64) = f{inner} (f{inner} x ^ {inner})", inner + 1);
    let chain = |length| {
        let functions = (0..length).map(twice).join("\n");
        format!("def f0 (x: i64) = x * 3 + 1\n{functions}\nentry main (xs: []i64) = map f{length} xs")
    };
    assert_linear(chain, 10);
}
