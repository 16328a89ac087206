//! Commands on their way to the device.
//!
//! Commands gather in a *batch*, which starts when the host needs a result, or when it is full. There are two, so the
//! host fills one while the device runs the other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use vulkano::device::DeviceOwned;

use crate::batch::{Batch, Command, MAX_COMMANDS, Span, Timing};
use crate::buffer::{Allocator, Location, Staging};
use crate::clock::Clock;
use crate::error::Result;
use crate::monitor::Awaited;
use crate::pace::{self, Pace};
use crate::pipeline::Pipelines;

pub(crate) struct Queue {
    pub pipelines: Pipelines,
    pub awaited: Arc<Awaited>,
    pub is_timing: bool,
    /// Of the timed commands that have finished.
    pub times: Vec<Range<Duration>>,
    clock: Clock,
    pace: Pace,
    queue: Arc<vulkano::device::Queue>,
    commands: Vec<Command>,
    /// Takes the commands, and is not running.
    open: Batch,
    previous: Batch,
}

impl Queue {
    pub fn new(queue: Arc<vulkano::device::Queue>, allocator: &Allocator, pipelines: Pipelines) -> Result<Queue> {
        let (open, previous) = (Batch::new(&queue, allocator)?, Batch::new(&queue, allocator)?);
        let physical = queue.device().physical_device();
        let bits = physical.queue_family_properties()[queue.queue_family_index() as usize].timestamp_valid_bits;
        let clock = Clock::new(physical.properties().timestamp_period, bits.expect("the queue has timestamps"));
        Ok(Queue {
            pipelines,
            awaited: Arc::default(),
            is_timing: false,
            times: Vec::new(),
            clock,
            pace: Pace::default(),
            queue,
            commands: Vec::new(),
            open,
            previous,
        })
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
        self.previous.retire(&mut self.clock, &self.awaited).map(|timings| self.note(timings)).and(submitted)?;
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
        self.open.start(&self.queue, &self.submissions(&commands), &self.pipelines)?;
        std::mem::swap(&mut self.open, &mut self.previous);
        self.open.retire(&mut self.clock, &self.awaited).map(|timings| self.note(timings))
    }

    /// The spans of each submission. While commands are timed, each is a span.
    fn submissions<'a>(&self, commands: &'a [Command]) -> Vec<Vec<Span<'a>>> {
        // Before macOS 15, Metal takes all of a submission's timestamps at its end.
        let goes_alone = self.is_timing && self.pipelines.target.is_metal;
        let cost_of_kind = |kind| if goes_alone { pace::BUDGET } else { self.pace.cost(kind) };
        let runs = pace::split(commands, |command| command.kind().map(cost_of_kind).unwrap_or_default());
        let span = |commands: &'a [Command]| {
            let kinds: Vec<_> = commands.iter().filter_map(Command::kind).collect();
            let is_timed = self.is_timing || self.pace.is_worth_measuring(&kinds);
            Span { commands, timed: if is_timed { kinds } else { Vec::new() } }
        };
        let spans = |run: &'a [Command]| run.chunks(if self.is_timing { 1 } else { usize::MAX }).map(span).collect();
        runs.into_iter().map(spans).collect()
    }

    fn note(&mut self, timings: Vec<Timing>) {
        for Timing { commands, time } in timings {
            self.pace.learn(&commands, time.end - time.start);
            if self.is_timing {
                self.times.push(time);
            }
        }
    }

    /// For when nothing is running, and no pipeline is held. The next input may make the same kernels far slower.
    pub fn end_run(&mut self) {
        self.pipelines.trim();
        self.pace = Pace::default();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A device that is lost runs nothing either.
        _ = self.previous.retire(&mut self.clock, &self.awaited);
    }
}
