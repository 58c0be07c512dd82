//! What the paths in the log point to, and which of them are one file.

use std::borrow::Cow;

use lakewarden_store::path;
use memchr::memchr;
use percent_encoding::percent_decode_str;

use super::{Add, DeletionVector, Remove};

/// Where a path in the log points, decoded once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum FileRef<'a> {
    /// Under the table's root, spelt as a listing spells it.
    Inside(Cow<'a, str>),
    /// An absolute path, or one that climbs out of the root. One place has many addresses, so only
    /// the file's name is given: whatever bears that name may be the file meant.
    Elsewhere(String),
}

impl<'a> FileRef<'a> {
    pub fn parse(uri: &'a str) -> Self {
        let decoded = decode(uri);
        let is_scheme = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        };
        match memchr(b':', uri.as_bytes()).map(|colon| uri.split_at(colon)) {
            Some((scheme, rest)) if rest.starts_with(":/") && is_scheme(scheme) => {
                Self::Elsewhere(path::name(&decoded).into())
            }
            _ => Self::classify(decoded),
        }
    }

    pub(super) fn classify(path: Cow<'a, str>) -> Self {
        if path::is_inside(&path) {
            Self::Inside(path)
        } else {
            Self::Elsewhere(path::name(&path).into())
        }
    }

    pub fn inside(&self) -> Option<&str> {
        match self {
            Self::Inside(path) => Some(path),
            Self::Elsewhere(_) => None,
        }
    }

    pub fn into_owned(self) -> FileRef<'static> {
        match self {
            Self::Inside(path) => FileRef::Inside(path.into_owned().into()),
            Self::Elsewhere(name) => FileRef::Elsewhere(name),
        }
    }
}

pub(super) fn decode(uri: &str) -> Cow<'_, str> {
    let is_escaped = memchr(b'%', uri.as_bytes()).is_some();
    if is_escaped { percent_decode_str(uri).decode_utf8_lossy() } else { uri.into() }
}

/// The identity of a logical file: its path and its deletion vector.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct FileKey<'a>(Cow<'a, str>);

pub(crate) trait Keyed {
    fn key(&self) -> FileKey<'_>;
}

impl Keyed for Add {
    fn key(&self) -> FileKey<'_> {
        FileKey::new(&self.path, self.deletion_vector.as_deref())
    }
}

impl Keyed for Remove {
    fn key(&self) -> FileKey<'_> {
        FileKey::new(&self.path, self.deletion_vector.as_deref())
    }
}

impl<'a> FileKey<'a> {
    pub fn into_owned(self) -> FileKey<'static> {
        FileKey(self.0.into_owned().into())
    }

    fn new(path: &'a str, vector: Option<&DeletionVector>) -> Self {
        let path = decode(path);
        Self(match vector {
            None => path,
            Some(DeletionVector { storage_type, path_or_inline_dv, offset, .. }) => {
                format!("{path}\0{storage_type}{path_or_inline_dv}@{offset:?}").into()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StringMap;

    #[test]
    fn paths_are_decoded_exactly_once() {
        let add = Add::new("p=a%3Ab c+é/part.parquet", 1, StringMap::default());
        assert_eq!(add.path, "p=a%253Ab%20c%2B%C3%A9/part.parquet");
        assert_eq!(add.file().inside(), Some("p=a%3Ab c+é/part.parquet"));
    }

    #[test]
    fn paths_that_may_leave_the_root_are_known_by_name() {
        for uri in ["file:/t/a%20b", "abfss://w@h/t/a%20b", "/t/a%20b", "../t/a b", "x/%2E%2E/a b"]
        {
            assert_eq!(FileRef::parse(uri), FileRef::Elsewhere("a b".into()), "{uri}");
        }
        assert_eq!(FileRef::parse("t=10:/f").inside(), Some("t=10:/f"));
    }
}
