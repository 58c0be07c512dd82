//! `lakewarden catalog`: the estate as JSON, Markdown and one HTML page.

mod folder;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, bail};
use clap::Args;
use lakewarden_estate::from_home;
use lakewarden_maintain::{Catalog, Detail};
use lakewarden_report::{Documents, Past, Sources, plain, read_catalog};
use serde::Serialize;

use self::folder::Folder;
use crate::audit::{Scope, survey};
use crate::options::File;
use crate::outcome::Outcome;
use crate::output::WrongCall;
use crate::runs::{HistoryOptions, subject_of};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The folder or storage URL for index.html, catalog.json and the Markdown pages
    #[arg(long, env = "LAKEWARDEN_OUT", default_value = "catalog", value_name = "DIR")]
    out: PathBuf,
    /// Compare with this catalog.json or its folder, and write changes.md [default: compare with
    /// the one being replaced]
    #[arg(long, value_name = "CATALOG")]
    since: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    history: HistoryOptions,
}

#[derive(Serialize)]
struct Written {
    report: String,
    #[serde(flatten)]
    documents: Documents,
    seconds: f64,
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let written = write(arguments, &file)?;
    let has_failed = written.documents.has_failed;
    let text = |Written { report, documents, seconds }: &Written| {
        format!("{}Wrote {} in {seconds:.2} s.\n", documents.text(), plain(report))
    };
    Ok(Outcome::new(written, text).failed_if(has_failed))
}

fn write(arguments: Arguments, file: &File) -> anyhow::Result<Written> {
    let started = Instant::now();
    let Arguments { out, since, scope, history } = arguments;
    let selected = scope.resolve(file)?;
    let place = history.place(file, &selected.settings)?;
    let out = Folder::open(&from_home(&out), &selected.settings)?;
    let earlier = earlier(since.as_deref(), &out)?;

    let audit = survey(&selected, Detail::Columns, || place.as_ref()?.location())?;
    let Catalog { lakehouses, tables, failures, .. } = &audit.catalog;
    if let ([], [], [failure, ..]) = (&lakehouses[..], &tables[..], &failures[..]) {
        bail!(
            "nothing could be read, so nothing was written. {}: {}",
            failure.name,
            failure.reason
        );
    }
    let past = || match place.map_or(Ok(None), |place| place.read())? {
        Some(history) => Past::read(&history, &audit.catalog).context("the history cannot be read"),
        None => Ok(Past::default()),
    };
    let past = past().unwrap_or_else(|error| {
        tracing::warn!("{error:#}");
        Past::unavailable(format!("Runs and trends are missing, as {error:#}"))
    });
    let subject = &subject_of(&selected.targets);
    let mut documents = Documents::new(Sources { audit, subject, earlier, past })?;
    if since.is_some() {
        documents.add_changes_page();
    }
    out.write(&documents)?;
    let report = out.location("index.html");
    Ok(Written { report, documents, seconds: started.elapsed().as_secs_f64() })
}

fn earlier(since: Option<&Path>, out: &Folder) -> Result<Option<Catalog>, WrongCall> {
    const NAME: &str = "catalog.json";
    let (file, content) = match since {
        None => (out.location(NAME), out.read(NAME).map_err(|it| it.to_string())),
        Some(given) => {
            let given = from_home(given);
            let file = if given.is_dir() { given.join(NAME) } else { given };
            (file.display().to_string(), fs::read(file).map(Some).map_err(|it| it.to_string()))
        }
    };
    // A catalog.json that is not one of these may be another tool's, so it is not replaced either.
    let read = content.and_then(|content| content.map(|it| read_catalog(&it)).transpose());
    read.map_err(|cause| WrongCall(format!("{file}: {cause}")))
}
