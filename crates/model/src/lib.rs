//! Sends a neutral history over one wire API and turns the stream that comes back into a reply. Internal to Skiff.

mod client;
mod draft;
mod endpoint;
mod error;
mod retry;
mod runaway;
mod sse;
mod stream;
mod transport;
mod wire;

use skiff_protocol::{Message, ToolSpec};

pub use client::Client;
pub use endpoint::{BadSetting, Endpoint};
pub use error::{Error, Fault};
pub use runaway::is_runaway;
pub use transport::Network;

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}
