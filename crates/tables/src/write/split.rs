//! Sorting rows into their partitions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::arrow::row::{RowConverter, SortField};
use lakewarden_delta::Definition;

use crate::columns::{Column, VOID};
use crate::{Result, partitions};

const BATCH_ROWS: usize = 8192;

/// A partition's values as the log spells them, in partition order.
pub type Key = Vec<Option<String>>;

pub struct Splitter {
    pub partition_columns: Vec<usize>,
    pub stored_columns: Vec<usize>,
}

impl Splitter {
    pub fn new(definition: &Definition) -> Self {
        let columns = Column::all(definition);
        let position = |name: &str| columns.iter().position(|column| column.field.name == name);
        let is_stored = |column: &Column| !column.is_partition && column.field.data_type != VOID;
        Self {
            partition_columns: definition
                .partition_fields()
                .filter_map(|it| position(&it.name))
                .collect(),
            stored_columns: (0..columns.len())
                .filter(|index| is_stored(&columns[*index]))
                .collect(),
        }
    }

    /// Gives `take` each partition's rows, in their order and with only the stored columns.
    pub fn split(
        &self,
        batches: &[RecordBatch],
        mut take: impl FnMut(Key, &[RecordBatch]) -> Result<()>,
    ) -> Result<()> {
        self.shares(batches)?.into_iter().try_for_each(|(key, share)| take(key, &share.gather()?))
    }

    /// Finds each partition's rows, and leaves copying them for later.
    pub fn shares(&self, batches: &[RecordBatch]) -> Result<Vec<(Key, Share)>> {
        let Some(first) = batches.first() else { return Ok(Vec::new()) };
        let stored = batches.iter().map(|batch| batch.project(&self.stored_columns));
        let stored = stored.collect::<Result<Arc<[_]>, _>>()?;
        if self.partition_columns.is_empty() {
            return Ok(vec![(Key::new(), Share { stored, positions: None })]);
        }
        let field = |index: &usize| SortField::new(first.column(*index).data_type().clone());
        let converter = RowConverter::new(self.partition_columns.iter().map(field).collect())?;
        let mut partitions: HashMap<Box<[u8]>, Vec<(u32, u32)>> = HashMap::new();
        for (number, batch) in batches.iter().enumerate() {
            let values =
                converter.convert_columns(batch.project(&self.partition_columns)?.columns())?;
            for (row, value) in values.iter().enumerate() {
                let position = (number as u32, row as u32);
                match partitions.get_mut(value.data()) {
                    Some(positions) => positions.push(position),
                    None => drop(partitions.insert(value.data().into(), vec![position])),
                }
            }
        }
        let is_alone = partitions.len() == 1;
        let share = |positions: Vec<(u32, u32)>| {
            let (batch, row) = (&batches[positions[0].0 as usize], positions[0].1 as usize);
            let text = |index: &usize| partitions::text(batch.column(*index), row);
            let key = self.partition_columns.iter().map(text).collect::<Result<_>>()?;
            Ok((key, Share { stored: stored.clone(), positions: (!is_alone).then_some(positions) }))
        };
        partitions.into_values().map(share).collect()
    }
}

/// One partition's rows among some batches.
pub struct Share {
    stored: Arc<[RecordBatch]>,
    /// Each row's batch and place there, unless the partition has every row.
    positions: Option<Vec<(u32, u32)>>,
}

impl Share {
    pub fn gather(&self) -> Result<Vec<RecordBatch>> {
        let Some(positions) = &self.positions else { return Ok(self.stored.to_vec()) };
        let gather = |positions: &[(u32, u32)]| {
            // Arrow looks at every batch that it is given, so it gets only those with rows.
            let (mut sources, mut places) = (Vec::new(), Vec::with_capacity(positions.len()));
            for run in positions.chunk_by(|left, right| left.0 == right.0) {
                places.extend(run.iter().map(|(_, row)| (sources.len(), *row as usize)));
                sources.push(&self.stored[run[0].0 as usize]);
            }
            interleave_record_batch(&sources, &places)
        };
        Ok(positions.chunks(BATCH_ROWS).map(gather).collect::<Result<_, _>>()?)
    }
}
