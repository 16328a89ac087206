//! How the jobs share the device that the first of them has opened.

use std::num::NonZeroUsize;

use lens_ide::DeviceInfo;

use crate::engine::{DeviceKind, Settings};

/// One compiles while the other runs. More would only take turns, each with a part of the memory.
const JOBS_ON_GPU: usize = 2;

pub fn default_jobs(device: &DeviceInfo) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    if device.is_gpu { cores.min(JOBS_ON_GPU) } else { cores }
}

/// Names the device in the settings, so that a job which cannot open it fails, and does not quietly take another.
pub fn share(device: &DeviceInfo, jobs: usize, settings: &mut Settings) {
    if device.why_not_gpu.is_some() {
        settings.device.kind = DeviceKind::Cpu;
    }
    if device.is_gpu {
        settings.device.gpu.get_or_insert_with(|| device.name.clone());
        settings.gpu_sharers = NonZeroUsize::new(jobs);
    }
}
