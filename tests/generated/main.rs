//! Every code version of a random nested program must give what the interpreter gives before fusion and flattening.
//!
//! `GENERATED_PROGRAMS` says how many programs each test tries, and `GENERATED_FROM` gives the first seed. A failure
//! prints its seed, and the program is left in Cargo's folder for temporary test files.

mod derivatives;
mod fuzz;
mod generator;
mod ranges;
mod smooth;
mod watching;
mod wrapping;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use lens_ir::{Param, ParamKind, Prim, Program, Scalar, Settings, Value, Version};
use lens_multicore::Cpu;
use lens_passes::{Stage, Target};
use lens_runtime::Device;
use lens_semantics::Fixture;
use lens_vulkan::{Vulkan, Wanted};

const VERSIONS: [Version; 3] = [Version::Outer, Version::Block, Version::Flat];

#[test]
fn every_version_agrees_on_the_interpreter() {
    check_programs(seeds(60), |subject| {
        let stages = [Stage::Flatten, Stage::Simplify, Stage::Expand].map(|stage| (stage, Target::Gpu));
        for (stage, target) in stages.into_iter().chain([(Stage::Expand, Target::Multicore)]) {
            let program = subject.at(stage, target)?;
            let compared = subject.compare(|arguments, version| {
                let settings = Settings { prefer: Some(version), params: small_grids(program), ..Settings::default() };
                lens_ir::interpret(program, arguments, &settings).map_err(|failure| failure.message)
            });
            compared.map_err(|why| format!("after `{stage}` for {target:?}, {why}"))?;
        }
        Ok(())
    });
}

/// With so few threads, each takes several points in turn, and reuses its memory for them.
fn small_grids(program: &Program) -> Vec<(String, i64)> {
    let is_grid = |param: &&Param| matches!(param.kind, ParamKind::BlockSize | ParamKind::BlockCount);
    program.tables.params.values().filter(is_grid).map(|param| (param.name.to_string(), 3)).collect()
}

#[test]
fn every_version_agrees_on_vulkan() {
    check_device(&mut Vulkan::open(Wanted::Any).expect("a Vulkan device"), Target::Gpu, seeds(8));
}

#[test]
fn every_version_agrees_on_the_cpu() {
    check_device(&mut Cpu::open().expect("the CPU device"), Target::Multicore, seeds(20));
}

fn kernels(expanded: &Program, target: Target) -> lens_kernels::host::Program {
    let mut options = lens_kernels::Options::default();
    options.processor =
        if target == Target::Multicore { lens_kernels::Processor::CPU } else { lens_kernels::Processor::GPU };
    lens_kernels::generate(expanded, &options).program
}

fn execute(
    device: &mut dyn Device,
    program: &lens_kernels::host::Program,
    arguments: &[lens_ir::Value],
    options: &lens_runtime::Options,
) -> Result<Vec<lens_ir::Value>, String> {
    let run = lens_runtime::Run {
        device,
        program,
        arguments,
        options,
        whereabouts: &Default::default(),
        loop_compiler: None,
    };
    // SAFETY: generated programs do not say `#[unsafe]`.
    unsafe { run.execute() }.map(|outcome| outcome.results).map_err(|error| error.message)
}

fn check_device(device: &mut dyn Device, target: Target, seeds: Range<u64>) {
    check_programs(seeds, |subject| {
        let program = kernels(subject.at(Stage::Expand, target)?, target);
        subject.compare(|arguments, version| {
            let options = lens_runtime::Options { prefer: Some(version), ..lens_runtime::Options::default() };
            execute(device, &program, arguments, &options)
        })
    });
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

fn seeds(default_count: u64) -> Range<u64> {
    let first = number("GENERATED_FROM").unwrap_or(0);
    first..first + number("GENERATED_PROGRAMS").unwrap_or(default_count)
}

fn check_programs(seeds: Range<u64>, check: impl FnMut(&Subject) -> Result<(), String>) {
    check_sources(seeds, generator::program, check);
}

fn check_sources(
    seeds: Range<u64>,
    generate: fn(u64) -> String,
    mut check: impl FnMut(&Subject) -> Result<(), String>,
) {
    let (mut db, mut failed) = (Fixture::new(""), Vec::new());
    for seed in seeds {
        let source = generate(seed);
        db.write("main.fut", Some(&source));
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&Subject { db: &db, seed })));
        if let Err(message) = outcome.unwrap_or_else(|_| Err("a panic".into())) {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated{seed}.fut"));
            std::fs::write(&path, source).expect("a writable folder");
            println!("seed {seed} ({}): {message}", path.display());
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

struct Subject<'a> {
    db: &'a Fixture,
    seed: u64,
}

impl Subject<'_> {
    fn at(&self, stage: Stage, target: Target) -> Result<&Program, String> {
        self.entry_at("main", stage, target)
    }

    fn entry_at(&self, entry: &str, stage: Stage, target: Target) -> Result<&Program, String> {
        if let Some(error) = self.db.diagnostics().into_iter().find(|it| it.is_error()) {
            return Err(format!("{}, at `{}`", error.message, self.db.text(error.at)));
        }
        let compiled = lens_passes::compile(self.db, self.db.entry(entry), target, stage);
        compiled.map(|compiled| &compiled.program).map_err(|failure| failure.message.clone())
    }

    /// Tries an input with several segments, one with empty rows and one with no segments.
    fn compare(&self, mut run: impl FnMut(&[Value], Version) -> Result<Vec<Value>, String>) -> Result<(), String> {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        // The second is wide enough for the CPU to vectorise.
        for (w, h) in [(rng.u64(3..=5), rng.u64(2..=4)), (rng.u64(9..=13), rng.u64(1..=5)), (2, 0), (0, 2)] {
            let arguments = [vec![], vec![w], vec![w, h]].map(|shape| {
                let elements = (0..shape.iter().product::<u64>()).map(|_| Scalar::from(rng.i64(-3..12)));
                Value::from_scalars(Prim::I64, shape.clone(), elements)
            });
            let expected = lens_ir::interpret(self.at(Stage::Soacs, Target::Gpu)?, &arguments, &Settings::default());
            let expected = expected.map_err(|failure| format!("before flattening: {failure}"))?;
            for version in VERSIONS {
                let agree =
                    |results: Vec<Value>| lens_runtime::data::compare(&results, &expected).map_err(|it| it.to_string());
                let input = || arguments.each_ref().map(|value| lens_runtime::data::Text(value).to_string()).join(" ");
                run(&arguments, version).and_then(agree).map_err(|why| format!("{version} on {}: {why}", input()))?;
            }
        }
        Ok(())
    }
}
