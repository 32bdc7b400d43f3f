//! The log: every session as an append-only graph of events in SQLite. Internal to Skiff.

mod database;
mod error;
mod log;

pub use database::Store;
pub use error::Error;
pub use log::Log;
