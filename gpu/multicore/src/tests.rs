//! Every operation, as scalar and as vector code. Whole programs test the rest.

mod aarch64;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use lens_ir::samples::{edge_cases, is_right, operations};
use lens_ir::{MathFn, Prim, PrimOp, Scalar, Value};
use lens_kernels::Val;
use lens_kernels::code::{Function, Kernel, Type};
use lens_runtime::{Address, Compiled, Device, Position};

use crate::{Cpu, tasks};

/// A loop that stores a function of two arrays' elements in a third.
fn compile(
    cpu: &mut Cpu,
    prim: Prim,
    count: usize,
    independent: bool,
    element: impl for<'b> Fn(&[Val<'b>]) -> Val<'b>,
) -> Compiled {
    let (function, _) = Function::build(&[Type::Block; 3], |b, blocks| {
        b.span(b.constant(0i64), b.constant(count as i64), independent, |i| {
            let result = element(&[0, 1].map(|operand| blocks[operand].elements(prim).at(i).get()));
            blocks[2].elements(result.prim()).at(i).set(result);
        });
        Vec::new()
    });
    // SAFETY: the builder made the kernel, and it has one thread.
    unsafe { cpu.compile(&Arc::new(Kernel { function, constants: 1 }), &[1]) }.unwrap()
}

/// The block has room for as many elements of any type.
fn upload(cpu: &mut Cpu, prim: Prim, elements: &[Scalar]) -> Address {
    let block = cpu.allocate(16 * elements.len() as u64).unwrap();
    let bytes = Value::from_scalars(prim, Vec::new(), elements.iter().copied()).bytes;
    cpu.write(Position { block, offset: 0 }, &bytes).unwrap();
    block
}

fn download(cpu: &mut Cpu, block: Address, prim: Prim, count: usize) -> Value {
    let mut array = Value { prim, shape: vec![count as u64], bytes: vec![0; count * prim.bytes()] };
    cpu.finish(&mut [(Position { block, offset: 0 }, &mut array.bytes)]).unwrap();
    array
}

fn check(cpu: &mut Cpu, op: PrimOp, prim: Prim, constant: Option<Scalar>) {
    let values = edge_cases(prim);
    let rows: Vec<_> =
        values.iter().flat_map(|&x| values.iter().map(move |&y| [x, constant.unwrap_or(y), x])).collect();
    let blocks = [0, 1, 2].map(|column| upload(cpu, prim, &rows.iter().map(|row| row[column]).collect::<Vec<_>>()));
    for independent in [false, true] {
        let kernel = compile(cpu, prim, rows.len(), independent, |args| {
            let b = args[0].b;
            b.prim(op, &[args[0], constant.map_or(args[1], |constant| b.constant(constant)), args[0]][..op.arity()])
        });
        // SAFETY: the kernel takes three blocks, with an element for each row.
        unsafe { cpu.launch(kernel, 1, &blocks) }.unwrap();
        let results = download(cpu, blocks[2], op.result(prim), rows.len());
        for (row, got) in rows.iter().zip(results.elements()) {
            let args = &row[..op.arity()];
            assert!(is_right(op, args, got), "{op:?} {args:?} is {got}, not {}", op.eval(args));
        }
    }
    // SAFETY: the work is finished.
    blocks.into_iter().for_each(|block| unsafe { cpu.free(block) });
}

#[test]
fn every_operation_has_its_meaning_at_every_type() {
    let mut cpu = Cpu::open().unwrap();
    for &prim in Prim::ALL {
        let fused = prim.is_float().then_some(PrimOp::Math(MathFn::Fma));
        operations(prim).into_iter().chain(fused).for_each(|op| check(&mut cpu, op, prim, None));
    }
}

#[test]
fn constant_operands_give_the_same_results() {
    use PrimOp::*;
    let mut cpu = Cpu::open().unwrap();
    for prim in [Prim::I8, Prim::I32, Prim::U32, Prim::I64] {
        for constant in [0, -1, 3, 7, -4, 64, 65, 127, 641, 65537, 2147483647, 4294967291]
            .map(|value| Scalar::from_int(prim, value))
        {
            [Div, Mod, Quot, Rem, Shl, Shr].into_iter().for_each(|op| check(&mut cpu, op, prim, Some(constant)));
        }
    }
}

#[test]
fn a_divisor_that_a_loop_does_not_change_gives_the_same_results() {
    let mut cpu = Cpu::open().unwrap();
    for prim in [Prim::I8, Prim::U16, Prim::I32, Prim::U32, Prim::I64, Prim::U64] {
        // Around these, a number stops being below a divisor's reciprocal.
        let bounds = [3, 7, 641].map(|divisor| i128::from(u64::MAX) / divisor);
        let near_bounds = bounds.into_iter().flat_map(|bound| bound - 2..bound + 2).chain([3, 7, 641]);
        let values: Vec<_> =
            edge_cases(prim).into_iter().chain(near_bounds.map(|it| Scalar::from_int(prim, it))).collect();
        let blocks = [(); 2].map(|()| upload(&mut cpu, prim, &values));
        for op in [PrimOp::Div, PrimOp::Quot] {
            let (function, _) = Function::build(&[Type::Block, Type::Block, prim.into()], |b, args| {
                b.times(b.constant(values.len() as i64), |i| {
                    args[1].elements(prim).at(i).set(args[0].elements(prim).at(i).get().binary(op, args[2]));
                });
                Vec::new()
            });
            // SAFETY: the builder made the kernel, and it has one thread.
            let kernel = unsafe { cpu.compile(&Arc::new(Kernel { function, constants: 1 }), &[1]) }.unwrap();
            for &divisor in &values {
                // SAFETY: the kernel takes two blocks with an element for each value, and the divisor.
                unsafe { cpu.launch(kernel, 1, &[blocks[0], blocks[1], divisor.bits()]) }.unwrap();
                for (&x, got) in values.iter().zip(download(&mut cpu, blocks[1], prim, values.len()).elements()) {
                    assert_eq!(got, op.eval(&[x, divisor]), "{op:?} {x} {divisor}");
                }
            }
        }
    }
}

#[test]
fn every_f16_is_widened_exactly_and_every_float_near_one_is_rounded_correctly() {
    let halves = (0..=u16::MAX).map(|bits| Scalar::from_bits(Prim::F16, bits.into()));
    // Each is an `f16`, or halfway between two, or a neighbour of either.
    let near = |coarse: u32| [0, 1, u32::MAX].map(|step| (coarse << 12).wrapping_add(step));
    let singles = (0..1 << 20).flat_map(near).map(|bits| Scalar::from_bits(Prim::F32, bits.into()));
    let in_range = singles.filter(|x| (1e-8..1e5).contains(&x.float().abs()));
    let mut cpu = Cpu::open().unwrap();
    for (to, values) in [(Prim::F32, halves.collect::<Vec<_>>()), (Prim::F16, in_range.collect())] {
        let from = values[0].prim();
        let (given, results) = (upload(&mut cpu, from, &values), upload(&mut cpu, from, &values));
        for independent in [false, true] {
            let kernel = compile(&mut cpu, from, values.len(), independent, |args| args[0].to(to));
            // SAFETY: the kernel takes three blocks, with an element for each value.
            unsafe { cpu.launch(kernel, 1, &[given, given, results]) }.unwrap();
            for (&x, got) in values.iter().zip(download(&mut cpu, results, to, values.len()).elements()) {
                assert!(is_right(PrimOp::Convert(to), &[x], got), "{x} is {got}");
            }
        }
    }
}

#[test]
fn every_task_has_run_once_when_a_launch_returns() {
    for count in (0..400).map(|round| round % 40) {
        let runs: Arc<Vec<AtomicU32>> = Arc::new((0..count).map(|_| 0.into()).collect());
        let seen = runs.clone();
        tasks::run(count, || {}, move |task, _| _ = runs[task as usize].fetch_add(1, Ordering::Relaxed));
        assert!(seen.iter().all(|runs| runs.load(Ordering::Relaxed) == 1));
    }
}
