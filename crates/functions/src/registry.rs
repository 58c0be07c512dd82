//! Every function, by name.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use datafusion::logical_expr::{Expr, Volatility};

use crate::call::Call;
use crate::error::{invalid, unsupported};
use crate::kernel::any_node;
use crate::{Modifiers, Result, Settings, Type, Typed, aggregate, generator, scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Aggregate,
    /// A function that needs an `OVER` clause.
    Window,
    Generator,
}

/// The upper bound for a function that takes any number of arguments.
pub(crate) const MANY: usize = usize::MAX;

pub(crate) struct Function {
    /// Separated by spaces.
    names: &'static str,
    arity: RangeInclusive<usize>,
    pub build: Build,
}

pub(crate) type BuildRow = fn(Call) -> Result<Typed>;
pub(crate) type BuildGroup = fn(Call, &Modifiers) -> Result<Typed>;

pub(crate) enum Build {
    Scalar(BuildRow),
    Aggregate(BuildGroup),
    Window(BuildGroup),
    Generator(BuildRow),
}

impl Function {
    pub const fn scalar(
        names: &'static str,
        arity: RangeInclusive<usize>,
        build: BuildRow,
    ) -> Self {
        Self { names, arity, build: Build::Scalar(build) }
    }

    pub const fn aggregate(
        names: &'static str,
        arity: RangeInclusive<usize>,
        build: BuildGroup,
    ) -> Self {
        Self { names, arity, build: Build::Aggregate(build) }
    }

    pub const fn window(
        names: &'static str,
        arity: RangeInclusive<usize>,
        build: BuildGroup,
    ) -> Self {
        Self { names, arity, build: Build::Window(build) }
    }

    pub const fn generator(
        names: &'static str,
        arity: RangeInclusive<usize>,
        build: BuildRow,
    ) -> Self {
        Self { names, arity, build: Build::Generator(build) }
    }
}

fn families() -> impl Iterator<Item = &'static (&'static str, &'static [Function])> {
    scalar::FAMILIES.iter().chain(aggregate::FAMILIES).chain(generator::FAMILIES)
}

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let functions = families().flat_map(|(_, functions)| *functions);
    functions
        .flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
        .collect()
});

/// One name of one function or operator.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    pub family: &'static str,
    pub name: &'static str,
}

pub fn listing() -> impl Iterator<Item = Listing> {
    families().flat_map(|&(family, functions)| {
        let names = functions.iter().flat_map(|function| function.names.split(' '));
        names.map(move |name| Listing { family, name })
    })
}

pub fn kind(name: &str) -> Option<Kind> {
    BY_NAME.get(name.to_ascii_lowercase().as_str()).map(|function| match function.build {
        Build::Scalar(_) => Kind::Scalar,
        Build::Aggregate(_) => Kind::Aggregate,
        Build::Window(_) => Kind::Window,
        Build::Generator(_) => Kind::Generator,
    })
}

/// Finds a function and checks the number of its arguments.
pub(crate) fn begin(
    name: &str,
    args: Vec<Typed>,
    settings: &Settings,
) -> Result<(&'static Build, Call)> {
    let name = name.to_ascii_lowercase();
    let function = BY_NAME.get(name.as_str()).ok_or_else(|| {
        let distances =
            BY_NAME.keys().map(|known| (strsim::damerau_levenshtein(&name, known), *known));
        match distances.min().filter(|&(distance, _)| distance <= 2 && distance * 3 < name.len()) {
            Some((_, nearest)) => unsupported!("the function {name} (did you mean {nearest}?)"),
            None => unsupported!("the function {name}"),
        }
    })?;
    if !function.arity.contains(&args.len()) {
        let expected = match function.arity.clone().into_inner() {
            (least, MANY) => format!("at least {least}"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        return Err(invalid!(
            "[WRONG_NUM_ARGS] {name} takes {expected} arguments, not {}",
            args.len()
        ));
    }
    if args.iter().any(crate::lambda::is_lambda) && !scalar::higher_order::takes_lambda(&name) {
        return Err(invalid!(
            "[INVALID_LAMBDA_FUNCTION_CALL] {name} does not take a lambda function"
        ));
    }
    Ok((&function.build, Call::new(&name, with_voids_named(&name, args), settings)))
}

/// For these functions Spark puts `NULL` in place of a value of type `void`, which shows in the name.
fn with_voids_named(function: &str, mut args: Vec<Typed>) -> Vec<Typed> {
    const FUNCTIONS: &str = "array_distinct array_join bit_and bit_count bit_or bit_xor \
        cardinality date_add date_sub dateadd format_number get_json_object json_array_length \
        json_object_keys map_entries map_keys map_values mask parse_url size sort_array \
        soundex str_to_map timestamp_micros timestamp_millis timestamp_seconds to_json \
        to_unix_timestamp unix_date unix_micros unix_millis unix_seconds unix_timestamp";
    let is_void = |arg: &Typed| arg.ty == Type::Null;
    let first = match function {
        _ if !args.iter().any(is_void) => return args,
        "%" | "div" | "mod" | "pmod" if args.iter().all(is_void) => 0,
        "array_repeat" => 1,
        _ if FUNCTIONS.split(' ').any(|name| name == function) => 0,
        _ => return args,
    };
    for arg in args[first..].iter_mut().filter(|arg| is_void(arg)) {
        "NULL".clone_into(&mut arg.name);
    }
    args
}

/// Plans a scalar function or an operator.
pub fn call(name: &str, args: Vec<Typed>, settings: &Settings) -> Result<Typed> {
    match begin(name, args, settings)? {
        (Build::Scalar(build), call) => build(call).map(Typed::computed),
        _ => Err(invalid!("{name} works on several rows, and is not allowed here")),
    }
}

/// Whether the same rows, in any order, always give the same result. Subqueries are not examined.
pub fn is_repeatable(expr: &Expr) -> bool {
    !any_node(expr, |node| match node {
        Expr::ScalarFunction(call) => call.func.signature().volatility != Volatility::Immutable,
        Expr::AggregateFunction(call) => aggregate::depends_on_order(call.func.name()),
        Expr::WindowFunction(call) => aggregate::window::depends_on_ties(call),
        _ => false,
    })
}
