//! Arrays that memory has no room for.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::ipc::reader::StreamDecoder;
use datafusion::common::{Result, exec_datafusion_err, internal_datafusion_err};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;

use super::Memory;
use crate::exchange;

/// Where one array or batch is in the file.
pub(crate) type Place = Range<u64>;

/// A temporary file of arrays in Arrow's format, created when the first is written.
pub(crate) struct Overflow {
    file: Mutex<Option<File>>,
    memory: Arc<Memory>,
    written: Arc<AtomicU64>,
}

impl Overflow {
    pub fn new(memory: Arc<Memory>, written: Arc<AtomicU64>) -> Self {
        Self { file: Mutex::default(), memory, written }
    }

    /// Each array is written by itself, so that a reader loads only its own.
    pub fn write(&self, arrays: &[ArrayRef]) -> Result<Vec<Place>> {
        let places = arrays.iter().map(|array| {
            let batch =
                RecordBatch::try_from_iter_with_nullable([("values", array.clone(), true)])?;
            self.write_batch(&batch)
        });
        places.collect()
    }

    pub fn write_batch(&self, batch: &RecordBatch) -> Result<Place> {
        self.write_bytes(&exchange::encode(
            batch,
            Vec::with_capacity(batch.get_array_memory_size()),
        )?)
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<Place> {
        self.append(bytes).map_err(|error| {
            let folder = self.memory.folder().display();
            exec_datafusion_err!(
                "cannot write rows that memory lacks room for in {folder}: {error}"
            )
        })
    }

    fn append(&self, bytes: &[u8]) -> std::io::Result<Place> {
        let mut file = self.file.lock();
        let file = match &mut *file {
            Some(file) => file,
            absent => absent.insert(self.memory.temporary_file()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        self.written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(start..start + bytes.len() as u64)
    }

    pub fn read_bytes(&self, place: &Place) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((place.end - place.start) as usize);
        if let Some(file) = &mut *self.file.lock() {
            file.seek(SeekFrom::Start(place.start))?;
            Read::take(file, place.end - place.start).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    pub fn read(&self, place: &Place) -> Result<ArrayRef> {
        Ok(self.read_batch(place)?.column(0).clone())
    }

    pub fn read_all(
        self: &Arc<Self>,
        places: Vec<Place>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let file = self.clone();
        let paced = stream::iter(places).then(|place| async {
            tokio::task::coop::consume_budget().await;
            place
        });
        paced.map(move |place| file.read_batch(&place)).fuse().boxed()
    }

    fn read_batch(&self, place: &Place) -> Result<RecordBatch> {
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(self.read_bytes(place)?))?;
        batch.ok_or_else(|| internal_datafusion_err!("spilled rows are missing"))
    }
}
