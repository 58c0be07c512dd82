//! Parquet footers, read once and kept for later scans.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use foldhash::HashMap;
use lakewarden_parquet::through_schema;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use parquet::schema::types::SchemaDescPtr;

use super::pages::read_range;
use crate::snapshot::DataFile;
use crate::{Error, Result, lock};

/// Enough for most footers, so that one request finds both the length and the footer.
const TAIL_BYTES: u64 = 64 << 10;

/// A table's id, and a file's folder, path, size and time. Delta never changes a file.
type Key = (String, String, String, u64, i64);

pub struct Footers {
    capacity: usize,
    kept: Mutex<Kept>,
    /// The last schema that was decoded, after its bytes. Most of a table's files share one.
    last_schema: Mutex<Option<(Vec<u8>, SchemaDescPtr)>>,
}

#[derive(Default)]
struct Kept {
    footers: HashMap<Key, Arc<ParquetMetaData>>,
    bytes: usize,
}

impl Footers {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, kept: Mutex::default(), last_schema: Mutex::default() }
    }

    /// `content` is the whole file, if it has been read.
    pub fn get(
        &self,
        table_id: &str,
        file: &DataFile,
        content: Option<&Bytes>,
    ) -> Result<Arc<ParquetMetaData>> {
        let (folder, add) = (file.store.location().into(), &file.add);
        let key = (table_id.into(), folder, file.path.clone(), add.size, add.modification_time);
        if let Some(footer) = lock(&self.kept).footers.get(&key) {
            return Ok(footer.clone());
        }
        let footer = Arc::new(self.decode(&read(file, content)?)?);
        let bytes = footer.memory_size();
        let mut kept = lock(&self.kept);
        if kept.bytes > self.capacity {
            *kept = Kept::default();
        }
        kept.bytes += bytes;
        kept.footers.insert(key, footer.clone());
        Ok(footer)
    }

    fn decode(&self, encoded: &[u8]) -> Result<ParquetMetaData> {
        let mut options =
            ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        if let Some((start, schema)) = &*lock(&self.last_schema)
            && encoded.starts_with(start)
        {
            options.set_schema(schema.clone());
        }
        let footer = ParquetMetaDataReader::decode_metadata_with_options(encoded, Some(&options))?;
        if options.schema().is_none() {
            let schema = footer.file_metadata().schema_descr_ptr();
            *lock(&self.last_schema) = through_schema(encoded).map(|start| (start.into(), schema));
        }
        Ok(footer)
    }
}

impl fmt::Debug for Footers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Footers").finish_non_exhaustive()
    }
}

pub fn footer_key<'a>(footer: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let pair = footer.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
    Some(pair.value.as_deref().unwrap_or_default())
}

fn read(file: &DataFile, content: Option<&Bytes>) -> Result<Bytes> {
    let not_parquet = || Error::invalid("it does not end as a Parquet file does");
    let (store, size) = (file.store.as_ref(), file.add.size);
    let (tail_start, tail) = match (content, size.saturating_sub(TAIL_BYTES)) {
        (Some(content), _) => (0, content.clone()),
        (None, start) => (start, read_range(store, &file.path, start..size)?),
    };
    let (before, ending) = tail.split_last_chunk::<FOOTER_SIZE>().ok_or_else(not_parquet)?;
    let ending = FooterTail::try_new(ending)?;
    if ending.is_encrypted_footer() {
        return Err(Error::Unsupported("an encrypted Parquet file".into()));
    }
    let length = ending.metadata_length();
    if let Some(start) = before.len().checked_sub(length) {
        return Ok(tail.slice(start..before.len()));
    }
    let start = tail_start.checked_sub((length - before.len()) as u64).ok_or_else(not_parquet)?;
    Ok([&read_range(store, &file.path, start..tail_start)?, before].concat().into())
}
