//! What needs a Vulkan device.

use serde_json::{Value, json};

use crate::client::Editor;
use crate::{Project, assert_mentions};

pub const TABLE: &str = "def table (m: i64) = loop t = replicate m 1i16 for i < m - 1 do t with [i + 1] = 3 * t[i]\n";

/// The bytes that `explain` predicts, and those of the blocks that a run allocates; each sorted.
pub fn predicted_and_allocated(program: &str, arguments: &str, device: &str) -> [Vec<u64>; 2] {
    let project = Project::new(&format!("-- ==\n-- input {{ {arguments} }}\n{program}"));
    let target = if device == "cpu" { "cpu" } else { "gpu" };
    let explained: Value = serde_json::from_str(
        &project.run(&format!("explain main.fut --device {device} --target {target} --json"), "").stdout,
    )
    .unwrap();
    let notes = items(&explained[0]["files"][0]["lines"]).flat_map(|line| items(&line["notes"]));
    let predicted = notes.filter_map(|note| note["bytes"].as_u64());

    assert_eq!(project.run(&format!("run main.fut --device {device} --profile trace.json"), arguments).status, 0);
    let trace: Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    let blocks = items(&trace["traceEvents"]).filter(|event| event["cat"] == "allocation" && event["ph"] == "b");
    let mut sizes: [Vec<u64>; 2] =
        [predicted.collect(), blocks.filter_map(|it| it["args"]["bytes"].as_u64()).collect()];
    sizes.iter_mut().for_each(|sizes| sizes.sort());
    sizes
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

#[test]
fn the_bytes_that_are_predicted_are_those_that_are_allocated() {
    let per_thread = format!("{TABLE}entry main (m: i64) (n: i64) = tabulate n (\\i -> (table (m + 3))[i % m])");
    let on_host = "entry main (m: i64) (n: i64) = let a = tabulate_2d m n (*) in (a, map (map f32.i64) (reverse a))";
    for program in [&per_thread, on_host] {
        for arguments in ["100i64 7i64", "77i64 300i64", "70i64 9000i64"] {
            let [predicted, allocated] = predicted_and_allocated(program, arguments, "vulkan");
            assert_eq!(predicted, allocated, "{program} on {arguments}");
            assert_eq!(predicted.len(), 2);
        }
    }
}

#[test]
fn a_padded_size_is_known_after_a_run() {
    let main = "entry main (ms: []i64) = #[sequential_inner] map (\\m -> (table m)[m / 2]) ms";
    let project = Project::new(&format!("{TABLE}{main}\n-- ==\n-- input {{ [3i64, 128] }}"));
    let mut editor = Editor::with(project, json!({}), json!({ "device": "vulkan" }));
    assert_mentions(&editor.hover(0, 32), &["known after a run"]);
    editor.execute("run", json!({}));
    editor.lenses_with(&["2 kernels"]);
    assert_mentions(&editor.hover(0, 32), &["64.0 KiB"]);
}

#[test]
fn an_expanded_block_counts_as_traffic_and_is_named_when_it_cannot_fit() {
    let main = "entry main (m: i64) (n: i64) = #[sequential_inner] tabulate n (\\i -> (table m)[i % m])";
    let project = Project::new(&format!("{TABLE}{main}\n-- ==\n-- input {{ 100i64 256i64 }}"));
    let explained: Value =
        serde_json::from_str(&project.run("explain main.fut --device vulkan --run --json", "").stdout).unwrap();
    let (results, block) = (256 * 2, 256 * 100 * 2);
    assert_eq!(explained[0]["run"]["kernels"][0]["bytes"], results + 2 * block);

    let refused = project.run("run main.fut --device vulkan", "1000000000000 256");
    assert_mentions(&refused.stderr, &["main.fut:1:31", "2·m·T bytes for T threads"]);
}
