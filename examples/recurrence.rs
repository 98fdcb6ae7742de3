//! The linear recurrence h[t] = decay[t] · h[t − 1] + input[t] of a state-space model, for all t at once.
//!
//! Each step is a function of h. Composing functions is associative, though not commutative, so it is a scan.

use bytemuck::{Pod, Zeroable};
use warpkit::{Gpu, Operator, Result, rows};

const CHANNELS: usize = 4;
const STEPS: usize = 5000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    decay: f32,
    input: f32,
}

const SOURCE: &str = "
    struct Step { f32 decay, input; };

    Step compose(Step first, Step second) {
      return {first.decay * second.decay, first.input * second.decay + second.input};
    }";

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    // SAFETY: the function only computes on its arguments.
    let compose = unsafe { Operator::new("Step", "compose", SOURCE) }.identity(Step { decay: 1.0, input: 0.0 });

    let step = |t: usize| Step { decay: 0.9 + 0.09 * (t as f32).cos(), input: (0.01 * t as f32).sin() };
    let steps = Vec::from_iter((0..CHANNELS * STEPS).map(step));
    let composed = gpu.download(&gpu.scan_with(rows(&gpu.upload(&steps)?, STEPS), &compose)?)?;

    for (steps, composed) in steps.chunks(STEPS).zip(composed.chunks(STEPS)) {
        let mut state = 0.0;
        for (step, so_far) in steps.iter().zip(composed) {
            state = step.decay * state + step.input;
            approx::assert_abs_diff_eq!(so_far.input, state, epsilon = 1e-4);
        }
        println!("the last state is {:.4}, and the CPU gives {state:.4}", composed[STEPS - 1].input);
    }
    Ok(())
}
