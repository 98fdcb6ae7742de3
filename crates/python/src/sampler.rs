//! The sampler's slots, and the calls that use them.

use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUstreamCaptureStatus;
use pyo3::prelude::*;
use warpkit::sampling::{Batch, Drafts, DrawOrder, History, Sampling};
use warpkit::{Gpu, RawSlice};

use crate::array::optional;
use crate::call::{Call, Object};
use crate::context::RestoreContext;
use crate::dtype::dispatch;
use crate::error::{Error, Result};
use crate::queue::Queue;

/// The fields of [`Sampling`] and [`History`], from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    seed: u64,
    is_by_index: bool,
    position: u64,
    temperature: f32,
    top_k: usize,
    top_p: f32,
    min_p: f32,
    repetition_penalty: f32,
    frequency_penalty: f32,
    presence_penalty: f32,
    prompt: Vec<u32>,
    output: Vec<u32>,
    logit_bias: Vec<(u32, f32)>,
    stop_tokens: Vec<u32>,
    min_tokens: usize,
}

/// The map from rows to slots, and the mask.
type BatchArguments<'py> = (Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>);

#[pyclass(frozen, module = "warpkit._native")]
pub struct Slots {
    /// Locked only without the GIL. It is `None` only while being dropped.
    state: Mutex<Option<State>>,
    vocab_size: Option<usize>,
}

struct State {
    slots: warpkit::Slots,
    /// The stream that used the slots last, outside a capture.
    latest: &'static Gpu,
}

#[pymethods]
impl Slots {
    #[new]
    fn new(
        py: Python,
        queue: &Queue,
        count: usize,
        vocab_size: Option<usize>,
        capacity: Option<usize>,
    ) -> Result<Self> {
        let slots = queue.run(py, |gpu| {
            let requests = vec![Sampling::greedy(); count];
            Ok(match vocab_size.zip(capacity) {
                Some((vocabulary, capacity)) => gpu.slots_with_bounded_history(&requests, vocabulary, capacity)?,
                None => gpu.slots(&requests)?,
            })
        })?;
        Ok(Self { state: Mutex::new(Some(State { slots, latest: queue.gpu })), vocab_size })
    }

    fn set(&self, py: Python, queue: &Queue, slot: usize, request: Request) -> Result {
        let sampling = Sampling::new(request.seed)
            .order(if request.is_by_index { DrawOrder::Index } else { DrawOrder::Rank })
            .position(request.position)
            .temperature(request.temperature)
            .top_k(request.top_k)
            .top_p(request.top_p)
            .min_p(request.min_p)
            .repetition_penalty(request.repetition_penalty)
            .frequency_penalty(request.frequency_penalty)
            .presence_penalty(request.presence_penalty);
        let history = History::of_prompt(&request.prompt)
            .output(&request.output)
            .bias(&request.logit_bias)
            .stop(&request.stop_tokens)
            .min_tokens(request.min_tokens);
        queue.run(py, |gpu| self.with(queue, |slots| Ok(gpu.set_slots(slots, &[(slot, sampling, history)])?)))
    }

    fn fork(&self, py: Python, queue: &Queue, parent: usize, child: usize, seed: u64) -> Result {
        queue.run(py, |gpu| self.with(queue, |slots| Ok(gpu.fork_slot(slots, parent, child, seed)?)))
    }

    fn sample(&self, queue: &Bound<Queue>, logits: Object, batch: BatchArguments, out: Object) -> Result {
        let (mut call, queue) = (Call::new(queue), queue.get());
        let (logits, options) = (call.padded_input("logits", logits)?, BatchOptions::new(&mut call, batch)?);
        let tokens = &mut call.output(out)?.items_as::<i32, u32>()?;
        call.run(|gpu| {
            self.with(queue, |slots| {
                let batch = options.batch(slots, self.vocab_size);
                dispatch!(logits as T: Float => gpu.sample_into(logits.rows(&logits.items::<T>()?), batch, tokens))
            })
        })
    }

    /// `drafts` has their tokens, lengths and parents, and `out` the tokens, rows and counts.
    fn verify(
        &self,
        queue: &Bound<Queue>,
        logits: Object,
        batch: BatchArguments,
        drafts: (Bound<PyAny>, Option<Bound<PyAny>>, Option<Bound<PyAny>>),
        out: [Bound<PyAny>; 3],
    ) -> Result {
        let (mut call, queue) = (Call::new(queue), queue.get());
        let (logits, options) = (call.padded_input("logits", logits)?, BatchOptions::new(&mut call, batch)?);
        let lengths = optional::<i32, u32>(call.optional_input("lengths", drafts.1.as_ref())?)?;
        let parents = optional::<i32, i32>(call.optional_input("parents", drafts.2.as_ref())?)?;
        let drafts = call.input("drafts", &drafts.0)?;
        let [tokens, rows, counts] = out.each_ref().map(|array| call.output(array)?.items_as::<i32, u32>());
        let (tokens, rows, counts) = (&mut tokens?, &mut rows?, &mut counts?);
        call.run(|gpu| {
            let draft_tokens = drafts.items_as::<i32, u32>()?;
            let drafts = lengths.iter().fold(Drafts::new(&draft_tokens, drafts.layout.columns), Drafts::lengths);
            let drafts = parents.iter().fold(drafts, Drafts::parents);
            self.with(queue, |slots| {
                let batch = options.batch(slots, self.vocab_size);
                dispatch!(logits as T: Float => {
                    gpu.verify_into(logits.rows(&logits.items::<T>()?), batch, drafts, tokens, rows, counts)
                })
            })
        })
    }
}

impl Slots {
    /// Lends the slots to one thread at a time, and orders its stream after the last one that used them.
    fn with(&self, queue: &Queue, work: impl FnOnce(&mut warpkit::Slots) -> Result) -> Result {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { slots, latest } = state.as_mut().expect("the slots are not being dropped");
        let (before, now) = (latest.stream(), queue.gpu.stream());
        if before.context() != now.context() {
            let [expected, actual] = [before, now].map(|stream| stream.context().ordinal());
            return Err(Error::of_value(format!("the sampler is on cuda:{expected}, not on cuda:{actual}")));
        }
        // A capture cannot wait for work outside it. As with any array, the caller orders a graph's launches.
        let outside = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        if before != now && now.capture_status()? == outside && before.capture_status()? == outside {
            now.join(before)?;
            *latest = queue.gpu;
        }
        work(slots)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        let _restore = RestoreContext::new();
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner).take();
    }
}

struct BatchOptions {
    slot_of_row: Option<RawSlice<u32>>,
    mask: Option<RawSlice<i32>>,
}

impl BatchOptions {
    fn new(call: &mut Call, (slots, mask): BatchArguments) -> Result<Self> {
        Ok(Self {
            slot_of_row: optional::<i32, u32>(call.optional_input("slots", slots.as_ref())?)?,
            mask: optional::<i32, i32>(call.optional_input("mask", mask.as_ref())?)?,
        })
    }

    fn batch<'a>(&'a self, slots: &'a mut warpkit::Slots, vocab_size: Option<usize>) -> Batch<'a> {
        let batch = match &self.slot_of_row {
            Some(map) => slots.mapped(map),
            None => slots.in_order(),
        };
        vocab_size.into_iter().fold(self.mask.iter().fold(batch, Batch::mask), Batch::vocabulary)
    }
}
