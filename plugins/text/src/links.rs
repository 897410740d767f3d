//! Word alignment as a pair carries it, and the arithmetic that the aligners share.

use sangam_sdk::Pair;
use serde::Deserialize;
use serde_json::json;

/// Each side's words, and their links in Pharaoh format: `0-0 1-2`, counted from 0.
pub const KEYS: [&str; 3] = ["src_tokens", "tgt_tokens", "alignment"];
/// On either side. The work grows with the square of it.
pub const MAX_WORDS: usize = 200;
/// How strongly a word is expected at the same share of the other sentence.
const TENSION: f32 = 3.0;
/// What being linked to nothing weighs, beside a translation that is sure.
const UNLINKED: f32 = 2e-4;

#[derive(Debug, Clone, PartialEq)]
pub struct Aligned {
    /// The source's, and the target's.
    pub words: [Vec<String>; 2],
    pub links: Vec<[usize; 2]>,
}

impl Aligned {
    /// Without links. A `tokenized` text is cut at its spaces only.
    pub fn unlinked(pair: &Pair, tokenized: bool) -> Self {
        let words = [&pair.src_text, &pair.tgt_text].map(|text| match tokenized {
            true => text.split_whitespace().map(str::to_owned).collect(),
            false => crate::words(text).iter().map(|word| word.text.to_owned()).collect(),
        });
        Self { words, links: Vec::new() }
    }

    /// `None` unless the pair has a sound alignment.
    pub fn read(pair: &Pair) -> Option<Self> {
        let [src, tgt, links] = KEYS.map(|key| pair.other.get(key));
        let words: [Vec<String>; 2] = [Vec::deserialize(src?).ok()?, Vec::deserialize(tgt?).ok()?];
        let link = |link: &str| {
            let (src, tgt) = link.split_once('-')?;
            let link: [usize; 2] = [src.parse().ok()?, tgt.parse().ok()?];
            (link[0] < words[0].len() && link[1] < words[1].len()).then_some(link)
        };
        let links = links?.as_str()?.split_whitespace().map(link).collect::<Option<_>>()?;
        Some(Self { words, links })
    }

    pub fn write(&self, pair: &mut Pair) {
        let values = [json!(self.words[0]), json!(self.words[1]), json!(self.pharaoh())];
        pair.other.extend(KEYS.map(String::from).into_iter().zip(values));
    }

    pub fn pharaoh(&self) -> String {
        Vec::from_iter(self.links.iter().map(|[src, tgt]| format!("{src}-{tgt}"))).join(" ")
    }

    pub fn reverse(&mut self) {
        self.words.reverse();
        self.links.iter_mut().for_each(|link| link.reverse());
    }

    pub fn is_too_long(&self) -> bool {
        self.words.iter().any(|words| words.len() > MAX_WORDS)
    }

    /// Links the words whose chance, in a table with a row for each source word, is over `least`.
    pub fn link(&mut self, chances: &[f32], least: f32) {
        let width = self.words[1].len();
        let sure = chances.iter().enumerate().filter(|(_, chance)| **chance > least);
        self.links = sure.map(|(at, _)| [at / width, at % width]).collect();
    }

    /// The links whose words have no other.
    pub fn one_to_one(&self) -> impl Iterator<Item = [usize; 2]> {
        let mut counts = self.words.each_ref().map(|words| vec![0; words.len()]);
        self.links.iter().for_each(|link| (0..2).for_each(|side| counts[side][link[side]] += 1));
        self.links
            .iter()
            .copied()
            .filter(move |link| (0..2).all(|side| counts[side][link[side]] == 1))
    }
}

/// What stands for a word in a statistical model: its start, which its inflections share.
pub fn stem(word: &str) -> String {
    word.chars().flat_map(char::to_lowercase).take(5).collect()
}

/// For each source and target word, the chance that both directions link them.
///
/// `translation` gives the probability of the target word given the source word, and the other way
/// round. Each direction is IBM's model 2 with a pull towards the diagonal.
pub fn chances(
    [rows, columns]: [usize; 2],
    translation: impl Fn(usize, usize) -> [f32; 2],
) -> Vec<f32> {
    let share = |at: usize, count: usize| (at as f32 + 0.5) / count as f32;
    let mut weights = Vec::with_capacity(rows * columns);
    let (mut by_row, mut by_column) = (vec![UNLINKED; rows], vec![UNLINKED; columns]);
    for (row, row_total) in by_row.iter_mut().enumerate() {
        for (column, column_total) in by_column.iter_mut().enumerate() {
            let pull = (-TENSION * (share(row, rows) - share(column, columns)).abs()).exp();
            let [forward, backward] = translation(row, column).map(|own| own * pull);
            (*column_total, *row_total) = (*column_total + forward, *row_total + backward);
            weights.push(forward * backward);
        }
    }
    let chance =
        |(at, weight): (usize, f32)| weight / (by_row[at / columns] * by_column[at % columns]);
    weights.into_iter().enumerate().map(chance).collect()
}

/// A link needs more of [`chances`] than this.
pub const LEAST_CHANCE: f32 = 0.1;

/// What is added to the probability of two stems that are the same, as names and numbers are.
pub const SAME_STEM: f32 = 0.1;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reversed_pair_carries_its_alignment_reversed() {
        let side = |text: &str| (sangam_sdk::Lang::ENGLISH, text.to_owned());
        let mut pair = Pair::new(side("a b"), side("c d e"));
        let mut aligned = Aligned { links: vec![[0, 2], [1, 0]], ..Aligned::unlinked(&pair, true) };
        aligned.write(&mut pair);
        pair.reverse();
        aligned.reverse();
        assert_eq!(Aligned::read(&pair), Some(aligned));
    }
}
