//! Softmax, log-softmax and log-sum-exp, by online softmax.

mod api;
mod launch;
mod rows;
