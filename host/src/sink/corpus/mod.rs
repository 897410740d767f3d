//! Writes documents into a folder of shards for each language, with a data card.
//!
//! The shards' lengths are saved with the input's position, and what a crash left beyond them is
//! cut off at the next start, so each document is there once.

mod card;
mod shelf;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use sangam_mining::Id;
use sangam_sdk::Meta;
use sangam_store::outage::with_room;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shelf::{Progress, Shelf};

use super::{Commit, Committed, Note, Sink};
use crate::export::parquet::{OTHER, cells};
use crate::pipeline::{Item, Ledger};

/// Every row has them all, and `other`, since readers of tables want one shape.
const COLUMNS: &str = "id url title date fetched_at lang lang_score text meta";
/// The folder of documents without a language.
const UNDETERMINED: &str = "und";

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct CorpusSettings {
    /// The folder.
    pub to: PathBuf,
    #[serde(default)]
    pub format: CorpusFormat,
    /// The size of a shard before compression. Default: 256.
    #[schemars(range(min = 0.001))]
    pub shard_mb: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CorpusFormat {
    #[default]
    Jsonl,
    Parquet,
}

pub struct CorpusSink {
    settings: CorpusSettings,
    key: String,
    state: Mutex<State>,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct State {
    format: CorpusFormat,
    languages: BTreeMap<String, Progress>,
}

/// One language's part of a group.
#[derive(Default)]
struct Lines {
    lines: Vec<String>,
    chars: u64,
    synthetic: u64,
}

impl CorpusSink {
    /// `afresh` drops what earlier runs of the pipeline wrote.
    pub fn open(settings: &CorpusSettings, ledger: &Ledger, afresh: bool) -> Result<Self> {
        let dir = &settings.to;
        let open = || -> Result<_> {
            fs::create_dir_all(dir)?;
            let lock = File::open(dir)?;
            lock.try_lock().map_err(|_| anyhow!("another sink or process is writing to it"))?;
            let key = ledger.key(&format!("corpus {}", dir.canonicalize()?.display()));
            let saved = ledger.note::<State>(&key)?;
            let present = shelf::languages(dir)?;
            ensure!(
                saved.is_some() || present.is_empty(),
                "it holds a corpus that this pipeline and store did not write in this place; name another folder"
            );
            if afresh && !present.is_empty() {
                log::warn!("starting over, so the corpus in {} is replaced", dir.display());
            }
            let saved = saved.filter(|_| !afresh);
            let mut state =
                saved.unwrap_or(State { format: settings.format, languages: BTreeMap::new() });
            ensure!(
                state.format == settings.format,
                "its shards are in another format; --from-start replaces them"
            );
            state.languages.retain(|lang, _| present.contains(lang));
            for lang in present {
                Shelf::new(settings, &lang).recover(state.languages.get_mut(&lang))?;
            }
            let sink =
                Self { settings: settings.clone(), key, state: Mutex::new(state), _lock: lock };
            ledger.save(&[sink.note()])?;
            Ok(sink)
        };
        open().with_context(|| format!("opening {}", dir.display()))
    }

    fn note(&self) -> Note {
        (self.key.clone(), json!(*self.state.lock().expect("no panic")))
    }

    fn write<T>(&self, write: impl FnMut() -> Result<T>) -> Result<T> {
        with_room(&self.settings.to, write)
            .with_context(|| format!("writing in {}", self.settings.to.display()))
    }
}

impl Sink for CorpusSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let (mut groups, mut refused) = (BTreeMap::<String, Lines>::new(), Vec::new());
        for item in items {
            let sangam_sdk::Record::Document(document) = &*item.record else {
                refused.push((item, "wrong_kind: a corpus takes documents".to_owned()));
                continue;
            };
            let Value::Object(mut fields) = serde_json::to_value(document)? else {
                unreachable!("a struct")
            };
            fields.entry("id").or_insert_with(|| json!(Id::of([&document.text])));
            let columns = || COLUMNS.split(' ').chain([OTHER]);
            let row = Meta::from_iter(columns().map(str::to_owned).zip(cells(fields, columns())));
            let lang =
                document.origin.lang.map_or(UNDETERMINED.to_owned(), |lang| lang.to_string());
            let group = groups.entry(lang).or_default();
            group.lines.push(serde_json::to_string(&row)? + "\n");
            group.synthetic +=
                u64::from(document.origin.other.contains_key(sangam_text::SYNTHETIC));
            group.chars += document.text.chars().count() as u64;
        }
        Ok(Box::new(move || {
            for (lang, group) in groups {
                let mut state = self.state.lock().expect("no panic");
                let progress = state.languages.entry(lang.clone()).or_default();
                *progress =
                    self.write(|| Shelf::new(&self.settings, &lang).append(*progress, &group))?;
            }
            Ok(Committed { note: Some(self.note()), refused })
        }))
    }

    fn load(&self, items: &[Item]) -> f32 {
        super::load_on_disk(items)
    }

    fn finish(&self) -> Result<Vec<Note>> {
        let mut state = self.state.lock().expect("no panic");
        for (lang, progress) in &mut state.languages {
            self.write(|| Shelf::new(&self.settings, lang).close(progress))?;
        }
        self.write(|| card::write(&self.settings, &state.languages))?;
        drop(state);
        Ok(vec![self.note()])
    }
}
