//! NVTX ranges, for Nsight.
//!
//! NVTX 3 has no library to call. A profiler names its own in an environment variable, and a program that loads it is
//! handed the profiler's functions through tables.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, fmt, mem, ptr};

use libloading::Library;

const NVTX_VERSION: u32 = 3;
// The ids of the export tables.
const CALLBACKS: u32 = 1;
const VERSION_INFO: u32 = 3;
// The groups of functions, and the ids of two in the first group.
const CORE: usize = 1;
const GROUPS: usize = 7;
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;
/// More than any group has.
const FUNCTIONS_IN_GROUP: usize = 64;

type Slot = AtomicPtr<c_void>;
type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// Where the profiler writes its functions.
static SLOTS: [[Slot; FUNCTIONS_IN_GROUP]; GROUPS] =
    [const { [const { Slot::new(ptr::null_mut()) }; FUNCTIONS_IN_GROUP] }; GROUPS];
static PROFILER: LazyLock<Option<(Push, Pop)>> = LazyLock::new(attach);

/// A range on this thread, which ends on drop.
pub(crate) struct Range(Pop);

impl Range {
    /// None unless a profiler is attached.
    pub fn open(name: fmt::Arguments) -> Option<Self> {
        let (push, pop) = (*PROFILER)?;
        let name = CString::new(format!("warpkit::{name}")).ok()?;
        // SAFETY: the profiler copies the string.
        unsafe { push(name.as_ptr()) };
        Some(Self(pop))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: it takes no arguments.
        unsafe { self.0() };
    }
}

fn attach() -> Option<(Push, Pop)> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let function = |id: usize| SLOTS[CORE][id].load(Ordering::Acquire);
    // SAFETY: the variable names a profiler's library, which stays loaded. These are NVTX's signatures, and a function
    // that the profiler did not give is null.
    unsafe {
        let library = Box::leak(Box::new(Library::new(env::var_os("NVTX_INJECTION64_PATH")?).ok()?));
        let is_attached = library.get::<Initialize>("InitializeInjectionNvtx2").ok()?(export_table) != 0;
        let push = mem::transmute::<*mut c_void, Option<Push>>(function(RANGE_PUSH_A));
        let pop = mem::transmute::<*mut c_void, Option<Pop>>(function(RANGE_POP));
        push.zip(pop).filter(|_| is_attached)
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    // Each starts with its own size.
    #[repr(C)]
    struct Callbacks(usize, extern "C" fn(u32, Option<&mut *const &'static Slot>, Option<&mut u32>) -> c_int);
    #[repr(C)]
    struct VersionInfo(usize, [u32; 2], extern "C" fn(u32));
    extern "C" fn ignore_profilers_version(_: u32) {}

    static CALLBACKS_TABLE: Callbacks = Callbacks(size_of::<Callbacks>(), group_table);
    static VERSION_TABLE: VersionInfo =
        VersionInfo(size_of::<VersionInfo>(), [NVTX_VERSION, 0], ignore_profilers_version);
    match id {
        CALLBACKS => ptr::from_ref(&CALLBACKS_TABLE).cast(),
        VERSION_INFO => ptr::from_ref(&VERSION_TABLE).cast(),
        _ => ptr::null(),
    }
}

/// Gives the profiler a pointer to each slot of a group.
extern "C" fn group_table(group: u32, table: Option<&mut *const &'static Slot>, len: Option<&mut u32>) -> c_int {
    let Some(slots) = SLOTS.get(group as usize) else { return 0 };
    if let Some(table) = table {
        *table = Vec::from_iter(slots).leak().as_ptr();
    }
    if let Some(len) = len {
        *len = FUNCTIONS_IN_GROUP as u32 - 1;
    }
    1
}
