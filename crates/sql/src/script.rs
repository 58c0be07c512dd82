//! Scripts of several statements, and the `${name}` substitutions in them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::advance;
use crate::lexer::{Kind, tokenize};
use crate::parser::Parser;
use crate::{Error, ErrorKind, Literal, Result, Statement};

/// The longest script, before and after substitution.
pub const MAX_SCRIPT_BYTES: usize = 16 << 20;

/// How many times a variable's value may lead on to another variable.
const MAX_SUBSTITUTION_DEPTH: usize = 16;

/// The values of `:name` markers.
pub type Parameters = BTreeMap<String, Literal>;

/// A parameter's value. Its name may be in any case, though the exact one comes first.
pub(crate) fn value_of<'a>(parameters: &'a Parameters, name: &str) -> Option<&'a Literal> {
    let in_any_case = || parameters.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    parameters.get(name).or_else(|| Some(in_any_case()?.1))
}

/// Looks up the text that `${name}` stands for.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The text of one statement, and where it starts in its script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Source<'a> {
    pub text: &'a str,
    pub line: usize,
    pub column: usize,
}

/// Cuts a script at its semicolons. Each statement is parsed only when its turn comes, because
/// a `SET` changes what the later ones say.
pub fn split_script(script: &str) -> Result<Vec<Source<'_>>> {
    check_size(script).map_err(|kind| Error::at(script, 0, kind))?;
    let tokens = tokenize(script)?;
    let mut sources = Vec::new();
    let (mut offset, mut position) = (0, (1, 1));
    for statement in tokens.split(|token| token.is(";") || token.kind == Kind::End) {
        if let (Some(first), Some(last)) = (statement.first(), statement.last()) {
            position = advance(position, &script[offset..first.offset]);
            offset = first.offset;
            sources.push(Source {
                text: &script[offset..last.end()],
                line: position.0,
                column: position.1,
            });
        }
    }
    Ok(sources)
}

impl Source<'_> {
    /// Substitutes variables, then parses. As in Spark, an unknown variable is empty text.
    pub fn parse(&self, parameters: &Parameters, variables: Variables<'_>) -> Result<Statement> {
        let text = substitute(self.text, variables, 0).map_err(|kind| Error::at("", 0, kind));
        text.and_then(|text| Parser::run(&text, parameters, |parser| parser.statement())).map_err(
            |error| Error {
                line: self.line + error.line - 1,
                column: error.column + if error.line == 1 { self.column - 1 } else { 0 },
                kind: error.kind,
            },
        )
    }
}

pub(crate) fn check_size(text: &str) -> std::result::Result<(), ErrorKind> {
    if text.len() > MAX_SCRIPT_BYTES {
        let limit = MAX_SCRIPT_BYTES >> 20;
        return Err(ErrorKind::Unsupported(format!("over {limit} MiB of SQL")));
    }
    Ok(())
}

fn substitute<'a>(
    text: &'a str,
    variables: Variables<'_>,
    depth: usize,
) -> std::result::Result<Cow<'a, str>, ErrorKind> {
    if !text.contains("${") {
        return Ok(Cow::Borrowed(text));
    }
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        result.push_str(before);
        let length = after.find(|c: char| c == '}' || c.is_whitespace()).unwrap_or(after.len());
        let (reference, tail) = after.split_at(length);
        rest = tail;
        match tail.strip_prefix('}').zip(variable_name(reference)?) {
            Some((tail, name)) => {
                if depth == MAX_SUBSTITUTION_DEPTH {
                    let cause = format!("the variable {name} refers to itself");
                    return Err(ErrorKind::Syntax(cause));
                }
                let value = variables(name).unwrap_or_default();
                result.push_str(&substitute(&value, variables, depth + 1)?);
                check_size(&result)?;
                rest = tail;
            }
            None => result.extend(["${", reference]),
        }
    }
    result.push_str(rest);
    Ok(Cow::Owned(result))
}

/// The variable in `${reference}`, or nothing if Spark would leave the text alone.
fn variable_name(reference: &str) -> std::result::Result<Option<&str>, ErrorKind> {
    match reference.split_once(':') {
        None => Ok(Some(reference).filter(|name| !name.is_empty())),
        Some(("spark" | "sparkconf" | "hivevar" | "hiveconf", name)) => Ok(Some(name)),
        // The environment holds credentials, which must not reach a query.
        Some((prefix @ ("env" | "system"), _)) => {
            Err(ErrorKind::Unsupported(format!("${{{prefix}:...}} substitution")))
        }
        Some(_) => Ok(None),
    }
}
