//! All that Sangam keeps, in Qdrant: embedded in a folder, or on a server.
//!
//! | Collection | Holds |
//! | --- | --- |
//! | `meta` | The manifest, how far each input was read, the miner's lease, hashes of what was forgotten |
//! | `vectors_{lang}` | Each sentence's vector, written once: a changed payload would drop it from the index |
//! | `pages_{lang}`, `bitext_{lang}` | The same for whole pages, and for the sides of imported pairs |
//! | `sketches_{lang}` | With an early exit, each sentence's rough vector. Few then have a true one |
//! | `records` | Sentences, pages and links, as the miner keeps them |
//! | `pairs` | Each pair as its payload, with a vector to search by |
//! | `documents` | Each pair of documents as its payload |
//! | `withdrawn` | When each pair was last withdrawn, for a feed that missed it |
//! | `rejects` | Records that were set aside |
//! | `reviews` | People's verdicts and ratings |
//! | `keys` | Plugins' shared keys |

mod backend;
mod forget;
mod keys;
mod lease;
mod location;
mod miner;
pub mod outage;
mod pairs;
mod rejects;
mod reviews;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use backend::relay::{self, Holder};
use backend::server::Server;
use backend::{Condition, Filter, Mode, Point, Read, Schema, Write};
pub use forget::Forget;
pub use location::{Layout, Location};
pub use miner::{Added, Embedded, EncoderId, Feed, Job, Miner};
pub use pairs::PairFilter;
pub use rejects::Reject;
pub use reviews::{Review, Subject, Verdict};
use sangam_mining::{Id, Rules};
use sangam_sdk::Meta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The latest, which only a store with sketches has. A release that knew nothing of them would spoil it.
pub const FORMAT_VERSION: u32 = 3;
const FORMAT_WITHOUT_SKETCHES: u32 = 2;
const META: &str = "meta";
/// The payload key that records are found by.
const TAG: &str = "tag";

/// Payloads with their ids, and the id to go on from.
type Page<T> = (Vec<(Id, T)>, Option<Id>);

/// A store open for reading. Any number of processes can have one, while another writes.
pub struct Reader {
    backend: Arc<dyn Read>,
    location: Location,
}

/// A store open for writing, and for reading through `Deref`.
pub struct Store {
    reader: Reader,
    backend: Arc<dyn Write>,
    _holder: Option<Holder>,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Tells this store from any other, and from an earlier one in the same place.
    pub id: Id,
    pub encoder: Option<EncoderId>,
    #[serde(flatten)]
    pub rules: Rules,
    /// Some of it is still in the format before.
    #[serde(default)]
    upgrading: bool,
}

impl Manifest {
    /// False until a [`Miner`] has upgraded the store. Its pairs can be read meanwhile.
    pub fn is_current(&self) -> bool {
        self.format >= FORMAT_WITHOUT_SKETCHES && !self.upgrading
    }
}

impl Reader {
    pub fn open(location: &Location) -> Result<Self> {
        let backend: Arc<dyn Read> = match location {
            Location::Folder(dir) => {
                ensure!(
                    dir.join(backend::embedded::LOCK_FILE).exists(),
                    "there is no store at {location}; `sangam mine` makes one, and --store names another"
                );
                Arc::new(relay::Reader::new(dir))
            }
            Location::Server { address, prefix, layout } => {
                Arc::new(Server::connect(address, prefix, *layout)?)
            }
        };
        let reader = Self { backend, location: location.clone() };
        reader.manifest()?;
        Ok(reader)
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let manifest: serde_json::Value = self
            .note("manifest")?
            .with_context(|| format!("there is no store at {} yet", self.location))?;
        ensure!(
            manifest["format"].as_u64().is_some_and(|format| format <= FORMAT_VERSION.into()),
            "the store at {} has format {}, and this Sangam reads up to format {FORMAT_VERSION}; use a newer Sangam",
            self.location,
            manifest["format"]
        );
        Ok(serde_json::from_value(manifest)?)
    }

    /// A value that [`Store::save_notes`] kept under `name`.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.backend.get(META, &[note_id(name)], false)?.pop().map(unwrap).transpose()
    }

    /// Calls `each` with every payload that matches, until it returns false.
    fn scan<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: &Filter,
        page: usize,
        mut each: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        self.scan_pages(collection, filter, page, |page| {
            page.into_iter().try_fold(true, |wanted, (_, item)| Ok(wanted && each(item)?))
        })
    }

    /// The same, up to `page` at a time and with their ids.
    fn scan_pages<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: &Filter,
        page: usize,
        mut each: impl FnMut(Vec<(Id, T)>) -> Result<bool>,
    ) -> Result<()> {
        let mut from = None;
        loop {
            let (items, next) = self.page(collection, filter, from, page)?;
            if !each(items)? || next.is_none() {
                return Ok(());
            }
            from = next;
        }
    }

    fn page<T: DeserializeOwned>(
        &self,
        collection: &str,
        filter: &Filter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<Page<T>> {
        let (points, next) = self.backend.scroll(collection, filter, from, limit)?;
        let read = |point: Point| Ok((point.id, serde_json::from_value(point.payload.into())?));
        Ok((points.into_iter().map(read).collect::<Result<_>>()?, next))
    }
}

impl Store {
    /// Opens the store, or makes it.
    pub fn open(location: &Location) -> Result<Self> {
        let (backend, holder): (Arc<dyn Write>, _) = match location {
            Location::Folder(dir) => {
                let holder = Holder::for_writing(dir)
                    .with_context(|| format!("opening the store at {location}"))?;
                (holder.embedded.clone(), Some(holder))
            }
            Location::Server { address, prefix, layout } => {
                (Arc::new(Server::connect(address, prefix, *layout)?), None)
            }
        };
        backend.create(META, &Schema::default())?;
        let manifest = Manifest {
            format: FORMAT_WITHOUT_SKETCHES,
            id: Id::unique(),
            encoder: None,
            rules: Rules::default(),
            upgrading: false,
        };
        backend.upsert(META, vec![wrap(note_id("manifest"), "note", &manifest)?], &Mode::New)?;
        backend.flush()?;
        let reader = Reader { backend: backend.clone(), location: location.clone() };
        reader.manifest()?;
        Ok(Self { reader, backend, _holder: holder })
    }

    fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.save_notes(&[("manifest".to_owned(), manifest)])
    }

    /// Makes all earlier writes durable, and then the notes, as one.
    pub fn save_notes<T: Serialize>(&self, notes: &[(String, T)]) -> Result<()> {
        self.backend.flush()?;
        self.jot(notes)?;
        self.backend.flush()
    }

    /// Writes notes that outlive the process, but until the next flush not a loss of power.
    pub fn jot<T: Serialize>(&self, notes: &[(String, T)]) -> Result<()> {
        let points = notes.iter().map(|(name, value)| wrap(note_id(name), "note", value));
        self.backend.upsert(META, points.collect::<Result<_>>()?, &Mode::Always)
    }
}

impl std::ops::Deref for Store {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

fn note_id(name: &str) -> Id {
    Id::of(["note", name])
}

/// A point whose payload holds JSON as text, which Qdrant stores without taking it apart.
fn record(id: Id, kind: &str, json: String) -> Point {
    let payload = Meta::from_iter([("type".into(), kind.into()), ("json".into(), json.into())]);
    Point { id, vector: Vec::new(), payload }
}

/// Passes the [`record`]s of one kind, or those of them with `tag`.
fn filter_records(kind: &str, tag: Option<Id>) -> Filter {
    let keys = [("type", kind.to_owned())].into_iter().chain(tag.map(|tag| (TAG, tag.to_string())));
    Filter(keys.map(|(key, value)| vec![Condition::OneOf(key.into(), vec![value])]).collect())
}

/// The payload of a [`record`].
#[derive(Deserialize)]
struct Wrapped {
    json: String,
}

fn json_of(mut point: Point) -> String {
    match point.payload.swap_remove("json") {
        Some(serde_json::Value::String(json)) => json,
        _ => String::new(),
    }
}

fn wrap(id: Id, kind: &str, value: &impl Serialize) -> Result<Point> {
    Ok(record(id, kind, serde_json::to_string(value)?))
}

fn unwrap<T: DeserializeOwned>(point: Point) -> Result<T> {
    let id = point.id;
    serde_json::from_str(&json_of(point))
        .with_context(|| format!("the store is damaged: point {id} can't be read"))
}

/// A point whose payload is `value`'s own fields, for other clients to read and filter.
fn open_point(id: Id, vector: Vec<f32>, value: &impl Serialize) -> Result<Point> {
    Ok(Point { id, vector, payload: serde_json::from_value(serde_json::to_value(value)?)? })
}
