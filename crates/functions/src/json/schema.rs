//! The schema that Spark infers from JSON.

use bigdecimal::BigDecimal;

use super::JsonFormat;
use super::flat::FlatRecords;
use super::lexer::{Lexer, Token};
use super::tree::Json;
use crate::call::Call;
use crate::coercion::{Reach, wider};
use crate::decimal::MAX_PRECISION;
use crate::error::{invalid, unsupported};
use crate::formats::{Columns, Framing, Input, Lines, Malformed, Mode, Options};
use crate::{Result, Settings, Type, Typed};

/// Planning a query recurses through its columns' types.
const DEEPEST_TYPE: usize = 100;

pub(super) struct Guesses {
    only_strings: bool,
    drops_nulls: bool,
    finds_timestamps: bool,
    prefers_decimals: bool,
    case_sensitive: bool,
}

impl Guesses {
    pub fn new(options: &Options, settings: &Settings) -> Result<Self> {
        options.refuse_sampling()?;
        Ok(Self {
            case_sensitive: settings.case_sensitive,
            only_strings: options.flag("primitivesAsString", false)?,
            drops_nulls: options.flag("dropFieldIfAllNull", false)?,
            finds_timestamps: options.flag("inferTimestamp", false)?,
            prefers_decimals: options.flag("prefersDecimal", false)?,
        })
    }
}

pub(super) fn schema_of_json(c: Call) -> Result<Typed> {
    let (c, options) = Options::take(c, 1)?;
    let c = c.only_strings()?;
    let (text, format) = (c.constant(0)?, JsonFormat::new(&options, &c.settings, false)?);
    let json = Json::read(&mut Lexer::new(text.str(), format.dialect));
    let nothing = || Type::Struct(Vec::new());
    let ty = match format.type_of(&json.ok_or_else(|| c.mismatch("a JSON document"))?, 0)? {
        Type::Array(element) if matches!(*element, Type::Struct(_)) => {
            Type::array(format.settled(*element).unwrap_or_else(nothing))
        }
        ty => format.settled(ty).unwrap_or_else(nothing),
    };
    c.means(Typed::string(&ty.sql()))
}

impl JsonFormat {
    pub fn infer(&self, input: &impl Input, framing: &Framing) -> Result<Columns> {
        let runs = input.fold(Type::Null, |so_far, block| {
            let mut flat = FlatRecords::new();
            for line in Lines::new(&block.text, framing) {
                let fields = if let Type::Struct(fields) = &*so_far { &fields[..] } else { &[] };
                let column_of =
                    |name: &str| fields.binary_search_by(|it| it.0.as_str().cmp(name)).ok();
                let fits =
                    |column: Option<usize>, token| self.scalar_fits(&token, &fields[column?].1);
                if !flat.read(line, column_of, fits) && self.observe(line, so_far)? {
                    flat.forget_columns();
                }
            }
            Ok(())
        })?;
        Ok(match self.settled(runs.into_iter().fold(Type::Null, |a, b| self.merge(a, b))) {
            Some(Type::Struct(columns)) => columns,
            _ => Vec::new(),
        })
    }

    /// Widens `so_far`, which is a struct or still unknown, to hold a line's records. Says
    /// whether it may have changed.
    fn observe(&self, line: &str, so_far: &mut Type) -> Result<bool> {
        let mut lexer = Lexer::new(line, self.dialect);
        let Some(first) = lexer.peek() else { return Ok(false) };
        // Most records add nothing, which one pass shows without allocating.
        let (mut news, mut refusal) = (Type::Null, None);
        let mut record = |lexer: &mut Lexer| {
            for known in [&*so_far, &news] {
                let mut trial = *lexer;
                if self.fits(&mut trial, known).is_some() {
                    *lexer = trial;
                    return Some(());
                }
            }
            let found =
                self.type_of(&Json::read(lexer)?, 0).map_err(|it| refusal = Some(it)).ok()?;
            matches!(found, Type::Struct(_) | Type::Null).then_some(())?;
            self.widen(&mut news, found);
            Some(())
        };
        let read = match first {
            b'[' => lexer.token().and_then(|_| lexer.elements(record)),
            _ => record(&mut lexer),
        };
        refusal.map_or(Ok(()), Err)?;
        match (read, self.malformed.mode) {
            (Some(()), _) if news == Type::Null => return Ok(false),
            (Some(()), _) => self.widen(so_far, news),
            (None, Mode::Drop) => return Ok(false),
            (None, Mode::Fail) => return Err(Malformed::failure(line)),
            (None, Mode::Permissive) => {
                let corrupt = Type::Struct(vec![(self.malformed.column.clone(), Type::String)]);
                self.widen(so_far, corrupt);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn scalar_fits(&self, token: &Token, ty: &Type) -> Option<()> {
        match (token, ty) {
            (_, Type::String) | (Token::Null, _) | (Token::Bool(_), Type::Boolean) => Some(()),
            (Token::Number(_), Type::Double) => Some(()),
            (Token::Number(number), Type::Long) => number.parse::<i64>().ok().map(drop),
            (Token::Text(text), _) if text.is_empty() => Some(()),
            (Token::Text(text), Type::Timestamp) => {
                self.times.exact_timestamp(text).ok()?.map(drop)
            }
            _ => None,
        }
    }

    /// Reads a value, unless it would widen the type.
    fn fits(&self, lexer: &mut Lexer, ty: &Type) -> Option<()> {
        match (lexer.token()?, ty) {
            (token, Type::String) => lexer.skip_contents(&token),
            (Token::Array, Type::Array(element)) => lexer.elements(|it| self.fits(it, element)),
            (Token::Object, Type::Struct(fields)) => lexer.members(|lexer, name| {
                // They are in order of name.
                let found = match fields.len() {
                    ..=16 => fields.iter().find(|(known, _)| *known == name)?,
                    _ => &fields[fields.binary_search_by(|it| it.0.as_str().cmp(&name)).ok()?],
                };
                self.fits(lexer, &found.1)
            }),
            (token, _) => self.scalar_fits(&token, ty),
        }
    }

    fn type_of(&self, json: &Json, depth: usize) -> Result<Type> {
        if depth > DEEPEST_TYPE {
            return Err(unsupported!("inferring a type from JSON over {DEEPEST_TYPE} levels deep"));
        }
        Ok(match json {
            Json::Null => Type::Null,
            Json::Text(text) if text.is_empty() => Type::Null,
            Json::Text(text)
                if self.guesses.finds_timestamps && self.times.exact_timestamp(text)?.is_some() =>
            {
                Type::Timestamp
            }
            Json::Text(text) if self.guesses.prefers_decimals && !text.contains(['e', 'E']) => {
                decimal_type(&text.replace(',', ""))?.unwrap_or(Type::String)
            }
            Json::Text(_) => Type::String,
            Json::Bool(_) | Json::Number(_) if self.guesses.only_strings => Type::String,
            Json::Bool(_) => Type::Boolean,
            Json::Number(number) if number.parse::<i64>().is_ok() => Type::Long,
            Json::Number(number) if Json::is_integer(number) || self.guesses.prefers_decimals => {
                decimal_type(number)?.unwrap_or(Type::Double)
            }
            Json::Number(_) => Type::Double,
            Json::Array(items) => {
                let add =
                    |so_far, item| self.type_of(item, depth + 1).map(|ty| self.merge(so_far, ty));
                Type::array(items.iter().try_fold(Type::Null, add)?)
            }
            Json::Object(members) => {
                let fields = members
                    .iter()
                    .map(|(name, it)| Ok((name.to_string(), self.type_of(it, depth + 1)?)));
                let mut fields = fields.collect::<Result<Vec<_>>>()?;
                fields.sort_by(|(a, _), (b, _)| a.cmp(b));
                Type::Struct(fields)
            }
        })
    }

    /// Makes strings of unknown types, and drops empty structs.
    fn settled(&self, ty: Type) -> Option<Type> {
        match ty {
            Type::Null => (!self.guesses.drops_nulls).then_some(Type::String),
            Type::Array(element) => self.settled(*element).map(Type::array),
            Type::Struct(fields) => {
                let named = fields.into_iter().filter(|(name, _)| !name.is_empty());
                let fields: Vec<_> =
                    named.filter_map(|(name, ty)| Some((name, self.settled(ty)?))).collect();
                (!fields.is_empty()).then_some(Type::Struct(fields))
            }
            other => Some(other),
        }
    }
}

/// The decimal type that holds a number just as it is written, if there is one.
fn decimal_type(text: &str) -> Result<Option<Type>> {
    let is_plausible = text.len() < 100 && !text.contains('_');
    let Some(number) = is_plausible.then(|| text.parse::<BigDecimal>().ok()).flatten() else {
        return Ok(None);
    };
    let scale = u64::try_from(number.fractional_digit_count())
        .map_err(|_| invalid!("[NEGATIVE_SCALE_DISALLOWED] {text} cannot be a decimal"))?;
    let precision = number.digits().max(scale);
    Ok((precision <= MAX_PRECISION.into()).then_some(Type::Decimal(precision as u8, scale as u8)))
}

/// Spark then keeps the first spelling, and reads the other as null.
fn differ_only_by_case(a: &Columns, b: &Columns) -> bool {
    let is_alike = |((name, a), (other, b)): (&(String, Type), &(String, Type))| {
        name.eq_ignore_ascii_case(other) && wider(a, b, Reach::Numbers, false).is_some()
    };
    a.len() == b.len() && a.iter().zip(b).all(is_alike)
}

impl JsonFormat {
    fn widen(&self, known: &mut Type, found: Type) {
        *known = self.merge(std::mem::replace(known, Type::Null), found);
    }

    /// A struct's fields stay in order of name.
    fn merge(&self, a: Type, b: Type) -> Type {
        match (a, b) {
            (Type::Array(a), Type::Array(b)) => Type::array(self.merge(*a, *b)),
            (Type::Struct(a), Type::Struct(b))
                if !self.guesses.case_sensitive && differ_only_by_case(&a, &b) =>
            {
                let pairs = a.into_iter().zip(b);
                Type::Struct(pairs.map(|((name, a), (_, b))| (name, self.merge(a, b))).collect())
            }
            (Type::Struct(mut fields), Type::Struct(b)) => {
                for (name, ty) in b {
                    match fields.binary_search_by(|(known, _)| known.cmp(&name)) {
                        Ok(index) => self.widen(&mut fields[index].1, ty),
                        Err(index) => fields.insert(index, (name, ty)),
                    }
                }
                Type::Struct(fields)
            }
            (a, b) => wider(&a, &b, Reach::Numbers, false).unwrap_or(Type::String),
        }
    }
}
