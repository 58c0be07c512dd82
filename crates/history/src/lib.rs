//! The record of runs, as a Delta table.
//!
//! A run is some [`Row`]s. While it lasts they have a partition to themselves, which each
//! [`History::save`] replaces whole, so runs never conflict and a killed one leaves its last save.

mod cell;
mod error;
mod filter;
mod liveness;
mod read;
mod row;
mod table;
mod upkeep;

pub use error::{Error, Result};
pub use liveness::HEARTBEAT;
pub use read::{Query, Sizes};
pub use row::{Kind, Row, Run, status};
pub use table::{History, Redact};
