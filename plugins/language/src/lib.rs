//! Tells the language of each segment of a page.
//!
//! A classifier is unsure of short text, but a page has few languages. So the segments of each
//! script are modelled as a mixture: long segments establish which languages are present, and short
//! ones lean on that. A language that was asked for is favoured, but never forced.

mod script;
mod verdict;

use std::collections::BTreeMap;

use sangam_sdk::{Lang, Need, host};
use sangam_text::cyrillic;
pub use script::{Writing, writes};

/// The classifier that plugins using an [`Identifier`] must declare.
pub const NEED: Need = Need::classifier("lid");

/// Languages by their share of the web's text, with their odds against any other. The classifier
/// gives all an equal chance, so without this it takes them for their small neighbours too readily.
const COMMON: [(f32, &str); 4] = [
    (20.0, "eng"),
    (
        8.0,
        "arb ben bul cat ces dan deu ell est fin fra heb hin hrv hun ind ita jpn kor lit lvs mar nld \
        nob npi pes pol por ron rus slk slv spa srp swe swh tgl tha tur ukr urd vie zho zho_Hant",
    ),
    (
        2.5,
        "afr als amh azj bel bos cym epo eus gle glg hau hin_Latn isl kaz khk kir mkd mlt pbt som tat tgk uzn zsm",
    ),
    // Seldom written, and close to one of the above.
    (0.25, "acm acq aeb ajp_Arab apc ars awa hne mag mey prs"),
];

// Prior odds, as above.
const WANTED_ODDS: f32 = 8.0;
const GIVEN_ODDS: f32 = 3e3;
/// Of all that is no known language.
const DOUBT_ODDS: f32 = 3.0;

/// A given language yields to another of its script only where that has this many words on the
/// page. English is exempt, as it is what goes untranslated.
const OVERRULING_WORDS: f32 = 20.0;

const TOP_LABELS: u32 = 12;
/// What a label outside the top ones gets.
const LEAST_PROBABILITY: f32 = 1e-5;
/// From this many words on, the classifier is taken at its word. Shorter evidence is flattened.
const SURE_WORDS: f32 = 10.0;
/// The weight, in words, with which every language is present before the page is read.
const UNSEEN_WORDS: f32 = 0.02;
const ROUNDS: usize = 6;
/// A longer text is taken in parts, which bounds the memory.
const PAGE_SEGMENTS: usize = 4096;

#[derive(Default)]
pub struct Identifier {
    wanted: Vec<Lang>,
    /// The classifier's labels, by name.
    known: BTreeMap<String, Lang>,
    frequencies: BTreeMap<Lang, f32>,
}

/// For each segment. `None` where nothing could be told.
pub struct Labelled(pub Vec<Option<Label>>);

#[derive(Clone, Copy)]
pub struct Label {
    pub lang: Lang,
    /// The segment's size.
    pub words: f32,
    /// How likely the language is to be right.
    pub confidence: f32,
}

struct Evidence {
    segment: usize,
    words: f32,
    labels: Vec<(Lang, f32)>,
    /// The probability of labels that are no language, or none that is written so.
    doubt: f32,
}

impl Identifier {
    pub fn new(wanted: &[Lang]) -> Self {
        let labels = host::labels(NEED.name).into_iter();
        let known = labels.filter_map(|name| name.parse().ok().map(|lang| (name, lang))).collect();
        let common = COMMON.iter().flat_map(|(odds, codes)| {
            codes.split(' ').map(|code| (code.parse().expect("a language"), *odds))
        });
        Self { wanted: wanted.to_vec(), known, frequencies: common.collect() }
    }

    fn knows(&self, lang: Lang) -> bool {
        self.known.values().any(|known| *known == lang)
    }

    /// `given` is trusted unless the text plainly disagrees.
    pub fn identify(&self, segments: &[&str], given: Option<Lang>) -> Labelled {
        Labelled(
            segments
                .chunks(PAGE_SEGMENTS)
                .flat_map(|page| self.identify_page(page, given).0)
                .collect(),
        )
    }

    fn identify_page(&self, segments: &[&str], given: Option<Lang>) -> Labelled {
        let segments = Vec::from_iter(segments.iter().map(|segment| cyrillic::mend(segment)));
        let writings: Vec<_> = segments.iter().map(|segment| Writing::of(segment)).collect();
        let written =
            || writings.iter().enumerate().filter_map(|(i, writing)| Some((i, writing.as_ref()?)));
        let texts: Vec<String> =
            written().map(|(i, writing)| writing.letters(&segments[i])).collect();
        let answers = host::classify(NEED.name, &texts, TOP_LABELS);

        let mut by_script: BTreeMap<&str, Vec<Evidence>> = BTreeMap::new();
        for ((segment, writing), labels) in written().zip(answers) {
            let labels = labels
                .iter()
                .filter_map(|label| Some((*self.known.get(&label.name)?, label.probability)));
            let labels =
                Vec::from_iter(labels.filter(|(lang, _)| script::writes(*lang, writing.script)));
            let doubt = (1.0 - labels.iter().map(|(_, p)| p).sum::<f32>()).max(0.0);
            by_script.entry(writing.script).or_default().push(Evidence {
                segment,
                words: writing.words,
                labels,
                doubt,
            });
        }
        let mut labelled = vec![None; segments.len()];
        for (script, evidence) in &by_script {
            let langs = self.fit(script, evidence, given);
            let mut totals = BTreeMap::<Lang, f32>::new();
            evidence
                .iter()
                .zip(&langs)
                .for_each(|(own, lang)| *totals.entry(*lang).or_default() += own.words);
            for (evidence, lang) in evidence.iter().zip(langs) {
                let confidence = self.confidence(evidence, lang, &totals, given);
                labelled[evidence.segment] =
                    Some(Label { lang, words: evidence.words, confidence });
            }
        }
        let mut labelled = Labelled(labelled);
        if let Some(given) = given {
            let weak = |&(lang, words): &(Lang, f32)| {
                lang != Lang::ENGLISH && lang.script() == given.script() && words < OVERRULING_WORDS
            };
            let weak: Vec<Lang> =
                labelled.words_by_lang().into_iter().filter(weak).map(|(lang, _)| lang).collect();
            labelled
                .0
                .iter_mut()
                .flatten()
                .filter(|label| weak.contains(&label.lang))
                .for_each(|label| (label.lang, label.confidence) = (given, 1.0 - label.confidence));
        }
        labelled
    }

    /// Fits the mixture of one script's languages by EM, and gives each segment its likeliest.
    fn fit(&self, script: &str, evidence: &[Evidence], given: Option<Lang>) -> Vec<Lang> {
        let named =
            evidence.iter().flat_map(|evidence| evidence.labels.iter().map(|(lang, _)| *lang));
        let mut langs: Vec<Lang> = named.chain(self.wanted.iter().copied()).chain(given).collect();
        langs.retain(|lang| script::writes(*lang, script));
        if langs.is_empty() {
            langs.extend(self.known.values().filter(|lang| script::writes(**lang, script)));
        }
        if langs.is_empty() {
            return Vec::new();
        }
        langs.sort_unstable();
        langs.dedup();

        let likelihoods: Vec<_> =
            evidence.iter().map(|evidence| self.likelihoods(evidence, &langs, given)).collect();
        let mut presence = vec![1.0; langs.len()];
        for _ in 0..ROUNDS {
            let mut next = vec![UNSEEN_WORDS; langs.len()];
            for (evidence, likelihood) in evidence.iter().zip(&likelihoods) {
                let joint = || {
                    likelihood
                        .iter()
                        .zip(&presence)
                        .map(|(likelihood, presence)| likelihood * presence)
                };
                let total: f32 = joint().sum();
                next.iter_mut()
                    .zip(joint())
                    .for_each(|(next, joint)| *next += evidence.words * joint / total);
            }
            presence = next;
        }
        let likeliest = |likelihood: &Vec<f32>| {
            let joint = |i: &usize| likelihood[*i] * presence[*i];
            langs[(0..langs.len()).max_by(|a, b| joint(a).total_cmp(&joint(b))).expect("not empty")]
        };
        likelihoods.iter().map(likeliest).collect()
    }

    /// By the segment itself, and by how many words the page's other segments have in each language.
    fn confidence(
        &self,
        evidence: &Evidence,
        lang: Lang,
        totals: &BTreeMap<Lang, f32>,
        given: Option<Lang>,
    ) -> f32 {
        let weigh = |other: Lang| {
            let elsewhere = totals
                .get(&other)
                .map_or(0.0, |all| all - if other == lang { evidence.words } else { 0.0 });
            let support = 1.0 + elsewhere.clamp(0.0, SURE_WORDS);
            self.probability(evidence, other, given) * self.odds(other, given) * support
        };
        let rivals = evidence.labels.iter().filter(|(other, _)| *other != lang);
        let rivals: f32 = rivals.map(|(other, _)| weigh(*other)).sum();
        weigh(lang) / (weigh(lang) + rivals + evidence.doubt * DOUBT_ODDS)
    }

    /// Prior times likelihood, for each of `langs`.
    fn likelihoods(&self, evidence: &Evidence, langs: &[Lang], given: Option<Lang>) -> Vec<f32> {
        let sureness = (evidence.words / SURE_WORDS).sqrt().min(1.0);
        let weigh = |&lang: &Lang| {
            (self.probability(evidence, lang, given) * self.odds(lang, given)).powf(sureness)
        };
        langs.iter().map(weigh).collect()
    }

    fn probability(&self, evidence: &Evidence, lang: Lang, given: Option<Lang>) -> f32 {
        let probability = match evidence.labels.iter().find(|(label, _)| *label == lang) {
            Some((_, probability)) => *probability,
            // The classifier can't speak against a language that it never saw, except by
            // finding English or another wanted language.
            None if given == Some(lang) && !self.knows(lang) => {
                let rivals = evidence
                    .labels
                    .iter()
                    .filter(|(label, _)| *label == Lang::ENGLISH || self.wanted.contains(label));
                1.0 - rivals.map(|(_, p)| p).sum::<f32>()
            }
            None => 0.0,
        };
        probability.max(LEAST_PROBABILITY)
    }

    fn odds(&self, lang: Lang, given: Option<Lang>) -> f32 {
        if given == Some(lang) {
            return GIVEN_ODDS;
        }
        let frequency = self.frequencies.get(&lang).copied().unwrap_or(1.0);
        if self.wanted.contains(&lang) {
            frequency.max(COMMON[1].0) * WANTED_ODDS
        } else {
            frequency
        }
    }
}

impl Labelled {
    /// How many words each language has, largest first.
    pub fn words_by_lang(&self) -> Vec<(Lang, f32)> {
        let mut totals = BTreeMap::<Lang, f32>::new();
        for Label { lang, words, .. } in self.0.iter().flatten() {
            *totals.entry(*lang).or_default() += words;
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by(|a, b| b.1.total_cmp(&a.1));
        totals
    }
}
