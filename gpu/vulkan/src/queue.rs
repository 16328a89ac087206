//! Commands on their way to the device.
//!
//! Commands gather in a *batch*, which is submitted when the host needs a result, or when it is full. There are two, so
//! the host fills one while the device runs the other. A barrier follows every command, since each may use what the
//! last wrote.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use lens_runtime::Compiled;
use smallvec::SmallVec;
use vulkano::VulkanObject;
use vulkano::command_buffer::pool::{CommandPool, CommandPoolAlloc, CommandPoolCreateFlags, CommandPoolCreateInfo};
use vulkano::device::DeviceOwned;
use vulkano::query::{QueryPool, QueryPoolCreateInfo, QueryResultFlags, QueryType};
use vulkano::sync::fence::Fence;

use crate::buffer::{Allocator, Location, Staging};
use crate::clock::Clock;
use crate::error::Result;
use crate::pipeline::Pipelines;

/// In a batch. Enough to make a submission's cost vanish, and few enough that the device starts soon.
const MAX_COMMANDS: usize = 256;

pub(crate) enum Command {
    /// To or from the staging buffer. It is not timed.
    Transfer {
        to: Location,
        from: Location,
        bytes: u64,
    },
    Copy {
        to: Location,
        from: Location,
        bytes: u64,
    },
    Clear {
        at: Location,
        bytes: u64,
    },
    Dispatch {
        pipeline: Compiled,
        blocks: u32,
        words: SmallVec<[u64; 16]>,
    },
}

pub(crate) struct Queue {
    pub pipelines: Pipelines,
    pub is_timing: bool,
    /// Of the timed commands that have finished.
    pub times: Vec<Range<Duration>>,
    clock: Clock,
    queue: Arc<vulkano::device::Queue>,
    commands: Vec<Command>,
    /// Takes the commands, and is not running.
    open: Batch,
    previous: Batch,
}

struct Batch {
    buffer: CommandPoolAlloc,
    pool: CommandPool,
    fence: Fence,
    staging: Staging,
    timestamps: Arc<QueryPool>,
    /// While it is running, how many timestamps it writes.
    running: Option<u32>,
}

impl Queue {
    pub fn new(queue: Arc<vulkano::device::Queue>, allocator: &Allocator, pipelines: Pipelines) -> Result<Queue> {
        let (open, previous) = (Batch::new(&queue, allocator)?, Batch::new(&queue, allocator)?);
        let physical = queue.device().physical_device();
        let bits = physical.queue_family_properties()[queue.queue_family_index() as usize].timestamp_valid_bits;
        let clock = Clock::new(physical.properties().timestamp_period, bits.expect("the queue has timestamps"));
        Ok(Queue { pipelines, is_timing: false, times: Vec::new(), clock, queue, commands: Vec::new(), open, previous })
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        self.commands.push(command);
        if self.commands.len() < MAX_COMMANDS { Ok(()) } else { self.submit() }
    }

    pub fn write(&mut self, mut to: Location, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(Staging::BYTES) {
            if !self.open.staging.has_room(piece.len()) {
                self.submit()?;
            }
            let from = self.open.staging.reserve(piece.len());
            // SAFETY: The open batch is not running.
            unsafe { self.open.staging.contents(from, piece.len()) }.copy_from_slice(piece);
            self.push(Command::Transfer { to, from, bytes: piece.len() as u64 })?;
            to.offset += piece.len() as u64;
        }
        Ok(())
    }

    /// Waits for every command, and then fills each slice from its location.
    pub fn finish<'a>(&mut self, reads: impl Iterator<Item = (Location, &'a mut [u8])>) -> Result<()> {
        let mut staged = Vec::new();
        for (mut from, target) in reads {
            for piece in target.chunks_mut(Staging::BYTES) {
                if !self.open.staging.has_room(piece.len()) {
                    self.drain(&mut staged)?;
                }
                let (to, bytes) = (self.open.staging.reserve(piece.len()), piece.len() as u64);
                self.commands.push(Command::Transfer { to, from, bytes });
                staged.push((to, piece));
                from.offset += bytes;
            }
        }
        self.drain(&mut staged)
    }

    fn drain(&mut self, staged: &mut Vec<(Location, &mut [u8])>) -> Result<()> {
        let submitted = if self.commands.is_empty() { Ok(()) } else { self.submit() };
        self.previous.retire(&mut self.clock, &mut self.times).and(submitted)?;
        for (at, piece) in staged.drain(..) {
            // SAFETY: The batch has just finished.
            piece.copy_from_slice(unsafe { self.previous.staging.contents(at, piece.len()) });
        }
        Ok(())
    }

    /// Starts the open batch, and opens the other. If that fails, the commands are dropped.
    fn submit(&mut self) -> Result<()> {
        let commands = std::mem::take(&mut self.commands);
        self.open.staging.reset();
        self.pipelines.build()?;
        let timestamps = self.open.record(&commands, &self.pipelines, self.is_timing)?;
        let buffers = [self.open.buffer.handle()];
        let info = vk::SubmitInfo::default().command_buffers(&buffers);
        let submit = self.queue.device().fns().v1_0.queue_submit;
        // SAFETY: The fence is unsignalled, and nothing that the commands use is freed before we have waited for it.
        self.queue.with(|_| unsafe { submit(self.queue.handle(), 1, &info, self.open.fence.handle()) }).result()?;
        self.open.running = Some(timestamps);
        std::mem::swap(&mut self.open, &mut self.previous);
        self.open.retire(&mut self.clock, &mut self.times)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A device that is lost runs nothing either.
        _ = self.previous.retire(&mut self.clock, &mut self.times);
    }
}

impl Batch {
    fn new(queue: &vulkano::device::Queue, allocator: &Allocator) -> Result<Batch> {
        let (device, queue_family_index) = (queue.device(), queue.queue_family_index());
        let flags = CommandPoolCreateFlags::TRANSIENT;
        let pool = CommandPool::new(
            device.clone(),
            CommandPoolCreateInfo { flags, queue_family_index, ..Default::default() },
        )?;
        let buffer = pool.allocate_command_buffers(Default::default())?.next().expect("the default count is one");
        let query_count = 2 * MAX_COMMANDS as u32;
        let queries = QueryPoolCreateInfo { query_count, ..QueryPoolCreateInfo::query_type(QueryType::Timestamp) };
        Ok(Batch {
            buffer,
            pool,
            fence: Fence::new(device.clone(), Default::default())?,
            staging: Staging::new(allocator)?,
            timestamps: QueryPool::new(device.clone(), queries)?,
            running: None,
        })
    }

    /// Waits for the batch, if it is running, and gathers its times.
    fn retire(&mut self, clock: &mut Clock, times: &mut Vec<Range<Duration>>) -> Result<()> {
        let Some(timestamps) = self.running.take() else { return Ok(()) };
        self.fence.wait(None)?;
        // SAFETY: The submission that signals the fence has finished.
        unsafe { self.fence.reset() }?;
        if timestamps > 0 {
            let mut ticks = vec![0u64; timestamps as usize];
            self.timestamps.get_results(0..timestamps, &mut ticks, QueryResultFlags::WAIT)?;
            times.extend(ticks.as_chunks().0.iter().map(|&[start, end]| clock.read(start)..clock.read(end)));
        }
        Ok(())
    }

    /// Gives the number of timestamps.
    fn record(&self, commands: &[Command], pipelines: &Pipelines, is_timing: bool) -> Result<u32> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (fns, buffer, queries) = (&self.pool.device().fns().v1_0, self.buffer.handle(), self.timestamps.handle());
        let (working, writes) =
            (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let mut timestamps = 0;
        // SAFETY: The batch is not running, and the runtime keeps every range and grid within its bounds.
        unsafe {
            let barrier = |stages, access| {
                let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(access);
                let flags = vk::DependencyFlags::empty();
                (fns.cmd_pipeline_barrier)(buffer, working, stages, flags, 1, &barrier, 0, ptr::null(), 0, ptr::null());
            };
            let mut stamp = |command: &Command| {
                if is_timing && !matches!(command, Command::Transfer { .. }) {
                    (fns.cmd_write_timestamp)(buffer, Stage::BOTTOM_OF_PIPE, queries, timestamps);
                    timestamps += 1;
                }
            };
            self.pool.reset(Default::default())?;
            (fns.begin_command_buffer)(buffer, &begin).result()?;
            if is_timing {
                (fns.cmd_reset_query_pool)(buffer, queries, 0, self.timestamps.query_count());
            }
            for command in commands {
                stamp(command);
                command.record(fns, buffer, pipelines);
                barrier(working, writes | Access::SHADER_READ | Access::TRANSFER_READ);
                stamp(command);
            }
            barrier(Stage::HOST, Access::HOST_READ);
            (fns.end_command_buffer)(buffer).result()?;
        }
        Ok(timestamps)
    }
}

impl Command {
    /// # Safety
    ///
    /// The buffer is recording, and the command's ranges and grid are within bounds.
    unsafe fn record(&self, fns: &ash::DeviceFnV1_0, buffer: vk::CommandBuffer, pipelines: &Pipelines) {
        // SAFETY: The caller promises what Vulkan asks for.
        unsafe {
            match *self {
                Command::Transfer { to, from, bytes } | Command::Copy { to, from, bytes } => {
                    let region = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: bytes };
                    (fns.cmd_copy_buffer)(buffer, from.buffer, to.buffer, 1, &region);
                }
                Command::Clear { at, bytes } => (fns.cmd_fill_buffer)(buffer, at.buffer, at.offset, bytes, 0),
                Command::Dispatch { pipeline, blocks, ref words } => {
                    (fns.cmd_bind_pipeline)(buffer, vk::PipelineBindPoint::COMPUTE, pipelines.handle(pipeline));
                    if !words.is_empty() {
                        let (stage, bytes) = (vk::ShaderStageFlags::COMPUTE, 8 * words.len() as u32);
                        (fns.cmd_push_constants)(buffer, pipelines.layout(), stage, 0, bytes, words.as_ptr().cast());
                    }
                    (fns.cmd_dispatch)(buffer, blocks, 1, 1);
                }
            }
        }
    }
}
