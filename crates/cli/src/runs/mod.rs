//! The history of runs: recording it, and `lakewarden runs`.

mod place;
mod recorded;
mod recorder;
mod scribe;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use anyhow::{bail, ensure};
use clap::Args;
use lakewarden_history::{History, Kind, Query, Row, Run};
use lakewarden_maintain::counted;
use lakewarden_report::{plain, run_detail, run_list, table_trend};

pub use self::place::{HistoryOptions, exclude_history, history_target};
pub use self::recorder::{Recorder, subject_of};
use crate::options::{AccessOptions, File};
use crate::outcome::Outcome;
use crate::output::WrongCall;

const CANDIDATES_SHOWN: usize = 5;

#[derive(Debug, Args)]
pub struct Arguments {
    /// Show one run: its id, the start or end of its id, or `last`
    #[arg(value_name = "RUN", conflicts_with = "table")]
    run: Option<String>,
    /// Show one table's trend: its name or location, or the last parts of either
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// List the files that the run's vacuum deleted
    #[arg(long, requires = "run")]
    vacuumed: bool,
    /// How many runs to list
    #[arg(long, short = 'n', default_value = "20", value_name = "N")]
    limit: NonZeroUsize,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    access: AccessOptions,
}

pub fn run(arguments: Arguments, file: File) -> anyhow::Result<Outcome> {
    let Arguments { run, table, vacuumed, limit, history, access } = arguments;
    let Some(place) = history.place(&file, &access.settings(&file.access)?)? else {
        bail!(WrongCall("the history is off: name one with --history".into()));
    };
    Ok(match (place.read()?, run, table) {
        (Some(history), Some(id), _) if vacuumed => {
            let lines = |paths: &[String]| paths.iter().map(|path| plain(path) + "\n").collect();
            Outcome::list("vacuumed", vacuumed_files(&find_run(&history, &id)?), lines)
        }
        (Some(history), Some(id), _) => Outcome::new(find_run(&history, &id)?, run_detail),
        (Some(history), _, Some(name)) => {
            Outcome::list("rows", trend(&history, &name, limit.get())?, table_trend)
        }
        (history, None, None) => {
            let runs = history.map_or(Ok(Vec::new()), |history| history.recent(limit.get()))?;
            Outcome::list("runs", runs, run_list)
        }
        (None, ..) => bail!("no runs have been recorded in {place}"),
    })
}

fn find_run(history: &History, id: &str) -> anyhow::Result<Run> {
    let mut heads = if id == "last" { history.recent(1) } else { history.called(id) }?;
    ensure_one(id, "run", heads.iter().map(|head| head.run_id.as_str()).collect())?;
    Ok(history.run(heads.swap_remove(0))?)
}

fn vacuumed_files(run: &Run) -> Vec<String> {
    let whole = |row: &Row| Some(format!("{}/{}", row.location.as_ref()?, row.path.as_ref()?));
    let mut files: Vec<String> = run.of_kind(Kind::Vacuumed).filter_map(whole).collect();
    if let doubtful @ 1.. = run.of_kind(Kind::ToVacuum).count() {
        tracing::warn!(
            "the run did not report on {} that it was about to delete. They are listed last, and \
             may still be there",
            counted(doubtful, "file")
        );
        files.extend(run.of_kind(Kind::ToVacuum).filter_map(whole));
    }
    files
}

/// One table's rows in its latest runs, oldest first.
fn trend(history: &History, name: &str, limit: usize) -> anyhow::Result<Vec<Row>> {
    let query = Query { table: Some(name.into()), ..Query::of(&[Kind::Table, Kind::Action]) };
    let mut rows = history.latest(&query, limit)?;
    // A table's name depends on the target that led to it, and its location does not.
    let locations = |rows: &[Row]| -> BTreeSet<String> {
        rows.iter().filter_map(|row| row.location.clone()).collect()
    };
    if locations(&rows).len() > 1 && rows.iter().any(|row| row.name == name) {
        rows.retain(|row| row.name == name);
    }
    // A shortcut often has its table's name.
    let read: BTreeSet<_> =
        rows.iter().filter(|it| it.files_before.is_some()).map(|it| it.location.clone()).collect();
    rows.retain(|row| read.is_empty() || read.contains(&row.location) || !row.is("skipped"));
    if locations(&rows).len() != 1 {
        let names: BTreeSet<&str> = rows.iter().map(|row| row.name.as_str()).collect();
        let locations = locations(&rows);
        let candidates = match names.len() == locations.len() {
            true => names,
            false => locations.iter().map(String::as_str).collect(),
        };
        ensure_one(name, "table", candidates)?;
    }
    rows.sort_by_key(|row| row.started_at);
    let runs = rows.iter().rev().filter(|row| row.kind == Kind::Table);
    let first = runs.take(limit).last().map(|row| row.started_at);
    rows.retain(|row| Some(row.started_at) >= first);
    Ok(rows)
}

fn ensure_one(given: &str, noun: &str, candidates: BTreeSet<&str>) -> anyhow::Result<()> {
    ensure!(!candidates.is_empty(), "the history has no {noun} `{given}`");
    let shown: Vec<&str> = candidates.iter().copied().take(CANDIDATES_SHOWN).collect();
    let many = format!("`{given}` could be {} {noun}s: {}", candidates.len(), shown.join(", "));
    ensure!(candidates.len() == 1, WrongCall(many));
    Ok(())
}
