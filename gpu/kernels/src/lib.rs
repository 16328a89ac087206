//! The imperative form of a program: a host program, and the kernels that it launches.
//!
//! Both are written in one small language, [`code`], with one [`Builder`]. [`generate`] makes them from the `expand`
//! stage. Nothing here knows a particular device.

mod build;
pub mod code;
mod generate;
pub mod host;
pub mod math;
mod narrow;
mod print;

pub use build::{Array, Builder, Cell, Closure, Like, Loc, Val};
pub use generate::{Algorithm, Generated, InvalidChoice, Options, Remark, TASKS_PER_CORE, generate, kernel_names};
pub use print::print;
