//! Resolves plans by Spark's rules, for DataFusion to run.
//!
//! [`resolve`] binds names, and takes every type and function from `lakewarden_functions`. The
//! result needs no analysis, and holds only projections, filters, joins, plain aggregates,
//! windows, sorts, limits, unions, unnests and [`Recursion`]: subqueries and grouping sets are
//! already rewritten.
//! Each column inside it is named `name#n`, with a number that is unique in the query.

mod aggregate;
mod build;
mod call;
mod decorrelate;
mod draws;
mod error;
mod expression;
mod fields;
mod frame;
mod implicit;
mod join;
mod literal;
mod metadata;
mod names;
mod outer;
mod query;
mod recursion;
mod reshape;
mod row_order;
mod select;
mod set_operation;
mod source;
mod star;
mod steps;
mod subquery;
mod table_changes;
mod wide;
mod window;

use std::rc::Rc;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::logical_expr::LogicalPlan;
use lakewarden_functions::{Settings, Type, Typed};
use lakewarden_sql::{Expr, Files, Plan, TableName};

pub use crate::error::{BoxError, Error, Result};
use crate::frame::Frames;
use crate::names::Relation;
use crate::query::Resolver;
pub use crate::recursion::Recursion;
pub use crate::wide::project;

/// Finds what the names in a query stand for.
pub trait Catalog {
    fn relation(
        &self,
        name: &TableName,
        as_of: Option<TimeTravel>,
    ) -> std::result::Result<Source, BoxError>;

    fn files(&self, files: &Files) -> std::result::Result<Source, BoxError> {
        Err(format!("{} files cannot be read here", files.format).into())
    }

    /// The rows of a table's change feed, between two commits that are both included.
    fn changes(
        &self,
        name: &TableName,
        _first: TimeTravel,
        _last: Option<TimeTravel>,
    ) -> std::result::Result<Source, BoxError> {
        Err(format!("the changes of {name} cannot be read here").into())
    }

    /// A function that the user defined, which hides a built-in one of its name.
    fn function(&self, _name: &str) -> Option<Arc<dyn UserFunction>> {
        None
    }

    /// The schema in which a table's name of one part is looked up.
    fn current_schema(&self) -> std::result::Result<String, BoxError> {
        Err("there is no current schema here".into())
    }

    /// The value of a session variable, as a literal. The name is in lower case.
    fn variable(&self, _name: &str) -> Option<Typed> {
        None
    }

    /// A number that is always the same for a DataFrame, and that no other is likely to have.
    fn seed(&self, _frame: i64) -> Option<u64> {
        None
    }

    /// Whether a DataFrame is to be resolved on its own and passed to [`Self::frame`]. This is
    /// asked before anything beneath it is looked up.
    fn holds_frame(&self, _id: i64) -> bool {
        false
    }

    /// What to read in a DataFrame's place, as for a view.
    fn frame(&self, _id: i64, frame: Resolved) -> std::result::Result<Resolved, BoxError> {
        Ok(frame)
    }
}

/// A scalar function.
pub trait UserFunction {
    fn call(&self, args: Vec<Typed>) -> std::result::Result<Typed, BoxError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeTravel {
    Version(u64),
    /// Microseconds since the epoch.
    Timestamp(i64),
}

pub enum Source {
    Table {
        /// Plans compare scans by this name alone, so it must differ wherever the rows may.
        name: String,
        provider: Arc<dyn TableProvider>,
        /// By column. It is empty if the source keeps none.
        metadata: Vec<Option<Metadata>>,
    },
    /// Its plan may be any node that has its columns, in order.
    View(Resolved),
}

/// A query that is ready to optimise and run. The same text and sources give an equal one.
#[derive(Debug, Clone, PartialEq)]
pub struct Resolved {
    /// Its columns are called `_0`, `_1` and so on, because Spark's names may repeat.
    pub plan: LogicalPlan,
    pub columns: Vec<Column>,
    /// False if another run over the same sources might give other rows.
    pub repeatable: bool,
}

/// What Spark keeps beside a column's type, such as its comment, as a JSON object.
pub type Metadata = Arc<str>;

/// A column of a result, as Spark describes it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: String,
    pub data_type: Type,
    pub nullable: bool,
    pub metadata: Option<Metadata>,
}

impl Column {
    pub fn new(name: impl Into<String>, data_type: Type, nullable: bool) -> Self {
        Self { name: name.into(), data_type, nullable, metadata: None }
    }
}

pub fn resolve(plan: &Plan, catalog: &dyn Catalog, settings: &Settings) -> Result<Resolved> {
    let named = Rc::new(plan.named_frames());
    let attempt = |may_hold| {
        let mut resolver = Resolver::new(catalog, settings);
        resolver.frames = Frames::new(named.clone(), may_hold);
        (resolver.relation(plan), resolver)
    };
    // A held DataFrame lacks the columns that it dropped, which a filter or a sort may still name.
    let (relation, resolver) = match attempt(true) {
        (Err(_), resolver) if resolver.frames.has_held => attempt(false),
        outcome => outcome,
    };
    let Relation { plan, names } = relation?;
    resolver.finish(plan, &names.visible)
}

/// The query that reads the whole of a source.
pub fn read_all(source: Source, settings: &Settings) -> Result<Resolved> {
    let mut resolver = Resolver::new(&NoTables, settings);
    let Relation { plan, names } = resolver.source(source)?;
    resolver.finish(plan, &names.visible)
}

/// Resolves an expression that reads no column or table, such as a static partition's value.
pub fn constant(value: &Expr, settings: &Settings) -> Result<Typed> {
    Resolver::new(&NoTables, settings).constant(value, "a constant")
}

struct NoTables;

impl Catalog for NoTables {
    fn relation(
        &self,
        name: &TableName,
        _: Option<TimeTravel>,
    ) -> std::result::Result<Source, BoxError> {
        Err(format!("a constant cannot read {name}").into())
    }
}
