use std::io::{IsTerminal, stderr, stdin};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use lakewarden_estate::{Estate, Target};
use lakewarden_maintain::{Limits, Maintenance, Report, Status};
use lakewarden_report::{full_summary, summary};
use lakewarden_store::parallel::CORES;
use sysinfo::{MemoryRefreshKind, System};

use crate::options::{Age, File, Selected, Selection, Size};
use crate::outcome::Outcome;
use crate::output::{self, Exit, WrongCall};
use crate::progress::{Bars, Supervisor};
use crate::runs::{HistoryOptions, Recorder, exclude_history, subject_of};
use crate::spark::{Executors, Statements};
use crate::state::{StateFile, look_for_clones};

const LEAST_MEMORY: u64 = 64 << 20;

#[derive(Debug, Args)]
pub struct Arguments {
    /// Show what would be done and why, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before maintaining a fabric: glob
    #[arg(long, short)]
    yes: bool,
    /// Start no more work after this long, and say what was deferred
    #[arg(long, env = "LAKEWARDEN_DEADLINE", value_name = "DURATION")]
    deadline: Option<Age>,
    /// Rewrite at most this much, and say what was deferred
    #[arg(long, env = "LAKEWARDEN_MAX_REWRITE", value_name = "SIZE")]
    max_rewrite: Option<Size>,
    /// The file or storage URL that remembers what this run found [default: in the user's cache folder]
    #[arg(long, env = "LAKEWARDEN_STATE", value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Table maintenance jobs that run in Fabric at once [default: 2]
    #[arg(long, env = "LAKEWARDEN_FABRIC_JOBS", value_name = "N")]
    fabric_jobs: Option<NonZeroU16>,
    /// How long to wait for one such job [default: 6h]
    #[arg(long, env = "LAKEWARDEN_JOB_TIMEOUT", value_name = "DURATION")]
    job_timeout: Option<Age>,
    #[command(flatten)]
    history: HistoryOptions,
}

pub fn run(mut arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let started = Instant::now();
    let mut selection = std::mem::take(&mut arguments.selection);
    let access = &mut selection.tenant.access;
    (access.fabric_jobs, access.job_timeout) = (arguments.fabric_jobs, arguments.job_timeout);
    let selected = selection.resolve(&file, None)?;
    let recorder = if arguments.dry_run {
        Recorder::default()
    } else {
        let subject = subject_of(&selected.targets);
        arguments.history.start(&file, &selected.settings, "maintain", &subject)?
    };
    let Some(report) = maintain(&arguments, &file, &selected, &recorder, started).transpose()
    else {
        recorder.declined();
        output::tell("The plan was declined.");
        return Ok(Exit::SomethingFailed.into());
    };
    recorder.finish(&report);
    let report = report?;
    let text = if file.front_end.lists_every_table { full_summary } else { summary };
    let exit = match report.has_failed() || report.stopped {
        false => Exit::Success,
        true if report.lacks_consent => Exit::WrongCall,
        true => Exit::SomethingFailed,
    };
    Ok(Outcome::new(report, text).with_exit(exit).recorded_by(recorder))
}

/// `None` if the plan was declined.
fn maintain(
    arguments: &Arguments,
    file: &File,
    selected: &Selected,
    recorder: &Recorder,
    started: Instant,
) -> anyhow::Result<Option<Report>> {
    let Selected { targets, filter, policies, settings, .. } = selected;
    let limits = Limits {
        deadline: arguments.deadline.or(file.deadline).and_then(|age| started.checked_add(age.0)),
        max_rewrite: arguments.max_rewrite.or(file.max_rewrite).map(|size| size.0),
        ..selected.limits
    };
    let estate = Estate::new(settings.clone())?;
    let state = StateFile::find(arguments.state.clone().or(file.state.clone()), &estate)?;
    let remembered = state.load()?;
    let must_ask = !arguments.yes
        && targets.iter().any(Target::is_fabric_glob)
        && stdin().is_terminal()
        && stderr().is_terminal();

    let bars = Bars::new("Finding tables", selected.stop.clone());
    let supervisor = Supervisor::new(&bars, recorder);
    let mut discovery = estate.rediscover(targets, filter, &|table| remembered.recognises(table));
    let history = match arguments.dry_run {
        true => arguments.history.place(file, settings)?.and_then(|place| place.location()),
        false => recorder.history_location(),
    };
    exclude_history(&mut discovery, history);
    bars.suspend(|| selected.warn_of_unmatched_exclusions(&discovery));
    look_for_clones(&remembered, &estate, targets, &discovery);
    let is_shown = arguments.dry_run || must_ask;
    let planned =
        Maintenance::plan(discovery, policies, limits, &remembered, &supervisor, is_shown);
    bars.clear();
    selected.warn_of_unmatched_overrides();
    let spark = file.front_end.spark.as_deref();
    let writer = spark.filter(|_| file.front_end.writes_vorder).map(Statements::new);
    let report = if arguments.dry_run {
        let plan = planned.preview();
        Report { fabric_jobs: if writer.is_some() { 0 } else { plan.fabric_jobs }, ..plan }
    } else if must_ask && !is_approved(&planned.preview())? {
        return Ok(None);
    } else {
        let executors = spark.zip(file.front_end.slots);
        let executors =
            executors.map(|(it, slots)| Executors::new(it, slots.get(), file, selected));
        let executors = executors.transpose()?;
        supervisor.start_executing()?;
        let saving = recorder.announce(planned.to_vacuum());
        // A vacuum here waits for that when it must, and an executor's cannot.
        if executors.is_some() {
            saving.wait();
        }
        planned
            .execute_with(executors.as_ref().map(|it| it as _), writer.as_ref().map(|it| it as _))
    };
    bars.clear();
    if !arguments.dry_run {
        state.save(&remembered);
    }
    Ok(Some(Report { seconds: started.elapsed().as_secs_f64(), ..report }))
}

/// The limits for tables on local disk. Also fits the allocator to them.
pub fn limits(memory: Option<Size>) -> Result<Limits, WrongCall> {
    check_memory(memory)?;
    let memory = memory.map_or_else(|| available_memory() / 10 * 6, |size| size.0);
    crate::allocator::fit_allocator_to(memory);
    // More tables than cores, since each commit waits for the disk.
    let cores = *CORES;
    Ok(Limits {
        memory,
        tables_at_once: (8 * cores).min(128),
        fabric_jobs_at_once: 2,
        ..Limits::default()
    })
}

pub fn check_memory(limit: Option<Size>) -> Result<(), WrongCall> {
    match limit {
        Some(Size(..LEAST_MEMORY)) => {
            Err(WrongCall("the memory limit must be at least 64MiB".into()))
        }
        _ => Ok(()),
    }
}

fn available_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory)
}

fn is_approved(plan: &Report) -> anyhow::Result<bool> {
    if plan.count(Status::Planned) == 0 {
        return Ok(true);
    }
    output::tell(&format!("{}\nGo ahead? [y/N]", summary(plan)));
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
