//! Stands in for the host, so that a plugin's unit tests run natively.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;

use crate::host::{Answer, Decoding, Label, Prompt, Refusal, Request};
use crate::{Capability, Need, Plugin};

type Classify = Box<dyn Fn(&str) -> Vec<Label>>;
type Embed = Box<dyn Fn(&str) -> Vec<f32>>;
type Chat = Box<dyn Fn(&Prompt) -> Answer>;
type Tag = Box<dyn Fn(&[String]) -> Vec<Label>>;
type Translate = Box<dyn Fn(&Request, &Decoding) -> Result<String, Refusal>>;

/// Answers the host calls of the current thread. Shared keys start empty, and logs go to stderr.
#[derive(Default)]
pub struct Harness {
    needs: &'static [Need],
    classifiers: HashMap<String, (Vec<String>, Classify)>,
    encoders: HashMap<String, Embed>,
    translators: HashMap<String, Translate>,
    taggers: HashMap<String, Tag>,
    chats: HashMap<String, Chat>,
    assets: HashMap<String, Vec<u8>>,
    texts: HashMap<String, Vec<(String, String)>>,
    places: Vec<String>,
    keys: HashMap<(String, String), String>,
}

thread_local! {
    static CURRENT: RefCell<Harness> = RefCell::default();
}

impl Harness {
    pub fn new() -> Self {
        Self::default()
    }

    /// `classify` gives a text's labels, likeliest first.
    pub fn classifier(
        mut self,
        need: &str,
        labels: &[&str],
        classify: impl Fn(&str) -> Vec<Label> + 'static,
    ) -> Self {
        let labels = labels.iter().map(ToString::to_string).collect();
        self.classifiers.insert(need.to_owned(), (labels, Box::new(classify)));
        self
    }

    pub fn encoder(mut self, need: &str, embed: impl Fn(&str) -> Vec<f32> + 'static) -> Self {
        self.encoders.insert(need.to_owned(), Box::new(embed));
        self
    }

    pub fn translator(
        mut self,
        need: &str,
        translate: impl Fn(&Request, &Decoding) -> Result<String, Refusal> + 'static,
    ) -> Self {
        self.translators.insert(need.to_owned(), Box::new(translate));
        self
    }

    pub fn tagger(mut self, need: &str, tag: impl Fn(&[String]) -> Vec<Label> + 'static) -> Self {
        self.taggers.insert(need.to_owned(), Box::new(tag));
        self
    }

    pub fn chat(mut self, need: &str, chat: impl Fn(&Prompt) -> Answer + 'static) -> Self {
        self.chats.insert(need.to_owned(), Box::new(chat));
        self
    }

    pub fn asset(mut self, need: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.assets.insert(need.to_owned(), bytes.into());
        self
    }

    /// `files` are names with their texts.
    pub fn texts(mut self, need: &str, files: &[(&str, &str)]) -> Self {
        let files = files.iter().map(|(name, text)| (name.to_string(), text.to_string()));
        self.texts.insert(need.to_owned(), files.collect());
        self
    }

    /// Says where the next batches were read. Call it after [`Self::start`].
    pub fn set_places(places: impl IntoIterator<Item = impl ToString>) {
        let places = places.into_iter().map(|place| place.to_string()).collect();
        CURRENT.with_borrow_mut(|harness| harness.places = places);
    }

    /// Builds and starts the plugin as the host would. Then call its `process`.
    pub fn start<P: Plugin>(self, settings: serde_json::Value) -> Result<P> {
        CURRENT.set(Self { needs: P::NEEDS, ..self });
        let mut plugin: P = serde_json::from_value(settings)?;
        plugin.start()?;
        Ok(plugin)
    }
}

fn granted<T>(
    name: &str,
    capability: Capability,
    call: impl FnOnce(&mut Harness) -> Option<T>,
) -> T {
    CURRENT.with_borrow_mut(|harness| {
        let declared =
            harness.needs.iter().any(|need| (need.name, need.capability) == (name, capability));
        assert!(declared, "{capability:?} `{name}` is not in the plugin's NEEDS");
        call(harness).unwrap_or_else(|| panic!("the harness was given no {capability:?} `{name}`"))
    })
}

pub(crate) mod calls {
    use super::granted;
    use crate::host::{Answer, Decoding, Label, Level, Prompt, Refusal, Request};
    use crate::{Capability, Lang};

    pub fn classify(need: &str, texts: &[String], top: u32) -> Vec<Vec<Label>> {
        granted(need, Capability::Classifier, |harness| {
            let (_, classify) = harness.classifiers.get(need)?;
            let best = |text: &String| classify(text).into_iter().take(top as usize).collect();
            Some(texts.iter().map(best).collect())
        })
    }

    pub fn labels(need: &str) -> Vec<String> {
        granted(need, Capability::Classifier, |harness| {
            Some(harness.classifiers.get(need)?.0.clone())
        })
    }

    pub fn embed(need: &str, texts: &[String]) -> Vec<Vec<f32>> {
        granted(need, Capability::Encoder, |harness| {
            let embed = harness.encoders.get(need)?;
            Some(texts.iter().map(|text| embed(text)).collect())
        })
    }

    pub fn translate(
        need: &str,
        requests: &[Request],
        decoding: &Decoding,
    ) -> Vec<Result<String, Refusal>> {
        granted(need, Capability::Translator, |harness| {
            let translate = harness.translators.get(need)?;
            Some(requests.iter().map(|request| translate(request, decoding)).collect())
        })
    }

    pub fn check_target(need: &str, _: Lang) -> Result<(), String> {
        granted(need, Capability::Translator, |harness| {
            harness.translators.get(need).map(|_| Ok(()))
        })
    }

    /// By the dot products of the words' vectors.
    pub fn align(need: &str, pairs: &[(Vec<String>, Vec<String>)]) -> Vec<Vec<f32>> {
        let table = |(rows, columns): &(Vec<String>, Vec<String>)| {
            let (rows, columns) = (embed(need, rows), embed(need, columns));
            let dot =
                |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(a, b)| a * b).sum();
            rows.iter().flat_map(|row| columns.iter().map(|column| dot(row, column))).collect()
        };
        pairs.iter().map(table).collect()
    }

    pub fn tag(need: &str, sentences: &[Vec<String>]) -> Vec<Vec<Label>> {
        granted(need, Capability::Tagger, |harness| {
            let tag = harness.taggers.get(need)?;
            Some(sentences.iter().map(|words| tag(words)).collect())
        })
    }

    pub fn chat(need: &str, prompts: &[Prompt]) -> Vec<Answer> {
        granted(need, Capability::Chat, |harness| {
            Some(prompts.iter().map(harness.chats.get(need)?).collect())
        })
    }

    /// Only whether it is JSON: the validator is the host's.
    pub fn validate(_: &str, json: &str) -> Result<(), String> {
        serde_json::from_str::<serde_json::Value>(json).map(drop).map_err(|error| error.to_string())
    }

    pub fn tally(row: &str, counts: &[(String, u32)]) {
        eprintln!("{row}: {counts:?}");
    }

    /// Each has the name of its need.
    pub fn model(need: &str) -> String {
        need.to_owned()
    }

    pub fn asset(need: &str) -> Vec<u8> {
        granted(need, Capability::Asset, |harness| harness.assets.get(need).cloned())
    }

    pub fn texts(need: &str) -> Vec<(String, String)> {
        granted(need, Capability::Asset, |harness| harness.texts.get(need).cloned())
    }

    pub fn places() -> Vec<String> {
        super::CURRENT.with_borrow(|harness| harness.places.clone())
    }

    pub fn claim(need: &str, entries: &[(String, String)]) -> Vec<String> {
        granted(need, Capability::Keys, |harness| {
            let claim = |(key, value): &(String, String)| {
                harness
                    .keys
                    .entry((need.to_owned(), key.clone()))
                    .or_insert_with(|| value.clone())
                    .clone()
            };
            Some(entries.iter().map(claim).collect())
        })
    }

    pub fn log(level: Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }
}
