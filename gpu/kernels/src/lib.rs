//! The imperative form of a program: a host program, and the kernels that it launches.
//!
//! Both are written in one small language, [`code`], with one [`Builder`]. [`generate`] makes them from the `expand`
//! stage, choosing an algorithm for each parallel operation; [`Options`] can force those choices, and a [`Remark`]
//! gives the reason for each. What only the host can do is in [`host`], and [`math`] has the functions that devices
//! lack. [`instrument`] makes the copies of a kernel that a profiler runs, and [`vector`] plans a CPU's
//! vector loops.
//!
//! A kernel is closed and holds no names or origins, so devices can key compiled code by it. A [`Processor`] is all that is
//! known of the device: sizes that depend on a particular one are limits that the host program asks for.

mod build;
pub mod code;
mod generate;
pub mod host;
pub mod instrument;
pub mod math;
mod narrow;
mod notes;
mod print;
pub mod vector;

pub use build::{Array, Builder, Cell, Closure, Like, Loc, Val};
pub use generate::{
    Algorithm, FEWEST_LANES, GenerateSite, Generated, InvalidChoice, Options, Processor, Remark, Site, SiteCode,
    TASKS_PER_CORE, TilingObstacle, Untiled, generate, generate_by_sites, histogram_fits, kernel_names, remarks,
    shared_histogram_bytes,
};
pub use notes::{CalleeNotes, Notes, Role};
pub use print::print;
