//! The rows of one fill.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::piece::Piece;
use super::reads::Columns;
use super::worth::Worth;
use crate::executor::{Job, in_parallel};
use crate::memory::{Evictable, Hold, Memory, Overflow};
use crate::pipeline::{Chunk, ChunkStream, Origin, PipelineExec, Vector, batch_bytes};

/// Smaller chunks are merged, since each piece has a fixed cost.
const ROWS_PER_PIECE: usize = 2048;
/// However small it is, a chunk may keep whole Parquet pages in memory.
const MAX_WAITING_CHUNKS: usize = 16;

pub(super) struct Store {
    /// Which of the view's columns these are.
    columns: Columns,
    pub origins: Vec<Origin>,
    partitions: Vec<Mutex<Vec<Arc<Piece>>>>,
    dictionaries: Mutex<Dictionaries>,
    overflow: Overflow,
    memory: Arc<Memory>,
    /// The rows and bytes of the pieces so far.
    size: Mutex<(usize, usize)>,
}

/// The dictionaries that pieces refer to, by address. They stay in memory.
#[derive(Default)]
struct Dictionaries {
    held: HashMap<usize, (ArrayRef, Hold)>,
    bytes: usize,
}

impl Store {
    pub async fn fill(
        job: Job,
        columns: &Columns,
        memory: &Arc<Memory>,
        spilled: &Arc<AtomicU64>,
        worth: Option<Arc<Worth>>,
    ) -> Result<Arc<Self>> {
        let pipeline = PipelineExec::continuing(&job.plan);
        let partitions = 0..job.plan.output_partitioning().partition_count();
        let store = Arc::new(Self {
            columns: columns.clone(),
            origins: pipeline.origins().to_vec(),
            partitions: partitions.clone().map(|_| Mutex::default()).collect(),
            dictionaries: Mutex::default(),
            overflow: Overflow::new(memory.clone(), spilled.clone()),
            memory: memory.clone(),
            size: Mutex::default(),
        });
        memory.may_evict(Arc::downgrade(&store) as Weak<dyn Evictable>);
        let most_bytes = batch_bytes(job.context.session_config().batch_size()) / 2;
        let fills = partitions.map(|partition| {
            let chunks = pipeline.chunks(partition, &job.context)?;
            Ok(store.clone().fill_partition(partition, chunks, most_bytes, worth.clone()))
        });
        in_parallel(fills.collect::<Result<Vec<_>>>()?).await?;
        Ok(store)
    }

    async fn fill_partition(
        self: Arc<Self>,
        partition: usize,
        mut chunks: ChunkStream,
        most_bytes: usize,
        worth: Option<Arc<Worth>>,
    ) -> Result<()> {
        let mut waiting: Vec<Chunk> = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            waiting.push(chunk);
            let rows: usize = waiting.iter().map(|chunk| chunk.rows).sum();
            if rows >= ROWS_PER_PIECE
                || waiting.len() == MAX_WAITING_CHUNKS
                || waiting.iter().map(Chunk::bytes).sum::<usize>() > most_bytes
            {
                self.add(partition, std::mem::take(&mut waiting))?;
                let (rows, bytes) = *self.size.lock();
                worth.iter().try_for_each(|it| it.check(rows, bytes, self.memory.cache_share()))?;
            }
        }
        if waiting.is_empty() { Ok(()) } else { self.add(partition, waiting) }
    }

    fn add(&self, partition: usize, mut chunks: Vec<Chunk>) -> Result<()> {
        let mut chunk = if chunks.len() == 1 { chunks.remove(0) } else { Chunk::merge(&chunks)? };
        for vector in &mut chunk.columns {
            if vector.codes.is_some() && !self.keep_dictionary(&vector.values) {
                *vector = Vector::flat(vector.flatten()?);
            }
        }
        let piece = Piece::new(&chunk, &self.memory, &self.overflow)?;
        let mut size = self.size.lock();
        *size = (size.0 + piece.rows, size.1 + piece.bytes);
        self.partitions[partition].lock().push(Arc::new(piece));
        Ok(())
    }

    /// Dictionaries cannot be evicted, so they may take only a part of the cache's memory.
    fn keep_dictionary(&self, values: &ArrayRef) -> bool {
        let address = Arc::as_ptr(values).addr();
        let mut dictionaries = self.dictionaries.lock();
        if dictionaries.held.contains_key(&address) {
            return true;
        }
        let bytes = values.get_array_memory_size();
        let fits = dictionaries.bytes + bytes <= self.memory.cache_share() / 4;
        let Some(hold) = fits.then(|| self.memory.hold(bytes)).flatten() else { return false };
        dictionaries.bytes += bytes;
        dictionaries.held.insert(address, (values.clone(), hold));
        true
    }

    /// Where one of the view's columns is among those held.
    pub fn position_of(&self, column: usize) -> usize {
        self.columns.range(..column).count()
    }

    pub fn pieces(&self) -> Vec<Arc<Piece>> {
        self.partitions.iter().flat_map(|pieces| pieces.lock().clone()).collect()
    }

    pub fn overflow(&self) -> &Overflow {
        &self.overflow
    }

    pub fn len(&self) -> usize {
        self.size.lock().0
    }

    pub fn bytes_held(&self) -> usize {
        let pieces: usize = self.pieces().iter().map(|piece| piece.bytes_held()).sum();
        pieces + self.dictionaries.lock().bytes
    }
}

impl Evictable for Store {
    fn evict(&self, bytes: usize) -> Result<usize> {
        let mut released = 0;
        for piece in self.pieces().iter().rev() {
            if released >= bytes {
                break;
            }
            released += piece.evict(&self.overflow)?;
        }
        Ok(released)
    }
}
