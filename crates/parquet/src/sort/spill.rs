//! Sorted runs on the local disk, as Parquet files one after another in a file without a name.
//! The system frees it however the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::Compression;

use crate::format::output::{Chunk, FileWriter};
use crate::{Error, InputFile, Result, Schema, Source, SourceError};

pub const COMPRESSION: Compression = Compression::SNAPPY;

pub struct Spill<'a> {
    file: Mutex<File>,
    pub runs: Vec<InputFile>,
    starts: Vec<u64>,
    origin: &'a dyn Source,
}

impl<'a> Spill<'a> {
    /// Stops when `origin` does.
    pub fn new(origin: &'a dyn Source) -> Result<Self> {
        let file = Mutex::new(tempfile::tempfile().map_err(failure)?);
        Ok(Self { file, runs: Vec::new(), starts: Vec::new(), origin })
    }

    pub fn add(
        &mut self,
        schema: &Schema,
        row_groups: impl Iterator<Item = (u64, Vec<Chunk>)>,
    ) -> Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        self.starts.push(file.seek(SeekFrom::End(0)).map_err(failure)?);
        let write = || {
            let mut writer = FileWriter::new(file, schema, COMPRESSION)?;
            for (rows, chunks) in row_groups {
                writer.write_row_group(rows, chunks.into_iter().map(Ok))?;
            }
            writer.finish(&[])
        };
        let (summary, _) = write().map_err(|error| match error {
            Error::Write(cause) => failure(cause),
            other => other,
        })?;
        let name = "a sort's temporary file".into();
        self.runs.push(InputFile { id: self.runs.len(), name, size: summary.bytes });
        Ok(())
    }
}

impl Source for Spill<'_> {
    fn read(&self, ranges: &[(usize, Range<u64>)]) -> std::result::Result<Vec<Bytes>, SourceError> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let read = |(id, range): &(usize, Range<u64>)| -> io::Result<Bytes> {
            let length = range.end - range.start;
            let mut content = Vec::with_capacity(length as usize);
            file.seek(SeekFrom::Start(self.starts[*id] + range.start))?;
            (&mut *file).take(length).read_to_end(&mut content)?;
            Ok(content.into())
        };
        Ok(ranges.iter().map(read).collect::<io::Result<_>>().map_err(failure)?)
    }

    fn is_stopped(&self) -> bool {
        self.origin.is_stopped()
    }
}

fn failure(cause: io::Error) -> Error {
    Error::Spill { folder: std::env::temp_dir().display().to_string(), cause }
}
