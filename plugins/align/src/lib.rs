//! The `align` plugin.

use std::collections::HashMap;

use sangam_sdk::prelude::*;
use sangam_text::dictionary::Dictionary;
use sangam_text::links::{self, Aligned, LEAST_CHANCE, MAX_WORDS, SAME_STEM, stem};
use sangam_text::made;

const ENCODER: &str = "encoder";
const DICTIONARY: &str = "dictionary";

/// Adds a pair's `src_tokens`, `tgt_tokens` and `alignment`. It goes by the encoder's token vectors, or
/// by the `dictionary` if one is granted.
#[derive(Deserialize, JsonSchema)]
pub struct Align {
    /// The texts have spaces between all their words and marks.
    #[serde(default)]
    tokenized: bool,
    #[serde(skip)]
    lexicon: Option<Lexicon>,
}

/// A dictionary's counts, by stem.
struct Lexicon {
    dictionary: Dictionary,
    /// For each column, a stem's number and its count.
    stems: [HashMap<String, (usize, f32)>; 2],
    counts: HashMap<[usize; 2], f32>,
}

impl Plugin for Align {
    type Input = Pair;
    type Output = Pair;
    const NEEDS: &'static [Need] = &[Need::encoder(ENCODER), Need::asset(DICTIONARY)];

    fn start(&mut self) -> Result<()> {
        self.lexicon = Dictionary::granted(DICTIONARY)?.map(Lexicon::new);
        Ok(())
    }

    fn process(&self, pair: Pair) -> Result<Outcome<Pair>> {
        self.process_batch(vec![pair]).remove(0)
    }

    fn process_batch(&self, pairs: Vec<Pair>) -> Vec<Result<Outcome<Pair>>> {
        let cut = |pair: &Pair| match Aligned::unlinked(pair, self.tokenized) {
            own if own.is_too_long() => Err(format!("too_long: a side may have {MAX_WORDS} words")),
            own if own.words.iter().any(Vec::is_empty) => Err("empty_side".to_owned()),
            own => Ok(own),
        };
        let all = Vec::from_iter(pairs.iter().map(cut));
        let asked = all.iter().flatten().filter(|_| self.lexicon.is_none());
        let asked = Vec::from_iter(asked.map(|own| own.words.clone().into()));
        let mut tables =
            if asked.is_empty() { Vec::new() } else { host::align(ENCODER, &asked) }.into_iter();
        let model = host::model(if self.lexicon.is_some() { DICTIONARY } else { ENCODER });

        let mut link = |mut pair: Pair, mut aligned: Aligned| {
            let chances = match &self.lexicon {
                Some(lexicon) => lexicon.chances(&pair, &aligned)?,
                None => tables.next().expect("one each"),
            };
            aligned.link(&chances, LEAST_CHANCE);
            aligned.write(&mut pair);
            made::credit(&mut pair.models, &model);
            Ok::<_, String>(Outcome::emit(pair))
        };
        let outcome = |(pair, aligned): (Pair, Result<Aligned, String>)| {
            Ok(aligned.and_then(|aligned| link(pair, aligned)).unwrap_or_else(Outcome::Reject))
        };
        pairs.into_iter().zip(all).map(outcome).collect()
    }
}

impl Lexicon {
    fn new(mut dictionary: Dictionary) -> Self {
        let (mut stems, mut counts) = ([HashMap::new(), HashMap::new()], HashMap::new());
        for entry in std::mem::take(&mut dictionary.entries) {
            let numbers = [0, 1].map(|side| {
                let next = stems[side].len();
                let (number, total) =
                    stems[side].entry(stem(&entry.words[side])).or_insert((next, 0.0));
                *total += entry.count;
                *number
            });
            *counts.entry(numbers).or_default() += entry.count;
        }
        Self { dictionary, stems, counts }
    }

    fn chances(&self, pair: &Pair, aligned: &Aligned) -> Result<Vec<f32>, String> {
        let is_reversed = self.dictionary.is_reversed([pair.src_lang, pair.tgt_lang]);
        let is_reversed = is_reversed.ok_or("other_language: the dictionary is for others")?;
        let known = |is_reversed: bool| {
            let words =
                (0..2).flat_map(|side| aligned.words[side].iter().map(move |word| (side, word)));
            words
                .filter(|(side, word)| {
                    self.stems[side ^ usize::from(is_reversed)].contains_key(&stem(word))
                })
                .count()
        };
        // Without a header, the words themselves tell which column is which.
        let is_reversed =
            if self.dictionary.langs.is_some() { is_reversed } else { known(true) > known(false) };
        if known(is_reversed) == 0 {
            return Err("unknown_words: the dictionary has none of the pair's".into());
        }
        let [rows, columns] = [0, 1].map(|side| {
            let known = &self.stems[side ^ usize::from(is_reversed)];
            let stems = aligned.words[side].iter().map(|word| stem(word));
            Vec::from_iter(stems.map(|stem| (known.get(&stem).copied(), stem)))
        });
        Ok(links::chances([rows.len(), columns.len()], |row, column| {
            let ((row, row_stem), (column, column_stem)) = (&rows[row], &columns[column]);
            let known = row.zip(*column).and_then(|((row, row_total), (column, column_total))| {
                let count =
                    self.counts.get(&if is_reversed { [column, row] } else { [row, column] })?;
                Some([count / row_total, count / column_total])
            });
            // Two words that were never seen may well be each other's.
            let floor = if row.is_none() && column.is_none() { 1e-3 } else { 1e-6 };
            let same = if row_stem == column_stem { SAME_STEM } else { 0.0 };
            known.unwrap_or([floor; 2]).map(|own| own + same)
        }))
    }
}

export!(Align);
