//! JSON records as typed values.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::flat::FlatRecords;
use super::lexer::{Dialect, Lexer, SPECIAL_NUMBERS, Token};
use super::schema::Guesses;
use super::tree::Json;
use crate::call::Call;
use crate::column::Writer;
use crate::error::{invalid, unsupported};
use crate::formats::times::TimeReader;
use crate::formats::{Lines, Malformed, Mode, Options, Sink};
use crate::time::calendar::SECOND;
use crate::value::Value;
use crate::{Error, Result, Settings, Type, Typed, decimal};

/// The first day of the Gregorian calendar.
const FIRST_SHARED_DAY: i32 = -141_427;

pub(crate) struct JsonFormat {
    pub malformed: Malformed,
    pub(super) dialect: Dialect,
    pub(super) times: TimeReader,
    pub(super) guesses: Guesses,
    /// Whether a value that is wanted as a string is given just as it was written.
    quotes_source: bool,
}

pub(super) fn from_json(c: Call) -> Result<Typed> {
    let (c, options) = Options::take(c, 2)?;
    let ty = Type::parse(c.constant(1)?.str())?;
    JsonFormat::check(&ty)?;
    let format = JsonFormat::new(&options, &c.settings, false)?;
    if format.malformed.mode == Mode::Drop {
        return Err(invalid!("[PARSE_MODE_UNSUPPORTED] from_json cannot drop malformed records"));
    }
    let mut c = c.require(ty.is_nested(), "a struct, an array or a map as the schema")?;
    c.args.pop();
    let c = if let Type::Map(..) = ty { c.titled("entries".into()) } else { c };
    c.only_strings()?.rows(ty.clone(), move |v| format.document(v[0].str(), &ty))
}

impl JsonFormat {
    pub fn new(options: &Options, settings: &Settings, quotes_source: bool) -> Result<Self> {
        options.refuse(&[("singleVariantColumn", "")])?;
        let dialect = Dialect {
            single_quotes: options.flag("allowSingleQuotes", true)?,
            control_characters: options.flag("allowUnquotedControlChars", false)?,
            special_numbers: options.flag("allowNonNumericNumbers", true)?,
            any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
            comments: options.flag("allowComments", false)?,
            bare_names: options.flag("allowUnquotedFieldNames", false)?,
            leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
        };
        Ok(Self {
            malformed: Malformed::new(options),
            dialect,
            times: TimeReader::new(options, settings)?,
            guesses: Guesses::new(options, settings)?,
            quotes_source,
        })
    }

    pub fn check(ty: &Type) -> Result<()> {
        let is_odd = |ty: &Type| {
            ty.is_interval() || matches!(ty, Type::Map(key, _) if **key != Type::String)
        };
        if ty.contains(&is_odd) { Err(unsupported!("reading JSON as {ty}")) } else { Ok(()) }
    }

    /// Fills the sink. A line that holds an array gives a row for each element.
    pub fn decode(
        &self,
        lines: &mut Lines,
        wanted: &[(String, Type)],
        sink: &mut Sink,
    ) -> Result<()> {
        let (corrupt, mut values) = (self.malformed.column_in(wanted), Vec::new());
        let (mut flat, mut cells) = (FlatRecords::new(), vec![Cell::Null; wanted.len()]);
        let column_of = |name: &str| {
            wanted.iter().position(|it| it.0 == name).filter(|it| Some(*it) != corrupt)
        };
        while !sink.is_full()
            && let Some(line) = lines.next()
        {
            cells.fill(Cell::Null);
            let take = |column: Option<usize>, token| {
                let Some(column) = column else { return Some(()) };
                self.cell(token, &wanted[column].1).map(|cell| cells[column] = cell)
            };
            if flat.read(line, column_of, take) {
                let mut columns = sink.next_row().iter_mut().zip(&cells);
                columns.try_for_each(|(column, cell)| cell.write(column))?;
                continue;
            }
            let mut lexer = Lexer::new(line, self.dialect);
            if lexer.peek().is_none() {
                continue;
            }
            let (mut reading, mut rows) = (Reading::new(self), 0);
            values.clear();
            let mut record = |lexer: &mut _| {
                let start = values.len();
                values.resize(start + wanted.len(), Value::Null);
                rows += 1;
                reading.record(lexer, wanted, corrupt, &mut values[start..])
            };
            let read = match lexer.peek() {
                Some(b'[') => lexer.token().and_then(|_| lexer.elements(record)),
                _ => record(&mut lexer),
            };
            let is_sound = reading.finish()? && read.is_some();
            if read.is_none() {
                (values, rows) = (vec![Value::Null; wanted.len()], 1);
            }
            for row in 0..rows {
                let row = &mut values[row * wanted.len()..][..wanted.len()];
                if is_sound || self.malformed.settle(row, corrupt, line)? {
                    sink.push(row)?;
                }
            }
        }
        Ok(())
    }

    /// `None` unless the value plainly fits the type.
    #[inline(always)]
    fn cell<'a>(&self, token: Token<'a>, ty: &Type) -> Option<Cell<'a>> {
        Some(match (token, ty) {
            (Token::Null, _) => Cell::Null,
            (Token::Text(Cow::Borrowed(text)), Type::String) => Cell::Text(text),
            (Token::Text(text), Type::Date | Type::Timestamp | Type::TimestampNtz) => {
                Cell::Int(self.times.read(&text, ty).ok()??)
            }
            (Token::Bool(flag), Type::Boolean) => Cell::Int(flag.into()),
            (Token::Number(number), _) => match read_number(number, ty)? {
                Value::Int(number) => Cell::Int(number),
                Value::Float(number) => Cell::Float(number),
                other => Cell::Decimal(other.decimal()),
            },
            _ => return None,
        })
    }

    fn document<'a>(&self, text: &'a str, ty: &Type) -> Result<Value<'a>> {
        let (mut lexer, mut reading) = (Lexer::new(text, self.dialect), Reading::new(self));
        let Some(first) = lexer.peek() else { return Ok(Value::Null) };
        if let Type::Struct(fields) = ty {
            let (corrupt, nulls) =
                (self.malformed.column_in(fields), || vec![Value::Null; fields.len()]);
            let mut row = nulls();
            let read = reading.record(&mut lexer, fields, corrupt, &mut row);
            // A record that cannot be read is still a record, of nulls.
            let mut row = read.map_or_else(nulls, |()| row);
            if !reading.finish()? || read.is_none() {
                self.malformed.settle(&mut row, corrupt, text)?;
            }
            return Ok(Value::List(row));
        }
        let value = match ty {
            Type::Array(element) if first == b'{' && matches!(**element, Type::Struct(_)) => {
                reading.value(&mut lexer, element).flatten().map(|only| Value::List(vec![only]))
            }
            _ => reading.value(&mut lexer, ty).flatten().filter(|value| !value.is_null()),
        };
        if !reading.finish()? || value.is_none() {
            self.malformed.settle(&mut [], None, text)?;
        }
        Ok(value.unwrap_or_default())
    }

    fn read_text(&self, text: &str, ty: &Type) -> Result<Option<Value<'static>>> {
        Ok(match ty {
            Type::Binary => STANDARD.decode(text).ok().map(Value::from),
            Type::Date if self.times.is_lenient_with_dates() => {
                // Early versions of Spark wrote a date as a number of days.
                let days = || text.parse::<i32>().ok().filter(|days| *days >= FIRST_SHARED_DAY);
                self.times.read(text, ty)?.or_else(|| days().map(i64::from)).map(Value::from)
            }
            _ if ty.is_datetime() => self.times.read(text, ty)?.map(Value::from),
            Type::Decimal(..) => read_number(&text.replace(',', ""), ty),
            _ if ty.is_floating()
                && self.dialect.special_numbers
                && SPECIAL_NUMBERS.contains(&text) =>
            {
                read_number(text, ty)
            }
            _ => None,
        })
    }
}

/// A value of a flat record, which is written only once the whole record has been read.
#[derive(Clone, Copy)]
enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Decimal(i128),
    Text(&'a str),
}

impl Cell<'_> {
    #[inline(always)]
    fn write(self, column: &mut Writer) -> Result<()> {
        match self {
            Self::Null => column.push(&Value::Null)?,
            Self::Int(number) => column.push_int(Some(number)),
            Self::Float(number) => column.push_float(Some(number)),
            Self::Decimal(digits) => column.push(&Value::Decimal(digits))?,
            Self::Text(text) => column.push_text(text)?,
        }
        Ok(())
    }
}

/// One record being read. As with the lexer, `None` means that it is not JSON.
struct Reading<'f> {
    format: &'f JsonFormat,
    /// Whether some field did not fit its type.
    is_partial: bool,
    /// Whether the fields before a mistake are kept.
    is_salvaged: bool,
    refusal: Option<Error>,
}

impl<'f> Reading<'f> {
    fn new(format: &'f JsonFormat) -> Self {
        Self { format, is_partial: false, is_salvaged: false, refusal: None }
    }

    /// Says whether everything fitted.
    fn finish(self) -> Result<bool> {
        self.refusal.map_or(Ok(!self.is_partial), Err)
    }

    fn refuse<T>(&mut self, refusal: Error) -> Option<T> {
        self.refusal = Some(refusal);
        None
    }

    /// After a mistake inside a nested value Spark reads on. If a member lacked its value, the
    /// record ends there. Otherwise it keeps whatever it finds, unless no object is ever closed.
    fn salvage<T>(&mut self, lexer: &mut Lexer, is_top: bool) -> Option<T> {
        if lexer.take_missing_value() && is_top && self.refusal.is_none() {
            (self.is_salvaged, self.is_partial) = (true, true);
            return None;
        }
        let may_salvage = self.format.malformed.mode == Mode::Permissive && self.refusal.is_none();
        (may_salvage && lexer.rest().contains('}')).then_some(())?;
        let shown: String = lexer.rest().chars().take(40).collect();
        self.refuse(unsupported!(
            "keeping part of a JSON record that is broken inside a nested value, before `{shown}` \
             (a file's mode DROPMALFORMED leaves it out),"
        ))
    }

    /// Reads an object into `row`, leaving out the field at `skipped`.
    fn record<'a>(
        &mut self,
        lexer: &mut Lexer<'a>,
        fields: &[(String, Type)],
        skipped: Option<usize>,
        row: &mut [Value<'a>],
    ) -> Option<()> {
        let (is_top, mut next) = (lexer.is_at_top(), 0);
        matches!(lexer.token()?, Token::Object).then_some(())?;
        let read = lexer.members(|lexer, name| {
            let mut places = (next..fields.len()).chain(0..next);
            let found = places.find(|index| fields[*index].0 == name);
            let Some(index) = found.filter(|_| found != skipped) else { return lexer.skip() };
            next = index + 1;
            let is_nested = matches!(
                (lexer.peek()?, &fields[index].1),
                (b'{', Type::Struct(_) | Type::Map(..) | Type::String)
                    | (b'[', Type::Array(_) | Type::String)
            );
            match self.value(lexer, &fields[index].1) {
                Some(Some(value)) => row[index] = value,
                Some(None) => self.is_partial = true,
                None if is_nested => return self.salvage(lexer, is_top),
                None => return None,
            }
            Some(())
        });
        read.or(self.is_salvaged.then_some(()))
    }

    /// The inner `None` is for a value of another type.
    fn value<'a>(&mut self, lexer: &mut Lexer<'a>, ty: &Type) -> Option<Option<Value<'a>>> {
        match (lexer.peek()?, ty) {
            (b'"' | b'\'' | b'n', _) => {}
            (_, Type::String) if self.format.quotes_source => {
                return Some(Some(lexer.source()?.into()));
            }
            (_, Type::String) => return Some(Some(Json::read(lexer)?.unquoted().into())),
            (b'{', Type::Struct(fields)) => {
                let mut row = vec![Value::Null; fields.len()];
                self.record(lexer, fields, None, &mut row)?;
                return Some(Some(Value::List(row)));
            }
            _ => {}
        }
        Some(match (lexer.token()?, ty) {
            (Token::Null, _) => Some(Value::Null),
            (Token::Text(text), Type::String) => Some(Value::Str(text)),
            (Token::Text(text), _) => match self.format.read_text(&text, ty) {
                Ok(value) => value,
                Err(refusal) => return self.refuse(refusal),
            },
            (Token::Bool(flag), Type::Boolean) => Some(flag.into()),
            (Token::Number(number), _) => read_number(number, ty),
            (Token::Array, Type::Array(element)) => {
                let (mut items, mut all_fit) = (Vec::new(), true);
                lexer.elements(|lexer| {
                    let item = self.value(lexer, element)?;
                    all_fit &= item.is_some();
                    items.extend(item);
                    Some(())
                })?;
                all_fit.then_some(Value::List(items))
            }
            (Token::Object, Type::Map(_, ty)) => {
                let (mut entries, mut all_fit) = (Vec::new(), true);
                lexer.members(|lexer, name| {
                    let value = self.value(lexer, ty)?;
                    all_fit &= value.is_some();
                    entries.extend(value.map(|value| Value::pair(Value::Str(name), value)));
                    Some(())
                })?;
                all_fit.then_some(Value::List(entries))
            }
            (other, _) => lexer.skip_contents(&other).map(|()| None)?,
        })
    }
}

#[inline(always)]
fn read_number(number: &str, ty: &Type) -> Option<Value<'static>> {
    let number = if number == "-0" { "0" } else { number };
    Some(match ty {
        Type::Float => f64::from(number.parse::<f32>().ok()?).into(),
        Type::Double => number.parse::<f64>().ok()?.into(),
        Type::Decimal(precision, scale) => decimal::parse(number, *precision, *scale)?.into(),
        Type::Timestamp => number.parse::<i64>().ok()?.wrapping_mul(SECOND).into(),
        // Spark's parser takes a byte to be signed or unsigned.
        Type::Byte => {
            number.parse::<i64>().ok().filter(|number| (-128..256).contains(number))?.into()
        }
        _ if ty.is_integral() => ty.fit(number.parse().ok()?)?.into(),
        _ => return None,
    })
}
