//! The paths of `get_json_object`.

use super::lexer::{Dialect, Lexer, Token};
use super::tree::{Json, write_each};
use crate::Result;
use crate::error::unsupported;
use crate::time::parse::{digits, number};

#[derive(PartialEq)]
pub(super) enum Step {
    Member(String),
    Element(usize),
    Every,
}

/// The steps, or nothing for a path that Spark cannot read, which matches nothing.
pub(super) fn parse(path: &str) -> Result<Option<Vec<Step>>> {
    let steps = steps(path);
    let wildcards = steps.iter().flatten().filter(|step| **step == Step::Every).count();
    let is_index_then_wildcard = |pair: &[Step]| matches!(pair, [Step::Element(_), Step::Every]);
    let is_unusual =
        path.contains(".*") || path.contains("['*']") || path.contains(". ") || path.contains("[ ");
    if wildcards > 1
        || is_unusual
        || steps.iter().any(|steps| steps.windows(2).any(is_index_then_wildcard))
    {
        return Err(unsupported!("the JSON path '{path}'"));
    }
    Ok(steps)
}

fn steps(path: &str) -> Option<Vec<Step>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(after) = rest.strip_prefix("[*]") {
            (Step::Every, after)
        } else if let Some(after) = rest.strip_prefix("['") {
            let (name, after) = after.split_once('\'')?;
            (Step::Member(name.to_owned()), after.strip_prefix(']')?)
        } else if let Some(after) = rest.strip_prefix('[') {
            let (index, after) = digits(after);
            (Step::Element(number(index, 1..=18)? as usize), after.strip_prefix(']')?)
        } else {
            let after = rest.strip_prefix('.')?;
            let (name, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            (Step::Member(name.to_owned()), after)
        };
        steps.push(Some(step).filter(|step| *step != Step::Member(String::new()))?);
    }
    Some(steps)
}

/// Reads a value, and builds only what the steps lead to: for a wildcard, an array of its matches.
/// The outer `None` is for text that is not JSON.
#[recursive::recursive]
fn follow<'a>(lexer: &mut Lexer<'a>, steps: &[Step]) -> Option<Option<Json<'a>>> {
    let Some((step, rest)) = steps.split_first() else { return Json::read(lexer).map(Some) };
    let (mut found, mut position) = (None, 0);
    match (step, lexer.token()?) {
        (Step::Element(_) | Step::Every, Token::Array) => {
            let mut all = Vec::new();
            lexer.elements(|lexer| {
                position += 1;
                match step {
                    Step::Element(wanted) if *wanted != position - 1 => lexer.skip(),
                    _ => follow(lexer, rest).map(|item| all.extend(item)),
                }
            })?;
            found = if *step == Step::Every { Some(Json::Array(all)) } else { all.pop() };
        }
        (Step::Member(wanted), Token::Object) => lexer.members(|lexer, name| {
            match found.is_none() && name == *wanted && lexer.peek() != Some(b'n') {
                true => follow(lexer, rest).map(|value| found = value),
                false => lexer.skip(),
            }
        })?,
        (_, other) => lexer.skip_contents(&other)?,
    }
    Some(found)
}

pub(super) fn find(text: &str, steps: &[Step]) -> Option<String> {
    let found = match follow(&mut Lexer::new(text, Dialect::PATHS), steps)?? {
        Json::Array(matches) if steps.contains(&Step::Every) => matches,
        only => return Some(only.unquoted()),
    };
    let mut out = String::new();
    match &found[..] {
        [] => return None,
        [only] => only.write(&mut out),
        _ => write_each(['[', ']'], &found, &mut out, Json::write),
    }
    Some(out)
}
