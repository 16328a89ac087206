//! A kernel that a driver must get right before it runs anyone's program.
//!
//! It tests two things that no property gives away. Older versions of lavapipe silently end every loop after 65535
//! rounds, so it counts further. And Vulkan does not say which threads of a block form a subgroup, where reductions and
//! scans rely on consecutive ones.

use std::sync::Arc;

use lens_kernels::code::{Function, Id, Kernel, Type};
use lens_runtime::{Device, DeviceError, Position};
use lens_syntax::Prim;

const ROUNDS: u32 = 70_000;
/// Every device allows this many, and they leave most a short subgroup.
const THREADS: usize = 100;

/// The error is a clause that can follow "because".
pub(crate) fn probe(device: &mut impl Device) -> Result<(), String> {
    match run(device).map_err(|error| error.to_string())? {
        [ROUNDS, ref in_order @ ..] if !in_order.contains(&0) => Ok(()),
        [ROUNDS, ..] => Err("its driver does not form subgroups of consecutive threads".into()),
        [counted, ..] => {
            Err(format!("its driver ends a loop of {ROUNDS} rounds after {counted}, which gives wrong results"))
        }
    }
}

/// Gives the count and then, for each thread, 1 if it is where it should be in its subgroup.
fn run(device: &mut impl Device) -> Result<[u32; 1 + THREADS], DeviceError> {
    let kernel = device.compile(&Arc::new(kernel()), &[THREADS as i32])?;
    let mut findings = [0; 1 + THREADS];
    let block = device.allocate(size_of_val(&findings).next_multiple_of(16) as u64)?;
    device.launch(kernel, 1, &[ROUNDS.into(), block])?;
    device.finish(&mut [(Position { block, offset: 0 }, bytemuck::cast_slice_mut(&mut findings))])?;
    device.free(block);
    Ok(findings)
}

/// Takes the number of rounds, and the block for the findings.
fn kernel() -> Kernel {
    let (function, _) = Function::build(&[Prim::U32.into(), Type::Block], |b, args| {
        let (findings, lane) = (args[1].elements(Prim::U32), b.id(Id::Lane));
        let position = lane & (b.id(Id::SubgroupSize) - 1);
        let in_order = lane.shuffle(position).eq(lane) & lane.shuffle(lane.lit(0)).eq(lane - position);
        findings.at(lane + 1).set(in_order.to(Prim::U32));
        b.when(lane.eq(0), || {
            let count = b.cell(args[0].lit(0));
            b.times(args[0], |_| count.update(|count| count + 1));
            findings.first().set(count.get());
        });
        Vec::new()
    });
    Kernel { function, constants: 1 }
}
