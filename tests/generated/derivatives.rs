//! Forward mode, reverse mode and a finite difference must agree on random functions, and so must every code version.

use lens_ir::{Prim, Scalar, Settings, Value, Version, interpret};
use lens_multicore::Cpu;
use lens_passes::{Stage, Target};
use lens_runtime::Device;
use lens_vulkan::{Vulkan, Wanted};

use crate::{Subject, VERSIONS, check_sources, execute, kernels, seeds, small_grids, smooth};

#[test]
fn both_modes_agree_with_a_finite_difference() {
    check_sources(seeds(40), smooth::program, |subject| {
        let (main, difference) =
            (subject.at(Stage::Ad, Target::Gpu)?, subject.entry_at("difference", Stage::Ad, Target::Gpu)?);
        for point in points(subject.seed) {
            let [forward, reverse] = numbers(interpret(main, &point, &Settings::default()).map_err(|it| it.message))?;
            require_close(forward, reverse, 1e-9).map_err(|why| format!("forward and reverse mode give {why}"))?;
            // A step may cross a kink, or be too long for a sharp bend.
            let by_step = |step: f64| {
                let arguments = [&[Scalar::from(step).into()], &point[..]].concat();
                let [slope] =
                    numbers(interpret(difference, &arguments, &Settings::default()).map_err(|it| it.message))?;
                require_close(reverse, slope, 1e-5).map_err(|why| format!("reverse mode and the difference give {why}"))
            };
            by_step(1e-6).or_else(|_| by_step(1e-8)).or_else(|_| by_step(1e-10))?;
        }
        Ok(())
    });
}

#[test]
fn derivatives_survive_the_later_passes() {
    check_sources(seeds(10), smooth::program, |subject| {
        let program = subject.at(Stage::Expand, Target::Gpu)?;
        compare(subject, |point, version| {
            let settings = Settings { prefer: Some(version), params: small_grids(program), ..Settings::default() };
            interpret(program, point, &settings).map_err(|failure| failure.message)
        })
    });
}

#[test]
fn derivatives_agree_on_the_cpu() {
    check_device(&mut Cpu::open().expect("the CPU device"), Target::Multicore, 6);
}

#[test]
fn derivatives_agree_on_vulkan() {
    check_device(&mut Vulkan::open(Wanted::Any).expect("a Vulkan device"), Target::Gpu, 2);
}

fn check_device(device: &mut dyn Device, target: Target, count: u64) {
    check_sources(seeds(count), smooth::program, |subject| {
        let program = kernels(subject.at(Stage::Expand, target)?, target);
        compare(subject, |point, version| {
            execute(device, &program, point, &lens_runtime::Options { prefer: Some(version), ..Default::default() })
        })
    });
}

fn compare(
    subject: &Subject,
    mut run: impl FnMut(&[Value], Version) -> Result<Vec<Value>, String>,
) -> Result<(), String> {
    for point in points(subject.seed) {
        let expected = interpret(subject.at(Stage::Ad, Target::Gpu)?, &point, &Settings::default());
        let expected: [f64; 2] = numbers(expected.map_err(|it| it.message))?;
        for version in VERSIONS {
            let check = |found: [f64; 2]| (0..2).try_for_each(|mode| require_close(found[mode], expected[mode], 1e-7));
            numbers(run(&point, version))
                .and_then(check)
                .map_err(|why| format!("{version} on {:?}: {why}", point[2].shape))?;
        }
    }
    Ok(())
}

/// One with several rows, one that is wide enough for the CPU to vectorise, one with empty rows and one with none.
fn points(seed: u64) -> [[Value; 3]; 4] {
    let mut rng = fastrand::Rng::with_seed(seed);
    [(3, 2), (2, 9), (2, 0), (0, 2)].map(|(w, h)| {
        [vec![], vec![w], vec![w, h]].map(|shape| {
            let elements = (0..shape.iter().product::<u64>()).map(|_| Scalar::from(rng.f64() * 2.0 - 1.0));
            Value::from_scalars(Prim::F64, shape.clone(), elements)
        })
    })
}

fn numbers<const N: usize>(results: Result<Vec<Value>, String>) -> Result<[f64; N], String> {
    results.map(|results| std::array::from_fn(|position| results[position].get(0).float()))
}

fn require_close(x: f64, y: f64, tolerance: f64) -> Result<(), String> {
    if (x - y).abs() <= tolerance * x.abs().max(1.0) { Ok(()) } else { Err(format!("{x} and {y}")) }
}
