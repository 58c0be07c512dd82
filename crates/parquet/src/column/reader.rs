//! Decodes input pages, and adapts them to the output column.

use std::mem::swap;

use parquet::basic::{Compression, Encoding, Type as Physical};

use super::batch::{Batch, Decoded, count};
use super::{Part, StoredChunk};
use crate::bounds::encode_integer;
use crate::encoding::{delta, hybrid};
use crate::error::{Parsed, ensure};
use crate::format::codec::Codec;
use crate::format::page::{Page, PageKind};
use crate::format::thrift::Cursor;
use crate::schema::{Column, Conversion, Feed};
use crate::values::{Values, word};
use crate::{Fill, LeafType};

pub struct Reader<'a> {
    output: &'a Column,
    codec: Codec,
    batch: Batch,
    dictionary: Values,
    has_dictionary: bool,
    spare: Values,
    /// Rows of the current row group that have been started, deleted ones included.
    rows_read: u64,
}

impl<'a> Reader<'a> {
    pub fn new(output: &'a Column) -> Self {
        Self {
            output,
            codec: Codec::new(Compression::UNCOMPRESSED),
            batch: Batch::new(output),
            dictionary: Values::new(output.leaf.width()),
            has_dictionary: false,
            spare: Values::new(output.leaf.width()),
            rows_read: 0,
        }
    }

    pub fn start(&mut self, part: &Part<'_>) {
        (self.rows_read, self.has_dictionary) = (0, false);
        let compression = part.stored.as_ref().map(|stored| stored.meta.compression);
        if let Some(other) = compression.filter(|&other| other != self.codec.compression) {
            self.codec = Codec::new(other);
        }
    }

    pub fn rows_read(&self) -> u64 {
        self.rows_read
    }

    pub fn skip(&mut self, rows: usize) {
        self.rows_read += rows as u64;
    }

    /// Rows of a column that the input lacks.
    pub fn read_absent(&mut self, part: &Part<'_>, rows: usize) -> Parsed<Decoded<'_>> {
        let level = if let Feed::Absent { level } = part.feed { *level } else { 0 };
        self.batch.clear();
        self.batch.indexed = false;
        self.batch.def.resize(rows, level);
        self.finish(part)
    }

    pub fn read(
        &mut self,
        part: &Part<'_>,
        stored: &StoredChunk<'_>,
        page: &Page<'_>,
    ) -> Parsed<Decoded<'_>> {
        let (column, leaf) = (stored.column, &stored.column.leaf);
        match part.feed {
            Feed::Stored { levels, conversion, .. } => {
                let conversion = conversion.as_ref();
                if page.header.uses_dictionary() {
                    self.load_dictionary(stored, conversion)?;
                }
                let batch = &mut self.batch;
                let bytes = read_levels(page, column, &mut self.codec, batch)?;
                let values = count(&batch.def, |level| level == column.max_def);
                batch.indexed = page.header.uses_dictionary();
                if batch.indexed {
                    let (&width, runs) = bytes.split_first().unwrap_or((&0, &[]));
                    let entries = self.dictionary.len();
                    hybrid::decode(runs, width.into(), values, entries, &mut batch.indices)?;
                } else {
                    let encoding = page.header.encoding;
                    read_values(bytes, encoding, values, leaf, conversion, &mut batch.values)?;
                }
                if let Some(levels) = levels {
                    translate(&mut batch.def, levels);
                }
            }
            Feed::Beside { levels, max_rep, .. } => {
                self.batch.clear();
                self.batch.indexed = false;
                read_levels(page, column, &mut self.codec, &mut self.batch)?;
                translate(&mut self.batch.def, levels);
                self.batch.retain(self.output.max_def, &mut self.spare, |rep| rep <= *max_rep);
            }
            Feed::Absent { .. } => return self.read_absent(part, page.header.count),
        }
        self.finish(part)
    }

    /// Takes over `rows` rows that came from Arrow. `given` is empty if the column is absent.
    pub fn adapt(
        &mut self,
        given: &mut Batch,
        feed: &Feed,
        fill: Option<&Fill>,
        rows: usize,
    ) -> Parsed<Decoded<'_>> {
        let batch = &mut self.batch;
        batch.clear();
        if feed.column().is_some() {
            swap(&mut batch.def, &mut given.def);
            swap(&mut batch.rep, &mut given.rep);
        }
        match feed {
            Feed::Stored { levels, conversion, .. } => {
                match conversion {
                    Some(conversion) => conversion.apply(&given.values, &mut batch.values)?,
                    None => swap(&mut batch.values, &mut given.values),
                }
                levels.iter().for_each(|levels| translate(&mut batch.def, levels));
            }
            Feed::Beside { levels, max_rep, .. } => {
                translate(&mut batch.def, levels);
                batch.retain(self.output.max_def, &mut self.spare, |rep| rep <= *max_rep);
            }
            Feed::Absent { level } => batch.def.resize(rows, *level),
        }
        batch.rep.resize(if self.output.max_rep == 0 { 0 } else { batch.def.len() }, 0);
        fill.into_iter().for_each(|fill| self.fill(fill, self.rows_read));
        self.rows_read += rows as u64;
        Ok(Decoded { batch: &self.batch, dictionary: &self.dictionary })
    }

    fn load_dictionary(
        &mut self,
        stored: &StoredChunk<'_>,
        conversion: Option<&Conversion>,
    ) -> Parsed<()> {
        let Some(page) = stored.pages.dictionary.as_ref().filter(|_| !self.has_dictionary) else {
            return Ok(());
        };
        let is_plain = matches!(page.header.encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
        ensure(is_plain, "a dictionary is not plainly encoded")?;
        page.verify_checksum()?;
        let bytes = self.codec.decompress(page.body, page.header.size)?;
        let (entries, leaf) = (page.header.count, &stored.column.leaf);
        self.has_dictionary = true;
        read_values(bytes, Encoding::PLAIN, entries, leaf, conversion, &mut self.dictionary)
    }

    /// Fills nulls by position, and only then drops deleted rows.
    fn finish(&mut self, part: &Part<'_>) -> Parsed<Decoded<'_>> {
        let batch = &mut self.batch;
        match self.output.max_rep {
            0 => batch.rep.clear(),
            _ => batch.rep.resize(batch.def.len(), 0),
        }
        ensure(self.rows_read > 0 || batch.starts_row(0), "a column starts inside a row")?;
        let first_row = self.rows_read;
        self.rows_read += batch.rows() as u64;
        if let Some(fill) = part.fill {
            self.fill(fill, part.piece.row_group.first_row + first_row);
        }
        // A repeating column's batch may begin with the end of the row before.
        let is_flat = self.output.max_rep == 0;
        let earliest = first_row.saturating_sub(u64::from(!is_flat));
        let deleted = part.piece.deleted_in(earliest..self.rows_read);
        if is_flat && !deleted.is_empty() {
            let positions = deleted.iter().map(|row| (row - first_row) as usize);
            self.batch.remove_rows(self.output.max_def, &mut self.spare, positions);
        } else if !deleted.is_empty() {
            let (mut started, mut next) = (first_row, 0);
            self.batch.retain(self.output.max_def, &mut self.spare, |rep| {
                started += u64::from(rep == 0);
                next += usize::from(deleted.get(next).is_some_and(|&row| row + 1 < started));
                deleted.get(next).is_none_or(|&row| row + 1 != started)
            });
        }
        Ok(Decoded { batch: &self.batch, dictionary: &self.dictionary })
    }

    fn fill(&mut self, fill: &Fill, first_row: u64) {
        let (batch, leaf) = (&mut self.batch, &self.output.leaf);
        if batch.value_count() == batch.def.len() {
            return;
        }
        batch.expand(&self.dictionary);
        self.spare.clear();
        let constant = if let Fill::Constant(value) = fill { value.encode(leaf) } else { vec![] };
        let (mut stored, mut room) = (0..batch.values.len(), [0; 16]);
        for (level, row) in batch.def.iter_mut().zip(first_row..) {
            let stored = if *level == self.output.max_def { stored.next() } else { None };
            self.spare.push(match (stored, fill) {
                (Some(index), _) => batch.values.get(index),
                (None, Fill::Constant(_)) => &constant,
                (None, Fill::Position { first }) => {
                    encode_integer(i128::from(*first) + i128::from(row), leaf, &mut room)
                }
            });
            *level = self.output.max_def;
        }
        swap(&mut batch.values, &mut self.spare);
    }
}

fn translate(levels: &mut [u8], map: &[u8]) {
    levels.iter_mut().for_each(|level| *level = map[usize::from(*level)]);
}

/// Returns the page's encoded values.
fn read_levels<'a>(
    page: &Page<'a>,
    column: &Column,
    codec: &'a mut Codec,
    batch: &mut Batch,
) -> Parsed<&'a [u8]> {
    let header = &page.header;
    let (rep, def, values);
    if let PageKind::V2 { def_bytes, rep_bytes, compressed, .. } = header.kind {
        let mut cursor = Cursor::new(page.body);
        (rep, def) = (cursor.take(rep_bytes)?, cursor.take(def_bytes)?);
        let size = header.size.checked_sub(rep_bytes + def_bytes);
        let size = size.ok_or("a page is smaller than its levels")?;
        values = if compressed { codec.decompress(cursor.rest, size)? } else { cursor.rest };
    } else {
        let mut cursor = Cursor::new(codec.decompress(page.body, header.size)?);
        let mut section = |max: u8, is_modern: bool| {
            ensure(max == 0 || is_modern, "the obsolete BIT_PACKED levels are not supported")?;
            if max == 0 { Ok(&[][..]) } else { take_prefixed(&mut cursor) }
        };
        rep = section(column.max_rep, page.modern_levels[0])?;
        def = section(column.max_def, page.modern_levels[1])?;
        values = cursor.rest;
    }
    let decode = |runs, max: u8, out: &mut Vec<u8>| {
        hybrid::decode(runs, hybrid::width_for(max.into()), header.count, usize::from(max) + 1, out)
    };
    match column.max_rep {
        0 => batch.rep.clear(),
        max => decode(rep, max, &mut batch.rep)?,
    }
    if column.max_def > 0 {
        decode(def, column.max_def, &mut batch.def)?;
    } else {
        batch.def.clear();
        batch.def.resize(header.count, 0);
    }
    Ok(values)
}

fn take_prefixed<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a [u8]> {
    let length = word(cursor.take(4)?);
    cursor.take(length as usize)
}

/// Replaces the contents of `out`.
fn read_values(
    bytes: &[u8],
    encoding: Encoding,
    count: usize,
    leaf: &LeafType,
    conversion: Option<&Conversion>,
    out: &mut Values,
) -> Parsed<()> {
    use Physical::{BOOLEAN, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY, INT32, INT64};
    if let Some(conversion) = conversion {
        let mut stored = Values::new(leaf.width());
        read_values(bytes, encoding, count, leaf, None, &mut stored)?;
        return conversion.apply(&stored, out);
    }
    out.clear();
    let mut cursor = Cursor::new(bytes);
    match (encoding, leaf.physical) {
        _ if count == 0 => Ok(()),
        (Encoding::PLAIN, BOOLEAN) => {
            let bytes = cursor.take(count.div_ceil(8))?.iter();
            let bits: Vec<[u8; 8]> =
                bytes.map(|byte| std::array::from_fn(|bit| byte >> bit & 1)).collect();
            out.load(bits.as_flattened(), count)
        }
        (Encoding::RLE, BOOLEAN) => {
            let mut bits = Vec::new();
            hybrid::decode(take_prefixed(&mut cursor)?, 1, count, 2, &mut bits)?;
            out.load(&bits, count)
        }
        (Encoding::PLAIN, _) => out.load(bytes, count),
        (Encoding::BYTE_STREAM_SPLIT, physical) if physical != BOOLEAN => {
            out.load_split(bytes, count)
        }
        (Encoding::DELTA_BINARY_PACKED, INT32) => {
            delta::integers(&mut cursor, count, |value| out.push(&(value as i32).to_le_bytes()))
        }
        (Encoding::DELTA_BINARY_PACKED, INT64) => {
            delta::integers(&mut cursor, count, |value| out.push(&value.to_le_bytes()))
        }
        (Encoding::DELTA_LENGTH_BYTE_ARRAY, BYTE_ARRAY) => {
            delta::byte_arrays(&mut cursor, count, |value| {
                out.push(value);
                Ok(())
            })
        }
        (Encoding::DELTA_BYTE_ARRAY, BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY) => {
            delta::prefixed_byte_arrays(&mut cursor, count, out)
        }
        (encoding, physical) => Err(format!("{encoding} cannot encode {physical}").into()),
    }
}
