//! What a device can do at best, for a kernel to be held against.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lens_ir::{MathFn, PrimOp};
use lens_kernels::code::{Function, Id, Kernel, Type};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

use crate::{Address, Device, DeviceError, Position};

/// Of each side of the copy: more than any cache holds.
const COPIED_BYTES: u64 = 128 << 20;
/// Each figure is the best of so many runs.
const ATTEMPTS: usize = 4;
/// Independent multiply-adds in each trip, so that none waits for another.
const CHAINS: usize = 4;
/// For each thread, or for each task of the CPU, which spreads them over its vector lanes.
const ELEMENTS: u64 = 16;
const LAUNCHES: u32 = 64;
/// The trips grow until a run takes this long,
const LONG_ENOUGH: Duration = Duration::from_millis(4);
/// or there are this many.
const MOST_TRIPS: u64 = 1 << 24;

/// The amounts are for each second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ceilings {
    /// Read and written by a copy.
    pub bytes: u64,
    /// In `f32`, and in `f64` unless the device lacks it. A fused multiply-add is two.
    pub float_operations: [Option<u64>; 2],
    /// The time of a kernel that does nothing, among many.
    pub launch: Duration,
}

impl Ceilings {
    /// No work may be unfinished.
    pub fn measure(device: &mut dyn Device) -> Result<Ceilings, DeviceError> {
        let limits = device.limits();
        let bytes = COPIED_BYTES.min((limits.max_allocation_bytes / 4) & !15);
        let block = device.allocate(2 * bytes)?;
        let ceilings = measure_in(device, block, bytes);
        _ = device.finish(&mut []);
        // SAFETY: the work is finished.
        unsafe { device.free(block) };
        ceilings
    }
}

fn measure_in(device: &mut dyn Device, block: Address, half: u64) -> Result<Ceilings, DeviceError> {
    device.clear(block, 2 * half)?;
    let [from, to] = [0, half].map(|offset| Position { block, offset });
    let copying = fastest(device, |device| device.copy(to, from, half))?;
    let float_operations = [Prim::F32, Prim::F64].map(|prim| arithmetic(device, prim, block, 2 * half).ok());
    Ok(Ceilings { bytes: per_second(2 * half, copying), float_operations, launch: idle_launch(device)? })
}

/// What timing adds to each piece of work. No work may be unfinished.
pub(super) fn timing_overhead(device: &mut dyn Device) -> Result<Duration, DeviceError> {
    let untimed = idle_launch(device)?;
    device.set_timing(true);
    let timed = idle_launch(device);
    device.set_timing(false);
    Ok(timed?.saturating_sub(untimed))
}

fn idle_launch(device: &mut dyn Device) -> Result<Duration, DeviceError> {
    let kernel = Arc::new(Kernel { function: Function::build(&[], |_, _| Vec::new()).0, constants: 1 });
    // SAFETY: the kernel is empty, and has the block size that the device prefers.
    let compiled = unsafe { device.compile(&kernel, &[device.limits().block_size as i32]) }?;
    // SAFETY: it takes no arguments. With two blocks, a second core has to wake.
    let launch_all =
        |device: &mut dyn Device| (0..LAUNCHES).try_for_each(|_| unsafe { device.launch(compiled, 2, &[]) });
    Ok(fastest(device, launch_all)? / LAUNCHES)
}

fn arithmetic(device: &mut dyn Device, prim: Prim, block: Address, bytes: u64) -> Result<u64, DeviceError> {
    let limits = device.limits();
    let block_elements = u64::from(limits.block_size) * ELEMENTS;
    let blocks = u64::from(limits.block_count).min(bytes / size_of::<f64>() as u64 / block_elements).max(1);
    let kernel = Arc::new(Kernel { function: multiply_adds(prim, limits.block_size), constants: 1 });
    // SAFETY: the builder made the kernel, for the block size that the device prefers.
    let compiled = unsafe { device.compile(&kernel, &[limits.block_size as i32]) }?;
    let mut trips = 16;
    loop {
        // SAFETY: the kernel takes these arguments, and the block has room for the elements of all threads.
        let time = fastest(device, |device| unsafe { device.launch(compiled, blocks as u32, &[block, trips]) })?;
        if time >= LONG_ENOUGH || trips >= MOST_TRIPS {
            return Ok(per_second(blocks * block_elements * trips * 2 * CHAINS as u64, time));
        }
        trips *= 4;
    }
}

/// Takes the elements, and the number of trips.
fn multiply_adds(prim: Prim, block_size: u32) -> Function {
    let (function, _) = Function::build(&[Type::Block, Prim::I32.into()], |b, args| {
        let thread = b.id(Id::Block) * i64::from(block_size) + b.id(Id::Lane);
        let first = thread.to(Prim::I64) * ELEMENTS as i64;
        b.span(first, first + ELEMENTS as i64, true, |i| {
            let element = args[0].elements(prim).at(i);
            let start = element.get();
            let chains: [_; CHAINS] = std::array::from_fn(|chain| b.cell(start + chain as f64));
            let step = |x| b.prim(PrimOp::Math(MathFn::Fma), &[x, start.lit(0.5), start.lit(0.25)]);
            b.times(args[1], |_| chains.iter().for_each(|chain| chain.update(step)));
            element.set(chains.iter().fold(start.lit(0.0), |sum, chain| sum + chain.get()));
        });
        Vec::new()
    });
    function
}

fn fastest(
    device: &mut dyn Device,
    work: impl Fn(&mut dyn Device) -> Result<(), DeviceError>,
) -> Result<Duration, DeviceError> {
    let mut best = Duration::MAX;
    for _ in 0..ATTEMPTS {
        device.finish(&mut [])?;
        let start = Instant::now();
        work(device)?;
        device.finish(&mut [])?;
        best = best.min(start.elapsed());
    }
    Ok(best)
}

fn per_second(amount: u64, time: Duration) -> u64 {
    (amount as f64 / time.as_secs_f64()) as u64
}
