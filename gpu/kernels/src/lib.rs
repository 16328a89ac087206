//! The imperative form of a program: a host program, and the kernels that it launches.
//!
//! Both are written in one small language, [`code`], with one [`Builder`]. Nothing here knows a particular device.

mod build;
pub mod code;
pub mod host;

pub use build::{Array, Builder, Cell, Closure, Like, Loc, Val};
