//! Reading rows back, from only the files that may hold them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use lakewarden_delta::actions::Add;
use lakewarden_store::Read;
use serde_json::Value;

use crate::filter::matching_batches;
use crate::liveness::judge;
use crate::row::{ID_TIME, column, decode};
use crate::{Error, History, Kind, Result, Row, Run};

const FILES_AT_ONCE: usize = 16;
/// What a search for the latest runs reads before it first looks whether it has enough.
const FIRST_BYTES: u64 = 512 << 10;
/// A [`Row`] is large, so few are made at a time.
const ROWS_AT_ONCE: usize = 512;
const SIZE_COLUMNS: [&str; 6] =
    ["started_at", "location", "files_before", "bytes_before", "files_after", "bytes_after"];
const ALL_TIME: RangeInclusive<DateTime<Utc>> = DateTime::<Utc>::MIN_UTC..=DateTime::<Utc>::MAX_UTC;

#[derive(Debug, Clone)]
pub struct Query {
    pub kinds: Vec<Kind>,
    /// When their runs began.
    pub started: RangeInclusive<DateTime<Utc>>,
    /// Only rows of the runs with these ids.
    pub runs: Option<HashSet<String>>,
    /// Only rows whose name or location ends with these whole parts. Case does not matter.
    pub table: Option<String>,
}

impl Query {
    pub fn of(kinds: &[Kind]) -> Self {
        Self { kinds: kinds.to_vec(), started: ALL_TIME, runs: None, table: None }
    }
}

/// A table's live files and their bytes, as one run found and left them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    /// When the run began, in milliseconds since the epoch.
    pub time: i64,
    pub before: Option<(u64, u64)>,
    pub after: Option<(u64, u64)>,
}

impl History {
    /// The rows of kind `run` of the latest runs, newest first.
    pub fn recent(&self, limit: usize) -> Result<Vec<Row>> {
        let mut heads = self.latest(&Query::of(&[Kind::Run]), limit)?;
        heads.sort_by(|a, b| (b.started_at, &b.run_id).cmp(&(a.started_at, &a.run_id)));
        heads.truncate(limit);
        Ok(heads)
    }

    /// The rows of kind `run` whose ids start or end with this text.
    pub fn called(&self, id: &str) -> Result<Vec<Row>> {
        // An id starts with its run's time, which spares reading the other files.
        let time = id.get(.."20301231-235959".len());
        let second = time.and_then(|it| NaiveDateTime::parse_from_str(it, ID_TIME).ok());
        let second = second.map(|it| it.and_utc());
        let started = second.map_or(ALL_TIME, |at| at..=at + TimeDelta::seconds(1));
        let mut heads = Vec::new();
        self.scan(&Query { started, ..Query::of(&[Kind::Run]) }, |head| {
            heads
                .extend((head.run_id.starts_with(id) || head.run_id.ends_with(id)).then_some(head));
        })?;
        Ok(heads)
    }

    /// The matching rows of this many of the latest runs that have any, and perhaps of others.
    pub fn latest(&self, query: &Query, runs: usize) -> Result<Vec<Row>> {
        let files = self.files_for(query);
        let (mut unread, mut rows, mut budget) = (&files[..], Vec::<Row>::new(), FIRST_BYTES);
        while let Some(next) = unread.first() {
            let horizon = *span(next).end();
            let newer = rows.iter().filter(|row| row.started_at > horizon);
            if newer.map(|row| &row.run_id).collect::<HashSet<_>>().len() >= runs {
                break;
            }
            let totals = unread.iter().scan(0, |total, file| {
                *total += file.size;
                Some(*total)
            });
            let (some, rest) =
                unread.split_at(totals.take_while(|it| *it <= budget).count().max(1));
            self.read(some, query, &mut |row| rows.push(row))?;
            (unread, budget) = (rest, budget.saturating_mul(4));
        }
        Ok(rows)
    }

    /// The whole of a run that [`History::recent`] listed.
    pub fn run(&self, head: Row) -> Result<Run> {
        let parts = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Run);
        let query = Query {
            started: head.started_at..=head.started_at,
            runs: Some([head.run_id.clone()].into()),
            ..Query::of(&parts.collect::<Vec<_>>())
        };
        let mut rows = Vec::new();
        self.scan(&query, |row| rows.push(row))?;
        Ok(Run { head, rows })
    }

    /// Runs come in no particular order, and each one's rows in the order saved.
    pub fn scan(&self, query: &Query, mut visit: impl FnMut(Row)) -> Result<()> {
        self.read(&self.files_for(query), query, &mut visit)
    }

    /// Visits each table's location and sizes, in each run since then. There may be millions.
    pub fn sizes(&self, since: DateTime<Utc>, mut visit: impl FnMut(&str, Sizes)) -> Result<()> {
        let query = Query { started: since..=*ALL_TIME.end(), ..Query::of(&[Kind::Table]) };
        self.read_batches(&self.files_for(&query), &query, Some(&SIZE_COLUMNS), |batch| {
            visit_sizes(&batch, since.timestamp_millis(), &mut visit)
        })
    }

    /// Newest first.
    fn files_for(&self, query: &Query) -> Vec<&Add> {
        let overlaps = |file: &&Add| {
            let span = span(file);
            span.start() <= query.started.end() && span.end() >= query.started.start()
        };
        let mut files: Vec<&Add> = self.table.files().filter(overlaps).collect();
        files.sort_by_cached_key(|file| Reverse(*span(file).end()));
        files
    }

    pub(crate) fn read(
        &self,
        files: &[&Add],
        query: &Query,
        visit: &mut dyn FnMut(Row),
    ) -> Result<()> {
        self.read_batches(files, query, None, |batch| {
            for start in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
                let rows = decode(&batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start)))?;
                for mut row in rows.into_iter().filter(|it| query.started.contains(&it.started_at))
                {
                    judge(&mut row);
                    visit(row);
                }
            }
            Ok(())
        })
    }

    fn read_batches(
        &self,
        files: &[&Add],
        query: &Query,
        columns: Option<&[&str]>,
        mut visit: impl FnMut(RecordBatch) -> Result<(), String>,
    ) -> Result<()> {
        let unreadable = |file: &Add, cause: &dyn ToString| Error::Unreadable {
            path: file.path.clone(),
            cause: cause.to_string(),
        };
        let mut paths = Vec::new();
        for file in files {
            if file.deletion_vector.is_some() {
                let cause = "it has a deletion vector: maintain it with --purge --history off";
                return Err(unreadable(file, &cause));
            }
            let path = file.file().inside().map(str::to_owned);
            paths.push(path.ok_or_else(|| unreadable(file, &"it is outside the table"))?);
        }
        for (files, paths) in files.chunks(FILES_AT_ONCE).zip(paths.chunks(FILES_AT_ONCE)) {
            let requests: Vec<_> = paths.iter().map(|path| Read::whole(path)).collect();
            for (file, content) in files.iter().zip(self.table.store().read_all(&requests)) {
                let batches = matching_batches(content?, query, columns);
                for batch in batches.map_err(|cause| unreadable(file, &cause))? {
                    let visited = batch.map_err(|cause| cause.to_string()).and_then(&mut visit);
                    visited.map_err(|cause| unreadable(file, &cause))?;
                }
            }
        }
        Ok(())
    }
}

fn visit_sizes(
    batch: &RecordBatch,
    since: i64,
    visit: &mut impl FnMut(&str, Sizes),
) -> Result<(), String> {
    let [time, location, counts @ ..] = SIZE_COLUMNS;
    let columns = column::<DateTime<Utc>>(batch, time)?.zip(column::<String>(batch, location)?);
    let Some((times, locations)) = columns else { return Ok(()) };
    let counts = counts.iter().map(|name| column::<u64>(batch, name));
    let counts = counts.collect::<Result<Vec<_>, _>>()?;
    let counts: Vec<_> =
        counts.iter().map(|it| it.as_ref().map(|it| it.as_primitive::<Int64Type>())).collect();
    let times = times.as_primitive::<TimestampMicrosecondType>();
    for (row, (time, location)) in times.iter().zip(locations.as_string::<i32>()).enumerate() {
        let count = |which: usize| {
            u64::try_from(counts[which].filter(|column| column.is_valid(row))?.value(row)).ok()
        };
        let time = time.map(|micros| micros / 1000).filter(|time| *time >= since);
        if let Some((time, location)) = time.zip(location) {
            let (before, after) = (count(0).zip(count(1)), count(2).zip(count(3)));
            visit(location, Sizes { time, before, after });
        }
    }
    Ok(())
}

/// When the runs in a file began, as far as its statistics tell.
fn span(file: &Add) -> RangeInclusive<DateTime<Utc>> {
    let stats: Value =
        serde_json::from_str(file.stats.as_deref().unwrap_or("")).unwrap_or_default();
    let bound = |side: &str| stats[side]["started_at"].as_str()?.parse::<DateTime<Utc>>().ok();
    // Writers cut the maximum to milliseconds.
    let last = bound("maxValues").and_then(|at| at.checked_add_signed(TimeDelta::milliseconds(1)));
    bound("minValues").unwrap_or(*ALL_TIME.start())..=last.unwrap_or(*ALL_TIME.end())
}
