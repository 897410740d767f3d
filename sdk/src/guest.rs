//! The WASM side of `schemas/plugin.wit`: joins a [`Plugin`] to the generated bindings.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use anyhow::{Result, anyhow};
use bindings::exports::sangam::plugin::stage as wit;
use bindings::sangam::plugin::host as imports;

use crate::{Capability, Kind, Outcome, Plugin, Record, RecordType};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../schemas/plugin.wit",
        pub_export_macro: true,
        export_macro_name: "export_stage",
    });
}

pub struct Export<P>(PhantomData<P>);

thread_local! {
    static PLUGIN: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

impl<P: Plugin> wit::Guest for Export<P> {
    fn describe() -> wit::Manifest {
        let need = |need: &crate::Need| wit::Need {
            name: need.name.to_owned(),
            capability: match need.capability {
                Capability::Classifier => wit::Capability::Classifier,
                Capability::Encoder => wit::Capability::Encoder,
                Capability::Asset => wit::Capability::Asset,
                Capability::Keys => wit::Capability::Keys,
                Capability::Translator => wit::Capability::Translator,
                Capability::Tagger => wit::Capability::Tagger,
                Capability::Chat => wit::Capability::Chat,
            },
        };
        wit::Manifest {
            takes: P::Input::TAKES.iter().copied().map(lower).collect(),
            gives: P::Output::KIND.map(lower),
            settings: schemars::schema_for!(P).as_value().to_string(),
            needs: P::NEEDS.iter().map(need).collect(),
        }
    }

    fn configure(settings: String) -> Result<(), String> {
        // A panic is a bare trap on this target, so its message has to leave first.
        std::panic::set_hook(Box::new(|panic| imports::panicked(&panic.to_string())));
        // By way of a value, so that an error names no line of JSON that the user never wrote.
        let settings = serde_json::from_str(&settings).and_then(serde_json::from_value);
        let mut plugin: P = settings.map_err(|error| error.to_string())?;
        plugin.start().map_err(|error| format!("{error:#}"))?;
        PLUGIN.set(Some(Box::new(plugin)));
        Ok(())
    }

    fn process(items: Vec<wit::Item>) -> Vec<wit::Outcome> {
        let records = items.into_iter().map(|item| input::<P>(&item)).collect::<Result<_>>();
        let records = records.expect("the host sends only records that the plugin takes");
        PLUGIN.with_borrow(|plugin| {
            let plugin = plugin.as_ref().and_then(|plugin| plugin.downcast_ref::<P>());
            let outcomes = plugin.expect("`configure` comes first").process_batch(records);
            outcomes.into_iter().map(output).collect()
        })
    }
}

fn input<P: Plugin>(item: &wit::Item) -> Result<P::Input> {
    let kind = Kind::ALL.into_iter().find(|kind| lower(*kind) == item.kind);
    let record = Record::from_json(kind.expect("the kinds match"), &item.json)?;
    P::Input::from_record(record).ok_or_else(|| anyhow!("wrong kind of record"))
}

fn output<T: RecordType>(outcome: Result<Outcome<T>>) -> wit::Outcome {
    let item = |record: T| {
        let record = record.into();
        wit::Item { kind: lower(record.kind()), json: record.to_json() }
    };
    match outcome {
        Ok(Outcome::Keep) => wit::Outcome::Keep,
        Ok(Outcome::Emit(records)) => wit::Outcome::Emit(records.into_iter().map(item).collect()),
        Ok(Outcome::Reject(reason)) => wit::Outcome::Reject(reason),
        Err(error) => wit::Outcome::Fail(format!("{error:#}")),
    }
}

fn lower(kind: Kind) -> wit::Kind {
    match kind {
        Kind::Page => wit::Kind::Page,
        Kind::Document => wit::Kind::Document,
        Kind::Pair => wit::Kind::Pair,
        Kind::Example => wit::Kind::Example,
    }
}

pub(crate) mod calls {
    use super::imports;
    pub use super::imports::{
        align, asset, claim, embed, labels, model, places, tally, texts, validate,
    };
    use crate::Lang;
    use crate::host::{Answer, Decoding, Label, Level, Prompt, Refusal, Request, Sampling};

    pub fn classify(need: &str, texts: &[String], top: u32) -> Vec<Vec<Label>> {
        lift(imports::classify(need, texts, top))
    }

    pub fn chat(need: &str, prompts: &[Prompt]) -> Vec<Answer> {
        let prompt = |Prompt { messages, schema, max_tokens, temperature, seed }| imports::Prompt {
            messages,
            schema,
            max_tokens,
            temperature,
            seed,
        };
        let answer = |answer| match answer {
            imports::Answer::Text(text) => Answer::Text(text),
            imports::Answer::Truncated => Answer::Truncated,
            imports::Answer::Refused(why) => Answer::Refused(why),
        };
        imports::chat(need, &Vec::from_iter(prompts.iter().cloned().map(prompt)))
            .into_iter()
            .map(answer)
            .collect()
    }

    pub fn tag(need: &str, sentences: &[Vec<String>]) -> Vec<Vec<Label>> {
        lift(imports::tag(need, sentences))
    }

    fn lift(answers: Vec<Vec<imports::Label>>) -> Vec<Vec<Label>> {
        let label = |imports::Label { name, probability }| Label { name, probability };
        answers.into_iter().map(|labels| labels.into_iter().map(label).collect()).collect()
    }

    pub fn translate(
        need: &str,
        requests: &[Request],
        decoding: &Decoding,
    ) -> Vec<Result<String, Refusal>> {
        let requests = Vec::from_iter(requests.iter().map(|request| imports::Request {
            text: request.text.clone(),
            source: request.source.to_string(),
            target: request.target.to_string(),
        }));
        let sampling = decoding.sampling.map(|Sampling { top_k, top_p, temperature, seed }| {
            imports::Sampling { top_k, top_p, temperature, seed }
        });
        let refusal = |refusal| match refusal {
            imports::Refusal::TooLong => Refusal::TooLong,
            imports::Refusal::Unfinished => Refusal::Unfinished,
            imports::Refusal::Unsupported(why) => Refusal::Unsupported(why),
            imports::Refusal::Declined(why) => Refusal::Declined(why),
        };
        let decoding = imports::Decoding { beams: decoding.beams, sampling };
        let answers = imports::translate(need, &requests, decoding);
        answers.into_iter().map(|answer| answer.map_err(refusal)).collect()
    }

    pub fn check_target(need: &str, target: Lang) -> Result<(), String> {
        imports::check_target(need, target.as_str())
    }

    pub fn log(level: Level, message: &str) {
        let level = match level {
            Level::Debug => imports::Level::Debug,
            Level::Info => imports::Level::Info,
            Level::Warn => imports::Level::Warn,
        };
        imports::log(level, message);
    }
}
