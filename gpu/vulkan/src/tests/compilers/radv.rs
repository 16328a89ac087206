//! RADV, which compiles for any of AMD's GPUs without one. `RADV_DEBUG` picks its back end.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use rayon::prelude::*;
use vulkano::device::DeviceOwned;
use vulkano::device::physical::DriverId;

use super::{Kernels, every_test_kernel, kernels_to_inspect};
use crate::adapter::physical_devices;
use crate::pipeline::Pipelines;
use crate::support::Support;

/// A run supplies the real values, which size arrays and unrolled loops.
const OTHER_CONSTANTS: i32 = 4;

fn compile(kernels: &Kernels) {
    let physical = &physical_devices().unwrap()[0];
    assert_eq!(physical.properties().driver_id, Some(DriverId::MesaRADV));
    let support = Support::of(physical).unwrap();
    // Dropping a queue waits for it, which crashes when there is no GPU.
    let queue = ManuallyDrop::new(support.open(physical).unwrap());
    Vec::from_iter(kernels).par_iter().for_each(|&(kernel, place)| {
        let mut constants = vec![OTHER_CONSTANTS; kernel.constants as usize];
        constants[0] = support.limits.block_size as i32;
        let mut pipelines = Pipelines::new(queue.device(), support.target.clone(), support.lacks.clone()).unwrap();
        let built = pipelines.request(&Arc::new(kernel.clone()), &constants).and_then(|_| pipelines.build());
        built.unwrap_or_else(|error| panic!("{place}: {error}"));
    });
}

#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn every_kernel_compiles() {
    let kernels = every_test_kernel();
    compile(&kernels);
    println!("{} kernels compile", kernels.len());
}

/// RADV prints the machine code on standard error, where the script reads it.
#[test]
#[ignore = "`tests/drivers/run` runs it"]
fn one_entry_point_compiles() {
    let entry = std::env::var("ENTRY_POINT").unwrap();
    // One at a time, or their code would be mixed.
    kernels_to_inspect(&entry).into_iter().for_each(|kernel| compile(&[kernel].into()));
}
