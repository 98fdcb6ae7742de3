//! Sizes that the host has no memory for are typed errors, or cost it nothing.

use warpkit::memory::{BlockPool, BuddyAllocator, Budget, CachingPool, Pool};
use warpkit::{Error, RawSlice, Tuning};

use crate::support::gpu;

#[test]
fn a_download_larger_than_the_host_is_refused() {
    let gpu = gpu();
    // SAFETY: no address space has room for the copy, so the slice is never read.
    let vast = unsafe { RawSlice::<u32>::new(gpu.stream().context(), 256, 1 << 58) };
    assert!(matches!(gpu.download(&vast), Err(Error::OutOfHostMemory { requested, .. }) if requested == 1 << 60));
}

#[test]
fn a_budget_larger_than_any_card_takes_no_tables_of_its_size() {
    let (gpu, budget) = (gpu(), Budget::Bytes(1 << 62));
    let context = gpu.stream().context();
    assert!(matches!(BuddyAllocator::new(context, budget), Err(Error::OutOfMemory { .. })));
    assert!(matches!(BlockPool::new(context, budget, 256), Err(Error::OutOfMemory { .. })));
    let gpu = gpu.with_pool(&Pool::new(CachingPool::new(context, budget).unwrap()).unwrap()).unwrap();
    assert_eq!(gpu.uninit::<u8>(1 << 20).unwrap().len(), 1 << 20);
    assert!(matches!(gpu.uninit::<u64>(usize::MAX), Err(Error::OutOfMemory { .. })));
}

#[test]
fn a_vast_tuning_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    // It is all a hole, which takes no room on the disk.
    file.as_file().set_len(1 << 36).unwrap();
    assert!(Tuning::load(file.path()).unwrap_err().to_string().ends_with("at most 16 MiB"));
}
