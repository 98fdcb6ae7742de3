//! Softmax, log-softmax and log-sum-exp, by online softmax.

mod api;
mod axis;
mod launch;
mod rows;
