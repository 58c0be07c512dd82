//! Seeds for a DataFrame's random values.
//!
//! Spark chooses them when it first analyses a DataFrame, so `expr("uuid()")` gives the same keys
//! each time that the DataFrame is read. A client sends the DataFrame afresh with each use.

use std::hash::{DefaultHasher, Hash, Hasher};

use lakewarden_functions::Typed;
use lakewarden_sql as sql;

use crate::expression::Scope;
use crate::query::Resolver;

/// The clauses whose rows the engine can number.
const PLACES: [&str; 5] = ["SELECT", "select", "WHERE", "filter", "ORDER BY"];

/// The DataFrame that is being resolved, and how many seeds it has had.
#[derive(Clone, Copy)]
pub(crate) struct Draws {
    frame: i64,
    count: u64,
}

impl Resolver<'_> {
    /// What comes next is part of this DataFrame.
    pub fn draw_for(&mut self, frame: Option<i64>) {
        if let Some(frame) = frame.filter(|it| self.draws.is_none_or(|draws| draws.frame != *it)) {
            self.draws = Some(Draws { frame, count: 0 });
        }
    }

    /// The argument to add to a call that lacks a seed.
    pub fn seed_for(&mut self, call: &sql::Call, scope: Scope<'_>) -> Option<Typed> {
        let has_rows = self.enclosing.is_empty() && scope.variables.is_empty();
        if !(call.lacks_seed() && has_rows && PLACES.contains(&scope.place)) {
            return None;
        }
        let draws = self.draws.as_mut()?;
        draws.count += 1;
        let mut hasher = DefaultHasher::new();
        (self.catalog.seed(draws.frame)?, draws.count).hash(&mut hasher);
        // `uuid` takes a small seed for the user's own.
        Some(Typed::long((hasher.finish() >> 1 | 1 << 62).cast_signed()))
    }
}
