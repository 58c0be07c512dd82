//! One HTML file: the sources in `page/`, with the data between them.

use lakewarden_maintain::{Catalog, Column, SIZE_BUCKETS};
use serde::Serialize;
use serde_json::Value;

use super::trends::Trends;
use super::{Change, Sources};
use crate::redact;
use crate::redaction::redacted;

macro_rules! sources {
    ($($file:literal),*) => { concat!($(include_str!(concat!("../../page/", $file))),*) };
}

const FRAME: &str = sources!("index.html");
const STYLE: &str = sources!("style.css");
const SCRIPT: &str = sources!(
    "dom.js",
    "model.js",
    "list.js",
    "charts.js",
    "overview.js",
    "tables.js",
    "findings.js",
    "shortcuts.js",
    "graph.js",
    "runs.js",
    "main.js"
);

pub(super) const MARK: &str = r#"<meta name="generator" content="Lakewarden">"#;

#[derive(Serialize)]
struct Data<'a> {
    version: &'static str,
    generated: i64,
    subject: &'a str,
    size_buckets: &'static [u64],
    changes: Value,
    findings: Value,
    history: History<'a>,
    catalog: Value,
    /// For each table. Without their keys they take half the room.
    columns: Vec<Vec<ColumnFields<'a>>>,
}

#[derive(Serialize)]
struct History<'a> {
    runs: Value,
    trends: &'a Trends,
    problem: Value,
}

type ColumnFields<'a> = (&'a str, &'a str, bool, Option<&'a str>, usize);

fn fields(it: &Column) -> ColumnFields<'_> {
    (&it.name, &it.data_type, it.nullable, it.comment.as_deref(), it.depth)
}

/// The catalog and its `outline` are already redacted.
pub(super) fn html(
    catalog: &Catalog,
    outline: Value,
    changes: Option<&[Change]>,
    Sources { audit, subject, past, .. }: &Sources<'_>,
) -> serde_json::Result<String> {
    let (runs, problem) = (redacted(&past.runs)?, redacted(&past.problem)?);
    let data = serde_json::to_string(&Data {
        version: env!("CARGO_PKG_VERSION"),
        generated: chrono::Utc::now().timestamp_millis(),
        subject: &redact(subject),
        size_buckets: &SIZE_BUCKETS,
        changes: redacted(&changes)?,
        findings: redacted(&audit.findings)?,
        history: History { runs, trends: &past.trends, problem },
        catalog: outline,
        columns: catalog.tables.iter().map(|it| it.columns.iter().map(fields).collect()).collect(),
    })?;
    // Nothing but `<` can end a script element early.
    let data = if data.contains('<') { data.replace('<', "\\u003c") } else { data };
    let frame = FRAME.replacen("/*STYLE*/", STYLE, 1).replacen("/*SCRIPT*/", SCRIPT, 1);
    let (head, tail) = frame.split_once("/*DATA*/").unwrap_or_default();
    Ok([head, &data, tail].concat())
}
