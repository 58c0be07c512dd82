//! Expressions whose names and types are not resolved yet.

use crate::{DataType, Plan};

/// An unresolved expression. Operators are calls, under the names that Spark gives them.
#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Literal(Literal),
    /// A column, perhaps qualified and perhaps followed by struct fields.
    Column(Vec<String>),
    Star(Star),
    /// `df.name`: a column of the DataFrame with this id.
    FrameColumn {
        frame: i64,
        parts: Vec<String>,
    },
    /// `df["*"]`.
    FrameStar(i64),
    /// The columns whose whole name matches a regular expression.
    ColumnsLike(String),
    /// `withField`, or `dropFields` if there is no value.
    UpdateField {
        base: Box<Expr>,
        path: Vec<String>,
        value: Option<Box<Expr>>,
    },
    /// One name, or one for each column of a generator.
    Alias {
        value: Box<Expr>,
        names: Vec<String>,
    },
    /// A value whose column is to have this metadata, a JSON object.
    Annotated {
        value: Box<Expr>,
        metadata: String,
    },
    Call(Call),
    /// `(a, b)`, a struct.
    Row(Vec<Expr>),
    Cast {
        value: Box<Expr>,
        to: DataType,
        /// `TRY_CAST`.
        lenient: bool,
    },
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// `base[key]` and `base.key`: an array element, a map value or a struct field.
    Extract {
        base: Box<Expr>,
        key: Box<Expr>,
    },
    Window {
        function: Call,
        over: Box<Window>,
    },
    Lambda {
        parameters: Vec<String>,
        body: Box<Expr>,
    },
    ScalarSubquery(Box<Plan>),
    Exists(Box<Plan>),
    InSubquery {
        values: Vec<Expr>,
        query: Box<Plan>,
    },
}

/// A constant.
#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        precision: u8,
        scale: u8,
    },
    String(String),
    Binary(Vec<u8>),
    /// `DATE '2024-01-31'` and its kin, whose value depends on the session's time zone.
    Typed {
        data_type: DataType,
        text: String,
    },
    /// Text such as `1 day 2 hours`, or such as `1 02:03` with its first and last unit.
    Interval {
        text: String,
        units: Option<(IntervalUnit, IntervalUnit)>,
    },
    /// A constant that takes an expression to make, such as an array bound to a parameter.
    Computed(Box<Expr>),
}

/// A field of an interval type, largest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// `*`, `t.*` or `* EXCEPT (a, b)`.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Star {
    pub target: Vec<String>,
    pub except: Vec<Vec<String>>,
}

/// A call of a function or operator.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Call {
    /// In lower case.
    pub name: String,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Box<Expr>>,
    /// `IGNORE NULLS` or `RESPECT NULLS`, when one is written.
    pub ignore_nulls: Option<bool>,
    pub within_group: Vec<SortKey>,
}

/// What follows `OVER`.
#[derive(Debug, Clone, PartialEq)]
pub enum Window {
    Named(String),
    Spec(WindowSpec),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct WindowSpec {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Box<Frame>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameUnit {
    Rows,
    Range,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

/// One key of an ordering, with Spark's default place for nulls filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    pub value: Expr,
    pub ascending: bool,
    pub nulls_first: bool,
}

impl Expr {
    /// A plain call of a function or operator.
    pub fn call(name: &str, args: Vec<Expr>) -> Self {
        Self::Call(Call { name: name.to_owned(), args, ..Call::default() })
    }

    /// Joins operands with `and` or `or` in a shallow tree, the same one that Spark builds.
    pub fn balanced(operator: &str, mut operands: Vec<Expr>) -> Self {
        if operands.len() < 2 {
            let identity = Self::Literal(Literal::Boolean(operator == "and"));
            return operands.pop().unwrap_or(identity);
        }
        let right = operands.split_off(operands.len().div_ceil(2));
        let halves = [operands, right].map(|half| Self::balanced(operator, half));
        Self::call(operator, halves.into())
    }

    pub fn alias(self, name: impl Into<String>) -> Self {
        Self::Alias { value: Box::new(self), names: vec![name.into()] }
    }

    /// Whether this stands for any number of columns.
    pub fn is_star(&self) -> bool {
        matches!(self, Self::Star(_) | Self::FrameStar(_) | Self::ColumnsLike(_))
    }

    /// The parts of a column's name, and the DataFrame that it was taken from.
    pub fn as_column(&self) -> Option<(&[String], Option<i64>)> {
        match self {
            Self::Column(parts) => Some((parts, None)),
            Self::FrameColumn { frame, parts } => Some((parts, Some(*frame))),
            _ => None,
        }
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::Literal(Literal::String(text.into()))
    }
}

impl Call {
    /// Whether this draws random values, and leaves out its last argument, the seed.
    pub fn lacks_seed(&self) -> bool {
        matches!(
            (self.name.as_str(), self.args.len()),
            ("rand" | "random" | "randn" | "uuid", 0) | ("randstr" | "shuffle", 1) | ("uniform", 2)
        )
    }
}

impl SortKey {
    pub fn ascending(value: Expr) -> Self {
        Self { value, ascending: true, nulls_first: true }
    }
}
