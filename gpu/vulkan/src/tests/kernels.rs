//! Control flow, memory and cooperation between threads.

use std::sync::Arc;

use lens_ir::{PrimOp, Scalar};
use lens_kernels::Array;
use lens_kernels::code::{Fence, Function, Id, Kernel, Order, Type};
use lens_runtime::{Device, DeviceError};
use lens_syntax::Prim;

use super::{BLOCK_SIZE, Bench, numbers, thread};

const LANES: std::ops::Range<i64> = 0..BLOCK_SIZE as i64;

#[test]
fn loops_leave_early_and_threads_return() {
    let arrays = Bench::new().launch(1, vec![numbers(Prim::I32, LANES.map(|_| -1))], |b, arrays| {
        let (lane, sum) = (thread(b), b.cell(b.number(Prim::I32, 0)));
        b.when(lane.eq(3), || b.ret(&[]));
        b.range(lane.lit(1), lane.lit(100_000), lane.lit(2), |odd| {
            b.leave_if(odd.ge(lane * 2));
            b.repeat(|| b.either(lane.lt(9), || b.leave(), || b.leave()));
            b.times(lane, |_| b.leave());
            sum.update(|sum| sum + odd);
        });
        arrays[0].at(lane).set(sum.get());
    });
    assert_eq!(arrays[0], numbers(Prim::I32, LANES.map(|lane| if lane == 3 { -1 } else { lane * lane })));
}

#[test]
fn a_guarded_load_does_not_happen() {
    let arrays = Bench::new().launch(1, vec![numbers(Prim::I64, [1 << 44, 7])], |b, arrays| {
        let index = arrays[0].first().get();
        let element = b.choose(index.lt(2), || arrays[0].at(index).get(), || index.lit(-1));
        b.when(thread(b).eq(0), || arrays[0].at(index.lit(1)).set(element));
    });
    assert_eq!(arrays[0], numbers(Prim::I64, [1 << 44, -1]));
}

#[test]
fn every_type_passes_through_shared_memory_and_shuffles() {
    let value = |lane: i64| lane % 3 * (lane - 40);
    let inputs = Prim::ALL.iter().map(|&prim| numbers(prim, LANES.map(value)));
    let arrays = Bench::new().launch(1, inputs.collect(), |b, arrays| {
        let lane = thread(b);
        for array in arrays {
            let shared = b.shared(array.prim, b.number(Prim::I64, BLOCK_SIZE));
            shared.at(lane).set(array.at(lane).get());
            b.barrier(Fence::Shared);
            let mirrored = shared.at(lane ^ (BLOCK_SIZE - 1)).get();
            array.at(lane).set(mirrored.shuffle((lane % b.id(Id::SubgroupSize)) ^ 1));
        }
    });
    for array in arrays {
        assert_eq!(array, numbers(array.prim, LANES.map(|lane| value(lane ^ (LANES.end - 2)))));
    }
}

#[test]
fn calls_reach_private_arrays_and_tables() {
    let arrays = Bench::new().launch(1, vec![numbers(Prim::I32, LANES)], |b, arrays| {
        let callee = b.define("look_up", &[Prim::I32.into()], |args| {
            let squares = b.private(Prim::I32, b.number(Prim::I64, 4));
            b.unrolled(args[0].lit(4), |index| squares.at(index).set(index * index));
            let signs = b.table([false, true, true, false].map(Scalar::from).into());
            vec![squares.at(args[0]).get(), signs.at(args[0]).get()]
        });
        let results = b.call(callee, &[thread(b) & 3]);
        arrays[0].at(thread(b)).set(results[1].select(-results[0], results[0]));
    });
    assert_eq!(arrays[0], numbers(Prim::I32, LANES.map(|lane| [0, -1, -4, 9][lane as usize % 4])));
}

#[test]
fn atomics_lose_no_update() {
    const BLOCKS: i64 = 8;
    let cases =
        [(Prim::I32, PrimOp::Min), (Prim::U32, PrimOp::Max), (Prim::I64, PrimOp::Add), (Prim::F32, PrimOp::Add)];
    for (in_blocks, in_shared_memory) in [(true, true), (true, false), (false, false)] {
        let mut bench = Bench::with(|support| {
            support.target.has_float_atomics &= in_blocks;
            support.target.has_shared_float_atomics &= in_shared_memory;
        });
        let arrays = bench.launch(BLOCKS as usize, cases.map(|(prim, _)| numbers(prim, [0])).into(), |b, arrays| {
            for (array, (prim, op)) in arrays.iter().zip(cases) {
                let (partial, is_first) = (b.shared(prim, b.number(Prim::I64, 1)).first(), b.id(Id::Lane).eq(0));
                b.when(is_first, || partial.set(0));
                b.barrier(Fence::Shared);
                partial.atomic_apply(op, (thread(b) - 5).to(prim), Order::Relaxed);
                b.barrier(Fence::Shared);
                b.when(is_first, || _ = array.first().atomic_apply(op, partial.get(), Order::Relaxed));
            }
        });
        let sum = (0..BLOCKS * LANES.end).map(|thread| thread - 5).sum();
        for (array, wanted) in arrays.iter().zip([-5, -1, sum, sum]) {
            assert_eq!(*array, numbers(array.prim, [wanted]));
        }
    }
}

#[test]
fn a_lock_protects_plain_memory() {
    let arrays = Bench::new().launch(8, vec![numbers(Prim::U32, [0]), numbers(Prim::F64, [0])], |b, arrays| {
        let count = arrays[1].first().coherent();
        arrays[0].first().hold(|| count.set(count.get() + 1.0));
        b.barrier(Fence::All);
    });
    assert_eq!(arrays[1], numbers(Prim::F64, [8 * LANES.end]));
}

#[test]
fn the_form_of_a_lock_for_metal_protects_elements_of_every_width() {
    const BUCKETS: i64 = 8;
    let prims = [Prim::U8, Prim::I16, Prim::F32, Prim::I64, Prim::F64];
    let start = |prim: Prim| (0..BUCKETS).map(move |bucket| if prim.bits() == 64 { (1 << 32) - 9 } else { -bucket });
    let mut arrays = vec![numbers(Prim::U32, [0; BUCKETS as usize])];
    arrays.extend(prims.map(|prim| numbers(prim, start(prim))));
    let arrays = Bench::with(|support| support.target.is_metal = true).launch(4, arrays, |b, arrays| {
        let bucket = thread(b) % BUCKETS;
        let counts = arrays[1..].iter().map(|counts| counts.at(bucket).coherent());
        arrays[0].at(bucket).hold(|| counts.for_each(|count| count.set(count.get() + 1)));
    });
    for counts in &arrays[1..] {
        assert_eq!(*counts, numbers(counts.prim, start(counts.prim).map(|count| count + 4 * LANES.end / BUCKETS)));
    }
}

#[test]
fn parameters_spill_beyond_the_push_constants() {
    let mut bench = Bench::with(|support| support.target.push_words = 4);
    for count in [4, 5, 9] {
        let arrays = bench.launch(1, (0..count).map(|n| numbers(Prim::I16, [n])).collect(), |b, arrays| {
            b.when(thread(b).eq(0), || arrays.iter().for_each(|array| array.first().set(array.first().get() * 3)));
        });
        assert_eq!(arrays, (0..count).map(|n| numbers(Prim::I16, [3 * n])).collect::<Vec<_>>());
    }
}

#[test]
fn arrays_may_be_larger_than_the_staging_buffer() {
    let mut large = numbers(Prim::U8, [0]);
    large.bytes = vec![0; 3 * crate::buffer::Staging::BYTES + 5];
    fastrand::Rng::with_seed(1).fill(&mut large.bytes);
    assert!(Bench::new().launch(1, vec![large.clone()], |_, _| {}) == [large]);
}

#[test]
fn a_kernel_that_nests_deeper_than_spirv_allows_is_refused() {
    fn nest<'b>(out: Array<'b>, depth: usize) {
        out.b.when(out.first().get().ne(0), || if depth > 0 { nest(out, depth - 1) } else { out.first().set(0) });
    }
    let (function, _) = Function::build(&[Type::Block], |_, params| {
        nest(params[0].elements(Prim::I32), lens_spirv::MAX_NESTING);
        Vec::new()
    });
    // SAFETY: The builder made the kernel, and it has one thread.
    let refusal = unsafe { Bench::new().device.compile(&Arc::new(Kernel { function, constants: 1 }), &[1]) };
    assert!(matches!(refusal, Err(DeviceError::Lacks(what)) if what.contains("nested")));
}
