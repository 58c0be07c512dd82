//! The bytes of column chunks, for the Parquet reader.
//!
//! A local chunk is read through a small window, so that a scan holds little of a row group, and
//! small neighbours share one. Remote chunks are fetched together beforehand, so that decoding
//! never waits for the network.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use lakewarden_store::{Read, Store};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};

use crate::snapshot::DataFile;
use crate::{Error, Result, lock};

const WINDOW_BYTES: u64 = 128 << 10;
/// Very many large chunks get smaller windows, which together take about this much.
const ALL_WINDOWS_BYTES: u64 = 16 << 20;
/// Read past a page, to bring the next one's header along.
const HEADER_BYTES: u64 = 4 << 10;
/// Remote chunks this close share a request, up to a size at which more connections pay.
const GAP_BYTES: u64 = 256 << 10;
const REQUEST_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Pages(Arc<Stretches>);

struct Stretches {
    store: Arc<dyn Store>,
    path: String,
    /// In order.
    all: Vec<(Range<u64>, Window)>,
    window_bytes: u64,
}

/// The part of a stretch that was last read, after the position where it starts.
type Window = Mutex<(u64, Bytes)>;

impl Pages {
    pub fn whole(file: &DataFile, content: Bytes) -> Self {
        Self::of(file, [(0..content.len() as u64, content)], WINDOW_BYTES)
    }

    /// So many `columns` are read side by side.
    pub fn chunks(file: &DataFile, mut chunks: Vec<Range<u64>>, columns: usize) -> Result<Self> {
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        chunks.dedup();
        let is_remote = file.store.is_remote();
        let sizes = chunks.iter().map(|chunk| chunk.end - chunk.start);
        let window = match sizes.fold(0, u64::saturating_add) {
            ..=ALL_WINDOWS_BYTES => WINDOW_BYTES,
            _ => (ALL_WINDOWS_BYTES / columns.max(1) as u64).clamp(HEADER_BYTES, WINDOW_BYTES),
        };
        let (gap, most) =
            if is_remote { (GAP_BYTES, REQUEST_BYTES) } else { (HEADER_BYTES, window) };
        chunks.dedup_by(|next, last| {
            let joins = next.start <= last.end + gap && next.end - last.start <= most;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        if !is_remote {
            return Ok(Self::of(
                file,
                chunks.into_iter().map(|chunk| (chunk, Bytes::new())),
                window,
            ));
        }
        let request = |chunk: &Range<u64>| Read { path: &file.path, range: Some(chunk.clone()) };
        let contents = file.store.read_all(&chunks.iter().map(request).collect::<Vec<_>>());
        let contents = contents.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Self::of(file, chunks.into_iter().zip(contents), window))
    }

    fn of(
        file: &DataFile,
        stretches: impl IntoIterator<Item = (Range<u64>, Bytes)>,
        window_bytes: u64,
    ) -> Self {
        let hold = |(range, held): (Range<u64>, Bytes)| (range.clone(), (range.start, held).into());
        let all = stretches.into_iter().map(hold).collect();
        Self(Arc::new(Stretches {
            store: file.store.clone(),
            path: file.path.clone(),
            all,
            window_bytes,
        }))
    }

    /// At least `length` bytes from `start` on.
    fn from(&self, start: u64, length: u64) -> Result<Bytes> {
        let Stretches { store, path, all, window_bytes } = &*self.0;
        let end = start.saturating_add(length);
        let stretch = all[..all.partition_point(|(range, _)| range.start <= start)].last();
        let (range, window) = (stretch.filter(|(range, _)| end <= range.end))
            .ok_or_else(|| Error::invalid("a page lies outside its column chunk"))?;
        let (first, held) = &mut *lock(window);
        if start < *first || end > *first + held.len() as u64 {
            if length > *window_bytes && *window_bytes < WINDOW_BYTES {
                return read_range(store.as_ref(), path, start..end);
            }
            let start = if range.end - range.start <= *window_bytes { range.start } else { start };
            let end = (end + HEADER_BYTES).max(start + window_bytes).min(range.end);
            (*first, *held) = (start, read_range(store.as_ref(), path, start..end)?);
        }
        Ok(held.slice((start - *first) as usize..))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.all.last().map_or(0, |(range, _)| range.end)
    }
}

impl ChunkReader for Pages {
    type T = Cursor;

    fn get_read(&self, start: u64) -> ParquetResult<Cursor> {
        Ok(Cursor { pages: self.clone(), position: start, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let bytes = self.from(start, length as u64);
        Ok(bytes.map_err(|error| ParquetError::External(error.into()))?.slice(..length))
    }
}

pub struct Cursor {
    pages: Pages,
    position: u64,
    ahead: Bytes,
}

impl io::Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && !buffer.is_empty() {
            self.ahead = self.pages.from(self.position, 1).map_err(io::Error::other)?;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

pub fn read_range(store: &dyn Store, path: &str, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    let content = store.read_all(&[Read { path, range: Some(range) }]).pop().transpose()?;
    let whole = content.filter(|content| content.len() as u64 == length);
    whole.ok_or_else(|| Error::invalid("it is shorter than the log says"))
}
