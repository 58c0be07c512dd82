//! Skipping files and row groups, but never one that holds a wanted row.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, Float32Array, Float64Array, Int64Array, StringArray,
    TimestampMicrosecondArray,
};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinType, ScalarValue};
use datafusion::physical_plan::collect;
use datafusion::prelude::{Expr, cast, col, lit};
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::support::*;

/// How many rows pass, in a table of one file with these bounds in its log.
fn passing(
    kind: &str,
    values: ArrayRef,
    (min, max): (&str, &str),
    filter: Expr,
) -> (usize, String) {
    let world = World::new();
    let table = table_of(world.path("t"), json!([["v", kind]]), &[], json!({}));
    let stats = format!(
        r#"{{"numRecords":{},"minValues":{{"v":{min}}},"maxValues":{{"v":{max}}},"nullCount":{{"v":0}}}}"#,
        values.len()
    );
    table.add(&file_of(&table, &batch([("v", values)]), None, &stats));
    let (rows, files) = filtered(world.open("t"), filter);
    (rows.len(), files)
}

fn found() -> (usize, String) {
    (1, "1/1".into())
}

fn skipped() -> (usize, String) {
    (0, "0/1".into())
}

#[test]
fn a_floats_maximum_is_never_trusted() {
    let with_nan = || Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    assert_eq!(passing("double", with_nan(), ("1.0", "1.0"), col("v").gt(lit(5.0))), found());
    assert_eq!(passing("double", with_nan(), ("1.0", "1.0"), col("v").not_eq(lit(1.0))), found());
    assert_eq!(passing("double", with_nan(), ("1.0", "1.0"), col("v").lt(lit(0.5))), skipped());
    let widened = Arc::new(Float32Array::from(vec![0.7]));
    assert_eq!(passing("double", widened, ("0.7", "0.7"), col("v").lt(lit(0.7))), found());
}

#[test]
fn cut_and_rounded_bounds_still_cover_their_values() {
    let time = |micros: i64| {
        ScalarValue::TimestampMicrosecond(Some(1_700_000_000_000_000 + micros), Some("UTC".into()))
    };
    let times = || {
        Arc::new(TimestampMicrosecondArray::from(vec![1_700_000_000_000_999]).with_timezone("UTC"))
    };
    let cut = r#""2023-11-14T23:13:20.000+01:00""#;
    assert_eq!(passing("timestamp", times(), (cut, cut), col("v").eq(lit(time(999)))), found());
    assert_eq!(passing("timestamp", times(), (cut, cut), col("v").gt(lit(time(2000)))), skipped());

    let texts = || Arc::new(StringArray::from(vec!["abc😀"]));
    for max in [r#""abc""#, r#""abc\ufffd""#] {
        assert_eq!(
            passing("string", texts(), (r#""abc""#, max), col("v").eq(lit("abc😀"))),
            found()
        );
        assert_eq!(
            passing("string", texts(), (r#""abc""#, max), col("v").eq(lit("abd"))),
            skipped()
        );
    }

    let long = 12_345_678_901_234_567_891;
    let decimals =
        || Arc::new(Decimal128Array::from(vec![long]).with_precision_and_scale(30, 0).unwrap());
    let (rounded, value) =
        ("1.2345678901234567e19", |it| lit(ScalarValue::Decimal128(Some(it), 30, 0)));
    assert_eq!(
        passing("decimal(30,0)", decimals(), (rounded, rounded), col("v").eq(value(long))),
        found()
    );
    assert_eq!(
        passing("decimal(30,0)", decimals(), (rounded, rounded), col("v").eq(value(long * 2))),
        skipped()
    );
}

#[test]
fn odd_bounds_and_casts_rule_nothing_out() {
    let values = || Arc::new(Int64Array::from(vec![-1, 0, 1]));
    assert_eq!(passing("long", values(), (r#""x""#, "null"), col("v").eq(lit(0i64))), found());
    assert_eq!(
        passing("long", values(), ("-1", "1"), cast(col("v"), DataType::Boolean).lt(lit(true))),
        found()
    );
    assert_eq!(passing("long", values(), ("-1", "1"), col("v").is_null()), skipped());
}

#[test]
fn partitions_and_bounds_choose_the_files() {
    let world = World::new();
    let first = people(&[(1, "a"), (2, "b"), (3, "")]);
    let table = lakewarden_tables::NewTable { partition_by: vec!["NAME".into()], ..like(&first) };
    world.create("t", table, Some(rows(&first))).unwrap();
    world.append("t", &people(&[(10, "a")])).unwrap();
    for (filter, rows, files) in [
        (col("name").eq(lit("a")), &["10|a", "1|a"][..], "2/4"),
        (col("name").is_null(), &["3|NULL"], "1/4"),
        (col("name").not_eq(lit("a")), &["2|b"], "1/4"),
        (col("id").gt(lit(5i64)), &["10|a"], "1/4"),
        (col("id").gt(lit(5i64)).or(col("name").eq(lit("b"))), &["10|a", "2|b"], "2/4"),
    ] {
        let (found, opened) = filtered(world.open("t"), filter.clone());
        assert_eq!(found, rows, "{filter}");
        assert_eq!(opened, files, "{filter}");
    }
}

#[test]
fn row_groups_are_skipped_by_their_footer() {
    let world = World::new();
    let table = table_of(world.path("t"), json!([["id", "long"]]), &[], json!({}));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(10)).build();
    let add = file_of(
        &table,
        &batch([("id", Arc::new(Int64Array::from_iter_values(0..100)))]),
        Some(properties),
        "",
    );
    table.add(&add);
    table.delete_rows(&add, [3, 41], 0);
    let scan = RUNTIME.block_on(async {
        use datafusion::catalog::TableProvider;
        let scan =
            world.open("t").scan(&context().state(), None, &[col("id").eq(lit(45i64))], None).await;
        collect(scan.unwrap(), context().task_ctx()).await
    });
    let expected: Vec<_> = (40..50).filter(|id| *id != 41).map(|id| id.to_string()).collect();
    assert_eq!(spell(&scan.unwrap()), expected);
}

#[test]
fn pages_are_skipped_by_their_index() {
    use datafusion::catalog::TableProvider;
    let world = World::new();
    let columns = json!([["id", "long"], ["late", "long"], ["name", "string"]]);
    let table = table_of(world.path("t"), columns, &[], json!({}));
    let (ids, late) = (|| 0..40_000, |id| Some(id).filter(|id| *id >= 20_000));
    let rows = batch([
        ("id", Arc::new(Int64Array::from_iter_values(ids()))),
        ("late", Arc::new(ids().map(late).collect::<Int64Array>())),
        ("name", Arc::new(StringArray::from_iter_values(ids().map(|id| format!("{id:05}"))))),
    ]);
    let pages = WriterProperties::builder().set_write_batch_size(100);
    let add = file_of(&table, &rows, Some(pages.set_data_page_row_count_limit(100).build()), "");
    table.add(&add);
    table.delete_rows(&add, [3, 30_001], 0);
    let text = |text: &str| lit(ScalarValue::Utf8View(Some(text.into())));
    for (filter, given) in [
        (col("id").eq(lit(30_099i64)), 30_000..30_100),
        (col("name").eq(text("00100")), 100..200),
        (col("id").gt(lit(39_899i64)).and(col("name").lt(text("39900"))), 0..0),
        (col("id").eq(lit(150i64)).or(col("id").eq(lit(350i64))), 100..400),
        (col("id").lt(lit(5i64)).or(col("name").gt(text("39990"))), ids()),
        (col("late").is_null().and(col("id").lt(lit(150i64))), 0..200),
    ] {
        let (table, state) = (world.open("t"), context().state());
        let scan = RUNTIME.block_on(table.scan(
            &state,
            Some(&vec![0]),
            std::slice::from_ref(&filter),
            None,
        ));
        let found = RUNTIME.block_on(collect(scan.unwrap(), context().task_ctx())).unwrap();
        let live = given.filter(|id| ![3, 30_001].contains(id));
        let expected = batch([("id", Arc::new(Int64Array::from_iter_values(live)))]);
        assert!(spell(&found) == spell(&[expected]), "{filter}");
    }
}

#[test]
fn other_columns_are_read_only_for_rare_rows() {
    use datafusion::catalog::TableProvider;
    let world = World::new();
    let table =
        table_of(world.path("t"), json!([["k", "long"], ["pad", "string"]]), &[], json!({}));
    let key = |row: i64| Some(row * 7919 % 10_007).filter(|_| row % 3 > 0);
    let rows = batch([
        ("k", Arc::new((0..20_000).map(key).collect::<Int64Array>())),
        ("pad", Arc::new(StringArray::from_iter_values((0..20_000).map(|it| format!("{it:040}"))))),
    ]);
    let add = file_of(&table, &rows, None, "");
    table.add(&add);
    table.delete_rows(&add, [1], 0);
    let given = |filter: Expr| {
        let (table, state) = (world.open("t"), context().state());
        let scan = RUNTIME.block_on(table.scan(&state, None, &[filter], None)).unwrap();
        spell(&RUNTIME.block_on(collect(scan, context().task_ctx())).unwrap())
    };
    // Of the other rows with these keys, row 1 is deleted and row 10,008 is null.
    let found = given(col("k").in_list(vec![lit(7919i64), lit(5831i64)], false));
    assert_eq!(found, [2, 10_009].map(|row| format!("5831|{row:040}")));
    assert_eq!(given(col("k").gt(lit(5000i64))).len(), 19_999);
}

#[test]
fn a_join_skips_the_files_that_cannot_match() {
    let world = World::new();
    world.create_as("facts", &people(&[(1, "a"), (2, "b")])).unwrap();
    world.append("facts", &people(&[(50, "c"), (60, "d")])).unwrap();
    let unneeded = world.on_disk("facts").actions(1, "add").remove(0);
    std::fs::remove_file(world.path("facts").join(unneeded["path"].as_str().unwrap())).unwrap();
    let keys = context().read_batch(batch([("key", Arc::new(Int64Array::from(vec![2])))])).unwrap();
    let joined = keys.join(frame(world.open("facts")), JoinType::Inner, &["key"], &["id"], None);
    assert_eq!(lines(joined.unwrap()), ["2|2|b"]);
}
