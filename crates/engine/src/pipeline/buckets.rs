//! Shares rows out among files by their keys, so that each share can be worked on in memory.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExprRef;
use futures::TryStreamExt;
use lakewarden_functions::by_number;

use super::chunk::{Chunk, Codes, merge_batches};
use super::compact::compact_batch;
use super::sizes;
use super::stand_in::BatchStream;
use crate::memory::{Memory, Overflow, Place};

const BUCKET_BITS: u64 = 6;
const BUCKETS: usize = 1 << BUCKET_BITS;

/// A bucket that is still too large is split again, until it is this many splits deep. Beyond
/// that, the likely cause is one key, which no hash can divide.
pub(super) const DEEPEST: u64 = 3;

/// Equal keys meet in one bucket of any two of the same depth. Each bucket keeps its rows' order.
pub(super) struct Buckets {
    keys: Vec<PhysicalExprRef>,
    /// Each depth has its own bits of the hash. A new seed would be lost on a leading null key.
    shift: u64,
    file: Overflow,
    places: Vec<Vec<Place>>,
    /// Rows wait here until each bucket's part of them is worth a write.
    waiting: Vec<RecordBatch>,
    bytes: usize,
    most_bytes: usize,
}

impl Buckets {
    pub fn new(keys: Vec<PhysicalExprRef>, depth: u64, context: &TaskContext) -> Result<Self> {
        Ok(Self {
            keys,
            shift: 32 + depth * BUCKET_BITS,
            file: Overflow::new(Memory::of(context)?, Arc::default()),
            places: vec![Vec::new(); BUCKETS],
            waiting: Vec::new(),
            bytes: 0,
            most_bytes: (sizes::share(context)? / 16).min(8 << 20),
        })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.bytes += batch.get_array_memory_size();
        self.waiting.push(batch);
        if self.bytes >= self.most_bytes { self.flush() } else { Ok(()) }
    }

    /// Adds the rest of the rows, and gives each bucket unless it is empty.
    pub async fn finish(mut self, mut rest: BatchStream) -> Result<Vec<Option<BatchStream>>> {
        while let Some(batch) = rest.try_next().await? {
            self.push(batch)?;
        }
        self.flush()?;
        let file = Arc::new(self.file);
        Ok(self.places.into_iter().map(|it| (!it.is_empty()).then(|| file.read_all(it))).collect())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(schema) = self.waiting.first().map(RecordBatch::schema) else { return Ok(()) };
        let whole = merge_batches(&schema, std::mem::take(&mut self.waiting))?;
        self.bytes = 0;
        let mut hashes = vec![0; whole.num_rows()];
        let keys = self.keys.iter().map(|key| key.evaluate(&whole)?.into_array(hashes.len()));
        create_hashes(
            keys.collect::<Result<Vec<_>>>()?,
            &QualityRandomState::with_seed(1),
            &mut hashes,
        )?;
        let numbers: Vec<_> =
            hashes.iter().map(|hash| (hash >> self.shift) as u32 % BUCKETS as u32).collect();
        let (starts, rows) = by_number(&numbers, BUCKETS);
        let (rows, whole) = (Codes::from(rows), Chunk::flat(&whole));
        for (places, ends) in self.places.iter_mut().zip(starts.windows(2)) {
            if let count @ 1.. = (ends[1] - ends[0]) as usize {
                let own = whole.select(&rows.slice(ends[0] as usize, count))?.to_batch(&schema)?;
                places.push(self.file.write_batch(&compact_batch(&own)?)?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, Int64Array};
    use datafusion::physical_expr::expressions::col;
    use datafusion::prelude::SessionConfig;
    use futures::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_bucket_splits_again_though_its_first_key_is_null() -> Result<()> {
        const ROWS: usize = 200_000;
        let nulls: ArrayRef = Arc::new(Int64Array::new_null(ROWS));
        let numbers = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
        let batch = RecordBatch::try_from_iter([("a", nulls), ("b", numbers)])?;
        let keys = vec![col("a", &batch.schema())?, col("b", &batch.schema())?];
        let config = SessionConfig::new().with_extension(Arc::new(Memory::new(1)?));
        let context = TaskContext::default().with_session_config(config);
        let mut rows = stream::iter([Ok(batch)]).boxed();
        for depth in 0..DEEPEST {
            let buckets = Buckets::new(keys.clone(), depth, &context)?.finish(rows).await?;
            let mut used: Vec<_> = buckets.into_iter().flatten().collect();
            assert!(used.len() > BUCKETS / 8, "{} at depth {depth}", used.len());
            rows = used.swap_remove(0);
        }
        Ok(())
    }
}
