//! The checks that hosted providers make of a request, so that a history they would reject fails a test here.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::Request;
use crate::request::items;

pub(crate) fn check(request: &Request) -> Result<(), String> {
    if request.is_anthropic() {
        anthropic(request)
    } else if request.path.contains("/chat/completions") {
        chat(request)
    } else {
        Ok(())
    }
}

/// Binds a thinking block to all that came before it.
pub(crate) fn signature(prompt: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    prompt.iter().for_each(|part| part.to_string().hash(&mut hasher));
    format!("signed-{:x}", hasher.finish())
}

fn chat(request: &Request) -> Result<(), String> {
    let mut calls = Calls::default();
    for message in request.messages() {
        if message["role"] == "tool" {
            calls.answer(&message["tool_call_id"])?;
            continue;
        }
        calls.all_answered()?;
        let tool_calls = items(&message["tool_calls"]);
        let is_blank = message["content"].is_null() || message["content"] == "";
        require(!is_blank || !tool_calls.is_empty(), "a message is empty")?;
        for call in tool_calls {
            let arguments = call["function"]["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
            calls.open(&call["id"], &call["function"]["name"], &arguments.unwrap_or_default())?;
        }
    }
    calls.all_answered()
}

fn anthropic(request: &Request) -> Result<(), String> {
    require(request.body["max_tokens"].is_u64(), "max_tokens is required")?;
    require(request.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
    require(request.body.to_string().matches("\"cache_control\":").count() <= 4, "too many cache markers")?;
    let prompt = request.prompt();
    let preamble = prompt.len() - request.messages().len();
    let mut calls = Calls::default();
    for (index, message) in request.messages().iter().enumerate() {
        require(message["role"] == ["user", "assistant"][index % 2], "roles must alternate")?;
        require(!items(&message["content"]).is_empty(), "a message is empty")?;
        for block in items(&message["content"]) {
            match block["type"].as_str() {
                Some("tool_result") => calls.answer(&block["tool_use_id"])?,
                Some("tool_use") => {
                    require(is_plain(&block["id"]), "a tool call's id has other characters than A-Za-z0-9_-")?;
                    calls.open(&block["id"], &block["name"], &block["input"])?;
                }
                Some("text") => {
                    require(
                        block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
                        "a text block is blank",
                    )?;
                    require(index % 2 == 1 || calls.unanswered.is_empty(), "tool results must come first")?;
                }
                Some("thinking") if block["signature"].as_str().is_none_or(|text| text.starts_with("signed-")) => {
                    let is_bound = block["signature"] == signature(&prompt[..preamble + index]);
                    require(is_bound, "a thinking block is bound to a different conversation")?;
                }
                _ => {}
            }
        }
        if index % 2 == 0 {
            calls.all_answered()?;
        }
    }
    require(request.messages().len() % 2 == 1, "the last message must be the user's")
}

#[derive(Default)]
struct Calls {
    used: BTreeSet<String>,
    unanswered: BTreeSet<String>,
}

impl Calls {
    fn open(&mut self, id: &Value, name: &Value, arguments: &Value) -> Result<(), String> {
        let id = id.as_str().unwrap_or_default();
        require(!id.is_empty() && self.used.insert(id.into()), "a tool call's id is missing or repeated")?;
        self.unanswered.insert(id.into());
        require(is_plain(name), "a tool call's name is invalid")?;
        require(arguments.is_object(), "a tool call's arguments are not a JSON object")
    }

    fn answer(&mut self, id: &Value) -> Result<(), String> {
        require(self.unanswered.remove(id.as_str().unwrap_or_default()), "a tool result answers no open call")
    }

    fn all_answered(&self) -> Result<(), String> {
        require(self.unanswered.is_empty(), "a tool call has no result")
    }
}

fn is_plain(name: &Value) -> bool {
    let name = name.as_str().unwrap_or_default();
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn require(holds: bool, objection: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(objection.into()) }
}
