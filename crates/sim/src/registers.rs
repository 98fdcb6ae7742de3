//! A warp's registers, laid out so that one instruction is one short vector loop.

/// 32 bits for each lane. A 64-bit register takes two rows, low half first.
///
/// The bits above a narrower value, or above bit 0 of a predicate, are unspecified.
pub type Row = [u32; 32];

/// One bit for each lane.
pub type Mask = u32;

/// The most operands that a decoded instruction has.
pub const MAX_OPERANDS: usize = 9;

const LANE_BITS: Row = {
    let mut bits = [0; 32];
    let mut lane = 0;
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % 32)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> Mask {
    (0..32).fold(0, |mask, lane| mask | u32::from(test(lane)).wrapping_neg() & LANE_BITS[lane])
}

/// Like `array::from_fn`, but sure to be inlined, and so vectorised.
#[inline(always)]
pub fn per_lane<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> [T; 32] {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// A register or a constant.
#[derive(Clone, Copy)]
pub struct Operand {
    pub row: u16,
    pub is_constant: bool,
    pub is_wide: bool,
}

impl Operand {
    /// The first constant of every program.
    pub const ZERO: Self = Self { row: 0, is_constant: true, is_wide: true };
}

pub struct Registers<'a> {
    rows: Vec<Row>,
    constants: &'a [Row],
}

impl<'a> Registers<'a> {
    pub fn new(rows: usize, constants: &'a [Row], garbage: u32) -> Self {
        Self { rows: vec![[garbage; 32]; rows], constants }
    }

    /// The low (0) or high (1) half of an operand.
    #[inline(always)]
    pub fn row(&self, operand: Operand, half: usize) -> &Row {
        let rows = if operand.is_constant { self.constants } else { &self.rows };
        &rows[operand.row as usize + half]
    }

    #[inline(always)]
    pub fn set_row(&mut self, operand: Operand, half: usize, mask: Mask, values: &Row) {
        let row = &mut self.rows[operand.row as usize + half];
        if mask == Mask::MAX {
            *row = *values;
        } else {
            for lane in 0..32 {
                let chosen = u32::from(mask & LANE_BITS[lane] != 0).wrapping_neg();
                row[lane] = values[lane] & chosen | row[lane] & !chosen;
            }
        }
    }

    /// Both halves of an operand. The high half of a narrow one is zero.
    #[inline(always)]
    pub fn halves(&self, operand: Operand) -> [&Row; 2] {
        [self.row(operand, 0), if operand.is_wide { self.row(operand, 1) } else { &[0; 32] }]
    }

    #[inline(always)]
    pub fn values(&self, operand: Operand) -> [u64; 32] {
        let [low, high] = self.halves(operand);
        per_lane(|lane| join(low[lane], high[lane]))
    }

    #[inline(always)]
    pub fn set_values(&mut self, operand: Operand, mask: Mask, values: &[u64; 32]) {
        self.set_row(operand, 0, mask, &per_lane(|lane| values[lane] as u32));
        if operand.is_wide {
            self.set_row(operand, 1, mask, &per_lane(|lane| (values[lane] >> 32) as u32));
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn ballot(&self, predicate: Operand) -> Mask {
        let row = self.row(predicate, 0);
        lanes_where(|lane| row[lane] & 1 != 0)
    }
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
