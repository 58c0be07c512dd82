//! Tables, files and the rows that a client sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use lakewarden_engine::{Error, Result};
use lakewarden_protocol::{self as proto, read::ReadType};
use lakewarden_sql::{
    AsOf, DataType, Expr, Field, Files, LocalRows, Plan, TableName, Transform, column_metadata,
};

use super::{Lowering, malformed, required, schema, table_name, unsupported};

/// As in Fabric.
const DEFAULT_FORMAT: &str = "delta";

/// By key, in lower case.
type Options = BTreeMap<String, String>;

impl Lowering<'_> {
    pub(super) fn read(&self, read: &proto::Read, plan_id: Option<i64>) -> Result<Plan> {
        if read.is_streaming {
            return unsupported("spark.readStream");
        }
        match required(read.read_type.as_ref(), "something to read")? {
            ReadType::NamedTable(table) => {
                let name = table_name(&table.unparsed_identifier)?;
                self.host.table(plan_id, delta_table(name, &options(&table.options))?)
            }
            ReadType::DataSource(source) => files(source),
        }
    }
}

fn options<'m>(given: impl IntoIterator<Item = (&'m String, &'m String)>) -> Options {
    given.into_iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect()
}

fn files(source: &proto::read::DataSource) -> Result<Plan> {
    let format = source.format.as_deref().filter(|format| !format.is_empty());
    let format = format.unwrap_or(DEFAULT_FORMAT).to_lowercase();
    let mut options = options(&source.options);
    let mut paths = source.paths.clone();
    if let Some(path) = options.remove("path") {
        if !paths.is_empty() {
            return Err(Error::Invalid(
                "give a path to load() or as an option, not both".to_owned(),
            ));
        }
        paths.push(path);
    }
    let written = source.schema.as_deref().filter(|text| !text.is_empty());
    let schema = written.map(columns).transpose()?;
    if format != "delta" {
        let options = options.into_iter().collect();
        let files = Plan::Files(Box::new(Files { format, paths, options, schema }));
        return Ok(annotated(files, written));
    }
    if schema.is_some() {
        return unsupported("reading a Delta table with a schema other than its own");
    }
    match <[String; 1]>::try_from(paths) {
        Ok([path]) => delta_table(TableName(vec![format, path]), &options),
        Err(paths) => {
            Err(Error::Invalid(format!("a Delta table has one path, not {}", paths.len())))
        }
    }
}

/// Delta ignores the options that it does not know.
fn delta_table(name: TableName, options: &Options) -> Result<Plan> {
    let is_on =
        |key: &str| options.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_on("readchangefeed") || is_on("readchangedata") {
        return change_feed(&name, options);
    }
    let as_of = match (options.get("versionasof"), options.get("timestampasof")) {
        (Some(_), Some(_)) => {
            return Err(Error::Invalid("give versionAsOf or timestampAsOf, not both".to_owned()));
        }
        (Some(version), None) => Some(AsOf::Version(version.parse().map_err(|_| {
            Error::Invalid(format!("versionAsOf must be a whole number from 0, not '{version}'"))
        })?)),
        (None, time) => time.map(|time| AsOf::Timestamp(Box::new(Expr::string(time)))),
    };
    Ok(Plan::Table { name, as_of })
}

fn change_feed(name: &TableName, options: &Options) -> Result<Plan> {
    let bound = |side: &str| {
        let given = |kind: &str| options.get(&format!("{side}{kind}"));
        match (given("version"), given("timestamp")) {
            (Some(version), None) if let Ok(version) = version.parse() => {
                Ok(Some(Expr::Literal(lakewarden_sql::Literal::Long(version))))
            }
            (None, time) => Ok(time.map(|time| Expr::string(time.as_str()))),
            _ => Err(Error::Invalid(format!("give a number as {side}Version, or {side}Timestamp"))),
        }
    };
    let unbounded = "[DELTA_NO_START_FOR_CDC_READ] give startingVersion or startingTimestamp";
    let first = bound("starting")?.ok_or_else(|| Error::Invalid(unbounded.into()))?;
    let args = [Expr::string(name.to_string().as_str()), first].into_iter().chain(bound("ending")?);
    let name = "table_changes".into();
    Ok(Plan::TableFunction(lakewarden_sql::Call {
        name,
        args: args.collect(),
        ..Default::default()
    }))
}

/// A type that is not a struct is that of one column.
fn columns(text: &str) -> Result<Vec<Field>> {
    Ok(match schema(text)? {
        DataType::Struct(fields) => fields,
        data_type => {
            vec![Field { name: "value".to_owned(), data_type, nullable: true, comment: None }]
        }
    })
}

/// Arrow IPC streams, with the names and types that their columns are to have.
pub fn local_rows(streams: &[Bytes], written: Option<&str>) -> Result<Plan> {
    let schema = written.map(columns).transpose()?;
    if streams.is_empty() && schema.is_none() {
        return Err(malformed("rows or a schema"));
    }
    let streams = streams.iter().map(|stream| stream.to_vec()).collect();
    Ok(annotated(Plan::Rows(Arc::new(LocalRows { streams, schema })), written))
}

/// The source, with the metadata that its schema gives its columns.
fn annotated(source: Plan, schema: Option<&str>) -> Plan {
    match schema.map(column_metadata).filter(|columns| !columns.is_empty()) {
        Some(columns) => source.then(Transform::Annotate(columns)),
        None => source,
    }
}

/// A plan that gives this batch.
pub fn rows(batch: &RecordBatch) -> Result<Plan> {
    let encode = || -> Result<Vec<u8>, ArrowError> {
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(batch)?;
        writer.into_inner()
    };
    let stream = encode().map_err(lakewarden_functions::Error::from)?;
    Ok(Plan::Rows(Arc::new(LocalRows { streams: vec![stream], schema: None })))
}
