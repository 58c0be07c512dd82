//! From plainly encoded values to Arrow's.

use parquet::data_type::Int96;

use crate::error::Parsed;
use crate::values::word;

/// Appends all the values in some bytes, given the width of one.
pub type Load<T> = fn(&[u8], usize, &mut Vec<T>);

/// The bytes of the first `count` values.
pub fn first(bytes: &[u8], count: usize, width: usize) -> Parsed<&[u8]> {
    Ok(bytes.get(..count.saturating_mul(width)).ok_or("a page has too few values")?)
}

pub fn narrow<T: From<i32>>(bytes: &[u8], _: usize, into: &mut Vec<T>) {
    into.extend(bytes.as_chunks().0.iter().map(|value| T::from(i32::from_le_bytes(*value))));
}

pub fn wide<T: From<i64>>(bytes: &[u8], _: usize, into: &mut Vec<T>) {
    into.extend(bytes.as_chunks().0.iter().map(|value| T::from(i64::from_le_bytes(*value))));
}

/// As microseconds.
pub fn int96(bytes: &[u8], _: usize, into: &mut Vec<i64>) {
    into.extend(bytes.as_chunks::<12>().0.iter().map(|value| {
        let [low, high, day] = [0, 4, 8].map(|start| word(&value[start..][..4]) as u32);
        let mut time = Int96::new();
        time.set_data(low, high, day);
        time.to_micros()
    }));
}

/// A value is loaded as a whole word, and what belongs to its neighbours is shifted out.
pub fn big_endian(bytes: &[u8], width: usize, into: &mut Vec<i128>) {
    let starts = (0..bytes.len() / width).map(|position| &bytes[position * width..]);
    if width <= 8 {
        let shift = 64 - 8 * width;
        into.extend(starts.map(|rest| i128::from(i64::from_be_bytes(padded(rest)) >> shift)));
    } else {
        let shift = 128 - 8 * width;
        into.extend(starts.map(|rest| i128::from_be_bytes(padded(rest)) >> shift));
    }
}

#[inline]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; N];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}
