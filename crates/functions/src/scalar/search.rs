//! Finding strings in strings.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder};
use datafusion::logical_expr::{Expr, Like};

use super::strings::skip;
use super::wildcards::Wildcards;
use crate::call::Call;
use crate::error::bad_data;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("like", 2..=3, |c| {
        let escape = c
            .args
            .get(2)
            .filter(|escape| escape.name != "\\")
            .map(|escape| format!(" ESCAPE '{}'", escape.name));
        let title =
            format!("{} LIKE {}{}", c.args[0].name, c.args[1].name, escape.unwrap_or_default());
        like(c.titled(title))
    }),
    F::scalar("ilike", 2..=3, |mut c| {
        let title = format!("ilike({}, {})", c.args[0].name, c.args[1].name);
        for index in 0..2 {
            c.args[index] = crate::cast::folded(c.call("lower", [c.arg(index)])?);
        }
        like(c.titled(title))
    }),
    F::scalar("contains", 2..=2, |c| {
        test(c, |v| match &v[0] {
            Value::Str(text) => text.contains(v[1].str()),
            bytes => {
                v[1].bytes().is_empty()
                    || bytes.bytes().windows(v[1].bytes().len()).any(|part| part == v[1].bytes())
            }
        })
    }),
    F::scalar("startswith", 2..=2, |c| test(c, |v| v[0].bytes().starts_with(v[1].bytes()))),
    F::scalar("endswith", 2..=2, |c| test(c, |v| v[0].bytes().ends_with(v[1].bytes()))),
    F::scalar("instr", 2..=2, |c| {
        c.takes(&[Type::String])?.rows(Type::Int, |v| Ok(locate(v[1].str(), v[0].str(), 1)))
    }),
    F::scalar("locate position", 2..=3, |c| {
        c.or(2, Typed::int(1)).takes(&[Type::String, Type::String, Type::Int])?.rows_with_nulls(
            Type::Int,
            |v| {
                let is_unknown = !v[2].is_null() && v.iter().any(Value::is_null);
                Ok(if is_unknown {
                    Value::Null
                } else {
                    locate(v[0].str(), v[1].str(), v[2].int())
                })
            },
        )
    }),
    F::scalar("find_in_set", 2..=2, |c| {
        c.takes(&[Type::String])?.rows(Type::Int, |v| {
            Ok(v[1]
                .str()
                .split(',')
                .position(|item| item == v[0].str())
                .map_or(0, |index| index + 1)
                .into())
        })
    }),
    F::scalar("substring_index", 3..=3, |c| {
        let c = c.takes(&[Type::String, Type::String, Type::Int])?;
        c.rows(Type::String, |v| Ok(substring_index(v[0].str(), v[1].str(), v[2].int()).into()))
    }),
    F::scalar("split_part", 3..=3, |c| {
        c.takes(&[Type::String, Type::String, Type::Int])?.rows(Type::String, |v| {
            let (text, delimiter, number) = (v[0].str(), v[1].str(), v[2].int());
            let parts: Vec<_> =
                if delimiter.is_empty() { vec![text] } else { text.split(delimiter).collect() };
            let index = match number {
                0 => return Err(bad_data!("[INVALID_INDEX_OF_ZERO] parts are numbered from 1")),
                1.. => number - 1,
                _ => parts.len() as i64 + number,
            };
            Ok(usize::try_from(index)
                .ok()
                .and_then(|index| parts.get(index).copied())
                .unwrap_or("")
                .into())
        })
    }),
    F::scalar("levenshtein", 2..=3, |c| {
        c.takes(&[Type::String, Type::String, Type::Int])?.rows(Type::Int, |v| {
            let distance = strsim::levenshtein(v[0].str(), v[1].str()) as i64;
            Ok(if v.get(2).is_some_and(|limit| distance > limit.int()) { -1 } else { distance }
                .into())
        })
    }),
];

fn test(c: Call, holds: fn(&[Value]) -> bool) -> Result<Typed> {
    let c = if c.types() == [Type::Binary, Type::Binary] { c } else { c.takes(&[Type::String])? };
    c.rows(Type::Boolean, move |v| Ok(holds(v).into()))
}

fn locate(wanted: &str, text: &str, from: i64) -> Value<'static> {
    if from < 1 || wanted.is_empty() {
        return i64::from(from >= 1).into();
    }
    let rest = skip(text, from as usize - 1);
    rest.find(wanted).map_or(0, |found| from + rest[..found].chars().count() as i64).into()
}

/// Delimiters may overlap.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    if count == 0 || delimiter.is_empty() {
        return "";
    }
    let mut starts = text
        .char_indices()
        .map(|(start, _)| start)
        .filter(|&start| text[start..].starts_with(delimiter));
    let skipped = count.unsigned_abs() as usize - 1;
    if count > 0 {
        starts.nth(skipped).map_or(text, |start| &text[..start])
    } else {
        starts.nth_back(skipped).map_or(text, |start| &text[start + delimiter.len()..])
    }
}

fn like(c: Call) -> Result<Typed> {
    let c = c.takes(&[Type::String])?;
    let escape = if c.args.len() == 3 { c.constant(2)?.str().to_owned() } else { "\\".to_owned() };
    let c = c.require(escape.chars().count() == 1, "one character as the escape")?;
    // Arrow's LIKE is the same as long as nothing is escaped, and scans can prune by its prefix.
    if let Ok(Some(Value::Str(pattern))) = c.args[1].value()
        && !pattern.contains(&escape)
        && !pattern.contains('\\')
    {
        let like = Like::new(
            false,
            Box::new(c.expr(0)),
            Box::new(Typed::string(&pattern).expr),
            None,
            false,
        );
        return c.native(Type::Boolean, Expr::Like(like));
    }
    let args =
        vec![c.arg(0), crate::cast::folded(c.call("concat", [Typed::string(&escape), c.arg(1)])?)];
    let c = c.with_args(args);
    let pattern = c.pattern(1, Wildcards::new)?;
    c.arrays(Type::Boolean, move |batch| {
        let (texts, patterns, nulls) = (batch.full(0)?, batch.full(1)?, batch.nulls());
        let (texts, patterns) = (texts.as_string_view(), patterns.as_string_view());
        let mut verdicts = BooleanBufferBuilder::new(batch.rows);
        // A join brings one pattern for many rows, so it is looked up once for each run.
        for run in patterns.views().chunk_by(|a, b| a == b) {
            let rows = verdicts.len()..verdicts.len() + run.len();
            if rows.clone().all(|row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))) {
                verdicts.append_n(run.len(), false);
                continue;
            }
            pattern.with(&patterns.value(rows.start).into(), |it| {
                rows.for_each(|row| verdicts.append(it.matches(texts.value(row))));
                Ok(())
            })?;
        }
        Ok(Arc::new(BooleanArray::new(verdicts.finish(), nulls)))
    })
}
