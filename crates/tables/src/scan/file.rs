//! One data file, opened for one scan.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::BooleanBufferBuilder;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::DataType;
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::schema::types::SchemaDescPtr;
use roaring::RoaringTreemap;

use super::calendar::Calendar;
use super::conform::Conventions;
use super::layout::{Layout, Wanted};
use super::pages::Pages;
use super::piece::Piece;
use super::source::Scan;
use crate::snapshot::DataFile;
use crate::{Error, Result, lock};

/// Up to these sizes, one request for the whole file beats one for its footer and more for pages.
const LOCAL_WHOLE_BYTES: u64 = 128 << 10;
const REMOTE_WHOLE_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub struct OpenFile {
    pub footer: Arc<ParquetMetaData>,
    pub layout: Arc<Layout>,
    /// What the scan reads of it.
    pub wanted: Wanted,
    pub conventions: Conventions,
    /// All of a small file.
    pub content: Option<Bytes>,
    /// Which rows the deletion vector spares, or the scan has chosen.
    pub live: Option<BooleanBuffer>,
}

impl OpenFile {
    pub fn open(scan: &Scan, file: &DataFile) -> Result<Self> {
        let snapshot = &scan.table.snapshot;
        let limit = if file.store.is_remote() { REMOTE_WHOLE_BYTES } else { LOCAL_WHOLE_BYTES };
        let content = (file.add.size <= limit).then(|| file.store.read(&file.path)).transpose()?;
        let footer = snapshot.footers.get(&snapshot.identity.id, file, content.as_ref())?;
        let rows = count_rows(&footer, file)?;
        let conventions = Conventions {
            mapping: snapshot.definition.column_mapping,
            calendar: Calendar::of(footer.file_metadata(), snapshot.identity.calendar),
        };

        let descriptor = footer.file_metadata().schema_descr_ptr();
        let last = lock(&scan.last_layout).clone();
        let is_same = |known: &SchemaDescPtr| {
            Arc::ptr_eq(known, &descriptor) || known.root_schema() == descriptor.root_schema()
        };
        let layout = match last.filter(|it| is_same(&it.descriptor)) {
            Some(layout) => layout,
            None => {
                let layout = Arc::new(Layout::new(&scan.table, descriptor)?);
                lock(&scan.last_layout).insert(layout).clone()
            }
        };
        let mut wanted = Wanted::default();
        for &column in &scan.projection {
            let Some(field) = layout.sources[column] else { continue };
            wanted.fields.push(field);
            let mut chunks =
                footer.row_groups().iter().map(|it| it.column(layout.leaves[field].start));
            if matches!(scan.table.schema.field(column).data_type(), DataType::Dictionary(..))
                && layout.fields[field].data_type() == &DataType::Utf8View
                && chunks.all(|chunk| is_all_dictionary(chunk) && !has_long_values(chunk))
            {
                wanted.as_dictionaries.push(field);
            }
        }
        wanted.fields.sort_unstable();
        wanted.fields.dedup();
        Ok(Self { footer, layout, wanted, conventions, content, live: live_rows(file, rows)? })
    }

    /// The leaf columns that the scan reads.
    pub fn leaves(&self) -> impl Iterator<Item = usize> + Clone {
        self.wanted.fields.iter().flat_map(|field| self.layout.needed_leaves(*field))
    }

    /// The place of a table's column in decoded batches, if the file has it.
    pub fn position_of(&self, column: usize) -> Option<(usize, Conventions)> {
        let position = self.wanted.fields.binary_search(&self.layout.sources[column]?).ok()?;
        Some((position, self.conventions))
    }

    pub fn chunks(&self, pieces: &[Piece]) -> Vec<Range<u64>> {
        let chunk = |piece: &Piece, leaf: usize| {
            let (start, length) = self.footer.row_group(piece.group).column(leaf).byte_range();
            start..start + length
        };
        pieces.iter().flat_map(|piece| self.leaves().map(move |leaf| chunk(piece, leaf))).collect()
    }

    pub fn pages(&self, file: &DataFile, pieces: &[Piece]) -> Result<Pages> {
        match &self.content {
            Some(content) => Ok(Pages::whole(file, content.clone())),
            None => Pages::chunks(file, self.chunks(pieces), self.leaves().count()),
        }
    }
}

/// Also makes sure that the footer's numbers can be relied on.
fn count_rows(footer: &ParquetMetaData, file: &DataFile) -> Result<u64> {
    let damaged = || Error::invalid("its footer is damaged");
    let mut rows = 0u64;
    for group in footer.row_groups() {
        let is_sound = |chunk: &ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            start >= 0 && chunk.compressed_size() >= 0
        };
        let more = u64::try_from(group.num_rows()).ok();
        let more = more.filter(|_| group.columns().iter().all(is_sound));
        rows = more.and_then(|more| rows.checked_add(more)).ok_or_else(damaged)?;
    }
    match file.rows.filter(|logged| *logged != rows) {
        Some(logged) => {
            Err(Error::invalid(format!("it has {rows} rows, but the log says {logged}")))
        }
        None => Ok(rows),
    }
}

fn live_rows(file: &DataFile, rows: u64) -> Result<Option<BooleanBuffer>> {
    let mask = |positions: &RoaringTreemap, are_live: bool| {
        let mut live = BooleanBufferBuilder::new(rows as usize);
        live.append_n(rows as usize, !are_live);
        positions.iter().for_each(|row| live.set_bit(row as usize, are_live));
        live.finish()
    };
    Ok(match &file.only {
        Some(chosen) => Some(mask(chosen, true)),
        None => file.deleted(rows)?.map(|deleted| mask(&deleted, false)),
    })
}

/// The reader copies a dictionary that it is to keep as one, which pays only if it is small beside
/// its rows.
fn has_long_values(chunk: &ColumnChunkMetaData) -> bool {
    const BYTES_PER_ROW: i64 = 1 << 10;
    chunk.uncompressed_size() / BYTES_PER_ROW > chunk.num_values()
}

fn is_all_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let encodings = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];
    match chunk.page_encoding_stats_mask() {
        Some(used) => encodings.into_iter().any(|encoding| used.is_only(encoding)),
        None => chunk.dictionary_page_offset().is_some(),
    }
}
