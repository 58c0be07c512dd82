//! What the tables of a run share, and the stages that each goes through.

use std::collections::HashSet;
use std::mem::take;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use lakewarden_delta::{LogFiles, Table, now, salvage_references};
use lakewarden_store::{MemoryBudget, Reservation, parallel};

use super::VOrderWriter;
use super::job::Job;
use crate::budget::Budget;
use crate::error::contain;
use crate::execute::Execution;
use crate::inspect::{Inspection, references};
use crate::plan::{Plan, checkpoint_action};
use crate::policy::{Rules, milliseconds};
use crate::{Error, Limits, Policy, Progress, Remembered, Result, Shape, Status, Step, Waiver};

/// A log that takes less memory is simply loaded.
const WORTH_AN_OUTLINE: u64 = 16 << 20;

pub(super) struct Context<'a> {
    pub waivers: &'a [Waiver],
    pub limits: Limits,
    pub budget: Budget<'a>,
    pub remembered: &'a Remembered,
    pub progress: &'a dyn Progress,
    /// Names of files that some table refers to by absolute path.
    pub shared: HashSet<String>,
    /// Always reserved from before `rewrite_memory`, so that the two cannot deadlock.
    log_memory: MemoryBudget,
    rewrite_memory: MemoryBudget,
    /// What is left for keeping inspections between the stages.
    spare_memory: AtomicU64,
    pub fabric_jobs: AtomicUsize,
    /// Whether any table may be vacuumed, which makes every table's references matter.
    may_vacuum: bool,
}

impl<'a> Context<'a> {
    pub fn new(
        waivers: &'a [Waiver],
        limits: Limits,
        remembered: &'a Remembered,
        progress: &'a dyn Progress,
        jobs: &[Job],
    ) -> Self {
        let percent = limits.percent_of_memory();
        Self {
            waivers,
            limits,
            budget: Budget::new(limits, 50 * percent, progress),
            remembered,
            progress,
            shared: HashSet::new(),
            log_memory: MemoryBudget::new(25 * percent),
            rewrite_memory: MemoryBudget::new(50 * percent),
            // A lone table would only be read into the same memory again.
            spare_memory: AtomicU64::new(if jobs.len() == 1 { u64::MAX } else { 10 * percent }),
            fabric_jobs: AtomicUsize::new(0),
            may_vacuum: jobs.iter().any(|job| job.policy.runs(Step::Vacuum)),
        }
    }

    /// One failure stops one table.
    pub fn each(
        &self,
        stage: &'static str,
        threads: usize,
        jobs: Vec<&mut Job>,
        work: impl Fn(&mut Job) -> Result<()> + Sync,
    ) {
        if jobs.is_empty() {
            return;
        }
        self.progress.begin(stage, jobs.len(), jobs.iter().map(|job| job.bytes_to_rewrite()).sum());
        parallel::map(jobs, threads, |job| {
            job.report.actions.retain(|_| job.report.status != Status::Planned);
            let started = Instant::now();
            if let Err(error) = contain(|| work(job)) {
                job.stop(error);
            }
            job.report.seconds += started.elapsed().as_secs_f64();
            self.progress.finished(&job.report);
        });
    }

    /// A table that refers to others' files is never skipped: its references must be read.
    fn remember(&self, job: &Job, table: &Table, due: i64, left_undone: &[String]) {
        if !job.may_be_clone {
            self.remembered.record(job.key(), table, &job.policy, due, left_undone);
        }
    }

    /// Plans to rewrite at most `allowance` bytes.
    pub fn inspect(&self, job: &mut Job, read_footers: bool, allowance: u64) -> Result<()> {
        if let Some(halt) = self.budget.halt() {
            job.defer(halt);
            return Ok(());
        }
        job.inspection = None;
        let store = job.found.store.clone();
        let recognised = self.remembered.recall_recognised(job.key(), store.as_ref());
        let log = match recognised {
            Some(_) => LogFiles::default(),
            None => list_log(job)?,
        };
        if let Some(record) = recognised.or_else(|| self.remembered.recall(job.key(), &log)) {
            job.report.conclude(Status::Planned, &record.left_undone);
            job.own = record.own;
            return Ok(());
        }
        let memory = log.replay_memory(store.as_ref())?;
        let _reservation = self.log_memory.reserve(memory);
        let table = match self.needs_only_outline(job, memory) {
            true => Table::outline(store, log)?,
            false => self.load_with_references(job, log)?,
        };
        if job.found.excluded {
            self.remember(job, &table, now() + milliseconds(job.policy.orphan_age), &[]);
            return Ok(());
        }
        job.report.before = Shape::known(&table);
        let stride = self.budget.stride(job.wait);
        let mut inspection = Inspection::new(table, &job.found, &job.policy, stride)?;
        let rules = Rules::new(&job.policy, &inspection.table)?;
        // Writing a checkpoint reads an outline's files anyway.
        if job.report.before.is_none()
            && (read_footers || checkpoint_action(&inspection.table, &rules, false).is_none())
        {
            inspection.table.count_files()?;
            job.report.before = Shape::known(&inspection.table);
        }
        job.own = rules.own;
        inspection.survey(&job.policy, &self.shared, read_footers)?;
        job.plan = inspection.plan(&job.policy, &self.shared, allowance)?;
        job.report.deferred = job.plan.postponed.map(|(halt, files)| halt.defer(files));
        job.report.actions.clone_from(&job.plan.actions);
        job.report.conclude(Status::Planned, &job.plan.left_undone);
        let memory = memory + inspection.listing.entries.len() as u64 * 256;
        if job.plan.actions.is_empty() {
            if job.report.deferred.is_none() {
                self.remember(job, &inspection.table, job.plan.due, &job.plan.left_undone);
            }
        } else if self
            .spare_memory
            .fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(memory))
            .is_ok()
        {
            job.inspection = Some(inspection.into());
        } else {
            job.insight = inspection.insight;
        }
        Ok(())
    }

    fn needs_only_outline(&self, job: &Job, memory: u64) -> bool {
        let only_checkpoints =
            job.policy.steps.iter().eq(&[Step::Checkpoint]) && !job.policy.enforce;
        only_checkpoints && !self.may_vacuum && memory > WORTH_AN_OUTLINE
    }

    fn load_with_references(&self, job: &mut Job, log: LogFiles) -> Result<Table> {
        let (store, ownership) = (job.found.store.clone(), log.ensure_owned());
        let read = Table::load(store.clone(), log).map_err(Error::from);
        match read.and_then(|table| Ok((references(&table, &job.policy)?, table))) {
            Ok((references, table)) => {
                job.may_be_clone = !references.is_empty();
                self.remembered.note_references(store.as_ref(), references, true);
                Ok(table)
            }
            Err(error) => {
                let salvaged = salvage_references(store.as_ref(), &LogFiles::list(store.as_ref())?);
                self.remembered.note_references(store.as_ref(), salvaged, false);
                ownership?;
                Err(error)
            }
        }
    }

    /// The inspection that was kept, or a new one.
    pub fn reopen(&self, job: &mut Job) -> Result<(Box<Inspection>, Option<Reservation<'_>>)> {
        if let Some(kept) = job.inspection.take() {
            return Ok((kept, None));
        }
        let log = list_log(job)?;
        let memory = log.replay_memory(job.found.store.as_ref())?;
        let reservation = self.log_memory.reserve(memory);
        let load = if self.needs_only_outline(job, memory) { Table::outline } else { Table::load };
        let table = load(job.found.store.clone(), log)?;
        let inspection =
            Inspection::new(table, &job.found, &job.policy, self.budget.stride(job.wait))?;
        Ok((Inspection { insight: take(&mut job.insight), ..inspection }.into(), Some(reservation)))
    }

    /// Runs `work` on the table, and notes what is left of it even after a failure.
    fn with_execution<T>(
        &self,
        inspection: &mut Inspection,
        Job { policy, report, spending, .. }: &mut Job,
        work: impl FnOnce(&mut Execution<'_>) -> Result<T>,
    ) -> Result<T> {
        let rules = &Rules::new(policy, &inspection.table)?;
        let (shared, memory, progress) = (&self.shared, &self.rewrite_memory, self.progress);
        let outcome = work(&mut Execution {
            inspection,
            rules,
            shared,
            memory,
            progress,
            budget: &self.budget,
            spending,
            done: &mut report.actions,
        });
        report.after = Shape::known(&inspection.table);
        report.before = report.before.or(report.after);
        outcome
    }

    pub fn execute(&self, job: &mut Job) -> Result<()> {
        if let Some(halt) = self.budget.halt() {
            job.defer(halt);
            return Ok(());
        }
        let (mut inspection, _reservation) = self.reopen(job)?;
        let plan = take(&mut job.plan);
        let remainder = self.with_execution(&mut inspection, job, |it| it.run(&plan))?;
        job.report.deferred = remainder.deferred;
        job.report.conclude(Status::Maintained, &remainder.left_undone);
        let table = &mut inspection.table;
        let version = table.version();
        // A record needs the tag of the last commit, which only a listing gives.
        if table.store().is_remote()
            && (table.witness().0 == version
                || table.refresh().is_ok() && table.version() == version)
            && let Some(due) = remainder.due
        {
            self.remember(job, table, due, &remainder.left_undone);
        }
        job.needs_fabric = remainder.needs_fabric && job.report.deferred.is_none();
        if job.needs_fabric {
            job.insight = inspection.insight;
        }
        Ok(())
    }

    pub fn hand_to_fabric(&self, job: &mut Job, writer: Option<&dyn VOrderWriter>) -> Result<()> {
        let (mut inspection, _reservation) = self.reopen(job)?;
        let Some(fabric) = job.found.fabric.take() else { return Ok(()) };
        let location = job.report.location.clone();
        let optimize = |zorder: &[String], purges| match writer {
            Some(writer) => writer.optimize(&location, zorder, purges),
            None => {
                self.fabric_jobs.fetch_add(1, Relaxed);
                fabric.optimize_with_vorder(zorder, purges).map_err(|error| error.to_string())
            }
        };
        self.with_execution(&mut inspection, job, |it| it.hand_to_fabric(optimize))?;
        // Fabric's commit may have made vacuum or a checkpoint due.
        let plan = inspection.plan(&job.policy, &self.shared, u64::MAX)?;
        let postponed = job.spending.halt.map(|halt| (halt, plan.outstanding));
        let mut plan = Plan { postponed, ..plan };
        plan.actions.retain(|action| action.action != Step::Optimize);
        job.report.deferred =
            self.with_execution(&mut inspection, job, |it| it.run(&plan))?.deferred;
        job.report.conclude(Status::Maintained, &[]);
        Ok(())
    }
}

/// Without the log's past, unless the plan is sure to ask for it.
fn list_log(job: &Job) -> Result<LogFiles> {
    let Policy { pins, zorder, .. } = &*job.policy;
    let needs_past = job.policy.runs(Step::CleanLog) || !pins.is_empty() || !zorder.is_empty();
    let list = if needs_past { LogFiles::list } else { LogFiles::list_recent };
    Ok(list(job.found.store.as_ref())?)
}
