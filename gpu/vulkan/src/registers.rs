//! What a driver's compiler says of a pipeline's registers. Each driver has its own names for them.

use ash::vk;
use vulkano::VulkanObject;
use vulkano::device::Device;

/// Of a statistic's name, in lower case. NVIDIA spills to "local memory".
const TELLING_WORDS: [&str; 4] = ["register", "gprs", "spill", "local memory"];
/// More than any driver has.
const MAX_STATISTICS: usize = 64;

/// The flags that a pipeline needs for [`registers`].
pub(crate) fn creation_flags(device: &Device) -> vk::PipelineCreateFlags {
    match device.enabled_features().pipeline_executable_info {
        true => vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR,
        false => vk::PipelineCreateFlags::empty(),
    }
}

pub(crate) fn registers(device: &Device, pipeline: vk::Pipeline) -> Vec<(String, u64)> {
    if !device.enabled_features().pipeline_executable_info {
        return Vec::new();
    }
    let query = device.fns().khr_pipeline_executable_properties.get_pipeline_executable_statistics_khr;
    let (info, mut count) = (vk::PipelineExecutableInfoKHR::default().pipeline(pipeline), MAX_STATISTICS as u32);
    let mut statistics = vec![vk::PipelineExecutableStatisticKHR::default(); MAX_STATISTICS];
    // SAFETY: The pipeline has these flags and at least one executable, and there is room for `count` statistics.
    if unsafe { query(device.handle(), &info, &mut count, statistics.as_mut_ptr()) }.as_raw() < 0 {
        return Vec::new();
    }
    let telling = |statistic: &vk::PipelineExecutableStatisticKHR| {
        let name = statistic.name_as_c_str().ok()?.to_str().ok()?;
        let lower = name.to_lowercase();
        // AMD also gives the figures from before its scheduler ran.
        let is_telling = TELLING_WORDS.iter().any(|word| lower.contains(word)) && !lower.starts_with("pre");
        let is_count = statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64;
        // SAFETY: The format says which field is set.
        (is_telling && is_count).then(|| (name.to_owned(), unsafe { statistic.value.u64 }))
    };
    statistics[..count as usize].iter().filter_map(telling).collect()
}
