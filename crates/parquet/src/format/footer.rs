//! A small summary of each input's footer. Column details are parsed again when they are merged,
//! so that thousands of wide files cost little memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use rayon::prelude::*;

use super::MAGIC;
use super::chunk::read_row_group;
use super::thrift::Cursor;
use crate::error::{Parsed, ensure};
use crate::plan::TARGET_BYTES;
use crate::{Error, InputFile, Result, Schema, Source};

/// The footer's length and the magic number.
const TRAILER: u64 = 8;
const FIRST_TAIL: u64 = 16 << 10;
/// How much of footers is in memory at once.
const BATCH_BYTES: u64 = 8 << 20;
const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// Levels must fit a byte.
const MAX_SCHEMA_DEPTH: usize = 200;
/// Longer values are embedded schemas, which a merge makes stale.
const MAX_KEY_VALUE: usize = 128;
/// Less than this is parsed sooner than it is handed to another thread.
const BYTES_PER_TASK: u64 = 128 << 10;

#[derive(Debug)]
pub struct Footer {
    pub file: InputFile,
    /// Shared by the files surveyed together that have the same schema.
    pub schema: Arc<Schema>,
    pub rows: u64,
    keys: Vec<(String, String)>,
    pub(crate) row_groups: Vec<RowGroup>,
    /// Without declared column orders, the meaning of bounds is undefined.
    pub(crate) declares_orders: bool,
    is_ours: bool,
}

#[derive(Debug, Default)]
pub(crate) struct RowGroup {
    pub rows: u64,
    /// Position in the file of the first row.
    pub first_row: u64,
    pub data: Range<u64>,
    pub column_indexes: Range<u64>,
    /// Where the footer describes it.
    pub description: Range<u64>,
    pub compression: Option<Compression>,
    /// Of its largest column chunk, before compression.
    pub largest_chunk: u64,
    /// The values and nulls of its longest column.
    pub most_levels: u64,
}

type Schemas = Mutex<HashMap<Vec<u8>, Arc<Schema>, foldhash::fast::RandomState>>;

/// The start of an encoded footer, up to the end of its schema.
pub fn through_schema(footer: &[u8]) -> Option<&[u8]> {
    let mut length = None;
    // The only way to end the walk is to fail.
    _ = Cursor::new(footer).fields(|cursor, id| {
        cursor.skip()?;
        length = (id == 2).then_some(footer.len() - cursor.rest.len());
        ensure(id == 1, "")
    });
    footer.get(..length?)
}

impl Footer {
    pub fn read_all(files: &[InputFile], source: &dyn Source) -> Result<Vec<Self>> {
        let schemas = Schemas::default();
        let mut footers = Vec::with_capacity(files.len());
        let mut guess = FIRST_TAIL;
        while footers.len() < files.len() {
            // The first batch is small because the size of these files' footers is not yet known.
            let most = if footers.is_empty() { 32 } else { (BATCH_BYTES / guess).max(1) as usize };
            let batch = &files[footers.len()..files.len().min(footers.len() + most)];
            let tails = read_tails(batch, guess, source)?;
            let longest = tails.iter().map(|tail| tail.len() as u64).max().unwrap_or(0);
            guess = longest + longest / 4 + 1024;
            let parse = |(file, tail): (&InputFile, &Bytes)| {
                Self::parse(file, tail, &schemas).map_err(|fault| fault.in_file(&file.name))
            };
            let per_task = BYTES_PER_TASK.div_ceil(guess) as usize;
            let parsed = batch.par_iter().zip(&tails).with_min_len(per_task).map(parse);
            footers.extend(parsed.collect::<Result<Vec<_>>>()?);
        }
        Ok(footers)
    }

    /// The value of a footer key, unless it is as long as an embedded schema.
    pub fn key(&self, name: &str) -> Option<&str> {
        self.keys.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn row_group_count(&self) -> usize {
        self.row_groups.len()
    }

    /// Whether its row groups average fewer than `rows`, and a merge would make them much larger.
    /// A merge's own are as large as its memory allowed, and another would do no better.
    pub fn has_small_row_groups(&self, rows: u64) -> bool {
        let count = self.row_groups.len() as u64;
        let is_small = || self.rows / count < rows && self.file.size / count < TARGET_BYTES / 4;
        count > 2 && !self.is_ours && is_small()
    }

    fn parse(file: &InputFile, footer: &[u8], schemas: &Schemas) -> Parsed<Self> {
        let end = file.size - TRAILER;
        let position = |cursor: &Cursor<'_>| end - cursor.rest.len() as u64;
        let (mut schema, mut stated_rows, mut declares_orders) = (None, None, false);
        let (mut row_groups, mut keys, mut widths) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rows, mut is_ours) = (0u64, false);
        Cursor::new(footer).fields(|cursor, id| {
            match id {
                2 => schema = Some(read_schema(cursor, footer, schemas)?),
                3 => stated_rows = Some(cursor.natural()?),
                4 => cursor.list(|cursor, _| {
                    let start = position(cursor);
                    let (group, columns) = RowGroup::read(cursor)?;
                    let first_row = rows;
                    rows = rows.checked_add(group.rows).ok_or("the row count is out of range")?;
                    if group.rows > 0 {
                        ensure(group.data.end <= end, "a column chunk lies outside the file")?;
                        ensure(group.column_indexes.end <= end, "an index lies outside the file")?;
                        let description = start..position(cursor);
                        row_groups.push(RowGroup { first_row, description, ..group });
                        widths.push(columns);
                    }
                    Ok(())
                })?,
                5 => cursor.list(|cursor, _| read_key(cursor).map(|key| keys.extend(key)))?,
                6 => is_ours = cursor.binary()?.starts_with(b"lakewarden "),
                7 => cursor.skip().map(|()| declares_orders = true)?,
                8 => return Err("it is encrypted".into()),
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        let schema: Arc<Schema> = schema.ok_or("the footer has no schema")?;
        ensure(stated_rows == Some(rows), "its row groups do not add up to its row count")?;
        let complete = widths.iter().all(|&columns| columns == schema.columns.len());
        ensure(complete, "a row group does not match the schema")?;
        Ok(Self { file: file.clone(), schema, rows, keys, row_groups, declares_orders, is_ours })
    }
}

impl RowGroup {
    /// Also returns the number of columns.
    fn read(cursor: &mut Cursor<'_>) -> Parsed<(Self, usize)> {
        let (mut group, mut columns, mut fewest_levels) = (Self::default(), 0, None::<u64>);
        group.rows = read_row_group(cursor, |chunk| {
            columns += 1;
            fewest_levels = Some(fewest_levels.map_or(chunk.levels, |n| n.min(chunk.levels)));
            group.data = hull(&group.data, &chunk.range);
            group.column_indexes = hull(&group.column_indexes, &chunk.column_index);
            group.largest_chunk = group.largest_chunk.max(chunk.size);
            group.most_levels = group.most_levels.max(chunk.levels);
            group.compression.get_or_insert(chunk.compression);
        })?;
        let filled = group.rows <= fewest_levels.unwrap_or(0);
        ensure(filled, "a row group has more rows than values")?;
        Ok((group, columns))
    }

    pub fn bytes(&self) -> u64 {
        self.data.end - self.data.start
    }
}

/// The shortest range that covers both, ignoring an empty one.
pub fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    match (a.is_empty(), b.is_empty()) {
        (_, true) => a.clone(),
        (true, _) => b.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

/// Each file's footer, without its trailer.
fn read_tails(files: &[InputFile], guess: u64, source: &dyn Source) -> Result<Vec<Bytes>> {
    let tail = |file: &InputFile, bytes: u64| (file.id, file.size.saturating_sub(bytes)..file.size);
    let ranges: Vec<_> = files.iter().map(|file| tail(file, guess)).collect();
    let mut tails = source.read(&ranges).map_err(Error::Source)?;
    let measure = |(file, tail): (&InputFile, &Bytes)| {
        tail_length(tail, file.size).map_err(|fault| fault.in_file(&file.name))
    };
    let lengths = files.iter().zip(&tails).map(measure).collect::<Result<Vec<_>>>()?;

    let short: Vec<_> = (0..files.len()).filter(|&i| lengths[i] > tails[i].len()).collect();
    if !short.is_empty() {
        let ranges: Vec<_> = short.iter().map(|&i| tail(&files[i], lengths[i] as u64)).collect();
        for (&i, longer) in short.iter().zip(source.read(&ranges).map_err(Error::Source)?) {
            tails[i] = longer;
        }
    }
    let trim = |(tail, length): (Bytes, usize)| {
        tail.slice(tail.len() - length..tail.len() - TRAILER as usize)
    };
    Ok(tails.into_iter().zip(lengths).map(trim).collect())
}

pub fn tail_length(tail: &[u8], file_size: u64) -> Parsed<usize> {
    ensure(!tail.ends_with(b"PARE"), "it is encrypted")?;
    let length = tail.strip_suffix(MAGIC).and_then(<[u8]>::last_chunk);
    let length = length.ok_or("it does not end with a footer, so it may be truncated")?;
    let length = u64::from(u32::from_le_bytes(*length)) + TRAILER;
    ensure(length + MAGIC.len() as u64 <= file_size, "its footer is longer than the file")?;
    ensure(length <= MAX_FOOTER_BYTES, "its footer is over 256 MiB")?;
    Ok(length as usize)
}

/// Decodes each distinct schema once.
fn read_schema(cursor: &mut Cursor<'_>, footer: &[u8], schemas: &Schemas) -> Parsed<Arc<Schema>> {
    let start = cursor.rest;
    check_schema_shape(cursor)?;
    let encoded = &start[..start.len() - cursor.rest.len()];
    let mut schemas = schemas.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = schemas.get(encoded) {
        return Ok(known.clone());
    }
    let decoded = ParquetMetaDataReader::decode_schema(footer)?;
    let schema = Arc::new(Schema::from_parquet(&decoded));
    ensure(schema.columns.len() == decoded.num_columns(), "its schema is malformed")?;
    schemas.insert(encoded.to_vec(), schema.clone());
    Ok(schema)
}

/// The parquet crate recurses and allocates as the child counts tell it to.
pub fn check_schema_shape(cursor: &mut Cursor<'_>) -> Parsed<()> {
    let mut awaited = vec![1u64];
    cursor.list(|cursor, _| {
        let mut children = 0;
        cursor.fields(|cursor, id| match id {
            5 => cursor.natural().map(|count| children = count),
            _ => cursor.skip(),
        })?;
        *awaited.last_mut().ok_or("its schema is malformed")? -= 1;
        awaited.push(children);
        ensure(awaited.len() <= MAX_SCHEMA_DEPTH, "its schema is over 200 levels deep")?;
        while awaited.pop_if(|count| *count == 0).is_some() {}
        Ok(())
    })?;
    ensure(awaited.is_empty(), "its schema is malformed")
}

fn read_key(cursor: &mut Cursor<'_>) -> Parsed<Option<(String, String)>> {
    let (mut key, mut value): (&[u8], &[u8]) = (&[], &[]);
    cursor.fields(|cursor, id| match id {
        1 => cursor.binary().map(|bytes| key = bytes),
        2 => cursor.binary().map(|bytes| value = bytes),
        _ => cursor.skip(),
    })?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok((value.len() <= MAX_KEY_VALUE).then(|| (text(key), text(value))))
}
