//! One answer describes one target, and agrees with a run on it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::client::Editor;
use crate::on_vulkan::{TABLE, predicted_and_allocated};
use crate::{Project, assert_mentions};

/// It has versions, a histogram, a copy that is no kernel, and a loop of the host's. Which version the last line takes
/// depends on the data.
const CLUSTERS: &str = "\
-- ==
-- random input { 5i64 [300][8]f32 }
entry main [n] [d] (k: i64) (points: [n][d]f32) =
  let squares = map (\\p -> f32.sum (map2 (*) p p)) points
  let counts = hist (+) 0 k (map i64.f32 squares) (replicate n 1i32)
  let settled = loop x = squares[0] for _i < k do f32.cos x
  let some = take (i64.i32 (i32.maximum counts)) points
  in (counts ++ counts, settled, map (\\p -> scan (+) 0 (map (/ f32.sum p) p)) some)
";

/// The names in a text, less their phases.
fn kernels_in(text: &str) -> BTreeSet<String> {
    let (name, text) = (regex_lite::Regex::new(r"main\.\w+#\d+").unwrap(), text.replace("\\\\", "").replace('\\', ""));
    name.find_iter(&text).map(|name| name.as_str().to_owned()).filter(|name| !name.contains("threshold")).collect()
}

/// Each kernel of the graph, with whether it and all above it are marked as taken.
fn leaves(nodes: &Value, is_taken: bool, found: &mut Vec<(String, bool)>) {
    for node in nodes.as_array().unwrap() {
        let (label, is_taken) = (node["label"].as_str().unwrap(), is_taken && node["state"] == "taken");
        found.extend(label.contains('#').then(|| (label.to_owned(), is_taken)));
        leaves(&node["children"], is_taken, found);
    }
}

impl Editor {
    fn exploration(&mut self) -> Value {
        self.request("futharkLens/explore", json!({ "uri": self.uri, "stages": ["kernels"] }))["exploration"].take()
    }

    /// At the start of every word in the entry point's body.
    fn hovers(&mut self) -> String {
        let mut hovers = String::new();
        for (line, text) in CLUSTERS.lines().enumerate().skip(3) {
            for word in regex_lite::Regex::new(r"[\w.]+|\+\+").unwrap().find_iter(text) {
                hovers += &self.hover(line as u32, word.start() as u32);
            }
        }
        hovers
    }
}

fn every_answer_agrees_with_a_run(device: &str, target: &str) {
    let mut editor = Editor::with(Project::new(CLUSTERS), json!({}), json!({ "device": device }));
    editor.lenses_with(&["Explain: GPU"]);
    editor.run_until("peak");
    let lenses = editor.lenses_with(&[&format!("Explain: {target}"), &format!(" on {target} · ")]);
    let (hints, hovers, page) = (editor.hints(), editor.hovers(), editor.exploration());
    let timed = hints.lines().filter(|hint| !hint.starts_with(": "));
    assert!(hints.contains('▆') && !hints.contains(if target == "CPU" { "GPU" } else { "CPU" }), "{hints}");
    for hint in timed {
        let facts = hint.split(" · ").filter(|part| !part.starts_with('▆') && !part.ends_with("with calls"));
        assert!(facts.filter(|&part| part != target).count() <= 1, "{hint}");
    }
    assert_mentions(&hovers, &[&format!("**On the {target}**"), "The last run took the"]);
    assert_eq!(page["target"], target.to_lowercase());

    let listing =
        editor.project.run(&format!("ir main.fut --stage kernels --target {}", target.to_lowercase()), "").stdout;
    assert_eq!((&page["stages"][0]["text"], &editor.ir("kernels")["text"]), (&json!(listing), &json!(listing)));
    let headers: String = listing.lines().filter(|line| line.starts_with("kernel ")).collect();
    let real = kernels_in(&headers);
    for text in [&lenses, &hovers, &page["notes"].to_string()] {
        assert!(!kernels_in(text).is_empty() && kernels_in(text).is_subset(&real), "{real:?} lack one of:\n{text}");
    }

    let (ran, mut tree) = (kernels_in(&editor.hover(2, 7)), Vec::new());
    leaves(&page["graph"], true, &mut tree);
    assert_eq!(tree.iter().map(|(name, _)| name.clone()).collect::<BTreeSet<_>>(), real);
    assert_eq!(tree.into_iter().filter_map(|(name, is_taken)| is_taken.then_some(name)).collect::<BTreeSet<_>>(), ran);
    let avoided: String = hovers.lines().filter(|row| row.contains("not taken")).collect();
    assert!(!avoided.is_empty() && kernels_in(&avoided).is_disjoint(&ran), "{ran:?} ran, but:\n{avoided}");
    assert!(kernels_in(&hints).is_subset(&ran), "{ran:?} ran, but:\n{hints}");
}

#[test]
fn every_answer_agrees_with_a_run_on_the_cpu() {
    every_answer_agrees_with_a_run("cpu", "CPU");
}

#[test]
fn every_answer_agrees_with_a_run_on_vulkan() {
    every_answer_agrees_with_a_run("vulkan", "GPU");
}

#[test]
fn no_figure_stands_beside_the_kernels_of_the_other_target() {
    let mut editor = Editor::open(CLUSTERS);
    editor.run_until("peak");
    editor.execute("selectTarget", json!({}));
    let lenses = editor.lenses_with(&["Explain: GPU", "last run was on CPU"]);
    let (hints, page) = (editor.hints(), editor.exploration());
    assert!(!lenses.contains("launch") && !lenses.contains("peak"), "{lenses}");
    assert!(hints.contains("GPU · ") && !hints.contains("CPU") && !hints.contains('▆'), "{hints}");
    assert_eq!([&page["target"], &page["elsewhere"], &page["timeline"]], [&json!("gpu"), &json!("cpu"), &Value::Null]);
    assert!(!page["graph"].to_string().contains("taken") && page["files"][0]["times"] == json!([]), "{page}");
    assert_mentions(&editor.hover(2, 7), &["The last run was on the CPU"]);

    editor.execute("selectTarget", json!({}));
    editor.lenses_with(&["Explain: CPU", "launch"]);
    editor.configure(json!({ "target": "gpu" }));
    editor.lenses_with(&["Explain: GPU", "last run was on CPU"]);
    editor.execute("selectTarget", json!({ "target": "cpu" }));
    editor.lenses_with(&["Explain: CPU", "launch"]);
}

#[test]
fn explain_describes_the_target_of_its_run_unless_another_is_named() {
    let project = Project::new(CLUSTERS);
    let explain = |options: &str| project.run(&format!("explain main.fut --all --device cpu{options}"), "").stdout;
    assert_mentions(&explain(""), &["entry main for the GPU"]);
    assert_mentions(&explain(" --target cpu"), &["entry main for the CPU", "main.loop#1", "a run tells which"]);
    let ran = explain(" --run");
    assert_mentions(&ran, &["entry main for the CPU", "after a warm-up", "ran as ."]);
    assert!(!ran.contains("a run tells which") && !ran.contains("one histogram that all cores update"), "{ran}");
    let elsewhere = explain(" --run --target gpu");
    assert_mentions(&elsewhere, &["entry main for the GPU", "The last run was on the CPU"]);
    assert!(!elsewhere.contains('▆') && !elsewhere.contains("launch"), "{elsewhere}");
    assert_eq!(project.run("ir main.fut --cpu", "").stdout, project.run("ir main.fut --target cpu", "").stdout);
}

#[test]
fn the_bytes_that_are_predicted_for_the_cpu_are_those_that_it_allocates() {
    let per_task = format!("{TABLE}entry main (m: i64) (n: i64) = tabulate n (\\i -> (table (m + 3))[i % m])");
    for arguments in ["100i64 3i64", "77i64 300i64", "70i64 9000i64"] {
        let [predicted, allocated] = predicted_and_allocated(&per_task, arguments, "cpu");
        assert_eq!((predicted.len(), &predicted), (2, &allocated), "on {arguments}");
    }
}

#[test]
fn the_cpu_takes_the_outer_version_from_four_iterations_for_each_core() {
    let project = Project::new(
        "entry main (rows: [][]f32) = map (\\row -> let sums = scan (+) 0 row in map (/ f32.sum sums) sums) rows",
    );
    let launched = |rows: usize| {
        let finished =
            project.run(&format!("explain main.fut --run --json --device cpu --arguments [{rows}][9]f32"), "");
        let explained: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
        explained[0]["run"]["kernels"].as_array().unwrap().len()
    };
    let enough = 4 * std::thread::available_parallelism().unwrap().get();
    assert_eq!(launched(enough), 1);
    assert!(launched(enough - 1) > 1);
}
