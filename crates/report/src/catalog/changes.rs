//! What differs between two catalogs.

use std::collections::{BTreeMap, BTreeSet};

use bytesize::ByteSize;
use lakewarden_estate::Shortcut;
use lakewarden_maintain::{Catalog, Column, TableEntry};
use serde::Serialize;

use crate::word;

const RESIZED: &str = "resized";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    /// `added`, `removed`, `unreadable`, `replaced`, `changed`, or `resized` if only its data was.
    pub change: &'static str,
    /// `lakehouse`, `table` or `shortcut`.
    pub kind: &'static str,
    pub name: String,
    pub details: Vec<String>,
}

impl Change {
    pub(super) fn is_only_data(&self) -> bool {
        self.change == RESIZED
    }
}

type Difference = (&'static str, Vec<String>);

pub(super) fn between(old: &Catalog, new: &Catalog) -> Vec<Change> {
    let catalogs = [old, new];
    let lakehouses = catalogs.map(|all| all.lakehouses.iter().map(|it| (&*it.name, it)));
    let tables = catalogs.map(|all| all.tables.iter().map(|it| (&*it.name, it)));
    let shortcuts = catalogs.map(|all| all.shortcuts.iter().map(|it| (&*it.name, it)));
    let mut changes = compare("lakehouse", lakehouses, |_, _| ("changed", Vec::new()));
    changes.extend(compare("table", tables, table_difference));
    changes.extend(compare("shortcut", shortcuts, shortcut_difference));
    // What could not be seen is neither gone nor new.
    changes.retain(|change| change.change != "added" || why_unseen(old, &change.name).is_none());
    for change in changes.iter_mut().filter(|change| change.change == "removed") {
        if let Some(reason) = why_unseen(new, &change.name) {
            (change.change, change.details) = ("unreadable", vec![reason.to_owned()]);
        }
    }
    changes
}

fn why_unseen<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a str> {
    let is_within = |place: &str| {
        let rest = name.strip_prefix(place.trim_start_matches("fabric:"));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    catalog.failures.iter().find(|failure| is_within(&failure.name)).map(|it| it.reason.as_str())
}

/// Both sides' items by name. Items of one name, from different targets, pair up in order.
fn paired<'a, T>(
    sides: [impl Iterator<Item = (&'a str, T)>; 2],
) -> impl Iterator<Item = (&'a str, Option<T>, Option<T>)> {
    let [mut old, mut new] = sides.map(|side| {
        let mut items = BTreeMap::new();
        for (name, item) in side {
            let namesakes = items.range((name, 0)..(name, usize::MAX)).count();
            items.insert((name, namesakes), item);
        }
        items
    });
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).copied().collect();
    keys.into_iter().map(move |key| (key.0, old.remove(&key), new.remove(&key)))
}

fn compare<'a, T>(
    kind: &'static str,
    sides: [impl Iterator<Item = (&'a str, T)>; 2],
    difference: impl Fn(T, T) -> Difference,
) -> Vec<Change> {
    let change = |(name, old, new): (&str, Option<T>, Option<T>)| {
        let (change, details) = match (old, new) {
            (Some(old), Some(new)) => Some(difference(old, new)).filter(|it| !it.1.is_empty())?,
            (Some(_), None) => ("removed", Vec::new()),
            (None, _) => ("added", Vec::new()),
        };
        Some(Change { change, kind, name: name.to_owned(), details })
    };
    paired(sides).filter_map(change).collect()
}

/// Says how one aspect differs, if it does.
fn differs<T>(aspect: &str, sides: [T; 2], spell: impl Fn(T) -> String) -> Option<String> {
    let [old, new] = sides.map(spell);
    let shown = |text: &str| if text.is_empty() { "none".to_owned() } else { text.to_owned() };
    (old != new).then(|| format!("{aspect}: {} → {}", shown(&old), shown(&new)))
}

fn table_difference(old: &TableEntry, new: &TableEntry) -> Difference {
    let sides = [old, new];
    let mut details = Vec::new();
    details.extend((old.id != new.id).then(|| "dropped and created again".to_owned()));
    let columns =
        if old.columns == new.columns { [&[][..]; 2] } else { sides.map(|it| &it.columns[..]) };
    for (name, old, new) in paired(columns.map(|all| all.iter().map(|it| (&*it.name, it)))) {
        match (old, new) {
            (Some(old), Some(new)) => details.extend(column_differences(name, [old, new])),
            (None, Some(new)) => details.push(format!("column {name} added ({})", new.data_type)),
            (_, None) => details.push(format!("column {name} removed")),
        }
    }
    for (key, old, new) in paired(sides.map(|it| it.properties.iter().map(|(k, v)| (&**k, v)))) {
        details.extend(differs(key, [old, new], |value| value.cloned().unwrap_or_default()));
    }
    let protocol = |it: &TableEntry| format!("{}, {}", it.reader_version, it.writer_version);
    let definition = [
        differs("description", sides, |it| it.description.clone().unwrap_or_default()),
        differs("partitioning", sides, |it| it.partition_columns.join(", ")),
        differs("clustering", sides, |it| it.clustering_columns.join(", ")),
        differs("features", sides, |it| it.features.join(", ")),
        differs("protocol", sides, protocol),
    ];
    details.extend(definition.into_iter().flatten());
    let change = match () {
        () if old.id != new.id => "replaced",
        () if details.is_empty() => RESIZED,
        () => "changed",
    };
    let data = [
        differs("rows", sides, |it| it.rows.map_or("unknown".into(), |rows| rows.to_string())),
        differs("files", sides, |it| it.files.to_string()),
        differs("size", sides, |it| ByteSize(it.bytes).to_string()),
    ];
    details.extend(data.into_iter().flatten());
    (change, details)
}

fn column_differences(name: &str, sides: [&Column; 2]) -> impl Iterator<Item = String> {
    // A struct's fields are compared as columns of their own.
    let declared = |column: &Column| {
        let is_struct = column.data_type.starts_with("struct<");
        let null = if column.nullable { "" } else { " not null" };
        format!("{}{null}", if is_struct { "struct" } else { &column.data_type })
    };
    let comment = |column: &Column| column.comment.clone().unwrap_or_default();
    let differences = (sides[0] != sides[1]).then(|| {
        let comments = differs(&format!("comment on {name}"), sides, comment);
        [differs(&format!("column {name}"), sides, declared), comments]
    });
    differences.into_iter().flatten().flatten()
}

fn shortcut_difference(old: &Shortcut, new: &Shortcut) -> Difference {
    let details = [
        differs("target", [old, new], |it| it.target.clone()),
        differs("state", [old, new], |it| word(&it.state)),
    ];
    ("changed", details.into_iter().flatten().collect())
}
