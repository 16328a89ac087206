//! A tree-sitter grammar for Futhark.
