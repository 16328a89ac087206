//! A program: one entry point, the functions that it still calls, and the tables that they share.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use crate::{Function, Origins, SourceType};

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

/// An entry point as the outside sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub name: SmolStr,
    /// The name is empty if the parameter is a pattern.
    pub parameters: Vec<(SmolStr, SourceType)>,
    pub result: SourceType,
    /// The flat values of the parameters, and of the result.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// For each input, what its type says of each dimension.
    pub lengths: Vec<Vec<Length>>,
}

/// The type of a flat value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Port {
    pub prim: Prim,
    pub rank: usize,
    /// If it holds the tags of a sum, how many there are.
    pub constructors: Option<usize>,
}

/// What a dimension of an input has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Length {
    Fixed(u64),
    /// That of a dimension of an input, which is the same dimension if any length will do.
    Like {
        input: usize,
        dimension: usize,
    },
    /// The value of a scalar input.
    Given {
        input: usize,
    },
    /// An expression, such as `n + 1`.
    Computed,
}

impl Signature {
    /// Its inputs may have any lengths.
    pub fn new(name: SmolStr, parameters: Vec<(SmolStr, SourceType)>, result: SourceType) -> Signature {
        let inputs: Vec<Port> = parameters.iter().flat_map(|parameter| parameter.1.ports()).collect();
        let free =
            |(input, port): (usize, &Port)| (0..port.rank).map(|dimension| Length::Like { input, dimension }).collect();
        let lengths = inputs.iter().enumerate().map(free).collect();
        Signature { name, inputs, outputs: result.ports(), lengths, parameters, result }
    }

    /// As in `xs: []f32`, for each parameter.
    pub fn declarations(&self) -> impl Iterator<Item = String> {
        self.parameters.iter().map(|(name, ty)| if name.is_empty() { ty.to_string() } else { format!("{name}: {ty}") })
    }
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
    /// Of the CPU's outer version. By default it needs an iteration for each task of a launch.
    TaskThreshold,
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
