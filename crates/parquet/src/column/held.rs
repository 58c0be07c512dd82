//! One column of many row groups, held so that its rows can be written in any order.
//!
//! Each level is a number that refers to an entry. Entries are the inputs' dictionaries and plain
//! values, so reordering moves four bytes for each value, and no dictionary is ever expanded whole.

use parquet::basic::{Compression, Type as Physical};
use rayon::prelude::*;

use super::batch::{Batch, Decoded};
use super::dictionary::Dictionary;
use super::writer::Writer;
use super::{Piece, SEGMENT_BYTES, decode};
use crate::Result;
use crate::error::{Parsed, ensure};
use crate::format::output::Chunk;
use crate::schema::Column;
use crate::values::{Values, try_reserve};

/// From here up, a reference is this plus the definition level of a null.
const NULL: u32 = u32::MAX - u8::MAX as u32;
/// Past this size, entries are no longer kept distinct.
const MAX_DISTINCT_BYTES: usize = 4 << 20;
/// The dictionary that an output chunk tries when they are not: sorting may have made them repeat.
const TRIAL_DICTIONARY_BYTES: usize = 128 << 10;
/// Values this long would fill that at once, so they are written plain, by several threads.
const LONG_VALUE: usize = 1 << 10;
/// A footer's sizes are believed this far when memory is reserved.
const MAX_LIKELY_COMPRESSION: u64 = 16;
/// Rows are gathered in batches that fit the processor's cache.
const BATCH_LEVELS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;

/// Can be loaded again and again, since fresh memory is slow to get.
#[derive(Default)]
pub struct Held {
    /// The entries, for as long as they are distinct.
    distinct: Option<Dictionary>,
    /// The entries otherwise.
    pool: Values,
    longest: usize,
    references: Vec<u32>,
    /// Empty in a column that does not repeat, as `row_levels` is.
    rep: Vec<u8>,
    /// Where each row's levels start and end.
    row_levels: Vec<(u32, u32)>,
}

impl Held {
    /// Replaces the contents with output column number `index`. From then on, each row is known
    /// by its entry in `places`, if there are any.
    pub fn load(
        &mut self,
        index: usize,
        column: &Column,
        pieces: &[Piece<'_>],
        places: Option<&[u32]>,
    ) -> Result<()> {
        self.distinct = Some(Dictionary::new(column.leaf.width()));
        self.pool.reset(column.leaf.width());
        self.rep.clear();
        self.row_levels.clear();
        // Memory that is reserved but untouched costs nothing, and a growing vector is copied.
        let (mut rows, mut bytes) = (0, 0);
        for piece in pieces {
            let most = piece.row_group.bytes() * MAX_LIKELY_COMPRESSION;
            rows += piece.row_group.rows.min(most) as usize;
            bytes += piece.chunk(index).map_or(0, |chunk| chunk.size.min(most)) as usize;
        }
        self.pool.try_reserve(rows, bytes);
        let mut unfilled = places.filter(|_| column.max_rep == 0);
        self.references.resize(unfilled.map_or(0, <[u32]>::len), NULL);
        try_reserve(&mut self.references, if unfilled.is_some() { 0 } else { rows });

        let (mut remap, mut remapped, mut entries) = (Vec::new(), None, Vec::new());
        decode(index, column, pieces, |piece, Decoded { batch, dictionary }| {
            entries.clear();
            if batch.indexed {
                if remapped.replace(piece) != Some(piece) {
                    remap.clear();
                    self.add_entries(dictionary, &mut remap)?;
                }
                entries.extend(batch.indices.iter().map(|&index| remap[index as usize]));
            } else {
                self.add_entries(&batch.values, &mut entries)?;
            }
            include_nulls(&mut entries, &batch.def, column.max_def);
            self.rep.extend_from_slice(&batch.rep);
            self.add_references(&entries, unfilled.as_mut())
        })?;
        if let Some(places) = places.filter(|_| column.max_rep > 0) {
            self.row_levels.resize(places.len(), (0, 0));
            let mut end = 0;
            for (row, &place) in self.rep.chunk_by(|_, next| *next > 0).zip(places) {
                self.row_levels[place as usize] = (end, end + row.len() as u32);
                end += row.len() as u32;
            }
        }
        self.longest = self.entries().longest();
        Ok(())
    }

    pub fn entries(&self) -> &Values {
        self.distinct.as_ref().map_or(&self.pool, |distinct| &distinct.values)
    }

    /// In a column that does not repeat, each row's entry. A null is beyond the last entry.
    pub fn references(&self) -> &[u32] {
        &self.references
    }

    /// Encodes these rows, in this order.
    pub fn write(
        &self,
        column: &Column,
        rows: &[u32],
        compression: Compression,
        with_bloom_filter: bool,
    ) -> Parsed<Chunk> {
        let row_bytes = self.pool.encoded().len() / self.references.len().max(1);
        if with_bloom_filter || row_bytes < LONG_VALUE {
            return self.write_segment(column, rows, compression, with_bloom_filter, true);
        }
        let segments = rows.par_chunks((SEGMENT_BYTES as usize).div_ceil(row_bytes));
        let write = |rows| self.write_segment(column, rows, compression, false, false);
        segments.with_max_len(1).map(write).collect::<Parsed<_>>().map(Chunk::joined)
    }

    fn write_segment(
        &self,
        column: &Column,
        rows: &[u32],
        compression: Compression,
        with_bloom_filter: bool,
        tries_dictionary: bool,
    ) -> Parsed<Chunk> {
        let mut writer = Writer::new(column, compression);
        let entries = self.entries();
        if with_bloom_filter {
            let levels = rows.iter().map(|&row| self.levels_of(row).len() as u64);
            writer.build_bloom_filter(levels.sum());
        }
        let repeats = self.distinct.is_some() && entries.len() * 2 <= self.references.len();
        let limit = if repeats { MAX_DISTINCT_BYTES } else { TRIAL_DICTIONARY_BYTES };
        let tries_dictionary = tries_dictionary && column.leaf.physical != Physical::BOOLEAN;
        writer.use_dictionary(tries_dictionary.then_some(limit));
        writer.start_input(false);
        let mut batch = Batch::new(column);
        batch.indexed = repeats;
        let levels = if repeats { BATCH_LEVELS } else { BATCH_BYTES / self.longest.max(1) };
        let mut rest = rows;
        while !rest.is_empty() {
            batch.clear();
            rest = &rest[self.gather(rest, levels.clamp(1, BATCH_LEVELS), &mut batch)..];
            separate_nulls(&mut batch, column.max_def);
            if !repeats {
                batch.values.extend_from_scattered(entries, &batch.indices);
            }
            writer.push(Decoded { batch: &batch, dictionary: entries })?;
        }
        writer.finish()
    }

    /// Puts the references of about `levels` levels in the batch. Returns the rows taken.
    fn gather(&self, rows: &[u32], levels: usize, batch: &mut Batch) -> usize {
        let references = &self.references[..];
        if self.row_levels.is_empty() {
            batch.indices.extend(rows.iter().take(levels).map(|&row| references[row as usize]));
            return batch.indices.len();
        }
        let mut taken = 0;
        while taken < rows.len() && batch.indices.len() < levels {
            let own = self.levels_of(rows[taken]);
            batch.indices.extend_from_slice(&references[own.clone()]);
            batch.rep.extend_from_slice(&self.rep[own]);
            taken += 1;
        }
        taken
    }

    fn levels_of(&self, row: u32) -> std::ops::Range<usize> {
        let row = row as usize;
        self.row_levels.get(row).map_or(row..row + 1, |&(start, end)| start as usize..end as usize)
    }

    /// Appends each value's entry to `entries`.
    fn add_entries(&mut self, values: &Values, entries: &mut Vec<u32>) -> Parsed<()> {
        let bytes = self.entries().encoded().len() + values.encoded().len();
        ensure(bytes < NULL as usize, "a column holds too much to sort: over 4 GiB")?;
        if let Some(distinct) = &mut self.distinct {
            distinct.intern_range(values, 0..values.len(), entries);
            if let Some(full) = self.distinct.take_if(|it| it.bytes() > MAX_DISTINCT_BYTES) {
                self.pool.extend_from_range(&full.values, 0..full.len());
            }
        } else {
            let first = self.pool.len() as u32;
            self.pool.extend_from_range(values, 0..values.len());
            entries.extend(first..first + values.len() as u32);
        }
        Ok(())
    }

    /// `unfilled` are the places of the rows from these on.
    fn add_references(&mut self, references: &[u32], unfilled: Option<&mut &[u32]>) -> Parsed<()> {
        let Some(unfilled) = unfilled else {
            self.references.extend_from_slice(references);
            let fits = self.references.len() < NULL as usize;
            return ensure(fits, "a column holds too much to sort: over 2^32 values");
        };
        let places = unfilled.split_off(..references.len()).ok_or(super::WRONG_ROW_COUNT)?;
        let all = &mut self.references[..];
        places.iter().zip(references).for_each(|(&place, &it)| all[place as usize] = it);
        Ok(())
    }
}

/// Turns the values' entries into a reference for each level.
fn include_nulls(entries: &mut Vec<u32>, def: &[u8], max_def: u8) {
    let mut unplaced = entries.len();
    if unplaced < def.len() {
        entries.resize(def.len(), NULL);
        for (position, &level) in def.iter().enumerate().rev() {
            unplaced -= usize::from(level == max_def);
            entries[position] =
                if level == max_def { entries[unplaced] } else { NULL + u32::from(level) };
        }
    }
}

/// Turns the references in `indices` into definition levels and the values' entries.
fn separate_nulls(Batch { def, indices, .. }: &mut Batch, max_def: u8) {
    def.resize(indices.len(), max_def);
    if !indices.iter().fold(false, |any, &reference| any | (reference >= NULL)) {
        return;
    }
    let mut kept = 0;
    for (position, level) in def.iter_mut().enumerate() {
        let reference = indices[position];
        *level = if reference < NULL { max_def } else { reference as u8 };
        indices[kept] = reference;
        kept += usize::from(reference < NULL);
    }
    indices.truncate(kept);
}
