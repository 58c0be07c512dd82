//! Tests of a session, run as its users would.
#![allow(clippy::unwrap_used)]

mod aggregates;
mod cache;
mod changes;
mod coded;
mod differential;
mod dry_run;
mod frames;
mod guards;
mod limits;
mod lookups;
mod nested;
mod operators;
mod peak_memory;
mod random_graphs;
mod statements;
mod support;
mod windows;
