//! JSON functions, and JSON records in files.

mod flat;
mod lexer;
mod path;
mod read;
mod schema;
mod tree;
mod write;

pub(crate) use self::read::JsonFormat;
use self::tree::Json;
pub(crate) use self::write::JsonWriter;
use crate::call::Call;
use crate::registry::Function as F;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("get_json_object", 2..=2, |c| {
        let c = c.only_strings()?;
        let path = c.pattern(1, path::parse)?;
        c.rows(Type::String, move |v| {
            let found = |steps: &Vec<_>| path::find(v[0].str(), steps);
            path.with(&v[1], |steps| Ok(steps.as_ref().and_then(found).into()))
        })
    }),
    F::scalar("json_array_length", 1..=1, |c| {
        c.only_strings()?.rows(Type::Int, |v| match Json::parse(v[0].str()) {
            Some(Json::Array(items)) => Ok(items.len().into()),
            _ => Ok(Value::Null),
        })
    }),
    F::scalar("json_object_keys", 1..=1, |c| {
        c.only_strings()?.rows(Type::array(Type::String), |v| match Json::parse(v[0].str()) {
            Some(Json::Object(members)) => {
                Ok(members.into_iter().map(|(name, _)| Value::Str(name)).collect())
            }
            _ => Ok(Value::Null),
        })
    }),
    F::scalar("from_json", 2..=3, read::from_json),
    F::scalar("schema_of_json", 1..=2, schema::schema_of_json),
    F::scalar("to_json", 1..=2, write::to_json),
];

/// One row, with the members that the further arguments name.
pub(crate) fn json_tuple(c: Call) -> Result<Typed> {
    let columns =
        (1..c.args.len()).map(|index| (format!("c{}", index - 1), Type::String)).collect();
    c.only_strings()?.rows_with_nulls(Type::array(Type::Struct(columns)), |v| {
        let members = match Json::parse(v[0].str()) {
            Some(Json::Object(members)) => members,
            _ => Vec::new(),
        };
        let member = |wanted: &Value| {
            let is_wanted = |name: &str| !wanted.is_null() && name == wanted.str();
            let found = members
                .iter()
                .rfind(|(name, value)| is_wanted(name) && !matches!(value, Json::Null));
            found.map(|(_, value)| value.unquoted())
        };
        Ok(Value::List(vec![v[1..].iter().map(member).collect()]))
    })
}
