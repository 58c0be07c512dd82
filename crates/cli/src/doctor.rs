use clap::Args;
use lakewarden_estate::{Estate, Outcome as Verdict};

use crate::options::{AccessOptions, File, TenantOptions};
use crate::outcome::Outcome;

#[derive(Debug, Args)]
pub struct Arguments {
    /// What to check [default: the configuration's targets, else fabric:*]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Also try create, conflict, list and delete on a scratch table, in one lakehouse per workspace
    #[arg(long)]
    write_test: bool,
    #[command(flatten)]
    tenant: TenantOptions,
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let mut targets = file.targets(&arguments.targets)?;
    if targets.is_empty() {
        targets.push("fabric:*".parse()?);
    }
    let settings = AccessOptions::from(arguments.tenant).settings(&file.access)?;
    let checks = Estate::new(settings)?.doctor(&targets, arguments.write_test);
    let has_failed = checks.iter().any(|check| matches!(check.outcome, Verdict::Failed));
    Ok(Outcome::list("checks", checks, lakewarden_report::checks).failed_if(has_failed))
}
