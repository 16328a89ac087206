//! SPIRV-Cross, with which MoltenVK turns a module into Metal. Nothing here compiles that Metal.

use std::process::Command;

use itertools::Itertools;
use lens_kernels::code::Kernel;
use lens_spirv::{Feature, Target};
use rayon::prelude::*;
use regex_lite::Regex;

use super::{every_test_kernel, kernels_to_inspect};
use crate::tests::pipe;

const APPLE_LACKS: [Feature; 3] = [Feature::Float64, Feature::Atomics64, Feature::SharedAtomics64];

/// Gives nothing for a kernel that `auto` would keep from an Apple GPU.
fn translate(kernel: &Kernel, place: &str) -> Option<String> {
    let target =
        Target { is_metal: true, has_shared_float_atomics: false, reconverges_subgroups: false, ..Target::default() };
    let shader = lens_spirv::compile(kernel, &target);
    if APPLE_LACKS.iter().any(|feature| shader.needs.contains(feature)) {
        return None;
    }
    let metal = pipe(&shader.words, Command::new("spirv-cross").args(["--msl", "--msl-version", "30000", "-"]));
    Some(metal.unwrap_or_else(|error| panic!("{place}: {error}")))
}

/// The lines of each kernel's `main`, without their indentation.
fn bodies(entry: &str) -> Vec<Vec<String>> {
    let body = |(kernel, place): (&Kernel, &String)| {
        let metal = translate(kernel, place).expect("Apple has what it needs");
        metal.lines().skip_while(|line| !line.starts_with("kernel void")).map(|line| line.trim().to_owned()).collect()
    };
    kernels_to_inspect(entry).iter().map(body).collect()
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).unwrap().is_match(text)
}

#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn every_kernel_translates() {
    let kernels = Vec::from_iter(every_test_kernel());
    let translated = kernels.par_iter().filter_map(|(kernel, place)| {
        let metal = translate(kernel, place)?;
        assert!(!metal.contains("threadgroup atomic_float"), "{place}: Metal has no such atomic");
        assert!(!matches(r"&\(reinterpret_cast<device (u?int|float)\*>", &metal), "{place}: takes a pointer's address");
        Some(())
    });
    println!("{} of {} kernels translate, and the others need what Apple lacks", translated.count(), kernels.len());
}

#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn a_swap_loads_both_elements_before_it_stores_one() {
    let access = |line: &String| match line.matches("reinterpret_cast<device").count() {
        0 => None,
        1 if line.starts_with("*(reinterpret_cast") => Some("store"),
        1 if matches(r"^\w+ _\d+ = \*\(reinterpret_cast", line) => Some("load"),
        _ => Some("moved"),
    };
    let accesses = bodies("swap").iter().flatten().filter_map(access).join(" ");
    assert!(accesses.contains("load load store store") && !accesses.contains("moved"), "{accesses}");
}

#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn a_lock_has_fences_and_its_holder_uses_only_atomics_on_device_memory() {
    let step = |line: &String| match line {
        _ if line.contains("atomic_compare_exchange") => Some("take"),
        _ if matches(r"(_barrier|atomic_thread_fence)\(mem_flags::mem_device", line) => Some("fence"),
        _ if matches(r"^atomic_store_explicit\(.*, 0u, ", line) => Some("release"),
        _ if line.contains("(device atomic_uint*)") => Some("atomic"),
        _ if line.contains("reinterpret_cast<device") => Some("plain"),
        _ => line.contains("simd_all").then_some("vote"),
    };
    let steps = bodies("lock").iter().flatten().filter_map(step).dedup().join(" ");
    let sections = Regex::new("take.*?release( vote)?").unwrap();
    let sections = sections.find_iter(&steps).map(|section| section.as_str()).sorted().dedup().collect_vec();
    let (on_device, in_shared_memory) = ("take fence atomic fence release vote", "take fence release vote");
    assert_eq!(sections, [on_device, in_shared_memory]);
}

#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn the_programs_arithmetic_is_made_of_operators_and_not_of_calls() {
    for entry in ["multiply_add", "compensated_sums"] {
        let metal = bodies(entry).concat().join("\n");
        assert!(metal.contains("float") && !matches("spvF(Add|Sub|Mul)", &metal), "{metal}");
    }
}
