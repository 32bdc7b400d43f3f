//! A tool that the embedding program provides.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use skiff_engine::CustomTool;
use skiff_protocol::ToolSpec;

use crate::Value;

/// A tool of your own. It passes the gate like any other: it is refused in plan mode and asks in ask mode.
#[must_use]
#[derive(Clone)]
pub struct Tool(pub(crate) CustomTool);

impl Tool {
    /// `parameters` is the JSON schema of an object, which `run` receives as an `Input`.
    ///
    /// The model is shown the text that `run` gives, or its error. The future is dropped if the turn is interrupted.
    pub fn new<Input, Run>(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        run: impl Fn(Input) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Input: DeserializeOwned,
        Run: Future<Output = Result<String, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
        Self(CustomTool {
            spec,
            is_read_only: false,
            run: Arc::new(move |input| {
                let work = serde_json::from_value(input)
                    .map(&run)
                    .map_err(|error| format!("Not run: bad arguments: {error}."));
                Box::pin(async { work?.await.map_err(|error| error.to_string()) })
            }),
        })
    }

    /// Promises that it changes nothing, so that it runs in every mode without asking, beside other reads.
    pub fn read_only(mut self) -> Self {
        self.0.is_read_only = true;
        self
    }
}
