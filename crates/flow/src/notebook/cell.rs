//! One cell's magic commands and language.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Map;

use super::{Code, configure};
use crate::value::parameters_from;
use crate::{CellError, Lakehouse, Parameters};

pub const WAREHOUSE_REFUSAL: &str =
    "T-SQL is not supported by the embedded engine; run it on a warehouse in Fabric";

/// How a cell is told to be SQL in a notebook that names no language.
const SQL_STARTS: [&str; 22] = [
    "alter", "cache", "clear", "create", "delete", "describe", "drop", "explain", "insert",
    "merge", "optimize", "refresh", "replace", "reset", "select", "set", "show", "uncache",
    "update", "use", "vacuum", "with",
];

static INSTALLATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[%!] *(?:pip3?|conda)\b(?:\\\n|.)*").expect("it is valid"));

#[derive(Debug)]
pub enum Step {
    /// Its lines are numbered as the cell's are.
    Sql(String),
    Run {
        line: usize,
        notebook: String,
        arguments: Parameters,
    },
    Python(Arc<Code>),
    /// Something that is reported and not run.
    Notice(CellError),
    /// `%%configure` names this default lakehouse, or one that cannot be told.
    Lakehouse(Option<Lakehouse>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    SparkSql,
    Python,
    TransactSql,
    Scala,
    R,
}

impl Language {
    /// From metadata, a cell magic or a file's extension.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "sql" | "sparksql" => Some(Self::SparkSql),
            "py" | "python" | "python3" | "pyspark" => Some(Self::Python),
            "tsql" => Some(Self::TransactSql),
            "scala" | "spark" => Some(Self::Scala),
            "r" | "sparkr" => Some(Self::R),
            _ => None,
        }
    }
}

pub fn steps(text: &str, mut language: Option<Language>) -> Result<Vec<Step>, CellError> {
    let mut steps = Vec::new();
    let mut rest = text;
    let line_of = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
    loop {
        let start = after_comments(rest);
        let line = line_of(start);
        if let Some(found) = INSTALLATION.find(start) {
            let notice = format!(
                "{} was not run: install packages beforehand, for the Python that runs the graph",
                found.as_str().trim()
            );
            steps.push(Step::Notice(CellError::at(line, notice)));
            rest = &start[found.end()..];
            continue;
        }
        let Some(magic) = start.strip_prefix('%') else { break };
        let (name, tail) = magic.split_at(magic.find(char::is_whitespace).unwrap_or(magic.len()));
        let refuse = |why: String| CellError::at(line, why);
        let is_bare = tail.lines().next().is_none_or(|options| options.trim().is_empty());
        match (name, name.strip_prefix('%').and_then(Language::named)) {
            (_, Some(named)) => (language, rest) = (Some(named), tail),
            ("run", _) => {
                let (notebook, arguments);
                (notebook, arguments, rest) = run(tail).map_err(refuse)?;
                steps.push(Step::Run { line, notebook, arguments });
            }
            ("%configure", _) => {
                steps.extend(configure::steps(tail, line).map_err(refuse)?);
                return Ok(steps);
            }
            ("%html" | "%markdown", _) => return Ok(steps),
            // These change only what is shown.
            ("%time" | "%capture", _) if is_bare => rest = tail,
            // The worker reads a line's magic, which may stand anywhere in a cell.
            _ if !name.starts_with('%') && language != Some(Language::SparkSql) => break,
            _ => return Err(refuse(unsupported(&format!("the magic command %{name}")))),
        }
    }
    let code = "\n".repeat(line_of(rest) - 1) + rest;
    let first = after_comments(rest);
    let refuse = |why: String| Err(CellError::at(line_of(first), why));
    match language.unwrap_or_else(|| guess(first)) {
        _ if first.is_empty() => {}
        Language::SparkSql => steps.push(Step::Sql(code)),
        Language::Python => steps.push(Step::Python(Arc::new(Code::new(code)))),
        Language::TransactSql => return refuse(WAREHOUSE_REFUSAL.into()),
        Language::Scala => return refuse(unsupported("Scala")),
        Language::R => return refuse(unsupported("R")),
    }
    Ok(steps)
}

fn unsupported(what: &str) -> String {
    format!("{what} is not supported; run this notebook in Fabric")
}

/// Skips blank lines and any language's line comments.
fn after_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while ["#", "--", "//"].iter().any(|start| rest.starts_with(start)) {
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
    }
    rest
}

fn guess(code: &str) -> Language {
    let end = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
    let (word, rest) = code.split_at(end);
    let is_keyword = SQL_STARTS.iter().any(|start| start.eq_ignore_ascii_case(word));
    if is_keyword && !rest.trim_start().starts_with('=') || code.starts_with("/*") {
        Language::SparkSql
    } else {
        Language::Python
    }
}

/// Reads what follows `%run`: the notebook, its arguments, and the rest of the cell.
fn run(text: &str) -> Result<(String, Parameters, &str), String> {
    let (name, mut rest) = text.split_at(text.find(['{', '\n']).unwrap_or(text.len()));
    let name = name.split(" #").next().unwrap_or(name).trim();
    if name.starts_with('-') {
        return Err(unsupported("%run with an option, as for a resource file,"));
    }
    let name = name.trim_matches(['"', '\'']);
    if name.is_empty() {
        return Err("%run needs a notebook's name".into());
    }
    let mut arguments = Map::new();
    if rest.trim_start().starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let wrong = |cause| format!("the arguments of %run must be JSON: {cause}");
        arguments = values.next().transpose().map_err(wrong)?.unwrap_or_default();
        rest = &rest[values.byte_offset()..];
    }
    Ok((name.into(), parameters_from(arguments)?, rest))
}
