//! Merges files into one. A few row groups are under way at once, each on a thread that reads its
//! inputs, has rayon's pool merge its columns, and in its turn writes each as soon as it is ready.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};

use parquet::basic::Compression;
use roaring::RoaringTreemap;

use crate::column::{self, Piece};
use crate::error::Fault;
use crate::format::output::{Chunk, FileWriter};
use crate::lanes::Lane;
use crate::pieces::{ensure_wanted, with_pieces};
use crate::plan::{self, Slot, TARGET_BYTES};
use crate::{Error, Extent, Footer, Layout, Result, Scalar, Schema, Source};

/// Row groups shrink to fit a small memory allowance, but no further than this.
const MIN_GROUP_BYTES: u64 = 8 << 20;
/// A row group under way holds its input and its output.
const COPIES: u64 = 2;
/// A decoded page is held as decompressed bytes, as values, and as the start of a new page.
const DECODED_COPIES: u64 = 3;
/// No writer's pages or dictionaries are expected to be larger.
const LARGEST_LIKELY_PAGE: u64 = 64 << 20;
/// Smaller row groups are merged sooner than they are handed to other threads.
const PARALLEL_BYTES: u64 = 128 << 10;

/// Replaces the nulls of a top-level column.
#[derive(Debug, Clone)]
pub enum Fill {
    Constant(Scalar),
    /// `first` plus the row's position in its file, counting deleted rows.
    Position {
        first: i64,
    },
}

pub struct Input<'a> {
    pub footer: &'a Footer,
    pub layout: &'a Layout,
    /// Positions in the file of rows to leave out.
    pub deleted: Option<&'a RoaringTreemap>,
    /// By output column.
    pub fills: Vec<(usize, Fill)>,
}

pub struct Merge<'a> {
    pub schema: &'a Schema,
    pub inputs: &'a [Input<'a>],
    pub source: &'a dyn Source,
    /// For the new footer. Nothing is carried over unless it is given here.
    pub keys: &'a [(String, String)],
    /// The bytes that the merge may hold. See [`Merge::memory_needed`].
    pub memory: u64,
    /// Told how many more input bytes are done.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

#[derive(Debug, Clone)]
pub struct Summary {
    pub rows: u64,
    pub bytes: u64,
    /// One for each leaf column.
    pub columns: Vec<ColumnSummary>,
}

#[derive(Debug, Clone, Default)]
pub struct ColumnSummary {
    /// Rows in which the leaf is null or, if it repeats, its outermost list or map is.
    pub null_rows: u64,
    pub extent: Extent,
}

/// A row group's chunks, in order. Each is waited for.
type Chunks<'a> = &'a mut dyn Iterator<Item = Result<Chunk>>;

/// The output, and whose turn it is to add to it.
struct Turns<'a, W: Write> {
    writer: FileWriter<'a, W>,
    next: usize,
    failure: Option<Error>,
}

impl Merge<'_> {
    /// The memory with which merging some files of this total size runs at full speed, unless
    /// they are highly compressed.
    pub fn memory_wanted(input_bytes: u64) -> u64 {
        let lanes = Lane::count() as u64 + 1;
        (COPIES + 1) * input_bytes.min(lanes * TARGET_BYTES) + (1 << 20)
    }

    /// The least memory in which these files can be merged, since row groups are read whole.
    pub fn memory_needed<'f>(footers: impl Iterator<Item = &'f Footer> + Clone) -> u64 {
        let groups = footers.clone().flat_map(|footer| &footer.row_groups);
        COPIES * groups.map(|group| group.bytes()).max().unwrap_or(0) + decoding_memory(footers)
    }

    /// Writes the file, and flushes `sink` every few MiB.
    ///
    /// Blocks on rayon's global pool, so it must be called from outside it.
    pub fn write(&self, sink: impl Write + Send) -> Result<Summary> {
        let footers = self.inputs.iter().map(|input| input.footer);
        let memory = self.memory.saturating_sub(decoding_memory(footers));
        let slots = plan::slots(self.inputs);
        let all_fit = COPIES * bytes_of(&slots) <= memory;
        let max_bytes = if all_fit { TARGET_BYTES } else { memory / COPIES };
        let groups = plan::row_groups(&slots, max_bytes.clamp(MIN_GROUP_BYTES, TARGET_BYTES));
        let groups: Vec<_> = groups.into_iter().map(|range| &slots[range]).collect();
        let largest = groups.iter().map(|group| bytes_of(group)).max().unwrap_or(0);
        let affordable = (memory / (COPIES * largest).max(1)) as usize;
        let is_remote = self.source.is_remote();
        let lanes = affordable.min(groups.len()).min(Lane::count() + usize::from(is_remote));

        let compression = commonest_compression(&slots);
        let writer = FileWriter::new(sink, self.schema, compression)?;
        let turns = Mutex::new(Turns { writer, next: 0, failure: None });
        let (turn_ended, claimed) = (Condvar::new(), AtomicUsize::new(0));
        let turn_of = |number: usize| {
            let turns = turns.lock().unwrap_or_else(PoisonError::into_inner);
            let turns = turn_ended.wait_while(turns, |turns| turns.next != number);
            turns.unwrap_or_else(PoisonError::into_inner)
        };
        let lane = || {
            let has_work = || claimed.load(Relaxed) < groups.len();
            let _lane = (largest >= MIN_GROUP_BYTES && !is_remote).then(|| Lane::enter(has_work));
            loop {
                let number = claimed.fetch_add(1, Relaxed);
                let Some(group) = groups.get(number) else { return };
                let rows = group.iter().map(|slot| slot.kept_rows).sum();
                let written =
                    self.merge_group(group, compression, |chunks| match &mut *turn_of(number) {
                        Turns { writer, failure: None, .. } => writer.write_row_group(rows, chunks),
                        _ => Ok(()),
                    });
                let mut turns = turn_of(number);
                turns.failure = turns.failure.take().or(written.err());
                turns.next += 1;
                turn_ended.notify_all();
                if turns.failure.is_some() {
                    return claimed.store(groups.len(), Relaxed);
                }
                drop(turns);
                (self.progress)(bytes_of(group));
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..lanes {
                scope.spawn(lane);
            }
            lane();
        });
        let turns = turns.into_inner().unwrap_or_else(PoisonError::into_inner);
        turns.failure.map_or_else(|| Ok(turns.writer.finish(self.keys)?.0), Err)
    }

    /// Never panics, which would leave the other lanes waiting for its turn to end.
    fn merge_group(
        &self,
        group: &[Slot<'_>],
        codec: Compression,
        write: impl FnOnce(Chunks<'_>) -> Result<()>,
    ) -> Result<()> {
        let merge = || with_pieces(self.source, group, |it| self.merge_pieces(it, codec, write));
        catch_unwind(AssertUnwindSafe(merge)).unwrap_or_else(|_| Err(internal_fault()))
    }

    fn merge_pieces(
        &self,
        pieces: &[Piece<'_>],
        codec: Compression,
        write: impl FnOnce(Chunks<'_>) -> Result<()>,
    ) -> Result<()> {
        let columns = &self.schema.columns;
        let merge = &|index: usize| {
            ensure_wanted(self.source)?;
            column::merge(index, &columns[index], pieces, codec)
        };
        if pieces.iter().map(|piece| piece.row_group.bytes()).sum::<u64>() < PARALLEL_BYTES {
            return write(&mut (0..columns.len()).map(merge));
        }
        let is_wanted = &AtomicBool::new(true);
        rayon::in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for index in starting_order(&column::sizes(columns.len(), pieces)) {
                let sender = sender.clone();
                scope.spawn(move |_| {
                    if is_wanted.load(Relaxed) {
                        _ = sender.send((index, merge(index)));
                    }
                });
            }
            drop(sender);
            let mut ready: Vec<_> = columns.iter().map(|_| None).collect();
            let wait_for = |wanted: usize| loop {
                if let Some(chunk) = ready[wanted].take() {
                    return chunk;
                }
                let (index, chunk) = receiver.recv().map_err(|_| internal_fault())?;
                ready[index] = Some(chunk);
            };
            let written = write(&mut (0..columns.len()).map(wait_for));
            is_wanted.store(false, Relaxed);
            written
        })
    }
}

/// The file's order, in which few chunks wait to be written, but for columns so large that the
/// other threads would have nothing to do if they came late.
fn starting_order(sizes: &[u64]) -> Vec<usize> {
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    let large = total / (2 * rayon::current_num_threads() as u64);
    let mut order = Vec::from_iter(0..sizes.len());
    order.sort_by_key(|&index| sizes[index] < large);
    order
}

fn internal_fault() -> Error {
    Fault::from("an internal fault").in_output()
}

pub(crate) fn bytes_of(slots: &[Slot<'_>]) -> u64 {
    slots.iter().map(|slot| slot.row_group.bytes()).sum()
}

/// What the pool's threads hold of decoded pages, which compression does not shrink.
fn decoding_memory<'f>(footers: impl Iterator<Item = &'f Footer>) -> u64 {
    let groups = footers.flat_map(|footer| &footer.row_groups);
    let page = groups.map(|group| group.largest_chunk).max().unwrap_or(0).min(LARGEST_LIKELY_PAGE);
    DECODED_COPIES * page * rayon::current_num_threads() as u64
}

pub(crate) fn commonest_compression(slots: &[Slot<'_>]) -> Compression {
    let mut totals: Vec<(Compression, u64)> = Vec::new();
    for Slot { row_group, kept_rows, .. } in slots {
        let Some(compression) = row_group.compression else { continue };
        match totals.iter_mut().find(|(known, _)| *known == compression) {
            Some((_, rows)) => *rows = rows.saturating_add(*kept_rows),
            None => totals.push((compression, *kept_rows)),
        }
    }
    match totals.into_iter().max_by_key(|(_, rows)| *rows) {
        // Spark's filters fail on the large raw LZ4 dictionaries that merging makes.
        None | Some((Compression::LZ4_RAW, _)) => Compression::SNAPPY,
        Some((commonest, _)) => commonest,
    }
}
