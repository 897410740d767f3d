//! The `converse` plugin.

use sangam_prompt::{Checks, LID, MODEL, SEEN, ask, code, render};
use sangam_sdk::Meta;
use sangam_sdk::host::Prompt;
use sangam_sdk::prelude::*;
use serde_json::Value;

const USER_MODEL: &str = "user_model";
const ROLES: [&str; 2] = ["user", "assistant"];

/// Has two LLMs talk about each record, one as the user and one as the assistant. Their instructions
/// are templates, which see the record's keys.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["model", "user", "assistant"]))]
pub struct Converse {
    /// One of the pipeline's endpoints.
    #[allow(dead_code, reason = "the host reads it")]
    model: String,
    /// The one that plays the user. Default: `model`.
    user_model: Option<String>,
    /// The instruction to the one that plays the user: a template.
    user: String,
    /// Likewise for the assistant.
    assistant: String,
    /// How often each speaks.
    #[schemars(range(min = 1, max = 50))]
    turns: usize,
    /// Requests for each message, at most.
    #[schemars(range(min = 1, max = 100))]
    tries: usize,
    /// What they must speak. Default: the record's language.
    lang: Option<Lang>,
    /// Of one message.
    #[schemars(range(min = 1))]
    max_tokens: u32,
    /// Of sampling.
    #[schemars(range(min = 0, max = 2))]
    temperature: f32,
    /// Another gives other samples.
    seed: u64,
    #[serde(skip)]
    checks: Checks,
}

impl Default for Converse {
    fn default() -> Self {
        let (model, user_model, user, assistant, lang, seed, checks) = Default::default();
        Self {
            model,
            user_model,
            user,
            assistant,
            turns: 3,
            tries: 3,
            lang,
            max_tokens: 512,
            temperature: 0.8,
            seed,
            checks,
        }
    }
}

impl Plugin for Converse {
    type Input = Record;
    type Output = Example;
    const NEEDS: &'static [Need] = &[Need::chat(MODEL), Need::chat(USER_MODEL), LID, SEEN];

    fn start(&mut self) -> Result<()> {
        sangam_prompt::check("user", &json!(self.user))?;
        sangam_prompt::check("assistant", &json!(self.assistant))
    }

    fn process(&self, record: Record) -> Result<Outcome<Example>> {
        self.process_batch(vec![record]).remove(0)
    }

    fn process_batch(&self, records: Vec<Record>) -> Vec<Result<Outcome<Example>>> {
        sangam_prompt::placed(records)
            .map(|(record, place)| self.converse(&record, &place))
            .collect()
    }
}

impl Converse {
    fn converse(&self, record: &Record, place: &str) -> Result<Outcome<Example>> {
        let (values, lang) = sangam_prompt::values(record, self.lang);
        let said = self.talk(&values, lang, &record.to_json()).and_then(|said| {
            let owner = format!("{place} {}", record.to_json());
            self.checks
                .novelty(&Vec::from_iter(said.iter().map(String::as_str)), &owner)
                .map(|()| said)
        });
        sangam_prompt::tally(lang, 1, said.clone().err().as_slice());
        let turns = match said {
            Ok(said) => said.into_iter().zip(ROLES.iter().cycle()),
            Err(why) => return Ok(Outcome::Reject(why)),
        };
        let messages = turns.map(|(content, role)| json!({"role": role, "content": content}));
        let fields = Meta::from_iter([("messages".into(), messages.collect())]);
        Ok(Outcome::emit(sangam_prompt::example(&values, fields, "conversation", &self.needs())?))
    }

    fn needs(&self) -> [&'static str; 2] {
        [if self.user_model.is_some() { USER_MODEL } else { MODEL }, MODEL]
    }

    fn talk(
        &self,
        values: &Value,
        lang: Option<Lang>,
        record: &str,
    ) -> Result<Vec<String>, String> {
        let (instructions, mut said) =
            ([render(&self.user, values)?, render(&self.assistant, values)?], Vec::new());
        for speaker in (0..2).cycle().take(2 * self.turns) {
            let mut answer = Err(String::new());
            for attempt in 0..self.tries {
                let turn = format!("{} {} {attempt}", self.seed, said.len());
                let seed = sangam_prompt::seed(&[record, &turn]);
                answer = self.say(speaker, &instructions[speaker], &said, seed, lang);
                if answer.as_ref().err().is_none_or(|why| code(why) == "declined") {
                    break;
                }
            }
            said.push(answer?);
        }
        Ok(said)
    }

    /// Each model sees its own words as the assistant's.
    fn say(
        &self,
        speaker: usize,
        instruction: &str,
        said: &[String],
        seed: u32,
        lang: Option<Lang>,
    ) -> Result<String, String> {
        let opening = (speaker == 0).then_some("Write your first message.");
        let turns = opening
            .into_iter()
            .chain(said.iter().map(String::as_str))
            .zip(ROLES.into_iter().cycle());
        let messages = [(instruction, "system")].into_iter().chain(turns);
        let prompt = Prompt {
            messages: messages
                .map(|(content, role)| (role.to_owned(), content.to_owned()))
                .collect(),
            schema: None,
            max_tokens: self.max_tokens,
            temperature: self.temperature,
            seed,
        };
        let text = ask(self.needs()[speaker], prompt)?.trim().to_owned();
        self.checks.language(&[&text], lang)?;
        match said.iter().any(|own| sangam_text::fold(own) == sangam_text::fold(&text)) {
            true => Err("repeated_message".into()),
            false => Ok(text),
        }
    }
}

export!(Converse);
