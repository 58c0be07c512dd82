//! A Spark SQL session that many notebooks share, with a cache of their views.
//!
//! A statement is parsed, then bound to the tables and views of that moment (`binder`). The
//! `cache` replaces each view by its held rows or by its plan. The `planner` orders the joins,
//! and DataFusion runs the result, with the hottest operators replaced by a `pipeline` that works
//! on dictionary codes.

mod announce;
mod binder;
mod bound;
mod cache;
mod caller;
mod config;
mod error;
mod exchange;
mod executor;
mod feed_source;
mod file_source;
mod given;
mod memory;
mod pipeline;
mod planner;
mod provenance;
mod python;
mod references;
mod session;
mod spool;
mod statement;
mod views;

pub use announce::{Announced, Problem};
pub use cache::{CacheMode, ViewUse};
pub use caller::Caller;
pub use config::Config;
pub use error::{Error, Result, ScriptError};
pub use executor::execute;
pub use lakewarden_resolver::Column;
pub use lakewarden_tables::{Catalog, CatalogOptions, Defaults, FileInfo, Fs, LakehouseInfo};
pub use python::{Python, PythonFunction};
pub use session::{Activity, Options, Rows, Script, Session};
pub use spool::Spool;
