//! Building and reshaping strings. Positions count characters from one.

use regex::Regex;

use super::{arrays, bounded_size};
use crate::call::Call;
use crate::error::{bad_data, invalid};
use crate::registry::{Function as F, MANY};
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) const FUNCTIONS: &[F] = &[
    F::scalar("concat ||", 0..=MANY, |c| concat(c.shown_as("concat"))),
    F::scalar("concat_ws", 1..=MANY, concat_ws),
    F::scalar("upper ucase", 1..=1, |c| recase(c, str::make_ascii_uppercase, str::to_uppercase)),
    F::scalar("lower lcase", 1..=1, |c| recase(c, str::make_ascii_lowercase, str::to_lowercase)),
    F::scalar("initcap", 1..=1, |c| {
        c.takes(&[Type::String])?.text(|v, out| {
            for word in v[0].str().to_lowercase().split_inclusive(' ') {
                let mut letters = word.chars();
                let mut capital = letters.next().into_iter().flat_map(char::to_uppercase);
                out.extend(capital.next());
                out.extend(capital.flat_map(char::to_lowercase).chain(letters));
            }
            Ok(())
        })
    }),
    F::scalar("length len char_length character_length", 1..=1, |c| {
        text_or_binary(c)?.rows(Type::Int, |v| Ok(length(&v[0]).into()))
    }),
    F::scalar("octet_length", 1..=1, |c| {
        text_or_binary(c)?.rows(Type::Int, |v| Ok(v[0].bytes().len().into()))
    }),
    F::scalar("bit_length", 1..=1, |c| {
        text_or_binary(c)?.rows(Type::Int, |v| Ok((v[0].bytes().len() * 8).into()))
    }),
    F::scalar("substring substr", 2..=3, |c| {
        slicing(c.or(2, Typed::int(i32::MAX)), |v| Ok(substring(&v[0], v[1].int(), v[2].int())))
    }),
    F::scalar("left", 2..=2, |c| slicing(c, |v| Ok(substring(&v[0], 1, v[1].int())))),
    F::scalar("right", 2..=2, |c| {
        slicing(c.takes_at(0, &Type::String)?, |v| {
            Ok(substring(&v[0], -v[1].int(), if v[1].int() > 0 { i32::MAX.into() } else { 0 }))
        })
    }),
    F::scalar("overlay", 3..=4, overlay),
    F::scalar("trim", 1..=2, |c| trim(c, "BOTH")),
    F::scalar("ltrim", 1..=2, |c| trim(c, "LEADING")),
    F::scalar("rtrim", 1..=2, |c| trim(c, "TRAILING")),
    F::scalar("btrim", 1..=2, |c| {
        c.means(crate::call("trim", c.args.iter().rev().cloned().collect(), &c.settings)?)
    }),
    F::scalar("lpad", 2..=3, |c| pad(c, true)),
    F::scalar("rpad", 2..=3, |c| pad(c, false)),
    F::scalar("repeat", 2..=2, |c| {
        c.takes(&[Type::String, Type::Int])?.rows(Type::String, |v| repeat(v[0].str(), v[1].int()))
    }),
    F::scalar("space", 1..=1, |c| {
        c.takes(&[Type::Int])?.rows(Type::String, |v| repeat(" ", v[0].int()))
    }),
    F::scalar("reverse", 1..=1, |c| match c.ty(0).clone() {
        ty @ Type::Array(_) => c.rows(ty, |v| Ok(v[0].list().iter().rev().cloned().collect())),
        _ => c
            .takes(&[Type::String])?
            .rows(Type::String, |v| Ok(v[0].str().chars().rev().collect::<String>().into())),
    }),
    F::scalar("replace", 2..=3, |c| {
        c.or(2, Typed::string("")).takes(&[Type::String])?.text(|v, out| {
            let (text, sought, mut copied) = (v[0].str(), v[1].bytes(), 0);
            let find = |rest: &[u8]| match sought {
                [] => None,
                [byte] => memchr::memchr(*byte, rest),
                _ => memchr::memmem::find(rest, sought),
            };
            while let Some(at) = find(&text.as_bytes()[copied..]) {
                out.extend([&text[copied..copied + at], v[2].str()]);
                copied += at + sought.len();
            }
            out.push_str(&text[copied..]);
            Ok(())
        })
    }),
    F::scalar("translate", 3..=3, |c| {
        c.takes(&[Type::String])?.text(|v, out| {
            out.extend(v[0].str().chars().filter_map(|letter| {
                match v[1].str().chars().position(|from| from == letter) {
                    Some(index) => v[2].str().chars().nth(index).filter(|&to| to != '\0'),
                    None => Some(letter),
                }
            }));
            Ok(())
        })
    }),
    F::scalar("ascii", 1..=1, |c| {
        c.takes(&[Type::String])?.rows(Type::Int, |v| {
            Ok(v[0].str().chars().next().map_or(0, |first| first as i32).into())
        })
    }),
    F::scalar("chr char", 1..=1, |c| {
        c.takes(&[Type::Long])?.text(|v, out| {
            out.extend((v[0].int() >= 0).then(|| char::from(v[0].int() as u8)));
            Ok(())
        })
    }),
    F::scalar("elt", 2..=MANY, |c| {
        let ty = if c.args[1..].iter().all(|arg| arg.ty == Type::Binary) {
            Type::Binary
        } else {
            Type::String
        };
        c.takes(&[Type::Int, ty.clone()])?.or_null_unless_ansi().rows_with_nulls(ty, |v| {
            let chosen =
                usize::try_from(v[0].int()).ok().filter(|&index| index > 0 || v[0].is_null());
            let chosen = chosen.and_then(|index| v.get(index).cloned());
            chosen.ok_or_else(|| {
                bad_data!("[INVALID_ARRAY_INDEX] elt has no argument {}", v[0].int())
            })
        })
    }),
    F::scalar("mask", 1..=5, mask),
    F::scalar("quote", 1..=1, |c| {
        c.takes(&[Type::String])?
            .rows(Type::String, |v| Ok(format!("'{}'", v[0].str().replace('\'', "\\'")).into()))
    }),
];

/// Makes the first argument a string, unless it is binary.
pub(super) fn text_or_binary(c: Call) -> Result<Call> {
    if *c.ty(0) == Type::Binary { Ok(c) } else { c.takes_at(0, &Type::String) }
}

fn concat(c: Call) -> Result<Typed> {
    let all = |test: fn(&Type) -> bool| !c.args.is_empty() && c.types().iter().all(test);
    if all(|ty| matches!(ty, Type::Array(_))) {
        return arrays::concat(c);
    }
    if all(|ty| *ty == Type::Binary) {
        return c.rows(Type::Binary, |v| {
            Ok(v.iter().map(Value::bytes).collect::<Vec<_>>().concat().into())
        });
    }
    c.takes(&[Type::String])?.text(|v, out| {
        out.extend(v.iter().map(Value::str));
        Ok(())
    })
}

fn concat_ws(mut c: Call) -> Result<Typed> {
    for index in 0..c.args.len() {
        let is_array = index > 0 && matches!(c.ty(index), Type::Array(_));
        c = c.takes_at(index, &if is_array { Type::array(Type::String) } else { Type::String })?;
    }
    c.text_with_nulls_from(1, |v, out| {
        let parts = v[1..].iter().flat_map(|part| {
            if let Value::List(items) = part { items } else { std::slice::from_ref(part) }
        });
        for (index, part) in parts.filter(|part| !part.is_null()).enumerate() {
            out.extend([if index > 0 { v[0].str() } else { "" }, part.str()]);
        }
        Ok(())
    })
}

fn recase(c: Call, ascii: fn(&mut str), general: fn(&str) -> String) -> Result<Typed> {
    c.takes(&[Type::String])?.text(move |v, out| {
        if v[0].str().is_ascii() {
            out.push_str(v[0].str());
            ascii(out);
        } else {
            *out = general(v[0].str());
        }
        Ok(())
    })
}

fn length(value: &Value) -> usize {
    match value {
        Value::Str(text) if !text.is_ascii() => text.chars().count(),
        _ => value.bytes().len(),
    }
}

/// The text after so many characters.
pub(super) fn skip(text: &str, count: usize) -> &str {
    match text.split_at_checked(count.min(text.len())) {
        Some((skipped, rest)) if skipped.is_ascii() => rest,
        _ => text.char_indices().nth(count).map_or("", |(start, _)| &text[start..]),
    }
}

fn substring<'a>(value: &'a Value, position: i64, count: i64) -> Value<'a> {
    let start = if position < 0 { length(value) as i64 + position } else { (position - 1).max(0) };
    let (start, count) = (start.max(0) as usize, (count + start.min(0)).max(0) as usize);
    if let Value::Str(text) = value {
        let rest = skip(text, start);
        return if count >= rest.len() {
            rest
        } else {
            &rest[..rest.len() - skip(rest, count).len()]
        }
        .into();
    }
    let rest = value.bytes().get(start..).unwrap_or_default();
    rest[..count.min(rest.len())].into()
}

fn slicing(c: Call, slice: impl crate::call::Row) -> Result<Typed> {
    let c = text_or_binary(c)?;
    let ty = c.ty(0).clone();
    c.takes(&[ty.clone(), Type::Int])?.rows(ty, slice)
}

/// Joins pieces into a value of the same kind as the first.
fn joined(pieces: &[Value]) -> Value<'static> {
    match pieces.first() {
        Some(Value::Str(_)) => pieces.iter().map(Value::str).collect::<String>().into(),
        _ => pieces.iter().map(Value::bytes).collect::<Vec<_>>().concat().into(),
    }
}

fn overlay(c: Call) -> Result<Typed> {
    let c = text_or_binary(c.or(3, Typed::int(-1)))?;
    let ty = c.ty(0).clone();
    let are_alike = (ty == Type::Binary) == (*c.ty(1) == Type::Binary);
    let c = c.require(are_alike, "two strings or two binary values")?;
    c.takes(&[ty.clone(), ty.clone(), Type::Int])?.rows(ty, |v| {
        let replaced = if v[3].int() < 0 { length(&v[1]) as i64 } else { v[3].int() };
        let after = substring(&v[0], Type::Int.wrap(v[2].int() + replaced), i32::MAX.into());
        Ok(joined(&[substring(&v[0], 1, Type::Int.wrap(v[2].int() - 1)), v[1].clone(), after]))
    })
}

fn trim(c: Call, ends: &'static str) -> Result<Typed> {
    let c = match &c.args[..] {
        [characters, text] => {
            let title = format!("TRIM({ends} {} FROM {})", characters.name, text.name);
            c.titled(title)
        }
        _ => c,
    };
    let (trims_start, trims_end) = (ends != "TRAILING", ends != "LEADING");
    c.takes(&[Type::String])?.rows(Type::String, move |v| {
        let is_trimmed =
            |letter| if v.len() == 1 { letter == ' ' } else { v[0].str().contains(letter) };
        let text = v[v.len() - 1].str();
        let text = if trims_start { text.trim_start_matches(is_trimmed) } else { text };
        Ok(if trims_end { text.trim_end_matches(is_trimmed) } else { text }.into())
    })
}

fn pad(c: Call, is_left: bool) -> Result<Typed> {
    let is_binary = c.args.iter().step_by(2).all(|arg| arg.ty == Type::Binary);
    let (ty, filler) = if is_binary {
        (Type::Binary, Typed::binary(&[0]))
    } else {
        (Type::String, Typed::string(" "))
    };
    c.or(2, filler).takes(&[ty.clone(), Type::Int, ty.clone()])?.rows(ty, move |v| {
        let (missing, unit) = (v[1].int() - length(&v[0]) as i64, length(&v[2]) as i64);
        if missing <= 0 || unit == 0 {
            return Ok(substring(&v[0], 1, v[1].int()));
        }
        bounded_size(missing as usize, size_of::<Value>())?;
        let mut pieces = vec![v[2].clone(); (missing / unit) as usize];
        pieces.push(substring(&v[2], 1, missing % unit));
        pieces.insert(if is_left { pieces.len() } else { 0 }, v[0].clone());
        Ok(joined(&pieces))
    })
}

fn repeat(text: &str, times: i64) -> Result<Value<'static>> {
    Ok(text.repeat(bounded_size(times.max(0) as usize, text.len())?).into())
}

fn mask(c: Call) -> Result<Typed> {
    let c = c
        .or(1, Typed::string("X"))
        .or(2, Typed::string("x"))
        .or(3, Typed::string("n"))
        .or(4, Typed::null());
    let c = c.only_strings()?;
    let marks = (1..5).map(|index| c.constant(index)).collect::<Result<Vec<_>>>()?;
    let are_single = marks.iter().all(|mark| mark.is_null() || length(mark) == 1);
    let classes =
        Regex::new(r"(\p{Lu})|(\p{Ll})|(\p{Nd})|((?s:.))").map_err(|error| invalid!("{error}"))?;
    c.require(are_single, "single characters as the masks")?.text_with_nulls_from(
        1,
        move |v, out| {
            for found in classes.captures_iter(v[0].str()) {
                // Java sees a character beyond 16 bits as two of no class.
                let (letter, units) = (&found[0], found[0].encode_utf16().count());
                match &v
                    [(1..4).find(|&class| units == 1 && found.get(class).is_some()).unwrap_or(4)]
                {
                    Value::Null => out.push_str(letter),
                    mark => out.extend(std::iter::repeat_n(mark.str(), units)),
                }
            }
            Ok(())
        },
    )
}
