//! What past commits say about themselves, which a table's state forgets.

use lakewarden_delta::{Error as DeltaError, LogFiles, Table};
use lakewarden_store::{Entry, Read};
use serde::Deserialize;
use serde_json::Value;

use crate::Result;

#[derive(Debug, Default)]
pub(crate) struct Commit {
    pub version: u64,
    /// As it states, which survives a copy of the table; else its file's.
    pub time: i64,
    pub changes_rows: bool,
    /// The columns that its operation says it Z-ordered by.
    pub zorder_by: Vec<String>,
    pub added: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    commit_info: Option<Value>,
    add: Option<File>,
    remove: Option<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    path: String,
    data_change: Option<bool>,
}

/// The listed commits that were written at or after `since`. Most searches end at the first, so
/// they are read in batches that grow.
pub(crate) fn newest_first(
    table: &Table,
    log: &LogFiles,
    since: i64,
) -> impl Iterator<Item = Result<Commit>> {
    const GROWTH: usize = 16;
    const BATCH_FILES: usize = 256;
    const BATCH_BYTES: u64 = 16 << 20;
    let mut files = log.commits.iter().rev().take_while(move |(_, it)| it.modified >= since);
    let mut length = 1;
    let read_batch = move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < length
            && bytes < BATCH_BYTES
            && let Some((&version, file)) = files.next()
        {
            batch.push((version, file));
            bytes += file.size;
        }
        length = BATCH_FILES.min(length * GROWTH);
        let requests: Vec<_> = batch.iter().map(|(_, file)| Read::whole(&file.path)).collect();
        (!batch.is_empty()).then(|| batch.into_iter().zip(table.store().read_all(&requests)))
    };
    let contents = std::iter::from_fn(read_batch).flatten();
    contents.map(|((version, file), content)| parse(version, file, &content?))
}

fn parse(version: u64, file: &Entry, content: &[u8]) -> Result<Commit> {
    let mut commit = Commit { version, time: file.modified, ..Commit::default() };
    for line in serde_json::Deserializer::from_slice(content).into_iter::<Line>() {
        let Line { commit_info, add, remove } =
            line.map_err(|cause| DeltaError::CorruptLog(format!("{}: {cause}", file.path)))?;
        commit.changes_rows |= add.iter().chain(&remove).any(|it| it.data_change != Some(false));
        commit.added.extend(add.map(|add| add.path));
        if let Some(info) = commit_info {
            let stated = info["inCommitTimestamp"].as_i64().or(info["timestamp"].as_i64());
            commit.time = stated.unwrap_or(commit.time);
            let columns = info["operationParameters"]["zOrderBy"].as_str();
            commit.zorder_by =
                columns.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        }
    }
    Ok(commit)
}
