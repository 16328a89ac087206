//! The compiler passes, from checked source to expanded memory.

pub mod fuse;
pub mod simplify;
