//! `INSERT`: matches a query's columns with a table's, and converts them as Spark does.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Fields};
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use lakewarden_functions::{Settings, Type, Typed, cast, same_name};
use lakewarden_resolver::{Resolved, constant};
use lakewarden_sql::{Expr, Insert, InsertColumns};
use lakewarden_tables::{DeltaTable, Identity, InsertMode, Mismatch, WriteOptions};

use super::Runner;
use super::convert::Matching;
use super::target::Target;
use super::writer::Writer;
use crate::binder::outputs;
use crate::{Error, Result};

/// Rows with exactly a table's columns.
pub(super) struct Filling {
    /// As it was opened.
    pub table: Arc<DeltaTable>,
    /// As the write leaves it.
    pub written: Arc<DeltaTable>,
    pub rows: Resolved,
    pub read: Vec<Identity>,
}

impl Runner<'_> {
    pub(super) async fn insert(&self, insert: Insert, writer: Writer) -> Result<()> {
        let Insert { table, overwrite, partitions, replace_where, columns, query } = insert;
        self.ensure_not_a_view(&table)?;
        let settings = writer.options.settings;
        let (table, query) = self
            .bind(&settings, move |binder| Ok((binder.table(&table)?, binder.query(&query)?)))
            .await?;
        let fixed = Target::new(&table, &settings)?.static_partitions(&partitions)?;
        let written = match writer.merges_schema {
            true => with_columns_of(&table, &query.resolved, &columns, &fixed)?,
            false => table.clone(),
        };
        let rows = Target::new(&written, &settings)?.inserted(query.resolved, &columns, &fixed)?;
        let dynamic =
            writer.overwrites_dynamically && fixed.len() < table.partition_columns().len();
        let filling = Filling { table, written, rows, read: query.inputs.tables };
        if let Some(condition) = replace_where {
            return self.replace_where(filling, condition, writer.options).await;
        }
        let replaced = fixed.iter().map(|(column, value)| Ok((*column, value_of(value)?)));
        let mode = match (overwrite, dynamic) {
            (false, _) => InsertMode::Append,
            (true, true) => InsertMode::OverwriteDynamic,
            (true, false) => InsertMode::Overwrite { partitions: replaced.collect::<Result<_>>()? },
        };
        self.fill(filling, mode, &writer.options).await
    }

    pub(super) async fn fill(
        &self,
        Filling { written, rows, read, .. }: Filling,
        mode: InsertMode,
        options: &WriteOptions,
    ) -> Result<()> {
        let commit = |rows| self.catalog().insert(&written, mode.clone(), options, rows);
        self.write(rows.plan, &read, commit).await.map(drop)
    }
}

fn value_of(value: &Typed) -> Result<ScalarValue> {
    let not_constant = || Error::Invalid(format!("the partition {} is not constant", value.name));
    value.constant()?.ok_or_else(not_constant)
}

/// The table with the columns that the query has besides.
fn with_columns_of(
    table: &DeltaTable,
    query: &Resolved,
    matching: &InsertColumns,
    fixed: &[(usize, Typed)],
) -> Result<Arc<DeltaTable>> {
    let schema = table.schema();
    let is_free = |position: &usize| fixed.iter().all(|(taken, _)| taken != position);
    let names: Vec<&String> = match matching {
        InsertColumns::ByPosition => {
            (0..schema.fields().len()).filter(is_free).map(|it| schema.field(it).name()).collect()
        }
        InsertColumns::ByName => Vec::new(),
        InsertColumns::Listed(names) => names.iter().collect(),
    };
    let mut offered = Vec::new();
    for (position, column) in query.columns.iter().enumerate() {
        let name = names.get(position).copied().unwrap_or(&column.name);
        let own = schema.fields().iter().find(|field| same_name(field.name(), name));
        // Fields are matched by position here, so a known column's are not new.
        if own.is_none() || !column.data_type.is_nested() {
            offered.push(Field::new(name, column.data_type.to_arrow(), true));
        }
    }
    Ok(table.with_columns_of(&Fields::from(offered), Mismatch::ConvertOrWiden)?)
}

impl Target<'_> {
    /// Spark reads a static partition's value as text, and casts that strictly.
    fn static_partitions(&self, clause: &[(String, Option<Expr>)]) -> Result<Vec<(usize, Typed)>> {
        let strict = Settings { ansi: true, ..*self.settings };
        let mut fixed = Vec::new();
        for (name, value) in clause {
            let position = self.position(name)?;
            if !self.table.partition_columns().contains(&position) {
                return Err(self.invalid(format!("{name} is not a partition column")));
            }
            if let Some(value) = value {
                let text = cast(constant(value, self.settings)?, &Type::String, self.settings)?;
                fixed.push((position, cast(text, &self.columns[position].1, &strict)?));
            }
        }
        Ok(fixed)
    }

    /// The query with exactly the table's columns.
    fn inserted(
        &self,
        query: Resolved,
        matching: &InsertColumns,
        fixed: &[(usize, Typed)],
    ) -> Result<Resolved> {
        let offered = outputs(&query);
        let is_free = |position: &usize| fixed.iter().all(|(taken, _)| taken != position);
        let positions: Vec<_> = match matching {
            InsertColumns::ByPosition => (0..self.columns.len()).filter(is_free).collect(),
            InsertColumns::ByName => {
                offered.iter().map(|value| self.position(&value.name)).collect::<Result<_>>()?
            }
            InsertColumns::Listed(names) => {
                names.iter().map(|name| self.position(name)).collect::<Result<_>>()?
            }
        };
        if positions.len() != offered.len() {
            let (wanted, given) = (positions.len(), offered.len());
            return Err(self.invalid(format!("{wanted} columns are needed, but {given} are given")));
        }
        let mut values = vec![None; self.columns.len()];
        for (position, value) in positions.into_iter().zip(offered).chain(fixed.iter().cloned()) {
            let (name, data_type) = &self.columns[position];
            if *matching != InsertColumns::ByPosition && !same_fields(&value.ty, data_type) {
                return Err(Error::Unsupported(format!("matching the fields of {name} by name")));
            }
            if values[position]
                .replace(self.convert(position, value, Matching::Positional)?)
                .is_some()
            {
                return Err(self.invalid(format!("the column {name} is given twice")));
            }
        }
        self.new_rows(query, values, Vec::new())
    }
}

/// Whether matching the fields of structs by position also matches them by name.
fn same_fields(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Array(from), Type::Array(to)) => same_fields(from, to),
        (Type::Map(from_key, from), Type::Map(to_key, to)) => {
            same_fields(from_key, to_key) && same_fields(from, to)
        }
        (Type::Struct(from), Type::Struct(to)) => (from.iter().zip(to))
            .all(|(from, to)| same_name(&from.0, &to.0) && same_fields(&from.1, &to.1)),
        _ => true,
    }
}
