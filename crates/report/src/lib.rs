//! Views of plain results. Everything that leaves passes through [`redact`].

mod audit;
mod catalog;
mod doctor;
mod maintain;
mod redaction;
mod rows;
#[cfg(feature = "engine")]
mod run;
mod runs;
mod text;
mod webhook;

pub use audit::AuditSummary;
pub use catalog::{
    Change, Documents, LAKEHOUSE_PAGES, Past, Sources, is_catalog, is_generated, read_catalog,
};
pub use doctor::checks;
pub use maintain::{full_summary, summary, table_line};
pub use redaction::{conceal, redact};
pub use rows::{Grid, json_objects};
#[cfg(feature = "engine")]
pub use run::{activity_line, run_summary};
pub use runs::{run_detail, run_list, table_trend};
pub use text::{json, plain, word};
pub use webhook::Webhook;
