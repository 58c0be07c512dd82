//! Spark's recorded answers come from one partition. Splitting the rows must not change them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Decimal128Array, Float64Array, Int32Array, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::MemTable;
use datafusion::prelude::{Expr, SessionConfig, SessionContext, col};
use lakewarden_functions::{Modifiers, Settings, Type, Typed, aggregate, to_text};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::column;

const ROWS: usize = 600;

fn rows() -> RecordBatch {
    let mut chance = StdRng::seed_from_u64(4);
    let mut numbers = |most: i32| -> Vec<_> {
        (0..ROWS).map(|_| chance.random_bool(0.9).then(|| chance.random_range(0..most))).collect()
    };
    let wide =
        Decimal128Array::from_iter(numbers(999).iter().map(|n| n.map(|n| i128::from(n) << 90)));
    let columns: [(&str, ArrayRef); 5] = [
        ("g", Arc::new(Int32Array::from(numbers(5)))),
        ("id", Arc::new(Int32Array::from_iter_values(0..ROWS as i32))),
        ("n", Arc::new(Int32Array::from(numbers(40)))),
        (
            "d",
            Arc::new(Float64Array::from_iter(
                numbers(999).iter().map(|n| n.map(|n| f64::from(n * n) / 8.0)),
            )),
        ),
        ("w", Arc::new(wide.with_precision_and_scale(38, 2).unwrap())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn aggregates() -> Vec<Typed> {
    let (id, n) = (column("id", Type::Int), column("n", Type::Int));
    let (d, w) = (column("d", Type::Double), column("w", Type::Decimal(38, 2)));
    let families = [
        ("sum avg max min stddev skewness kurtosis median", vec![d.clone()]),
        ("sum avg", vec![w]),
        ("collect_set mode bit_or try_sum", vec![n.clone()]),
        ("corr covar_samp regr_intercept", vec![d, n]),
        ("max_by min_by", vec![id.clone(), id]),
    ];
    let mut all = Vec::new();
    for (names, args) in families {
        for (name, distinct) in names.split(' ').flat_map(|name| [(name, false), (name, true)]) {
            let modifiers = Modifiers { distinct, ..Modifiers::default() };
            all.push(aggregate(name, args.clone(), modifiers, &Settings::default()).unwrap());
        }
    }
    let call = |name, args| lakewarden_functions::call(name, args, &Settings::default()).unwrap();
    let position = Some(call("bigint", vec![call("negative", vec![column("id", Type::Int)])]));
    let text = call("string", vec![column("w", Type::Decimal(38, 2))]);
    for value in [call("array", vec![text.clone()]), text] {
        let modifiers = Modifiers { position: position.clone(), ..Modifiers::default() };
        all.push(aggregate("collect_list", vec![value], modifiers, &Settings::default()).unwrap());
    }
    all
}

async fn run(
    values: &[Typed],
    keys: Vec<Expr>,
    partitions: usize,
    skips_partial: bool,
) -> Vec<Vec<Option<String>>> {
    let mut config = SessionConfig::new().with_target_partitions(partitions);
    if skips_partial {
        let execution = &mut config.options_mut().execution;
        execution.skip_partial_aggregation_probe_rows_threshold = 1;
        execution.skip_partial_aggregation_probe_ratio_threshold = 0.0;
    }
    let (all, share) = (rows(), ROWS / partitions / 2);
    let halves =
        |part: usize| [0, 1].map(|half| all.slice((part * 2 + half) * share, share)).into();
    let table = MemTable::try_new(all.schema(), (0..partitions).map(halves).collect()).unwrap();
    let mut nodes = Vec::new();
    let mut lift = |node| {
        let Expr::AggregateFunction(_) = node else { return Ok(Transformed::no(node)) };
        let name = format!("a{}", nodes.len());
        nodes.push(node.alias(&name));
        Ok(Transformed::yes(col(name)))
    };
    let lifted =
        values.iter().map(|value| value.expr.clone().transform_down(&mut lift).unwrap().data);
    let outputs: Vec<_> =
        lifted.enumerate().map(|(index, expr)| expr.alias(format!("o{index}"))).collect();
    let mut frame = SessionContext::new_with_config(config).read_table(Arc::new(table)).unwrap();
    frame = frame.aggregate(keys.clone(), nodes).unwrap();
    if !keys.is_empty() {
        frame = frame.sort_by(keys).unwrap();
    }
    let batches = frame.select(outputs).unwrap().collect().await.unwrap();
    let texts = |(index, value): (usize, &Typed)| {
        batches
            .iter()
            .flat_map(|batch| {
                to_text(batch.column(index), &value.ty, &Settings::default()).unwrap()
            })
            .collect()
    };
    values.iter().enumerate().map(texts).collect()
}

#[tokio::test]
async fn aggregates_merge_across_partitions() {
    let values = aggregates();
    for (keys, skips_partial) in [(vec![], false), (vec![col("g")], false), (vec![col("g")], true)]
    {
        let (whole, split) = (
            run(&values, keys.clone(), 1, false).await,
            run(&values, keys, 3, skips_partial).await,
        );
        for (value, (whole, split)) in values.iter().zip(whole.iter().zip(&split)) {
            assert!(!whole.is_empty() && whole.len() == split.len());
            for (a, b) in whole.iter().zip(split) {
                let (a, b) = (a.as_ref().expect(&value.name), b.as_ref().unwrap());
                let gap = || (a.parse::<f64>().unwrap() / b.parse::<f64>().unwrap() - 1.0).abs();
                assert!(
                    a == b || (value.ty == Type::Double && gap() < 1e-9),
                    "{}: {a} and {b}",
                    value.name
                );
            }
        }
    }
}
