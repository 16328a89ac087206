//! A kernel that a driver must get right before it runs anyone's program.
//!
//! Older versions of lavapipe silently end every loop after 65535 rounds. No property gives that away, so we count
//! further.

use std::sync::Arc;

use lens_kernels::code::{Function, Kernel, Type};
use lens_runtime::{Device, DeviceError, Position};
use lens_syntax::Prim;

const ROUNDS: u32 = 70_000;

/// The error is a clause that can follow "because".
pub(crate) fn probe(device: &mut impl Device) -> Result<(), String> {
    match count(device).map_err(|error| error.to_string())? {
        ROUNDS => Ok(()),
        counted => Err(format!("its driver ends a loop of {ROUNDS} rounds after {counted}, which gives wrong results")),
    }
}

fn count(device: &mut impl Device) -> Result<u32, DeviceError> {
    let kernel = device.compile(&Arc::new(counting_kernel()), &[1])?;
    let (block, mut counted) = (device.allocate(16)?, [0; 4]);
    device.launch(kernel, 1, &[ROUNDS.into(), block])?;
    device.finish(&mut [(Position { block, offset: 0 }, &mut counted)])?;
    device.free(block);
    Ok(u32::from_le_bytes(counted))
}

/// Takes the number of rounds, and the block for the count.
fn counting_kernel() -> Kernel {
    let (function, _) = Function::build(&[Prim::U32.into(), Type::Block], |b, args| {
        let count = b.cell(args[0].lit(0));
        b.times(args[0], |_| count.update(|count| count + 1));
        args[1].elements(Prim::U32).first().set(count.get());
        Vec::new()
    });
    Kernel { function, constants: 1 }
}
