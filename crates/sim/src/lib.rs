//! Runs CUDA kernels without a GPU: a PTX interpreter behind the part of the driver API that cudarc calls.
//!
//! Call [`install`] or [`install_if_no_gpu`] before the first use of cudarc. The program under test needs no change.
//!
//! ```
//! warpkit_sim::install();
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let on_device = stream.clone_htod(&[1, 2, 3])?;
//! assert_eq!(stream.clone_dtoh(&on_device)?, [1, 2, 3]);
//! # Ok::<(), cudarc::driver::DriverError>(())
//! ```
//!
//! The simulator is stricter than hardware. A kernel that breaks a rule makes its launch fail; the [`Fault`] is printed
//! on stderr and kept for [`take_fault`]. Later launches are not affected.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `WARPKIT_SIM_ARCH` | The SM target to pose as: 75, 80, 86, 89, 90, 100 or 120 | 90 |
//! | `WARPKIT_SIM_SMS` | How many multiprocessors the card has | 4 |
//! | `WARPKIT_SIM_SEED` | Seeds the order of warps and blocks, and the garbage in fresh memory | 0 |

// PTX flows through these in order: `parse` splits the text, `decode` turns one kernel into a `program` whose arithmetic
// comes from `alu`, and `execute` runs it against `memory`. `driver` is the C API on top.
mod alu;
mod card;
mod decode;
mod driver;
mod execute;
mod fault;
mod install;
mod memory;
mod parse;
mod program;
mod registers;

pub use driver::is_launching;
pub use fault::{Fault, FaultKind, take_fault};
pub use install::{Backend, install, install_as, install_if_no_gpu};
