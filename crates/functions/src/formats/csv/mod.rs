//! CSV records as typed rows.

mod dialect;
mod functions;
mod infer;
mod split;
mod write;

use std::borrow::Cow;

pub(crate) use functions::FUNCTIONS;
pub(crate) use write::CsvWriter;

use self::split::{Records, Splitter};
use super::times::TimeReader;
use super::{Columns, Framing, Malformed, Mode, Options, Sink};
use crate::cast::{java_float, with_ascii_digits};
use crate::column::Writer;
use crate::error::{invalid, unsupported};
use crate::value::Value;
use crate::{Result, Settings, Type, decimal};

pub(crate) struct Csv {
    pub malformed: Malformed,
    splitter: Splitter,
    times: TimeReader,
    settings: Settings,
    has_header: bool,
    /// Whether a header must name the schema's columns.
    checks_header: bool,
    /// Whether a record's width goes unchecked when only some columns are read.
    prunes: bool,
    guesses: infer::Guesses,
    special_floats: [(String, f64); 3],
}

/// For each column to read, its place in a record. The column for corrupt records has none.
struct Layout<'t> {
    sources: Vec<(Option<usize>, &'t Type)>,
    width: Option<usize>,
    corrupt: Option<usize>,
}

pub(super) fn check_column((name, ty): &(String, Type)) -> Result<()> {
    match ty {
        _ if ty.is_nested() => Err(invalid!(
            "[UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE] CSV cannot hold the column {name}, of type {ty}"
        )),
        Type::Null | Type::Binary | Type::Calendar | Type::YearMonth(..) | Type::DayTime(..) => {
            Err(unsupported!("the column {name}, of type {ty}, in CSV"))
        }
        _ => Ok(()),
    }
}

impl Csv {
    pub fn new(options: &Options, settings: &Settings) -> Result<Self> {
        options.refuse(&[("singleVariantColumn", "")])?;
        let special = |name, default, value| (options.get(name).unwrap_or(default).into(), value);
        Ok(Self {
            malformed: Malformed::new(options),
            splitter: Splitter::new(options)?,
            times: TimeReader::new(options, settings)?,
            settings: *settings,
            has_header: options.flag("header", false)?,
            checks_header: !options.flag("enforceSchema", true)?,
            prunes: options.flag("columnPruning", !options.flag("multiLine", false)?)?,
            guesses: infer::Guesses::new(options, settings)?,
            special_floats: [
                special("nanValue", "NaN", f64::NAN),
                special("positiveInf", "Inf", f64::INFINITY),
                special("negativeInf", "-Inf", f64::NEG_INFINITY),
            ],
        })
    }

    /// Fills the sink, and returns how much of the text is left.
    pub(super) fn decode(
        &self,
        text: &str,
        framing: &Framing,
        starts_file: bool,
        (all, wanted): (&Columns, &Columns),
        sink: &mut Sink,
    ) -> Result<usize> {
        let layout = self.layout(all, wanted);
        let mut records = Records::new(&self.splitter, text, framing);
        let (mut fields, mut row) = (Vec::new(), vec![Value::Null; wanted.len()]);
        if starts_file && self.has_header && records.next(&mut fields, usize::MAX)?.is_some() {
            self.check_header(&fields, &layout, wanted)?;
        }
        let last = layout.sources.iter().filter_map(|(source, _)| *source).max();
        let needed = if layout.width.is_some() { usize::MAX } else { last.map_or(0, |it| it + 1) };
        let keeps_all = self.malformed.mode == Mode::Permissive && layout.corrupt.is_none();
        while !sink.is_full()
            && let Some(record) = records.next(&mut fields, needed)?
        {
            if keeps_all {
                self.write_record(&fields, &layout, sink.next_row())?;
            } else if self.convert_record(&mut fields, &layout, &mut row)?
                || self.malformed.settle(&mut row, layout.corrupt, record)?
            {
                sink.push(&row)?;
            }
        }
        Ok(records.left())
    }

    fn layout<'t>(&self, all: &[(String, Type)], wanted: &'t [(String, Type)]) -> Layout<'t> {
        let stored = all.iter().map(|(name, _)| name).filter(|it| **it != self.malformed.column);
        let source =
            |(name, ty): &'t (String, Type)| (stored.clone().position(|it| it == name), ty);
        let sources: Vec<_> = wanted.iter().map(source).collect();
        let (read, width) = (sources.iter().filter(|it| it.0.is_some()).count(), stored.count());
        let width = (read == width || !self.prunes).then_some(width);
        Layout { sources, width, corrupt: self.malformed.column_in(wanted) }
    }

    fn check_header(
        &self,
        header: &[Cow<str>],
        layout: &Layout,
        wanted: &[(String, Type)],
    ) -> Result<()> {
        let is_named = |((source, _), (name, _)): (&(Option<usize>, _), &(String, _))| {
            let found = source.map(|index| header.get(index).map(|it| self.settings.name_key(it)));
            found.is_none_or(|found| found == Some(self.settings.name_key(name)))
        };
        let fits = layout.width.is_none_or(|width| width == header.len())
            && layout.sources.iter().zip(wanted).all(is_named);
        match self.checks_header && !fits {
            true => Err(invalid!("the header {} does not match the schema", header.join(", "))),
            false => Ok(()),
        }
    }

    /// Where a malformed record is kept like any other, values go straight to their columns.
    #[inline]
    fn write_record(
        &self,
        fields: &[Cow<str>],
        layout: &Layout,
        columns: &mut [Writer],
    ) -> Result<()> {
        for (column, (source, ty)) in columns.iter_mut().zip(&layout.sources) {
            let field = source.and_then(|index| fields.get(index));
            match (field.filter(|field| !self.splitter.is_null(field)), ty) {
                (None, _) => column.push(&Value::Null)?,
                (Some(text), Type::String) => column.push_text(text)?,
                (Some(text), Type::Int | Type::Long) => column.push_int(integer_of(text, ty)),
                (Some(text), Type::Double) => column.push_float(self.float(text, false)?),
                (Some(text), Type::Date | Type::Timestamp) => {
                    column.push_int(self.times.read(text, ty)?);
                }
                (Some(text), _) => column.push(&self.convert(text, ty)?.unwrap_or_default())?,
            }
        }
        Ok(())
    }

    /// Says whether the record is well formed. What cannot be read is null.
    #[inline]
    fn convert_record<'a>(
        &self,
        fields: &mut [Cow<'a, str>],
        layout: &Layout,
        row: &mut [Value<'a>],
    ) -> Result<bool> {
        let mut is_sound = layout.width.is_none_or(|width| width == fields.len());
        for (slot, (source, ty)) in row.iter_mut().zip(&layout.sources) {
            *slot = match source.and_then(|index| fields.get_mut(index)) {
                None => Value::Null,
                Some(field) if self.splitter.is_null(field) => Value::Null,
                Some(field) if matches!(ty, Type::String) => Value::Str(std::mem::take(field)),
                Some(field) => self.convert(field, ty)?.unwrap_or_else(|| {
                    is_sound = false;
                    Value::Null
                }),
            };
        }
        Ok(is_sound)
    }

    #[inline]
    fn convert(&self, text: &str, ty: &Type) -> Result<Option<Value<'static>>> {
        Ok(match ty {
            Type::Byte | Type::Short | Type::Int | Type::Long => {
                integer_of(text, ty).map(Value::Int)
            }
            Type::Float | Type::Double => self.float(text, *ty == Type::Float)?.map(Value::Float),
            Type::Decimal(precision, scale) => {
                let parse = |text: &str| decimal::parse(text, *precision, *scale);
                parse(text)
                    .or_else(|| parse(&with_ascii_digits(text).replace(',', "")))
                    .map(Value::Decimal)
            }
            Type::Boolean => boolean(text).map(Value::Bool),
            _ => self.times.read(text, ty)?.map(Value::Int),
        })
    }

    #[inline]
    fn float(&self, text: &str, is_single: bool) -> Result<Option<f64>> {
        match self.special_floats.iter().find(|(spelling, _)| spelling == text) {
            Some((_, value)) => Ok(Some(*value)),
            None => java_float(text, is_single),
        }
    }
}

#[inline]
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| (!text.is_ascii()).then(|| with_ascii_digits(text))?.parse().ok())
}

#[inline]
fn integer_of(text: &str, ty: &Type) -> Option<i64> {
    integer(text).filter(|number| ty.wrap(*number) == *number)
}

fn boolean(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}
