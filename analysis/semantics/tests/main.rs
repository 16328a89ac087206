//! The tests of name resolution, modules and type checking, through the crate's public queries.

mod concrete;
mod incremental;
mod isolation;
mod messages;
mod mutation;
mod navigation;
mod rules;
