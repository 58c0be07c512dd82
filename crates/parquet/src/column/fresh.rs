//! Builds one column chunk from Arrow batches.

use std::ops::Range;

use arrow::array::RecordBatch;
use parquet::basic::{Compression, Type as Physical};

use super::batch::Batch;
use super::dictionary::Dictionary;
use super::reader::Reader;
use super::shred::Leaf;
use super::strategy::{LIMIT_AGAINST_COPYING, MIN_SAMPLE, SAMPLE_BYTES, SMALL_CHUNK, will_fit};
use super::writer::Writer;
use crate::Fill;
use crate::error::Parsed;
use crate::format::output::Chunk;
use crate::schema::{Column, Feed};

/// Rows are taken in slices that fit the processor's cache.
const SLICE_BYTES: usize = 128 << 10;
const SLICE_ROWS: Range<usize> = 16..4096;

type Parts<'a> = [(&'a RecordBatch, Range<u32>)];

/// An output column, and where in the batches it comes from.
pub struct Fresh<'a> {
    pub column: &'a Column,
    pub feed: &'a Feed,
    pub leaf: Option<&'a Leaf<'a>>,
    pub fill: Option<&'a Fill>,
}

impl Fresh<'_> {
    pub fn encode(&self, parts: &Parts<'_>, compression: Compression) -> Parsed<Chunk> {
        let mut writer = Writer::new(self.column, compression);
        writer.use_dictionary(self.repeats(parts)?.then_some(LIMIT_AGAINST_COPYING));
        let mut reader = Reader::new(self.column);
        let mut given = Batch::new(self.leaf.map_or(self.column, |leaf| leaf.column));
        let mut slice_rows = SLICE_ROWS.start;
        for (batch, rows) in parts {
            let mut rows = rows.clone();
            while !rows.is_empty() {
                let slice: Vec<_> = rows.by_ref().take(slice_rows).collect();
                let count = slice.len();
                self.leaf.map_or(Ok(()), |leaf| leaf.shred(batch, slice, &mut given))?;
                let fitting = SLICE_BYTES * count / given.values.encoded().len().max(1);
                slice_rows = fitting.clamp(1, SLICE_ROWS.end);
                writer.push(reader.adapt(&mut given, self.feed, self.fill, count)?)?;
            }
        }
        writer.finish()
    }

    /// Whether a dictionary is worth trying, by a sample from all over the rows.
    fn repeats(&self, parts: &Parts<'_>) -> Parsed<bool> {
        let total: usize = parts.iter().map(|(_, rows)| rows.len()).sum();
        let may_have_one = self.column.leaf.physical != Physical::BOOLEAN;
        let Some(leaf) = self.leaf.filter(|_| may_have_one && total > SMALL_CHUNK) else {
            return Ok(may_have_one);
        };
        let stride = (total / MIN_SAMPLE).min(64) as u32;
        let (mut given, mut indices) = (Batch::new(leaf.column), Vec::new());
        let (mut seen, mut sampled_rows) = (Dictionary::new(leaf.column.leaf.width()), 0);
        for (number, (batch, rows)) in (0u32..).zip(parts) {
            // Even steps would miss the repeats of values that come in cycles.
            let jitter = |row: u32| {
                let mixed = (row ^ number << 16).wrapping_mul(0x9e37_79b9);
                row + ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 16) % stride
            };
            let chosen = rows.clone().step_by(stride as usize).map(jitter);
            let chosen: Vec<_> = chosen.filter(|row| rows.contains(row)).collect();
            sampled_rows += chosen.len();
            leaf.shred(batch, chosen, &mut given)?;
            seen.intern_range(&given.values, 0..given.values.len(), &mut indices);
            if seen.bytes() >= SAMPLE_BYTES {
                break;
            }
        }
        let values = indices.len() * total / sampled_rows.max(1);
        Ok(will_fit(&seen, indices.len(), values, LIMIT_AGAINST_COPYING))
    }
}
