//! The card that the simulator poses as.

use std::env;
use std::str::FromStr;
use std::sync::OnceLock;

pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
/// The shared memory that a block may use without opting in to more.
pub const DEFAULT_SHARED_PER_BLOCK: u32 = 48 << 10;

/// Target, threads per SM, blocks per SM, shared KiB per SM, largest cluster, L2 MiB and memory GiB.
const MODELS: [[u32; 7]; 7] = [
    [75, 1024, 16, 64, 1, 4, 16],       // T4
    [80, 2048, 32, 164, 1, 40, 40],     // A100
    [86, 1536, 16, 100, 1, 6, 24],      // RTX 3090
    [89, 1536, 24, 100, 1, 72, 24],     // RTX 4090
    [90, 2048, 32, 228, 16, 50, 80],    // H100
    [100, 2048, 32, 228, 16, 126, 180], // B200
    [120, 1536, 24, 100, 8, 96, 32],    // RTX 5090
];

pub struct Card {
    pub arch: u32,
    /// The major version of the CUDA that its driver is for.
    pub cuda: i32,
    pub multiprocessors: u32,
    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    pub shared_per_sm: u32,
    /// The shared memory that the system takes from each block.
    pub reserved_shared: u32,
    pub largest_cluster: u32,
    pub l2_bytes: u32,
    pub memory_bytes: u64,
    pub seed: u64,
}

impl Card {
    pub fn max_shared_per_block(&self) -> u32 {
        self.shared_per_sm - self.reserved_shared
    }

    /// How many such blocks fit on one SM. Registers never limit it, since PTX does not say how many a kernel takes.
    pub fn occupancy(&self, threads: u32, shared_bytes: u64) -> u32 {
        let by_threads = self.threads_per_sm / threads.clamp(1, 1 << 16).next_multiple_of(32);
        let shared_bytes = shared_bytes.saturating_add(self.reserved_shared.into()).max(1);
        self.blocks_per_sm.min(by_threads).min((u64::from(self.shared_per_sm) / shared_bytes) as u32)
    }
}

static CARD: OnceLock<Card> = OnceLock::new();

/// The card that was chosen, or else the one that the environment names.
pub fn card() -> &'static Card {
    CARD.get().unwrap_or_else(|| choose(setting("WARPKIT_SIM_ARCH", 90)))
}

/// Chooses the card, unless that has been done, and returns the one that stands.
pub fn choose(arch: u32) -> &'static Card {
    CARD.get_or_init(|| {
        let Some([_, threads_per_sm, blocks_per_sm, shared_kib, largest_cluster, l2_mib, memory_gib]) =
            MODELS.into_iter().find(|model| model[0] == arch)
        else {
            panic!("cannot pose as sm_{arch}: the targets are {:?}", MODELS.map(|model| model[0]));
        };
        let multiprocessors = setting("WARPKIT_SIM_SMS", 4);
        assert!((1..=1024).contains(&multiprocessors), "WARPKIT_SIM_SMS must be from 1 to 1024");
        let cuda = setting("WARPKIT_SIM_CUDA", 13);
        assert!(matches!(cuda, 12 | 13), "WARPKIT_SIM_CUDA must be 12 or 13");
        Card {
            arch,
            cuda,
            multiprocessors,
            threads_per_sm,
            blocks_per_sm,
            shared_per_sm: shared_kib << 10,
            reserved_shared: if arch >= 80 { 1024 } else { 0 },
            largest_cluster,
            l2_bytes: l2_mib << 20,
            memory_bytes: u64::from(memory_gib) << 30,
            seed: setting("WARPKIT_SIM_SEED", 0),
        }
    })
}

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let Ok(text) = env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, but must be a whole number"))
}
