//! Where code came from.
//!
//! An origin is a set of *traces*. A trace is a stack of source nodes: the expression, then the call through which it was
//! inlined, and so on out to the entry point. Fusing or sharing code unites the sets.

use cranelift_entity::{EntityRef, EntitySet, entity_impl};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin(u32);
entity_impl!(Origin, "origin");

/// A node of a definition's body. Lowering numbers the definitions that it meets, and keeps their list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceNode {
    pub definition: u32,
    pub node: u32,
}

/// The part that code plays in a derivative. Its trace is that of the code that it was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sweep {
    /// The program as it is written.
    Primal,
    Tangent,
    /// Keeps values for the backward sweep.
    Tape,
    /// Computes them again during the backward sweep.
    Recomputed,
    Adjoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Entry {
    Nowhere,
    Node { node: SourceNode, caller: Origin, sweep: Sweep },
    Both(Origin, Origin),
}

#[derive(Clone, Debug, Eq)]
pub struct Origins(IndexSet<Entry, FxBuildHasher>);

impl Origin {
    /// The empty set, and the caller of an entry point.
    pub const NONE: Origin = Origin(0);
}

impl Origins {
    /// So many distinct origins after [`Origin::NONE`], which can be merged but whose nodes mean nothing.
    pub(crate) fn stand_ins(count: usize) -> Origins {
        let stand_in =
            |node| Entry::Node { node: SourceNode { definition: 0, node }, caller: Origin::NONE, sweep: Sweep::Primal };
        Origins([Entry::Nowhere].into_iter().chain((0..count as u32).map(stand_in)).collect())
    }

    /// What each origin from this number on was merged from. After the `ad` stage there is no other way to make one.
    pub(crate) fn merges_from(&self, first: usize) -> impl Iterator<Item = (Origin, Origin)> {
        self.0.iter().skip(first).map(|entry| match *entry {
            Entry::Both(first, second) => (first, second),
            _ => unreachable!("a pass only merges origins"),
        })
    }

    /// The one trace of `node`, reached through the one trace of `caller`.
    pub fn node(&mut self, node: SourceNode, caller: Origin) -> Origin {
        self.intern(Entry::Node { node, caller, sweep: Sweep::Primal })
    }

    /// The same traces, in another sweep.
    pub fn in_sweep(&mut self, origin: Origin, sweep: Sweep) -> Origin {
        self.traces(origin).into_iter().fold(Origin::NONE, |all, trace| {
            let Entry::Node { node, caller, .. } = self.0[trace.index()] else { unreachable!("a trace is one node") };
            let swept = self.intern(Entry::Node { node, caller, sweep });
            self.merge(all, swept)
        })
    }

    pub fn has_sweep(&self, wanted: Sweep) -> bool {
        self.0.iter().any(|entry| matches!(entry, Entry::Node { sweep, .. } if *sweep == wanted))
    }

    /// That of the primary trace.
    pub fn sweep(&self, mut origin: Origin) -> Sweep {
        loop {
            match self.0[origin.index()] {
                Entry::Nowhere => return Sweep::Primal,
                Entry::Both(first, _) => origin = first,
                Entry::Node { sweep, .. } => return sweep,
            }
        }
    }

    /// The traces of both. `first` keeps its primary trace.
    pub fn merge(&mut self, first: Origin, second: Origin) -> Origin {
        match self.0[first.index()] {
            Entry::Nowhere => second,
            Entry::Both(a, b) if a == second || b == second => first,
            _ if second == first || second == Origin::NONE => first,
            _ => self.intern(Entry::Both(first, second)),
        }
    }

    /// Each trace once, as an origin of its own, the primary one first.
    pub fn traces(&self, origin: Origin) -> Vec<Origin> {
        if let Entry::Node { .. } = self.0[origin.index()] {
            return vec![origin];
        }
        let (mut traces, mut pending, mut seen) = (Vec::new(), vec![origin], EntitySet::new());
        while let Some(next) = pending.pop() {
            match self.0[next.index()] {
                _ if !seen.insert(next) => {}
                Entry::Nowhere => {}
                Entry::Node { .. } => traces.push(next),
                Entry::Both(first, second) => pending.extend([second, first]),
            }
        }
        traces
    }

    /// The nodes of the primary trace, innermost first.
    pub fn stack(&self, mut origin: Origin) -> impl Iterator<Item = SourceNode> + '_ {
        std::iter::from_fn(move || {
            loop {
                match self.0[origin.index()] {
                    Entry::Nowhere => return None,
                    Entry::Both(first, _) => origin = first,
                    Entry::Node { node, caller, .. } => {
                        origin = caller;
                        return Some(node);
                    }
                }
            }
        })
    }

    /// For each call on the primary trace, innermost first, the trace from there on.
    pub fn callers(&self, origin: Origin) -> impl Iterator<Item = Origin> + '_ {
        let caller = |&(mut origin): &Origin| loop {
            match self.0[origin.index()] {
                Entry::Nowhere => return None,
                Entry::Both(first, _) => origin = first,
                Entry::Node { caller, .. } => return (caller != Origin::NONE).then_some(caller),
            }
        };
        std::iter::successors(caller(&origin), caller)
    }

    /// Every node of every trace. One that was reached through several calls comes once for each.
    pub fn nodes(&self) -> impl Iterator<Item = SourceNode> + '_ {
        self.0.iter().filter_map(|entry| if let Entry::Node { node, .. } = *entry { Some(node) } else { None })
    }

    /// Forgets all that the `used` origins do not need, and renumbers those.
    pub fn retain(&mut self, used: Vec<&mut Origin>) {
        let mut needed = EntitySet::new();
        needed.extend(used.iter().map(|origin| **origin));
        // An entry comes after those that it names.
        for (index, &entry) in self.0.iter().enumerate().rev() {
            match entry {
                Entry::Node { caller, .. } if needed.contains(Origin::new(index)) => needed.extend([caller]),
                Entry::Both(first, second) if needed.contains(Origin::new(index)) => needed.extend([first, second]),
                _ => {}
            }
        }
        let old = std::mem::take(self);
        let mut new = vec![Origin::NONE; old.0.len()];
        for origin in needed.iter() {
            new[origin.index()] = match old.0[origin.index()] {
                Entry::Nowhere => Origin::NONE,
                Entry::Node { node, caller, sweep } => {
                    self.intern(Entry::Node { node, caller: new[caller.index()], sweep })
                }
                Entry::Both(first, second) => self.intern(Entry::Both(new[first.index()], new[second.index()])),
            };
        }
        used.into_iter().for_each(|origin| *origin = new[origin.index()]);
    }

    fn intern(&mut self, entry: Entry) -> Origin {
        Origin::new(self.0.insert_full(entry).0)
    }
}

impl Default for Origins {
    fn default() -> Origins {
        Origins(IndexSet::from_iter([Entry::Nowhere]))
    }
}

/// Ids are positions, so order matters, which it does not to `IndexSet`.
impl PartialEq for Origins {
    fn eq(&self, other: &Origins) -> bool {
        self.0.as_slice() == other.0.as_slice()
    }
}

impl std::hash::Hash for Origins {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_slice().hash(state);
    }
}

impl Serialize for Origins {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Origins {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Origins, D::Error> {
        Ok(Origins(Vec::deserialize(deserializer)?.into_iter().collect()))
    }
}
