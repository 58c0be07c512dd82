//! Sidecars are written first, then the checkpoint, then the hint that points to it.

use arrow::datatypes::Field;
use bytes::Bytes;
use lakewarden_store::{Error as StoreError, Store};
use serde_json::json;
use uuid::Uuid;

use super::encode::{Columns, Row, to_json};
use super::typed::TypedColumns;
use super::{Form, layout, read};
use crate::actions::{Action, AppTransaction, CheckpointMetadata, Remove, Sidecar};
use crate::log_files::{CHECKPOINT_HINT, classic_path};
use crate::{Checkpoint, Error, LOG_FOLDER, Result, SIDECAR_FOLDER, Table, now};

/// Encoded at once, and a sidecar's worth.
const FILES_PER_PART: usize = 50_000;

#[derive(Debug, Clone, Copy)]
pub struct CheckpointOptions {
    pub now: i64,
    /// Removals are remembered this long, or for the table's own retention if that is longer.
    pub retention: i64,
}

/// A checkpoint whose sidecars are written.
struct Prepared {
    path: String,
    content: Bytes,
    sidecar_bytes: u64,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    actions: usize,
    files: u64,
    file_bytes: u64,
}

impl Table {
    /// Checkpoints the latest version, in the form that the table uses. Returns the bytes written.
    pub fn checkpoint(&mut self, options: CheckpointOptions) -> Result<u64> {
        self.refresh()?;
        self.ensure_writable()?;
        let Prepared { path, content, sidecar_bytes, counts } =
            self.or_in_full(|table| table.prepare(options))?;
        let Counts { actions: size, files, file_bytes } = counts;
        self.note_totals((files, file_bytes))?;
        let (version, bytes) = (self.version, sidecar_bytes + content.len() as u64);
        let is_ours = match self.damaged.contains(&path) {
            true => self.store.replace(&path, content).map(|()| true)?,
            false => publish(self.store.as_ref(), &path, content)?,
        };
        if is_ours {
            let hint = json!({ "version": version, "size": size, "sizeInBytes": bytes, "numOfAddFiles": files });
            self.store.replace(CHECKPOINT_HINT, hint.to_string().into())?;
        }
        self.checkpointed = Some(version);
        self.damaged.clear();
        Ok(bytes)
    }

    fn prepare(&self, options: CheckpointOptions) -> Result<Prepared> {
        let (version, form) = (self.version, self.checkpoint_form());
        let (mut rows, mut counts, mut sidecar_bytes) =
            (self.table_rows(options)?, Counts::default(), 0);
        let (path, content) = if form == Form::Classic {
            let content = self.with_file_columns(layout::table_columns(), |columns| {
                columns.encode(&rows, |write| self.file_rows(options, write).map(|it| counts = it))
            })?;
            (classic_path(version), content)
        } else {
            rows.push(Row::CheckpointMetadata(CheckpointMetadata { version }));
            counts = self.file_rows(options, &mut |part| {
                let content =
                    self.with_file_columns(Vec::new(), |it| it.encode(part, |_| Ok(())))?;
                let path = format!("{version:020}.checkpoint.{}.parquet", Uuid::new_v4());
                let size_in_bytes = content.len() as u64;
                publish(self.store.as_ref(), &format!("{SIDECAR_FOLDER}/{path}"), content)?;
                rows.push(Row::Sidecar(
                    Sidecar { path, size_in_bytes, modification_time: now() }.into(),
                ));
                sidecar_bytes += size_in_bytes;
                Ok(())
            })?;
            let stem = format!("{LOG_FOLDER}/{version:020}.checkpoint.{}", Uuid::new_v4());
            match form {
                Form::V2Json => (format!("{stem}.json"), to_json(&rows).into()),
                _ => (format!("{stem}.parquet"), to_v2_parquet(&rows)?),
            }
        };
        counts.actions += rows.len();
        Ok(Prepared { path, content, sidecar_bytes, counts })
    }

    fn checkpoint_form(&self) -> Form {
        let definition = self.definition();
        let policy = definition.property("delta.checkpointPolicy").map(str::to_ascii_lowercase);
        match (policy.as_deref(), self.base.map_or(Form::Classic, |(_, form)| form)) {
            _ if !definition.supports("v2Checkpoint") => Form::Classic,
            (Some("classic"), _) => Form::Classic,
            (Some("v2"), Form::Classic) => Form::V2Json,
            (_, last) => last,
        }
    }

    fn table_rows(&self, options: CheckpointOptions) -> Result<Vec<Row<'_>>> {
        let definition = self.definition();
        let cutoff = definition.transaction_retention()?.map(|retention| options.now - retention);
        let is_retained = |transaction: &&AppTransaction| {
            transaction.last_updated.zip(cutoff).is_none_or(|(updated, cutoff)| updated > cutoff)
        };
        let transactions = self.state.transactions.values().map(Box::as_ref).filter(is_retained);
        let mut rows =
            vec![Row::Protocol(&definition.protocol), Row::MetaData(&definition.metadata)];
        rows.extend(transactions.map(Row::Txn));
        rows.extend(self.state.domains.values().map(|domain| Row::DomainMetadata(domain)));
        Ok(rows)
    }

    /// Gives `write` the live files and unexpired tombstones, a part at a time.
    fn file_rows(
        &self,
        options: CheckpointOptions,
        write: &mut dyn FnMut(&[Row<'_>]) -> Result<()>,
    ) -> Result<Counts> {
        let cutoff =
            options.now - options.retention.max(self.definition().deleted_file_retention()?);
        let is_retained = |remove: &&Remove| remove.deletion_timestamp > Some(cutoff);
        let mut counts = Counts::default();
        let mut write = |rows: Vec<Row<'_>>| {
            counts.actions += rows.len();
            for add in rows.iter().filter_map(Row::add) {
                counts.files += 1;
                counts.file_bytes = counts.file_bytes.saturating_add(add.size);
            }
            rows.chunks(FILES_PER_PART).try_for_each(&mut *write)
        };
        if self.outline.is_none() {
            // Readers scan files in this order, and those written together have neighbouring values.
            let mut adds: Vec<_> = self.files().collect();
            adds.sort_by_cached_key(|add| add.modification_time);
            let tombstones = self.state.tombstones.values().filter(is_retained);
            write(adds.into_iter().map(Row::Add).chain(tombstones.map(Row::Remove)).collect())?;
            return Ok(counts);
        }
        let mut write_part = |part: &mut Vec<Action>| {
            let adds = part.iter().filter_map(|action| action.add.as_deref()).map(Row::Add);
            let tombstones = part.iter().filter_map(|action| action.remove.as_deref());
            write(adds.chain(tombstones.filter(is_retained).map(Row::Remove)).collect())?;
            part.clear();
            Ok(())
        };
        let mut part = Vec::new();
        self.visit_files(&mut |action| {
            part.push(action);
            if part.len() < FILES_PER_PART { Ok(()) } else { write_part(&mut part) }
        })?;
        write_part(&mut part)?;
        Ok(counts)
    }

    fn with_file_columns(
        &self,
        others: Vec<Field>,
        mut encode: impl FnMut(Columns) -> Result<Bytes>,
    ) -> Result<Bytes> {
        let definition = self.definition();
        let fields = |as_json| [layout::file_columns(as_json), others.clone()].concat();
        let as_json = definition.flag("delta.checkpoint.writeStatsAsJson").unwrap_or(true);
        if definition.flag("delta.checkpoint.writeStatsAsStruct").unwrap_or(!as_json) {
            match encode(Columns::new(fields(as_json), Some(TypedColumns::new(definition)))) {
                // Statistics that do not fit their column's type survive as text.
                Err(Error::CheckpointEncoding(cause)) => {
                    tracing::debug!("{}: {cause}", self.store.location())
                }
                other => return other,
            }
        }
        encode(Columns::new(fields(true), None))
    }
}

/// Copies a V2 checkpoint's top-level file to the classic name, so that once the commits are gone
/// an old client finds the protocol and says that it is unsupported.
pub fn write_classic_named_copy(store: &dyn Store, checkpoint: &Checkpoint) -> Result<()> {
    let mut actions = Vec::new();
    read::visit_top_level(store, checkpoint, &mut |action| actions.push(action))?;
    let rows: Vec<_> = actions.iter().map(Row::Any).collect();
    publish(store, &classic_path(checkpoint.version), to_v2_parquet(&rows)?)?;
    Ok(())
}

/// False if another writer was first. Two checkpoints of one version are equally good.
fn publish(store: &dyn Store, path: &str, content: Bytes) -> Result<bool> {
    match store.create(path, content.clone()) {
        Err(StoreError::AlreadyExists { .. }) => Ok(store.read(path)? == content),
        other => Ok(other.map(|()| true)?),
    }
}

fn to_v2_parquet(rows: &[Row<'_>]) -> Result<Bytes> {
    Columns::new(layout::v2_columns(), None).encode(rows, |_| Ok(()))
}
