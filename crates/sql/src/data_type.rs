//! Types as SQL text spells them.

use crate::IntervalUnit;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DataType {
    Void,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    String,
    Char(u32),
    Varchar(u32),
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Interval { from: IntervalUnit, to: IntervalUnit },
    Array(Box<DataType>),
    Map(Box<DataType>, Box<DataType>),
    Struct(Vec<Field>),
}

/// A struct's field or a table's column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
    pub comment: Option<String>,
}

impl Field {
    /// Its comment, in the JSON object where Spark keeps it.
    pub fn metadata(&self) -> Option<String> {
        Some(serde_json::json!({ "comment": self.comment.as_ref()? }).to_string())
    }
}
