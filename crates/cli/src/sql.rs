//! `lakewarden sql`: one script, and its last result.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use arrow::array::{Array, RecordBatch};
use clap::Args;
use lakewarden_engine::{Column, Rows};
use lakewarden_flow::{CellError, Lakehouse, read_text, text_from};
use lakewarden_functions::{Settings, Type, to_json, to_text};
use lakewarden_maintain::counted;
use lakewarden_report::{Grid, json_objects, plain};

use crate::options::File;
use crate::outcome::{Outcome, View};
use crate::output::WrongCall;
use crate::run::{Embedded, SessionOptions, interruptible};

const PAGE_ROWS: usize = 1024;

#[derive(Debug, Args)]
pub struct Arguments {
    /// Spark SQL statements, separated by semicolons
    // A script may start with a comment, which looks like a flag.
    #[arg(allow_hyphen_values = true, required_unless_present = "file")]
    query: Option<String>,
    /// Read the script from this file, or from standard input for -
    #[arg(long, short, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,
    #[command(flatten)]
    session: SessionOptions,
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let text = match &arguments.file {
        Some(path) if path == Path::new("-") => text_from(std::io::stdin())
            .map_err(|cause| format!("cannot read standard input: {cause}")),
        Some(path) => read_text(path),
        None => Ok(arguments.query.unwrap_or_default()),
    };
    let text = text.map_err(WrongCall)?;
    ensure!(
        arguments.file.is_some() || !is_file_name(&text),
        WrongCall(format!("to run the script in {text}, give --file {text}"))
    );
    let is_empty = lakewarden_sql::split_script(&text).is_ok_and(|found| found.is_empty());
    ensure!(!is_empty, WrongCall("there is no SQL statement to run".into()));

    let options = arguments.session.above(&file.front_end)?;
    let parameters = options.arguments()?;
    let lakehouse = options.lakehouse.clone().map(Lakehouse::named);
    let lakehouse = lakehouse.or(options.callers_lakehouse.clone());
    let (estate, workspace) = (options.estate(&file)?, options.workspace(None)?);
    let session = Embedded::start(&options, &file, estate, workspace, lakehouse)?;
    let rows =
        interruptible(&file.front_end, async |stop| session.query(&text, &parameters, stop).await)?;
    let rows = rows.map_err(|CellError { line, message }| match line {
        Some(line) => anyhow!("line {line}: {message}"),
        None => anyhow!(message),
    })?;
    Ok(Outcome::of(rows))
}

fn is_file_name(query: &str) -> bool {
    query.ends_with(".sql") && Path::new(query).is_file()
}

impl View for Rows {
    fn write(&self, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()> {
        if as_json { print_json(self, out) } else { print_table(self, out) }
    }

    fn arrow(&self) -> anyhow::Result<Vec<RecordBatch>> {
        Ok(self.to_arrow()?)
    }
}

fn print_table(rows: &Rows, out: &mut dyn Write) -> anyhow::Result<()> {
    use Type::{Byte, Decimal, Double, Float, Int, Long, Short};

    let mut print = |text: String| Ok(out.write_all(text.as_bytes())?);
    if rows.columns.is_empty() {
        return Ok(());
    }
    if let Some(plan) = explanation(rows)? {
        return print(plan.lines().map(|line| plain(line) + "\n").collect());
    }
    let mut grid = Grid::new(rows.columns.iter().map(|Column { name, data_type, .. }| {
        let is_number =
            matches!(data_type, Byte | Short | Int | Long | Float | Double | Decimal(..));
        (name.as_str(), is_number)
    }));
    for page in pages(rows, to_text) {
        grid.measure(&page?);
    }
    print(grid.heading())?;
    for page in pages(rows, to_text) {
        print(grid.lines(&page?))?;
    }
    let count = rows.batches.iter().map(RecordBatch::num_rows).sum();
    print(format!("({})\n", counted(count, "row")))
}

/// The text of `EXPLAIN`, whose lines a table would run together.
fn explanation(rows: &Rows) -> anyhow::Result<Option<String>> {
    let ([column], [batch]) = (&rows.columns[..], &rows.batches[..]) else { return Ok(None) };
    if column.name != "plan" || batch.num_rows() != 1 {
        return Ok(None);
    }
    let text = to_text(batch.column(0), &column.data_type, &rows.settings)?.pop().flatten();
    Ok(text.filter(|text| text.contains('\n')))
}

fn print_json(rows: &Rows, out: &mut dyn Write) -> anyhow::Result<()> {
    let names: Vec<_> = rows.columns.iter().map(|column| column.name.as_str()).collect();
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
        tracing::warn!("two columns are named `{name}`, and most readers of JSON keep only one");
    }
    let (mut before, mut end) = ("[", "[]\n");
    for page in pages(rows, to_json) {
        let objects = json_objects(&names, &page?)?;
        out.write_all(before.as_bytes())?;
        out.write_all(&objects)?;
        (before, end) = (",", "\n]\n");
    }
    Ok(out.write_all(end.as_bytes())?)
}

type Conversion<T> = fn(&dyn Array, &Type, &Settings) -> lakewarden_functions::Result<Vec<T>>;

/// The rows' values, a few rows at a time.
fn pages<T>(
    rows: &Rows,
    convert: Conversion<T>,
) -> impl Iterator<Item = anyhow::Result<Vec<Vec<T>>>> {
    let slices = rows.batches.iter().flat_map(|batch| {
        let starts = (0..batch.num_rows()).step_by(PAGE_ROWS);
        starts.map(|start| batch.slice(start, PAGE_ROWS.min(batch.num_rows() - start)))
    });
    slices.map(move |slice| {
        let mut page: Vec<_> = (0..slice.num_rows()).map(|_| Vec::new()).collect();
        for (array, column) in slice.columns().iter().zip(&rows.columns) {
            let values = convert(array, &column.data_type, &rows.settings)?;
            page.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        Ok(page)
    })
}
