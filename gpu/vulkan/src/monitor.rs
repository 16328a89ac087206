//! Tells another thread which kernels the host has long been waiting for.

use std::sync::Mutex;
use std::time::Duration;

use lens_kernels::host::KernelId;
use lens_runtime::{Monitor, Sample};

/// Those of the first submission that has not ended.
#[derive(Default)]
pub(crate) struct Awaited(Mutex<Vec<KernelId>>);

impl Awaited {
    pub fn set(&self, kernels: &[KernelId]) {
        kernels.clone_into(&mut self.0.lock().expect("nothing panics under the lock"));
    }
}

impl Monitor for Awaited {
    fn start(&self, _: Duration) {}

    fn stop(&self) -> Vec<Sample> {
        let kernels = self.0.lock().expect("nothing panics under the lock");
        kernels.iter().map(|&kernel| Sample { kernel, stack: Default::default() }).collect()
    }
}
