//! The records of the log, as the protocol spells them.

mod files;
mod paths;
mod table;

use lakewarden_store::path;
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use self::files::{Add, DeletionVector};
pub(crate) use self::files::{ChangeFile, Remove};
pub use self::paths::FileRef;
pub(crate) use self::paths::{FileKey, Keyed};
pub(crate) use self::table::{AppTransaction, Domain};
pub use self::table::{Format, Metadata, Protocol};
use crate::{Error, Result};

/// One line of a commit, or one row of a checkpoint. Unknown kinds are ignored, as the protocol
/// requires: anything that matters is announced by a table feature.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<Box<Add>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<Box<Remove>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta_data: Option<Box<Metadata>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Box<Protocol>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub txn: Option<Box<AppTransaction>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_metadata: Option<Box<Domain>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidecar: Option<Box<Sidecar>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_metadata: Option<Box<CheckpointMetadata>>,
    #[serde(skip_serializing)]
    pub cdc: Option<Box<ChangeFile>>,
    #[serde(skip_serializing)]
    pub commit_info: Option<Box<CommitInfo>>,
}

/// Parses the newline-delimited JSON of the log file at `path`.
pub(crate) fn parse(path: &str, content: &[u8]) -> Result<Vec<Action>> {
    const PART_BYTES: usize = 1 << 20;
    let parse = |part| -> serde_json::Result<Vec<Action>> {
        // Checking the text once is quicker than checking each string.
        match str::from_utf8(part) {
            Ok(text) => serde_json::Deserializer::from_str(text).into_iter().collect(),
            Err(_) => serde_json::Deserializer::from_slice(part).into_iter().collect(),
        }
    };
    let (mut parts, mut rest) = (Vec::new(), content);
    while let Some(end) = rest.iter().skip(PART_BYTES).position(|byte| *byte == b'\n') {
        parts.extend(rest.split_off(..PART_BYTES + end));
    }
    // An action may span lines, and an error should give its place in the whole file.
    let in_parts = (!parts.is_empty()).then(|| {
        let parsed = parts.into_par_iter().chain([rest]).map(parse);
        parsed.collect::<serde_json::Result<Vec<_>>>().ok()
    });
    let joined = |parts: Vec<Vec<Action>>| Ok(parts.into_iter().flatten().collect());
    match in_parts.flatten().map_or_else(|| parse(content), joined) {
        Ok(actions) if actions.is_empty() => Err(Error::corrupt(path, "the file is empty")),
        other => other.map_err(|cause| Error::corrupt(path, cause)),
    }
}

pub(crate) fn write_line(buffer: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *buffer, line).expect("actions have only string keys");
    buffer.push(b'\n');
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sidecar {
    pub path: String,
    pub size_in_bytes: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub modification_time: i64,
}

impl Sidecar {
    /// Sidecars always live in the table's own sidecar folder, however the path is spelt.
    pub fn location(&self) -> String {
        path::join(crate::SIDECAR_FOLDER, path::name(&paths::decode(&self.path)))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CheckpointMetadata {
    pub version: u64,
}

/// Writers may put anything in a commit's information, so no field's type is assumed.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CommitInfo {
    pub timestamp: Value,
    pub in_commit_timestamp: Value,
}

fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> std::result::Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
