//! Builds one column chunk of the output from the matching chunks of the inputs.

mod batch;
mod dictionary;
mod fresh;
mod held;
mod reader;
mod shred;
mod strategy;
mod writer;

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Compression;
use rayon::prelude::*;

use self::batch::Decoded;
pub use self::fresh::Fresh;
pub use self::held::Held;
use self::reader::Reader;
pub use self::shred::Leaf;
use self::writer::Writer;
use crate::error::{Parsed, ensure};
use crate::format::chunk::{ChunkMeta, Claims};
use crate::format::footer::RowGroup;
use crate::format::output::{Chunk, FinishedPage, PageFacts};
use crate::format::page::{Page, PageKind, Pages};
use crate::schema::{Column, Feed};
use crate::source::Window;
use crate::{Extent, Fill, Input, Result};

/// Smaller pages are gathered into full ones instead of being copied.
const MIN_COPIED_BYTES: usize = 16 << 10;
/// A page of this many values is worth copying, however well they were encoded.
const MIN_COPIED_VALUES: usize = 16_000;
/// A chunk with neither dictionary nor Bloom filter is made in independent segments of about this
/// size before compression, so that one large column keeps several threads busy.
const SEGMENT_BYTES: u64 = 4 << 20;
/// Rows made up at a time for a column that an input lacks.
const ABSENT_ROWS: u64 = 1 << 16;
const WRONG_ROW_COUNT: &str = "a column and its row group disagree on the row count";

/// One input row group, in memory.
pub struct Piece<'a> {
    pub input: &'a Input<'a>,
    pub row_group: &'a RowGroup,
    pub window: &'a Window,
    pub chunks: Vec<ChunkMeta<'a>>,
    /// Ascending positions within the row group.
    pub deleted: Vec<u64>,
}

/// What one piece gives to one output column.
struct Part<'a> {
    piece: &'a Piece<'a>,
    feed: &'a Feed,
    fill: Option<&'a Fill>,
    stored: Option<StoredChunk<'a>>,
}

struct StoredChunk<'a> {
    column: &'a Column,
    meta: &'a ChunkMeta<'a>,
    buffer: &'a Bytes,
    pages: Pages<'a>,
}

/// Merges output column number `index`.
pub fn merge(
    index: usize,
    column: &Column,
    pieces: &[Piece<'_>],
    compression: Compression,
) -> Result<Chunk> {
    let mut parts = Vec::with_capacity(pieces.len());
    for piece in pieces {
        parts.push(piece.blame(column, Part::new(piece, index))?);
    }
    let whole = matches!(&parts[..], [only] if only.is_worth_copying_whole(compression));
    let dictionary_limit = if whole { None } else { strategy::dictionary_limit(column, &parts)? };
    let has_bloom_filter = parts.iter().any(Part::had_bloom_filter);
    let write = |parts: &[Part<'_>]| {
        let (mut reader, mut writer) = (Reader::new(column), Writer::new(column, compression));
        if has_bloom_filter {
            let stored = parts.iter().filter_map(|part| part.stored.as_ref());
            writer.build_bloom_filter(stored.map(|stored| stored.meta.levels).sum());
        }
        writer.use_dictionary(dictionary_limit);
        for part in parts {
            part.piece.blame(column, part.append(whole, &mut reader, &mut writer))?;
        }
        writer.finish().map_err(|fault| fault.in_output())
    };
    match size_of_all(&parts) / SEGMENT_BYTES {
        segments @ 2.. if dictionary_limit.is_none() && !has_bloom_filter => {
            let length = (parts.len() as u64).div_ceil(segments) as usize;
            parts
                .par_chunks(length)
                .with_max_len(1)
                .map(write)
                .collect::<Result<_>>()
                .map(Chunk::joined)
        }
        _ => write(&parts),
    }
}

/// Gives `visit` each page of output column number `index`, without its deleted rows, and with
/// the position of its piece.
pub fn decode(
    index: usize,
    column: &Column,
    pieces: &[Piece<'_>],
    mut visit: impl FnMut(usize, Decoded<'_>) -> Parsed<()>,
) -> Result<()> {
    let mut reader = Reader::new(column);
    let mut decode = |position: usize, piece: &Piece<'_>| {
        let part = Part::new(piece, index)?;
        reader.start(&part);
        let Some(stored) = &part.stored else {
            return part.make_up(&mut reader, |it| visit(position, it));
        };
        for page in &stored.pages.data {
            page.verify_checksum()?;
            visit(position, reader.read(&part, stored, page)?)?;
        }
        ensure(reader.rows_read() == piece.row_group.rows, WRONG_ROW_COUNT)
    };
    (0..).zip(pieces).try_for_each(|(position, piece)| piece.blame(column, decode(position, piece)))
}

/// Each output column's size before compression, which stands for the work that it takes.
pub fn sizes(columns: usize, pieces: &[Piece<'_>]) -> Vec<u64> {
    let size = |index: usize| {
        let chunks = pieces.iter().filter_map(|piece| piece.chunk(index));
        chunks.map(|chunk| chunk.size).fold(0, u64::saturating_add)
    };
    (0..columns).map(size).collect()
}

impl Piece<'_> {
    /// The chunk that holds the values of output column number `index`.
    pub fn chunk(&self, index: usize) -> Option<&ChunkMeta<'_>> {
        self.chunks.get(self.input.layout.source_of(index)?)
    }

    fn deleted_in(&self, rows: Range<u64>) -> &[u64] {
        let place = |bound: u64| self.deleted.partition_point(|&row| row < bound);
        &self.deleted[place(rows.start)..place(rows.end)]
    }

    fn blame<T>(&self, column: &Column, outcome: Parsed<T>) -> Result<T> {
        outcome.map_err(|fault| fault.in_column(&self.input.footer.file.name, &column.path))
    }
}

impl<'a> Part<'a> {
    fn new(piece: &'a Piece<'a>, index: usize) -> Parsed<Self> {
        let feed = &piece.input.layout.feeds[index];
        let fill = piece.input.fills.iter().find(|fill| fill.0 == index).map(|fill| &fill.1);
        let stored = match feed {
            Feed::Absent { .. } => None,
            Feed::Stored { column, .. } | Feed::Beside { column, .. } => {
                let meta = piece.chunks.get(*column).ok_or("it changed while it was read")?;
                let column = &piece.input.footer.schema.columns[*column];
                let flat_and_short = column.max_rep == 0 && meta.levels != piece.row_group.rows;
                ensure(!flat_and_short, "a column does not have one value for each row")?;
                let (buffer, bytes) = piece.window.locate(&meta.range)?;
                Some(StoredChunk { column, meta, buffer, pages: Pages::read(bytes, meta)? })
            }
        };
        Ok(Self { piece, feed, fill, stored })
    }

    /// The chunk, if it holds this column's values.
    fn own_chunk(&self) -> Option<&StoredChunk<'a>> {
        self.stored.as_ref().filter(|_| matches!(self.feed, Feed::Stored { .. }))
    }

    fn had_bloom_filter(&self) -> bool {
        self.own_chunk().is_some_and(|stored| stored.meta.has_bloom_filter)
    }

    /// The chunk, if its pages that lose no row would be right in the output as they are.
    fn copyable_chunk(&self, compression: Compression) -> Option<&StoredChunk<'a>> {
        let same = matches!(self.feed, Feed::Stored { levels: None, conversion: None, .. });
        let unchanged = same && self.fill.is_none();
        self.stored.as_ref().filter(|stored| {
            unchanged && stored.meta.compression == compression && stored.pages_start_rows()
        })
    }

    /// The Snappy stream of a large dictionary that serves only one page.
    fn spliceable_dictionary(&self, compression: Compression) -> Option<Bytes> {
        let StoredChunk { meta, pages, buffer, .. } = self.stored.as_ref()?;
        let same_values = matches!(self.feed, Feed::Stored { conversion: None, .. });
        let snappy = compression == Compression::SNAPPY && meta.compression == compression;
        let dictionary = pages.dictionary.as_ref().filter(|page| is_large(page))?;
        (same_values && snappy && pages.data.len() == 1).then(|| buffer.slice_ref(dictionary.body))
    }

    fn is_worth_copying_whole(&self, compression: Compression) -> bool {
        self.copyable_chunk(compression).is_some_and(|stored| {
            let (pages, mut first_row) = (&stored.pages, 0);
            // A value that only deleted rows held must not live on in the dictionary.
            let spares_dictionary = pages.data.iter().all(|page| {
                let is_intact = self.keeps_all_of(stored, page, first_row);
                first_row += page.header.count as u64;
                is_intact || !page.header.uses_dictionary()
            });
            let dictionary_first =
                pages.data.is_sorted_by_key(|page| !page.header.uses_dictionary());
            let is_indexed_at_first =
                pages.data.first().is_some_and(|it| it.header.uses_dictionary());
            let small = pages.data.iter().filter(|page| !is_large(page)).count();
            (self.piece.deleted.is_empty() || spares_dictionary && is_indexed_at_first)
                && dictionary_first
                && small <= pages.data.len().div_ceil(2)
        })
    }

    /// Only a page of a flat column says how many rows it has.
    fn keeps_all_of(&self, stored: &StoredChunk<'_>, page: &Page<'_>, first_row: u64) -> bool {
        let rows = first_row..first_row + page.header.count as u64;
        self.piece.deleted.is_empty()
            || stored.column.max_rep == 0 && self.piece.deleted_in(rows).is_empty()
    }

    fn keeps_none_of(&self, stored: &StoredChunk<'_>, page: &Page<'_>, first_row: u64) -> bool {
        let rows = first_row..first_row + page.header.count as u64;
        stored.column.max_rep == 0 && self.piece.deleted_in(rows).len() == page.header.count
    }

    /// With `whole`, copies every page that loses no row, the dictionary included.
    fn append(&self, whole: bool, reader: &mut Reader<'_>, writer: &mut Writer<'_>) -> Parsed<()> {
        reader.start(self);
        writer.start_input(self.piece.deleted.is_empty());
        let rows = self.piece.row_group.rows;
        let Some(stored) = &self.stored else { return self.make_up(reader, |it| writer.push(it)) };
        let copyable = self.copyable_chunk(writer.compression()).is_some();
        if let Some(dictionary) = stored.pages.dictionary.as_ref().filter(|_| whole) {
            dictionary.verify_checksum()?;
            let body = stored.buffer.slice_ref(dictionary.body);
            writer.add(FinishedPage::new(dictionary.header, body, PageFacts::default()))?;
        }
        let mut claims = None;
        for (position, page) in stored.pages.data.iter().enumerate() {
            if self.keeps_none_of(stored, page, reader.rows_read()) {
                reader.skip(page.header.count);
                continue;
            }
            page.verify_checksum()?;
            let plain = !page.header.uses_dictionary() && !writer.has_dictionary();
            let is_intact = self.keeps_all_of(stored, page, reader.rows_read());
            if !(is_intact && (whole || copyable && plain && is_large(page))) {
                let decoded = reader.read(self, stored, page)?;
                match self.spliceable_dictionary(writer.compression()) {
                    Some(stream) => writer.push_spliced(decoded, stream)?,
                    None => writer.push(decoded)?,
                }
                continue;
            }
            let claims = claims.get_or_insert_with(|| self.page_claims(stored));
            let claimed = claims.get(position).and_then(|claims| stored.facts(page, claims));
            let facts = match claimed.filter(|_| !writer.has_bloom_filter()) {
                Some(facts) => {
                    reader.skip(facts.rows);
                    facts
                }
                None => writer.inspect(reader.read(self, stored, page)?)?,
            };
            writer.add(FinishedPage::new(
                page.header,
                stored.buffer.slice_ref(page.body),
                facts,
            ))?;
        }
        ensure(reader.rows_read() == rows, WRONG_ROW_COUNT)
    }

    /// The rows of a column that the input lacks.
    fn make_up(
        &self,
        reader: &mut Reader<'_>,
        mut visit: impl FnMut(Decoded<'_>) -> Parsed<()>,
    ) -> Parsed<()> {
        while let missing @ 1.. = self.piece.row_group.rows - reader.rows_read() {
            visit(reader.read_absent(self, missing.min(ABSENT_ROWS) as usize)?)?;
        }
        Ok(())
    }

    /// The best statistics that the input has for each page; none if it has nothing usable.
    fn page_claims(&self, stored: &StoredChunk<'a>) -> Vec<Claims<'a>> {
        let pages = &stored.pages.data;
        if !self.piece.input.footer.declares_orders {
            Vec::new()
        } else if pages.len() == 1 {
            vec![stored.meta.claims]
        } else if stored.meta.column_index.is_empty() {
            pages.iter().map(|page| page.claims).collect()
        } else {
            let index = self.piece.window.get(&stored.meta.column_index);
            index.and_then(|index| Claims::read_index(index, pages.len())).unwrap_or_default()
        }
    }
}

impl StoredChunk<'_> {
    fn pages_start_rows(&self) -> bool {
        let pages = &self.pages.data;
        self.column.max_rep == 0
            || self.meta.has_offset_index
            || pages.len() == 1
            || pages.iter().all(|page| page.header.kind != PageKind::V1)
    }

    /// What is known of a page without decompressing it. Only a checksum shows that such a page
    /// is sound, and one damaged page would spoil the whole output.
    fn facts(&self, page: &Page<'_>, claims: &Claims<'_>) -> Option<PageFacts> {
        let dictionary = self.pages.dictionary.iter().filter(|_| page.header.uses_dictionary());
        let checked = dictionary.chain([page]).all(|page| page.header.checksum.is_some());
        let modern = self.column.max_def == 0 || page.modern_levels[1];
        let (rows, nulls) = (page.header.count, usize::try_from(claims.nulls?).ok()?);
        if !checked || !modern || self.column.max_rep > 0 || nulls >= rows {
            return None;
        }
        let extent = Extent::claimed(&self.column.leaf, claims)?;
        Some(PageFacts { rows, nulls, null_rows: nulls, extent })
    }
}

/// Before compression.
fn size_of_all(parts: &[Part<'_>]) -> u64 {
    let chunks = parts.iter().filter_map(Part::own_chunk);
    chunks.map(|stored| stored.meta.size).fold(0, u64::saturating_add)
}

fn is_large(page: &Page<'_>) -> bool {
    page.header.size >= MIN_COPIED_BYTES || page.header.count >= MIN_COPIED_VALUES
}
