//! Notebook files, their graph, its scheduler and its Python workers.
//!
//! Parse a [`Graph`], read its notebooks from a [`Library`] with [`Program::load`], then
//! [`Program::check`] or [`Program::run`] it on any [`Session`].

mod check;
mod error;
mod graph;
mod instructions;
mod library;
mod notebook;
mod outcome;
mod outline;
mod program;
mod record;
mod resume;
mod schedule;
mod session;
mod text;
mod value;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{CellError, Error, Failure, Place, Result};
pub use graph::{Activity, Graph};
pub use library::{Lakehouse, Library, notebook_at};
pub use outcome::{ActivityReport, Problem, Report, Status, ViewUse};
pub use outline::{Effect, Outline};
pub use program::{Coming, Program, Script};
pub use record::Record;
pub use schedule::Progress;
pub use session::{Caller, Connection, ScriptError, Session};
pub use text::{read_text, text_from};
pub use value::{Parameters, Value, parameters_from};
pub use workers::{Message, Workers};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
