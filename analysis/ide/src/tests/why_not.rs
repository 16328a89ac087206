//! Why something is not vectorised, or not in shared memory. Each cause is checked by taking it away.

use itertools::Itertools;

use super::Fixture;
use crate::Target;

fn overview(target: Target, input: &str, entry: &str) -> String {
    let mut fixture = Fixture::new(&format!("-- ==\n-- random input {{ {input} }}\n{entry}"));
    fixture.workbench.target = Some(target);
    fixture.overview().into_iter().map(|(_, text)| text).join("\n")
}

#[test]
fn a_loop_is_vectorised_once_the_cause_that_is_named_is_gone() {
    let cases = [
        (
            "map (\\x -> loop s = x for _i < i32.f32 x do s * s + 1) xs",
            "the trip count of an inner loop differs between iterations, in `loop s",
            ("i32.f32 x", "i32.f32 xs[0]"),
        ),
        ("scan (\\a b -> a * b + b) 0 xs", "its operator is not one sum", ("a * b + b", "a + b")),
        (
            "map (\\i -> #[unsafe] xs[i * i]) (iota n)",
            "reads elements that are not adjacent, in `xs[i * i]`",
            ("i * i", "i + 1"),
        ),
        ("map (\\x -> f32.i64 (i64.f32 x)) xs", "would go lane by lane", ("f32.i64 (i64.f32 x)", "f32.floor x")),
    ];
    for (body, cause, (old, new)) in cases {
        let of = |body: &str| overview(Target::Cpu, "[100000]f32", &format!("entry main [n] (xs: [n]f32) = {body}"));
        let (before, after) = (of(body), of(&body.replace(old, new)));
        assert!(before.contains("is not vectorised, because") && before.contains(cause), "{before}");
        assert!(!after.contains(cause), "{after}");
        assert!(after.contains("is vectorised"), "{after}");
    }
}

#[test]
fn half_precision_and_a_search_are_vectorised() {
    let nearest = "reduce (\\a b -> if b.0 < a.0 then b else a) (f16.inf, 0) (zip xs (iota n))";
    for body in ["map (\\x -> x * x + 2 * x) xs", nearest] {
        let overview = overview(Target::Cpu, "[100000]f16", &format!("entry main [n] (xs: [n]f16) = {body}"));
        assert!(overview.contains("is vectorised"), "{overview}");
    }
}

#[test]
fn a_block_version_says_what_it_lacks() {
    let rows = "entry main (rows: [][]f64) = map (\\r -> reverse (scan (+) 0 (reverse (scan (+) 0 r)))) rows";
    let cases = [
        ("[100][5000]f64", Some("needs 5000 threads in a block, and the limit is 1024")),
        ("[100][8]f64", Some("wants at least 32 threads at work in a block, and would have 8")),
        ("[40000][64]f64", Some("comes after the outer version")),
        ("[100][64]f64", None),
    ];
    for (input, reason) in cases {
        let overview = overview(Target::Gpu, input, rows);
        assert_eq!(overview.contains("takes the block version"), reason.is_none(), "{overview}");
        assert_eq!(overview.contains("Does not run in shared memory"), reason.is_some(), "{overview}");
        assert!(overview.contains(reason.unwrap_or_default()), "{overview}");
    }
    assert!(overview(Target::Gpu, "[40000][64]f64", rows).contains("is not the one that runs this kernel"));
}

#[test]
fn a_threads_array_says_why_it_is_in_global_memory() {
    let overview = Fixture::new(super::TABLES).overview().into_iter().map(|(_, text)| text).join("\n");
    assert!(overview.contains("Keeps `t` in global memory, not in shared memory, because"), "{overview}");
}

#[test]
fn a_histogram_says_whether_its_buckets_fit() {
    let of = |buckets: i64| {
        let entry = "entry main [n] (k: i64) (is: [n]i64) = hist (+) 0 k is (replicate n 1i32)";
        overview(Target::Gpu, &format!("{buckets}i64 [1000]i64"), entry)
    };
    assert!(of(1000).contains("histogram in shared memory, because its buckets fit"), "{}", of(1000));
    let expected = "in global memory: the buckets take 4·k bytes (3.8 MiB), and a thread block has 48.0 KiB";
    assert!(of(1_000_000).contains(expected), "{}", of(1_000_000));
}
