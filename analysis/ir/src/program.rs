//! A program: one entry point, the functions that it still calls, and the tables that they share.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use crate::{Function, Origins};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "fn");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ParamId(u32);
entity_impl!(ParamId, "param");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub functions: PrimaryMap<FunctionId, Function>,
    /// Takes and returns the signature's values, each array preceded by all of its sizes. Nothing calls it.
    pub entry: FunctionId,
    pub signature: Signature,
    pub tables: Tables,
}

/// An entry point as the outside sees it, with tuples, records and sums taken apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub name: SmolStr,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Port {
    /// Empty for an output.
    pub name: SmolStr,
    pub prim: Prim,
    pub rank: usize,
}

/// What the functions of a program share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tables {
    pub origins: Origins,
    pub params: PrimaryMap<ParamId, Param>,
    /// How many parameters have each stem, as `main.block_size` is that of `main.block_size#2`.
    stems: BTreeMap<SmolStr, u32>,
}

/// An `i64` that can be set when the program starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Param {
    pub name: SmolStr,
    pub kind: ParamKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ParamKind {
    /// From `#[param(name)]`.
    User,
    /// Of a code version, with its default.
    Threshold(i64),
    /// The device chooses these two unless the user does.
    BlockSize,
    BlockCount,
}

impl Tables {
    /// A new tuning parameter, named `stem#n` with the first free `n`.
    pub fn new_param(&mut self, stem: &str, kind: ParamKind) -> ParamId {
        let count = self.stems.entry(stem.into()).and_modify(|count| *count += 1).or_insert(1);
        self.params.push(Param { name: format_smolstr!("{stem}#{count}"), kind })
    }

    /// The user's parameter of that name, or a new one with that stem.
    pub fn param_like(&mut self, param: &Param) -> ParamId {
        if let Some((stem, _)) = param.name.rsplit_once('#').filter(|_| param.kind != ParamKind::User) {
            return self.new_param(stem, param.kind);
        }
        let known = self.params.iter().find_map(|(id, known)| (known == param).then_some(id));
        known.unwrap_or_else(|| self.params.push(param.clone()))
    }
}
