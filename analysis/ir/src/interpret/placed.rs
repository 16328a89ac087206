//! From the `memory` stage on, an array is only what its placement says: elements of a block, at an LMAD.
//!
//! So if a pass lets two live arrays overlap, one overwrites the other here as it would on a device. The points of a
//! kernel get the threads and blocks of its grid, and [`race`](super::race) watches them.

use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::array::{Array, Dim, MemoryError};
use super::buffer::Buffer;
use super::race::Agent;
use super::{Data, Datum, Frame, Stop};
use crate::{Atom, Body, Level, Physical, Prim, Size, Symbol, Var};

/// The values of the [`Physical`] numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Hardware {
    block: i64,
    lane: i64,
    block_size: i64,
    pub bucket: i64,
}

impl Hardware {
    pub fn number(self, which: Physical) -> i64 {
        match which {
            Physical::Thread => self.block * self.block_size + self.lane,
            Physical::Block => self.block,
            Physical::Lane => self.lane,
            Physical::Bucket => self.bucket,
        }
    }
}

impl<'p> Frame<'_, 'p> {
    /// The array at the variable's placement, if it has one.
    pub(super) fn placed(&self, var: Var) -> Option<Array> {
        let placement = self.function.memory.get(var)?;
        let Datum::Block(buffer) = &self.values[placement.block.index()] else { unreachable!("a block is expected") };
        let value = |size: &Size| {
            size.value(|symbol| match symbol {
                Symbol::Var(var) => self.int(var.into()),
                Symbol::Physical(which) => self.machine.hardware.number(which),
            })
        };
        let dims = placement.lmad.dims.iter().map(|dim| Dim { size: value(&dim.size), stride: value(&dim.stride) });
        Some(Array::at(self.function.ty(var).prim(), buffer.clone(), value(&placement.lmad.offset), dims.collect()))
    }

    /// Gives each of these variables that has a placement the array that is there.
    pub(super) fn place(&mut self, vars: &[Var]) {
        for &var in vars {
            if let Some(array) = self.placed(var) {
                self.values[var.index()] = array.into();
            }
        }
    }

    pub(super) fn new_block(&self, prim: Prim, extents: &[Atom]) -> Result<Datum, MemoryError> {
        let buffer = Buffer::for_array(prim, &self.ints(extents))?;
        // A device does not clear its memory either.
        buffer.borrow_mut().fill(0x5a);
        Ok(Datum::Block(Rc::new(buffer.watched(&self.machine.running))))
    }

    /// Runs an operator or an epilogue, with the operands copied into the blocks of its parameters.
    pub(super) fn body_on(&mut self, params: &[Var], operands: Data, body: &'p Body) -> Result<Data, Stop> {
        let (allocations, rest) = body.stms.split_at(self.function.operand_allocations(params, body));
        self.stms(allocations)?;
        self.bind(params, operands.iter().cloned());
        for (&param, operand) in params.iter().zip(&operands) {
            if self.function.memory.get(param).is_some() {
                self.array(param).assign(operand.array())?;
            }
        }
        self.stms(rest)?;
        Ok(self.all(&body.results))
    }

    /// Hands the point with this row-major number to its thread or block. `run` tells this run of the SOAC from others.
    pub(super) fn assign_point(&mut self, level: Level, run: u64, point: i64) {
        let (grid, threads) = match level {
            Level::Thread(Some(grid)) | Level::Block(grid) => {
                let [blocks, block_size] = [grid.blocks, grid.block_size].map(|count| self.int(count).max(1));
                (Some((blocks, block_size)), blocks.saturating_mul(block_size))
            }
            _ => (None, i64::MAX),
        };
        let (blocks, block_size) = grid.unwrap_or((i64::MAX, 1));
        let (hardware, running) = (&mut self.machine.hardware, &self.machine.running);
        match level {
            Level::Unplaced => {}
            Level::Thread(_) => {
                let thread = point % threads;
                *hardware = Hardware { block: thread / block_size, lane: thread % block_size, block_size, bucket: 0 };
                running.set(Some(Agent { launch: run, group: thread, lane: None }));
            }
            Level::Block(_) => {
                *hardware = Hardware { block: point % blocks, lane: 0, block_size, bucket: 0 };
                running.set(Some(Agent { launch: run, group: hardware.block, lane: None }));
            }
            Level::Lane => {
                hardware.lane = point % hardware.block_size;
                running.set(running.get().map(|block| Agent { lane: Some((run, hardware.lane)), ..block }));
            }
        }
    }

    /// Runs accesses that a device makes atomic, or puts behind a barrier or a lock.
    pub(super) fn synchronised<R>(&mut self, access: impl FnOnce(&mut Self) -> R) -> R {
        let agent = self.machine.running.take();
        let result = access(self);
        self.machine.running.set(agent);
        result
    }
}
