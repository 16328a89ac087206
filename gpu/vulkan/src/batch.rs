//! Commands, and what it takes to run some of them: command buffers, a staging area, timestamps and fences.
//!
//! A *span* is a run of commands that is timed as a whole, or not at all. A barrier follows every command, since each
//! may use what the last wrote.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use lens_kernels::host::KernelId;
use lens_runtime::Compiled;
use smallvec::SmallVec;
use vulkano::command_buffer::pool::{
    CommandBufferAllocateInfo, CommandPool, CommandPoolAlloc, CommandPoolCreateFlags, CommandPoolCreateInfo,
};
use vulkano::device::{DeviceOwned, Queue};
use vulkano::query::{QueryPool, QueryPoolCreateInfo, QueryResultFlags, QueryType};
use vulkano::sync::fence::Fence;
use vulkano::{VulkanError, VulkanObject};

use crate::buffer::{Allocator, Location, Staging};
use crate::clock::Clock;
use crate::error::Result;
use crate::monitor::Awaited;
use crate::pace::{self, Kind};
use crate::pipeline::Pipelines;

/// In a batch. Enough to make a wait's cost vanish, and few enough that the device starts soon.
pub(crate) const MAX_COMMANDS: usize = 256;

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
        label: KernelId,
        blocks: u32,
        words: SmallVec<[u64; 16]>,
    },
}

pub(crate) struct Batch {
    pub staging: Staging,
    /// This and the next have one for each submission.
    buffers: Vec<CommandPoolAlloc>,
    fences: Vec<Fence>,
    /// While it is running, the kernels of each submission.
    kernels: Vec<Vec<KernelId>>,
    pool: CommandPool,
    timestamps: Arc<QueryPool>,
    /// While it is running, the timed commands of each span.
    running: Option<Vec<Vec<Kind>>>,
}

pub(crate) struct Span<'a> {
    pub commands: &'a [Command],
    /// If there are none, it gets no timestamps.
    pub timed: Vec<Kind>,
}

pub(crate) struct Timing {
    pub commands: Vec<Kind>,
    pub time: Range<Duration>,
}

impl Batch {
    pub fn new(queue: &Queue, allocator: &Allocator) -> Result<Batch> {
        let (device, queue_family_index) = (queue.device(), queue.queue_family_index());
        let flags = CommandPoolCreateFlags::TRANSIENT;
        let pool = CommandPoolCreateInfo { flags, queue_family_index, ..Default::default() };
        let query_count = 2 * MAX_COMMANDS as u32;
        let queries = QueryPoolCreateInfo { query_count, ..QueryPoolCreateInfo::query_type(QueryType::Timestamp) };
        Ok(Batch {
            staging: Staging::new(allocator)?,
            buffers: Vec::new(),
            pool: CommandPool::new(device.clone(), pool)?,
            fences: Vec::new(),
            kernels: Vec::new(),
            timestamps: QueryPool::new(device.clone(), queries)?,
            running: None,
        })
    }

    /// Submits each list of spans by itself. The batch must not be running.
    pub fn start(&mut self, queue: &Arc<Queue>, submissions: &[Vec<Span>], pipelines: &Pipelines) -> Result<()> {
        let missing = submissions.len().saturating_sub(self.buffers.len()) as u32;
        let more = CommandBufferAllocateInfo { command_buffer_count: missing, ..Default::default() };
        self.buffers.extend(self.pool.allocate_command_buffers(more)?);
        for _ in self.fences.len()..submissions.len() {
            self.fences.push(Fence::new(queue.device().clone(), Default::default())?);
        }
        // SAFETY: The batch is not running.
        unsafe {
            self.pool.reset(Default::default())?;
            Fence::multi_reset(&self.fences[..submissions.len()])?;
        }
        let (buffers, mut timed) = (&self.buffers[..submissions.len()], Vec::new());
        for (buffer, spans) in buffers.iter().zip(submissions) {
            self.record(buffer.handle(), spans, pipelines, &mut timed)?;
        }

        let submit = queue.device().fns().v1_0.queue_submit;
        for (buffer, fence) in buffers.iter().zip(&self.fences) {
            let handles = [buffer.handle()];
            let info = vk::SubmitInfo::default().command_buffers(&handles);
            // SAFETY: The fence is unsignalled, and nothing that the commands use is freed before we have waited.
            let submitted = queue.with(|_| unsafe { submit(queue.handle(), 1, &info, fence.handle()) }).result();
            submitted.inspect_err(|_| _ = queue.with(|mut queue| queue.wait_idle()))?;
        }
        let labels =
            |spans: &Vec<Span>| spans.iter().flat_map(|span| span.commands).filter_map(Command::label).collect();
        (self.running, self.kernels) = (Some(timed), submissions.iter().map(labels).collect());
        Ok(())
    }

    /// Waits for the batch, if it is running, and gives the times of its spans.
    pub fn retire(&mut self, clock: &mut Clock, awaited: &Awaited) -> Result<Vec<Timing>> {
        let Some(timed) = self.running.take() else { return Ok(Vec::new()) };
        self.wait(awaited)?;
        let mut ticks = vec![0u64; 2 * timed.len()];
        if !ticks.is_empty() {
            self.timestamps.get_results(0..ticks.len() as u32, &mut ticks, QueryResultFlags::WAIT)?;
        }
        let times = ticks.as_chunks().0.iter().map(|&[start, end]| clock.read(start)..clock.read(end));
        Ok(timed.into_iter().zip(times).map(|(commands, time)| Timing { commands, time }).collect())
    }

    /// A fence also waits for all earlier submissions, so the others are looked at only when it takes long.
    fn wait(&self, awaited: &Awaited) -> Result<()> {
        let fences = &self.fences[..self.kernels.len()];
        let Some(last) = fences.last() else { return Ok(()) };
        loop {
            match last.wait(Some(pace::BUDGET)) {
                Err(VulkanError::Timeout) => {
                    let running = fences.iter().position(|fence| fence.is_signaled() == Ok(false));
                    awaited.set(running.map_or(&[], |submission| &self.kernels[submission]));
                }
                ended => {
                    awaited.set(&[]);
                    return Ok(ended?);
                }
            }
        }
    }

    /// Adds to `timed` the spans that get timestamps.
    fn record(
        &self,
        buffer: vk::CommandBuffer,
        spans: &[Span],
        pipelines: &Pipelines,
        timed: &mut Vec<Vec<Kind>>,
    ) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (fns, queries) = (&self.pool.device().fns().v1_0, self.timestamps.handle());
        let (working, writes) =
            (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: The batch is not running, and the runtime keeps every range and grid within its bounds.
        unsafe {
            let barrier = |stages, access| {
                let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(access);
                let flags = vk::DependencyFlags::empty();
                (fns.cmd_pipeline_barrier)(buffer, working, stages, flags, 1, &barrier, 0, ptr::null(), 0, ptr::null());
            };
            (fns.begin_command_buffer)(buffer, &begin).result()?;
            for span in spans {
                let (is_timed, query) = (!span.timed.is_empty(), 2 * timed.len() as u32);
                if is_timed {
                    (fns.cmd_reset_query_pool)(buffer, queries, query, 2);
                    (fns.cmd_write_timestamp)(buffer, Stage::BOTTOM_OF_PIPE, queries, query);
                }
                for command in span.commands {
                    command.record(fns, buffer, pipelines);
                    barrier(working, writes | Access::SHADER_READ | Access::TRANSFER_READ);
                }
                if is_timed {
                    (fns.cmd_write_timestamp)(buffer, Stage::BOTTOM_OF_PIPE, queries, query + 1);
                    timed.push(span.timed.clone());
                }
            }
            barrier(Stage::HOST, Access::HOST_READ);
            (fns.end_command_buffer)(buffer).result()?;
        }
        Ok(())
    }
}

impl Command {
    fn label(&self) -> Option<KernelId> {
        if let Command::Dispatch { label, .. } = *self { Some(label) } else { None }
    }

    /// A transfer has none, since the staging buffer is too small for one to take long.
    pub fn kind(&self) -> Option<Kind> {
        match *self {
            Command::Transfer { .. } => None,
            Command::Copy { bytes, .. } | Command::Clear { bytes, .. } => Some(Kind::Write { bytes: bytes.ilog2() }),
            Command::Dispatch { pipeline, blocks, .. } => {
                Some(Kind::Dispatch { pipeline: pipeline.0, blocks: blocks.ilog2() })
            }
        }
    }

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
                Command::Dispatch { pipeline, blocks, ref words, .. } => {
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
