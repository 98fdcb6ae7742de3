//! Global memory.
//!
//! Addresses are never reused and each range is followed by a gap, so a stray pointer always misses. Pages come into
//! being when first touched, full of garbage, so a huge allocation costs little.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, RwLock};

use crate::card::card;
use crate::fault::{Fault, FaultKind};

const PAGE: u64 = 1 << 20;
/// Lower addresses are left to the generic windows onto shared, local and parameter memory.
const FIRST_ADDRESS: u64 = 1 << 44;

static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(FIRST_ADDRESS);
static BYTES_IN_USE: AtomicU64 = AtomicU64::new(0);
/// Every range ever mapped, by its first address.
static RANGES: RwLock<BTreeMap<u64, Range>> = RwLock::new(BTreeMap::new());

struct Range {
    len: u64,
    /// `None` once freed.
    storage: Option<Arc<Storage>>,
}

/// Physical memory. Its cells are atomic only so that they may be written through a shared reference.
pub struct Storage {
    len: u64,
    pages: Box<[OnceLock<Box<[AtomicU64]>>]>,
}

impl Storage {
    /// `None` if the card has no room.
    pub fn new(len: u64) -> Option<Arc<Self>> {
        let take = |used: u64| used.checked_add(len).filter(|&total| total <= card().memory_bytes);
        BYTES_IN_USE.fetch_update(Relaxed, Relaxed, take).ok()?;
        Some(Arc::new(Self { len, pages: (0..len.div_ceil(PAGE)).map(|_| OnceLock::new()).collect() }))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    fn page(&self, index: u64) -> *mut u8 {
        let cells = self.pages[index as usize].get_or_init(|| {
            let mut random = fastrand::Rng::with_seed(card().seed ^ self.len ^ index << 40);
            let bytes = PAGE.min(self.len - index * PAGE);
            (0..bytes.div_ceil(8)).map(|_| AtomicU64::new(random.u64(..))).collect()
        });
        cells.as_ptr().cast_mut().cast()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.len, Relaxed);
    }
}

pub fn bytes_in_use() -> u64 {
    BYTES_IN_USE.load(Relaxed)
}

/// Sets addresses aside, with nothing behind them.
pub fn reserve(len: u64, align: u64) -> u64 {
    let align = align.max(PAGE);
    NEXT_ADDRESS.fetch_add(len.next_multiple_of(PAGE) + align, Relaxed).next_multiple_of(align)
}

/// Puts `storage` behind reserved addresses, unless something is there already.
pub fn map(address: u64, storage: Arc<Storage>) -> bool {
    let mut ranges = RANGES.write().unwrap();
    let end = address + storage.len;
    let overlaps = |(start, range): &(&u64, &Range)| **start + range.len > address;
    if ranges.range(..end).rev().take_while(overlaps).any(|(_, range)| range.storage.is_some()) {
        return false;
    }
    ranges.extract_if(address..end, |_, _| true).for_each(drop);
    ranges.insert(address, Range { len: storage.len, storage: Some(storage) });
    true
}

pub fn allocate(len: u64) -> Option<u64> {
    let storage = Storage::new(len)?;
    let address = reserve(len, 0);
    map(address, storage).then_some(address)
}

/// Unmaps the range that starts at `address`, and returns its length.
pub fn free(address: u64) -> Option<u64> {
    RANGES.write().unwrap().get_mut(&address)?.storage.take().map(|storage| storage.len)
}

/// An allocation that is freed when dropped.
pub struct Owned(pub u64);

impl Drop for Owned {
    fn drop(&mut self) {
        free(self.0);
    }
}

/// The mapped part of one page, kept alive.
#[derive(Clone)]
struct Page {
    start: u64,
    len: u64,
    host: *mut u8,
    _storage: Option<Arc<Storage>>,
}

/// The page that holds all of `size` bytes at `address`.
#[cold]
fn find_page(address: u64, size: u64) -> Result<Page, Fault> {
    let ranges = RANGES.read().unwrap();
    let fault = |kind, what: String| Err(Fault::new(kind, format!("{size} bytes at {address:#x} {what}")));
    let Some((start, Range { len, storage })) = ranges.range(..=address).next_back() else {
        return fault(FaultKind::OutOfBounds, "are outside every allocation".into());
    };
    let offset = address - start;
    if offset.saturating_add(size) > *len {
        let before = ranges.range(address..).next().filter(|(next, _)| **next - address < offset.saturating_sub(*len));
        let (offset, len) = before.map_or((offset as i64, *len), |(next, it)| (-((next - address) as i64), it.len));
        return fault(FaultKind::OutOfBounds, format!("are out of bounds: offset {offset} of a {len}-byte allocation"));
    }
    let Some(storage) = storage else {
        return fault(FaultKind::UseAfterFree, format!("were freed: offset {offset} of a {len}-byte allocation"));
    };
    let (index, first) = (offset / PAGE, offset / PAGE * PAGE);
    Ok(Page {
        start: start + first,
        len: PAGE.min(len - first),
        host: storage.page(index),
        _storage: Some(storage.clone()),
    })
}

/// Remembers the pages that a launch has touched, so that most accesses take no lock.
pub struct PageCache(Box<[Page; 256]>);

impl PageCache {
    pub fn new() -> Self {
        Self(Box::new(std::array::from_fn(|_| Page { start: 0, len: 0, host: std::ptr::null_mut(), _storage: None })))
    }

    /// Where an aligned access lives on the host. The pointer is good until the next call.
    #[inline(always)]
    pub fn locate(&mut self, address: u64, size: u64) -> Result<*mut u8, Fault> {
        let page = &mut self.0[(address / PAGE) as u8 as usize];
        let offset = address.wrapping_sub(page.start);
        if offset >= page.len || offset + size > page.len {
            *page = find_page(address, size)?;
        }
        Ok(page.host.wrapping_add((address - page.start) as usize))
    }
}

/// Checks that all of `len` bytes at `address` are mapped, then visits them a page at a time with their offset.
pub fn visit(address: u64, len: u64, mut visitor: impl FnMut(usize, &mut [u8])) -> Result<(), Fault> {
    let mut pages = Vec::new();
    let mut done = 0;
    while done < len {
        let at = address.wrapping_add(done);
        let size = (len - done).min(PAGE - at % PAGE);
        pages.push((find_page(at, size)?, done, size));
        done += size;
    }
    for (page, offset, size) in pages {
        // SAFETY: `find_page` found these bytes inside the page, which it keeps alive. As on a GPU, the program must
        // not touch them from another stream meanwhile.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(page.host.add((address + offset - page.start) as usize), size as usize)
        };
        visitor(offset as usize, bytes);
    }
    Ok(())
}

pub fn write(address: u64, from: &[u8]) -> Result<(), Fault> {
    visit(address, from.len() as u64, |offset, bytes| bytes.copy_from_slice(&from[offset..][..bytes.len()]))
}
