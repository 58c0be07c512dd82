//! One run over many tables, within one memory limit and one budget.

mod context;
mod job;
mod spread;

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use lakewarden_estate::{Discovery, Remark};
use lakewarden_store::Entry;

use self::context::Context;
use self::job::Job;
pub use self::spread::{Batch, Crew, Returned};
use crate::{Policies, Remembered, Report, Rule, Status, Step, TableReport, Waiver};

/// The program, its threads and the allocator's slack.
const FIXED_MEMORY: u64 = 48 << 20;
/// Several times what the allocator keeps for a thread.
const MEMORY_PER_TABLE: u64 = 16 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The process's peak resident memory.
    pub memory: u64,
    pub tables_at_once: usize,
    pub fabric_jobs_at_once: usize,
    /// When unfinished work is put off.
    pub deadline: Option<Instant>,
    /// The most bytes of data files that the run may rewrite.
    pub max_rewrite: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 1 << 30,
            tables_at_once: 4,
            fabric_jobs_at_once: 1,
            deadline: None,
            max_rewrite: None,
        }
    }
}

impl Limits {
    /// A table often has one request to make, or none while it computes. So it takes more tables
    /// than requests to keep the network busy, as far as there is memory for their threads.
    pub fn remote_tables_at_once(&self, max_requests: usize) -> usize {
        let affordable = usize::try_from(self.memory / MEMORY_PER_TABLE).unwrap_or(usize::MAX);
        affordable.clamp(max_requests, 2 * max_requests).min(256)
    }

    /// A hundredth of what work may use.
    pub(crate) fn percent_of_memory(&self) -> u64 {
        self.memory.saturating_sub(FIXED_MEMORY).max(FIXED_MEMORY) / 100
    }
}

/// Called from many threads.
pub trait Progress: Sync {
    /// A stage begins that will handle this many tables and rewrite this many bytes.
    fn begin(&self, _stage: &'static str, _tables: usize, _bytes: u64) {}
    fn rewrote(&self, _bytes: u64) {}
    /// Vacuum deletes these files of the table at this location once the call returns. Any that
    /// it takes out of the list stay.
    fn vacuuming(&self, _table: &str, _files: &mut Vec<Entry>) {}
    fn finished(&self, _table: &TableReport) {}
    /// Once this is true, finished work is committed and the rest is put off.
    fn should_stop(&self) -> bool {
        false
    }
}

impl Progress for () {}

/// Compacts V-Ordered tables, in place of one of Fabric's maintenance jobs for each.
pub trait VOrderWriter: Sync {
    fn optimize(&self, location: &str, zorder: &[String], purges: bool) -> Result<(), String>;
}

/// A planned run.
pub struct Maintenance<'a> {
    context: Context<'a>,
    jobs: Vec<Job>,
    remarks: Vec<TableReport>,
    started: Instant,
}

impl<'a> Maintenance<'a> {
    /// Inspects every table, and writes nothing. `read_footers` makes the plan exact, for people
    /// to read: some files show only in their footers that they cannot be compacted here.
    pub fn plan(
        discovery: Discovery,
        policies: &'a dyn Policies,
        limits: Limits,
        remembered: &'a Remembered,
        progress: &'a dyn Progress,
        read_footers: bool,
    ) -> Self {
        let started = Instant::now();
        let job = |found| Job::new(found, policies, remembered);
        let mut jobs: Vec<Job> = discovery.tables.into_iter().map(job).collect();
        let mut context = Context::new(policies.waivers(), limits, remembered, progress, &jobs);
        let inspect = |context: &Context, jobs: Vec<&mut Job>, is_allotted: bool| {
            context.each("Inspecting", limits.tables_at_once, jobs, |job| {
                let allowance = if is_allotted { job.spending.allowance } else { u64::MAX };
                context.inspect(job, read_footers, allowance)
            });
        };
        // Those that have waited longest first, in case the deadline comes during inspection.
        jobs.sort_by_key(|job| Reverse(job.wait.runs));
        inspect(&context, jobs.iter_mut().collect(), false);
        context.shared = remembered.shared_files(jobs.iter().map(|job| &*job.policy));
        if !context.shared.is_empty() {
            let vacuumed = jobs.iter_mut().filter(|job| job.plan.includes(Step::Vacuum));
            inspect(&context, vacuumed.collect(), false);
        }
        let offers: Vec<_> = jobs.iter().map(|job| (&job.plan.offers[..], job.wait)).collect();
        let allowances = context.budget.allot(&offers);
        jobs.iter_mut().zip(allowances).for_each(|(job, bytes)| job.spending.allowance = bytes);
        if read_footers {
            let asked = |job: &Job| job.plan.offers.iter().map(|offer| offer.bytes).sum::<u64>();
            let refused = jobs.iter_mut().filter(|job| job.spending.allowance < asked(job));
            inspect(&context, refused.collect(), true);
        }
        let remark = |status| {
            move |it: Remark| TableReport::new(&it.name, &it.location, status, Some(it.reason))
        };
        let left_alone = discovery.left_alone.into_iter().map(remark(Status::Skipped));
        let remarks =
            left_alone.chain(discovery.failures.into_iter().map(remark(Status::Failed))).collect();
        Self { context, jobs, remarks, started }
    }

    /// The plan, as a dry run reports it.
    pub fn preview(&self) -> Report {
        let actions = self.jobs.iter().flat_map(|job| &job.plan.actions);
        Report {
            dry_run: true,
            fabric_jobs: actions.filter(|action| action.by_fabric).count(),
            ..self.report(true)
        }
    }

    /// Each table whose plan deletes files, with their paths from its root.
    pub fn to_vacuum(&self) -> impl Iterator<Item = (&TableReport, &Arc<[String]>)> {
        let planned = self.jobs.iter().map(|job| (&job.report, &job.plan.to_vacuum));
        planned.filter(|(_, paths)| !paths.is_empty())
    }

    pub fn execute(self) -> Report {
        self.execute_with(None, None)
    }

    /// With a crew, this process does only what is Fabric's to do.
    pub fn execute_with(
        mut self,
        crew: Option<&dyn Crew>,
        writer: Option<&dyn VOrderWriter>,
    ) -> Report {
        let Self { context, jobs, .. } = &mut self;
        let mut planned: Vec<_> =
            jobs.iter_mut().filter(|job| job.report.status == Status::Planned).collect();
        if context.limits.deadline.is_some() {
            let priority = |job: &Job| job.wait.priority();
            planned.sort_by(|a, b| {
                priority(b).cmp(&priority(a)).then(b.worth().total_cmp(&a.worth()))
            });
        } else {
            // The largest first, so that the run does not end on one long table.
            planned.sort_by_key(|job| Reverse(job.bytes_to_rewrite()));
        }
        match crew {
            Some(crew) => spread::execute(context, planned, crew),
            None => context.each("Maintaining", context.limits.tables_at_once, planned, |job| {
                context.execute(job)
            }),
        }
        let waiting = jobs.iter_mut().filter(|job| job.needs_fabric).collect();
        context.each("Waiting for Fabric", context.limits.fabric_jobs_at_once, waiting, |job| {
            context.hand_to_fabric(job, writer)
        });
        for job in jobs.iter().filter(|job| !job.found.excluded && !context.budget.was_stopped()) {
            context.remembered.note_wait(&job.report.location, job.next_wait());
        }
        Report { fabric_jobs: context.fabric_jobs.load(Relaxed), ..self.report(false) }
    }

    fn report(&self, with_settings: bool) -> Report {
        let selected = || self.jobs.iter().filter(|job| !job.found.excluded);
        let report = |job: &Job| match with_settings {
            true => TableReport { settings: job.policy.explain(&job.own), ..job.report.clone() },
            false => job.report.clone(),
        };
        let mut tables: Vec<_> = selected().map(report).chain(self.remarks.clone()).collect();
        for table in tables.iter_mut().filter(|table| table.status == Status::Failed) {
            let waiver = Waiver::find(self.context.waivers, Rule::Failure, &table.name);
            table.waiver = waiver.and_then(Waiver::grant);
        }
        tables.sort_by(|left, right| left.name.cmp(&right.name));
        Report {
            tables,
            excluded: self.jobs.len() - selected().count(),
            seconds: self.started.elapsed().as_secs_f64(),
            lacks_consent: selected().count() > 0 && selected().all(|job| job.lacks_consent),
            stopped: self.context.budget.was_stopped(),
            ..Report::default()
        }
    }
}
