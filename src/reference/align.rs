use crate::moe::{Aligned, Alignment};
use crate::{Index, Result};

/// The routes in the order of their experts, each expert's padded to whole blocks. `ids` has each route's expert, after
/// any map.
///
/// ```
/// let aligned = warpkit::reference::align(&[1, 0, 1], 2, 2)?;
/// assert_eq!((aligned.routes, aligned.places), (vec![1, 3, 0, 2], vec![2, 0, 3]));
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn align(ids: &[usize], experts: usize, block_size: usize) -> Result<Aligned<Vec<u32>>> {
    let (capacity, padding) = (Alignment::new(experts, block_size).capacity(ids.len())?, ids.len() as u32);
    let (mut routes, mut block_experts, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    let mut places = vec![u32::NONE; ids.len()];
    for expert in 0..experts {
        for route in (0..ids.len()).filter(|&route| ids[route] == expert) {
            places[route] = routes.len() as u32;
            routes.push(route as u32);
        }
        routes.resize(routes.len().next_multiple_of(block_size), padding);
        block_experts.resize(routes.len() / block_size, expert as u32);
        offsets.push(routes.len() as u32);
    }
    let total = vec![routes.len() as u32];
    routes.resize(capacity, padding);
    block_experts.resize(capacity / block_size, u32::NONE);
    Ok(Aligned::new(routes, block_experts, offsets, total, places))
}
