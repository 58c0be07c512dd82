//! Writes finished chunks, then the page indexes and the footer.

use std::io::{BufWriter, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Compression, Encoding, EncodingMask, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, FileMetaData, KeyValue, OffsetIndexBuilder,
    PageEncodingStats, ParquetMetaDataBuilder, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::TrackedWrite;
use parquet::schema::types::SchemaDescPtr;

use super::MAGIC;
use super::page::{Header, PageKind};
use crate::{Bounds, ColumnSummary, Extent, LeafType, Result, Scalar, Schema, Summary};

/// In the form that parquet-java parses: it distrusts statistics from a writer it cannot name.
const CREATED_BY: &str = concat!("lakewarden version ", env!("CARGO_PKG_VERSION"), " (build 0)");
const WRITE_BUFFER: usize = 256 << 10;
/// The sink is flushed after this much, so that storage works while the rest is made.
const FLUSH_BYTES: usize = 4 << 20;

/// What is known of a data page's contents.
#[derive(Debug, Clone, Default)]
pub struct PageFacts {
    pub rows: usize,
    /// Levels that hold no value.
    pub nulls: usize,
    /// See [`ColumnSummary::null_rows`].
    pub null_rows: usize,
    pub extent: Extent,
}

pub struct FinishedPage {
    header: Header,
    encoded_header: Vec<u8>,
    /// In two parts, so that one can be an input's own bytes.
    body: [Bytes; 2],
    facts: PageFacts,
}

/// A column chunk in memory. A dictionary page comes first.
pub struct Chunk {
    pub pages: Vec<FinishedPage>,
    pub bloom_filter: Option<Sbbf>,
}

impl Chunk {
    /// Of segments that have neither dictionary nor Bloom filter.
    pub fn joined(segments: Vec<Self>) -> Self {
        let pages = segments.into_iter().flat_map(|segment| segment.pages).collect();
        Self { pages, bloom_filter: None }
    }
}

impl FinishedPage {
    pub fn new(header: Header, body: Bytes, facts: PageFacts) -> Self {
        Self::joined(header, [Bytes::new(), body], facts)
    }

    pub fn joined(header: Header, body: [Bytes; 2], facts: PageFacts) -> Self {
        Self { header, encoded_header: header.encode([&body[0], &body[1]]), body, facts }
    }

    fn is_data(&self) -> bool {
        self.header.kind != PageKind::Dictionary
    }
}

pub struct FileWriter<'a, W: Write> {
    out: TrackedWrite<BufWriter<W>>,
    flushed: usize,
    schema: &'a Schema,
    descriptor: SchemaDescPtr,
    compression: Compression,
    row_groups: Vec<RowGroupMetaData>,
    column_indexes: Vec<Vec<ColumnIndexMetaData>>,
    offset_indexes: Vec<Vec<OffsetIndexMetaData>>,
    summary: Summary,
}

impl<'a, W: Write> FileWriter<'a, W> {
    pub fn new(sink: W, schema: &'a Schema, compression: Compression) -> Result<Self> {
        let mut out = TrackedWrite::new(BufWriter::with_capacity(WRITE_BUFFER, sink));
        out.write_all(MAGIC)?;
        let columns = vec![ColumnSummary::default(); schema.columns.len()];
        Ok(Self {
            out,
            flushed: 0,
            schema,
            descriptor: Arc::new(schema.to_parquet()?),
            compression,
            row_groups: Vec::new(),
            column_indexes: Vec::new(),
            offset_indexes: Vec::new(),
            summary: Summary { rows: 0, bytes: 0, columns },
        })
    }

    /// Each chunk is written and freed before the next is asked for.
    pub fn write_row_group(
        &mut self,
        rows: u64,
        chunks: impl Iterator<Item = Result<Chunk>>,
    ) -> Result<()> {
        let start = self.position();
        let (mut columns, mut column_indexes, mut offset_indexes) = (vec![], vec![], vec![]);
        let mut bloom_filters = Vec::new();
        for (column, chunk) in chunks.enumerate() {
            let chunk = chunk?;
            let (metadata, offsets) = self.write_chunk(column, &chunk)?;
            columns.push(metadata);
            offset_indexes.push(offsets);
            column_indexes.push(column_index(&self.schema.columns[column].leaf, &chunk)?);
            bloom_filters.push(chunk.bloom_filter);
        }
        for (metadata, filter) in columns.iter_mut().zip(bloom_filters) {
            if let Some(filter) = filter {
                let start = self.position();
                filter.write(&mut self.out)?;
                *metadata = (metadata.clone().into_builder())
                    .set_bloom_filter_offset(Some(start))
                    .set_bloom_filter_length(Some((self.position() - start) as i32))
                    .build()?;
            }
        }
        let row_group = RowGroupMetaData::builder(self.descriptor.clone())
            .set_num_rows(rows as i64)
            .set_file_offset(start)
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_column_metadata(columns);
        self.row_groups.push(row_group.build()?);
        self.column_indexes.push(column_indexes);
        self.offset_indexes.push(offset_indexes);
        self.summary.rows += rows;
        Ok(())
    }

    pub fn finish(mut self, keys: &[(String, String)]) -> Result<(Summary, W)> {
        let keys = keys.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let keys = Some(keys.collect::<Vec<_>>()).filter(|keys| !keys.is_empty());
        let rows = self.summary.rows as i64;
        let file = FileMetaData::new(1, rows, Some(CREATED_BY.into()), keys, self.descriptor, None);
        let metadata = ParquetMetaDataBuilder::new(file)
            .set_row_groups(self.row_groups)
            .set_column_index(Some(self.column_indexes))
            .set_offset_index(Some(self.offset_indexes))
            .build();

        // The footer's writer counts offsets itself and drops its sink unchecked, so it writes to
        // memory, after as many discarded bytes as the file already has.
        let mut tail = Tail { skip: self.out.bytes_written(), bytes: Vec::new() };
        let mut tracked = TrackedWrite::new(&mut tail);
        let filler = [0; 1 << 14];
        while let missing @ 1.. = self.out.bytes_written() - tracked.bytes_written() {
            tracked.write_all(&filler[..missing.min(filler.len())])?;
        }
        ParquetMetaDataWriter::new_with_tracked(tracked, &metadata).finish()?;

        self.out.write_all(&tail.bytes)?;
        self.summary.bytes = self.out.bytes_written() as u64;
        let sink = self.out.into_inner()?.into_inner().map_err(|error| error.into_error())?;
        Ok((self.summary, sink))
    }

    fn position(&self) -> i64 {
        self.out.bytes_written() as i64
    }

    fn write_page(&mut self, page: &FinishedPage) -> Result<()> {
        if self.out.bytes_written() - self.flushed >= FLUSH_BYTES {
            self.out.flush()?;
            self.flushed = self.out.bytes_written();
        }
        self.out.write_all(&page.encoded_header)?;
        Ok(page.body.iter().try_for_each(|part| self.out.write_all(part))?)
    }

    /// Everything that the footer says of a chunk is derived here from the pages written.
    fn write_chunk(
        &mut self,
        column: usize,
        chunk: &Chunk,
    ) -> Result<(ColumnChunkMetaData, OffsetIndexMetaData)> {
        let start = self.position();
        let (mut first_data_page, mut levels, mut size) = (None, 0, 0);
        let (mut extent, mut nulls) = (Extent::Empty, 0);
        let mut encodings: Vec<PageEncodingStats> = Vec::new();
        let mut offsets = OffsetIndexBuilder::new();
        for page in &chunk.pages {
            let offset = self.position();
            self.write_page(page)?;
            size += page.encoded_header.len() + page.header.size;
            let (page_type, encoding) = (page.header.page_type(), page.header.encoding);
            match encodings.iter_mut().find(|e| (e.page_type, e.encoding) == (page_type, encoding))
            {
                Some(known) => known.count += 1,
                None => encodings.push(PageEncodingStats { page_type, encoding, count: 1 }),
            }
            if page.is_data() {
                first_data_page.get_or_insert(offset);
                offsets.append_offset_and_size(offset, (self.position() - offset) as i32);
                offsets.append_row_count(page.facts.rows as i64);
                levels += page.header.count;
                nulls += page.facts.nulls;
                extent.include(&page.facts.extent);
                self.summary.columns[column].null_rows += page.facts.null_rows as u64;
            }
        }
        self.summary.columns[column].extent.include(&extent);
        let used = encodings.iter().map(|pages| &pages.encoding).chain([&Encoding::RLE]);
        let metadata = ColumnChunkMetaData::builder(self.descriptor.column(column))
            .set_compression(self.compression)
            .set_encodings_mask(EncodingMask::new_from_encodings(used))
            .set_page_encoding_stats(encodings)
            .set_num_values(levels as i64)
            .set_total_compressed_size(self.position() - start)
            .set_total_uncompressed_size(size as i64)
            .set_dictionary_page_offset(Some(start).filter(|_| first_data_page != Some(start)))
            .set_data_page_offset(first_data_page.unwrap_or(start))
            .set_statistics(statistics(&self.schema.columns[column].leaf, &extent, nulls as u64));
        Ok((metadata.build()?, offsets.build()))
    }
}

/// Keeps what is written after the first `skip` bytes.
struct Tail {
    skip: usize,
    bytes: Vec<u8>,
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let skipped = self.skip.min(bytes.len());
        self.skip -= skipped;
        self.bytes.extend_from_slice(&bytes[skipped..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Bounds as a footer or index may state them. INT96 has no order that readers agree on.
fn stated_bounds(leaf: &LeafType, extent: &Extent) -> Option<Bounds> {
    extent.bounds().filter(|_| leaf.physical != Physical::INT96)?.for_footer(leaf)
}

fn statistics(leaf: &LeafType, extent: &Extent, nulls: u64) -> Statistics {
    fn typed<T>(
        (leaf, extent, nulls): (&LeafType, &Extent, u64),
        convert: impl Fn(&Scalar) -> T,
    ) -> ValueStatistics<T> {
        let (Some(stated), Some(exact)) = (stated_bounds(leaf, extent), extent.bounds()) else {
            return ValueStatistics::new(None, None, None, Some(nulls), false);
        };
        let (min, max) = (convert(&stated.min), convert(&stated.max));
        ValueStatistics::new(Some(min), Some(max), None, Some(nulls), false)
            .with_min_is_exact(stated.min == exact.min)
            .with_max_is_exact(stated.max == exact.max)
    }
    let facts = (leaf, extent, nulls);
    let int = |value: &Scalar| if let Scalar::Int(value) = value { *value } else { 0 };
    let float = |value: &Scalar| if let Scalar::Float(value) = value { *value } else { 0.0 };
    match leaf.physical {
        Physical::BOOLEAN => typed(facts, |value| int(value) != 0).into(),
        Physical::INT32 => typed(facts, |value| int(value) as i32).into(),
        Physical::INT64 => typed(facts, |value| int(value) as i64).into(),
        Physical::INT96 => typed(facts, |_| Int96::new()).into(),
        Physical::FLOAT => typed(facts, |value| float(value) as f32).into(),
        Physical::DOUBLE => typed(facts, float).into(),
        Physical::BYTE_ARRAY => typed(facts, |value| ByteArray::from(value.encode(leaf))).into(),
        Physical::FIXED_LEN_BYTE_ARRAY => {
            typed(facts, |value| FixedLenByteArray::from(value.encode(leaf))).into()
        }
    }
}

/// One page without bounds, such as one holding NaN, leaves the chunk without an index.
fn column_index(leaf: &LeafType, chunk: &Chunk) -> Result<ColumnIndexMetaData> {
    let mut index = ColumnIndexBuilder::new(leaf.physical);
    let (mut ascending, mut descending, mut previous) = (true, true, None::<Bounds>);
    for PageFacts { nulls, extent, .. } in
        chunk.pages.iter().filter(|page| page.is_data()).map(|page| &page.facts)
    {
        if *extent == Extent::Empty && leaf.physical != Physical::INT96 {
            index.append(true, Vec::new(), Vec::new(), *nulls as i64);
            continue;
        }
        let Some(bounds) = stated_bounds(leaf, extent) else {
            return Ok(ColumnIndexMetaData::NONE);
        };
        index.append(false, bounds.min.encode(leaf), bounds.max.encode(leaf), *nulls as i64);
        if let Some(previous) = &previous {
            ascending &= previous.min <= bounds.min && previous.max <= bounds.max;
            descending &= previous.min >= bounds.min && previous.max >= bounds.max;
        }
        previous = Some(bounds);
    }
    index.set_boundary_order(match (ascending, descending) {
        (true, _) => BoundaryOrder::ASCENDING,
        (_, true) => BoundaryOrder::DESCENDING,
        _ => BoundaryOrder::UNORDERED,
    });
    Ok(index.build()?)
}
