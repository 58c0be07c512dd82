//! Several integer keys as one, which is quicker to hash and may be looked up by position.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array};

use crate::pipeline::lanes;

/// Stands for keys that the smaller side cannot have. Every other result is positive or zero.
const OUTSIDE: i64 = -1;

/// The range of each of the smaller side's keys.
pub(super) struct Packing(Vec<RangeInclusive<i64>>);

impl Packing {
    /// Nothing unless there are several keys, whose ranges together fit one integer.
    pub fn of(keys: &[ArrayRef]) -> Option<Self> {
        let is_integer = |key: &ArrayRef| lanes::count(key.data_type()) == Some(1);
        if keys.len() < 2 || !keys.iter().all(is_integer) {
            return None;
        }
        let mut combinations = 1_i64;
        let range = |key: &ArrayRef| {
            let (least, most) = lanes::extremes(&lanes::split(key)[0], key.nulls())?;
            combinations = combinations.checked_mul(most.checked_sub(least)?.checked_add(1)?)?;
            Some(least..=most)
        };
        keys.iter().map(range).collect::<Option<_>>().map(Self)
    }

    /// Null where any key is.
    pub fn pack(&self, keys: &[ArrayRef]) -> ArrayRef {
        let mut packed = vec![0_i64; keys[0].len()];
        for (range, key) in self.0.iter().zip(keys) {
            let (least, width) = (*range.start(), range.end() - range.start() + 1);
            for (packed, value) in packed.iter_mut().zip(&lanes::split(key)[0]) {
                let offset = value.wrapping_sub(least);
                let is_inside = (*packed != OUTSIDE) & ((offset as u64) < width as u64);
                *packed = if is_inside { *packed * width + offset } else { OUTSIDE };
            }
        }
        Arc::new(Int64Array::new(packed.into(), lanes::any_null(keys)))
    }
}
