//! Files and bytes over time, for each table and for all of them.

use std::collections::BTreeMap;

use chrono::Utc;
use lakewarden_history::Sizes;
use lakewarden_maintain::TableEntry;
use serde::Serialize;

/// A chart has no room for more.
const MOST_POINTS: usize = 200;
/// Over all tables, so that a large estate's page still opens quickly.
const POINT_BUDGET: usize = 200_000;
const FEWEST_POINTS: usize = 10;

/// A time in milliseconds, live files, and their bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Point(i64, u64, u64);

impl Point {
    /// What a run found, then what it left if that differs.
    pub fn all_in(Sizes { time, before, after }: Sizes) -> impl Iterator<Item = Self> {
        let sizes = [(time, before), (time + 1, after.filter(|_| after != before))];
        sizes.into_iter().filter_map(|(time, size)| size.map(|it| Self(time, it.0, it.1)))
    }
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Trends {
    estate: Vec<Point>,
    /// In the catalog's order.
    tables: Vec<Vec<Point>>,
}

impl Trends {
    /// `recorded` has each table's points, in any order. Every trend ends with the present.
    pub fn new(mut recorded: Vec<Vec<Point>>, tables: &[TableEntry]) -> Self {
        let now = Utc::now().timestamp_millis();
        for (points, table) in recorded.iter_mut().zip(tables) {
            points.push(Point(now, table.files, table.bytes));
            points.sort_unstable();
            *points = ends_of_levels(points);
        }
        let most = (POINT_BUDGET / tables.len().max(1)).clamp(FEWEST_POINTS, MOST_POINTS);
        let estate = thinned(ends_of_levels(&totals(&recorded, tables)), MOST_POINTS);
        Self { estate, tables: recorded.into_iter().map(|points| thinned(points, most)).collect() }
    }
}

/// A table keeps its size between runs, and has its first known size from when it was created.
fn totals(recorded: &[Vec<Point>], tables: &[TableEntry]) -> Vec<Point> {
    // Collecting them would first copy every point.
    let mut steps: BTreeMap<i64, (i128, i128)> = BTreeMap::new();
    steps.extend(recorded.iter().flatten().map(|point| (point.0, (0, 0))));
    for (points, table) in recorded.iter().zip(tables) {
        let mut last = None;
        for &Point(time, files, bytes) in points {
            let since = match last {
                None => table.created.unwrap_or(i64::MIN).min(time),
                Some(_) => time,
            };
            let (files, bytes) = (i128::from(files), i128::from(bytes));
            let (last_files, last_bytes) = last.replace((files, bytes)).unwrap_or((0, 0));
            if let Some((_, step)) = steps.range_mut(since..).next() {
                *step = (step.0 + files - last_files, step.1 + bytes - last_bytes);
            }
        }
    }
    let mut total = (0, 0);
    let point = |(time, (files, bytes)): (i64, (i128, i128))| {
        total = (total.0 + files, total.1 + bytes);
        let clamped = |sum: i128| u64::try_from(sum).unwrap_or(u64::MAX);
        Point(time, clamped(total.0), clamped(total.1))
    };
    steps.into_iter().map(point).collect()
}

/// A level stretch needs only its ends.
fn ends_of_levels(points: &[Point]) -> Vec<Point> {
    let levels = points.chunk_by(|a, b| (a.1, a.2) == (b.1, b.2));
    let mut ends: Vec<_> = levels.flat_map(|level| [level[0], level[level.len() - 1]]).collect();
    ends.dedup();
    ends
}

/// Keeps the first point, and the last of each equal stretch of time.
fn thinned(points: Vec<Point>, most: usize) -> Vec<Point> {
    let (Some(&first), Some(last)) = (points.first(), points.last()) else { return points };
    if points.len() <= most {
        return points;
    }
    let stretch = (last.0 - first.0) / (most as i64 - 1) + 1;
    let stretches =
        points[1..].chunk_by(|a, b| (a.0 - first.0) / stretch == (b.0 - first.0) / stretch);
    [first].into_iter().chain(stretches.filter_map(|points| points.last().copied())).collect()
}
