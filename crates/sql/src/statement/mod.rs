//! The statements that a script may hold.

mod alter;
mod change;
mod inspect;
mod save;
mod variable;

pub use alter::{Alteration, ColumnChange, ColumnPath, NewColumn, Position};
pub use change::{Action, Assignment, Clause, Merge, Modify, Target};
pub use inspect::{Inspect, Listing};
pub use save::{Save, SaveMethod, SaveMode, WriteFiles};
pub use variable::VariableChange;

use crate::{AsOf, Expr, Field, Plan, TableName};

#[derive(Debug, Clone, PartialEq)]
pub enum Statement {
    Query(Plan),
    /// Only temporary views: a stored view is refused.
    CreateView(CreateView),
    DropView {
        name: TableName,
        if_exists: bool,
    },
    /// With a query, this also creates a temporary view.
    CacheTable {
        name: TableName,
        lazy: bool,
        query: Option<Plan>,
    },
    UncacheTable {
        name: TableName,
        if_exists: bool,
    },
    ClearCache,
    RefreshTable(TableName),
    CreateSchema {
        name: TableName,
        if_not_exists: bool,
    },
    DropSchema {
        name: TableName,
        if_exists: bool,
        cascade: bool,
    },
    CreateTable(CreateTable),
    Insert(Insert),
    Save(Save),
    WriteFiles(WriteFiles),
    Merge(Box<Merge>),
    Modify(Modify),
    Truncate(TableName),
    Alter {
        table: TableName,
        change: Alteration,
    },
    Restore {
        table: TableName,
        to: AsOf,
    },
    Inspect(Inspect),
    DropTable {
        name: TableName,
        if_exists: bool,
    },
    Optimize {
        table: TableName,
        full: bool,
        filter: Option<Expr>,
        zorder_by: Vec<String>,
        vorder: bool,
    },
    /// `REORG TABLE ... APPLY (PURGE)`.
    Purge {
        table: TableName,
        filter: Option<Expr>,
    },
    Vacuum {
        table: TableName,
        retain_hours: Option<f64>,
        dry_run: bool,
    },
    /// `SET key = value`, or `SET key` to show it. `SET TIME ZONE` sets its usual key.
    Set {
        key: String,
        value: Option<String>,
    },
    /// One setting, or all of them.
    Reset(Option<String>),
    Variable(VariableChange),
    /// `USE [DATABASE | SCHEMA] name`.
    Use(TableName),
    Explain(Plan),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateView {
    pub name: String,
    /// A global view is read as `global_temp.name`.
    pub global: bool,
    pub replace: bool,
    /// A column list, if one was written, is already applied.
    pub query: Plan,
}

/// A Delta table: any other format is refused.
#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub name: TableName,
    pub replace: bool,
    /// `REPLACE TABLE`, without `CREATE OR`.
    pub must_exist: bool,
    pub if_not_exists: bool,
    /// Empty when there is a query. Includes partition columns declared with a type.
    pub columns: Vec<Field>,
    /// Columns, each with the text of the expression that gives its values.
    pub generated: Vec<(String, String)>,
    pub partitioned_by: Vec<String>,
    pub cluster_by: Vec<ColumnPath>,
    pub properties: Vec<(String, String)>,
    pub comment: Option<String>,
    pub location: Option<String>,
    /// The table whose definition is to be copied.
    pub like: Option<TableName>,
    pub query: Option<Plan>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Insert {
    pub table: TableName,
    pub overwrite: bool,
    /// `PARTITION (a = 1, b)`: static partitions have a value.
    pub partitions: Vec<(String, Option<Expr>)>,
    pub replace_where: Option<Expr>,
    pub columns: InsertColumns,
    pub query: Plan,
}

/// How a query's columns are matched with a table's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InsertColumns {
    ByPosition,
    ByName,
    Listed(Vec<String>),
}

impl CreateTable {
    /// As yet without columns or clauses.
    pub fn named(name: TableName) -> Self {
        Self {
            name,
            replace: false,
            must_exist: false,
            if_not_exists: false,
            columns: Vec::new(),
            generated: Vec::new(),
            partitioned_by: Vec::new(),
            cluster_by: Vec::new(),
            properties: Vec::new(),
            comment: None,
            location: None,
            like: None,
            query: None,
        }
    }
}

impl Statement {
    /// The query that the statement runs or declares.
    pub fn query(&self) -> Option<&Plan> {
        match self {
            Self::Query(query) | Self::Explain(query) => Some(query),
            Self::CreateView(view) => Some(&view.query),
            Self::Insert(insert) => Some(&insert.query),
            Self::CacheTable { query, .. } => query.as_ref(),
            Self::CreateTable(table) => table.query.as_ref(),
            Self::Save(save) => Some(&save.query),
            Self::WriteFiles(write) => Some(&write.query),
            Self::Merge(merge) => Some(&merge.source),
            Self::Inspect(Inspect::DescribeQuery(query)) => Some(query),
            _ => None,
        }
    }

    /// The table whose rows the statement writes.
    pub fn written_table(&self) -> Option<&TableName> {
        match self {
            Self::CreateTable(table) => Some(&table.name),
            Self::Insert(insert) => Some(&insert.table),
            Self::Save(save) => Some(&save.table),
            Self::Merge(merge) => Some(&merge.target.name),
            Self::Modify(modify) => Some(&modify.target.name),
            Self::Truncate(table) | Self::Restore { table, .. } => Some(table),
            _ => None,
        }
    }
}
