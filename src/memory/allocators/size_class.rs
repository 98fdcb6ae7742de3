//! Size classes, which let requests of similar sizes reuse each other's blocks.

use crate::memory::block::ALIGNMENT;

/// Bounds the waste of rounding to a sixteenth.
const CLASSES_PER_DOUBLING: usize = 16;
/// The card's page. Weights and caches are large and allocated once, so coarser classes would only waste memory.
const LARGEST_STEP: usize = 2 << 20;

/// The smallest class that holds `bytes`, unless that overflows.
pub fn size_class(bytes: usize) -> Option<usize> {
    let step = (1 << bytes.max(1).ilog2()) / CLASSES_PER_DOUBLING;
    let below_step = step.clamp(ALIGNMENT, LARGEST_STEP) - 1;
    Some(bytes.checked_add(below_step)? & !below_step)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn classes_are_aligned_tight_and_stable() {
        let mut rng = StdRng::seed_from_u64(2);
        for _ in 0..20_000 {
            let scale = rng.random_range(0..44);
            let bytes = rng.random_range(1..=1usize << scale);
            let class = size_class(bytes).unwrap();
            assert!(class >= bytes && class.is_multiple_of(ALIGNMENT));
            assert!(class - bytes < (bytes / 16).clamp(ALIGNMENT, LARGEST_STEP));
            assert_eq!(size_class(class), Some(class));
        }
        assert_eq!(size_class(usize::MAX), None);
    }
}
