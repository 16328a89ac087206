//! A function: arenas of variables and statements, and the tree of bodies that orders them.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{Atom, CallKind, Memory, Name, Op, Origin, Type, Var};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StmId(u32);
entity_impl!(StmId, "stm");

pub type Vars = SmallVec<[Var; 4]>;

/// The arenas may hold entries that no body mentions any more, so a pass walks `body`, not them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub name: SmolStr,
    /// A parameter's sizes are constants or earlier parameters.
    pub params: Vec<Var>,
    /// For each parameter, whether the function may consume it.
    pub consumes: Vec<bool>,
    /// Whether only threads call it, though it makes arrays. It is sequential and reads no `Global`. Its array results
    /// are updates of its last consumed parameters, in order. The size of all that it makes is a constant or a parameter.
    pub is_for_threads: bool,
    pub body: Body,
    pub vars: PrimaryMap<Var, VarData>,
    pub stms: PrimaryMap<StmId, Stm>,
    /// Empty before the `memory` stage.
    pub memory: Memory,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VarData {
    pub ty: Type,
    pub name: Name,
    /// The statement whose result it is; none for a parameter or an index.
    pub def: Option<StmId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Body {
    pub stms: Vec<StmId>,
    pub results: Vec<Atom>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stm {
    pub results: Vars,
    pub op: Op,
    /// The `bool`s, from assertions, that must have been computed before this runs. Their values are never read.
    pub checks: Vars,
    pub attrs: Attrs,
    pub origin: Origin,
}

bitflags::bitflags! {
    /// The source attributes that steer the passes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attrs: u16 {
        const SEQUENTIAL = 1;
        const SEQUENTIAL_OUTER = 1 << 1;
        const SEQUENTIAL_INNER = 1 << 2;
        const ONLY_INTRA = 1 << 3;
        const NO_OUTER = 1 << 4;
        const NO_INTRA = 1 << 5;
        const SEQUENTIALISE_NONUNIFORM = 1 << 6;
        const UNROLL = 1 << 7;
        /// Not from the source: this loop was a SOAC on scalars, so its iterations may run side by side.
        const INDEPENDENT = 1 << 8;
        /// Reverse mode makes a nest of so many loops of this one.
        const STRIPMINE_2 = 1 << 9;
        const STRIPMINE_3 = 1 << 10;
        const STRIPMINE_4 = 1 << 11;
    }
}

impl Attrs {
    const BY_LEVELS: [Attrs; 5] =
        [Attrs::empty(), Attrs::empty(), Attrs::STRIPMINE_2, Attrs::STRIPMINE_3, Attrs::STRIPMINE_4];

    /// `#[stripmine(levels)]`. More than four count as four.
    pub fn stripmine(levels: usize) -> Attrs {
        Attrs::BY_LEVELS[levels.min(4)]
    }

    /// How many nested loops reverse mode makes of a loop with these attributes.
    pub fn levels(self) -> usize {
        Attrs::BY_LEVELS.iter().rposition(|&level| self.intersects(level)).unwrap_or(1)
    }

    pub fn without_stripmine(self) -> Attrs {
        self - Attrs::STRIPMINE_2 - Attrs::STRIPMINE_3 - Attrs::STRIPMINE_4
    }
}

impl Function {
    pub fn ty(&self, atom: impl Into<Atom>) -> &Type {
        const SCALARS: &[Type] = &scalar_types();
        match atom.into() {
            Atom::Var(var) => &self.vars[var].ty,
            Atom::Const(value) => &SCALARS[value.prim() as usize],
        }
    }

    pub fn shape(&self, atom: impl Into<Atom>) -> &[Atom] {
        self.ty(atom).shape()
    }

    /// The statement that binds this, if it is a statement's result.
    pub fn def(&self, atom: impl Into<Atom>) -> Option<&Stm> {
        Some(&self.stms[self.vars[atom.into().as_var()?].def?])
    }

    /// Whether it needs nothing that only the host has: it launches nothing, makes no array, and changes none. It may
    /// read its arguments, and fail. A call says whether its callee is plain, and a recursive one never does.
    pub fn is_plain(&self) -> bool {
        let needs_host = &mut |stm: &Stm| match &stm.op {
            Op::Soac(_) | Op::Param(..) | Op::Reshape { .. } | Op::Global(_) => true,
            Op::Call(call) => call.kind != CallKind::Plain,
            Op::Use(_) | Op::Opaque(_) => false,
            op => op.viewed().is_none() && stm.results.iter().any(|&result| !self.ty(result).is_scalar()),
        };
        self.body.results.iter().all(|&result| self.ty(result).is_scalar())
            && !self.consumes.contains(&true)
            && !self.any_stm(&self.body, needs_host)
    }

    /// Pairs the arrays among the results of a thread function, or of a call of one, with the last consumed operands.
    pub fn homes<R, A>(&self, results: &[R], operands: &[A], consumes: &[bool]) -> Vec<(Var, Var)>
    where
        R: Into<Atom> + Copy,
        A: Into<Atom> + Copy,
    {
        let arrays = results.iter().map(|&result| result.into()).filter(|&result: &Atom| self.ty(result).is_array());
        let consumed = operands.iter().zip(consumes).filter(|(_, is_consumed)| **is_consumed);
        arrays.rev().zip(consumed.rev()).map(|(result, (&home, _))| (result.var(), home.into().var())).collect()
    }

    pub fn stms_of<'a>(&'a self, body: &'a Body) -> impl DoubleEndedIterator<Item = &'a Stm> + ExactSizeIterator {
        body.stms.iter().map(|&id| &self.stms[id])
    }
}

const fn scalar_types() -> [Type; 12] {
    use Type::Scalar as S;
    use lens_syntax::Prim::*;
    [S(I8), S(I16), S(I32), S(I64), S(U8), S(U16), S(U32), S(U64), S(F16), S(F32), S(F64), S(Bool)]
}

impl Index<StmId> for Function {
    type Output = Stm;

    fn index(&self, id: StmId) -> &Stm {
        &self.stms[id]
    }
}

impl Index<Var> for Function {
    type Output = VarData;

    fn index(&self, var: Var) -> &VarData {
        &self.vars[var]
    }
}

impl Serialize for Attrs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.bits().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Attrs {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Attrs, D::Error> {
        Deserialize::deserialize(deserializer).map(Attrs::from_bits_retain)
    }
}
