//! Findings as the commands and the editor give them, and those that only a run can make.
//!
//! In each program that is run, one kernel has all of the work, so no finding depends on the machine's speed.

use serde_json::{Value, json};

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

const FUSED_PRODUCT: &str = "\
-- ==
-- random input { [2048][2048]f32 [2048][2048]f32 }
entry main [n] (a: [n][n]f32) (b: [n][n]f32) =
  let c = map (\\r -> map (\\c -> f32.sum (map2 (*) r c)) (transpose b)) a
  in map f32.maximum c
";

/// The code, the line and the cause of each.
fn found(input: &str, source: &str, device: &str) -> Vec<String> {
    let project = Project::new(&format!("{source}\n-- ==\n-- random input {{ {input} }}"));
    let finished = project.run(&format!("explain main.fut --run --json --device {device}"), "");
    let explained: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    let describe = |it: &Value| format!("{} {} {}", it["code"].as_str().unwrap(), it["line"], it["cause"]);
    explained[0]["findings"].as_array().unwrap().iter().map(describe).collect()
}

fn a_gather_is_a_finding_only_if_it_is_scattered(device: &str) {
    let gather =
        |index| format!("entry main (table: []f32) (keys: []u32) = map2 (\\i k -> table[{index}]) (indices keys) keys");
    let input = "[4194304]f32 [300000]u32";
    let random = found(input, &gather("i64.u32 (k & 4194303)"), device);
    assert_mentions(&random[0], &["access 1", "100% of its 300 000 reads", "16.0 MiB"]);
    for cached in ["i64.u32 (k & 1) + i", "i64.u32 (k & 1023) + 4000000"] {
        assert_eq!(found(input, &gather(cached), device), [""; 0]);
    }
}

#[test]
fn a_gather_is_a_finding_only_if_it_is_scattered_on_the_cpu() {
    a_gather_is_a_finding_only_if_it_is_scattered("cpu");
}

#[test]
fn a_gather_is_a_finding_only_if_it_is_scattered_on_vulkan() {
    a_gather_is_a_finding_only_if_it_is_scattered("vulkan");
}

#[test]
fn a_copy_is_scattered_only_if_it_skips_elements() {
    let copying = |view| found("[200000][32]f32", &format!("entry main (rows: [][]f32) = copy ({view})"), "cpu");
    assert_eq!(copying("transpose rows"), [""; 0]);
    assert_mentions(&copying("rows[:, 0]")[0], &["access 1"]);
}

#[test]
fn a_few_long_loops_are_an_imbalance_on_vulkan() {
    let source = |long| {
        format!(
            "entry main (n: i64) = tabulate n (\\i ->\n loop x = f32.i64 i for _k < (if i % 5000 == 0 then {long} else 4) do f32.sqrt x)"
        )
    };
    assert_mentions(
        &found("10000i64", &source(50004), "vulkan")[0],
        &["imbalance 2", "up to 50 004 trips, and 14 on average"],
    );
    assert_eq!(found("10000i64", &source(5), "vulkan"), [""; 0]);
}

#[test]
fn a_filter_that_is_too_short_to_share_is_not_said_to_have_a_loop_inside() {
    let source = "entry main (xs: []f32) =
      loop xs while length xs > 9000 do filter (\\x -> f32.sin (f32.exp x) + f32.tan x < 9) xs[:length xs / 8]";
    let findings = found("[300000]f32", source, "cpu");
    assert!(findings.iter().all(|it| !it.starts_with("parallelism")), "{findings:?}");
}

#[test]
fn updates_contend_on_vulkan_only_if_they_meet() {
    let source =
        |bucket| format!("entry main (keys: []u32) = hist (+) 0u32 100000 (map (\\k -> i64.u32 ({bucket})) keys) keys");
    let skewed = found("[1000000]u32", &source("if k % 16 == 0 then k % 100000 else 0"), "vulkan");
    assert_mentions(&skewed[0], &["contention 1", "88% of its atomic updates"]);
    assert_eq!(found("[1000000]u32", &source("k % 100000"), "vulkan"), [""; 0]);
}

#[test]
fn explain_starts_with_the_findings_and_fits_a_screen_or_two_however_many_entry_points_there_are() {
    let brief = Project::new(FUSED_PRODUCT).run("explain main.fut", "").stdout;
    assert_mentions(brief.lines().nth(2).unwrap(), &["1. main.fut:4", "predicted", "is not tiled"]);
    assert!(!brief.contains('│') && Project::new(FUSED_PRODUCT).run("explain main.fut --all", "").stdout.contains('│'));

    for others in [30, 200] {
        let other = |number| format!("entry sum{number} (xs: []f32) = f32.sum (scan (+) 0 xs)\n");
        let project = Project::new(&((0..others).map(other).collect::<String>() + FUSED_PRODUCT));
        let brief = project.run("explain main.fut", "").stdout;
        assert!(brief.lines().count() <= 150 && brief.contains("is not tiled"), "{brief}");
    }
}

#[test]
fn check_prints_what_the_editor_shows_only_when_asked_for_all() {
    let project = Project::new(FUSED_PRODUCT);
    let check = |options: &str| project.run(&format!("check main.fut{options}"), "");
    assert_eq!((check(" --deny-warnings").status, check("").stderr), (0, String::new()));
    assert_mentions(&check(" --all").stderr, &["warning[tiling]", "main.fut:4:11", "opaque"]);
    assert_eq!([check(" --all").status, check(" --all --deny-warnings").status], [0, 1]);
}

#[test]
fn the_editor_shows_a_grave_finding_first_in_the_hover_and_offers_its_fix() {
    let mut editor = Editor::open(FUSED_PRODUCT);
    editor.wait(|message| message["params"]["diagnostics"][0]["code"] == "tiling");
    assert!(editor.hover(3, 11).contains("**Finding, on the GPU.**"));
    let at = json!({ "textDocument": { "uri": editor.uri }, "range": range(3, 11, 11), "context": { "diagnostics": [], "only": ["quickfix"] } });
    let actions = editor.request("textDocument/codeAction", at).to_string();
    assert_mentions(&actions, &["Keep the product apart with opaque", "opaque ("]);
}
