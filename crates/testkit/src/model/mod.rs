//! A table in memory, beside a plain model of the rows in each of its versions.
//!
//! Nothing here uses the product's code. A writer changes both the table and the model. Any other
//! commit is maintenance, which leaves the model's rows as they were.
#![allow(clippy::unwrap_used)]

mod reader;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use self::reader::{Reader, Snapshot};
pub use self::writer::{Features, Staged};
use crate::memory::MemoryStore;

const COLUMNS: usize = 8;
/// The columns that every table has. Others are added and dropped.
pub const ID: usize = 0;
pub const PARTITION: usize = 1;
pub const VALUE: usize = 2;

/// By column number. A column that the version lacks is null.
pub type Row = [Option<i64>; COLUMNS];

#[derive(Debug, Clone, Default)]
pub struct Version {
    /// In order of their ids.
    pub rows: Vec<Row>,
    snapshot: Snapshot,
    /// When storage took the commit.
    pub committed: i64,
    /// When the commit says that it removed files, if it did.
    pub removed: Option<i64>,
}

impl Version {
    /// Its data files and deletion vectors.
    pub fn files(&self) -> BTreeSet<String> {
        self.snapshot.adds.values().flat_map(|add| reader::files_of(add)).collect()
    }
}

#[derive(Debug, Clone)]
pub struct ModelTable {
    pub store: MemoryStore,
    pub versions: Vec<Version>,
    pub features: Features,
    reader: Reader,
    next_id: i64,
    next_column: usize,
}

pub fn commit_path(version: usize) -> String {
    format!("_delta_log/{version:020}.json")
}

impl ModelTable {
    /// A copy that shares nothing with this table.
    pub fn fork(&self) -> Self {
        Self { store: self.store.fork(), ..self.clone() }
    }

    pub fn latest(&self) -> &Version {
        self.versions.last().unwrap()
    }

    pub fn pass(&self, milliseconds: i64) {
        self.store.disk().now += milliseconds;
    }

    /// Takes in maintenance's commits, which must change no row, nor seem to for a stream.
    pub fn catch_up(&mut self) {
        while let Some(actions) = self.next_commit() {
            for action in actions {
                let file = action.get("add").or(action.get("remove"));
                let moves_rows = file.is_some_and(|file| file["dataChange"] == false);
                let is_note = action.get("commitInfo").is_some();
                assert!(
                    moves_rows || is_note || self.only_sets_properties(&action),
                    "committed {action}"
                );
            }
            self.record(self.latest().rows.clone());
        }
    }

    fn only_sets_properties(&self, action: &Value) -> bool {
        let Snapshot { protocol, metadata, .. } = &self.latest().snapshot;
        let is_same = |key| action["metaData"][key] == metadata[key];
        action.get("protocol") == Some(protocol)
            || ["id", "schemaString", "partitionColumns"].into_iter().all(is_same)
    }

    /// How many commits have stated the table's definition.
    pub fn definitions(&self) -> usize {
        let is_same =
            |a: &Version, b: &Version| Arc::ptr_eq(&a.snapshot.metadata, &b.snapshot.metadata);
        self.versions.chunk_by(is_same).count()
    }

    fn next_commit(&mut self) -> Option<Vec<Value>> {
        let (disk, path) = (self.store.disk(), commit_path(self.versions.len()));
        disk.files.contains_key(&path).then(|| self.reader.actions(&disk, &path).unwrap().to_vec())
    }

    /// Notes that the next commit, which has been made, should give these rows.
    fn record(&mut self, mut rows: Vec<Row>) {
        let actions = self.next_commit().unwrap();
        let mut snapshot = self.versions.last().map(|it| it.snapshot.clone()).unwrap_or_default();
        snapshot.apply(&actions);
        let committed = self.store.disk().files[&commit_path(self.versions.len())].modified;
        let removed =
            actions.iter().filter_map(|it| it["remove"]["deletionTimestamp"].as_i64()).min();
        rows.sort_unstable();
        self.versions.push(Version { rows, snapshot, committed, removed });
    }

    /// Reads these versions as a new reader would, and compares them with the model.
    #[track_caller]
    pub fn verify(&mut self, versions: impl IntoIterator<Item = usize>) {
        let disk = self.store.disk().clone();
        let mut last = None;
        for version in versions {
            let rows = self.reader.rows(&disk, version, &mut last);
            let rows = rows.unwrap_or_else(|cause| panic!("version {version} is lost: {cause}"));
            assert_eq!(rows, self.versions[version].rows, "the rows of version {version}");
        }
    }

    /// As [`Self::verify`], with the Delta kernel as the reader.
    #[track_caller]
    pub fn verify_with_kernel(&self, versions: impl IntoIterator<Item = usize>) {
        let folder = tempfile::tempdir().unwrap();
        self.store.disk().copy_to(folder.path());
        for version in versions {
            let Version { rows, snapshot, .. } = &self.versions[version];
            let line = |row: &Row| {
                let cell = |&column: &usize| row[column].map_or("NULL".into(), |it| it.to_string());
                snapshot.columns.iter().map(cell).collect::<Vec<_>>().join("|")
            };
            let mut expected: Vec<_> = rows.iter().map(line).collect();
            expected.sort();
            let found = crate::reader::read_rows(folder.path(), Some(version as u64));
            assert_eq!(found.unwrap(), expected, "the kernel's rows of version {version}");
        }
    }

    /// The files outside the log.
    pub fn stored_files(&self) -> BTreeSet<String> {
        self.store
            .disk()
            .files
            .keys()
            .filter(|it| !it.starts_with("_delta_log/"))
            .cloned()
            .collect()
    }

    /// Differs once any file has been written or deleted.
    pub fn fingerprint(&self) -> BTreeMap<String, u64> {
        self.store.disk().files.iter().map(|(path, file)| (path.clone(), file.serial)).collect()
    }
}
