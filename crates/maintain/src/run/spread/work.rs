//! Carrying out a batch, on the machine that was dealt it.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lakewarden_delta::data::Obstacle;
use lakewarden_delta::now;
use lakewarden_estate::{Discovery, FoundTable, Remark};
use lakewarden_store::Entry;

use super::batch::{Assignment, Batch, Finished, Returned, rewrite};
use super::credit;
use crate::listing::Listing;
use crate::run::context::Context;
use crate::run::job::Job;
use crate::{
    Action, Limits, Policies, Policy, Progress, Remembered, Result, Status, Step, TableReport,
};

/// Holds each vacuum to the files that were planned. The run has recorded those already, so their
/// names outlast a task that is lost.
struct AsPlanned<'a> {
    progress: &'a dyn Progress,
    /// By location, each with whether any file was left for a later run.
    tables: HashMap<&'a str, (&'a [String], AtomicBool)>,
}

impl AsPlanned<'_> {
    fn has_spared(&self, table: &str) -> bool {
        self.tables.get(table).is_some_and(|(_, has_spared)| has_spared.load(Relaxed))
    }
}

impl Progress for AsPlanned<'_> {
    fn vacuuming(&self, table: &str, files: &mut Vec<Entry>) {
        let Some((planned, has_spared)) = self.tables.get(table) else { return };
        let (planned, count) = (HashSet::<&String>::from_iter(*planned), files.len());
        files.retain(|file| planned.contains(&file.path));
        has_spared.fetch_or(files.len() < count, Relaxed);
    }

    fn should_stop(&self) -> bool {
        self.progress.should_stop()
    }
}

impl Batch {
    /// `discovery` is a search of the batch's locations. `may_be_repeat` says that another attempt
    /// at the same batch may have run.
    pub fn carry_out(
        self,
        discovery: Discovery,
        policies: &dyn Policies,
        limits: Limits,
        progress: &dyn Progress,
        may_be_repeat: bool,
    ) -> Returned {
        let Self { assignments, shared, deadline, max_rewrite } = self;
        let by_location: HashMap<&str, &Assignment> =
            assignments.iter().map(|it| (it.location.as_str(), it)).collect();
        let remembered = Remembered::default();
        let job = |found: FoundTable| {
            let assignment = by_location.get(found.store.location())?;
            Some(assignment.job(found, policies, &remembered))
        };
        let mut jobs: Vec<Job> = discovery.tables.into_iter().filter_map(job).collect();

        let left = |end: i64| Duration::from_millis((end - now()).max(0).unsigned_abs());
        let deadline = deadline.and_then(|end| Instant::now().checked_add(left(end)));
        let limits = Limits { deadline, max_rewrite, ..limits };
        // With no retention, a vacuum also takes what the run itself has written and replaced.
        let held = jobs.iter().filter(|job| job.policy.retain != Some(Duration::ZERO));
        let held = held.map(|job| by_location[job.report.location.as_str()]);
        let tables = held.map(|it| (it.location.as_str(), (&it.to_vacuum[..], false.into())));
        let as_planned = AsPlanned { progress, tables: tables.collect() };
        let mut context = Context::new(&[], limits, &remembered, &as_planned, &jobs);
        context.shared = shared;
        // The cap has been shared out already, so nothing is spare.
        context.budget.spend(&mut 0, max_rewrite.unwrap_or(0));
        context.each("Maintaining", limits.tables_at_once, jobs.iter_mut().collect(), |job| {
            by_location[job.report.location.as_str()].work(&context, job, may_be_repeat)
        });

        let finished = |job: Job| {
            let (location, finished) =
                (job.report.location.clone(), Finished::of(job, &remembered));
            let record = finished.record.filter(|_| !as_planned.has_spared(&location));
            (location, Finished { record, ..finished })
        };
        let mut finished: HashMap<_, _> = jobs.into_iter().map(finished).collect();
        let remarks = [discovery.failures, discovery.left_alone].concat();
        let table = |it: &Assignment| {
            finished.remove(&it.location).unwrap_or_else(|| it.not_found(&remarks))
        };
        let tables = assignments.iter().map(table).collect();
        Returned { tables, was_cut_short: progress.should_stop() }
    }
}

impl Assignment {
    /// A table's name, and so its policy, depends on the target that led to it.
    fn job(&self, found: FoundTable, policies: &dyn Policies, remembered: &Remembered) -> Job {
        let found = FoundTable { name: self.name.clone(), parts: self.parts.clone(), ..found };
        let mut job = Job::new(found, policies, remembered);
        (job.wait, job.spending.allowance) = (self.wait, self.allowance);
        if self.files.is_some() {
            let steps = [Step::Optimize].into();
            job.policy = Arc::new(Policy { steps, enforce: false, ..Policy::clone(&job.policy) });
        }
        job
    }

    fn work(&self, context: &Context<'_>, job: &mut Job, may_be_repeat: bool) -> Result<()> {
        context.inspect(job, false, u64::MAX)?;
        job.report.actions.clear();
        job.plan.scope.clone_from(&self.files);
        // Earlier rewrites count as this run's, so that a vacuum and a checkpoint follow them.
        self.recount(job)?;
        let earlier = rewrite(&job.report.actions).map_or(0, |action| action.bytes);
        job.spending.allowance = job.spending.allowance.saturating_sub(earlier);
        if !(job.plan.actions.is_empty() && job.report.actions.is_empty()) {
            let outcome = context.execute(job);
            outcome.and(self.recount(job))?;
        }
        if may_be_repeat && self.files.is_none() {
            self.credit_other_attempts(job)?;
        }
        Ok(())
    }

    fn credit_other_attempts(&self, job: &mut Job) -> Result<()> {
        let done = &mut job.report.actions;
        if done.iter().map(|action| action.paths.len()).sum::<usize>() < self.to_vacuum.len() {
            let listing = Listing::take(job.found.store.as_ref())?;
            credit::correct(done, credit::vacuumed(&listing, &self.planned, &self.to_vacuum));
        }
        // The other steps were planned on the strength of the rewrite.
        let files = |actions: &[Action]| rewrite(actions).map_or(0, |action| action.files);
        let is_finished = job.report.deferred.is_none()
            && files(done) >= files(&self.planned)
            && !self.planned.iter().any(|action| action.by_fabric);
        credit::unreported(done, &self.planned, |_| is_finished);
        Ok(())
    }

    /// Takes the rewrite's figures from the log, unless this task did all that was planned.
    fn recount(&self, job: &mut Job) -> Result<()> {
        let files = |actions: &[Action]| rewrite(actions).map(|action| action.files);
        let newest = job.report.after.or(job.report.before).map(|shape| shape.version);
        let Some((planned_for, newest)) = self.version.zip(newest) else { return Ok(()) };
        if self.files.is_some() || files(&job.report.actions) == files(&self.planned) {
            return Ok(());
        }
        let store = job.found.store.as_ref();
        let total = credit::rewrites(store, planned_for + 1..=newest, &self.planned)?;
        credit::correct(&mut job.report.actions, total);
        Ok(())
    }

    fn not_found(&self, remarks: &[Remark]) -> Finished {
        let is_about = |remark: &&Remark| self.location.starts_with(&remark.location);
        let why = remarks.iter().find(is_about).or(remarks.first());
        let why = why.map_or("it is not there", |remark| &remark.reason);
        let reason = format!("the machine that was to maintain it could not open it: {why}");
        Finished {
            report: TableReport::new(&self.name, &self.location, Status::Failed, Some(reason)),
            vacuumed: Vec::new(),
            record: None,
            vordered: None,
            was_cut_short: false,
        }
    }
}

impl Finished {
    fn of(mut job: Job, remembered: &Remembered) -> Self {
        let obstacles = take(&mut job.insight.obstacles).into_iter();
        let vordered = obstacles.filter(|(_, why)| *why == Obstacle::VOrder).map(|(path, _)| path);
        Self {
            vacuumed: job.report.actions.iter_mut().map(|it| take(&mut it.paths)).collect(),
            record: remembered.get(job.key()),
            vordered: job.needs_fabric.then(|| vordered.collect()),
            was_cut_short: job.spending.was_cut_short,
            report: job.report,
        }
    }
}
