use std::fs::{self, File};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use lakewarden_testkit::files::{age, days_ago, put};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::*;

fn checkpoint() -> Policy {
    Policy { checkpoint_interval: Some(1), ..only(&[Step::Checkpoint]) }
}

fn classic(table: &TestTable, version: u64) -> std::path::PathBuf {
    table.commit_file(version).with_extension("checkpoint.parquet")
}

fn read(table: &TestTable, version: u64) -> RecordBatch {
    let file = File::open(classic(table, version)).unwrap();
    ParquetRecordBatchReaderBuilder::try_new(file)
        .unwrap()
        .build()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
}

fn present(column: &dyn Array) -> usize {
    column.len() - column.null_count()
}

/// Leaves readers nothing but the checkpoint.
fn drop_commits_before(table: &TestTable, version: u64) {
    (0..version).for_each(|version| _ = fs::remove_file(table.commit_file(version)));
}

#[test]
fn a_checkpoint_is_due_at_the_tables_interval() {
    let (_folder, table) =
        table(Spec { properties: &[("delta.checkpointInterval", "4")], ..Spec::default() }, 2);
    assert_healthy(&table, &only(&[Step::Checkpoint]));
    table.append();
    maintain(&table, &only(&[Step::Checkpoint]));
    assert!(classic(&table, 3).exists());
    assert_healthy(&table, &only(&[Step::Checkpoint]));
}

#[test]
fn a_checkpoint_holds_the_whole_state_and_no_empty_vectors() {
    let (_folder, table) =
        table(Spec { features: &["deletionVectors", "domainMetadata"], ..VECTORS }, 1);
    table.delete_rows(&table.append(), [4], days_ago(1));
    table.remove(&table.append(), days_ago(9));
    let domain = |name, removed| json!({ "domainMetadata": { "domain": name, "configuration": "{}", "removed": removed } });
    table.commit([
        domain("kept", false),
        domain("gone", false),
        json!({ "txn": { "appId": "stream", "version": 7 } }),
    ]);
    table.commit([domain("gone", true)]);
    maintain(&table, &checkpoint());
    let version = table.add(&table.write("later.parquet", 1));
    let rows = table.rows();
    drop_commits_before(&table, version);
    maintain(&table, &checkpoint());

    let batch = read(&table, version);
    let counts = ["add", "remove", "txn", "domainMetadata", "metaData", "protocol"]
        .map(|name| present(&batch[name]));
    assert_eq!(counts, [3, 1, 1, 1, 1, 1]);
    assert_eq!(present(batch["add"].as_struct().column_by_name("deletionVector").unwrap()), 1);
    assert_eq!((table.rows(), rows.len()), (rows, 20));
}

#[test]
fn state_after_a_checkpoint_is_not_stale() {
    let (_folder, table) = table(Spec::default(), 3);
    for round in 1..=3 {
        table.append();
        assert_eq!(maintain(&table, &retaining(0, Policy::default())).after.unwrap().files, 1);
        drop_commits_before(&table, table.version().unwrap());
        assert_eq!(table.rows().len(), 30 + 10 * round);
    }
}

#[test]
fn no_hint_hides_a_file_from_vacuum() {
    for hint in [r#"{"version":1}"#, r#"{"version":3}"#, r#"{"version":99}"#, "garbled"] {
        let (_folder, table) = table(Spec::default(), 2);
        maintain(&table, &checkpoint());
        table.append();
        table.append();
        put(&classic(&table, 3), "damaged");
        put(&table.path("_delta_log/_last_checkpoint"), hint);
        age(&table.root, 40);
        assert_healthy(&table, &only(&[Step::Vacuum]));
    }
}

#[test]
fn a_v2_table_gets_a_v2_checkpoint_with_sidecars() {
    let spec = Spec {
        features: &["v2Checkpoint"],
        properties: &[("delta.checkpointPolicy", "v2")],
        partition: None,
    };
    let (_folder, table) = table(spec, 3);
    let rows = table.rows();
    maintain(&table, &checkpoint());
    let name = table.log_files().into_iter().find(|name| name.contains(".checkpoint.")).unwrap();
    let manifest = fs::read_to_string(table.path("_delta_log").join(name)).unwrap();
    let counts = ["checkpointMetadata", "sidecar", "add"]
        .map(|kind| manifest.matches(&format!("{{\"{kind}\"")).count());
    assert_eq!(counts, [1, 1, 0]);
    drop_commits_before(&table, 3);
    assert_eq!(table.rows(), rows);
    assert_eq!(maintain(&table, &Policy::default()).before.unwrap().files, 3);
}

#[test]
fn statistics_kept_only_as_a_struct_survive_the_next_checkpoint() {
    let properties = &[
        ("delta.checkpoint.writeStatsAsJson", "false"),
        ("delta.checkpoint.writeStatsAsStruct", "true"),
    ];
    let (_folder, table) = table(Spec { properties, ..Spec::default() }, 0);
    let mut add = table.write("a.parquet", 2);
    add["stats"] =
        json!({ "numRecords": 2, "minValues": { "id": i64::MIN + 1 } }).to_string().into();
    table.add(&add);
    maintain(&table, &checkpoint());
    table.commit([json!({ "commitInfo": {} })]);
    drop_commits_before(&table, 2);
    maintain(&table, &checkpoint());
    let batch = read(&table, 2);
    let adds = batch["add"].as_struct();
    assert!(adds.column_by_name("stats").is_none());
    let minimums =
        adds["stats_parsed"].as_struct()["minValues"].as_struct()["id"].as_primitive::<Int64Type>();
    assert_eq!(minimums.iter().flatten().collect::<Vec<_>>(), [i64::MIN + 1]);
    let readers = batch["protocol"].as_struct()["minReaderVersion"].as_primitive::<Int32Type>();
    assert_eq!(readers.iter().flatten().collect::<Vec<_>>(), [1]);
}

#[test]
fn a_damaged_checkpoint_is_passed_over_and_replaced() {
    let (_folder, table) = table(Spec::default(), 2);
    maintain(&table, &checkpoint());
    table.append();
    maintain(&table, &checkpoint());
    let rows = table.rows();
    drop_commits_before(&table, 2);
    put(&classic(&table, 3), "PAR1 not a checkpoint");
    put(&table.path("_delta_log/._last_checkpoint.crc"), "stale");
    assert!(maintain(&table, &only(&[Step::Checkpoint])).actions[0].reason.contains("damaged"));
    assert_eq!(table.rows(), rows);
    let hint: Value =
        serde_json::from_slice(&fs::read(table.path("_delta_log/_last_checkpoint")).unwrap())
            .unwrap();
    assert_eq!((&hint["version"], &hint["size"]), (&json!(3), &json!(5)));
    assert!(!table.path("_delta_log/._last_checkpoint.crc").exists());
}

/// Enough adds to be read a page at a time and written in several batches, with every field.
fn many_adds() -> Vec<Value> {
    let add = |number: u64| {
        let noise: Vec<_> = (0..28).map(|_| uuid::Uuid::new_v4()).collect();
        let mut add = json!({
            "path": format!("p/{number}%20é.parquet"),
            "partitionValues": { "p": (!number.is_multiple_of(3)).then(|| number.to_string()) },
            "size": number,
            "modificationTime": number + 1,
            "dataChange": number.is_multiple_of(2),
            "stats": json!({ "numRecords": 9, "noise": noise }).to_string(),
        });
        let vector = json!({ "storageType": "i", "pathOrInlineDv": "x", "offset": 1, "sizeInBytes": 2, "cardinality": 3 });
        let extras = [
            ("tags", json!({ "a": "1", "b": null })),
            ("deletionVector", vector),
            ("baseRowId", json!(number * 9)),
            ("defaultRowCommitVersion", json!(1)),
            ("clusteringProvider", json!("liquid")),
        ];
        for (bit, (key, value)) in extras.into_iter().enumerate() {
            if number >> bit & 1 == 1 {
                add[key] = value;
            }
        }
        add
    };
    (0..5000).map(add).collect()
}

#[test]
fn a_large_checkpoint_keeps_every_field_of_every_add() {
    keeps_every_field(&checkpoint());
}

#[test]
fn it_does_so_too_when_the_files_are_held() {
    keeps_every_field(&Policy { enforce: true, ..checkpoint() });
}

fn keeps_every_field(policy: &Policy) {
    let (_folder, table) = table(Spec { partition: Some("p"), ..VECTORS }, 0);
    let adds = many_adds();
    table.commit(adds.iter().map(|add| json!({ "add": add })));
    assert_eq!(maintain(&table, policy).before.unwrap().files, 5000);
    assert!(fs::metadata(classic(&table, 1)).unwrap().len() > 4 << 20);
    table.commit([json!({ "commitInfo": {} })]);
    drop_commits_before(&table, 2);

    // A page that cannot be fetched says nothing about the checkpoint.
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let failing = FaultyStore::new(&table.root, move |verb, _| {
        let fault = lakewarden_testkit::faults::Fault::Fail(std::io::ErrorKind::TimedOut);
        (verb == Verb::Read && reads.fetch_add(1, SeqCst) == 9).then_some(fault)
    });
    assert_failed(&maintain_through(failing, policy), "timed out");

    maintain(&table, policy);
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(classic(&table, 2)).unwrap());
    let writer = arrow::json::WriterBuilder::new().with_explicit_nulls(true);
    let mut writer = writer.build::<_, arrow::json::writer::JsonArray>(Vec::new());
    reader.unwrap().build().unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.finish().unwrap();
    let rows: Vec<Value> = serde_json::from_slice(&writer.into_inner()).unwrap();
    let mut found: Vec<_> = rows.iter().filter_map(|row| row["add"].as_object().cloned()).collect();
    found.iter_mut().for_each(|add| add.retain(|_, value| !value.is_null()));
    found.sort_by_key(|add| add["size"].as_u64());
    assert!(found.into_iter().map(Value::Object).eq(adds));
}

/// The adds and removes of a version's checkpoint, as sorted lines.
fn file_actions(table: &TestTable, version: u64) -> Vec<String> {
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(File::open(classic(table, version)).unwrap());
    let mut writer = arrow::json::LineDelimitedWriter::new(Vec::new());
    reader.unwrap().build().unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    let mut lines: Vec<_> =
        String::from_utf8(writer.into_inner()).unwrap().lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_table_that_is_only_checkpointed_gets_the_same_checkpoint_without_holding_its_files() {
    let (_folder, table) = table(VECTORS, 3);
    let (old, restored, vectored) = (table.append(), table.append(), table.append());
    table.remove(&restored, days_ago(1));
    maintain(&table, &checkpoint());
    table.remove(&old, days_ago(2));
    table.add(&restored);
    table.delete_rows(&vectored, [1], days_ago(0));
    table.remove(&table.append(), days_ago(9));
    table.set_property("first", "1");
    // One commit that is read in parts, and that itself removes a file which it adds.
    let padded = |number: usize| {
        let stats = json!({ "padding": "x".repeat(1 << 20) }).to_string();
        json!({ "add": { "path": number.to_string(), "size": 1, "partitionValues": {}, "stats": stats } })
    };
    table.commit((0..18).map(padded).chain([json!({ "remove": { "path": "0" } })]));
    let version = table.set_property("second", "2");
    let written = |policy: Policy| {
        let report = maintain(&table, &policy);
        let actions = file_actions(&table, version);
        fs::remove_file(classic(&table, version)).unwrap();
        (report.before, actions)
    };
    let expected = written(Policy { enforce: true, ..checkpoint() });
    assert_eq!((expected.0.unwrap().files, expected.1.len()), (22, 27));
    assert!(written(checkpoint()) == expected);

    // Damage that only the reading of the files meets.
    let mut content = fs::read(classic(&table, 7)).unwrap();
    let footer =
        ParquetRecordBatchReaderBuilder::try_new(File::open(classic(&table, 7)).unwrap()).unwrap();
    let groups = footer.metadata().row_groups();
    content[groups[groups.len() - 1].column(0).data_page_offset() as usize..][..12].fill(0xff);
    put(&classic(&table, 7), content);
    assert!(written(checkpoint()) == expected);

    put(&table.commit_file(version).with_extension("crc"), r#"{"numFiles":23}"#);
    assert_untouched(&table, &checkpoint(), Status::Failed, "it records 23 live files");
}
