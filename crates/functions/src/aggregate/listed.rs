//! Runs a fold that needs all of a group's values, which it gathers as arrays until the end.

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use super::fold::{Fold, State};
use super::gather::Gathered;
use crate::column::{Reader, Writer};
use crate::types::element_field;
use crate::value::Value;
use crate::{Result, Type, stopping};

/// A function of the list of a group's values that are not null.
pub(super) fn of_values(
    element: &Type,
    result: Type,
    finish: impl Fn(&Value) -> Result<State> + Clone + Send + Sync + 'static,
) -> Fold {
    let values = Fold::collecting(element.clone(), |v| (!v[0].is_null()).then(|| v[0].owned()));
    let whole = finish.clone();
    let (mut fold, element) =
        (values.then(result.clone(), move |values| whole(values)), element_field(element));
    fold.groups = Some(Box::new(move || {
        let values = Gathered::new(std::slice::from_ref(&element), 0);
        Box::new(Listed { values, result: result.clone(), finish: finish.clone() })
    }));
    fold
}

struct Listed<Finish> {
    values: Gathered,
    result: Type,
    finish: Finish,
}

impl<Finish: Fn(&Value) -> Result<State> + Send + 'static> GroupsAccumulator for Listed<Finish> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> DataFusionResult<()> {
        self.values.update_batch(values, groups, filter, count)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        count: usize,
    ) -> DataFusionResult<()> {
        self.values.merge_batch(states, groups, count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        self.values.convert_to_state(values, filter)
    }

    fn state(&mut self, emit_to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        self.values.state(emit_to)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> DataFusionResult<ArrayRef> {
        let lists = self.values.evaluate(emit_to)?;
        let (reader, mut results) = (Reader::new(&lists)?, Writer::new(&self.result, lists.len()));
        for group in 0..lists.len() {
            stopping::check()?;
            results.push(&(self.finish)(&reader.get(group))?)?;
        }
        Ok(results.finish()?)
    }

    fn size(&self) -> usize {
        self.values.size()
    }
}
