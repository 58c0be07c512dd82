//! Converts a value for a table's column as Delta does: by a cast that fails rather than lose it.

use lakewarden_functions::{self as functions, Settings, Type, Typed, call, same_name};

use crate::{Error, Result};

/// How the fields of a value's structs find those of the column's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Matching {
    Positional,
    ByName,
    /// A field that the value lacks is null, or keeps what it had.
    ByNameOrAbsent,
}

#[derive(Clone, Copy)]
pub(super) struct Conversion<'a> {
    pub column: &'a str,
    pub matching: Matching,
    pub settings: &'a Settings,
}

impl Conversion<'_> {
    /// `former` supplies the fields that `value` lacks.
    pub fn apply(self, value: Typed, to: &Type, former: Option<&Typed>) -> Result<Typed> {
        match (&value.ty, to) {
            (from, _) if from == to => Ok(value),
            _ if self.matching == Matching::Positional => self.cast(value, to),
            (Type::Struct(_), Type::Struct(fields)) => self.by_name(value, fields, former),
            (Type::Array(_), Type::Array(element)) if element.is_nested() => {
                self.each("transform", value, 1, element)
            }
            (Type::Map(..), Type::Map(key, item)) if key.is_nested() || item.is_nested() => {
                let with_keys = self.each("transform_keys", value, 2, key)?;
                self.each("transform_values", with_keys, 2, item)
            }
            _ => self.cast(value, to),
        }
    }

    fn cast(self, value: Typed, to: &Type) -> Result<Typed> {
        let strict = Settings { ansi: true, ..*self.settings };
        // The first names the column when a value does not fit, but allows fewer conversions.
        functions::assign(value.clone(), to, self.column, self.settings)
            .or_else(|refusal| functions::cast(value, to, &strict).map_err(|_| refusal.into()))
    }

    /// Converts the parts of a collection with a function whose lambda has `variables`.
    fn each(self, function: &str, value: Typed, variables: usize, to: &Type) -> Result<Typed> {
        // The type's name is longer for each level further out, so no variable hides another.
        let level = to.to_string().len();
        let names: Vec<_> = (0..variables).map(|at| format!("part_{level}_{at}")).collect();
        let variables =
            functions::lambda_variables(function, std::slice::from_ref(&value), &names)?;
        let part = variables[usize::from(function == "transform_values")].clone();
        let lambda = Typed::lambda(&variables, self.apply(part, to, None)?);
        Ok(call(function, vec![value, lambda], self.settings)?)
    }

    fn by_name(self, value: Typed, to: &[(String, Type)], former: Option<&Typed>) -> Result<Typed> {
        let Type::Struct(offered) = &value.ty else { return Ok(value) };
        let is_wanted = |(name, _): &(String, Type)| to.iter().any(|it| same_name(&it.0, name));
        let lacks_some = offered.len() < to.len();
        if !offered.iter().all(is_wanted) || lacks_some && self.matching == Matching::ByName {
            let (column, from, to) = (self.column, &value.ty, Type::Struct(to.to_vec()));
            return Err(Error::Invalid(format!(
                "[DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION] {from} does not have the fields of {to}, \
                 in column {column}"
            )));
        }
        let mut members = Vec::new();
        for (name, data_type) in to {
            let former = former.map(|former| member(former, name)).transpose()?.flatten();
            members.push(match member(&value, name)? {
                Some(given) => self.apply(given, data_type, former.as_ref())?,
                None => self.apply(former.unwrap_or_else(Typed::null), data_type, None)?,
            });
        }
        let is_null = |value: &Typed| call("isnull", vec![value.clone()], self.settings);
        let mut absent = is_null(&value)?;
        if let Some(former) = former.filter(|_| lacks_some) {
            absent = call("and", vec![absent, is_null(former)?], self.settings)?;
        }
        Ok(call(
            "if",
            vec![absent, Typed::null(), record(to, members, self.settings)?],
            self.settings,
        )?)
    }
}

/// A struct's field of that name, if it has one.
pub(super) fn member(value: &Typed, name: &str) -> Result<Option<Typed>> {
    let Type::Struct(fields) = &value.ty else { return Ok(None) };
    let position = fields.iter().position(|(own, _)| same_name(own, name));
    Ok(position.map(|position| functions::field(value.clone(), position)).transpose()?)
}

pub(super) fn record(
    fields: &[(String, Type)],
    values: Vec<Typed>,
    settings: &Settings,
) -> Result<Typed> {
    let pairs =
        fields.iter().zip(values).flat_map(|((name, _), value)| [Typed::string(name), value]);
    Ok(call("named_struct", pairs.collect(), settings)?)
}
