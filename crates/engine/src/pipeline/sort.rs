//! Sorts rows in memory, one key after another and only where the earlier keys tie.
//!
//! Numbers are cut down to the bits that their range needs and packed beside the row's number, so
//! most sorts compare plain 64-bit integers. Equal rows keep their order.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::LexOrdering;
use lakewarden_functions::stopping;

use super::batching::{compacted, in_parts};
use super::blocking::Held;
use super::chunk::{Chunk, Codes, Vector, merge_batches};
use super::compact::compact_batch;
use super::lanes::{self, Lane};
use super::sizes;

/// The most that finding the order takes for each row.
const ORDER_BYTES: usize = 64;

/// Lists and binary values have 32-bit offsets, and a list's element may be a single bit.
const MAX_OFFSET_BYTES: usize = i32::MAX as usize / 8;

pub(super) struct Sort {
    keys: LexOrdering,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    offset_bytes: usize,
}

impl Sort {
    pub fn new(keys: LexOrdering, schema: SchemaRef) -> Self {
        Self { keys, schema, batches: Vec::new(), rows: 0, bytes: 0, offset_bytes: 0 }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = compact_batch(batch)?;
        for column in batch.columns() {
            let (data_type, bytes) = (column.data_type(), column.get_array_memory_size());
            let has_offsets = lanes::count(data_type).is_none() && data_type != &DataType::Utf8View;
            self.bytes += bytes;
            self.offset_bytes += if has_offsets { bytes } else { 0 };
        }
        self.rows += batch.num_rows();
        self.batches.push(batch);
        Ok(())
    }

    /// The memory that finishing now would take, unless no amount would do.
    pub fn needs(&self) -> Option<usize> {
        (self.offset_bytes < MAX_OFFSET_BYTES && self.rows < u32::MAX as usize)
            .then(|| 2 * self.bytes + self.rows * ORDER_BYTES)
    }

    pub fn finish(self, batch_size: usize) -> Result<Held> {
        let Self { keys, schema, batches, rows, bytes, .. } = self;
        let whole = merge_batches(&schema, batches)?;
        let mut sorter = Sorter::new(rows);
        for key in &keys {
            if !sorter.ties.is_empty() {
                sorter.add(&key.expr.evaluate(&whole)?.into_array(rows)?, key.options)?;
            }
        }
        sorter.flush()?;
        let order = Codes::from(sorter.order);
        let coded =
            |values: &ArrayRef| Vector { values: values.clone(), codes: Some(order.clone()) };
        let sorted = Chunk { columns: whole.columns().iter().map(coded).collect(), rows };
        let parts = in_parts(sorted, sizes::rows_that_fit(bytes, rows, batch_size));
        let batches = parts.flat_map(move |part| match part.to_batch(&schema) {
            Ok(batch) => compacted(batch, batch_size),
            Err(error) => Box::new(std::iter::once(Err(error))),
        });
        Ok(Held { batches: Box::new(batches), bytes: bytes + rows * size_of::<u32>() })
    }
}

/// A part of a key, as a distance from the value that comes first.
struct Digit {
    values: Lane,
    nulls: Option<NullBuffer>,
    first: i64,
    bits: u32,
}

impl Digit {
    /// Nothing if all rows have the same.
    fn new(values: Lane, nulls: Option<&NullBuffer>, descending: bool) -> Option<Self> {
        let (least, most) = lanes::extremes(&values, nulls)?;
        let bits = most.abs_diff(least).checked_ilog2()? + 1;
        let first = if descending { most } else { least };
        Some(Self { values, nulls: nulls.cloned(), first, bits })
    }

    #[inline]
    fn of(&self, row: usize) -> u64 {
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        if is_valid { self.values[row].abs_diff(self.first) } else { 0 }
    }
}

struct Sorter {
    order: Vec<u32>,
    /// The parts of the order that no key has settled yet. In each, the rows' numbers rise.
    ties: Vec<Range<usize>>,
    row_bits: u32,
    /// To be sorted by together.
    digits: Vec<Digit>,
}

impl Sorter {
    fn new(rows: usize) -> Self {
        Self {
            order: (0..rows as u32).collect(),
            ties: (rows > 1).then_some(0..rows).into_iter().collect(),
            row_bits: rows.next_power_of_two().ilog2(),
            digits: Vec::new(),
        }
    }

    fn add(&mut self, key: &ArrayRef, options: SortOptions) -> Result<()> {
        let (text, has_lanes) = (key.as_string_view_opt(), lanes::count(key.data_type()).is_some());
        if text.is_none() && !has_lanes {
            let field = SortField::new_with_options(key.data_type().clone(), options);
            let rows =
                RowConverter::new(vec![field])?.convert_columns(std::slice::from_ref(key))?;
            let bytes = BinaryViewArray::from_iter_values(rows.iter().map(|row| row.data()));
            return self.sort_by_bytes(&bytes, false);
        }
        let nulls = key.nulls().filter(|nulls| nulls.null_count() > 0);
        let validity = nulls.map(|nulls| nulls.iter().map(i64::from).collect());
        self.add_digit(validity.and_then(|it| Digit::new(it, None, !options.nulls_first)))?;
        match text {
            Some(text) => self.sort_by_bytes(&text.clone().to_binary_view(), options.descending),
            None => (lanes::split(key).into_iter())
                .try_for_each(|lane| self.add_digit(Digit::new(lane, nulls, options.descending))),
        }
    }

    fn bits(&self) -> u32 {
        self.digits.iter().map(|digit| digit.bits).sum::<u32>() + self.row_bits
    }

    fn add_digit(&mut self, digit: Option<Digit>) -> Result<()> {
        if digit.as_ref().is_some_and(|digit| self.bits() + digit.bits > u64::BITS) {
            self.flush()?;
        }
        self.digits.extend(digit);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.digits.is_empty() {
            return Ok(());
        }
        stopping::check()?;
        let (is_short, shift) = (self.bits() <= u64::BITS, self.row_bits);
        let rows: Vec<_> =
            self.ties.iter().flat_map(|it| &self.order[it.clone()]).copied().collect();
        let mut keys = vec![0_u64; rows.len()];
        for digit in std::mem::take(&mut self.digits) {
            for (key, &row) in keys.iter_mut().zip(&rows) {
                *key = key.unbounded_shl(digit.bits) | digit.of(row as usize);
            }
        }
        let entries = keys.into_iter().zip(rows);
        match is_short {
            true => self.settle(entries.map(|(key, row)| key << shift | u64::from(row)).collect()),
            false => self.settle(
                entries.map(|(key, row)| u128::from(key) << shift | u128::from(row)).collect(),
            ),
        }
        Ok(())
    }

    /// There is an entry for each tied row: a key, and then the row's number.
    fn settle<Entry: Ord + Copy + Into<u128>>(&mut self, mut entries: Vec<Entry>) {
        let (mut rest, shift) = (entries.as_mut_slice(), self.row_bits);
        for tie in std::mem::take(&mut self.ties) {
            let entries;
            (entries, rest) = rest.split_at_mut(tie.len());
            entries.sort_unstable();
            for (row, &entry) in self.order[tie.clone()].iter_mut().zip(&*entries) {
                *row = (entry.into() & ((1 << shift) - 1)) as u32;
            }
            let mut end = tie.start;
            for same in entries.chunk_by(|&a, &b| (a.into() ^ b.into()) >> shift == 0) {
                end += same.len();
                self.ties.extend((same.len() > 1).then(|| end - same.len()..end));
            }
        }
    }

    /// Touches the values of small ties together, so that their cache misses overlap.
    fn warm<'a>(&self, values: &BinaryViewArray, ties: impl Iterator<Item = &'a Range<usize>>) {
        let rows = ties.flat_map(|tie| self.order[tie.clone()].iter().take(8));
        let ends: Vec<_> = rows.map(|&row| values.value(row as usize).last()).collect();
        std::hint::black_box(ends.into_iter().flatten().fold(0, |all, end| all ^ end));
    }

    /// Sorts each tie by the first few bytes in which its values differ, and then what still ties.
    fn sort_by_bytes(&mut self, values: &BinaryViewArray, descending: bool) -> Result<()> {
        /// With a byte for the length and four for the row, these fill 128 bits.
        const PREFIX: usize = 11;
        /// Bounds what is compared in vain where the last of the values is the one that differs.
        const MAX_SKIPPED: usize = 256;
        const WARMED_TIES: usize = 128;
        self.flush()?;
        let flip = if descending { u128::MAX << 32 } else { 0 };
        let (mut open, mut entries) = (Vec::new(), Vec::new());
        for tie in std::mem::take(&mut self.ties) {
            match values.is_null(self.order[tie.start] as usize) {
                true => self.ties.push(tie),
                false => open.push((tie, 0)),
            }
        }
        let mut until_warming = 0;
        while let Some((tie, depth)) = open.pop() {
            if until_warming == 0 {
                stopping::check()?;
                until_warming = WARMED_TIES;
                self.warm(values, open.iter().rev().take(WARMED_TIES).map(|(tie, _)| tie));
            }
            until_warming -= 1;
            let rows = &mut self.order[tie.clone()];
            let rest = |row: u32| &values.value(row as usize)[depth..];
            let first = rest(rows[0]);
            let shared = rows[1..].iter().fold(first.len().min(MAX_SKIPPED), |shared, &row| {
                match rest(row).starts_with(&first[..shared]) {
                    true => shared,
                    false => first.iter().zip(rest(row)).take_while(|(a, b)| a == b).count(),
                }
            });
            entries.clear();
            entries.extend(rows.iter().map(|&row| {
                let (rest, mut entry) = (&rest(row)[shared..], [0; 16]);
                entry.iter_mut().zip(rest).take(PREFIX).for_each(|(byte, from)| *byte = *from);
                entry[PREFIX] = rest.len().min(PREFIX + 1) as u8;
                (u128::from_be_bytes(entry) ^ flip) | u128::from(row)
            }));
            entries.sort_unstable();
            rows.iter_mut().zip(&entries).for_each(|(row, &entry)| *row = entry as u32);
            let mut end = tie.start;
            for same in entries.chunk_by(|a, b| (a ^ b) >> 32 == 0) {
                end += same.len();
                let goes_on = usize::from((same[0] ^ flip).to_be_bytes()[PREFIX]) > PREFIX;
                match same.len() {
                    1 => {}
                    count if goes_on => open.push((end - count..end, depth + shared + PREFIX)),
                    count => self.ties.push(end - count..end),
                }
            }
        }
        Ok(())
    }
}
