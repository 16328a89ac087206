//! The everyday features of an editor: completion, navigation, renaming, hints and fixes.
//!
//! They read the syntax and the types and never a pass, so no compilation can hold them up. A *project* is the list of
//! files to search, which the caller supplies.
//!
//! | File | Job |
//! |---|---|
//! | `role` | what each name in a body is there for |
//! | `name` | the names in a file, and the symbol that each stands for |
//! | `description` | the kind and type of a symbol, with its `documentation` |
//! | `comments` | the names in test blocks and evaluation comments |
//! | `tryout` | whether an edit settles a diagnostic without adding an error |
//! | `text` | what the syntax trees leave out: parentheses, comments and line ends |
//!
//! Each of the others is one feature.

mod ascription;
mod comments;
mod completion;
mod description;
mod documentation;
mod evaluation;
mod fixes;
mod moves;
mod name;
mod navigation;
mod ranges;
mod rename;
mod role;
mod signature;
mod symbols;
mod text;
mod tokens;
mod tryout;

pub use self::ascription::{TypeHint, type_hints};
pub use self::comments::missing_entry_points;
pub use self::completion::{Completion, Completions, completions};
pub(crate) use self::description::describe_at;
pub use self::description::{Description, Kind};
pub use self::evaluation::{Evaluation, Prompt, prompts};
pub use self::fixes::{QuickFix, quick_fixes};
pub use self::moves::edits_for_moves;
pub use self::name::Name;
pub use self::navigation::{definitions, implementations, references};
pub use self::ranges::{Fold, FoldKind, folds, selections};
pub use self::rename::{renamable, rename};
pub use self::signature::{SignatureHelp, signature_help};
pub use self::symbols::{Declaration, document_symbols, workspace_symbols};
pub use self::text::line_edits;
pub use self::tokens::{Token, tokens};

#[cfg(test)]
mod tests;
