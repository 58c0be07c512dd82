//! Identity columns. A query draws their values, and its commit records the last one drawn.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lakewarden_delta::Definition;
use lakewarden_delta::schema::Field;
use lakewarden_functions::{Type, Typed};

use super::draft::Draft;
use crate::snapshot::Snapshot;
use crate::{DeltaTable, Error, Result};

const START: &str = "delta.identity.start";
const STEP: &str = "delta.identity.step";
const HIGH_WATER_MARK: &str = "delta.identity.highWaterMark";
const ALLOWS_EXPLICIT: &str = "delta.identity.allowExplicitInsert";

/// The values that a column has yet to be given.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Sequence {
    column: String,
    next: i128,
    step: i128,
}

impl Sequence {
    fn of(field: &Field) -> Result<Self> {
        let number = |key: &str| field.metadata.get(key).map(|it| it.as_i64().map(i128::from));
        let (Some(Some(start)), Some(Some(step @ (..=-1 | 1..))), mark @ (None | Some(Some(_)))) =
            (number(START), number(STEP), number(HIGH_WATER_MARK))
        else {
            return Err(Error::invalid(format!(
                "the identity of column {} is invalid",
                field.name
            )));
        };
        // The mark need not be a value of the sequence.
        let passed =
            mark.flatten().map(|mark| ((mark - start) * step.signum()).div_euclid(step.abs()));
        let next = start + step * passed.map_or(0, |passed| (passed + 1).max(0));
        Ok(Self { column: field.name.clone(), next, step })
    }

    fn value(&self, position: u64) -> Option<i64> {
        self.step.checked_mul(position.into())?.checked_add(self.next)?.try_into().ok()
    }

    fn exhausted(&self) -> Error {
        Error::invalid(format!("[ARITHMETIC_OVERFLOW] column {} has no identity left", self.column))
    }
}

impl DeltaTable {
    pub fn is_identity(&self, column: usize) -> bool {
        self.snapshot.columns[column].field.metadata.contains_key(START)
    }

    /// Fails if a new row may not bring its own value for the column.
    pub fn ensure_givable(&self, column: usize) -> Result<()> {
        let Field { name, metadata, .. } = &self.snapshot.columns[column].field;
        if !self.is_identity(column) || metadata.get(ALLOWS_EXPLICIT) == Some(&true.into()) {
            return Ok(());
        }
        let class = "DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED";
        let why = format!("[{class}] column {name} is GENERATED ALWAYS AS IDENTITY: leave it out");
        Err(Error::invalid(why).about(self.name()))
    }

    /// A new value for each row, which only a write to this same table may store.
    pub fn next_identity(&self, column: usize) -> Result<Typed> {
        let column = &self.snapshot.columns[column];
        let sequence = Sequence::of(&column.field).map_err(|error| error.about(self.name()))?;
        let signature = Signature::nullary(Volatility::Volatile);
        let draw = ScalarUDF::from(Draw { sequence, drawn: column.drawn.clone(), signature });
        Ok(Typed::new(draw.call(Vec::new()), Type::Long, false, &column.field.name))
    }
}

/// The definition with new high-water marks, if any value has been drawn.
pub fn advanced(snapshot: &Snapshot) -> Result<Option<Definition>> {
    let counts = snapshot.columns.iter().map(|column| column.drawn.load(Relaxed)).enumerate();
    let counts: Vec<_> = counts.filter(|(_, drawn)| *drawn > 0).collect();
    if counts.is_empty() {
        return Ok(None);
    }
    let mut draft = Draft::of(&snapshot.definition)?;
    for (column, drawn) in counts {
        let sequence = Sequence::of(&snapshot.columns[column].field)?;
        let last = sequence.value(drawn - 1).ok_or_else(|| sequence.exhausted())?;
        draft.members(&[])?[column]["metadata"][HIGH_WATER_MARK] = last.into();
    }
    draft.finish().map(Some)
}

#[derive(Debug)]
struct Draw {
    sequence: Sequence,
    drawn: Arc<AtomicU64>,
    signature: Signature,
}

impl PartialEq for Draw {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.drawn, &other.drawn)
    }
}

impl Eq for Draw {}

impl Hash for Draw {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sequence.hash(state);
    }
}

impl ScalarUDFImpl for Draw {
    fn name(&self) -> &str {
        "next_identity"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let rows = call.number_rows as u64;
        // A draw that fails takes nothing, so that later writes can still record their mark.
        let take = |first: u64| {
            (rows == 0 || self.sequence.value(first + rows - 1).is_some()).then_some(first + rows)
        };
        let first = self.drawn.fetch_update(Relaxed, Relaxed, take);
        let first = first.map_err(|_| self.sequence.exhausted())?;
        let values: Int64Array = (first..first + rows).map(|it| self.sequence.value(it)).collect();
        Ok(ColumnarValue::Array(Arc::new(values)))
    }
}
