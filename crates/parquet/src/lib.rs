//! Merges and writes Parquet files.
//!
//! A merge works on pages, one leaf column at a time, and does the least that each page needs:
//! it is copied, or its dictionary indices are remapped, or its values are rewritten.
//!
//! 1. [`Footer::read_all`] surveys the inputs.
//! 2. [`Schema::unify`] chooses the output's schema, and a [`Layout`] says how an input feeds it.
//! 3. [`Merge::write`] writes the file and returns its [`Summary`].
//!
//! [`Sort`] writes a merge's rows in the order of a curve instead. [`write_batches`] writes
//! a new file from Arrow batches, and [`FlatReader`] reads the simplest columns as Arrow arrays.

mod batches;
mod bounds;
mod column;
mod digest;
mod encoding;
mod error;
mod flat;
mod format;
mod lanes;
mod merge;
mod pieces;
mod plan;
mod schema;
mod sort;
mod source;
mod values;

pub use batches::{GREGORIAN, Naming, write_batches};
pub use bounds::{Bounds, Extent, Scalar};
pub use digest::Digest;
pub use error::{Error, Result, SourceError};
pub use flat::{Fetch, FlatReader};
pub use format::footer::{Footer, through_schema};
pub use format::screen::{screen_footer, screen_page};
pub use merge::{ColumnSummary, Fill, Input, Merge, Summary};
pub use schema::{Field, Kind, Layout, LeafType, Meaning, Mismatch, Rules, Schema};
pub use sort::{Curve, MAX_SORT_COLUMNS, Outputs, Sort};
pub use source::{InputFile, Source};
