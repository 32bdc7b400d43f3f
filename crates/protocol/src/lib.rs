//! The plain data that Skiff's parts exchange: ids, messages, commands, events and settings. Internal to Skiff.

mod command;
mod event;
mod id;
mod message;
mod mode;
mod problem;
pub mod settings;
pub mod text;
mod usage;

pub use command::{Answer, Command};
pub use event::{Approval, ApprovalKind, Dropped, Event, Status, Task, TaskStatus, Topic, TurnResult};
pub use id::{ApprovalId, SessionId};
pub use message::{Image, Message, Part, Reply, ToolCall, ToolOutcome, ToolResult, ToolSpec};
pub use mode::Mode;
pub use problem::Problem;
pub use usage::Usage;
