//! Window functions: partitions, order, frames and Spark's names for them.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits, lit,
};
use lakewarden_functions::{self as functions, Kind, Over, Type, Typed, Unit, Zone, same_name};
use lakewarden_sql::{self as sql, Frame, FrameBound, FrameUnit, WindowSpec};

use crate::Result;
use crate::build;
use crate::call::listed;
use crate::error::{refuse, reject};
use crate::expression::{Aliases, Scope};
use crate::query::Resolver;
use crate::select::{grouping_key, sort_key};

const MICROS_PER_DAY: i64 = 86_400_000_000;

impl Resolver<'_> {
    pub fn window(
        &mut self,
        call: &sql::Call,
        over: &sql::Window,
        scope: Scope<'_>,
    ) -> Result<Typed> {
        let name = call.name.as_str();
        if !scope.allows_windows {
            reject!("the window function {name} is not allowed in {}", scope.place);
        }
        if call.distinct || call.filter.is_some() {
            reject!("Spark has no DISTINCT or FILTER in a window function");
        }
        let spec = definition(over, scope.windows)?;
        match functions::kind(name) {
            Some(Kind::Scalar | Kind::Generator) => reject!("{name} is not a window function"),
            Some(Kind::Window) if spec.order_by.is_empty() => {
                reject!("the window function {name} needs an ORDER BY")
            }
            _ => {}
        }
        let scope = Scope { aliases: Aliases::None, ..scope };
        let args = self.arguments(call, scope)?;
        let mut modifiers = self.modifiers(call, scope)?;
        let partition_by = spec.partition_by.iter().map(|key| self.expression(key, scope));
        let partition_by = partition_by.collect::<Result<Vec<_>>>()?;
        let order_by = spec.order_by.iter().map(|key| self.expression(&key.value, scope));
        let mut order_by = order_by.collect::<Result<Vec<_>>>()?;
        let keys_name = keys_name(spec, &partition_by, &order_by);
        let (frame, mut frame_name) = self.frame(&frame_of(name, spec)?, &mut order_by)?;
        if matches!(name, "lag" | "lead") {
            frame_name = self.offset_frame_name(name, args.get(1))?;
        }

        let mut over = over_keys(partition_by, order_by, spec, frame)?;
        let ranks_ties = matches!(name, "rank" | "dense_rank" | "percent_rank" | "cume_dist");
        let position = scope.position.filter(|_| !scope.is_grouped && !ranks_ties);
        let has_no_order = over.order_by.is_empty();
        let sees_ties = has_no_order || over.frame.units == WindowFrameUnits::Rows;
        if (sees_ties && position.is_some()) || (has_no_order && !spec.order_by.is_empty()) {
            over.order_by.push(position.map_or(lit(1_i64), build::col).sort(true, true));
        }
        modifiers.over = Some(over);
        let value = self.lifted_call(name, args, modifiers)?;
        let title = format!("{} OVER ({keys_name}{frame_name})", value.name);
        Ok(value.named(title))
    }

    /// May replace the sort key with one that DataFusion can add the frame's offsets to.
    fn frame(&mut self, frame: &Frame, order_by: &mut [Typed]) -> Result<(WindowFrame, String)> {
        let (units, unit_name) = match frame.unit {
            FrameUnit::Rows => (WindowFrameUnits::Rows, "ROWS"),
            FrameUnit::Range => (WindowFrameUnits::Range, "RANGE"),
        };
        let (start, start_name) = self.bound(&frame.start, frame.unit, order_by)?;
        let (end, end_name) = self.bound(&frame.end, frame.unit, order_by)?;
        let name = format!("{unit_name} BETWEEN {start_name} AND {end_name}");
        if is_backwards(&start, &end) {
            reject!("the frame {name} starts after it ends");
        }
        let offsets = [offset(&start), offset(&end)];
        let in_days = offsets.iter().flatten().filter(|o| matches!(o, ScalarValue::Int32(_)));
        if let [key] = order_by
            && key.ty == Type::Date
            && in_days.clone().count() > 0
        {
            if in_days.count() < offsets.iter().flatten().count() {
                refuse!("a RANGE frame with one bound in days and the other in months");
            }
            *key = self.function("unix_date", vec![key.clone()])?;
        }
        Ok((WindowFrame::new_bounds(units, start, end), name))
    }

    fn bound(
        &mut self,
        bound: &FrameBound,
        unit: FrameUnit,
        order_by: &[Typed],
    ) -> Result<(WindowFrameBound, String)> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let unbounded = ScalarValue::UInt64(None);
        let (distance, is_before) = match bound {
            FrameBound::UnboundedPreceding => {
                return Ok((Preceding(unbounded), "UNBOUNDED PRECEDING".to_owned()));
            }
            FrameBound::UnboundedFollowing => {
                return Ok((Following(unbounded), "UNBOUNDED FOLLOWING".to_owned()));
            }
            FrameBound::CurrentRow if unit == FrameUnit::Range && order_by.is_empty() => {
                reject!("a RANGE frame needs an ORDER BY")
            }
            FrameBound::CurrentRow => return Ok((CurrentRow, "CURRENT ROW".to_owned())),
            FrameBound::Preceding(distance) => (distance, true),
            FrameBound::Following(distance) => (distance, false),
        };
        let distance = self.constant(distance, "a window frame")?;
        let side = if is_before { "PRECEDING" } else { "FOLLOWING" };
        let name = match order_by {
            // Spark names it so once it has cast the offset to the key's type.
            [key]
                if is_before
                    && unit == FrameUnit::Range
                    && key.ty.is_numeric()
                    && key.ty != distance.ty =>
            {
                format!("(- {}) FOLLOWING", distance.name)
            }
            _ => format!("{} {side}", distance.name),
        };
        let mut distance = match (unit, order_by) {
            (FrameUnit::Rows, _) => distance.constant()?.filter(|_| distance.ty == Type::Int),
            (FrameUnit::Range, [key]) => self.range_offset(distance, key)?,
            (FrameUnit::Range, _) => reject!("RANGE with {name} needs exactly one sort key"),
        };
        let Some(distance) = distance.as_mut().filter(|distance| !distance.is_null()) else {
            reject!("[DATATYPE_MISMATCH] {name} does not suit this window's frame and order");
        };
        let zero = ScalarValue::new_zero(&distance.data_type())?;
        let is_negative = *distance < zero;
        if is_negative {
            *distance = zero.sub_checked(&*distance)?.cast_to(&zero.data_type())?;
        }
        if unit == FrameUnit::Rows {
            *distance = distance.cast_to(&unbounded.data_type())?;
        }
        let bound = match distance.clone() {
            distance if distance == ScalarValue::new_zero(&distance.data_type())? => CurrentRow,
            distance if is_before != is_negative => Preceding(distance),
            distance => Following(distance),
        };
        Ok((bound, name))
    }

    /// The distance in the terms of the sort key, with days for a date.
    fn range_offset(&self, distance: Typed, key: &Typed) -> Result<Option<ScalarValue>> {
        Ok(match (&key.ty, &distance.ty) {
            (key, offset) if key.is_numeric() && offset.is_numeric() => {
                functions::coerce(distance, key, self.settings)?.constant()?
            }
            (Type::Date, Type::DayTime(Unit::Day, Unit::Day)) => match distance.constant()? {
                Some(ScalarValue::DurationMicrosecond(Some(micros))) => {
                    i32::try_from(micros / MICROS_PER_DAY).ok().map(ScalarValue::from)
                }
                _ => None,
            },
            (Type::Timestamp, offset) if offset.is_interval() => {
                let offset = distance.constant()?;
                let is_exact = matches!(offset,
                    Some(ScalarValue::DurationMicrosecond(Some(micros))) if micros.abs() < MICROS_PER_DAY);
                if !is_exact && self.settings.zone != Zone::UTC {
                    refuse!("a RANGE frame of days or months over timestamps outside UTC");
                }
                offset
            }
            (Type::Date, Type::Int | Type::YearMonth(..))
            | (Type::TimestampNtz, Type::YearMonth(..) | Type::DayTime(..)) => {
                distance.constant()?
            }
            (key, _) if key.is_interval() => refuse!("a RANGE frame with an offset over intervals"),
            _ => None,
        })
    }

    fn offset_frame_name(&self, name: &str, offset: Option<&Typed>) -> Result<String> {
        let mut offset = offset.cloned().unwrap_or_else(|| Typed::int(1));
        if name == "lag" {
            let negative = self.function("negative", vec![offset])?.constant()?;
            offset = Typed::null().named(negative.map(|n| n.to_string()).unwrap_or_default());
        }
        Ok(format!("ROWS BETWEEN {0} FOLLOWING AND {0} FOLLOWING", offset.name))
    }
}

/// Leaves out constant keys, which separate no rows.
fn over_keys(
    partition_by: Vec<Typed>,
    order_by: Vec<Typed>,
    spec: &WindowSpec,
    frame: WindowFrame,
) -> Result<Over> {
    let varies = |key: &Typed| !matches!(key.constant(), Ok(Some(_)));
    let mut over = Over { partition_by: Vec::new(), order_by: Vec::new(), frame };
    for key in partition_by.into_iter().filter(varies) {
        over.partition_by.push(grouping_key(key)?.expr);
    }
    for (value, key) in order_by.into_iter().zip(&spec.order_by) {
        let value = sort_key(value)?;
        if varies(&value) {
            over.order_by.push(value.expr.sort(key.ascending, key.nulls_first));
        }
    }
    if over.order_by.is_empty() && over.frame.units == WindowFrameUnits::Range {
        if has_offset(&over.frame) {
            refuse!("a RANGE frame with an offset over a constant");
        }
        over.frame = WindowFrame::new(None);
    }
    Ok(over)
}

/// Adds one node for each distinct partitioning and order.
pub(crate) fn apply(
    mut plan: LogicalPlan,
    mut functions: Vec<(String, Expr)>,
) -> Result<LogicalPlan> {
    let layout = |function: &Expr| match function {
        Expr::WindowFunction(f) => Some((f.params.partition_by.clone(), f.params.order_by.clone())),
        _ => None,
    };
    while let Some(wanted) = functions.first().map(|(_, first)| layout(first)) {
        let alike = functions.extract_if(.., |(_, function)| layout(function) == wanted);
        let alike = alike.map(|(column, function)| function.alias(column)).collect();
        plan = build::window(plan, alike)?;
    }
    Ok(plan)
}

fn definition<'a>(
    mut window: &'a sql::Window,
    named: &'a [(String, sql::Window)],
) -> Result<&'a WindowSpec> {
    for _ in 0..=named.len() {
        match window {
            sql::Window::Spec(spec) => return Ok(spec),
            sql::Window::Named(name) => match named.iter().find(|(n, _)| same_name(n, name)) {
                Some((_, next)) => window = next,
                None => reject!("the window {name} is not defined in a WINDOW clause"),
            },
        }
    }
    reject!("the WINDOW clause defines a window by itself")
}

/// The written frame, or the one that Spark assumes.
fn frame_of(function: &str, spec: &WindowSpec) -> Result<Frame> {
    let from_start = |unit, end| Frame { unit, start: FrameBound::UnboundedPreceding, end };
    let required = match function {
        "nth_value" => None,
        "cume_dist" => Some(from_start(FrameUnit::Range, FrameBound::CurrentRow)),
        _ => (functions::kind(function) == Some(Kind::Window))
            .then(|| from_start(FrameUnit::Rows, FrameBound::CurrentRow)),
    };
    Ok(match (spec.frame.as_deref(), required) {
        (Some(written), Some(required))
            if *written != required || matches!(function, "lag" | "lead") =>
        {
            reject!("the window function {function} cannot take this frame")
        }
        (_, Some(required)) => required,
        (Some(written), None) => written.clone(),
        (None, None) if spec.order_by.is_empty() => {
            from_start(FrameUnit::Rows, FrameBound::UnboundedFollowing)
        }
        (None, None) => from_start(FrameUnit::Range, FrameBound::CurrentRow),
    })
}

fn offset(bound: &WindowFrameBound) -> Option<&ScalarValue> {
    match bound {
        WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => {
            Some(offset).filter(|offset| !offset.is_null())
        }
        WindowFrameBound::CurrentRow => None,
    }
}

fn has_offset(frame: &WindowFrame) -> bool {
    offset(&frame.start_bound).or(offset(&frame.end_bound)).is_some()
}

fn is_backwards(start: &WindowFrameBound, end: &WindowFrameBound) -> bool {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    match (start, end) {
        (Following(start), _) if start.is_null() => true,
        (_, Preceding(end)) if end.is_null() => true,
        (Following(_), Preceding(_) | CurrentRow) | (CurrentRow, Preceding(_)) => true,
        (Preceding(near), Preceding(far)) => !near.is_null() && near < far,
        (Following(far), Following(near)) => !near.is_null() && near < far,
        _ => false,
    }
}

fn keys_name(spec: &WindowSpec, partition_by: &[Typed], order_by: &[Typed]) -> String {
    let mut name = String::new();
    if !partition_by.is_empty() {
        name = format!("PARTITION BY {} ", listed(partition_by));
    }
    let keys = order_by.iter().zip(&spec.order_by).map(|(value, key)| {
        let direction = if key.ascending { "ASC" } else { "DESC" };
        let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
        format!("{} {direction} NULLS {nulls}", value.name)
    });
    if !order_by.is_empty() {
        name += &format!("ORDER BY {} ", keys.collect::<Vec<_>>().join(", "));
    }
    name
}
