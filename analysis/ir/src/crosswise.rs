//! The reads that a map can transpose by itself, through shared memory, so that they need no transposed copy.

use crate::{Atom, Function, Level, Memory, Op, Soac, StmId};

/// The most bytes that a point reads in this way, which keeps a tile of them within shared memory.
const MOST_BYTES: usize = 24;

/// Reads whose addresses are consecutive along an outer axis of the map, and far apart along its last.
pub struct Crosswise {
    pub axis: usize,
    pub reads: Vec<StmId>,
}

impl Function {
    /// The reads happen before the rest of the body, so that must have no check that could guard them.
    pub fn crosswise_reads(&self, map: &Soac, memory: &Memory) -> Option<Crosswise> {
        let (last, outer) = map.space.split_last()?;
        let is_simple = map.level == Level::Thread(None)
            && map.is_map()
            && map.epilogue.is_none()
            && !self.any_stm(&map.body, &mut |stm| {
                matches!(stm.op, Op::Assert(..) | Op::Log(_) | Op::Call(_) | Op::Loop(_))
                    || !stm.results.iter().all(|&result| self.ty(result).is_scalar())
            })
            && map.body.results.iter().all(|&result| self.ty(result).is_scalar());
        let dense_axis = |id: StmId| {
            let Op::Index { array, slice } = &self[id].op else { return None };
            let index: Vec<Atom> = slice.iter().filter_map(|subscript| subscript.as_fixed()).collect();
            let is_plain = |i: &Atom| i.as_var().is_none_or(|var| map.space.iter().any(|axis| axis.index == var));
            let dense = index[memory.get(*array)?.lmad.dims.iter().rposition(|dim| dim.stride.is(1))?];
            let axis = outer.iter().position(|axis| dense == axis.index.into())?;
            (index.iter().all(is_plain) && index.contains(&last.index.into())).then_some(axis)
        };
        let stms = map.body.stms.iter().copied();
        let axis = stms.clone().filter(|_| is_simple).find_map(dense_axis)?;
        let mut bytes = 0;
        let reads = stms.filter(|&id| dense_axis(id) == Some(axis)).take_while(|&id| {
            bytes += self.ty(self[id].results[0]).prim().bytes();
            bytes <= MOST_BYTES
        });
        Some(Crosswise { axis, reads: reads.collect() })
    }
}
