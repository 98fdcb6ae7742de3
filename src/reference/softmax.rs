use crate::Float;

/// The logarithm of the sum of the items' exponentials: −∞ if there are none.
pub fn log_sum_exp<T: Float>(items: &[T]) -> f64 {
    let (peak, log_scaled) = peak_and_log_scaled(items);
    peak + log_scaled
}

/// Each item less [`log_sum_exp`], or all NaN if that is not finite.
pub fn log_softmax<T: Float>(items: &[T]) -> Vec<f64> {
    let (peak, log_scaled) = peak_and_log_scaled(items);
    let log_scaled = if log_scaled.is_finite() { log_scaled } else { f64::NAN };
    items.iter().map(|item| f64::from(item.as_()) - peak - log_scaled).collect()
}

/// The exponentials of [`log_softmax`].
///
/// ```
/// assert_eq!(warpkit::reference::softmax(&[900.0f32, 900.0, f32::NEG_INFINITY]), [0.5, 0.5, 0.0]);
/// ```
pub fn softmax<T: Float>(items: &[T]) -> Vec<f64> {
    log_softmax(items).into_iter().map(f64::exp).collect()
}

/// The greatest finite item, and the log-sum-exp of the items less that.
fn peak_and_log_scaled<T: Float>(items: &[T]) -> (f64, f64) {
    let items = items.iter().map(|item| f64::from(item.as_()));
    let peak = items.clone().filter(|item| item.is_finite()).reduce(f64::max).unwrap_or(0.0);
    (peak, items.map(|item| (item - peak).exp()).sum::<f64>().ln())
}
