//! What the passes say about their own decisions. A hover may claim these and nothing else.

use lens_ir::Origin;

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
