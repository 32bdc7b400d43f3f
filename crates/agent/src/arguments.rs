//! Checks a call's arguments, with errors that tell the model which one was wrong and what was expected.

use serde::de::DeserializeOwned;
use serde_json::Value;
use skiff_protocol::ToolSpec;

use crate::tool::{Fallible, Input};

/// Checks what every schema can say: which arguments are required, and their types. A null counts as left out.
pub(crate) fn check(spec: &ToolSpec, input: &mut Input) -> Fallible<()> {
    input.retain(|_, value| !value.is_null());
    let missing =
        required(&spec.parameters).filter(|name| !input.contains_key(*name)).map(|name| format!("`{name}` is missing"));
    let mistyped = input.iter().filter_map(|(name, value)| {
        let expected = spec.parameters["properties"][name]["type"].as_str()?;
        let fits = match expected {
            "string" => value.is_string(),
            "integer" => value.is_i64() || value.is_u64(),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => true,
        };
        (!fits).then(|| format!("`{name}` must be of type {expected}"))
    });
    let faults: Vec<_> = missing.chain(mistyped).collect();
    if faults.is_empty() {
        Ok(())
    } else {
        Err(format!("Not run: {}. Expected {}", faults.join("; "), signature(spec)))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(input: Input) -> Fallible<T> {
    serde_path_to_error::deserialize(Value::Object(input)).map_err(|error| {
        let plain = |error: String, kind| error.replace(kind, "a whole number of 0 or more");
        format!("Not run: bad argument {}.", ["usize", "u64", "u32"].into_iter().fold(error.to_string(), plain))
    })
}

/// A tool in one line, such as `Read{file_path: string, limit?: integer}`.
pub(crate) fn signature(spec: &ToolSpec) -> String {
    format!("{}{}", spec.name, shape(&spec.parameters))
}

fn shape(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices = choices.iter().map(|choice| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned));
        return choices.collect::<Vec<_>>().join("|");
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(properties)) => {
            let mark = |name: &str| if required(schema).any(|required| required == name) { "" } else { "?" };
            let fields = properties.iter().map(|(name, schema)| format!("{name}{}: {}", mark(name), shape(schema)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        (Some("array"), _) => format!("[{}]", shape(&schema["items"])),
        (Some("object"), _) => "{}".into(),
        (kind, _) => kind.unwrap_or("any").into(),
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
