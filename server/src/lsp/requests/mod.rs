//! A file for each request. Its `answer` turns the parameters into our terms, asks `lens_ide`, and turns that into LSP.

pub mod code_action;
pub mod code_lens;
pub mod hover;
pub mod inlay_hint;
pub mod inputs;
pub mod ir;
