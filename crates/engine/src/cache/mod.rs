//! Computes a view once for all of its readers.

mod demand;
mod frames;
mod ledger;
mod mentions;
mod piece;
mod provider;
mod reads;
mod store;
mod worth;

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::LogicalPlan;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::bound::BoundView;
use crate::executor::{Executor, SharedTask, share};
use crate::planner::prune_columns;
use demand::Reader;
use frames::Frames;
use ledger::{Decision, Ledger, Order};
use reads::Read;
use store::Store;
use worth::{Stakes, Worth, is_not_worth_holding};

pub use ledger::ViewUse;
pub(crate) use provider::{hold, reads_in_order};
pub(crate) use reads::{inline_all, is_glance, is_ordered};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CacheMode {
    /// Holds the views that are asked for, and those that are costly and have several readers.
    #[default]
    Automatic,
    /// Holds a view only where `CACHE TABLE` changes results, by freezing one that is not
    /// repeatable.
    Off,
}

pub(crate) struct Cache {
    executor: Executor,
    ledger: Mutex<Ledger>,
    frames: Mutex<Frames>,
}

/// The query whose views are being replaced.
struct Whole {
    plan: LogicalPlan,
    /// Finding it plans the whole query, which may have a thousand reads.
    rows_scanned: OnceCell<Option<usize>>,
}

impl Whole {
    fn new(plan: LogicalPlan) -> Self {
        Self { plan, rows_scanned: OnceCell::new() }
    }
}

impl Cache {
    pub fn new(mode: CacheMode, executor: Executor) -> Self {
        Self { executor, ledger: Mutex::new(Ledger::new(mode)), frames: Mutex::default() }
    }

    /// The ledger must not be held across an await.
    pub fn ledger(&self) -> parking_lot::MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    /// Taken before the ledger, where both are needed.
    pub fn frames(&self) -> parking_lot::MutexGuard<'_, Frames> {
        self.frames.lock()
    }

    pub fn finished(&self, activity: &str) {
        let (mut frames, mut ledger) = (self.frames(), self.ledger());
        frames.finished(activity, &mut ledger);
        ledger.finished(activity);
    }

    /// Notes that the activity is going to run this plan.
    pub fn expect(&self, activity: &str, plan: LogicalPlan) -> Result<()> {
        self.expect_via(&Reader::new(activity), plan)
    }

    fn expect_via(&self, reader: &Reader, plan: LogicalPlan) -> Result<()> {
        if reads::has_views(&plan)? {
            for read in reads::find(&prune_columns(plan)?)? {
                self.ledger().demand.expect(reader, &read);
                self.expect_via(&reader.via(read.view.lineage), read.plan()?)?;
            }
        }
        Ok(())
    }

    /// Replaces each view in the plan by its held rows, filling them if need be, or by its plan.
    pub async fn expand(
        self: &Arc<Self>,
        plan: LogicalPlan,
        activity: &str,
    ) -> Result<LogicalPlan> {
        self.expand_via(plan.clone(), &Whole::new(plan), &Reader::new(activity)).await
    }

    fn expand_via<'a>(
        self: &'a Arc<Self>,
        plan: LogicalPlan,
        whole: &'a Whole,
        reader: &'a Reader,
    ) -> BoxFuture<'a, Result<LogicalPlan>> {
        let expanded = async move {
            if !reads::has_views(&plan)? {
                return Ok(plan);
            }
            let plan = prune_columns(plan)?;
            let mut replacements = Vec::new();
            for read in reads::find(&plan)? {
                replacements.push(match self.rows_for(&read, whole, reader).await? {
                    Some(rows) => provider::scan(&read, rows)?,
                    None => {
                        self.ledger().count_computation(&read.view.name);
                        self.expand_via(read.plan()?, whole, &reader.via(read.view.lineage)).await?
                    }
                });
            }
            reads::replace(plan, replacements)
        };
        expanded.boxed()
    }

    async fn rows_for(
        self: &Arc<Self>,
        read: &Read,
        whole: &Whole,
        reader: &Reader,
    ) -> Result<Option<Arc<Store>>> {
        let readers = self.ledger().readers_if_automatic(read);
        let pays = match readers {
            Some(readers) => self.saves_reading(read, whole, readers).await,
            None => false,
        };
        let decision = self.ledger().read(read, reader, pays, self.starter(&read.view, reader));
        match decision {
            Decision::Compute => Ok(None),
            Decision::Use(rows) => Ok(Some(rows)),
            Decision::Await(fill) => match fill.await {
                Ok(rows) => Ok(Some(rows)),
                // The fault may lie in a row or column that this reader has no use for.
                Err(error) if read.view.repeatable => {
                    tracing::debug!("{:?} could not be cached: {error}", read.view);
                    Ok(None)
                }
                Err(error) => Err(DataFusionError::Shared(error)),
            },
        }
    }

    /// False if the query skips so many files that its like would not read the whole view
    /// between them.
    async fn saves_reading(&self, read: &Read, query: &Whole, readers: usize) -> bool {
        let scanned = async |plan: &LogicalPlan| {
            self.executor.planner().rows_scanned(inline_all(plan.clone()).ok()?).await.ok()
        };
        let by_query = *query.rows_scanned.get_or_init(|| scanned(&query.plan)).await;
        match (by_query, scanned(&read.view.plan).await) {
            (Some(by_query), Some(by_view)) => by_query.saturating_mul(readers) >= by_view,
            _ => false,
        }
    }

    /// Computes a view that `CACHE TABLE` has asked for, unless it is held or nobody will read it.
    pub async fn fill(self: &Arc<Self>, view: &Arc<BoundView>, activity: &str) -> Result<()> {
        let fill = self.ledger().fill_requested(view, self.starter(view, &Reader::new(activity)));
        match fill {
            Decision::Await(fill) => match fill.await {
                Err(error) if !is_not_worth_holding(&error) => Err(DataFusionError::Shared(error)),
                _ => Ok(()),
            },
            Decision::Compute | Decision::Use(_) => Ok(()),
        }
    }

    /// A fill is a task of its own, so it lasts for as long as any reader waits for it.
    fn starter(
        self: &Arc<Self>,
        view: &Arc<BoundView>,
        reader: &Reader,
    ) -> impl FnOnce(Order) -> SharedTask<Arc<Store>> + use<> {
        let (cache, view, reader) = (self.clone(), view.clone(), reader.via(view.lineage));
        move |Order { entry, columns, stakes }| {
            share(async move {
                let rows = cache.compute(&Read::new(view, columns), &reader, stakes).await;
                cache.ledger().filled(entry, rows.as_ref().ok());
                rows
            })
        }
    }

    async fn compute(
        self: &Arc<Self>,
        read: &Read,
        reader: &Reader,
        stakes: Option<Stakes>,
    ) -> Result<Arc<Store>> {
        let plan = read.plan()?;
        let plan = self.expand_via(plan.clone(), &Whole::new(plan), reader).await?;
        let spilled = self.ledger().spill_counter(&read.view.name);
        let (executor, forecast) = (self.executor.clone(), plan.clone());
        let effort = move || executor.planner().effort(forecast).ok();
        let worth = stakes.map(|stakes| Arc::new(Worth::new(stakes, effort)));
        let memory = self.executor.memory();
        let fill = |job| Store::fill(job, &read.columns, memory, &spilled, worth.clone());
        self.executor.attempt(&plan, &CancellationToken::new(), fill).await
    }
}
