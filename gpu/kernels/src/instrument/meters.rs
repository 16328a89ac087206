//! The block in which the threads of an instrumented kernel pool what each has measured.
//!
//! A *meter* is a 64-bit sum or a 32-bit maximum over all threads. It takes two 32-bit words, since not every device has
//! 64-bit atomics. The block has a *sheet* of meters for each of the first launches, and one for all later ones. Thread
//! blocks spread over several copies of their sheet, so that they seldom wait for each other.

use std::sync::Arc;

use lens_ir::{Prim, PrimOp};

use crate::code::{Id, Kernel, Order, Type};
use crate::{Builder, Cell, Val};

const SHEETS: usize = 33;
const COPIES: usize = 8;

/// The parameters that every copy takes after the kernel's own: the block of meters, and the number of the sheet.
pub(super) const PARAMS: [Type; 2] = [Type::Block, Type::Scalar(Prim::I32)];

#[derive(Clone)]
pub struct Instrumented {
    pub kernel: Arc<Kernel>,
    pub(super) sums: usize,
    pub(super) maxima: usize,
    /// The arguments that follow those for the meters.
    pub(super) settings: Vec<u64>,
}

/// The meters of each sheet.
pub struct Readings {
    pub(super) sheets: Vec<Sheet>,
}

pub(super) struct Sheet {
    pub sums: Vec<u64>,
    pub maxima: Vec<u64>,
}

/// One thread's part of each meter.
pub(super) struct Meters<'b> {
    b: &'b Builder,
    pub sums: Vec<Cell<'b>>,
    pub maxima: Vec<Cell<'b>>,
}

impl Instrumented {
    /// How many launches have a sheet to themselves.
    pub const SEPARATE_LAUNCHES: usize = SHEETS - 1;

    /// Of the block of meters, which has to start as zero.
    pub fn bytes(&self) -> u64 {
        (SHEETS * COPIES * (self.sums + self.maxima) * size_of::<u64>()) as u64
    }

    /// What the launch with this number passes after the kernel's own arguments.
    pub fn further_args(&self, meters: u64, launch: u64) -> impl Iterator<Item = u64> {
        [meters, launch.min(SHEETS as u64 - 1)].into_iter().chain(self.settings.iter().copied())
    }

    pub fn read(&self, block: &[u8]) -> Readings {
        let (words, _) = block.as_chunks();
        let meters = self.sums + self.maxima;
        let sheet = |copies: &[[u8; 8]]| {
            let parts = |meter| copies.iter().skip(meter).step_by(meters).map(|&word| u64::from_le_bytes(word));
            Sheet {
                sums: (0..self.sums).map(|meter| parts(meter).fold(0, u64::wrapping_add)).collect(),
                maxima: (self.sums..meters).map(|meter| parts(meter).fold(0, u64::max)).collect(),
            }
        };
        Readings { sheets: words.chunks(COPIES * meters).map(sheet).collect() }
    }
}

impl Readings {
    pub(super) fn sum(&self, meter: usize) -> u64 {
        self.sheets.iter().map(|sheet| sheet.sums[meter]).fold(0, u64::wrapping_add)
    }

    pub(super) fn maximum(&self, meter: usize) -> u64 {
        self.sheets.iter().map(|sheet| sheet.maxima[meter]).fold(0, u64::max)
    }
}

impl<'b> Meters<'b> {
    /// The cells are `u64`.
    pub fn new(b: &'b Builder, sums: usize, maxima: usize) -> Meters<'b> {
        let cells = |count| (0..count).map(|_| b.cell(b.number(Prim::U64, 0))).collect();
        Meters { b, sums: cells(sums), maxima: cells(maxima) }
    }

    /// `args` start with the values of [`PARAMS`]. One loop serves all meters, because a driver is slow to compile atomics.
    pub fn pool(&self, args: &[Val<'b>]) {
        let b = self.b;
        let words = args[0].elements(Prim::U32);
        let sheet = args[1];
        let count = b.number(Prim::I32, self.sums.len() + self.maxima.len());
        let parts = b.private(Prim::U64, count);
        for (meter, cell) in self.sums.iter().chain(&self.maxima).enumerate() {
            parts.at(count.lit(meter)).set(cell.get());
        }
        let first = (sheet * COPIES + (b.id(Id::Block) & (COPIES - 1))) * count;
        b.times(count, |meter| {
            let part = parts.at(meter).get();
            let low_word = (first + meter) * 2;
            let (low, high) = (part.to(Prim::U32), (part >> 32).to(Prim::U32));
            let add = || {
                let before = words.at(low_word).atomic_apply(PrimOp::Add, low, Order::Relaxed);
                let carry = (before + low).lt(low).to(Prim::U32);
                let high = high + carry;
                b.when(high.ne(0), || _ = words.at(low_word + 1).atomic_apply(PrimOp::Add, high, Order::Relaxed));
            };
            let raise = || {
                let saturated = high.eq(0).select(low, !low.lit(0));
                words.at(low_word).atomic_apply(PrimOp::Max, saturated, Order::Relaxed);
            };
            b.when(part.ne(0), || b.either(meter.lt(self.sums.len()), add, raise));
        });
    }
}
