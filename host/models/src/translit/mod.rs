//! Transliteration that is learnt from word pairs, and the mining of such pairs.
//!
//! A model is an n-gram model of graphones: pieces of a native word with their Latin letters. So one
//! model spells both ways. `lattice` cuts words into graphones, `train` fits the model, `file` keeps
//! it, and `speller` searches it.

mod file;
mod lattice;
pub mod matching;
pub mod mining;
mod speller;
mod train;

use std::io::Read;
use std::sync::OnceLock;

use anyhow::Result;
pub(crate) use file::MAGIC;
use rayon::prelude::*;
use sangam_sdk::Lang;
pub use speller::Speller;
pub use train::{WordPair, train};

use crate::classifier::{Classifier, Labels};

/// No longer word is learnt from or spelt.
const MAX_LETTERS: usize = 48;

/// `assets/README.md` says how they are made.
const BUILT_IN: [(&str, &[u8]); 4] = [
    ("hin_Deva", include_bytes!("../../assets/hin.translit")),
    ("ben_Beng", include_bytes!("../../assets/ben.translit")),
    ("tam_Taml", include_bytes!("../../assets/tam.translit")),
    ("urd_Arab", include_bytes!("../../assets/urd.translit")),
];

/// Models as a classifier. Its labels are the languages that it writes, such as `hin_Deva` and
/// `hin_Latn`. A text is one of them, a space and a word, and gets the word's spellings.
pub struct Spellers(Vec<Slot>);

struct Slot {
    lang: Lang,
    /// Compressed. It is unpacked when it is first needed.
    file: &'static [u8],
    speller: OnceLock<Speller>,
}

impl Spellers {
    pub fn built_in() -> Self {
        let slot = |(lang, file): (&str, _)| Slot {
            lang: lang.parse().expect("a language"),
            file,
            speller: OnceLock::new(),
        };
        Self(BUILT_IN.map(slot).into())
    }

    /// From a model's file, decompressed.
    pub fn read(input: impl Read) -> Result<Self> {
        let speller = Speller::new(file::read(input)?)?;
        Ok(Self(vec![Slot { lang: speller.lang, file: &[], speller: speller.into() }]))
    }

    pub fn get(&self, lang: Lang) -> Option<&Speller> {
        let slot = self.0.iter().find(|slot| slot.lang.code() == lang.code())?;
        let unpack = || Speller::new(file::read(zstd::Decoder::new(slot.file)?)?);
        Some(slot.speller.get_or_init(|| unpack().expect("the built-in models are sound")))
    }
}

impl Classifier for Spellers {
    fn labels(&self) -> Vec<String> {
        self.0
            .iter()
            .flat_map(|Slot { lang, .. }| [lang.to_string(), format!("{}_Latn", lang.code())])
            .collect()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        let spell = |text: &String| {
            let (target, word) = text.split_once(' ')?;
            let target: Lang = target.parse().ok()?;
            let speller = self.get(target)?;
            Some(if target.script() == "Latn" {
                speller.to_latin(word, top)
            } else {
                speller.to_native(word, top)
            })
        };
        Ok(texts.par_iter().with_min_len(16).map(|text| spell(text).unwrap_or_default()).collect())
    }
}

/// As the models know a word: in NFC and lower case, without joiners.
fn plain(word: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    word.trim()
        .to_lowercase()
        .nfc()
        .filter(|char| !matches!(char, '\u{200c}' | '\u{200d}'))
        .collect()
}
