//! A file for each request. Its `answer` turns the parameters into our terms, asks `lens_ide`, and turns that into LSP.

pub mod code_action;
pub mod code_lens;
pub mod completion;
pub mod explorer;
pub mod file_moves;
pub mod formatting;
pub mod hover;
pub mod inlay_hint;
pub mod inputs;
pub mod ir;
pub mod navigation;
mod quick_fix;
pub mod ranges;
pub mod rename;
pub mod semantic_tokens;
pub mod signature_help;
pub mod symbols;
pub mod test_list;
