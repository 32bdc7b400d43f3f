//! Loads settings, owns the sessions and answers commands, whichever front end it has. Internal to Skiff.

pub mod config;
mod host;
mod open;
pub mod oversight;
mod session;

pub use host::Host;
pub use open::{Options, Resume, open};
pub use session::Session;
pub use skiff_agent::Custom as CustomTool;
