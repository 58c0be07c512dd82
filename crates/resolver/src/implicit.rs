//! What a name means when no column has it.

use datafusion::logical_expr::cast;
use lakewarden_functions::{Type, Typed, file_metadata, same_name};

use crate::Result;
use crate::error::refuse;
use crate::expression::Scope;
use crate::query::Resolver;

/// Functions that need no parentheses.
const BARE_FUNCTIONS: &[&str] =
    &["current_date", "current_timestamp", "current_time", "current_user", "session_user", "user"];

impl Resolver<'_> {
    /// The value that a name starts with, and how many of its parts that takes.
    pub fn implicit_value(
        &mut self,
        parts: &[String],
        scope: Scope<'_>,
    ) -> Result<Option<(Typed, usize)>> {
        if let Some(position) = parts.iter().position(|part| same_name(part, "_metadata")) {
            let Some(field) = parts.get(position + 1) else {
                refuse!("the whole of the hidden column _metadata")
            };
            return Ok(Some((file_metadata(field, self.settings)?, position + 2)));
        }
        let lower: Vec<String> = parts.iter().map(|part| part.to_lowercase()).collect();
        let lower: Vec<&str> = lower.iter().map(String::as_str).collect();
        Ok(match lower[..] {
            [name] if BARE_FUNCTIONS.contains(&name) => Some((self.function(name, Vec::new())?, 1)),
            ["grouping__id"] => {
                Some((self.grouping("grouping_id", &[], scope)?.named("grouping__id"), 1))
            }
            ["system", "session", name, ..] => self.variable(name).map(|value| (value, 3)),
            ["session", name, ..] => self.variable(name).map(|value| (value, 2)),
            [name, ..] => self.variable(name).map(|value| (value, 1)),
            [] => None,
        })
    }

    fn variable(&self, name: &str) -> Option<Typed> {
        let Typed { expr, ty, nullable: is_null, name: value } = self.catalog.variable(name)?;
        let shown = match ty {
            Type::Null => value,
            _ if is_null => format!("CAST(NULL AS {})", ty.sql()),
            Type::String => format!("'{value}'"),
            _ => value,
        };
        let title = format!("variablereference(system.session.{name}={shown})");
        // A number that is written out would take the narrowest decimal type that holds it.
        let expr = if ty.is_numeric() { cast(expr, ty.to_arrow()) } else { expr };
        Some(Typed::new(expr, ty, true, title))
    }
}
