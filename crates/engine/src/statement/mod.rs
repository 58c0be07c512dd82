//! Runs or rehearses one statement.

mod alter;
mod assign;
mod convert;
mod edit;
mod files;
mod insert;
mod inspect;
mod maintain;
mod merge;
mod modify;
mod query;
mod save;
mod state;
mod table;
mod target;
mod variable;
mod view;
mod writer;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::error::DataFusionError;
use lakewarden_functions::{Settings, Type};
use lakewarden_resolver::Column;
use lakewarden_sql::Statement;
use lakewarden_tables::{Catalog, Defaults, Optimize};
use tokio_util::sync::CancellationToken;

use crate::binder::Binder;
use crate::cache::Cache;
use crate::executor::Executor;
use crate::{Activity, Error, Result, Rows};

pub(crate) use state::{Shared, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Make every check and tell the cache what is coming, but touch no rows.
    Rehearsal,
    Effects,
    Rows,
}

pub(crate) struct Runner<'a> {
    pub state: &'a State,
    pub cache: &'a Arc<Cache>,
    pub executor: &'a Executor,
    pub activity: &'a Activity,
    pub cancellation: &'a CancellationToken,
    pub purpose: Purpose,
}

impl Runner<'_> {
    pub async fn run(&self, statement: Statement) -> Result<Rows> {
        match statement {
            Statement::Query(query) => return self.query(query).await,
            Statement::Explain(query) => return self.explain(query).await,
            Statement::Set { key, value } => return self.set(&key, value),
            Statement::Optimize { vorder: true, .. } => {
                return Err(Error::Unsupported("OPTIMIZE with VORDER".into()));
            }
            Statement::Optimize { table, full, filter, zorder_by, .. } => {
                let optimize = Optimize { zorder_by, full, ..Optimize::default() };
                return self.optimize(table, filter, optimize).await;
            }
            Statement::Purge { table, filter } => {
                let purge = Optimize { purge: true, ..Optimize::default() };
                return self.optimize(table, filter, purge).await;
            }
            Statement::Merge(merge) => return Box::pin(self.merge(*merge)).await,
            Statement::Modify(modify) => return Box::pin(self.modify(modify)).await,
            Statement::Restore { table, to } => return self.restore(table, to).await,
            Statement::Inspect(inspect) => return self.inspect(inspect).await,
            Statement::Vacuum { table, retain_hours, dry_run } => {
                return self.vacuum(table, retain_hours, dry_run).await;
            }
            Statement::CreateView(view) => self.create_view(view).await?,
            Statement::DropView { name, if_exists } => self.drop_view(&name, if_exists)?,
            Statement::CacheTable { name, lazy, query } => self.cache(name, lazy, query).await?,
            Statement::UncacheTable { name, if_exists } => self.uncache(name, if_exists).await?,
            Statement::ClearCache => self.clear_cache(),
            Statement::RefreshTable(name) => self.refresh(name).await?,
            Statement::CreateTable(table) => self.create_table(table, self.writer()?).await?,
            Statement::Insert(insert) => Box::pin(self.insert(insert, self.writer()?)).await?,
            Statement::Save(save) => Box::pin(self.save(save)).await?,
            Statement::Truncate(table) => Box::pin(self.truncate(table)).await?,
            Statement::Alter { table, change } => self.alter(table, change).await?,
            Statement::DropTable { name, if_exists } => self.drop_table(name, if_exists).await?,
            Statement::CreateSchema { name, if_not_exists } => {
                self.catalog().create_schema(&self.defaults(), &name.0, if_not_exists).await?;
            }
            Statement::WriteFiles(write) => self.write_files(write).await?,
            Statement::DropSchema { name, if_exists, cascade } => {
                self.catalog().drop_schema(&self.defaults(), &name.0, if_exists, cascade).await?;
            }
            Statement::Variable(change) => self.change_variable(change).await?,
            Statement::Reset(key) => self.state.config.lock().reset(key.as_deref()),
            Statement::Use(name) => {
                let (catalog, from) = (self.catalog().clone(), self.defaults());
                let to = self.blocking(move || Ok(catalog.use_namespace(&from, &name.0)?)).await?;
                self.state.redirect(&self.activity.defaults, to);
            }
        }
        Ok(Rows::default())
    }

    fn set(&self, key: &str, value: Option<String>) -> Result<Rows> {
        let mut config = self.state.config.lock();
        if let Some(value) = value {
            config.set(key, &value)?;
        }
        let value = config.get(key).unwrap_or("<undefined>");
        text_row(&[("key", key), ("value", value)])
    }

    fn rehearsing(&self) -> bool {
        self.purpose == Purpose::Rehearsal
    }

    fn catalog(&self) -> &Catalog {
        &self.state.catalog
    }

    pub fn defaults(&self) -> Defaults {
        self.state.defaults(&self.activity.defaults)
    }

    pub fn settings(&self) -> Result<Settings> {
        self.state.config.lock().settings()
    }

    pub async fn bind<T: Send + 'static>(
        &self,
        settings: &Settings,
        work: impl FnOnce(&Binder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let binder = Binder::new(self, *settings);
        self.blocking(move || work(&binder)).await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.unless_cancelled(async { tokio::task::spawn_blocking(work).await? }).await
    }

    async fn execute<T>(
        &self,
        work: impl Future<Output = Result<T, DataFusionError>>,
    ) -> Result<T> {
        self.unless_cancelled(async { work.await.map_err(|it| self.executor.explain(it)) }).await
    }

    /// Dropping the work stops every task that it started.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.cancellation.run_until_cancelled(work).await;
        // A function that has noticed the cancellation fails in its own words.
        let outcome = outcome.filter(|it| it.is_ok() || !self.cancellation.is_cancelled());
        outcome.unwrap_or(Err(Error::Cancelled))
    }
}

fn text_row(values: &[(&str, &str)]) -> Result<Rows> {
    let text = |value: &str| Arc::new(StringViewArray::from(vec![value])) as ArrayRef;
    let batch = RecordBatch::try_from_iter(values.iter().map(|(name, it)| (name, text(it))));
    rows_of(&batch.map_err(DataFusionError::from)?)
}

fn counts(values: &[(&str, u64)]) -> Result<Rows> {
    let number = |value: u64| Arc::new(Int64Array::from(vec![value as i64])) as ArrayRef;
    let batch = RecordBatch::try_from_iter(values.iter().map(|(name, it)| (name, number(*it))));
    rows_of(&batch.map_err(DataFusionError::from)?)
}

fn rows_of(batch: &RecordBatch) -> Result<Rows> {
    let mut columns = Vec::new();
    let mut arrays = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let data_type = Type::from_arrow(field.data_type())?;
        let array = cast(array, &data_type.to_arrow()).map_err(DataFusionError::from)?;
        arrays.push((field.name(), array));
        columns.push(Column::new(field.name(), data_type, true));
    }
    let batch = RecordBatch::try_from_iter(arrays).map_err(DataFusionError::from)?;
    Ok(Rows { columns, batches: vec![batch], settings: Settings::default() })
}
