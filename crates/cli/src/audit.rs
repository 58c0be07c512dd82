use std::io::Write;

use clap::{Arg, Args};
use lakewarden_estate::Estate;
use lakewarden_maintain::{Audit, Capacity, Detail, Progress, Severity};
use lakewarden_report::AuditSummary;

use crate::options::{File, Selected, Selection, word};
use crate::outcome::{Outcome, View};
use crate::output::WrongCall;
use crate::progress::Bars;
use crate::runs::{HistoryOptions, exclude_history, subject_of};

/// These share their variables and keys with `maintain`, and mean nothing without it.
const FOR_MAINTAIN_ONLY: [&str; 9] = [
    "allow-short-retention",
    "enforce",
    "only",
    "partitions",
    "purge",
    "recluster",
    "verify",
    "vorder",
    "zorder",
];

#[derive(Debug, Args)]
pub struct Arguments {
    /// The least severe finding that gives exit 1: info, warning or error [default: error]
    #[arg(long, env = "LAKEWARDEN_FAIL_ON", value_name = "SEVERITY", value_parser = word::<Severity>)]
    fail_on: Option<Severity>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    history: HistoryOptions,
}

// What `audit` and `catalog` look at.
#[derive(Debug, Default, Args)]
#[command(mut_args(hide_if_for_maintain))]
pub struct Scope {
    /// The capacity whose Direct Lake guardrails apply, such as F64 [default: as Fabric says]
    #[arg(long, env = "LAKEWARDEN_CAPACITY", value_name = "SKU")]
    capacity: Option<Capacity>,
    #[command(flatten)]
    selection: Selection,
}

fn hide_if_for_maintain(argument: Arg) -> Arg {
    match argument.get_long().is_some_and(|flag| FOR_MAINTAIN_ONLY.contains(&flag)) {
        true => argument.hide(true),
        false => argument,
    }
}

impl Scope {
    pub fn resolve(self, file: &File) -> anyhow::Result<Selected> {
        if let Some(flag) = self.selection.policy.typed().find(|it| FOR_MAINTAIN_ONLY.contains(it))
        {
            anyhow::bail!(WrongCall(format!("--{flag} is an option of `maintain` only")));
        }
        self.selection.resolve(file, self.capacity)
    }
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let selected = arguments.scope.resolve(&file)?;
    let fail_on = arguments.fail_on.or(file.fail_on).unwrap_or(Severity::Error);
    let subject = subject_of(&selected.targets);
    let recorder = arguments.history.start(&file, &selected.settings, "audit", &subject)?;
    let audit = survey(&selected, Detail::Findings, || recorder.history_location());
    recorder.finish_audit(&audit, fail_on);
    let audit = audit?;
    let has_failed = audit.has_violations(fail_on);
    Ok(Outcome::of(audit).failed_if(has_failed).recorded_by(recorder))
}

impl View for Audit {
    fn write(&self, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()> {
        let summary = AuditSummary::of(self);
        let text = if as_json { lakewarden_report::json(&summary)? } else { summary.text() };
        Ok(out.write_all(text.as_bytes())?)
    }
}

/// Inspects the selection, and writes nothing. `history` gives the location of the record of runs.
pub fn survey(
    selected: &Selected,
    detail: Detail,
    history: impl FnOnce() -> Option<String>,
) -> anyhow::Result<Audit> {
    let started = std::time::Instant::now();
    let bars = Bars::new("Finding tables", selected.stop.clone());
    let estate = Estate::new(selected.settings.clone())?;
    let mut exploration = estate.explore(&selected.targets, &selected.filter);
    exclude_history(&mut exploration.discovery, history());
    bars.suspend(|| selected.warn_of_unmatched_exclusions(&exploration.discovery));
    let audit = Audit::run(exploration, &selected.policies, selected.limits, &bars, detail);
    bars.clear();
    anyhow::ensure!(!bars.should_stop(), "the run was interrupted");
    selected.warn_of_unmatched_overrides();
    Ok(Audit { seconds: started.elapsed().as_secs_f64(), ..audit })
}
