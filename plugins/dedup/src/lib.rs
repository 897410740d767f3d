//! The `dedup` plugin.
//!
//! All its memory is in shared keys, which never change once set. A document claims the key of its
//! text, then those of its signature's bands, then those of its lines. So a document that is read
//! again finds what it found the first time.

use std::collections::BTreeSet;

use sangam_sdk::prelude::*;
use sangam_text::fold;
use sangam_text::signature::{self, BANDS, Signature};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

const SEEN: &str = "seen";
/// A document is set aside if less than this share of it is new lines.
const LEAST_NEW: f64 = 0.2;

/// Sets aside copies and near copies of earlier documents, and removes lines that came before.
/// Case, spacing and punctuation make no difference.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dedup {
    /// Look for near copies.
    near: bool,
    /// The Jaccard similarity of runs of five words from which a document is one.
    #[schemars(range(min = 0.5, max = 1))]
    similarity: f64,
    /// Remove repeated lines.
    lines: bool,
    /// A line with fewer words may be repeated.
    line_words: usize,
}

/// A document on its way through the three steps.
struct Candidate {
    document: Document,
    /// Each line of the text, folded.
    lines: Vec<String>,
    /// A hash of those.
    hash: String,
    /// What it claims its text with: who it is, its signature, and where to find it.
    value: String,
    verdict: Option<Outcome<Document>>,
}

impl Default for Dedup {
    fn default() -> Self {
        Self { near: true, similarity: 0.7, lines: true, line_words: 5 }
    }
}

impl Plugin for Dedup {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[Need::keys(SEEN)];

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        self.process_batch(vec![document]).remove(0)
    }

    fn process_batch(&self, documents: Vec<Document>) -> Vec<Result<Outcome<Document>>> {
        let places = host::places().into_iter().chain(std::iter::repeat(String::new()));
        let mut all = Vec::from_iter(documents.into_iter().zip(places).map(Candidate::new));
        step(&mut all, |own| vec![(text_key(&own.hash), own.value.clone())], Candidate::judge_copy);
        if self.near {
            step(&mut all, Candidate::band_keys, |own, holders| self.judge_near(own, holders));
        }
        if self.lines {
            let keys = |own: &Candidate| {
                let long = own.lines.iter().filter(|line| self.is_long(line));
                long.map(|line| {
                    (format!("l{:x}", xxh3_64(line.as_bytes())), own.hash[..16].to_owned())
                })
                .collect()
            };
            step(&mut all, keys, |own, holders| self.judge_lines(own, holders));
        }
        all.into_iter().map(|own| Ok(own.verdict.unwrap_or(Outcome::Keep))).collect()
    }
}

/// Claims the `keys` of all that are still undecided in one call, and has `judge` see what stands.
fn step(
    all: &mut [Candidate],
    keys: impl Fn(&Candidate) -> Vec<(String, String)>,
    judge: impl Fn(&Candidate, &[String]) -> Option<Outcome<Document>>,
) {
    let open = Vec::from_iter(all.iter_mut().filter(|own| own.verdict.is_none()));
    let entries = Vec::from_iter(open.iter().map(|own| keys(own)));
    let counts = Vec::from_iter(entries.iter().map(Vec::len));
    let standing = host::claim(SEEN, &Vec::from_iter(entries.into_iter().flatten()));
    let mut standing = &standing[..];
    for (own, count) in open.into_iter().zip(counts) {
        own.verdict = judge(own, standing.split_off(..count).expect("a value for each key"));
    }
}

impl Dedup {
    /// `holders` are the hashes of the texts that hold its bands.
    fn judge_near(&self, own: &Candidate, holders: &[String]) -> Option<Outcome<Document>> {
        let others = BTreeSet::from_iter(holders.iter().filter(|holder| **holder != own.hash));
        // A text is claimed before its bands, so this only reads.
        let keys = Vec::from_iter(others.into_iter().map(|other| (text_key(other), String::new())));
        let values = if keys.is_empty() { Vec::new() } else { host::claim(SEEN, &keys) };
        let signature = parts(&own.value).0;
        values.iter().map(|value| parts(value)).find_map(|(other, place)| {
            // On a cluster two texts can each win a band from the other. The first band decides.
            let first =
                signature.bands().zip(other.bands()).position(|(own, other)| own == other)?;
            let similarity = signature.similarity(other);
            (similarity >= self.similarity && holders[first] != own.hash)
                .then(|| Outcome::reject(format!("near_duplicate: {similarity:.2} like {place}")))
        })
    }

    fn judge_lines(&self, own: &Candidate, holders: &[String]) -> Option<Outcome<Document>> {
        let (mut holders, mut seen) = (holders.iter(), BTreeSet::new());
        let lines = own.document.text.lines().zip(&own.lines);
        let new = lines.filter(|(_, folded)| {
            !self.is_long(folded)
                || (holders.next().is_some_and(|holder| own.hash.starts_with(holder))
                    && seen.insert(*folded))
        });
        let new = Vec::from_iter(new.map(|(line, _)| line));
        (new.len() < own.lines.len()).then(|| {
            let text = new.join("\n");
            if (text.len() as f64) < LEAST_NEW * own.document.text.len() as f64 {
                return Outcome::reject("no_new_lines");
            }
            let mut origin = own.document.origin.clone();
            if let Some(paragraphs) =
                origin.other.get_mut("paragraphs").and_then(|all| all.as_array_mut())
            {
                let mut left = new.iter().peekable();
                paragraphs.retain(|paragraph| {
                    left.next_if(|line| paragraph["text"] == ***line).is_some()
                });
            }
            Outcome::emit(Document { text, sentences: None, origin })
        })
    }

    /// Where each character counts as a word, two make one.
    fn is_long(&self, folded: &str) -> bool {
        let halves = folded
            .split_terminator(' ')
            .map(|word| if word.starts_with(sangam_text::is_unspaced) { 1 } else { 2 });
        halves.sum::<usize>() >= 2 * self.line_words.max(1)
    }
}

impl Candidate {
    fn new((document, place): (Document, String)) -> Self {
        let lines = Vec::from_iter(document.text.lines().map(fold));
        // A text without words is compared as it is.
        let folded = Some(lines.concat())
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| format!("{} ", document.text));
        let hash = format!("{:032x}", xxh3_128(folded.as_bytes()));
        let who =
            xxh3_64(json!([place, document.origin.id, document.origin.url]).to_string().as_bytes());
        let name = place.rsplit('/').next().unwrap_or_default();
        let value = format!(
            "{who:x} {} {}",
            signature::of(&folded),
            &name[..name.floor_char_boundary(200)]
        );
        Self { document, lines, hash, value, verdict: None }
    }

    fn judge_copy(&self, standing: &[String]) -> Option<Outcome<Document>> {
        let is_own = standing[0].split(' ').next() == self.value.split(' ').next();
        (!is_own).then(|| Outcome::reject(format!("duplicate: of {}", parts(&standing[0]).1)))
    }

    fn band_keys(&self) -> Vec<(String, String)> {
        let bands = parts(&self.value).0.bands().zip(0..BANDS);
        bands.map(|(band, number)| (format!("b{number}{band}"), self.hash.clone())).collect()
    }
}

fn text_key(hash: &str) -> String {
    format!("t{hash}")
}

/// The signature and the place in a text's value.
fn parts(value: &str) -> (Signature<'_>, &str) {
    let mut parts = value.splitn(3, ' ').skip(1);
    (Signature(parts.next().unwrap_or_default()), parts.next().unwrap_or_default())
}

export!(Dedup);

#[cfg(test)]
mod tests {
    use super::*;

    /// Each text's reason, or what is left of it. The first is read at `start`.
    fn run(plugin: &Dedup, start: usize, texts: &[impl AsRef<str>]) -> Vec<String> {
        Harness::set_places(start..start + texts.len());
        let outcomes =
            plugin.process_batch(texts.iter().map(|text| Document::new(text.as_ref())).collect());
        let describe = |(outcome, text): (Result<_>, &dyn AsRef<str>)| match outcome.unwrap() {
            Outcome::Keep => text.as_ref().to_owned(),
            Outcome::<Document>::Emit(mut documents) => documents.remove(0).text,
            Outcome::Reject(reason) => reason.split(':').next().unwrap().to_owned(),
        };
        outcomes.into_iter().zip(texts.iter().map(|text| text as _)).map(describe).collect()
    }

    #[test]
    fn vowel_signs_and_numbers_tell_texts_apart_and_case_does_not() {
        let plugin = Harness::new().start(json!({})).unwrap();
        let texts = ["कुल", "कूल", "केल", "कुल।", "Room 4", "Room 5", "ROOM  4!", "?", "!", "?"];
        let expected =
            ["कुल", "कूल", "केल", "duplicate", "Room 4", "Room 5", "duplicate", "?", "!", "duplicate"];
        assert_eq!(run(&plugin, 0, &texts), expected);
    }

    #[test]
    fn a_long_line_stays_where_it_came_first() {
        let plugin = Harness::new().start(json!({})).unwrap();
        let [notice, one, two] = [
            "Sign up for our weekly letter.",
            "The ferry runs on the hour today.",
            "Boil the water before you drink it.",
        ];
        let texts = [
            format!("Yes.\n{one}\n{notice}\n{one}"),
            format!("Yes.\n{notice}\n{two}"),
            format!("{two}\n{one}"),
        ];
        assert_eq!(
            run(&plugin, 0, &texts),
            [format!("Yes.\n{one}\n{notice}"), format!("Yes.\n{two}"), "no_new_lines".into()]
        );
    }

    #[test]
    fn one_of_each_family_stays_and_a_replay_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut texts = Vec::new();
        for family in 0..50 {
            let words = Vec::from_iter((0..200).map(|_| rng.u16(..).to_string()));
            for _ in 0..rng.usize(1..5) {
                let mut copy = words.clone();
                copy[rng.usize(..200)] =
                    if rng.bool() { "changed".into() } else { words[0].clone() };
                texts.push(format!("{family} {}", copy.join(" ")));
            }
        }
        rng.shuffle(&mut texts);
        let plugin = Harness::new().start(json!({})).unwrap();
        let first = run(&plugin, 0, &texts);
        let kept = Vec::from_iter(first.iter().filter_map(|text| Some(text.split_once(' ')?.0)));
        assert_eq!((kept.len(), BTreeSet::from_iter(&kept).len()), (50, 50));
        for _ in 0..50 {
            let start = rng.usize(..texts.len());
            let part = start..rng.usize(start..=texts.len());
            assert_eq!(run(&plugin, start, &texts[part.clone()]), first[part]);
        }
    }
}
