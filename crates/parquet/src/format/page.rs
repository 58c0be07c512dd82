//! Pages and their headers.

use parquet::basic::{Encoding, PageType};

use super::chunk::{ChunkMeta, Claims};
use super::thrift::{Cursor, StructWriter};
use crate::error::{Parsed, ensure};

/// Larger pages are refused, so that a damaged header cannot exhaust memory.
const MAX_PAGE_VALUES: usize = 1 << 27;
pub const MAX_PAGE_BYTES: usize = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PageKind {
    Dictionary,
    /// Levels and values are compressed together.
    V1,
    /// Levels come first, uncompressed.
    V2 {
        nulls: usize,
        rows: usize,
        def_bytes: usize,
        rep_bytes: usize,
        compressed: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub kind: PageKind,
    pub encoding: Encoding,
    /// Entries of a dictionary; otherwise levels, which include nulls.
    pub count: usize,
    /// Before compression.
    pub size: usize,
    pub checksum: Option<u32>,
}

pub struct Page<'a> {
    pub header: Header,
    pub body: &'a [u8],
    pub claims: Claims<'a>,
    /// Whether repetition and definition levels, in that order, use the current encoding.
    pub modern_levels: [bool; 2],
}

/// The pages of one column chunk.
pub struct Pages<'a> {
    pub dictionary: Option<Page<'a>>,
    pub data: Vec<Page<'a>>,
}

impl Header {
    pub fn uses_dictionary(&self) -> bool {
        matches!(self.encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
    }

    pub fn page_type(&self) -> PageType {
        match self.kind {
            PageKind::Dictionary => PageType::DICTIONARY_PAGE,
            PageKind::V1 => PageType::DATA_PAGE,
            PageKind::V2 { .. } => PageType::DATA_PAGE_V2,
        }
    }

    /// For a body in these parts. Statistics are left out: the page index has them.
    pub fn encode(&self, body: [&[u8]; 2]) -> Vec<u8> {
        let checksum = || {
            let mut hasher = crc32fast::Hasher::new();
            body.iter().for_each(|part| hasher.update(part));
            hasher.finalize()
        };
        let mut out = Vec::with_capacity(40);
        let (count, encoding) = (self.count as i32, self.encoding as i32);
        StructWriter::write(&mut out, |page| {
            page.int(1, self.page_type() as i32);
            page.int(2, self.size as i32);
            page.int(3, (body[0].len() + body[1].len()) as i32);
            page.int(4, self.checksum.unwrap_or_else(checksum) as i32);
            match self.kind {
                PageKind::V1 => page.nested(5, |data| {
                    data.int(1, count);
                    data.int(2, encoding);
                    data.int(3, Encoding::RLE as i32);
                    data.int(4, Encoding::RLE as i32);
                }),
                PageKind::Dictionary => page.nested(7, |dictionary| {
                    dictionary.int(1, count);
                    dictionary.int(2, encoding);
                }),
                PageKind::V2 { nulls, rows, def_bytes, rep_bytes, compressed } => {
                    page.nested(8, |data| {
                        data.int(1, count);
                        data.int(2, nulls as i32);
                        data.int(3, rows as i32);
                        data.int(4, encoding);
                        data.int(5, def_bytes as i32);
                        data.int(6, rep_bytes as i32);
                        data.flag(7, compressed);
                    })
                }
            }
        });
        out
    }
}

impl<'a> Page<'a> {
    pub fn verify_checksum(&self) -> Parsed<()> {
        let matches = self.header.checksum.is_none_or(|sum| sum == crc32fast::hash(self.body));
        ensure(matches, "a page does not match its checksum")
    }

    fn read(cursor: &mut Cursor<'a>) -> Parsed<Self> {
        let (mut page, stored) = Self::read_header(cursor)?;
        let in_limits = page.header.count <= MAX_PAGE_VALUES && page.header.size <= MAX_PAGE_BYTES;
        ensure(in_limits, "a page claims over 2^27 values or 1 GiB")?;
        page.body = cursor.take(stored)?;
        Ok(page)
    }

    /// The page without its body, and the body's length.
    pub fn read_header(cursor: &mut Cursor<'a>) -> Parsed<(Self, usize)> {
        let (kind, encoding) = (PageKind::V1, Encoding::PLAIN);
        let header = Header { kind, encoding, count: 0, size: 0, checksum: None };
        let mut page =
            Self { header, body: &[], claims: Claims::default(), modern_levels: [true; 2] };
        let (mut stored, mut page_type, mut described) = (0, None, false);
        cursor.fields(|cursor, id| {
            described |= matches!(id, 5 | 7 | 8);
            match id {
                1 => page_type = Some(cursor.int()?),
                2 => page.header.size = cursor.natural()?,
                3 => stored = cursor.natural()?,
                4 => page.header.checksum = Some(cursor.int()? as u32),
                5 => page.read_details(cursor, PageKind::V1)?,
                7 => page.read_details(cursor, PageKind::Dictionary)?,
                8 => page.read_v2_details(cursor)?,
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        let consistent = described && page_type == Some(page.header.page_type() as i64);
        ensure(consistent, "a page header is malformed")?;
        Ok((page, stored))
    }

    fn read_details(&mut self, cursor: &mut Cursor<'a>, kind: PageKind) -> Parsed<()> {
        self.header.kind = kind;
        cursor.fields(|cursor, id| {
            match (id, kind) {
                (1, _) => self.header.count = cursor.natural()?,
                (2, _) => self.header.encoding = read_encoding(cursor)?,
                (3, PageKind::V1) => self.modern_levels[1] = cursor.int()? == Encoding::RLE as i64,
                (4, PageKind::V1) => self.modern_levels[0] = cursor.int()? == Encoding::RLE as i64,
                (5, PageKind::V1) => self.claims = Claims::read(cursor)?,
                _ => cursor.skip()?,
            }
            Ok(())
        })
    }

    fn read_v2_details(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (mut nulls, mut rows, mut def_bytes, mut rep_bytes) = (0, 0, 0, 0);
        let mut compressed = true;
        cursor.fields(|cursor, id| {
            match id {
                1 => self.header.count = cursor.natural()?,
                2 => nulls = cursor.natural()?,
                3 => rows = cursor.natural()?,
                4 => self.header.encoding = read_encoding(cursor)?,
                5 => def_bytes = cursor.natural()?,
                6 => rep_bytes = cursor.natural()?,
                7 => compressed = cursor.flag(),
                8 => self.claims = Claims::read(cursor)?,
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        self.header.kind = PageKind::V2 { nulls, rows, def_bytes, rep_bytes, compressed };
        Ok(())
    }
}

impl<'a> Pages<'a> {
    /// Splits a chunk into pages, and checks their counts and sizes against the footer.
    pub fn read(chunk: &'a [u8], meta: &ChunkMeta<'_>) -> Parsed<Self> {
        let mut pages = Self { dictionary: None, data: Vec::with_capacity(1) };
        let mut cursor = Cursor::new(chunk);
        let mut levels = 0;
        while levels < meta.levels {
            let page = Page::read(&mut cursor)?;
            let fits = page.header.size as u64 <= meta.size.max(chunk.len() as u64);
            ensure(fits, "a page is larger than its column chunk")?;
            if page.header.kind == PageKind::Dictionary {
                ensure(pages.dictionary.is_none() && levels == 0, "a dictionary is out of place")?;
                pages.dictionary = Some(page);
            } else if page.header.count > 0 {
                let supplied = pages.dictionary.is_some() || !page.header.uses_dictionary();
                ensure(supplied, "a dictionary page is missing")?;
                levels += page.header.count as u64;
                pages.data.push(page);
            }
        }
        ensure(levels == meta.levels, "the pages and the footer disagree on the value count")?;
        Ok(pages)
    }
}

fn read_encoding(cursor: &mut Cursor<'_>) -> Parsed<Encoding> {
    Ok(match cursor.int()? {
        0 => Encoding::PLAIN,
        2 => Encoding::PLAIN_DICTIONARY,
        3 => Encoding::RLE,
        5 => Encoding::DELTA_BINARY_PACKED,
        6 => Encoding::DELTA_LENGTH_BYTE_ARRAY,
        7 => Encoding::DELTA_BYTE_ARRAY,
        8 => Encoding::RLE_DICTIONARY,
        9 => Encoding::BYTE_STREAM_SPLIT,
        other => return Err(format!("encoding {other} is not supported").into()),
    })
}
