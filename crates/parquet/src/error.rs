use std::borrow::Cow;

use parquet::errors::ParquetError;

use crate::Mismatch;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a [`Source`](crate::Source) could not supply bytes. It should name the file.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file} is not readable Parquet: {reason}")]
    Unreadable { file: String, reason: String },
    #[error(transparent)]
    Source(SourceError),
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    #[error("could not write the new file: {0}")]
    Write(#[from] std::io::Error),
    #[error("could not encode the new file: {0}")]
    Encode(#[from] ParquetError),
    #[error(
        "could not use a temporary file in {folder} to sort (TMPDIR names another folder): {cause}"
    )]
    Spill { folder: String, cause: std::io::Error },
    #[error("the work was stopped")]
    Stopped,
}

/// What is wrong with some bytes, before it is known which file they came from.
#[derive(Debug)]
pub(crate) struct Fault(Cow<'static, str>);

pub(crate) type Parsed<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn in_file(self, file: &str) -> Error {
        Error::Unreadable { file: file.to_owned(), reason: self.0.into_owned() }
    }

    pub fn in_column(self, file: &str, column: &str) -> Error {
        Self::from(format!("{} (column {column})", self.0)).in_file(file)
    }

    pub fn in_output(self) -> Error {
        Error::Encode(self.into())
    }
}

impl From<Fault> for ParquetError {
    fn from(fault: Fault) -> Self {
        Self::General(fault.0.into_owned())
    }
}

impl From<&'static str> for Fault {
    fn from(reason: &'static str) -> Self {
        Self(reason.into())
    }
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self(reason.into())
    }
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        error.to_string().into()
    }
}

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
