//! Device memory as a host program sees it: counted references to pooled blocks, which both sides read and write.
//!
//! Everything that the device is asked to do passes through here, so this is also where the host learns that a kernel
//! has failed, and where a profile is recorded.

mod mirror;
mod pool;

use std::ops::{Index, IndexMut};
use std::time::Duration;

use lens_ir::{Origin, ParamId};
use lens_kernels::host::Program;
use lens_syntax::Prim;

use self::mirror::{Mirror, Span};
use self::pool::Pool;
use crate::profile::{Effort, OpenSpell, Recorder, Recording, Work, format_bytes};
use crate::{Address, Device, DeviceError, Position, RunError, Whereabouts};

/// A block, as the word that a register holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockId(pub u64);

impl BlockId {
    /// What an empty register holds. It stands for a block without bytes that is never freed.
    pub const NONE: BlockId = BlockId(0);
}

pub(crate) struct Memory<'a> {
    pub device: &'a mut dyn Device,
    pub recorder: Option<Recorder>,
    pub whereabouts: &'a Whereabouts,
    program: &'a Program,
    pool: Pool,
    blocks: Blocks,
    vacant: Vec<BlockId>,
    live_bytes: u64,
    status: BlockId,
    /// A kernel has had the chance to write to the status block since we last looked.
    may_have_failed: bool,
}

struct Blocks(Vec<Block>);

struct Block {
    address: Address,
    bytes: u64,
    references: usize,
    mirror: Mirror,
}

impl<'a> Memory<'a> {
    pub fn new(
        device: &'a mut dyn Device,
        program: &'a Program,
        whereabouts: &'a Whereabouts,
    ) -> Result<Memory<'a>, RunError> {
        let mut memory = Memory {
            pool: Pool::new(device.limits()),
            device,
            recorder: None,
            whereabouts,
            program,
            blocks: Blocks(Vec::new()),
            vacant: Vec::new(),
            live_bytes: 0,
            status: BlockId::NONE,
            may_have_failed: false,
        };
        // The first block is `BlockId::NONE`, which needs an address for the kernels that are given it.
        memory.allocate(&[0], Origin::NONE)?;
        memory.status = memory.upload(&vec![0; 8 * program.status_words()])?;
        Ok(memory)
    }

    pub fn limit_to(&mut self, bytes: u64) {
        let limits = &mut self.pool.limits;
        limits.memory_bytes = limits.memory_bytes.min(bytes);
        limits.max_allocation_bytes = limits.max_allocation_bytes.min(bytes);
    }

    pub fn status(&self) -> BlockId {
        self.status
    }

    /// A block of as many bytes as the product of the factors, with one reference.
    pub fn allocate(&mut self, factors: &[u64], origin: Origin) -> Result<BlockId, RunError> {
        let bytes = factors.iter().fold(1, |bytes: u64, &factor| bytes.saturating_mul(factor));
        let address = match self.pool.take(self.device, bytes) {
            Err(DeviceError::OutOfMemory) => return Err(self.shortage(factors, bytes, origin)),
            address => address?,
        };
        let block = Block { address, bytes, references: 1, mirror: Mirror::blank(bytes) };
        let id = self.vacant.pop().unwrap_or(BlockId(self.blocks.0.len() as u64));
        match self.blocks.0.get_mut(id.0 as usize) {
            Some(slot) => *slot = block,
            None => self.blocks.0.push(block),
        }
        self.live_bytes += bytes;
        if let Some(recorder) = &mut self.recorder {
            recorder.allocated(address, bytes, origin, self.live_bytes);
        }
        Ok(id)
    }

    pub fn bytes(&self, id: BlockId) -> u64 {
        self.blocks[id].bytes
    }

    pub fn retain(&mut self, id: BlockId) {
        if id != BlockId::NONE {
            self.blocks[id].references += 1;
        }
    }

    pub fn release(&mut self, id: BlockId) {
        if id == BlockId::NONE {
            return;
        }
        let block = &mut self.blocks[id];
        block.references -= 1;
        if block.references == 0 {
            block.mirror.forget();
            self.pool.put(block.address, block.bytes);
            self.vacant.push(id);
            self.live_bytes -= block.bytes;
            if let Some(recorder) = &mut self.recorder {
                recorder.freed(block.address);
            }
        }
    }

    pub fn upload(&mut self, bytes: &[u8]) -> Result<BlockId, RunError> {
        let id = self.allocate(&[bytes.len() as u64], Origin::NONE)?;
        self.overwrite(id, bytes)?;
        Ok(id)
    }

    /// Replaces all of a block's contents.
    pub fn overwrite(&mut self, id: BlockId, bytes: &[u8]) -> Result<(), RunError> {
        let block = &mut self.blocks[id];
        block.mirror.forget();
        if !bytes.is_empty() {
            self.device.write(Position { block: block.address, offset: 0 }, bytes)?;
        }
        Ok(())
    }

    pub fn download(&mut self, id: BlockId, bytes: u64) -> Result<Vec<u8>, RunError> {
        if bytes > self.blocks[id].bytes {
            return Err(RunError::internal(Origin::NONE, "a result is larger than the memory that holds it"));
        }
        self.fetch(id, 0, bytes)
    }

    /// The bits of an element.
    pub fn load(&mut self, id: BlockId, prim: Prim, index: u64, origin: Origin) -> Result<u64, RunError> {
        let span = self.element(id, prim, index, origin)?;
        if self.device.is_immediate() {
            let mut bits = [0; 8];
            self.finish(Some((self.position(id, prim, index), &mut bits[..prim.bytes()])))?;
            return Ok(u64::from_le_bytes(bits));
        }
        loop {
            if let Some(bytes) = self.blocks[id].mirror.read(span.clone()) {
                return Ok(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            }
            self.fetch_page(id, &span)?;
        }
    }

    pub fn store(&mut self, id: BlockId, prim: Prim, index: u64, bits: u64, origin: Origin) -> Result<(), RunError> {
        let span = self.element(id, prim, index, origin)?;
        if self.device.is_immediate() {
            return Ok(self.device.write(self.position(id, prim, index), &bits.to_le_bytes()[..prim.bytes()])?);
        }
        loop {
            if let Some(bytes) = self.blocks[id].mirror.write(span.clone()) {
                bytes.copy_from_slice(&bits.to_le_bytes()[..prim.bytes()]);
                return Ok(());
            }
            self.fetch_page(id, &span)?;
        }
    }

    /// Each side is a block and an offset in bytes.
    pub fn copy(
        &mut self,
        to: (BlockId, u64),
        from: (BlockId, u64),
        bytes: u64,
        origin: Origin,
    ) -> Result<(), RunError> {
        if bytes == 0 || to == from {
            return Ok(());
        }
        [to, from].into_iter().try_for_each(|(id, offset)| self.blocks[id].check_range(offset, bytes, origin))?;
        if self.copy_on_host(to, from, bytes).is_none() {
            let source = Position { block: self.lend(from.0, false)?, offset: from.1 };
            let target = Position { block: self.lend(to.0, true)?, offset: to.1 };
            self.device.copy(target, source, bytes)?;
            self.record(Work::Copy, origin, Some(2 * bytes));
        }
        Ok(())
    }

    pub fn clear(&mut self, id: BlockId, origin: Origin) -> Result<(), RunError> {
        let block = &mut self.blocks[id];
        let bytes = block.bytes;
        if bytes > 0 {
            block.mirror.forget();
            self.device.clear(block.address, bytes.next_multiple_of(16))?;
            self.record(Work::Clear, origin, Some(bytes));
        }
        Ok(())
    }

    /// Makes a block ready for the device to use.
    pub fn lend(&mut self, id: BlockId, may_write: bool) -> Result<Address, DeviceError> {
        let Block { address, mirror, .. } = &mut self.blocks[id];
        mirror.send(|offset, bytes| self.device.write(Position { block: *address, offset }, bytes))?;
        if may_write {
            mirror.forget();
            self.may_have_failed |= id == self.status;
        }
        Ok(*address)
    }

    /// Waits for the device. It is an error if a kernel has failed.
    pub fn wait(&mut self) -> Result<(), RunError> {
        self.finish(None)
    }

    /// Notes work that the device was just asked to do. What a kernel moves is not known yet.
    pub fn record(&mut self, work: Work, origin: Origin, bytes: Option<u64>) {
        if let Some(recorder) = &mut self.recorder {
            recorder.queued(work, origin, bytes);
        }
    }

    pub fn start_recording(&mut self) {
        self.device.set_timing(true);
        self.recorder = Some(Recorder::new(self.live_bytes, self.device.is_immediate()));
    }

    pub fn stop_recording(&mut self, wall: Duration, params: Vec<(ParamId, i64)>) -> Recording {
        let recorder = self.recorder.take().expect("recording was started");
        recorder.finish(self.program, wall, params, &self.device.set_timing(false))
    }

    /// While a run is recorded, starts to time something that the host does. The sampler does not see the host meanwhile.
    pub fn begin_spell(&self, effort: Effort) -> Option<OpenSpell> {
        let site = self.recorder.as_ref().and_then(|_| self.whereabouts.get())?;
        self.whereabouts.set(None);
        Some(OpenSpell::new(site, effort))
    }

    pub fn end_spell(&mut self, spell: Option<OpenSpell>) {
        if let Some((recorder, spell)) = self.recorder.as_mut().zip(spell) {
            self.whereabouts.set(Some(spell.site));
            recorder.spent(spell);
        }
    }

    /// Does nothing unless the host has the source at hand, and can write the target without waiting.
    fn copy_on_host(&mut self, to: (BlockId, u64), from: (BlockId, u64), bytes: u64) -> Option<()> {
        let contents = self.blocks[from.0].mirror.read(Span::new(from.1, bytes)?)?.to_vec();
        self.blocks[to.0].mirror.write(Span::new(to.1, bytes)?)?.copy_from_slice(&contents);
        Some(())
    }

    fn element(&self, id: BlockId, prim: Prim, index: u64, origin: Origin) -> Result<Span, RunError> {
        let width = prim.bytes() as u64;
        let offset = index.saturating_mul(width);
        self.blocks[id].check_range(offset, width, origin)?;
        Ok(Span::new(offset, width).expect("an element lies in one page"))
    }

    fn position(&self, id: BlockId, prim: Prim, index: u64) -> Position {
        Position { block: self.blocks[id].address, offset: index * prim.bytes() as u64 }
    }

    fn fetch_page(&mut self, id: BlockId, span: &Span) -> Result<(), RunError> {
        let extent = self.blocks[id].mirror.extent(span);
        let bytes = self.fetch(id, extent.start, extent.end - extent.start)?;
        self.blocks[id].mirror.insert(span, bytes);
        Ok(())
    }

    fn fetch(&mut self, id: BlockId, offset: u64, length: u64) -> Result<Vec<u8>, RunError> {
        let (position, mut bytes) = (Position { block: self.lend(id, false)?, offset }, vec![0; length as usize]);
        self.finish((length > 0).then_some((position, &mut bytes)))?;
        Ok(bytes)
    }

    /// The status block comes along in the same round trip.
    fn finish(&mut self, mut read: Option<(Position, &mut [u8])>) -> Result<(), RunError> {
        if self.device.is_immediate() && !self.may_have_failed {
            return Ok(self.device.finish(read.as_mut_slice())?);
        }
        let Block { address, bytes, .. } = self.blocks[self.status];
        let mut status = vec![[0; 8]; bytes as usize / 8];
        let effort = if read.is_some() { Effort::Reading } else { Effort::Ending };
        let mut reads = Vec::from_iter(read);
        if std::mem::take(&mut self.may_have_failed) {
            reads.push((Position { block: address, offset: 0 }, status.as_flattened_mut()));
        }
        let spell = self.begin_spell(effort);
        self.device.finish(&mut reads)?;
        self.end_spell(spell);
        match self.program.failure(&status.into_iter().map(u64::from_le_bytes).collect::<Vec<_>>()) {
            Some((message, origin)) => Err(RunError::program(origin, message)),
            None => Ok(()),
        }
    }

    fn shortage(&self, factors: &[u64], bytes: u64, origin: Origin) -> RunError {
        let formula = factors.iter().map(u64::to_string).collect::<Vec<_>>().join(" × ");
        let size = if bytes == u64::MAX { "over 16 EiB".into() } else { format_bytes(bytes) };
        let limits = self.pool.limits;
        let reason = if bytes > limits.max_allocation_bytes {
            format!("the device's largest allocation is {}", format_bytes(limits.max_allocation_bytes))
        } else if self.pool.has_room_for(bytes) {
            "the system does not have that much free".to_owned()
        } else {
            let (used, total) = (format_bytes(self.live_bytes), format_bytes(limits.memory_bytes));
            format!("the program already uses {used} of the device's {total}")
        };
        let message = format!("out of memory: this needs {formula} bytes ({size}), but {reason}");
        RunError { shortage: Some(factors.to_vec()), ..RunError::program(origin, message) }
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        for block in self.blocks.0.iter().filter(|block| block.references > 0) {
            self.pool.put(block.address, block.bytes);
        }
        // Work is only left over after an error, and that is the one to report.
        _ = self.pool.empty(self.device);
        self.device.set_timing(false);
    }
}

impl Block {
    /// Only code under `#[unsafe]` can fail this.
    fn check_range(&self, offset: u64, bytes: u64, origin: Origin) -> Result<(), RunError> {
        if offset.saturating_add(bytes) <= self.bytes {
            Ok(())
        } else {
            Err(RunError::program(origin, "an unchecked index is out of bounds"))
        }
    }
}

impl Index<BlockId> for Blocks {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.0[id.0 as usize]
    }
}

impl IndexMut<BlockId> for Blocks {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.0[id.0 as usize]
    }
}
