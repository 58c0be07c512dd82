use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Date32Array, Float32Array, Int32Array, Int64Array, StringArray, StructArray,
    TimestampMicrosecondArray, TimestampMillisecondArray,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::{ExecutionPlanProperties, collect};
use datafusion::prelude::{col, lit};
use lakewarden_tables::Travel;
use lakewarden_testkit::files::{age, days_ago};
use lakewarden_testkit::table::{Spec, TestTable};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::*;

fn marked(keys: &[(&str, &str)]) -> Option<WriterProperties> {
    let pair = |(key, value): &(&str, &str)| {
        KeyValue::new(format!("org.apache.spark.{key}"), value.to_string())
    };
    Some(
        WriterProperties::builder()
            .set_key_value_metadata(Some(keys.iter().map(pair).collect()))
            .build(),
    )
}

#[test]
fn one_large_file_is_shared_out_and_its_deleted_rows_stay_hidden() {
    const ROWS: i64 = 600_000;
    for group_rows in [ROWS as usize, 70_000] {
        let world = World::new();
        let table = table_of(world.path("t"), json!([["id", "long"]]), &[], json!({}));
        let ids = batch([("id", Arc::new(Int64Array::from_iter_values(0..ROWS)))]);
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows));
        let add =
            file_of(&table, &ids, Some(properties.build()), &format!(r#"{{"numRecords":{ROWS}}}"#));
        table.add(&add);
        table.delete_rows(&add, (0..ROWS as u64).step_by(7), 0);

        let scan = plan(frame(world.open("t")));
        assert_eq!(scan.output_partitioning().partition_count(), 4);
        // A join that runs short of memory executes its input a second time.
        for _ in 0..2 {
            let batches = RUNTIME.block_on(collect(scan.clone(), context().task_ctx())).unwrap();
            let values = batches
                .iter()
                .map(|it| it.column(0).as_any().downcast_ref::<Int64Array>().unwrap());
            let mut found: Vec<i64> = values.flat_map(|it| it.values().to_vec()).collect();
            found.sort_unstable();
            assert!(found.into_iter().eq((0..ROWS).filter(|id| id % 7 != 0)));
        }
        let live = (0..ROWS).filter(|id| id % 7 != 0).count();
        assert_eq!(world.open("t").statistics().unwrap().num_rows, Precision::Exact(live));
    }
}

#[test]
fn old_files_take_the_present_schema() {
    let world = World::new();
    let inner = json!({ "type": "struct", "fields": [
        { "name": "added", "type": "string", "nullable": true },
        { "name": "n", "type": "decimal(12,2)", "nullable": true },
    ] });
    let columns = json!([
        ["new", "date"],
        ["ID", "long"],
        ["f", "double"],
        ["day", "timestamp_ntz"],
        ["at", "timestamp"],
        ["s", inner]
    ]);
    let table = table_of(world.path("t"), columns, &[], json!({}));
    let members: [(&str, ArrayRef); 2] =
        [("n", Arc::new(Int32Array::from(vec![7]))), ("gone", Arc::new(Int32Array::from(vec![8])))];
    let stored = batch([
        ("s", Arc::new(StructArray::try_from(members.to_vec()).unwrap())),
        ("id", Arc::new(Int32Array::from(vec![1]))),
        ("f", Arc::new(Float32Array::from(vec![0.5]))),
        ("day", Arc::new(Date32Array::from(vec![1]))),
        ("at", Arc::new(TimestampMillisecondArray::from(vec![1500]).with_timezone("Asia/Tokyo"))),
    ]);
    table.add(&file_of(&table, &stored, None, ""));
    assert_eq!(
        world.read("t"),
        ["NULL|1|0.5|1970-01-02T00:00:00|1970-01-01T00:00:01.500Z|{added: NULL, n: 7.00}"]
    );
    let only_new = frame(world.open("t")).select_columns(&["new"]).unwrap();
    assert_eq!(lines(only_new), ["NULL"]);

    table.add(&file_of(&table, &batch([("id", Arc::new(StringArray::from(vec!["1"])))]), None, ""));
    assert_fails(
        try_lines(frame(world.open("t"))),
        "column ID: it is stored as Utf8View, but the table has Int64",
    );
}

#[test]
fn ids_outrank_names_and_a_file_without_them_is_refused() {
    let world = World::new();
    let mapped = |id: i32, name: &str| json!({ "delta.columnMapping.id": id, "delta.columnMapping.physicalName": name });
    let columns = json!([["a", "integer", mapped(1, "x")], ["b", "integer", mapped(2, "y")]]);
    let table =
        table_of(world.path("t"), columns, &[], json!({ "delta.columnMapping.mode": "id" }));
    let plain = batch([
        ("x", Arc::new(Int32Array::from(vec![20]))),
        ("y", Arc::new(Int32Array::from(vec![10]))),
    ]);
    let field = |name: &str, id: &str| {
        Field::new(name, DataType::Int32, true)
            .with_metadata([("PARQUET:field_id".into(), id.into())].into())
    };
    let schema = Schema::new(vec![field("x", "2"), field("y", "1")]);
    let swapped =
        datafusion::arrow::array::RecordBatch::try_new(schema.into(), plain.columns().to_vec());
    table.add(&file_of(&table, &swapped.unwrap(), None, ""));
    assert_eq!(world.read("t"), ["10|20"]);
    table.add(&file_of(&table, &plain, None, ""));
    assert_fails(try_lines(frame(world.open("t"))), "maps columns by id, and the file has none");
}

#[test]
fn legacy_dates_are_rebased_and_doubtful_times_refused() {
    let world = World::new();
    // In the legacy calendar: 0001-01-01, 1000-02-29, 1582-10-04 and 1582-10-15.
    let days = [-719_164, -354_221, -141_428, -141_427];
    let times = days.map(|day| i64::from(day) * 86_400_000_000 + 1);
    let stored = batch([
        ("day", Arc::new(Date32Array::from(days.to_vec()))),
        ("at", Arc::new(TimestampMicrosecondArray::from(times.to_vec()).with_timezone("UTC"))),
    ]);
    let written_with = |name: &str, keys: &[(&str, &str)]| {
        let table = table_of(
            world.path(name),
            json!([["day", "date"], ["at", "timestamp"]]),
            &[],
            json!({}),
        );
        table.add(&file_of(&table, &stored, marked(keys), ""));
        frame(world.open(name))
    };
    let rebased = ["0001-01-01", "1000-03-01", "1582-10-04", "1582-10-15"];
    let in_utc =
        written_with("utc", &[("version", "3.5.0"), ("legacyDateTime", ""), ("timeZone", "UTC")]);
    assert_eq!(lines(in_utc.clone()), rebased.map(|day| format!("{day}|{day}T00:00:00.000001Z")));
    let first_day = lit(ScalarValue::Date32(Some(-141_438)));
    assert_eq!(lines(in_utc.filter(col("day").eq(first_day)).unwrap()).len(), 1);

    let old = written_with("old", &[("version", "2.4.5")]);
    assert_eq!(lines(old.clone().select_columns(&["day"]).unwrap()), rebased);
    assert_fails(try_lines(old), "a timestamp before 1900 in Spark's legacy calendar");
    let modern = written_with("modern", &[("version", "3.5.0")]).select_columns(&["day"]).unwrap();
    assert_eq!(lines(modern)[2], "1582-10-14");
}

#[test]
fn a_partition_time_without_an_offset_is_in_the_sessions_zone() {
    let world = World::new();
    let table =
        table_of(world.path("t"), json!([["id", "long"], ["at", "timestamp"]]), &["at"], json!({}));
    for (id, text) in [(1, "2024-06-01 12:00:00"), (2, "2024-06-01T12:00:00.000000Z")] {
        let mut add =
            file_of(&table, &batch([("id", Arc::new(Int64Array::from(vec![id])))]), None, "");
        add["partitionValues"] = json!({ "at": text });
        table.add(&add);
    }
    assert_eq!(world.read("t"), ["1|2024-06-01T12:00:00Z", "2|2024-06-01T12:00:00Z"]);
    let in_paris = world.catalog.open(&world.defaults, &parts("t"), None, "Europe/Paris").unwrap();
    assert_eq!(lines(frame(in_paris)), ["1|2024-06-01T10:00:00Z", "2|2024-06-01T12:00:00Z"]);
}

#[test]
fn dictionaries_hold_the_same_strings() {
    let world = World::new();
    let columns = json!([["s", "string"], ["absent", "string"], ["p", "string"]]);
    let table = table_of(world.path("t"), columns, &["p"], json!({}));
    let texts =
        batch([("s", Arc::new(StringArray::from(vec![Some("a"), None, Some("b"), Some("a")])))]);
    for (is_encoded, partition) in [(true, json!("x")), (false, json!(null))] {
        let properties = WriterProperties::builder().set_dictionary_enabled(is_encoded).build();
        let mut add = file_of(&table, &texts, Some(properties), "");
        add["partitionValues"] = json!({ "p": partition });
        table.add(&add);
    }
    let encoded = world.open("t").with_dictionaries(&[0, 1, 2]);
    assert!(
        encoded
            .schema()
            .fields()
            .iter()
            .all(|it| matches!(it.data_type(), DataType::Dictionary(..)))
    );
    assert_eq!(lines(frame(encoded.clone())), world.read("t"));
    let scan = |column, text: &str| {
        let filters = [col(column).eq(lit(ScalarValue::Utf8View(Some(text.into()))))];
        let scan = RUNTIME.block_on(encoded.scan(&context().state(), None, &filters, None));
        spell(&RUNTIME.block_on(collect(scan.unwrap(), context().task_ctx())).unwrap())
    };
    assert_eq!(scan("p", "x"), ["NULL|NULL|x", "a|NULL|x", "a|NULL|x", "b|NULL|x"]);
    assert_eq!((scan("s", "a").len(), scan("s", "z").len()), (8, 0));
}

#[test]
fn time_travel_goes_by_version_or_by_commit_time() {
    let world = World::new();
    let table = TestTable::fragmented(world.path("t"), Spec::default(), 3);
    (0..=3).for_each(|version| age(&table.commit_file(version), 10 - 2 * version as i64));
    let at = |travel| world.open_at("t", Some(travel));
    let ago = |days| Travel::Timestamp(days_ago(days) * 1000);
    assert_eq!(lines(frame(at(Travel::Version(2)).unwrap())), table.rows_at(2));
    assert_eq!(at(ago(7)).unwrap().identity().version, 1);
    assert_eq!(at(ago(5)).unwrap().identity().version, 2);
    assert_fails(at(ago(11)), "before the earliest available version");
    assert_fails(at(ago(1)), "after the latest version");
    assert_fails(at(Travel::Version(4)), "no version 4: the log has versions 0 to 3");
    assert_fails(at(Travel::Version(-1)), "no version -1");
    assert_fails(
        world.insert_into(&at(Travel::Version(1)).unwrap(), overwrite_all(), rows(&people(&[]))),
        "a past version",
    );
}

#[test]
fn in_commit_timestamps_outrank_file_times() {
    let world = World::new();
    let row = people(&[(1, "a")]);
    world
        .create("t", with_properties(&row, &[("delta.enableInCommitTimestamps", "true")]), None)
        .unwrap();
    (0..3).for_each(|_| assert_eq!(world.append("t", &row).unwrap().rows, 1));
    age(&world.path("t"), 100);
    for version in 0..=3 {
        let stamp = world.on_disk("t").actions(version, "commitInfo")[0]["inCommitTimestamp"]
            .as_i64()
            .unwrap();
        let table = world.open_at("t", Some(Travel::Timestamp(stamp * 1000))).unwrap();
        assert_eq!(table.identity().version, version);
    }
}

#[test]
fn an_open_is_shared_until_the_table_changes() {
    let world = World::new();
    let table = TestTable::fragmented(world.path("t"), Spec::default(), 1);
    let first = world.open("t");
    assert!(Arc::ptr_eq(&first, &world.open("T")));
    table.append();
    assert_eq!(world.read("t"), table.rows());
    assert_eq!(lines(frame(first)), table.rows_at(1));

    let before = world.open("t").identity().clone();
    std::fs::remove_dir_all(&table.root).unwrap();
    assert!(world.open_at("t", None).unwrap_err().is_not_found());
    let again = TestTable::fragmented(world.path("t"), Spec::default(), 2);
    assert_eq!(world.read("t"), again.rows());
    assert_ne!(world.open("t").identity(), &before);
}

#[test]
fn a_shallow_clone_reads_its_source() {
    let world = World::new();
    let source = TestTable::create(world.path("source"), Spec::default());
    source.shallow_clone(&world.path("clone"), &[&source.append_as("a b/c%.parquet")]);
    assert_eq!(world.read("clone"), source.rows());
}

#[test]
fn what_cannot_be_read_rightly_is_refused_by_name() {
    let world = World::new();
    let future = TestTable::fragmented(world.path("future"), Spec::default(), 1);
    let features = json!(["teleporting"]);
    future.commit([json!({ "protocol": { "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features } })]);
    assert_fails(world.open_at("future", None), "the table feature teleporting is not supported");

    let list = json!({ "type": "array", "elementType": "string", "containsNull": true });
    let columns = json!([
        ["id", "long"],
        ["padded", list, { "__CHAR_VARCHAR_TYPE_STRING": "array<char(3)>" }],
        ["collated", "string", { "__COLLATIONS": { "collated": "spark.UTF8_LCASE" } }],
        ["vector", { "type": "udt", "sqlType": "double" }],
    ]);
    let table = table_of(world.path("t"), columns, &[], json!({}));
    table.add(&file_of(&table, &people(&[(1, "a")]), None, ""));
    let select = |column| try_lines(frame(world.open("t")).select_columns(&[column]).unwrap());
    assert_eq!(select("id").unwrap(), ["1"]);
    for (column, words) in
        [("padded", "CHAR"), ("collated", "a collation"), ("vector", "user-defined")]
    {
        assert_fails(select(column), words);
    }
}

#[test]
fn a_damaged_or_missing_file_is_named() {
    let world = World::new();
    let table = TestTable::create(world.path("t"), Spec::default());
    let mut add = table.write("short.parquet", 5);
    add["stats"] = r#"{"numRecords":6}"#.into();
    table.add(&add);
    let read = || try_lines(frame(world.with(|_| {}).open("t")));
    assert_fails(read(), "Sales/Gold/t: short.parquet: it has 5 rows, but the log says 6");
    std::fs::write(table.path("short.parquet"), "not Parquet").unwrap();
    assert_fails(read(), "short.parquet");
    std::fs::remove_file(table.path("short.parquet")).unwrap();
    assert_fails(read(), "short.parquet does not exist");
}

#[test]
fn long_rows_are_read_in_short_batches() {
    let world = World::new();
    let table = table_of(world.path("t"), json!([["text", "string"]]), &[], json!({}));
    let texts = (0..400).map(|row| format!("{row:04}").repeat(32_000));
    let rows = batch([("text", Arc::new(StringArray::from_iter_values(texts)))]);
    let packed = parquet::file::properties::WriterProperties::builder()
        .set_compression(parquet::basic::Compression::ZSTD(Default::default()));
    table.add(&file_of(&table, &rows, Some(packed.build()), ""));
    let batches = RUNTIME.block_on(frame(world.open("t")).collect()).unwrap();
    let sizes: Vec<_> = batches.iter().map(|batch| batch.num_rows()).collect();
    assert_eq!((sizes.iter().sum::<usize>(), sizes.iter().max()), (400, Some(&131)));
}
