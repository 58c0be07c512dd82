//! Structs rebuilt with other fields, and columns put in another order by name.

use std::collections::{HashMap, HashSet};

use lakewarden_functions::{self as functions, Type, Typed, fields};

use crate::Result;
use crate::error::reject;
use crate::query::Resolver;

/// What to do where values and the shape that they are to take have different names.
#[derive(Clone, Copy)]
pub(crate) struct Arrangement {
    /// Whether a missing value is null, rather than an error.
    pub fills: bool,
    /// Whether values that the shape lacks follow the others, rather than being left out.
    pub keeps_extra: bool,
}

impl Resolver<'_> {
    /// A struct whose fields are named after the values.
    pub fn struct_of(&self, values: Vec<Typed>) -> Result<Typed> {
        self.named_struct(values.iter().map(|value| value.name.clone()).collect(), values)
    }

    /// A struct that stands for `original`, and is null where that is.
    fn rebuilt(&self, original: &Typed, fields: Vec<Typed>) -> Result<Typed> {
        let mut value = self.struct_of(fields)?;
        if original.nullable {
            let is_present = self.function("isnotnull", vec![original.clone()])?;
            value = self.function("when", vec![is_present, value])?;
        }
        Ok(value.named(&original.name))
    }

    /// Sets the field at a path, or drops it if there is no value.
    #[recursive::recursive]
    pub fn update_field(
        &self,
        base: Typed,
        path: &[String],
        value: Option<Typed>,
    ) -> Result<Typed> {
        let Some((name, deeper)) = path.split_first() else {
            reject!("a field needs a name");
        };
        let mut members = fields(&base)?;
        let is_named = |member: &Typed| (self.same)(&member.name, name);
        let value = match deeper {
            [] => value,
            _ => {
                let inner = self.extract(base.clone(), Typed::string(name))?;
                Some(self.update_field(inner, deeper, value)?)
            }
        };
        let change = match value {
            Some(value) => {
                let change = format!("WithField({})", value.name);
                let value = value.named(name);
                if members.iter().any(is_named) {
                    members.iter_mut().filter(|it| is_named(it)).for_each(|it| *it = value.clone());
                } else {
                    members.push(value);
                }
                change
            }
            None => {
                members.retain(|member| !is_named(member));
                "dropfield()".to_owned()
            }
        };
        if members.is_empty() {
            reject!("[DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS] {} would be empty", base.name);
        }
        Ok(self.rebuilt(&base, members)?.named(format!("update_fields({}, {change})", base.name)))
    }

    /// Gives values the order and names of a shape, within their structs too. Types do not change.
    #[recursive::recursive]
    pub fn arranged(
        &self,
        values: Vec<Typed>,
        shape: &[(String, Type)],
        rule: Arrangement,
    ) -> Result<Vec<Typed>> {
        let known: Vec<String> = values.iter().map(|value| value.name.clone()).collect();
        let mut positions: HashMap<_, Vec<_>> = HashMap::new();
        for (position, name) in known.iter().enumerate() {
            positions.entry(self.settings.name_key(name)).or_default().push(position);
        }
        let (mut arranged, mut values) = (Vec::new(), Vec::from_iter(values.into_iter().map(Some)));
        for (name, ty) in shape {
            let found = positions.get(&self.settings.name_key(name)).into_iter().flatten();
            let mut found = found.filter_map(|position| values[*position].take());
            let value = match (found.next(), found.next()) {
                (Some(value), None) => self.arranged_inside(value, ty, rule)?,
                (Some(_), Some(_)) => reject!("[AMBIGUOUS_COLUMN_OR_FIELD] {name} occurs twice"),
                _ if rule.fills => functions::coerce(Typed::null(), ty, self.settings)?,
                _ => reject!(
                    "[UNRESOLVED_COLUMN_AMONG_FIELD_NAMES] Cannot resolve column name \"{name}\" \
                     among ({})",
                    known.join(", ")
                ),
            };
            arranged.push(value.named(name));
        }
        arranged.extend(values.into_iter().flatten().filter(|_| rule.keeps_extra));
        Ok(arranged)
    }

    fn arranged_inside(&self, value: Typed, like: &Type, rule: Arrangement) -> Result<Typed> {
        match (&value.ty, like) {
            _ if value.ty == *like => Ok(value),
            (Type::Struct(_), Type::Struct(shape)) => {
                self.rebuilt(&value, self.arranged(fields(&value)?, shape, rule)?)
            }
            (Type::Array(own), Type::Array(element)) if own.is_nested() => {
                let (list, name) = (vec![value.clone()], [format!("item of {own}")]);
                let variables = functions::lambda_variables("transform", &list, &name)?;
                let Some(item) = variables.first() else {
                    return Ok(value);
                };
                let body = self.arranged_inside(item.clone(), element, rule)?;
                self.function("transform", vec![value, Typed::lambda(&variables, body)])
            }
            _ => Ok(value),
        }
    }

    pub fn require_distinct<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<()> {
        let mut seen = HashSet::new();
        for name in names {
            if !seen.insert(self.settings.name_key(name)) {
                reject!("[COLUMN_ALREADY_EXISTS] there are two columns called {name}");
            }
        }
        Ok(())
    }
}

pub(crate) fn shape_of(values: &[Typed]) -> Vec<(String, Type)> {
    values.iter().map(|value| (value.name.clone(), value.ty.clone())).collect()
}
