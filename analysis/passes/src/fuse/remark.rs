//! What fusion did, and what stood in its way.

use lens_ir::{Function, Op, Origin, Output, Stm, Var, given, taken};
use smol_str::SmolStr;

use crate::simplify::uncoerced;

/// Each side's origin holds all that had already fused into it. `array` is the source's name for the array between them,
/// or for the one that both read, and may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FusionRemark {
    Fused { producer: Origin, consumer: Origin, array: SmolStr, element: Option<Element>, kind: FusionKind },
    Blocked { producer: Origin, consumer: Origin, obstacles: Vec<Obstacle> },
}

/// The statement that computes an array's scalars. Fusing does not tell whether they get stored: another reader may need
/// them, or flattening may part the two again. By this, they can be found in the final code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub origin: Origin,
    /// Whether it is a SOAC, a loop or a branch. A fused one of those also has the origins of its parts.
    pub is_compound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FusionKind {
    /// The consumer takes each element as the producer makes it.
    Vertical,
    /// They run side by side, in one pass over an array if both read it.
    Horizontal,
    /// The element is computed where the consumer reads it.
    Pulled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    /// The source's name for the value at issue. It may be empty.
    pub value: SmolStr,
    /// The expression that is in the way.
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    /// The value is ready only when the producer has finished, as a sum is.
    NeedsFinished,
    /// The same, where it is other code that needs the value, and the consumer needs that code.
    Between,
    /// The consumer reads it at an index other than its own.
    OtherIndex,
    /// The consumer reads a reshaped form of it, at its own index.
    Reshaped,
    /// The same, and the producer has a code version that cannot take it in.
    ReshapedVersions,
    /// The same, and the consumer has moved into another producer.
    ReshapedBeside,
    /// The consumer uses it as a whole.
    UsedWhole,
    /// The consumer overwrites it, or needs something that does, and the producer reads it.
    Overwritten,
    /// The two are not known to run equally many times.
    OtherWidth,
    /// No one kernel does both, as for a scan of a scan's result.
    Incompatible,
    /// Their attributes differ.
    Attributes,
}

impl Element {
    pub fn computed_by(stm: &Stm) -> Element {
        Element { origin: stm.origin, is_compound: stm.op.has_regions() }
    }

    /// Looks through the maps that make the array.
    pub(super) fn of(function: &Function, mut value: Var) -> Option<Element> {
        loop {
            let stm = function.def(value)?;
            let Op::Soac(soac) = &stm.op else {
                return function.ty(value).is_scalar().then(|| Element::computed_by(stm));
            };
            let body = soac.epilogue.as_ref().map_or(&soac.body, |epilogue| &epilogue.body);
            let mut outputs = given(soac.final_outputs(), &stm.results).zip(taken(soac.final_outputs(), &body.results));
            match outputs.find(|((_, results), _)| results.contains(&value))? {
                ((Output::Map, _), (_, row)) => value = uncoerced(function, row[0]).as_var()?,
                _ => return Some(Element::computed_by(stm)),
            }
        }
    }
}

impl FusionRemark {
    pub fn consumer(&self) -> Origin {
        let (FusionRemark::Fused { consumer, .. } | FusionRemark::Blocked { consumer, .. }) = self;
        *consumer
    }

    pub(crate) fn origins_mut(&mut self) -> Vec<&mut Origin> {
        match self {
            FusionRemark::Fused { producer, consumer, element, .. } => {
                element.iter_mut().map(|element| &mut element.origin).chain([producer, consumer]).collect()
            }
            FusionRemark::Blocked { producer, consumer, obstacles } => {
                obstacles.iter_mut().map(|obstacle| &mut obstacle.origin).chain([producer, consumer]).collect()
            }
        }
    }
}

/// Completes "It cannot fuse with the producer: it ..".
impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = if self.value.is_empty() { "that result".to_owned() } else { format!("`{}`", self.value) };
        match self.kind {
            ObstacleKind::NeedsFinished => write!(f, "needs {value} finished"),
            ObstacleKind::Between => write!(f, "waits for code that needs {value} finished"),
            ObstacleKind::OtherIndex => write!(f, "reads {value} at another index"),
            ObstacleKind::Reshaped => write!(
                f,
                "reads {value} reshaped, which fuses only if plain maps make it for this reader alone, or if one \
                 simple kernel makes it and the next only maps or scatters its elements"
            ),
            ObstacleKind::ReshapedVersions => {
                write!(f, "reads {value} reshaped, and not every code version that makes it can take in this work")
            }
            ObstacleKind::ReshapedBeside => {
                write!(f, "reads {value} reshaped, and already runs in the kernel that makes another reshaped array")
            }
            ObstacleKind::UsedWhole => write!(f, "uses {value} as a whole"),
            ObstacleKind::Overwritten if self.value.is_empty() => {
                f.write_str("overwrites an array that the other reads")
            }
            ObstacleKind::Overwritten => write!(f, "needs to overwrite {value}, which the other reads"),
            ObstacleKind::OtherWidth => write!(f, "is not known to be as long as {value}"),
            ObstacleKind::Incompatible => f.write_str("would need a kernel that combines values in two ways"),
            ObstacleKind::Attributes => f.write_str("has other attributes"),
        }
    }
}
