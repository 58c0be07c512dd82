use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int8Array,
    Int64Array, ListArray, NullArray, RecordBatch, StringViewArray, StructArray,
    TimestampMicrosecondArray,
};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type, Schema};
use datafusion::catalog::TableProvider;
use datafusion::error::DataFusionError;
use futures::{StreamExt, stream};
use lakewarden_maintain::Status;
use lakewarden_tables::{Error, IfExists, InsertMode, NewTable, declared_field};
use lakewarden_testkit::files::contents;
use lakewarden_testkit::table::{Spec, TestTable};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::*;

fn by_name(batch: &RecordBatch) -> NewTable {
    NewTable { partition_by: vec!["name".into()], ..like(batch) }
}

fn replacing(table: NewTable) -> NewTable {
    NewTable { if_exists: IfExists::Replace, ..table }
}

/// Ids that do not compress, in three partitions of unequal size.
fn bulk(number: i64) -> RecordBatch {
    let ids = (number * 4000..(number + 1) * 4000).map(|id| id.wrapping_mul(0x2545_F491_4F6C_DD1D));
    let name = |row: usize| {
        ["big", "big", "big", "medium"].get(row % 4).filter(|_| row > 0).unwrap_or(&"small")
    };
    people(&ids.enumerate().map(|(row, id)| (id, *name(row))).collect::<Vec<_>>())
}

#[test]
fn every_type_survives_as_data_and_as_a_partition() {
    let far = 253_402_300_799_999_999;
    let decimals = Decimal128Array::from(vec![Some(-5), None, Some(10i128.pow(37))]);
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![]),
    ]);
    let texts: ArrayRef =
        Arc::new(StringViewArray::from(vec![Some("a/b=c: 100% é+."), None, Some(" ")]));
    let member = Arc::new(Field::new("text", DataType::Utf8View, true));
    let all = batch([
        ("flag", Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)]))),
        ("tiny", Arc::new(Int8Array::from(vec![Some(-128), None, Some(0)]))),
        ("real", Arc::new(Float64Array::from(vec![f64::NAN, f64::NEG_INFINITY, 1e21]))),
        ("exact", Arc::new(decimals.with_precision_and_scale(38, 9).unwrap())),
        ("text", texts.clone()),
        ("bytes", Arc::new(BinaryArray::from(vec![Some(&b"x\x01"[..]), None, Some(b"y")]))),
        ("day", Arc::new(Date32Array::from(vec![Some(-719_162), None, Some(2_932_896)]))),
        (
            "at",
            Arc::new(
                TimestampMicrosecondArray::from(vec![Some(far), None, Some(-1)])
                    .with_timezone("UTC"),
            ),
        ),
        ("local", Arc::new(TimestampMicrosecondArray::from(vec![Some(far), None, Some(1)]))),
        ("list", Arc::new(list)),
        ("void", Arc::new(NullArray::new(3))),
        ("record", Arc::new(StructArray::from(vec![(member, texts)]))),
    ]);
    let world = World::new();
    let simple: Vec<_> =
        all.schema().fields()[..9].iter().map(|field| field.name().clone()).collect();
    for (index, (mapping, partition_by)) in
        [("none", vec![]), ("none", simple), ("name", vec![]), ("id", vec!["text".into()])]
            .into_iter()
            .enumerate()
    {
        let name = format!("t{index}");
        let table = NewTable {
            partition_by,
            ..with_properties(&all, &[("delta.columnMapping.mode", mapping)])
        };
        assert_eq!(world.create(&name, table, Some(rows(&all))).unwrap().rows, 3);
        let expected = spell(std::slice::from_ref(&all));
        assert_eq!(world.on_disk(&name).rows(), expected, "{name}");
        assert_eq!(world.read(&name), expected, "{name}");
        assert_eq!(world.open(&name).schema(), all.schema());
        assert_eq!(world.on_disk(&name).operations(), ["CREATE TABLE AS SELECT"]);
    }
}

#[test]
fn a_large_write_in_little_memory_is_healthy() {
    let world = World::new().with(|options| options.memory_limit = 1 << 20);
    let batches: Vec<_> = (0..30).map(bulk).collect();
    for (name, properties) in [
        ("one", &[][..]),
        ("several", &[("delta.targetFileSize", "200kb"), ("delta.enableRowTracking", "true")]),
    ] {
        let table = NewTable {
            partition_by: vec!["name".into()],
            ..with_properties(&batches[0], properties)
        };
        let streams = batches.chunks(10).map(|some| stream::iter(some.to_vec()).map(Ok));
        world.create(name, table, Some(rows_from(&batches[0], streams))).unwrap();
        assert_eq!(world.on_disk(name).rows(), spell(&batches));
        assert_eq!(world.health(name), Status::Healthy);
        let adds = world.on_disk(name).actions(0, "add");
        assert_eq!(adds.len() == 3, name == "one", "{}", adds.len());
        let files = contents(&world.path(name)).into_values().flatten().count();
        assert_eq!(files, adds.len() + 1, "only the files of the commit, and the commit");
    }
}

#[test]
fn overwrites_replace_just_their_partitions() {
    let world = World::new();
    let first = people(&[(1, "a"), (2, "b"), (3, "")]);
    world.create("t", by_name(&first), Some(rows(&first))).unwrap();
    let after = |mode, new: &[(i64, &str)]| {
        world.insert_into(&world.open("t"), mode, rows(&people(new))).unwrap();
        world.on_disk("t").rows()
    };
    let only = |name: Option<&str>| InsertMode::Overwrite { partitions: vec![(1, name.into())] };
    assert_eq!(after(only(Some("a")), &[(4, "a")]), ["2|b", "3|NULL", "4|a"]);
    assert_eq!(after(only(None), &[]), ["2|b", "4|a"]);
    assert_eq!(after(InsertMode::OverwriteDynamic, &[(5, "b"), (6, "c")]), ["4|a", "5|b", "6|c"]);
    assert_eq!(after(InsertMode::OverwriteDynamic, &[]), ["4|a", "5|b", "6|c"]);
    assert_eq!(after(overwrite_all(), &[(7, "z")]), ["7|z"]);
    assert_eq!(world.on_disk("t").version(), Some(4));
    let by_id = InsertMode::Overwrite { partitions: vec![(0, 1i64.into())] };
    assert_fails(
        world.insert_into(&world.open("t"), by_id, rows(&first)),
        "id is not a partition column",
    );
}

#[test]
fn a_replacement_keeps_history_and_protocol() {
    let world = World::new();
    let old = people(&[(1, "a")]);
    let properties = [
        ("delta.columnMapping.mode", "name"),
        ("delta.enableRowTracking", "true"),
        ("delta.enableInCommitTimestamps", "true"),
    ];
    world.create("t", with_properties(&old, &properties), Some(rows(&old))).unwrap();
    assert_fails(world.create_as("T", &old), "already exists");
    let ignored = NewTable { if_exists: IfExists::Ignore, ..like(&old) };
    assert_eq!(world.create("t", ignored, Some(rows(&old))).unwrap().rows, 0);

    let new = batch([("at", Arc::new(TimestampMicrosecondArray::from(vec![0])))]);
    world.create("t", replacing(like(&new)), Some(rows(&new))).unwrap();
    let table = world.on_disk("t");
    assert_eq!(
        (table.rows_at(0), table.rows()),
        (vec!["1|a".into()], vec!["1970-01-01T00:00:00".into()])
    );
    assert_eq!(
        table.actions(1, "protocol")[0]["readerFeatures"],
        json!(["columnMapping", "timestampNtz"])
    );
    assert_eq!(table.actions(1, "add")[0]["baseRowId"], 1);
    assert!(table.actions(1, "commitInfo")[0]["inCommitTimestamp"].is_i64());
    assert_eq!(table.actions(0, "metaData")[0]["id"], table.actions(1, "metaData")[0]["id"]);
}

#[test]
fn properties_choose_the_least_protocol() {
    let world = World::new();
    let row = people(&[(1, "a")]);
    let listed = |reader: Option<&[&str]>, writer: &[&str]| match reader {
        Some(reader) => {
            json!({ "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": reader, "writerFeatures": writer })
        }
        None => json!({ "minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": writer }),
    };
    let legacy = |reader: u32, writer: u32| json!({ "minReaderVersion": reader, "minWriterVersion": writer });
    for (index, (property, expected)) in [
        (("owner.team", "x"), legacy(1, 2)),
        (("DELTA.enablechangedatafeed", "TRUE"), listed(None, &["appendOnly", "changeDataFeed", "invariants"])),
        (("delta.columnMapping.mode", "Name"), json!({ "minReaderVersion": 2, "minWriterVersion": 7, "writerFeatures": ["appendOnly", "columnMapping", "invariants"] })),
        (("delta.minWriterVersion", "3"), legacy(1, 3)),
        (
            ("delta.feature.rowTracking", "supported"),
            listed(None, &["appendOnly", "domainMetadata", "invariants", "rowTracking"]),
        ),
        (
            ("delta.enableDeletionVectors", "true"),
            listed(Some(&["deletionVectors"]), &["appendOnly", "deletionVectors", "invariants"]),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("t{index}");
        world.create(&name, with_properties(&row, &[property]), Some(rows(&row))).unwrap();
        assert_eq!(world.on_disk(&name).actions(0, "protocol"), [expected], "{property:?}");
        assert_eq!(world.on_disk(&name).rows(), ["1|a"]);
    }
}

#[test]
fn a_bad_definition_creates_nothing() {
    let world = World::new();
    let (row, before) = (people(&[(1, "a")]), contents(world.root()));
    let ids = || -> ArrayRef { Arc::new(Int64Array::from(vec![1])) };
    let partitioned = |columns: &[&str]| NewTable {
        partition_by: columns.iter().map(|it| it.to_string()).collect(),
        ..like(&row)
    };
    for (table, words) in [
        (like(&batch([("sum(x)", ids())])), "give it an alias"),
        (like(&batch([("a", ids()), ("A", ids())])), "more than one column named A"),
        (like(&batch([("a", Arc::new(NullArray::new(1)))])), "a column that has a type"),
        (partitioned(&["nope"]), "no column nope"),
        (partitioned(&["id", "name"]), "not a partition column"),
        (with_properties(&row, &[("delta.appendOnly", "yes")]), "true or false"),
        (with_properties(&row, &[("delta.logRetentionDuration", "soon")]), "cannot be \"soon\""),
        (with_properties(&row, &[("delta.columnMapping.mode", "other")]), "is \"other\""),
        (
            with_properties(&row, &[("delta.enableIcebergCompatV2", "true")]),
            "enableIcebergCompatV2 is not supported",
        ),
        (
            with_properties(&row, &[("delta.parquet.vorder.enabled", "true")]),
            "V-Order is not supported",
        ),
        (NewTable { location: Some("Files/t".into()), ..like(&row) }, "LOCATION other than"),
    ] {
        assert_fails(world.create("t", table, None), words);
    }
    assert_eq!(contents(world.root()), before);
}

#[test]
fn rows_must_meet_not_null_and_varchar() {
    let world = World::new();
    let columns = lakewarden_sql::parse_schema("id BIGINT NOT NULL, name VARCHAR(2)").unwrap();
    let fields = Vec::from_iter(columns.iter().map(|column| declared_field(column).unwrap()));
    let row = people(&[(1, "éé")]);
    world.create("t", NewTable { schema: Schema::new(fields).into(), ..like(&row) }, None).unwrap();
    world.append("t", &row).unwrap();
    assert_fails(
        world.append("t", &people(&[(2, "ab ")])),
        "too long for column name, a VARCHAR(2)",
    );
    let anonymous =
        batch([("id", Arc::new(Int64Array::from(vec![None]))), ("name", row.column(1).clone())]);
    assert_fails(world.append("t", &anonymous), "column id is NOT NULL");
    assert_fails(world.open("t").value_if_omitted(0), "NOT NULL");
    assert_eq!(world.on_disk("t").rows(), ["1|éé"]);

    let array = json!({ "type": "array", "elementType": "integer", "containsNull": false });
    table_of(world.path("lists"), json!([["list", array]]), &[], json!({}));
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1)]),
        None,
        Some(vec![None]),
    ]);
    let lists = batch([("list", Arc::new(lists))]);
    world.append("lists", &lists.slice(0, 2)).unwrap();
    assert_fails(world.append("lists", &lists), "column list.element is NOT NULL");
}

#[test]
fn a_write_that_would_break_a_rule_leaves_nothing() {
    let world = World::new();
    let row = people(&[(1, "a")]);
    let invariant = json!({ "expression": { "expression": "id > 1" } }).to_string();
    for (index, (metadata, properties, words)) in [
        (json!({}), json!({ "delta.constraints.positive": "id > 1" }), "CHECK constraint positive"),
        (json!({}), json!({ "delta.constraints.odd": "java_method(id)" }), "java_method"),
        (
            json!({ "delta.invariants": invariant }),
            json!({}),
            "the invariant of column id (id > 1)",
        ),
        (json!({ "delta.generationExpression": "2" }), json!({}), "the generated column id (2)"),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("t{index}");
        table_of(
            world.path(&name),
            json!([["id", "long", metadata], ["name", "string"]]),
            &[],
            properties,
        );
        let before = contents(world.root());
        assert_fails(world.append(&name, &row), words);
        assert_eq!(contents(world.root()), before);
    }
    table_of(
        world.path("defaulted"),
        json!([["id", "long", { "CURRENT_DEFAULT": "7" }], ["name", "string"]]),
        &[],
        json!({}),
    );
    let omitted = |column| world.open("defaulted").value_if_omitted(column).unwrap();
    assert_eq!([omitted(0), omitted(1)], [lakewarden_sql::parse_expr("7").ok(), None]);

    world.create("kept", with_properties(&row, &[("delta.appendOnly", "true")]), None).unwrap();
    world.append("kept", &row).unwrap();
    assert_fails(world.overwrite("kept", &row), "append-only");
    assert_fails(world.create("kept", replacing(like(&row)), None), "append-only");
}

#[test]
fn v_order_is_never_overwritten() {
    let world = World::new();
    let row = people(&[(1, "a")]);
    let properties = &[("delta.parquet.vorder.enabled", "true")];
    TestTable::fragmented(world.path("property"), Spec { properties, ..Spec::default() }, 1);
    let tagged = TestTable::create(world.path("tag"), Spec::default());
    let mut add = tagged.write("a.parquet", 1);
    add["tags"] = json!({ "VORDER": "true" });
    tagged.add(&add);
    let footer = TestTable::create(world.path("footer"), Spec::default());
    let mark = KeyValue::new("com.microsoft.parquet.vorder.enabled".into(), "true".to_owned());
    let marked = WriterProperties::builder().set_key_value_metadata(Some(vec![mark])).build();
    footer.add(&file_of(&footer, &row, Some(marked), ""));
    for name in ["property", "tag", "footer"] {
        world.append(name, &row).unwrap();
        let before = contents(world.root());
        assert_fails(world.overwrite(name, &row), "V-Ordered");
        assert_fails(world.create(name, replacing(like(&row)), None), "V-Ordered");
        assert_fails(world.optimize(name), "V-Ordered");
        assert_eq!(contents(world.root()), before);
    }
}

#[test]
fn a_failed_or_cancelled_write_leaves_nothing() {
    let world = World::new();
    let table = || NewTable {
        partition_by: vec!["name".into()],
        ..with_properties(&bulk(0), &[("delta.targetFileSize", "20kb")])
    };
    world.create("t", table(), None).unwrap();
    let before = contents(world.root());
    let some = || stream::iter((0..4).map(bulk).map(Ok));

    let failing = || {
        let failure = stream::iter([Err(DataFusionError::Execution("the query broke".into()))]);
        rows_from(&bulk(0), [some().chain(failure).boxed(), stream::pending().boxed()])
    };
    assert_fails(
        world.insert_into(&world.open("t"), InsertMode::Append, failing()),
        "the query broke",
    );
    assert_fails(world.create("new", table(), Some(failing())), "the query broke");

    let cancel = tokio_util::sync::CancellationToken::new();
    let (signal, folder) = (cancel.clone(), world.path("t/name=big"));
    let stall = stream::once(async move {
        assert!(folder.exists(), "files should have been written by now");
        signal.cancel();
        std::future::pending().await
    });
    let stalled = lakewarden_tables::Rows { cancel, ..rows_from(&bulk(0), [some().chain(stall)]) };
    assert!(matches!(
        world.insert_into(&world.open("t"), overwrite_all(), stalled),
        Err(Error::Cancelled)
    ));
    assert_eq!(contents(world.root()), before);
}

#[test]
fn appends_are_checkpointed() {
    let world = World::new();
    let row = people(&[(1, "a")]);
    world.create("t", with_properties(&row, &[("delta.checkpointInterval", "3")]), None).unwrap();
    (0..4).for_each(|_| assert_eq!(world.append("t", &row).unwrap().rows, 1));
    assert_eq!(
        world
            .on_disk("t")
            .log_files()
            .iter()
            .filter(|name| name.ends_with("checkpoint.parquet"))
            .count(),
        1
    );
    assert_eq!(world.on_disk("t").rows(), ["1|a"; 4]);
}

#[test]
fn a_drop_removes_the_folder_and_nothing_of_anothers() {
    let world = World::new();
    let (row, empty) = (people(&[(1, "a")]), contents(world.root()));
    world.create("t", by_name(&row), Some(rows(&row))).unwrap();
    let inner = TestTable::fragmented(world.path("t/inner"), Spec::default(), 1);
    let before = contents(world.root());
    assert_fails(world.drop_table("t"), "another table's log");
    assert_fails(world.drop_table("delta.Tables/t"), "DROP TABLE of a path");
    assert_eq!(contents(world.root()), before);

    std::fs::remove_dir_all(inner.root).unwrap();
    std::fs::write(world.on_disk("t").commit_file(1), "damaged").unwrap();
    world.drop_table("T").unwrap();
    assert_eq!(contents(world.root()), empty);
    assert!(world.drop_table("t").unwrap_err().is_not_found());
    RUNTIME.block_on(world.catalog.drop_table(&world.defaults, &parts("t"), true)).unwrap();
}

#[test]
fn a_rehearsal_remembers_schemas_and_writes_nothing() {
    let real = World::new();
    let row = people(&[(1, "a")]);
    real.create_as("old", &row).unwrap();
    let before = contents(real.root());
    let world = World { catalog: real.catalog.rehearsal(), ..real.clone() };
    RUNTIME.block_on(world.catalog.create_schema(&world.defaults, &parts("stage"), false)).unwrap();
    world.create("stage.Totals", by_name(&row), None).unwrap();
    assert_eq!(world.open("STAGE.totals").partition_columns(), [1]);
    assert_fails(world.open_at("stage.total", None), "did you mean `totals`");
    assert_fails(world.create("stage.totals", like(&row), None), "already exists");
    RUNTIME
        .block_on(world.catalog.insert(
            &world.open("old"),
            overwrite_all(),
            &Default::default(),
            None,
        ))
        .unwrap();
    world.optimize("old").unwrap();
    world.drop_table("old").unwrap();
    assert!(world.open_at("old", None).unwrap_err().is_not_found());
    world.create("old", like(&row), None).unwrap();
    assert_eq!((contents(real.root()), real.read("old")), (before, vec!["1|a".into()]));
}
