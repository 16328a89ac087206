//! Host programs, from arguments to results and profiles.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use expect_test::expect;
use fastrand::Rng;
use lens_ir::{
    FunctionId, Message, Origin, Param, ParamId, ParamKind, Part, Scalar, Signature, SourceType, Value, Version,
};
use lens_kernels::code::{Function, Id, Type};
use lens_kernels::host::{Check, Copy, Guard, HostFunction, HostOp, Launch, NamedKernel, Program};
use lens_kernels::{Builder, Val};
use lens_runtime::{ErrorKind, Options, Outcome, Run, RunError};
use lens_syntax::Prim;

use super::{Bench, numbers};

/// Builds the only function of a program `main (xs: *[]i64): []i64`.
struct Host<'b, 'p> {
    b: &'b Builder,
    program: &'p mut Program,
    length: Val<'b>,
    xs: Val<'b>,
}

fn origin(number: usize) -> Origin {
    Origin::new(number)
}

/// `main` gives the block of its result, which is as long as its argument.
fn program(main: impl for<'b> FnOnce(&mut Host<'b, '_>) -> Val<'b>) -> Program {
    let array = SourceType::plain(Prim::I64, 1);
    let mut program = Program {
        signature: Signature::new("main".into(), vec![("xs".into(), array.clone())], array),
        consumes: vec![true],
        params: Default::default(),
        functions: Default::default(),
        entry: FunctionId::new(0),
        globals: Vec::new(),
        kernels: Default::default(),
        checks: Vec::new(),
    };
    let (code, notes) = Function::build(&[Prim::I64.into(), Type::Block], |b, args| {
        vec![args[0], main(&mut Host { b, program: &mut program, length: args[0], xs: args[1] })]
    });
    program.functions.push(HostFunction { name: "main".into(), code, notes });
    program
}

impl<'b> Host<'b, '_> {
    fn int(&self, value: i64) -> Val<'b> {
        self.b.constant(value)
    }

    fn allocate(&self, length: Val<'b>) -> Val<'b> {
        let factors = vec![self.int(8).operand, length.operand];
        self.b.host(&[Type::Block], HostOp::Alloc { factors, origin: origin(1) })[0]
    }

    fn copy(&self, to: (Val<'b>, i64), from: (Val<'b>, i64), length: i64) {
        let [to_offset, from_offset, bytes] = [to.1, from.1, length].map(|count| self.int(8 * count).operand);
        let copy = Copy { to: to.0.reg(), to_offset, from: from.0.reg(), from_offset, bytes, origin: origin(2) };
        self.b.host(&[], HostOp::Copy(copy));
    }

    /// Launches one block.
    fn launch(&mut self, block_size: Val<'b>, body: impl FnOnce(Val<'b>)) {
        let closure = self.b.kernel(block_size, || body(self.b.id(Id::Lane).to(Prim::I64)));
        let (name, code, origin) = ("main.map".into(), Arc::new(closure.kernel), origin(3));
        let kernel =
            self.program.kernels.push(NamedKernel { name, code, notes: closure.notes, origin, choices: vec![] });
        let blocks = self.int(1).operand;
        self.b.host(&[], HostOp::Launch(Launch { kernel, blocks, constants: closure.constants, args: closure.args }));
    }

    /// Sets each element of `to` to one more than that of `from`.
    fn increment(&mut self, to: Val<'b>, from: Val<'b>) {
        let (b, length, size) = (self.b, self.length, self.int(32));
        let [to, from] = [to, from].map(|block| block.elements(Prim::I64));
        self.launch(size, |lane| b.range(lane, length, size, |index| to.at(index).set(from.at(index).get() + 1)));
    }
}

fn run(program: &Program, xs: impl IntoIterator<Item = i64>, options: &Options) -> Result<Outcome, RunError> {
    run_on(&mut Bench::new(), program, numbers(Prim::I64, xs), options)
}

fn run_on(bench: &mut Bench, program: &Program, xs: Value, options: &Options) -> Result<Outcome, RunError> {
    let whereabouts = &Default::default();
    // SAFETY: The kernels of these tests stay inside their blocks.
    unsafe {
        Run { device: &mut bench.device, program, arguments: &[xs], options, whereabouts, loop_compiler: None }
            .execute()
    }
}

fn result(program: &Program, xs: impl IntoIterator<Item = i64>, options: &Options) -> Vec<i64> {
    run(program, xs, options).unwrap().results[0].elements().map(Scalar::i64).collect()
}

fn failure(program: &Program) -> (Origin, String) {
    let error = run(program, [0], &Options::default()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Program);
    (error.origin, error.message)
}

#[test]
fn the_host_and_the_device_see_each_others_writes() {
    const LENGTH: usize = 10_000;
    let (mut rng, mut model) = (Rng::with_seed(1), [vec![0; LENGTH], vec![7; LENGTH]]);
    let program = program(|host| {
        let blocks = [host.xs, host.allocate(host.length)];
        let b = host.b;
        let element = |block: usize, index: usize| blocks[block].elements(Prim::I64).at(b.constant(index as i64));
        b.times(host.length, |index| blocks[1].elements(Prim::I64).at(index).set(7));
        for step in 0..600 {
            // Mostly around the edge of a page, so that the accesses meet.
            let mut index = || if rng.u8(..4) == 0 { rng.usize(..LENGTH - 8) } else { rng.usize(4088..4104) };
            let (i, j, to, from) = (index(), index(), rng.usize(..2), rng.usize(..2));
            match rng.u8(..12) {
                0 => {
                    host.increment(blocks[to], blocks[from]);
                    model[to] = model[from].iter().map(|x| x + 1).collect();
                }
                1..4 => {
                    host.copy((blocks[to], i as i64), (blocks[1 - to], j as i64), 3);
                    (0..3).for_each(|k| model[to][i + k] = model[1 - to][j + k]);
                }
                4..8 => {
                    element(to, i).set(step);
                    model[to][i] = step;
                }
                _ => {
                    element(to, i).set(element(from, j).get() + step);
                    model[to][i] = model[from][j] + step;
                }
            }
        }
        host.xs
    });
    assert!(result(&program, [0; LENGTH], &Options::default()) == model[0]);
}

#[test]
fn every_run_starts_from_the_same_arguments() {
    let program = program(|host| {
        host.increment(host.xs, host.xs);
        host.xs
    });
    let outcome = run(&program, [1, 2], &Options { runs: 3, profile: true, ..Options::default() }).unwrap();
    assert_eq!((outcome.results, outcome.times.len()), (vec![numbers(Prim::I64, [2, 3])], 3));
}

#[test]
fn a_loop_of_launches_reuses_memory_and_waits_once() {
    let program = program(|host| {
        let (b, current) = (host.b, host.b.cell(host.xs));
        b.times(host.int(600), |_| {
            let next = host.allocate(host.length);
            host.increment(next, current.get());
            current.set(next);
        });
        b.host(&[], HostOp::Clear(host.xs.reg()));
        host.copy((host.xs, 1), (current.get(), 0), 2);
        host.xs
    });
    let outcome = run(&program, 0..4, &Options { profile: true, ..Options::default() }).unwrap();
    assert_eq!(outcome.results, [numbers(Prim::I64, [0, 600, 601, 0])]);

    let profile = outcome.profile.unwrap();
    let activities: Vec<_> = profile.activities.iter().map(|it| (it.name.as_str(), it.launches, it.bytes)).collect();
    assert_eq!(activities, [("main.map", 600, None), ("clear", 1, Some(32)), ("copy", 1, Some(32))]);
    assert_eq!((profile.waits, profile.allocations[0].count, profile.allocations[0].total_bytes), (1, 600, 600 * 32));
    // The new block, the current one, and the one that a register still holds from the round before.
    assert_eq!(profile.peak_bytes - profile.resident_bytes, 3 * 32);
    assert!(profile.timeline.is_sorted_by_key(|event| event.start) && !profile.activities[0].time.is_zero());

    let trace: serde_json::Value =
        serde_json::from_str(&profile.chrome_trace(|origin| format!("\"{origin}\""))).unwrap();
    let slices = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    assert_eq!(slices.filter(|event| event["args"]["source"] == "\"origin3\"").count(), 600);
}

#[test]
fn a_kernels_failure_comes_before_the_hosts() {
    let program = program(|host| {
        let message = Message(vec![Part::Text("bad index ".into()), Part::Value(Prim::I64)]);
        host.program.checks.push(Check { message, origin: origin(4) });
        let status = host.b.host(&[Type::Block], HostOp::Status)[0].elements(Prim::I64);
        host.launch(host.int(1), |lane| {
            [(0, 1), (1, -5)].into_iter().for_each(|(at, word)| status.at(lane + at).set(word))
        });
        host.b.host(&[], HostOp::Fail { message: Message::text("too late"), origin: origin(5) });
        host.xs
    });
    assert_eq!(failure(&program), (origin(4), "bad index -5".into()));
}

#[test]
fn what_does_not_fit_is_located_and_the_device_lives_on() {
    let allocating = |length: i64| program(|host| host.allocate(host.int(length)));
    let launching = |threads: i64, shared: i64| {
        program(|host| {
            let array = host.b.shared(Prim::I64, host.int(shared));
            host.launch(host.int(threads), |lane| array.at(lane).set(lane));
            host.xs
        })
    };
    let overrunning = program(|host| {
        host.copy((host.xs, 1), (host.xs, 0), 1);
        host.xs
    });
    let mut bench = Bench::with(|support| {
        let limits = &mut support.limits;
        (limits.max_block_size, limits.shared_bytes, limits.max_allocation_bytes, limits.memory_bytes) =
            (64, 1024, 4096, 4096);
    });
    let programs =
        [allocating(1000), allocating(1 << 62), allocating(500), launching(65, 65), launching(1, 129), overrunning];
    let mut run = |program| run_on(&mut bench, program, numbers(Prim::I64, [0]), &Options::default());
    let errors =
        programs.iter().map(|program| run(program).unwrap_err()).map(|error| format!("{}: {error}\n", error.origin));
    expect![[r#"
        origin1: out of memory: this needs 8 × 1000 bytes (7.8 KiB), but the device's largest allocation is 4.0 KiB
        origin1: out of memory: this needs 8 × 4611686018427387904 bytes (over 16 EiB), but the device's largest allocation is 4.0 KiB
        origin1: out of memory: this needs 8 × 500 bytes (3.9 KiB), but the program already uses 16 B of the device's 4.0 KiB
        origin3: kernel main.map needs 65 threads in a block, and the limit is 64
        origin3: kernel main.map needs 1032 bytes of shared memory in a block, and the limit is 1024
        origin2: an unchecked index is out of bounds
    "#]].assert_eq(&errors.collect::<String>());
    assert!(run(&launching(64, 128)).is_ok());
}

#[test]
fn recursion_outgrows_the_native_stack() {
    let program = program(|host| {
        let (b, depth) = (host.b, host.xs.elements(Prim::I64).first());
        b.when(depth.get().lt(300_000), || {
            depth.set(depth.get() + 1);
            let args = vec![host.length.operand, host.xs.operand];
            b.host(&[Prim::I64.into(), Type::Block], HostOp::Call(FunctionId::new(0), args));
        });
        host.xs
    });
    assert_eq!(result(&program, [0], &Options::default()), [300_000]);
}

#[test]
fn globals_and_constants_outlive_each_run() {
    let mut program = program(|host| host.b.host(&[Type::Block], HostOp::Global(FunctionId::new(1)))[0]);
    let constant: Arc<Value> = numbers(Prim::I64, [4, 2]).into();
    let (code, notes) = Function::build(&[], |b, _| b.host(&[Type::Block], HostOp::Constant(constant)));
    program.globals.push(program.functions.push(HostFunction { name: "global".into(), code, notes }));
    assert_eq!(result(&program, [0, 0], &Options { runs: 2, ..Options::default() }), [4, 2]);
}

#[test]
fn versions_follow_thresholds_preferences_and_limits() {
    // The argument is the block size that the block version needs.
    let program = program(|host| {
        host.program.params.push(Param { name: "outer".into(), kind: ParamKind::Threshold(100) });
        let slot = host.xs.elements(Prim::I64).first();
        let guard = |version, threshold, block_sizes| Guard { version, threshold, block_sizes, shared_bytes: vec![] };
        let guards = vec![
            guard(Version::Outer, Some((ParamId::new(0), host.int(50).operand)), vec![]),
            guard(Version::Block, None, vec![slot.get().operand]),
            guard(Version::Flat, None, vec![]),
        ];
        slot.set(host.b.host(&[Prim::I64.into()], HostOp::Choose { guards, origin: origin(6) })[0]);
        host.xs
    });
    let choice = |block_size, prefer, threshold: Option<i64>| {
        let params = threshold.map(|value| ("outer".into(), value)).into_iter().collect();
        result(&program, [block_size], &Options { prefer, params, ..Options::default() })[0]
    };
    assert_eq!(choice(1, None, None), 1);
    assert_eq!(choice(1, None, Some(50)), 0);
    assert_eq!(choice(1, Some(Version::Flat), Some(50)), 2);
    assert_eq!(choice(1 << 20, Some(Version::Block), None), 2);
}
