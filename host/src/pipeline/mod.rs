//! A pipeline's life: a `spec` is read from TOML or put together by a command, `check` turns it into
//! a [`Plan`], `launch` opens its ends, and the `engine` runs batches through its `graph`.

mod check;
pub mod config;
mod ends;
mod engine;
mod grants;
mod graph;
mod launch;
mod ledger;
mod neighbours;
mod resources;
mod route;
mod schema;
mod spec;
mod tallies;
mod wiring;

pub use check::{Plan, check};
pub use engine::Feed;
pub use graph::{Entry, Item, PLUGIN_FAILED, UNROUTED, Worker};
pub use launch::{Options, launch};
pub use ledger::Ledger;
pub use resources::{BUILT_IN, Resources, Run};
pub use spec::Spec;
