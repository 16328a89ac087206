//! Finding the adapters, and choosing one.

use std::error::Error;
use std::sync::Arc;

use itertools::Itertools;
use lens_spirv::Features;
use serde::{Deserialize, Serialize};
use vulkano::device::physical::{PhysicalDevice, PhysicalDeviceType};
use vulkano::instance::{Instance, InstanceCreateFlags, InstanceCreateInfo};
use vulkano::{Validated, VulkanError};

use crate::probe::probe;
use crate::support::Support;
use crate::{Vulkan, loader};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapter {
    pub name: String,
    pub driver: String,
    /// Otherwise its driver runs kernels in software.
    pub is_gpu: bool,
    /// Why nothing may run on it.
    pub refusal: Option<String>,
    pub lacks: Features,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted<'a> {
    Gpu,
    /// A software driver will do.
    Any,
    /// By its number among the [`adapters`], counted from 1, or else by a part of its name.
    Named(&'a str),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("no usable Vulkan device: {0}")]
pub struct NoDevice(pub String);

/// Best first. There are none if Vulkan is not installed.
pub fn adapters() -> Vec<Adapter> {
    let describe = |physical: Arc<PhysicalDevice>| {
        let properties = physical.properties();
        let driver = [&properties.driver_name, &properties.driver_info].into_iter().flatten().map(String::as_str);
        Adapter {
            name: properties.device_name.clone(),
            driver: driver.collect::<Vec<_>>().join(" "),
            is_gpu: is_gpu(&physical),
            refusal: accept(&physical).err(),
            lacks: Support::of(&physical).map(|support| support.lacks).unwrap_or_default(),
        }
    };
    physical_devices().unwrap_or_default().into_iter().map(describe).collect()
}

impl Vulkan {
    pub fn open(wanted: Wanted) -> Result<Vulkan, NoDevice> {
        let found = physical_devices().map_err(|error| NoDevice(format!("Vulkan is not available ({error})")))?;
        let found = if let Wanted::Named(name) = wanted { select(found, name)? } else { found };
        let mut refusals = Vec::new();
        for physical in found {
            let name = &physical.properties().device_name;
            if wanted == Wanted::Gpu && !is_gpu(&physical) {
                refusals.push(format!("{name} runs in software"));
                continue;
            }
            match accept(&physical) {
                Ok(device) => return Ok(device),
                Err(reason) => refusals.push(format!("{name} is refused because {reason}")),
            }
        }
        Err(NoDevice(if refusals.is_empty() { "no driver reports one".into() } else { refusals.join("; ") }))
    }
}

fn select(mut found: Vec<Arc<PhysicalDevice>>, wanted: &str) -> Result<Vec<Arc<PhysicalDevice>>, NoDevice> {
    if let Some(number) = wanted.parse().ok().filter(|number| (1..=found.len()).contains(number)) {
        return Ok(vec![found.remove(number - 1)]);
    }
    let name = |physical: &Arc<PhysicalDevice>| physical.properties().device_name.clone();
    let others = found.iter().map(name).zip(1..).map(|(name, number)| format!("; {number} is {name}")).join("");
    found.retain(|physical| name(physical).to_lowercase().contains(&wanted.to_lowercase()));
    if found.is_empty() { Err(NoDevice(format!("none is called `{wanted}`{others}"))) } else { Ok(found) }
}

pub(crate) fn physical_devices() -> Result<Vec<Arc<PhysicalDevice>>, Box<dyn Error>> {
    let info = InstanceCreateInfo {
        flags: InstanceCreateFlags::ENUMERATE_PORTABILITY,
        ..InstanceCreateInfo::application_from_cargo_toml()
    };
    let mut devices: Vec<_> = match Instance::new(loader::load()?, info).map_err(Validated::unwrap) {
        // This is how the loader says that it found no driver.
        Err(VulkanError::IncompatibleDriver) => Vec::new(),
        instance => instance?.enumerate_physical_devices()?.collect(),
    };
    devices.sort_by_key(|physical| match physical.properties().device_type {
        PhysicalDeviceType::DiscreteGpu => 0,
        PhysicalDeviceType::IntegratedGpu => 1,
        PhysicalDeviceType::Cpu => 3,
        _ => 2,
    });
    Ok(devices)
}

pub(crate) fn is_gpu(physical: &PhysicalDevice) -> bool {
    physical.properties().device_type != PhysicalDeviceType::Cpu
}

/// The error is a clause that can follow "because".
fn accept(physical: &Arc<PhysicalDevice>) -> Result<Vulkan, String> {
    let mut device = Vulkan::new(physical, Support::of(physical)?).map_err(|error| error.to_string())?;
    probe(&mut device)?;
    Ok(device)
}
