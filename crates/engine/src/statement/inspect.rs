//! `SHOW` and `DESCRIBE`, with Spark's columns.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::error::DataFusionError;
use lakewarden_functions::Type;
use lakewarden_resolver::{Column, Resolved};
use lakewarden_sql::{Expr, Inspect, Listing, Plan, Select, TableName, parse_schema};
use lakewarden_tables::{DECLARED_TYPE, DeltaTable, annotated_field};
use regex::RegexBuilder;
use serde_json::{Value, json};

use super::{Runner, rows_of, text_row};
use crate::{Error, Result, Rows};

const CATALOG: &str = "spark_catalog";
const DESCRIPTION: &str = "col_name STRING, data_type STRING, comment STRING";
const HISTORY: &str = "version BIGINT, timestamp TIMESTAMP, userId STRING, userName STRING,
    operation STRING, operationParameters MAP<STRING, STRING>,
    job STRUCT<jobId: STRING, jobName: STRING, jobRunId: STRING, runId: STRING,
        jobOwnerId: STRING, triggerType: STRING>,
    notebook STRUCT<notebookId: STRING>, clusterId STRING, readVersion BIGINT,
    isolationLevel STRING, isBlindAppend BOOLEAN, operationMetrics MAP<STRING, STRING>,
    userMetadata STRING, engineInfo STRING";
const DETAIL: &str = "format STRING, id STRING, name STRING, description STRING, location STRING,
    createdAt TIMESTAMP, lastModified TIMESTAMP, partitionColumns ARRAY<STRING>,
    clusteringColumns ARRAY<STRING>, numFiles BIGINT, sizeInBytes BIGINT,
    properties MAP<STRING, STRING>, minReaderVersion INT, minWriterVersion INT,
    tableFeatures ARRAY<STRING>";

impl Runner<'_> {
    pub(super) async fn inspect(&self, inspect: Inspect) -> Result<Rows> {
        let (catalog, defaults, settings) =
            (self.catalog().clone(), self.defaults(), self.settings()?);
        let rows = match inspect {
            Inspect::Tables(listing) => self.list(&listing, true).await?,
            Inspect::Views(listing) => self.list(&listing, false).await?,
            Inspect::Schemas(Listing { namespace, pattern }) => {
                let mut names =
                    self.blocking(move || Ok(catalog.schemas_in(&defaults, &namespace)?)).await?;
                names.retain(|name| is_like(name, pattern.as_deref()));
                table_of("namespace STRING", names.iter().map(|name| json!([name])))?
            }
            Inspect::Columns(name) => {
                let columns = self.describe(Plan::Table { name, as_of: None }).await?;
                table_of("col_name STRING", columns.iter().map(|column| json!([column[0]])))?
            }
            Inspect::DescribeColumn { table, column } => {
                let query = self.columns_of(table, vec![column]).await?;
                let column = &query.columns[0];
                let data_type =
                    said_of(column, DECLARED_TYPE).unwrap_or_else(|| column.data_type.to_string());
                let comment = said_of(column, "comment").unwrap_or_else(|| "NULL".to_owned());
                facts(&[
                    ("col_name", &column.name),
                    ("data_type", &data_type),
                    ("comment", &comment),
                ])?
            }
            Inspect::DescribeSchema(name) => {
                let (name, location) =
                    self.blocking(move || Ok(catalog.describe_schema(&defaults, &name)?)).await?;
                facts(&[
                    ("Catalog Name", CATALOG),
                    ("Namespace Name", &name),
                    ("Comment", ""),
                    ("Location", &location),
                    ("Owner", ""),
                ])?
            }
            Inspect::CurrentSchema => {
                let (name, _) =
                    self.blocking(move || Ok(catalog.describe_schema(&defaults, &[])?)).await?;
                text_row(&[("catalog", CATALOG), ("namespace", &name)])?
            }
            Inspect::Catalogs => text_row(&[("catalog", CATALOG)])?,
            // The planner takes its statistics from the log, so only the names are checked.
            Inspect::Analyze { table, columns } => {
                self.columns_of(table, columns).await.map(|_| Rows::default())?
            }
            Inspect::DescribeQuery(query) => table_of(DESCRIPTION, self.describe(query).await?)?,
            Inspect::Describe { table: name, extended } => {
                let mut rows =
                    self.describe(Plan::Table { name: name.clone(), as_of: None }).await?;
                if self.ensure_not_a_view(&name).is_ok() {
                    let table = self.open(&name, &settings).await?;
                    rows.extend(partition_section(&table, &rows));
                    rows.extend(
                        extended.then(|| detailed_section(&table, &name)).into_iter().flatten(),
                    );
                }
                table_of(DESCRIPTION, rows)?
            }
            Inspect::Properties { table, key } => {
                let table = self.inspected(&table).await?;
                let mut properties = table.properties();
                if let Some(key) = key {
                    let absent = || format!("Table {} does not have property: {key}", table.name());
                    let value = properties.remove(&key).unwrap_or_else(absent);
                    properties = [(key, value)].into();
                }
                table_of("key STRING, value STRING", properties.iter().map(|pair| json!(pair)))?
            }
            Inspect::Partitions(name) => {
                let unpartitioned = || Error::Invalid(format!("{name} is not partitioned"));
                rows_of(&self.inspected(&name).await?.partitions()?.ok_or_else(unpartitioned)?)?
            }
            Inspect::History { table, limit } => {
                let table = self.inspected(&table).await?;
                let limit = if self.rehearsing() { 0 } else { limit.unwrap_or(usize::MAX) };
                let commits = self.blocking(move || Ok(catalog.history(&table, limit)?)).await?;
                table_of(HISTORY, commits.into_iter().map(Value::from))?
            }
            Inspect::Detail(name) => {
                let table = self.inspected(&name).await?;
                let mut detail = self.blocking(move || Ok(catalog.detail(&table)?)).await?;
                detail["name"] = json!(name.delta_path().is_none().then(|| name.to_string()));
                table_of(DETAIL, [detail])?
            }
        };
        Ok(Rows { settings, ..rows })
    }

    async fn inspected(&self, name: &TableName) -> Result<Arc<DeltaTable>> {
        self.ensure_not_a_view(name)?;
        self.open(name, &self.settings()?).await
    }

    /// The temporary views come last, and there are no others.
    async fn list(
        &self,
        Listing { namespace, pattern }: &Listing,
        with_tables: bool,
    ) -> Result<Rows> {
        let is_global =
            matches!(&namespace[..], [only] if only.eq_ignore_ascii_case("global_temp"));
        let mut rows = Vec::new();
        if !is_global {
            let (catalog, defaults, namespace) =
                (self.catalog().clone(), self.defaults(), namespace.clone());
            let (home, tables) =
                self.blocking(move || Ok(catalog.tables_in(&defaults, &namespace)?)).await?;
            rows.extend(
                tables.into_iter().filter(|_| with_tables).map(|name| (home.clone(), name, false)),
            );
        }
        let views = self.state.views.lock().names().into_iter();
        let views = views.filter(|view| is_global || !view.is_global()).map(|view| {
            let home = if view.is_global() { "global_temp" } else { "" };
            (home.to_owned(), view.written().to_lowercase(), true)
        });
        let mut views: Vec<_> = views.collect();
        views.sort();
        rows.extend(views);
        rows.retain(|(_, name, _)| is_like(name, pattern.as_deref()));
        let kind = if with_tables { "table" } else { "view" };
        let columns = format!("namespace STRING, {kind}Name STRING, isTemporary BOOLEAN");
        table_of(&columns, rows.iter().map(|row| json!(row)))
    }

    async fn columns_of(&self, name: TableName, columns: Vec<String>) -> Result<Resolved> {
        let items = columns.into_iter().map(|column| Expr::Column(vec![column])).collect();
        let query = Plan::Select(Box::new(Select::new(Plan::Table { name, as_of: None }, items)));
        Ok(self.bind(&self.settings()?, move |binder| binder.outline(&query)).await?.resolved)
    }

    async fn describe(&self, query: Plan) -> Result<Vec<Value>> {
        let query =
            self.bind(&self.settings()?, move |binder| binder.outline(&query)).await?.resolved;
        let row = |it: &Column| json!([it.name, it.data_type.to_string(), said_of(it, "comment")]);
        Ok(query.columns.iter().map(row).collect())
    }
}

/// A text in a column's metadata.
fn said_of(column: &Column, key: &str) -> Option<String> {
    let metadata: Value = serde_json::from_str(column.metadata.as_ref()?).ok()?;
    metadata[key].as_str().map(str::to_owned)
}

fn facts(pairs: &[(&str, &str)]) -> Result<Rows> {
    table_of("info_name STRING, info_value STRING", pairs.iter().map(|pair| json!(pair)))
}

fn partition_section(table: &DeltaTable, columns: &[Value]) -> Vec<Value> {
    let partitions = table.partition_columns();
    let headings =
        [json!(["# Partition Information", "", ""]), json!(["# col_name", "data_type", "comment"])];
    let rows = partitions.iter().filter_map(|position| columns.get(*position).cloned());
    headings.into_iter().filter(|_| !partitions.is_empty()).chain(rows).collect()
}

fn detailed_section(table: &DeltaTable, name: &TableName) -> Vec<Value> {
    let properties: Vec<_> =
        table.properties().iter().map(|(key, it)| format!("{key}={it}")).collect();
    let is_managed = name.delta_path().is_none();
    let rows = [
        ("", Some(String::new())),
        ("# Detailed Table Information", Some(String::new())),
        ("Name", Some(name.to_string())),
        ("Type", Some("MANAGED".to_owned())),
        ("Comment", table.comment().map(str::to_owned)),
        ("Location", Some(table.location())),
        ("Provider", Some("delta".to_owned())),
        ("Is_managed_location", is_managed.then(|| "true".to_owned())),
        ("Table Properties", Some(format!("[{}]", properties.join(",")))),
    ];
    rows.into_iter().filter_map(|(key, value)| Some(json!([key, value?, ""]))).collect()
}

/// In Spark's patterns, `*` is any text and `|` separates alternatives. The rest is a regular
/// expression, and a faulty one matches nothing.
fn is_like(name: &str, pattern: Option<&str>) -> bool {
    pattern.is_none_or(|pattern| {
        pattern.trim().split('|').any(|alternative| {
            let whole = format!("^(?:{})$", alternative.replace('*', ".*"));
            RegexBuilder::new(&whole)
                .case_insensitive(true)
                .build()
                .is_ok_and(|it| it.is_match(name))
        })
    })
}

/// Each row is an array of values, or an object of them by column. Times are in milliseconds.
fn table_of(columns: &str, rows: impl IntoIterator<Item = Value>) -> Result<Rows> {
    let columns: Vec<_> =
        parse_schema(columns)?.into_iter().map(|it| (it.name, Type::from(&it.data_type))).collect();
    let row_type = Type::Struct(columns.clone());
    let rows: Vec<_> = rows.into_iter().map(|row| conformed(row, &row_type)).collect();
    let fields = columns.iter().map(|(name, it)| annotated_field(name, it, None));
    let schema = Arc::new(datafusion::arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()));
    let decode = || {
        let reader = ReaderBuilder::new(schema.clone()).with_batch_size(rows.len().max(1));
        let mut decoder = reader.build_decoder()?;
        decoder.serialize(&rows)?;
        decoder.flush()
    };
    let batch = decode().map_err(DataFusionError::from)?;
    rows_of(&batch.unwrap_or_else(|| RecordBatch::new_empty(schema.clone())))
}

/// A writer may put anything in its commit's information, so what does not fit becomes null.
fn conformed(value: Value, to: &Type) -> Value {
    match (value, to) {
        (Value::Null, _) => Value::Null,
        (Value::Array(values), Type::Struct(fields)) => {
            let members = fields.iter().zip(values);
            members.map(|((name, to), value)| (name.clone(), conformed(value, to))).collect()
        }
        (Value::Object(mut members), Type::Struct(fields)) => {
            let member = |(name, to): &(String, Type)| {
                Some((name.clone(), conformed(members.remove(name)?, to)))
            };
            fields.iter().filter_map(member).collect()
        }
        (Value::Object(entries), Type::Map(_, to)) => {
            entries.into_iter().map(|(key, value)| (key, conformed(value, to))).collect()
        }
        (value @ Value::Array(_), Type::Array(_))
        | (value @ Value::String(_), Type::String)
        | (value @ Value::Bool(_), Type::Boolean) => value,
        (value, Type::String) => value.to_string().into(),
        (value, Type::Timestamp) => {
            value.as_i64().and_then(|millis| millis.checked_mul(1000)).into()
        }
        (value, Type::Int | Type::Long) => value.as_i64().into(),
        _ => Value::Null,
    }
}
