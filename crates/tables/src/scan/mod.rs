//! Reading a snapshot's rows.
//!
//! [`Scan`] chooses files and deals them out in morsels. Each morsel's row groups are decoded by
//! the Parquet reader and then conformed to the table's columns.

mod assemble;
mod bounds;
pub(crate) mod calendar;
mod conform;
mod estimate;
mod file;
mod file_bounds;
mod footers;
mod layout;
mod log_bounds;
mod membership;
mod morsel;
mod pages;
mod parts;
mod piece;
mod preview;
mod run;
mod source;

pub use assemble::batch_of;
pub use bounds::Bounds;
pub use estimate::estimate;
pub use footers::{Footers, footer_key};
pub use parts::Parts;
pub use source::{Scan, physical};
