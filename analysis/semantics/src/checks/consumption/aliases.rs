//! Which values may share memory, and which have been consumed.
//!
//! An [`Owner`] is something that may hold memory: one array of a variable, the result of a call, a global. It is linked
//! to its *sources*, the owners whose memory it may be. Consuming an owner consumes all its sources, transitively, and
//! whatever has a consumed source is *dead*. Both spread along the links when the consumption happens, so a use costs
//! one look, and a chain of `let`s takes linear time where sets of aliases would take quadratic.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use lens_syntax::{ExprId, NameId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Owners are numbered as they appear, so those from outside a function or loop are lower than those inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Owner(u32);
entity_impl!(Owner, "o");

#[derive(Clone, Debug)]
pub(super) enum Kind {
    /// A part of a variable. Consuming one of its `parts` makes the whole variable unusable. Its `protection` is the
    /// reason why it cannot be consumed, if there is one.
    Variable { name: NameId, protection: Option<&'static str>, parts: Range<usize> },
    /// A use of a top-level constant.
    Global(ExprId),
    /// What the parts of a call's result may share with each other.
    Call(ExprId),
    /// Just its sources: the value of a branch, or what a function has captured.
    Union,
    /// Takes over the memory of dead owners, which nothing else can reach any more.
    Heir,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Death {
    /// The expression whose value was consumed.
    pub consumer: ExprId,
    /// The neighbour from which it spread.
    via: Option<Owner>,
}

struct OwnerData {
    kind: Kind,
    sources: Vec<Owner>,
    dependents: Vec<Owner>,
    /// A global among the transitive sources.
    global: Option<ExprId>,
    death: Option<Death>,
}

#[derive(Default)]
pub(super) struct Aliases {
    owners: PrimaryMap<Owner, OwnerData>,
    /// The dead, in order, so that a branch's consumption can be undone.
    dead: Vec<Owner>,
}

impl Aliases {
    /// The owner that will be added next.
    pub fn next(&self) -> Owner {
        self.owners.next_key()
    }

    pub fn add(&mut self, kind: Kind, sources: impl IntoIterator<Item = Owner>) -> Owner {
        let global = if let Kind::Global(expr) = kind { Some(expr) } else { None };
        let owner =
            self.owners.push(OwnerData { kind, sources: Vec::new(), dependents: Vec::new(), global, death: None });
        sources.into_iter().for_each(|source| self.link(owner, source));
        owner
    }

    /// An owner for memory that is that of any of `sources`, if there are any.
    pub fn union(&mut self, sources: impl IntoIterator<Item = Owner>) -> Option<Owner> {
        let mut sources: Vec<Owner> = sources.into_iter().collect();
        sources.sort_unstable();
        sources.dedup();
        if sources.len() > 1 { Some(self.add(Kind::Union, sources)) } else { sources.pop() }
    }

    pub fn link(&mut self, owner: Owner, source: Owner) {
        self.owners[owner].sources.push(source);
        self.owners[source].dependents.push(owner);
        let Some(global) = self.owners[source].global else { return };
        let mut pending = vec![owner];
        while let Some(owner) = pending.pop() {
            let data = &mut self.owners[owner];
            if data.global.is_none() {
                data.global = Some(global);
                pending.extend(&data.dependents);
            }
        }
    }

    pub fn kind(&self, owner: Owner) -> &Kind {
        &self.owners[owner].kind
    }

    pub fn global(&self, owner: Owner) -> Option<ExprId> {
        self.owners[owner].global
    }

    pub fn death(&self, owner: Owner) -> Option<Death> {
        self.owners[owner].death
    }

    /// The owners of all the parts of the variable that `owner` belongs to; just itself if it belongs to none.
    pub fn whole(&self, owner: Owner) -> impl Iterator<Item = Owner> + use<> {
        let parts = if let Kind::Variable { parts, .. } = self.kind(owner) {
            parts
        } else {
            &(owner.index()..owner.index() + 1)
        };
        parts.clone().map(Owner::new)
    }

    /// Lifts the protection of a variable that has gone out of scope.
    pub fn release(&mut self, owner: Owner) {
        if let Kind::Variable { protection, .. } = &mut self.owners[owner].kind {
            *protection = None;
        }
    }

    /// `owner` and its transitive sources, nearest first, each with the owner through which it was reached. The search
    /// stops at those below `floor`.
    pub fn lineage(&self, owner: Owner, floor: Owner) -> Vec<(Owner, Option<Owner>)> {
        let (mut lineage, mut seen) = (vec![(owner, None)], FxHashSet::from_iter([owner]));
        let mut next = 0;
        while let Some(&(owner, _)) = lineage.get(next) {
            let sources = self.owners[owner].sources.iter().filter(|&&source| owner >= floor && seen.insert(source));
            lineage.extend(sources.map(|&source| (source, Some(owner))));
            next += 1;
        }
        lineage
    }

    /// The first of a lineage that cannot be consumed by code which owns only what is from `floor` on.
    pub fn protected(&self, lineage: &[(Owner, Option<Owner>)], floor: Owner) -> Option<Owner> {
        lineage.iter().map(|&(owner, _)| owner).find(|&owner| {
            owner < floor || matches!(self.kind(owner), Kind::Global(_) | Kind::Variable { protection: Some(_), .. })
        })
    }

    /// The number of deaths so far, to give to [`Aliases::revive`].
    pub fn mark(&self) -> usize {
        self.dead.len()
    }

    /// Kills a lineage and all that may share memory with it. Returns the owners of the lineage.
    pub fn consume(&mut self, lineage: &[(Owner, Option<Owner>)], consumer: ExprId) -> Vec<Owner> {
        self.kill(lineage.iter().map(|&(owner, via)| (owner, Death { consumer, via })));
        lineage.iter().map(|&(owner, _)| owner).collect()
    }

    /// Kills the other parts of the variables that have had a part consumed.
    pub fn kill_variables(&mut self, consumed: &[Owner], consumer: ExprId) {
        let mut seen = FxHashSet::default();
        let parts = consumed.iter().filter(|&&owner| seen.insert(self.whole(owner).next()));
        let deaths =
            parts.flat_map(|&owner| self.whole(owner).map(move |part| (part, Death { consumer, via: Some(owner) })));
        self.kill(deaths.collect::<Vec<_>>());
    }

    pub fn kill(&mut self, deaths: impl IntoIterator<Item = (Owner, Death)>) {
        let mut next = self.dead.len();
        deaths.into_iter().for_each(|(owner, death)| self.kill_one(owner, death));
        while let Some(&owner) = self.dead.get(next) {
            let death = self.owners[owner].death.map(|death| Death { via: Some(owner), ..death });
            for index in 0..self.owners[owner].dependents.len() {
                death.into_iter().for_each(|death| self.kill_one(self.owners[owner].dependents[index], death));
            }
            next += 1;
        }
    }

    fn kill_one(&mut self, owner: Owner, death: Death) {
        if self.owners[owner].death.is_none() {
            self.owners[owner].death = Some(death);
            self.dead.push(owner);
        }
    }

    /// Undoes the deaths since `mark`, and returns them.
    pub fn revive(&mut self, mark: usize) -> Vec<(Owner, Death)> {
        self.dead.drain(mark..).filter_map(|owner| Some((owner, self.owners[owner].death.take()?))).collect()
    }

    /// The way by which death came to `owner`: from itself back to the owner that was consumed.
    pub fn cause(&self, owner: Owner) -> impl Iterator<Item = Owner> {
        std::iter::successors(Some(owner), |&owner| self.death(owner)?.via)
    }

    /// Replaces each dead owner by an heir, which has its live sources and overlaps the heirs that it did.
    pub fn inherit(&mut self, owners: &mut [Option<Owner>]) {
        let mut heirs = FxHashMap::default();
        for owner in owners.iter_mut().flatten() {
            if self.death(*owner).is_none() {
                continue;
            }
            let (heir, mut pending, mut sources) = (self.next(), vec![*owner], Vec::new());
            while let Some(ancestor) = pending.pop() {
                if self.death(ancestor).is_none() {
                    sources.push(ancestor);
                } else if let Some(&earlier) = heirs.get(&ancestor) {
                    sources.extend((earlier != heir).then_some(earlier));
                } else {
                    heirs.insert(ancestor, heir);
                    pending.extend(&self.owners[ancestor].sources);
                }
            }
            sources.sort_unstable();
            sources.dedup();
            *owner = self.add(Kind::Heir, sources);
        }
    }
}
