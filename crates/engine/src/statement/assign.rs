//! `SET column = value` and `INSERT (columns) VALUES (…)`, as whole rows.

use lakewarden_functions::{Type, Typed, same_name};
use lakewarden_sql::Assignment;

use super::convert::{Conversion, Matching, member, record};
use super::target::Target;
use crate::{Error, Result};

pub(super) struct Assigning<'a> {
    pub target: &'a Target<'a>,
    /// What the statement calls the table.
    pub qualifier: &'a [String],
    pub matching: Matching,
    /// Whether a struct that is assigned whole leaves alone the fields that it lacks.
    pub keeps_absent_fields: bool,
}

/// The rest of the way from a column or field to what is assigned, and its value.
type Update<'a> = (&'a [String], Typed);

/// A column's path without the table's name before it. As in a query, the longest name wins.
pub(super) fn unqualified<'a>(
    path: &'a [String],
    qualifier: &[String],
    is_column: impl Fn(&str) -> bool,
) -> &'a [String] {
    let names_table = |parts: &usize| {
        let own = &qualifier[qualifier.len() - parts..];
        own.iter().zip(path).all(|(own, part)| same_name(own, part)) && is_column(&path[*parts])
    };
    &path[(1..path.len().min(qualifier.len() + 1)).rev().find(names_table).unwrap_or(0)..]
}

impl Assigning<'_> {
    /// `former` has the columns that the table had before the statement. A generated column that
    /// is not assigned has no value, so that it is computed again.
    pub fn update(
        &self,
        set: &[Assignment],
        values: Vec<Typed>,
        former: Vec<Typed>,
    ) -> Result<Vec<Option<Typed>>> {
        let updates = self.by_column(set, values)?.into_iter().enumerate();
        let value = |(position, updates): (usize, Vec<Update<'_>>)| {
            if updates.is_empty() && self.target.table.is_generated(position) {
                return Ok(None);
            }
            let (column, data_type) = &self.target.columns[position];
            if !updates.is_empty() && self.target.table.is_identity(position) {
                let class = "DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED";
                return Err(Error::Invalid(format!(
                    "[{class}] the identity column {column} cannot be updated"
                )));
            }
            self.value(column, data_type, former.get(position), updates).map(Some)
        };
        updates.map(value).collect()
    }

    pub fn insert(&self, set: &[Assignment], values: Vec<Typed>) -> Result<Vec<Option<Typed>>> {
        let columns = self.by_column(set, values)?.into_iter().zip(&self.target.columns);
        let value = |(updates, (column, data_type)): (Vec<Update<'_>>, &(String, Type))| {
            if updates.iter().any(|(inside, _)| !inside.is_empty()) {
                return Err(self
                    .target
                    .invalid(format!("INSERT must give all of column {column}")));
            }
            (!updates.is_empty()).then(|| self.value(column, data_type, None, updates)).transpose()
        };
        columns.map(value).collect()
    }

    fn by_column<'a>(
        &self,
        set: &'a [Assignment],
        values: Vec<Typed>,
    ) -> Result<Vec<Vec<Update<'a>>>> {
        let mut columns = vec![Vec::new(); self.target.columns.len()];
        for (Assignment { column, .. }, value) in set.iter().zip(values) {
            let path = unqualified(column, self.qualifier, |name| self.target.find(name).is_some());
            let position = path.first().and_then(|name| self.target.find(name));
            let absent =
                || self.target.invalid(format!("it has no column named {}", column.join(".")));
            columns[position.ok_or_else(absent)?].push((&path[1..], value));
        }
        Ok(columns)
    }

    fn value(
        &self,
        column: &str,
        data_type: &Type,
        former: Option<&Typed>,
        updates: Vec<Update<'_>>,
    ) -> Result<Typed> {
        let settings = self.target.settings;
        let conversion = |matching| Conversion { column, matching, settings };
        let fields = match (&updates[..], data_type) {
            ([], _) => {
                let former = former.cloned().unwrap_or_else(Typed::null);
                return conversion(Matching::ByNameOrAbsent).apply(former, data_type, None);
            }
            ([([], value)], _) => {
                let former = former.filter(|_| self.keeps_absent_fields);
                return conversion(self.matching).apply(value.clone(), data_type, former);
            }
            _ if updates.iter().any(|(inside, _)| inside.is_empty()) => {
                return Err(self.target.invalid(format!("{column} is assigned twice")));
            }
            (_, Type::Struct(fields)) => fields,
            _ => return Err(self.target.invalid(format!("{column} is not a struct"))),
        };
        let is_unknown =
            |(inside, _): &&Update<'_>| !fields.iter().any(|it| same_name(&it.0, &inside[0]));
        if let Some((inside, _)) = updates.iter().find(is_unknown) {
            return Err(self.target.invalid(format!("{column} has no field named {}", inside[0])));
        }
        let mut members = Vec::new();
        for (name, data_type) in fields {
            let own = updates.iter().filter(|(inside, _)| same_name(&inside[0], name));
            let own = own.map(|(inside, value)| (&inside[1..], value.clone())).collect();
            let former = former.map(|former| member(former, name)).transpose()?.flatten();
            members.push(self.value(
                &format!("{column}.{name}"),
                data_type,
                former.as_ref(),
                own,
            )?);
        }
        record(fields, members, settings)
    }
}
