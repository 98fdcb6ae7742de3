//! Uneven segments, which several suites use.

/// Offsets that cut `len` items into segments whose lengths follow a power law: one in n is longer than 8n.
pub fn power_law_offsets(len: u32) -> Vec<u32> {
    let mut offsets = vec![0];
    let mut fraction = 0u32;
    while let Some(&end) = offsets.last().filter(|&&end| end < len) {
        fraction = fraction.wrapping_add(0x9e37_79b9);
        offsets.push(end + (8 * (u32::MAX / fraction.max(1 << 11))).min(len - end));
    }
    offsets
}
