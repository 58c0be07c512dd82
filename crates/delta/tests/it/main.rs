#![allow(clippy::unwrap_used)]

mod data_columns;
mod data_rewrite;
mod data_stats;
mod data_support;
mod travel;
