//! Special registers such as `%tid.x`.

use crate::card::card;
use crate::program::{Position, Special, volume};

pub fn register(name: &str) -> Option<Special> {
    match name.split_once('.') {
        Some((name, axis)) => vector(name, ["x", "y", "z"].iter().position(|it| *it == axis)?),
        None => scalar(name),
    }
}

fn vector(name: &str, axis: usize) -> Option<Special> {
    let read: fn(&Position) -> [u32; 3] = match name {
        "%tid" => |at| at.thread_index(),
        "%ntid" => |at| at.shape.block,
        "%ctaid" => |at| at.block_index(),
        "%nctaid" => |at| at.shape.grid,
        "%clusterid" => |at| at.cluster_index(),
        "%nclusterid" => |at| at.shape.clusters(),
        "%cluster_ctaid" => |at| at.index_in_cluster(),
        "%cluster_nctaid" => |at| at.shape.cluster,
        _ => return None,
    };
    Some(Box::new(move |at| read(at)[axis]))
}

fn scalar(name: &str) -> Option<Special> {
    let read: fn(&Position) -> u32 = match name {
        "%laneid" => |at| at.thread % 32,
        "%warpid" => |at| at.thread / 32,
        "%lanemask_eq" => |at| 1 << (at.thread % 32),
        "%lanemask_lt" => |at| !(u32::MAX << (at.thread % 32)),
        "%lanemask_le" => |at| !(!1 << (at.thread % 32)),
        "%lanemask_gt" => |at| !1 << (at.thread % 32),
        "%lanemask_ge" => |at| u32::MAX << (at.thread % 32),
        "%cluster_ctarank" => |at| at.rank,
        "%cluster_nctarank" => |at| volume(at.shape.cluster) as u32,
        "%dynamic_smem_size" => |at| at.shape.dynamic_shared_bytes,
        "%smid" => |at| ((at.cluster + u64::from(at.rank)) % u64::from(card().multiprocessors)) as u32,
        "%nsmid" => |_| card().multiprocessors,
        _ => return None,
    };
    Some(Box::new(read))
}
