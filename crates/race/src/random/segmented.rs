//! Random cases of the algorithms that take any shape.

use anyhow::Result;
use rand::prelude::*;
use warpkit::cudarc::driver::CudaView;
use warpkit::{Buffer, Element, Float, Gpu, Holds, Op, Order, Rank, Routing, Sampling, Shaped, TopK, rows};

use super::draw::{Draw, log_uniform};
use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

/// Bounds the results of a k that is longer than most segments.
const MOST_RESULTS: usize = 1 << 25;

/// Values and indices, as many of each as the case asked for.
type Results<T> = (Buffer<T>, Buffer<u32>);
type Work<'a, T> = &'a mut dyn FnMut(&Gpu, Shaped<&CudaView<T>>, &mut Results<T>) -> warpkit::Result<()>;

#[derive(Default)]
struct Rivals {
    /// CUB's export and its parameter, if it has this algorithm for this type and shape.
    cub: Option<(String, usize)>,
    /// The order of an argsort that gives the answer too.
    argsort: Option<Order>,
}

/// Times `work`, which writes `lengths` of values and indices. Rows are also timed as segments from offsets.
fn time<T: Element>(
    race: &Race,
    name: String,
    draw: &Draw,
    lengths: [usize; 2],
    rivals: Rivals,
    work: Work<T>,
) -> Result<()> {
    let offsets_bytes = if draw.is_rows() { 0 } else { 4 * draw.count() };
    let traffic = (draw.len() * size_of::<T>() + offsets_bytes, lengths[0] * size_of::<T>() + lengths[1] * 4);
    race.case(name, Target::None, traffic, |case| {
        let input = draw.upload::<T>(case)?;
        let (view, mut results) = (input.view(), (case.gpu.uninit(lengths[0])?, case.gpu.uninit(lengths[1])?));
        case.ours(|gpu, _| work(gpu, input.cut(&view, false), &mut results))?;
        if draw.is_rows() {
            case.other_way("segments", |gpu| work(gpu, input.cut(&view, true), &mut results))?;
        }
        let mut room = (case.gpu.uninit::<T>(draw.len().max(lengths[0]))?, case.gpu.uninit::<u32>(draw.len())?);
        if let Some(order) = &rivals.argsort {
            let mut keys = case.gpu.uninit::<T>(draw.len())?;
            case.other_way("argsort", |gpu| {
                gpu.argsort_into(input.cut(&view, false), order.clone(), &mut keys, &mut room.1)
            })?;
        }
        let Some((function, parameter)) = &rivals.cub else { return Ok(()) };
        let third = if function.contains("segmented") { address(&input.offsets) } else { address(&room.1) };
        let problem = Problem::new(&[address(&view), address(&room.0), third], draw.count(), draw.length());
        case.peer("CUB", function, |_| problem.parameter(*parameter))
    })
}

pub fn general_case<T: Element + Holds<T>>(race: &Race, rng: &mut StdRng) -> Result<()> {
    let (draw, item) = (Draw::new::<T>(rng), name_of::<T>());
    let (len, count, is_whole) = (draw.len(), draw.count(), draw.count() == 1);
    let k =
        log_uniform(rng, 1..(draw.length() * if draw.is_rows() { 1 } else { 4 }).min(MOST_RESULTS / count).max(1) + 1);
    let cub =
        |has: bool, function: String, parameter| Rivals { cub: has.then_some((function, parameter)), argsort: None };
    let run = |algorithm: &str, lengths, rivals, work: Work<T>| {
        time(race, format!("{algorithm}/{draw}"), &draw, lengths, rivals, work)
    };
    let select = |algorithm: &str, values, rivals, work: Work<T>| {
        time(
            race,
            format!("{algorithm}/{draw}/k{k}"),
            &draw,
            [values, count * k],
            Rivals { argsort: Some(Order::DESCENDING), ..rivals },
            work,
        )
    };

    match rng.random_range(0..10) {
        0 => {
            let kind = if is_whole {
                ""
            } else if draw.is_rows() {
                "row_"
            } else {
                "segmented_"
            };
            let rivals = cub(item == "f32", format!("reduce_scan::{kind}sum_f32"), 0);
            run("sum", [count, 0], rivals, &mut |gpu, input, to| gpu.reduce_into(input, Op::Sum, &mut to.0))
        }
        1 => {
            let rivals = cub(
                item == "f32" && draw.is_rows(),
                format!("reduce_scan::{}argmax_f32", if is_whole { "" } else { "row_" }),
                0,
            );
            run("argmax", [0, count], rivals, &mut |gpu, input, to| gpu.argmax_into(input, &mut to.1))
        }
        2 => {
            let has = item == "f32" || is_whole && ["u32", "u64"].contains(&item);
            let rivals = cub(has, format!("reduce_scan::{}scan_{item}", if is_whole { "" } else { "segmented_" }), 0);
            run("scan", [len, 0], rivals, &mut |gpu, input, to| gpu.scan_into(input, Op::Sum, &mut to.0))
        }
        3 => {
            let rivals = cub(
                is_whole && ["u32", "u64", "f32", "f64"].contains(&item),
                format!("sort::keys_{item}"),
                8 * size_of::<T>(),
            );
            let rivals = Rivals { argsort: Some(Order::ASCENDING), ..rivals };
            run("sort", [len, 0], rivals, &mut |gpu, input, to| gpu.sort_into(input, Order::ASCENDING, &mut to.0))
        }
        4 => run("argsort", [len, len], Rivals::default(), &mut |gpu, input, to| {
            gpu.argsort_into(input, Order::ASCENDING, &mut to.0, &mut to.1)
        }),
        5 => run(
            "median",
            [count, count],
            Rivals { argsort: Some(Order::DESCENDING), cub: None },
            &mut |gpu, input, to| gpu.kth_value_into(input, &[Rank::MEDIAN], &mut to.0, &mut to.1),
        ),
        6 => select("top_k_indices", 0, Rivals::default(), &mut |gpu, input, to| {
            gpu.top_k_indices_into(input, k, &mut to.1)
        }),
        7 => {
            let rivals =
                cub(is_whole && k <= len && ["f32", "bf16"].contains(&item), format!("top_k::cub_whole_{item}"), k);
            select("top_k_unsorted", count * k, rivals, &mut |gpu, input, to| {
                gpu.top_k_into(input, TopK::largest(k).unsorted(), &mut to.0, &mut to.1)
            })
        }
        _ => select("top_k", count * k, Rivals::default(), &mut |gpu, input, to| {
            gpu.top_k_into(input, k, &mut to.0, &mut to.1)
        }),
    }
}

pub fn float_case<T: Float + Holds<T>>(race: &Race, rng: &mut StdRng) -> Result<()> {
    let draw = Draw::new::<T>(rng);
    let run = |name, lengths, work: Work<T>| time(race, name, &draw, lengths, Rivals::default(), work);
    // No server samples for more requests at once.
    if draw.count() > 4096 || rng.random() {
        return run(format!("softmax/{draw}"), [draw.len(), 0], &mut |gpu, input, to| {
            gpu.softmax_into(input, &mut to.0)
        });
    }
    let (k, p) = (if rng.random() { log_uniform(rng, 1..1000) } else { 0 }, if rng.random() { 0.9 } else { 1.0 });
    let mut slots = race.gpu.slots(&vec![Sampling::new(1).top_k(k).top_p(p); draw.count()])?;
    run(format!("sample/{draw}/k{k}/p{p}"), [0, draw.count()], &mut |gpu, input, to| {
        gpu.sample_into(input, &mut slots, &mut to.1)
    })
}

pub fn route(race: &Race, tokens: usize, experts: usize, routing: Routing) -> Result<()> {
    let (name, routes) = (format!("route/{tokens}x{experts}/k{}", routing.k), tokens * routing.k);
    race.case(name, Target::None, (4 * tokens * experts, 8 * routes), |case| {
        let logits = case.input::<f32>(Values::Normal, tokens, experts)?;
        let (mut weights, mut picked) = (case.gpu.uninit::<f32>(routes)?, case.gpu.uninit::<u32>(routes)?);
        case.ours(|gpu, _| gpu.route_into(rows(&logits.view(0), experts), routing, &mut weights, &mut picked))?;
        case.other_way("top_k", |gpu| {
            gpu.top_k_into(rows(&logits.view(0), experts), routing.k, &mut weights, &mut picked)
        })
    })
}
