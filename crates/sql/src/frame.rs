//! Calls of the DataFrame API, and the sources that only it has.

use crate::{Expr, Field, JoinCriteria, JoinKind, Literal, Plan, SetOperator, SortKey};

/// A source and the calls made on it, in order. The chain is flat, so it may be of any length.
#[derive(Debug, Clone, PartialEq)]
pub struct DataFrame {
    pub source: Plan,
    pub calls: Vec<Transform>,
}

/// One call on a DataFrame.
#[derive(Debug, Clone, PartialEq)]
pub enum Transform {
    /// Marks the rows so far as the DataFrame with this id, which later columns may name.
    Boundary(i64),
    Select(Vec<Expr>),
    /// Aliases, each of which replaces the columns of its name or adds one.
    WithColumns(Vec<Expr>),
    /// Old and new names, applied one after another.
    Rename(Vec<(String, String)>),
    RenameAll(Vec<String>),
    Drop {
        names: Vec<String>,
        columns: Vec<Expr>,
    },
    Alias(Vec<String>),
    /// Names of columns, each with its new metadata as a JSON object.
    Annotate(Vec<(String, String)>),
    /// `DataFrame.to`.
    Conform(Vec<Field>),
    /// These columns, which must be numeric, as doubles.
    Numbers(Vec<Vec<String>>),
    Filter(Expr),
    Sort(Vec<SortKey>),
    Limit(usize),
    Offset(usize),
    Tail(usize),
    /// Changes no row, but its keys must resolve.
    Repartition(Vec<Expr>),
    /// By these columns, or by all if there are none.
    Deduplicate(Vec<String>),
    Sample {
        seed: i64,
        method: Sampling,
        /// Whether the rows are first sorted by every column, as those of a split are.
        sorts: bool,
    },
    Aggregate {
        keys: Vec<Expr>,
        /// Grouping sets, as positions among the keys.
        sets: Option<Vec<Vec<usize>>>,
        aggregates: Vec<Expr>,
    },
    Pivot {
        keys: Vec<Expr>,
        column: Expr,
        values: Vec<Expr>,
        aggregates: Vec<Expr>,
    },
    Unpivot {
        ids: Vec<Expr>,
        /// By default, every column that is not an id.
        values: Option<Vec<Expr>>,
        name_column: String,
        value_column: String,
    },
    /// Statistics such as `mean` and `25%`, a row for each.
    Summary(Vec<String>),
    Join {
        right: Plan,
        kind: JoinKind,
        criteria: JoinCriteria,
        lateral: bool,
    },
    /// Keeps duplicates.
    Union {
        right: Plan,
        matching: ColumnMatch,
    },
    /// `intersect`, `subtract` and their `All` forms.
    Compare {
        right: Plan,
        operator: SetOperator,
        all: bool,
    },
    /// Fills the columns that have the value's kind of type: these, or all if there are none.
    FillNulls {
        columns: Vec<Vec<String>>,
        value: Literal,
    },
    /// Fills each column with its own value, whatever its type.
    FillEach(Vec<(Vec<String>, Literal)>),
    DropNulls {
        columns: Vec<Vec<String>>,
        /// How many of the columns must have a value. By default, all.
        at_least: Option<i32>,
    },
    Replace {
        columns: Vec<Vec<String>>,
        pairs: Vec<(Literal, Literal)>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Sampling {
    /// Keeps the rows whose draw is at least `lower` and under `upper`.
    Between { lower: f64, upper: Expr },
    /// Repeats each row this often on average.
    WithReplacement(f64),
}

/// How a union pairs the columns of its sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnMatch {
    ByPosition,
    ByName,
    /// A column that one side lacks is null there.
    ByNameOrNull,
}

/// Files in any format but Delta.
#[derive(Debug, Clone, PartialEq)]
pub struct Files {
    /// In lower case.
    pub format: String,
    pub paths: Vec<String>,
    /// Sorted, with keys in lower case.
    pub options: Vec<(String, String)>,
    pub schema: Option<Vec<Field>>,
}

/// Rows that a client sent.
#[derive(Clone, PartialEq)]
pub struct LocalRows {
    /// Arrow IPC streams with one schema.
    pub streams: Vec<Vec<u8>>,
    /// The names and types to give the columns, by position.
    pub schema: Option<Vec<Field>>,
}

/// Leaves out the rows, which may be large or private.
impl std::fmt::Debug for LocalRows {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("LocalRows").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl Plan {
    /// The DataFrame that one more call makes.
    pub fn then(self, call: Transform) -> Self {
        let mut frame = match self {
            Self::DataFrame(frame) => frame,
            source => Box::new(DataFrame { source, calls: Vec::new() }),
        };
        frame.calls.push(call);
        Self::DataFrame(frame)
    }

    /// The id of the DataFrame that this whole plan is.
    pub fn frame_id(&self) -> Option<i64> {
        match self {
            Self::DataFrame(frame) => frame.calls.last()?.boundary(),
            _ => None,
        }
    }
}

impl Transform {
    pub fn boundary(&self) -> Option<i64> {
        if let Self::Boundary(id) = self { Some(*id) } else { None }
    }

    /// The call's second input and its expressions.
    pub(crate) fn parts(&self) -> (Option<&Plan>, Vec<&Expr>) {
        let values = match self {
            Self::Join { right, criteria: JoinCriteria::On(condition), .. } => {
                return (Some(right), vec![condition]);
            }
            Self::Join { right, .. } | Self::Union { right, .. } | Self::Compare { right, .. } => {
                return (Some(right), Vec::new());
            }
            Self::Select(values)
            | Self::WithColumns(values)
            | Self::Repartition(values)
            | Self::Drop { columns: values, .. } => values.iter().collect(),
            Self::Filter(value)
            | Self::Sample { method: Sampling::Between { upper: value, .. }, .. } => vec![value],
            Self::Sort(keys) => keys.iter().map(|key| &key.value).collect(),
            Self::Aggregate { keys, aggregates, .. } => keys.iter().chain(aggregates).collect(),
            Self::Pivot { keys, column, aggregates, .. } => {
                keys.iter().chain([column]).chain(aggregates).collect()
            }
            Self::Unpivot { ids, values, .. } => {
                ids.iter().chain(values.iter().flatten()).collect()
            }
            _ => Vec::new(),
        };
        (None, values)
    }
}
