//! The dispatch of a mixture of experts.

use pyo3::prelude::*;
use warpkit::moe::{Aligned, Alignment, Router, Routing};

use crate::array::optional;
use crate::call::{Call, Object};
use crate::dtype::dispatch;
use crate::error::Result;
use crate::queue::Queue;

/// The fields of [`Routing`], from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RoutingOptions {
    k: usize,
    sigmoid: bool,
    groups: usize,
    kept_groups: usize,
    group_by_best_two: bool,
    renormalize: bool,
    scale: f32,
}

#[pyfunction]
pub fn moe_route(
    queue: &Bound<Queue>,
    logits: Object,
    options: RoutingOptions,
    bias: Option<Object>,
    live_tokens: Option<Object>,
    weights: Object,
    experts: Object,
) -> Result {
    let mut routing = Routing::softmax(options.k).groups(options.groups, options.kept_groups).scale(options.scale);
    routing.sigmoid = options.sigmoid;
    routing.group_by_best_two = options.group_by_best_two;
    routing.renormalized = options.renormalize;

    let mut call = Call::new(queue);
    let logits = call.padded_input("logits", logits)?;
    let (bias, live_tokens) = (call.optional_input("bias", bias)?, call.optional_input("live_tokens", live_tokens)?);
    let (weights, experts) = (call.output(weights)?, call.output(experts)?);
    call.run(|gpu| {
        let (bias, live_tokens) = (optional::<f32, f32>(bias)?, optional::<i32, u32>(live_tokens)?);
        let router = bias.iter().fold(Router::new(routing), Router::bias);
        let router = live_tokens.iter().fold(router, Router::live_tokens);
        let (weights, experts) = (&mut weights.items::<f32>()?, &mut experts.items_as::<i32, u32>()?);
        dispatch!(logits as T: Float => gpu.route_into(logits.rows(&logits.items::<T>()?), router, weights, experts))
    })
}

/// `out` has the fields of [`Aligned`], in their order.
#[pyfunction]
pub fn moe_align(
    queue: &Bound<Queue>,
    experts: Object,
    num_experts: usize,
    block_size: usize,
    expert_map: Option<Object>,
    out: [Bound<PyAny>; 5],
) -> Result {
    let mut call = Call::new(queue);
    let (experts, expert_map) = (call.input("experts", experts)?, call.optional_input("expert_map", expert_map)?);
    let [routes, blocks, offsets, total, places] =
        out.each_ref().map(|array| call.output(array)?.items_as::<i32, u32>());
    let mut aligned = Aligned::new(routes?, blocks?, offsets?, total?, places?);
    call.run(|gpu| {
        let expert_map = optional::<i32, i32>(expert_map)?;
        let alignment = expert_map.iter().fold(Alignment::new(num_experts, block_size), Alignment::expert_map);
        dispatch!(experts as I: Index => gpu.align_into(&experts.items::<I>()?, alignment, &mut aligned))
    })
}

#[pyfunction]
pub fn gather_rows(queue: &Bound<Queue>, input: Object, indices: Object, repeats: usize, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, indices, out) =
        (call.padded_input("input", input)?, call.input("indices", indices)?, call.output(out)?);
    call.run(|gpu| {
        dispatch!(input as T: Element => dispatch!(indices as I: Index => {
            let (items, indices) = (input.items::<T>()?, indices.items::<I>()?);
            gpu.gather_rows_into(input.rows(&items), &indices, repeats, &mut out.items::<T>()?)
        }))
    })
}

#[pyfunction]
pub fn combine_rows(queue: &Bound<Queue>, input: Object, indices: Object, weights: Object, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, indices) = (call.padded_input("input", input)?, call.input("indices", indices)?);
    let (weights, out) = (call.input("weights", weights)?, call.output(out)?);
    call.run(|gpu| {
        dispatch!(input as T: Float => dispatch!(indices as I: Index => {
            let (items, places, weights) = (input.items::<T>()?, indices.items::<I>()?, weights.items::<f32>()?);
            gpu.combine_rows_into(input.rows(&items), indices.rows(&places), &weights, &mut out.items::<T>()?)
        }))
    })
}
