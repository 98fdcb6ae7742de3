//! Turns a function of one lane into an operation on a whole warp.
//!
//! An opcode becomes a closure over a whole warp. Common ones are typed and vectorised ([`map1`], [`map2`], [`map3`]);
//! the rest work on raw bits, a lane at a time ([`each`]).

use std::array;

use crate::parse::Type;
use crate::registers::{MAX_OPERANDS, Mask, Operand, Registers, join, lanes};

/// Writes the first operand from the others, in the lanes of a mask.
pub type Alu = Box<dyn Fn(&mut Registers, &[Operand; MAX_OPERANDS], Mask) + Send + Sync>;

/// Folds up to two arguments into an old value, for atomics and warp reductions.
pub type Combine = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub fn copy(bits: u32) -> Alu {
    if bits == 64 { map1(|a: u64| a) } else { map1(|a: u32| a) }
}

/// A value that one lane of a register can hold.
pub trait Scalar: Copy + 'static {
    const BYTES: usize = size_of::<Self>();
    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;
}

macro_rules! scalar {
    ($($ty:ty),+: |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr) => {$(
        impl Scalar for $ty {
            #[inline(always)]
            fn from_register($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_register(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )+};
}

scalar!(u8, i8, u16, i16, u32, i32, i64: |bits| bits as Self, |value| value as u64);
scalar!(u64: |bits| bits, |value| value);
scalar!(bool: |bits| bits & 1 != 0, |value| value.into());
// Every single-precision NaN that the hardware computes has these bits.
scalar!(f32: |bits| f32::from_bits(bits as u32), |value| if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() });
scalar!(f64: |bits| f64::from_bits(bits), |value| value.to_bits());
scalar!((): |_| {}, |()| 0);

pub fn map1<A: Scalar, R: Scalar>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Alu {
    map3(move |a, (), ()| f(a))
}

pub fn map2<A: Scalar, B: Scalar, R: Scalar>(f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Alu {
    map3(move |a, b, ()| f(a, b))
}

/// Runs `f` on all 32 lanes, so it must be cheap and must not panic on the garbage in idle ones.
pub fn map3<A: Scalar, B: Scalar, C: Scalar, R: Scalar>(f: impl Fn(A, B, C) -> R + Send + Sync + 'static) -> Alu {
    if !has_vector_unit() {
        return each(move |[a, b, c, _]| {
            f(A::from_register(a), B::from_register(b), C::from_register(c)).to_register()
        });
    }
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_unsafe))]
    // SAFETY: the processor has the features that `run_vectorised` is compiled for.
    Box::new(move |registers, operands, mask| unsafe { run_vectorised(&f, registers, operands, mask) })
}

fn has_vector_unit() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
fn run_vectorised<A: Scalar, B: Scalar, C: Scalar, R: Scalar>(
    f: &impl Fn(A, B, C) -> R,
    registers: &mut Registers,
    &[output, a, b, c, ..]: &[Operand; MAX_OPERANDS],
    mask: Mask,
) {
    let (a, b, c) = (reader(registers, a), reader(registers, b), reader(registers, c));
    let (mut low, mut high) = ([0; 32], [0; 32]);
    for lane in 0..32 {
        let result = f(a(lane), b(lane), c(lane)).to_register();
        (low[lane], high[lane]) = (result as u32, (result >> 32) as u32);
    }
    drop((a, b, c));
    registers.set_row(output, 0, mask, &low);
    if R::BYTES == 8 {
        registers.set_row(output, 1, mask, &high);
    }
}

/// Reads lanes of an operand, touching only the rows that a `T` needs.
#[inline(always)]
fn reader<'a, T: Scalar>(registers: &'a Registers, operand: Operand) -> impl Fn(usize) -> T + 'a {
    let [low, high] = match T::BYTES {
        0 => [&[0; 32]; 2],
        8 => registers.halves(operand),
        _ => [registers.row(operand, 0), &[0; 32]],
    };
    move |lane| T::from_register(join(low[lane], high[lane]))
}

/// Runs `f` on the raw inputs of each active lane.
pub fn each(f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Alu {
    Box::new(move |registers, operands, mask| run_each(&f, registers, operands, mask))
}

#[inline(never)]
fn run_each(f: &dyn Fn([u64; 4]) -> u64, registers: &mut Registers, operands: &[Operand; MAX_OPERANDS], mask: Mask) {
    let inputs: [_; 4] = array::from_fn(|index| registers.halves(operands[1 + index]));
    let mut results = [0; 32];
    for lane in lanes(mask) {
        results[lane] = f(array::from_fn(|index| join(inputs[index][0][lane], inputs[index][1][lane])));
    }
    registers.set_values(operands[0], mask, &results);
}

/// Extends a function of single elements to both elements of a pair type.
pub fn elementwise(ty: Type, f: impl Fn([u64; 4]) -> u64) -> impl Fn([u64; 4]) -> u64 {
    move |inputs| {
        let element = |shift: u32| (f(inputs.map(|input| input >> shift & ty.mask())) & ty.mask()) << shift;
        if ty.is_pair { element(0) | element(ty.bits) } else { element(0) }
    }
}
