//! Chains of DataFrame calls.
//!
//! A chain is resolved in a loop, and shares one set of steps. A call that only adds, renames or
//! drops columns changes the names and adds no node: its values are computed when a later call
//! needs them, so hundreds of such calls make one projection. Until then the plan keeps every
//! column, which is how a filter or a sort reaches one that was dropped.

mod boundary;
mod columns;
mod groups;
mod local;
mod nulls;
mod rows;
mod sample;
mod summary;
mod union;

use lakewarden_sql::{self as sql, Transform};

pub(crate) use self::boundary::Frames;
use crate::Result;
use crate::build;
use crate::join::JoinWith;
use crate::names::{Attribute, Relation};
use crate::query::Resolver;
use crate::select::has_aggregate;
use crate::steps::Steps;

/// The calls of a chain that are still to be made. A call may take some that follow it.
type Later<'a, 'c> = &'a mut &'c [Transform];

impl Resolver<'_> {
    #[recursive::recursive]
    pub fn data_frame(&mut self, source: &sql::Plan, calls: &[Transform]) -> Result<Relation> {
        let held = calls.iter().enumerate().rev().find_map(|(position, call)| {
            call.boundary().filter(|id| self.holds(*id)).map(|id| (position, id))
        });
        let next_frame = |calls: &[Transform]| calls.iter().find_map(Transform::boundary);
        // What follows the last boundary belongs to the DataFrame around this chain.
        let around = self.draws;
        self.draw_for(next_frame(calls));
        let (mut relation, mut later) = match held {
            Some((at, id)) => (self.held_frame(id, source, &calls[..at])?, &calls[at..]),
            None => (self.frame_source(source)?, calls),
        };
        let mut frame = None;
        while let Some(call) = later.split_off_first() {
            relation = self.transform(relation, frame, call, &mut later)?;
            if call.boundary().is_some() {
                self.draws = around;
                self.draw_for(next_frame(later));
            }
            frame = call.boundary();
            self.steps.stop_sharing();
        }
        self.settled(relation)
    }

    /// `frame` is the DataFrame that the input is.
    fn transform<'c>(
        &mut self,
        mut input: Relation,
        frame: Option<i64>,
        call: &'c Transform,
        later: Later<'_, 'c>,
    ) -> Result<Relation> {
        match call {
            Transform::Boundary(id) => {
                self.frames.mark(*id, &mut input.names.visible);
                Ok(input)
            }
            Transform::Select(items) if items.iter().any(has_aggregate) => {
                self.grouped(input, items.clone(), None, later)
            }
            Transform::Select(items) => self.projection(input, items),
            Transform::WithColumns(items) => self.with_columns(input, items),
            Transform::Rename(pairs) => Ok(self.renamed(input, pairs)),
            Transform::RenameAll(names) => columns::all_renamed(input, names),
            Transform::Drop { names, columns } => self.dropping(input, names, columns),
            Transform::Alias(qualifier) => Ok(columns::qualified(input, qualifier)),
            Transform::Annotate(columns) => Ok(self.annotating(input, columns)),
            Transform::Conform(fields) => self.conformed(input, fields),
            Transform::Numbers(columns) => self.numbers(input, columns),
            Transform::Filter(condition) => self.filtered(input, condition),
            Transform::Sort(keys) => self.sorted(input, keys),
            Transform::Limit(count) => {
                Ok(Relation { plan: build::limit(input.plan, 0, Some(*count))?, ..input })
            }
            Transform::Offset(count) => {
                Ok(Relation { plan: build::limit(input.plan, *count, None)?, ..input })
            }
            Transform::Tail(count) => self.tail(input, *count),
            Transform::Repartition(keys) => self.repartitioned(input, keys),
            Transform::Deduplicate(columns) => self.deduplicated(input, columns),
            Transform::Sample { seed, method, sorts } => {
                let input = if *sorts { self.sorted_by_all(input)? } else { input };
                self.sampled(input, *seed, method)
            }
            Transform::Aggregate { keys, sets, aggregates } => {
                let grouping = groups::by_position(keys.len(), sets.as_deref());
                self.grouped(input, [&keys[..], aggregates].concat(), Some(grouping), later)
            }
            Transform::Pivot { keys, column, values, aggregates } => {
                let input = self.settled(input)?;
                let column = std::slice::from_ref(column);
                let pivoted = self.pivot_from(input, Some(keys), column, values, aggregates)?;
                self.settled(pivoted)
            }
            Transform::Unpivot { ids, values, name_column, value_column } => {
                self.melted(input, ids, values.as_deref(), [name_column, value_column])
            }
            Transform::Summary(statistics) => self.summary(input, statistics),
            Transform::Join { right, kind, criteria, lateral } => {
                let (kind, lateral) = (*kind, *lateral);
                let left = self.settled(input)?;
                self.join(left, &JoinWith { right, kind, criteria, lateral, left_frame: frame })
            }
            Transform::Union { right, matching } => self.united(input, (right, *matching), later),
            Transform::Compare { right, operator, all } => {
                let (left, right) = (self.settled(input)?, self.relation(right)?);
                let sources = left.names.visible.clone();
                let result = self.compare(*operator, *all, left, right)?;
                Ok(Relation::new(result.plan, continued(result.names.visible, &sources)))
            }
            Transform::FillNulls { columns, value } => self.filled(input, columns, value),
            Transform::FillEach(values) => self.each_filled(input, values),
            Transform::DropNulls { columns, at_least } => {
                self.without_nulls(input, columns, *at_least)
            }
            Transform::Replace { columns, pairs } => self.replaced(input, columns, pairs),
        }
    }

    /// Computes every column that is still waiting, and forgets the steps.
    fn settled(&mut self, mut relation: Relation) -> Result<Relation> {
        let present = build::column_names(&relation.plan);
        if !relation.names.all().all(|it| present.contains(it.column.as_str())) {
            let attributes: Vec<Attribute> = relation.names.all().cloned().collect();
            relation.plan = self.project(relation.plan, &attributes)?;
        }
        self.steps = Steps::default();
        Ok(relation)
    }
}

/// Attributes that carry on the sources at their positions.
fn continued(mut attributes: Vec<Attribute>, sources: &[Attribute]) -> Vec<Attribute> {
    for (attribute, source) in attributes.iter_mut().zip(sources) {
        *attribute = attribute.clone().continuing(source);
    }
    attributes
}

/// They keep their names, so that naming one fails instead of finding another column.
fn put_out_of_reach(dropped: &mut [Attribute]) {
    dropped.iter_mut().for_each(|attribute| attribute.column.clear());
}
