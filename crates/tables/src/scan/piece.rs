//! Some rows of one row group, and their decoding.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use lakewarden_parquet::FlatReader;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

use super::assemble::batch_of;
use super::file::OpenFile;
use super::pages::Pages;
use crate::Result;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
pub type Addresses = Box<dyn Iterator<Item = i64> + Send>;

#[derive(Clone)]
pub struct Piece {
    pub group: usize,
    /// Where the group starts in the file.
    pub first_row: usize,
    pub rows: Range<usize>,
    /// Which of the rows to decode, if not all. None of those is deleted.
    pub chosen: Option<BooleanBuffer>,
}

impl Piece {
    /// This piece's part of a mask over the file's rows.
    pub fn within(&self, mask: &BooleanBuffer) -> BooleanBuffer {
        mask.slice(self.first_row + self.rows.start, self.rows.len())
    }

    /// Those of the rows that the scan gives, in order.
    pub fn addresses(&self, first_of_file: i64, open: &OpenFile) -> Addresses {
        let first = first_of_file + (self.first_row + self.rows.start) as i64;
        match self.chosen.clone().or_else(|| Some(self.within(open.live.as_ref()?))) {
            None => Box::new(first..first + self.rows.len() as i64),
            Some(given) => {
                let offsets: Vec<_> = given.set_indices_u32().collect();
                Box::new(offsets.into_iter().map(move |offset| first + i64::from(offset)))
            }
        }
    }

    pub fn decode(&self, open: &OpenFile, pages: &Pages, batch_rows: usize) -> Result<Batches> {
        let group = open.footer.row_group(self.group);
        let (all, mut wanted) = (group.num_rows() as usize, open.wanted.clone());
        let mut flat = Vec::new();
        for (position, &field) in open.wanted.fields.iter().enumerate() {
            let (data_type, pages) = (open.layout.fields[field].data_type(), pages.clone());
            let fetch = Box::new(move |start, length| pages.get_bytes(start, length));
            if let Some(leaf) = open.layout.leaves[field].clone().next()
                && self.chosen.is_none()
                && let Some(mut reader) = FlatReader::new(group.column(leaf), data_type, fetch)
            {
                reader.skip(self.rows.start)?;
                flat.push((position, reader));
                wanted.read_apart.push(field);
            }
        }
        let needs_reader = flat.len() < wanted.fields.len();
        let decoding = open.layout.decoding(wanted)?;
        let rows = self.chosen.as_ref().map_or(self.rows.len(), BooleanBuffer::count_set_bits);
        let batches: Batches = if needs_reader {
            let source = Source { footer: &open.footer, group, pages: Arc::new(pages.clone()) };
            let reader = ParquetRecordBatchReader::try_new_with_row_groups(
                &decoding.levels,
                &source,
                batch_rows.min(all),
                self.selection(all),
            );
            Box::new(reader?.map(|batch| Ok(batch?)))
        } else {
            Box::new(blank(rows, batch_rows))
        };
        if flat.is_empty() {
            return Ok(batches);
        }
        Ok(Box::new(batches.map(move |batch| {
            let (_, mut columns, rows) = batch?.into_parts();
            for (position, reader) in &mut flat {
                columns.insert(*position, reader.read(rows)?);
            }
            batch_of(decoding.schema.clone(), columns, rows)
        })))
    }

    fn selection(&self, all: usize) -> Option<RowSelection> {
        let Some(chosen) = &self.chosen else {
            let own = || RowSelection::from_consecutive_ranges(iter::once(self.rows.clone()), all);
            return (self.rows.len() < all).then(own);
        };
        let runs =
            chosen.set_slices().map(|(from, to)| self.rows.start + from..self.rows.start + to);
        Some(RowSelection::from_consecutive_ranges(runs, all))
    }
}

/// One row group, for Arrow's reader. Its builder would convert the file's schema each time.
struct Source<'a> {
    footer: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    pages: Arc<Pages>,
}

impl RowGroups for Source<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let (pages, chunk) = (self.pages.clone(), self.group.column(leaf));
        let reader = SerializedPageReader::new(pages, chunk, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(reader)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.footer
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Batches with rows but no columns.
pub fn blank(rows: usize, batch_rows: usize) -> impl Iterator<Item = Result<RecordBatch>> + Send {
    let schema = SchemaRef::new(Schema::empty());
    let batch = move |first| batch_of(schema.clone(), Vec::new(), batch_rows.min(rows - first));
    (0..rows).step_by(batch_rows).map(batch)
}
