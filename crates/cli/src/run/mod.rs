//! `lakewarden run`: a graph of notebooks, or one, in a shared session.

mod cluster;
mod host;
mod interruption;
mod options;
mod outline;
mod progress;
mod session;
mod subject;
mod utilities;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Args;
use lakewarden_flow::{Library, Program, Record, Report, Session};
use lakewarden_report::run_summary;

use self::cluster::Cluster;
use self::host::Host;
pub use self::interruption::interruptible;
pub use self::options::{SessionOptions, typed_value};
pub use self::outline::Outliner;
use self::progress::Watcher;
pub use self::session::Embedded;
use self::subject::Subject;
use crate::options::File;
use crate::outcome::Outcome;
use crate::output::WrongCall;
use crate::runs::{HistoryOptions, Recorder};

#[derive(Debug, Args)]
pub struct Arguments {
    /// runMultiple's graph as a .json file; or a notebook's file, folder or name in the workspace
    #[arg(value_name = "DAG.json|NOTEBOOK")]
    subject: PathBuf,
    /// Check notebooks, tables, columns and dependencies, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only what failed or was skipped last time, and the views that it needs
    #[arg(long)]
    resume: bool,
    /// Run the graph on a Spark cluster: sc://HOST:PORT/;token=… [default: the embedded engine]
    #[arg(long, env = "LAKEWARDEN_ENGINE", hide_env_values = true, value_name = "sc://…")]
    engine: Option<String>,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten)]
    history: HistoryOptions,
}

pub fn run(mut arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let started = Instant::now();
    arguments.session = arguments.session.above(&file.front_end)?;
    if file.front_end.spark.is_some() {
        arguments.fit_to_fabric()?;
    }
    let subject = match &file.front_end.graph {
        Some(graph) => Subject::given(graph, &arguments.subject)?,
        None => Subject::find(&arguments.subject)?,
    };
    let recorder = if arguments.dry_run {
        Recorder::default()
    } else {
        let settings = arguments.session.settings(&file)?;
        arguments.history.start(&file, &settings, "run", &subject.name())?
    };
    let report = report(subject, &arguments, &file, &recorder);
    let report = report.map(|report| Report { seconds: started.elapsed().as_secs_f64(), ..report });
    let report = report.map_err(|error| match error.downcast() {
        Ok(lakewarden_flow::Error::Usage(why)) => WrongCall(why).into(),
        Ok(lakewarden_flow::Error::Estate(cause)) => cause.into(),
        Err(other) => other,
    });
    recorder.finish(&report);
    let report = report?;
    let has_failed = !report.is_success();
    Ok(Outcome::new(report, run_summary).failed_if(has_failed).recorded_by(recorder))
}

fn report(
    subject: Subject,
    arguments: &Arguments,
    file: &File,
    recorder: &Recorder,
) -> anyhow::Result<Report> {
    let Arguments { engine, session: options, .. } = arguments;
    if let Some(address) = engine {
        ensure!(address.starts_with("sc://"), WrongCall("--engine must start with sc://".into()));
        let why = "--write-to cannot redirect a cluster's writes: leave it or --engine out";
        ensure!(options.write_to.is_none(), WrongCall(why.into()));
    }
    let workspace = options.workspace(subject.path().and_then(Path::parent))?;
    let record = record_path(&subject, &workspace, arguments);
    let estate = options.estate(file)?;
    let mut program = subject.load(&mut Library::open(&workspace, &estate)?, options)?;
    if let Some(spark) = &file.front_end.spark {
        return crate::spark::graph::run(&program, spark.as_ref(), &file.front_end, recorder);
    }
    let earlier = arguments.resume.then(|| reopen(record.as_deref())).transpose()?;
    if let Some(earlier) = &earlier {
        let mut outliner = Outliner::default();
        program.resume(earlier, |script| outliner.outline(script));
    }
    let watcher = || {
        let record = earlier.or_else(|| start(&record?));
        Watcher::new(program.scripts().count(), record, recorder)
    };
    let watcher = (!arguments.dry_run).then_some(watcher);
    if let Some(address) = engine {
        let cluster = Cluster::connect(address, Host::start(options, file, estate, workspace)?)?;
        return carry_out(&program, &cluster, watcher.map(|start| start()), file);
    }
    let session = Embedded::start(options, file, estate, workspace, program.lakehouse.clone())?;
    carry_out(&program, &session, watcher.map(|start| start()), file)
}

/// With nobody to watch, it is a dry run.
fn carry_out(
    program: &Program,
    session: &impl Session,
    watcher: Option<Watcher>,
    File { front_end, .. }: &File,
) -> anyhow::Result<Report> {
    if let Some(watcher) = watcher {
        return Ok(interruptible(front_end, async |stop| {
            program.run(session, &watcher, stop).await
        })?);
    }
    let mut outliner = Outliner::default();
    let check = program.check(session, |script| outliner.outline(script));
    let report = interruptible(front_end, async |stop| stop.run_until_cancelled(check).await)?;
    report.context("the dry run was interrupted")
}

impl Arguments {
    /// For a graph that Fabric's own `runMultiple` is to run.
    fn fit_to_fabric(&mut self) -> Result<(), WrongCall> {
        let refused = [
            ("dry_run", self.dry_run),
            ("resume", self.resume),
            ("engine", self.engine.is_some()),
            ("lakehouse", self.session.lakehouse.is_some()),
            ("write_to", self.session.write_to.is_some()),
        ];
        if let Some((name, _)) = refused.iter().find(|(_, is_given)| *is_given) {
            return Err(WrongCall(format!("runMultiple has no {name}: leave it or spark out")));
        }
        // Fabric judges the notebooks' lakehouses, so none is refused here for its own.
        self.session.lakehouse = Some("the session's".into());
        Ok(())
    }
}

/// A trial's record must not stand in for the real run's, so whatever redirects writes is in it.
fn record_path(subject: &Subject, workspace: &str, arguments: &Arguments) -> Option<PathBuf> {
    let options = &arguments.session;
    let whole = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    let text = |path: &Path| whole(path).components().collect::<PathBuf>().display().to_string();
    let subject = subject.name();
    let lakehouse = match options.lakehouse.as_deref().unwrap_or_default() {
        folder if folder.contains('/') && Path::new(folder).is_dir() => text(Path::new(folder)),
        name => name.into(),
    };
    let write_to = options.write_to.as_deref().map(text).unwrap_or_default();
    let folder = dirs::cache_dir()?.join("lakewarden").join("runs");
    let mut identity = vec![subject.as_str(), workspace, &lakehouse, &write_to];
    // The token that follows the cluster's address may have been renewed.
    identity.extend(arguments.engine.as_deref().and_then(|address| address.split(';').next()));
    Some(Record::path(&folder, &identity))
}

fn start(path: &Path) -> Option<Record> {
    let warn = |error: &_| {
        tracing::warn!("do not --resume this run: {} cannot be written: {error}", path.display());
    };
    Record::start(path).inspect_err(warn).ok()
}

fn reopen(path: Option<&Path>) -> anyhow::Result<Record> {
    match path.map_or(Err(ErrorKind::NotFound.into()), Record::reopen) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(WrongCall(
            "there is no run to resume with this file, --workspace, --lakehouse, --write-to and \
             --engine"
                .into(),
        ))?,
        other => other.context("cannot read the record of the last run"),
    }
}
