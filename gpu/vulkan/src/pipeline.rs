//! Compute pipelines, one for each kernel and set of specialisation constants.
//!
//! Asking for a pipeline only generates its SPIR-V. The driver compiles it when commands are next submitted, so all the
//! new kernels of a submission compile side by side.

use std::ptr;
use std::sync::Arc;

use ash::vk;
use indexmap::IndexSet;
use lens_kernels::code::Kernel;
use lens_runtime::{Compiled, DeviceError};
use lens_spirv::{ENTRY_POINT, Features, Target, lacking_room};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use vulkano::VulkanObject;
use vulkano::device::{Device, DeviceOwned};
use vulkano::pipeline::layout::{PipelineLayout, PipelineLayoutCreateInfo, PushConstantRange};
use vulkano::shader::ShaderStages;

use crate::error::Result;
use crate::registers;

/// Past this many, the pipelines of earlier runs are dropped: most belong to code that has since been edited.
const MAX_KEPT: usize = 1024;

pub(crate) struct Pipelines {
    pub target: Target,
    pub lacks: Features,
    /// All pipelines share it.
    layout: Arc<PipelineLayout>,
    keys: IndexSet<(Arc<Kernel>, Vec<i32>), FxBuildHasher>,
    /// For the first keys.
    built: Vec<Pipeline>,
    /// The modules of the other keys.
    pub pending: Vec<Vec<u32>>,
}

struct Pipeline {
    device: Arc<Device>,
    handle: vk::Pipeline,
}

impl Pipelines {
    pub fn new(device: &Arc<Device>, target: Target, lacks: Features) -> Result<Pipelines> {
        let range = PushConstantRange { stages: ShaderStages::COMPUTE, offset: 0, size: 8 * target.push_words as u32 };
        let info = PipelineLayoutCreateInfo { push_constant_ranges: vec![range], ..Default::default() };
        let layout = PipelineLayout::new(device.clone(), info)?;
        Ok(Pipelines { target, lacks, layout, keys: IndexSet::default(), built: Vec::new(), pending: Vec::new() })
    }

    pub fn layout(&self) -> vk::PipelineLayout {
        self.layout.handle()
    }

    pub fn request(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled> {
        if let Some(room) = lacking_room(kernel) {
            return Err(DeviceError::Lacks(room).into());
        }
        let key = (kernel.clone(), constants.to_vec());
        if let Some(index) = self.keys.get_index_of(&key) {
            return Ok(Compiled(index));
        }
        let shader = lens_spirv::compile(kernel, &self.target);
        if let Some(missing) = shader.needs.intersection(&self.lacks).next() {
            return Err(DeviceError::Lacks(format!("{missing}, which this code needs")).into());
        }
        self.pending.push(shader.words);
        Ok(Compiled(self.keys.insert_full(key).0))
    }

    /// Compiles what has been requested. If that fails, those requests are forgotten.
    pub fn build(&mut self) -> Result<()> {
        let (modules, first) = (std::mem::take(&mut self.pending), self.built.len());
        let create =
            |(position, words): (usize, &Vec<u32>)| Pipeline::new(&self.layout, words, &self.keys[first + position].1);
        let created: Result<Vec<Pipeline>> = match modules.len() {
            0 | 1 => modules.iter().enumerate().map(create).collect(),
            _ => modules.par_iter().enumerate().map(create).collect(),
        };
        self.built.extend(created.inspect_err(|_| self.keys.truncate(first))?);
        Ok(())
    }

    pub fn handle(&self, Compiled(index): Compiled) -> vk::Pipeline {
        self.built[index].handle
    }

    pub fn registers(&self, Compiled(index): Compiled) -> Vec<(String, u64)> {
        self.built.get(index).map(|it| registers::registers(&it.device, it.handle)).unwrap_or_default()
    }

    /// For when nothing is running, and no [`Compiled`] is held.
    pub fn trim(&mut self) {
        if self.keys.len() > MAX_KEPT {
            self.keys.clear();
            self.built.clear();
            self.pending.clear();
        }
    }
}

impl Pipeline {
    fn new(layout: &PipelineLayout, words: &[u32], constants: &[i32]) -> Result<Pipeline> {
        let device = layout.device();
        let (fns, mut module, mut handle) = (&device.fns().v1_0, vk::ShaderModule::null(), vk::Pipeline::null());
        let module_info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: The words are a module that needs only features which the device has enabled.
        unsafe { (fns.create_shader_module)(device.handle(), &module_info, ptr::null(), &mut module) }.result()?;

        let entry = |number: u32| vk::SpecializationMapEntry { constant_id: number, offset: 4 * number, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let specialisation =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(constants));
        // Without the first flag, a driver may report one subgroup size to the kernel and run it with a smaller one.
        // Without the second, it may leave gaps in any subgroup.
        let mut flags = vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE;
        let largest = device.physical_device().properties().max_subgroup_size;
        if largest.is_some_and(|size| (constants[0] as u32).is_multiple_of(size)) {
            flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(flags)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(ENTRY_POINT)
            .specialization_info(&specialisation);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.handle());
        let info = info.flags(registers::creation_flags(device));
        // SAFETY: The runtime has checked the constants against the device's limits, and a pipeline outlives its
        // module.
        unsafe {
            let cache = vk::PipelineCache::null();
            let created = (fns.create_compute_pipelines)(device.handle(), cache, 1, &info, ptr::null(), &mut handle);
            (fns.destroy_shader_module)(device.handle(), module, ptr::null());
            created.result()?;
        }
        Ok(Pipeline { device: device.clone(), handle })
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: Pipelines are dropped only while the queue is idle.
        unsafe { (self.device.fns().v1_0.destroy_pipeline)(self.device.handle(), self.handle, ptr::null()) }
    }
}
