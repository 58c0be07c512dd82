use std::path::PathBuf;

use chrono::{NaiveTime, Weekday};
use clap::{Args, ValueEnum};
use lakewarden_deploy::{Cadence, Name, Scheduling, Wish};
use lakewarden_estate::ProgramKind;
use serde_json::{Value, json};

use crate::options::{AccessOptions, Age, Day};
use crate::output::WrongCall;
use crate::run::typed_value;

const CORES: [&str; 6] = ["2", "4", "8", "16", "32", "64"];
/// The options that say what to deploy, which the other modes would have to ignore.
const DESCRIPTION: [&str; 11] = [
    "targets",
    "steps",
    "scale_out",
    "graph",
    "kind",
    "cores",
    "cadence",
    "until",
    "time_zone",
    "run",
    "bundle",
];

#[derive(Debug, Args)]
pub struct Arguments {
    /// fabric: names or storage URLs to look after [default: the configuration's targets]
    #[arg(value_name = "TARGET", conflicts_with = "graph")]
    pub targets: Vec<String>,
    /// The lakehouse that keeps the wheel, the policy, the history and the reports
    #[arg(long, env = "LAKEWARDEN_HOME", value_name = "fabric:WORKSPACE/LAKEHOUSE")]
    pub home: Option<String>,
    /// The name of the item and of its folder [default: lakewarden, or lakewarden-graph]
    #[arg(long)]
    pub name: Option<Name>,
    /// What to create [default: what is there, else a notebook]
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<Kind>,
    /// What each run does [default: maintain,audit,catalog]
    #[arg(long, value_delimiter = ',', conflicts_with = "graph")]
    #[arg(value_parser = ["maintain", "audit", "catalog"])]
    pub steps: Vec<String>,
    /// Spread a Spark job's maintenance over its executors
    #[arg(long, conflicts_with = "graph")]
    pub scale_out: bool,
    /// The cores of a notebook's machine [default: 2]
    #[arg(long, value_name = "N", value_parser = CORES)]
    pub cores: Option<String>,
    /// The Linux wheel, or a folder that holds it [default: the one that pip installed, on Linux]
    #[arg(long, env = "LAKEWARDEN_WHEEL", value_name = "FILE")]
    pub wheel: Option<PathBuf>,
    /// Where runs are recorded: a URL, fabric:WORKSPACE/LAKEHOUSE/[SCHEMA/]TABLE or `off`
    /// [default: the configuration's, if that is in Fabric, else a table in the home]
    #[arg(long, value_name = "LOCATION", conflicts_with_all = ["status", "remove", "run_only"])]
    pub history: Option<String>,
    #[command(flatten)]
    pub graph: GraphOptions,
    #[command(flatten)]
    pub schedule: ScheduleOptions,

    /// Show what would change, and change nothing
    #[arg(long, help_heading = "Actions")]
    pub dry_run: bool,
    /// After deploying, start a run and wait for its end
    #[arg(long, group = "running", help_heading = "Actions")]
    pub run: bool,
    /// Start a run of what is deployed, and wait for its end
    #[arg(long, groups = ["running", "mode"], conflicts_with_all = DESCRIPTION)]
    #[arg(conflicts_with = "dry_run", help_heading = "Actions")]
    pub run_only: bool,
    /// A parameter for that run, such as dry_run=true; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "running", help_heading = "Actions")]
    set: Vec<String>,
    /// How long to wait for that run [default: 6h]
    #[arg(long, env = "LAKEWARDEN_JOB_TIMEOUT", value_name = "DURATION", help_heading = "Actions")]
    pub job_timeout: Option<Age>,
    /// Show each schedule's owner, state and expiry, and the recent runs
    #[arg(long, group = "mode", conflicts_with_all = DESCRIPTION, help_heading = "Actions")]
    pub status: bool,
    /// Delete the schedule, the item and the files that deploy made
    #[arg(long, group = "mode", conflicts_with_all = DESCRIPTION, help_heading = "Actions")]
    pub remove: bool,
    /// Write files to upload by hand, and contact nothing
    #[arg(long, value_name = "DIR", help_heading = "Actions")]
    #[arg(conflicts_with_all = ["kind", "cadence", "run"])]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub access: AccessOptions,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Kind {
    /// A plain Python notebook, which starts no Spark
    Notebook,
    /// A Spark Job Definition
    SparkJob,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "A graph of notebooks")]
pub struct GraphOptions {
    /// Run this graph, or this notebook of the workspace, in place of maintenance
    #[arg(id = "graph", long = "graph", value_name = "DAG.json|NOTEBOOK")]
    pub subject: Option<PathBuf>,
    /// The workspace that holds the notebooks [default: the home's]
    #[arg(long, requires = "graph", value_name = "fabric:NAME")]
    pub workspace: Option<String>,
    /// The default lakehouse, in place of any notebook's own
    #[arg(long, requires = "graph")]
    pub lakehouse: Option<String>,
    /// A parameter that every activity gets, with its default if it has one; may be repeated
    #[arg(long = "arg", requires = "graph", value_name = "NAME[=VALUE]")]
    pub arguments: Vec<String>,
    /// A wheel that Python cells need, or a folder of them; may be repeated
    #[arg(long = "library", requires = "graph", value_name = "PATH")]
    pub libraries: Vec<PathBuf>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Schedule (without one, an earlier one stays)")]
pub struct ScheduleOptions {
    /// Run each day at these times
    #[arg(long, groups = ["cadence", "times"], value_name = "HH:MM")]
    #[arg(value_delimiter = ',', value_parser = time_of_day)]
    daily: Vec<NaiveTime>,
    /// Run on these days of the week, such as mon,thu
    #[arg(long, groups = ["cadence", "times"], requires = "at", value_name = "DAY")]
    #[arg(value_delimiter = ',', value_parser = weekday)]
    weekly: Vec<Weekday>,
    /// The times on those days
    #[arg(long, conflicts_with_all = ["daily", "every", "no_schedule"], requires = "weekly")]
    #[arg(value_name = "HH:MM", value_delimiter = ',', value_parser = time_of_day)]
    at: Vec<NaiveTime>,
    /// Run at this interval, such as 6h
    #[arg(long, group = "cadence", value_name = "DURATION")]
    every: Option<Age>,
    /// The Windows name of the times' zone [default: UTC]
    #[arg(long, requires = "times", conflicts_with_all = ["every", "no_schedule"], value_name = "ZONE")]
    time_zone: Option<String>,
    /// The schedule's last day, in UTC [default: ten years on]
    #[arg(long, requires = "cadence", conflicts_with = "no_schedule", value_name = "DATE")]
    until: Option<Day>,
    /// Delete the schedule, as when a pipeline starts the runs
    #[arg(long, group = "cadence")]
    pub no_schedule: bool,
}

impl Arguments {
    pub fn name(&self) -> Name {
        let usual = if self.graph.subject.is_some() { "lakewarden-graph" } else { "lakewarden" };
        self.name.clone().unwrap_or_else(|| usual.parse().expect("the name is valid"))
    }

    pub fn kind(&self) -> Option<ProgramKind> {
        self.kind.map(|kind| match kind {
            Kind::Notebook => ProgramKind::Notebook,
            Kind::SparkJob => ProgramKind::SparkJobDefinition,
        })
    }

    /// A notebook would ignore a misspelt name, and `dryrun=true` would then be a real run.
    pub fn parameters(
        &self,
        kind: ProgramKind,
        known: &[String],
    ) -> Result<Vec<(String, Value)>, WrongCall> {
        let mut parameters: Vec<(String, Value)> = Vec::new();
        for given in &self.set {
            let (name, text) =
                given.split_once('=').ok_or(WrongCall("write each --set as NAME=VALUE".into()))?;
            if !known.iter().any(|known| known == name) {
                let known = known.join(", ");
                return Err(WrongCall(format!("there is no parameter `{name}`, only {known}")));
            }
            let value = match kind {
                ProgramKind::Notebook => json!(typed_value(text)),
                ProgramKind::SparkJobDefinition => text.into(),
            };
            parameters.retain(|(earlier, _)| earlier != name);
            parameters.push((name.into(), value));
        }
        kind.check(&parameters).map_err(|cause| WrongCall(cause.to_string()))?;
        Ok(parameters)
    }
}

impl ScheduleOptions {
    pub fn scheduling(&self) -> lakewarden_estate::Result<Scheduling> {
        let cadence = match self.every {
            Some(Age(interval)) => Cadence::Every(interval),
            None if !self.daily.is_empty() => Cadence::Daily(self.daily.clone()),
            None if !self.weekly.is_empty() => {
                Cadence::Weekly(self.weekly.clone(), self.at.clone())
            }
            None if self.no_schedule => return Ok(Scheduling::Off),
            None => return Ok(Scheduling::Unchanged),
        };
        let zone = self.time_zone.as_deref().map_or("UTC", str::trim);
        Wish::new(cadence, zone, self.until.map(|day| day.0)).map(Scheduling::On)
    }
}

fn time_of_day(text: &str) -> Result<NaiveTime, &'static str> {
    NaiveTime::parse_from_str(text.trim(), "%H:%M").or(Err("write a time as in 02:30 or 14:00"))
}

fn weekday(text: &str) -> Result<Weekday, &'static str> {
    text.trim().parse().or(Err("write a day as in mon or Monday"))
}
