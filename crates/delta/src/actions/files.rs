//! The records that name data files.

use lakewarden_store::path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{FileRef, null_as_default};
use crate::StringMap;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    /// A URI; see [`FileRef`].
    pub path: String,
    #[serde(default)]
    pub partition_values: StringMap,
    pub size: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub modification_time: i64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub tags: StringMap,
    #[serde(default, deserialize_with = "vector", skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
    /// A checkpoint's struct statistics, which its reader moves into `stats`.
    #[serde(rename = "stats_parsed", skip_serializing)]
    pub(crate) stats_parsed: Option<Box<RawValue>>,
}

impl Add {
    /// A file just written at `path`, which is relative to the root and not encoded.
    pub fn new(path: &str, size: u64, partition_values: StringMap) -> Self {
        const ESCAPED: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');
        let path = utf8_percent_encode(path, ESCAPED).to_string();
        Self { path, size, partition_values, modification_time: crate::now(), ..Self::default() }
    }

    pub fn file(&self) -> FileRef<'_> {
        FileRef::parse(&self.path)
    }

    /// The data file, then its deletion vector's file if it has one.
    pub fn files(&self) -> impl Iterator<Item = FileRef<'_>> {
        files_of(&self.path, self.deletion_vector.as_deref())
    }

    /// Physical rows, deleted ones included.
    pub fn num_records(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        serde_json::from_str::<Count>(self.stats.as_deref()?).ok().map(|count| count.num_records)
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality)
    }

    pub fn is_vordered(&self) -> bool {
        self.tags.get_ignoring_case("VORDER").is_some_and(|tag| tag.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn to_remove(&self, timestamp: i64, data_change: bool) -> Remove {
        Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(timestamp),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            stats: self.stats.clone(),
            tags: self.tags.clone(),
            deletion_vector: self.deletion_vector.clone(),
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<StringMap>,
    pub size: Option<u64>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "StringMap::is_empty")]
    pub tags: StringMap,
    #[serde(default, deserialize_with = "vector", skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
}

impl Remove {
    pub fn files(&self) -> impl Iterator<Item = FileRef<'_>> {
        files_of(&self.path, self.deletion_vector.as_deref())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    /// `i` for inline, `u` for a file under the root, `p` for an absolute path.
    #[serde(deserialize_with = "null_as_default")]
    pub storage_type: String,
    #[serde(deserialize_with = "null_as_default")]
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
    #[serde(deserialize_with = "null_as_default")]
    pub size_in_bytes: u32,
    #[serde(deserialize_with = "null_as_default")]
    pub cardinality: u64,
}

impl DeletionVector {
    /// The file that holds the vector, unless it is inline.
    pub fn file(&self) -> Option<FileRef<'_>> {
        match self.storage_type.as_str() {
            "u" => self.relative_path().map(|path| FileRef::classify(path.into())),
            "p" => Some(FileRef::parse(&self.path_or_inline_dv)),
            _ => None,
        }
    }

    fn relative_path(&self) -> Option<String> {
        const ENCODED_UUID_LENGTH: usize = 20;
        let text = &self.path_or_inline_dv;
        let (prefix, id) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID_LENGTH)?)?;
        let id = Uuid::from_slice(&z85::decode(id).ok()?).ok()?;
        Some(path::join(prefix, &format!("deletion_vector_{id}.bin")))
    }
}

/// Refuses a vector whose file cannot be told, since vacuum could not protect that file.
fn vector<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<DeletionVector>>, D::Error> {
    match Option::<Box<DeletionVector>>::deserialize(deserializer)? {
        // Some writers checkpoint an absent vector as an empty struct.
        Some(vector) if *vector == DeletionVector::default() => Ok(None),
        Some(vector) if vector.storage_type != "i" && vector.file().is_none() => {
            Err(serde::de::Error::custom("a deletion vector has no valid location"))
        }
        other => Ok(other),
    }
}

fn files_of<'a>(
    path: &'a str,
    vector: Option<&'a DeletionVector>,
) -> impl Iterator<Item = FileRef<'a>> {
    [FileRef::parse(path)].into_iter().chain(vector.and_then(DeletionVector::file))
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChangeFile {
    pub path: String,
    pub partition_values: Option<StringMap>,
    pub size: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::actions::parse;

    #[test]
    fn a_relative_vector_names_its_file() {
        let id = Uuid::from_u128(7);
        let vector = DeletionVector {
            storage_type: "u".into(),
            path_or_inline_dv: format!("ab{}", z85::encode(id.as_bytes())),
            ..DeletionVector::default()
        };
        let expected = format!("ab/deletion_vector_{id}.bin");
        assert_eq!(vector.file().unwrap().inside(), Some(expected.as_str()));
    }

    #[test]
    fn an_empty_vector_is_absent_and_a_garbled_one_is_an_error() {
        let line = |storage: &str| {
            let vector = format!(
                r#"{{"storageType":"{storage}","pathOrInlineDv":"","sizeInBytes":0,"cardinality":0}}"#
            );
            parse(
                "log",
                format!(r#"{{"add":{{"path":"a","size":1,"deletionVector":{vector}}}}}"#)
                    .as_bytes(),
            )
        };
        assert!(line("").unwrap()[0].add.as_ref().unwrap().deletion_vector.is_none());
        assert!(line("u").unwrap_err().to_string().contains("no valid location"));
    }
}
