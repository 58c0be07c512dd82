//! `lakewarden deploy`: install and schedule a job in Fabric.

mod graph;
mod options;
mod package;
mod view;

use std::path::Path;
use std::sync::Arc;

use anyhow::{bail, ensure};
use lakewarden_deploy::{Changes, Deployment, Home, RunStatus, bundle};
use lakewarden_estate::{Estate, ProgramKind};
use serde_json::Value;

pub use self::options::Arguments;
use self::view::Deployed;
use crate::options::File;
use crate::outcome::Outcome;
use crate::output::{self, WrongCall};

pub fn run(mut arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    arguments.access.job_timeout = arguments.job_timeout;
    let mut changes = Changes::new(arguments.dry_run);
    let mut result = Deployed::new(&arguments);
    if let Some(folder) = &arguments.bundle {
        return write_bundle(&arguments, &file, folder, changes, result);
    }
    let Some(address) = &arguments.home else {
        bail!(WrongCall(
            "name the lakehouse that is to keep the wheel, the policy and the reports: --home \
             fabric:WORKSPACE/LAKEHOUSE. Or write files to upload by hand: --bundle DIR"
                .into()
        ))
    };
    let scheduling = arguments.schedule.scheduling()?;
    let is_deploying = !(arguments.status || arguments.remove || arguments.run_only);
    let package = is_deploying.then(|| package::build(&arguments, &file)).transpose()?;
    let estate = Arc::new(Estate::new(arguments.access.settings(&file.access)?)?);
    let home = Home::find(&estate, address)?;
    if arguments.status {
        return status(&arguments, &home);
    }

    let mut deployment = Deployment::open(&home, arguments.name())?;
    let kind = arguments.kind().or(deployment.kind()).unwrap_or(ProgramKind::Notebook);
    let names = match &package {
        Some(package) => package.parameter_names(kind),
        None => deployment.parameter_names(),
    };
    ensure!(!arguments.run_only || deployment.exists(), absent(&arguments, &home));
    let parameters = arguments.parameters(kind, &names)?;
    let changed = match &package {
        Some(package) => {
            package::check_fit(package, kind, &file)?;
            let why = "the deployment has a policy, and there is no lakewarden.toml here to replace \
                       it. Give it with --config, or give an empty file to go without one";
            ensure!(file.source.is_some() || !deployment.has_policy(), WrongCall(why.into()));
            graph::check_notebooks(package, &home, &estate)?;
            deployment.apply(package, kind, &scheduling, &mut changes)
        }
        None if arguments.remove => deployment.remove(&mut changes),
        None => Ok(()),
    };
    result.changes = changes.made;
    result.notes = notes(&arguments, &result, &home);
    let outcome = changed.and_then(|()| {
        let is_wanted = (arguments.run || arguments.run_only) && !arguments.dry_run;
        is_wanted.then(|| run_now(&deployment, &parameters)).transpose()
    });
    // What was changed before a failure must still be told.
    result.run = outcome.inspect_err(|_| view::tell_changes(&result))?;
    let has_failed = result.run.as_ref().is_some_and(|run| run.failure.is_some());
    Ok(Outcome::new(result, view::deployed).failed_if(has_failed))
}

fn write_bundle(
    arguments: &Arguments,
    file: &File,
    folder: &Path,
    mut changes: Changes,
    result: Deployed,
) -> anyhow::Result<Outcome> {
    let package = package::build(arguments, file)?;
    let uploads = bundle(&package, folder, &mut changes)?.join(", ");
    let name = &package.name;
    let notes = vec![
        format!("1. Upload these to the folder {} of a lakehouse: {uploads}.", name.folder()),
        format!("2. Import {name}.ipynb, or make main.py the main file of a Spark Job Definition."),
        "3. Make that lakehouse the item's default one. Run it, and give it a schedule.".into(),
    ];
    Ok(Outcome::new(Deployed { changes: changes.made, notes, ..result }, view::deployed))
}

/// Without a name, of every deployment in the home.
fn status(arguments: &Arguments, home: &Home<'_>) -> anyhow::Result<Outcome> {
    let mut statuses = Vec::new();
    for name in arguments.name.clone().map_or_else(|| home.names(), |name| Ok(vec![name]))? {
        let deployment = Deployment::open(home, name)?;
        statuses.extend(deployment.exists().then(|| deployment.status()).transpose()?);
    }
    ensure!(!statuses.is_empty(), absent(arguments, home));
    let has_failed = statuses.iter().any(|status| status.needs_attention());
    Ok(Outcome::list("deployments", statuses, view::statuses).failed_if(has_failed))
}

fn absent(arguments: &Arguments, home: &Home<'_>) -> String {
    match arguments.status && arguments.name.is_none() {
        true => format!("nothing is deployed in {}", home.name()),
        false => format!(
            "{} has no deployment called {}: --status lists those it has",
            home.name(),
            arguments.name()
        ),
    }
}

fn run_now(
    deployment: &Deployment<'_>,
    parameters: &[(String, Value)],
) -> lakewarden_estate::Result<RunStatus> {
    deployment.run(parameters, |id| {
        output::tell(&format!("Waiting for run {id}. If you stop waiting, it goes on in Fabric."));
    })
}

fn notes(arguments: &Arguments, result: &Deployed, home: &Home<'_>) -> Vec<String> {
    let is_scheduled = result.changes.iter().any(|change| change.subject.starts_with("schedule"));
    Vec::from_iter(match arguments {
        Arguments { remove: true, .. } if result.changes.is_empty() => {
            Some(format!("{}.", absent(arguments, home)))
        }
        Arguments { remove: true, .. } => Some("The history and the remembered state stay.".into()),
        Arguments { run_only: false, .. } if !is_scheduled && !arguments.schedule.no_schedule => {
            Some("It has no schedule: give --daily, --weekly or --every.".into())
        }
        _ => None,
    })
}
