//! OPTIMIZE and VACUUM, which are maintenance of one table.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Field};
use lakewarden_estate::{Discovery, Filter, Target};
use lakewarden_maintain::{
    Action, Limits, Maintenance, PartitionFilter, Policy, Progress, Remembered, Report, Status,
    Step, VOrder,
};
use lakewarden_store::parallel::CORES;
use tokio_util::sync::CancellationToken;

use super::destination::{Destination, Start};
use super::{WriteOptions, vorder};
use crate::snapshot::{DataFile, Snapshot};
use crate::{Catalog, DeltaTable, Error, Partitions, Result, unblocked};

/// The rest is left to queries that run meanwhile.
const MEMORY_SHARE: u64 = 4;

#[derive(Default)]
pub struct Optimize {
    /// Without any, all.
    pub partitions: Option<Partitions>,
    pub zorder_by: Vec<String>,
    /// Also cluster again what was clustered by other columns.
    pub full: bool,
    /// Rewrite every file that has deleted rows or dropped columns.
    pub purge: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Vacuum {
    /// Without one, the table's own retention.
    pub retain: Option<Duration>,
    pub dry_run: bool,
    pub allow_short_retention: bool,
}

struct Stop(CancellationToken);

impl Progress for Stop {
    fn should_stop(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl Catalog {
    /// Returns the table's `path`, and `metrics` with the numbers of files added and removed.
    ///
    /// After cancellation, the rewrites that had finished are committed and the rest removed.
    pub async fn optimize(
        &self,
        table: &DeltaTable,
        optimize: Optimize,
        options: &WriteOptions,
    ) -> Result<RecordBatch> {
        let own = options.clone();
        let actions = self.maintain(table, &options.cancel, move |catalog, snapshot, stop| {
            let policy = optimize.policy(snapshot, &own)?;
            catalog.with_plan(snapshot, &policy, stop, |plan| catalog.actions_of(plan.execute()))
        });
        let actions = actions.await?;
        let done = || actions.iter().filter(|action| action.action == Step::Optimize);
        let metric = |name: &str, count: u64| -> (_, ArrayRef) {
            let field = Arc::new(Field::new(name, DataType::Int64, true));
            (field, Arc::new(Int64Array::from(vec![count as i64])))
        };
        let metrics = vec![
            metric("numFilesAdded", done().map(|action| action.files_written).sum()),
            metric("numFilesRemoved", done().map(|action| action.files).sum()),
        ];
        Ok(RecordBatch::try_from_iter([
            ("path", Arc::new(StringViewArray::from(vec![table.location()])) as ArrayRef),
            ("metrics", Arc::new(StructArray::from(metrics))),
        ])?)
    }

    /// Returns the table's `path`, or in a dry run that of each file that would go.
    pub async fn vacuum(
        &self,
        table: &DeltaTable,
        vacuum: Vacuum,
        cancel: &CancellationToken,
    ) -> Result<RecordBatch> {
        let Vacuum { retain, dry_run, allow_short_retention } = vacuum;
        let steps = [Step::Vacuum].into();
        let policy = Policy { steps, retain, allow_short_retention, ..Policy::default() };
        let unneeded = self.maintain(table, cancel, move |catalog, snapshot, stop| {
            catalog.with_plan(snapshot, &policy, stop, |plan| match dry_run {
                true => {
                    catalog.actions_of(plan.preview())?;
                    Ok(plan.to_vacuum().flat_map(|(_, files)| files.to_vec()).collect())
                }
                false => catalog.actions_of(plan.execute()).map(|_| Vec::new()),
            })
        });
        let (unneeded, root) = (unneeded.await?, table.location());
        let paths = match dry_run {
            true => unneeded.iter().map(|file| format!("{root}/{file}")).collect(),
            false => vec![root],
        };
        Ok(RecordBatch::try_from_iter([(
            "path",
            Arc::new(StringViewArray::from(paths)) as ArrayRef,
        )])?)
    }

    /// The work is stopped too if this future is dropped.
    async fn maintain<T: Send + 'static>(
        &self,
        table: &DeltaTable,
        cancel: &CancellationToken,
        work: impl FnOnce(&Self, &Snapshot, &Stop) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (catalog, table, stop) = (self.clone(), table.clone(), Stop(cancel.child_token()));
        let _guard = stop.0.clone().drop_guard();
        unblocked(move || {
            work(&catalog, &table.snapshot, &stop).map_err(|it| it.about(table.name()))
        })
        .await
    }

    /// In a dry run of the graph, nothing is planned.
    fn with_plan<T: Default>(
        &self,
        snapshot: &Snapshot,
        policy: &Policy,
        stop: &Stop,
        work: impl FnOnce(Maintenance<'_>) -> Result<T>,
    ) -> Result<T> {
        snapshot.definition.ensure_supported()?;
        let Some(destination) = self.destination(&snapshot.place, Start::RealRows)? else {
            return Ok(T::default());
        };
        let discovery = self.discover(&destination, policy.steps.contains(&Step::Vacuum))?;
        let limits = Limits {
            memory: self.shared.memory.limit / MEMORY_SHARE,
            tables_at_once: 2 * *CORES,
            fabric_jobs_at_once: 1,
            ..Limits::default()
        };
        let remembered = Remembered::default();
        work(Maintenance::plan(discovery, policy, limits, &remembered, stop, false))
    }

    fn actions_of(&self, mut report: Report) -> Result<Vec<Action>> {
        if report.stopped {
            return Err(Error::Cancelled);
        }
        let outcome =
            report.tables.pop().ok_or_else(|| Error::invalid("it was dropped meanwhile"))?;
        // A trial leaves the real table's files where they are, and is right to.
        let is_finished = outcome.status != Status::Failed && self.shared.trial.is_some();
        match outcome.reason.filter(|_| !is_finished) {
            Some(reason) if report.lacks_consent => Err(Error::invalid(format!(
                "{reason} (in SQL, SET spark.databricks.delta.retentionDurationCheck.enabled = false)"
            ))),
            Some(reason) => Err(Error::Invalid(reason)),
            None => Ok(outcome.actions),
        }
    }

    /// `with_neighbours` adds the lakehouse's other tables, only so that a shallow clone among them
    /// keeps the files that it needs.
    fn discover(&self, destination: &Destination, with_neighbours: bool) -> Result<Discovery> {
        let above = std::iter::successors(destination.folder.split(), |(folder, _)| folder.split());
        let tables = above.take(3).find(|(_, name)| name == "Tables").filter(|_| with_neighbours);
        let targets: Vec<Target> = (tables.into_iter().map(|(root, name)| root.join(&name)))
            .chain([destination.folder.clone()])
            .collect();
        let Discovery { mut tables, failures, .. } =
            self.shared.estate.discover(&targets, &Filter::default());
        if let Some(failure) = failures.into_iter().next() {
            return Err(Error::invalid(format!("{}: {}", failure.name, failure.reason)));
        }
        for table in &mut tables {
            table.excluded = table.store.location() != destination.store.location();
        }
        Ok(Discovery { tables, ..Discovery::default() })
    }
}

impl Optimize {
    fn policy(self, snapshot: &Snapshot, options: &WriteOptions) -> Result<Policy> {
        let mut files = Vec::new();
        for file in &snapshot.files {
            let is_chosen = self.partitions.as_ref().map_or(Ok(true), |it| it.holds(&file.add))?;
            files.extend(is_chosen.then_some(file));
        }
        vorder::ensure_droppable(snapshot, &files, "optimizing", options)?;
        let definition = &snapshot.definition;
        let partition_of = |file: &&DataFile| -> Vec<_> {
            let value = |name| file.add.partition_values.get_ignoring_case(name).map(String::from);
            let fields = definition.partition_fields();
            fields
                .map(|it| (it.name.clone(), value(it.physical_name(definition.column_mapping))))
                .collect()
        };
        let chosen =
            |_| PartitionFilter::exact(files.iter().map(partition_of).collect::<BTreeSet<_>>());
        Ok(Policy {
            steps: [Step::Optimize, Step::Checkpoint].into(),
            vorder: if options.vorder == Some(false) { VOrder::Drop } else { VOrder::Skip },
            partitions: self.partitions.map(chosen),
            zorder: self.zorder_by,
            recluster: self.full,
            purge: self.purge,
            ..Policy::default()
        })
    }
}
