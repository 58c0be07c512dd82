//! As much of the history as the page shows.

use std::cmp::Reverse;
use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use lakewarden_history::{History, Kind, Query, Row, Run};
use lakewarden_maintain::Catalog;
use serde::Serialize;

use super::trends::{Point, Trends};
use crate::runs::{has_failed, interest};

const RUNS: usize = 60;
const SPAN: TimeDelta = TimeDelta::days(90);
/// For each run, of its failures, and again of each lesser kind of result.
const MOST_RESULTS: usize = 50;
const MOST_ACTIVITIES: usize = 1000;

#[derive(Debug, Default)]
pub struct Past {
    pub(super) runs: Vec<Abridged>,
    pub(super) trends: Trends,
    /// Why there is no history to show.
    pub(super) problem: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Abridged {
    #[serde(flatten)]
    run: Run,
    unlisted: usize,
    #[serde(skip)]
    counts: HashMap<(&'static str, u8), usize>,
    /// Whether any of its tables is in the catalog, if it has tables.
    #[serde(skip)]
    is_relevant: Option<bool>,
}

impl Past {
    pub fn unavailable(problem: String) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }

    /// Leaves out runs whose tables are all in other estates.
    pub fn read(history: &History, catalog: &Catalog) -> lakewarden_history::Result<Self> {
        let since = Utc::now() - SPAN;
        let started = since..=DateTime::<Utc>::MAX_UTC;
        let mut heads = Vec::new();
        let query = Query { started, ..Query::of(&[Kind::Run]) };
        history.scan(&query, |head| heads.push(head))?;
        let abridged =
            |head| Abridged { run: Run { head, rows: Vec::new() }, ..Abridged::default() };
        let mut runs: HashMap<String, Abridged> =
            latest_of_each_job(heads).map(|head| (head.run_id.clone(), abridged(head))).collect();
        let positions: HashMap<&str, usize> =
            catalog.tables.iter().enumerate().map(|(at, it)| (it.location.as_str(), at)).collect();
        let mut points = vec![Vec::new(); catalog.tables.len()];
        history.sizes(since, |location, sizes| {
            if let Some(position) = positions.get(location) {
                points[*position].extend(Point::all_in(sizes));
            }
        })?;

        let kinds = [Kind::Table, Kind::Action, Kind::Finding, Kind::Activity, Kind::View];
        let query =
            Query { kinds: kinds.into(), runs: Some(runs.keys().cloned().collect()), ..query };
        history.scan(&query, |row| {
            let is_in_catalog =
                row.location.as_deref().is_some_and(|it| positions.contains_key(it));
            if let Some(run) = runs.get_mut(&row.run_id) {
                run.offer(row, is_in_catalog);
            }
        })?;

        let mut runs: Vec<_> =
            runs.into_values().filter(|it| it.is_relevant != Some(false)).collect();
        runs.sort_by_key(|it| Reverse(it.run.head.started_at));
        for Abridged { run, .. } in &mut runs {
            run.rows.sort_by_key(|row| Reverse(interest(row)));
        }
        Ok(Self { runs, trends: Trends::new(points, &catalog.tables), problem: None })
    }
}

/// Each job's last run, then each one's last but one, so that a frequent job hides no other.
fn latest_of_each_job(mut heads: Vec<Row>) -> impl Iterator<Item = Row> {
    heads.sort_by_key(|head| Reverse(head.started_at));
    let mut counts = HashMap::new();
    let rank = |head: Row| {
        let count = counts.entry((head.command.clone(), head.name.clone())).or_insert(0);
        *count += 1;
        (*count, head)
    };
    let mut ranked: Vec<(usize, Row)> = heads.into_iter().map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(RUNS).map(|(_, head)| head)
}

impl Abridged {
    fn offer(&mut self, row: Row, is_in_catalog: bool) {
        // What failed or was skipped may be this estate's, and yet not among its tables.
        if row.kind == Kind::Table && (is_in_catalog || !(has_failed(&row) || row.is("skipped"))) {
            self.is_relevant = self.is_relevant.max(Some(is_in_catalog));
        }
        let (interest, most) = match row.kind {
            Kind::Table if interest(&row) == 0 => return,
            // A table's actions follow it.
            Kind::Action => {
                let follows =
                    self.run.rows.last().is_some_and(|last| last.location == row.location);
                return self.run.rows.extend(follows.then_some(row));
            }
            Kind::Activity | Kind::View => (interest(&row), MOST_ACTIVITIES),
            _ => (interest(&row), MOST_RESULTS),
        };
        let count = self.counts.entry((row.kind.name(), interest)).or_default();
        *count += 1;
        match *count <= most {
            true => self.run.rows.push(row),
            false => self.unlisted += 1,
        }
    }
}
