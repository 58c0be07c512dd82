//! Relations: a source, and a call for each message above it.

use lakewarden_engine::{Error, Result};
use lakewarden_protocol::data_type::Kind;
use lakewarden_protocol::relation::RelType;
use lakewarden_protocol::{self as proto, join::JoinType, set_operation::SetOpType};
use lakewarden_sql::{
    Call, ColumnMatch, DataType, Expr, JoinCriteria, JoinKind, Literal, Plan, Sampling,
    SetOperator, Transform,
};

use super::expression::{column_names, function_name};
use super::literal::{constant, double};
use super::statistics::{approximate_quantiles, correlation, covariance, describe, summary};
use super::{Lowering, data_type, malformed, references, required, unsupported};

impl<'a> Lowering<'a> {
    /// Follows first inputs in a loop, since a notebook may chain thousands of calls.
    #[recursive::recursive]
    pub(super) fn relation(&mut self, top: &'a proto::Relation) -> Result<Plan> {
        let (mut bottom, mut above) = (top, Vec::new());
        while let Some(input) = first_input(kind(bottom)?) {
            if let RelType::WithRelations(with) = kind(bottom)? {
                self.references.extend(&with.references);
            }
            above.push(bottom);
            bottom = input;
        }
        let source = self.source(bottom)?;
        let mut plan = self.bounded(source, bottom);
        for relation in above.into_iter().rev() {
            plan = self.call(plan, kind(relation)?)?;
            plan = self.bounded(plan, relation);
        }
        Ok(plan)
    }

    fn bounded(&self, plan: Plan, relation: &proto::Relation) -> Plan {
        match plan_id(relation) {
            Some(id) => plan.then(Transform::Boundary(self.frame_id(id))),
            None => plan,
        }
    }

    fn source(&mut self, relation: &'a proto::Relation) -> Result<Plan> {
        let table_function =
            |name: String, args| Plan::TableFunction(Call { name, args, ..Call::default() });
        match kind(relation)? {
            RelType::Read(read) => self.read(read, plan_id(relation)),
            RelType::LocalRelation(local) => {
                super::local_rows(local.data.as_slice(), local.schema.as_deref())
            }
            RelType::Range(range) => {
                let bounds = [range.start.unwrap_or(0), range.end, range.step];
                let bounds = bounds.map(|bound| Expr::Literal(Literal::Long(bound)));
                Ok(table_function("range".to_owned(), bounds.into()))
            }
            RelType::UnresolvedTableValuedFunction(call) => {
                let args = self.expressions(&call.arguments)?;
                Ok(table_function(function_name(&call.function_name), args))
            }
            RelType::WithRelations(with) => {
                let body = self.host.relation(required(with.root.as_deref(), "a relation")?)?;
                Ok(Plan::With { tables: references(self.host, with)?, body: Box::new(body) })
            }
            call @ RelType::Project(_) => self.call(Plan::OneRow, call),
            RelType::Sql(_)
            | RelType::Catalog(_)
            | RelType::ShowString(_)
            | RelType::HtmlString(_)
            | RelType::CachedLocalRelation(_)
            | RelType::ChunkedCachedLocalRelation(_)
            | RelType::CachedRemoteRelation(_)
            | RelType::MapPartitions(_)
            | RelType::GroupMap(_)
            | RelType::CoGroupMap(_) => self.host.relation(relation),
            RelType::CollectMetrics(_) => unsupported("DataFrame.observe"),
            RelType::FreqItems(_) => unsupported("DataFrame.freqItems"),
            RelType::AsOfJoin(_) => unsupported("an as-of join"),
            RelType::Parse(_) => unsupported("reading CSV or JSON from a DataFrame of strings"),
            RelType::ApplyInPandasWithState(_) => unsupported("applyInPandasWithState"),
            RelType::CommonInlineUserDefinedTableFunction(_) => {
                unsupported("a Python table function")
            }
            RelType::CommonInlineUserDefinedDataSource(_) => unsupported("a Python data source"),
            RelType::MlRelation(_) => unsupported("Spark ML"),
            RelType::Extension(extension) => {
                unsupported(format!("the extension {}", extension.type_url))
            }
            _ => Err(malformed("the input of a call")),
        }
    }

    fn call(&mut self, input: Plan, call: &'a RelType) -> Result<Plan> {
        let transform = match call {
            RelType::Project(it) => Transform::Select(self.items(&it.expressions)?),
            RelType::WithColumns(it) => {
                let aliases = it.aliases.iter().map(|alias| self.alias(alias));
                Transform::WithColumns(aliases.collect::<Result<_>>()?)
            }
            RelType::WithColumnsRenamed(it) => {
                let pairs = it.renames.iter().map(|r| (r.col_name.clone(), r.new_col_name.clone()));
                Transform::Rename(pairs.collect())
            }
            RelType::ToDf(it) => Transform::RenameAll(it.column_names.clone()),
            RelType::Drop(it) => Transform::Drop {
                names: it.column_names.clone(),
                columns: self.expressions(&it.columns)?,
            },
            RelType::SubqueryAlias(it) => {
                Transform::Alias(it.qualifier.iter().chain([&it.alias]).cloned().collect())
            }
            RelType::ToSchema(it) => {
                return conform(input, required(it.schema.as_ref(), "a schema")?);
            }
            RelType::Filter(it) => Transform::Filter(self.part(it.condition.as_ref())?),
            RelType::Sort(it) => Transform::Sort(self.sort_keys(&it.order)?),
            RelType::Limit(it) => Transform::Limit(row_count(it.limit, "limit")?),
            RelType::Offset(it) => Transform::Offset(row_count(it.offset, "offset")?),
            RelType::Tail(it) => Transform::Tail(row_count(it.limit, "tail")?),
            RelType::Deduplicate(it) => deduplicate(it)?,
            RelType::Sample(it) => sample(it)?,
            RelType::SampleBy(it) => self.sample_by(it)?,
            RelType::RepartitionByExpression(it) => {
                let keys = it.partition_exprs.iter().map(|key| self.unordered(key));
                Transform::Repartition(keys.collect::<Result<_>>()?)
            }
            RelType::Aggregate(it) => self.aggregate(&input, it)?,
            RelType::Unpivot(it) => Transform::Unpivot {
                ids: self.items(&it.ids)?,
                values: it.values.as_ref().map(|it| self.items(&it.values)).transpose()?,
                name_column: it.variable_column_name.clone(),
                value_column: it.value_column_name.clone(),
            },
            RelType::Join(it) => {
                let (right, on) = (it.right.as_deref(), it.join_condition.as_ref());
                self.join(right, it.join_type(), on, &it.using_columns, false)?
            }
            RelType::LateralJoin(it) => self.join(
                it.right.as_deref(),
                it.join_type(),
                it.join_condition.as_ref(),
                &[],
                true,
            )?,
            RelType::SetOp(it) => return self.set_operation(input, it),
            RelType::FillNa(it) => fill(it)?,
            RelType::DropNa(it) => Transform::DropNulls {
                columns: column_names(&it.cols)?,
                at_least: it.min_non_nulls,
            },
            RelType::Replace(it) => replace(it)?,
            RelType::Summary(it) => summary(it),
            RelType::Describe(it) => return describe(input, it),
            RelType::Cov(it) => return covariance(input, it),
            RelType::Corr(it) => return correlation(input, it),
            RelType::ApproxQuantile(it) => return approximate_quantiles(input, it),
            RelType::Crosstab(it) => return self.crosstab(input, it),
            RelType::Transpose(it) => return self.transpose(input, it),
            // The others change no row of a batch query.
            _ => return Ok(input),
        };
        Ok(input.then(transform))
    }

    fn join(
        &mut self,
        right: Option<&'a proto::Relation>,
        kind: JoinType,
        condition: Option<&proto::Expression>,
        using: &[String],
        lateral: bool,
    ) -> Result<Transform> {
        let kind = match kind {
            JoinType::Unspecified | JoinType::Inner | JoinType::Cross => JoinKind::Inner,
            JoinType::FullOuter => JoinKind::Full,
            JoinType::LeftOuter => JoinKind::Left,
            JoinType::RightOuter => JoinKind::Right,
            JoinType::LeftAnti => JoinKind::Anti,
            JoinType::LeftSemi => JoinKind::Semi,
        };
        let criteria = match condition {
            Some(condition) => JoinCriteria::On(self.expression(condition)?),
            None if using.is_empty() => JoinCriteria::None,
            None => JoinCriteria::Using(using.to_vec()),
        };
        let right = self.relation(required(right, "the right side of a join")?)?;
        Ok(Transform::Join { right, kind, criteria, lateral })
    }

    fn set_operation(&mut self, left: Plan, call: &'a proto::SetOperation) -> Result<Plan> {
        let right = self.relation(required(call.right_input.as_deref(), "a second input")?)?;
        let operator = match call.set_op_type() {
            SetOpType::Intersect => SetOperator::Intersect,
            SetOpType::Except => SetOperator::Except,
            SetOpType::Unspecified => return Err(malformed("the kind of a set operation")),
            SetOpType::Union => {
                let matching = match (call.by_name(), call.allow_missing_columns()) {
                    (false, _) => ColumnMatch::ByPosition,
                    (true, false) => ColumnMatch::ByName,
                    (true, true) => ColumnMatch::ByNameOrNull,
                };
                let union = left.then(Transform::Union { right, matching });
                let distinct = Transform::Deduplicate(Vec::new());
                return Ok(if call.is_all() { union } else { union.then(distinct) });
            }
        };
        Ok(left.then(Transform::Compare { right, operator, all: call.is_all() }))
    }

    fn sample_by(&mut self, call: &proto::StatSampleBy) -> Result<Transform> {
        let column = self.part(call.col.as_ref())?;
        let mut branches = Vec::new();
        for stratum in &call.fractions {
            require_fraction(stratum.fraction)?;
            let value = Expr::Literal(constant(stratum.stratum.as_ref())?);
            branches.push(Expr::call("<=>", vec![column.clone(), value]));
            branches.push(double(stratum.fraction));
        }
        let upper = if branches.is_empty() { double(0.0) } else { Expr::call("when", branches) };
        let method = Sampling::Between { lower: 0.0, upper };
        Ok(Transform::Sample { seed: call.seed(), method, sorts: false })
    }
}

fn kind(relation: &proto::Relation) -> Result<&RelType> {
    required(relation.rel_type.as_ref(), "a kind of relation that this version knows")
}

pub(super) fn plan_id(relation: &proto::Relation) -> Option<i64> {
    relation.common.as_ref()?.plan_id
}

/// The DataFrame that a call was made on. A source has none.
fn first_input(call: &RelType) -> Option<&proto::Relation> {
    let input = match call {
        RelType::Project(it) => &it.input,
        RelType::Filter(it) => &it.input,
        RelType::Join(it) => &it.left,
        RelType::LateralJoin(it) => &it.left,
        RelType::SetOp(it) => &it.left_input,
        RelType::Sort(it) => &it.input,
        RelType::Limit(it) => &it.input,
        RelType::Offset(it) => &it.input,
        RelType::Tail(it) => &it.input,
        RelType::Aggregate(it) => &it.input,
        RelType::Sample(it) => &it.input,
        RelType::SampleBy(it) => &it.input,
        RelType::Deduplicate(it) => &it.input,
        RelType::SubqueryAlias(it) => &it.input,
        RelType::Repartition(it) => &it.input,
        RelType::RepartitionByExpression(it) => &it.input,
        RelType::Hint(it) => &it.input,
        RelType::WithWatermark(it) => &it.input,
        RelType::ToDf(it) => &it.input,
        RelType::ToSchema(it) => &it.input,
        RelType::WithColumns(it) => &it.input,
        RelType::WithColumnsRenamed(it) => &it.input,
        RelType::Drop(it) => &it.input,
        RelType::Unpivot(it) => &it.input,
        RelType::FillNa(it) => &it.input,
        RelType::DropNa(it) => &it.input,
        RelType::Replace(it) => &it.input,
        RelType::Summary(it) => &it.input,
        RelType::Describe(it) => &it.input,
        RelType::Crosstab(it) => &it.input,
        RelType::Transpose(it) => &it.input,
        RelType::Cov(it) => &it.input,
        RelType::Corr(it) => &it.input,
        RelType::ApproxQuantile(it) => &it.input,
        RelType::WithRelations(it) => {
            let is_call = |root: &&proto::Relation| !matches!(root.rel_type, Some(RelType::Sql(_)));
            return it.root.as_deref().filter(is_call);
        }
        _ => return None,
    };
    input.as_deref()
}

fn conform(input: Plan, schema: &proto::DataType) -> Result<Plan> {
    let (DataType::Struct(fields), Some(Kind::Struct(sent))) = (data_type(schema)?, &schema.kind)
    else {
        return Err(malformed("a schema"));
    };
    let metadata = sent.fields.iter().filter(|it| !matches!(it.metadata(), "" | "{}"));
    let metadata = metadata.map(|it| (it.name.clone(), it.metadata().to_owned())).collect();
    Ok(input.then(Transform::Conform(fields)).then(Transform::Annotate(metadata)))
}

fn row_count(count: i32, call: &str) -> Result<usize> {
    usize::try_from(count).map_err(|_| {
        Error::Invalid(format!("[INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE] {call} got {count}"))
    })
}

fn deduplicate(call: &proto::Deduplicate) -> Result<Transform> {
    if call.within_watermark() {
        return unsupported("DataFrame.dropDuplicatesWithinWatermark");
    }
    // With no keys, every row is a duplicate of the first.
    let has_no_keys = call.column_names.is_empty() && !call.all_columns_as_keys();
    Ok(if has_no_keys {
        Transform::Limit(1)
    } else {
        Transform::Deduplicate(call.column_names.clone())
    })
}

fn sample(call: &proto::Sample) -> Result<Transform> {
    let fraction = call.upper_bound - call.lower_bound;
    let method = if call.with_replacement() {
        Sampling::WithReplacement(fraction)
    } else {
        require_fraction(fraction)?;
        Sampling::Between { lower: call.lower_bound, upper: double(call.upper_bound) }
    };
    Ok(Transform::Sample { seed: call.seed(), method, sorts: call.deterministic_order })
}

fn require_fraction(fraction: f64) -> Result<()> {
    // The bounds of a split are sums, which may be rounded up.
    if (0.0..=1.0 + 1e-6).contains(&fraction) {
        return Ok(());
    }
    Err(Error::Invalid(format!("a sample's fraction must be from 0 to 1, but is {fraction}")))
}

fn fill(call: &proto::NaFill) -> Result<Transform> {
    let columns = column_names(&call.cols)?;
    if let [value] = call.values.as_slice() {
        return Ok(Transform::FillNulls { columns, value: constant(Some(value))? });
    }
    if call.values.len() != columns.len() {
        return Err(malformed("a value for each column to fill"));
    }
    let pairs = columns.into_iter().zip(&call.values);
    let pairs = pairs.map(|(column, value)| Ok((column, constant(Some(value))?)));
    Ok(Transform::FillEach(pairs.collect::<Result<_>>()?))
}

fn replace(call: &proto::NaReplace) -> Result<Transform> {
    let pairs = call.replacements.iter();
    let pairs =
        pairs.map(|it| Ok((constant(it.old_value.as_ref())?, constant(it.new_value.as_ref())?)));
    let named = if call.cols == ["*"] { &[] } else { call.cols.as_slice() };
    Ok(Transform::Replace { columns: column_names(named)?, pairs: pairs.collect::<Result<_>>()? })
}
