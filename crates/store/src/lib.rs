//! The log: every session as an append-only graph of events in SQLite. Internal to Skiff.

mod audit;
mod database;
mod error;
mod log;

pub use audit::Tampering;
pub use database::Store;
pub use error::Error;
pub use log::Log;
