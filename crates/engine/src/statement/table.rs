//! Statements that create and drop tables, and the handing of a query's rows to any write.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::logical_expr::LogicalPlan;
use lakewarden_functions::Settings;
use lakewarden_resolver::Resolved;
use lakewarden_sql::{CreateTable, Field, TableName};
use lakewarden_tables::{
    self as tables, DeltaTable, Identity, IfExists, NewTable, annotated_field, declared_field,
    generated_field,
};

use super::Runner;
use super::writer::Writer;
use crate::{Error, Result};

impl Runner<'_> {
    pub(super) async fn create_table(&self, table: CreateTable, writer: Writer) -> Result<()> {
        let (Writer { options, properties, .. }, defaults) = (writer, self.defaults());
        if table.must_exist {
            self.open(&table.name, &options.settings).await?;
        }
        let query = match table.query {
            Some(query) => {
                Some(self.bind(&options.settings, move |binder| binder.query(&query)).await?)
            }
            None => None,
        };
        let declared = |column: &Field| {
            let generated = table.generated.iter().filter(|(name, _)| *name == column.name);
            Ok(generated.fold(declared_field(column)?, |field, (_, it)| generated_field(field, it)))
        };
        let fields = match &query {
            Some(query) => fields_of(&query.resolved),
            None => table.columns.iter().map(declared).collect::<Result<_>>()?,
        };
        let if_exists = match (table.replace, table.if_not_exists) {
            (true, _) => IfExists::Replace,
            (false, true) => IfExists::Ignore,
            (false, false) => IfExists::Fail,
        };
        let new = match &table.like {
            Some(model) => {
                if self.state.views.lock().find(model).is_some() {
                    return Err(Error::Unsupported("CREATE TABLE ... LIKE a view".into()));
                }
                self.open(model, &options.settings).await?.empty_copy(if_exists)?
            }
            None => NewTable {
                schema: Arc::new(Schema::new(fields)),
                partition_by: table.partitioned_by,
                cluster_by: table.cluster_by,
                properties: [properties, table.properties].concat(),
                comment: table.comment,
                location: table.location,
                if_exists,
            },
        };
        let create =
            |rows| self.catalog().create(&defaults, &table.name.0, new.clone(), &options, rows);
        match query {
            Some(query) => {
                self.write(query.resolved.plan, &query.inputs.tables, create).await.map(drop)
            }
            None => Ok(create(None).await.map(drop)?),
        }
    }

    /// Hands the plan's rows to `commit`, which is awaited even after cancellation, so that the
    /// caller learns whether the table changed.
    pub(super) async fn write<T, Commit: Future<Output = tables::Result<T>>>(
        &self,
        plan: LogicalPlan,
        read: &[Identity],
        commit: impl Fn(Option<tables::Rows>) -> Commit,
    ) -> Result<T> {
        let Some(plan) = self.prepare(plan).await? else {
            return Ok(commit(None).await?);
        };
        let commit = &commit;
        let written = self.executor.attempt(&plan, self.cancellation, |job| async move {
            let rows = tables::Rows {
                streams: job.streams()?,
                read: read.to_vec(),
                cancel: self.cancellation.clone(),
            };
            Ok(commit(Some(rows)).await?)
        });
        written.await.map_err(|error| match self.cancellation.is_cancelled() {
            true => Error::Cancelled,
            false => self.executor.explain(error),
        })
    }

    /// As in Spark, a temporary view of that name is dropped in the table's place.
    pub(super) async fn drop_table(&self, name: TableName, if_exists: bool) -> Result<()> {
        if !self.remove_view(&name) {
            self.catalog().drop_table(&self.defaults(), &name.0, if_exists).await?;
        }
        Ok(())
    }

    pub(super) async fn open(
        &self,
        name: &TableName,
        settings: &Settings,
    ) -> Result<Arc<DeltaTable>> {
        let name = name.clone();
        self.bind(settings, move |binder| binder.table(&name)).await
    }

    pub(super) async fn exists(&self, name: &TableName) -> Result<bool> {
        let (catalog, defaults, name) = (self.catalog().clone(), self.defaults(), name.clone());
        self.blocking(move || Ok(catalog.table_exists(&defaults, &name.0)?)).await
    }

    pub(super) fn ensure_not_a_view(&self, name: &TableName) -> Result<()> {
        match self.state.views.lock().find(name) {
            Some(_) => Err(Error::Invalid(format!("{name} is a temporary view, not a table"))),
            None => Ok(()),
        }
    }
}

/// A query's columns as a table's.
pub(super) fn fields_of(query: &Resolved) -> Fields {
    let columns = query.columns.iter();
    columns.map(|it| annotated_field(&it.name, &it.data_type, it.metadata.as_deref())).collect()
}
