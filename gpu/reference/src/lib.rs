//! The reference compiler, `futhark`, as a device.
//!
//! A [`Compiler`] makes a [`Build`] of a copy of a program's [`Sources`], for one [`Backend`]. That is a server
//! executable, and a [`Session`] calls one of its entry points. What it says of a call is a [`Report`], which can also
//! be read from a file that was [`saved`] elsewhere.
//!
//! No command passes through a shell. Every file and process belongs to a [`Workspace`], whose *keeper* removes them
//! when this process ends, however it ends.

mod backend;
mod build;
mod compiler;
mod log;
mod position;
mod report;
pub mod saved;
mod server;
mod session;
mod sources;
mod workspace;

pub use backend::Backend;
pub use build::Build;
pub use compiler::Compiler;
pub use position::Position;
pub use report::{Event, Report};
pub use session::Session;
pub use sources::Sources;
pub use workspace::{KEEPER_FLAG, Workspace, keep};

/// Each holds a message, in which the reference compiler's own words may name [positions](Position).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The compiler does not accept the program.
    #[error("{0}")]
    Rejected(String),
    /// A call failed, as at a bounds check.
    #[error("{0}")]
    Failed(String),
    /// A tool, a driver or a file is missing or broken.
    #[error("{0}")]
    Environment(String),
    /// Something that this crate cannot do.
    #[error("{0}")]
    Unsupported(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::Environment(format!("cannot work with the reference compiler: {error}"))
    }
}
