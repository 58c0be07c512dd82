//! Spreading a planned run over other machines.
//!
//! This process plans as ever, and deals the tables out in batches. Whoever gets a batch inspects
//! its tables afresh and commits in the ordinary way. So a batch may be repeated or run twice at
//! once: of two rewrites of the same files, only one can commit.

mod batch;
mod credit;
mod deal;
mod work;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use lakewarden_delta::data::Obstacle;
use lakewarden_delta::now;
use lakewarden_store::parallel;

use self::batch::{Assignment, Finished};
pub use self::batch::{Batch, Returned};
use super::context::Context;
use super::job::Job;
use crate::error::contain;
use crate::policy::milliseconds;
use crate::{Action, Result, Shape, Status, Step};

/// A batch is given up when this many hand-overs in a row were cut short with nothing done.
const FRUITLESS_TRIES: u32 = 8;
/// For each batch that did not report.
const TABLES_READ_AT_ONCE: usize = 8;

/// Other processes, each of which can [`Batch::carry_out`] one batch at a time.
pub trait Crew: Sync {
    fn size(&self) -> usize;

    /// Blocks until one of them has finished, or none can.
    fn carry_out(&self, batch: &Batch) -> Result<Returned, String>;
}

struct Spread<'a, 'j> {
    context: &'a Context<'a>,
    crew: &'a dyn Crew,
    /// By location.
    jobs: HashMap<String, Mutex<&'j mut Job>>,
    /// The tables that any task may have changed.
    handed_over: Mutex<HashSet<String>>,
}

pub(super) fn execute(context: &Context<'_>, mut jobs: Vec<&mut Job>, crew: &dyn Crew) {
    if jobs.is_empty() {
        return;
    }
    context.progress.begin("Maintaining", jobs.len(), 0);
    let rounds = deal::rounds(context, &mut jobs, crew.size());
    let jobs = jobs.into_iter().map(|job| {
        job.report.actions.clear();
        (job.report.location.clone(), Mutex::new(job))
    });
    let spread = Spread { context, crew, jobs: jobs.collect(), handed_over: Mutex::default() };
    for batches in rounds {
        parallel::map(batches, crew.size(), |assignments| spread.see_through(assignments));
    }
}

impl<'j> Spread<'_, 'j> {
    /// Hands the assignments over, and again what is left whenever a token runs out.
    fn see_through(&self, mut rest: Vec<Assignment>) {
        let mut fruitless = 0;
        while !rest.is_empty() {
            if self.context.budget.halt().is_some() {
                return self.abandon_all(&rest, "");
            }
            let batch = self.batch(rest);
            lock(&self.handed_over).extend(batch.locations().map(str::to_owned));
            let Returned { tables, was_cut_short } = match self.crew.carry_out(&batch) {
                Ok(returned) => returned,
                Err(why) => return self.abandon_all(&batch.assignments, &why),
            };
            let was_fruitful = |(assignment, table): (&Assignment, &Finished)| {
                table.is_whole() || assignment.has_advanced(&table.report)
            };
            let was_fruitful = batch.assignments.iter().zip(&tables).any(was_fruitful);
            fruitless = if was_fruitful { 0 } else { fruitless + 1 };
            let goes_on = was_cut_short && fruitless < FRUITLESS_TRIES;
            rest = Vec::new();
            for (assignment, mut table) in batch.assignments.into_iter().zip(tables) {
                if was_cut_short && !goes_on && table.report.deferred.take().is_some() {
                    table.report.status = Status::Failed;
                    table.report.reason =
                        Some("each token ran out before any work was done".into());
                }
                let is_last = !goes_on || table.is_whole();
                let rewritten = table.rewritten();
                if assignment.files.is_none() {
                    self.take_in(table, is_last);
                }
                rest.extend((!is_last).then_some(Assignment { rewritten, ..assignment }));
            }
        }
    }

    fn batch(&self, assignments: Vec<Assignment>) -> Batch {
        let limits = self.context.limits;
        let left = |end: Instant| milliseconds(end.saturating_duration_since(Instant::now()));
        Batch {
            assignments,
            shared: self.context.shared.clone(),
            deadline: limits.deadline.map(|end| now().saturating_add(left(end))),
            max_rewrite: limits.max_rewrite,
        }
    }

    fn take_in(&self, mut table: Finished, is_last: bool) {
        let mut job = self.job(&table.report.location);
        let actions = table.report.actions.iter_mut();
        actions.zip(table.vacuumed).for_each(|(action, paths)| action.paths = paths);
        // A rewrite is counted from the log, and a repeat's vacuum from the table's folder, so the
        // later count includes the earlier.
        let includes = |later: &Action, earlier: &Action| match earlier.action {
            Step::Optimize => later.action == Step::Optimize,
            _ => earlier.paths.first().is_some_and(|path| later.paths.contains(path)),
        };
        job.report
            .actions
            .retain(|it| !table.report.actions.iter().any(|later| includes(later, it)));
        credit::add(&mut job.report.actions, table.report.actions);
        let report = &mut job.report;
        (report.status, report.reason) = (table.report.status, table.report.reason);
        if !report.actions.is_empty() && report.status != Status::Failed {
            report.status = Status::Maintained;
        }
        report.deferred = table.report.deferred;
        report.after = table.report.after.or(table.report.before).or(report.after);
        report.seconds += table.report.seconds;
        job.spending.was_cut_short |= table.was_cut_short;
        if !is_last {
            return;
        }
        job.plan = Default::default();
        job.needs_fabric = table.vordered.is_some();
        let vordered = table.vordered.into_iter().flatten();
        job.insight.obstacles.extend(vordered.map(|path| (path, Obstacle::VOrder)));
        if let Some(record) = table.record {
            self.context.remembered.keep(job.key(), record);
        }
        self.context.progress.finished(&job.report);
    }

    /// What a part leaves undone falls to the whole table's turn, so only that is reported.
    fn abandon_all(&self, assignments: &[Assignment], why: &str) {
        let whole = assignments.iter().filter(|assignment| assignment.files.is_none());
        parallel::map(whole, TABLES_READ_AT_ONCE, |assignment| self.abandon(assignment, why));
    }

    fn abandon(&self, assignment: &Assignment, why: &str) {
        let mut job = self.job(&assignment.location);
        let may_have_changed = lock(&self.handed_over).contains(&assignment.location);
        let read = may_have_changed.then(|| contain(|| self.read_back(&mut job, assignment)));
        let failure = match (read, self.context.budget.halt()) {
            (Some(Err(error)), _) => {
                job.report.after = None;
                Some(format!("its task did not report, and what it did cannot be read: {error}"))
            }
            (_, None) => Some(format!("its task did not finish: {why}")),
            (_, Some(_)) if job.plan.actions.is_empty() => {
                let left_undone = std::mem::take(&mut job.plan.left_undone);
                job.report.deferred = None;
                job.report.conclude(Status::Maintained, &left_undone);
                None
            }
            (_, Some(halt)) => {
                job.defer(halt);
                None
            }
        };
        if failure.is_some() {
            (job.report.status, job.report.deferred) = (Status::Failed, None);
            job.report.reason = failure;
        }
        self.context.progress.finished(&job.report);
    }

    /// Learns from the table itself what tasks have done without reporting, and what is left.
    fn read_back(&self, job: &mut Job, assignment: &Assignment) -> Result<()> {
        let Assignment { version, planned, to_vacuum, .. } = assignment;
        let (inspection, _reservation) = self.context.reopen(job)?;
        let (table, done) = (&inspection.table, &mut job.report.actions);
        job.plan = inspection.plan(&job.policy, &self.context.shared, u64::MAX)?;
        job.report.after = Shape::known(table);
        if let Some(version) = version {
            let store = table.store().as_ref();
            credit::correct(done, credit::rewrites(store, version + 1..=table.version(), planned)?);
        }
        credit::correct(done, credit::vacuumed(&inspection.listing, planned, to_vacuum));
        let is_untouched = done.is_empty() && Some(table.version()) == *version;
        credit::unreported(done, planned, |step| match step {
            // One that was to follow this run's commits is not due without them.
            Step::Checkpoint => !is_untouched && table.commits_since_checkpoint() == 0,
            _ => !job.plan.includes(step),
        });
        Ok(())
    }

    fn job(&self, location: &str) -> MutexGuard<'_, &'j mut Job> {
        lock(&self.jobs[location])
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
