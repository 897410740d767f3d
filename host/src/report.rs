//! Counts what a run does, for the progress line and the closing summary.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use sangam_sdk::Lang;

pub struct Report {
    start: Instant,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub read: usize,
    /// By sink.
    pub written: BTreeMap<String, usize>,
    /// By stage, reason and language.
    pub rejects: BTreeMap<(String, String, Option<Lang>), usize>,
    /// How many records were unreadable or made a plugin fail, and the first.
    pub faults: usize,
    pub first_fault: Option<String>,
    /// Filled only by mining.
    pub languages: BTreeMap<Lang, Yield>,
    /// Pages that gave way to a later version, and records that came after they were forgotten.
    pub replaced: usize,
    pub forgotten: usize,
}

#[derive(Default)]
pub struct Yield {
    pub pages: usize,
    /// Distinct, and new to the store.
    pub sentences: usize,
    pub too_long: usize,
    /// In the whole store, with this as their target language: from the default cut on, and below it.
    pub pairs: Option<(usize, usize)>,
    /// The encoder is weak in it.
    pub weak: bool,
}

/// Plugins choose reason codes, and must not be able to fill memory with them.
const MAX_REJECT_ROWS: usize = 2000;

impl Report {
    pub fn new() -> Self {
        Self { start: Instant::now(), tally: Mutex::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no panic")
    }

    pub fn elapsed(&self) -> std::time::Duration {
        self.start.elapsed()
    }

    pub fn progress(&self) -> String {
        let (tally, seconds) = (self.tally(), self.start.elapsed().as_secs_f64());
        let rated =
            |count: usize, what: &str| format!("{count} {what} ({:.0}/s)", count as f64 / seconds);
        let mut parts = vec![rated(tally.read, "records")];
        if !tally.languages.is_empty() {
            parts.push(rated(
                tally.languages.values().map(|counts| counts.sentences).sum(),
                "sentences",
            ));
            parts.push(format!(
                "{} pairs",
                tally.languages.values().filter_map(|counts| Some(counts.pairs?.0)).sum::<usize>()
            ));
        }
        format!("{}, {} set aside, in {seconds:.1} s", parts.join(", "), tally.rejected())
    }

    pub fn summary(&self) -> String {
        let mut text = self.progress();
        let tally = self.tally();
        if tally.languages.is_empty() {
            tally
                .written
                .iter()
                .for_each(|(sink, count)| _ = write!(text, "\n{count} written to {sink}"));
        } else {
            text += "\n\nlanguage      pages  new sentences  pairs in store  below the cut";
            for (lang, counts) in &tally.languages {
                let [pairs, doubtful] =
                    counts.pairs.map_or(["-", "-"].map(String::from), |(listed, doubtful)| {
                        [listed, doubtful].map(|count| count.to_string())
                    });
                _ = write!(
                    text,
                    "\n{lang:8} {:10} {:14} {pairs:>15} {doubtful:>14}",
                    counts.pages, counts.sentences
                );
                if counts.weak {
                    text += "   (the encoder is weak in it)";
                }
                if counts.too_long > 0 {
                    _ = write!(text, "   ({} sentences too long to mine)", counts.too_long);
                }
            }
        }
        for (count, what) in [
            (tally.replaced, "pages gave way to a later version"),
            (tally.forgotten, "records were turned away as forgotten"),
        ] {
            if count > 0 {
                _ = write!(text, "\n{count} {what}");
            }
        }
        if !tally.rejects.is_empty() {
            text += &format!("\n\n{}", tally.rejects_table());
        }
        text
    }
}

impl Tally {
    pub fn count_reject(&mut self, stage: &str, reason: &str, lang: Option<Lang>) {
        let mut key = (stage.to_owned(), reason.to_owned(), lang);
        if self.rejects.len() >= MAX_REJECT_ROWS && !self.rejects.contains_key(&key) {
            key = (key.0, "(other reasons)".to_owned(), None);
        }
        *self.rejects.entry(key).or_default() += 1;
    }

    pub fn rejected(&self) -> usize {
        self.rejects.values().sum()
    }

    /// A row for each stage and reason, with its commonest languages.
    pub fn rejects_table(&self) -> String {
        let mut table = format!("set aside  {:12} {:20} languages", "at", "reason");
        for (stage, reason) in
            self.rejects.keys().map(|(stage, reason, _)| (stage, reason)).collect::<BTreeSet<_>>()
        {
            let rows = self.rejects.iter().filter(|(key, _)| (&key.0, &key.1) == (stage, reason));
            let mut rows: Vec<(usize, Option<Lang>)> =
                rows.map(|(key, count)| (*count, key.2)).collect();
            rows.sort_by(|a, b| b.cmp(a));
            let langs =
                rows.iter().filter_map(|(count, lang)| Some(format!("{} {count}", (*lang)?)));
            let total: usize = rows.iter().map(|(count, _)| count).sum();
            let row = format!(
                "\n{total:9}  {stage:12} {reason:20} {}",
                langs.take(6).collect::<Vec<_>>().join(", ")
            );
            table += row.trim_end();
        }
        table
    }
}
