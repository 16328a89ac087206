//! An allocation that did not fit, in the user's names. The run knows only the numbers that it multiplied.

use itertools::Itertools;
use lens_ir::{Atom, Function, Op, Origin, Prim};
use lens_passes::expand::Expansion;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Code;
use crate::notes::{Terms, bytes_of, factor};

/// What to say of each allocation of a program, should it fail.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Shortages(FxHashMap<Origin, Vec<Breakdown>>);

/// How one allocation's bytes come about.
#[derive(Serialize, Deserialize)]
struct Breakdown {
    /// Those of its bytes, where they are constants.
    factors: Vec<Option<u64>>,
    sentence: String,
}

impl Shortages {
    pub fn new(code: Code) -> Shortages {
        let expansions: FxHashMap<_, _> = code.expansions().map(|it| ((it.function, it.allocation), it)).collect();
        let mut shortages = Shortages::default();
        for (id, function) in &code.compiled.program.functions {
            function.walk(&function.body, &mut |stm, data| {
                code.db.poll();
                let mut add = |prim, extents: &[Atom]| {
                    let breakdown = Breakdown::new(function, prim, extents, expansions.get(&(id, stm)).copied());
                    shortages.0.entry(data.origin).or_default().extend(breakdown);
                };
                match &data.op {
                    Op::Alloc { prim, extents, .. } => add(*prim, extents),
                    // The interpreter allocates each array by itself.
                    _ if function.memory.is_empty() => {
                        let arrays = data.results.iter().map(|&result| function.ty(result)).filter(|ty| ty.is_array());
                        for ty in arrays {
                            add(ty.prim(), ty.shape());
                        }
                    }
                    _ => {}
                }
            });
        }
        shortages
    }

    /// A sentence with the formula of the allocation at the origin, unless several formulas suit the factors.
    pub fn formula(&self, origin: Origin, factors: &[u64]) -> Option<&str> {
        let suitable = self.0.get(&origin)?.iter().filter(|it| it.suits(factors));
        suitable.map(|it| it.sentence.as_str()).unique().exactly_one().ok()
    }
}

impl Breakdown {
    /// Nothing, if it would only repeat the numbers.
    fn new(function: &Function, prim: Prim, extents: &[Atom], expansion: Option<&Expansion>) -> Option<Breakdown> {
        let sentence = match expansion {
            Some(expansion) => {
                let room = factor(function, &bytes_of(prim, &expansion.room));
                let Terms { user, letter, plural, .. } = Terms::of(expansion);
                format!("That is {room}·{letter} bytes for {letter} {plural}: every {user} has its own copy.")
            }
            None if extents.iter().all(|extent| extent.as_const().is_some()) => return None,
            None => {
                let sizes = extents.iter().map(|&extent| factor(function, &extent.into())).join(" × ");
                format!("That is {sizes} × {} bytes.", prim.bytes())
            }
        };
        let sizes = extents.iter().map(|extent| extent.as_const().map(|size| size.i64() as u64));
        Some(Breakdown { factors: sizes.chain([Some(prim.bytes() as u64)]).collect(), sentence })
    }

    fn suits(&self, factors: &[u64]) -> bool {
        self.factors.len() == factors.len()
            && self.factors.iter().zip(factors).all(|(known, &factor)| known.is_none_or(|it| it == factor))
    }
}
