//! The answers that an editor, the command line and the explorer show, as plain data.
//!
//! Nothing here knows LSP, a device or a file system. An answer is a function of a [`Database`], which holds the
//! program's text, and of a [`Workbench`], which holds what the user has selected and run.
//!
//! [`language`] has what any language server offers, and needs only the checker. The other answers are about an
//! [`Entry`] point, and wait for its passes: [`hover()`], [`compiler_hints`], [`findings`], [`lenses()`],
//! [`VersionChoice`], [`ir_text`], [`explain()`] and [`explore`].
//!
//! What they say about compiled code is written once, in `notes`. Its numbers come from a `scenario`, which evaluates
//! sizes for the selected [`Input`] before anything runs, or from a [`Trial`], which is a run. Whatever goes wrong is a
//! [`FailureReport`], which knows whose [`Fault`] it is.

mod actions;
mod calls;
mod code;
mod command;
mod comparison;
mod database;
pub mod debug;
mod derivatives;
mod diagnostics;
mod edit;
mod entry;
mod explain;
mod explorer;
mod failure;
mod fallback;
mod findings;
pub mod format;
mod generation;
mod harness;
mod hints;
mod hover;
mod input;
mod inventory;
pub mod language;
mod lenses;
mod listing;
mod locator;
mod measurement;
mod notes;
mod paragraph;
mod place;
pub mod profile;
mod promises;
mod reference;
mod scenario;
mod script;
mod shortage;
mod stage;
mod staleness;
mod subject;
mod target;
mod test_list;
mod trial;
pub mod values;
mod workbench;

pub use actions::{Attribution, VersionChoice, stage_actions};
pub use calls::{Call, Callee};
pub use code::Code;
pub use command::{Command, Verb};
pub use comparison::{AS_WRITTEN, Baseline, Comparison, ComparisonFigures, Contender, Effect, Variant};
pub use database::{Database, Disk, STACK_BYTES, Stamp, Texts, index_lines, line_index, test_spec};
pub use derivatives::derivative_check;
pub use diagnostics::{cold_program_diagnostics, compiler_diagnostics, program_diagnostics, test_block_diagnostics};
pub use edit::TextEdit;
pub use entry::{Entry, EntryKey};
pub use explain::{
    AnnotatedFile, AnnotatedLine, Annotation, Explanation, KernelFigures, ListedFinding, PathFigures, RunFigures,
    explain,
};
pub use explorer::{Exploration, ForeignStage, StageText, earlier_stage, explore};
pub use failure::{FailureReport, Fault, contain_panic};
pub use findings::{Cost, CostlyKernel, Finding, Fix, Kind, Summary, findings, findings_at};
pub use hints::{Hint, compiler_hints};
pub use hover::{Hover, Section, hover};
pub use input::{Case, Data, Expectation, Input, case_text, read_tuning, tuning_file, unreadable};
pub use lenses::lenses;
pub use listing::{IrText, ir_text, plain_ir_texts};
pub use locator::{Frame, Holdup, Locator};
pub use measurement::{Count, Measurement, Measurer, Spent, TimedWork, fingerprint};
pub use notes::Topic;
use notes::{Note, Rank, Wanted, Weight, notes};
pub use paragraph::Paragraph;
pub use place::{Line, Place, position_text, shown_path, without_mark};
pub use promises::promise_diagnostics;
pub use reference::{ReferenceRun, SourceTable, by_line, dataset_name, saved_trials};
pub use scenario::Outline;
pub use script::{Callees, Script};
pub use stage::Stage;
pub use staleness::{Conditions, Dependency, RunSettings, Staleness};
pub use subject::Subject;
pub use target::Target;
pub use test_list::{ListedTest, TestId, list_tests};
pub use trial::{Trial, Verdict};
pub use workbench::{Bench, DeviceInfo, LastRun, Setup, Workbench};

#[cfg(test)]
mod tests;
