//! The statements that change tables.
//!
//! Each runs on a blocking thread: it checks, claims its folder, writes files and commits once.

mod alter;
mod alter_columns;
mod checks;
pub(crate) mod clustering;
mod create;
mod define;
mod destination;
mod draft;
mod drop;
mod edit;
mod evolve;
mod files;
mod identity;
mod insert;
mod intake;
mod like;
mod maintenance;
pub(crate) mod protocol;
mod rename;
mod restore;
mod schemas;
mod spelling;
pub(crate) mod split;
mod staging;
mod survivors;
pub(crate) mod threads;
mod transaction;
mod vorder;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::execution::SendableRecordBatchStream;
use lakewarden_delta::{Operation, Terms};
use lakewarden_functions::Settings;
use tokio_util::sync::CancellationToken;

pub use edit::{Edit, EditKind, Edited, Removal};
pub use evolve::Mismatch;
pub use files::{Memory, size_of};
pub use intake::RowChange;
pub use maintenance::{Optimize, Vacuum};
pub(crate) use spelling::is_reserved;
pub use spelling::{annotated_field, declared_field, generated_field};
pub(crate) use survivors::count_rows;

use crate::{Error, Identity, Result, unblocked};

/// What a session and a writer's options say about any write.
#[derive(Debug, Clone, Default)]
pub struct WriteOptions {
    pub settings: Settings,
    /// Whether V-Order has been expressly turned on or off.
    pub vorder: Option<bool>,
    /// An application's name and the number of this write. One that it has reached is skipped.
    pub transaction: Option<(String, i64)>,
    /// Leaves warnings to the real write that follows this rehearsal.
    pub is_quiet: bool,
    /// Stops the checks that read many files, and whatever has not been committed.
    pub cancel: CancellationToken,
    /// For the history, as are the fields below.
    pub note: Option<String>,
    /// In place of the usual name.
    pub operation: Option<&'static str>,
    pub parameters: Vec<(&'static str, String)>,
}

impl WriteOptions {
    fn describe(&self, mut operation: Operation) -> Operation {
        operation.name = self.operation.unwrap_or(operation.name);
        operation
            .parameters
            .extend(self.parameters.iter().map(|(key, it)| (*key, it.as_str().into())));
        operation
    }

    fn ensure_not_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn terms(&self) -> Terms<'_> {
        let transaction = self.transaction.as_ref().map(|(app, number)| (app.as_str(), *number));
        Terms { transaction, note: self.note.as_deref(), ..Terms::default() }
    }
}

/// A query's result, to be written.
pub struct Rows {
    /// Each is encoded by a thread of its own.
    pub streams: Vec<SendableRecordBatchStream>,
    /// The tables that the query read.
    pub read: Vec<Identity>,
    /// The write then returns soon, having removed its files, unless it has already committed.
    pub cancel: CancellationToken,
}

#[derive(Debug, Clone)]
pub struct NewTable {
    /// Of fields such as [`declared_field`] gives.
    pub schema: SchemaRef,
    pub partition_by: Vec<String>,
    pub cluster_by: Vec<Vec<String>>,
    pub properties: Vec<(String, String)>,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub if_exists: IfExists,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Ignore,
    Replace,
}

#[derive(Debug, Clone)]
pub enum InsertMode {
    Append,
    /// Replaces the rows that have these values in these partition columns: with none, all rows.
    Overwrite {
        partitions: Vec<(usize, ScalarValue)>,
    },
    /// Replaces the partitions that the new rows fall in.
    OverwriteDynamic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Written {
    pub rows: u64,
}

/// Runs a write, and cancels it if this future is dropped.
pub(crate) async fn cancellable<T: Send + 'static>(
    mut rows: Option<Rows>,
    write: impl FnOnce(Option<Rows>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let _guard = rows.as_mut().map(|rows| {
        rows.cancel = rows.cancel.child_token();
        rows.cancel.clone().drop_guard()
    });
    unblocked(|| write(rows)).await
}
