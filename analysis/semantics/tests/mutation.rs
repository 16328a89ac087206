//! Half-typed and extreme programs are ordinary input.

use itertools::Itertools;
use lens_semantics::{Diagnostic, Span, concrete_body, entry_points};

use lens_semantics::Fixture;

/// Cuts the text short, or drops, repeats or swaps some of its words.
fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let mut words = text.split_inclusive([' ', '.', '(', ')', '[', ']']).collect_vec();
    let (a, b) = (random.usize(..words.len()), random.usize(..words.len()));
    match random.u8(..5) {
        0 => words.truncate(a + 1),
        1 if words.len() > 1 => drop(words.remove(a)),
        2 => words.insert(a, words[b]),
        3 => words[a] = words[b],
        _ => words.swap(a, b),
    }
    words.concat()
}

#[test]
fn after_any_edits_the_answers_are_those_of_a_fresh_database() {
    let mut random = fastrand::Rng::with_seed(1);
    let answers = |db: &Fixture| {
        entry_points(db, db.main()).iter().for_each(|entry| _ = concrete_body(db, entry.1));
        let essence = |found: Diagnostic<Span>| (found.at.range, found.message, found.related.len());
        db.diagnostics().into_iter().map(essence).collect_vec()
    };
    for (place, program) in crate::rules::programs() {
        let mut db = Fixture::new(&program);
        let original = db.main().text(&db).unwrap().to_owned();
        let mut text = original.clone();
        for _ in 0..8 {
            text = mutate(if random.bool() { &original } else { &text }, &mut random);
            db.write("main.fut", Some(&text));
            answers(&db);
        }
        let mut fresh = Fixture::new(&program);
        fresh.write("main.fut", Some(&text));
        assert_eq!(answers(&db), answers(&fresh), "{place}:\n{text}");
    }
}

#[test]
fn deep_and_long_programs_are_checked() {
    let nested = |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(600), close.repeat(600));
    let chain = (1..1500).map(|at| format!("def f{at} (x: i32) = f{} x\n", at - 1)).collect::<String>();
    for program in [
        format!("def f (x: i32) = {}", nested("(x + ", "x", ")")),
        format!("def f (x: i32) = {}", nested("(x, ", "x", ")")),
        format!("def f (x: {}i32) = x", "[1]".repeat(600)),
        format!("module m = {}", nested("{ module m = ", "{}", " }")),
        format!("def f (xs: []u8) = {} in xs", "let xs = xs ++ xs ".repeat(200)),
        format!("def f (xs: *[]u8) = {} in xs with [0] = 1", "let xs = reverse xs ".repeat(3000)),
        format!("def f (n: i64) = {} in iota n", "let n = n + n ".repeat(200)),
        format!("def f0 (x: i32) = x\n{chain}def f = f1499"),
    ] {
        let db = Fixture::new(&program);
        // Asking for the last definition first checks all the others from within it.
        db.signature(db.main().item(*db.main().items(&db).top.last().unwrap()));
        assert_eq!(db.diagnostics().into_iter().map(|found| found.message).collect_vec(), [""; 0]);
    }
}
