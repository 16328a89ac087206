//! Flattening: nested parallelism becomes kernels over rectangular index spaces.
//!
//! The SOACs around a statement are its *nest*, and one iteration of the nest is a *segment*. A variable is *variant*
//! if it can differ between segments. To *lift* a statement is to run it for all segments at once, from the host. A
//! lifted array is *regular*, with the nest's dimensions in front, if its sizes are invariant. Otherwise it is
//! *irregular*: one flat array of elements, and an offset into it for each segment.
//!
//! Little is stored. Views, cheap scalars and ranges are *deferred*: each kernel that needs one computes it again. A
//! value is stored once, for the nest that defines it, and inner nests reach it through the segment that they lie in.
//!
//! | Module | Job |
//! |---|---|
//! | `inline`, `host` | the whole function: its calls, and cutting out each outermost nest |
//! | `thread_function` | the form in which a kernel calls a function that makes arrays |
//! | `prepare`, `variance` | what is rewritten and what is known before a nest is lifted |
//! | `plan`, `limits`, `choice` | the planner, which decides and emits nothing: a body's kernels, and a SOAC's versions |
//! | `lifter`, `distribute`, `checks` | carrying out a plan |
//! | `nest`, `segments`, `lifted`, `thread` | index spaces, stored values, and the view of both from inside a kernel |
//! | `arrays`, `control`, `calls`, `soac` | the rule for each operation |
//! | `fold`, `ragged`, `accumulate`, `elementwise` | the outputs of reductions, scans, scatters and histograms |
//! | `versions` | the alternatives to full flattening |

mod accumulate;
mod arrays;
mod calls;
mod checks;
mod choice;
mod control;
mod distribute;
mod elementwise;
mod fold;
mod host;
mod inline;
mod lifted;
mod lifter;
mod limits;
mod nest;
mod plan;
mod prepare;
mod ragged;
mod rare;
mod remark;
mod segments;
mod soac;
#[cfg(test)]
mod tests;
mod thread;
mod thread_function;
mod variance;
mod versions;

use cranelift_entity::PrimaryMap;
use lens_ir::{Cancel, Program, Workspace};

use self::calls::{CallGraph, Instance, Instances};
pub(crate) use self::elementwise::{Elementwise, any_element};
use self::host::{Flatten, Host};
use self::inline::Inliner;
pub(crate) use self::inline::TooMuchInlining;
pub(crate) use self::lifter::{Flattened, Job};
use self::lifter::{Lifter, Setting};
pub use self::remark::{Decision, FlattenRemark, Hindrance, Offer, Rule, Sequentialised};

/// The kind of device that the kernels are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    Gpu,
    /// A few fast cores: a little outer parallelism is enough, and there are no thread blocks.
    Multicore,
}

/// Leaves no unplaced SOAC, no `flatmap`, and inside a kernel no call but of a plain or a thread function.
pub(crate) fn flatten<'a>(
    program: &'a Program,
    target: Target,
    cancel: Cancel<'a>,
    flatten_piece: Flatten<'a>,
) -> Result<(Program, Vec<FlattenRemark>), TooMuchInlining> {
    let workspace = Workspace::new(program.tables.clone(), cancel);
    let mut inliner = Inliner::new(program, CallGraph::new(program), &workspace);
    let mut host = Host {
        program,
        target,
        workspace: &workspace,
        flatten_piece,
        instances: Instances::default(),
        remarks: Vec::new(),
    };
    let entry = host.instances.id(Instance::plain(program.entry));
    let mut functions = PrimaryMap::new();
    while let Some(instance) = host.instances.get(functions.next_key()) {
        if let Some(source) = inliner.thread_function(instance.function) {
            functions.push(host.thread_function(source, instance.is_for_threads));
            continue;
        }
        let source = inliner.function(&instance, &mut host.remarks)?;
        functions.push(match instance.variant {
            Some(variant) => host.lifted_function(&source, variant),
            None => host.function(&source, functions.next_key() == entry),
        });
    }
    let remarks = host.remarks;
    Ok((Program { functions, entry, signature: program.signature.clone(), tables: workspace.into_tables() }, remarks))
}
