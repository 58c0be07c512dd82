//! The columns of a table that is being written, and the making of whole rows for it.

use datafusion::catalog::TableProvider;
use lakewarden_functions::{Settings, Type, Typed, same_name};
use lakewarden_resolver::{self as resolver, BoxError, Resolved, Source, TimeTravel};
use lakewarden_sql::{Expr, Plan, Select, TableName};
use lakewarden_tables::DeltaTable;

use super::convert::{Conversion, Matching};
use crate::binder::{outputs, select};
use crate::{Error, Result};

pub(super) struct Target<'a> {
    pub table: &'a DeltaTable,
    pub columns: Vec<(String, Type)>,
    pub settings: &'a Settings,
}

impl<'a> Target<'a> {
    pub fn new(table: &'a DeltaTable, settings: &'a Settings) -> Result<Self> {
        let schema = table.schema();
        let columns = (schema.fields().iter())
            .map(|field| Ok((field.name().clone(), Type::from_arrow(field.data_type())?)));
        Ok(Self { table, columns: columns.collect::<Result<_>>()?, settings })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(column, _)| same_name(column, name))
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| self.invalid(format!("it has no column named {name}")))
    }

    pub fn invalid(&self, why: String) -> Error {
        Error::Invalid(format!("cannot write to {}: {why}", self.table.name()))
    }

    pub fn convert(&self, position: usize, value: Typed, matching: Matching) -> Result<Typed> {
        let (column, to) = &self.columns[position];
        Conversion { column, matching, settings: self.settings }.apply(value, to, None)
    }

    /// As [`Self::rows`], for rows that the table has not had.
    pub fn new_rows(
        &self,
        query: Resolved,
        mut values: Vec<Option<Typed>>,
        extra: Vec<Typed>,
    ) -> Result<Resolved> {
        for (position, value) in values.iter_mut().enumerate() {
            if value.is_some() {
                self.table.ensure_givable(position)?;
            } else if self.table.is_identity(position) {
                *value = Some(self.table.next_identity(position)?);
            }
        }
        self.rows(query, values, extra)
    }

    /// The query with the table's columns and then `extra`. A column without a value gets its
    /// generated or default one, or null.
    pub fn rows(
        &self,
        query: Resolved,
        values: Vec<Option<Typed>>,
        extra: Vec<Typed>,
    ) -> Result<Resolved> {
        let (mut row, mut stated) = (Vec::new(), Vec::new());
        for (position, value) in values.into_iter().enumerate() {
            if value.is_none() {
                stated.extend(self.table.value_if_omitted(position)?.map(|it| (position, it)));
            }
            let value =
                self.convert(position, value.unwrap_or_else(Typed::null), Matching::Positional)?;
            row.push(value.named(&self.columns[position].0));
        }
        row.extend(extra.into_iter().map(|value| value.named("")));
        let (width, rows) = (row.len(), select(query, row)?);
        if stated.is_empty() {
            return Ok(rows);
        }
        let (positions, stated): (Vec<_>, Vec<_>) = stated.into_iter().unzip();
        let items = [Expr::Star(Default::default())].into_iter().chain(stated).collect();
        let input = Plan::Table { name: TableName(vec![String::new()]), as_of: None };
        let widened = Plan::Select(Box::new(Select::new(input, items)));
        let widened = resolver::resolve(&widened, &Only(rows), self.settings)?;
        let mut row = outputs(&widened);
        for (position, value) in positions.into_iter().zip(row.split_off(width)) {
            row[position] = self.convert(position, value, Matching::Positional)?;
        }
        select(widened, row)
    }
}

struct Only(Resolved);

impl resolver::Catalog for Only {
    fn relation(&self, _: &TableName, _: Option<TimeTravel>) -> Result<Source, BoxError> {
        Ok(Source::View(self.0.clone()))
    }
}
