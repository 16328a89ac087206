//! What an adapter can do, in the terms of the runtime and of the code generator.

use std::num::NonZero;

use lens_runtime::Limits;
use lens_spirv::{Capability, ExecutionMode, Target};
use vulkano::Version;
use vulkano::device::physical::{DriverId, PhysicalDevice, ShaderFloatControlsIndependence, SubgroupFeatures};
use vulkano::device::{DeviceExtensions, DeviceFeatures, QueueFlags};
use vulkano::memory::MemoryHeapFlags;

use crate::adapter::is_gpu;

/// Vulkan 1.3 promises all but 64-bit integers.
const REQUIRED: DeviceFeatures = DeviceFeatures {
    buffer_device_address: true,
    compute_full_subgroups: true,
    shader_int64: true,
    subgroup_size_control: true,
    vulkan_memory_model: true,
    ..DeviceFeatures::empty()
};

/// Only the programs that use them need these.
const OPTIONAL: [Capability; 8] = [
    Capability::Int8,
    Capability::Int16,
    Capability::Float16,
    Capability::Float64,
    Capability::StorageBuffer8BitAccess,
    Capability::StorageBuffer16BitAccess,
    Capability::Int64Atomics,
    Capability::AtomicFloat32AddEXT,
];

const BLOCK_SIZE: u32 = 256;

pub(crate) struct Support {
    pub features: DeviceFeatures,
    pub extensions: DeviceExtensions,
    pub queue_family: u32,
    pub limits: Limits,
    pub target: Target,
}

impl Support {
    /// The error says what the adapter lacks.
    pub fn of(physical: &PhysicalDevice) -> Result<Support, String> {
        let (version, supported) =
            (physical.api_version().min(physical.instance().api_version()), physical.supported_features());
        if version < Version::V1_3 {
            return Err(format!("it has Vulkan {version}, and 1.3 is needed"));
        }
        if !supported.contains(&REQUIRED) {
            return Err(format!("it lacks {:?}", REQUIRED.difference(supported)));
        }
        if !physical
            .properties()
            .subgroup_supported_operations
            .is_some_and(|ops| ops.contains(SubgroupFeatures::SHUFFLE))
        {
            return Err("it lacks subgroup shuffles".into());
        }
        let queue_family = physical
            .queue_family_properties()
            .iter()
            .position(|family| {
                family.queue_flags.contains(QueueFlags::COMPUTE) && family.timestamp_valid_bits.is_some()
            })
            .ok_or("it has no compute queue with timestamps")?;

        let optional = OPTIONAL.into_iter().map(features_for).filter(|features| supported.contains(features));
        let mut features = optional.fold(REQUIRED, |all, more| all | more);
        let reconverges_subgroups = supported.shader_subgroup_uniform_control_flow;
        features.shader_subgroup_uniform_control_flow = reconverges_subgroups;
        let has_float_atomics = features.shader_buffer_float32_atomic_add;
        let is_lavapipe = physical.properties().driver_id == Some(DriverId::MesaLLVMpipe);
        Ok(Support {
            features,
            extensions: DeviceExtensions {
                ext_shader_atomic_float: has_float_atomics,
                khr_shader_subgroup_uniform_control_flow: reconverges_subgroups,
                ..DeviceExtensions::empty()
            },
            queue_family: queue_family as u32,
            limits: limits(physical)?,
            target: Target {
                push_words: physical.properties().max_push_constants_size.min(256) as usize / 8,
                float_modes: float_modes(physical),
                has_float_atomics,
                reconverges_subgroups,
                rounds_correctly: is_lavapipe,
                speculates_uniform_loads: is_lavapipe,
            },
        })
    }
}

/// What a device must have enabled, beyond what every accepted one has, to take a module with this capability.
pub(crate) fn features_for(capability: Capability) -> DeviceFeatures {
    let none = DeviceFeatures::empty();
    match capability {
        Capability::Int8 => DeviceFeatures { shader_int8: true, ..none },
        Capability::Int16 => DeviceFeatures { shader_int16: true, ..none },
        Capability::Float16 => DeviceFeatures { shader_float16: true, ..none },
        Capability::Float64 => DeviceFeatures { shader_float64: true, ..none },
        Capability::StorageBuffer8BitAccess => DeviceFeatures { storage_buffer8_bit_access: true, ..none },
        Capability::StorageBuffer16BitAccess => DeviceFeatures { storage_buffer16_bit_access: true, ..none },
        Capability::Int64Atomics => {
            DeviceFeatures { shader_buffer_int64_atomics: true, shader_shared_int64_atomics: true, ..none }
        }
        Capability::AtomicFloat32AddEXT => {
            DeviceFeatures { shader_buffer_float32_atomic_add: true, shader_shared_float32_atomic_add: true, ..none }
        }
        _ => none,
    }
}

fn limits(physical: &PhysicalDevice) -> Result<Limits, &'static str> {
    let properties = physical.properties();
    let max_block_size = properties.max_compute_work_group_invocations.min(properties.max_compute_work_group_size[0]);
    let block_size = BLOCK_SIZE.min(1 << max_block_size.ilog2());
    let block_count = match (properties.shader_sm_count, properties.shader_warps_per_sm) {
        // As many as an NVIDIA GPU holds at once.
        (Some(processors), Some(warps)) => processors * warps * 32 / block_size,
        _ if is_gpu(physical) => 1024,
        _ => 4 * std::thread::available_parallelism().map_or(1, NonZero::get) as u32,
    };
    let heaps = physical.memory_properties().memory_heaps.iter();
    let local_heaps = heaps.filter(|heap| heap.flags.contains(MemoryHeapFlags::DEVICE_LOCAL));
    let memory_bytes = local_heaps.map(|heap| heap.size).max().ok_or("it has no memory of its own")?;
    let allocation_limits = [properties.max_memory_allocation_size, properties.max_buffer_size];
    Ok(Limits {
        block_size,
        block_count,
        max_block_size,
        subgroup_size: properties.min_subgroup_size.expect("Vulkan 1.3 has this property"),
        shared_bytes: properties.max_compute_shared_memory_size.into(),
        memory_bytes,
        max_allocation_bytes: allocation_limits.into_iter().flatten().fold(memory_bytes, u64::min) & !15,
    })
}

/// As much of IEEE 754 as the adapter offers.
fn float_modes(physical: &PhysicalDevice) -> Vec<(ExecutionMode, u32)> {
    let p = physical.properties();
    let special_values = [
        p.shader_signed_zero_inf_nan_preserve_float16,
        p.shader_signed_zero_inf_nan_preserve_float32,
        p.shader_signed_zero_inf_nan_preserve_float64,
    ];
    let subnormals =
        [p.shader_denorm_preserve_float16, p.shader_denorm_preserve_float32, p.shader_denorm_preserve_float64];
    let rounding =
        [p.shader_rounding_mode_rte_float16, p.shader_rounding_mode_rte_float32, p.shader_rounding_mode_rte_float64];
    let independent = Some(ShaderFloatControlsIndependence::All);
    let controls = [
        (ExecutionMode::SignedZeroInfNanPreserve, special_values, independent),
        (ExecutionMode::DenormPreserve, subnormals, p.denorm_behavior_independence),
        (ExecutionMode::RoundingModeRTE, rounding, p.rounding_mode_independence),
    ];
    let mut modes = Vec::new();
    for (mode, offers, independence) in controls {
        if independence == independent || offers == [Some(true); 3] {
            let widths = [16, 32, 64].into_iter().zip(offers).filter(|&(_, offer)| offer == Some(true));
            modes.extend(widths.map(|(width, _)| (mode, width)));
        }
    }
    modes
}
