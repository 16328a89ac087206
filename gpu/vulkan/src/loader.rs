//! Finding Vulkan's loader, the library that finds the drivers.

use std::sync::Arc;

use vulkano::library::DynamicLibraryLoader;
use vulkano::{LoadingError, VulkanLibrary};

/// Where Homebrew and MacPorts put it, which macOS does not search. MoltenVK also works without a loader.
const ELSEWHERE: [&str; 4] = [
    "/opt/homebrew/lib/libvulkan.1.dylib",
    "/opt/homebrew/lib/libMoltenVK.dylib",
    "/opt/local/lib/libvulkan.1.dylib",
    "/opt/local/lib/libMoltenVK.dylib",
];

pub(crate) fn load() -> Result<Arc<VulkanLibrary>, LoadingError> {
    VulkanLibrary::new().or_else(|error| {
        // SAFETY: A library of one of these names implements Vulkan.
        let found = ELSEWHERE.iter().find_map(|path| unsafe { DynamicLibraryLoader::new(path) }.ok());
        VulkanLibrary::with_loader(found.ok_or(error)?)
    })
}
