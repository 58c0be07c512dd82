//! Spark SQL text as unresolved plans.
//!
//! [`split_script`] cuts a script into statements and [`Source::parse`] reads each one. The
//! grammar is Spark's own, so whatever parses is either represented in full or refused by name.

mod data_type;
mod error;
mod expr;
mod frame;
mod json_type;
mod lexer;
mod markers;
mod parser;
mod plan;
mod script;
mod statement;
mod walk;

pub use data_type::{DataType, Field};
pub use error::{Error, ErrorKind, Result};
pub use expr::{
    Call, Expr, Frame, FrameBound, FrameUnit, IntervalUnit, Literal, SortKey, Star, Window,
    WindowSpec,
};
pub use frame::{ColumnMatch, DataFrame, Files, LocalRows, Sampling, Transform};
pub use json_type::{column_metadata, parse_json_type};
pub use markers::inline_parameters;
pub use parser::{MAX_DEPTH, MAX_GROUPING_SETS};
pub use plan::{
    AsOf, Grouping, Join, JoinCriteria, JoinKind, LateralView, Pivot, Plan, Recursion, Select,
    SetOperator, TableName, Unpivot, UnpivotGroup, quote_if_needed,
};
pub use script::{MAX_SCRIPT_BYTES, Parameters, Source, Variables, split_script};
pub use statement::*;
pub use walk::FrameUse;

use parser::Parser;

/// Parses one statement that has no parameters or variables.
pub fn parse_statement(text: &str) -> Result<Statement> {
    Parser::run(text, &Parameters::new(), |parser| parser.statement())
}

/// Parses one expression, which may have an alias.
pub fn parse_expr(text: &str) -> Result<Expr> {
    Parser::run(text, &Parameters::new(), |parser| parser.named_expression())
}

pub fn parse_data_type(text: &str) -> Result<DataType> {
    Parser::run(text, &Parameters::new(), |parser| parser.data_type())
}

/// Parses a type, a list of columns or either in JSON, as the DataFrame API takes them.
pub fn parse_type_or_schema(text: &str) -> Result<DataType> {
    if text.trim_start().starts_with(['{', '"']) {
        return parse_json_type(text);
    }
    if text.trim().is_empty() {
        return Ok(DataType::Struct(Vec::new()));
    }
    parse_data_type(text).or_else(|as_type| match as_type.kind {
        ErrorKind::Syntax(_) => parse_schema(text).map(DataType::Struct),
        ErrorKind::Unsupported(_) => parse_schema(text).map(DataType::Struct).or(Err(as_type)),
    })
}

/// Parses a name of one or more parts, such as ``a.`b c` ``.
pub fn parse_name(text: &str) -> Result<TableName> {
    Parser::run(text, &Parameters::new(), |parser| parser.table_name())
}

/// Parses a decimal number of up to 38 digits, with the least precision and scale that hold it.
pub fn parse_decimal(text: &str) -> Option<Literal> {
    parser::parse_decimal(&text.to_uppercase())
}

/// Parses a list of columns such as `a INT, b STRING`.
pub fn parse_schema(text: &str) -> Result<Vec<Field>> {
    Parser::run(text, &Parameters::new(), |parser| parser.fields())
}
