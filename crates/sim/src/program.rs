//! A decoded kernel: what `decode` makes and `execute` runs.

use crate::alu::{Alu, Combine};
use crate::parse::Space;
use crate::registers::{MAX_OPERANDS, Operand, Row};

/// The shared-memory address of a block's first byte. It is not zero, so that a null pointer misses.
pub const SHARED_BASE: u32 = 1024;
/// From this bit up, a shared address holds its block's rank in the cluster plus one, or zero for "my own block".
pub const RANK_SHIFT: u32 = 24;
/// A generic address holds, from this bit up, the number of its [`Space`]. Larger values are global memory.
pub const WINDOW_SHIFT: u32 = 40;

impl Space {
    /// The space that a generic address points into.
    #[inline(always)]
    pub fn of_generic(address: u64) -> Self {
        match address >> WINDOW_SHIFT {
            1 => Self::Shared,
            2 => Self::Local,
            3 => Self::Parameter,
            _ => Self::Global,
        }
    }
}

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub code: Vec<Instruction>,
    /// The PTX of each instruction, for messages.
    pub source: Vec<String>,
    /// The instruction that each label stands before.
    pub labels: Vec<usize>,
    pub constants: Vec<Row>,
    pub register_rows: usize,
    /// The registers that are filled in when a warp starts.
    pub specials: Vec<(Operand, Special)>,
    /// Where each argument goes in parameter memory.
    pub parameters: Vec<std::ops::Range<usize>>,
    pub local_bytes: usize,
    /// Dynamic shared memory starts here.
    pub static_shared_bytes: u32,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
}

pub struct Instruction {
    pub op: Op,
    /// A predicate, and whether it is negated.
    pub guard: Option<(Operand, bool)>,
    /// The outputs, then the inputs, then zeros.
    pub operands: [Operand; MAX_OPERANDS],
    pub outputs: u8,
}

pub enum Op {
    Compute(Alu),
    /// Operands: the elements, then the address.
    Load(Access),
    /// Operands: the address, then the elements.
    Store(Access),
    /// Operands: the old value, the address, and up to two arguments.
    Atomic(Access, Combine),
    /// Operands: the shared address, the global address, and how many bytes to read.
    CopyAsync(Access),
    CommitCopies,
    /// Completes all but this many of the latest groups of copies.
    WaitCopies(u32),
    /// Operands: a global address and a size, both multiples of this alignment.
    Prefetch(u64),
    Fence,
    Sleep,
    Branch(usize),
    /// Operand: an index into these labels.
    BranchTable(Box<[usize]>),
    Exit,
    Trap,
    ActiveMask,
    /// Operands: a value and a predicate to write, the member mask, then the inputs.
    Collective(Collective),
    /// Operands: the result, the barrier's number, its thread count or zero for all, and a predicate.
    Barrier(Barrier),
    ClusterArrive,
    ClusterWait,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub element_bytes: u8,
    pub elements: u8,
    pub is_signed: bool,
    /// Volatile or atomic: it may poll, and does not race with its like.
    pub is_strong: bool,
    pub acquires: bool,
    pub offset: i64,
}

pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    All,
    Any,
    Uniform,
    MatchAny,
    MatchAll,
    Reduce(Combine),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Barrier {
    Arrive,
    Sync,
    Count,
    All,
    Any,
}

/// Reads a special register.
pub type Special = Box<dyn Fn(&Position) -> u32 + Send + Sync>;

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    /// In blocks.
    pub grid: [u32; 3],
    pub cluster: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl Shape {
    pub fn clusters(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis] / self.cluster[axis])
    }
}

/// A thread's place in its launch.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub shape: &'a Shape,
    pub cluster: u64,
    pub rank: u32,
    pub thread: u32,
}

impl Position<'_> {
    pub fn thread_index(&self) -> [u32; 3] {
        coordinates(self.thread.into(), self.shape.block)
    }

    pub fn cluster_index(&self) -> [u32; 3] {
        coordinates(self.cluster, self.shape.clusters())
    }

    pub fn index_in_cluster(&self) -> [u32; 3] {
        coordinates(self.rank.into(), self.shape.cluster)
    }

    pub fn block_index(&self) -> [u32; 3] {
        let (cluster, inside) = (self.cluster_index(), self.index_in_cluster());
        std::array::from_fn(|axis| cluster[axis] * self.shape.cluster[axis] + inside[axis])
    }
}

impl std::fmt::Display for Position<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "block {:?}, thread {:?}", self.block_index(), self.thread_index())
    }
}

pub fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |product, side| product.saturating_mul(side.into()))
}

fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extent.map(u64::from);
    if index < width {
        return [index as u32, 0, 0];
    }
    [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32)
}
