//! Orders an object detector's boxes by a comparator of your own: by class, and within a class by falling score.

use bytemuck::{Pod, Zeroable};
use rand::prelude::*;
use warpkit::{Comparator, Gpu, Result};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Detection {
    label: u32,
    score: f32,
    id: u32,
}

const SOURCE: &str = "
    struct Detection { u32 label; f32 score; u32 id; };

    bool before(const Detection& a, const Detection& b) {
      return a.label == b.label ? a.score > b.score : a.label < b.label;
    }";

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    // SAFETY: the function only reads its arguments.
    let before = unsafe { Comparator::new("Detection", "before", SOURCE) };

    let mut rng = StdRng::seed_from_u64(1);
    let detection = |id| Detection { label: rng.random_range(0..80), score: rng.random(), id };
    let mut detections = Vec::from_iter((0..10_000).map(detection));
    let mut on_device = gpu.upload(&detections)?;
    gpu.sort_by(&mut on_device, &before)?;
    let sorted = gpu.download(&on_device)?;

    detections.sort_by(|a, b| a.label.cmp(&b.label).then(b.score.total_cmp(&a.score)));
    assert!(sorted == detections);
    println!("{} detections are in the CPU's order, from {:?}", sorted.len(), sorted[0]);
    Ok(())
}
