//! What an adapter can do, in the terms of the runtime and of the code generator.

use std::num::NonZero;
use std::sync::Arc;

use lens_runtime::Limits;
use lens_spirv::{ExecutionMode, Feature, Features, Scope, Target};
use strum::VariantArray;
use vulkano::Version;
use vulkano::device::physical::{DriverId, PhysicalDevice, ShaderFloatControlsIndependence, SubgroupFeatures};
use vulkano::device::{Device, DeviceCreateInfo, DeviceExtensions, DeviceFeatures, Queue, QueueCreateInfo, QueueFlags};
use vulkano::memory::MemoryHeapFlags;

use crate::adapter::is_gpu;
use crate::error;

/// Vulkan 1.3 promises all but 64-bit integers.
const REQUIRED: DeviceFeatures = DeviceFeatures {
    buffer_device_address: true,
    compute_full_subgroups: true,
    shader_int64: true,
    subgroup_size_control: true,
    vulkan_memory_model: true,
    ..DeviceFeatures::empty()
};

const BLOCK_SIZE: u32 = 256;

pub(crate) struct Support {
    pub features: DeviceFeatures,
    pub extensions: DeviceExtensions,
    pub lacks: Features,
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
        let subgroup_operations = physical.properties().subgroup_supported_operations.unwrap_or_default();
        if !subgroup_operations.contains(SubgroupFeatures::SHUFFLE | SubgroupFeatures::VOTE) {
            return Err("it lacks subgroup shuffles or votes".into());
        }

        let families = (0..).zip(physical.queue_family_properties());
        let with_timestamps = families.filter(|(_, family)| family.timestamp_valid_bits.is_some());
        let queue_family = compute_family(with_timestamps.map(|(number, family)| (number, family.queue_flags)))
            .ok_or("it has no compute queue with timestamps")?;

        let driver = physical.properties().driver_id;
        let (is_lavapipe, is_metal) = (driver == Some(DriverId::MesaLLVMpipe), driver == Some(DriverId::MoltenVK));
        let target = Target {
            push_words: physical.properties().max_push_constants_size.min(256) as usize / 8,
            float_modes: float_modes(physical),
            has_float_atomics: supported.shader_buffer_float32_atomic_add,
            // MoltenVK offers them, but Metal has none.
            has_shared_float_atomics: supported.shader_shared_float32_atomic_add && !is_metal,
            reconverges_subgroups: supported.shader_subgroup_uniform_control_flow,
            rounds_correctly: is_lavapipe,
            speculates_uniform_loads: is_lavapipe,
            is_metal,
            clock: clock(physical),
        };
        let always_on = DeviceFeatures {
            shader_buffer_float32_atomic_add: target.has_float_atomics,
            shader_shared_float32_atomic_add: target.has_shared_float_atomics,
            shader_subgroup_uniform_control_flow: target.reconverges_subgroups,
            shader_subgroup_clock: target.clock == Some(Scope::Subgroup),
            shader_device_clock: target.clock == Some(Scope::Device),
            pipeline_executable_info: supported.pipeline_executable_info,
            ..REQUIRED
        };
        let (offered, lacks): (Features, Features) =
            Feature::VARIANTS.iter().partition(|&&feature| supported.contains(&flag(feature)));
        Ok(Support {
            features: offered.into_iter().map(flag).fold(always_on, |all, more| all | more),
            extensions: DeviceExtensions {
                ext_shader_atomic_float: target.has_float_atomics || target.has_shared_float_atomics,
                khr_shader_subgroup_uniform_control_flow: target.reconverges_subgroups,
                khr_shader_clock: target.clock.is_some(),
                khr_pipeline_executable_properties: supported.pipeline_executable_info,
                ..DeviceExtensions::empty()
            },
            lacks,
            queue_family,
            limits: limits(physical),
            target,
        })
    }

    /// Opens the adapter with all of this turned on.
    pub fn open(&self, physical: &Arc<PhysicalDevice>) -> error::Result<Arc<Queue>> {
        let info = DeviceCreateInfo {
            queue_create_infos: vec![QueueCreateInfo { queue_family_index: self.queue_family, ..Default::default() }],
            enabled_extensions: self.extensions,
            enabled_features: self.features,
            ..Default::default()
        };
        let (_, mut queues) = Device::new(physical.clone(), info)?;
        Ok(queues.next().expect("we asked for one queue"))
    }
}

fn flag(feature: Feature) -> DeviceFeatures {
    let mut flags = DeviceFeatures::empty();
    *match feature {
        Feature::Float64 => &mut flags.shader_float64,
        Feature::Float16 => &mut flags.shader_float16,
        Feature::Int8 => &mut flags.shader_int8,
        Feature::Int16 => &mut flags.shader_int16,
        Feature::Storage8 => &mut flags.storage_buffer8_bit_access,
        Feature::Storage16 => &mut flags.storage_buffer16_bit_access,
        Feature::Atomics64 => &mut flags.shader_buffer_int64_atomics,
        Feature::SharedAtomics64 => &mut flags.shader_shared_int64_atomics,
    } = true;
    flags
}

/// A subgroup's clock is the finer one, but on AMD's GPUs it may wrap within a millisecond.
fn clock(physical: &PhysicalDevice) -> Option<Scope> {
    const AMD: u32 = 0x1002;
    let features = physical.supported_features();
    let subgroup = features.shader_subgroup_clock && physical.properties().vendor_id != AMD;
    subgroup.then_some(Scope::Subgroup).or(features.shader_device_clock.then_some(Scope::Device))
}

/// Prefers a queue that does not draw, where a long kernel does not hold up the desktop.
fn compute_family(families: impl IntoIterator<Item = (u32, QueueFlags)>) -> Option<u32> {
    let usable = families.into_iter().filter(|(_, flags)| flags.contains(QueueFlags::COMPUTE));
    usable.min_by_key(|(_, flags)| flags.contains(QueueFlags::GRAPHICS)).map(|(number, _)| number)
}

fn limits(physical: &PhysicalDevice) -> Limits {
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
    let memory_bytes = local_heaps.map(|heap| heap.size).max().unwrap_or(0);
    let allocation_limits = [properties.max_memory_allocation_size, properties.max_buffer_size];
    Limits {
        block_size,
        block_count,
        max_block_size,
        subgroup_size: properties.min_subgroup_size.expect("Vulkan 1.3 has this property"),
        shared_bytes: properties.max_compute_shared_memory_size.into(),
        memory_bytes,
        max_allocation_bytes: allocation_limits.into_iter().flatten().fold(memory_bytes, u64::min) & !15,
    }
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

#[test]
fn a_queue_that_cannot_draw_comes_first() {
    let (general, transfer) = (QueueFlags::GRAPHICS | QueueFlags::COMPUTE, QueueFlags::TRANSFER);
    assert_eq!(compute_family([(0, general), (1, transfer), (2, QueueFlags::COMPUTE | transfer)]), Some(2));
    assert_eq!(compute_family([(0, transfer), (1, general)]), Some(1));
}
