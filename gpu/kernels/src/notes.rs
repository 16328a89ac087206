//! What lies beside a function, and stays out of its content: the source's names, and where each instruction came from.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_ir::Origin;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::code::{CalleeId, InstId, Reg};

/// A statement's origin, then that of each call in whose place kernel generation put it, innermost first.
pub(crate) type Chain = SmallVec<[Origin; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ChainId(u32);
entity_impl!(ChainId, "chain");

/// The two large tables hold no origins, so the copies of a kernel in several programs can share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    pub(crate) regs: Arc<PrimaryMap<Reg, RegNote>>,
    pub(crate) insts: Arc<PrimaryMap<InstId, InstNote>>,
    pub(crate) chains: PrimaryMap<ChainId, Chain>,
    /// Of [`Function::callees`](crate::code::Function::callees).
    pub callees: PrimaryMap<CalleeId, CalleeNotes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RegNote {
    pub name: SmolStr,
    pub chain: ChainId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InstNote {
    pub chain: ChainId,
    pub role: Role,
}

/// What a branch or a loop is there for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A part of an algorithm, or no branch or loop at all.
    #[default]
    Other,
    /// It is a statement of the program.
    Statement,
    /// A branch that only a run which fails takes.
    Check,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CalleeNotes {
    pub name: SmolStr,
    pub notes: Notes,
}

impl Notes {
    /// Empty if the source has none for it.
    pub fn name(&self, reg: Reg) -> &str {
        &self.regs[reg].name
    }

    /// The code that a register was made for.
    pub fn origin_of(&self, reg: Reg) -> Origin {
        self.innermost(self.regs[reg].chain)
    }

    /// The first of the instruction's [chain](Notes::chain).
    pub fn origin(&self, inst: InstId) -> Origin {
        self.innermost(self.insts[inst].chain)
    }

    /// Where an instruction came from. Each origin's stack of calls ends at the top of a function, and the next origin,
    /// that of an inlined call, continues it. In a callee, the chain of the `Call` instruction continues the last.
    pub fn chain(&self, inst: InstId) -> &[Origin] {
        &self.chains[self.insts[inst].chain]
    }

    pub fn role(&self, inst: InstId) -> Role {
        self.insts[inst].role
    }

    /// These, or those of one of the kernel's callees.
    pub fn of_function(&self, callee: Option<CalleeId>) -> &Notes {
        callee.map_or(self, |callee| &self.callees[callee].notes)
    }

    fn innermost(&self, chain: ChainId) -> Origin {
        self.chains[chain].first().copied().unwrap_or(Origin::NONE)
    }

    /// The same under another numbering of origins.
    pub(crate) fn relinked(&self, origin: &dyn Fn(Origin) -> Origin) -> Notes {
        let callee =
            |callee: &CalleeNotes| CalleeNotes { name: callee.name.clone(), notes: callee.notes.relinked(origin) };
        Notes {
            regs: self.regs.clone(),
            insts: self.insts.clone(),
            chains: self.chains.values().map(|chain| chain.iter().copied().map(origin).collect()).collect(),
            callees: self.callees.values().map(callee).collect(),
        }
    }

    /// Notes a further register, which stands for one of another function.
    pub(crate) fn adopt_reg(&mut self, other: &Notes, reg: Reg) {
        let RegNote { name, chain } = other.regs[reg].clone();
        let chain = self.chains.push(other.chains[chain].clone());
        Arc::make_mut(&mut self.regs).push(RegNote { name, chain });
    }

    /// Likewise for an instruction.
    pub(crate) fn adopt_inst(&mut self, other: &Notes, inst: InstId) -> InstId {
        let chain = self.chains.push(other.chain(inst).into());
        Arc::make_mut(&mut self.insts).push(InstNote { chain, role: other.role(inst) })
    }
}
