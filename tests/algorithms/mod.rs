//! Each algorithm against its CPU reference.

mod axis;
mod compact;
mod elementwise;
mod expand;
mod histogram;
mod jit;
mod kth_value;
mod merge;
mod moe;
mod ragged_rows;
mod ranks;
mod reduce;
mod sampling;
mod scan;
mod scatter_reduce;
mod search;
mod shapes;
mod softmax;
mod sort;
mod sort_columns;
mod sort_records;
mod top_k;
mod top_k_paged;
mod top_k_shards;
