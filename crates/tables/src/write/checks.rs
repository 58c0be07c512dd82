//! What a table demands of a write, and of each row.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Schema, SchemaRef};
use lakewarden_delta::Definition;
use lakewarden_delta::schema::{DataType, Field};
use lakewarden_functions::{Settings, Type};
use lakewarden_sql::{Expr, parse_expr};
use serde_json::Value;

use crate::columns::{
    Column, DECLARED_TYPE, GENERATION, VOID, find_in_type, find_nested, padded_width,
};
use crate::formula::Formula;
use crate::padding::pad;
use crate::partitions::strict_cast;
use crate::{Error, Result};

pub const CONSTRAINT_PREFIX: &str = "delta.constraints.";
const INVARIANT: &str = "delta.invariants";

/// Refuses a table whose protocol is unknown, or that keeps another format in step.
pub fn ensure_changeable(definition: &Definition) -> Result<()> {
    definition.ensure_supported()?;
    match definition.property("delta.universalFormat.enabledFormats") {
        None | Some("") => Ok(()),
        Some(_) => Err(Error::Unsupported("writing to a UniForm table".into())),
    }
}

/// Refuses a table with a column whose values cannot be written or checked here.
fn ensure_insertable(definition: &Definition) -> Result<()> {
    ensure_changeable(definition)?;
    for column in Column::all(definition) {
        column.ensure_usable()?;
        let Field { name, data_type, .. } = &column.field;
        if *data_type != VOID
            && find_in_type(data_type, &|it| (*it == VOID).then_some(())).is_some()
        {
            return Err(Error::Unsupported(format!(
                "storing an untyped NULL inside column {name}"
            )));
        }
        let obstacle_of = |field: &Field| {
            let is_nested = !std::ptr::eq(field, &column.field);
            field.metadata.keys().find_map(|key| match key.as_str() {
                INVARIANT | GENERATION if is_nested => Some("an expression on a field inside it"),
                key if is_nested && key.starts_with("delta.identity.") => {
                    Some("an identity inside it")
                }
                DECLARED_TYPE if is_nested || length_limit(field).is_none() => {
                    Some("a VARCHAR inside it")
                }
                _ => None,
            })
        };
        if let Some(what) = find_nested(&column.field, &obstacle_of) {
            return Err(Error::Unsupported(format!("writing to column {name}, which has {what},")));
        }
    }
    Ok(())
}

pub fn ensure_removable(definition: &Definition) -> Result<()> {
    match definition.flag("delta.appendOnly") {
        Some(true) => Err(Error::invalid(
            "[DELTA_CANNOT_MODIFY_APPEND_ONLY] it is append-only (delta.appendOnly), so its rows \
             cannot be replaced",
        )),
        _ => Ok(()),
    }
}

/// An expression that a table's definition holds.
pub struct Rule {
    pub title: String,
    pub stated: Expr,
    /// The column that must equal it, if it is not a condition.
    generates: Option<String>,
}

impl Rule {
    pub fn all(definition: &Definition) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        let mut add = |title: String, text: &str, generates: Option<&String>| {
            let stated = parse_expr(text).map_err(|error| Error::invalid(error).about(&title))?;
            let title = format!("{title} ({text})");
            rules.push(Self { title, stated, generates: generates.cloned() });
            Ok::<_, Error>(())
        };
        for (key, text) in definition.metadata.configuration.iter() {
            if let Some(name) = key.to_ascii_lowercase().strip_prefix(CONSTRAINT_PREFIX) {
                add(format!("the CHECK constraint {name}"), text.unwrap_or_default(), None)?;
            }
        }
        for Field { name, metadata, .. } in &definition.schema.fields {
            if let Some(text) = metadata.get(GENERATION).and_then(Value::as_str) {
                add(format!("the generated column {name}"), text, Some(name))?;
            }
            if let Some(json) = metadata.get(INVARIANT).and_then(Value::as_str) {
                let invariant: Value = serde_json::from_str(json).unwrap_or_default();
                let text = invariant["expression"]["expression"].as_str().unwrap_or_default();
                add(format!("the invariant of column {name}"), text, None)?;
            }
        }
        Ok(rules)
    }
}

/// Checks rows, and copies their strings so that a batch keeps no larger buffer alive.
pub struct RowChecks {
    columns: Vec<Column>,
    schema: SchemaRef,
    /// Each with what to say of a row that fails it.
    conditions: Vec<(Formula, String)>,
}

impl RowChecks {
    /// Everything that the table demands of a new row.
    pub fn new(definition: &Definition, settings: &Settings) -> Result<Self> {
        ensure_insertable(definition)?;
        let mut checks = Self::of_types(definition);
        checks.require_constraints(definition, settings)?;
        Ok(checks)
    }

    /// Only what the columns' types demand.
    pub fn of_types(definition: &Definition) -> Self {
        let columns = Column::all(definition);
        let stored = |column: &Column| with_plain_text(&column.to_arrow()).with_nullable(true);
        let schema = Schema::new(columns.iter().map(stored).collect::<Vec<_>>()).into();
        Self { columns, schema, conditions: Vec::new() }
    }

    pub fn require_constraints(
        &mut self,
        definition: &Definition,
        settings: &Settings,
    ) -> Result<()> {
        for Rule { title, stated, generates } in Rule::all(definition)? {
            let condition = match generates {
                Some(name) => Expr::call("<=>", vec![Expr::Column(vec![name]), stated]),
                None => stated,
            };
            let breach = format!("[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] a row breaks {title}");
            self.require(&condition, breach, settings).map_err(|error| error.about(title))?;
        }
        Ok(())
    }

    /// Fails unless each generated column has its expression's type, and follows from the rest.
    pub fn ensure_generable(&self, definition: &Definition, settings: &Settings) -> Result<()> {
        let given = || self.columns.iter().filter(|it| !it.field.metadata.contains_key(GENERATION));
        for Rule { title, stated, generates } in Rule::all(definition)? {
            let is_it = |column: &&Column| Some(&column.field.name) == generates.as_ref();
            let Some(column) = self.columns.iter().find(is_it) else { continue };
            let formula = Formula::new(given(), &[String::new()], &stated, settings);
            let formula = formula.map_err(|error| error.about(&title))?;
            let wanted = Type::from_arrow(column.to_arrow().data_type())?;
            if formula.data_type != wanted || !formula.is_deterministic {
                return Err(Error::invalid(format!("{title} must give a repeatable {wanted}")));
            }
        }
        Ok(())
    }

    pub fn require(&mut self, condition: &Expr, breach: String, settings: &Settings) -> Result<()> {
        let formula = Formula::new(&self.columns, &[String::new()], condition, settings)?;
        if !formula.is_condition() || !formula.is_deterministic {
            return Err(Error::invalid("it is not a condition that a row either meets or not"));
        }
        self.conditions.push((formula, breach));
        Ok(())
    }

    /// For rows that the table already holds.
    pub fn conform(&self, columns: &[ArrayRef]) -> Result<RecordBatch> {
        let (given, wanted) = (columns.len(), self.columns.len());
        if given != wanted {
            return Err(Error::invalid(format!(
                "it has {wanted} columns, but the rows have {given}"
            )));
        }
        let columns = columns.iter().zip(self.schema.fields());
        let columns = columns.map(|(values, field)| strict_cast(values, field.data_type()));
        Ok(RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?)
    }

    pub fn apply(&self, columns: &[ArrayRef]) -> Result<RecordBatch> {
        let (schema, columns, rows) = self.conform(columns)?.into_parts();
        let check = |(values, Column { field, .. }): (ArrayRef, &Column)| {
            ensure_present(&values, &field.data_type, field.nullable, &field.name)?;
            within_length(values, field)
        };
        let columns =
            columns.into_iter().zip(&self.columns).map(check).collect::<Result<Vec<_>>>()?;
        for (condition, breach) in self.conditions.iter().filter(|_| rows > 0) {
            if condition.test(&columns, rows)?.false_count() > 0 {
                return Err(Error::invalid(breach));
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}

/// A view's text would also be left out of a batch's size.
fn with_plain_text(field: &ArrowField) -> ArrowField {
    field.clone().with_data_type(match field.data_type() {
        ArrowType::Utf8View => ArrowType::Utf8,
        ArrowType::Struct(members) => {
            ArrowType::Struct(members.iter().map(|it| with_plain_text(it)).collect())
        }
        ArrowType::List(item) => ArrowType::List(with_plain_text(item).into()),
        ArrowType::Map(entry, sorted) => ArrowType::Map(with_plain_text(entry).into(), *sorted),
        other => other.clone(),
    })
}

/// Of a CHAR or VARCHAR column.
pub fn length_limit(field: &Field) -> Option<usize> {
    let declared = field.metadata.get(DECLARED_TYPE)?.as_str()?.to_ascii_lowercase();
    let limit = declared.trim_start_matches("var").strip_prefix("char(")?.strip_suffix(')')?;
    limit.trim().parse().ok()
}

/// Unlike Spark's own tables, Delta counts spaces at the end too.
fn within_length(values: ArrayRef, field: &Field) -> Result<ArrayRef> {
    let Some((texts, limit)) = values.as_string_opt::<i32>().zip(length_limit(field)) else {
        return Ok(values);
    };
    let width = padded_width(field);
    if texts.iter().flatten().any(|text| text.len() > limit && text.chars().count() > limit) {
        let (name, kind) = (&field.name, if width.is_some() { "CHAR" } else { "VARCHAR" });
        return Err(Error::invalid(format!(
            "[DELTA_EXCEED_CHAR_VARCHAR_LIMIT] a value is too long for column {name}, a {kind}({limit})"
        )));
    }
    let Some(width) = width else { return Ok(values) };
    Ok(Arc::new(texts.iter().map(|text| Some(pad(text?, width))).collect::<StringArray>()))
}

fn ensure_present(
    values: &ArrayRef,
    data_type: &DataType,
    nullable: bool,
    name: &str,
) -> Result<()> {
    if !nullable && values.logical_null_count() > 0 {
        return Err(Error::invalid(format!(
            "[DELTA_NOT_NULL_CONSTRAINT_VIOLATED] column {name} is NOT NULL, but a row has no value for it"
        )));
    }
    let forbids_nulls = |data_type: &DataType| match data_type {
        DataType::Struct(members) => members.fields.iter().any(|it| !it.nullable).then_some(()),
        DataType::Array { contains_null: false, .. }
        | DataType::Map { value_contains_null: false, .. } => Some(()),
        _ => None,
    };
    if find_in_type(data_type, &forbids_nulls).is_none() {
        return Ok(());
    }
    // What lies under a null does not count.
    let values = filter(values, &is_not_null(values)?)?;
    let used = |all: &ArrayRef, offsets: &[i32]| {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        all.slice(first, last - first)
    };
    let inner = |part: &str| format!("{name}.{part}");
    match data_type {
        DataType::Struct(members) => {
            let mut members = members.fields.iter().zip(values.as_struct().columns());
            members.try_for_each(|(it, values)| {
                ensure_present(values, &it.data_type, it.nullable, &inner(&it.name))
            })
        }
        DataType::Array { element, contains_null } => {
            let list = values.as_list::<i32>();
            ensure_present(
                &used(list.values(), list.offsets()),
                element,
                *contains_null,
                &inner("element"),
            )
        }
        DataType::Map { key, value, value_contains_null } => {
            let map = values.as_map();
            ensure_present(&used(map.keys(), map.offsets()), key, false, &inner("key"))?;
            ensure_present(
                &used(map.values(), map.offsets()),
                value,
                *value_contains_null,
                &inner("value"),
            )
        }
        _ => Ok(()),
    }
}
