//! Futhark source text as typed syntax trees.
