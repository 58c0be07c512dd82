//! An index and a page for each lakehouse. An estate that has not changed gives the same bytes.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use chrono::DateTime;
use lakewarden_estate::{Remark, Shortcut};
use lakewarden_maintain::{Catalog, TableEntry};
use uuid::Uuid;

use super::Change;
use crate::text::escaped;
use crate::word;

pub const LAKEHOUSE_PAGES: &str = "lakehouses";
pub(super) const MARK: &str = "<!-- Written by `lakewarden catalog`, which replaces any edits. -->";
const ELSEWHERE: &str = "Other tables";
const LONGEST_FILE_NAME: usize = 100;

#[derive(Default)]
struct Home<'a> {
    tables: Vec<&'a TableEntry>,
    shortcuts: Vec<&'a Shortcut>,
}

pub(super) fn pages(catalog: &Catalog) -> BTreeMap<String, String> {
    let mut homes: BTreeMap<String, Home<'_>> =
        catalog.lakehouses.iter().map(|it| (it.name.clone(), Home::default())).collect();
    for table in &catalog.tables {
        let home = match (&table.parts.workspace, &table.parts.lakehouse) {
            (Some(workspace), Some(lakehouse)) => format!("{workspace}/{lakehouse}"),
            (_, lakehouse) => lakehouse.as_deref().unwrap_or(ELSEWHERE).to_owned(),
        };
        homes.entry(home).or_default().tables.push(table);
    }
    for shortcut in &catalog.shortcuts {
        let home = shortcut.lakehouse.as_deref().unwrap_or(ELSEWHERE);
        homes.entry(home.to_owned()).or_default().shortcuts.push(shortcut);
    }
    let (mut pages, mut listed) = (BTreeMap::new(), Vec::new());
    for ((name, home), path) in homes.iter().zip(paths(homes.keys())) {
        let bytes = home.tables.iter().map(|table| table.bytes).fold(0, u64::saturating_add);
        let counts = [home.tables.len(), home.shortcuts.len()].map(|count| count.to_string());
        let link = format!("[{}]({path})", text(name));
        listed.push([&[link], &counts[..], &[ByteSize(bytes).to_string()]].concat());
        pages.insert(path, lakehouse(name, home));
    }
    let remarks = |title, remarks: &[Remark]| {
        let rows = remarks.iter().map(|it| vec![text(&it.name), text(&it.reason)]);
        section(title, &["Name", "Why"], rows)
    };
    let index = [
        title("Catalog"),
        table(&["Lakehouse", "Tables", "Shortcuts", "Size"], listed.into_iter()),
        remarks("Could not be read", &catalog.failures),
        remarks("Left alone", &catalog.left_alone),
    ];
    pages.insert("catalog.md".into(), index.concat());
    pages
}

pub(super) fn changes(changes: &[Change]) -> String {
    let row = |it: &Change| {
        vec![it.change.into(), it.kind.into(), text(&it.name), text(&it.details.join("; "))]
    };
    let list = table(&["Change", "Kind", "Name", "Details"], changes.iter().map(row));
    title("Changes") + if changes.is_empty() { "\nNothing has changed.\n" } else { &list }
}

/// File names that any system accepts, and that differ even where case does not count.
fn paths<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let stem = |name: &str| {
        let mut stem = name.replace('/', "--").replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        stem.truncate(LONGEST_FILE_NAME);
        stem
    };
    let mut uses = BTreeMap::<String, usize>::new();
    names.clone().for_each(|name| *uses.entry(stem(name).to_lowercase()).or_default() += 1);
    let path = |name: &String| match stem(name) {
        stem if uses[&stem.to_lowercase()] == 1 => format!("{LAKEHOUSE_PAGES}/{stem}.md"),
        stem => {
            let hash = Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes()).as_fields().0;
            format!("{LAKEHOUSE_PAGES}/{stem}.{hash:08x}.md")
        }
    };
    names.map(path).collect()
}

fn lakehouse(name: &str, home: &Home<'_>) -> String {
    let short = |whole: &str| {
        text(whole.strip_prefix(name).and_then(|rest| rest.strip_prefix('/')).unwrap_or(whole))
    };
    let figures = |it: &&TableEntry| {
        let written = it.last_write.and_then(DateTime::from_timestamp_millis);
        vec![
            short(&it.name),
            it.rows.map(|rows| rows.to_string()).unwrap_or_default(),
            it.files.to_string(),
            ByteSize(it.bytes).to_string(),
            written.map(|time| time.format("%Y-%m-%d %H:%M").to_string()).unwrap_or_default(),
        ]
    };
    let pointer =
        |it: &&Shortcut| vec![short(&it.name), text(&it.kind), text(&it.target), word(&it.state)];
    let mut page = title(&text(name));
    let headings = ["Table", "Rows", "Files", "Size", "Last write (UTC)"];
    page += &table(&headings, home.tables.iter().map(figures));
    let headings = ["Shortcut", "Kind", "Points to", "State"];
    page += &section("Shortcuts", &headings, home.shortcuts.iter().map(pointer));
    page.extend(
        home.tables.iter().map(|it| format!("\n## {}\n{}", short(&it.name), definition(it))),
    );
    page
}

fn definition(entry: &TableEntry) -> String {
    let facts = [
        ("Description", entry.description.clone().unwrap_or_default()),
        ("Partitioned by", entry.partition_columns.join(", ")),
        ("Clustered by", entry.clustering_columns.join(", ")),
        ("Protocol", format!("reader {}, writer {}", entry.reader_version, entry.writer_version)),
        ("Features", entry.features.join(", ")),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts: String = facts.map(|(name, value)| format!("- {name}: {}\n", text(value))).collect();
    let columns = entry.columns.iter().map(|column| {
        let null = if column.nullable { "" } else { " not null" };
        let comment = column.comment.as_deref().unwrap_or_default();
        vec![text(&column.name), text(&column.data_type) + null, text(comment)]
    });
    let properties = entry.properties.iter().map(|(key, value)| vec![text(key), text(value)]);
    let columns = table(&["Column", "Type", "Comment"], columns);
    format!("\n{facts}{columns}{}", table(&["Property", "Value"], properties))
}

fn title(markdown: &str) -> String {
    format!("{MARK}\n\n# {markdown}\n")
}

fn section(title: &str, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    match table(headings, rows) {
        table if table.is_empty() => table,
        table => format!("\n## {title}\n{table}"),
    }
}

/// Unpadded, so that one changed cell changes one line. Empty if there are no rows.
fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = String::new();
    for cells in rows {
        if table.is_empty() {
            table = format!("\n| {} |\n|{}\n", headings.join(" | "), "---|".repeat(headings.len()));
        }
        table.extend(cells.iter().flat_map(|cell| ["| ", cell, " "]).chain(["|\n"]));
    }
    table
}

/// Text that renders as itself, anywhere but at the start of a line.
fn text(raw: &str) -> String {
    if raw
        .split('_')
        .all(|word| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric()))
    {
        return raw.to_owned();
    }
    let line = escaped(&raw.replace(['\r', '\n', '\t'], " "));
    let mut markdown = String::with_capacity(line.len());
    for (at, character) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + character.len_utf8()..]);
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '|' | '#' | '~' | '$' | '{' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // Bare addresses would become links.
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => false,
        };
        match character {
            '<' => markdown += "&lt;",
            '>' => markdown += "&gt;",
            '&' => markdown += "&amp;",
            _ => markdown.extend(is_markup.then_some('\\').into_iter().chain([character])),
        }
    }
    markdown
}
