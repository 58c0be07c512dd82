//! Choosing by name. Case never matters.

use glob::{MatchOptions, Pattern};

use crate::layout::{DEFAULT_SCHEMA, fold, lakehouse_name};
use crate::{Error, NameParts, Result};

const WITHIN_PARTS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Include and exclude globs. Each may match any run of a name's `/`-separated parts.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

impl Filter {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let compile_all = |globs: &[String], readings: fn(&str) -> Vec<String>| {
            let mut patterns = Vec::new();
            for glob in globs {
                patterns.extend(compile(glob)?);
                patterns
                    .extend(readings(glob).iter().flat_map(|it| compile(it).unwrap_or_default()));
            }
            Ok::<_, Error>(patterns)
        };
        Ok(Self {
            include: compile_all(include, as_in_sql)?,
            exclude: compile_all(exclude, as_list)?,
        })
    }

    pub fn selects(&self, name: &str) -> bool {
        self.includes(name) && !self.excludes(name)
    }

    pub(crate) fn includes(&self, name: &str) -> bool {
        self.include.is_empty() || any_matches(&self.include, name)
    }

    pub(crate) fn excludes(&self, name: &str) -> bool {
        any_matches(&self.exclude, name)
    }
}

/// Globs for each part of a name. The default selects everything.
#[derive(Debug, Clone, Default)]
pub struct Selector([Vec<NamePattern>; 4]);

impl Selector {
    /// Takes the globs for the workspace, lakehouse, schema and table. A part with none may be anything.
    pub fn new(globs: [Vec<String>; 4]) -> Result<Self> {
        if globs.iter().all(Vec::is_empty) {
            return Err(Error::Usage(
                "give a workspace, lakehouse, schema or table to match".into(),
            ));
        }
        let mut selector = Self::default();
        for (part, (patterns, globs)) in selector.0.iter_mut().zip(&globs).enumerate() {
            for glob in globs.iter().map(|glob| glob.trim()) {
                if glob.is_empty() || glob.contains('/') || is_list(glob, part) {
                    return Err(Error::Usage(format!(
                        "the pattern `{glob}` must be one name or glob: give each part its own key, and alternatives as a list"
                    )));
                }
                // Such a pattern would silently leave its table with another retention.
                if part == 3 && glob.contains('.') {
                    return Err(Error::Usage(format!(
                        "`{glob}` looks like a schema and a table: give each its own key, or write ? for a dot in a name"
                    )));
                }
                let name = lakehouse_name(glob).filter(|_| part == 1).unwrap_or(glob);
                patterns.push(NamePattern::new(name)?);
            }
        }
        Ok(selector)
    }

    /// A table in a lakehouse without schemas is in the default one.
    pub fn selects(&self, parts: &NameParts) -> bool {
        let table = Some(parts.table.as_str()).filter(|table| !table.is_empty());
        let default_schema = table.and(parts.lakehouse.as_ref()).map(|_| DEFAULT_SCHEMA);
        let schema = parts.schema.as_deref().or(default_schema);
        let names = [parts.workspace.as_deref(), parts.lakehouse.as_deref(), schema, table];
        self.0.iter().zip(names).all(|(patterns, name)| {
            patterns.is_empty()
                || name.is_some_and(|name| patterns.iter().any(|it| it.matches(name)))
        })
    }
}

/// Only a workspace's name can hold a comma.
fn is_list(glob: &str, part: usize) -> bool {
    glob.contains(',') && (part > 0 || glob.contains('{'))
}

fn any_matches(patterns: &[Pattern], name: &str) -> bool {
    let name = format!("{}/", fold(name));
    patterns.iter().any(|pattern| pattern.matches_with(&name, WITHIN_PARTS))
}

/// `schema.table` also means `schema/table`.
fn as_in_sql(glob: &str) -> Vec<String> {
    let parts = glob.rsplit_once('.').filter(|_| lakehouse_name(glob).is_none());
    let are_names = |parts: &(&str, &str)| {
        [parts.0, parts.1].iter().all(|it| it.contains(char::is_alphanumeric))
    };
    Vec::from_iter(parts.filter(are_names).map(|(schema, table)| format!("{schema}/{table}")))
}

/// A workspace's name may hold a comma too, but to exclude too much loses nothing.
fn as_list(glob: &str) -> Vec<String> {
    let items = glob.split(',').filter(|item| *item != glob).map(str::to_owned);
    items.chain(glob.split(',').flat_map(as_in_sql)).collect()
}

fn compile(glob: &str) -> Result<Vec<Pattern>> {
    let wrong = |problem: &str| Error::Usage(format!("the pattern `{glob}` {problem}"));
    if glob.contains('{') && glob.contains(',') {
        return Err(wrong("lists alternatives: give each as a pattern of its own"));
    }
    let lower = fold(glob.trim().trim_start_matches("fabric:"));
    let mut parts: Vec<&str> = lower.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    // Accept a name as its folder spells it: `Sales.Lakehouse/Tables/orders`.
    if let Some(at) = parts.iter().position(|part| lakehouse_name(part).is_some()) {
        parts[at] = lakehouse_name(parts[at]).unwrap_or_default();
        if parts.get(at + 1) == Some(&"tables") {
            parts.remove(at + 1);
        }
    }
    if parts.is_empty() {
        return Err(wrong("is empty"));
    }
    // A part that is only `*` spans a schema too, so `sales/*/orders` finds `dbo/orders`.
    let parts: Vec<&str> =
        parts.iter().map(|&part| if part == "*" { "*/**" } else { part }).collect();
    let anywhere = format!("**/{}/**", parts.join("/"));
    // Brackets are a set of characters in a glob, and common in names: `Sales [Prod]`.
    [literal_brackets(&anywhere), anywhere]
        .iter()
        .map(|text| Pattern::new(text).map_err(|error| wrong(&format!("is wrong: {}", error.msg))))
        .collect()
}

fn literal_brackets(glob: &str) -> String {
    glob.replace('[', "[[]")
}

/// One part of a `fabric:` target: a name or id, in which `*` and `?` are wildcards.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NamePattern {
    pub text: String,
    pattern: Pattern,
}

impl NamePattern {
    pub fn new(text: &str) -> Result<Self> {
        let pattern = Pattern::new(&literal_brackets(&fold(text))).map_err(|error| {
            Error::Usage(format!("the pattern `{text}` is wrong: {}", error.msg))
        })?;
        Ok(Self { text: text.to_owned(), pattern })
    }

    pub fn is_glob(&self) -> bool {
        self.text.contains(['*', '?'])
    }

    pub fn matches(&self, name: &str) -> bool {
        self.pattern.matches(&fold(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn includes(glob: &str) -> bool {
        Filter::new(&[glob.into()], &[]).unwrap().selects("Sales [Prod]/Gold/dbo/Orders")
    }

    #[test]
    fn a_glob_matches_any_run_of_parts() {
        for glob in [
            "orders",
            "ORD*",
            "sales [prod]",
            "sales*/",
            "sales*/*",
            "gold",
            "dbo/orders",
            "*",
            "**/orders",
            "sales*/*/orders",
            "[no]rders",
            "Sales [Prod]/Gold/dbo/Orders",
            "Gold.Lakehouse/Tables/dbo",
            "dbo.orders",
        ] {
            assert!(includes(glob), "{glob}");
        }
        for glob in [
            "order",
            "sales",
            "s*orders",
            "orders/*/x",
            "silver/*",
            "rders",
            "*.orders.x",
            "a,orders",
        ] {
            assert!(!includes(glob), "{glob}");
        }
    }

    #[test]
    fn exclusion_wins() {
        let filter = Filter::new(&["sales".into()], &["tmp_*".into()]).unwrap();
        assert!(filter.selects("sales/gold/orders") && !filter.selects("sales/gold/tmp_orders"));
    }

    #[test]
    fn an_exclusion_may_be_a_list() {
        let filter = Filter::new(&[], &["tmp_*, dbo.orders,".into()]).unwrap();
        let names = ["s/g/tmp_a", "s/g/dbo/orders", "s/g/hr/orders"];
        assert_eq!(names.map(|name| filter.selects(name)), [false, false, true]);
    }

    #[test]
    fn a_pattern_that_could_silently_match_nothing_is_refused() {
        for glob in ["", "/", "{a,b}", "a[", "a**b"] {
            assert!(Filter::new(&[], &[glob.into()]).unwrap_err().is_usage(), "{glob}");
        }
    }
}
