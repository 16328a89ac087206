//! What the `expand` stage says. Variables and statements are those of its output.

use std::fmt;

use lens_ir::{Atom, FunctionId, Grid, Origin, Seam, Shape, Space, StmId, Var, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExpandRemark {
    Expanded(Box<Expansion>),
    /// A code version is gone, because its memory cannot be allocated ahead.
    VersionDropped {
        version: Version,
        obstacle: Obstacle,
    },
}

/// An allocation inside a kernel that became one block for all of its users, of `element bytes · Π room · Π count`
/// bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expansion {
    /// Of the expression that allocates.
    pub origin: Origin,
    pub function: FunctionId,
    /// The SOAC.
    pub kernel: StmId,
    /// Whether that is a size-slicing kernel, which the source does not ask for.
    pub for_sizes: bool,
    /// The `Alloc`.
    pub allocation: StmId,
    /// The first array in the block. It has the source's name, the type and the expanded LMAD.
    pub array: Var,
    pub space: Space,
    pub user: User,
    pub grid: Grid,
    /// The factors of the number of users, bound outside the kernel.
    pub count: Shape,
    /// The factors of the elements that each user gets, bound outside the kernel.
    pub room: Shape,
    /// Element `e` of user `u` is at `u + e · Π count` if so, and at `u · Π room + e` otherwise.
    pub is_interleaved: bool,
    /// Present if the users need different amounts.
    pub padding: Option<Padding>,
}

/// Everyone gets the room of the user that needs the most, so one that needs `Π needed` wastes the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Padding {
    /// Bound inside the kernel.
    pub needed: Shape,
    /// The factor of `room` that is the largest product of those of `needed` that vary.
    pub largest: Atom,
    /// The size-slicing kernel, which runs first to find it.
    pub measured_by: StmId,
}

/// Each prints as the end of "one per ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum User {
    /// Of a thread-level kernel, or of a block-level one if the memory is the device's.
    #[strum(to_string = "thread")]
    Thread,
    #[strum(to_string = "thread block")]
    Block,
    /// A thread within its block, in shared memory.
    #[strum(to_string = "thread of a block")]
    Lane,
    /// An element of an accumulator's index space, whose operator allocates.
    #[strum(to_string = "bucket")]
    Bucket,
}

/// Why the memory of a kernel cannot be allocated before it runs. It prints as a sentence without its full stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// Of the expression that allocates.
    pub origin: Origin,
    pub reason: Unsliceable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Unsliceable {
    #[strum(to_string = "changes from one iteration of a loop to the next")]
    Loop,
    #[strum(to_string = "is only found out inside a branch")]
    Branch,
    #[strum(to_string = "depends on the operands of a reduction, scan or histogram")]
    Operator,
    #[strum(to_string = "depends on the result of a scan in the same kernel")]
    Epilogue,
    #[strum(to_string = "differs between thread blocks, or between the threads of one")]
    Block,
    #[strum(to_string = "is only found out inside a function that is not inlined")]
    Call,
}

impl ExpandRemark {
    /// A remark on a piece, in the terms of the function that it was cut from.
    pub(super) fn outside(&self, seam: &Seam, function: FunctionId) -> ExpandRemark {
        let atom = |own: Atom| own.as_var().map_or(own, |var| seam.var(var).into());
        let shape = |own: &Shape| own.iter().copied().map(atom).collect();
        match self {
            &ExpandRemark::VersionDropped { version, obstacle } => {
                ExpandRemark::VersionDropped { version, obstacle: obstacle.outside(seam) }
            }
            ExpandRemark::Expanded(own) => ExpandRemark::Expanded(Box::new(Expansion {
                origin: seam.origin(own.origin),
                function,
                kernel: seam.stm(own.kernel),
                allocation: seam.stm(own.allocation),
                array: seam.var(own.array),
                grid: Grid { blocks: atom(own.grid.blocks), block_size: atom(own.grid.block_size) },
                count: shape(&own.count),
                room: shape(&own.room),
                padding: own.padding.as_ref().map(|padding| Padding {
                    needed: shape(&padding.needed),
                    largest: atom(padding.largest),
                    measured_by: seam.stm(padding.measured_by),
                }),
                ..**own
            })),
        }
    }
}

impl Obstacle {
    pub(super) fn outside(self, seam: &Seam) -> Obstacle {
        Obstacle { origin: seam.origin(self.origin), ..self }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a kernel cannot allocate, and the size of this array {}", self.reason)
    }
}
