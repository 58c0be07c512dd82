//! One execution of a scan: a queue of morsels that its partitions share.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, Mutex};

use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr_common::physical_expr::snapshot_generation;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};

use super::bounds::Pruner;
use super::membership::Membership;
use super::morsel::Morsel;
use super::piece::Batches;
use super::preview::Preview;
use super::source::{Scan, WORTHWHILE_WORK, work_in};
use crate::{Error, Result, lock, unblocked};

/// Several morsels for each partition even out their finishing times.
const MORSELS_PER_PARTITION: u64 = 4;
/// A remote morsel is fetched before it is decoded, so it is kept small.
const REMOTE_MORSEL_BYTES: u64 = 32 << 20;
const FETCH_AHEAD_BYTES: u64 = 64 << 20;
const MOST_FETCHES_AHEAD: u64 = 32;

pub struct Run {
    scan: Arc<Scan>,
    queue: Mutex<VecDeque<Morsel>>,
    /// For remote files, how many morsels each partition fetches at once.
    fetches_ahead: Option<usize>,
    pruning: Mutex<Option<Arc<Pruning>>>,
    preview: Option<Preview>,
}

/// What the filters rule out, until a join or a sort tightens one of them.
struct Pruning {
    generation: u64,
    /// With its verdict on each of the snapshot's files.
    pruner: Option<(Pruner, Vec<bool>)>,
    membership: Membership,
}

impl Run {
    pub fn new(scan: Arc<Scan>) -> Self {
        let files = || scan.files.iter().map(|index| (*index, &scan.table.snapshot.files[*index]));
        let partitions = scan.partitions as u64;
        let total = files().map(|(_, file)| work_in(file)).fold(0, u64::saturating_add);
        let mut each = match partitions {
            1 => u64::MAX,
            _ => (total / (partitions * MORSELS_PER_PARTITION)).max(WORTHWHILE_WORK),
        };
        let is_remote = files().any(|(_, file)| file.store.is_remote());
        if is_remote {
            each = each.min(REMOTE_MORSEL_BYTES);
        }
        let mut queue = VecDeque::new();
        for (index, file) in files() {
            let (parts, opened) =
                (work_in(file).div_ceil(each).min(1 << 16) as usize, Arc::default());
            let morsel = |part| Morsel { file: index, part, parts, opened: Arc::clone(&opened) };
            queue.extend((0..parts).map(morsel));
        }
        let morsels = queue.len().max(1) as u64;
        let fitting = FETCH_AHEAD_BYTES / (total / morsels).max(1);
        let ahead = fitting.min(morsels.div_ceil(partitions)).clamp(1, MOST_FETCHES_AHEAD);
        let fetches_ahead = is_remote.then_some(ahead as usize);
        let preview = Preview::of(&scan);
        Self { scan, queue: queue.into(), fetches_ahead, pruning: Mutex::default(), preview }
    }

    /// Keeps only one partition's morsels, for a caller that shares no queue.
    pub fn keep_share_of(&self, partition: usize) {
        let mut turns = (0..self.scan.partitions).cycle();
        lock(&self.queue).retain(|_| turns.next() == Some(partition));
    }

    pub fn stream(self: Arc<Self>, batch_rows: usize) -> SendableRecordBatchStream {
        let (schema, fetches_ahead) = (self.scan.schema.clone(), self.fetches_ahead);
        let start_next = move || {
            let (morsel, run) = (lock(&self.queue).pop_front()?, self.clone());
            let read = move || run.read(&morsel, batch_rows);
            Some(match fetches_ahead {
                Some(_) => unblocked(read).left_future(),
                None => future::ready(read()).right_future(),
            })
        };
        let batches = stream::iter(iter::from_fn(start_next))
            .buffered(fetches_ahead.unwrap_or(1))
            .map_ok(stream::iter)
            .try_flatten()
            .map_err(DataFusionError::from);
        make_cooperative(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }

    fn read(&self, morsel: &Morsel, batch_rows: usize) -> Result<Batches> {
        let pruning = self.pruning();
        if pruning.pruner.as_ref().is_some_and(|(_, keep)| !keep[morsel.file]) {
            return Ok(Box::new(iter::empty()));
        }
        let (table, file) = (self.scan.table.clone(), morsel.file);
        let locate = move |error: Error| {
            let place = format!("{}: {}", table.name(), table.snapshot.files[file].path);
            Error::InTable { table: place, cause: error.into() }
        };
        let pruner = pruning.pruner.as_ref().map(|(pruner, _)| pruner);
        let batches = morsel.read(&self.scan, pruner, self.preview.as_ref(), batch_rows);
        let batches = batches.map_err(&locate)?;
        let mut membership = pruning.membership.clone();
        Ok(Box::new(batches.map(move |batch| Ok(membership.sift(batch.map_err(&locate)?)))))
    }

    fn pruning(&self) -> Arc<Pruning> {
        let Scan { filters, table, schema, .. } = &*self.scan;
        let generation = filters.iter().map(snapshot_generation).fold(0, u64::wrapping_add);
        let mut current = lock(&self.pruning);
        current.take_if(|pruning| pruning.generation != generation);
        let work_out = || {
            let pruner = Pruner::new(filters, &table.plain_schema).map(|pruner| {
                let keep = pruner.keep(table.snapshot.bounds());
                (pruner, keep)
            });
            Arc::new(Pruning { generation, pruner, membership: Membership::of(filters, schema) })
        };
        current.get_or_insert_with(work_out).clone()
    }
}
