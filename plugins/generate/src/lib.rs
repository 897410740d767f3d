//! The `generate` plugin.

mod settings;

use sangam_prompt::{LID, MODEL, SEEN, ask, code, parse, render, render_all};
use sangam_sdk::Meta;
use sangam_sdk::host::Prompt;
use sangam_sdk::prelude::*;
use sangam_text::{fields, fold};
use serde_json::Value;
pub use settings::Generate;

const SEEDS: &str = "seeds";
/// The key of the list in an answer with several examples.
const EXAMPLES: &str = "examples";

impl Plugin for Generate {
    type Input = Record;
    type Output = Example;
    const NEEDS: &'static [Need] = &[Need::chat(MODEL), Need::asset(SEEDS), LID, SEEN];

    fn start(&mut self) -> Result<()> {
        self.check()?;
        for (name, text) in host::texts(SEEDS) {
            for value in serde_json::Deserializer::from_str(&text).into_iter() {
                match value.with_context(|| format!("{name} is not JSON Lines"))? {
                    Value::Array(all) => self.seeds.extend(all),
                    one => self.seeds.push(one),
                }
            }
        }
        for mut seed in self.seeds.clone() {
            let texts = self.texts(&mut seed);
            ensure!(!texts.is_empty(), "a seed has none of the schema's texts: {seed}");
            self.checks.add_seed(&texts);
        }
        Ok(())
    }

    fn process(&self, record: Record) -> Result<Outcome<Example>> {
        self.process_batch(vec![record]).remove(0)
    }

    fn process_batch(&self, records: Vec<Record>) -> Vec<Result<Outcome<Example>>> {
        sangam_prompt::placed(records)
            .map(|(record, place)| self.generate(&record, &place))
            .collect()
    }
}

impl Generate {
    /// Asks until it has `count` examples, or has used its tries.
    fn generate(&self, record: &Record, place: &str) -> Result<Outcome<Example>> {
        let ((mut values, lang), written) =
            (sangam_prompt::values(record, self.lang), record.to_json());
        let (mut made, mut fault) = (Vec::new(), String::new());
        for attempt in 0..self.tries {
            let wanted = self.count - made.len();
            let seed = sangam_prompt::seed(&[&written, &format!("{} {attempt}", self.seed)]);
            let answer = match self.prompt(&mut values, wanted, seed) {
                Ok(prompt) => ask(MODEL, prompt),
                Err(why) => return Ok(Outcome::Reject(why)),
            };
            let mut items = answer.and_then(|text| self.items(&text)).map(Vec::into_iter);
            let mut faults = Vec::new();
            for index in 0..wanted {
                let item = items
                    .as_mut()
                    .map_err(|why| why.clone())
                    .and_then(|all| all.next().ok_or("too_few".to_owned()));
                let owner = format!("{place} {seed} {index}");
                match item.and_then(|item| self.accept(item, &values, lang, &owner)) {
                    Ok(fields) => {
                        made.push(sangam_prompt::example(&values, fields, &self.method, &[MODEL])?);
                    }
                    Err(why) => faults.push(why),
                }
            }
            sangam_prompt::tally(lang, wanted, &faults);
            fault = faults.pop().unwrap_or(fault);
            if made.len() == self.count || code(&fault) == "declined" {
                break;
            }
        }
        Ok(if made.is_empty() { Outcome::Reject(fault) } else { Outcome::Emit(made) })
    }

    fn prompt(&self, values: &mut Value, wanted: usize, seed: u32) -> Result<Prompt, String> {
        values["count"] = wanted.into();
        if !self.seeds.is_empty() {
            values[EXAMPLES] = self.shots(values, seed).into();
        }
        let system = self.system.iter().map(|own| Ok(("system".to_owned(), render(own, values)?)));
        let messages =
            system.chain([render(&self.prompt, values).map(|own| ("user".to_owned(), own))]);
        let list =
            json!({"type": "array", "items": self.schema, "minItems": wanted, "maxItems": wanted});
        let several = json!({"type": "object", "properties": {EXAMPLES: list}, "required": [EXAMPLES], "additionalProperties": false});
        Ok(Prompt {
            messages: messages.collect::<Result<_, _>>()?,
            schema: Some(if self.count == 1 { &self.schema } else { &several }.to_string()),
            max_tokens: self.max_tokens,
            temperature: self.temperature,
            seed,
        })
    }

    /// Seeds by lot, with the schema's keys only. Those that agree with the record come first.
    fn shots(&self, values: &Value, seed: u32) -> Vec<Value> {
        let mut all = Vec::from_iter(&self.seeds);
        fastrand::Rng::with_seed(seed.into()).shuffle(&mut all);
        all.sort_by_cached_key(|own| {
            self.keep
                .iter()
                .filter(|key| own.get(key).is_some_and(|theirs| *theirs != values[key]))
                .count()
        });
        let shown = |own: &Value| {
            self.properties()
                .filter_map(|(key, _)| Some((key.clone(), own.get(key)?.clone())))
                .collect()
        };
        all.into_iter().take(self.shots).map(shown).collect()
    }

    fn items(&self, answer: &str) -> Result<Vec<Value>, String> {
        let mut answer = parse(answer)?;
        Ok(
            match answer
                .get_mut(EXAMPLES)
                .filter(|_| self.count > 1)
                .map_or(Value::Null, Value::take)
            {
                Value::Array(items) => items,
                _ => answer.as_array().cloned().unwrap_or(vec![answer]),
            },
        )
    }

    /// The example's fields, or `reason: detail`.
    fn accept(
        &self,
        mut item: Value,
        values: &Value,
        lang: Option<Lang>,
        owner: &str,
    ) -> Result<Meta, String> {
        host::validate(&self.schema.to_string(), &item.to_string())
            .map_err(|why| format!("invalid_schema: {why}"))?;
        for key in &self.keep {
            let given = values.get(key).ok_or_else(|| format!("missing_field: {key}"))?;
            if item.get(key).is_some_and(|own| own != given) {
                return Err(format!("wrong_label: {key} is {}, not {given}", item[key]));
            }
        }
        for (key, source) in &self.quoted {
            let [own, source] = [&item[key], &values[source]]
                .map(|text| format!(" {}", fold(text.as_str().unwrap_or_default())));
            if own.trim().is_empty() || !source.contains(&own) {
                return Err(format!("not_in_passage: {}", item[key]));
            }
        }
        let mut all = values.clone();
        let mut fields =
            Meta::from_iter(self.keep.iter().map(|key| (key.clone(), values[key].clone())));
        fields.extend(item.as_object().cloned().unwrap_or_default());
        fields.iter().for_each(|(key, value)| all[key] = value.clone());
        fields.extend(
            self.output
                .iter()
                .map(|(key, own)| Ok((key.clone(), render_all(own, &all)?)))
                .collect::<Result<Meta, String>>()?,
        );

        let texts = self.texts(&mut item);
        self.checks.language(&texts, lang)?;
        if let Some(pair) = texts
            .iter()
            .enumerate()
            .find(|(at, own)| texts[..*at].iter().any(|other| fold(other) == fold(own)))
        {
            return Err(format!("repeated_field: {}", pair.1));
        }
        // Labels and quotations alone may well recur.
        if !texts.is_empty() {
            self.checks.novelty(&texts, owner)?;
        }
        Ok(fields)
    }

    /// What the model wrote freely: neither a label nor a quotation.
    fn texts<'a>(&self, item: &'a mut Value) -> Vec<&'a str> {
        let is_free = |key: &String| {
            let is_label = |schema: &Value| schema.get("enum").or(schema.get("const")).is_some();
            !self.quoted.contains_key(key)
                && !self.keep.contains(key)
                && self.schema["properties"].get(key).is_some_and(|own| !is_label(own))
        };
        let free = item.as_object_mut().into_iter().flatten().filter(|(key, _)| is_free(key));
        free.flat_map(|(_, value)| fields::all(value)).map(|text| &**text).collect()
    }
}

export!(Generate);
