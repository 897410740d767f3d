//! Measures a document, the cheapest things first. Most of the measures are Gopher's and FineWeb's.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use sangam_sdk::Document;
use sangam_text::{Kind, Token, ends_with_stop, words};

use crate::limits::Standard;

/// The error is a reason code with its detail.
type Verdict = Result<(), String>;

/// A longer document is judged by its start. It bounds the memory, and in a whole book more is repeated.
const JUDGED_BYTES: usize = 1 << 20;
/// A line of so many words is prose, with a stop or without.
const PROSE_WORDS: usize = 10;
/// So is one of more characters than this, as where long words are wrapped at 72 columns.
const PROSE_CHARS: usize = 50;
/// In fewer words, no stop word need turn up.
const STOP_WORDS_FROM: usize = 100;
const VARIETY_WINDOW: usize = 30;
/// A shorter line's order is not judged.
const ORDER_WORDS: usize = 7;
/// Nor is that of a text with fewer words in longer lines.
const ORDER_FROM: usize = 50;
/// A short text's order may be unlikely by so many nats, by chance alone.
const ORDER_SLACK: f32 = 2.0;

struct Text<'a> {
    /// Those that are not blank, with their tokens.
    lines: Vec<&'a str>,
    tokens: Vec<Vec<Token<'a>>>,
    words: Vec<&'a str>,
    chars: usize,
}

pub fn judge(document: &Document, standard: &Standard) -> Verdict {
    let start = &document.text[..document.text.floor_char_boundary(JUDGED_BYTES)];
    let lines = Vec::from_iter(start.lines().map(str::trim).filter(|line| !line.is_empty()));
    let tokens = Vec::from_iter(lines.iter().map(|line| words(line)));
    let words = tokens
        .iter()
        .flatten()
        .filter(|token| token.kind == Kind::Word)
        .map(|word| word.text)
        .collect();
    let text = Text { chars: start.chars().count(), lines, tokens, words };
    at_least("too_short", text.words.len() as f32, standard.min_words)?;
    if let Some(score) = document.origin.other.get("lang_score").and_then(|score| score.as_f64()) {
        at_least("low_lang_score", score as f32, standard.min_lang_score)?;
    }
    text.judge_lines(standard)?;
    text.judge_words(standard)?;
    text.judge_repetition(standard)?;
    text.judge_language(standard)
}

impl Text<'_> {
    fn judge_lines(&self, standard: &Standard) -> Verdict {
        let count = self.lines.len();
        let lines =
            |is: fn(&str) -> bool| share(self.lines.iter().filter(|line| is(line)).count(), count);
        at_most(
            "bullet_lines",
            lines(|line| line.starts_with(['•', '-', '*', '·', '▪', '►'])),
            standard.max_bullet_lines,
        )?;
        at_most(
            "ellipsis_lines",
            lines(|line| line.ends_with('…') || line.ends_with("...")),
            standard.max_ellipsis_lines,
        )?;
        at_most(
            "short_lines",
            share(count.saturating_sub(1), self.words.len()),
            standard.max_line_breaks,
        )?;

        let (mut stopped, mut prose) = (0, 0);
        for (line, tokens) in self.lines.iter().zip(&self.tokens) {
            let is_long =
                word_count(tokens) >= PROSE_WORDS || line.chars().nth(PROSE_CHARS).is_some();
            // A paragraph may lack its last stop.
            let has_stop = ends_with_stop(line) || (is_long && line.split(' ').any(ends_with_stop));
            // Some write no stops at all. Where the order of words is judged, that can tell instead.
            stopped += usize::from(has_stop || (is_long && standard.profile.is_some()));
            prose += if is_long || has_stop { line.chars().count() } else { 0 };
        }
        at_least("no_sentences", share(stopped, count), standard.min_stop_lines)?;
        at_least("little_prose", share(prose, self.chars), standard.min_prose)?;
        let repeated = count - HashSet::from_iter(&self.lines).len();
        at_most("repeated_lines", share(repeated, count), standard.max_repeated_lines)
    }

    fn judge_words(&self, standard: &Standard) -> Verdict {
        let (count, tokens) = (self.words.len(), self.tokens.iter().flatten());
        let length = share(self.words.iter().map(|word| word.chars().count()).sum(), count);
        at_least("word_length", length, standard.min_word_length)?;
        at_most("word_length", length, standard.max_word_length)?;
        // Hyphens are inside words, as a rule.
        at_least(
            "few_words",
            share(count, tokens.clone().filter(|token| token.text != "-").count()),
            standard.min_word_share,
        )?;
        let symbols = tokens.filter(|token| {
            matches!(token.text, "#" | "|" | "…" | "•" | "›" | ">" | "{" | "\u{fffd}")
        });
        // A bullet or a bar may rightly begin or end each line.
        at_most(
            "symbols",
            share(symbols.count().saturating_sub(self.lines.len()), count),
            standard.max_symbols,
        )?;
        let links = self.lines.iter().filter(|line| line.contains("://") || line.contains("www."));
        let links = links.flat_map(|line| line.split(|char: char| !char.is_ascii_graphic()));
        let links = links.filter(|word| word.contains("://") || word.starts_with("www."));
        at_most("links", share(links.map(str::len).sum(), self.chars), standard.max_links)
    }

    fn judge_repetition(&self, standard: &Standard) -> Verdict {
        let windows = self
            .words
            .as_chunks::<VARIETY_WINDOW>()
            .0
            .iter()
            .map(|window| HashSet::from_iter(window).len());
        if windows.len() > 0 {
            let variety = share(windows.clone().sum(), windows.len() * VARIETY_WINDOW);
            at_least("little_variety", variety, standard.min_variety)?;
        }
        let tokens = Vec::from_iter(self.tokens.iter().flatten().map(|token| token.text));
        let ends = tokens.iter().scan(0, |end, token| {
            *end += token.chars().count();
            Some(*end)
        });
        let ends = Vec::from_iter([0].into_iter().chain(ends));
        let ids = Vec::from_iter(tokens.iter().map(|token| FixedState::default().hash_one(token)));
        // After each round, a hash of the n tokens from each one on.
        let mut grams = ids.clone();
        let mut counts = HashMap::<u64, usize>::default();
        let limits = standard.max_top_ngrams.iter().chain(&standard.max_repeated_ngrams);
        for (n, limit) in (2..=ids.len()).zip(limits) {
            grams.pop();
            grams
                .iter_mut()
                .zip(&ids[n - 1..])
                .for_each(|(gram, id)| *gram = gram.rotate_left(7) ^ id);
            counts.clear();
            let (mut chars, mut at) = (0, 0);
            while let Some(gram) = grams.get(at) {
                let (count, size) = (counts.entry(*gram).or_default(), ends[at + n] - ends[at]);
                *count += 1;
                (chars, at) = match (n, *count) {
                    (_, 1) => (chars, at + 1),
                    (..=4, count) => (chars.max(count * size), at + 1),
                    _ => (chars + size, at + n),
                };
            }
            at_most("repeated_words", share(chars, self.chars), *limit)?;
        }
        Ok(())
    }

    fn judge_language(&self, standard: &Standard) -> Verdict {
        if !standard.stop_words.is_empty() && self.words.len() >= STOP_WORDS_FROM {
            // Korean's are particles, which are written onto the word before.
            let particle = |word: &str| {
                word.chars()
                    .next_back()
                    .filter(|last| ('가'..='힣').contains(last))
                    .map(String::from)
            };
            let found = self.words.iter().filter(|word| {
                [Some(word.to_lowercase()), particle(word)]
                    .iter()
                    .flatten()
                    .any(|own| standard.stop_words.contains(own))
            });
            let found = found.take(standard.min_stop_words.ceil() as usize).count();
            at_least("no_stop_words", found as f32, standard.min_stop_words)?;
        }
        let Some(profile) = &standard.profile else { return Ok(()) };
        // Headings, cells and code follow no grammar.
        let (mut order, mut count) = (ORDER_SLACK, 0);
        for tokens in &self.tokens {
            let words = word_count(tokens);
            if words >= ORDER_WORDS && 3 * words >= 2 * tokens.len() {
                (order, count) = (order + profile.order(tokens), count + words);
            }
        }
        if count < ORDER_FROM {
            return Ok(());
        }
        at_least("word_salad", order / count.max(1) as f32, standard.min_order)
    }
}

fn word_count(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| token.kind == Kind::Word).count()
}

fn share(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

fn at_least(reason: &str, value: f32, limit: f32) -> Verdict {
    if value >= limit {
        Ok(())
    } else {
        Err(format!("{reason}: {} is under {}", short(value), short(limit)))
    }
}

fn at_most(reason: &str, value: f32, limit: f32) -> Verdict {
    if value <= limit {
        Ok(())
    } else {
        Err(format!("{reason}: {} is over {}", short(value), short(limit)))
    }
}

fn short(value: f32) -> f32 {
    (value * 1e3).round() / 1e3
}
