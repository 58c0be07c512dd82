//! Finds and names lakehouses, tables and shortcuts: on disk, in Azure Storage and in Fabric.
//!
//! Start with [`Estate`]. Every call blocks, and may come from many threads at once, but not from
//! inside an asynchronous runtime.

mod discovery;
mod doctor;
mod error;
mod estate;
mod explore;
mod fabric;
mod filter;
mod folder_id;
mod layout;
mod local;
mod memo;
mod net;
mod search;
mod settings;
mod shortcuts;
mod sign_in;
mod storage;
mod target;

pub use discovery::{Discovery, FoundTable, NameParts, Remark};
pub use doctor::{Check, Outcome};
pub use error::{Error, Result};
pub use estate::{Estate, browse::Listed, locations::Addresses, notebooks::NotebookSource};
pub use explore::{Exploration, Lakehouse, Shortcut, ShortcutState};
pub use fabric::{
    Definition, FabricTable, JobRun, Owner, Part, Program, ProgramKind, Schedule, Timing,
};
pub use filter::{Filter, Selector};
pub use folder_id::{folder_id, folder_with_id};
pub use layout::fold;
pub use search::Knows;
pub use settings::{Audience, Credentials, Settings, SignIn, TokenCallback, is_private};
pub use target::{Target, from_home};
