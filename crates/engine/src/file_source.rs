//! Files as the source of a query.

use lakewarden_functions::{Settings, Type};
use lakewarden_resolver::{self as resolver, Resolved, Source};
use lakewarden_sql::Files;
use lakewarden_tables::{FileRead, FileTable};

use crate::Result;

pub(crate) fn read_of(files: &Files) -> FileRead {
    let Files { format, paths, options, schema } = files.clone();
    let column = |field: lakewarden_sql::Field| (field.name, Type::from(&field.data_type));
    let schema = schema.map(|fields| fields.into_iter().map(column).collect());
    FileRead { format, paths, options, schema }
}

pub(crate) fn source_of(table: &FileTable, settings: &Settings) -> Result<Source> {
    if table.is_repeatable() {
        return Ok(scan_of(table));
    }
    // Only a view can say that the cache must not hold it unasked.
    let resolved = resolver::read_all(scan_of(table), settings)?;
    Ok(Source::View(Resolved { repeatable: false, ..resolved }))
}

fn scan_of(table: &FileTable) -> Source {
    let name = table.identity().location.clone();
    Source::Table { name, provider: table.provider(), metadata: Vec::new() }
}
