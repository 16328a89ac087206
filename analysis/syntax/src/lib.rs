//! Futhark source text as typed syntax trees.

mod prim;

pub use prim::Prim;
