//! The options of every command that works on an estate's tables.

use clap::Args;
use lakewarden_estate::{Discovery, Filter, Settings, Target};
use lakewarden_maintain::{Capacity, Limits};
use tokio_util::sync::CancellationToken;

use super::values::Glob;
use super::{AccessOptions, DEFAULT_FILE, File, Layers, PolicyFlags, Size, TenantOptions};
use crate::maintain::limits;
use crate::output::WrongCall;

#[derive(Debug, Default, Args)]
pub struct Reach {
    /// A folder (table, lakehouse, workspace or folder of workspaces), an abfss:// or https:// URL,
    /// or fabric:WORKSPACE[/LAKEHOUSE[/SCHEMA][/TABLE]] with names, ids or globs
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Only tables whose names match; may be repeated
    #[arg(long, env = "LAKEWARDEN_INCLUDE", value_name = "GLOB")]
    include: Vec<String>,
    /// Not tables whose names match; may be repeated, and adds to the configuration's
    #[arg(long, env = "LAKEWARDEN_EXCLUDE", value_name = "GLOB")]
    exclude: Vec<String>,
}

#[derive(Debug, Default, Args)]
pub struct Selection {
    #[command(flatten)]
    pub reach: Reach,
    /// Peak resident memory [default: 60% of the machine's or container's]
    #[arg(long, env = "LAKEWARDEN_MEMORY_LIMIT", value_name = "SIZE")]
    pub memory_limit: Option<Size>,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub tenant: TenantOptions,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "name a target: a folder, a storage URL or fabric:WORKSPACE[/LAKEHOUSE]. `lakewarden init \
     TARGET` saves one, and `lakewarden demo` makes one to try"
)]
pub struct NoTarget;

/// A selection, with the file's settings filled in.
pub struct Selected {
    pub targets: Vec<Target>,
    pub filter: Filter,
    pub policies: Layers,
    pub settings: Settings,
    pub limits: Limits,
    /// As they were given, for the machines that a run is spread over.
    pub policy_flags: Vec<String>,
    pub memory_limit: Option<Size>,
    pub stop: Option<CancellationToken>,
    /// Whether the targets are the file's, which its overrides are written for.
    is_whole_estate: bool,
    /// Those of this call, which are written for its targets.
    exclusions: Vec<String>,
}

impl Selection {
    pub fn resolve(self, file: &File, capacity: Option<Capacity>) -> anyhow::Result<Selected> {
        let Reach { targets: given, include, exclude: exclusions } = self.reach;
        let targets = file.targets(&given)?;
        anyhow::ensure!(!targets.is_empty(), NoTarget);
        refuse_stray_value(&targets)?;
        warn_of_unread_file(&targets, file);
        let include = if include.is_empty() { Glob::texts(&file.include) } else { include };
        let exclude = [Glob::texts(&file.exclude), exclusions.clone()].concat();
        let filter = Filter::new(&include, &exclude)?;
        let access = AccessOptions::from(self.tenant);
        let settings = access.settings(&file.access)?;
        let memory_limit = self.memory_limit.or(file.memory_limit);
        let mut limits = limits(memory_limit)?;
        if targets.iter().any(Target::is_remote) {
            limits.tables_at_once = limits.remote_tables_at_once(settings.max_requests);
        }
        if let Some(count) = access.fabric_jobs.or(file.access.fabric_jobs) {
            limits.fabric_jobs_at_once = count.get().into();
        }
        let policy_flags = self.policy.words();
        let policies = Layers::new(file, self.policy, capacity)?;
        Ok(Selected {
            targets,
            filter,
            policies,
            settings,
            limits,
            policy_flags,
            memory_limit,
            stop: file.front_end.stop.clone(),
            is_whole_estate: given.is_empty(),
            exclusions,
        })
    }
}

/// `--allow-short-retention false` is the flag, which consents, and a target called `false`.
fn refuse_stray_value(targets: &[Target]) -> Result<(), WrongCall> {
    const VALUES: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "1", "0"];
    for folder in targets.iter().filter_map(Target::as_folder) {
        if VALUES.iter().any(|it| folder.as_os_str().eq_ignore_ascii_case(it)) && !folder.exists() {
            let value = folder.display();
            return Err(WrongCall(format!(
                "there is no folder `{value}`: a switch takes its value after =, as in --enforce={value}"
            )));
        }
    }
    Ok(())
}

/// A policy that lies with the data is not trusted unasked, since it can consent to deletions.
fn warn_of_unread_file(targets: &[Target], file: &File) {
    let folders = targets.iter().filter(|_| file.source.is_none()).filter_map(Target::as_folder);
    if let Some(unread) = folders.map(|it| it.join(DEFAULT_FILE)).find(|it| it.is_file()) {
        tracing::warn!("{} is not used without --config", unread.display());
    }
}

impl Selected {
    pub fn warn_of_unmatched_exclusions(&self, found: &Discovery) {
        let names = found.tables.iter().map(|table| &table.name);
        for pattern in &self.exclusions {
            let filter = Filter::new(std::slice::from_ref(pattern), &[]).unwrap_or_default();
            if !names.clone().any(|name| filter.selects(name)) {
                tracing::warn!("the exclusion `{pattern}` leaves out no table");
            }
        }
    }

    /// Call it once every table has its policy. A misspelt name would otherwise go unnoticed.
    pub fn warn_of_unmatched_overrides(&self) {
        for place in self.policies.unmatched().iter().filter(|_| self.is_whole_estate) {
            tracing::warn!("{place}: this override matches no table");
        }
    }
}
