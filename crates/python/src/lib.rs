//! `lakewarden._native`: command lines in, results out. The typed API is Python, in `python/`.

mod callbacks;
mod waiting;

use std::ffi::OsString;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use lakewarden_cli::{Exit, FrontEnd, Problem};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use self::callbacks::Session;

/// A command's result. Each form is made only when it is asked for.
#[pyclass(frozen, module = "lakewarden._native")]
struct Outcome(lakewarden_cli::Outcome);

#[pymethods]
impl Outcome {
    #[getter]
    fn exit_code(&self) -> u8 {
        self.0.exit as u8
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.written(true))
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| Ok(console::strip_ansi_codes(&self.written(false)?).into_owned()))
    }

    /// A query's rows, by Arrow's C stream interface.
    fn arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = py.detach(|| self.0.view().arrow()).map_err(|error| raise(error.into()))?;
        let schema = batches.first().map(RecordBatch::schema);
        let schema = schema.ok_or_else(|| PyValueError::new_err("this is not a query's result"))?;
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(reader)),
            c"arrow_array_stream",
        )
    }
}

impl Outcome {
    fn written(&self, as_json: bool) -> PyResult<String> {
        let mut text = Vec::new();
        self.0.view().write(as_json, &mut text).map_err(|error| raise(error.into()))?;
        Ok(String::from_utf8(text)?)
    }
}

/// The calling program's side of one call: a [`FrontEnd`]'s JSON, and what JSON cannot hold.
#[derive(FromPyObject)]
struct Caller {
    settings: String,
    tokens: Option<Py<PyAny>>,
    utilities: Option<Py<PyAny>>,
    spark: Option<Py<PyAny>>,
    /// Whether to work on the calling thread, so that Fabric's own calls get any interrupt.
    is_direct: bool,
}

impl Caller {
    fn run<T: Send + 'static>(
        self,
        py: Python<'_>,
        work: impl FnOnce(FrontEnd) -> T + Send + 'static,
    ) -> PyResult<T> {
        lakewarden_cli::redirect(callbacks::write);
        let (stop, plain) =
            (tokio_util::sync::CancellationToken::new(), front_end(&self.settings)?);
        let session = self.spark.map(|it| Arc::new(Session::new(it, stop.clone())));
        let direct = session.clone().filter(|_| self.is_direct);
        let front_end = FrontEnd {
            stop: Some(stop.clone()),
            tokens: self.tokens.map(callbacks::tokens),
            utilities: self.utilities.map(callbacks::utilities),
            spark: session.clone().map(|it| it as _),
            ..plain
        };
        if let Some(session) = direct {
            let result = py.detach(|| work(front_end));
            return session.interruption().map_or(Ok(result), Err);
        }
        waiting::until_done(
            py,
            || work(front_end),
            || {
                stop.cancel();
                session.iter().for_each(|session| session.cancel());
            },
        )
    }
}

fn front_end(json: &str) -> PyResult<FrontEnd> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn raise(Problem { exit, message }: Problem) -> PyErr {
    let class = if exit == Exit::WrongCall { "UsageError" } else { "Error" };
    let made = Python::attach(|py| {
        Ok(PyErr::from_value(py.import("lakewarden")?.getattr(class)?.call1((message,))?))
    });
    made.unwrap_or_else(|error| error)
}

/// The command, as the whole work of this process.
#[pyfunction]
fn main(py: Python<'_>, line: Vec<OsString>, settings: &str) -> PyResult<u8> {
    let front_end = front_end(settings)?;
    Ok(py.detach(|| lakewarden_cli::main(line, front_end)) as u8)
}

/// The command, printing to Python's streams.
#[pyfunction]
fn command(py: Python<'_>, line: Vec<OsString>, caller: Caller) -> PyResult<u8> {
    Ok(caller.run(py, |front_end| lakewarden_cli::main(line, front_end))? as u8)
}

#[pyfunction]
fn call(py: Python<'_>, line: Vec<OsString>, caller: Caller) -> PyResult<Outcome> {
    caller.run(py, |front_end| lakewarden_cli::call(line, front_end))?.map(Outcome).map_err(raise)
}

/// A Spark task. An executor has this module alone, without the package's exceptions.
#[pyfunction]
fn carry_out(py: Python<'_>, order: &str, may_be_repeat: bool) -> PyResult<String> {
    let reply = py.detach(|| lakewarden_cli::carry_out(order, may_be_repeat));
    reply.map_err(|problem| PyRuntimeError::new_err(problem.message))
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Outcome>()?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(carry_out, module)?)
}
