//! Log replay: actions in, the table's state out.

use std::collections::BTreeMap;

use bytes::Bytes;
use lakewarden_store::{Entry, Read, Store};
use rayon::prelude::*;

use crate::actions::{
    self, Action, Add, AppTransaction, Domain, Keyed, Metadata, Protocol, Remove,
};
use crate::file_set::FileSet;
use crate::{Definition, Error, Result};

#[derive(Debug, Default, Clone)]
pub(crate) struct State {
    pub protocol: Option<Box<Protocol>>,
    pub metadata: Option<Box<Metadata>>,
    pub files: FileSet<Add>,
    pub tombstones: FileSet<Remove>,
    pub transactions: BTreeMap<String, Box<AppTransaction>>,
    pub domains: BTreeMap<String, Box<Domain>>,
    /// Each with the time of its commit. Checkpoints do not record them.
    pub change_files: Vec<(String, i64)>,
    /// Of the last commit replayed.
    pub in_commit_timestamp: Option<i64>,
}

/// A parsed commit file.
#[derive(Debug)]
pub(crate) struct Commit {
    pub actions: Vec<Action>,
    /// The latest of the times that it bears, so that nothing expires early.
    pub time: i64,
    pub in_commit_timestamp: Option<i64>,
}

impl Commit {
    pub fn parse(path: &str, modified: i64, content: &[u8]) -> Result<Self> {
        let mut actions = actions::parse(path, content)?;
        let info = actions.iter().find_map(|action| action.commit_info.as_deref());
        let in_commit_timestamp = info.and_then(|info| info.in_commit_timestamp.as_i64());
        let stated = in_commit_timestamp.or(info.and_then(|info| info.timestamp.as_i64()));
        let time = modified.max(stated.unwrap_or(0));
        for remove in actions.iter_mut().filter_map(|action| action.remove.as_mut()) {
            remove.deletion_timestamp.get_or_insert(time);
        }
        Ok(Self { actions, time, in_commit_timestamp })
    }
}

/// Takes as many commits as should be read at once.
pub(crate) fn next_batch<'a, 'e>(
    files: &mut &'a [(u64, &'e Entry)],
) -> Option<&'a [(u64, &'e Entry)]> {
    const BATCH_FILES: usize = 1024;
    const BATCH_BYTES: u64 = 16 << 20;
    let mut bytes = 0;
    let fits = |(_, entry): &&(u64, &Entry)| {
        let has_room = bytes < BATCH_BYTES;
        bytes += entry.size;
        has_room
    };
    let count = files.iter().take(BATCH_FILES).take_while(fits).count();
    files.split_off(..count).filter(|batch| !batch.is_empty())
}

/// Reads commits in order, many at a time, holding only a bounded number of bytes.
pub(crate) fn read_commits<'a>(
    store: &'a dyn Store,
    mut files: &'a [(u64, &'a Entry)],
) -> impl Iterator<Item = Result<Commit>> + 'a {
    let parse = |file: &Entry, content: &[u8]| Commit::parse(&file.path, file.modified, content);
    let read_batch = move || next_batch(&mut files).map(|batch| map_files(store, batch, parse));
    std::iter::from_fn(read_batch).flatten()
}

/// Reads log files, and gives what `parse` makes of each, in order.
pub(crate) fn map_files<T: Send>(
    store: &dyn Store,
    files: &[(u64, &Entry)],
    parse: impl Fn(&Entry, &[u8]) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    const PARALLEL_BYTES: u64 = 256 << 10;
    /// Opening a file takes as long as parsing this much.
    const OPENING_BYTES: u64 = 1 << 10;
    let read = |files: &[(u64, &Entry)]| {
        store.read_all(&files.iter().map(|(_, it)| Read::whole(&it.path)).collect::<Vec<_>>())
    };
    let parse = |((_, file), content): (&(u64, &Entry), lakewarden_store::Result<Bytes>)| {
        parse(file, &content?)
    };
    if files.iter().map(|(_, file)| file.size + OPENING_BYTES).sum::<u64>() < PARALLEL_BYTES {
        files.iter().zip(read(files)).map(parse).collect()
    } else if store.is_remote() {
        files.par_iter().zip(read(files)).map(parse).collect()
    } else {
        files.par_chunks(1).flat_map_iter(|one| one.iter().zip(read(one)).map(&parse)).collect()
    }
}

impl State {
    pub fn apply_commit(&mut self, commit: Commit) {
        self.in_commit_timestamp = commit.in_commit_timestamp;
        for mut action in commit.actions {
            self.change_files.extend(action.cdc.take().map(|file| (file.path, commit.time)));
            self.apply(action);
        }
    }

    pub fn apply(&mut self, action: Action) {
        if let Some(add) = action.add {
            self.tombstones.remove(&add.key());
            self.files.insert(add);
        }
        if let Some(remove) = action.remove {
            self.files.remove(&remove.key());
            self.tombstones.insert(remove);
        }
        if let Some(transaction) = action.txn {
            self.transactions.insert(transaction.app_id.clone(), transaction);
        }
        match action.domain_metadata {
            Some(domain) if domain.removed => drop(self.domains.remove(&domain.domain)),
            Some(domain) => drop(self.domains.insert(domain.domain.clone(), domain)),
            None => {}
        }
        self.protocol = action.protocol.or(self.protocol.take());
        self.metadata = action.meta_data.or(self.metadata.take());
    }

    pub fn domain(&self, name: &str) -> Option<&str> {
        self.domains.get(name).map(|domain| domain.configuration.as_str())
    }

    pub fn definition(&self) -> Result<Definition> {
        let missing = |what| Error::CorruptLog(format!("it has no {what}"));
        let protocol = self.protocol.as_deref().ok_or_else(|| missing("protocol"))?;
        let metadata = self.metadata.as_deref().ok_or_else(|| missing("metadata"))?;
        Definition::new(protocol.clone(), metadata.clone(), self.domain("delta.clustering"))
    }
}
