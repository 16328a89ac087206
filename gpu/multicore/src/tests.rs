//! Every operation, as scalar and as vector code. Whole programs test the rest.

mod aarch64;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use lens_ir::samples::{edge_cases, is_right, operations};
use lens_ir::{MathFn, Prim, PrimOp, Scalar, Value};
use lens_kernels::Val;
use lens_kernels::code::{Function, Kernel, Type};
use lens_runtime::{Compiled, Device, Position};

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

fn check(cpu: &mut Cpu, op: PrimOp, prim: Prim, constant: Option<Scalar>) {
    let values = edge_cases(prim);
    let rows: Vec<_> =
        values.iter().flat_map(|&x| values.iter().map(move |&y| [x, constant.unwrap_or(y), x])).collect();
    let blocks = [0, 1, 2].map(|column| {
        let block = cpu.allocate(16 * rows.len() as u64).unwrap();
        let bytes = Value::from_scalars(prim, Vec::new(), rows.iter().map(|row| row[column])).bytes;
        cpu.write(Position { block, offset: 0 }, &bytes).unwrap();
        block
    });
    for independent in [false, true] {
        let kernel = compile(cpu, prim, rows.len(), independent, |args| {
            let b = args[0].b;
            b.prim(op, &[args[0], constant.map_or(args[1], |constant| b.constant(constant)), args[0]][..op.arity()])
        });
        // SAFETY: the kernel takes three blocks, with an element for each row.
        unsafe { cpu.launch(kernel, 1, &blocks) }.unwrap();
        let mut results = Value::from_scalars(op.result(prim), Vec::new(), rows.iter().map(|_| Scalar::FALSE));
        cpu.finish(&mut [(Position { block: blocks[2], offset: 0 }, &mut results.bytes)]).unwrap();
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
        for constant in
            [0, -1, 3, 7, -4, 64, 65, 127, 2147483647, 4294967291].map(|value| Scalar::from_int(prim, value))
        {
            [Div, Mod, Quot, Rem, Shl, Shr].into_iter().for_each(|op| check(&mut cpu, op, prim, Some(constant)));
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
