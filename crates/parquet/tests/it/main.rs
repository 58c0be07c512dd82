#![allow(clippy::unwrap_used)]

mod batches;
mod damage;
mod flat;
mod invariants;
mod layouts;
mod pages;
mod properties;
mod sort;
mod support;

use lakewarden_testkit::random;
