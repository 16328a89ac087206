//! Why a run stopped.

use std::fmt::Display;

use lens_ir::{InterpretError, Origin};
use serde::{Deserialize, Serialize};

use crate::DeviceError;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RunError {
    pub kind: ErrorKind,
    /// [`Origin::NONE`] if no expression is to blame.
    pub origin: Origin,
    pub message: String,
    /// If a block did not fit: the factors of its bytes.
    pub shortage: Option<Vec<u64>>,
}

/// What is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The program or its input: a check failed, or it asks for more than the device has.
    Program,
    /// The device or its driver.
    Environment,
    /// The compiler or the runtime.
    Internal,
}

impl RunError {
    pub(crate) fn program(origin: Origin, message: impl Display) -> RunError {
        RunError { kind: ErrorKind::Program, origin, message: message.to_string(), shortage: None }
    }

    pub(crate) fn internal(origin: Origin, message: impl Display) -> RunError {
        RunError { kind: ErrorKind::Internal, origin, message: message.to_string(), shortage: None }
    }
}

impl From<InterpretError> for RunError {
    fn from(InterpretError { origin, message, shortage, is_internal }: InterpretError) -> RunError {
        RunError { kind: if is_internal { ErrorKind::Internal } else { ErrorKind::Program }, origin, message, shortage }
    }
}

impl From<DeviceError> for RunError {
    fn from(error: DeviceError) -> RunError {
        let kind = match error {
            DeviceError::OutOfMemory | DeviceError::Lacks(_) | DeviceError::Lost => ErrorKind::Environment,
            DeviceError::Failed(_) => ErrorKind::Internal,
        };
        RunError { kind, origin: Origin::NONE, message: error.to_string(), shortage: None }
    }
}
