//! The engine's joins, groups, sorts and windows against DataFusion's own, on random rows.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringViewArray, StructArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::expr_fn::{count, count_distinct, max, sum};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_window::expr_fn::{first_value, lag, last_value, lead};
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::prelude::{DataFrame, Expr, ExprFunctionExt, JoinType, SessionContext, col, lit};
use rand::prelude::*;

use crate::support::{AMPLE, RUNTIME, STARVED, sorted};

const KEYS: [&str; 11] = [
    "dense", "drifting", "sparse", "small", "flag", "date", "float", "money", "text", "bytes",
    "pair",
];

/// Each key is drawn from `domain` values and null. `id` is unique, and names end with `suffix`.
fn table(random: &mut StdRng, rows: usize, domain: i64, suffix: &str) -> DataFrame {
    let mut draw = || -> Int64Array {
        (0..rows).map(|_| random.random_bool(0.9).then(|| random.random_range(0..domain))).collect()
    };
    let mut integers = |shape: &dyn Fn(i64, usize) -> i64, data_type| {
        let values = draw().iter().enumerate().map(|(row, it)| Some(shape(it?, row))).collect();
        cast(&Int64Array::from_iter::<Vec<_>>(values), &data_type).unwrap()
    };
    let sparse = |value: i64, _| match value {
        0 => i64::MAX,
        1..3 => i64::MIN + value - 1,
        _ => value.wrapping_mul(0x1234_5678_9abc_def1),
    };
    let mut columns: Vec<ArrayRef> = vec![
        integers(&|value, _| value - 5, DataType::Int64),
        // Narrow at first, and then too wide to look up by position.
        integers(&|value, row| if row < rows / 2 { value } else { -value << 20 }, DataType::Int64),
        integers(&sparse, DataType::Int64),
        integers(&|value, _| value % 200 - 100, DataType::Int8),
        integers(&|value, _| value % 2, DataType::Boolean),
        cast(&integers(&|value, _| value, DataType::Int32), &DataType::Date32).unwrap(),
        integers(&|value, _| value - 9, DataType::Float64),
    ];
    let money = draw().iter().map(|it| Some(i128::from(it? - 7) << (it? % 3 * 32))).collect();
    columns.push(Arc::new(Decimal128Array::from_iter::<Vec<_>>(money)));
    let word =
        |it: i64| ["", "\0", "é", "a long prefix "][it as usize % 4].repeat(it as usize % 23);
    let text = |it: Option<i64>| {
        Some(
            word(it?)
                + &"7".repeat(it? as usize / 92 % 3)
                + &(it? / 300).to_string().replace('0', ""),
        )
    };
    let text: ArrayRef = Arc::new(draw().iter().map(text).collect::<StringViewArray>());
    let field = |name, of: &ArrayRef| {
        (Arc::new(Field::new(name, of.data_type().clone(), true)), of.clone())
    };
    let pair = StructArray::from(vec![field("flag", &columns[4]), field("text", &text)]);
    columns.extend([text.clone(), cast(&text, &DataType::Binary).unwrap(), Arc::new(pair)]);
    columns.push(Arc::new(Int64Array::from_iter_values(0..rows as i64)));

    let names = KEYS.iter().chain(&["id"]).map(|name| format!("{name}{suffix}"));
    let whole = RecordBatch::try_from_iter(names.zip(columns)).unwrap();
    let mut partitions = vec![Vec::new(); 2];
    for (number, start) in (0..rows).step_by(700).enumerate() {
        partitions[number % 2].push(whole.slice(start, 700.min(rows - start)));
    }
    let table = MemTable::try_new(whole.schema(), partitions).unwrap();
    SessionContext::new().read_table(Arc::new(table)).unwrap()
}

fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let lines = batches.iter().flat_map(|batch| {
        let columns =
            batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap());
        let columns: Vec<_> = columns.collect();
        (0..batch.num_rows())
            .map(move |row| columns.iter().map(|it| format!("{}|", it.value(row))).collect())
    });
    lines.collect()
}

/// The engine's rows, with `operator` in its plan, and DataFusion's.
#[track_caller]
fn both(query: &DataFrame, memory: u64, operator: &str) -> (Vec<String>, Vec<String>) {
    let plan = query.logical_plan().clone();
    let ours = RUNTIME.spawn(async move { lakewarden_engine::execute(&plan, memory).await });
    let theirs = RUNTIME.spawn(query.clone().collect());
    let (operators, ours) = RUNTIME.block_on(ours).unwrap().unwrap();
    assert!(operators.contains(operator), "{operators}");
    (lines(&ours), lines(&RUNTIME.block_on(theirs).unwrap().unwrap()))
}

#[track_caller]
fn assert_same(query: &DataFrame, (ours, theirs): (Vec<String>, Vec<String>)) {
    let differing = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
    assert_eq!((ours.len(), differing), (theirs.len(), None), "{}", query.logical_plan());
}

#[track_caller]
fn has_same_rows(query: &DataFrame, memory: u64, operator: &str) {
    let (ours, theirs) = both(query, memory, operator);
    assert_same(query, (sorted(ours), sorted(theirs)));
}

/// Each key alone in the first rounds, and then with others.
fn some_keys(random: &mut StdRng, round: usize) -> Vec<&'static str> {
    let (first, mut others) = (KEYS[round % KEYS.len()], KEYS.to_vec());
    others.retain(|key| *key != first);
    others.shuffle(random);
    others.truncate(if round < KEYS.len() { 0 } else { random.random_range(1..4) });
    [vec![first], others].concat()
}

#[test]
fn joins() {
    use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
    let random = &mut StdRng::seed_from_u64(1);
    let (a, b) = (|name| col(format!("{name}_a")), |name| col(format!("{name}_b")));
    let equal = |name| a(name).eq(b(name));
    let overlap = [a("dense").lt_eq(b("dense")), (a("dense") + lit(2_i64)).gt(b("dense"))];
    let conditions = [
        vec![equal("id")],
        vec![equal("dense")],
        vec![equal("drifting")],
        vec![equal("sparse")],
        vec![equal("text"), equal("flag")],
        vec![equal("money"), equal("bytes")],
        vec![equal("small"), equal("flag"), equal("date")],
        vec![equal("drifting"), equal("small")],
        vec![equal("sparse"), equal("flag")],
        vec![equal("float"), a("id").not_eq(b("id"))],
        vec![equal("id"), a("small").lt(b("small"))],
        vec![equal("flag"), (a("dense") + b("dense")).eq(lit(7_i64))],
        vec![equal("flag").or(equal("text"))],
        vec![equal("id").or(equal("dense").and(a("id").lt(b("id")))).or(b("money").eq(a("money")))],
        vec![a("date").lt(b("date")), equal("small").or(equal("float"))],
        overlap.to_vec(),
        vec![a("date").gt_eq(b("date")), a("money").lt(b("money")), b("float").gt(a("float"))],
        vec![a("sparse").lt(b("sparse")), (a("id") * b("id") % lit(50_i64)).eq(lit(1_i64))],
    ];
    for condition in conditions {
        for kind in [Inner, Left, Right, Full, LeftSemi, LeftAnti, RightSemi, RightAnti] {
            let domain = *[20, 400].choose(random).unwrap();
            let left = table(random, 90, domain, "_a");
            let joined = left.join_on(table(random, 1500, domain, "_b"), kind, condition.clone());
            let joined = joined.unwrap();
            let shown =
                joined.schema().columns().into_iter().filter(|it| it.name.starts_with("id"));
            has_same_rows(
                &joined.clone().select(shown.map(Expr::from)).unwrap(),
                STARVED,
                "lookup(",
            );
        }
    }
}

#[test]
fn joins_too_large_to_hold() {
    use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
    let random = &mut StdRng::seed_from_u64(8);
    let mut side = |suffix| {
        let padding = lit(ScalarValue::new_utf8view("x".repeat(4000)));
        table(random, 9000, 9000, suffix).with_column(&format!("padding{suffix}"), padding).unwrap()
    };
    let (left, right) = (side("_a"), side("_b"));
    let (a, b) = (|name| col(format!("{name}_a")), |name| col(format!("{name}_b")));
    let kinds = [Inner, Left, Right, Full, LeftSemi, LeftAnti, RightSemi, RightAnti];
    for (kind, key) in kinds.into_iter().zip(["dense", "sparse", "money"].into_iter().cycle()) {
        let on = [a(key).eq(b(key)), a("flag").eq(b("flag")), a("padding").gt_eq(b("padding"))];
        let joined = left.clone().join_on(right.clone(), kind, on).unwrap();
        let ids = joined.schema().columns().into_iter().filter(|it| it.name.starts_with("id"));
        has_same_rows(&joined.clone().select(ids.map(Expr::from)).unwrap(), STARVED, "in buckets");
    }
}

#[test]
fn joins_of_every_pair_of_nested_rows() {
    use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right, RightAnti, RightSemi};
    let random = &mut StdRng::seed_from_u64(7);
    let unindexed = (col("dense_a") + col("dense_b")).eq(lit(7_i64));
    let kinds = [Inner, Left, Right, Full, LeftSemi, LeftAnti, RightSemi, RightAnti];
    let joins = kinds.map(|kind| (kind, Some(unindexed.clone())));
    for (kind, condition) in joins.into_iter().chain([(Inner, None)]) {
        for held in [0, 9] {
            let left = table(random, 9, 20, "_a").filter(col("id_a").lt(lit(held as i64))).unwrap();
            let left = left.select_columns(&["dense_a", "pair_a"]).unwrap();
            let right = table(random, 1500, 20, "_b").select_columns(&["dense_b", "bytes_b"]);
            let joined = left.join_on(right.unwrap(), kind, condition.clone()).unwrap();
            has_same_rows(&joined, STARVED, "lookup(");
        }
    }
}

#[test]
fn filters() {
    let random = &mut StdRng::seed_from_u64(6);
    for _ in 0..20 {
        let mut parts = [
            col("dense").lt(lit(random.random_range(-5..40_i64))),
            col("drifting").gt_eq(col("dense") - lit(10_i64)),
            col("date").is_not_null(),
            col("text").like(lit(ScalarValue::new_utf8view("%long%"))),
            (col("id") % lit(5_i64)).eq(lit(1_i64)),
            col("flag").or(col("float").gt(lit(20.0))),
        ];
        parts.shuffle(random);
        let parts = parts.into_iter().take(random.random_range(1..6));
        let query = table(random, 2000, 50, "").filter(parts.reduce(Expr::and).unwrap()).unwrap();
        has_same_rows(&query, AMPLE, "-> filter(");
    }
}

fn totals(table: DataFrame, keys: &[&str], counted: &str) -> DataFrame {
    let some = count_distinct(col("dense")).filter(col("flag")).build().unwrap().alias("some");
    let calls =
        vec![sum(col("id")), max(col("date")), count(lit(1)), count_distinct(col(counted)), some];
    table.aggregate(keys.iter().map(|key| col(*key)).collect(), calls).unwrap()
}

#[test]
fn groups() {
    let random = &mut StdRng::seed_from_u64(2);
    for round in 0..2 * KEYS.len() {
        let (keys, domain) = (some_keys(random, round), [9, 3000][round % 2]);
        let query = totals(table(random, 4000, domain, ""), &keys, KEYS[(round + 3) % KEYS.len()]);
        has_same_rows(&query, STARVED, "-> group(");
    }
    has_same_rows(&totals(table(random, 4000, 500, ""), &[], "text"), AMPLE, "count(DISTINCT");
}

#[test]
fn groups_too_many_to_gather_twice_or_to_hold() {
    let rows = table(&mut StdRng::seed_from_u64(3), 290_000, 1 << 30, "");
    let calls = vec![sum(col("id")).alias("total"), count_distinct(col("small")).alias("kinds")];
    let groups = rows.aggregate(vec![col("sparse"), col("flag"), col("float")], calls).unwrap();
    let mixed = col("total") % lit(97_i64) * col("kinds") + col("sparse") % lit(89_i64);
    let query = groups.aggregate(vec![col("flag")], vec![sum(mixed), count(lit(1))]).unwrap();
    for memory in [AMPLE, STARVED] {
        has_same_rows(&query, memory, "on disk: AggregateExec");
    }
}

#[test]
fn sorts() {
    let random = &mut StdRng::seed_from_u64(4);
    for round in 0..3 * KEYS.len() {
        let (rows, memory) = if round == 8 { (60_000, STARVED) } else { (1500, AMPLE) };
        let keys = some_keys(random, round).into_iter().chain(["id"]);
        let keys = keys.map(|key| col(key).sort(random.random(), random.random())).collect();
        let query = table(random, rows, [9, 3000][round % 2], "").sort(keys).unwrap();
        let query = query.select_columns(&["id", "text"]).unwrap();
        assert_same(&query, both(&query, memory, "on disk: SortExec"));
    }
}

#[test]
fn windows() {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    let rows = |count: Option<u64>| ScalarValue::UInt64(count);
    let frames = [
        (WindowFrameUnits::Rows, Preceding(rows(None)), CurrentRow),
        (WindowFrameUnits::Range, Preceding(rows(None)), CurrentRow),
        (WindowFrameUnits::Rows, Preceding(rows(None)), Following(rows(None))),
        (WindowFrameUnits::Rows, CurrentRow, Following(rows(None))),
        (WindowFrameUnits::Rows, Preceding(rows(Some(3))), Following(rows(Some(2)))),
        (WindowFrameUnits::Rows, Preceding(rows(Some(4))), Preceding(rows(Some(2)))),
        (WindowFrameUnits::Rows, Following(rows(Some(1))), Following(rows(Some(1)))),
    ];
    let aggregate = |function, name| Expr::from(WindowFunction::new(function, vec![col(name)]));
    let (respect, ignore) = (NullTreatment::RespectNulls, NullTreatment::IgnoreNulls);
    let random = &mut StdRng::seed_from_u64(5);
    for ((units, start, end), key) in frames.iter().flat_map(|it| [(it, "flag"), (it, "date")]) {
        let mut calls = vec![
            (aggregate(sum_udaf(), "dense"), respect),
            (aggregate(count_udaf(), "text"), respect),
            (aggregate(min_udaf(), "date"), respect),
            (aggregate(max_udaf(), "money"), respect),
        ];
        let mut order = vec![col("small").sort(random.random(), random.random())];
        if *units == WindowFrameUnits::Rows {
            order.push(col("id").sort(true, true));
            let picks = [first_value(col("text")), last_value(col("dense"))];
            calls.extend(picks.into_iter().flat_map(|it| [(it.clone(), respect), (it, ignore)]));
            let shifts = [
                lag(col("text"), Some(2), None),
                lag(col("pair"), Some(0), None),
                lead(col("dense"), Some(3), Some(7_i64.into())),
            ];
            calls.extend(shifts.map(|it| (it, respect)));
            calls.push((lag(col("dense"), Some(1), None), ignore));
        }
        let frame = WindowFrame::new_bounds(*units, start.clone(), end.clone());
        let calls = calls.into_iter().enumerate().map(|(number, (call, nulls))| {
            let call = call.partition_by(vec![col(key)]).order_by(order.clone());
            call.window_frame(frame.clone())
                .null_treatment(nulls)
                .build()
                .unwrap()
                .alias(format!("c{number}"))
        });
        let query = table(random, 3000, 400, "").select(calls.chain([col("id")])).unwrap();
        has_same_rows(&query, STARVED, "WindowExec");
    }
}
