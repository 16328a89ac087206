//! The records through which a watched program shows its values.

use lens_ir::{Log, Prim, PrimOp};

use super::context::{Cx, Runner};
use crate::Val;
use crate::code::Order;

impl<'b> Cx<'b> {
    /// Gives whether there was room.
    pub fn log(&self, log: &Log) -> Val<'b> {
        assert!(self.runner != Runner::Block, "a watched program has no block versions");
        let (b, words) = (self.b, self.view(log.array));
        let had_room = b.cell(b.constant(false));
        if self.is_extra_pass {
            return had_room.get();
        }
        // Not every device has atomics of 64 bits.
        let counter = words.array.retyped(Prim::U32).at((words.offset + log.start) * 2);
        // Looking first spares a full log the atomic, and keeps the count from wrapping.
        b.when(counter.get().le(log.capacity), || {
            let number = if self.runner == Runner::Host {
                let number = counter.get();
                counter.set(number + 1);
                number
            } else {
                counter.atomic_apply(PrimOp::Add, 1, Order::Relaxed)
            };
            b.when(number.lt(log.capacity), || {
                let record = number.to(Prim::I64) * log.words.len() + log.start + 1;
                for (position, &word) in log.words.iter().enumerate() {
                    words.at(&[record + position]).set(self.value(word).bits().to(Prim::U64));
                }
                had_room.set(b.constant(true));
            });
        });
        had_room.get()
    }
}
