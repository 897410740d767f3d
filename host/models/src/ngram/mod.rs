//! Back-off language models in ARPA files: of characters, as `train` makes them, or of words.

mod estimate;

use std::hash::BuildHasher;
use std::io::{BufRead, Write};

use anyhow::{Context, Result, ensure};
pub(crate) use estimate::{END, Estimate, START, Weights, estimate};
use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::classifier::{Classifier, Labels};

pub(crate) const MAGIC: &str = "\\data\\";
/// The one label that a model has as a classifier.
const LABEL: &str = "perplexity";
/// In a model of characters.
const SPACE: char = '▁';
/// How often an n-gram of each length must be seen.
const LEAST: [f64; 6] = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0];
const LN_10: f32 = std::f32::consts::LN_10;

pub struct Model {
    /// By a hash of their tokens, with common logarithms.
    grams: HashMap<u64, Weights>,
    order: usize,
    is_of_chars: bool,
    has_capitals: bool,
}

/// Fits a model of characters to `lines`.
pub fn train(lines: &[String], out: &mut impl Write) -> Result<()> {
    let marked =
        |line: &String| ([START].into_iter().chain(chars(line)).chain([END]).collect(), 1.0);
    let texts: Vec<(Vec<char>, f64)> =
        lines.iter().filter(|line| !line.trim().is_empty()).map(marked).collect();
    ensure!(!texts.is_empty(), "there is no text to learn from");
    let model = estimate(&texts, &LEAST);
    let of_length = |length| model.grams.iter().filter(move |(gram, _)| gram.len() == length);
    writeln!(out, "{MAGIC}")?;
    for length in 1..=LEAST.len() {
        writeln!(out, "ngram {length}={}", of_length(length).count() + usize::from(length == 1))?;
    }
    for length in 1..=LEAST.len() {
        writeln!(out, "\n\\{length}-grams:")?;
        if length == 1 {
            writeln!(out, "{:.4}\t<unk>\t0", model.unknown / LN_10)?;
        }
        for (gram, Weights { probability, backoff }) in of_length(length) {
            let token = |char: &char| match *char {
                START => "<s>".to_owned(),
                END => "</s>".to_owned(),
                char => char.to_string(),
            };
            write!(
                out,
                "{:.4}\t{}",
                probability / LN_10,
                Vec::from_iter(gram.iter().map(token)).join(" ")
            )?;
            if length < LEAST.len() {
                write!(out, "\t{:.4}", backoff / LN_10)?;
            }
            writeln!(out)?;
        }
    }
    Ok(writeln!(out, "\n\\end\\")?)
}

impl Model {
    pub(crate) fn read(input: impl BufRead) -> Result<Self> {
        let mut model =
            Self { grams: HashMap::default(), order: 0, is_of_chars: true, has_capitals: false };
        for (line, number) in input.lines().zip(1..) {
            let line = line.with_context(|| format!("line {number}"))?;
            let line = line.trim_ascii();
            if line == "\\end\\" {
                ensure!(!model.grams.is_empty(), "it lists no n-grams");
                return Ok(model);
            } else if line.starts_with('\\') && line.ends_with("-grams:") {
                model.order += 1;
            } else if model.order > 0 && !line.is_empty() {
                model
                    .add(line)
                    .with_context(|| format!("line {number} is no {}-gram", model.order))?;
            }
        }
        anyhow::bail!("it is cut short, before \\end\\")
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let fields = Vec::from_iter(line.split_ascii_whitespace());
        let (tokens, rest) = fields[1..].split_at_checked(self.order)?;
        let number =
            |field: &str| Some(field.parse::<f32>().ok().filter(|own| !own.is_nan())?.max(-99.0));
        let backoff = rest.first().map_or(Some(0.0), |field| number(field))?;
        if let [token] = tokens
            && !["<s>", "</s>", "<unk>", "<UNK>"].contains(token)
        {
            self.is_of_chars &= token.chars().count() == 1;
            self.has_capitals |= token.contains(char::is_uppercase);
        }
        let key = tokens.iter().rev().fold(0, |key, token| extend(key, id(token)));
        self.grams.insert(key, Weights { probability: number(fields[0])?, backoff });
        Some(())
    }

    /// For each token. A line is scored as a sentence.
    fn perplexity(&self, text: &str) -> f32 {
        let (mut total, mut count) = (0.0, 0);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let ids =
                self.ids(&if self.has_capitals { line.to_owned() } else { line.to_lowercase() });
            // The weights of the n-grams that end at the last token, shortest first.
            let (mut before, mut now) = (Vec::new(), Vec::new());
            for end in 1..=ids.len() {
                let keys = ids[..end].iter().rev().take(self.order).scan(0, |key, id| {
                    *key = extend(*key, *id);
                    Some(*key)
                });
                now.clear();
                now.extend(keys.map(|key| self.grams.get(&key)));
                let longest = now.iter().rposition(Option::is_some);
                let own = longest.and_then(|at| now[at]).map_or(-99.0, |own| own.probability);
                let passed = before.iter().take(self.order - 1).skip(longest.unwrap_or(0));
                let backoff: f32 = passed.flatten().map(|context: &&Weights| context.backoff).sum();
                total += if end > 1 { f64::from(own + backoff) } else { 0.0 };
                std::mem::swap(&mut before, &mut now);
            }
            count += ids.len() - 1;
        }
        10f64.powf((-total / count.max(1) as f64).min(30.0)) as f32
    }

    fn ids(&self, line: &str) -> Vec<u64> {
        let known =
            |token: &str| Some(id(token)).filter(|id| self.grams.contains_key(&extend(0, *id)));
        let unknown = known("<UNK>").unwrap_or(id("<unk>"));
        let mut ids = vec![id("<s>")];
        if self.is_of_chars {
            let spaced = chars(line).filter(|char| *char != SPACE || known("▁").is_some());
            ids.extend(spaced.map(|char| known(char.encode_utf8(&mut [0; 4])).unwrap_or(unknown)));
        } else {
            // Most models of words were trained with their punctuation set apart.
            for word in line.split_whitespace() {
                let parts = || {
                    sangam_text::words(word)
                        .into_iter()
                        .map(|part| known(part.text).unwrap_or(unknown))
                };
                match known(word) {
                    Some(id) => ids.push(id),
                    None => ids.extend(parts()),
                }
            }
        }
        ids.push(id("</s>"));
        ids
    }
}

impl Classifier for Model {
    fn labels(&self) -> Vec<String> {
        vec![LABEL.to_owned()]
    }

    fn classify(&self, texts: &[String], _: usize) -> Result<Vec<Labels>> {
        Ok(texts.iter().map(|text| vec![(LABEL.to_owned(), self.perplexity(text))]).collect())
    }
}

fn chars(line: &str) -> impl Iterator<Item = char> {
    let words = line.split(|char: char| {
        char.is_whitespace() || char.is_control() || [START, END].contains(&char)
    });
    words
        .filter(|word| !word.is_empty())
        .flat_map(|word| [SPACE].into_iter().chain(word.chars()))
        .skip(1)
}

fn id(token: &str) -> u64 {
    FixedState::default().hash_one(token)
}

fn extend(key: u64, id: u64) -> u64 {
    FixedState::default().hash_one((key, id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_of_words_backs_off() {
        let arpa = "\\data\\\r\nngram 1=5\n\n\\1-grams:\n-3\t<unk>\n-99 <s> -0.5\n-1 </s>\n-1 river -0.25\n-2 .\n\n\
            \\2-grams:\n-0.1 <s> river\n-0.2 . </s>\n\\end\\\n";
        let model = Model::read(arpa.as_bytes()).unwrap();
        for (text, logs) in
            [("River.", [0.1, 0.25 + 2.0, 0.2]), ("sea river", [0.5 + 3.0, 1.0, 0.25 + 1.0])]
        {
            assert!((model.perplexity(text).log10() - logs.iter().sum::<f32>() / 3.0).abs() < 1e-5);
        }
        for damaged in [&arpa[..90], &arpa.replace("-2 .", "two .")] {
            assert!(Model::read(damaged.as_bytes()).is_err());
        }
    }

    #[test]
    fn what_may_follow_any_context_sums_to_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        let text = |_| {
            (
                [START]
                    .into_iter()
                    .chain((0..rng.usize(..9)).map(|_| rng.char('a'..='d')))
                    .chain([END])
                    .collect(),
                1.0,
            )
        };
        let texts: Vec<(Vec<char>, f64)> = (0..200).map(text).collect();
        let model = estimate(&texts, &LEAST);
        fn log(model: &Estimate, gram: &[char]) -> f32 {
            let backoff =
                || model.grams.get(&gram[..gram.len() - 1]).map_or(0.0, |own| own.backoff);
            model
                .grams
                .get(gram)
                .map_or_else(|| backoff() + log(model, &gram[1..]), |own| own.probability)
        }
        for context in
            model.grams.keys().filter(|gram| gram.len() < LEAST.len() && gram.last() != Some(&END))
        {
            let total: f32 = ['a', 'b', 'c', 'd', END]
                .map(|next| log(&model, &[context, &[next][..]].concat()).exp())
                .iter()
                .sum();
            let mut left = model.unknown + 1995f32.ln();
            left += (0..context.len()).map(|at| model.grams[&context[at..]].backoff).sum::<f32>();
            assert!((total + left.exp() - 1.0).abs() < 1e-4, "{context:?}: {total}");
        }
    }
}
