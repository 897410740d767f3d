//! Tells languages by how well a character model of each predicts a text's words.
//!
//! The models know nothing of each other, so a language can be added without the others' text.

mod table;
mod train;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::Read;
use std::sync::Mutex;

use anyhow::{Context, Result};
use foldhash::quality::FixedState;
use multiversion::multiversion;
use table::{STEPS, Table};
pub use train::train;

use crate::classifier::{Classifier, Labels, best};
use crate::ngram::{END, START};

/// A file begins with this and a line that is one of the two below. Its tables follow.
pub(crate) const MAGIC: &[u8] = b"sangam lid 1 ";
const ALONE: &[u8] = b"alone\n";
const ADDED: &[u8] = b"added\n";

/// Trained by `sangam train lid`. `assets/README.md` has the command and the credits.
static BUILT_IN: &[u8] = include_bytes!("../../assets/languages.lid");

/// A longer run of letters is scored in parts.
const WORD_CHARS: usize = 24;
/// Names and loans turn up everywhere, so a word counts at most this much against a language, and a
/// long one more for each letter. In nats.
const WORD_EVIDENCE: f32 = 14.0;
const LETTER_EVIDENCE: f32 = 1.75;
/// The models are too sure of text from other domains than their own, by about this factor.
const TEMPERATURE: f32 = 2.0;
/// Labels that are less likely than the best by this many nats are left out.
const HORIZON: f32 = 16.0;
const MEMO_WORDS: usize = 1 << 14;

pub struct Languages {
    tables: Vec<Table>,
    /// Of all tables in turn. An added language may have a label that is there already.
    labels: Vec<String>,
    /// One for each thread that has classified at once.
    memos: Mutex<Vec<Memo>>,
}

/// The scores of the words that were seen last, since most of any text is a few words.
struct Memo {
    hashes: Vec<u64>,
    rows: Vec<i16>,
}

impl Languages {
    pub fn built_in() -> Result<Self> {
        Self::new(&BUILT_IN[MAGIC.len() + ALONE.len()..], Cow::Borrowed, Vec::new())
    }

    pub(crate) fn read(mut input: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let (mode, rest) =
            bytes[MAGIC.len()..].split_at_checked(ALONE.len()).context("it is cut short")?;
        let base = if mode == ADDED { Self::built_in()?.tables } else { Vec::new() };
        Self::new(rest, |body| body.to_vec().into(), base)
    }

    fn new<'a>(
        mut bytes: &'a [u8],
        keep: fn(&'a [u8]) -> Cow<'static, [u8]>,
        mut tables: Vec<Table>,
    ) -> Result<Self> {
        loop {
            tables.push(Table::read(&mut bytes, keep)?);
            if bytes.is_empty() {
                let labels = tables.iter().flat_map(|table| table.header.labels.clone()).collect();
                return Ok(Self { tables, labels, memos: Mutex::default() });
            }
        }
    }

    fn label(&self, text: &str, top: usize, memo: &mut Memo) -> Labels {
        let scores = scores(self, &fold(text), memo);
        let highest = scores.iter().copied().max().unwrap_or_default();
        let nats = scores.iter().map(|score| (score - highest) as f32 / (STEPS * TEMPERATURE));
        let mut near = Vec::<(&String, f32)>::new();
        for (label, nats) in self.labels.iter().zip(nats).filter(|(_, nats)| *nats > -HORIZON) {
            match (self.tables.len() > 1).then(|| near.iter_mut().find(|(own, _)| *own == label)) {
                Some(Some((_, odds))) => *odds += nats.exp(),
                _ => near.push((label, nats.exp())),
            }
        }
        let total: f32 = near.iter().map(|(_, odds)| odds).sum();
        best(near.into_iter().map(|(label, odds)| (label, odds / total)), top)
    }
}

impl Classifier for Languages {
    fn labels(&self) -> Vec<String> {
        self.labels.clone()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        let idle = self.memos.lock().expect("no panic").pop();
        let mut memo = idle.unwrap_or_else(|| Memo {
            hashes: vec![0; MEMO_WORDS],
            rows: vec![0; MEMO_WORDS * self.labels.len()],
        });
        let labels = texts.iter().map(|text| self.label(text, top, &mut memo)).collect();
        self.memos.lock().expect("no panic").push(memo);
        Ok(labels)
    }
}

/// For each label, relative to a language that would be the best at every word.
#[multiversion(targets("x86_64+avx2"))]
fn scores(model: &Languages, folded: &str, memo: &mut Memo) -> Vec<i64> {
    let mut totals = vec![0; model.labels.len()];
    let mut room = Vec::with_capacity(table::ORDER * WORD_CHARS);
    for word in words(folded) {
        let hash = FixedState::default().hash_one(&word);
        let slot = hash as usize % MEMO_WORDS;
        let own = &mut memo.rows[slot * totals.len()..][..totals.len()];
        if std::mem::replace(&mut memo.hashes[slot], hash) != hash {
            let mut rest = &mut own[..];
            for table in &model.tables {
                let part;
                (part, rest) = rest.split_at_mut(table.header.labels.len());
                table.score(&word, part, &mut room);
            }
            let highest = own.iter().copied().max().unwrap_or_default();
            let most =
                STEPS * (WORD_EVIDENCE + LETTER_EVIDENCE * word.len().saturating_sub(10) as f32);
            own.iter_mut()
                .for_each(|score| *score = score.saturating_sub(highest).max(-most as i16));
        }
        totals.iter_mut().zip(own).for_each(|(total, score)| *total += i64::from(*score));
    }
    totals
}

/// Each between the marks that a model expects.
fn words(folded: &str) -> impl Iterator<Item = Vec<char>> {
    let mut chars = folded.chars().peekable();
    std::iter::from_fn(move || {
        while chars.next_if_eq(&' ').is_some() {}
        chars.peek()?;
        let mut word = Vec::with_capacity(WORD_CHARS + 2);
        let letters = std::iter::from_fn(|| chars.next_if(|char| *char != ' ')).take(WORD_CHARS);
        word.extend([START].into_iter().chain(letters).chain([END]));
        Some(word)
    })
}

/// Lower-cased letters alone: capitals, digits and punctuation tell the source, not the language.
pub(crate) fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            '\'' | '’' | 'ʼ' => folded.push('\''),
            // Wixarika spells a vowel so.
            '+' if folded.ends_with(|last| last != ' ') => folded.push(char),
            _ if sangam_text::is_letter(char) => folded.extend(char.to_lowercase()),
            _ => folded.push(' '),
        }
    }
    folded
}
