//! What is said of a target is true of that target's program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use expect_test::expect;
use itertools::Itertools;
use lens_passes::Stage;

use super::{Files, Fixture, TABLES, at};
use crate::inventory::Inventory;
use crate::scenario::Scenario;
use crate::{Database, Entry, Target, Wanted, Workbench, explore, hover, notes};

fn programs_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let programs = paths.flat_map(|path| if path.is_dir() { programs_in(&path) } else { vec![path] });
    programs.filter(|path| path.extension().is_some_and(|extension| extension == "fut")).collect()
}

/// What is wrong with the names of the entry point's kernels, or with the words for them.
fn faults(db: &Database, entry: &Entry) -> Option<Vec<String>> {
    let (workbench, program) = (Workbench::default(), &entry.code(db, Stage::Expand).ok()?.compiled.program);
    let generated = entry.fresh_kernels(db).unwrap();
    let names = generated.program.kernels.values().map(|kernel| kernel.name.as_str()).collect_vec();
    let mut faults = names.iter().duplicates().map(|name| format!("two kernels are called {name}")).collect_vec();

    let inventory =
        Inventory::new(db, program, entry.target(), &Scenario::selected(db, &workbench, entry, program), None);
    let told: BTreeSet<_> = inventory.kernels.iter().map(|(name, _)| name.as_str()).collect();
    let real: BTreeSet<_> = names.iter().map(|name| lens_kernels::Site::name_of(name)).collect();
    faults.extend(told.difference(&real).map(|name| format!("there is no kernel {name}")));
    faults.extend(real.difference(&told).map(|name| format!("nothing tells of {name}")));

    if entry.target() == Target::Cpu {
        for note in notes(db, &workbench, entry, entry.file, Wanted::Overview) {
            // An attribute for a GPU is ignored for that very reason, and code in backticks is the user's.
            let text = note.paragraph.lines(usize::MAX).join(" ").replace("the device has no thread blocks", "");
            let prose = text.split('`').step_by(2).join("").replace(entry.name.as_str(), "");
            let is_foreign =
                ["thread", "coalesc", "shared memory", "global memory", "GPU"].iter().any(|it| prose.contains(it));
            faults.extend(is_foreign.then_some(text));
        }
    }
    Some(faults)
}

#[test]
fn the_kernels_that_are_told_of_are_those_of_the_target_and_have_names_of_their_own() {
    check_every_program(faults);
}

/// On both targets. `faults` gives nothing for an entry point that does not compile.
pub(super) fn check_every_program(faults: impl Fn(&Database, &Entry) -> Option<Vec<String>>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let paths = ["tests/programs", "examples"].iter().flat_map(|folder| programs_in(&root.join(folder))).collect_vec();
    let read = |path: &PathBuf| (path.clone(), String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned());
    let disk = Arc::new(Files(paths.iter().map(read).collect()));
    let (mut checked, mut found) = (0, Vec::new());
    for path in &paths {
        let db = Database::new(disk.clone());
        for (entry, target) in Entry::all(&db, db.file(path)).iter().cartesian_product([Target::Gpu, Target::Cpu]) {
            let Some(faults) = faults(&db, &entry.on(target)) else { continue };
            checked += 1;
            found.extend(faults.iter().map(|fault| format!("{}, {} on {target}: {fault}", path.display(), entry.name)));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
    assert!(checked > paths.len(), "only {checked} entry points compile");
}

fn on_cpu(source: &str) -> Fixture {
    let mut fixture = Fixture::new(source);
    (fixture.workbench.target, fixture.workbench.cores) = (Some(Target::Cpu), Some(4.try_into().unwrap()));
    fixture
}

fn hovered(fixture: &Fixture) -> String {
    let sections = hover(&fixture.db, &fixture.workbench, fixture.file, fixture.offset).unwrap().sections;
    sections.into_iter().filter(|section| !section.links.is_empty()).map(|section| section.markdown).join("\n")
}

#[test]
fn the_cpu_expands_for_its_tasks() {
    let fixture = on_cpu(&at(TABLES, "replicate"));
    expect![[r#"
        **In `main`, on the CPU**

        `t : [m]f32`, one per task: expanded before kernel `main.map#1`
        ```text
        per task   4·round_up(m, 16) bytes               2.0 KiB    m = 500, rounded up to cache lines
        tasks      T = tasks that get a part             16         on 4 cores
        total      4·round_up(m, 16)·T bytes             32.0 KiB   2× the input
        layout     t[i] is at task·round_up(m, 16) + i              each task's elements together
        ```"#]]
    .assert_eq(&hovered(&fixture));
    expect![[r#"
        3: CPU · expanded: 32.0 KiB
        4: CPU · main.map#1
    "#]]
    .assert_eq(&fixture.hints());
    let page = explore(&fixture.db, &fixture.workbench, &fixture.entry("main"), &[crate::Stage::Spirv], None);
    let [user, _] = page.arrays.iter().find_map(|array| array.layout.as_ref()?.users.as_ref()).unwrap();
    assert_eq!((page.target, user.as_str()), (Target::Cpu, "task"));
    assert_eq!(page.stages[0].failure.as_deref(), Some("the CPU has no stage `spirv`"));
}

#[test]
fn before_a_run_the_strategies_of_a_histogram_on_the_cpu_are_alternatives() {
    let source = at("entry main (d: *[]f32) (is: []i64) (vs: []f32) = reduce_by_index d (+) 0 is vs", "reduce_by");
    expect![[r#"
        **On the CPU**

        Becomes 1 kernel:
        ```text
        main.hist#1   length(is) elements
        ```

        `main.hist#1` takes the first of these that applies, and a run tells which:
        ```text
        histogram with each segment on one core   if there is a segment for each core, or too little input to share
        a sub-histogram for each core             if together they have no more cells than there are inputs
        one histogram that all cores update       if sub-histograms would have more cells than there are inputs
        with compare-and-swap atomics             because no atomic instruction has its operator and type
        ```

        `main.hist#1` is not vectorised, because two iterations may write to the same element.

        `[length(d)]f32` lies in main memory
        ```text
        block   d_mem: an argument
        LMAD    {length(d): 1}
        ```"#]]
    .assert_eq(&hovered(&on_cpu(&source)));
}

#[test]
fn a_loop_of_the_hosts_is_a_kernel_only_on_the_cpu() {
    let source = "entry main (n: i64) = loop x = 1i64 for i < n do x ^ (x * 3 + i)";
    assert_eq!(
        (Fixture::new(source).hints().as_str(), on_cpu(source).hints().as_str()),
        ("", "1: CPU · main.loop#1\n")
    );
}

#[test]
fn a_kernel_is_named_after_most_of_its_work() {
    let name = |body: &str| {
        let fixture =
            Fixture::new(&format!("def dot a b = f32.sum (map2 (*) a b)\nentry main [n] (a: [n][n]f32) = {body}"));
        let kernels =
            &fixture.entry("main").on(Target::Cpu).kernels(&fixture.db, &Default::default()).unwrap().program.kernels;
        let sites = kernels.values().map(|kernel| lens_kernels::Site::name_of(&kernel.name));
        sites.filter(|name| !name.contains("replicate")).dedup().join(" ")
    };
    for (body, expected) in [
        ("map (\\r -> map (\\c -> f32.exp (dot r c)) (transpose a)) a", "main.dot#1"),
        ("tabulate n (\\i -> loop s = 0 for k < n do s + a[i, k] * a[k, i])", "main.dot#1"),
        ("map (\\r -> f32.maximum r + 1) a", "main.reduce#1"),
        ("map (scan (+) 0) a", "main.scan#1"),
        ("hist (+) 0 n (map (\\r -> i64.f32 (dot r r)) a) (replicate n 1i32)", "main.dot_hist#1"),
        ("map (\\r -> loop x = r[0] for _i < n do f32.cos x) a", "main.map#1"),
        ("map (\\r -> loop x = f32.sum r for _i < n * n do loop x for _j < n do f32.cos x) a", "main.map#1"),
        ("map (map (+ 1)) a", "main.map#1"),
    ] {
        assert_eq!(name(&format!("#[sequential_inner] {body}")), expected, "{body}");
    }
}
