//! Sends one request, reads its stream under the timeouts, and retries what may pass.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use serde_json::Value;
use skiff_protocol::settings::merge;
use skiff_protocol::{Event, Problem, Reply, Usage, text};
use tokio::time::{sleep, timeout};

use crate::draft::{Draft, Progress};
use crate::{Endpoint, Error, Fault, Network, Request, retry, sse, transport};

const ERROR_BODY_BYTES: usize = 64 << 10;
/// How long to wait for what should follow at once: an error's body, or usage after the model has stopped.
const TRAILER_PATIENCE: Duration = Duration::from_secs(3);
/// How long to wait for the body to close after its end marker, which lets the connection be used again.
const CLOSE_PATIENCE: Duration = Duration::from_millis(50);
const BYTES_PER_TOKEN: usize = 4;

pub struct Client {
    endpoint: Endpoint,
    http: reqwest::Client,
    has_answered: AtomicBool,
}

impl Client {
    pub fn new(endpoint: Endpoint, network: &Network) -> Result<Self, Problem> {
        Ok(Self { http: transport::client(&endpoint, network)?, endpoint, has_answered: AtomicBool::new(false) })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Gets one reply, handing `report` each delta and each retry. Dropping the future ends the request.
    pub async fn reply<F: Future<Output = ()>>(
        &self,
        request: Request<'_>,
        report: impl Fn(Event) -> F,
    ) -> Result<Reply, Error> {
        let mut attempt = 0;
        loop {
            let error = match self.attempt(request, &report).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            attempt += 1;
            tracing::warn!(fault = ?error.fault, status = error.status, attempt, "request failed");
            let of =
                retry::allowance(error.fault, self.endpoint.max_retries, self.has_answered.load(Ordering::Relaxed));
            let Some(delay) = retry::delay(&error, attempt).filter(|_| attempt <= of) else { return Err(error) };
            report(Event::Retry {
                attempt,
                of,
                delay_ms: delay.as_millis() as u64,
                reason: error.describe(&self.endpoint),
            })
            .await;
            sleep(delay).await;
        }
    }

    async fn attempt<F: Future<Output = ()>>(
        &self,
        request: Request<'_>,
        report: &impl Fn(Event) -> F,
    ) -> Result<Reply, Error> {
        let endpoint = &self.endpoint;
        let body = self.body(request);
        let (request_bytes, started) = (body.len(), Instant::now());
        let (mut response, first) = timeout(endpoint.first_byte_timeout, self.start(body))
            .await
            .map_err(|_| silence(endpoint.first_byte_timeout, "first_byte_timeout"))??;
        let first_byte_ms = started.elapsed().as_millis() as u64;
        let draft = self.read(&mut response, first, report).await?;

        let mut usage = draft.usage.unwrap_or_else(|| estimate(request_bytes, draft.bytes));
        usage.cost = endpoint.cost(&usage).or(usage.cost);
        tracing::info!(
            model = %endpoint.name,
            request_bytes,
            messages = request.messages.len(),
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            first_byte_ms,
            total_ms = started.elapsed().as_millis() as u64,
            "reply"
        );
        let cut_off = draft.cut_off;
        Ok(Reply {
            model: endpoint.name.to_string(),
            endpoint: endpoint.address(),
            parts: draft.into_parts(request.messages),
            cut_off,
            usage,
        })
    }

    fn body(&self, request: Request<'_>) -> String {
        let mut body = self.endpoint.wire.body(&self.endpoint, request);
        if let Value::Object(fields) = &mut body {
            merge(fields, &self.endpoint.extra_body);
        }
        body.to_string()
    }

    /// Sends the request and waits for the first bytes of the body, since servers send their headers long before.
    async fn start(&self, body: String) -> Result<(Response, Vec<u8>), Error> {
        let request = self.http.post(self.endpoint.url.clone()).header(CONTENT_TYPE, "application/json");
        let broken = |error| transport::failure(&error, &self.endpoint);
        let mut response = request.headers(self.endpoint.headers.clone()).body(body).send().await.map_err(broken)?;
        self.has_answered.store(true, Ordering::Relaxed);
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let first = response.chunk().await.map_err(broken)?.unwrap_or_default();
        Ok((response, first.into()))
    }

    async fn read<F: Future<Output = ()>>(
        &self,
        response: &mut Response,
        mut bytes: Vec<u8>,
        report: &impl Fn(Event) -> F,
    ) -> Result<Draft, Error> {
        let (mut parser, mut draft) = (sse::Parser::default(), Draft::default());
        loop {
            for event in parser.feed(&bytes)? {
                self.decode(&event, &mut draft)?;
                for delta in std::mem::take(&mut draft.deltas) {
                    report(delta).await;
                }
                if draft.progress == Progress::Ended {
                    let _ = timeout(CLOSE_PATIENCE, response.chunk()).await;
                    return Ok(draft);
                }
                if draft.progress == Progress::Streaming && draft.is_endless() {
                    draft.stop(true);
                    return Ok(draft);
                }
            }
            let has_stopped = draft.progress == Progress::Stopped;
            let idle = self.endpoint.idle_timeout;
            bytes = match timeout(if has_stopped { idle.min(TRAILER_PATIENCE) } else { idle }, response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes.into(),
                Ok(Err(error)) if !has_stopped => return Err(transport::failure(&error, &self.endpoint)),
                Err(_) if !has_stopped => return Err(silence(idle, "idle_timeout")),
                _ => break,
            };
        }
        self.decode_remainder(parser, &mut draft)?;
        for delta in std::mem::take(&mut draft.deltas) {
            report(delta).await;
        }
        Ok(draft)
    }

    /// Reads what is left when a body closes with no end marker: a last event, or JSON that was never a stream.
    fn decode_remainder(&self, parser: sse::Parser, draft: &mut Draft) -> Result<(), Error> {
        let (last, stray) = parser.finish();
        let is_stream = last.is_some() || !draft.blocks.is_empty() || stray.is_empty();
        for event in last.iter().chain(&[sse::Event { name: String::new(), data: stray.clone() }]) {
            // A fragment here is the cut itself, which is reported below unless the reply was already whole.
            if event.data.trim() == "[DONE]" || serde_json::from_str::<Value>(&event.data).is_ok() {
                self.decode(event, draft)?;
            }
        }
        match draft.progress {
            Progress::Streaming if is_stream => Err(Error::new(Fault::Server, "the stream ended before the reply did")),
            Progress::Streaming => Err(Error::new(
                Fault::WrongApi,
                format!("the answer is not a model's reply: {}", text::clip(stray.trim(), 200)),
            )),
            _ => Ok(()),
        }
    }

    fn decode(&self, event: &sse::Event, draft: &mut Draft) -> Result<(), Error> {
        let data = event.data.trim();
        match serde_json::from_str::<Value>(data) {
            Ok(value) if event.name == "error" || is_error(&value) => return Err(Error::reported(None, &value)),
            Ok(value) => self.endpoint.wire.decode(&value, draft),
            Err(_) if data == "[DONE]" => draft.progress = Progress::Ended,
            Err(_) if event.name == "error" => return Err(Error::reported(None, &data.into())),
            Err(error) => {
                tracing::warn!(bytes = data.len(), column = error.column(), kind = ?error.classify(), "malformed stream fragment");
                // Skipping a piece of a call could leave arguments that parse and mean something else.
                if data.contains("\"arguments\"") || data.contains("\"partial_json\"") {
                    return Err(Error::new(Fault::Server, "a piece of a tool call arrived damaged"));
                }
            }
        }
        Ok(())
    }
}

fn is_error(event: &Value) -> bool {
    let error = &event["error"];
    let has_error = error.as_object().is_some_and(|fields| !fields.is_empty())
        || error.as_str().is_some_and(|text| !text.is_empty());
    has_error || event["type"] == "error" || event["object"] == "error"
}

async fn refusal(mut response: Response) -> Error {
    let status = response.status();
    if status.is_redirection() {
        let target = response.headers().get(LOCATION).and_then(|target| target.to_str().ok()?.split('?').next());
        return Error::new(Fault::WrongApi, format!("the server redirects to {}", target.unwrap_or("another address")));
    }
    let mut body = Vec::new();
    let read_body = async {
        while body.len() < ERROR_BODY_BYTES
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend(bytes);
        }
    };
    let _ = timeout(TRAILER_PATIENCE, read_body).await;
    let body = serde_json::from_slice(&body).unwrap_or_else(|_| match String::from_utf8_lossy(&body).trim() {
        "" => status.canonical_reason().unwrap_or("no reason was given").into(),
        page => text::clip(&page.split_whitespace().collect::<Vec<_>>().join(" "), 300).into(),
    });
    let mut error = Error::reported(Some(status.as_u16()), &body);
    error.retry_after = retry::requested_wait(response.headers());
    match response.headers().get("x-should-retry").map(|advice| advice.as_bytes()) {
        Some(b"false") if error.fault.is_passing() => error.fault = Fault::Refused,
        Some(b"true") if error.fault == Fault::Refused => error.fault = Fault::Server,
        _ => {}
    }
    error
}

fn silence(limit: Duration, key: &str) -> Error {
    Error::new(Fault::Timeout, format!("the server sent nothing for {limit:?} (`{key}`)"))
}

/// Without counts a budget could never run out.
fn estimate(request_bytes: usize, reply_bytes: usize) -> Usage {
    let mut usage = Usage::default();
    usage.input_tokens = request_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    usage.output_tokens = reply_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    usage.estimated = true;
    usage
}
