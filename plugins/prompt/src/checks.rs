//! What all generated text must be: in its language, and new.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use sangam_language::Identifier;
use sangam_sdk::prelude::*;
use sangam_text::signature::{self, Signature};

pub const LID: Need = sangam_language::NEED;
pub const SEEN: Need = Need::keys("seen");
/// The share of their runs of five letters from which two texts are near duplicates.
const NEAR: f64 = 0.7;

#[derive(Default)]
pub struct Checks {
    identifiers: RefCell<HashMap<Lang, Identifier>>,
    /// The seeds' signatures, and their texts one by one.
    seeds: Vec<String>,
    seed_texts: HashSet<String>,
}

impl Checks {
    pub fn add_seed(&mut self, texts: &[&str]) {
        self.seeds.push(signature(texts));
        self.seed_texts.extend(texts.iter().map(|text| sangam_text::fold(text)));
    }

    /// Each text must have words, and none may be plainly in another language or script.
    pub fn language(&self, texts: &[&str], lang: Option<Lang>) -> Result<(), String> {
        if texts.iter().any(|text| !text.contains(char::is_alphanumeric)) {
            return Err("empty".into());
        }
        let Some(lang) = lang else { return Ok(()) };
        let mut identifiers = self.identifiers.borrow_mut();
        let identifier = identifiers.entry(lang).or_insert_with(|| Identifier::new(&[lang]));
        let other = |texts: &[&str]| {
            let prose =
                Vec::from_iter(texts.iter().flat_map(|text| sangam_text::prose::stretches(text)));
            identifier.other_than(lang, &[&prose.join(" ")], None)
        };
        let other = texts.chunks(1).chain([texts]).find_map(other);
        other.map_or(Ok(()), |other| Err(format!("wrong_language: it reads as {other}")))
    }

    /// Claims `texts` for `owner`, which must be the same when its record is read again.
    pub fn novelty(&self, texts: &[&str], owner: &str) -> Result<(), String> {
        let own = signature(texts);
        let is_near = |other: &str| Signature(&own).similarity(Signature(other)) >= NEAR;
        let size = |own: &&str| own.len();
        let taken = texts
            .iter()
            .filter(|text| self.seed_texts.contains(&sangam_text::fold(text)))
            .map(size);
        let is_patchwork = 2 * taken.sum::<usize>() > texts.iter().map(size).sum();
        if is_patchwork || self.seeds.iter().any(|seed| is_near(seed)) {
            return Err("like_a_seed".into());
        }
        let value = format!("{own} {}", sangam_text::id_of(&[owner]));
        // Narrower bands than `dedup` has, as short texts differ more by chance.
        let bands = own.as_bytes().chunks(12).take(12).enumerate();
        let keys = bands.map(|(at, band)| format!("{at} {}", String::from_utf8_lossy(band)));
        let holders = host::claim(
            SEEN.name,
            &Vec::from_iter(keys.chain([own.clone()]).map(|key| (key, value.clone()))),
        );
        match holders.iter().any(|holder| *holder != value && is_near(holder)) {
            true => Err("duplicate".into()),
            false => Ok(()),
        }
    }
}

/// Their order doesn't matter.
fn signature(texts: &[&str]) -> String {
    let mut folded = Vec::from_iter(texts.iter().map(|text| sangam_text::fold(text)));
    folded.sort();
    signature::of_letters(&folded.concat())
}
