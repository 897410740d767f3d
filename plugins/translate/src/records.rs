//! Which of a record's texts are translated, and what the record then says about itself.

use sangam_sdk::prelude::*;
use sangam_sdk::{Kind, Meta};
use sangam_text::{COPIED, SYNTHETIC, fields, made};
use serde_json::Value;

use crate::checks::LANGUAGE_BOUND;
use crate::settings::Side;
use crate::{Translate, bound};

const MAX_RECORD_BYTES: usize = 1 << 20;
/// What earlier stages said about the source text.
const STALE: [&str; 5] = ["sentences", "paragraphs", "lang_score", "perplexity", "scores"];

pub struct Job {
    pub from: Lang,
    pub texts: Vec<String>,
    place: Place,
}

enum Place {
    /// A document or an example as JSON, and the fields that hold the texts.
    Fields(Kind, Value, Vec<String>),
    Side(Box<Pair>, Side),
    /// A multi-way row as JSON, and the key of its gap.
    Gap(Value, String),
}

type Ended = Outcome<Record>;

impl Job {
    /// The error is the outcome of a record with nothing to translate.
    pub fn new(record: Record, settings: &Translate) -> Result<Self, Ended> {
        let job = match record {
            Record::Pair(pair) => Self::side(pair, settings)?,
            Record::Page(_) => {
                return Err(Outcome::reject("wrong_kind: put `extract` before `translate`"));
            }
            _ if settings.fields.is_empty() && is_multi_way(&record) => {
                Self::gap(json!(record), settings)?
            }
            _ => Self::fields(&record, settings)?,
        };
        if job.texts.iter().map(String::len).sum::<usize>() > MAX_RECORD_BYTES {
            return Err(Outcome::reject("too_long: a record may have 1 MB to translate"));
        }
        if job.from == settings.to { Err(Outcome::Keep) } else { Ok(job) }
    }

    fn fields(record: &Record, settings: &Translate) -> Result<Self, Ended> {
        let (kind, mut json) = (record.kind(), json!(record));
        let names = fields::or_usual(&settings.fields, kind);
        let texts =
            Vec::from_iter(fields::select(&mut json, &names).into_iter().map(|text| text.clone()));
        if !texts.iter().any(|text| text.contains(char::is_alphabetic)) {
            return Err(Outcome::reject(
                match settings.fields.is_empty() && kind == Kind::Example {
                    true => "no_text: it has none of the usual keys; name its own in `fields`",
                    false => "no_text",
                },
            ));
        }
        for name in &settings.fields {
            if fields::select(&mut json, &[name]).is_empty()
                && settings.missed.borrow_mut().insert(name.clone())
            {
                host::log(host::Level::Warn, &format!("a record has no text under `{name}`"));
            }
        }
        if kind == Kind::Example
            && !settings.allow.iter().any(|reason| reason == LANGUAGE_BOUND)
            && let Some(word) = bound::word(&texts, &settings.bound_words)
        {
            return Err(Outcome::reject(format!("{LANGUAGE_BOUND}: {word}")));
        }
        let from = match (settings.from, record.origin().and_then(|origin| origin.lang)) {
            (Some(from), Some(own)) if own != from && own != settings.to => {
                return Err(Outcome::reject(format!("other_language: {own}")));
            }
            (from, own) => own.or(from),
        };
        let found = || {
            let lines = Vec::from_iter(texts.iter().flat_map(|text| text.lines()));
            settings.unbiased.sure(&lines)
        };
        let from = from
            .or_else(found)
            .ok_or(Outcome::reject("no_language: its text tells too little; set `from`"))?;
        Ok(Self { from, texts, place: Place::Fields(kind, json, names) })
    }

    fn side(mut pair: Pair, settings: &Translate) -> Result<Self, Ended> {
        let is_target =
            settings.from.is_some_and(|from| from == pair.tgt_lang && from != pair.src_lang);
        let side = settings.side.unwrap_or(if is_target { Side::Tgt } else { Side::Src });
        // The side in hand is `src` until `finish`.
        if side == Side::Tgt {
            pair.reverse();
        }
        let from = pair.src_lang;
        if settings.from.is_some_and(|wanted| wanted != from) {
            return Err(Outcome::reject(format!("other_language: {from}")));
        }
        if pair.tgt_lang == settings.to {
            return Err(Outcome::reject("same_language: the other side is in `to`"));
        }
        if pair.src_text.trim().is_empty() || pair.tgt_text.trim().is_empty() {
            return Err(Outcome::reject("empty_side"));
        }
        Ok(Self {
            from,
            texts: vec![pair.src_text.clone()],
            place: Place::Side(Box::new(pair), side),
        })
    }

    fn gap(row: Value, settings: &Translate) -> Result<Self, Ended> {
        let cells = row["texts"].as_object().into_iter().flatten();
        let cells = Vec::from_iter(cells.filter_map(|(key, text)| {
            let text = text.as_str().filter(|text| ![made::GAP, ""].contains(&text.trim()));
            Some((key.parse::<Lang>().ok()?, key, text))
        }));
        let key = match cells.iter().find(|(lang, ..)| *lang == settings.to) {
            Some((.., Some(_))) => return Err(Outcome::Keep),
            Some((_, key, None)) => key.to_string(),
            None => settings.to.to_string(),
        };
        let made = made::langs(row.get(SYNTHETIC));
        let is_source =
            |lang: Lang| settings.from.map_or(!made.contains(&lang), |from| from == lang);
        let source = cells
            .iter()
            .find_map(|(lang, _, text)| Some((*lang, text.filter(|_| is_source(*lang))?)));
        let (from, text) =
            source.ok_or(Outcome::reject("no_text: the row has nothing to translate from"))?;
        Ok(Self { from, texts: vec![text.to_owned()], place: Place::Gap(row, key) })
    }

    pub fn is_document(&self) -> bool {
        matches!(self.place, Place::Fields(Kind::Document, ..))
    }

    /// The record, with `texts` in the place of its own.
    pub fn finish(self, mut texts: Vec<String>, settings: &Translate) -> Result<Record> {
        let (kind, mut json, method) = match self.place {
            Place::Side(pair, side) => {
                return Ok(finish_pair(*pair, side, texts.remove(0), settings).into());
            }
            Place::Gap(mut row, key) => {
                row["texts"][key] = texts.remove(0).into();
                row[SYNTHETIC] =
                    json!([made::langs(row.get(SYNTHETIC)), vec![settings.to]].concat());
                (Kind::Example, row, "gap-filled")
            }
            Place::Fields(kind, mut json, names) => {
                fields::select(&mut json, &names)
                    .into_iter()
                    .zip(texts)
                    .for_each(|(own, new)| *own = new);
                if let (Kind::Document, Some(object)) = (kind, json.as_object_mut()) {
                    object.retain(|key, _| !STALE.contains(&key.as_str()));
                }
                (json["lang"], json["translated_from"]) = (json!(settings.to), json!(self.from));
                json[SYNTHETIC] = json!([settings.to]);
                (kind, json, "translated")
            }
        };
        json["method"] = json!(settings.method.as_deref().unwrap_or(method));
        let mut models = Vec::deserialize(&json["models"]).unwrap_or_default();
        made::credit(&mut models, &settings.model);
        json["models"] = json!(models);
        Ok(Record::from_json(kind, &json.to_string())?)
    }
}

fn finish_pair(pair: Pair, side: Side, text: String, settings: &Translate) -> Pair {
    let method = match (&settings.method, side) {
        (Some(method), _) => method,
        (_, Side::Src) if pair.method == COPIED => "back-translated",
        (_, Side::Tgt) if pair.method == COPIED => "forward-translated",
        _ if made::langs(pair.other.get(SYNTHETIC)).contains(&pair.src_lang) => &pair.method,
        _ => "pivot-translated",
    }
    .to_owned();
    let mut added = Meta::from_iter(settings.tag.as_ref().map(|tag| ("tag".into(), json!(tag))));
    if pair.method != COPIED {
        added.insert("pivot_lang".into(), json!(pair.src_lang));
        added.insert("pivot_text".into(), json!(pair.src_text));
    }
    let text = settings.tag.iter().fold(text, |text, tag| format!("{tag} {text}"));
    let sample = settings.decoding().sampling.map_or_default(|own| own.seed.to_string());
    let mut pair = made::with_source(pair, (settings.to, text), &method, &sample);
    pair.other.extend(added);
    made::credit(&mut pair.models, &settings.model);
    if side == Side::Tgt {
        pair.reverse();
    }
    pair
}

fn is_multi_way(record: &Record) -> bool {
    let Record::Example(example) = record else { return false };
    let cells = example.origin.other.get("texts").and_then(Value::as_object);
    cells.is_some_and(|cells| cells.keys().all(|key| key.parse::<Lang>().is_ok()))
}
