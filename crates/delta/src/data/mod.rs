//! Data files: rewriting them and writing new ones. Nothing here commits.

mod calendar;
mod fields;
mod groups;
mod inputs;
mod new_file;
mod outputs;
mod rewrite;
mod stats;
mod survey;
mod variants;
mod vectors;

use lakewarden_store::{MemoryBudget, Store};

pub use calendar::{Calendar, FIRST_SHARED_DAY, FIRST_SHARED_MICROSECOND};
pub use fields::parse_partition_value;
pub use lakewarden_parquet::{Curve, GREGORIAN, MAX_SORT_COLUMNS, Scalar};
pub use new_file::{is_named_as_ours, write_file};
pub use rewrite::{obstacles, rewrite};
pub use survey::{Traits, survey};
pub use vectors::read_all as deleted_rows;

use crate::Definition;
use crate::actions::Add;

/// Files to be replaced by as few as possible.
pub struct Rewrite<'a> {
    pub store: &'a dyn Store,
    pub definition: &'a Definition,
    /// Of one partition, in the order to write.
    pub inputs: &'a [Add],
    /// For the outputs. Not encoded; `""` is the root.
    pub folder: &'a str,
    pub memory: &'a MemoryBudget,
    /// Told how many more input bytes are done. A finished rewrite has reported them all.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

/// How to rewrite. By default files are merged, and V-Order is given up.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub keeps_vorder: bool,
    /// Rewrite even a file that has no deleted rows and nothing to be merged with.
    pub rewrites_lone_files: bool,
    pub order: Option<&'a Order>,
    /// Read every old and new row again, and fail unless they are the same.
    pub compares_digests: bool,
    /// Once it is true, the rewrite ends soon with an error that [`is_stop`] knows.
    pub should_stop: Option<Stop<'a>>,
}

pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

pub fn is_stop(error: &crate::Error) -> bool {
    matches!(error, crate::Error::Parquet(lakewarden_parquet::Error::Stopped))
}

/// Whether a file's contents were at fault, rather than the way to them.
pub fn is_unreadable(error: &crate::Error) -> bool {
    matches!(error, crate::Error::Parquet(lakewarden_parquet::Error::Unreadable { .. }))
}

/// The order of sorted rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    /// Paths of physical names.
    pub columns: Vec<Vec<String>>,
    pub curve: Curve,
    /// The size at which the rows are divided into more files.
    pub file_bytes: u64,
}

/// Inputs are given by position, in ascending order. One that is neither replaced nor an obstacle
/// had nothing to be merged with.
#[derive(Debug, Default)]
pub struct Rewritten {
    pub replaced: Vec<usize>,
    pub added: Vec<Add>,
    pub obstacles: Vec<(usize, Obstacle)>,
}

/// Why a file is left as it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    VOrder,
    /// A reason for people.
    Other(String),
}
