//! A model behind an OpenAI-compatible server.

mod translate;

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use sangam_sdk::Meta;
use sangam_store::outage::Outage;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

const MAX_ANSWER_BYTES: u64 = 8 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A request that fails this often, while the server answers others, is at fault itself.
const TRIES: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct EndpointSettings {
    /// What comes before `/chat/completions`, as in `http://localhost:8080/v1`.
    url: String,
    /// The model's name there. Default: the endpoint's own.
    model: Option<String>,
    /// Sent as a bearer token. Write `${NAME}` to take it from the environment.
    key: Option<String>,
    /// Requests at once. Default: 8.
    #[schemars(range(min = 1, max = 1024))]
    concurrency: Option<usize>,
    /// For one answer. Default: 120.
    #[schemars(range(min = 0.1, max = 86_400))]
    seconds: Option<f64>,
    /// Keys to set in each request.
    #[serde(default)]
    body: Meta,
}

pub struct Endpoint {
    name: String,
    url: Url,
    pub model: String,
    key: Option<String>,
    body: Meta,
    client: Client,
    /// A thread for each request in flight.
    pool: rayon::ThreadPool,
    answered: AtomicUsize,
}

enum Answer {
    Text(String),
    /// It ran into the limit of tokens.
    Truncated,
    /// No retry would mend it.
    Refused(String),
}

enum Trouble {
    /// The server is away or busy, and may have said for how long.
    Outage(String, Duration),
    /// The server or the request is at fault.
    Doubtful(String),
    /// The endpoint's settings are wrong.
    Fatal(String),
}

impl Endpoint {
    pub fn new(name: &str, settings: EndpointSettings) -> Result<Self> {
        let url =
            Url::parse(&settings.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.context("its URL must be like http://localhost:8080/v1")?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let key = settings.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(key) = &key {
            ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "its key has odd characters");
            crate::console::add_secret("KEY", key);
        }
        let timeout = Duration::try_from_secs_f64(settings.seconds.unwrap_or(120.0))?;
        let threads = settings.concurrency.unwrap_or(8).min(1024);
        Ok(Self {
            name: name.to_owned(),
            url,
            model: settings.model.unwrap_or(name.to_owned()),
            key,
            body: settings.body,
            // Text goes only where the user said.
            client: Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(timeout)
                .build()?,
            pool: rayon::ThreadPoolBuilder::new().num_threads(threads).build()?,
            answered: AtomicUsize::new(0),
        })
    }

    /// The answer to each request's body. It waits out outages.
    fn chat(&self, requests: Vec<Value>) -> Result<Vec<Answer>> {
        let requests = requests.into_par_iter().with_max_len(1);
        self.pool.install(|| requests.map(|request| self.ask(request)).collect())
    }

    fn ask(&self, mut request: Value) -> Result<Answer> {
        request["model"] = self.model.as_str().into();
        self.body.iter().for_each(|(key, value)| request[key] = value.clone());
        let (mut outage, mut doubts) = (Outage::default(), 0);
        loop {
            let answered = self.answered.load(Ordering::SeqCst);
            let trouble = match self.send(&request) {
                Ok(answer) => {
                    self.answered.fetch_add(1, Ordering::SeqCst);
                    return Ok(answer);
                }
                Err(Trouble::Fatal(why)) => bail!("endpoint {}: {why}", self.name),
                Err(Trouble::Outage(why, wait)) => {
                    std::thread::sleep(wait.min(LONGEST_WAIT));
                    why
                }
                Err(Trouble::Doubtful(why)) => {
                    doubts += usize::from(self.is_alive(answered));
                    if doubts == TRIES {
                        return Ok(Answer::Refused(why));
                    }
                    why
                }
            };
            outage.pause(&format!("endpoint {}: {trouble}", self.name));
        }
    }

    /// Whether it has answered anything since it had `answered` so many, or else answers now.
    fn is_alive(&self, answered: usize) -> bool {
        let messages = serde_json::json!([{"role": "user", "content": "Hello"}]);
        let probe = serde_json::json!({"model": self.model, "messages": messages, "max_tokens": 1});
        self.answered.load(Ordering::SeqCst) > answered || self.send(&probe).is_ok()
    }

    fn send(&self, request: &Value) -> Result<Answer, Trouble> {
        let post = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let post = self.key.iter().fold(post, |post, key| post.bearer_auth(key));
        let response = post.body(request.to_string()).send().map_err(|error| {
            let is_away = error.is_connect();
            let why = format!("{:#}", anyhow::Error::from(error.without_url()));
            if is_away { Trouble::Outage(why, Duration::ZERO) } else { Trouble::Doubtful(why) }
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
        match status.as_u16() {
            408 | 429 | 502..=504 => Err(Trouble::Outage(why, wait)),
            500.. => Err(Trouble::Doubtful(why)),
            400 | 413 | 422 => Ok(Answer::Refused(why)),
            300.. => Err(Trouble::Fatal(format!("{why}; check its URL, model and key"))),
            _ if choice["finish_reason"] == "length" => Ok(Answer::Truncated),
            _ if choice["finish_reason"] == "content_filter" || message["refusal"].is_string() => {
                Ok(Answer::Refused("the model refused".into()))
            }
            _ => match message["content"].as_str() {
                Some(text) => Ok(Answer::Text(text.to_owned())),
                None if message.is_object() => Ok(Answer::Refused("its answer has no text".into())),
                None => Err(Trouble::Doubtful("its answer is no chat completion".into())),
            },
        }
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
