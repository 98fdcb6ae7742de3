//! Streams, events and stream capture.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::graph::{self, EXECUTABLES, GRAPHS, Graph};
use super::handles::{Handle, Table, new_handle};
use super::status::{Error, Out, Status, require};

const LEGACY_STREAM: Handle = 1;
const PER_THREAD_STREAM: Handle = 2;
const GLOBAL_MODE: u32 = 0;
const RELAXED_MODE: u32 = 2;
const EVENT_DISABLE_TIMING: u32 = 2;

/// The green context of each stream, if it has one.
pub(super) static STREAMS: Table<Option<Handle>> = Table::new();
static EVENTS: Table<Event> = Table::new();
/// The captures in progress, by the graph that each is building.
static CAPTURES: Mutex<BTreeMap<Handle, Capture>> = Mutex::new(BTreeMap::new());

thread_local! {
    static THREAD_STREAM: u64 = new_handle();
    static THREAD_MODE: Cell<u32> = const { Cell::new(GLOBAL_MODE) };
}

struct Capture {
    /// The stream that began it, then those that joined through events.
    streams: Vec<u64>,
    thread: ThreadId,
    mode: u32,
    is_invalidated: bool,
}

#[derive(Clone, Copy, Default)]
struct Event {
    has_timing: bool,
    recorded_at: Option<Instant>,
    /// The capture in which it was last recorded.
    graph: Option<Handle>,
}

fn captures() -> MutexGuard<'static, BTreeMap<Handle, Capture>> {
    CAPTURES.lock().unwrap()
}

pub(super) fn stream_id(stream: Handle) -> Result<u64, Error> {
    match stream {
        0 | LEGACY_STREAM => Ok(LEGACY_STREAM),
        PER_THREAD_STREAM => Ok(THREAD_STREAM.with(|id| *id)),
        _ => STREAMS.get(stream).map(|_| stream),
    }
}

/// The graph that `stream` is being captured into, and whether that capture is invalidated.
fn capture_of(stream: Handle) -> Result<Option<(Handle, bool)>, Error> {
    let id = stream_id(stream)?;
    Ok(captures().iter().find(|(_, it)| it.streams.contains(&id)).map(|(&graph, it)| (graph, it.is_invalidated)))
}

/// The graph that work on `stream` goes into, if it is not to run now.
pub(super) fn capturing_graph(stream: Handle) -> Result<Option<Handle>, Error> {
    match capture_of(stream)? {
        Some((_, true)) => Err(Error::STREAM_CAPTURE_INVALIDATED),
        capture => Ok(capture.map(|(graph, _)| graph)),
    }
}

/// Runs `work` now, or adds it to the graph that is being captured.
pub(super) fn submit(stream: Handle, work: impl Fn() -> Status + Send + Sync + 'static) -> Status {
    match capturing_graph(stream)? {
        Some(graph) => GRAPHS.with(graph, |graph| graph.nodes.push(Arc::new(work))),
        None => work(),
    }
}

/// Invalidates the captures that forbid a call, and fails with `error` if there are any.
fn forbid(error: Error, forbids: impl Fn(Handle, &Capture) -> bool) -> Status {
    let mut status = Ok(());
    for (_, capture) in captures().iter_mut().filter(|(graph, capture)| forbids(**graph, capture)) {
        (capture.is_invalidated, status) = (true, Err(error));
    }
    status
}

/// For calls that wait for the whole context. A real driver minds every thread's captures, but then tests that run in
/// parallel would break each other's.
pub(super) fn forbid_own_captures() -> Status {
    forbid(Error::STREAM_CAPTURE_UNSUPPORTED, |_, capture| capture.thread == thread::current().id())
}

/// For calls such as `cuMemAlloc`, which the capture modes allow or forbid.
pub(super) fn forbid_strict_captures() -> Status {
    let mode = THREAD_MODE.get();
    forbid(Error::STREAM_CAPTURE_UNSUPPORTED, |_, capture| match capture.thread == thread::current().id() {
        true => mode != RELAXED_MODE && capture.mode != RELAXED_MODE,
        false => mode == GLOBAL_MODE && capture.mode == GLOBAL_MODE,
    })
}

pub extern "C" fn cuStreamCreate(stream: Out<Handle>, _flags: u32) -> Status {
    stream.set(STREAMS.add(None))
}

pub extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _priority: i32) -> Status {
    cuStreamCreate(stream, flags)
}

pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    STREAMS.remove(stream)?;
    let abandoned = captures().extract_if(.., |_, capture| capture.streams[0] == stream).next();
    abandoned.map_or(Ok(()), |(graph, _)| graph::cuGraphDestroy(graph))
}

pub extern "C" fn cuStreamGetId(stream: Handle, id: Out<u64>) -> Status {
    // A real driver treats this question as it does a wait.
    cuStreamSynchronize(stream)?;
    id.set(stream_id(stream)?)
}

pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    let id = stream_id(stream)?;
    forbid(Error::STREAM_CAPTURE_UNSUPPORTED, |_, capture| capture.streams.contains(&id))
}

pub extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    cuStreamSynchronize(stream)
}

pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) -> Status {
    let (id, event, own) = (stream_id(stream)?, EVENTS.get(event)?, capturing_graph(stream)?);
    match (event.graph, own) {
        (Some(graph), None) => captures().get_mut(&graph).map(|it| it.streams.push(id)).ok_or(Error::INVALID_VALUE),
        (graph, Some(own)) if graph != Some(own) && event.recorded_at.is_some() => {
            forbid(Error::STREAM_CAPTURE_ISOLATION, |graph, _| graph == own)
        }
        _ => Ok(()),
    }
}

pub extern "C" fn cuLaunchHostFunc(stream: Handle, function: extern "C" fn(*mut c_void), data: usize) -> Status {
    submit(stream, move || {
        function(data as *mut c_void);
        Ok(())
    })
}

pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    let graph = EXECUTABLES.get(executable)?;
    if capturing_graph(stream)?.is_some() {
        return Err(Error::STREAM_CAPTURE_UNSUPPORTED);
    }
    graph.nodes.iter().try_for_each(|node| node())
}

pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Status {
    let id = stream_id(stream)?;
    if id == LEGACY_STREAM {
        return Err(Error::STREAM_CAPTURE_UNSUPPORTED);
    } else if capture_of(stream)?.is_some() {
        return Err(Error::ILLEGAL_STATE);
    }
    let graph = GRAPHS.add(Graph::default());
    captures()
        .insert(graph, Capture { streams: vec![id], thread: thread::current().id(), mode, is_invalidated: false });
    Ok(())
}

pub extern "C" fn cuStreamEndCapture(stream: Handle, result: Out<Handle>) -> Status {
    let id = stream_id(stream)?;
    let (graph, capture) = captures().extract_if(.., |_, it| it.streams[0] == id).next().ok_or(Error::ILLEGAL_STATE)?;
    let error = if capture.mode != RELAXED_MODE && capture.thread != thread::current().id() {
        Error::STREAM_CAPTURE_WRONG_THREAD
    } else if capture.is_invalidated {
        Error::STREAM_CAPTURE_INVALIDATED
    } else {
        return result.set(graph);
    };
    result.set_if_wanted(0);
    graph::cuGraphDestroy(graph).and(Err(error))
}

pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) -> Status {
    require(*mode <= RELAXED_MODE).map(|()| *mode = THREAD_MODE.replace(*mode))
}

pub extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    status.set(capture_of(stream)?.map_or(0, |(_, is_invalidated)| 1 + u32::from(is_invalidated)))
}

/// A graph is a plain list here, so no dependencies are reported.
pub extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    dependencies: Out<usize>,
    dependency_count: Out<usize>,
) -> Status {
    if let Some((handle, _)) = capture_of(stream)? {
        id.set_if_wanted(handle);
        graph.set_if_wanted(handle);
        dependencies.set_if_wanted(0);
        dependency_count.set_if_wanted(0);
    }
    cuStreamIsCapturing(stream, status)
}

pub extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    dependencies: Out<usize>,
    edges: Out<usize>,
    dependency_count: Out<usize>,
) -> Status {
    edges.set_if_wanted(0);
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, dependency_count)
}

pub extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    event.set(EVENTS.add(Event { has_timing: flags & EVENT_DISABLE_TIMING == 0, ..Event::default() }))
}

pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    EVENTS.remove(event).map(drop)
}

pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    let graph = capturing_graph(stream)?;
    EVENTS.with(event, |event| (event.recorded_at, event.graph) = (Some(Instant::now()), graph))
}

pub extern "C" fn cuEventQuery(event: Handle) -> Status {
    match EVENTS.get(event)?.graph {
        Some(own) => forbid(Error::CAPTURED_EVENT, |graph, _| graph == own).and(Err(Error::CAPTURED_EVENT)),
        None => forbid_strict_captures(),
    }
}

pub extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    cuEventQuery(event)
}

/// The time is the interpreter's, and says nothing about a GPU.
pub extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    let time = |event| {
        let event = EVENTS.get(event)?;
        event.recorded_at.filter(|_| event.has_timing && event.graph.is_none()).ok_or(Error::INVALID_HANDLE)
    };
    milliseconds.set(time(end)?.duration_since(time(start)?).as_secs_f32() * 1e3)
}

pub extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    cuEventElapsedTime_v2(milliseconds, start, end)
}
