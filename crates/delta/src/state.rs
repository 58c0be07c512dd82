//! Log replay: actions in, the table's state out.

use std::collections::BTreeMap;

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
    const BATCH_FILES: usize = 512;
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
    const PARALLEL_BYTES: u64 = 256 << 10;
    let read_batch = move || {
        let batch = next_batch(&mut files)?;
        let bytes: u64 = batch.iter().map(|(_, entry)| entry.size).sum();
        let requests: Vec<_> = batch.iter().map(|(_, entry)| Read::whole(&entry.path)).collect();
        let contents: Vec<_> = batch.iter().zip(store.read_all(&requests)).collect();
        let parse =
            |((_, entry), content): (&(u64, &Entry), lakewarden_store::Result<bytes::Bytes>)| {
                Commit::parse(&entry.path, entry.modified, &content?)
            };
        Some(if bytes < PARALLEL_BYTES {
            contents.into_iter().map(parse).collect::<Vec<_>>()
        } else {
            contents.into_par_iter().map(parse).collect()
        })
    };
    std::iter::from_fn(read_batch).flatten()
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
