//! One call being planned: its arguments are coerced, then it becomes an expression.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewBuilder};
use datafusion::logical_expr::{Expr, ScalarUDF, Signature, Volatility};

use crate::coercion::{casts_implicitly, common_type};
use crate::column::Writer;
use crate::error::invalid;
use crate::kernel::{Batch, Body, Code, Kernel};
use crate::pattern::Pattern;
use crate::value::Value;
use crate::{Error, Result, Settings, Type, Typed, Zone, coerce};

pub(crate) struct Call {
    /// The name that was called, in lower case.
    pub name: String,
    pub args: Vec<Typed>,
    pub settings: Settings,
    title: Option<String>,
    detail: String,
    bad_data: BadData,
    volatility: Volatility,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum BadData {
    Fails,
    /// Fails only because ANSI mode is on.
    FailsUnderAnsi,
    GivesNull,
}

impl Call {
    pub fn new(name: &str, args: Vec<Typed>, settings: &Settings) -> Self {
        Self {
            name: name.to_owned(),
            args,
            settings: *settings,
            title: None,
            detail: String::new(),
            bad_data: if name.starts_with("try_") { BadData::GivesNull } else { BadData::Fails },
            volatility: Volatility::Immutable,
        }
    }

    /// A step that no setting affects.
    pub fn plain(name: &str, args: Vec<Typed>) -> Self {
        Self::new(name, args, &Settings::PLAIN)
    }

    pub fn ty(&self, index: usize) -> &Type {
        &self.args[index].ty
    }

    pub fn types(&self) -> Vec<Type> {
        self.args.iter().map(|arg| arg.ty.clone()).collect()
    }

    pub fn arg(&self, index: usize) -> Typed {
        self.args[index].clone()
    }

    pub fn expr(&self, index: usize) -> Expr {
        self.args[index].expr.clone()
    }

    /// The element type of an argument that must be an array.
    pub fn element(&self, index: usize) -> Result<Type> {
        match self.ty(index) {
            Type::Array(element) => Ok(*element.clone()),
            _ => Err(self.mismatch(&format!("an array as argument {}", index + 1))),
        }
    }

    /// The key and value types of an argument that must be a map.
    pub fn sides(&self, index: usize) -> Result<(Type, Type)> {
        match self.ty(index) {
            Type::Map(key, value) => Ok((*key.clone(), *value.clone())),
            Type::Null
                if matches!(self.name.as_str(), "map_keys" | "map_values" | "map_entries") =>
            {
                Ok((Type::Null, Type::Null))
            }
            _ => Err(self.mismatch(&format!("a map as argument {}", index + 1))),
        }
    }

    /// Whether overflow is an error rather than wrapping round.
    pub fn is_checked(&self) -> bool {
        self.settings.ansi || self.name.starts_with("try_")
    }

    /// The zone in which an argument's clock time is read.
    pub fn zone_of(&self, index: usize) -> Zone {
        if *self.ty(index) == Type::Timestamp { self.settings.zone } else { Zone::UTC }
    }

    /// Plans another function with the same settings.
    pub fn call<const N: usize>(&self, name: &str, args: [Typed; N]) -> Result<Typed> {
        args.iter().try_for_each(Typed::ensure_copyable)?;
        crate::call(name, args.into(), &self.settings)
    }

    pub fn mismatch(&self, expected: &str) -> Error {
        let types: Vec<_> = self.args.iter().map(|arg| arg.ty.sql()).collect();
        let (title, types) = (self.title(), types.join(", "));
        invalid!("[DATATYPE_MISMATCH] {title} needs {expected}, but was given ({types})")
    }

    pub fn require(self, holds: bool, expected: &str) -> Result<Self> {
        if holds { Ok(self) } else { Err(self.mismatch(expected)) }
    }

    /// Casts the arguments as Spark does unasked. The last type stands for any further arguments.
    pub fn takes(mut self, types: &[Type]) -> Result<Self> {
        let repeated = types.iter().chain(types.last().into_iter().cycle());
        for (index, ty) in (0..self.args.len()).zip(repeated) {
            self = self.takes_at(index, ty)?;
        }
        Ok(self)
    }

    /// For the functions that convert nothing to a string.
    pub fn only_strings(self) -> Result<Self> {
        let are_strings = self.args.iter().all(|arg| matches!(arg.ty, Type::String | Type::Null));
        self.require(are_strings, "strings")?.cast_all(&Type::String)
    }

    pub fn takes_at(self, index: usize, ty: &Type) -> Result<Self> {
        if !casts_implicitly(self.ty(index), ty, self.settings.ansi) {
            return Err(self.mismatch(&format!("{} as argument {}", ty.sql(), index + 1)));
        }
        self.cast_at(index, ty)
    }

    pub fn cast_at(mut self, index: usize, ty: &Type) -> Result<Self> {
        if self.ty(index) != ty {
            self.args[index] = coerce(self.arg(index), ty, &self.settings)?;
        }
        Ok(self)
    }

    pub fn cast_all(self, ty: &Type) -> Result<Self> {
        (0..self.args.len()).try_fold(self, |call, index| call.cast_at(index, ty))
    }

    /// Casts some of the arguments to their common type.
    pub fn unify(self, indices: impl Iterator<Item = usize> + Clone) -> Result<(Self, Type)> {
        let types: Vec<_> = indices.clone().map(|index| self.ty(index).clone()).collect();
        let ty =
            common_type(&types, &self.settings).map_err(|_| self.mismatch("values of one type"))?;
        Ok((indices.into_iter().try_fold(self, |call, index| call.cast_at(index, &ty))?, ty))
    }

    pub fn unify_all(self) -> Result<(Self, Type)> {
        let all = 0..self.args.len();
        self.unify(all)
    }

    /// Supplies an omitted argument, which then shows in the column's name.
    pub fn or(mut self, index: usize, default: Typed) -> Self {
        if self.args.len() == index {
            self.args.push(default);
        }
        self
    }

    /// Replaces the arguments, keeping the column's name.
    pub fn with_args(self, args: Vec<Typed>) -> Self {
        let title = self.title();
        Self { args, ..self.titled(title) }
    }

    pub fn titled(self, title: String) -> Self {
        Self { title: Some(title), ..self }
    }

    /// Names the column as if another function had been called.
    pub fn shown_as(self, name: &str) -> Self {
        let title = format!("{name}({})", self.arg_names());
        self.titled(title)
    }

    pub fn in_capitals(self) -> Self {
        let name = self.name.to_uppercase();
        self.shown_as(&name)
    }

    /// Names the column `(a operator b)`, unless this is an operator's `try_` form.
    pub fn infix(self, operator: &str) -> Self {
        if self.name.starts_with("try_") {
            return self;
        }
        let title = format!("({} {operator} {})", self.args[0].name, self.args[1].name);
        self.titled(title)
    }

    pub fn arg_names(&self) -> String {
        self.args.iter().map(|arg| arg.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub fn title(&self) -> String {
        self.title.clone().unwrap_or_else(|| format!("{}({})", self.name, self.arg_names()))
    }

    /// Records something that the body captures and that the arguments do not show.
    pub fn depending_on(mut self, detail: impl Debug) -> Self {
        let _ = write!(self.detail, "{detail:?}");
        self
    }

    pub fn with_volatility(self, volatility: Volatility) -> Self {
        Self { volatility, ..self }
    }

    /// Bad data gives null, in either mode.
    pub fn or_null(self) -> Self {
        Self { bad_data: BadData::GivesNull, ..self }
    }

    /// Bad data gives null unless ANSI mode is on.
    pub fn or_null_unless_ansi(self) -> Self {
        if self.settings.ansi && self.bad_data != BadData::GivesNull {
            return Self { bad_data: BadData::FailsUnderAnsi, ..self };
        }
        self.or_null()
    }

    /// The value of an argument that Spark requires to be constant.
    pub fn constant(&self, index: usize) -> Result<Value<'static>> {
        let varies = || self.mismatch(&format!("a constant as argument {}", index + 1));
        self.args[index].value()?.ok_or_else(varies)
    }

    /// An argument that is a pattern. If it is a constant, a fault in it is an error now.
    pub fn pattern<P: Send>(
        &self,
        index: usize,
        compile: fn(&str) -> Result<P>,
    ) -> Result<Pattern<P>> {
        match self.args[index].value() {
            Ok(Some(Value::Str(text))) => Pattern::fixed(&text, compile),
            _ => Ok(Pattern::varying(compile)),
        }
    }

    /// Finishes with an expression of DataFusion's own.
    pub fn native(self, ty: Type, expr: Expr) -> Result<Typed> {
        let nullable = self.args.iter().any(|arg| arg.nullable);
        Ok(Typed::new(expr, ty, nullable, self.title()))
    }

    /// Finishes with what other calls have built.
    pub fn means(&self, result: Typed) -> Result<Typed> {
        Ok(result.named(self.title()))
    }

    /// Finishes with a function of whole arrays.
    pub fn arrays(
        self,
        ty: Type,
        body: impl Fn(&Batch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.finish(ty, Box::new(body))
    }

    /// What tells this call from another of the same name and arguments.
    pub fn identity(&self, result: &Type) -> String {
        let Settings { ansi, zone, legacy_time_parser, last_map_key_wins, .. } = self.settings;
        let (types, detail) = (self.types(), &self.detail);
        format!(
            "{types:?} {result} {ansi} {zone} {legacy_time_parser} {last_map_key_wins} {:?} {detail}",
            self.bad_data
        )
    }

    fn finish(self, ty: Type, body: Body) -> Result<Typed> {
        let title = self.title();
        let kernel = Kernel {
            key: self.identity(&ty),
            name: self.name,
            output: ty.to_arrow(),
            signature: Signature::user_defined(self.volatility),
            needs_guard: self.bad_data == BadData::FailsUnderAnsi,
            body: Code(body),
        };
        let args = self.args.into_iter().map(|arg| arg.expr).collect();
        Ok(Typed::new(ScalarUDF::new_from_impl(kernel).call(args), ty, true, title))
    }

    /// Finishes with a function of one row, which gives null if any argument is null.
    pub fn rows(self, ty: Type, row: impl Row) -> Result<Typed> {
        self.row_kernel(ty, true, Box::new(row), None)
    }

    /// Finishes with a function of one row, which sees nulls too.
    pub fn rows_with_nulls(self, ty: Type, row: impl Row) -> Result<Typed> {
        self.row_kernel(ty, false, Box::new(row), None)
    }

    /// Like [`Self::rows`], but first offers each batch to a faster way, which may decline it.
    pub fn rows_after(self, ty: Type, shortcut: Option<Shortcut>, row: impl Row) -> Result<Typed> {
        self.row_kernel(ty, true, Box::new(row), shortcut)
    }

    fn row_kernel(
        self,
        ty: Type,
        skips_nulls: bool,
        row: Box<dyn Row>,
        shortcut: Option<Shortcut>,
    ) -> Result<Typed> {
        let (output, is_lenient) = (ty.clone(), self.bad_data == BadData::GivesNull);
        self.arrays(ty, move |batch| {
            if let Some(array) = shortcut.as_ref().and_then(|shortcut| shortcut(batch)) {
                return Ok(array);
            }
            let mut writer = Writer::new(&output, batch.rows);
            batch.each_row(&mut |values| {
                if skips_nulls && values.iter().any(Value::is_null) {
                    return writer.push(&Value::Null);
                }
                match row(values) {
                    Ok(ref value) => writer.push(value),
                    Err(Error::Data(_)) if is_lenient => writer.push(&Value::Null),
                    Err(error) => Err(error),
                }
            })?;
            writer.finish()
        })
    }

    /// Like [`Self::rows`] for a string result, which is written to a buffer that is reused.
    pub fn text(
        self,
        row: impl Fn(&[Value], &mut String) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let required = self.args.len();
        self.text_with_nulls_from(required, row)
    }

    /// Like [`Self::text`], but only a null among the first `required` arguments gives null.
    pub fn text_with_nulls_from(
        self,
        required: usize,
        row: impl Fn(&[Value], &mut String) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.arrays(Type::String, move |batch| {
            let mut builder = StringViewBuilder::with_capacity(batch.rows);
            let mut text = String::new();
            batch.each_row(&mut |values| {
                if values[..required].iter().any(Value::is_null) {
                    builder.append_null();
                    return Ok(());
                }
                text.clear();
                row(values, &mut text)?;
                Ok(builder.try_append_value(&text)?)
            })?;
            Ok(Arc::new(builder.finish()))
        })
    }
}

pub(crate) trait Row:
    for<'a> Fn(&'a [Value<'a>]) -> Result<Value<'a>> + Send + Sync + 'static
{
}

impl<F: for<'a> Fn(&'a [Value<'a>]) -> Result<Value<'a>> + Send + Sync + 'static> Row for F {}

pub(crate) type Shortcut = Box<dyn Fn(&Batch) -> Option<ArrayRef> + Send + Sync>;
