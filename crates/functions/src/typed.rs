//! An expression with what Spark knows about it, and literals.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, cast, lit};

use crate::call::Call;
use crate::cast::{Mode, converter, text};
use crate::column::{Reader, conform, scalar_of};
use crate::error::{invalid, unsupported};
use crate::kernel::{any_node, compile, is_larger_than, is_operation};
use crate::time::interval;
use crate::value::Value;
use crate::{Result, Settings, Type, Unit, Zone, decimal};

#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
    /// False only where the value is known never to be null.
    pub nullable: bool,
    /// The name that Spark gives a column of this expression.
    pub name: String,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type, nullable: bool, name: impl Into<String>) -> Self {
        Self { expr, ty, nullable, name: name.into() }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// A column of a source, converted if it has another Arrow flavour of its type.
    pub fn column(
        expr: Expr,
        arrow: &DataType,
        nullable: bool,
        name: impl Into<String>,
    ) -> Result<Self> {
        let column = Self::new(expr, Type::from_arrow(arrow)?, nullable, name);
        let wanted = column.ty.to_arrow();
        if wanted == *arrow {
            return Ok(column);
        }
        if !column.ty.is_nested() {
            return Ok(Self { expr: cast(column.expr, wanted), ..column });
        }
        // A kernel's arguments are converted on the way in.
        let (ty, name) = (column.ty.clone(), column.name.clone());
        let converted = Call::plain("conform", vec![column]).arrays(ty, |batch| batch.full(0))?;
        Ok(converted.named(name).with_nullable(nullable))
    }

    pub fn null() -> Self {
        Self::new(lit(ScalarValue::Null), Type::Null, true, "NULL")
    }

    pub fn boolean(value: bool) -> Self {
        Self::new(lit(value), Type::Boolean, false, value.to_string())
    }

    pub fn int(value: i32) -> Self {
        Self::new(lit(value), Type::Int, false, value.to_string())
    }

    pub fn long(value: i64) -> Self {
        Self::new(lit(value), Type::Long, false, value.to_string())
    }

    pub fn string(value: &str) -> Self {
        Self::new(lit(ScalarValue::Utf8View(Some(value.to_owned()))), Type::String, false, value)
    }

    pub fn binary(value: &[u8]) -> Self {
        Self::new(lit(value), Type::Binary, false, format!("X'{}'", hex::encode_upper(value)))
    }

    /// A literal such as `DATE '2024-02-29'`.
    pub fn literal(ty: &Type, text: &str, settings: &Settings) -> Result<Self> {
        if let Some(special) = crate::cast::special_time(text, ty, settings)? {
            let value = special.value()?.unwrap_or_default();
            return Ok(special.named(literal_name(&value, ty, settings.zone)));
        }
        let convert = converter(&Type::String, ty, Mode::Ansi, settings);
        let text = Value::from(text);
        let value = convert(&text).map_err(|_| {
            invalid!("[INVALID_TYPED_LITERAL] '{}' is not a valid {}", text.str(), ty.sql())
        })?;
        Ok(Self::of(&value, ty.clone())?.named(literal_name(&value, ty, settings.zone)))
    }

    /// A literal such as `INTERVAL 1 DAY 2 HOURS`, from the text after `INTERVAL`.
    pub fn interval(text: &str) -> Result<Self> {
        let (amount, ty) = interval::parse_literal(text)?;
        Self::of(&amount.into(), ty)
    }

    /// A literal such as `INTERVAL '1 02:03' DAY TO MINUTE`.
    pub fn interval_between(text: &str, first: Unit, last: Unit) -> Result<Self> {
        let wrong =
            || invalid!("'{text}' is not an interval of {} to {}", first.name(), last.name());
        let ty = Type::interval(first, last).ok_or_else(wrong)?;
        Self::of(&interval::parse_fields(text, first, last).ok_or_else(wrong)?.into(), ty)
    }

    /// A literal from a value in the type's Arrow form.
    pub fn scalar(value: &ScalarValue, ty: Type) -> Result<Self> {
        Self::of(&Reader::new(&conform(value.to_array()?)?)?.get(0), ty)
    }

    pub(crate) fn of(value: &Value, ty: Type) -> Result<Self> {
        let name = literal_name(value, &ty, Zone::UTC);
        Ok(Self::new(lit(scalar_of(value, &ty)?), ty, value.is_null(), name))
    }

    /// The value, if the expression is the same for every row.
    pub fn constant(&self) -> Result<Option<ScalarValue>> {
        if let Expr::Literal(value, _) = &self.expr {
            return Ok(Some(value.clone()));
        }
        if any_node(&self.expr, |node| !is_operation(node) || node.is_volatile_node()) {
            return Ok(None);
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row)?;
        let result = compile(&self.expr, &DFSchema::empty())?.evaluate(&batch)?;
        Ok(Some(ScalarValue::try_from_array(&result.into_array(1)?, 0)?))
    }

    pub(crate) fn value(&self) -> Result<Option<Value<'static>>> {
        let Some(constant) = self.constant()? else { return Ok(None) };
        Ok(Some(Reader::new(&constant.to_array()?)?.get(0).owned()))
    }

    /// A call that repeats its argument, as `BETWEEN` does, doubles in size each time that it nests.
    pub fn ensure_copyable(&self) -> Result<()> {
        const MOST_NODES: usize = 100_000;
        match is_larger_than(&self.expr, MOST_NODES) {
            true => Err(unsupported!("repeating an expression of over {MOST_NODES} parts")),
            false => Ok(()),
        }
    }

    /// Whether this is a number written as such, which Spark treats apart from a cast of one.
    pub(crate) fn is_written_number(&self) -> bool {
        matches!(&self.expr, Expr::Literal(value, _) if !value.is_null()) && self.ty.is_numeric()
    }

    /// Keeps the result of a call from passing for a written number.
    pub(crate) fn computed(self) -> Self {
        if self.is_written_number() {
            Self { expr: cast(self.expr, self.ty.to_arrow()), ..self }
        } else {
            self
        }
    }

    pub(crate) fn written_number(&self) -> Option<Value<'static>> {
        self.is_written_number().then(|| self.value().ok().flatten()).flatten()
    }
}

fn literal_name(value: &Value, ty: &Type, zone: Zone) -> String {
    let mut name = String::new();
    match ty {
        _ if value.is_null() => name.push_str("NULL"),
        Type::Decimal(_, scale) => decimal::write_scientific(value.decimal(), *scale, &mut name),
        _ => text::write(value, ty, text::Style::cast(zone), &mut name),
    }
    if ty.is_datetime() && !value.is_null() { format!("{} '{name}'", ty.sql()) } else { name }
}
