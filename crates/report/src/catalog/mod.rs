//! The catalog as JSON, Markdown and one HTML page.

mod changes;
mod markdown;
mod page;
mod past;
mod trends;

use std::collections::BTreeMap;
use std::mem::take;

use lakewarden_maintain::{Audit, Catalog, Column, counted};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::changes::Change;
pub use self::markdown::LAKEHOUSE_PAGES;
pub use self::past::Past;
use crate::plain;
use crate::redaction::{redact_in_place, redacted};
use crate::text::pretty;

/// Changes only when a reader of the present `catalog.json` would go wrong.
const FORMAT: u64 = 1;
const CHANGES_LISTED: usize = 30;
/// Generous sizes in `catalog.json`.
const TABLE_BYTES: usize = 2048;
const COLUMN_BYTES: usize = 256;

pub struct Sources<'a> {
    pub audit: Audit,
    /// The targets, for people to read.
    pub subject: &'a str,
    pub earlier: Option<Catalog>,
    pub past: Past,
}

#[derive(Debug, Serialize)]
pub struct Documents {
    /// Contents by relative path.
    #[serde(skip)]
    pub files: BTreeMap<String, String>,
    pub lakehouses: usize,
    pub tables: usize,
    pub shortcuts: usize,
    pub failures: Vec<lakewarden_estate::Remark>,
    /// False if each of the failures has a waiver.
    #[serde(skip)]
    pub has_failed: bool,
    /// `None` without an earlier catalog.
    pub changes: Option<Vec<Change>>,
}

#[derive(Serialize)]
struct Stored<'a> {
    format: u64,
    #[serde(flatten)]
    catalog: &'a Catalog,
}

/// Whether a file starts as a `catalog.json` of this format does, however it has been saved since.
pub fn is_catalog(content: &[u8]) -> bool {
    let (start, ..) = encoding_rs::UTF_8.decode(&content[..content.len().min(256)]);
    let start: String = start.split_whitespace().collect();
    start.starts_with(&format!(r#"{{"format":{FORMAT},"lakehouses":"#))
}

/// Reads a `catalog.json`.
pub fn read_catalog(content: &[u8]) -> Result<Catalog, String> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    let wrong = |cause| format!("it is not a catalog: {cause}");
    if !is_catalog(content) {
        let Version { format } = serde_json::from_str(&text).map_err(wrong)?;
        if format != FORMAT {
            return Err(format!("its format, {format}, is not {FORMAT}"));
        }
    }
    serde_json::from_str(&text).map_err(wrong)
}

/// Whether a file is one of the pages, and so may be replaced or deleted.
pub fn is_generated(content: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&content[..content.len().min(1024)]);
    start.starts_with(markdown::MARK) || start.contains(page::MARK)
}

/// Also gives it as JSON without columns, which are most of a large catalog and go round that step.
fn redact_catalog(mut catalog: Catalog) -> serde_json::Result<(Catalog, Value)> {
    let columns: Vec<_> = catalog.tables.iter_mut().map(|it| take(&mut it.columns)).collect();
    let outline = redacted(&catalog)?;
    let mut catalog = Catalog::deserialize(&outline)?;
    for (table, mut columns) in catalog.tables.iter_mut().zip(columns) {
        for Column { name, data_type, comment, nullable: _, depth: _ } in &mut columns {
            [name, data_type].into_iter().chain(comment).for_each(redact_in_place);
        }
        table.columns = columns;
    }
    Ok((catalog, outline))
}

impl Documents {
    pub fn new(mut sources: Sources<'_>) -> serde_json::Result<Self> {
        let has_failed = sources.audit.has_failed();
        let (catalog, outline) = redact_catalog(take(&mut sources.audit.catalog))?;
        // The earlier catalog was redacted too, so only this form compares with it.
        let changes = sources.earlier.take().map(|earlier| changes::between(&earlier, &catalog));
        let size =
            catalog.tables.iter().map(|it| TABLE_BYTES + it.columns.len() * COLUMN_BYTES).sum();
        let (mut files, json, html) = std::thread::scope(|scope| {
            let pages = scope.spawn(|| markdown::pages(&catalog));
            let json = pretty(&Stored { format: FORMAT, catalog: &catalog }, size);
            let html = page::html(&catalog, outline, changes.as_deref(), &sources);
            (pages.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), json, html)
        });
        files.extend([("catalog.json".into(), json?), ("index.html".into(), html?)]);
        Ok(Self {
            files,
            lakehouses: catalog.lakehouses.len(),
            tables: catalog.tables.len(),
            shortcuts: catalog.shortcuts.len(),
            failures: catalog.failures,
            has_failed,
            changes,
        })
    }

    pub fn add_changes_page(&mut self) {
        let changes = self.changes.as_deref().unwrap_or_default();
        self.files.insert("changes.md".into(), markdown::changes(changes));
    }

    pub fn text(&self) -> String {
        let changes = self.changes.as_deref().unwrap_or_default();
        let mut listed: Vec<&Change> = changes.iter().collect();
        listed.sort_by_key(|change| change.is_only_data());
        let mut lines = Vec::new();
        for Change { change, kind, name, details } in listed.into_iter().take(CHANGES_LISTED) {
            lines.push(format!("{change:<10}  {kind} {}", plain(name)));
            lines.extend(details.iter().map(|detail| format!("  {}", plain(detail))));
        }
        if let unlisted @ 1.. = changes.len().saturating_sub(CHANGES_LISTED) {
            lines.push(format!("  and {unlisted} more, which --json lists"));
        }
        for failure in &self.failures {
            lines.push(format!("{:<10}  {}", "failed", plain(&failure.name)));
            lines.push(format!("  {}", plain(&failure.reason)));
        }
        lines.extend((!lines.is_empty()).then(String::new));
        let since = |changes: &Vec<_>| {
            format!(" {} since the earlier catalog.", counted(changes.len(), "change"))
        };
        lines.push(format!(
            "{}, {} and {}.{}\n",
            counted(self.lakehouses, "lakehouse"),
            counted(self.tables, "table"),
            counted(self.shortcuts, "shortcut"),
            self.changes.as_ref().map(since).unwrap_or_default(),
        ));
        lines.join("\n")
    }
}
