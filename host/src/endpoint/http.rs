//! One request to `/chat/completions`, and what its reply means.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use sangam_sdk::host::Answer;
use serde_json::Value;
use url::Url;

const MAX_ANSWER_BYTES: u64 = 8 << 20;

pub struct Server {
    url: Url,
    key: Option<String>,
    client: Client,
    timeout: Duration,
}

pub enum Trouble {
    /// The request did not reach it.
    Away(String),
    /// It takes no work now, and may have said for how long.
    Busy(String, Duration),
    /// The server or the request is at fault, and the work may have been done.
    Doubtful(String),
    /// The request is at fault.
    Refused(String),
    /// The endpoint's settings are wrong.
    Fatal(String),
}

impl Server {
    pub fn new(url: &str, key: Option<String>, seconds: f64) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.context("its URL must be like http://localhost:8080/v1")?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(key) = &key {
            ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "its key has odd characters");
            crate::console::add_secret("KEY", key);
        }
        // Text goes only where the user said. A proxy could read it, unless TLS tunnels through.
        let client = Client::builder().redirect(Policy::none());
        let client = if url.scheme() == "https" { client } else { client.no_proxy() }.build()?;
        Ok(Self { url, key, client, timeout: Duration::try_from_secs_f64(seconds)? })
    }

    /// With the tokens that it cost, if the server says.
    pub fn send(&self, request: String) -> Result<(Answer, Option<u64>), Trouble> {
        let post = self
            .client
            .post(self.url.clone())
            .timeout(self.timeout)
            .header(CONTENT_TYPE, "application/json");
        let post = self.key.iter().fold(post, |post, key| post.bearer_auth(key));
        let response = post.body(request).send().map_err(|error| {
            let is_away = error.is_connect();
            let why = format!("{:#}", anyhow::Error::from(error.without_url()));
            if is_away { Trouble::Away(why) } else { Trouble::Doubtful(why) }
        })?;
        let (status, wait, mut bytes) = (response.status(), retry_after(&response), Vec::new());
        let read = response.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| Trouble::Doubtful(format!("its answer broke off: {error}")))?;
        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let said = [&body["error"]["message"], &body["error"], &body["message"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or_default();
        let why = format!("it answered {status} {}", &said[..said.floor_char_boundary(300)]);
        let why = why.trim_end().to_owned();
        let (choice, message) = (&body["choices"][0], &body["choices"][0]["message"]);
        let answer = match status.as_u16() {
            408 | 429 | 502..=504 => return Err(Trouble::Busy(why, wait)),
            500.. => return Err(Trouble::Doubtful(why)),
            400 | 413 | 422 => return Err(Trouble::Refused(why)),
            300.. => return Err(Trouble::Fatal(format!("{why}; check its URL, model and key"))),
            _ if !message.is_object() => {
                return Err(Trouble::Doubtful("its answer is no chat completion".into()));
            }
            _ if choice["finish_reason"] == "length" => Answer::Truncated,
            _ if choice["finish_reason"] == "content_filter"
                || message["refusal"].as_str().is_some_and(|own| !own.is_empty()) =>
            {
                Answer::Refused("the model refused".into())
            }
            // What a reasoning model thought is no part of its answer.
            _ => {
                match message["content"].as_str().and_then(|text| text.rsplit("</think>").next()) {
                    Some(text) => Answer::Text(text.to_owned()),
                    None => Answer::Refused("its answer has no text".into()),
                }
            }
        };
        Ok((answer, body["usage"]["total_tokens"].as_u64()))
    }
}

/// The header holds seconds or a date.
fn retry_after(response: &Response) -> Duration {
    let wait = |text: &str| match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
            time.duration_since(jiff::Timestamp::now()).try_into().ok()
        }
    };
    let header = response.headers().get(RETRY_AFTER);
    header.and_then(|header| wait(header.to_str().ok()?)).unwrap_or_default()
}
