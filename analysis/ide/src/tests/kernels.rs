//! What an edit generates anew.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use salsa::EventKind;

use super::Fixture;
use crate::Database;

/// How many sites are generated at first, and how many after the edit. The result must be that of a cold start.
fn sites_generated(source: &str, old: &str, new: &str) -> [usize; 2] {
    let (mut fixture, count) = (Fixture::new(source), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    fixture.db = Database::observed(fixture.db.disk.clone(), move |event| {
        if let EventKind::WillExecute { database_key } = event.kind {
            let is_site = format!("{database_key:?}").starts_with("generated_site");
            counter.fetch_add(usize::from(is_site), Ordering::Relaxed);
        }
    });
    fixture.root = fixture.db.file("main.fut".as_ref());
    let kernels = |fixture: &Fixture| fixture.entry("main").kernels(&fixture.db, &Default::default()).unwrap().clone();
    kernels(&fixture);
    let at_first = count.swap(0, Ordering::Relaxed);
    fixture.edit(old, new);
    assert!(kernels(&fixture) == kernels(&Fixture::new(&source.replacen(old, new, 1))));
    let (entry, all) = (fixture.entry("main"), &kernels(&fixture).remarks);
    assert_eq!(entry.algorithms(&fixture.db, None).unwrap(), all);
    for site in all.chunk_by(|a, b| a.kernel == b.kernel) {
        assert_eq!(entry.algorithms(&fixture.db, Some(vec![site[0].kernel.clone()])).unwrap(), site);
    }
    [at_first, count.load(Ordering::Relaxed)]
}

#[test]
fn an_edit_to_one_map_generates_only_its_kernel_though_it_renumbers_the_later_checks() {
    let maps = (0..20).map(|number| format!("let xs = opaque (map (\\x -> xs[x + {number}]) xs)")).join("\n");
    let source = format!("entry main (xs: []i64) =\n{maps}\nin xs");
    assert_eq!(sites_generated(&source, "x + 7", "xs[x] / x"), [20, 1]);
}

#[test]
fn a_new_kernel_leaves_the_later_ones_alone() {
    let source = "entry main (xs: []i64) (ys: []i64) = let first = opaque xs in (first, scan (+) 0 ys)";
    assert_eq!(sites_generated(source, "opaque xs", "opaque (map (+ 1) xs)")[1], 1);
}

#[test]
fn an_edit_to_a_function_generates_the_kernels_that_call_it() {
    let source = "#[noinline] def inner (x: i64) = x * 3
        #[noinline] def outer (x: i64) = inner x + inner (x + 1)
        #[noinline] def other (x: i64) = x ^ 5
        entry main (xs: []i64) = map other (opaque (map outer xs))";
    assert_eq!(sites_generated(source, "x * 3", "100 / x"), [2, 1]);
}
