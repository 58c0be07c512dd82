//! The pages of one column chunk, fetched and decompressed one at a time.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;

use crate::error::{Parsed, ensure};
use crate::format::codec::Codec;
use crate::format::page::{Header, MAX_PAGE_BYTES, Page, PageKind};
use crate::format::thrift::Cursor;
use crate::values::word;

/// Enough for a header without long statistics.
const LIKELY_HEADER_BYTES: u64 = 256;
const BAD_LEVELS: &str = "a page is smaller than its levels";

/// Gives this many of a file's bytes, from this position on.
pub type Fetch = Box<dyn Fn(u64, usize) -> ParquetResult<Bytes> + Send>;

pub struct PageStream {
    fetch: Fetch,
    /// From the next header to the end of the chunk.
    rest: Range<u64>,
    is_optional: bool,
    codec: Codec,
    /// Passed, but not yet read.
    dictionary: Option<StoredPage>,
    content: Vec<u8>,
}

pub struct StoredPage {
    pub header: Header,
    has_modern_levels: bool,
    start: u64,
    body: Range<u64>,
}

/// Places in [`PageStream::content`].
pub struct DataPage {
    pub levels: Option<Range<usize>>,
    pub values: Range<usize>,
}

impl PageStream {
    pub fn new(chunk: &ColumnChunkMetaData, fetch: Fetch) -> Self {
        let (start, length) = chunk.byte_range();
        Self {
            fetch,
            rest: start..start + length,
            is_optional: chunk.column_descr().max_def_level() > 0,
            codec: Codec::new(chunk.compression()),
            dictionary: None,
            content: Vec::new(),
        }
    }

    /// The next data page.
    pub fn next(&mut self) -> Parsed<StoredPage> {
        loop {
            let page = self.read_header()?;
            self.rest.start = page.body.end;
            match page.header.kind {
                PageKind::Dictionary => self.dictionary = Some(page),
                _ => return Ok(page),
            }
        }
    }

    /// Passes the pages that lie wholly within the next `rows`, and says how many rows they have.
    pub fn skip_within(&mut self, rows: usize) -> Parsed<usize> {
        let mut skipped = 0;
        while skipped < rows {
            let page = self.next()?;
            if page.header.count > rows - skipped {
                self.rest.start = page.start;
                break;
            }
            skipped += page.header.count;
        }
        Ok(skipped)
    }

    /// The entries and their number, the first time that they are asked for.
    pub fn take_dictionary(&mut self) -> Parsed<Option<(&[u8], usize)>> {
        let Some(page) = self.dictionary.take() else { return Ok(None) };
        let Header { encoding, size, count, .. } = page.header;
        let is_plain = matches!(encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
        ensure(is_plain, "a dictionary is not plainly encoded")?;
        let body = self.body_of(&page)?;
        self.codec.decompress_into(&body, size, &mut self.content)?;
        Ok(Some((&self.content[..size], count)))
    }

    pub fn open(&mut self, page: &StoredPage) -> Parsed<DataPage> {
        let (body, size) = (self.body_of(page)?, page.header.size);
        if let PageKind::V2 { def_bytes, rep_bytes, compressed, .. } = page.header.kind {
            let mut cursor = Cursor::new(&body);
            let (_, levels) = (cursor.take(rep_bytes)?, cursor.take(def_bytes)?);
            let mut end = size.checked_sub(rep_bytes + def_bytes).ok_or(BAD_LEVELS)?;
            if compressed {
                self.codec.decompress_into(cursor.rest, end, &mut self.content)?;
                self.content.truncate(end);
            } else {
                cursor.rest.clone_into(&mut self.content);
                end = cursor.rest.len();
            }
            self.content.extend_from_slice(levels);
            let levels = self.is_optional.then_some(end..self.content.len());
            return Ok(DataPage { levels, values: 0..end });
        }
        self.codec.decompress_into(&body, size, &mut self.content)?;
        if !self.is_optional {
            return Ok(DataPage { levels: None, values: 0..size });
        }
        ensure(page.has_modern_levels, "the obsolete BIT_PACKED levels are not supported")?;
        let end = 4 + word(Cursor::new(&self.content[..size]).take(4)?) as usize;
        ensure(end <= size, BAD_LEVELS)?;
        Ok(DataPage { levels: Some(4..end), values: end..size })
    }

    /// Begins with the page that was opened last.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    fn body_of(&self, page: &StoredPage) -> Parsed<Bytes> {
        Ok((self.fetch)(page.body.start, (page.body.end - page.body.start) as usize)?)
    }

    fn read_header(&self) -> Parsed<StoredPage> {
        let Range { start, end } = self.rest;
        ensure(start < end, "a column has fewer rows than its row group")?;
        let mut length = LIKELY_HEADER_BYTES;
        loop {
            let bytes = (self.fetch)(start, length.min(end - start) as usize)?;
            let mut cursor = Cursor::new(&bytes);
            let (Page { header, modern_levels, .. }, stored) = match Page::read_header(&mut cursor)
            {
                Err(_) if length < end - start => {
                    length *= 16;
                    continue;
                }
                outcome => outcome?,
            };
            let first = start + (bytes.len() - cursor.rest.len()) as u64;
            ensure(stored as u64 <= end - first, "a page lies outside its column chunk")?;
            ensure(header.size <= MAX_PAGE_BYTES, "a page claims over 1 GiB")?;
            let body = first..first + stored as u64;
            return Ok(StoredPage { header, has_modern_levels: modern_levels[1], start, body });
        }
    }
}
