//! Users keep their tuning files, so whatever a release has accepted must still open.

use warpkit::Tuning;

const THREADS: &[u32] = &[128, 256, 512, 1024];
const POWERS: &[u32] = &[1, 2, 4, 8, 16];
const PREFETCH_MIB: &[u32] = &[0, 1, 2, 4, 6, 8, 12, 16];

/// Algorithms, knobs and values. This list only grows: the loader must accept, and ignore, what the kernels retire.
const RELEASED: &[(&str, &str, &[u32])] = &[
    ("columns", "prefetch_mib", PREFETCH_MIB),
    ("columns", "threads", &[64, 128, 192, 256, 320, 416, 512]),
    ("histogram", "threads", &[256, 512, 1024]),
    ("histogram", "vectors", POWERS),
    ("reduce", "threads", THREADS),
    ("reduce", "vectors", POWERS),
    ("reduce", "waves", POWERS),
    ("running_sum", "prefetch_mib", PREFETCH_MIB),
    ("running_sum", "slots", &[3, 5, 13, 27]),
    ("running_sum", "threads", &[64, 128, 192, 256, 320, 384, 448, 512]),
    ("sample", "cluster", POWERS),
    ("sample", "parts", &[1, 2, 4, 8, 16, 32, 64, 256]),
    ("sample", "threads", &[256, 512, 1024]),
    ("scan", "prefetch_mib", PREFETCH_MIB),
    ("scan", "slots", &[1, 3, 5, 7, 9, 11, 13, 15, 19, 23, 31]),
    ("scan", "threads", &[64, 128, 256]),
    ("segments", "threads", &[64, 128, 256]),
    ("segments", "vectors", POWERS),
    ("segments", "waves", &[1, 2, 4]),
    ("softmax", "cluster", &[0, 1, 2, 4, 8, 16]),
    ("softmax", "threads", THREADS),
    ("sort", "chunks_per_block", &[1, 2, 4, 8]),
    ("sort", "items", &[4, 8, 16, 24, 32]),
    ("sort", "tiles_per_move", &[1, 2, 4]),
    ("top_k", "cluster", POWERS),
    ("top_k", "parts", &[1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256]),
    ("top_k", "threads", THREADS),
    ("transform", "threads", THREADS),
    ("transform", "waves", &[1, 4, 16, 1024]),
];

#[test]
fn every_released_key_knob_and_value_still_opens() {
    let head = "version = 1\ntarget = 90\nmeasured = true\ncard = 'NVIDIA H200'\ndate = '2026-12-25'";
    let sizes = "width = 4\nrows = [3, 4]\nlength = [75969, 151936]\ngain = 1.08";
    for (algorithm, knob, values) in RELEASED {
        for value in *values {
            let text = format!("{head}\n[[policy]]\nalgorithm = '{algorithm}'\n{sizes}\n{knob} = {value}");
            text.parse::<Tuning>().unwrap_or_else(|error| panic!("{algorithm} with {knob} = {value}: {error}"));
        }
    }
}
