//! The table's one flat kind of row, which any SQL dialect and Power BI can query.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::error::ArrowError;
use chrono::{DateTime, SubsecRound, Utc};
use lakewarden_delta::schema::Primitive;
use serde::Serialize;
use uuid::Uuid;

use crate::Redact;
use crate::cell::Cell;

/// The statuses of a run. Those of tables and activities are as in each command's `--json`.
pub mod status {
    pub const RUNNING: &str = "running";
    pub const SUCCEEDED: &str = "succeeded";
    pub const FAILED: &str = "failed";
    pub const INTERRUPTED: &str = "interrupted";
    /// Its plan was shown, and not approved.
    pub const DECLINED: &str = "declined";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Run,
    Table,
    Action,
    Vacuumed,
    /// A file that a vacuum was about to delete, until the run learns whether it did.
    ToVacuum,
    Finding,
    Activity,
    View,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Run,
        Self::Table,
        Self::Action,
        Self::Vacuumed,
        Self::ToVacuum,
        Self::Finding,
        Self::Activity,
        Self::View,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Table => "table",
            Self::Action => "action",
            Self::Vacuumed => "vacuumed",
            Self::ToVacuum => "to-vacuum",
            Self::Finding => "finding",
            Self::Activity => "activity",
            Self::View => "view",
        }
    }
}

/// Defines the struct, its columns and their comments from one list.
macro_rules! row {
    (
        always { $(#[doc = $about:literal] $name:ident: $type:ty,)* }
        sometimes { $(#[doc = $optional_about:literal] $optional:ident: $optional_type:ty,)* }
    ) => {
        #[derive(Debug, Clone, Default, PartialEq, Serialize)]
        pub struct Row {
            $(#[doc = $about] pub $name: $type,)*
            $(
                #[doc = $optional_about]
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$optional_type>,
            )*
            /// If there are any, the row is saved once with each as its `path`.
            #[serde(skip)]
            pub paths: Arc<[String]>,
        }

        /// Each is a name, a type and a comment.
        pub(crate) const COLUMNS: &[(&str, &str, &str)] = &[
            $((stringify!($name), <$type>::DELTA_TYPE, $about),)*
            $((stringify!($optional), <$optional_type>::DELTA_TYPE, $optional_about),)*
        ];

        /// Columns that no row uses are left out, since most of a small file's cost is for each.
        fn encode_once(rows: &[&Row], redact: Redact) -> Result<RecordBatch, ArrowError> {
            let mut columns: Vec<(&str, ArrayRef, bool)> = vec![
                $({
                    let is_shared = SHARED.contains(&stringify!($name));
                    let sources = rows.iter().map(|row| if is_shared { rows[0] } else { *row });
                    let values = sources.map(|row| Some(&row.$name));
                    (stringify!($name), <$type>::encode(values, redact), true)
                },)*
            ];
            $(if rows.iter().any(|row| row.$optional.is_some()) {
                let values = rows.iter().map(|row| row.$optional.as_ref());
                let column = <$optional_type>::encode(values, redact);
                columns.push((stringify!($optional), column, true));
            })*
            RecordBatch::try_from_iter_with_nullable(columns)
        }

        pub(crate) fn decode(batch: &RecordBatch) -> Result<Vec<Row>, String> {
            let mut rows = vec![Row::default(); batch.num_rows()];
            $(fill(batch, stringify!($name), |at, value| rows[at].$name = value)?;)*
            $(fill(batch, stringify!($optional), |at, value| rows[at].$optional = Some(value))?;)*
            Ok(rows)
        }
    };
}

const SHARED: [&str; 3] = ["started_at", "run_id", "command"];
pub(crate) const ID_TIME: &str = "%Y%m%d-%H%M%S";
const BATCH_ROWS: usize = 16_384;

row! {
    always {
        /// When the run began
        started_at: DateTime<Utc>,
        /// The same in every row of one run
        run_id: String,
        /// maintain, audit or run
        command: String,
        /// run, table, action, vacuumed, to-vacuum, finding, activity or view
        kind: Kind,
        /// A run's targets or graph, or the name of the table, activity, view or finding's subject
        name: String,
    }
    sometimes {
        /// How a run, table or activity ended, or a finding's severity
        status: String,
        /// An error, a reason or a finding's text
        message: String,
        /// How long it took
        seconds: f64,
        /// A run's totals, in words
        summary: String,
        /// When a run ended, or was last heard from
        updated_at: DateTime<Utc>,
        /// The machine that a run was on
        host: String,
        /// Its process there
        process_id: u64,
        /// A table's folder or URL
        location: String,
        /// Live data files before the run
        files_before: u64,
        /// Their size
        bytes_before: u64,
        /// Live data files after the run
        files_after: u64,
        /// Their size
        bytes_after: u64,
        /// optimize, vacuum, checkpoint, clean-log or another step of maintenance
        action: String,
        /// Files that an action rewrote or deleted
        files: u64,
        /// Their size, or the memory that a view held
        bytes: u64,
        /// Files that an action wrote
        files_written: u64,
        /// Their size, or what a view spilled to disk
        bytes_written: u64,
        /// A vacuumed file, relative to its table
        path: String,
        /// The rule behind a finding
        rule: String,
        /// How long after its graph an activity began
        start_seconds: f64,
        /// The activities that it waited for, as a JSON array
        depends_on: String,
        /// How many times it was tried
        attempts: u64,
        /// Its exit value
        exit_value: String,
        /// How many times a view's rows were worked out
        computed: u64,
        /// How many times they were read
        reads: u64,
        /// The activities that read them, as a JSON array
        read_by: String,
    }
}

/// `rows` start with the run's own. One that has `paths` is repeated for each.
pub(crate) fn encode(rows: &[&Row], redact: Redact) -> Result<Vec<RecordBatch>, ArrowError> {
    let once = encode_once(rows, redact)?;
    let Ok(path_column) = once.schema().index_of("path") else { return Ok(vec![once]) };
    let mut saved = rows.iter().zip(0..).flat_map(|(row, position)| {
        let paths = [row.path.as_ref()].into_iter().chain(row.paths.iter().skip(1).map(Some));
        paths.map(move |path| (position, path))
    });
    let mut batches = Vec::new();
    loop {
        let (positions, paths): (Vec<u32>, Vec<_>) = saved.by_ref().take(BATCH_ROWS).unzip();
        if positions.is_empty() {
            return Ok(batches);
        }
        let repeated = take_record_batch(&once, &UInt32Array::from(positions))?;
        let (schema, mut columns, _) = repeated.into_parts();
        columns[path_column] = String::encode(paths.into_iter(), redact);
        batches.push(RecordBatch::try_new(schema, columns)?);
    }
}

/// The type that a column is read as, however its writer stored it.
fn arrow_type(delta_type: &str) -> arrow::datatypes::DataType {
    let primitive = match delta_type {
        "long" => Primitive::Long,
        "double" => Primitive::Double,
        "timestamp" => Primitive::Timestamp,
        _ => Primitive::String,
    };
    primitive.to_arrow()
}

/// A column as its type in the table, or `None` if the file lacks it.
pub(crate) fn column<T: Cell>(batch: &RecordBatch, name: &str) -> Result<Option<ArrayRef>, String> {
    let cast = |column: &ArrayRef| arrow::compute::cast(column, &arrow_type(T::DELTA_TYPE));
    let column = batch.column_by_name(name).map(cast).transpose();
    column.map_err(|cause| format!("column {name}: {cause}"))
}

fn fill<T: Cell>(
    batch: &RecordBatch,
    name: &str,
    mut set: impl FnMut(usize, T),
) -> Result<(), String> {
    let Some(column) = column::<T>(batch, name)? else { return Ok(()) };
    for at in (0..column.len()).filter(|at| column.is_valid(*at)) {
        let value = T::decode(column.as_ref(), at);
        set(at, value.ok_or_else(|| format!("column {name} holds a value that it should not"))?);
    }
    Ok(())
}

impl Row {
    /// A part of a run. Saving it fills in which run.
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), ..Self::default() }
    }

    /// One row that stands for a row for each path, as a vacuum may delete millions of files.
    pub fn for_each_path(self, paths: Arc<[String]>) -> Option<Self> {
        Some(Self { path: Some(paths.first()?.clone()), paths, ..self })
    }

    pub fn is(&self, status: &str) -> bool {
        self.status.as_deref() == Some(status)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Run {
    /// The row of kind `run`.
    #[serde(flatten)]
    pub head: Row,
    pub rows: Vec<Row>,
}

impl Run {
    /// A run that this process starts now.
    pub fn begin(command: &str, subject: &str) -> Self {
        // The log's statistics go no finer than milliseconds.
        let started_at = Utc::now().trunc_subsecs(3);
        let unique = Uuid::new_v4().as_fields().0;
        let head = Row {
            started_at,
            run_id: format!("{}-{unique:08x}", started_at.format(ID_TIME)),
            command: command.to_owned(),
            status: Some(status::RUNNING.into()),
            updated_at: Some(started_at),
            host: sysinfo::System::host_name(),
            process_id: Some(std::process::id().into()),
            ..Row::new(Kind::Run, subject)
        };
        Self { head, rows: Vec::new() }
    }

    /// Notes that the run has lasted until now.
    pub fn touch(&mut self) {
        let now = Utc::now().trunc_subsecs(3);
        self.head.seconds = Some((now - self.head.started_at).as_seconds_f64().max(0.0));
        self.head.updated_at = Some(now);
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.kind == kind)
    }
}
