use std::cmp::Ordering;

use half::{bf16, f16};

use super::compare;
use crate::types::element::Kind;
use crate::types::op::bits_of;
use crate::{Element, Holds, Op, Scan};

/// The items combined from left to right. Floats are accumulated as `f64`, so a card's sums and products differ from
/// these by rounding.
///
/// ```
/// use warpkit::{Op, reference};
///
/// assert_eq!(reference::reduce::<u8, u8>(&[200, 100], Op::Sum), 44);
/// assert_eq!(reference::reduce::<u8, u32>(&[200, 100], Op::Sum), 300);
/// ```
///
/// # Panics
///
/// If the operator is bitwise and the items are floats.
pub fn reduce<T: Element, R: Holds<T>>(items: &[T], op: Op) -> R {
    running(items, op, None).last().expect("it starts with the identity")
}

/// The running totals, computed as by [`reduce`].
pub fn scan<T: Element, R: Holds<T>>(items: &[T], scan: impl Into<Scan<R>>) -> Vec<R> {
    let Scan { op, exclusive, initial, .. } = scan.into();
    running(items, op, initial).skip(usize::from(!exclusive)).take(items.len()).collect()
}

/// The index of the first NaN, or else of the first of the greatest items.
pub fn argmax<T: Element>(items: &[T]) -> Option<usize> {
    first_best(items, Op::Max)
}

/// The index of the first NaN, or else of the first of the least items.
pub fn argmin<T: Element>(items: &[T]) -> Option<usize> {
    first_best(items, Op::Min)
}

fn first_best<T: Element>(items: &[T], op: Op) -> Option<usize> {
    (0..items.len()).reduce(|best, at| if beats(items[at], items[best], op) { at } else { best })
}

fn beats<T: Element>(item: T, best: T, op: Op) -> bool {
    let better = if op == Op::Min && item.partial_cmp(&best).is_some() { Ordering::Less } else { Ordering::Greater };
    compare(item, best) == better
}

/// The initial value, and then the total after each item.
fn running<T: Element, R: Holds<T>>(items: &[T], op: Op, initial: Option<R>) -> Box<dyn Iterator<Item = R> + '_> {
    fn totals<A: Copy>(
        start: A,
        items: impl Iterator<Item = A>,
        combine: impl Fn(A, A) -> A,
    ) -> impl Iterator<Item = A> {
        std::iter::once(start).chain(items.scan(start, move |total, item| {
            *total = combine(*total, item);
            Some(*total)
        }))
    }

    let (items, start) = (items.iter().map(|&item| R::widened(item)), initial.unwrap_or_else(|| identity(op)));
    let floats = |combine: fn(f64, f64) -> f64| totals(to_f64(start), items.clone().map(to_f64), combine).map(from_f64);
    let integers =
        |combine: fn(u64, u64) -> u64| totals(bits_of(start), items.clone().map(bits_of), combine).map(from_bits);
    match (op, R::TYPE.is_float()) {
        (Op::Min | Op::Max, _) => Box::new(totals(start, items, move |a, b| if beats(b, a, op) { b } else { a })),
        (Op::Sum, true) => Box::new(floats(|a, b| a + b)),
        (Op::Product, true) => Box::new(floats(|a, b| a * b)),
        (_, true) => panic!("{op:?} needs integers"),
        (Op::Sum, _) => Box::new(integers(u64::wrapping_add)),
        (Op::Product, _) => Box::new(integers(u64::wrapping_mul)),
        (Op::And, _) => Box::new(integers(|a, b| a & b)),
        (Op::Or, _) => Box::new(integers(|a, b| a | b)),
        (Op::Xor, _) => Box::new(integers(|a, b| a ^ b)),
    }
}

fn identity<R: Element>(op: Op) -> R {
    let least_integer = if R::TYPE.kind == Kind::Signed { 1 << (R::TYPE.bits() - 1) } else { 0 };
    let (float, integer) = match op {
        Op::Sum | Op::Or | Op::Xor => (0.0, 0),
        Op::Product => (1.0, 1),
        Op::And => (0.0, u64::MAX),
        Op::Min => (f64::INFINITY, !least_integer),
        Op::Max => (f64::NEG_INFINITY, least_integer),
    };
    if R::TYPE.is_float() { from_f64(float) } else { from_bits(integer) }
}

fn from_bits<R: Element>(bits: u64) -> R {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<R>()])
}

fn to_f64<R: Element>(value: R) -> f64 {
    let bits = bits_of(value);
    if size_of::<R>() == 8 { f64::from_bits(bits) } else { f32::from_bits(R::TYPE.total_bits(bits) as u32).into() }
}

fn from_f64<R: Element>(value: f64) -> R {
    from_bits(match R::TYPE.name {
        "f16" => bits_of(f16::from_f64(value)),
        "bf16" => bits_of(bf16::from_f64(value)),
        "f32" => bits_of(value as f32),
        _ => bits_of(value),
    })
}
