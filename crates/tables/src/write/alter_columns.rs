//! ALTER TABLE's changes to columns.

use lakewarden_delta::ColumnMapping;
use lakewarden_delta::schema::Field;
use lakewarden_functions::{Type, same_name};
use lakewarden_sql::{self as sql, ColumnChange, Expr, NewColumn, Position};
use serde_json::{Value, json};

use super::checks::{Rule, length_limit};
use super::define::MAPPING;
use super::draft::{Draft, is_named};
use super::evolve::is_widening;
use super::spelling::{bounded_type, declared_field};
use crate::columns::{DECLARED_TYPE, arrow_type, padded_width};
use crate::{Error, Result};

impl Draft<'_> {
    pub(super) fn add_column(&mut self, column: &NewColumn) -> Result<()> {
        let name = &column.field.name;
        if !column.field.nullable {
            return Err(Error::invalid(format!("the new column {name} cannot be NOT NULL")));
        }
        let field = self.speller.field(&declared_field(&column.field)?, true)?;
        let fields = self.members(&column.parent)?;
        ensure_free(fields, name)?;
        place(fields, field, column.position.as_ref())
    }

    pub(super) fn rename_column(&mut self, column: &[String], to: &str) -> Result<()> {
        self.ensure_mapped("DELTA_UNSUPPORTED_RENAME_COLUMN", "renamed")?;
        self.ensure_independent(column)?;
        let (fields, position) = self.find(column)?;
        if !is_named(&fields[position], to) {
            ensure_free(fields, to)?;
        }
        fields[position]["name"] = to.into();
        for partition in &mut self.metadata.partition_columns {
            if matches!(column, [name] if same_name(name, partition)) {
                to.clone_into(partition);
            }
        }
        Ok(())
    }

    pub(super) fn drop_column(&mut self, column: &[String], if_exists: bool) -> Result<()> {
        if if_exists && self.find(column).is_err() {
            return Ok(());
        }
        self.ensure_mapped("DELTA_UNSUPPORTED_DROP_COLUMN", "dropped")?;
        self.ensure_independent(column)?;
        let name = column.join(".");
        if self.is_partition(column) {
            return Err(Error::invalid(format!("the partition column {name} cannot be dropped")));
        }
        let (fields, position) = self.find(column)?;
        fields.remove(position);
        if fields.is_empty() {
            return Err(Error::invalid(format!("{name} is the last column there, and must stay")));
        }
        Ok(())
    }

    pub(super) fn change_column(&mut self, column: &[String], change: &ColumnChange) -> Result<()> {
        let (fields, position) = self.find(column)?;
        let field = &mut fields[position];
        match change {
            ColumnChange::Comment(comment) => {
                field["metadata"]["comment"] = comment.as_str().into()
            }
            ColumnChange::Nullable(false) if field["nullable"] == true => {
                let name = column.join(".");
                return Err(Error::invalid(format!(
                    "column {name} cannot become NOT NULL: add a CHECK constraint instead"
                )));
            }
            ColumnChange::Nullable(nullable) => field["nullable"] = (*nullable).into(),
            ColumnChange::Position(to) => {
                let field = fields.remove(position);
                place(fields, field, Some(to))?;
            }
            ColumnChange::Type(to) => self.change_type(column, to)?,
        }
        Ok(())
    }

    fn change_type(&mut self, column: &[String], to: &sql::DataType) -> Result<()> {
        let name = column.join(".");
        let (fields, position) = self.find(column)?;
        let old: Field =
            serde_json::from_value(fields[position].clone()).map_err(Error::invalid)?;
        let (from, wanted) = (Type::from_arrow(&arrow_type(&old.data_type))?, Type::from(to));
        let is_padded = padded_width(&old).is_some();
        let limit = length_limit(&old).unwrap_or(usize::MAX);
        let is_allowed = match to {
            sql::DataType::Char(width) => is_padded && limit == *width as usize,
            sql::DataType::Varchar(width) => limit <= *width as usize,
            _ if from == wanted => true,
            _ => {
                self.old.flag("delta.enableTypeWidening") == Some(true)
                    && is_widening(&from, &wanted)
            }
        };
        if !is_allowed {
            return Err(Error::invalid(format!(
                "[DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP] column {name} cannot become {wanted}: \
                 only a wider type is possible, and a wider number needs delta.enableTypeWidening"
            )));
        }
        let declared = sql::Field { name, data_type: to.clone(), nullable: true, comment: None };
        let declared = declared_field(&declared)?;
        let mut widened = None;
        if from != wanted {
            self.ensure_independent(column)?;
            widened = Some(self.speller.data_type(declared.data_type(), declared.name())?);
        }
        let (fields, position) = self.find(column)?;
        let field = &mut fields[position];
        let mut metadata = old.metadata;
        if from == Type::String {
            metadata.remove(DECLARED_TYPE);
            metadata.extend(bounded_type(to).map(|text| (DECLARED_TYPE.to_owned(), json!(text))));
        }
        if let Some(to) = widened {
            let change = json!({ "fromType": field["type"], "toType": to });
            let changes = metadata.entry("delta.typeChanges").or_insert_with(|| json!([]));
            changes.as_array_mut().into_iter().for_each(|changes| changes.push(change.clone()));
            field["type"] = to;
        }
        field["metadata"] = metadata.into();
        Ok(())
    }

    /// The fields among which a column is, and its position there.
    fn find(&mut self, column: &[String]) -> Result<(&mut Vec<Value>, usize)> {
        let absent = || {
            Error::invalid(format!("[UNRESOLVED_COLUMN] there is no column {}", column.join(".")))
        };
        let (name, parent) = column.split_last().ok_or_else(absent)?;
        let fields = self.members(parent)?;
        let position = fields.iter().position(|field| is_named(field, name)).ok_or_else(absent)?;
        Ok((fields, position))
    }

    fn is_partition(&self, column: &[String]) -> bool {
        let mut partitions = self.metadata.partition_columns.iter();
        partitions.any(|partition| matches!(column, [name] if same_name(name, partition)))
    }

    fn ensure_mapped(&self, class: &str, done: &str) -> Result<()> {
        if self.old.column_mapping != ColumnMapping::None {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "[{class}] a column can be {done} only once the property {MAPPING} is 'name'"
        )))
    }

    /// Fails if the definition mentions the column, or anything in or around it, by name.
    fn ensure_independent(&self, column: &[String]) -> Result<()> {
        let overlaps = |path: &[String]| path.iter().zip(column).all(|(a, b)| same_name(a, b));
        let name = column.join(".");
        for rule in Rule::all(self.old)? {
            let mut parts = rule.stated.descendants();
            if parts.any(|part| matches!(part, Expr::Column(path) if overlaps(path))) {
                return Err(Error::invalid(format!("{} depends on column {name}", rule.title)));
            }
        }
        const LISTED: &str = "delta.dataSkippingStatsColumns";
        let listed = self.old.property(LISTED).unwrap_or_default().replace('`', "");
        let path_of = |text: &str| text.trim().split('.').map(String::from).collect::<Vec<_>>();
        if listed.split(',').any(|text| overlaps(&path_of(text))) {
            return Err(Error::Unsupported(format!(
                "changing column {name}, which is in {LISTED},"
            )));
        }
        Ok(())
    }
}

fn ensure_free(fields: &[Value], name: &str) -> Result<()> {
    match fields.iter().any(|field| is_named(field, name)) {
        true => {
            Err(Error::invalid(format!("[FIELD_ALREADY_EXISTS] there is already a column {name}")))
        }
        false => Ok(()),
    }
}

fn place(fields: &mut Vec<Value>, field: Value, position: Option<&Position>) -> Result<()> {
    let index = match position {
        None => fields.len(),
        Some(Position::First) => 0,
        Some(Position::After(other)) => {
            let before = fields.iter().position(|field| is_named(field, other));
            1 + before
                .ok_or_else(|| Error::invalid(format!("there is no column {other} to follow")))?
        }
    };
    fields.insert(index, field);
    Ok(())
}
