//! From streams of rows to files that need no compaction, in bounded memory.
//!
//! Rows are encoded a bufferful at a time into staged pieces. A partition's pieces are then merged
//! page by page, as maintenance would, into files of the table's target size. Rows that fill no
//! buffer go straight to the table.

use std::collections::HashMap;
use std::io::Write;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;
use lakewarden_delta::actions::Add;
use lakewarden_delta::data::{self, Rewrite};
use lakewarden_delta::{Definition, Error as DeltaError, StringMap};
use lakewarden_maintain::default_target_size;
use lakewarden_store::{EntryKind, Error as StoreError, MemoryBudget, Store, path};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::intake::Intake;
use super::split::{Key, Share, Splitter};
use super::staging::{STAGED, Staging, is_staged};
use super::{Rows, Written, threads};
use crate::{Error, Result, lock, partitions};

const MIB: u64 = 1 << 20;
/// What a stream may buffer, however much or little memory there is.
const BUFFER_BYTES: (u64, u64) = (MIB, 64 * MIB);
/// Streams that end with less than this always write it together.
const LEFTOVER_BYTES: u64 = 2 * MIB;
/// Most of a small file's time goes in waiting for the disk or the network.
const PARTITIONS_AT_ONCE: usize = 16;

type ByPartition = Vec<(Key, Vec<Add>)>;

/// Shared by all writes at once.
pub struct Memory {
    pub limit: u64,
    pub(super) merging: MemoryBudget,
    streams: AtomicU64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self { limit, merging: MemoryBudget::new((limit / 10).max(16 * MIB)), streams: 0.into() }
    }

    /// Encoding a buffer takes about twice as much again.
    fn buffer_bytes(&self) -> u64 {
        (self.limit / 24 / self.streams.load(Relaxed).max(1)).clamp(BUFFER_BYTES.0, BUFFER_BYTES.1)
    }
}

/// Durable files that no commit names yet. Dropping them removes them.
#[derive(Default)]
pub struct NewFiles {
    pub adds: Vec<Add>,
    /// Those of `adds`.
    pub partitions: Vec<Key>,
    /// For the change feed.
    pub changes: Vec<Add>,
    staging: Option<Staging>,
    cancel: CancellationToken,
}

/// Writes one kind of file.
struct Writer<'a> {
    staging: &'a Staging,
    definition: &'a Definition,
    /// Above the partitions' folders.
    folder: &'a str,
    memory: &'a Memory,
    splitter: Splitter,
    stated_size: Option<u64>,
    /// The table's, with what has been written so far.
    table_bytes: AtomicU64,
    partitions: Mutex<HashMap<Key, Vec<Add>>>,
}

/// Shares out a query's rows among writers.
struct Feeder<'a> {
    intake: &'a Intake<'a>,
    writers: Vec<Writer<'a>>,
    memory: &'a Memory,
    cancel: CancellationToken,
}

impl NewFiles {
    /// `kept_bytes` is the size of what the table will hold besides.
    pub fn write(
        store: &Arc<dyn Store>,
        intake: &Intake<'_>,
        kept_bytes: u64,
        memory: &Memory,
        rows: Rows,
    ) -> Result<Self> {
        Ok(Self::write_beside(store, intake, kept_bytes, memory, rows, |_| Ok(()))?.0)
    }

    /// Does `other` meanwhile. What it writes is kept or removed with these files.
    pub fn write_beside<T: Send>(
        store: &Arc<dyn Store>,
        intake: &Intake<'_>,
        kept_bytes: u64,
        memory: &Memory,
        Rows { streams, cancel, .. }: Rows,
        other: impl FnOnce(&Staging) -> Result<T> + Send,
    ) -> Result<(Self, T)> {
        let stop = cancel.child_token();
        let staging = Staging::new(store.clone(), stop.clone())?;
        let mut writers = Vec::new();
        for (definition, folder) in &intake.outputs {
            writers.push(Writer {
                staging: &staging,
                definition,
                folder,
                memory,
                splitter: Splitter::new(definition),
                stated_size: definition.target_file_size()?,
                table_bytes: kept_bytes.into(),
                partitions: Mutex::default(),
            });
        }
        let feeder = Feeder { intake, writers, memory, cancel: stop.child_token() };
        let both = threads::join(&stop, || feeder.write(streams), || other(&staging));
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let (written, outcome) = both?;
        let mut written = written.into_iter();
        let (partitions, adds): (_, Vec<_>) = written.next().into_iter().flatten().unzip();
        let changes = written.flatten().flat_map(|(_, files)| files).collect();
        let adds = adds.concat();
        Ok((Self { adds, partitions, changes, staging: Some(staging), cancel }, outcome))
    }

    fn ensure_not_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn metrics(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("numFiles", self.adds.len() as u64),
            ("numOutputRows", self.written().rows),
            ("numOutputBytes", size_of(&self.adds)),
        ]
    }

    pub fn written(&self) -> Written {
        Written { rows: self.adds.iter().filter_map(Add::num_records).sum() }
    }

    /// The files stay if the commit was made, or may have been.
    pub fn commit(&self, commit: impl FnOnce() -> Result<(), DeltaError>) -> Result<Written> {
        self.ensure_not_cancelled()?;
        let outcome = commit();
        if let (Some(staging), Ok(()) | Err(DeltaError::CommitUnknown { .. })) =
            (&self.staging, &outcome)
        {
            staging.keep();
        }
        Ok(outcome.map(|()| self.written())?)
    }
}

impl Feeder<'_> {
    /// Each writer's files, by partition.
    fn write(self, streams: Vec<SendableRecordBatchStream>) -> Result<Vec<ByPartition>> {
        let (runtime, count) = (Handle::current(), streams.len());
        let buffers = (count * self.writers.len()) as u64;
        self.memory.streams.fetch_add(buffers, Relaxed);
        // A query's partitions wait for one another, so each needs its own thread.
        let leftovers = threads::map(count, streams, |stream| {
            let stop_the_others = self.cancel.clone().drop_guard();
            let leftover = self.drain(stream, count as u64, &runtime)?;
            stop_the_others.disarm();
            Ok(leftover)
        });
        self.memory.streams.fetch_sub(buffers, Relaxed);
        let leftovers = leftovers?;
        let finish = |(index, writer): (usize, &Writer<'_>)| {
            let batches = leftovers.iter().flat_map(|buffers| buffers[index].clone());
            writer.finish(&batches.collect::<Vec<_>>())
        };
        self.writers.iter().enumerate().map(finish).collect()
    }

    /// Returns each writer's last rows if they are few, or may be all that one file needs.
    fn drain(
        &self,
        mut stream: SendableRecordBatchStream,
        streams: u64,
        runtime: &Handle,
    ) -> Result<Vec<Vec<RecordBatch>>> {
        let mut buffers = vec![(Vec::new(), 0); self.writers.len()];
        loop {
            let next = runtime.block_on(self.cancel.run_until_cancelled(stream.next()));
            let Some(batch) = next.ok_or(Error::Cancelled)?.transpose()? else { break };
            if batch.num_rows() == 0 {
                continue;
            }
            let sorted = self.intake.sort(&batch)?.into_iter();
            for (index, batch) in sorted.filter(|(_, batch)| batch.num_rows() > 0) {
                let (writer, (buffer, bytes)) = (&self.writers[index], &mut buffers[index]);
                *bytes += weight(&batch)?;
                buffer.push(batch);
                if *bytes >= self.memory.buffer_bytes().min(writer.target_size()) {
                    writer.stage(&mem::take(buffer))?;
                    *bytes = 0;
                }
            }
        }
        for (writer, (buffer, bytes)) in self.writers.iter().zip(&mut buffers) {
            let fits_one_file =
                *bytes * streams <= writer.target_size() && lock(&writer.partitions).is_empty();
            if *bytes > LEFTOVER_BYTES && !fits_one_file {
                writer.stage(&mem::take(buffer))?;
            }
        }
        Ok(buffers.into_iter().map(|(buffer, _)| buffer).collect())
    }
}

impl Writer<'_> {
    fn stage(&self, batches: &[RecordBatch]) -> Result<()> {
        self.splitter.split(batches, |key, batches| {
            let piece = self.encode(&key, STAGED, batches)?;
            let mut partitions = lock(&self.partitions);
            let files = partitions.entry(key.clone()).or_default();
            files.push(piece);
            if size_of(files.iter().filter(|file| is_staged(&file.path))) >= self.target_size() {
                let pieces = files.extract_if(.., |file| is_staged(&file.path)).collect();
                drop(partitions);
                let merged = self.merge(&key, pieces)?;
                lock(&self.partitions).entry(key).or_default().extend(merged);
            }
            Ok(())
        })
    }

    /// Writes the last rows, and gives all the files.
    fn finish(&self, batches: &[RecordBatch]) -> Result<ByPartition> {
        let mut partitions: HashMap<Key, (Vec<Add>, Vec<Share>)> = HashMap::new();
        for (key, files) in mem::take(&mut *lock(&self.partitions)) {
            partitions.entry(key).or_default().0 = files;
        }
        // An empty string and a null have one key.
        for (key, share) in self.splitter.shares(batches)? {
            partitions.entry(key).or_default().1.push(share);
        }
        threads::map(
            PARTITIONS_AT_ONCE,
            Vec::from_iter(partitions),
            |(key, (mut files, shares))| {
                let rows = shares.iter().map(Share::gather).collect::<Result<Vec<_>>>()?.concat();
                if files.is_empty() {
                    let file = self.encode(&key, &self.folder_of(&key), &rows)?;
                    return Ok((key, vec![file]));
                }
                files.extend(
                    (!rows.is_empty()).then(|| self.encode(&key, STAGED, &rows)).transpose()?,
                );
                drop(rows);
                let files = self.settle(&key, files)?;
                Ok((key, files))
            },
        )
    }

    fn encode(&self, key: &Key, folder: &str, batches: &[RecordBatch]) -> Result<Add> {
        let mut values = StringMap::default();
        self.named(key).for_each(|(name, value)| values.insert(name.into(), value.map(Into::into)));
        let file = data::write_file(self.staging, self.definition, folder, values, batches)?;
        self.table_bytes.fetch_add(file.size, Relaxed);
        Ok(file)
    }

    /// Merges until nothing is staged and at most one file is under half the target size.
    fn settle(&self, key: &Key, mut files: Vec<Add>) -> Result<Vec<Add>> {
        let target = self.target_size();
        loop {
            let (count, is_unfinished) =
                (files.len(), |file: &mut Add| is_staged(&file.path) || file.size < target / 2);
            let unfinished: Vec<_> = files.extract_if(.., is_unfinished).collect();
            let had_pieces = unfinished.iter().any(|file| is_staged(&file.path));
            let (mut bin, mut bytes, mut rest) = (Vec::new(), 0, unfinished.into_iter().peekable());
            while let Some(file) = rest.next() {
                bytes += file.size;
                bin.push(file);
                if bytes >= target || rest.peek().is_none() {
                    files.extend(self.merge(key, mem::take(&mut bin))?);
                    bytes = 0;
                }
            }
            if !had_pieces && files.len() == count {
                return Ok(files);
            }
        }
    }

    /// Gives files in the table, usually one.
    fn merge(&self, key: &Key, inputs: Vec<Add>) -> Result<Vec<Add>> {
        let folder = &self.folder_of(key);
        let job = Rewrite {
            store: self.staging,
            definition: self.definition,
            inputs: &inputs,
            folder,
            memory: &self.memory.merging,
            progress: &drop,
        };
        let rewritten = if inputs.len() > 1 {
            data::rewrite(&job, Default::default())?
        } else {
            Default::default()
        };
        let (mut outputs, mut spent) = (rewritten.added, Vec::new());
        for (position, input) in inputs.into_iter().enumerate() {
            if rewritten.replaced.binary_search(&position).is_ok() {
                spent.push(input);
            } else if is_staged(&input.path) {
                outputs.push(self.publish(&input, folder)?);
                spent.push(input);
            } else {
                outputs.push(input);
            }
        }
        let spent: Vec<_> = spent.iter().map(Add::file).collect();
        let spent: Vec<_> =
            spent.iter().filter_map(|it| Some((it.inside()?, EntryKind::File))).collect();
        self.staging.delete_all(&spent).into_iter().collect::<Result<(), _>>()?;
        Ok(outputs)
    }

    fn publish(&self, piece: &Add, folder: &str) -> Result<Add> {
        let file = path::join(folder, path::name(&piece.path));
        let mut upload = self.staging.upload(&file)?;
        let copied = upload.write_all(&self.staging.read(&piece.path)?);
        copied.map_err(|error| StoreError::from_io("write", &file, &error))?;
        upload.finish()?;
        let mut add = piece.clone();
        add.path = Add::new(&file, 0, StringMap::default()).path;
        Ok(add)
    }

    fn folder_of(&self, key: &Key) -> String {
        [self.folder, &partitions::folder(self.named(key))].join("/").trim_matches('/').into()
    }

    fn named<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let mapping = self.definition.column_mapping;
        let names = self.definition.partition_fields().map(move |it| it.physical_name(mapping));
        names.zip(key.iter().map(Option::as_deref))
    }

    fn target_size(&self) -> u64 {
        self.stated_size.unwrap_or_else(|| default_target_size(self.table_bytes.load(Relaxed)))
    }
}

pub fn size_of<'a>(files: impl IntoIterator<Item = &'a Add>) -> u64 {
    files.into_iter().map(|file| file.size).fold(0, u64::saturating_add)
}

/// A batch's memory, with the position that splitting notes for each row.
fn weight(batch: &RecordBatch) -> Result<u64> {
    const PER_COLUMN: usize = 256;
    const PER_ROW: usize = 8;
    let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
    let bytes: usize = sizes.sum::<Result<_, _>>()?;
    Ok((bytes + batch.num_columns() * PER_COLUMN + batch.num_rows() * PER_ROW) as u64)
}
