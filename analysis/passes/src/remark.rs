//! What the passes say about their own decisions. A hover may claim these and nothing else.

use lens_ir::{FunctionId, Origin};

use crate::expand::ExpandRemark;
use crate::flatten::FlattenRemark;
use crate::fuse::FusionRemark;
use crate::layout::LayoutRemark;
use crate::memory::MemoryRemark;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub origin: Origin,
    pub kind: RemarkKind,
}

/// Stands in a remark on a piece, which does not know what function it is of.
pub(crate) fn of_piece() -> FunctionId {
    FunctionId::from_u32(0)
}

impl Remark {
    pub(crate) fn origins_mut(&mut self) -> Vec<&mut Origin> {
        let mut origins = match &mut self.kind {
            RemarkKind::Fusion(remark) => remark.origins_mut(),
            RemarkKind::Flatten(remark) => vec![&mut remark.origin],
            RemarkKind::Layout(remark) => vec![&mut remark.origin],
            RemarkKind::Memory(remark) => vec![&mut remark.origin],
            RemarkKind::Expand(ExpandRemark::Expanded(expansion)) => vec![&mut expansion.origin],
            RemarkKind::Expand(ExpandRemark::VersionDropped { obstacle, .. }) => vec![&mut obstacle.origin],
        };
        origins.push(&mut self.origin);
        origins
    }

    /// Says which function its variables and statements are of.
    pub(crate) fn set_function(&mut self, function: FunctionId) {
        match &mut self.kind {
            RemarkKind::Layout(remark) => remark.function = function,
            RemarkKind::Memory(remark) => remark.function = function,
            RemarkKind::Expand(ExpandRemark::Expanded(expansion)) => expansion.function = function,
            RemarkKind::Fusion(_) | RemarkKind::Flatten(_) | RemarkKind::Expand(_) => {}
        }
    }
}

macro_rules! remark_kinds {
    ($($variant:ident($remark:ty) at $origin:expr),*) => {
        /// One variant for each pass that leaves remarks.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum RemarkKind {
            $($variant($remark)),*
        }

        $(impl From<$remark> for Remark {
            fn from(remark: $remark) -> Remark {
                let origin: fn(&$remark) -> Origin = $origin;
                Remark { origin: origin(&remark), kind: RemarkKind::$variant(remark) }
            }
        })*
    };
}

remark_kinds!(
    Fusion(FusionRemark) at FusionRemark::consumer,
    Flatten(FlattenRemark) at |remark| remark.origin,
    Layout(LayoutRemark) at |remark| remark.origin,
    Memory(MemoryRemark) at |remark| remark.origin,
    Expand(ExpandRemark) at |remark| match remark {
        ExpandRemark::Expanded(expansion) => expansion.origin,
        ExpandRemark::VersionDropped { obstacle, .. } => obstacle.origin,
    }
);
