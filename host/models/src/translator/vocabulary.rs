//! Text to tokens and back, from whichever files a model has for that.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use foldhash::{HashMap, HashSet};
use serde_json::Value;
use tokenizers::{AddedToken, Tokenizer};

use super::config::Family;
use super::{sentencepiece, tags};
use crate::hub::{Repository, read_json};

pub const SPACE: char = '▁';
pub const UNKNOWN: &str = "<unk>";
/// In fairseq's order, which NLLB and M2M-100 keep.
const SPECIAL: [&str; 4] = ["<s>", "<pad>", "</s>", UNKNOWN];

/// For models that learnt from text with plain punctuation.
const PLAIN: [(&str, char); 3] = [("“”„«»", '"'), ("‘’‚‹›", '\''), ("‐‑–—−", '-')];

pub struct Vocabulary {
    /// Cuts text into pieces. Its ids may not be the model's.
    cutter: Tokenizer,
    pub ids: HashMap<String, u32>,
    /// Of the target side.
    pieces: HashMap<u32, String>,
    /// Pieces that instruct the model, and so are never text.
    controls: HashSet<String>,
}

pub struct Encoded {
    pub tokens: Vec<u32>,
    /// What stood for each `<unk>` among them.
    pub unknown: Vec<String>,
}

impl Vocabulary {
    pub fn read(repository: &Repository, family: Family) -> Result<Self> {
        let settings = repository.settings("tokenizer_config.json")?;
        let listed = |file| repository.find(file)?.map(|path| read_json(&path)).transpose();
        let is_bare = family == Family::Marian || settings["tokenizer_class"] == "M2M100Tokenizer";
        let whole = if is_bare { None } else { repository.find("tokenizer.json")? };
        let (mut cutter, mut ids): (_, HashMap<String, u32>);
        let mut controls = HashSet::from_iter(SPECIAL.map(String::from));
        if let Some(path) = whole {
            cutter = Tokenizer::from_file(&path)
                .map_err(|error| anyhow!("reading {}: {error}", path.display()))?;
            cutter.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
            cutter.set_encode_special_tokens(true);
            ids = cutter.get_vocab(true).into_iter().collect();
            let added = cutter.get_added_tokens_decoder().into_values();
            controls.extend(added.filter(|token| token.special).map(|token| token.content));
        } else {
            let file = match family {
                Family::M2m => "sentencepiece.bpe.model",
                Family::Marian => "source.spm",
                Family::T5 => "spiece.model",
            };
            let Some(path) = repository.find(file)? else {
                bail!("model {} has neither {file} nor tokenizer.json", repository.name)
            };
            cutter = sentencepiece::read(&path)?;
            let own = cutter.get_vocab(false).into_iter();
            ids = match (family, listed("vocab.json")?) {
                (Family::T5, _) => own.collect(),
                (_, Some(ids)) => ids,
                (Family::Marian, None) => bail!("model {} has no vocab.json", repository.name),
                // NLLB's ids make room for a padding token.
                (Family::M2m, None) => {
                    let special = SPECIAL.map(String::from).into_iter().zip(0..);
                    own.map(|(piece, id)| (piece, id + 1)).chain(special).collect()
                }
            };
            let words = add_tokens(repository, &settings, &mut ids, &mut controls)?;
            let words = words.into_iter().map(|word| AddedToken::from(word, false));
            cutter.add_tokens(words).map_err(|error| anyhow!(error))?;
        }
        ids.get(UNKNOWN).with_context(|| format!("model {} has no {UNKNOWN}", repository.name))?;
        controls.extend(ids.keys().filter(|piece| tags::code(piece).is_some()).cloned());
        let target =
            if settings["separate_vocabs"] == true { listed("target_vocab.json")? } else { None };
        let pieces = target.as_ref().unwrap_or(&ids).iter().map(|(piece, id)| (*id, piece.clone()));
        Ok(Self { cutter, pieces: pieces.collect(), ids, controls })
    }

    /// Text stays text: a language tag or `</s>` in it is spelt out.
    pub fn encode(&self, text: &str) -> Result<Encoded, String> {
        let words = text.split_whitespace().map(|word| word.chars().map(|char| self.plain(char)));
        let text = Vec::from_iter(words.map(String::from_iter)).join(" ");
        let cut = self.cutter.encode(&*text, false).map_err(|error| error.to_string())?;
        let mut encoded = Encoded { tokens: Vec::new(), unknown: Vec::new() };
        let mut push = |piece: &str, written: &str| {
            let id = self.ids.get(piece).filter(|_| piece != UNKNOWN);
            encoded.unknown.extend(id.is_none().then(|| written.trim().to_owned()));
            encoded.tokens.push(*id.unwrap_or(&self.ids[UNKNOWN]));
        };
        for (piece, (start, end)) in cut.get_tokens().iter().zip(cut.get_offsets()) {
            if self.controls.contains(piece) && piece != UNKNOWN {
                piece.split_inclusive(|_| true).for_each(|char| push(char, char));
            } else {
                push(piece, text.get(*start..*end).unwrap_or_default());
            }
        }
        Ok(encoded)
    }

    /// A tag, with the space that the model's own tokeniser would put before it.
    pub fn encode_tag(&self, tag: &str) -> Vec<u32> {
        let cut = self.cutter.encode_fast(tag, false).unwrap_or_default();
        let is_spaced = matches!(cut.get_ids(), [_, id] if self.cutter.token_to_id(tag) == Some(*id))
            && !self.cutter.get_added_vocabulary().get_vocab().contains_key(tag);
        let space = self.ids.get(&SPACE.to_string()).filter(|_| is_spaced);
        space.into_iter().chain(self.ids.get(tag)).copied().collect()
    }

    /// The target side's `<unk>`.
    pub fn unknown_output(&self) -> Option<u32> {
        (0..10)
            .chain([self.ids[UNKNOWN]])
            .find(|id| self.pieces.get(id).is_some_and(|own| own == UNKNOWN))
    }

    /// Each `<unk>` stands for the next of `unknown`, as a model copies what it can't read.
    pub fn decode(&self, tokens: &[u32], unknown: &[String]) -> String {
        let (mut bytes, mut unknown) = (Vec::new(), unknown.iter());
        for piece in tokens.iter().filter_map(|token| self.pieces.get(token)) {
            let byte = piece.strip_circumfix("<0x", '>');
            if let Some(byte) = byte.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                bytes.push(byte);
            } else if piece == UNKNOWN {
                bytes.extend(unknown.next().map_or("\u{fffd}", String::as_str).bytes());
            } else if !self.controls.contains(piece) {
                bytes.extend(piece.replace(SPACE, " ").bytes());
            }
        }
        Vec::from_iter(String::from_utf8_lossy(&bytes).split_whitespace()).join(" ")
    }

    fn plain(&self, char: char) -> char {
        let plain = PLAIN.iter().find(|(marks, _)| !char.is_ascii() && marks.contains(char));
        plain
            .filter(|_| !self.ids.contains_key(&char.to_string()))
            .map_or(char, |(_, plain)| *plain)
    }
}

/// Adds the tokens that are listed beside a SentencePiece model, and returns those that are text.
fn add_tokens(
    repository: &Repository,
    settings: &Value,
    ids: &mut HashMap<String, u32>,
    controls: &mut HashSet<String>,
) -> Result<Vec<String>> {
    let content = |token: &Value| token.as_str().or(token["content"].as_str()).map(String::from);
    let entries = |object: &Value| object.as_object().cloned().unwrap_or_default().into_iter();
    let mut added = BTreeMap::new();
    for (token, id) in entries(&repository.settings("added_tokens.json")?) {
        added.extend(id.as_u64().map(|id| (token, id as u32)));
    }
    for (id, token) in entries(&settings["added_tokens_decoder"]) {
        added.extend(content(&token).zip(id.parse().ok()));
        controls.extend(content(&token).filter(|_| token["special"] == true));
    }
    let mut free = ids.len() as u32..;
    ids.extend(added.clone());
    // Older files give no ids: such tokens follow the vocabulary, in their order.
    let map = repository.settings("special_tokens_map.json")?;
    let lists = [&map, settings]
        .map(|file| [&file["additional_special_tokens"], &file["extra_special_tokens"]]);
    for token in
        lists.into_iter().flatten().filter_map(Value::as_array).flatten().filter_map(content)
    {
        let next = || free.find(|id| added.values().all(|taken| taken != id)).expect("endless");
        ids.entry(token.clone()).or_insert_with(next);
        controls.insert(token);
    }
    let is_text = |token: &String| !controls.contains(token) && tags::code(token).is_none();
    Ok(added.into_keys().filter(is_text).collect())
}
