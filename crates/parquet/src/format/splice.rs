//! Edits a Snappy stream without compressing it again.
//!
//! Some writers use a dictionary even for values that hardly ever repeat. Such a dictionary is
//! nearly the plain page that we want: it lacks only the levels and the few repeats. Inserting
//! those and adjusting the stream's back-references is several times faster than compressing.

use std::hint::select_unpredictable as select;
use std::ops::Range;

use super::thrift::{Cursor, write_varint};
use crate::values::word;

const LITERAL: u8 = 0;
const SHORT_COPY: u8 = 1;
const LONG_COPY: u8 = 2;
/// The first insertion after a position is looked up in steps of this many bytes.
const STEP: usize = 64;
/// Short elements are written as a block of this size, and the excess overwritten.
const BLOCK: usize = 16;

/// Repeats `bytes` of the original before its byte `at`.
pub struct Insertion {
    pub at: usize,
    pub bytes: Range<usize>,
}

/// `stream` must decompress to `original`. The result decompresses to `prefix`, then `original`
/// with the insertions, which must be in order. It is new bytes, and then the rest of `stream`
/// from a position on. `None` if the stream is of an unusual form.
pub fn splice(
    stream: &[u8],
    original: &[u8],
    prefix: &[u8],
    insertions: &[Insertion],
) -> Option<(Vec<u8>, usize)> {
    let inserted: usize = insertions.iter().map(|insertion| insertion.bytes.len()).sum();
    let mut cursor = Cursor::new(stream);
    cursor.varint().ok()?;
    let rewritten = if insertions.is_empty() { 0 } else { stream.len() * 9 / 8 + 256 };
    let mut out = Vec::with_capacity(prefix.len() + inserted + rewritten + 16);
    write_varint(&mut out, (prefix.len() + original.len() + inserted) as u64);
    write_literal(&mut out, prefix);
    if insertions.is_empty() {
        return Some((out, stream.len() - cursor.rest.len()));
    }
    rewrite(cursor.rest, original, insertions, &mut out)?;
    Some((out, stream.len()))
}

/// For each insertion, and then for the end: where it is, and how much was inserted before it.
struct Shifts {
    marks: Vec<(usize, usize)>,
    first_mark: Vec<u32>,
}

impl Shifts {
    fn new(insertions: &[Insertion], length: usize) -> Self {
        let (mut marks, mut first_mark, mut shift) = (Vec::new(), Vec::new(), 0);
        for (number, insertion) in (0..).zip(insertions) {
            marks.push((insertion.at, shift));
            first_mark.resize(insertion.at.div_ceil(STEP), number);
            shift += insertion.bytes.len();
        }
        marks.push((usize::MAX, shift));
        first_mark.resize(length / STEP + 1, insertions.len() as u32);
        Self { marks, first_mark }
    }

    /// How far a range has moved, unless an insertion splits it.
    #[inline(always)]
    fn of(&self, start: usize, length: usize) -> Option<usize> {
        let mut mark = *self.first_mark.get(start / STEP)? as usize;
        loop {
            let (at, shift) = *self.marks.get(mark)?;
            if at >= start + length {
                return Some(shift);
            }
            if at > start {
                return None;
            }
            mark += 1;
        }
    }
}

/// The bytes that an element takes, and the bytes that it stands for, unless it is a long literal.
#[inline(always)]
fn measure(tag: u8) -> (usize, usize) {
    let (kind, code) = (tag & 3, usize::from(tag >> 2));
    let size = select(kind == LITERAL, code + 2, usize::from(kind) + 1);
    (size, select(kind == SHORT_COPY, (code & 7) + 4, code + 1))
}

fn rewrite(
    mut stream: &[u8],
    original: &[u8],
    insertions: &[Insertion],
    out: &mut Vec<u8>,
) -> Option<()> {
    let shifts = Shifts::new(insertions, original.len());
    let mut buffer = [0; 4096];
    // Every insertion at or before `position` has been written.
    let (mut position, mut next) = (0, 0);
    loop {
        let written = adjust(&mut stream, &mut position, &shifts, next, &mut buffer);
        out.extend_from_slice(&buffer[..written]);
        let Some(&tag) = stream.first() else { break };

        // Whatever stopped that is spelt out.
        let (mut size, mut length) = measure(tag);
        match (tag & 3, usize::from(tag >> 2)) {
            (LITERAL, code @ 60..) => {
                length = word(stream.get(1..=code - 59)?) as usize + 1;
                size = 1 + code - 59 + length;
            }
            (LITERAL | SHORT_COPY | LONG_COPY, _) => {}
            _ => return None,
        }
        stream = stream.get(size..)?;
        let end = position + length;
        while let Some(insertion) = insertions.get(next).filter(|insertion| insertion.at <= end) {
            write_literal(out, original.get(position..insertion.at)?);
            write_literal(out, original.get(insertion.bytes.clone())?);
            (position, next) = (insertion.at, next + 1);
        }
        write_literal(out, original.get(position..end)?);
        position = end;
    }
    (position == original.len() && next == insertions.len()).then_some(())
}

/// Moves elements to `out`, with their offsets adjusted, until one is long, is disturbed by an
/// insertion, or does not fit. Their kinds alternate unpredictably, so nothing branches on those.
fn adjust(
    stream: &mut &[u8],
    position: &mut usize,
    shifts: &Shifts,
    next: usize,
    out: &mut [u8; 4096],
) -> usize {
    let (next_at, shift) = shifts.marks[next];
    let (mut rest, mut at, mut written) = (*stream, *position, 0);
    while let Some(block) = rest.first_chunk::<BLOCK>()
        && let Some(room) = out.get_mut(written..written + BLOCK)
    {
        let tag = block[0];
        let (kind, (size, length)) = (tag & 3, measure(tag));
        if size > BLOCK || kind > LONG_COPY || at + length >= next_at {
            break;
        }
        // A literal is treated as a copy of itself.
        let offset = u16::from_le_bytes([block[1], select(kind == LONG_COPY, block[2], tag >> 5)]);
        let offset = usize::from(select(kind == LITERAL, 0, offset));
        let Some(source_shift) = shifts.of(at.wrapping_sub(offset), length) else { break };
        let Ok(offset) = u16::try_from(offset + shift - source_shift) else { break };

        let (offset, length_code) = (u32::from(offset), length as u32);
        let is_short = (offset < 2048) & (length_code.wrapping_sub(4) < 8);
        let short = u32::from(SHORT_COPY) | length_code.wrapping_sub(4) << 2 | offset >> 8 << 5;
        let copy_tag = select(is_short, short, u32::from(LONG_COPY) | (length_code - 1) << 2);
        let head = select(kind == LITERAL, word(&block[..4]) as u32, copy_tag | offset << 8);
        room.copy_from_slice(block);
        room[..4].copy_from_slice(&head.to_le_bytes());
        written += select(kind == LITERAL, size, 3 - usize::from(is_short));
        (rest, at) = (&rest[size..], at + length);
    }
    (*stream, *position) = (rest, at);
    written
}

fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) {
    for part in bytes.chunks(1 << 16) {
        let stated = (part.len() - 1) as u16;
        if stated < 60 {
            out.push((stated as u8) << 2 | LITERAL);
        } else {
            out.push(61 << 2 | LITERAL);
            out.extend_from_slice(&stated.to_le_bytes());
        }
        out.extend_from_slice(part);
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_spliced_stream_decompresses_to_the_edited_bytes() {
        for seed in 0..60 {
            let rng = &mut StdRng::seed_from_u64(seed);
            let mut original = vec![0; 3];
            while original.len() < [40, 3000, 150_000][seed as usize % 3] {
                let (length, start) =
                    (rng.random_range(1..90), rng.random_range(0..original.len()));
                match rng.random_range(0..4) {
                    0 => original.extend((0..length).map(|_| rng.random::<u8>())),
                    1 => original.extend(vec![7; length]),
                    _ => original.extend_from_within(start..original.len().min(start + length / 4)),
                }
            }
            let mut places: Vec<_> =
                (0..seed % 20).map(|_| rng.random_range(1..=original.len())).collect();
            places.extend((seed % 4 == 1).then_some([original.len(); 2]).into_iter().flatten());
            places.sort_unstable();
            let insertion = |&at: &usize| Insertion { at, bytes: at.saturating_sub(70)..at };
            let insertions: Vec<_> = places.iter().map(insertion).collect();

            let mut expected = original.clone();
            for Insertion { at, bytes } in insertions.iter().rev() {
                expected.splice(at..at, original[bytes.clone()].iter().copied());
            }
            let stream = snap::raw::Encoder::new().compress_vec(&original).unwrap();
            let (mut spliced, rest) = splice(&stream, &original, b"levels", &insertions).unwrap();
            spliced.extend(&stream[rest..]);
            let actual = snap::raw::Decoder::new().decompress_vec(&spliced).unwrap();
            assert!(actual == [&b"levels"[..], &expected].concat(), "seed {seed}");
        }
    }
}
