//! Names, modules, types, sizes and uniqueness of Futhark programs.
