//! The kind of device whose kernels an answer describes. No answer describes both.

use std::num::NonZeroUsize;

use lens_ir::GridLimits;
use lens_kernels::{Options, Processor, TASKS_PER_CORE};
use lens_runtime::Limits;
use serde::{Deserialize, Serialize};

use crate::{Workbench, format};

/// Stands in where the machine's cores have not been counted.
const TYPICAL_CORES: usize = 8;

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

/// The device that a target's numbers are for.
#[derive(Clone, Debug)]
pub(crate) struct Machine {
    pub name: String,
    pub limits: GridLimits,
    /// Whether it is a stand-in for a real one.
    pub is_typical: bool,
}

impl Target {
    pub(crate) fn processor(self) -> Processor {
        match self {
            Target::Gpu => Processor::GPU,
            Target::Cpu => Processor::CPU,
        }
    }

    /// The options, with this target's processor.
    pub(crate) fn adapt(self, mut options: Options) -> Options {
        options.processor = self.processor();
        options
    }

    pub fn other(self) -> Target {
        match self {
            Target::Gpu => Target::Cpu,
            Target::Cpu => Target::Gpu,
        }
    }
}

impl Workbench {
    pub(crate) fn machine(&self, target: Target) -> Machine {
        let gpu = self.device.as_ref().and_then(|device| Some((device.name.clone(), device.limits?)));
        match target {
            Target::Gpu => {
                let is_typical = gpu.is_none();
                let (name, limits) = gpu.unwrap_or(("a typical GPU".to_owned(), Limits::TYPICAL_GPU));
                Machine { name, limits: limits.of_grids(), is_typical }
            }
            Target::Cpu => {
                let cores = self.cores.map_or(TYPICAL_CORES, NonZeroUsize::get);
                // A task is a block of one thread.
                let block_count = cores as u32 * TASKS_PER_CORE;
                let limits = GridLimits { block_size: 1, block_count, max_block_size: 1, shared_bytes: 0 };
                Machine { name: format::count(cores, "core"), limits, is_typical: self.cores.is_none() }
            }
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
