//! Joins small chunks and cuts large ones, to a number of rows and of bytes.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::chunk::{Batches, Chunk};
use super::compact::compact_batch;
use super::exec::ChunkStream;
use super::sizes::{self, batch_bytes};

pub(super) fn gathered(chunks: ChunkStream, batch_size: usize) -> ChunkStream {
    const BATCHES: usize = 12;
    const BYTES_PER_ROW: usize = 32;
    let most_rows = BATCHES * batch_size;
    let next = stream::try_unfold(chunks.fuse(), move |mut chunks| async move {
        let (mut parts, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < most_rows
            && bytes < most_rows * BYTES_PER_ROW
            && let Some(chunk) = chunks.try_next().await?
        {
            rows += chunk.rows;
            bytes +=
                chunk.columns.iter().map(|it| it.values.get_buffer_memory_size()).sum::<usize>();
            parts.push(chunk);
        }
        (rows > 0).then(|| Ok((Chunk::merge(&parts)?, chunks))).transpose()
    });
    next.boxed()
}

/// Copies out the values, and gathers small chunks into full batches.
pub(super) fn flatten(
    chunks: ChunkStream,
    schema: SchemaRef,
    size: usize,
) -> BoxStream<'static, Result<RecordBatch>> {
    let gathered =
        BatchCoalescer::new(schema.clone(), size).with_biggest_coalesce_batch_size(Some(size / 2));
    let batches = chunks.map(move |chunk| chunk?.to_batch(&schema)).fuse();
    let next =
        stream::try_unfold((batches, gathered), move |(mut batches, mut gathered)| async move {
            let mut bytes = 0;
            while !gathered.has_completed_batch() {
                let Some(batch) = batches.try_next().await? else {
                    gathered.finish_buffered_batch()?;
                    break;
                };
                bytes += sizes::total(batch.columns());
                let is_full = bytes > batch_bytes(size) / 2;
                if is_full && gathered.is_empty() {
                    return Ok(Some((batch, (batches, gathered))));
                }
                gathered.push_batch(batch)?;
                if is_full {
                    gathered.finish_buffered_batch()?;
                }
            }
            Ok(gathered.next_completed_batch().map(|batch| (batch, (batches, gathered))))
        });
    next.boxed()
}

/// The rows in batches of at most `size`, none of which keeps a larger whole alive.
pub(super) fn slices(whole: RecordBatch, size: usize) -> Batches {
    match whole.num_rows() {
        0 => Box::new(std::iter::empty()),
        rows if rows <= size && sizes::total(whole.columns()) <= batch_bytes(size) => {
            Box::new(std::iter::once(Ok(whole)))
        }
        _ => compacted(whole, size),
    }
}

/// Like [`slices`], but even a batch that needs no cutting gets buffers of its own.
pub(super) fn compacted(whole: RecordBatch, size: usize) -> Batches {
    let parts = in_parts(Chunk::flat(&whole), size).flat_map(move |part| part.bounded(size));
    let schema = whole.schema();
    Box::new(parts.map(move |part| compact_batch(&part.to_batch(&schema)?)))
}

pub(super) fn in_parts(whole: Chunk, rows: usize) -> impl Iterator<Item = Chunk> + Send {
    (0..whole.rows).step_by(rows).map(move |start| whole.slice(start, rows.min(whole.rows - start)))
}

pub(super) fn cut<Parts: Iterator<Item = Chunk> + Send + 'static>(
    chunks: ChunkStream,
    parts: impl Fn(Chunk) -> Parts + Send + 'static,
) -> ChunkStream {
    chunks.map_ok(move |chunk| stream::iter(parts(chunk).map(Ok))).try_flatten().boxed()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, StringViewArray, StructArray};

    use super::*;
    use crate::pipeline::chunk::Vector;

    #[test]
    fn long_rows_make_short_batches() -> Result<()> {
        for (length, is_short) in [(20, false), (100_000, true)] {
            let text: ArrayRef = Arc::new(StringViewArray::from(vec!["x".repeat(length)]));
            let nested = Arc::new(StructArray::try_from(vec![("text", text.clone())])?);
            for column in [text, nested] {
                let schema = RecordBatch::try_from_iter([("c", column.clone())])?.schema();
                let chunk =
                    move |_| Ok(Chunk { columns: vec![Vector::flat(column.clone())], rows: 1 });
                let batches = flatten(stream::iter(0..100).map(chunk).boxed(), schema, 1024);
                let sizes = batches.map_ok(|batch| batch.num_rows()).try_collect::<Vec<_>>();
                let sizes = futures::executor::block_on(sizes)?;
                assert_eq!((sizes.iter().sum::<usize>(), sizes[0] < 20), (100, is_short));
            }
        }
        Ok(())
    }
}
