//! The back ends that give a server executable.

use serde::{Deserialize, Serialize};

/// It prints as its subcommand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Backend {
    Cuda,
    Hip,
    Opencl,
    Multicore,
    Ispc,
    C,
}

impl Backend {
    /// Whether it compiles for a GPU. An OpenCL driver may run that code on a CPU all the same.
    pub fn is_for_gpu(self) -> bool {
        matches!(self, Backend::Cuda | Backend::Hip | Backend::Opencl)
    }
}
