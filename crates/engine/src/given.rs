//! Rows that a statement supplies to its own queries, and the padding of CHAR columns.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableScan};
use lakewarden_functions::{Settings, Type};
use lakewarden_resolver::{Column, Resolved, project};
use lakewarden_sql::TableName;
use lakewarden_tables::{DeltaTable, pad_comparisons, trace};

use crate::Result;
use crate::bound::BoundView;

#[derive(Default)]
pub(crate) struct Given {
    relations: RefCell<HashMap<TableName, Resolved>>,
    /// Whether the statement has opened a table with a CHAR column.
    has_padding: Cell<bool>,
}

impl Given {
    /// A new name for the rows. It ends in `qualifier`, so that expressions can call them that.
    pub fn rows(
        &self,
        qualifier: &[String],
        provider: Arc<dyn TableProvider>,
        columns: Vec<Column>,
    ) -> Result<TableName> {
        let mut relations = self.relations.borrow_mut();
        // No statement can spell this, and plans tell their scans apart by it.
        let own = format!("__given\0{}", relations.len());
        let plan = scan(&own, provider)?;
        let name = TableName([&[own], qualifier].concat());
        relations.insert(name.clone(), Resolved { plan, columns, repeatable: false });
        Ok(name)
    }

    pub fn table(&self, qualifier: &[String], table: Arc<DeltaTable>) -> Result<TableName> {
        let columns = columns_of(&table)?;
        self.rows(qualifier, table, columns)
    }

    pub fn notice(&self, table: &DeltaTable) {
        self.has_padding.set(self.has_padding.get() || !table.padded_columns().is_empty());
    }

    /// The query, with its comparisons of CHAR columns made as Spark makes them.
    pub fn padded(&self, query: Resolved, settings: &Settings) -> Result<Resolved> {
        if !self.has_padding.get() {
            return Ok(query);
        }
        Ok(Resolved { plan: pad_comparisons(query.plan, &widths_in_scan, settings)?, ..query })
    }

    pub fn find(&self, name: &TableName) -> Option<Resolved> {
        self.relations.borrow().get(name).cloned()
    }
}

/// Every column, named by its position.
pub(crate) fn scan(name: &str, provider: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    let source = provider_as_source(provider);
    let scan = LogicalPlanBuilder::scan(TableReference::bare(name), source, None)?;
    let values = scan.schema().columns().into_iter().enumerate();
    let values = values.map(|(at, column)| Expr::Column(column).alias(format!("_{at}")));
    Ok(project(scan.build()?, values.collect())?)
}

pub(crate) fn columns_of(table: &DeltaTable) -> Result<Vec<Column>> {
    let schema = table.schema();
    let columns = schema.fields().iter().map(|field| {
        let data_type = Type::from_arrow(field.data_type())?;
        Ok(Column::new(field.name(), data_type, field.is_nullable()))
    });
    columns.collect()
}

pub(crate) fn delta_table(scan: &TableScan) -> Option<DeltaTable> {
    source_as_provider(&scan.source).ok()?.downcast_ref::<DeltaTable>().cloned()
}

/// By column, the width of one that is a table's CHAR column unchanged.
pub(crate) fn padded_widths(plan: &LogicalPlan) -> Vec<Option<usize>> {
    trace(plan, &widths_in_scan)
}

fn widths_in_scan(scan: &TableScan) -> Vec<Option<usize>> {
    match (BoundView::behind(scan), delta_table(scan)) {
        (Some(view), _) => padded_widths(&view.plan),
        (None, table) => table.iter().flat_map(DeltaTable::padded_widths).collect(),
    }
}
