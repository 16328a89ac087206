//! After a run, every allocation has a number, although the sizes could not be predicted.

use serde_json::Value;

use crate::{Project, assert_mentions};

const GROWING: &str = "\
-- ==
-- input { 3000i64 }
entry main (n: i64) =
  let kept = filter (\\i -> i % 3 == 0) (iota n)
  let sums = scan (+) 0 (opaque kept)
  in loop xs = sums for _i < 3 do
       xs ++ xs
";

fn every_allocation_has_its_number(device: &str) {
    let finished = Project::new(GROWING).run(&format!("explain main.fut --all --run --json --device {device}"), "");
    let explanation: Value = serde_json::from_str(&finished.stdout).unwrap();
    let note = |number: u64| {
        let lines = explanation[0]["files"][0]["lines"].as_array().unwrap();
        let notes = lines.iter().find(|line| line["number"] == number).unwrap()["notes"].as_array().unwrap();
        notes.iter().find(|note| note["text"].as_str().unwrap().starts_with("Allocates")).unwrap()
    };
    // The scan's kernels have a little working memory too.
    assert_mentions(note(5)["text"].as_str().unwrap(), &["8·length(kept) bytes. The last run allocated"]);
    assert!((8000..8400).contains(&note(5)["bytes"].as_u64().unwrap()), "{}", note(5));
    assert_mentions(note(7)["text"].as_str().unwrap(), &["109.4 KiB in 3 blocks of up to 62.5 KiB"]);
    assert_eq!(note(7)["bytes"], 64_000);
}

#[test]
fn every_allocation_has_its_number_on_the_cpu() {
    every_allocation_has_its_number("cpu");
}

#[test]
fn every_allocation_has_its_number_on_vulkan() {
    every_allocation_has_its_number("vulkan");
}
