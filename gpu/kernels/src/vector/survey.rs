//! What can be told of a loop's registers before any of them has a shape.

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::PrimOp;

use super::{Obstacle, Refusal, Vectoriser, has_instruction};
use crate::code::{ArrayId, Base, DeviceOp, Inst, Op, Operand, Reg, Storage, Type, walk};

/// How often a body names each register or cell, and accesses each array.
#[derive(Default)]
pub struct Mentions {
    pub regs: SecondaryMap<Reg, u32>,
    arrays: SecondaryMap<ArrayId, u32>,
}

/// A cell that every iteration combines with a value, by an operation that may be regrouped.
pub struct Reduction {
    pub cell: Reg,
    pub op: PrimOp,
    pub operand: Operand,
    /// The registers that hold the cell's value before and after.
    pub before: Reg,
    pub after: Reg,
    /// The registers through which the body sees the value after, if it does. That makes this a scan.
    pub prefixes: Vec<Reg>,
}

/// Whose memory a block or an array is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Everyone,
    /// An iteration's, so each lane needs a copy.
    Iteration,
    /// One or the other, as a loop's first buffer may differ from its later ones.
    Either,
}

#[derive(Default)]
pub struct Owners {
    may_be_own: EntitySet<Reg>,
    may_be_common: EntitySet<Reg>,
    pub own_arrays: Vec<ArrayId>,
}

impl Mentions {
    pub fn count(body: &[Inst]) -> Mentions {
        let mut mentions = Mentions::default();
        walk(body, &mut |inst| {
            inst.op.for_each_reg(|reg| mentions.regs[reg] += 1);
            if let Op::Load(place, _) | Op::Store(place, ..) = inst.op
                && let Base::Array(array) = place.base
            {
                mentions.arrays[array] += 1;
            }
        });
        mentions
    }
}

impl Owners {
    pub fn of(v: &Vectoriser, body: &[Inst], inside: &Mentions) -> Owners {
        let (mut owners, mut flows, mut bound) = (Owners::default(), Vec::new(), EntitySet::new());
        walk(body, &mut |inst| match inst.op {
            Op::Device(DeviceOp::Scratch { .. }) => _ = owners.may_be_own.insert(inst.results[0]),
            Op::Get(cell) => flows.push((inst.results[0], cell)),
            Op::Set(cell, Operand::Reg(value)) => flows.push((cell, value)),
            _ => {}
        });
        flows.retain(|&(to, _)| v.function.regs[to].ty == Type::Block);
        bound.extend(flows.iter().map(|&(to, _)| to).chain(owners.may_be_own.iter()));
        owners.may_be_common.extend(flows.iter().map(|&(_, from)| from).filter(|&from| !bound.contains(from)));
        for set in [&mut owners.may_be_own, &mut owners.may_be_common] {
            while flows.iter().filter(|&&(to, from)| set.contains(from) && set.insert(to)).count() > 0 {}
        }
        let is_own = |array: ArrayId, uses: u32| {
            uses > 0
                && uses == v.mentions.arrays[array]
                && matches!(v.function.arrays[array].storage, Storage::Private(_))
        };
        owners.own_arrays.extend(inside.arrays.iter().filter(|&(array, &uses)| is_own(array, uses)).map(|it| it.0));
        owners
    }

    pub fn owner(&self, base: Base) -> Owner {
        match base {
            Base::Array(array) if self.own_arrays.contains(&array) => Owner::Iteration,
            Base::Block(block) if self.may_be_own.contains(block) => {
                if self.may_be_common.contains(block) {
                    Owner::Either
                } else {
                    Owner::Iteration
                }
            }
            _ => Owner::Everyone,
        }
    }

    /// Scratch memory has only [`LANES`](super::LANES) copies.
    pub fn has_scratch(&self) -> bool {
        !self.may_be_own.is_empty()
    }
}

/// Whether all that a branch does is to replace values that the loop carries. It is taken to do so seldom.
pub fn is_rare_update(v: &Vectoriser, inst: &Inst, inside: &Mentions) -> bool {
    let sets_carried = |inst: &Inst| matches!(inst.op, Op::Set(cell, _) if inside.regs[cell] < v.mentions.regs[cell]);
    matches!(&inst.op, Op::If(_, then, otherwise) if otherwise.is_empty() && then.iter().all(sets_carried))
}

/// The cells that the body sets and that outlive it, if all of them are reductions. Rare updates do not count.
pub fn reductions(v: &Vectoriser, body: &[Inst], inside: &Mentions) -> Result<Vec<Reduction>, Refusal> {
    let (usual, mut carried) = (body.iter().filter(|inst| !is_rare_update(v, inst, inside)), Vec::new());
    let inside = &inside.regs;
    for inst in usual {
        walk(std::slice::from_ref(inst), &mut |inst| match inst.op {
            Op::Set(cell, _) if inside[cell] < v.mentions.regs[cell] && !carried.contains(&cell) => carried.push(cell),
            _ => {}
        });
    }
    let reduction = |cell: Reg| {
        let before = body.iter().find(|inst| inst.op == Op::Get(cell))?.results[0];
        let after = body.iter().find_map(|inst| match inst.op {
            Op::Set(target, value) if target == cell => value.as_reg(),
            _ => None,
        })?;
        let Op::Prim(op, args) = &body.iter().find(|inst| inst.results[..] == [after])?.op else { return None };
        let (position, Type::Scalar(prim)) =
            (args.iter().position(|&arg| arg == Operand::Reg(before))?, v.function.regs[cell].ty)
        else {
            return None;
        };
        let regroups = matches!(
            op,
            PrimOp::Add | PrimOp::Mul | PrimOp::Min | PrimOp::Max | PrimOp::And | PrimOp::Or | PrimOp::Xor
        );
        let later = body.iter().skip_while(|inst| !matches!(inst.op, Op::Set(target, _) if target == cell));
        let mut prefixes: Vec<Reg> =
            later.filter(|inst| inst.op == Op::Get(cell)).map(|inst| inst.results[0]).collect();
        let is_plain =
            inside[cell] as usize == 2 + prefixes.len() && inside[before] == 1 && !prefixes.contains(&before);
        prefixes.extend((inside[after] > 1).then_some(after));
        let operand = *args.get(1usize.checked_sub(position)?)?;
        (regroups && is_plain && has_instruction(*op, prim)).then_some(Reduction {
            cell,
            op: *op,
            operand,
            before,
            after,
            prefixes,
        })
    };
    carried.into_iter().map(|cell| reduction(cell).ok_or(Obstacle::Carried.into())).collect()
}

/// The registers that addresses are computed from.
pub fn addressing(body: &[Inst]) -> EntitySet<Reg> {
    let (mut insts, mut addressing) = (Vec::new(), EntitySet::new());
    walk(body, &mut |inst| insts.push(inst));
    for inst in insts.into_iter().rev() {
        match &inst.op {
            Op::Load(place, _) | Op::Store(place, ..) => addressing.extend(place.index.as_reg()),
            Op::Prim(_, args) if addressing.contains(inst.results[0]) => {
                addressing.extend(args.iter().filter_map(|arg| arg.as_reg()))
            }
            _ => {}
        }
    }
    addressing
}
