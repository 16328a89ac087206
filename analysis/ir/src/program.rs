//! A program: one entry point, the functions that it still calls, and the tables that they share.

use std::cell::RefCell;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Builder, Function, Origins};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "fn");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ParamId(u32);
entity_impl!(ParamId, "param");

#[derive(Clone, Debug, PartialEq, Eq)]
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

/// These only grow from pass to pass, so an id from one stage means the same in every later one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tables {
    pub origins: Origins,
    pub params: PrimaryMap<ParamId, Param>,
}

/// An `i64` that can be set when the program starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: SmolStr,
    pub kind: ParamKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    /// From `#[param(name)]`.
    User,
    /// Of a code version, with its default.
    Threshold(i64),
    /// The device chooses these two unless the user does.
    BlockSize,
    BlockCount,
}

impl Program {
    /// Makes each function anew, under the same id, with a builder of its own.
    pub fn map_functions(&self, mut rebuild: impl FnMut(FunctionId, &Function, Builder) -> Function) -> Program {
        self.update_functions(|id, old, tables| rebuild(id, old, Builder::new(tables)))
    }

    /// The same, for a pass that takes several rounds over a function.
    pub fn update_functions(
        &self,
        mut update: impl FnMut(FunctionId, &Function, &RefCell<Tables>) -> Function,
    ) -> Program {
        let tables = RefCell::new(self.tables.clone());
        let functions = self.functions.iter().map(|(id, old)| update(id, old, &tables)).collect();
        Program { functions, entry: self.entry, signature: self.signature.clone(), tables: tables.into_inner() }
    }
}
