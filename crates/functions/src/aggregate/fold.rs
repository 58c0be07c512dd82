//! An aggregate as a fold over rows.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

use super::Modifiers;
use super::accumulators::{Groups, Single, Sliding};
use crate::call::Call;
use crate::column::scalar_of;
use crate::kernel::Code;
use crate::value::Value;
use crate::{Result, Type, Typed};

pub(super) type State = Value<'static>;
type Step = Box<dyn Fn(&mut State, &[Value]) + Send + Sync>;
type ArrayStep = Box<dyn Fn(&mut State, &dyn Array) + Send + Sync>;
type Finish = Box<dyn Fn(&State) -> Result<State> + Send + Sync>;

/// The state is null until a row has counted.
pub(super) struct Fold {
    pub state: Type,
    pub result: Type,
    pub step: Step,
    /// Takes in another state, which is not null, as the only value of a row.
    pub merge: Step,
    pub finish: Finish,
    pub growth: Growth,
    /// Does the work of `step` a whole array at a time.
    pub array_step: Option<ArrayStep>,
    /// Makes a faster accumulator for many groups, with the same state and result.
    pub groups: Option<Box<dyn Fn() -> Box<dyn GroupsAccumulator> + Send + Sync>>,
    /// A fold whose result serves as well, for when this one's state does not fit in memory.
    pub bounded: Option<Arc<Self>>,
}

/// How the size of a state changes as it is given rows.
#[derive(Clone, Copy)]
pub(super) enum Growth {
    Fixed,
    KeepsRows,
    /// With a quick way to tell the size.
    Varies(fn(&State) -> usize),
}

impl Fold {
    pub fn new(
        state: Type,
        step: impl Fn(&mut State, &[Value]) + Send + Sync + 'static,
        merge: impl Fn(&mut State, &[Value]) + Send + Sync + 'static,
    ) -> Self {
        let (step, merge, finish) =
            (Box::new(step), Box::new(merge), Box::new(|state: &State| Ok(state.clone())));
        Self {
            result: state.clone(),
            state,
            step,
            merge,
            finish,
            growth: Growth::Fixed,
            bounded: None,
            array_step: None,
            groups: None,
        }
    }

    /// Combines the values that are not null, two at a time.
    pub fn reducing(
        ty: Type,
        combine: impl Fn(&mut State, &Value) + Copy + Send + Sync + 'static,
    ) -> Self {
        let step = move |state: &mut State, v: &[Value]| match (state.is_null(), v[0].is_null()) {
            (_, true) => {}
            (true, _) => *state = v[0].owned(),
            _ => combine(state, &v[0]),
        };
        Self::new(ty, step, step)
    }

    /// Like [`Self::reducing`] for a primitive type, a whole array at a time.
    pub fn primitive<T: ArrowPrimitiveType<Native: Into<State>> + Send>(
        ty: Type,
        neutral: T::Native,
        native: fn(&Value) -> T::Native,
        combine: impl Fn(T::Native, T::Native) -> T::Native + Copy + Send + Sync + 'static,
    ) -> Self {
        let arrow = ty.to_arrow();
        let groups = Box::new(move || -> Box<dyn GroupsAccumulator> {
            let update = move |total: &mut T::Native, value| *total = combine(*total, value);
            Box::new(
                PrimitiveGroupsAccumulator::<T, _>::new(&arrow, update)
                    .with_starting_value(neutral),
            )
        });
        let step = Box::new(move |state: &mut State, array: &dyn Array| {
            let (array, start) =
                (array.as_primitive::<T>(), if state.is_null() { neutral } else { native(state) });
            match array.null_count() {
                nulls if nulls == array.len() => {}
                0 => *state = array.values().iter().copied().fold(start, combine).into(),
                _ => *state = array.iter().flatten().fold(start, combine).into(),
            }
        });
        let fold = Self::reducing(ty, move |state, value| {
            *state = combine(native(state), native(value)).into()
        });
        Self { array_step: Some(step), groups: Some(groups), ..fold }
    }

    /// Keeps, as a list, whatever `keep` makes of each row.
    pub fn collecting(element: Type, keep: fn(&[Value]) -> Option<State>) -> Self {
        let step = move |state: &mut State, v: &[Value]| extend(state, keep(v));
        let merge =
            |state: &mut State, v: &[Value]| extend(state, v[0].list().iter().map(Value::owned));
        Self { growth: Growth::KeepsRows, ..Self::new(Type::array(element), step, merge) }
    }

    /// Keeps the distinct rows, in no order and with some repeats, which [`distinct`] removes.
    pub fn collecting_distinct(types: Vec<Type>) -> Self {
        fn add(state: &mut State, row: State) {
            if let Value::List(rows) = state
                && rows.len() == rows.capacity()
            {
                *rows = distinct(rows);
                rows.reserve(rows.len());
            }
            extend(state, [row]);
        }
        let step = |state: &mut State, v: &[Value]| {
            add(state, v.iter().map(|value| value.normalized().owned()).collect())
        };
        let merge = |state: &mut State, v: &[Value]| {
            v[0].list().iter().for_each(|row| add(state, row.owned()))
        };
        Self {
            growth: Growth::KeepsRows,
            ..Self::new(Type::array(Type::tuple(types)), step, merge)
        }
    }

    pub fn then(
        self,
        result: Type,
        finish: impl Fn(&State) -> Result<State> + Send + Sync + 'static,
    ) -> Self {
        Self { result, finish: Box::new(finish), array_step: None, groups: None, ..self }
    }

    /// Finishes a call with this fold.
    pub fn plan(self, c: Call, modifiers: &Modifiers) -> Result<Typed> {
        let ty = self.result.clone();
        let fold = if modifiers.distinct {
            let rows = Self::collecting_distinct(c.types());
            rows.then(ty.clone(), move |rows| self.run(distinct(rows.list()).iter()))
        } else {
            self
        };
        let function = Function {
            name: c.name.clone(),
            key: format!("{} {}", c.identity(&ty), modifiers.distinct),
            signature: Signature::user_defined(Volatility::Immutable),
            fold: Code(Arc::new(fold)),
        };
        Ok(modifiers.node(c, Arc::new(AggregateUDF::new_from_impl(function)), ty, false))
    }

    pub fn run<'a>(&self, rows: impl Iterator<Item = &'a State>) -> Result<State> {
        let mut state = Value::Null;
        rows.for_each(|row| (self.step)(&mut state, row.list()));
        (self.finish)(&state)
    }
}

pub(super) fn distinct<'a>(rows: &[Value<'a>]) -> Vec<Value<'a>> {
    let mut rows = rows.to_vec();
    rows.sort();
    rows.dedup();
    rows
}

fn extend(state: &mut State, items: impl IntoIterator<Item = State>) {
    match state {
        Value::List(list) => list.extend(items),
        _ => *state = items.into_iter().collect(),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    name: String,
    key: String,
    signature: Signature,
    fold: Code<Arc<Fold>>,
}

/// Another form of the function, whose memory hardly grows with its rows, if it has one.
pub fn in_bounded_memory(function: &AggregateUDF) -> Option<AggregateUDF> {
    let Function { name, key, signature, fold } =
        (function.inner().as_ref() as &dyn Any).downcast_ref()?;
    Some(AggregateUDF::new_from_impl(Function {
        fold: Code(fold.0.bounded.clone()?),
        name: name.clone(),
        key: format!("{key} bounded"),
        signature: signature.clone(),
    }))
}

impl fmt::Debug for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fold to {}", self.result)
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> DataFusionResult<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.fold.0.result.to_arrow())
    }

    fn default_value(&self, _: &DataType) -> DataFusionResult<ScalarValue> {
        Ok(scalar_of(&(self.fold.0.finish)(&Value::Null)?, &self.fold.0.result)?)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(
            format!("{}[state]", args.name),
            self.fold.0.state.to_arrow(),
            true,
        ))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Single(Groups::new(&self.fold.0, 1))))
    }

    fn create_sliding_accumulator(
        &self,
        _: AccumulatorArgs,
    ) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Sliding { fold: Arc::clone(&self.fold.0), rows: VecDeque::new() }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        _: AccumulatorArgs,
    ) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(match &self.fold.0.groups {
            Some(groups) => groups(),
            None => Box::new(Groups::new(&self.fold.0, 0)),
        })
    }
}
