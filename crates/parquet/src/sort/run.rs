//! Sorts as many rows as fit in memory, one column at a time.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parquet::basic::Compression;
use rayon::prelude::*;

use crate::column::{self, Held, Piece};
use crate::format::footer::RowGroup;
use crate::format::output::Chunk;
use crate::pieces::ensure_wanted;
use crate::{Merge, Result};

/// More threads share the row groups of these columns.
const MAX_COLUMNS_AT_ONCE: usize = 4;
const REGION_BITS: u32 = 6;

/// The memory that sorting this row group takes.
pub fn weight(group: &RowGroup, columns: usize, key_columns: usize) -> u64 {
    let held = group.largest_chunk.saturating_add(group.most_levels.saturating_mul(12));
    // Its input and output, keys and order, and a byte for each value that loses its run.
    let per_row = 12 + columns as u64;
    let encoded = (2 * group.bytes()).saturating_add(group.rows.saturating_mul(per_row));
    encoded.saturating_add(held.saturating_mul(columns_at_once(columns).max(key_columns) as u64))
}

fn columns_at_once(columns: usize) -> usize {
    rayon::current_num_threads().min(MAX_COLUMNS_AT_ONCE).min(columns)
}

/// Rows in the order of their keys. Equal ones keep their order.
///
/// A column is not held in the inputs' order, from which nearly every value fetched would miss the
/// cache. Its rows are dealt to a few regions as they are read, each for one part of the curve.
pub struct Ordered {
    /// Where each input row is held.
    places: Vec<u32>,
    /// The places, in order.
    sorted: Vec<u32>,
    /// Where each stretch of the curve ends in `sorted`.
    ends: Vec<usize>,
}

impl Ordered {
    /// `starts` are the first keys of the stretches.
    pub fn new(mut keys: Vec<u32>, starts: &[u32]) -> Self {
        let mut sorted = sort(&keys);
        let position = |start: &u32| sorted.partition_point(|&row| keys[row as usize] < *start);
        let ends = starts.iter().skip(1).map(position).chain([sorted.len()]).collect();
        let region = |key: u32| key >> (u32::BITS - REGION_BITS);
        let first =
            |own: u32| sorted.partition_point(|&row| region(keys[row as usize]) < own) as u32;
        let mut next: Vec<_> = (0..1 << REGION_BITS).map(first).collect();
        for key in &mut keys {
            let next = &mut next[region(*key) as usize];
            (*key, *next) = (*next, *next + 1);
        }
        let places = keys;
        sorted
            .par_chunks_mut(1 << 16)
            .for_each(|rows| rows.iter_mut().for_each(|row| *row = places[*row as usize]));
        Self { places, sorted, ends }
    }

    /// The places of each stretch that has any rows, with its position among the stretches.
    pub fn stretches(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let stretches = starts.zip(&self.ends).map(|(start, &end)| &self.sorted[start..end]);
        stretches.enumerate().filter(|(_, places)| !places.is_empty())
    }
}

/// Deals the rows out by their keys' first bits, and then sorts each hand.
fn sort(keys: &[u32]) -> Vec<u32> {
    let bits = (keys.len() / 64).max(2).ilog2().min(14);
    let hand = |key: u32| (key >> (u32::BITS - bits)) as usize;
    let mut ends = vec![0u32; 1 << bits];
    keys.iter().for_each(|&key| ends[hand(key)] += 1);
    let mut total = 0;
    for end in &mut ends {
        total += std::mem::replace(end, total);
    }
    let mut rows = vec![0; keys.len()];
    for (row, &key) in (0..).zip(keys) {
        let end = &mut ends[hand(key)];
        rows[*end as usize] = row;
        *end += 1;
    }
    let (mut rest, mut start) = (&mut rows[..], 0);
    let hands = ends.iter().filter_map(|&end| {
        rest.split_off_mut(..(end - std::mem::replace(&mut start, end)) as usize)
    });
    hands.collect::<Vec<_>>().into_par_iter().for_each_init(Vec::new, |keyed, hand| {
        keyed.clear();
        keyed.extend(hand.iter().map(|&row| u64::from(keys[row as usize]) << 32 | u64::from(row)));
        keyed.sort_unstable();
        hand.iter_mut().zip(&*keyed).for_each(|(row, keyed)| *row = *keyed as u32);
    });
    rows
}

pub struct Encoding<'a> {
    pub compression: Compression,
    /// The output columns that get one.
    pub bloom_filters: &'a [usize],
    /// What to report as progress in all.
    pub input_bytes: u64,
}

/// A row group for each list of places. `spare` is memory to use again.
pub fn encode(
    merge: &Merge<'_>,
    pieces: &[Piece<'_>],
    ordered: &Ordered,
    groups: &[&[u32]],
    encoding: Encoding<'_>,
    spare: &mut Vec<Held>,
) -> Result<Vec<Vec<Chunk>>> {
    let columns = &merge.schema.columns;
    // The largest first, so that threads finish together.
    let sizes = column::sizes(columns.len(), pieces);
    let (mut queue, claimed) = (Vec::from_iter(0..columns.len()), AtomicUsize::new(0));
    queue.sort_by_key(|&index| Reverse(sizes[index]));
    let work = |held: &mut Held| -> Result<Vec<(usize, Vec<Chunk>)>> {
        let mut done = Vec::new();
        while let Some(&index) = queue.get(claimed.fetch_add(1, Relaxed)) {
            ensure_wanted(merge.source)?;
            held.load(index, &columns[index], pieces, Some(&ordered.places))?;
            let has_filter = encoding.bloom_filters.contains(&index);
            let write = |rows: &&[u32]| {
                ensure_wanted(merge.source)?;
                held.write(&columns[index], rows, encoding.compression, has_filter)
                    .map_err(|fault| fault.in_output())
            };
            done.push((index, groups.par_iter().map(write).collect::<Result<_>>()?));
            (merge.progress)(encoding.input_bytes / columns.len() as u64);
        }
        Ok(done)
    };
    let lanes = columns_at_once(columns.len());
    spare.resize_with(lanes.max(spare.len()), Held::default);
    let done =
        spare[..lanes].par_iter_mut().with_max_len(1).map(work).collect::<Result<Vec<_>>>()?;
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    let mut row_groups: Vec<Vec<Chunk>> = groups.iter().map(|_| Vec::new()).collect();
    for (_, chunks) in done {
        row_groups.iter_mut().zip(chunks).for_each(|(group, chunk)| group.push(chunk));
    }
    Ok(row_groups)
}
