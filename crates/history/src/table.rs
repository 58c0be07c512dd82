//! Creating the table, and saving runs in it.

use std::borrow::Cow;
use std::sync::Arc;

use lakewarden_delta::actions::{Add, Metadata, Protocol};
use lakewarden_delta::{
    Change, ColumnMapping, Definition, Error as DeltaError, LOG_FOLDER, LogFiles, Operation, Table,
    Terms, data, now,
};
use lakewarden_maintain::HISTORY_FORMAT;
use lakewarden_store::{Error as StoreError, Store};
use serde_json::json;
use uuid::Uuid;

use crate::row::{COLUMNS, encode};
use crate::{Error, Result, Row, Run, status};

/// Changes with the columns. A new kind of row needs no change, as readers pass over it.
const FORMAT: &str = "1";
const PROPERTIES: [(&str, &str); 5] = [
    (HISTORY_FORMAT, FORMAT),
    // Rows are only added, so old versions hold nothing more, and a short log opens quickly.
    ("delta.logRetentionDuration", "interval 2 days"),
    ("delta.deletedFileRetentionDuration", "interval 2 days"),
    // Small enough that recent runs are listed without reading years of others.
    ("delta.targetFileSize", "16777216"),
    ("delta.dataSkippingNumIndexedCols", "4"),
];

const SEGMENT: &str = "segment";
const SEGMENT_COMMENT: &str =
    "finished, or the status and id of a run that has not reported its end";
pub(crate) const FINISHED: &str = "finished";

const ATTEMPTS: usize = 3;

/// Removes secrets from text. Every value passes through it on its way to storage.
pub type Redact = fn(&str) -> Cow<'_, str>;

#[derive(Debug)]
pub struct History {
    pub(crate) table: Table,
    redact: Redact,
}

impl History {
    /// `None` if nothing has been recorded there.
    pub fn open(store: Arc<dyn Store>, redact: Redact) -> Result<Option<Self>> {
        let log = match LogFiles::list(store.as_ref()) {
            Err(DeltaError::Store(StoreError::NotFound { .. })) => return Ok(None),
            other => other?,
        };
        if log.latest().is_none() {
            return Ok(None);
        }
        let table = Table::load(store, log)?;
        match table.definition().property(HISTORY_FORMAT) {
            Some(FORMAT) => {}
            Some(other) => return Err(Error::UnknownFormat(other.into())),
            None => return Err(Error::OtherTable),
        }
        if table.definition().column_mapping != ColumnMapping::None {
            let cause = "column mapping has been turned on for it, which a history cannot have";
            return Err(DeltaError::Unsupported(cause.into()).into());
        }
        Ok(Some(Self { table, redact }))
    }

    /// Creates the table if need be, but never among other files.
    pub fn open_or_create(store: Arc<dyn Store>, redact: Redact) -> Result<Self> {
        if let Some(history) = Self::open(store.clone(), redact)? {
            return Ok(history);
        }
        let entries = match store.list("") {
            Err(StoreError::NotFound { .. }) => Vec::new(),
            other => other?,
        };
        let stranger = entries.iter().find(|it| it.path != LOG_FOLDER && !it.path.starts_with('.'));
        let refusal = match stranger {
            Some(entry) => Error::Occupied(entry.path.clone()),
            None => match Table::create(store.clone(), &definition()?) {
                Ok(table) => return Ok(Self { table, redact }),
                Err(error) => error.into(),
            },
        };
        // Another run may have created it meanwhile.
        Self::open(store, redact)?.ok_or(refusal)
    }

    pub fn location(&self) -> &str {
        self.table.store().location()
    }

    /// Takes the place of any earlier save of the run, unless that one had ended.
    pub fn save(&mut self, run: &Run) -> Result<()> {
        let id = &run.head.run_id;
        let segment = match run.head.is(status::RUNNING) {
            true => format!("{}-{id}", status::RUNNING),
            false => FINISHED.to_owned(),
        };
        let file = self.write(run, &segment)?;
        let is_earlier = |file: &Add| segment_of(file).ends_with(id.as_str());
        let mut attempts = 1;
        loop {
            match self.replace(&is_earlier, &file) {
                // Another run took this one for dead, and moved its rows.
                Err(DeltaError::Conflict(_)) if attempts < ATTEMPTS => attempts += 1,
                outcome => return Ok(outcome?),
            }
        }
    }

    pub(crate) fn write(&self, run: &Run, segment: &str) -> Result<Add> {
        let rows: Vec<&Row> = [&run.head].into_iter().chain(&run.rows).collect();
        let batches = encode(&rows, self.redact)?;
        let (store, definition) = (self.table.store().as_ref(), self.table.definition());
        let partition = [(SEGMENT, segment)].into_iter().collect();
        let folder = format!("{SEGMENT}={segment}");
        Ok(data::write_file(store, definition, &folder, partition, &batches)?)
    }

    pub(crate) fn replace(
        &mut self,
        is_replaced: &dyn Fn(&Add) -> bool,
        file: &Add,
    ) -> Result<(), DeltaError> {
        let old: Vec<Add> = self.table.files().filter(|it| is_replaced(it)).cloned().collect();
        let mode = if old.is_empty() { "Append" } else { "Overwrite" };
        let change = Change {
            operation: Operation {
                name: "WRITE",
                parameters: vec![("mode", json!(mode))],
                metrics: Vec::new(),
            },
            remove: old.iter().collect(),
            add: vec![file],
            data_change: true,
            ..Change::default()
        };
        self.table.commit_on(&change, Terms { read: Some(is_replaced), ..Terms::default() })?;
        Ok(())
    }
}

pub(crate) fn segment_of(file: &Add) -> &str {
    file.partition_values.get_ignoring_case(SEGMENT).unwrap_or(FINISHED)
}

fn definition() -> Result<Definition> {
    let field = |(name, kind, comment): &(&str, &str, &str)| {
        let metadata = json!({ "comment": comment.trim() });
        json!({ "name": name, "type": kind, "nullable": true, "metadata": metadata })
    };
    let fields: Vec<_> =
        COLUMNS.iter().chain(&[(SEGMENT, "string", SEGMENT_COMMENT)]).map(field).collect();
    let metadata = Metadata {
        id: Uuid::new_v4().to_string(),
        description: Some("What each run of Lakewarden did".into()),
        schema_string: json!({ "type": "struct", "fields": fields }).to_string(),
        partition_columns: vec![SEGMENT.into()],
        configuration: PROPERTIES.into_iter().collect(),
        created_time: Some(now()),
        ..Metadata::default()
    };
    Ok(Definition::new(Protocol::PLAIN, metadata, None)?)
}
