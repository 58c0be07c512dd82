//! What the resolver promises beyond Spark's answers, which the engine's tests compare.

mod correlation;
mod errors;
#[cfg(test)]
mod frames;
mod plans;

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionConfig;
use lakewarden_functions::Settings;
use lakewarden_resolver::{BoxError, Catalog, Resolved, Result, Source, TimeTravel, resolve};
use lakewarden_sql::{TableName, parse_statement};

/// The rows of both `t` and `u`, which have the columns `a` and `b`.
const ROWS: [[Option<i32>; 2]; 7] = [
    [Some(1), Some(1)],
    [Some(1), Some(2)],
    [Some(1), Some(2)],
    [Some(2), None],
    [Some(3), Some(1)],
    [None, Some(3)],
    [None, None],
];

#[derive(Default)]
struct Tables {
    travels: RefCell<Vec<TimeTravel>>,
}

impl Catalog for Tables {
    fn relation(
        &self,
        name: &TableName,
        as_of: Option<TimeTravel>,
    ) -> std::result::Result<Source, BoxError> {
        self.travels.borrow_mut().extend(as_of);
        let name = name.to_string();
        if name == "random" {
            return Ok(Source::View(resolved("SELECT rand() AS r")?));
        }
        if !["t", "u"].contains(&name.as_str()) {
            return Err(format!("no table {name}").into());
        }
        // A partition for each row, so that nothing can rely on their order.
        let mut partitions = Vec::new();
        for row in ROWS {
            let [a, b] = row.map(|value| Arc::new(Int32Array::from(vec![value])) as ArrayRef);
            partitions.push(vec![RecordBatch::try_from_iter_with_nullable([
                ("a", a, true),
                ("b", b, true),
            ])?]);
        }
        let provider = Arc::new(MemTable::try_new(partitions[0][0].schema(), partitions)?);
        Ok(Source::Table { name, provider, metadata: Vec::new() })
    }
}

fn resolved_in(tables: &Tables, text: &str) -> Result<Resolved> {
    let statement = parse_statement(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    resolve(statement.query().expect("a query"), tables, &Settings::default())
}

fn resolved(text: &str) -> Result<Resolved> {
    resolved_in(&Tables::default(), text)
}

/// The query's rows as sorted text, from DataFusion without its analyzer.
async fn rows(text: &str) -> Vec<String> {
    let run = async {
        let config = SessionConfig::new().with_target_partitions(2);
        let state =
            SessionStateBuilder::new().with_config(config).with_analyzer_rules(Vec::new()).build();
        let plan = state.create_physical_plan(&resolved(text)?.plan).await?;
        let mut rows = Vec::new();
        for batch in collect(plan, state.task_ctx()).await? {
            for row in 0..batch.num_rows() {
                let values =
                    batch.columns().iter().map(|column| array_value_to_string(column, row));
                rows.push(values.collect::<std::result::Result<Vec<_>, _>>()?.join("|"));
            }
        }
        rows.sort();
        Ok::<_, BoxError>(rows)
    };
    run.await.unwrap_or_else(|error| panic!("{text}: {error}"))
}
