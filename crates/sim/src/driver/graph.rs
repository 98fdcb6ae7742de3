//! Captured graphs, and the user objects that they keep alive.

use std::ffi::c_void;
use std::sync::Arc;

use super::handles::{Handle, Table};
use super::status::{Error, Out, Status, require};

const MOVE_REFERENCES: u32 = 1;

pub(super) static GRAPHS: Table<Graph> = Table::new();
pub(super) static EXECUTABLES: Table<Arc<Graph>> = Table::new();
/// Each user object, with the number of references that the program holds.
static USER_OBJECTS: Table<(Arc<UserObject>, u32)> = Table::new();

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// In the order of capture, which respects every dependency.
    pub nodes: Vec<Arc<dyn Fn() -> Status + Send + Sync>>,
    /// Dropped with the last of the graph and its executables.
    pub owned: Vec<Arc<dyn Send + Sync>>,
}

struct UserObject {
    data: usize,
    destroy: extern "C" fn(*mut c_void),
}

impl Drop for UserObject {
    fn drop(&mut self) {
        (self.destroy)(self.data as *mut c_void);
    }
}

pub extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    GRAPHS.remove(graph).map(drop)
}

pub extern "C" fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) -> Status {
    executable.set(EXECUTABLES.add(Arc::new(GRAPHS.get(graph)?)))
}

pub extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    EXECUTABLES.remove(executable).map(drop)
}

pub extern "C" fn cuGraphUpload(executable: Handle, _stream: Handle) -> Status {
    EXECUTABLES.get(executable).map(drop)
}

pub extern "C" fn cuUserObjectCreate(
    object: Out<Handle>,
    data: usize,
    destroy: extern "C" fn(*mut c_void),
    references: u32,
    _flags: u32,
) -> Status {
    require(references > 0)?;
    object.set(USER_OBJECTS.add((Arc::new(UserObject { data, destroy }), references)))
}

pub extern "C" fn cuUserObjectRetain(object: Handle, count: u32) -> Status {
    USER_OBJECTS.with(object, |(_, references)| *references += count)
}

pub extern "C" fn cuUserObjectRelease(object: Handle, count: u32) -> Status {
    let left = USER_OBJECTS
        .with(object, |(_, references)| references.checked_sub(count).inspect(|&left| *references = left))?;
    if left.ok_or(Error::INVALID_VALUE)? == 0 { USER_OBJECTS.remove(object).map(drop) } else { Ok(()) }
}

pub extern "C" fn cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) -> Status {
    let (shared, _) = USER_OBJECTS.get(object)?;
    GRAPHS.with(graph, |graph| graph.owned.push(shared))?;
    if flags & MOVE_REFERENCES != 0 { cuUserObjectRelease(object, count) } else { Ok(()) }
}
