//! Kernels that a driver must get right before it runs anyone's program. They test what no property gives away.

mod instructions;
mod threads;

use std::sync::Arc;

use bytemuck::Pod;
use lens_kernels::code::{Function, Kernel};
use lens_runtime::{Device, DeviceError, Position};

use crate::Vulkan;

/// The error is a clause that can follow "because".
pub(crate) fn probe(device: &mut Vulkan) -> Result<(), String> {
    threads::probe(device)?;
    instructions::probe(device)
}

/// Runs one thread block of a kernel that takes a count, and a block of memory that holds `data`.
fn run<T: Pod>(
    device: &mut Vulkan,
    kernel: Function,
    threads: usize,
    count: u64,
    data: &mut [T],
) -> Result<(), String> {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
    let launch = || -> Result<(), DeviceError> {
        // SAFETY: A probe is built for this device's limits.
        let kernel =
            unsafe { device.compile(&Arc::new(Kernel { function: kernel, constants: 1 }), &[threads as i32]) }?;
        let block = device.allocate(bytes.len().next_multiple_of(16) as u64)?;
        device.write(Position { block, offset: 0 }, bytes)?;
        // SAFETY: A probe takes these two arguments, and stays inside its data.
        unsafe { device.launch(kernel, 1, &[count, block]) }?;
        device.finish(&mut [(Position { block, offset: 0 }, bytes)])?;
        // SAFETY: The work is finished.
        unsafe { device.free(block) };
        Ok(())
    };
    launch().map_err(|error| error.to_string())
}
