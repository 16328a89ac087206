//! The compiler passes, from checked source to expanded memory.

mod edit;
pub mod expand;
pub mod flatten;
pub mod fuse;
pub mod layout;
pub mod memory;
pub mod simplify;
