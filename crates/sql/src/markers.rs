//! Parameters written into a statement's text, for a Spark that binds them only in some statements.

use crate::lexer::tokenize;
use crate::script::value_of;
use crate::{Error, ErrorKind, Literal, Parameters, Result};

/// Replaces each `:name` that has a value with a literal of it.
pub fn inline_parameters(text: &str, parameters: &Parameters) -> Result<String> {
    let tokens = tokenize(text)?;
    let (mut inlined, mut copied) = (String::new(), 0);
    for window in tokens.windows(3) {
        let [before, colon, name] = window else { continue };
        // Neither `struct<day: date>` nor `document:day` has a marker.
        let is_attached = before.is_name() && before.end() == colon.offset;
        if !colon.is(":") || !name.is_name() || colon.end() != name.offset || is_attached {
            continue;
        }
        let wanted = name.text.trim_matches('`');
        let Some(value) = value_of(parameters, wanted) else { continue };
        let refusal = || ErrorKind::Unsupported(format!("the type of the parameter {wanted}"));
        let literal = spelling(value).ok_or_else(|| Error::at(text, colon.offset, refusal()))?;
        // The spaces keep a minus sign from starting a comment.
        inlined.extend([&text[copied..colon.offset], " ", &literal, " "]);
        copied = name.end();
    }
    Ok(inlined + &text[copied..])
}

fn spelling(value: &Literal) -> Option<String> {
    Some(match value {
        Literal::Null => "NULL".into(),
        Literal::Boolean(flag) => flag.to_string(),
        Literal::Int(number) => number.to_string(),
        Literal::Long(number) => format!("{number}L"),
        Literal::Double(number) if number.is_finite() => format!("{number:e}D"),
        // Spark would substitute a `${name}` even inside a string.
        Literal::String(text) => {
            format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('$', r"\u0024"))
        }
        _ => return None,
    })
}
