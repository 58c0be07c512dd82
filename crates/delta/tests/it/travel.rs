//! Past versions of a log that was listed only from its newest checkpoint.

use std::fs;
use std::sync::Arc;

use lakewarden_delta::{CheckpointOptions, LogFiles, Table};
use lakewarden_store::{LocalStore, Store};
use serde_json::json;

use crate::data_support::{column, struct_of};

#[test]
fn each_version_has_its_own_files() {
    const LATEST: u64 = 2300;
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(LocalStore::new(folder.path()));
    let commit = |version: u64| folder.path().join(format!("_delta_log/{version:020}.json"));
    let schema = struct_of(&[column("id", "long")]).to_string();
    let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}});
    let metadata = json!({"metaData": {"id": "t", "format": {"provider": "parquet"},
        "schemaString": schema, "partitionColumns": [], "configuration": {}}});
    fs::create_dir(folder.path().join("_delta_log")).unwrap();
    fs::write(commit(0), format!("{protocol}\n{metadata}")).unwrap();
    for version in 1..=LATEST {
        let add = json!({"add": {"path": format!("{version}.parquet"), "partitionValues": {},
            "size": 1, "modificationTime": 1, "dataChange": true}});
        fs::write(commit(version), add.to_string()).unwrap();
        if [100, 1900, 2290].contains(&version) {
            let options = CheckpointOptions { now: 1, retention: 0 };
            Table::open(store.clone()).unwrap().checkpoint(options).unwrap();
        }
    }
    let files = |version| {
        let recent = LogFiles::list_recent(store.as_ref()).unwrap();
        assert_eq!(recent.commits.len(), 11);
        let past = Table::load_version(store.clone(), recent, version);
        past.map(|table| table.files().len() as u64).map_err(|error| error.to_string())
    };
    for version in [0, 99, 100, 1500, 1899, 1900, 2289, 2290, LATEST] {
        assert_eq!(files(version), Ok(version));
    }
    fs::remove_file(commit(50)).unwrap();
    for version in [70, LATEST + 1] {
        assert!(files(version).unwrap_err().contains("the log has versions 100 to 2300"));
    }
}
