//! One value of any type, as row-at-a-time functions see it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// A value without its type, which the function knows from planning.
///
/// Equality and order are Spark's: null comes first, NaN is last and equals itself, and the two
/// zeros are equal. An accessor gives zero or nothing for a null.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// An integer, a date in days, a timestamp in microseconds or an ANSI interval.
    Int(i64),
    Float(f64),
    /// The digits of a decimal, without its point.
    Decimal(i128),
    Str(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Months, days and microseconds.
    Calendar(i32, i32, i64),
    /// An array's elements, a struct's fields, or a map's entries as lists of key and value.
    List(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    pub fn pair(first: Self, second: Self) -> Self {
        Self::List(vec![first, second])
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn bool(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn int(&self) -> i64 {
        if let Self::Int(number) = self { *number } else { 0 }
    }

    pub fn float(&self) -> f64 {
        if let Self::Float(number) = self { *number } else { 0.0 }
    }

    /// The digits of a decimal or an integer.
    pub fn decimal(&self) -> i128 {
        if let Self::Decimal(digits) = self { *digits } else { self.int().into() }
    }

    pub fn str(&self) -> &str {
        if let Self::Str(text) = self { text } else { "" }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.str().as_bytes() }
    }

    pub fn list(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// An element or field, or null if there is none.
    pub fn at(&self, index: usize) -> &Self {
        const NULL: &Value<'static> = &Value::Null;
        self.list().get(index).unwrap_or(NULL)
    }

    pub fn owned(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Decimal(digits) => Value::Decimal(*digits),
            Self::Str(text) => text.to_string().into(),
            Self::Bytes(bytes) => bytes.to_vec().into(),
            Self::Calendar(months, days, micros) => Value::Calendar(*months, *days, *micros),
            Self::List(items) => items.iter().map(Value::owned).collect(),
        }
    }

    /// Becomes a copy of the other. Numbers, which are the most common, are changed in place.
    #[inline]
    pub fn assign(&mut self, other: &Value) {
        match (self, other) {
            (Self::Int(own), Value::Int(number)) => *own = *number,
            (Self::Float(own), Value::Float(number)) => *own = *number,
            (own, other) => *own = other.owned(),
        }
    }

    /// The same value with one NaN and one zero throughout.
    pub fn normalized(&self) -> Self {
        match self {
            Self::Float(number) => Self::Float(normalize(*number)),
            Self::List(items) => items.iter().map(Self::normalized).collect(),
            other => other.clone(),
        }
    }

    /// Roughly the memory that an owned copy takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes().len() + self.list().iter().map(Self::size).sum::<usize>()
    }
}

pub(crate) fn normalize(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => normalize(*a).total_cmp(&normalize(*b)),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Str(a), Self::Str(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Calendar(a, b, c), Self::Calendar(x, y, z)) => (a, b, c).cmp(&(x, y, z)),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Float(number) => normalize(*number).to_bits().hash(state),
            Self::List(items) => items.hash(state),
            Self::Str(_) | Self::Bytes(_) => self.bytes().hash(state),
            other => (other.decimal(), other.bool()).hash(state),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(
    bool => Bool, i32 => Int, i64 => Int, f64 => Float, i128 => Decimal,
    &'a str => Str, String => Str, &'a [u8] => Bytes, Vec<u8> => Bytes
);

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Self>> FromIterator<T> for Value<'_> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
