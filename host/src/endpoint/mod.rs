//! A model behind an OpenAI-compatible server.
//!
//! A prompt is looked up in the store first. Else `meter` gives it its turn and its share of the
//! budget, `http` sends it, and its answer is in the store before the next request takes its place.

mod http;
mod meter;
mod translate;

use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use http::{Server, Trouble};
pub use meter::BudgetSpent;
use meter::{Amount, Meter, Terms};
use rayon::prelude::*;
use sangam_mining::Id;
use sangam_sdk::Meta;
use sangam_sdk::host::{Answer, Prompt};
use sangam_store::outage::Outage;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::pipeline::Run;

/// Why a dry run has no answers.
pub const DRY_RUN: &str = "this is a dry run";
/// The set of shared keys that holds the answers. No pipeline can name it.
const ANSWERS: &str = "\0answers";
/// A request that fails this often, while the server answers others, is at fault itself.
const TRIES: usize = 5;
/// What chat templates mark turns with. A server would read them as marks in any message.
const TURN_MARKS: [&str; 9] = [
    "<|",
    "<｜",
    "[INST]",
    "[/INST]",
    "<start_of_turn>",
    "<end_of_turn>",
    "<s>",
    "</s>",
    "<<SYS>>",
];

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
    /// The most in a minute.
    #[serde(default)]
    rate: Terms,
    /// The most in all of this pipeline's runs on its store.
    #[serde(default)]
    budget: Terms,
    /// Keys to set in each request.
    #[serde(default)]
    body: Meta,
}

pub struct Endpoint {
    name: String,
    pub model: String,
    pub concurrency: usize,
    body: Meta,
    server: Server,
    /// A thread for each request in flight.
    pool: rayon::ThreadPool,
    meter: Arc<Meter>,
    run: Arc<Run>,
    answered: AtomicU64,
    recalled: AtomicU64,
    /// For each kind of request that the server has answered, how many it has refused since.
    refusals: Mutex<HashMap<Id, usize>>,
    /// In a dry run: the prompts, about how many tokens they have, and the most in their answers.
    shown: [AtomicU64; 3],
}

impl Endpoint {
    /// It goes on from what the one that it `replaces` has spent.
    pub fn new(
        name: &str,
        settings: EndpointSettings,
        run: Arc<Run>,
        replaces: Option<&Self>,
    ) -> Result<Self> {
        let concurrency = settings.concurrency.unwrap_or(8).clamp(1, 1024);
        let meter = replaces
            .map_or_else(|| Arc::new(Meter::new(name, run.clone())), |old| old.meter.clone());
        meter.set_terms(settings.rate, settings.budget);
        Ok(Self {
            name: name.to_owned(),
            server: Server::new(&settings.url, settings.key, settings.seconds.unwrap_or(120.0))?,
            model: settings.model.unwrap_or(name.to_owned()),
            concurrency,
            body: settings.body,
            pool: rayon::ThreadPoolBuilder::new().num_threads(concurrency).build()?,
            meter,
            run,
            answered: AtomicU64::new(0),
            recalled: AtomicU64::new(0),
            refusals: Mutex::default(),
            shown: Default::default(),
        })
    }

    pub fn chat(&self, prompts: &[Prompt]) -> Result<Vec<Answer>> {
        self.answers(prompts.iter().map(body).collect())
    }

    /// Waits for the requests in flight, whose answers are paid for, and says what it was used for.
    pub fn close(&self) -> Result<String> {
        let (name, Amount { requests, tokens }) = (&self.name, self.meter.close()?);
        let [prompts, read, written] = self.shown.each_ref().map(|own| own.load(Ordering::SeqCst));
        let recalled = self.recalled.load(Ordering::SeqCst);
        Ok(match self.run.is_dry.load(Ordering::SeqCst) {
            true => format!(
                "endpoint {name}: {prompts} first requests, with about {read} tokens, and up to {written} in their answers"
            ),
            false => format!(
                "endpoint {name}: {requests} requests, {tokens} tokens, and {recalled} answers from the store"
            ),
        })
    }

    /// The answer to each request's body. It waits out outages.
    fn answers(&self, requests: Vec<Value>) -> Result<Vec<Answer>> {
        let requests = requests.into_par_iter().with_max_len(1);
        self.pool.install(|| requests.map(|request| self.answer(self.complete(request))).collect())
    }

    fn complete(&self, mut request: Value) -> Value {
        request["model"] = self.model.as_str().into();
        self.body.iter().for_each(|(key, value)| request[key] = value.clone());
        request
    }

    fn answer(&self, request: Value) -> Result<Answer> {
        if self.run.is_dry.load(Ordering::SeqCst) {
            return self.show(&request);
        }
        let (store, key) = (
            self.run.ledger.get().map(|own| &own.store),
            Id::of([request.to_string()]).to_string(),
        );
        if let Some(json) = store.map(|store| store.claimed(ANSWERS, &key)).transpose()?.flatten() {
            self.recalled.fetch_add(1, Ordering::SeqCst);
            return Ok(serde_json::from_str(&json)?);
        }
        // Of two answers to one request, the first stands.
        let keep = |answer: Answer| {
            let Some(store) = store else { return Ok(answer) };
            let standing = store.claim(ANSWERS, &[(key.clone(), json!(answer).to_string())])?;
            Ok(serde_json::from_str(&standing[0])?)
        };
        let (mut outage, mut doubts) = (Outage::default(), 0);
        loop {
            let answered = self.answered.load(Ordering::SeqCst);
            let why = match self.send(&request, keep)? {
                Ok(answer) => return Ok(answer),
                Err(Trouble::Fatal(why)) => bail!("endpoint {}: {why}", self.name),
                Err(Trouble::Refused(why)) if self.refuses_all(&request)? => {
                    bail!("endpoint {} takes no request of this kind: {why}", self.name)
                }
                Err(Trouble::Refused(why)) => return Ok(Answer::Refused(why)),
                Err(Trouble::Away(why) | Trouble::Busy(why, _)) => why,
                Err(Trouble::Doubtful(why)) => {
                    doubts += usize::from(doubts == 0 || self.is_alive(answered)?);
                    if doubts == TRIES {
                        return Ok(Answer::Refused(why));
                    }
                    why
                }
            };
            outage.pause(&format!("endpoint {}: {why}", self.name));
        }
    }

    fn send(
        &self,
        request: &Value,
        keep: impl Fn(Answer) -> Result<Answer>,
    ) -> Result<Result<Answer, Trouble>> {
        // No text has more tokens than bytes, and a chat template adds a few.
        let text = request.to_string();
        let turn = self.meter.turn(text.len() as u64 + 64 + most_tokens(request))?;
        let reply = self.server.send(text);
        let cost = match &reply {
            Ok((_, tokens)) => tokens.map(|tokens| Amount { requests: 1, tokens }),
            Err(Trouble::Away(_)) => Some(Amount::default()),
            Err(Trouble::Doubtful(_)) => None,
            Err(_) => Some(Amount { requests: 1, tokens: 0 }),
        };
        if let Err(Trouble::Busy(_, wait)) = &reply {
            self.meter.hold_off(*wait);
        }
        self.answered.fetch_add(reply.is_ok().into(), Ordering::SeqCst);
        if reply.is_ok() {
            self.refusals
                .lock()
                .expect("no panic")
                .insert(Id::of([harmless(request).to_string()]), 0);
        }
        let answer = match reply {
            Ok((answer, _)) => Ok(keep(answer)?),
            Err(trouble) => Err(trouble),
        };
        turn.settle(cost);
        Ok(answer)
    }

    /// Whether it has answered anything since it had `answered` so many, or else answers now.
    fn is_alive(&self, answered: u64) -> Result<bool> {
        let probe = self.complete(json!({"messages": [message("user", "Hello")], "max_tokens": 1}));
        Ok(self.answered.load(Ordering::SeqCst) > answered || self.send(&probe, Ok)?.is_ok())
    }

    /// Whether `request` is refused whatever its text, as for a schema that the server can't follow.
    fn refuses_all(&self, request: &Value) -> Result<bool> {
        let probe = harmless(request);
        // Asking costs an answer, so a kind that was taken is asked about only after many refusals.
        if let Some(count) =
            self.refusals.lock().expect("no panic").get_mut(&Id::of([probe.to_string()]))
        {
            *count += 1;
            if *count < TRIES {
                return Ok(false);
            }
        }
        Ok(matches!(self.send(&probe, Ok)?, Err(Trouble::Refused(_))))
    }

    fn show(&self, request: &Value) -> Result<Answer> {
        let (mut shown, mut tokens) = (format!("--- to {}\n", self.name), 0.0);
        for message in request["messages"].as_array().into_iter().flatten() {
            let [role, content] =
                ["role", "content"].map(|key| message[key].as_str().unwrap_or_default());
            shown += &format!("[{role}]\n");
            content.lines().for_each(|line| shown += &(crate::console::printable(line) + "\n"));
            // Tokenisers differ most outside English.
            tokens += 4.0
                + content.chars().map(|char| if char.is_ascii() { 0.25 } else { 0.7 }).sum::<f64>();
        }
        for (sum, count) in self.shown.iter().zip([1, tokens as u64, most_tokens(request)]) {
            sum.fetch_add(count, Ordering::SeqCst);
        }
        std::io::stdout().write_all(shown.as_bytes())?;
        Ok(Answer::Refused(DRY_RUN.into()))
    }
}

/// A request of the same kind, with a text that no server minds.
fn harmless(request: &Value) -> Value {
    let mut probe = request.clone();
    probe["messages"] = json!([message("user", "Hello")]);
    probe.as_object_mut().map(|keys| keys.remove("seed"));
    probe
}

fn most_tokens(request: &Value) -> u64 {
    ["max_tokens", "max_completion_tokens"]
        .iter()
        .filter_map(|key| request[key].as_u64())
        .max()
        .unwrap_or(0)
}

fn body(prompt: &Prompt) -> Value {
    let messages =
        Value::from_iter(prompt.messages.iter().map(|(role, content)| message(role, content)));
    // By way of its digits, so that 0.8 is sent as that.
    let temperature: f64 = prompt.temperature.to_string().parse().unwrap_or(0.0);
    let mut body = json!({"messages": messages, "max_tokens": prompt.max_tokens, "temperature": temperature, "seed": prompt.seed});
    if let Some(Ok(schema)) = prompt.schema.as_deref().map(serde_json::from_str::<Value>) {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
    }
    body
}

/// A space after the first character of a turn's mark makes it text.
fn message(role: &str, content: &str) -> Value {
    let broken =
        |text: String, mark: &&str| text.replace(mark, &format!("{} {}", &mark[..1], &mark[1..]));
    json!({"role": role, "content": TURN_MARKS.iter().fold(content.to_owned(), broken)})
}
