//! The one parallel operation.
//!
//! A SOAC runs its body at every *point* of a rectangular index *space*, and hands the body's results, in order, to its
//! *outputs*. It has no input arrays: the body indexes what it needs. So `map f xs` is one axis `i`, the body `f xs[i]`
//! and a `Map` output, and fusing two SOACs joins their bodies and outputs. Before flattening the space has one axis;
//! afterwards it may have several, of which all but the last number the *segments*.
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Atom, Body, Function, Op, PrimOp, Shape, Stm, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Soac {
    pub level: Level,
    /// Outermost first, and never empty. The widths are bound outside the SOAC.
    pub space: Vec<Axis>,
    /// Consumes nothing that is bound outside it, and reads no accumulator's destination.
    pub body: Body,
    pub outputs: Vec<Output>,
    pub epilogue: Option<Epilogue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    pub index: Var,
    pub width: Atom,
}

/// What runs one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Level {
    /// Flattening has yet to decide. No such SOAC is left after it.
    Unplaced,
    /// A thread of a kernel. With a grid, exactly that many threads run, and take the points in turn.
    Thread(Option<Grid>),
    /// A thread block of a kernel. The body may hold `Lane` SOACs; what lies between them, the block does as one.
    Block(Grid),
    /// A thread of the enclosing `Block` SOAC.
    Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grid {
    pub blocks: Atom,
    pub block_size: Atom,
}

/// Where some of the body's results go. Except for `Concat`'s outermost, their sizes are bound outside the SOAC.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Output {
    /// Takes one value, and gives the fresh array of those over the space.
    Map,
    /// Takes the operator's values, and gives their combination along the last axis: fresh, one for each segment.
    Reduce(Operator),
    /// Takes the operator's values, and gives fresh arrays of their inclusive prefixes along the last axis.
    Scan(Operator),
    /// Takes the last token, and gives the destinations after all writes.
    Accumulate(Accumulator),
    /// Takes the last token, and gives one for the code that follows. Only before flattening, and never beside a scan.
    Relay(Relay),
    /// `flatmap`, of one axis and only before flattening. Takes this many arrays of one outer size, which may vary. Gives
    /// the total of those sizes, the sizes, the flags and the offsets, then each array's concatenation; all fresh.
    Concat(usize),
}

/// An associative function with its neutral element.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operator {
    /// The left operand's values, then the right one's.
    pub params: Vec<Var>,
    /// Sees the axes of the segment, and so can differ between segments, but not the last axis. Consumes no parameter.
    pub body: Body,
    /// Bound outside the SOAC.
    pub neutral: Vec<Atom>,
    pub commutative: bool,
}

/// Arrays that the body's [`Op::Write`](crate::Op::Write)s go to, in any order between points. Without an operator this is
/// a scatter, and with one a histogram. Its tokens pass through loops and branches, and into another SOAC by a [`Relay`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Accumulator {
    /// The first token, in scope in the body whose output this is.
    pub handle: Var,
    /// Consumed. They agree on their outer `rank` dimensions.
    pub dests: Vec<Var>,
    /// How many subscripts a write has. The values written are scalars, or rows of the remaining dimensions.
    pub rank: usize,
    /// Combines the old contents, on the left, with the written values. Commutative; it sees no axis.
    pub operator: Option<Operator>,
    /// Whether it sums the adjoints of reads from one array. Those were in range, so its writes are too.
    pub is_adjoint: bool,
}

/// Lets the points of a SOAC write to the accumulator of one around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relay {
    /// Consumed.
    pub token: Var,
    /// Each point's first token, of the same type.
    pub handle: Var,
}

/// Work fused after a scan. The SOAC's own outputs are then all `Map` or `Scan`, and are not stored: their values at each
/// point become the `params` of this second body, whose outputs, all `Map` or `Accumulate`, are the statement's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Epilogue {
    pub params: Vec<Var>,
    /// Sees the axes, but nothing that the first body binds.
    pub body: Body,
    pub outputs: Vec<Output>,
}

impl Soac {
    pub fn widths(&self) -> Shape {
        self.space.iter().map(|axis| axis.width).collect()
    }

    /// The outputs that the statement's results come from.
    pub fn final_outputs(&self) -> &[Output] {
        self.epilogue.as_ref().map_or(&self.outputs, |epilogue| &epilogue.outputs)
    }

    pub fn all_outputs(&self) -> impl Iterator<Item = &Output> {
        self.outputs.iter().chain(self.epilogue.iter().flat_map(|epilogue| &epilogue.outputs))
    }

    pub fn accumulators(&self) -> impl Iterator<Item = &Accumulator> {
        self.final_outputs().iter().filter_map(Output::accumulator)
    }

    /// Whether points that differ in the last axis evidently write to different elements: that axis is a subscript of
    /// every write, and in one position for each accumulator.
    pub fn writes_apart(&self, f: &Function) -> bool {
        if self.all_outputs().all(|output| output.handle().is_none()) {
            return true;
        }
        let (own, mut positions) = (Atom::from(self.space[self.space.len() - 1].index), FxHashMap::default());
        let may_collide = &mut |stm: &Stm| {
            let Op::Write { token, index, .. } = &stm.op else { return false };
            let position = index.iter().position(|&subscript| subscript == own);
            position.is_none() || *positions.entry(f.ty(*token).clone()).or_insert(position) != position
        };
        self.epilogue.is_none() && !f.any_stm(&self.body, may_collide)
    }

    pub fn is_map(&self) -> bool {
        self.all_outputs().all(|output| *output == Output::Map)
    }

    /// What a programmer would call it: `map`, `reduce`, `scan`, `scatter`, `hist` or `flatmap`.
    pub fn kind(&self) -> &'static str {
        self.all_outputs().find(|output| **output != Output::Map).unwrap_or(&Output::Map).name()
    }
}

impl Output {
    /// How many of the body's results it takes.
    pub fn takes(&self) -> usize {
        match self {
            Output::Map | Output::Accumulate(_) | Output::Relay(_) => 1,
            Output::Reduce(operator) | Output::Scan(operator) => operator.neutral.len(),
            Output::Concat(arrays) => *arrays,
        }
    }

    /// How many of the statement's results it gives.
    pub fn gives(&self) -> usize {
        match self {
            Output::Accumulate(accumulator) => accumulator.dests.len(),
            Output::Concat(arrays) => 4 + arrays,
            _ => self.takes(),
        }
    }

    pub fn operator(&self) -> Option<&Operator> {
        match self {
            Output::Reduce(operator) | Output::Scan(operator) => Some(operator),
            Output::Accumulate(accumulator) => accumulator.operator.as_ref(),
            Output::Map | Output::Relay(_) | Output::Concat(_) => None,
        }
    }

    pub fn operator_mut(&mut self) -> Option<&mut Operator> {
        match self {
            Output::Reduce(operator) | Output::Scan(operator) => Some(operator),
            Output::Accumulate(accumulator) => accumulator.operator.as_mut(),
            Output::Map | Output::Relay(_) | Output::Concat(_) => None,
        }
    }

    pub fn accumulator(&self) -> Option<&Accumulator> {
        match self {
            Output::Accumulate(accumulator) => Some(accumulator),
            _ => None,
        }
    }

    /// The first token of a body that writes through this output.
    pub fn handle(&self) -> Option<Var> {
        match self {
            Output::Accumulate(Accumulator { handle, .. }) | Output::Relay(Relay { handle, .. }) => Some(*handle),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Output::Map => "map",
            Output::Reduce(_) => "reduce",
            Output::Scan(_) => "scan",
            Output::Accumulate(Accumulator { operator: None, .. }) => "scatter",
            Output::Accumulate(_) => "hist",
            Output::Relay(_) => "relay",
            Output::Concat(_) => "flatmap",
        }
    }
}

/// Pairs each output with its share of a body's results.
pub fn taken<'o, 'v, T>(outputs: &'o [Output], values: &'v [T]) -> impl Iterator<Item = (&'o Output, &'v [T])> {
    shares(outputs, values, Output::takes)
}

/// Pairs each output with its share of the statement's results.
pub fn given<'o, 'v, T>(outputs: &'o [Output], values: &'v [T]) -> impl Iterator<Item = (&'o Output, &'v [T])> {
    shares(outputs, values, Output::gives)
}

fn shares<'o, 'v, T>(
    outputs: &'o [Output],
    mut values: &'v [T],
    count: fn(&Output) -> usize,
) -> impl Iterator<Item = (&'o Output, &'v [T])> {
    outputs.iter().map(move |output| (output, values.split_off(..count(output)).expect("a value for every output")))
}

impl Operator {
    pub fn left(&self) -> &[Var] {
        &self.params[..self.neutral.len()]
    }

    /// The operation, if this result is just that of the same component of the two operands.
    pub fn component_op(&self, f: &Function, component: usize) -> Option<PrimOp> {
        let stm = f.def(self.body.results[component]).filter(|stm| stm.checks.is_empty())?;
        let (left, right) = (Atom::from(self.left()[component]), Atom::from(self.right()[component]));
        match &stm.op {
            Op::Prim(op, args) if args[..] == [left, right] || args[..] == [right, left] && op.is_commutative() => {
                Some(*op)
            }
            _ => None,
        }
    }

    /// Whether its code shows that it commutes.
    pub fn evidently_commutes(&self, f: &Function) -> bool {
        (0..self.neutral.len()).all(|component| self.component_op(f, component).is_some_and(PrimOp::is_commutative))
    }

    pub fn right(&self) -> &[Var] {
        &self.params[self.neutral.len()..]
    }
}
