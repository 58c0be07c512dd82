//! Expressions, and the names by which the client calls operators.

use lakewarden_engine::{Error, Result};
use lakewarden_protocol::expression::cast::{CastToType, EvalMode};
use lakewarden_protocol::expression::sort_order::{NullOrdering, SortDirection};
use lakewarden_protocol::expression::window::window_frame::frame_boundary::Boundary;
use lakewarden_protocol::expression::window::window_frame::{FrameBoundary, FrameType};
use lakewarden_protocol::expression::{self as message, ExprType};
use lakewarden_protocol::{self as proto, subquery_expression::SubqueryType};
use lakewarden_sql::{
    Call, DataType, Expr, Frame, FrameBound, FrameUnit, Literal, SortKey, Star, Window, WindowSpec,
    parse_data_type, parse_expr, parse_name,
};

use super::literal::literal;
use super::relation::plan_id;
use super::{Lowering, data_type, malformed, required, unsupported};

/// Bounds the stack of everything downstream. Chains of `&` and of `|` are not deep.
const MAX_DEPTH: usize = lakewarden_sql::MAX_DEPTH;
/// A longer chain of `&` or `|` is balanced, which shows in a generated column name.
const MAX_LEANING_OPERANDS: usize = 32;

impl Lowering<'_> {
    pub(super) fn expressions(&mut self, values: &[proto::Expression]) -> Result<Vec<Expr>> {
        values.iter().map(|value| self.expression(value)).collect()
    }

    pub(super) fn part(&mut self, value: Option<&proto::Expression>) -> Result<Expr> {
        self.expression(required(value, "an expression")?)
    }

    /// Expressions that become columns. Any number of casts keep the name of what they cast.
    pub(super) fn items(&mut self, values: &[proto::Expression]) -> Result<Vec<Expr>> {
        let named = |item: Expr| {
            let (mut core, mut casts) = (&item, 0);
            while let Expr::Cast { value, .. } = core {
                (core, casts) = (value.as_ref(), casts + 1);
            }
            let name = match core {
                Expr::Alias { names, .. } if casts > 0 => names.last(),
                _ if casts > 1 => core.as_column().and_then(|(parts, _)| parts.last()),
                _ => None,
            };
            match name.cloned() {
                Some(name) => item.alias(name),
                None => item,
            }
        };
        Ok(self.expressions(values)?.into_iter().map(named).collect())
    }

    #[recursive::recursive]
    pub(super) fn expression(&mut self, value: &proto::Expression) -> Result<Expr> {
        if self.depth >= MAX_DEPTH {
            return unsupported(format!("an expression nested over {MAX_DEPTH} levels deep"));
        }
        self.depth += 1;
        let lowered = self.node(required(value.expr_type.as_ref(), "a kind of expression")?);
        self.depth -= 1;
        lowered
    }

    fn node(&mut self, value: &ExprType) -> Result<Expr> {
        Ok(match value {
            ExprType::Literal(value) => literal(value)?,
            ExprType::UnresolvedAttribute(it) if it.is_metadata_column() => {
                return unsupported("DataFrame.metadataColumn");
            }
            ExprType::UnresolvedAttribute(it) => {
                self.column(&it.unparsed_identifier, it.plan_id)?
            }
            ExprType::UnresolvedNamedLambdaVariable(it) => Expr::Column(it.name_parts.clone()),
            ExprType::UnresolvedStar(it) => self.star(it)?,
            ExprType::UnresolvedRegex(it) => {
                match it.col_name.strip_prefix('`').and_then(|name| name.strip_suffix('`')) {
                    Some(pattern) => Expr::ColumnsLike(pattern.to_owned()),
                    None => self.column(&it.col_name, it.plan_id)?,
                }
            }
            ExprType::ExpressionString(it) => parse_expr(&it.expression)?,
            ExprType::UnresolvedFunction(it) => self.function(it)?,
            ExprType::CallFunction(it) => {
                Expr::call(&it.function_name.to_lowercase(), self.expressions(&it.arguments)?)
            }
            ExprType::CommonInlineUserDefinedFunction(it) => {
                let args = it.arguments.iter().map(|arg| match &arg.expr_type {
                    Some(ExprType::NamedArgumentExpression(named)) => {
                        self.part(named.value.as_deref())
                    }
                    _ => self.expression(arg),
                });
                let args = args.collect::<Result<_>>()?;
                self.host.udf(it, args)?
            }
            ExprType::Alias(it) => self.alias(it)?,
            ExprType::Cast(it) => {
                let to = match required(it.cast_to_type.as_ref(), "the type of a cast")? {
                    CastToType::Type(ty) => data_type(ty)?,
                    CastToType::TypeStr(text) => parse_data_type(text)?,
                };
                let value = Box::new(self.part(it.expr.as_deref())?);
                Expr::Cast { value, to, lenient: it.eval_mode() == EvalMode::Try }
            }
            ExprType::UnresolvedExtractValue(it) => Expr::Extract {
                base: Box::new(self.part(it.child.as_deref())?),
                key: Box::new(self.part(it.extraction.as_deref())?),
            },
            ExprType::UpdateFields(it) => {
                let value = it.value_expression.as_deref().map(|value| self.expression(value));
                let value = value.transpose()?.map(Box::new);
                let base = Box::new(self.part(it.struct_expression.as_deref())?);
                Expr::UpdateField { base, path: parse_name(&it.field_name)?.0, value }
            }
            ExprType::LambdaFunction(it) => Expr::Lambda {
                parameters: it.arguments.iter().map(|name| name.name_parts.join(".")).collect(),
                body: Box::new(self.part(it.function.as_deref())?),
            },
            ExprType::Window(it) => self.window(it)?,
            ExprType::SubqueryExpression(it) => self.subquery(it)?,
            ExprType::SortOrder(_) => {
                return Err(Error::Invalid(
                    "asc() and desc() belong in a sort or a window".to_owned(),
                ));
            }
            ExprType::NamedArgumentExpression(_) => return unsupported("a named argument"),
            ExprType::DirectShufflePartitionId(_) => {
                return unsupported("DataFrame.repartitionById");
            }
            ExprType::TypedAggregateExpression(_) => return unsupported("a Scala aggregator"),
            ExprType::MergeAction(_) => return Err(malformed("a merge for its action")),
            ExprType::Extension(it) => {
                return unsupported(format!("the extension {}", it.type_url));
            }
        })
    }

    fn column(&self, name: &str, plan_id: Option<i64>) -> Result<Expr> {
        let parts = column_name(name)?;
        Ok(match plan_id {
            Some(id) => Expr::FrameColumn { frame: self.frame_id(id), parts },
            None => Expr::Column(parts),
        })
    }

    fn star(&self, star: &message::UnresolvedStar) -> Result<Expr> {
        let target = match (star.unparsed_target.as_deref(), star.plan_id) {
            (Some(target), _) => column_name(target.strip_suffix(".*").unwrap_or(target))?,
            (None, Some(id)) => return Ok(Expr::FrameStar(self.frame_id(id))),
            (None, None) => Vec::new(),
        };
        Ok(Expr::Star(Star { target, except: Vec::new() }))
    }

    pub(super) fn alias(&mut self, alias: &message::Alias) -> Result<Expr> {
        let mut value = match self.part(alias.expr.as_deref())? {
            Expr::Alias { value, .. } => value,
            other => Box::new(other),
        };
        if !alias.metadata().is_empty() {
            value = Box::new(Expr::Annotated { value, metadata: alias.metadata().to_owned() });
        }
        Ok(Expr::Alias { value, names: alias.name.clone() })
    }

    fn function(&mut self, call: &proto::expression::UnresolvedFunction) -> Result<Expr> {
        let name = function_name(&call.function_name);
        if matches!(name.as_str(), "and" | "or") {
            let operands = operands(call);
            if operands.len() > MAX_LEANING_OPERANDS {
                let operands = operands.into_iter().map(|operand| self.expression(operand));
                return Ok(Expr::balanced(&name, operands.collect::<Result<_>>()?));
            }
        }
        let mut args = self.expressions(&call.arguments)?;
        if name == "count" && !call.is_distinct && args == [Expr::Star(Star::default())] {
            args = vec![Expr::Literal(Literal::Int(1))];
        }
        let mut ignore_nulls = None;
        if let ("nth_value", &[_, _, Expr::Literal(Literal::Boolean(flag))]) =
            (name.as_str(), &args[..])
        {
            ignore_nulls = args.pop().map(|_| flag);
        }
        Ok(Expr::Call(Call {
            name,
            args,
            distinct: call.is_distinct,
            ignore_nulls,
            ..Call::default()
        }))
    }

    pub(super) fn sort_keys(&mut self, keys: &[message::SortOrder]) -> Result<Vec<SortKey>> {
        let key = |key: &message::SortOrder| {
            Ok(SortKey {
                value: self.unordered(required(key.child.as_deref(), "a sort key")?)?,
                ascending: key.direction() == SortDirection::Ascending,
                nulls_first: key.null_ordering() == NullOrdering::SortNullsFirst,
            })
        };
        keys.iter().map(key).collect()
    }

    /// An expression without any `asc()` or `desc()` around it.
    pub(super) fn unordered(&mut self, mut value: &proto::Expression) -> Result<Expr> {
        while let Some(ExprType::SortOrder(order)) = &value.expr_type {
            value = required(order.child.as_deref(), "a sort key")?;
        }
        self.expression(value)
    }

    fn window(&mut self, window: &message::Window) -> Result<Expr> {
        let function = window.window_function.as_ref().and_then(|it| it.expr_type.as_ref());
        if let Some(ExprType::CommonInlineUserDefinedFunction(udf)) = function {
            return unsupported(format!("the UDF {} over a window", udf.function_name));
        }
        let Expr::Call(function) = self.part(window.window_function.as_deref())? else {
            let cause = "[UNSUPPORTED_EXPR_FOR_WINDOW] over() must directly follow a function call";
            return Err(Error::Invalid(cause.to_owned()));
        };
        let frame = match window.frame_spec.as_deref() {
            None => None,
            Some(frame) => Some(Box::new(Frame {
                unit: match frame.frame_type() {
                    FrameType::Range => FrameUnit::Range,
                    FrameType::Row | FrameType::Undefined => FrameUnit::Rows,
                },
                start: self.bound(frame.lower.as_deref(), FrameBound::UnboundedPreceding)?,
                end: self.bound(frame.upper.as_deref(), FrameBound::UnboundedFollowing)?,
            })),
        };
        let partition_by = window.partition_spec.iter().map(|key| self.unordered(key));
        let partition_by = partition_by.collect::<Result<_>>()?;
        let spec =
            WindowSpec { partition_by, order_by: self.sort_keys(&window.order_spec)?, frame };
        Ok(Expr::Window { function, over: Box::new(Window::Spec(spec)) })
    }

    /// An offset is signed, so Spark names even a negative one `FOLLOWING`.
    fn bound(
        &mut self,
        bound: Option<&FrameBoundary>,
        unbounded: FrameBound,
    ) -> Result<FrameBound> {
        Ok(match required(bound.and_then(|it| it.boundary.as_ref()), "a bound of a window")? {
            Boundary::CurrentRow(_) => FrameBound::CurrentRow,
            Boundary::Unbounded(_) => unbounded,
            Boundary::Value(offset) => FrameBound::Following(self.expression(offset)?),
        })
    }

    fn subquery(&mut self, subquery: &proto::SubqueryExpression) -> Result<Expr> {
        let mut references = self.references.iter().copied();
        let query = references.rfind(|reference| plan_id(reference) == Some(subquery.plan_id));
        let query = Box::new(self.relation(required(query, "the DataFrame of a subquery")?)?);
        Ok(match subquery.subquery_type() {
            SubqueryType::Scalar => Expr::ScalarSubquery(query),
            SubqueryType::Exists => Expr::Exists(query),
            SubqueryType::In => {
                Expr::InSubquery { values: self.expressions(&subquery.in_subquery_values)?, query }
            }
            SubqueryType::TableArg | SubqueryType::Unknown => {
                return unsupported("a DataFrame as the argument of a table function");
            }
        })
    }
}

/// The operands of a chain of one operator, from left to right.
fn operands(chain: &message::UnresolvedFunction) -> Vec<&proto::Expression> {
    let mut pending: Vec<&proto::Expression> = chain.arguments.iter().rev().collect();
    let mut found = Vec::new();
    while let Some(operand) = pending.pop() {
        match &operand.expr_type {
            Some(ExprType::UnresolvedFunction(call))
                if call.function_name == chain.function_name =>
            {
                pending.extend(call.arguments.iter().rev());
            }
            _ => found.push(operand),
        }
    }
    found
}

pub(super) fn function_name(sent: &str) -> String {
    match sent.to_lowercase().as_str() {
        "==" => "=".to_owned(),
        // Only `agg({"column": "mean"})` sends these, and Spark names its column after `avg`.
        "mean" | "average" => "avg".to_owned(),
        other => other.to_owned(),
    }
}

pub(super) fn cast(value: Expr, to: DataType) -> Expr {
    Expr::Cast { value: Box::new(value), to, lenient: false }
}

pub(super) fn column(name: &str) -> Result<Expr> {
    column_name(name).map(Expr::Column)
}

pub(super) fn column_names(names: &[String]) -> Result<Vec<Vec<String>>> {
    names.iter().map(|name| column_name(name)).collect()
}

/// Unlike in SQL, only dots and backticks mean anything in the name of a column.
fn column_name(text: &str) -> Result<Vec<String>> {
    let wrong = || {
        Error::Invalid(format!(
            "[INVALID_ATTRIBUTE_NAME_SYNTAX] '{text}' is not a column's name: put each part that \
             has a dot or a backtick in backticks, and double the backticks within"
        ))
    };
    let (mut parts, mut part) = (Vec::new(), String::new());
    let (mut characters, mut is_quoted, mut has_begun) = (text.chars().peekable(), false, false);
    while let Some(character) = characters.next() {
        match character {
            '`' if is_quoted && characters.next_if_eq(&'`').is_some() => part.push('`'),
            '`' if is_quoted && matches!(characters.peek(), None | Some('.')) => is_quoted = false,
            '`' if !has_begun => is_quoted = true,
            '`' => return Err(wrong()),
            '.' if !is_quoted => {
                if !has_begun || characters.peek().is_none() {
                    return Err(wrong());
                }
                parts.push(std::mem::take(&mut part));
                has_begun = false;
                continue;
            }
            other => part.push(other),
        }
        has_begun = true;
    }
    if is_quoted {
        return Err(wrong());
    }
    parts.push(part);
    Ok(parts)
}
