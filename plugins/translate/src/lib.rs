//! The `translate` plugin.
//!
//! `records` finds a record's texts, and `layout` cuts each into sentences and what is kept as it
//! is. `attempts` has the sentences translated until they pass `checks`, and `spans` puts emphasis
//! and links back.

mod attempts;
mod bound;
mod checks;
mod layout;
mod records;
mod settings;
mod spans;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use attempts::Attempts;
use checks::Fault;
use layout::{Part, Sentence};
use records::Job;
use sangam_language::Identifier;
use sangam_sdk::host::{Decoding, Request};
use sangam_sdk::prelude::*;
use sangam_text::eval::Chrf;
pub use settings::Translate;

const MODEL: &str = "model";
const BACK_MODEL: &str = "back_model";

type Translations = HashMap<Request, Result<String, Fault>>;

/// A job, with the parts of each of its texts.
struct Work {
    job: Job,
    texts: Vec<Vec<Part>>,
}

impl Plugin for Translate {
    type Input = Record;
    type Output = Record;
    const NEEDS: &'static [Need] =
        &[Need::translator(MODEL), Need::translator(BACK_MODEL), sangam_language::NEED];

    fn start(&mut self) -> Result<()> {
        self.check()?;
        host::check_target(MODEL, self.to).map_err(sangam_sdk::anyhow::Error::msg)?;
        self.model = host::model(MODEL);
        (self.identifier, self.unbiased) = (Identifier::new(&[self.to]), Identifier::new(&[]));
        Ok(())
    }

    fn process(&self, record: Record) -> Result<Outcome<Record>> {
        self.process_batch(vec![record]).remove(0)
    }

    fn process_batch(&self, records: Vec<Record>) -> Vec<Result<Outcome<Record>>> {
        let work = |record| {
            let job = Job::new(record, self)?;
            let texts = job.texts.iter().map(|text| layout::parts(text, job.from));
            Ok(Work { texts: texts.collect::<Result<_, _>>().map_err(Fault::reject)?, job })
        };
        let all: Vec<Result<Work, Outcome<Record>>> = records.into_iter().map(work).collect();

        let (mut sentences, mut phrases) = (Vec::new(), Vec::new());
        for Work { job, texts } in all.iter().flatten() {
            for sentence in texts.iter().flatten().filter_map(Part::sentence) {
                sentences.push(self.request(job, &sentence.text));
                phrases.extend(spans::phrases(sentence).map(|phrase| self.request(job, &phrase)));
            }
        }
        let attempts = Attempts { need: MODEL, decoding: self.decoding(), allowed: &self.allow };
        let mut sentences = attempts.checked(sentences);
        self.round_trips(&mut sentences);
        let phrases = Attempts { decoding: self.sure_decoding(), ..attempts }.unchecked(phrases);

        let finish = |Work { job, texts }| match self.assemble(&job, &texts, &sentences, &phrases) {
            Ok(texts) => job.finish(texts, self).map(Outcome::emit),
            Err(fault) => Ok(fault.reject()),
        };
        all.into_iter().map(|work| work.map_or_else(Ok, finish)).collect()
    }
}

impl Translate {
    fn request(&self, job: &Job, text: &str) -> Request {
        Request { text: text.to_owned(), source: job.from, target: self.to }
    }

    /// For what is not itself the output, and so should not vary.
    fn sure_decoding(&self) -> Decoding {
        Decoding { sampling: None, ..self.decoding() }
    }

    /// Faults the translations that don't lead back to their sources.
    fn round_trips(&self, translations: &mut Translations) {
        let Some(least) = self.round_trip else { return };
        let back = |request: &Request, text: &str| Request {
            text: text.to_owned(),
            source: request.target,
            target: request.source,
        };
        let requests = translations
            .iter()
            .filter_map(|(request, text)| Some(back(request, text.as_ref().ok()?)));
        let need = if self.back_model.is_some() { BACK_MODEL } else { MODEL };
        let attempts = Attempts { need, decoding: self.sure_decoding(), allowed: &[] };
        let returned = attempts.unchecked(requests.collect());
        for (request, translation) in translations {
            let Ok(text) = translation else { continue };
            let detail = match &returned[&back(request, text)] {
                Ok(again) => match Chrf::between(again, &request.text) {
                    score if score >= least => continue,
                    score => format!("chrF++ {score:.0} for {}", checks::quote(again)),
                },
                Err(fault) => fault.to_string(),
            };
            *translation = Err(Fault::new("round_trip", detail));
        }
    }

    fn assemble(
        &self,
        job: &Job,
        texts: &[Vec<Part>],
        sentences: &Translations,
        phrases: &Translations,
    ) -> Result<Vec<String>, Fault> {
        let (mut plain, mut faults) = (Vec::new(), Vec::new());
        let mut render = |sentence: &Sentence| {
            let phrase = |text: &str| phrases.get(&self.request(job, text))?.as_deref().ok();
            let rendered = sentences[&self.request(job, &sentence.text)]
                .as_deref()
                .map_err(Fault::clone)
                .and_then(|text| {
                    plain.push(text);
                    Ok(sentence.fill(&spans::mark(sentence, text, phrase)?))
                });
            rendered.map_err(|fault| faults.push(fault)).ok()
        };
        let texts =
            Vec::from_iter(texts.iter().map(|parts| layout::join(parts, self.to, &mut render)));
        let share = if job.is_document() { self.max_dropped } else { 0.0 };
        if faults.len() as f64 > share * (plain.len() + faults.len()) as f64
            || (plain.is_empty() && !faults.is_empty())
        {
            return Err(faults.remove(0));
        }
        let wrong = self.identifier.other_than(self.to, &plain, Some(job.from)).map(|lang| {
            Fault::new(
                "wrong_language",
                format!("it reads as {lang}: {}", checks::quote(&plain.join(" "))),
            )
        });
        wrong.filter(|fault| !fault.is_among(&self.allow)).map_or(Ok(texts), Err)
    }
}

export!(Translate);
