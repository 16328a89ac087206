//! The Vulkan device.
//!
//! An *adapter* is a physical device with its driver. [`Vulkan::open`] takes the best one that has the features we need
//! and passes a probe. Blocks are device-local buffers that kernels reach by address, and the host through a staging
//! buffer.
//!
//! `support` reads what an adapter can do, `probe` tests what it does not say, and `adapter` chooses. `device` is the
//! runtime's view of the result: it keeps each `buffer`, asks for a `pipeline` for each kernel, and hands commands to
//! the `queue`. That submits each `batch` at the `pace` which its timestamps suggest, as the `clock` reads them.
//!
//! vulkano owns the objects. Pipelines and commands go through ash: vulkano cannot see which buffers a kernel uses, so
//! it has nothing to check or synchronise there, and it would parse every module a second time.

mod adapter;
mod batch;
mod buffer;
mod clock;
mod device;
mod error;
mod loader;
mod monitor;
mod pace;
mod pipeline;
mod probe;
mod queue;
mod registers;
mod support;

pub use adapter::{Adapter, NoDevice, Wanted, adapters};
pub use device::Vulkan;

#[cfg(test)]
mod tests;
