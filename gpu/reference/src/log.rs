//! Reads the log of a call, which is the only place that tells of single allocations.
//!
//! An allocation has no position there. It is charged to the next event that has one, which is nearly always the kernel
//! that fills it.

use std::time::Duration;

use indexmap::IndexMap;

use crate::report::microseconds;

#[derive(Default)]
pub(crate) struct Log {
    live: Vec<Block>,
    /// The name of the block that the next line is about.
    named: String,
    /// Whether nothing has been freed since the peak, so that the live blocks are those of the peak.
    is_at_peak: bool,
    peak_bytes: u64,
    /// The live blocks at the peak, once one of them has been freed.
    at_peak: Vec<Block>,
    pub runtime: Option<Duration>,
}

#[derive(Clone)]
struct Block {
    name: String,
    bytes: u64,
    provenance: Option<String>,
}

impl Log {
    pub fn read(&mut self, line: &str) {
        let between = |start: &str, end: &str| Some(line.split_once(start)?.1.split_once(end)?.0);
        if line.starts_with("Allocating ") {
            between(" bytes for ", " in ").unwrap_or_default().clone_into(&mut self.named);
        } else if line.starts_with("Unreferencing block ") {
            between("(allocated as ", ")").unwrap_or_default().clone_into(&mut self.named);
        } else if let Some(bytes) = between("Received block of ", " bytes").and_then(|it| it.parse().ok()) {
            self.allocate(bytes);
        } else if let Some(bytes) = line.split_once(" bytes freed").and_then(|(it, _)| it.parse().ok()) {
            self.free(bytes);
        } else if let Some(provenance) = line.strip_prefix("  at: ").filter(|it| it.contains(".fut:")) {
            let unowned = self.live.iter_mut().chain(&mut self.at_peak).filter(|block| block.provenance.is_none());
            unowned.for_each(|block| block.provenance = Some(provenance.to_owned()));
        } else if let Some(runtime) = runtime(line) {
            self.runtime = Some(runtime);
        }
    }

    fn allocate(&mut self, bytes: u64) {
        self.live.push(Block { name: self.named.clone(), bytes, provenance: None });
        let in_use = self.live.iter().map(|block| block.bytes).fold(0, u64::saturating_add);
        if in_use > self.peak_bytes {
            self.peak_bytes = in_use;
            self.is_at_peak = true;
        }
    }

    fn free(&mut self, bytes: u64) {
        if std::mem::take(&mut self.is_at_peak) {
            self.at_peak.clone_from(&self.live);
        }
        let position = self.live.iter().position(|block| block.bytes == bytes && block.name == self.named);
        if let Some(position) = position {
            self.live.remove(position);
        }
    }

    /// See [`Report::held`](crate::Report::held).
    pub fn held(self) -> Vec<(String, u64)> {
        let mut held = IndexMap::<String, u64>::new();
        for block in if self.is_at_peak { self.live } else { self.at_peak } {
            let bytes = held.entry(block.provenance.unwrap_or_default()).or_default();
            *bytes = bytes.saturating_add(block.bytes);
        }
        held.into_iter().collect()
    }
}

/// The time of a call, on the line that ends its output.
pub(crate) fn runtime(line: &str) -> Option<Duration> {
    line.strip_prefix("runtime: ")?.trim().parse().ok().map(microseconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blocks_at_the_peak_go_to_the_kernels_that_follow_them() {
        let allocate = |name: &str, bytes: u64, line: u32| {
            format!(
                "Allocating {bytes} bytes for {name} in default space (currently allocated: 0 bytes).\n\
                 Received block of {bytes} bytes; now allocated: 0 bytes.\nEvent: k\n  at: a.fut:{line}:1-2\n"
            )
        };
        let free = "Unreferencing block x (allocated as mem_1) in default space: 0 references remaining.\n\
                    100 bytes freed (now allocated: 0 bytes)\n";
        let text = [&allocate("mem_1", 100, 1), &allocate("mem_2", 30, 2), free, &allocate("mem_3", 60, 3)].concat();
        let mut log = Log::default();
        text.lines().for_each(|line| log.read(line));
        assert_eq!(log.held(), [("a.fut:1:1-2".to_owned(), 100), ("a.fut:2:1-2".to_owned(), 30)]);
    }
}
