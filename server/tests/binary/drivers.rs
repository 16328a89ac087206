//! Other drivers, played by lavapipe behind a layer that changes what it claims and reports what it is given.

use std::process::Command;

use serde_json::json;

use crate::client::Editor;
use crate::{Finished, Project, assert_mentions};

const PROGRAM: &str = "\
entry main (xs: []f32) = map (\\x -> i32.f64 (f64.f32 x / 2)) xs
entry single (xs: []f32) = map (* 2) xs
entry counts (is: []i64) = hist (+) 0i64 2 is is
entry sums (is: []i64) = hist (+) 0 2 is (map f32.i64 is)
entry steps (n: i32) = loop xs = iota 10 for _i < n do map (+ 1) xs
-- ==
-- entry: main
-- input { [4f32] } output { [2] }
-- input { [6f32] } output { [3] }

-- ==
-- entry: single
-- input { [4f32] } output { [8f32] }
";

/// A project whose Vulkan driver is behind the layer in `unruly_layer.c`.
pub fn with_unruly_driver(main: &str) -> Project {
    let mut project = Project::new(main);
    project.write("layer.c", include_str!("unruly_layer.c"));
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "layer.c", "-o", "layer.so"]).current_dir(project.path("."));
    assert!(compile.status().unwrap().success());
    let layer = json!({
        "name": "VK_LAYER_LENS_unruly",
        "type": "GLOBAL",
        "library_path": project.path("layer.so"),
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": "",
    });
    project.write("layer.json", json!({ "file_format_version": "1.1.0", "layer": layer }).to_string());
    project.environment =
        vec![("VK_LAYER_PATH", project.path(".").into()), ("VK_INSTANCE_LAYERS", "VK_LAYER_LENS_unruly".into())];
    project
}

/// The quirks are those that the layer lists.
pub fn with_quirks(main: &str, quirks: &str) -> Project {
    let mut project = with_unruly_driver(main);
    project.environment.push(("QUIRKS", quirks.into()));
    project
}

/// How often the layer reports something.
fn count(finished: &Finished, event: &str) -> usize {
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    finished.stderr.matches(event).count()
}

const SUBMISSION: &str = "a word from the driver";
const ON_CPU: &str = "runs on the CPU, because";

#[test]
fn only_an_entry_point_that_needs_what_the_vulkan_gpu_lacks_runs_on_the_cpu() {
    let project = with_quirks(PROGRAM, "gpu no-f64");
    let (double, single) = (project.run("run main.fut", "[4]"), project.run("run main.fut -e single", "[4]"));
    assert_eq!([double.stdout, single.stdout.clone()], ["[2i32]\n", "[8.0f32]\n"]);
    assert_mentions(&double.stderr, &["`main` runs on the CPU, because it needs f64, which llvmpipe"]);
    assert_eq!(count(&single, ON_CPU), 0);

    let tested = project.run("test main.fut", "");
    assert_mentions(&tested.stdout, &["3 passed"]);
    assert_eq!([count(&tested, ON_CPU), count(&tested, "main.fut: `main` runs on the CPU")], [1, 1]);

    let explained = |options: &str| project.run(&format!("explain main.fut {options}"), "").stdout;
    assert_mentions(&explained("-e main"), &["`main` runs on the CPU, because it needs f64"]);
    assert_mentions(&explained("-e main --run"), &["It ran on the CPU, because it needs f64"]);
    assert!(!explained("-e single --run").contains("CPU"));
    assert_mentions(&project.run("devices", "").stdout, &["GPU, without f64"]);

    let named = project.run("run main.fut --device vulkan", "[4]");
    assert_eq!(named.status, 2);
    assert_mentions(&named.stderr, &["the device lacks f64", "main.fut:1:"]);
}

#[test]
fn the_lens_says_what_the_vulkan_gpu_lacks() {
    let mut editor = Editor::with(with_quirks(PROGRAM, "gpu no-f64"), json!({}), json!({ "device": "auto" }));
    editor.lenses_with(&["Run on CPU (the GPU lacks f64)", "Run on GPU"]);
    editor.execute("run", json!({}));
    editor.lenses_with(&["✓ [2i32]"]);
}

#[test]
fn vulkan_atomics_in_shared_memory_are_a_feature_of_their_own() {
    let project = with_quirks(PROGRAM, "gpu no-shared-atomics64");
    let [shared, global] = ["shared", "global"]
        .map(|memory| project.run(&format!("run main.fut -e counts --param hist={memory}"), "[1, 0, 1]"));
    assert_eq!([&shared.stdout, &global.stdout], ["[0i64, 2i64]\n"; 2]);
    assert_mentions(&shared.stderr, &["it needs 64-bit atomics in shared memory"]);
    assert_eq!(count(&global, ON_CPU), 0);
}

#[test]
fn auto_says_why_it_takes_no_vulkan_device() {
    for (quirks, reason) in [
        ("", "runs in software"),
        ("gpu vulkan-1.2", "is refused because it has Vulkan 1.2.0, and 1.3 is needed"),
        ("gpu floor-is-ceil", "its driver gets `f16.floor` wrong: of 0.25f16 it makes 1.0f16, not 0.0f16"),
    ] {
        let project = with_quirks(PROGRAM, quirks);
        assert_mentions(&project.run("run main.fut", "[4]").stderr, &["there is no usable GPU", reason]);
        assert_mentions(&project.run("test main.fut", "").stderr, &["the tests run on the CPU", reason]);
        let devices = project.run("devices", "").stdout;
        assert_mentions(devices.lines().find(|line| line.starts_with("auto")).unwrap(), &[reason]);
    }
}

#[test]
fn a_vulkan_gpu_is_chosen_by_number_or_name_and_never_swapped() {
    let mut project = with_quirks(PROGRAM, "gpu");
    let manifest = std::env::var("VK_DRIVER_FILES").expect("it names lavapipe");
    project.write("twin.json", std::fs::read(&manifest).unwrap());
    project.environment.push(("VK_DRIVER_FILES", format!("{manifest}:{}", project.path("twin.json").display()).into()));
    let device = |gpu: &str| project.run(&format!("explain main.fut -e single --gpu {gpu}"), "");
    for (gpu, name) in [("1", "on llvmpipe"), ("2", "on Twin"), ("twin", "on Twin"), ("LLVMpipe", "on llvmpipe")] {
        assert_mentions(&device(gpu).stdout, &[name]);
    }
    let missing = device("voodoo");
    assert_eq!(missing.status, 2);
    assert_mentions(&missing.stderr, &["none is called `voodoo`", "2 is Twin"]);
    assert_eq!(device("1 --device cpu").status, 2);

    let mut editor = Editor::with(with_quirks(PROGRAM, ""), json!({}), json!({ "device": "auto", "gpu": "llvm" }));
    editor.lenses_with(&["Run on llvmpipe"]);
}

#[test]
fn a_test_job_that_cannot_open_the_vulkan_gpu_does_not_take_the_cpu() {
    let project = with_quirks(PROGRAM, "gpu opens-once");
    project.write("once", "");
    assert_mentions(&project.run("test main.fut", "").stdout, &["0 passed, 3 failed", "no usable Vulkan device"]);
}

#[test]
fn a_vulkan_submission_is_as_long_as_the_devices_clock_allows() {
    let submissions = |quirks| {
        let project = with_quirks(PROGRAM, quirks);
        let with_runs = |runs| project.run(&format!("run main.fut -e steps --device vulkan -r {runs}"), "40");
        count(&with_runs(2), SUBMISSION) - count(&with_runs(1), SUBMISSION)
    };
    assert!(submissions("fast-clock") <= 2);
    assert!(submissions("slow-clock") >= 40);
}

#[test]
fn molten_vulkan_gets_no_shared_float_atomics_and_is_profiled_a_command_at_a_time() {
    let [other, molten] = ["fast-clock", "fast-clock moltenvk"].map(|quirks| {
        let project = with_quirks(PROGRAM, quirks);
        let sums = project.run("run main.fut -e sums --device vulkan", "[1, 0, 1]");
        assert_eq!(sums.stdout, "[0.0f32, 2.0f32]\n");
        let steps = |options| project.run(&format!("run main.fut -e steps --device vulkan{options}"), "40");
        let profiled = count(&steps(" --profile trace.json"), SUBMISSION) - count(&steps(""), SUBMISSION);
        (count(&sums, "a float atomic"), profiled >= 40)
    });
    assert_eq!([other, molten], [(2, false), (1, true)]);
}

#[test]
fn a_block_version_at_many_widths_takes_few_vulkan_pipelines() {
    let project = with_quirks(&std::fs::read_to_string("../tests/programs/kernels/drivers.fut").unwrap(), "");
    let pipelines = |widest| {
        count(&project.run("run main.fut -e many_widths --device vulkan", &format!("3 {widest}")), "a pipeline")
    };
    let for_fifty_more_widths = pipelines(81) - pipelines(31);
    assert!(for_fifty_more_widths <= 5, "{for_fifty_more_widths}");
}
