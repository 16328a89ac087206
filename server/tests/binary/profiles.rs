//! What a profile claims, held against runs whose truth is known from their text.
//!
//! Counts and bytes are exact. Of times, these tests ask only that a line with hundreds of times the work gets most of them;
//! `tests/benchmarks/lines` measures how exact they are.

use serde_json::Value;

use crate::{Project, assert_mentions};

/// Line 2 takes nearly all of the time, through line 10, although line 9 looks as costly and line 8 far more so.
const BUSY: &str = "\
def settle (steps: i32) (x: f32) =
  loop x for _i < steps do f32.sin x + 0.5
-- ==
-- input { 4000i64 1000i32 }
entry main (n: i64) (steps: i32) =
  tabulate n (\\i ->
    let x = f32.i64 i
    let a = if x < 0 then loop x for _i < 9999 do f32.exp x / f32.cos x else x
    let b = settle 2 a
    in settle steps b)
";

struct Profiled(Value);

impl Profiled {
    fn new(project: &Project, options: &str) -> Profiled {
        let finished = project.run(&format!("explain main.fut --run --json {options}"), "");
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        Profiled(serde_json::from_str::<Value>(&finished.stdout).unwrap()[0].take())
    }

    fn of(source: &str, device: &str) -> Profiled {
        Profiled::new(&Project::new(source), &format!("--device {device}"))
    }

    /// Its time and the rest of its figures.
    fn line(&self, file: &str, number: u64) -> String {
        let files = self.0["files"].as_array().unwrap();
        let lines = &files.iter().find(|it| it["path"].as_str().unwrap().ends_with(file)).unwrap()["lines"];
        let line = lines.as_array().unwrap().iter().find(|line| line["number"] == number).unwrap();
        format!("{} {}", line["time"].as_str().unwrap_or_default(), line["measured"])
    }

    /// Of the call paths whose lines and cause, joined by spaces, have this text.
    fn share(&self, text: &str) -> f64 {
        let run = &self.0["run"];
        let matches = |path: &&Value| {
            let lines = path["lines"].as_array().unwrap().iter().chain([&path["cause"]]);
            lines.map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" ").contains(text)
        };
        let paths = run["paths"].as_array().unwrap().iter().filter(matches);
        paths.map(|path| path["nanoseconds"].as_f64().unwrap()).sum::<f64>() / run["nanoseconds"].as_f64().unwrap()
    }

    #[track_caller]
    fn assert_mostly(&self, text: &str) {
        assert!(self.share(text) > 0.6, "{text} in {:#}", self.0["run"]);
        assert!((self.share("") - 1.0).abs() < 0.02, "the paths do not add up in {:#}", self.0["run"]);
    }
}

fn time_follows_the_work_and_the_calls(device: &str) {
    for source in [BUSY.to_owned(), format!("#[noinline] {BUSY}")] {
        let profiled = Profiled::of(&source, device);
        profiled.assert_mostly("main.fut:2 main.fut:10 main.fut:6 device");
        assert!(profiled.share("main.fut:8") < 0.1);
        assert_mentions(&profiled.line("main.fut", 10), &["with calls"]);
        assert_mentions(&profiled.line("main.fut", 2), &["501 trips on average, up to 1000"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn time_follows_the_work_and_the_calls_on_the_cpu() {
    time_follows_the_work_and_the_calls("cpu");
}

#[test]
fn time_follows_the_work_and_the_calls_on_vulkan() {
    time_follows_the_work_and_the_calls("vulkan");
}

#[test]
#[cfg(target_os = "linux")]
fn vulkan_without_a_clock_counts_and_says_that_its_times_are_estimates() {
    let profiled = Profiled::new(&crate::drivers::with_quirks(BUSY, "no-shader-timer"), "--device vulkan");
    profiled.assert_mostly("main.fut:2 main.fut:10");
    assert_mentions(&profiled.line("main.fut", 2), &["~", "(estimate)", "501 trips"]);
    assert!(!Profiled::of(BUSY, "vulkan").line("main.fut", 2).contains("estimate"));
}

fn counts_are_exact(device: &str) {
    let source = "-- ==\n-- input { 4000i64 }\nentry main (n: i64) =
        let sums = tabulate n (\\i ->
            if i % 4 == 1 then
              loop x = 1f32 while x < f32.i64 i do x + 1
            else 0)
        in loop total = 0f32 for _k < 30 do
             if total < 0 then sums[1] else
               foldl (\\a b -> f32.sin (a + b)) total sums";
    let profiled = Profiled::of(source, device);
    assert_mentions(&profiled.line("main.fut", 5), &["true 25% of the time"]);
    assert_mentions(&profiled.line("main.fut", 6), &["1998 trips on average, up to 3996"]);
    assert_mentions(&profiled.line("main.fut", 8), &["\"30 trips"]);
    assert_mentions(&profiled.line("main.fut", 9), &["never true"]);
    assert_mentions(&profiled.line("main.fut", 10), &["\"4000 trips"]);
}

#[test]
fn counts_are_exact_on_the_cpu() {
    counts_are_exact("cpu");
}

#[test]
fn counts_are_exact_on_vulkan() {
    counts_are_exact("vulkan");
}

#[test]
fn a_loop_on_the_host_owns_its_time_on_vulkan_too() {
    let source = "#[noinline] def walk (xs: []f32) (steps: i64) =
          loop s = 0 for i < steps do f32.sin (s + xs[i % 8])
        entry main (xs: []f32) =
          let ys = map (+ 1) xs
          let few = walk ys 3
          in map (+ few + walk ys 300000) ys\n-- ==\n-- random input { [8]f32 }";
    Profiled::of(source, "vulkan").assert_mostly("main.fut:2 main.fut:6 host");
}

#[test]
fn a_kernel_moves_the_bytes_that_it_touches_and_each_only_once() {
    let source = "entry main [n] (table: [n][n]f32) (row: [n]f32) =
          map (\\i -> f32.sum (map2 (*) table[0] row) * table[i, i] + f32.i64 i) (iota n)
        entry again [n] (row: [n]f32) = map (\\x -> loop x for y in row do x * y + y) row
        -- ==\n-- entry: main\n-- random input { [500][500]f32 [500]f32 }\n
        -- ==\n-- entry: again\n-- random input { [500]f32 }"
        .replace("        --", "--");
    let kernels = |entry: &str| {
        Profiled::new(&Project::new(&source), &format!("--device cpu -e {entry}")).0["run"]["kernels"].take()
    };
    let diagonal = kernels("main");
    let bytes: u64 = diagonal.as_array().unwrap().iter().filter_map(|kernel| kernel["bytes"].as_u64()).sum();
    assert!((4000..10_000).contains(&bytes), "of a table of a megabyte: {diagonal:#}");

    let repeated = &kernels("again")[0];
    assert_eq!((&repeated["bytes"], &repeated["floatOperations"]), (&4000.into(), &(2 * 500 * 500).into()));
}

#[test]
fn a_library_counts_for_its_caller_until_it_is_opened_up() {
    let project = Project::new(
        "import \"lib/slow\"\nentry main (xs: []f32) =\n  map settle xs\n-- ==\n-- random input { [4000]f32 }",
    );
    std::fs::create_dir(project.path("lib")).unwrap();
    project.write("lib/slow.fut", "def settle (x: f32) =\n  loop x for _i < 999 do f32.sin x + 0.5");
    let closed = Profiled::new(&project, "--device cpu");
    closed.assert_mostly("slow.fut:2 main.fut:3");
    assert_eq!(closed.0["files"].as_array().unwrap().len(), 1);
    assert!(closed.line("main.fut", 3).starts_with("▆▆▆▆▆"));
    assert!(Profiled::new(&project, "--device cpu --libraries").line("slow.fut", 2).starts_with("▆▆▆▆▆"));
}

#[test]
fn the_peak_is_divided_among_the_lines_whose_arrays_are_live_then() {
    let source = "-- ==\n-- input { 262144i64 }\nentry main (n: i64) =
        let early = scan (+) 0 (iota (n / 8))
        let k = i64.sum (map2 (-) early (reverse early))
        let wide = scan (+) k (iota n)
        let narrow = scan (+) 0 (map (\\i -> i32.i64 wide[n - 1 - i]) (iota n))
        in (wide, narrow)";
    let profiled = Profiled::of(source, "cpu");
    assert!(!profiled.line("main.fut", 4).contains("peak"));
    assert_mentions(&profiled.line("main.fut", 6), &["2.0 MiB at the peak"]);
    assert_mentions(&profiled.line("main.fut", 7), &["1.0 MiB at the peak"]);
}

fn a_time_out_points_at_the_loop(device: &str) {
    let source = "entry on_host (n: i64) =
          let xs = loop xs = iota 9 for _i < 3 do map (+ 1) (rotate 1 xs)
          in loop (xs, n) while n != 0 do (map (+ n) xs, n - 2)
        entry in_kernel (n: i64) =
          let ends = tabulate 9 (\\i -> loop k = i while k < n * 99 do k + 1)
          in map (\\k -> loop k = 2 * k + 1 while k != 0 do k - 2) (opaque ends)";
    for (entry, said) in [("on_host", ["main.fut:3:14", "on the host"]), ("in_kernel", ["main.fut:6:25", "in kernel"])]
    {
        let finished = Project::new(source).run(&format!("run main.fut --device {device} -e {entry} --timeout 4"), "1");
        assert_mentions(&finished.stderr, &said);
    }
}

#[test]
fn a_time_out_points_at_the_loop_on_the_cpu() {
    a_time_out_points_at_the_loop("cpu");
}

#[test]
fn a_time_out_points_at_the_loop_on_vulkan() {
    a_time_out_points_at_the_loop("vulkan");
}
