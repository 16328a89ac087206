//! Runs host programs on a device, and reads and writes their values.
//!
//! A [`Run`] runs a host program, which asks a [`Device`] for memory, copies and kernel launches. A device queues
//! that work, so the host runs ahead of it until it needs a value back. [`data`] holds the formats of arguments and
//! results, and [`profile`] finds out where the time goes.

mod block_table;
pub mod data;
mod device;
mod error;
mod execute;
mod memory;
pub mod profile;
mod run;
mod whereabouts;

pub use block_table::BlockTable;
pub use device::{Address, Compiled, Device, DeviceError, Insight, Limits, Monitor, Position, Sample};
pub use error::{ErrorKind, RunError};
pub use execute::native;
pub use profile::Profile;
pub use run::{Options, Outcome, Run};
pub use whereabouts::{Stuck, Whereabouts};
