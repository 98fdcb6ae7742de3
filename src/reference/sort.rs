use super::compare;
use crate::types::element::Kind;
use crate::types::op::bits_of;
use crate::{Element, Order};

/// The indices that sort `keys`, stably. A merge is the sort of its two buffers, one after the other.
///
/// ```
/// use warpkit::{Order, reference};
///
/// assert_eq!(reference::argsort(&[f32::NAN, 0.0, -0.0, -1.0], &Order::ASCENDING), [3, 1, 2, 0]);
/// assert_eq!(reference::argsort(&[0x12u8, 0x21, 0x03], &Order::DESCENDING.bits(0..4)), [2, 0, 1]);
/// ```
pub fn argsort<T: Element>(keys: &[T], order: &Order) -> Vec<usize> {
    let ascending = |a: T, b: T| match &order.bits {
        None => compare(a, b),
        Some(bits) => {
            let field = |key| (ordered_bits(key) % (1 << bits.end.min(64))) >> bits.start.min(64);
            field(a).cmp(&field(b))
        }
    };
    let mut indices: Vec<usize> = (0..keys.len()).collect();
    indices.sort_by(|&a, &b| if order.descending { ascending(keys[b], keys[a]) } else { ascending(keys[a], keys[b]) });
    indices
}

/// The unsigned number that [`Order::bits`] picks from.
fn ordered_bits<T: Element>(key: T) -> u128 {
    let bits = u128::from(bits_of(key));
    let sign = 1 << (T::TYPE.bits() - 1);
    match T::TYPE.kind {
        Kind::Unsigned => bits,
        Kind::Signed => bits ^ sign,
        Kind::Float { infinity } if bits % sign > infinity.into() => 2 * sign - 1,
        Kind::Float { .. } if bits >= sign => sign - bits % sign,
        Kind::Float { .. } => sign + bits,
    }
}
