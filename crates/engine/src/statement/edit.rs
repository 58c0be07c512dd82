//! What MERGE, UPDATE, DELETE and `replaceWhere` share.
//!
//! One query finds the addresses of the rows to change, reading only the columns of the conditions.
//! Others then read just those rows to make their replacements, and the table does the rest.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Int32Type, Int64Type};
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};
use futures::TryStreamExt;
use lakewarden_functions::{self as functions, Kind, Settings, Type, Typed};
use lakewarden_resolver::Resolved;
use lakewarden_sql::{self as sql, Assignment, Expr, Literal, Plan, Select};
use lakewarden_tables::{
    ADDRESS, DeltaTable, Edit, Edited, Identity, RowChange, RowSet, WriteOptions, ensure_unpadded,
};
use parking_lot::Mutex;

use super::Runner;
use super::assign::Assigning;
use super::convert::Matching;
use super::target::Target;
use crate::binder::{Binder, Query, outputs};
use crate::executor::{Job, in_parallel};
use crate::{Error, Result};

/// The table of one statement.
#[derive(Clone)]
pub(super) struct Editing {
    /// As the statement's expressions see it.
    pub table: Arc<DeltaTable>,
    /// As the statement leaves it.
    pub written: Arc<DeltaTable>,
    pub qualifier: Vec<String>,
    pub with: Vec<(String, Plan)>,
    pub settings: Settings,
    pub evolves: bool,
}

/// Some of the table's rows, as a part of a query.
pub(super) struct Addressed {
    pub plan: Plan,
    /// The table's columns, and then those that say which row each is.
    columns: Vec<Expr>,
}

/// The rows that a query found.
#[derive(Clone, Default)]
pub(super) struct Found {
    pub all: RowSet,
    /// By the first condition that each met.
    pub by_clause: Vec<RowSet>,
    pub has_repeats: bool,
}

/// The queries whose rows the table is given.
#[derive(Default)]
pub(super) struct Changes {
    plans: Vec<LogicalPlan>,
    pub read: Vec<Identity>,
}

impl Editing {
    pub fn new(table: Arc<DeltaTable>, target: sql::Target, settings: Settings) -> Self {
        let qualifier = target.alias.map_or(target.name.0, |alias| vec![alias]);
        Self {
            written: table.clone(),
            table,
            qualifier,
            with: Vec::new(),
            settings,
            evolves: false,
        }
    }

    pub fn rows(&self, binder: &Binder, only: Option<&RowSet>) -> Result<Addressed> {
        let rows = self.table.addressed(only)?;
        let schema = rows.schema();
        let name = binder.given.table(&self.qualifier, rows)?;
        let column = |own: &String| Expr::Column([&name.0[..], std::slice::from_ref(own)].concat());
        let columns = schema.fields().iter().map(|field| column(field.name())).collect();
        Ok(Addressed { plan: Plan::Table { name, as_of: None }, columns })
    }

    pub fn select(&self, binder: &Binder, from: Plan, items: Vec<Expr>) -> Result<Query> {
        let body = Box::new(Plan::Select(Box::new(Select::new(from, items))));
        binder.query(&Plan::With { tables: self.with.clone(), body })
    }

    /// Gives each row's address, and the position of the first of the conditions that it meets.
    pub fn finder(
        &self,
        binder: &Binder,
        from: Plan,
        conditions: &[Option<&Expr>],
    ) -> Result<LogicalPlan> {
        let number = |position: usize| Expr::Literal(Literal::Int(position as i32));
        let tested = conditions.iter().map_while(|condition| condition.cloned());
        let branches: Vec<_> = tested.enumerate().map(|(at, it)| (it, number(at))).collect();
        let otherwise = number(branches.len());
        let clause = match branches.is_empty() {
            true => otherwise,
            false => Expr::Case { branches, otherwise: Some(Box::new(otherwise)) },
        };
        let items = vec![Expr::Column(vec![ADDRESS.into()]), clause];
        Ok(self.select(binder, from, items)?.resolved.plan)
    }

    /// The rows as they are after an update, whose values `from` can compute.
    pub fn updated(
        &self,
        binder: &Binder,
        (rows, from): (&Addressed, Plan),
        set: &[Assignment],
        keeps_absent_fields: bool,
    ) -> Result<Query> {
        let values = set.iter().map(|assignment| assignment.value.clone());
        let mut query =
            self.select(binder, from, rows.columns.iter().cloned().chain(values).collect())?;
        let mut former = outputs(&query.resolved);
        let values = former.split_off(rows.columns.len());
        let mut extra = former.split_off(self.table.schema().fields().len());
        extra.push(mark(RowChange::AfterUpdate));
        let target = Target::new(&self.written, &self.settings)?;
        let row = self.assigning(&target, keeps_absent_fields).update(set, values, former)?;
        query.resolved = target.rows(query.resolved, row, extra)?;
        Ok(query)
    }

    pub fn inserted(&self, binder: &Binder, from: Plan, set: &[Assignment]) -> Result<Query> {
        let values = set.iter().map(|assignment| assignment.value.clone());
        let mut query = self.select(binder, from, values.collect())?;
        let target = Target::new(&self.written, &self.settings)?;
        let row = self.assigning(&target, false).insert(set, outputs(&query.resolved))?;
        query.resolved = target.new_rows(query.resolved, row, self.marks_of_insert()?)?;
        Ok(query)
    }

    /// What follows the table's columns in a row that was nowhere before.
    pub fn marks_of_insert(&self) -> Result<Vec<Typed>> {
        let hidden = self.table.addressed(Some(&RowSet::default()))?.schema().fields().len()
            - self.table.schema().fields().len();
        let nowhere = functions::cast(Typed::null(), &Type::Long, &self.settings)?;
        Ok(std::iter::repeat_n(nowhere, hidden).chain([mark(RowChange::Insert)]).collect())
    }

    /// Adds rows as they were, if the table's change feed needs them.
    pub fn record(
        &self,
        binder: &Binder,
        only: &RowSet,
        change: RowChange,
        changes: &mut Changes,
    ) -> Result<()> {
        if only.is_empty() || !self.table.feeds_changes() {
            return Ok(());
        }
        let Addressed { plan, columns } = self.rows(binder, Some(only))?;
        let query = self.select(binder, plan, columns)?.resolved;
        let mut former = outputs(&query);
        let extra = former.split_off(self.table.schema().fields().len());
        let target = Target::new(&self.written, &self.settings)?;
        former.resize(target.columns.len(), Typed::null());
        let row = former.into_iter().enumerate();
        let row =
            row.map(|(at, value)| target.convert(at, value, Matching::ByNameOrAbsent).map(Some));
        let extra = extra.into_iter().chain([mark(change)]).collect();
        changes.add(target.rows(query, row.collect::<Result<_>>()?, extra)?, &[]);
        Ok(())
    }

    fn assigning<'a>(&'a self, target: &'a Target<'a>, keeps_absent_fields: bool) -> Assigning<'a> {
        let matching = if self.evolves { Matching::ByNameOrAbsent } else { Matching::ByName };
        Assigning { target, qualifier: &self.qualifier, matching, keeps_absent_fields }
    }
}

fn mark(change: RowChange) -> Typed {
    Typed::new(lit(change as i8), Type::Byte, false, "")
}

impl Changes {
    pub fn add(&mut self, rows: Resolved, read: &[Identity]) {
        self.plans.push(rows.plan);
        self.read.extend_from_slice(read);
    }
}

impl Runner<'_> {
    /// Runs a plan from [`Editing::finder`]. A rehearsal finds nothing.
    pub(super) async fn find(&self, finder: LogicalPlan, clauses: usize) -> Result<Found> {
        let nothing = Found { by_clause: vec![RowSet::default(); clauses], ..Found::default() };
        if self.rehearsing() {
            return Ok(nothing);
        }
        let collect = |job: Job| {
            let found = Arc::new(Mutex::new(nothing.clone()));
            async move {
                let partitions = job.streams()?.into_iter().map(|mut stream| {
                    let found = found.clone();
                    async move {
                        while let Some(batch) = stream.try_next().await? {
                            let addresses = batch.column(0).as_primitive::<Int64Type>().values();
                            found.lock().add(
                                addresses,
                                batch.column(1).as_primitive::<Int32Type>().values(),
                            );
                            tokio::task::coop::consume_budget().await;
                        }
                        Ok(())
                    }
                });
                in_parallel(partitions.collect::<Vec<_>>()).await?;
                Ok(std::mem::take(&mut *found.lock()))
            }
        };
        self.execute(self.executor.attempt(&finder, self.cancellation, collect)).await
    }

    pub(super) async fn edit(
        &self,
        table: &DeltaTable,
        edit: Edit,
        Changes { plans, read }: Changes,
        options: &WriteOptions,
    ) -> Result<Edited> {
        let mut plans = plans.into_iter();
        let first = plans.next().map_or_else(|| LogicalPlanBuilder::empty(false), Into::into);
        let plan = plans.try_fold(first, LogicalPlanBuilder::union)?.build()?;
        let edit = Arc::new(edit);
        let commit = |rows| self.catalog().edit(table, edit.clone(), options, rows);
        self.write(plan, &read, commit).await
    }
}

impl Found {
    fn add(&mut self, addresses: &[i64], clauses: &[i32]) {
        self.has_repeats |= !self.all.extend(addresses);
        for (clause, rows) in (0..).zip(&mut self.by_clause) {
            let own = addresses.iter().zip(clauses).filter(|(_, own)| **own == clause);
            rows.extend(&own.map(|(address, _)| *address).collect::<Vec<_>>());
        }
    }
}

/// Fails unless an expression gives one value for one row.
pub(super) fn ensure_of_one_row(value: &Expr) -> Result<()> {
    for part in value.descendants() {
        match part {
            Expr::Call(call)
                if functions::kind(&call.name).is_some_and(|it| it != Kind::Scalar) =>
            {
                return Err(Error::Invalid(format!("{} cannot be used to change rows", call.name)));
            }
            Expr::Window { .. } => {
                return Err(Error::Invalid("a window cannot be used to change rows".into()));
            }
            _ if part.is_star() => {
                return Err(Error::Unsupported("* inside an expression that changes rows".into()));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn ensure_condition(condition: &Expr, padded: &[String]) -> Result<()> {
    ensure_unpadded(condition, padded.iter().map(String::as_str))?;
    if condition.descendants().any(|part| part.subquery().is_some()) {
        return Err(Error::Invalid(
            "[DELTA_UNSUPPORTED_SUBQUERY] Delta allows no subquery in the condition of a change: \
             make it the source of a MERGE"
                .into(),
        ));
    }
    ensure_of_one_row(condition)
}
