//! A queue of batches, in memory while there is room and else on disk.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;

use crate::memory::{Memory, Overflow, Place};
use crate::pipeline::compact_batch;

/// So few batches count as rows in flight.
const UNCOUNTED_BATCHES: usize = 2;

enum Columns {
    /// With the bytes that are reserved for them.
    Held(Vec<ArrayRef>, usize),
    Spilled(Vec<Place>),
}

pub(super) struct Backlog {
    batches: VecDeque<(Columns, usize)>,
    overflow: Overflow,
    held: MemoryReservation,
    /// The operators beside it need most of the memory.
    most_held: usize,
}

impl Backlog {
    /// It is one of `count` that share an allowance.
    pub fn new(memory: Arc<Memory>, held: MemoryReservation, count: usize) -> Self {
        let most_held = memory.pool_size() / 8 / count;
        let overflow = Overflow::new(memory, Arc::default());
        Self { batches: VecDeque::new(), overflow, held, most_held }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let columns = if self.batches.len() < UNCOUNTED_BATCHES {
            Columns::Held(batch.columns().to_vec(), 0)
        } else {
            let batch = compact_batch(&batch)?;
            let bytes = batch.get_array_memory_size();
            if self.held.size() + bytes <= self.most_held && self.held.try_grow(bytes).is_ok() {
                Columns::Held(batch.columns().to_vec(), bytes)
            } else {
                Columns::Spilled(self.overflow.write(batch.columns())?)
            }
        };
        self.batches.push_back((columns, batch.num_rows()));
        Ok(())
    }

    /// The oldest batch and its length, unless that is over `rows`.
    pub fn pop_within(&mut self, rows: usize) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        Ok(match self.batches.pop_front_if(|(_, length)| *length <= rows) {
            Some((Columns::Held(columns, bytes), rows)) => {
                self.held.shrink(bytes);
                Some((columns, rows))
            }
            Some((Columns::Spilled(places), rows)) => {
                let columns = places.iter().map(|place| self.overflow.read(place));
                Some((columns.collect::<Result<_>>()?, rows))
            }
            None => None,
        })
    }
}
