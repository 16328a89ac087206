//! The parts of a block that the host has at hand.
//!
//! Sequential code on the host reads and writes single elements, and a round trip to the device for each would take
//! thousands of times longer than the access. So the host fetches a whole *page* when it reads, and sends what it has
//! written only when the device is about to use the block.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// Moving this much takes about as long as a round trip that moves nothing.
const PAGE_BYTES: u64 = 32 << 10;

pub(super) struct Mirror {
    block_bytes: u64,
    /// The device has not written to the block, so a page that is not here holds nothing worth fetching.
    is_blank: bool,
    pages: FxHashMap<u64, Page>,
    /// The numbers of the pages with something unsent.
    changed: Vec<u64>,
}

struct Page {
    bytes: Box<[u8]>,
    /// Otherwise only the unsent bytes are known.
    is_whole: bool,
    unsent: Range<usize>,
}

/// Some bytes within one page.
#[derive(Clone)]
pub(super) struct Span {
    page: u64,
    range: Range<usize>,
}

impl Span {
    /// `None` if the bytes reach into a second page, which an element never does.
    pub fn new(offset: u64, bytes: u64) -> Option<Span> {
        let start = offset % PAGE_BYTES;
        let range = start as usize..(start + bytes) as usize;
        (start + bytes <= PAGE_BYTES).then_some(Span { page: offset / PAGE_BYTES, range })
    }
}

impl Mirror {
    pub fn blank(block_bytes: u64) -> Mirror {
        Mirror { block_bytes, is_blank: true, pages: FxHashMap::default(), changed: Vec::new() }
    }

    /// `None` if the page has to be fetched first.
    pub fn read(&self, Span { page, range }: Span) -> Option<&[u8]> {
        let page = self.pages.get(&page)?;
        (page.is_whole || page.unsent.start <= range.start && range.end <= page.unsent.end).then(|| &page.bytes[range])
    }

    /// The caller fills the slice. `None` if the page has to be fetched first.
    pub fn write(&mut self, span: Span) -> Option<&mut [u8]> {
        let (extent, is_whole, range) = (self.extent(&span), self.is_blank, span.range);
        let new_page = || Page { bytes: vec![0; (extent.end - extent.start) as usize].into(), is_whole, unsent: 0..0 };
        let page = self.pages.entry(span.page).or_insert_with(new_page);
        if page.unsent.is_empty() {
            self.changed.push(span.page);
            page.unsent = range.clone();
        } else if page.is_whole || range.start <= page.unsent.end && page.unsent.start <= range.end {
            page.unsent = page.unsent.start.min(range.start)..page.unsent.end.max(range.end);
        } else {
            return None;
        }
        Some(&mut page.bytes[range])
    }

    /// Where the span's page lies in the block.
    pub fn extent(&self, span: &Span) -> Range<u64> {
        span.page * PAGE_BYTES..self.block_bytes.min((span.page + 1) * PAGE_BYTES)
    }

    /// Takes the span's page as the device has it, when nothing is unsent.
    pub fn insert(&mut self, span: &Span, bytes: Vec<u8>) {
        self.pages.insert(span.page, Page { bytes: bytes.into(), is_whole: true, unsent: 0..0 });
    }

    /// Hands over each unsent stretch, with its offset.
    pub fn send<E>(&mut self, mut write: impl FnMut(u64, &[u8]) -> Result<(), E>) -> Result<(), E> {
        self.changed.drain(..).try_for_each(|number| {
            let page = self.pages.get_mut(&number).expect("a changed page is kept");
            let unsent = std::mem::take(&mut page.unsent);
            write(number * PAGE_BYTES + unsent.start as u64, &page.bytes[unsent])
        })
    }

    /// For when the device writes to the block.
    pub fn forget(&mut self) {
        self.is_blank = false;
        self.pages.clear();
        self.changed.clear();
    }
}
