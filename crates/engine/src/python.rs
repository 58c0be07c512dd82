//! Python functions inside queries. Their batches go to other processes.
//!
//! A request is the length of the pickled function as four little-endian bytes, that function, and
//! an Arrow IPC stream of its arguments, with the settings as the schema's metadata. A reply is a
//! zero byte and a stream of one column, or any other byte and an error as text.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, NullArray, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};
use lakewarden_functions::{Type, Typed};
use lakewarden_resolver::{BoxError, UserFunction};
use lakewarden_tables::Defaults;
use tokio_util::sync::CancellationToken;

use crate::exchange;

/// Runs a request in some Python process. The call blocks, and many may be made at once.
pub trait Python: Send + Sync {
    /// The function's paths are relative to `defaults`. An error means that no reply came, as when
    /// the process died.
    fn evaluate(
        &self,
        request: Bytes,
        defaults: &Defaults,
        cancellation: &CancellationToken,
    ) -> Result<Bytes, String>;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PythonFunction {
    pub name: String,
    pub returns: Type,
    /// PySpark's number for the way that the function takes and gives values.
    pub eval_type: i32,
    /// Whether it is called with `collect_list(struct(...))` of its arguments.
    pub aggregates: bool,
    /// The function, as the client pickled it.
    pub command: Bytes,
    /// The client's Python, such as `3.11`.
    pub python_version: String,
    /// The names of the last arguments.
    pub keywords: Vec<String>,
}

impl PythonFunction {
    fn column_name(&self, args: &[Typed]) -> String {
        let positional = args.len().saturating_sub(self.keywords.len());
        let shown = args.iter().enumerate().map(|(at, Typed { name, .. })| {
            let gathered = || name.strip_prefix("collect_list(struct(")?.strip_suffix("))");
            match at.checked_sub(positional) {
                _ if self.aggregates => gathered().unwrap_or(name).to_owned(),
                Some(keyword) => format!("{} => {name}", self.keywords[keyword]),
                None => name.clone(),
            }
        });
        format!("{}({})", self.name, shown.collect::<Vec<_>>().join(", "))
    }
}

/// The way to Python, for one statement.
#[derive(Clone)]
pub(crate) struct Evaluator {
    pub python: Arc<dyn Python>,
    pub settings: HashMap<String, String>,
    pub defaults: Defaults,
    pub cancellation: CancellationToken,
}

pub(crate) struct PythonCall {
    pub function: Arc<PythonFunction>,
    pub evaluator: Evaluator,
}

impl UserFunction for PythonCall {
    fn call(&self, args: Vec<Typed>) -> Result<Typed, BoxError> {
        let function = &self.function;
        let field = |(at, arg): (usize, &Typed)| exchange::field(&format!("_{at}"), &arg.ty);
        let mut fields: Vec<_> = args.iter().enumerate().map(field).collect();
        let name = function.column_name(&args);
        // As in Spark, a function without arguments learns the number of rows from a column.
        if args.is_empty() {
            fields.push(Field::new("rows", DataType::Null, true));
        }
        let mut metadata = self.evaluator.settings.clone();
        metadata.extend([
            ("arguments".to_owned(), args.len().to_string()),
            ("eval_type".to_owned(), function.eval_type.to_string()),
            ("keywords".to_owned(), function.keywords.join(" ")),
            ("python_version".to_owned(), function.python_version.clone()),
        ]);
        let kernel = Kernel {
            name: format!("python:{}", function.name),
            function: function.clone(),
            evaluator: self.evaluator.clone(),
            arguments: Arc::new(Schema::new_with_metadata(fields, metadata)),
            signature: Signature::user_defined(Volatility::Volatile),
        };
        let expr =
            ScalarUDF::new_from_impl(kernel).call(args.into_iter().map(|it| it.expr).collect());
        Ok(Typed::new(expr, function.returns.clone(), true, name))
    }
}

struct Kernel {
    name: String,
    function: Arc<PythonFunction>,
    evaluator: Evaluator,
    arguments: SchemaRef,
    signature: Signature,
}

/// Whether it is a call of a pandas or Arrow function of whole columns, which takes so little
/// time for each row that the trip to Python outweighs a batch.
pub(crate) fn takes_columns(expr: &PhysicalExprRef) -> bool {
    const EVAL_TYPES: [i32; 4] = [200, 204, 250, 251];
    let call = expr.downcast_ref::<ScalarFunctionExpr>();
    let function = call.map(|call| call.fun().inner().as_ref() as &dyn Any);
    let kernel = function.and_then(|function| function.downcast_ref::<Kernel>());
    kernel.is_some_and(|kernel| EVAL_TYPES.contains(&kernel.function.eval_type))
}

impl Kernel {
    fn evaluate(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let PythonFunction { name, command, returns, .. } = self.function.as_ref();
        let length = u32::try_from(command.len())
            .map_err(|_| exec_datafusion_err!("the Python function {name} is too large"))?;
        let batch = exchange::convert(arguments, rows, &self.arguments)?;
        let request = exchange::encode(&batch, [&length.to_le_bytes()[..], command].concat())?;
        drop(batch);
        let Evaluator { python, defaults, cancellation, .. } = &self.evaluator;
        let reply =
            tokio::task::block_in_place(|| python.evaluate(request.into(), defaults, cancellation))
                .map_err(|cause| {
                    exec_datafusion_err!("cannot run the Python function {name}: {cause}")
                })?;
        let Some((0, stream)) = reply.split_first() else {
            let cause = String::from_utf8_lossy(reply.get(1..).unwrap_or_default());
            return exec_err!("[PYTHON_EXCEPTION] the Python function {name} failed\n{cause}");
        };
        let result = Arc::new(Schema::new(vec![Field::new("_0", returns.to_arrow(), true)]));
        match exchange::decode(stream, &result)?.columns() {
            [values] if values.len() == rows => Ok(values.clone()),
            _ => exec_err!("the Python function {name} did not give a value for each row"),
        }
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(given.into())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.function.returns.to_arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = call.number_rows;
        if rows == 0 {
            return Ok(new_empty_array(&self.function.returns.to_arrow()).into());
        }
        let arguments = call.args.into_iter().map(|argument| argument.into_array(rows));
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
        if arguments.is_empty() {
            arguments.push(Arc::new(NullArray::new(rows)));
        }
        Ok(self.evaluate(&arguments, rows)?.into())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function && self.arguments == other.arguments
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
