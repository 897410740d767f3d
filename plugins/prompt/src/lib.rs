//! What the plugins that make examples share: templates, checks, and the example itself.

mod checks;
mod template;

pub use checks::{Checks, LID, SEEN};
use sangam_sdk::Meta;
use sangam_sdk::host::{Answer, Prompt};
use sangam_sdk::prelude::*;
use sangam_text::SYNTHETIC;
use serde_json::Value;
pub use template::{check, render, render_all};

/// The need, and the setting, that names an endpoint.
pub const MODEL: &str = "model";

/// Each record with where it was read.
pub fn placed(records: Vec<Record>) -> impl Iterator<Item = (Record, String)> {
    records.into_iter().zip(host::places().into_iter().chain(std::iter::repeat(String::new())))
}

/// What a template sees of `record`, and the language to write in: the one `wanted`, or else its own.
pub fn values(record: &Record, wanted: Option<Lang>) -> (Value, Option<Lang>) {
    let (mut values, lang) =
        (json!(record), wanted.or(record.origin().and_then(|origin| origin.lang)));
    if let Some(lang) = lang {
        values["lang"] = json!(lang);
    }
    (values, lang)
}

/// Counts the examples of one try for the run's summary. `faults` are those of all that are not valid.
pub fn tally(lang: Option<Lang>, requested: usize, faults: &[String]) {
    let totals = [("requested", requested), ("valid", requested - faults.len())];
    let counts = totals.into_iter().chain(faults.iter().map(|why| (code(why), 1)));
    let row =
        format!("{} {}", lang.map_or("und".into(), |own| own.to_string()), host::model(MODEL));
    host::tally(&row, &Vec::from_iter(counts.map(|(name, count)| (name.to_owned(), count as u32))));
}

/// The same for the same `parts`, so that a replay asks what was asked before.
pub fn seed(parts: &[&str]) -> u32 {
    // Some servers take a signed number.
    u32::from_str_radix(&sangam_text::id_of(parts)[..7], 16).expect("hexadecimal")
}

/// The text of the answer, or `reason: detail`.
pub fn ask(need: &str, prompt: Prompt) -> Result<String, String> {
    match host::chat(need, &[prompt]).remove(0) {
        Answer::Text(text) => Ok(text),
        Answer::Truncated => Err("truncated: raise `max_tokens`".into()),
        Answer::Refused(why) => Err(format!("declined: {why}")),
    }
}

/// An answer's JSON, which a server without schemas may put in a fence.
pub fn parse(answer: &str) -> Result<Value, String> {
    let inner = answer.split("```").nth(1).filter(|_| !answer.trim_start().starts_with(['{', '[']));
    let inner = inner.map_or(answer, |fenced| fenced.trim_start_matches("json"));
    serde_json::from_str(inner).map_err(|error| format!("invalid_json: {error}"))
}

/// An example with `fields`, which says that it was made from `source`, by the models of `needs`.
pub fn example(source: &Value, mut fields: Meta, method: &str, needs: &[&str]) -> Result<Example> {
    let id = sangam_text::id_of(&[method, &json!(fields).to_string()]);
    let mut models = Vec::deserialize(&source["models"]).unwrap_or_default();
    needs.iter().for_each(|need| sangam_text::made::credit(&mut models, &host::model(need)));
    for key in ["url", "lang", "fetched_at", "meta", SYNTHETIC] {
        if let Some(value) = source.get(key).filter(|_| !fields.contains_key(key)) {
            fields.insert(key.into(), value.clone());
        }
    }
    if !needs.is_empty() {
        fields.insert(SYNTHETIC.into(), Value::from_iter(fields.get("lang").cloned()));
    }
    fields.extend([
        ("id".into(), json!(id)),
        ("method".into(), json!(method)),
        ("models".into(), json!(models)),
    ]);
    Ok(serde_json::from_value(fields.into())?)
}

/// The reason's code.
pub fn code(why: &str) -> &str {
    why.split(':').next().unwrap_or_default()
}
