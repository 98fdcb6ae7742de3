//! The strides that the kernels can follow.

/// An array as rows along its last dimension, each dense, and all the same distance apart.
#[derive(Clone, Copy)]
pub struct Layout {
    pub columns: usize,
    /// The items from the start of one row to the next.
    pub stride: usize,
    /// The items from the first to the last, with the padding between rows.
    pub span: usize,
}

impl Layout {
    /// `None` for any other strides. No strides at all mean a contiguous array. No dimension may be negative.
    pub fn of(shape: &[i64], strides: Option<&[i64]>) -> Option<Self> {
        let (&columns, leading) = shape.split_last().unwrap_or((&1, &[]));
        let columns = usize::try_from(columns).ok()?;
        if shape.contains(&0) {
            return Some(Self { columns, stride: columns, span: 0 });
        }
        let (mut rows, mut stride) = (1usize, columns);
        // A dimension of one item may have any stride.
        for (dimension, &size) in leading.iter().enumerate().rev().filter(|(_, size)| **size > 1) {
            if let Some(strides) = strides {
                let step = usize::try_from(strides[dimension]).ok()?;
                if rows == 1 && step >= columns {
                    stride = step;
                } else if step != rows.checked_mul(stride)? {
                    return None;
                }
            }
            rows = rows.checked_mul(usize::try_from(size).ok()?)?;
        }
        let has_dense_rows = columns == 1 || strides.is_none_or(|strides| strides.last() == Some(&1));
        let span = (rows - 1).checked_mul(stride)?.checked_add(columns)?;
        has_dense_rows.then_some(Self { columns, stride, span })
    }

    pub fn is_contiguous(self) -> bool {
        self.stride == self.columns
    }
}
