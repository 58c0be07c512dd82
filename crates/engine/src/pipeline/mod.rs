//! The engine's own operators. Filters, projections, joins and aggregation form *pipelines*.
//!
//! DataFusion fixes each column's representation when it plans, and copies every column at every
//! join. Within a pipeline, a column may instead be *coded*: a row holds only the position of its
//! value in a dictionary that many chunks share. Parquet's dictionaries arrive that way, and a
//! join makes its smaller side the dictionary of all the columns that it adds. Keys are then
//! hashed, expressions evaluated and groups found once for each distinct value, and values are
//! copied only if they leave the pipeline.

mod backlog;
mod batching;
mod blocking;
mod buckets;
mod chunk;
mod compact;
mod compute;
mod condition;
mod exec;
mod fuse;
mod group;
mod join;
mod keys;
mod lanes;
mod long_rows;
mod runs;
mod shuffle;
mod sizes;
mod sort;
mod stand_in;
mod window;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

pub(crate) use chunk::{Chunk, Origin, Vector};
pub(crate) use compact::{compact, compact_batch};
pub(crate) use exec::{ChunkSource, ChunkStream, PipelineExec};
pub(crate) use fuse::fuse;
pub(crate) use group::{as_call, as_distinct_count, count_in_tables};
pub(crate) use sizes::batch_bytes;

type Plan = Arc<dyn ExecutionPlan>;

/// The new inputs give the same rows as the old.
fn with_inputs(node: Plan, inputs: Vec<Plan>) -> Result<Plan> {
    node.replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep))
}
