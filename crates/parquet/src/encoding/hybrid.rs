//! The mix of repeated and bit-packed runs that holds levels and dictionary indices.

use std::ops::Range;

use super::bitpack::{Lane, packer, unpacker};
use crate::error::{Parsed, ensure};
use crate::format::thrift::{Cursor, write_varint};

/// Readers are slower on longer bit-packed runs.
const GROUPS_PER_RUN: usize = 64;
/// Repeats are looked for in blocks of this many groups, the unit in which readers unpack.
const GROUPS_PER_BLOCK: usize = 4;
/// Short runs are written as a whole block of this many values, which saves a loop.
const SLACK: usize = 32;

pub const OUT_OF_RANGE: &str = "a level or dictionary index is out of range";

/// How far the runs in some bytes have been read.
pub struct Runs {
    width: usize,
    /// From the next header, or from the next group of a packed run.
    rest: Range<usize>,
    /// What is left of the current run.
    left: usize,
    repeated: Option<u32>,
    /// How many values of that group have been given.
    given: usize,
}

pub enum Run<'a> {
    Repeated {
        value: u32,
        count: usize,
    },
    /// `bytes` start with a group, and hold at least these of their values.
    Packed {
        bytes: &'a [u8],
        values: Range<usize>,
    },
}

impl Runs {
    pub fn new(width: usize, bytes: Range<usize>) -> Self {
        Self { width, rest: bytes, left: 0, repeated: None, given: 0 }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Up to `most` values of one run.
    #[inline(always)]
    pub fn next<'a>(&mut self, input: &'a [u8], most: usize) -> Parsed<Run<'a>> {
        let mut cursor = Cursor::new(input.get(self.rest.clone()).unwrap_or_default());
        if self.left == 0 {
            let header = cursor.varint()?;
            let length = usize::try_from(header >> 1).unwrap_or(usize::MAX);
            (self.left, self.repeated) = if header & 1 == 0 {
                let bytes = cursor.take(self.width.div_ceil(8))?.iter();
                (length, Some(bytes.rfold(0, |value, &byte| value << 8 | u32::from(byte))))
            } else {
                (length.saturating_mul(8), None)
            };
            self.rest.start = self.rest.end - cursor.rest.len();
        }
        let count = self.left.min(most);
        self.left -= count;
        if let Some(value) = self.repeated {
            return Ok(Run::Repeated { value, count });
        }
        let values = self.given..self.given + count;
        // Some writers leave out the padding of the last group.
        let needed = (values.end * self.width).div_ceil(8);
        ensure(needed <= cursor.rest.len(), "a run of values ends early")?;
        self.rest.start += values.end / 8 * self.width;
        self.given = values.end % 8;
        Ok(Run::Packed { bytes: cursor.rest, values })
    }
}

/// The bits needed for values up to `max`.
pub fn width_for(max: usize) -> usize {
    (usize::BITS - max.leading_zeros()) as usize
}

/// Replaces the contents of `out` with `count` values, each below `limit`.
pub fn decode<T: Lane>(
    input: &[u8],
    width: usize,
    count: usize,
    limit: usize,
    out: &mut Vec<T>,
) -> Parsed<()> {
    ensure(width <= T::BITS, "a bit width is out of range")?;
    let unpack = unpacker::<T>(width);
    out.resize(count + SLACK, T::default());
    let (mut runs, mut filled) = (Runs::new(width, 0..input.len()), 0);
    while filled < count {
        let room = &mut out[filled..];
        filled += match runs.next(input, count - filled)? {
            Run::Repeated { value, count } => {
                room[..SLACK].fill(T::narrow(value));
                if count > SLACK {
                    room[SLACK..count].fill(T::narrow(value));
                }
                count
            }
            Run::Packed { bytes, values } => {
                unpack(bytes, room[..values.end.next_multiple_of(8)].as_chunks_mut().0);
                values.end
            }
        };
    }
    out.truncate(count);
    let in_range = match limit.checked_sub(1) {
        None => count == 0,
        Some(max) => {
            let max = T::narrow(max as u32);
            !out.iter().fold(false, |exceeded, value| exceeded | (*value > max))
        }
    };
    ensure(in_range, OUT_OF_RANGE)
}

pub fn encode<T: Lane>(values: &[T], width: usize, out: &mut Vec<u8>) {
    const BLOCK: usize = GROUPS_PER_BLOCK * 8;
    let pack = packer::<T>(width);
    let write_packed = |values: &[T], out: &mut Vec<u8>| {
        for run in values.chunks(GROUPS_PER_RUN * 8) {
            write_varint(out, (run.len().div_ceil(8) as u64) << 1 | 1);
            let (groups, rest) = run.as_chunks();
            pack(groups, out);
            if !rest.is_empty() {
                let mut padded = [T::default(); 8];
                padded[..rest.len()].copy_from_slice(rest);
                pack(&[padded], out);
            }
        }
    };
    let (mut written, mut next) = (0, 0);
    while let Some(block) = values[next..].first_chunk::<BLOCK>() {
        if block[0] != block[BLOCK - 1] || !all_equal(block, block[0]) {
            next += BLOCK;
            continue;
        }
        write_packed(&values[written..next], out);
        let length = run_length(&values[next..], block[0]);
        write_varint(out, (length as u64) << 1);
        out.extend_from_slice(&block[0].into().to_le_bytes()[..width.div_ceil(8)]);
        next += length;
        written = next;
    }
    write_packed(&values[written..], out);
}

/// Has no early exit, so that it compiles to vector instructions.
#[inline]
fn all_equal<T: Lane, const N: usize>(block: &[T; N], value: T) -> bool {
    block.iter().fold(true, |equal, other| equal & (*other == value))
}

fn run_length<T: Lane>(values: &[T], value: T) -> usize {
    let blocks = values.as_chunks::<32>().0.iter().take_while(|block| all_equal(block, value));
    let whole = blocks.count() * 32;
    whole + values[whole..].iter().take_while(|other| **other == value).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips() {
        for width in 0..=32 {
            let max = ((1u64 << width) - 1) as u32;
            let noise = (0..1100u32).map(|n| n.wrapping_mul(0x9e37_79b9) & max);
            let values: Vec<u32> = noise.clone().chain([max; 77]).chain(noise.take(13)).collect();
            let (mut encoded, mut decoded) = (Vec::new(), Vec::<u32>::new());
            encode(&values, width, &mut encoded);
            decode(&encoded, width, values.len(), max as usize + 1, &mut decoded).unwrap();
            assert_eq!(decoded, values, "width {width}");
        }
    }
}
