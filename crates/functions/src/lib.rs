//! Spark's types, casts, operators and functions, as DataFusion expressions.
//!
//! A [`Typed`] expression carries its Spark type and the name that Spark would give its column.
//! [`call`], [`aggregate`], [`generator`] and [`cast`] build larger ones with Spark's coercion, so
//! the result needs none from DataFusion, and no function has to be registered with a session.

mod aggregate;
mod call;
mod cast;
mod coercion;
mod column;
mod decimal;
mod display;
mod error;
pub mod formats;
mod generator;
mod java_regex;
mod json;
mod kernel;
mod lambda;
mod own_text;
mod pattern;
mod registry;
mod scalar;
mod settings;
pub mod stopping;
mod time;
mod typed;
mod types;
mod value;

pub use aggregate::{Modifiers, OneGroup, Over, SortKey, aggregate, in_bounded_memory};
pub use cast::{assign, cast, coerce, try_cast};
pub use coercion::{common_type, comparable, condition, key};
pub use column::{by_number, list_values};
pub use display::{to_json, to_text};
pub use error::{Error, REFUSAL, Result};
pub use generator::{Generator, generator};
pub use kernel::{makes_long_values, needs_guard};
pub use own_text::with_own_text;
pub use registry::{Kind, Listing, call, is_repeatable, kind, listing};
pub use scalar::higher_order::lambda_variables;
pub use scalar::provenance::{FileFact, Provenance, file_metadata};
pub use scalar::sampling::copies_in_sample;
pub use scalar::structs::{Access, access, extract_value, field, fields};
pub use settings::{Settings, same_name};
pub use time::zone::Zone;
pub use typed::Typed;
pub use types::{Type, Unit};
