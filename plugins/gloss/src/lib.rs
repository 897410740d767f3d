//! The `gloss` plugin.

use std::collections::HashMap;

use sangam_sdk::prelude::*;
use sangam_text::dictionary::{Dictionary, cased_like};
use sangam_text::{Kind, made, place};

const DICTIONARY: &str = "dictionary";
/// The most words of a dictionary's phrase that are looked for.
const PHRASE_WORDS: usize = 4;
/// A shift is a mean over whole sentences, and so too small for a clause.
const BOLDNESS: f32 = 2.5;

/// Translates a pair's source word by word, with a `dictionary`.
#[derive(Deserialize, JsonSchema)]
pub struct Gloss {
    /// The language that the source is put into.
    to: Lang,
    /// Move each word within its clause to where the dictionary has seen its translation stand.
    #[serde(default)]
    reorder: bool,
    /// The share of the words that the dictionary must have. The others stay as they are.
    #[serde(default = "half")]
    #[schemars(range(min = 0, max = 1))]
    min_coverage: f32,
    /// The language of the words that are looked up, if the dictionary names it.
    #[serde(skip)]
    from: Option<Lang>,
    /// For each word or phrase, its translation and its shift.
    #[serde(skip)]
    words: HashMap<String, (String, f32)>,
}

fn half() -> f32 {
    0.5
}

/// A word, a phrase or a mark.
struct Piece<'a> {
    space: &'a str,
    text: String,
    /// `None` for a mark, which no word moves past.
    shift: Option<f32>,
}

impl Plugin for Gloss {
    type Input = Pair;
    type Output = Pair;
    const NEEDS: &'static [Need] = &[Need::asset(DICTIONARY)];

    fn start(&mut self) -> Result<()> {
        let dictionary = Dictionary::granted(DICTIONARY)?.context("grant it a `dictionary`")?;
        let (name, column) =
            (&dictionary.name, usize::from(dictionary.langs.is_some_and(|own| own[0] == self.to)));
        ensure!(
            dictionary.langs.is_none_or(|own| own.contains(&self.to)),
            "{name} has no column in {}",
            self.to
        );
        ensure!(
            !self.reorder || dictionary.entries.iter().any(|entry| entry.shifts != [0.0; 2]),
            "`reorder` needs a dictionary from `sangam words dictionary`, which knows where words go"
        );
        self.from = dictionary.langs.map(|own| own[column]);
        for (word, entries) in dictionary.by_word(column) {
            let key = Vec::from_iter(sangam_text::words(word).iter().map(|own| own.text)).join(" ");
            self.words
                .insert(key, (entries[0].words[1 - column].clone(), entries[0].shifts[column]));
        }
        Ok(())
    }

    fn process(&self, pair: Pair) -> Result<Outcome<Pair>> {
        if self.from.is_some_and(|from| from != pair.src_lang) {
            return Ok(Outcome::reject(format!("other_language: {}", pair.src_lang)));
        }
        let mut counts = [0, 0];
        let text = sangam_text::prose::rewrite(&pair.src_text, |prose| {
            let mut pieces = self.pieces(prose, &mut counts);
            if self.reorder {
                pieces.split_mut(|piece| piece.shift.is_none()).for_each(reorder);
            }
            let end = &prose[prose.trim_end().len()..];
            String::from_iter(pieces.iter().flat_map(|piece| [piece.space, &piece.text])) + end
        });
        let [known, all] = counts;
        if known == 0 || (known as f32) < self.min_coverage * all as f32 {
            return Ok(Outcome::reject(format!("low_coverage: {known} of {all} words")));
        }
        let method = if self.reorder { "word-by-word-reordered" } else { "word-by-word" };
        let text = cased_like(&text, &pair.src_text);
        let mut pair = made::with_source(pair, (self.to, text), method, "");
        made::credit(&mut pair.models, &host::model(DICTIONARY));
        Ok(Outcome::emit(pair))
    }
}

impl Gloss {
    /// Adds to `counts` how many words it knows, and how many there are.
    fn pieces<'a>(&self, text: &'a str, counts: &mut [usize; 2]) -> Vec<Piece<'a>> {
        let tokens = sangam_text::words(text);
        let (mut pieces, mut at, mut done) = (Vec::<Piece>::new(), 0, 0);
        while let Some(token) = tokens.get(at) {
            let entry = |length: usize| {
                let phrase =
                    Vec::from_iter(tokens.get(at..at + length)?.iter().map(|own| own.text));
                Some((length, self.words.get(&phrase.join(" ").to_lowercase())?))
            };
            let is_word = token.kind == Kind::Word;
            let found = (1..=PHRASE_WORDS).rev().filter(|_| is_word).find_map(entry);
            let length = found.map_or(1, |(length, _)| length);
            counts[0] += found.map_or(0, |_| length);
            counts[1] += if is_word { length } else { 0 };
            // A script without spaces gets them between its words.
            let space = &text[done..place(text, token.text).start];
            let is_after_word = at > 0 && tokens[at - 1].kind == Kind::Word;
            let like = if at == 0 { "" } else { token.text };
            pieces.push(Piece {
                space: if space.is_empty() && is_word && is_after_word { " " } else { space },
                text: found.map_or(token.text.to_owned(), |(_, (word, _))| cased_like(word, like)),
                shift: (token.kind != Kind::Mark)
                    .then(|| found.map_or(0.0, |(_, (_, shift))| *shift)),
            });
            at += length;
            done = place(text, tokens[at - 1].text).end;
        }
        pieces
    }
}

fn reorder(clause: &mut [Piece]) {
    let count = clause.len() as f32;
    let place = |(at, piece): (usize, &mut Piece)| {
        (at as f32 / count + BOLDNESS * piece.shift.unwrap_or(0.0), std::mem::take(&mut piece.text))
    };
    let mut placed = Vec::from_iter(clause.iter_mut().enumerate().map(place));
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    clause.iter_mut().zip(placed).for_each(|(piece, (_, text))| piece.text = text);
}

export!(Gloss);

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: &str = "hin_Deva\teng_Latn\nमैं\ti\t9\t1\t1\t0\t-0.1\nपीता\tdrink\t9\t1\t1\t0\t0.5\n\
        पेय\tdrink\t2\nपानी\twater\t9\t1\t1\t0\t-0.2\nआइसक्रीम\tice cream\n";

    fn check(reorder: bool, text: &str, expected: &str) {
        let harness = Harness::new().texts(DICTIONARY, &[("d.tsv", WORDS)]);
        let plugin: Gloss = harness.start(json!({"to": "hi", "reorder": reorder})).unwrap();
        let side = (Lang::ENGLISH, text.to_owned());
        match plugin.process(Pair::new(side.clone(), side)).unwrap() {
            Outcome::Emit(pairs) => {
                assert_eq!([&pairs[0].src_text, &pairs[0].tgt_text], [expected, text])
            }
            other => assert_eq!(other, Outcome::reject(expected)),
        }
    }

    #[test]
    fn words_and_phrases_are_replaced_and_moved_within_their_clause() {
        check(
            false,
            "I drink water, Asha: 2 ice cream at www.water.org.",
            "मैं पीता पानी, Asha: 2 आइसक्रीम at www.water.org.",
        );
        check(true, "I drink water, I drink.", "मैं पानी पीता, मैं पीता.");
        check(false, "I know few words", "low_coverage: 1 of 4 words");
    }
}
