//! Parquet's encodings. Decoders check every length, and allocate only for the count asked.

pub mod bitpack;
pub mod delta;
pub mod hybrid;
