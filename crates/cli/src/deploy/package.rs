//! From the call and the configuration to what will run in Fabric, where this machine's folders
//! and credentials are not.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use lakewarden_deploy::{Asset, Package, Work};
use lakewarden_estate::{ProgramKind, Target};
use lakewarden_report::redact;

use super::{Arguments, graph};
use crate::options::File;
use crate::output::WrongCall;
use crate::runs::history_target;

const STEPS: [&str; 3] = ["maintain", "audit", "catalog"];
/// Without these, a deployed run would delete or rewrite what a trial here has spared.
const PROTECTIONS: [&str; 7] = [
    "LAKEWARDEN_RETAIN",
    "LAKEWARDEN_ORPHAN_AGE",
    "LAKEWARDEN_PIN",
    "LAKEWARDEN_INCLUDE",
    "LAKEWARDEN_EXCLUDE",
    "LAKEWARDEN_ONLY",
    "LAKEWARDEN_PARTITIONS",
];

pub fn build(arguments: &Arguments, file: &File) -> anyhow::Result<Package> {
    let work = match &arguments.graph.subject {
        Some(subject) => graph::work(subject, &arguments.graph)?,
        None => maintenance(arguments, file)?,
    };
    let policy = file.source.clone().map(|(_, text)| text).unwrap_or_default();
    ensure_no_secret("the configuration", &policy)?;
    let package = Package {
        name: arguments.name(),
        policy,
        history: history(arguments.history.as_deref(), file)?,
        cores: arguments.cores.as_deref().map(str::parse).transpose()?,
        work,
        wheel: match &arguments.wheel {
            Some(path) => Asset::lakewarden_wheel(path)?,
            None => installed_wheel(file.front_end.python.as_deref())?,
        },
    };
    Ok(package.checked()?)
}

/// Refuses what only the other kind of item can do.
pub fn check_fit(package: &Package, kind: ProgramKind, file: &File) -> anyhow::Result<()> {
    match (kind, &package.work) {
        (ProgramKind::Notebook, Work::Maintenance { targets, scale_out, .. }) => {
            ensure!(!scale_out, WrongCall("--scale-out needs --as spark-job".into()));
            let why = "name what to look after, as a TARGET or in the configuration's `targets`";
            ensure!(!targets.is_empty() || file.has_targets(), WrongCall(why.into()));
        }
        (ProgramKind::Notebook, Work::Graph { .. }) => {}
        (ProgramKind::SparkJobDefinition, _) => {
            let why = "--cores is for a notebook: a Spark job's size is set by its environment";
            ensure!(package.cores.is_none(), WrongCall(why.into()));
        }
    }
    Ok(())
}

/// Whatever is deployed can be read by everyone in the workspace.
pub fn ensure_no_secret(what: &str, text: &str) -> Result<(), WrongCall> {
    let Some(index) = text.lines().position(|line| redact(line) != line) else { return Ok(()) };
    let line = if text.ends_with('\n') { format!(" on line {}", index + 1) } else { String::new() };
    Err(WrongCall(format!(
        "{what} seems to hold a secret{line}, which everyone in the workspace could then read: \
         leave it out"
    )))
}

fn maintenance(arguments: &Arguments, file: &File) -> anyhow::Result<Work> {
    let Arguments { targets, steps, scale_out, .. } = arguments;
    if let Some(name) = PROTECTIONS.iter().find(|name| std::env::var_os(name).is_some()) {
        anyhow::bail!(WrongCall(format!(
            "{name} would not reach the runs in Fabric: put it in lakewarden.toml, and unset it"
        )));
    }
    if let Some(local) = file.targets(targets)?.iter().find(|target| !target.is_remote()) {
        return Err(out_of_reach(local).into());
    }
    ensure_no_secret("a target", &targets.join("\n"))?;
    let is_chosen = |step: &&str| steps.is_empty() || steps.iter().any(|chosen| chosen == step);
    let steps = STEPS.into_iter().filter(is_chosen).map(String::from).collect();
    Ok(Work::Maintenance { targets: targets.clone(), steps, scale_out: *scale_out })
}

/// The configuration's folder gives way to the home, as its `state` does.
fn history(given: Option<&str>, file: &File) -> anyhow::Result<Option<String>> {
    let Some(text) = given.or(file.history.as_deref()) else { return Ok(None) };
    ensure_no_secret("the history's place", text)?;
    let place = history_target(text, Path::new(""));
    match place.context(WrongCall("the history's place".into()))? {
        place if place.is_remote() || text == "off" => Ok(Some(text.into())),
        place if given.is_some() => Err(out_of_reach(&place).into()),
        _ => Ok(None),
    }
}

pub fn out_of_reach(folder: &Target) -> WrongCall {
    WrongCall(format!(
        "{folder} is a folder on this machine, which Fabric cannot reach: give a fabric: name or a URL"
    ))
}

/// pip keeps no wheel, so the package packs its own files again.
fn installed_wheel(python: Option<&Path>) -> anyhow::Result<Asset> {
    let is_like_fabric = cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"));
    let python = python.filter(|_| is_like_fabric).ok_or(WrongCall(Asset::wheel_advice()))?;
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(python);
    command.args(["-m", "lakewarden._repack"]).arg(folder.path()).stdin(Stdio::null());
    // Python would import from the current folder first.
    command.current_dir(folder.path());
    let packed = command.output().context("cannot start Python")?;
    let cause = String::from_utf8_lossy(&packed.stderr);
    let cause = cause.lines().next_back().unwrap_or_default();
    let why = format!("this installation cannot be packed ({cause}). {}", Asset::wheel_advice());
    ensure!(packed.status.success(), WrongCall(why));
    Ok(Asset::lakewarden_wheel(folder.path())?)
}
