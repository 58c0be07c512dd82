//! Functions of regular expressions.

use super::maps;
use super::strings::skip;
use crate::call::Call;
use crate::error::invalid;
use crate::java_regex::{Found, JavaRegex};
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("rlike regexp regexp_like", 2..=2, |c| {
        matching(c.in_capitals(), Type::Boolean, |regex, v| Ok(regex.is_match(v[0].str())?.into()))
    }),
    F::scalar("regexp_count", 2..=2, |c| {
        matching(c, Type::Int, |regex, v| {
            Ok(regex
                .matches(v[0].str(), false)
                .try_fold(0, |count, it| it.map(|_| count + 1))?
                .into())
        })
    }),
    F::scalar("regexp_substr", 2..=2, |c| {
        matching(c, Type::String, |regex, v| {
            Ok(regex
                .first(v[0].str(), false)?
                .map(|found| &v[0].str()[found.whole])
                .filter(|text| !text.is_empty())
                .into())
        })
    }),
    F::scalar("regexp_instr", 2..=3, |c| {
        matching(c.or(2, Typed::int(0)), Type::Int, |regex, v| {
            let start = regex.first(v[0].str(), false)?.map(|found| found.whole.start);
            Ok(start.map_or(0, |start| v[0].str()[..start].encode_utf16().count() + 1).into())
        })
    }),
    F::scalar("regexp_extract", 2..=3, |c| {
        matching(c.or(2, Typed::int(1)), Type::String, |regex, v| {
            Ok(regex
                .first(v[0].str(), true)?
                .map_or(Ok(""), |it| group(v[0].str(), &it, v[2].int()))?
                .into())
        })
    }),
    F::scalar("regexp_extract_all", 2..=3, |c| {
        matching(c.or(2, Typed::int(1)), Type::array(Type::String), |regex, v| {
            regex
                .matches(v[0].str(), true)
                .map(|found| group(v[0].str(), &found?, v[2].int()))
                .collect()
        })
    }),
    F::scalar("regexp_replace", 3..=4, replace),
    F::scalar("split", 2..=3, |c| {
        matching(c.or(2, Typed::int(-1)), Type::array(Type::String), |regex, v| {
            let (text, limit) =
                (v[0].str(), usize::try_from(v[2].int()).ok().filter(|&limit| limit > 0));
            let limit = limit.unwrap_or(usize::MAX);
            if v[1].str().is_empty() && !text.is_empty() {
                let mut letters: Vec<_> = text.split_inclusive(|_| true).take(limit).collect();
                letters.pop();
                letters.push(skip(text, letters.len()));
                return Ok(letters.into_iter().collect());
            }
            Ok(split(regex, text, limit)?.into_iter().collect())
        })
    }),
    F::scalar("str_to_map", 1..=3, |c| {
        let c = c.or(1, Typed::string(",")).or(2, Typed::string(":")).takes(&[Type::String])?;
        let (between, within) = (c.pattern(1, JavaRegex::new)?, c.pattern(2, JavaRegex::new)?);
        let last_wins = c.settings.last_map_key_wins;
        c.rows(Type::map(Type::String, Type::String), move |v| {
            let entries = between.with(&v[1], |regex| split(regex, v[0].str(), usize::MAX))?;
            let entry = |text| {
                within
                    .with(&v[2], |regex| Ok(split(regex, text, 2)?.into_iter().collect::<Value>()))
            };
            maps::checked(
                entries.into_iter().map(entry).collect::<Result<_>>()?,
                &Type::String,
                last_wins,
            )
        })
    }),
];

/// The arguments are a string, a pattern and perhaps an integer.
fn matching(
    c: Call,
    ty: Type,
    row: for<'a> fn(&JavaRegex, &'a [Value<'a>]) -> Result<Value<'a>>,
) -> Result<Typed> {
    let c = c.takes(&[Type::String, Type::String, Type::Int])?;
    let pattern = c.pattern(1, JavaRegex::new)?;
    c.rows(ty, move |v| pattern.with(&v[1], |regex| row(regex, v)))
}

fn group<'t>(text: &'t str, found: &Found, index: i64) -> Result<&'t str> {
    if index == 0 {
        return Ok(&text[found.whole.clone()]);
    }
    let group = usize::try_from(index - 1).ok().and_then(|index| found.groups.get(index));
    let group = group.ok_or_else(|| {
        invalid!("[INVALID_PARAMETER_VALUE] the regular expression has no group {index}")
    })?;
    Ok(group.clone().map_or("", |group| &text[group]))
}

fn split<'t>(regex: &JavaRegex, text: &'t str, limit: usize) -> Result<Vec<&'t str>> {
    if let Some(letter) = regex.letter {
        return Ok(text.splitn(limit, letter).collect());
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    let matches =
        regex.matches(text, false).filter(|it| !it.as_ref().is_ok_and(|it| it.whole.end == 0));
    for found in matches.take(limit - 1) {
        let found = found?.whole;
        parts.push(&text[start..found.start]);
        start = found.end;
    }
    parts.push(&text[start..]);
    Ok(parts)
}

fn replace(c: Call) -> Result<Typed> {
    let c = c.or(3, Typed::int(1)).takes(&[Type::String, Type::String, Type::String, Type::Int])?;
    let position = c.constant(3)?;
    let c = c.require(position.is_null() || position.int() > 0, "a position from 1")?;
    let pattern = c.pattern(1, JavaRegex::new)?;
    c.text(move |v, out| {
        let text = skip(v[0].str(), v[3].int() as usize - 1);
        out.push_str(&v[0].str()[..v[0].str().len() - text.len()]);
        if text.is_empty() && v[3].int() > 1 {
            return Ok(());
        }
        pattern.with(&v[1], |regex| {
            let mut copied = 0;
            for found in regex.matches(text, v[2].str().contains('$')) {
                let found = found?;
                out.push_str(&text[copied..found.whole.start]);
                expand(v[2].str(), regex, text, &found, out).ok_or_else(|| {
                    invalid!("[INVALID_REGEXP_REPLACE] '{}' is not a valid replacement", v[2].str())
                })?;
                copied = found.whole.end;
            }
            out.push_str(&text[copied..]);
            Ok(())
        })
    })
}

/// Writes a replacement in which `$1` and `${name}` are groups, and a backslash quotes.
fn expand(
    replacement: &str,
    regex: &JavaRegex,
    text: &str,
    found: &Found,
    out: &mut String,
) -> Option<()> {
    let mut letters = replacement.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter != '$' {
            out.push(if letter == '\\' { letters.next()? } else { letter });
            continue;
        }
        let index = match letters.next()? {
            '{' => regex.group_named(
                &letters.by_ref().take_while(|&next| next != '}').collect::<String>(),
            )?,
            digit => {
                let mut index = digit.to_digit(10)? as usize;
                while let Some(longer) = letters
                    .peek()
                    .and_then(|next| next.to_digit(10))
                    .map(|next| index * 10 + next as usize)
                    && longer <= found.groups.len()
                {
                    index = longer;
                    letters.next();
                }
                index
            }
        };
        out.push_str(group(text, found, index as i64).ok()?);
    }
    Some(())
}
