//! What a device shows of the inside of a random program must be what the interpreter shows.

use std::io;
use std::path::Path;
use std::sync::Arc;

use lens_ide::values::{Inspector, Observation, Pick, Question, Runner, binders_named};
use lens_ide::{Database, Disk, Entry, Place, Stamp, Target};
use lens_ir::{Prim, Scalar, Value};
use lens_kernels::host::Program;
use lens_multicore::Cpu;
use lens_runtime::{Device, Run, RunError};
use lens_vulkan::{Vulkan, Wanted};

use crate::{generator, seeds};

const VARIABLES_PER_PROGRAM: usize = 2;

struct NoDisk;

impl Disk for NoDisk {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn stamp(&self, _: &Path) -> io::Result<Stamp> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> Vec<String> {
        Vec::new()
    }
}

struct OnDevice<'a>(&'a mut dyn Device);

impl Runner for OnDevice<'_> {
    fn run(&mut self, program: &Program, arguments: &[Value]) -> Result<Vec<Value>, RunError> {
        let run = Run {
            device: self.0,
            program,
            arguments,
            options: &Default::default(),
            whereabouts: &Default::default(),
            loop_compiler: None,
        };
        // SAFETY: generated programs do not say `#[unsafe]`.
        Ok(unsafe { run.execute() }?.results)
    }

    fn log(&mut self, program: &Program, arguments: &[Value]) -> Result<(Vec<u8>, Option<RunError>), RunError> {
        let run = Run {
            device: self.0,
            program,
            arguments,
            options: &Default::default(),
            whereabouts: &Default::default(),
            loop_compiler: None,
        };
        // SAFETY: likewise.
        unsafe { run.log() }
    }
}

#[test]
fn the_cpu_shows_the_values_that_the_interpreter_does() {
    check(&mut Cpu::open().expect("the CPU device"), Target::Cpu, 12);
}

#[test]
fn vulkan_shows_the_values_that_the_interpreter_does() {
    check(&mut Vulkan::open(Wanted::Any).expect("a Vulkan device"), Target::Gpu, 4);
}

fn check(device: &mut dyn Device, target: Target, count: u64) {
    let (mut db, mut runner, mut shown) = (Database::new(Arc::new(NoDisk)), OnDevice(device), 0);
    for seed in seeds(count) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let source = with_traces(&generator::program(seed), &mut rng);
        db.set_text(Path::new("/main.fut"), &source);
        let entry = Entry::named(&db, db.file(Path::new("/main.fut")), "main").unwrap().on(target);
        let mut arguments = Vec::from([vec![], vec![4], vec![4, 3]].map(|shape| {
            let elements = (0..shape.iter().product::<u64>()).map(|_| Scalar::from(rng.i64(-3..12)));
            Value::from_scalars(Prim::I64, shape.clone(), elements)
        }));
        let mut agreed = |question: Question| -> Observation {
            let [expected, found] = [None, Some(&mut runner as &mut dyn Runner)].map(|runner| {
                let (algorithms, settings) = (&Default::default(), &Default::default());
                let runner = runner.map(|runner| runner as &mut dyn Runner);
                Inspector { db: &db, entry: &entry, arguments: &mut arguments, runner, algorithms, settings }
                    .answer(&question)
            });
            assert_eq!(found, expected, "seed {seed}, {question:?} of\n{source}");
            found.unwrap()
        };
        shown += agreed(Question::Traces).lines.len();

        let binders = (1..).map(|number| binders_named(&db, entry.file, &format!("v{number}"), None).pop());
        let binders: Vec<_> = binders.take(60).flatten().collect();
        for binder in rng.choose_multiple(binders, VARIABLES_PER_PROGRAM) {
            let question = |pick| Question::Variable { binder: Place::new(&db, binder), pick, wants_picture: false };
            let first = agreed(question(Pick::default()));
            let iteration = first.levels.iter().map(|level| rng.i64(0..level.count.unwrap_or(2))).collect();
            shown += agreed(question(Pick { iteration, ..Pick::default() })).lines.len();
        }
    }
    assert!(shown > 0);
}

/// Traces the values of some of the `let`s.
fn with_traces(source: &str, rng: &mut fastrand::Rng) -> String {
    let (library, main) = source.split_at(source.find("entry main").unwrap());
    let line = |line: &str| match line.rfind("let v") {
        Some(start) if rng.u32(..3) == 0 => {
            format!("{}{}\n", &line[..start], line[start..].replacen(" = ", " = #[trace] ", 1))
        }
        _ => format!("{line}\n"),
    };
    library.to_owned() + &main.lines().map(line).collect::<String>()
}
