//! The kind of device whose kernels an answer describes. No answer describes both.

use serde::{Deserialize, Serialize};

/// It prints as in "on the GPU".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Target {
    /// Any Vulkan device.
    #[default]
    Gpu,
    Cpu,
}

impl Target {
    pub fn other(self) -> Target {
        match self {
            Target::Gpu => Target::Cpu,
            Target::Cpu => Target::Gpu,
        }
    }
}

impl From<Target> for lens_passes::Target {
    fn from(target: Target) -> lens_passes::Target {
        match target {
            Target::Gpu => lens_passes::Target::Gpu,
            Target::Cpu => lens_passes::Target::Multicore,
        }
    }
}
