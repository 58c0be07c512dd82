//! `MERGE`. The source is computed once and held, and each clause is then a query of its own.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Fields};
use datafusion::catalog::TableProvider;
use datafusion::datasource::empty::EmptyTable;
use lakewarden_functions::{Type, same_name};
use lakewarden_resolver::{Column, Resolved};
use lakewarden_sql::{
    Action, Assignment, Clause, Expr, Join, JoinCriteria, JoinKind, Literal, Merge, Plan,
    TableName, Transform,
};
use lakewarden_tables::{Edit, EditKind, Edited, Mismatch, Removal, RowChange, RowSet};

use super::assign::unqualified;
use super::edit::{Changes, Editing, Found, ensure_condition, ensure_of_one_row};
use super::{Runner, counts};
use crate::binder::Binder;
use crate::{Error, Result, Rows, cache, given};

/// Each would make a condition give another answer each time that it is tested.
const RANDOM: [&str; 8] = [
    "monotonically_increasing_id",
    "rand",
    "randn",
    "random",
    "randstr",
    "shuffle",
    "uniform",
    "uuid",
];

/// A merge whose source has been computed.
struct Merging {
    merge: Merge,
    editing: Editing,
    source: Arc<dyn TableProvider>,
    source_columns: Vec<Column>,
}

impl Runner<'_> {
    pub(super) async fn merge(&self, merge: Merge) -> Result<Rows> {
        self.ensure_not_a_view(&merge.target.name)?;
        let writer = self.writer()?;
        let (settings, name) = (writer.options.settings, merge.target.name.clone());
        let source =
            Plan::With { tables: merge.with.clone(), body: Box::new(merge.source.clone()) };
        let (table, source) = self
            .bind(&settings, move |binder| Ok((binder.table(&name)?, binder.query(&source)?)))
            .await?;
        let widths = given::padded_widths(&source.resolved.plan);
        let padded = source.resolved.columns.iter().zip(widths);
        let padded = padded.filter_map(|(column, width)| width.map(|_| column.name.clone()));
        ensure_valid(&merge, &padded.chain(table.padded_columns()).collect::<Vec<_>>())?;
        let mut editing = Editing::new(table.clone(), merge.target.clone(), settings);
        (editing.with, editing.evolves) =
            (merge.with.clone(), merge.evolves || writer.merges_schema);
        if editing.evolves {
            let offered = assigned_columns(&merge, &editing.qualifier, &source.resolved.columns);
            editing.written = table.with_columns_of(&offered, Mismatch::ConvertOrWiden)?;
        }
        // A row without a source may lie in any partition.
        let bound = merge.not_matched_by_source.is_empty().then_some(&merge.on);
        let read = table.partitions_where(&editing.qualifier, bound, &settings);
        let merging = Arc::new(Merging {
            source_columns: source.resolved.columns.clone(),
            source: self.hold(source.resolved).await?,
            merge,
            editing,
        });

        let matched = self.find_for(&merging, JoinKind::Inner).await?;
        merging.ensure_unambiguous(&matched)?;
        let unmatched = match merging.merge.not_matched_by_source.is_empty() {
            true => Found::default(),
            false => self.find_for(&merging, JoinKind::Anti).await?,
        };
        let mut without_source = Edited::default();
        for (clause, rows) in merging.clauses(JoinKind::Anti).iter().zip(&unmatched.by_clause) {
            match clause.action {
                Action::Delete => without_source.deleted += rows.len(),
                _ => without_source.updated += rows.len(),
            }
        }
        let planning = merging.clone();
        let (mut changes, mut removed, updated) = self
            .bind(&settings, move |binder| planning.changes(binder, &matched, &unmatched))
            .await?;
        changes.read.extend(source.inputs.tables);
        removed.add(&updated);
        let source_rows =
            merging.source.statistics().and_then(|it| it.num_rows.get_value().copied());
        let edit = Edit {
            kind: EditKind::Merge {
                source_rows: source_rows.unwrap_or(0) as u64,
                unmatched: without_source,
            },
            removal: if only_inserts(&merging.merge) {
                Removal::Nothing
            } else {
                Removal::Rows(removed)
            },
            updated: updated.len(),
            read,
        };
        let Edited { inserted, updated, deleted } =
            self.edit(&merging.editing.written, edit, changes, &writer.options).await?;
        counts(&[
            ("num_affected_rows", inserted + updated + deleted),
            ("num_updated_rows", updated),
            ("num_deleted_rows", deleted),
            ("num_inserted_rows", inserted),
        ])
    }

    /// The query's rows, in memory or past that on disk. A rehearsal holds none.
    async fn hold(&self, query: Resolved) -> Result<Arc<dyn TableProvider>> {
        let schema = query.plan.schema().inner().clone();
        let Some(plan) = self.prepare(query.plan).await? else {
            return Ok(Arc::new(EmptyTable::new(schema)));
        };
        let fill = |job| cache::hold(job, schema.clone(), self.executor.memory());
        self.execute(self.executor.attempt(&plan, self.cancellation, fill)).await
    }

    /// The table's rows that have a source, or with an anti join those that have none.
    async fn find_for(&self, merging: &Arc<Merging>, kind: JoinKind) -> Result<Found> {
        let clauses = merging.clauses(kind).len();
        let own = merging.clone();
        let finder = self.bind(&merging.editing.settings, move |binder| {
            let from = own.join(
                own.editing.rows(binder, None)?.plan,
                own.relation(own.source(binder)?),
                kind,
            );
            let conditions = own.clauses(kind).iter().map(|clause| clause.condition.as_ref());
            own.editing.finder(binder, from, &conditions.collect::<Vec<_>>())
        });
        self.find(finder.await?, clauses).await
    }
}

impl Merging {
    fn clauses(&self, kind: JoinKind) -> &[Clause] {
        if kind == JoinKind::Inner {
            &self.merge.matched
        } else {
            &self.merge.not_matched_by_source
        }
    }

    fn source(&self, binder: &Binder) -> Result<TableName> {
        let qualifier = qualifier_of(&self.merge.source);
        binder.given.rows(qualifier, self.source.clone(), self.source_columns.clone())
    }

    /// The held rows, which stand for the DataFrame that they came from.
    fn relation(&self, name: TableName) -> Plan {
        let rows = Plan::Table { name, as_of: None };
        self.merge.source.frame_id().into_iter().map(Transform::Boundary).fold(rows, Plan::then)
    }

    fn join(&self, left: Plan, right: Plan, kind: JoinKind) -> Plan {
        let criteria = JoinCriteria::On(self.merge.on.clone());
        Plan::Join(Box::new(Join { left, right, kind, criteria, lateral: false }))
    }

    fn ensure_unambiguous(&self, matched: &Found) -> Result<()> {
        let only_deletes =
            matches!(&self.merge.matched[..], [Clause { condition: None, action: Action::Delete }]);
        if !matched.has_repeats || only_deletes || only_inserts(&self.merge) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "[DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE] multiple source rows matched \
             one row of {}, so its change would be ambiguous: remove the source's duplicates first",
            self.editing.table.name()
        )))
    }

    /// The queries for every clause, and the rows that are deleted and updated.
    fn changes(
        &self,
        binder: &Binder,
        matched: &Found,
        unmatched: &Found,
    ) -> Result<(Changes, RowSet, RowSet)> {
        let editing = &self.editing;
        let (mut changes, mut deleted, mut updated) = <(Changes, RowSet, RowSet)>::default();
        for (kind, found) in [(JoinKind::Inner, matched), (JoinKind::Anti, unmatched)] {
            for (Clause { action, .. }, only) in self.clauses(kind).iter().zip(&found.by_clause) {
                if *action == Action::Delete {
                    deleted.add(only);
                    continue;
                }
                let (rows, source) = (editing.rows(binder, Some(only))?, self.source(binder)?);
                let set = self.assignments(action, &source);
                let from = match kind {
                    JoinKind::Inner => self.join(rows.plan.clone(), self.relation(source), kind),
                    _ => rows.plan.clone(),
                };
                let keeps_absent_fields = editing.evolves && *action == Action::SetAll;
                let query = editing.updated(binder, (&rows, from), &set, keeps_absent_fields)?;
                if !only.is_empty() {
                    changes.add(query.resolved, &query.inputs.tables);
                }
                updated.add(only);
            }
        }
        let mut untaken = Vec::new();
        for Clause { condition, action } in &self.merge.not_matched {
            let (rows, source) = (editing.rows(binder, Some(&matched.all))?, self.source(binder)?);
            let set = self.assignments(action, &source);
            let input = Box::new(self.join(self.relation(source), rows.plan, JoinKind::Anti));
            let conditions = untaken.iter().chain(condition).cloned().collect();
            let from = Plan::Filter { input, condition: Expr::balanced("and", conditions) };
            let query = editing.inserted(binder, from, &set)?;
            changes.add(query.resolved, &query.inputs.tables);
            untaken.extend(condition.iter().map(|condition| {
                let holds = vec![condition.clone(), Expr::Literal(Literal::Boolean(true))];
                Expr::call("not", vec![Expr::call("<=>", holds)])
            }));
        }
        editing.record(binder, &updated, RowChange::BeforeUpdate, &mut changes)?;
        editing.record(binder, &deleted, RowChange::Delete, &mut changes)?;
        Ok((changes, deleted, updated))
    }

    /// A star stands for the table's columns, or with schema evolution for the source's.
    fn assignments(&self, action: &Action, source: &TableName) -> Vec<Assignment> {
        if let Action::Set(set) = action {
            return set.clone();
        }
        let names: Vec<_> = match self.editing.evolves {
            true => self.source_columns.iter().map(|column| column.name.clone()).collect(),
            false => {
                self.editing.table.schema().fields().iter().map(|it| it.name().clone()).collect()
            }
        };
        let copy = |name: String| {
            let value = Expr::Column([&source.0[..], std::slice::from_ref(&name)].concat());
            Assignment { column: vec![name], value }
        };
        names.into_iter().map(copy).collect()
    }
}

/// What expressions may call a source.
fn qualifier_of(source: &Plan) -> &[String] {
    match source {
        Plan::Alias { name, .. } => std::slice::from_ref(name),
        Plan::Table { name, .. } => &name.0,
        Plan::DataFrame(frame) => {
            let alias = frame.calls.iter().rev().find_map(|call| match call {
                Transform::Alias(name) => Some(&name[..]),
                _ => None,
            });
            alias.unwrap_or_else(|| qualifier_of(&frame.source))
        }
        _ => &[],
    }
}

fn only_inserts(merge: &Merge) -> bool {
    merge.matched.is_empty() && merge.not_matched_by_source.is_empty()
}

/// `padded` names the CHAR columns of the table and the source.
fn ensure_valid(merge: &Merge, padded: &[String]) -> Result<()> {
    let mut conditions = vec![&merge.on];
    for clauses in [&merge.matched, &merge.not_matched, &merge.not_matched_by_source] {
        if clauses.iter().rev().skip(1).any(|clause| clause.condition.is_none()) {
            return Err(Error::Invalid(
                "only the last WHEN of its kind may lack a condition".into(),
            ));
        }
        for Clause { condition, action } in clauses {
            conditions.extend(condition);
            if let Action::Set(set) = action {
                set.iter().try_for_each(|assignment| ensure_of_one_row(&assignment.value))?;
            }
        }
    }
    for part in conditions.iter().flat_map(|condition| condition.descendants()) {
        if let Expr::Call(call) = part
            && RANDOM.contains(&call.name.as_str())
        {
            return Err(Error::Invalid(format!(
                "a MERGE cannot have {} in a condition",
                call.name
            )));
        }
    }
    conditions.into_iter().try_for_each(|condition| ensure_condition(condition, padded))
}

/// The source's columns and fields that the merge assigns to, which evolution adds to the table.
fn assigned_columns(merge: &Merge, qualifier: &[String], source: &[Column]) -> Fields {
    fn reached(fields: &[(String, Type)], paths: &[&[String]]) -> Vec<(String, Type)> {
        let keep = |(name, data_type): &(String, Type)| {
            let own = paths.iter().filter(|path| path.first().is_none_or(|it| same_name(it, name)));
            let inside: Vec<_> = own.map(|path| path.get(1..).unwrap_or_default()).collect();
            let kept = match data_type {
                Type::Struct(members) => Type::Struct(reached(members, &inside)),
                other => other.clone(),
            };
            (!inside.is_empty()).then(|| (name.clone(), kept))
        };
        fields.iter().filter_map(keep).collect()
    }
    let is_column = |name: &str| source.iter().any(|column| same_name(&column.name, name));
    let mut paths: Vec<&[String]> = Vec::new();
    for clause in merge.matched.iter().chain(&merge.not_matched) {
        match &clause.action {
            Action::Delete => {}
            Action::SetAll => paths.push(&[]),
            Action::Set(set) => {
                paths.extend(set.iter().map(|it| unqualified(&it.column, qualifier, is_column)))
            }
        }
    }
    let columns: Vec<_> = source.iter().map(|it| (it.name.clone(), it.data_type.clone())).collect();
    let reached = reached(&columns, &paths).into_iter();
    reached.map(|(name, data_type)| Field::new(name, data_type.to_arrow(), true)).collect()
}
