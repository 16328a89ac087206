//! Vulkan's errors, as the runtime tells them apart.

use lens_runtime::DeviceError;
use vulkano::buffer::AllocateBufferError;
use vulkano::memory::allocator::MemoryAllocatorError;
use vulkano::{Validated, VulkanError};

/// A [`DeviceError`] that `?` can make from the errors of vulkano and ash.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Error(#[from] pub DeviceError);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl From<Error> for DeviceError {
    fn from(error: Error) -> DeviceError {
        error.0
    }
}

impl From<VulkanError> for Error {
    fn from(error: VulkanError) -> Error {
        Error(match error {
            VulkanError::OutOfDeviceMemory | VulkanError::OutOfHostMemory => DeviceError::OutOfMemory,
            VulkanError::DeviceLost => DeviceError::Lost,
            _ => DeviceError::Failed(error.to_string()),
        })
    }
}

impl From<ash::vk::Result> for Error {
    fn from(code: ash::vk::Result) -> Error {
        VulkanError::from(code).into()
    }
}

impl<E: Into<Error>> From<Validated<E>> for Error {
    fn from(error: Validated<E>) -> Error {
        match error {
            Validated::Error(error) => error.into(),
            Validated::ValidationError(error) => Error(DeviceError::Failed(error.to_string())),
        }
    }
}

impl From<AllocateBufferError> for Error {
    fn from(error: AllocateBufferError) -> Error {
        match error {
            AllocateBufferError::CreateBuffer(error) | AllocateBufferError::BindMemory(error) => error.into(),
            AllocateBufferError::AllocateMemory(MemoryAllocatorError::AllocateDeviceMemory(error)) => error.into(),
            AllocateBufferError::AllocateMemory(error) => Error(DeviceError::Failed(error.to_string())),
        }
    }
}
