//! The history, for a terminal.

use std::collections::HashMap;

use bytesize::ByteSize;
use console::{Color, style};
use lakewarden_history::{Kind, Row, Run, status};

use crate::maintain::files_and_size;
use crate::{Grid, plain};

/// In a longer list, only what went wrong is shown in full.
const LISTED_IN_FULL: usize = 30;
const TIME: &str = "%Y-%m-%d %H:%M:%S";

pub fn run_list(heads: &[Row]) -> String {
    if heads.is_empty() {
        return "No runs have been recorded.\n".into();
    }
    let line = |head: &Row| {
        let about = text(&head.summary.clone().or(head.message.clone()));
        let about = console::truncate_str(&about, 80, "…").into_owned();
        let (id, command) = (head.run_id.clone(), head.command.clone());
        vec![id, command, text(&head.status), seconds(head), head.name.clone(), about]
    };
    grid(
        &["run (UTC)", "command", "status", "time", "on", "result"],
        &["time"],
        heads.iter().map(line),
    )
}

/// `rows` are one table's, oldest first.
pub fn table_trend(rows: &[Row]) -> String {
    let mut actions: HashMap<(&str, &str), Vec<String>> = HashMap::new();
    for row in rows.iter().filter(|row| row.kind == Kind::Action) {
        actions.entry((&row.run_id, &row.name)).or_default().push(text(&row.action));
    }
    let line = |table: &Row| {
        let actions = actions.get(&(table.run_id.as_str(), table.name.as_str()));
        let notes = [actions.map(|actions| actions.join(", ")), table.message.clone()];
        vec![
            table.run_id.clone(),
            table.command.clone(),
            text(&table.status),
            change(table.files_before, table.files_after, |files| files.to_string()),
            change(table.bytes_before, table.bytes_after, |bytes| ByteSize(bytes).to_string()),
            notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
        ]
    };
    let tables = rows.iter().filter(|row| row.kind == Kind::Table);
    let name = rows.first().map(|row| plain(&row.name)).unwrap_or_default();
    let headings = ["run (UTC)", "command", "status", "files", "size", "work"];
    format!("{}\n{}", style(name).bold(), grid(&headings, &["files", "size"], tables.map(line)))
}

pub fn run_detail(run: &Run) -> String {
    let head = &run.head;
    let mut lines = vec![
        format!("{}  {} {}", coloured(head), plain(&head.command), style(plain(&head.name)).bold()),
        format!(
            "Run {} began {} UTC on {}, and {} {}.",
            plain(&head.run_id),
            head.started_at.format(TIME),
            plain(head.host.as_deref().unwrap_or("an unknown machine")),
            match head.summary.is_some() || head.message.is_some() {
                true => "took",
                false => "was last heard from after",
            },
            seconds(head),
        ),
    ];
    lines.extend(head.summary.iter().map(|summary| plain(summary)));
    lines.extend(indented(head));
    let mut actions: HashMap<_, Vec<String>> = HashMap::new();
    for action in run.of_kind(Kind::Action) {
        actions.entry(&action.location).or_default().push(action_line(action));
    }
    for kind in [Kind::Table, Kind::Finding, Kind::Activity, Kind::View] {
        let mut rows: Vec<&Row> = run.of_kind(kind).filter(|row| !row.is("inspected")).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(interest(row)));
        let failures = rows.iter().filter(|row| has_failed(row)).count();
        let unlisted = rows.split_off(rows.len().min(failures.max(LISTED_IN_FULL))).len();
        lines.extend((!rows.is_empty()).then(String::new));
        for row in rows {
            lines.push(format!(
                "{}  {}  {}",
                coloured(row),
                style(plain(&row.name)).bold(),
                facts(row)
            ));
            lines.extend(actions.remove(&row.location).into_iter().flatten());
            lines.extend(indented(row));
        }
        lines.extend((unlisted > 0).then(|| format!("  and {unlisted} more, which --json lists")));
    }
    let vacuumed = run.of_kind(Kind::Vacuumed).count();
    lines.extend(
        (vacuumed > 0).then(|| format!("\n--vacuumed lists the deleted files ({vacuumed}).")),
    );
    if let doubtful @ 1.. = run.of_kind(Kind::ToVacuum).count() {
        lines.push(format!("\n--vacuumed lists the files that it may have deleted ({doubtful})."));
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

pub(crate) fn has_failed(row: &Row) -> bool {
    row.is(status::FAILED) || row.is("error")
}

/// How much a row deserves a place in a short list.
pub(crate) fn interest(row: &Row) -> u8 {
    match row.status.as_deref() {
        _ if has_failed(row) => 3,
        Some("maintained" | "warning") => 2,
        Some("skipped") => 1,
        _ => 0,
    }
}

fn facts(row: &Row) -> String {
    let shape = |files: Option<u64>, bytes: Option<u64>| Some(files_and_size(files?, bytes?));
    let (before, after) =
        (shape(row.files_before, row.bytes_before), shape(row.files_after, row.bytes_after));
    let facts = [
        Some(change(before, after, |shape| shape)),
        row.rule.clone(),
        row.computed.map(|times| format!("computed {times}")),
        row.reads.map(|times| format!("read {times}")),
        row.bytes.map(|bytes| format!("held {}", ByteSize(bytes))),
        row.seconds.map(|_| seconds(row)),
        row.exit_value.as_ref().map(|value| format!("exit value {value}")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
    plain(&facts.join(", "))
}

fn action_line(row: &Row) -> String {
    let effect = match row.action.as_deref() {
        Some("enforce" | "checkpoint") => String::new(),
        _ => files_and_size(row.files.unwrap_or(0), row.bytes.unwrap_or(0)) + "  ",
    };
    let reason = style(format!("({})", plain(&text(&row.message)))).dim();
    format!("  {:<10}  {effect}{reason}", plain(&text(&row.action)))
}

fn coloured(row: &Row) -> String {
    let word = row.status.as_deref().unwrap_or(row.kind.name());
    let colour = match word {
        _ if has_failed(row) => Color::Red,
        status::INTERRUPTED | "skipped" | "warning" => Color::Yellow,
        status::SUCCEEDED | "maintained" | "healthy" => Color::Green,
        _ => Color::Cyan,
    };
    format!("{:<11}", style(plain(word)).fg(colour))
}

fn indented(row: &Row) -> impl Iterator<Item = String> {
    row.message.iter().flat_map(|text| text.lines()).map(|line| format!("  {}", plain(line)))
}

fn change<T: PartialEq>(
    before: Option<T>,
    after: Option<T>,
    spell: impl Fn(T) -> String,
) -> String {
    match (before, after) {
        (Some(before), Some(after)) if before != after => {
            format!("{} -> {}", spell(before), spell(after))
        }
        (before, after) => after.or(before).map(spell).unwrap_or_default(),
    }
}

fn seconds(row: &Row) -> String {
    format!("{:.2} s", row.seconds.unwrap_or(0.0))
}

fn text(value: &Option<String>) -> String {
    value.clone().unwrap_or_default()
}

fn grid(headings: &[&str], numeric: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> =
        lines.map(|cells| cells.iter().map(|cell| Some(plain(cell))).collect()).collect();
    let mut grid = Grid::new(headings.iter().map(|heading| (*heading, numeric.contains(heading))));
    grid.measure(&rows);
    grid.heading() + &grid.lines(&rows)
}
