//! Gathers values into full pages.
//!
//! A chunk uses its dictionary first and gives it up at most once, because Spark misreads a
//! dictionary-encoded page that follows a plain one.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::bloom_filter::Sbbf;

use super::batch::{Batch, Decoded, count};
use super::dictionary::Dictionary;
use crate::encoding::hybrid;
use crate::error::{Parsed, ensure};
use crate::format::codec::Codec;
use crate::format::output::{Chunk, FinishedPage, PageFacts};
use crate::format::page::{Header, MAX_PAGE_BYTES, PageKind};
use crate::format::splice::splice;
use crate::schema::Column;
use crate::values::Values;

const PAGE_LEVELS: usize = 1 << 16;
const PAGE_BYTES: usize = 512 << 10;
/// Large input pages are taken in slices of at most this many levels.
const SLICE_LEVELS: usize = 1 << 14;
/// A dictionary may outgrow its limit, up to this size, while it is reused heavily.
const MAX_DICTIONARY_BYTES: usize = 32 << 20;
const HEAVY_REUSE: usize = 8;
const BLOOM_FALSE_POSITIVES: f64 = 0.01;
/// Keeps a filter within 16 MiB while it is built.
const MAX_BLOOM_VALUES: u64 = 12_000_000;
const UNMAPPED: u32 = u32::MAX;
const STARTS_INSIDE_ROW: &str = "a page starts inside a row, which its metadata rules out";

pub struct Writer<'a> {
    column: &'a Column,
    codec: Codec,
    /// The next page. It is indexed for as long as the dictionary is in use.
    pending: Batch,
    dictionary: Dictionary,
    dictionary_limit: usize,
    indexed_values: usize,
    /// Our index for each entry of the current input's dictionary; empty until one is needed.
    remap: Vec<u32>,
    keeps_every_row: bool,
    bloom_filter: Option<Sbbf>,
    pages: Vec<FinishedPage>,
    body: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(column: &'a Column, compression: Compression) -> Self {
        Self {
            column,
            codec: Codec::new(compression),
            pending: Batch::new(column),
            dictionary: Dictionary::new(column.leaf.width()),
            dictionary_limit: 0,
            indexed_values: 0,
            remap: Vec::new(),
            keeps_every_row: true,
            bloom_filter: None,
            pages: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Before any value is pushed.
    pub fn use_dictionary(&mut self, limit: Option<usize>) {
        self.pending.indexed = limit.is_some();
        self.dictionary_limit = limit.unwrap_or(0);
    }

    /// Before any value is pushed.
    pub fn build_bloom_filter(&mut self, most_values: u64) {
        let values = most_values.clamp(1, MAX_BLOOM_VALUES);
        self.bloom_filter = Sbbf::new_with_ndv_fpp(values, BLOOM_FALSE_POSITIVES).ok();
    }

    pub fn compression(&self) -> Compression {
        self.codec.compression
    }

    pub fn has_dictionary(&self) -> bool {
        self.pending.indexed
    }

    pub fn has_bloom_filter(&self) -> bool {
        self.bloom_filter.is_some()
    }

    pub fn start_input(&mut self, keeps_every_row: bool) {
        self.remap.clear();
        self.keeps_every_row = keeps_every_row;
    }

    pub fn push(&mut self, decoded: Decoded<'_>) -> Parsed<()> {
        let batch = decoded.batch;
        ensure(batch.starts_row(0) || !self.pending.def.is_empty(), STARTS_INSIDE_ROW)?;
        let slice = self.slice_levels(decoded);
        let (mut start, mut first_value) = (0, 0);
        while start < batch.def.len() {
            let mut end = (start + slice).min(batch.def.len());
            while !batch.starts_row(end) {
                end += 1;
            }
            if batch.starts_row(start) {
                self.make_room(!batch.indexed || self.remap.is_empty())?;
            }
            let def = &batch.def[start..end];
            let values = match batch.value_count() == batch.def.len() {
                true => def.len(),
                false => count(def, |level| level == self.column.max_def),
            };
            self.pending.def.extend_from_slice(def);
            self.pending.rep.extend_from_slice(batch.rep.get(start..end).unwrap_or_default());
            self.push_values(decoded, first_value..first_value + values);
            let bytes = self.pending.values.encoded().len().max(self.dictionary.bytes());
            ensure(bytes <= MAX_PAGE_BYTES, "a single row holds over 1 GiB")?;
            (start, first_value) = (end, first_value + values);
        }
        Ok(())
    }

    /// Pushes a whole input chunk, whose dictionary page is the Snappy `stream`.
    pub fn push_spliced(&mut self, decoded: Decoded<'_>, stream: Bytes) -> Parsed<()> {
        let entries = decoded.dictionary.encoded();
        let whole = snap::raw::decompress_len(&stream).is_ok_and(|length| length == entries.len());
        let repeats = if whole && !self.pending.indexed { decoded.few_repeats() } else { None };
        let Some(repeats) = repeats else { return self.push(decoded) };
        let mut levels = Vec::new();
        decoded.batch.encode_levels(self.column, &mut levels);
        let Some((start, rest)) = splice(&stream, entries, &levels, &repeats) else {
            return self.push(decoded);
        };
        let repeated: usize = repeats.iter().map(|repeat| repeat.bytes.len()).sum();
        let (count, size) = (decoded.batch.def.len(), levels.len() + entries.len() + repeated);
        let header =
            Header { kind: PageKind::V1, encoding: Encoding::PLAIN, count, size, checksum: None };
        let facts = self.inspect(decoded)?;
        self.add(FinishedPage::joined(header, [start.into(), stream.slice(rest..)], facts))
    }

    /// Takes note of a page that is about to be copied.
    pub fn inspect(&mut self, decoded: Decoded<'_>) -> Parsed<PageFacts> {
        ensure(decoded.batch.starts_row(0), STARTS_INSIDE_ROW)?;
        if let Some(filter) = &mut self.bloom_filter {
            decoded.for_each_value(|value| filter.insert(value));
        }
        Ok(decoded.facts(self.column))
    }

    /// Adds a page that is already encoded.
    pub fn add(&mut self, page: FinishedPage) -> Parsed<()> {
        self.flush()?;
        self.pages.push(page);
        Ok(())
    }

    pub fn finish(mut self) -> Parsed<Chunk> {
        self.end_dictionary()?;
        self.flush()?;
        if let Some(filter) = &mut self.bloom_filter {
            filter.fold_to_target_fpp(BLOOM_FALSE_POSITIVES);
        }
        Ok(Chunk { pages: self.pages, bloom_filter: self.bloom_filter })
    }

    /// Few enough that a slice's values take about a page, even if they are long.
    fn slice_levels(&self, Decoded { batch, dictionary }: Decoded<'_>) -> usize {
        let value_bytes = match batch.indexed {
            true if self.pending.indexed && !self.is_dictionary_full() => 1,
            true => dictionary.longest(),
            false => batch.values.encoded().len() / batch.values.len().max(1),
        };
        (PAGE_BYTES / value_bytes.max(1)).clamp(1, SLICE_LEVELS)
    }

    /// Called between rows. `may_add_entries` says that the next values are not yet interned.
    fn make_room(&mut self, may_add_entries: bool) -> Parsed<()> {
        if may_add_entries && self.is_dictionary_full() {
            self.end_dictionary()?;
        }
        let pending = &self.pending;
        if pending.def.len() >= PAGE_LEVELS || pending.values.encoded().len() >= PAGE_BYTES {
            if self.pending.indexed && self.pages.is_empty() && self.is_all_unique() {
                self.end_dictionary()?;
            }
            self.flush()?;
        }
        Ok(())
    }

    fn is_dictionary_full(&self) -> bool {
        let reused = self.indexed_values >= self.dictionary.len() * HEAVY_REUSE;
        self.dictionary.bytes() > if reused { MAX_DICTIONARY_BYTES } else { self.dictionary_limit }
    }

    /// Catches what sampling the inputs cannot see, such as a column that is being filled in.
    fn is_all_unique(&self) -> bool {
        self.indexed_values >= PAGE_LEVELS && self.dictionary.len() == self.indexed_values
    }

    fn dictionary_pays(&self) -> bool {
        let (entries, values) = (self.dictionary.len(), self.indexed_values);
        let index_bytes = values * hybrid::width_for(entries) / 8;
        let plain_bytes = values * self.dictionary.bytes() / entries.max(1);
        self.dictionary.bytes() + index_bytes < plain_bytes
    }

    fn push_values(&mut self, Decoded { batch, dictionary }: Decoded<'_>, range: Range<usize>) {
        let pending = &mut self.pending;
        self.indexed_values += if pending.indexed { range.len() } else { 0 };
        match (batch.indexed, pending.indexed) {
            (false, false) => pending.values.extend_from_range(&batch.values, range),
            (false, true) => {
                self.dictionary.intern_range(&batch.values, range, &mut pending.indices)
            }
            (true, false) => pending.values.extend_from_indices(dictionary, &batch.indices[range]),
            (true, true) => self.push_remapped(dictionary, &batch.indices[range]),
        }
    }

    fn push_remapped(&mut self, theirs: &Values, indices: &[u32]) {
        if self.keeps_every_row {
            if self.remap.is_empty() {
                self.dictionary.intern_range(theirs, 0..theirs.len(), &mut self.remap);
            }
            let remap = &self.remap[..];
            return self.pending.indices.extend(indices.iter().map(|&index| remap[index as usize]));
        }
        // A value that only deleted rows held must not live on in the dictionary.
        self.remap.resize(theirs.len(), UNMAPPED);
        self.pending.indices.extend(indices.iter().map(|&index| {
            let ours = &mut self.remap[index as usize];
            if *ours == UNMAPPED {
                *ours = self.dictionary.intern(theirs.get(index as usize));
            }
            *ours
        }));
    }

    /// Writes the dictionary page, unless no page needs it yet and it does not pay.
    fn end_dictionary(&mut self) -> Parsed<()> {
        if !self.pending.indexed {
            return Ok(());
        }
        if self.pages.is_empty() && !self.dictionary_pays() {
            self.pending.expand(&self.dictionary.values);
        } else {
            self.flush()?;
            self.pending.indexed = false;
            let entries = &self.dictionary.values;
            if let Some(filter) = &mut self.bloom_filter {
                entries.iter().for_each(|value| filter.insert(value));
            }
            if entries.len() > 0 {
                let kind = (PageKind::Dictionary, Encoding::PLAIN, entries.len());
                let page = seal(&mut self.codec, kind, entries.encoded(), PageFacts::default())?;
                self.pages.insert(0, page);
            }
        }
        self.dictionary = Dictionary::new(self.column.leaf.width());
        Ok(())
    }

    fn flush(&mut self) -> Parsed<()> {
        let (pending, column, body) = (&self.pending, self.column, &mut self.body);
        if pending.def.is_empty() {
            return Ok(());
        }
        body.clear();
        pending.encode_levels(column, body);
        if pending.indexed {
            // Readers disagree about an empty dictionary, so leading nulls get an unused entry.
            if self.dictionary.len() == 0 {
                self.dictionary.intern(&vec![0; column.leaf.width().unwrap_or(0)]);
            }
            let width = hybrid::width_for(self.dictionary.len() - 1).max(1);
            body.push(width as u8);
            hybrid::encode(&pending.indices, width, body);
        } else if column.leaf.physical == Physical::BOOLEAN {
            let pack = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
            body.extend(pending.values.encoded().chunks(8).map(pack));
        } else {
            body.extend_from_slice(pending.values.encoded());
        }
        if let Some(filter) = self.bloom_filter.as_mut().filter(|_| !pending.indexed) {
            pending.values.iter().for_each(|value| filter.insert(value));
        }
        let encoding = if pending.indexed { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let facts = Decoded { batch: pending, dictionary: &self.dictionary.values }.facts(column);
        let kind = (PageKind::V1, encoding, pending.def.len());
        self.pages.push(seal(&mut self.codec, kind, body, facts)?);
        self.pending.clear();
        Ok(())
    }
}

fn seal(
    codec: &mut Codec,
    (kind, encoding, count): (PageKind, Encoding, usize),
    body: &[u8],
    facts: PageFacts,
) -> Parsed<FinishedPage> {
    let header = Header { kind, encoding, count, size: body.len(), checksum: None };
    Ok(FinishedPage::new(header, Bytes::copy_from_slice(codec.compress(body)?), facts))
}
